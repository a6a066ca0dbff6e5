//! The files of a bench: the result folder, and trackers' JSON.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::record::{BenchRecord, Benchmark, Interval};
use crate::error::Result;
use crate::experiment::Experiment;
use crate::export::csv::{number_cell, text_cell, to_csv};
use crate::folder::{Folder, Lock, config_folder};
use crate::record::{SUMMARY, sha256, to_json};
use crate::text::significant;

/// Writes a config, with every default filled in, and its data.
pub(super) fn write_config(folder: &Folder, experiment: &Experiment) -> Result<()> {
    experiment.stored_files().iter().try_for_each(|(name, bytes)| folder.write(name, bytes))
}

impl Benchmark {
    /// What trackers follow: each speed's short name, its unit and its value.
    fn speeds(&self) -> [(&'static str, &'static str, Interval); 2] {
        [
            ("ess-per-second", "ESS/s", self.candidate.ess_per_second),
            ("sweeps-per-second", "sweeps/s", self.candidate.sweeps_per_second),
        ]
    }
}

impl BenchRecord {
    /// `results/bench-<name>-<hash of the record>`.
    pub fn default_path(&self) -> PathBuf {
        Path::new("results").join(format!("bench-{}-{}", self.name, &sha256(to_json(self))[..8]))
    }

    /// Checks, before measuring, that a bench may go in this folder, and locks it. No two benches are the
    /// same result.
    ///
    /// # Errors
    /// If it holds anything, unless it is forced, or cannot be written to, or an input would change.
    pub fn check_folder(folder: &Folder, experiments: &[Experiment]) -> Result<Lock> {
        let lock = folder.lock()?;
        folder.check(|_| false)?;
        folder.file(SUMMARY)?;
        for (index, experiment) in experiments.iter().enumerate() {
            let inner = config_folder(index, experiments.len()).map(|name| name + "/").unwrap_or_default();
            for (name, bytes) in &experiment.stored_files() {
                folder.is_input(&format!("{inner}{name}"), bytes)?;
            }
        }
        Ok(lock)
    }

    /// Writes the record, `summary.csv`, and the configs with their data: several go in `config-1/` and so on.
    ///
    /// # Errors
    /// As for [`BenchRecord::check_folder`].
    pub fn save(&self, folder: &Folder, experiments: &[Experiment]) -> Result<()> {
        let _lock = Self::check_folder(folder, experiments)?;
        folder.begin(self, &[])?;
        folder.write(SUMMARY, self.summary_csv())?;
        for (index, experiment) in experiments.iter().enumerate() {
            let inner =
                config_folder(index, experiments.len()).map(|name| folder.inner(&name)).transpose()?;
            write_config(inner.as_ref().unwrap_or(folder), experiment)?;
        }
        Ok(())
    }

    fn summary_csv(&self) -> String {
        let mut header = ["config", "role", "sampler", "variable", "verdict"].map(str::to_owned).to_vec();
        for name in ["sweeps_per_second", "ess_per_second", "startup_seconds", "ess"] {
            header.extend(["", "_low", "_high"].map(|end| format!("{name}{end}")));
        }
        let rows = self.benchmarks.iter().flat_map(|benchmark| {
            benchmark.measurements().map(|(role, it)| {
                let texts =
                    [&benchmark.name, role, &it.sampler, &it.variable, &it.verdict.status.to_string()]
                        .map(|text| text_cell(text).into_owned());
                let numbers = [it.sweeps_per_second, it.ess_per_second, it.startup_seconds, it.ess]
                    .map(|value| [Some(value.estimate), value.low, value.high].map(number_cell));
                [&texts, numbers.as_flattened()].concat()
            })
        });
        to_csv([header].into_iter().chain(rows))
    }

    /// The candidate's speeds in version 0 of the Bencher Metric Format.
    pub fn bencher_json(&self) -> String {
        let measure = |(name, _, speed): (&str, &str, Interval)| {
            let ends =
                [("value", Some(speed.estimate)), ("lower_value", speed.low), ("upper_value", speed.high)];
            (name.to_owned(), ends.into_iter().filter_map(|(key, end)| Some((key, end?))).collect::<Value>())
        };
        let entry =
            |it: &Benchmark| (it.name.clone(), it.speeds().into_iter().map(measure).collect::<Value>());
        to_json(&self.benchmarks.iter().map(entry).collect::<Map<_, _>>())
    }

    /// The candidate's speeds for github-action-benchmark, as its tool `customBiggerIsBetter`.
    pub fn action_json(&self) -> String {
        let entries = self.benchmarks.iter().flat_map(|benchmark| {
            benchmark.speeds().map(|(_, unit, speed)| {
                let name = format!("{} {unit}", benchmark.name);
                let mut entry = json!({ "name": name, "unit": unit, "value": speed.estimate, "extra": self.conditions() });
                if let Some((low, high)) = speed.low.zip(speed.high) {
                    entry["range"] = format!("± {}", significant((high - low) / 2.0, 2)).into();
                }
                entry
            })
        });
        to_json(&entries.collect::<Vec<_>>())
    }
}
