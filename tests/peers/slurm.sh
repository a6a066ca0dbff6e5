#!/usr/bin/env bash
# Runs a study as a real Slurm array with one shard made to fail, and checks that the tables are those
# of a plain run. Starts a one-node cluster on loopback, and always stops it.
#
#   tests/peers/slurm.sh target/release/gibbsbench
#
# Needs Debian's slurm-wlm and munge. Uses the port SLURM_TEST_PORT (16817) and the next.
set -euo pipefail
PATH=$PATH:/usr/sbin

fail() {
    echo "slurm.sh: $*" >&2
    exit 1
}

[[ $# == 1 ]] || fail "usage: slurm.sh GIBBSBENCH"
gibbsbench=$(realpath "$1")
port=${SLURM_TEST_PORT:-16817}
for program in munged mungekey slurmctld slurmd sbatch; do
    command -v "$program" >/dev/null || fail "$program is missing; install slurm-wlm and munge"
done
# The daemons listen on the address of the host's name, whatever the config says.
addresses=$(getent ahostsv4 "$(hostname)" | cut -d' ' -f1 | sort -u)
[[ $addresses == 127.0.0.1 ]] || fail "the host's name must resolve to 127.0.0.1 alone, not $addresses"

# munged wants a folder that everyone can search.
root=$(mktemp -d /tmp/gibbsbench-slurm.XXXXXX)
chmod 755 "$root"
export SLURM_CONF=$root/slurm.conf
daemons=()

# wait_for SECONDS COMMAND...
wait_for() {
    local end=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < end)) || return 1
        sleep 0.2
    done
}
is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
is_drained() {
    local queue
    queue=$(squeue --noheader) && [[ -z $queue ]]
}

stop() {
    local status=$?
    set +e
    if ((status != 0)); then
        find "$root" -name '*.log' -exec tail -v -n 15 {} + >&2
        ((${#daemons[@]} == 3)) && timeout 10 scancel --partition=test && wait_for 10 is_drained
    fi
    for daemon in "${daemons[@]}"; do
        kill "$daemon" 2>/dev/null
        wait "$daemon"
    done
    rm -rf "$root"
    exit "$status"
}
trap stop EXIT
trap 'exit 130' INT TERM

# start NAME ARGUMENTS...: in the foreground, so that it is this script's child. The last stops first.
start() {
    "$@" >"$root/$1.log" 2>&1 &
    daemons=("$!" "${daemons[@]}")
}

cd "$root"
cat >prolog.sh <<'SCRIPT'
#!/bin/sh
[ "${SLURM_ARRAY_TASK_ID:-}" != 2 ]
SCRIPT
chmod +x prolog.sh
mkdir state spool
cat >slurm.conf <<CONFIG
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3
PartitionName=test Nodes=localhost State=UP
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$root/munge.sock
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool
SlurmctldPidFile=$root/slurmctld.pid
SlurmdPidFile=$root/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=$root/jobs.log
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
TaskProlog=$root/prolog.sh
CONFIG
mungekey --create --keyfile="$root/munge.key"
start munged --foreground --origin=127.0.0.1 --socket="$root/munge.sock" --key-file="$root/munge.key" \
    --pid-file="$root/munged.pid" --seed-file="$root/munged.seed"
wait_for 20 test -S munge.sock || fail "munged did not start"
start slurmctld -D -c -f "$SLURM_CONF"
start slurmd -D -c -N localhost -f "$SLURM_CONF"
wait_for 30 is_idle || fail "the node did not come up"

printf 'a,b\n1,2\n3,5\n2,2\n' >few.csv
printf 'a,b\n0,1\n4,4\n2,7\n9,1\n' >more.csv
cat >study.toml <<'CONFIG'
model.kind = "gaussian-mean"
run = { chains = 4, draws = 500 }
study.checkpoints = [100]
study.grid = { "model.data" = ["few.csv", "more.csv"], "model.correlation" = [0.3, 0.9] }
CONFIG
out="it's 100%j \$HOME"
"$gibbsbench" study study.toml --set study.replicates=30 --out whole
# The partition is not the default, so the jobs run only if the options reach both of them.
# The count of jobs below shows that --array does not.
"$gibbsbench" study study.toml --set study.replicates=30 --out "$out" --slurm 3 \
    --sbatch '--partition=test --time=5 --array=1-3%2'
rm study.toml few.csv more.csv
wait_for 120 is_drained || fail "the jobs did not end"

[[ $(grep -c JobState=FAILED jobs.log) == 1 ]] || fail "not just one job failed"
[[ $(grep -c JobState=COMPLETED jobs.log) == 3 ]] || fail "not all the other jobs completed"
grep -q 'Made 40 runs and reused 80' "$out"/slurm/*/finish-*.log || fail "the last job did not do just the rest"

without_timings() {
    awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) timed[i] = ($i ~ /second/) }
             { for (i = 1; i <= NF; i++) if (timed[i]) $i = ""; print }' "$1"
}
for table in cells.csv checkpoints.csv replicates.csv; do
    without_timings "whole/$table" >expected
    without_timings "$out/$table" | cmp expected - || fail "$table differs"
done
"$gibbsbench" reproduce "$out"
echo "slurm.sh: the array's tables are those of a plain run"
