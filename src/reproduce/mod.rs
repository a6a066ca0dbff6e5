//! Running a recorded result again, from its folder alone, and comparing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Config;
use crate::driver::Program;
use crate::error::{Error, Remedy, Result};
use crate::experiment::{DrawSource, Experiment};
use crate::export::summary_csv;
use crate::folder::Scratch;
pub use crate::record::difference::{Change, Outcome};
use crate::record::difference::{MOST, changes, visit};
use crate::record::{
    self, CELLS, CHECKPOINTS, CONFIG, FORMAT, Header, Kind, RECORD, REPLICATES, Record, SUMMARY, Source,
    sha256,
};
use crate::study::{CellRecord, Study, StudyRecord, column_outcome};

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
    job: Job,
}

#[derive(Debug)]
enum Job {
    Run(Experiment, DrawSource<'static>),
    Study(Box<Study<'static>>),
}

/// How a result compares with its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Agreement {
    /// The version of this format.
    pub format: u32,
    /// Whether every number but the timings is the same, to the last bit. If another version made the record,
    /// the verdict and the rounding may differ.
    pub reproduced: bool,
    /// The gravest kind of difference.
    pub outcome: Outcome,
    /// The first places that differ, gravest first.
    pub differences: Vec<String>,
    /// What has changed since the record was made, whether or not it mattered.
    pub changes: Vec<Change>,
}

/// The kind of a difference in a record's field, by the parts of its key. A timing's is none.
fn field_outcome(key: &[&str]) -> Option<Outcome> {
    match key {
        ["cells"] | [.., "digest"] => Some(Outcome::OtherDraws),
        ["verdict", "status"] => Some(Outcome::OtherVerdict),
        ["verdict", _, ..] | [.., "undefined", _] => Some(Outcome::OtherReasons),
        [title] | [_, _, "measures", title, ..] => column_outcome(title),
        _ => Some(Outcome::OtherEstimates),
    }
}

/// A difference of this `kind` between two values, or the lighter one that it is if they are numbers that barely
/// differ. An exact value that has died out, such as a late autocorrelation, is all rounding.
fn weighed(kind: Outcome, what: &str, values: [&str; 2]) -> Outcome {
    let (Outcome::OtherEstimates, [Ok(a), Ok(b)]) = (kind, values.map(str::parse::<f64>)) else {
        return kind;
    };
    let floor = if what.contains("acf") && what.contains("exact") { 1e-12 } else { 0.0 };
    if (a - b).abs() <= 1e-9 * a.abs() + floor { Outcome::OtherRounding } else { kind }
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
        // A later version may have added fields.
        visit(what, recorded, now, false, &mut |change| {
            if let Some(kind) = field_outcome(&Vec::from_iter(change.what.split('.'))) {
                self.add(weighed(kind, &change.what, [&change.recorded, &change.now]), || change.to_string());
            }
        });
    }

    /// Compares two CSV files in the columns that both have, timings aside.
    fn of_tables(&mut self, name: &str, recorded: &Path, now: &Path) -> csv::Result<()> {
        let open = |path| csv::ReaderBuilder::new().flexible(true).from_path(path);
        let (mut recorded, mut now) = (open(recorded)?, open(now)?);
        let (titles, new_titles) = (recorded.headers()?.clone(), now.headers()?.clone());
        let shared =
            |(i, title)| Some((i, new_titles.iter().position(|new| new == title)?, field_outcome(&[title])?));
        let columns: Vec<_> = titles.iter().enumerate().filter_map(shared).collect();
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
            for &(i, j, kind) in &columns {
                let (title, before, after) = (&titles[i], before.get(i).unwrap_or_default(), &after[j]);
                if before != after && !before.parse::<f64>().is_ok_and(|number| after.parse() == Ok(number)) {
                    let text = || format!("{name}, line {line}, {title}: recorded {before}, now {after}");
                    self.add(weighed(kind, title, [before, after]), text);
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
        if !path.is_file() {
            return Err(Error::file(folder, format!("is not a result folder, since it holds no {RECORD}")));
        }
        let refuse = |cause: String| Err(Error::file(&path, cause));
        let kind = record::load::<Header>(&path)?.kind;
        let (source, (held, cells)) = match kind {
            Kind::Diagnose => {
                let advice = "only a run or a study can be reproduced";
                return refuse(format!("is of `diagnose`, whose draws were made elsewhere; {advice}"));
            }
            Kind::Check => {
                return refuse(
                    "is of `check`, which has no config; its report gives the command that repeats it".into(),
                );
            }
            Kind::Bench => {
                let baseline = Remedy::BaselineRecord;
                return refuse(format!("is of `bench`, and timings do not repeat; compare with {baseline}"));
            }
            Kind::Study => match record::load::<StudyRecord>(&path)? {
                record if record.complete => (record.source.clone(), apart(record)),
                _ => return refuse("this study has not finished; run it on its folder first".into()),
            },
            Kind::Run => (record::load::<Record>(&path)?.source, (record::load(&path)?, Vec::new())),
        };
        let is_model = |axis: &Value| axis["key"].as_str().is_some_and(|key| key.starts_with("model"));
        let is_own_target = held["config"]["model"]["kind"].is_null()
            && !held["grid"].as_array().is_some_and(|grid| grid.iter().any(is_model));
        let (claim, remedy) = (source.claims_same_sampler(), Remedy::Program);
        let source = match (source, program) {
            (Source::BuiltIn, None) if !is_own_target => DrawSource::default(),
            (Source::Program { .. }, Some(program)) if !is_own_target => {
                DrawSource::program(program).same_sampler(claim)
            }
            (Source::BuiltIn, Some(_)) => {
                return refuse(format!("is of a built-in sampler; leave out {remedy}"));
            }
            (Source::Program { command, .. }, None) => {
                let advice = format!("which is never run from a record; if you trust it, add {remedy}");
                return refuse(format!("is of the outside program `{}`, {advice}", command.join(" ")));
            }
            _ => {
                return refuse(
                    "is of code or draws that were given to the library, so only they can repeat it".into(),
                );
            }
        };
        let config = Config::load(folder.join(CONFIG))?;
        let job = if kind == Kind::Study {
            Job::Study(Box::new(Study::with(&config, source)?))
        } else {
            let first = &held["variables"][0];
            let is_detailed = first.get("geweke_z").or(first["undefined"].get("geweke_z")).is_some();
            Job::Run(Experiment::new(&config)?.detailed(is_detailed), source)
        };
        Ok(Self { folder: folder.into(), held, cells, job })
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
    pub fn run(&self) -> Result<Agreement> {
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
        for name in tables {
            let (path, new) = (self.folder.join(name), again.path().join(name));
            if path.is_file() && new.is_file() {
                let compared = found.of_tables(name, &path, &new);
                compared.map_err(|error| Error::file(&path, format!("cannot read: {error}")))?;
            }
        }
        let outcome = found.0.last_key_value().map_or(Outcome::Same, |(gravest, _)| *gravest);
        let is_same_version = now["provenance"]["version"] == self.held["provenance"]["version"];
        Ok(Agreement {
            format: FORMAT,
            reproduced: outcome <= if is_same_version { Outcome::Same } else { Outcome::OtherVerdict },
            outcome,
            differences: found.0.into_values().rev().flatten().take(MOST).collect(),
            changes: self.changes(&now),
        })
    }

    fn changes(&self, now: &Value) -> Vec<Change> {
        let (then, mut found) = (&self.held["provenance"], Vec::new());
        for (what, key) in [("version", "version"), ("build", "build"), ("CPU", "cpu")] {
            found.extend(changes(what, &then[key], &now["provenance"][key]));
        }
        let commands = [&self.held, now].map(|record| json!(record["source"]["command"].to_string()));
        found.extend(changes("command", &commands[0], &commands[1]));
        for (name, hash) in then["data"].as_object().into_iter().flatten() {
            let path = self.folder.join(name);
            let now = path.is_file().then(|| fs::read(&path).ok()).flatten().map(sha256);
            found.extend(changes(&format!("data hash of {name}"), hash, &json!(now)));
        }
        // A study's copies are named by their hashes, so changed data would show as a changed config.
        if found.iter().all(|change| !change.what.starts_with("data")) {
            found.extend(changes("config", &self.held["config"], &now["config"]));
        }
        found.into_iter().take(MOST).collect()
    }
}

/// A study's record as JSON with a null for each cell, and the cells.
fn apart(mut record: StudyRecord) -> (Value, Vec<CellRecord>) {
    let cells = std::mem::take(&mut record.cells);
    let mut rest = json!(record);
    rest["cells"] = vec![Value::Null; cells.len()].into();
    (rest, cells)
}
