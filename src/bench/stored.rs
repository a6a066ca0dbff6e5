//! An earlier bench as the baseline: whether its timings can be compared with today's.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::record::{BenchRecord, Benchmark, Machine};
use crate::experiment::Experiment;
use crate::record::difference::{Change, Fields};
use crate::system::workers::Simd;

impl BenchRecord {
    /// The benchmark of this experiment, or why none is comparable.
    pub(super) fn comparable(&self, experiment: &Experiment) -> Result<&Benchmark, String> {
        let machine = differences(&json!(self.machine), &json!(Machine::here()));
        if !machine.is_empty() {
            return Err(format!("is of another machine ({})", machine.join("; ")));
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
        let changes = self.benchmarks.iter().map(|then| {
            (then, differences(&settings(&then.config, &then.data, self.threads, self.simd), &now))
        });
        match changes.min_by_key(|(then, changes)| (changes.len(), then.name != experiment.name())) {
            Some((then, changes)) if changes.is_empty() && then.candidate.ess_per_second.estimate > 0.0 => {
                Ok(then)
            }
            Some((_, changes)) if !changes.is_empty() => {
                Err(format!("has other settings ({})", changes.join("; ")))
            }
            _ => Err("holds no timings".into()),
        }
    }
}

fn differences(then: &Value, now: &Value) -> Vec<String> {
    let mut found = Vec::new();
    Fields::All.compare("", then, now, &mut found);
    found.iter().map(Change::to_string).collect()
}
