//! The machine that timings were made on, and how busy it was.

use std::hint::black_box;
use std::time::Instant;

use sysinfo::System;

use super::record::Machine;
use crate::random::mix;
use crate::record::{Provenance, sha256};

impl Machine {
    pub(super) fn here() -> Self {
        let memory = System::new().map_or(0, |mut system| {
            system.refresh_memory();
            system.total_memory()
        });
        Self {
            cpu: Provenance::here(Default::default()).cpu,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            memory_gib: memory.div_ceil(1 << 30),
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            host: sha256(System::host_name().unwrap_or_default())[..12].into(),
        }
    }
}

/// The seconds that some fixed arithmetic takes on every thread at once: a millisecond or two.
pub(super) fn yardstick() -> f64 {
    let clock = Instant::now();
    rayon::broadcast(|_| (0..1_000_000).for_each(|word| _ = black_box(mix(black_box(word)))));
    clock.elapsed().as_secs_f64()
}
