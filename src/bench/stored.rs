//! An earlier bench as the baseline: whether its timings can be compared with today's.

use serde_json::{Value, json};

use super::record::{BenchRecord, Benchmark, Machine};
use crate::experiment::Experiment;
use crate::record::Provenance;
use crate::workers::Simd;

impl BenchRecord {
    /// The benchmark of this experiment, or why none is comparable.
    pub(super) fn comparable(&self, experiment: &Experiment) -> Result<&Benchmark, String> {
        let Provenance { cpu, data, .. } = experiment.provenance();
        let mut machine = differences("", &json!(self.machine), &json!(Machine::here()));
        if machine.is_empty() {
            machine = differences("cpu", &json!(self.provenance.cpu), &json!(cpu));
        }
        if !machine.is_empty() {
            return Err(format!("is of another machine ({})", machine.join("; ")));
        }
        let settings = |config: &Value, data, threads, simd| {
            let [model, sampler, run] = ["model", "sampler", "run"].map(|table| &config[table]);
            json!({ "model": model, "sampler": sampler, "run": run, "data": data, "threads": threads, "simd": simd })
        };
        let now = settings(
            &json!(experiment.stored_settings()),
            &data,
            rayon::current_num_threads(),
            Simd::current(),
        );
        let changes = self.benchmarks.iter().map(|then| {
            (then, differences("", &settings(&then.config, &then.data, self.threads, self.simd), &now))
        });
        match changes.min_by_key(|(then, changes)| (changes.len(), then.name != experiment.name())) {
            Some((then, changes)) if changes.is_empty() && then.candidate.ess_per_second.estimate > 0.0 => {
                Ok(then)
            }
            Some((_, changes)) if !changes.is_empty() => {
                Err(format!("has other settings ({})", changes[..changes.len().min(4)].join("; ")))
            }
            _ => Err("holds no timings".into()),
        }
    }
}

/// Each value that differs, under its dotted key.
fn differences(key: &str, then: &Value, now: &Value) -> Vec<String> {
    match (then, now) {
        _ if then == now => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
            let within = |name: &String| {
                differences(format!("{key}.{name}").trim_start_matches('.'), &then[name], &now[name])
            };
            names.flat_map(within).collect()
        }
        (Value::Array(_), _) | (_, Value::Array(_)) => vec![format!("{key} differs")],
        _ => vec![format!("{key} was {then} and is {now}")],
    }
}
