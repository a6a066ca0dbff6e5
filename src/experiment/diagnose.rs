//! Summarising, and judging, draws that were made elsewhere.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::assess::{summarize, timing};
use super::names::{find, name_by_position};
use super::{Experiment, MAX_SQUARE, Run};
use crate::diagnostics::{self, Options};
use crate::draws::Draws;
use crate::driver;
use crate::error::{Error, Result};
use crate::formats::{ReadOptions, read_draws};
use crate::model::MAX_VARIABLES;
use crate::record::Source;

/// How to diagnose files of draws.
#[derive(Debug, Default)]
pub struct Diagnosis<'a> {
    /// Which draws to read.
    pub read: ReadOptions,
    /// Which statistics to add to the standard ones.
    pub statistics: Options,
    /// Whether to compute the multivariate statistics for more than 32 variables too.
    pub multivariate: bool,
    /// The experiment whose posterior judges the draws.
    pub against: Option<&'a Experiment>,
}

impl Diagnosis<'_> {
    /// Reads the files, summarises every variable and, with [`Diagnosis::against`], judges those of the model.
    ///
    /// # Errors
    /// If a file cannot be read, or has none of the model's variables.
    pub fn of_files(&self, paths: &[PathBuf]) -> Result<Run> {
        if let Some(p) = self.statistics.quantiles.iter().find(|p| !(0.0..=1.0).contains(*p)) {
            return Err(Error::setting("quantiles", format!("a probability must be from 0 to 1, not {p}")));
        }
        let loaded = read_draws(paths, &self.read)?;
        let in_file =
            |error| if let Error::Input(cause) = error { Error::file(&paths[0], cause) } else { error };
        let draws = match self.against {
            Some(experiment) if !loaded.named => {
                name_by_position(loaded.draws, experiment.names()).map_err(in_file)?
            }
            _ => loaded.draws,
        };
        let mut run = self.of_draws(draws).map_err(in_file)?;
        let record = &mut run.record;
        record.name = paths[0].file_stem().unwrap_or_default().to_string_lossy().into_owned();
        record.burn_in = self.read.burn_in;
        record.source = Source::Files {
            paths: paths.iter().map(|path| path.display().to_string()).collect(),
            format: loaded.format.to_owned(),
            divergences: loaded.divergences,
            same_sampler: self.against.is_some_and(|experiment| experiment.same_sampler),
        };
        record.notes.extend(loaded.notes);
        Ok(run)
    }

    fn of_draws(&self, draws: Draws) -> Result<Run> {
        let (clock, variables) = (Instant::now(), draws.names().len());
        if self.multivariate && variables > MAX_VARIABLES {
            return Err(Error::Input(format!(
                "multivariate statistics are for at most {MAX_VARIABLES} variables, not {variables}"
            )));
        }
        crate::memory::check(diagnostics::scratch_bytes(draws.chains(), draws.draws(), variables))
            .map_err(|cause| Error::Input(format!("summarising these draws {cause}")))?;
        if let Some(groups) = self
            .statistics
            .superchains
            .filter(|&k| k < 2 || k >= draws.chains() || !draws.chains().is_multiple_of(k))
        {
            return Err(Error::Input(format!(
                "its {} chains do not make {groups} equal superchains, each of two or more",
                draws.chains()
            )));
        }
        let found = self.against.map(|experiment| find(experiment.names(), draws.names())).transpose()?;

        let is_lean =
            variables > MAX_SQUARE || self.against.is_some_and(|experiment| experiment.is_replicate);
        let mut record = summarize(&draws, &self.statistics, self.multivariate || !is_lean);
        let retained = self.against.zip(found).and_then(|(experiment, found)| {
            record.notes.extend(found.notes);
            experiment.judge_found(&mut record, &draws, &found.places, self.statistics.lags)
        });
        record.digest = driver::digest(&draws);
        let is_partial = self.against.is_some_and(|experiment| {
            record.variables.iter().filter(|v| v.exact.is_some()).count() < experiment.names().len()
        });
        if let Some(verdict) =
            record.verdict.as_mut().filter(|_| is_partial && self.read.variables.is_empty())
        {
            verdict.withhold("some of the model's variables are not in the draws; to judge a part on purpose, name it with --variables".into());
        }
        let unjudged = record.variables.iter().filter(|variable| variable.exact.is_none());
        record.warnings =
            diagnostics::warnings(unjudged.map(|variable| &variable.summary), record.chains, record.draws);
        record.timing = timing(clock);
        Ok(Run { record, draws: Some(draws), retained: retained.map(Arc::new) })
    }
}

impl Experiment {
    /// Judges draws that are already made. Variables are matched by name, and `[run]` is ignored.
    ///
    /// # Errors
    /// If the draws have none of the model's variables.
    pub fn judge(&self, draws: Draws) -> Result<Run> {
        Diagnosis { against: Some(self), multivariate: self.detailed, ..Diagnosis::default() }.of_draws(draws)
    }
}
