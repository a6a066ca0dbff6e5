//! Running a recorded result again, from its folder alone, and comparing.

#![doc(hidden)]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Config;
use crate::driver::Program;
use crate::error::{Error, Result};
use crate::experiment::{DrawSource, Experiment};
use crate::export::summary_csv;
use crate::folder::Scratch;
pub use crate::record::difference::Change;
use crate::record::difference::{Fields, MOST, is_timing};
use crate::record::{
    self, CELLS, CHECKPOINTS, CONFIG, FORMAT, Header, Kind, Provenance, RECORD, REPLICATES, Record, SUMMARY,
    Source, sha256,
};
use crate::study::{CellRecord, Study, StudyRecord};

/// The parts of a record that must come out the same.
const RESULTS: [&str; 12] = [
    "digest",
    "chains",
    "draws",
    "burn_in",
    "exact",
    "variables",
    "multivariate",
    "effort",
    "verdict",
    "replicates",
    "grid",
    "cells",
];

/// A recorded run or study, ready to be run again.
#[derive(Debug)]
pub struct Reproduction {
    folder: PathBuf,
    held: Value,
    /// A study's cells, which as JSON would take ten times the memory. `held` has a null for each.
    cells: Vec<CellRecord>,
    provenance: Provenance,
    job: Job,
}

#[derive(Debug)]
enum Job {
    Run(Experiment, DrawSource<'static>),
    Study(Box<Study>),
}

/// How a result compares with its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The version of this format.
    pub format: u32,
    /// Whether every number but the timings is the same, to the last bit. The verdict may differ if another
    /// version gave it.
    pub reproduced: bool,
    /// The gravest kind of difference.
    pub outcome: Outcome,
    /// The first places that differ, gravest first.
    pub differences: Vec<String>,
    /// What has changed since the record was made, whether or not it mattered.
    pub changes: Vec<Change>,
}

/// What differs between a result and its record, in rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing but the timings.
    Same,
    /// The reasons or the details of a verdict, but not its status.
    OtherReasons,
    /// The status of a verdict, or how often a study's runs have each.
    OtherVerdict,
    /// An estimate or an exact value, from the same draws.
    OtherEstimates,
    /// The draws.
    OtherDraws,
}

impl Outcome {
    /// Of a difference in a record's field or a table's column, by the parts of its key.
    fn of(key: &[&str]) -> Self {
        let is_rate = |part: &&str| {
            matches!(part.trim_end_matches("_mcse"), "pass_rate" | "fail_rate" | "inconclusive_rate")
        };
        match key {
            [.., "digest"] | ["cells"] => Self::OtherDraws,
            ["verdict"] | ["verdict", "status"] => Self::OtherVerdict,
            ["verdict", ..] | [.., "undefined", _] => Self::OtherReasons,
            _ if key.iter().any(is_rate) => Self::OtherVerdict,
            _ => Self::OtherEstimates,
        }
    }
}

/// The first differences of each kind, so that many light ones cannot hide a grave one.
#[derive(Default)]
struct Differences(BTreeMap<Outcome, Vec<String>>);

impl Differences {
    fn add(&mut self, kind: Outcome, text: impl FnOnce() -> String) {
        let found = self.0.entry(kind).or_default();
        found.extend((found.len() < MOST).then(text));
    }

    fn of_values(&mut self, what: &str, recorded: &Value, now: &Value) {
        Fields::Results.visit(what, recorded, now, &mut |change| {
            self.add(Outcome::of(&Vec::from_iter(change.what.split('.'))), || change.to_string());
        });
    }

    /// Compares two CSV files in the columns that both have, timings aside.
    fn of_tables(&mut self, name: &str, recorded: &Path, now: &Path) -> csv::Result<()> {
        let open = |path| csv::ReaderBuilder::new().flexible(true).from_path(path);
        let (mut recorded, mut now) = (open(recorded)?, open(now)?);
        let (titles, new_titles) = (recorded.headers()?.clone(), now.headers()?.clone());
        let columns: Vec<_> = (titles.iter().enumerate().filter(|(_, title)| !is_timing(title)))
            .filter_map(|(i, title)| Some((i, new_titles.iter().position(|new| new == title)?)))
            .collect();
        if columns.is_empty() {
            self.add(Outcome::OtherEstimates, || format!("{name}: none of its columns is known"));
        }
        let (mut before, mut after) = (csv::StringRecord::new(), csv::StringRecord::new());
        for line in 2u64.. {
            let (was_there, is_there) = (recorded.read_record(&mut before)?, now.read_record(&mut after)?);
            if was_there != is_there {
                self.add(Outcome::OtherEstimates, || {
                    format!("{name}, line {line}: the number of rows differs")
                });
            }
            if !(was_there && is_there) {
                break;
            }
            for &(i, j) in &columns {
                let (title, before, after) = (&titles[i], before.get(i).unwrap_or_default(), &after[j]);
                if before != after && !before.parse::<f64>().is_ok_and(|number| after.parse() == Ok(number)) {
                    let text = || format!("{name}, line {line}, {title}: recorded {before}, now {after}");
                    self.add(Outcome::of(&[title]), text);
                }
            }
        }
        Ok(())
    }
}

impl Reproduction {
    /// Reads a result folder. The result of an outside program needs that `program`: a record's own
    /// command is never run.
    ///
    /// # Errors
    /// If the folder holds no finished run or study, or its config is not valid.
    pub fn new(folder: &Path, program: Option<Program>) -> Result<Self> {
        let path = folder.join(RECORD);
        let refuse = |cause: &str| Err(Error::file(&path, cause));
        if !path.is_file() {
            return Err(Error::file(folder, format!("is not a result folder, since it holds no {RECORD}")));
        }
        let kind = record::load::<Header>(&path)?.kind;
        let (source, provenance, (held, cells)) = match kind {
            Kind::Diagnose => {
                return refuse(
                    "is of `diagnose`, whose draws were made elsewhere; only a run or a study can be reproduced",
                );
            }
            Kind::Bench => {
                return refuse(
                    "is of `bench`, and timings do not repeat; compare with `bench --baseline-record`",
                );
            }
            Kind::Study => {
                let record: StudyRecord = record::load(&path)?;
                if !record.complete {
                    return refuse("this study has not finished; run `study` on its folder first");
                }
                (record.source.clone(), record.provenance.clone(), apart(record))
            }
            Kind::Run => {
                let Record { source, provenance, .. } = record::load(&path)?;
                (source, provenance, (record::load(&path)?, Vec::new()))
            }
        };
        match (&source, &program) {
            (Source::BuiltIn, None) | (Source::Program { .. }, Some(_)) => {}
            (Source::BuiltIn, Some(_)) => return refuse("is of a built-in sampler; leave out `-- COMMAND`"),
            (Source::Program { command, .. }, None) => {
                let advice = "which is never run from a record; if you trust it, add `-- COMMAND`";
                return refuse(&format!("is of the outside program `{}`, {advice}", command.join(" ")));
            }
            _ => {
                return refuse(
                    "is of a sampler that was given to the library, which only that code can run again",
                );
            }
        }
        let (config, claim) = (Config::load(folder.join(CONFIG))?, source.claims_same_sampler());
        let job = if kind == Kind::Study {
            Job::Study(Box::new(Study::with_program(&config, program, claim)?))
        } else {
            let first = &held["variables"][0];
            let is_detailed = first.get("geweke_z").or(first["undefined"].get("geweke_z")).is_some();
            Job::Run(
                Experiment::new(&config)?.detailed(is_detailed),
                program.map(DrawSource::program).unwrap_or_default().same_sampler(claim),
            )
        };
        Ok(Self { folder: folder.into(), held, cells, provenance, job })
    }

    /// The updates of a variable made so far, and those to make, for another thread to watch.
    pub fn progress(&self) -> (u64, u64) {
        match &self.job {
            Job::Run(experiment, _) => {
                let ((done, total), variables) =
                    (experiment.progress().sweeps(), experiment.names().len() as u64);
                (done.saturating_mul(variables), total.saturating_mul(variables))
            }
            Job::Study(study) => study.progress(),
        }
    }

    /// Runs everything again, and compares the record and whichever tables the folder has. Stored work is
    /// not used, and the folder is not changed.
    ///
    /// # Errors
    /// If a run fails, or a table cannot be read.
    pub fn run(&self) -> Result<Comparison> {
        let scratch = Scratch::new()?;
        let again = &scratch.folder;
        let ((now, cells), tables) = match &self.job {
            Job::Run(experiment, source) => {
                let run = experiment.run_with(source)?;
                again.write(SUMMARY, summary_csv(&run.record))?;
                ((json!(run.record), Vec::new()), &[SUMMARY][..])
            }
            Job::Study(study) => (apart(study.run(again)?.0), &[CELLS, CHECKPOINTS, REPLICATES][..]),
        };
        let mut found = Differences::default();
        for part in RESULTS.into_iter().filter(|part| self.held.get(part).is_some()) {
            found.of_values(part, &self.held[part], &now[part]);
        }
        for (i, (recorded, now)) in self.cells.iter().zip(&cells).enumerate() {
            found.of_values(&format!("cells[{i}]"), &json!(recorded), &json!(now));
        }
        for name in
            tables.iter().filter(|name| [&self.folder, again.path()].iter().all(|at| at.join(name).is_file()))
        {
            let path = self.folder.join(name);
            let compared = found.of_tables(name, &path, &again.path().join(name));
            compared.map_err(|error| Error::file(&path, format!("cannot read: {error}")))?;
        }
        let outcome = found.0.last_key_value().map_or(Outcome::Same, |(gravest, _)| *gravest);
        let is_same_version = now["provenance"]["version"] == *self.provenance.version;
        Ok(Comparison {
            format: FORMAT,
            reproduced: outcome <= if is_same_version { Outcome::Same } else { Outcome::OtherVerdict },
            outcome,
            differences: found.0.into_values().rev().flatten().take(MOST).collect(),
            changes: self.changes(&now),
        })
    }

    fn changes(&self, now: &Value) -> Vec<Change> {
        let mut changes = Vec::new();
        for (what, key) in [("version", "version"), ("build", "build"), ("CPU", "cpu")] {
            Fields::All.compare(what, &self.held["provenance"][key], &now["provenance"][key], &mut changes);
        }
        let commands = [&self.held, now].map(|record| json!(record["source"]["command"].to_string()));
        Fields::All.compare("command", &commands[0], &commands[1], &mut changes);
        for (name, hash) in &self.provenance.data {
            let path = self.folder.join(name);
            let found = path.is_file().then(|| fs::read(&path).ok()).flatten().map(sha256);
            Fields::All.compare(&format!("data hash of {name}"), &json!(hash), &json!(found), &mut changes);
        }
        // A study's copies are named by their hashes, so changed data would show as a changed config.
        if changes.iter().all(|change| !change.what.starts_with("data")) {
            Fields::All.compare("config", &self.held["config"], &now["config"], &mut changes);
        }
        changes
    }
}

/// A study's record as JSON with a null for each cell, and the cells.
fn apart(mut record: StudyRecord) -> (Value, Vec<CellRecord>) {
    let cells = std::mem::take(&mut record.cells);
    let mut rest = json!(record);
    rest["cells"] = vec![Value::Null; cells.len()].into();
    (rest, cells)
}
