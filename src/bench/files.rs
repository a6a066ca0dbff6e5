//! The files of a bench: the result folder, the copy of a config that builds read, and trackers' JSON.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::record::{BenchRecord, Benchmark, Interval};
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::folder::Folder;
use crate::formats::text_cell;
use crate::interrupt::{self, Guard};
use crate::record::{sha256, to_json};
use crate::text::significant;

const CONFIG: &str = "config.toml";

/// Writes a config, with every default filled in, and its data. `within` is a subfolder, or empty.
fn write_config(folder: &Folder, within: &str, experiment: &Experiment) -> Result<()> {
    Folder::new(folder.path().join(within), true, Vec::new()).create()?;
    folder.write(&format!("{within}{CONFIG}"), experiment.stored_config())?;
    experiment
        .data_copies()
        .iter()
        .try_for_each(|(name, bytes)| folder.write(&format!("{within}{name}"), bytes))
}

/// A config in a temporary folder, so that every build gets the same settings whatever its own defaults.
pub(super) struct Staged {
    folder: TempDir,
    _guard: Guard,
}

impl Staged {
    pub fn new(experiment: &Experiment) -> Result<Self> {
        let remove_later = |folder: &TempDir| {
            let path = folder.path().to_owned();
            move || drop(std::fs::remove_dir_all(path))
        };
        let (folder, _guard) = interrupt::guarded(|| TempDir::with_prefix("gibbsbench-"), remove_later)
            .map_err(|error| Error::Input(format!("cannot make a temporary folder: {error}")))?;
        write_config(&Folder::new(folder.path(), true, Vec::new()), "", experiment)?;
        Ok(Self { folder, _guard })
    }

    pub fn config(&self) -> PathBuf {
        self.folder.path().join(CONFIG)
    }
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

    /// Checks, before measuring, that a bench may go in this folder. No two benches are the same result.
    ///
    /// # Errors
    /// If it holds anything, unless it is forced, or cannot be written to.
    pub fn check_folder(folder: &Folder) -> Result<()> {
        folder.check(|_| false)?;
        folder.create()
    }

    /// Writes the record, `summary.csv`, and the configs with their data: several go in `config-1/` and so on.
    ///
    /// # Errors
    /// As for [`BenchRecord::check_folder`], or if that would change an input.
    pub fn save(&self, folder: &Folder, experiments: &[Experiment]) -> Result<()> {
        Self::check_folder(folder)?;
        folder.begin(self)?;
        folder.write("summary.csv", self.summary_csv())?;
        experiments.iter().zip(1..).try_for_each(|(experiment, k)| {
            let within = if experiments.len() > 1 { format!("config-{k}/") } else { String::new() };
            write_config(folder, &within, experiment)
        })
    }

    fn summary_csv(&self) -> String {
        let columns = ["sweeps_per_second", "ess_per_second", "startup_seconds", "ess"];
        let header = columns.map(|name| format!("{name},{name}_low,{name}_high"));
        let mut csv = format!("config,role,sampler,variable,verdict,{}\n", header.join(","));
        for benchmark in &self.benchmarks {
            for (role, it) in benchmark.measurements() {
                let texts =
                    [&benchmark.name, role, &it.sampler, &it.variable, &it.verdict.status.to_string()];
                let numbers = [it.sweeps_per_second, it.ess_per_second, it.startup_seconds, it.ess]
                    .into_iter()
                    .flat_map(|value| [Some(value.estimate), value.low, value.high])
                    .map(|number| number.map_or(String::new(), |number| number.to_string()));
                csv += &texts
                    .into_iter()
                    .map(|text| text_cell(text).to_string())
                    .chain(numbers)
                    .collect::<Vec<_>>()
                    .join(",");
                csv.push('\n');
            }
        }
        csv
    }

    /// The candidate's speeds in Bencher Metric Format.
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
