//! What decides a bench, and whether an earlier one can be its baseline.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::record::{BenchRecord, Benchmark, Comparison, Machine};
use crate::experiment::Experiment;
use crate::record::difference::{Change, Fields};
use crate::system::workers::Simd;
use crate::verdict::{Status, Verdict};

pub(super) enum Finding<'a> {
    /// The candidate's.
    Verdict(&'a Verdict),
    Comparison(&'a Comparison),
    Incomparable(Mismatch),
}

/// Why a stored record says nothing about today's timings.
pub(super) enum Mismatch {
    Machine(Vec<Change>),
    Settings(Vec<Change>),
    NoTimings,
}

impl Finding<'_> {
    pub fn status(&self) -> Status {
        match self {
            Self::Verdict(Verdict { status, .. }) | Self::Comparison(Comparison { status, .. }) => *status,
            Self::Incomparable(_) => Status::Inconclusive,
        }
    }
}

/// Fails come first, and passes last.
pub(super) fn precedence(status: Status) -> (bool, bool) {
    (status != Status::Fail, status == Status::Pass)
}

impl BenchRecord {
    /// The benchmark of this experiment, or why none is comparable.
    pub(super) fn comparable(&self, experiment: &Experiment) -> Result<&Benchmark, Mismatch> {
        let machine = differences(&json!(self.machine), &json!(Machine::here()));
        if !machine.is_empty() {
            return Err(Mismatch::Machine(machine));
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
            Some((_, changes)) if !changes.is_empty() => Err(Mismatch::Settings(changes)),
            _ => Err(Mismatch::NoTimings),
        }
    }
}

fn differences(then: &Value, now: &Value) -> Vec<Change> {
    let mut found = Vec::new();
    Fields::All.compare("", then, now, &mut found);
    found
}
