//! Summarising draws that were made elsewhere, with or without a target to judge them by.

use std::path::PathBuf;

use super::plan::Plan;
use super::{Detail, DrawSource, Experiment, Reference, Run};
use crate::diagnostics::Options;
use crate::error::{Error, Result};
use crate::formats::ReadOptions;

/// How to diagnose files of draws.
#[derive(Debug, Default)]
pub struct Diagnosis<'a> {
    /// Which draws to read.
    pub read: ReadOptions,
    /// Which statistics to add to the standard ones. Superchains are taken from the files' own column
    /// if they have one. Otherwise they may alternate or lie side by side, and the worse is reported.
    pub statistics: Options,
    /// Whether to compute the multivariate statistics for more than 32 variables too, up to 4,096.
    pub multivariate: bool,
    /// The experiment whose posterior judges the draws.
    pub against: Option<&'a Experiment>,
    /// Other draws of the same posterior, to judge them by instead.
    pub reference: Option<&'a Reference<'a>>,
}

impl Diagnosis<'_> {
    /// Reads the files, summarises every variable and, with [`Diagnosis::against`], judges those of the model.
    ///
    /// # Errors
    /// If a file cannot be read, or has none of the model's variables.
    pub fn of_files(&self, paths: &[PathBuf]) -> Result<Run> {
        self.of(&DrawSource::files(paths, &self.read)?)
    }

    /// The same for any source whose draws are already made.
    ///
    /// # Errors
    /// If they are not, or have none of the model's variables.
    pub fn of(&self, source: &DrawSource) -> Result<Run> {
        self.statistics.validate()?;
        if self.against.is_some() && self.reference.is_some() {
            return Err(Error::Input(
                "draws are judged by an exact posterior or by a reference, not by both".into(),
            ));
        }
        let detail = if self.multivariate { Detail::Full } else { Detail::Usual };
        Ok(Plan::of_made(source, (self.against, self.reference), self.statistics.clone(), detail)?
            .sample()?
            .summarise()
            .judge())
    }
}
