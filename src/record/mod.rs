//! The versioned result of a run or a diagnosis, as `--json` prints it and `record.json` holds it.

mod answers;
mod checked;
pub(crate) mod difference;
mod provenance;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use crate::system::sha256;
pub use answers::{Answer, Answers, ExactRun, ExactVariable};
pub use checked::{Band, Checked, Deviation, Effect};
pub use provenance::Provenance;

pub use crate::conditional::Effort;
use crate::diagnostics::{self, Multivariate, RealisedEss, Summary, Trajectories, Warning, Weights};
use crate::error::{Error, Result};
use crate::formats::Columns;
use crate::system::workers::Simd;
pub use crate::theory::{Distance, Mixing};
use crate::verdict::{Status, Verdict};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT: u32 = 1;

/// The name of the record in every result folder.
pub const RECORD: &str = "record.json";

pub(crate) const CONFIG: &str = "config.toml";
pub(crate) const SUMMARY: &str = "summary.csv";
pub(crate) const CELLS: &str = "cells.csv";
pub(crate) const CHECKPOINTS: &str = "checkpoints.csv";
pub(crate) const REPLICATES: &str = "replicates.csv";
pub(crate) const PAGE: &str = "report.html";
pub(crate) const FIGURES: &str = "figures.json";

/// The names that result folders use for their own files.
pub const FILES: [&str; 8] = [RECORD, CONFIG, SUMMARY, CELLS, CHECKPOINTS, REPLICATES, PAGE, FIGURES];

/// The result of a run or a diagnosis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The version of this format.
    pub format: u32,
    /// What made it.
    pub kind: Kind,
    /// The name of the config, or of the first file of draws.
    pub name: String,
    /// Where the draws came from.
    pub source: Source,
    /// The draws that these were judged by, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<ReferenceDraws>,
    /// What was made of a file's columns that are not variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<Columns>,
    /// The number of chains.
    pub chains: usize,
    /// The draws kept from each.
    pub draws: usize,
    /// How many neighbouring chains depend on each other, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ensemble: Option<usize>,
    /// The statistics of the importance weights, if the draws have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights: Option<Weights>,
    /// The sweeps, or rows of a file, that were dropped from the start of each chain.
    pub burn_in: usize,
    /// What chose that number.
    pub burn_in_basis: Basis,
    /// A checksum of every kept draw, stored or not.
    pub digest: String,
    /// The exact answers about the whole run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<ExactRun>,
    /// Each variable's estimates and exact answers.
    pub variables: Vec<Variable>,
    /// The statistics of all variables together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multivariate: Option<Multivariate>,
    /// The acceptances and density evaluations of updates that are not direct.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effort: Vec<Effort>,
    /// What a Hamiltonian sampler's statistics say, if files hold them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trajectories: Option<Trajectories>,
    /// What a check found, if this is one. Its variables then have names alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Checked>,
    /// Whether the draws are right, if there is an exact posterior to judge by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// What R-hat, ESS and the like say against the draws, whether or not they were judged.
    pub warnings: Vec<Warning>,
    /// Sentences that help to read the numbers.
    pub notes: Vec<String>,
    /// How long it took.
    pub timing: Timing,
    /// The config, with every default filled in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<serde_json::Value>,
    /// The build, the machine and the data.
    pub provenance: Provenance,
}

impl Record {
    /// The verdict's status, or a pass if there is none. With `strict`, a warning that the draws may be
    /// at fault, or a divergence, is a fail. For judged variables, the verdict speaks in place of R-hat and ESS.
    pub fn status(&self, strict: bool) -> Status {
        if strict
            && (self.divergences() > 0 || self.warnings_beyond_verdict().iter().any(Warning::is_problem))
        {
            return Status::Fail;
        }
        self.verdict.as_ref().map_or(Status::Pass, |verdict| verdict.status)
    }

    /// How many kept draws are known to have diverged.
    pub fn divergences(&self) -> usize {
        self.source.divergences(&self.effort)
    }

    /// The warnings as they would be without the judged variables.
    pub(crate) fn warnings_beyond_verdict(&self) -> Vec<Warning> {
        let (of_variables, mut others): (Vec<_>, _) = self
            .warnings
            .iter()
            .cloned()
            .partition(|warning| self.verdict.is_some() && warning.is_of_variables());
        let unjudged = self.variables.iter().filter(|variable| variable.exact.is_none());
        if !of_variables.is_empty() && self.kind == Kind::Diagnose {
            others.extend(diagnostics::warnings(unjudged.map(|v| &v.summary), self.chains, self.draws));
        }
        others
    }
}

/// The command behind a stored result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// One run.
    Run,
    /// Draws that were read from files.
    Diagnose,
    /// A grid of replicated runs.
    Study,
    /// Timings.
    Bench,
    /// Replicates of a sampler on its own model.
    Check,
}

/// Where draws came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// The sampler that the config describes.
    BuiltIn,
    /// A [`Sampler`](crate::Sampler), or draws given to the library.
    Library {
        /// Whether they were claimed to follow the config's sampler.
        same_sampler: bool,
    },
    /// An outside program.
    Program {
        /// Its command line, for people. It is never run from here.
        command: Vec<String>,
        /// Whether it was claimed to be the config's sampler.
        same_sampler: bool,
    },
    /// Files of draws.
    Files {
        /// Their paths, as given.
        paths: Vec<String>,
        /// The name of their format.
        format: String,
        /// How many kept draws diverged, if the files say.
        divergences: Option<usize>,
        /// Whether they were claimed to follow the config's sampler.
        same_sampler: bool,
    },
}

impl Source {
    pub(crate) fn divergences(&self, effort: &[Effort]) -> usize {
        match self {
            Self::Files { divergences, .. } => divergences.unwrap_or(0),
            _ => effort.iter().map(|effort| effort.divergences as usize).sum(),
        }
    }

    /// Whether outside draws were claimed to follow the config's sampler.
    pub fn claims_same_sampler(&self) -> bool {
        match *self {
            Self::BuiltIn => false,
            Self::Library { same_sampler }
            | Self::Program { same_sampler, .. }
            | Self::Files { same_sampler, .. } => same_sampler,
        }
    }
}

/// What chose a burn-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The user.
    Given,
    /// The exact distance from the posterior.
    Exact,
    /// A safe rule, where no theory gives it.
    Rule,
}

/// One variable's estimates, beside its exact answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// The estimates.
    #[serde(flatten)]
    pub summary: Summary,
    /// The ESS that the spread of the chain means about the exact mean shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub realised_ess: Option<RealisedEss>,
    /// The exact answers, if the variable is one of a model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<ExactVariable>,
    /// The same estimates from the reference, if the variable was compared with one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Box<Summary>>,
}

/// The draws that others were judged by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReferenceDraws {
    /// Where they came from.
    pub source: Source,
    /// The number of chains.
    pub chains: usize,
    /// The draws in each.
    pub draws: usize,
    /// A checksum of them.
    pub digest: String,
}

/// The only part of a record that depends on the threads or the SIMD level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timing {
    /// The threads that were used.
    pub threads: usize,
    /// The SIMD level that was used.
    pub simd: Simd,
    /// The time for the burn-in and the draws, if they were made here.
    pub sampling_seconds: Option<f64>,
    /// The time for the statistics and the verdict.
    pub diagnostics_seconds: f64,
    /// The sweeps of all chains, burn-in included, over the sampling time.
    pub sweeps_per_second: Option<f64>,
}

/// The fields that every `record.json` starts with, whatever its kind.
#[derive(Clone, Copy, Debug, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// The version of the format.
    pub format: u32,
    /// The command that wrote it.
    pub kind: Kind,
}

/// Reads a record of any kind, such as a [`Record`] or just its [`Header`].
///
/// # Errors
/// If the file cannot be read, is of a newer format, or does not hold a `T`.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let bytes = std::fs::read(path).map_err(|error| Error::file(path, format!("cannot read: {error}")))?;
    let malformed =
        |error| Error::file(path, format!("not a gibbsbench record of the expected kind: {error}"));
    match serde_json::from_slice(&bytes).map_err(malformed)? {
        Versioned { format: ..=FORMAT } => serde_json::from_slice(&bytes).map_err(malformed),
        Versioned { format } => Err(Error::file(
            path,
            format!(
                "this record is of format {format}, newer than the {FORMAT} that this gibbsbench reads; upgrade it"
            ),
        )),
    }
}

/// A record as indented JSON.
pub fn to_json(record: &impl Serialize) -> String {
    serde_json::to_string_pretty(record).expect("records have text keys only") + "\n"
}
