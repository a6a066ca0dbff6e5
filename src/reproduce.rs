//! Running a recorded result again, from its folder alone, and comparing.

#![doc(hidden)]

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Config;
pub use crate::difference::Change;
use crate::difference::{Fields, is_timing};
use crate::driver::Program;
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::export::summary_csv;
use crate::record::{
    self, CELLS, CHECKPOINTS, CONFIG, FORMAT, Header, Kind, Provenance, RECORD, REPLICATES, Record, SUMMARY,
    Source, sha256,
};
use crate::scratch::Scratch;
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
    Run(Experiment, Option<Program>),
    Study(Box<Study>),
}

/// How a result compares with its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The version of this format.
    pub format: u32,
    /// Whether every number but the timings is the same, to the last bit.
    pub reproduced: bool,
    /// The first places where it is not.
    pub differences: Vec<String>,
    /// What has changed since the record was made, whether or not it mattered.
    pub changes: Vec<Change>,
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
            Job::Run(Experiment::new(&config)?.same_sampler(claim).detailed(is_detailed), program)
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
            Job::Run(experiment, program) => {
                let run = program
                    .as_ref()
                    .map_or_else(|| experiment.run(), |program| experiment.run_program(program))?;
                again.write(SUMMARY, summary_csv(&run.record))?;
                ((json!(run.record), Vec::new()), &[SUMMARY][..])
            }
            Job::Study(study) => (apart(study.run(again)?.0), &[CELLS, CHECKPOINTS, REPLICATES][..]),
        };
        let mut found = Vec::new();
        for part in RESULTS.into_iter().filter(|part| self.held.get(part).is_some()) {
            Fields::Results.compare(part, &self.held[part], &now[part], &mut found);
        }
        for (i, (recorded, now)) in self.cells.iter().zip(&cells).enumerate() {
            Fields::Results.compare(&format!("cells[{i}]"), &json!(recorded), &json!(now), &mut found);
        }
        let mut differences: Vec<_> = found.iter().map(Change::to_string).collect();
        for name in
            tables.iter().filter(|name| [&self.folder, again.path()].iter().all(|at| at.join(name).is_file()))
        {
            let path = self.folder.join(name);
            let first = compare_tables(&path, &again.path().join(name));
            let first = first.map_err(|error| Error::file(&path, format!("cannot read: {error}")))?;
            differences.extend(first.map(|difference| format!("{name}{difference}")));
        }
        Ok(Comparison {
            format: FORMAT,
            reproduced: differences.is_empty(),
            differences,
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

/// The first place where two CSV files differ in a column that both have, timings aside.
fn compare_tables(recorded: &Path, now: &Path) -> csv::Result<Option<String>> {
    let open = |path| csv::ReaderBuilder::new().flexible(true).from_path(path);
    let (mut recorded, mut now) = (open(recorded)?, open(now)?);
    let (titles, new_titles) = (recorded.headers()?.clone(), now.headers()?.clone());
    let columns: Vec<_> = (titles.iter().enumerate().filter(|(_, title)| !is_timing(title)))
        .filter_map(|(i, title)| Some((i, new_titles.iter().position(|new| new == title)?)))
        .collect();
    if columns.is_empty() {
        return Ok(Some(": none of its columns is known".into()));
    }
    let (mut before, mut after, mut line) = (csv::StringRecord::new(), csv::StringRecord::new(), 1);
    loop {
        line += 1;
        match (recorded.read_record(&mut before)?, now.read_record(&mut after)?) {
            (false, false) => return Ok(None),
            (true, true) => {}
            _ => return Ok(Some(format!(", line {line}: the number of rows differs"))),
        }
        for &(i, j) in &columns {
            let (before, after) = (before.get(i).unwrap_or_default(), &after[j]);
            if before != after && !before.parse::<f64>().is_ok_and(|number| after.parse() == Ok(number)) {
                return Ok(Some(format!(", line {line}, {}: recorded {before}, now {after}", &titles[i])));
            }
        }
    }
}
