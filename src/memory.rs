//! Refusing a job that cannot fit in memory, before it starts.

use sysinfo::System;

/// Jobs up to this size are not worth the system calls.
const SMALL: f64 = (64 << 20) as f64;

/// Checks that `bytes` more can be held. The error reads "needs 3.0 GiB of memory, and ...".
pub(crate) fn check(bytes: f64) -> Result<(), String> {
    if bytes <= SMALL {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory();
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    let available = system.available_memory().min(container) as f64;
    if sysinfo::IS_SUPPORTED_SYSTEM && bytes > available {
        return Err(format!("needs {} of memory, and {} is available", size(bytes), size(available)));
    }
    // Reserving touches no page, and is the portable way to learn of a limit such as `ulimit -v`.
    let mut probe = Vec::<u8>::new();
    let reserved = probe.try_reserve_exact(bytes as usize);
    std::hint::black_box(&probe);
    reserved.map_err(|_| format!("needs {} of memory, more than this process may use", size(bytes)))
}

/// A number of bytes, for people.
pub(crate) fn size(bytes: f64) -> String {
    const UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let power = ((bytes.max(1.0).log2() / 10.0) as usize).min(UNITS.len() - 1);
    format!("{:.1} {}", bytes / 1024f64.powi(power as i32), UNITS[power])
}
