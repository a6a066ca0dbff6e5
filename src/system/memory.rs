//! Refusing a job that cannot fit in memory, before it starts.

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Jobs up to this size are not worth the system calls.
const SMALL: f64 = (64 << 20) as f64;

/// Checks that `bytes` more can be held. The error reads "needs 3.0 GiB of memory, and ...".
pub(crate) fn check(bytes: f64) -> Result<(), String> {
    if bytes <= SMALL {
        return Ok(());
    }
    if let Some(available) = available().map(|bytes| bytes as f64).filter(|&available| bytes > available) {
        return Err(format!("needs {} of memory, and {} is available", size(bytes), size(available)));
    }
    // Reserving touches no page, and is the portable way to learn of a limit such as `ulimit -v`.
    let mut probe = Vec::<u8>::new();
    let reserved = probe.try_reserve_exact(bytes as usize);
    std::hint::black_box(&probe);
    reserved.map_err(|_| format!("needs {} of memory, more than this process may use", size(bytes)))
}

/// The bytes that this process can still take, if the system tells.
fn available() -> Option<u64> {
    let (mut system, id) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let what = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, what);
    // A machine that runs this has some memory left, so 0 means that it could not be read.
    let machine = Some(system.available_memory()).filter(|&bytes| bytes > 0);
    machine.into_iter().chain(system.process(id).and_then(share_of_cgroup)).min()
}

/// What other processes leave of the limit that Slurm, systemd or a container sets.
///
/// Cached files do not count, since the kernel gives them back. Nor does this process's own memory: the
/// allocator keeps what one run has freed for the next, which would then be refused.
fn share_of_cgroup(process: &Process) -> Option<u64> {
    let limits = process.cgroup_limits()?;
    Some(limits.total_memory.saturating_sub(limits.rss.saturating_sub(process.memory())))
}

/// A number of bytes, for people.
pub(crate) fn size(bytes: f64) -> String {
    const UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let power = ((bytes.max(1.0).log2() / 10.0) as usize).min(UNITS.len() - 1);
    format!("{:.1} {}", bytes / 1024f64.powi(power as i32), UNITS[power])
}
