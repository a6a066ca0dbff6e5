//! Outside programs as samplers, and stopping cleanly. The programs here are shell scripts.

#![cfg(all(feature = "cli", unix))]

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use crate::common::Scratch;
use rustix::process::{Pid, Signal, kill_process_group};

const RUN: &str = "run bivariate --threads 1 --no-report --set run={chains=2,draws=2,thin=2,burn_in=1}";

/// Rows in which `x[1]` is ten times the chain plus the sweep, with the chains interleaved.
const ROWS: &str =
    "echo 'draw,x[2],chain,x[1]'; for d in 1 2 3 4 5; do for c in 2 1; do echo $d,0.$d,$c,$c$d; done; done";

fn run(scratch: &Scratch, options: &str, script: &str) -> crate::common::Outcome {
    scratch.write("sampler.sh", script);
    scratch.run(&format!("{RUN} {options} -- sh sampler.sh"))
}

/// Waits, for up to a minute, until a condition holds.
pub fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    })
}

/// A script that leaves a process behind, which holds the pipe `alive` open for as long as it lives.
fn with_descendant(scratch: &Scratch, rest: &str) -> (String, std::thread::JoinHandle<String>) {
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("alive")).status().unwrap().success());
    let pipe = scratch.path("alive");
    (
        format!("exec 3>alive; (sleep 60; echo survived >&3) & touch started; {rest}"),
        std::thread::spawn(|| std::fs::read_to_string(pipe).unwrap()),
    )
}

#[test]
fn a_program_gets_its_job_and_the_harness_burns_in_and_thins() {
    let scratch = Scratch::new();
    run(&scratch, "--save-draws d.csv --set run.init=[3,4]", &format!("cat > job.json; {ROWS}")).exits(1);
    let kept: Vec<f64> = scratch
        .read("d.csv")
        .lines()
        .skip(1)
        .map(|row| row.split(',').nth(2).unwrap().parse().unwrap())
        .collect();
    assert_eq!(kept, [13.0, 15.0, 23.0, 25.0]);

    let job: serde_json::Value = serde_json::from_str(&scratch.read("job.json")).unwrap();
    assert_eq!(
        (&job["sweeps"], &job["model"]["correlation"], &job["variables"][1]),
        (&5.into(), &0.8.into(), &"x[2]".into())
    );
    let [first, second] = [0, 1].map(|k| &job["chains"][k]);
    assert_eq!((&second["id"], &second["start"][1]), (&2.into(), &4.0.into()));
    assert!(first["seed"] != second["seed"] && first["seed"].as_u64().unwrap() < 1 << 31);
}

#[test]
fn a_program_that_misbehaves_is_reported_with_its_stderr() {
    let header = "echo 'chain,draw,x[1],x[2]'";
    let cases = [
        ("exit 7".to_owned(), "exit status: 7"),
        ("kill -SEGV $$".to_owned(), "SIGSEGV"),
        ("true".to_owned(), "printed nothing"),
        ("echo hello".to_owned(), "no column `chain`"),
        (format!("{header}; echo 1,1,0,0"), "too few rows: 1 for chain 1"),
        (format!("{header}; echo 1,1,0,zero"), "line 2: its `x[2]` is not a number"),
        (format!("{header}; echo 1,1,0"), "3 values under a header of 4"),
        (format!("{header}; echo 3,1,0,0"), "given chains 1 to 2"),
        (format!("{header}; yes 1,1,0,0"), "not in rising order"),
        (format!("{ROWS}; echo 6,0,1,0"), "already has its 5 rows"),
        (format!("{ROWS}; exit 1"), "exit status: 1"),
        ("cat /dev/zero".to_owned(), "64 MiB"),
    ];
    let scratch = Scratch::new();
    for (script, cause) in cases {
        run(&scratch, "", &format!("echo my own words >&2; {script}")).refuses(&[cause, "my own words"]);
    }
    scratch.run("run bivariate -- ./absent").refuses(&["./absent", "cannot be started"]);
    assert_eq!(scratch.list(""), ["sampler.sh"]);
}

#[test]
fn draws_that_are_not_numbers_fail() {
    let outcome = run(&Scratch::new(), "--json", &ROWS.replace("0.$d", "NaN")).exits(1);
    assert!(outcome.json()["verdict"]["reasons"][0].as_str().unwrap().contains("NaN"));
}

#[test]
fn no_process_outlives_a_timeout_or_a_finished_run() {
    for (options, rest, code) in [("--timeout 1", "echo stuck >&2; sleep 60", 2), ("", ROWS, 1)] {
        let scratch = Scratch::new();
        let (script, descendant) = with_descendant(&scratch, rest);
        let outcome = run(&scratch, options, &script).exits(code);
        assert!(code != 2 || (outcome.stderr.contains("timed out") && outcome.stderr.contains("stuck")));
        assert_eq!(descendant.join().unwrap(), "");
    }
}

#[test]
fn ctrl_c_leaves_no_process_and_no_partial_file() {
    assert_leaves_nothing(Signal::INT, Some(130));
}

#[test]
fn kill_9_leaves_no_process_and_no_partial_file() {
    assert_leaves_nothing(Signal::KILL, None);
}

fn assert_leaves_nothing(signal: Signal, code: Option<i32>) {
    let interrupt = |scratch: &Scratch, arguments: &str, is_due: &dyn Fn() -> bool| {
        let mut command = scratch.command(arguments);
        command.env("TMPDIR", scratch.path("tmp")).process_group(0);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        assert!(eventually(is_due));
        kill_process_group(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);
    };
    for command in [RUN, "bench bivariate --threads 1"] {
        let scratch = Scratch::new();
        std::fs::create_dir(scratch.path("tmp")).unwrap();
        let (script, descendant) = with_descendant(&scratch, "sleep 60");
        scratch.write("sampler.sh", format!("cat > job.json; {script}"));
        interrupt(&scratch, &format!("{command} --out out -- sh sampler.sh"), &|| {
            scratch.path("started").exists()
        });
        assert_eq!(descendant.join().unwrap(), "");
        assert!(eventually(|| scratch.list("out").is_empty() && scratch.list("tmp").is_empty()));
    }

    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("draws")).unwrap();
    let has_begun = || {
        let mut files = scratch.path("draws").read_dir().unwrap().flatten();
        files.any(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
    };
    interrupt(
        &scratch,
        "run bivariate --no-report --set run.draws=40000 --threads 1 --save-draws draws/d.csv",
        &has_begun,
    );
    assert!(eventually(|| scratch.list("draws").is_empty()));
}

#[test]
fn a_program_gets_the_numbers_behind_a_list_of_paths() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "1,0.5\n0.5,1\n");
    scratch.write(
        "m.toml",
        "[model]\nkind = 'gaussian-mixture'\nweights = [1, 1]\nmeans = [[0, 0], [1, 1]]
         covariances = [[[2, 0], [0, 2]], 'a.csv']",
    );
    scratch.run("run m.toml --threads 1 -- sh -c 'cat > job.json'").exits(2);
    let model = &scratch.read("job.json").parse::<serde_json::Value>().unwrap()["model"];
    assert_eq!(model["covariances"], serde_json::json!([[[2.0, 0.0], [0.0, 2.0]], [[1.0, 0.5], [0.5, 1.0]]]));
    assert_eq!(model.as_object().unwrap().len(), 4);
}

/// The limit is a mock, in a mount namespace of the test's own, laid out as Slurm's cgroups are.
#[cfg(target_os = "linux")]
#[test]
fn the_memory_limit_of_an_enclosing_cgroup_is_seen() {
    let scratch = Scratch::new();
    let unshare = |script: &str| {
        let mut command = std::process::Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec", script, env!("CARGO_BIN_EXE_gibbsbench")]);
        command.current_dir(scratch.path("")).output()
    };
    if !unshare("true").is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this system gives no mount namespace");
    }
    for (group, limit) in [("", "max"), ("job/", "314572800"), ("job/task/", "max")] {
        scratch.write(&format!("groups/{group}memory.max"), limit);
        // Cached files fill it.
        scratch.write(&format!("groups/{group}memory.current"), "314572800");
    }
    scratch.write("cgroup", "0::/job/task\n");
    scratch
        .write("mountinfo", format!("1 1 0:1 / {} rw - cgroup2 none rw\n", scratch.path("groups").display()));
    let script = "mount --bind cgroup /proc/$$/cgroup; mount --bind mountinfo /proc/$$/mountinfo
        exec \"$0\" run bivariate --set run={chains=4,draws=4e6}";
    // The first is less than the process itself holds, and the second is mostly another's.
    for (held, available) in [(1 << 20, "300.0 MiB is available"), (1 << 30, "0.0 B is available")] {
        scratch.write("groups/job/task/memory.stat", format!("anon {held}\n"));
        let output = unshare(script).unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(available), "{stderr}");
    }
}

#[test]
fn a_program_is_handed_whole_ensembles() {
    let scratch = Scratch::new();
    scratch.write("sampler.awk", include_str!("../programs/uniform.awk"));
    let size = "run={chains=40,ensemble=8,draws=5,burn_in=0}";
    let script = "cat > job.$$; awk -f sampler.awk job.$$";
    let command = format!("run bivariate --threads 3 --json --no-report --set {size} -- sh -c '{script}'");
    assert_eq!(scratch.run(&command).json()["ensemble"], 8);
    let chains = |name: String| {
        let job: serde_json::Value = serde_json::from_str(&scratch.read(&name)).unwrap();
        (job["chains"][0]["id"].as_u64().unwrap(), job["chains"].as_array().unwrap().len())
    };
    let mut shares =
        Vec::from_iter(scratch.list(".").into_iter().filter(|name| name.starts_with("job.")).map(chains));
    shares.sort();
    assert_eq!(shares, [(1, 16), (17, 16), (33, 8)]);
}
