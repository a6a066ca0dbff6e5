//! The conditions that timings were made in, and whether an earlier bench shares them.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Instant;

use serde_json::{Value, json};
use sysinfo::System;

use super::record::{BenchRecord, Benchmark, Machine};
use crate::experiment::Experiment;
use crate::random::mix;
use crate::record::difference::{Change, changes};
use crate::record::{Provenance, sha256};
use crate::system::workers::Simd;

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

impl BenchRecord {
    /// The benchmark of this experiment, or what the record is or has that leaves none comparable.
    pub(super) fn comparable(&self, experiment: &Experiment) -> Result<&Benchmark, String> {
        let listed = |found: &[Change]| Vec::from_iter(found.iter().map(Change::to_string)).join("; ");
        let machine = changes("", &json!(self.machine), &json!(Machine::here()));
        if !machine.is_empty() {
            return Err(format!("is of another machine ({})", listed(&machine)));
        }
        let settings = |config: &Value, data: &BTreeMap<String, String>, threads, simd| {
            let [model, sampler, run] = ["model", "sampler", "run"].map(|table| &config[table]);
            json!({ "model": model, "sampler": sampler, "run": run, "data": data, "threads": threads, "simd": simd })
        };
        let now = settings(
            &json!(experiment.stored_settings()),
            &experiment.provenance().data,
            rayon::current_num_threads(),
            Simd::current(),
        );
        let found = self.benchmarks.iter().map(|then| {
            (then, changes("", &settings(&then.config, &then.data, self.threads, self.simd), &now))
        });
        match found.min_by_key(|(then, changes)| (changes.len(), then.name != experiment.name())) {
            Some((then, changes)) if changes.is_empty() && then.candidate.ess_per_second.estimate > 0.0 => {
                Ok(then)
            }
            Some((_, changes)) if !changes.is_empty() => {
                Err(format!("has other settings ({})", listed(&changes)))
            }
            _ => Err("holds no timings".into()),
        }
    }
}

/// The seconds that some fixed arithmetic takes on every thread at once: a millisecond or two.
pub(super) fn yardstick() -> f64 {
    let clock = Instant::now();
    rayon::broadcast(|_| (0..1_000_000).for_each(|word| _ = black_box(mix(black_box(word)))));
    clock.elapsed().as_secs_f64()
}
