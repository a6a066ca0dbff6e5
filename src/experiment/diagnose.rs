//! Summarising, and judging, draws that were made elsewhere.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::assess::{summarize, timing};
use super::names::{find, name_by_position};
use super::{Experiment, MAX_SQUARE, Run};
use crate::diagnostics::{self, Options, Trajectories, Weights, e_bfmi};
use crate::draws::Draws;
use crate::driver;
use crate::error::{Error, Result};
use crate::formats::{Hamiltonian, ReadOptions, read_draws};
use crate::model::MAX_VARIABLES;
use crate::record::{Record, Source};
use crate::text::count;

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
}

/// What is known of some draws beside their values.
struct Origin {
    source: Source,
    /// The names of all the variables, if the draws may have only some.
    available: Option<Vec<String>>,
    /// Each chain's superchain.
    superchains: Option<Vec<usize>>,
    trajectories: Option<Trajectories>,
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
        if let Some(p) = self.statistics.hdi.filter(|p| !(*p > 0.0 && *p < 1.0)) {
            return Err(Error::setting("hdi", format!("a probability must be between 0 and 1, not {p}")));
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
        let origin = Origin {
            source: Source::Files {
                paths: paths.iter().map(|path| path.display().to_string()).collect(),
                format: loaded.format.to_owned(),
                divergences: loaded.divergences,
                same_sampler: self.against.is_some_and(|experiment| experiment.same_sampler),
            },
            available: loaded.named.then_some(loaded.available),
            superchains: loaded.superchains,
            trajectories: trajectories(loaded.hamiltonian, draws.draws()),
        };
        let mut run = self.of_draws(draws, origin).map_err(in_file)?;
        let record = &mut run.record;
        record.name = paths[0].file_stem().unwrap_or_default().to_string_lossy().into_owned();
        record.burn_in = self.read.burn_in;
        record.columns = Some(loaded.columns).filter(|columns| *columns != Default::default());
        record.notes.extend(loaded.notes);
        Ok(run)
    }

    fn of_draws(&self, draws: Draws, origin: Origin) -> Result<Run> {
        let (clock, variables) = (Instant::now(), draws.names().len());
        let scratch = diagnostics::scratch_bytes(draws.chains(), draws.draws(), variables);
        crate::system::memory::check(if self.statistics.sorts(&draws) { 3.0 * scratch } else { scratch })
            .map_err(|cause| Error::Input(format!("summarising these draws {cause}")))?;
        let all = origin.available.as_deref().unwrap_or(draws.names());
        let found =
            self.against.map(|experiment| find(experiment.names(), draws.names(), all)).transpose()?;
        let mut record = self.unjudged(&draws, origin)?;

        let mut notes = std::mem::take(&mut record.notes);
        let retained = self.against.zip(found).and_then(|(experiment, found)| {
            notes.extend(found.notes);
            experiment.judge_found(&mut record, &draws, &found.places, self.statistics.lags)
        });
        record.notes.extend(notes);
        record.digest = driver::digest(&draws);
        let is_partial = self.against.is_some_and(|experiment| {
            record.variables.iter().filter(|v| v.exact.is_some()).count() < experiment.names().len()
        });
        if let Some(verdict) =
            record.verdict.as_mut().filter(|_| is_partial && self.read.variables.is_empty())
        {
            verdict.withhold("some of the model's variables are not in the draws; to judge a part on purpose, name it with --variables".into());
        }
        record.timing = timing(clock);
        Ok(Run { record, draws: Some(draws), retained: retained.map(Arc::new) })
    }

    /// The record before any judgement, with every warning, since the verdict's reasons draw on them.
    fn unjudged(
        &self,
        draws: &Draws,
        Origin { source, superchains, trajectories, .. }: Origin,
    ) -> Result<Record> {
        let (chains, variables) = (draws.chains(), draws.names().len());
        let groupings = groupings(chains, self.statistics.superchains, superchains)?;
        let is_replicate = self.against.is_some_and(|experiment| experiment.is_replicate);
        let most = if self.multivariate { MAX_VARIABLES } else { MAX_SQUARE };
        let pairwise = variables <= most && (self.multivariate || !is_replicate);
        let mut record = Record {
            source,
            ensemble: Some(draws.ensemble()).filter(|size| *size > 1),
            weights: Weights::of(draws),
            trajectories,
            ..summarize(draws, &Options { superchains: None, ..self.statistics.clone() }, pairwise)
        };
        if self.multivariate && !pairwise {
            record.notes.push(format!(
                "The correlations and multivariate statistics are left out: they are for at most {} variables, not {}.",
                count(MAX_VARIABLES as f64),
                count(variables as f64)
            ));
        }
        if !groupings.is_empty() {
            let summaries = record.variables.iter_mut().map(|variable| &mut variable.summary);
            let worse = diagnostics::nest(draws, summaries, &groupings, self.statistics.alpha());
            record.notes.extend((groupings.len() > 1).then(|| order_note(&groupings, worse)));
        }

        let summaries = || record.variables.iter().map(|variable| &variable.summary);
        let mut warnings =
            Vec::from_iter(record.trajectories.iter().flat_map(|t| t.warnings(chains * record.draws)));
        warnings.extend(record.weights.as_ref().and_then(Weights::warning));
        warnings.extend(diagnostics::warnings(summaries(), chains, record.draws));
        if !is_replicate {
            warnings.extend(diagnostics::copies(draws, summaries()));
        }
        Ok(Record { warnings, ..record })
    }
}

fn trajectories(hamiltonian: Hamiltonian, draws: usize) -> Option<Trajectories> {
    let Hamiltonian { energy, max_tree_depth, at_max_tree_depth, .. } = hamiltonian;
    let e_bfmi = energy.unwrap_or_default().chunks(draws).map(e_bfmi).collect();
    Some(Trajectories { e_bfmi, max_tree_depth, at_max_tree_depth })
        .filter(|found| *found != Trajectories::default())
}

/// The ways in which the chains may make superchains: as a `column` says or else, for a number of them
/// that was `asked` for, alternating and side by side.
fn groupings(chains: usize, asked: Option<usize>, column: Option<Vec<usize>>) -> Result<Vec<Vec<usize>>> {
    let Some(asked) = asked else { return Ok(Vec::from_iter(column)) };
    if asked < 2 || asked >= chains || !chains.is_multiple_of(asked) {
        return Err(Error::Input(format!(
            "its {chains} chains do not make {asked} equal superchains, each of two or more"
        )));
    }
    let Some(column) = column else {
        let side_by_side = (0..chains).map(|chain| chain / (chains / asked)).collect();
        return Ok(vec![diagnostics::alternating(chains, asked), side_by_side]);
    };
    match column.iter().max().map_or(0, |last| last + 1) {
        groups if groups == asked => Ok(vec![column]),
        groups => Err(Error::Input(format!("its own column makes {groups} superchains, not {asked}"))),
    }
}

/// Says which of the two orders of [`groupings`] was reported.
fn order_note(groupings: &[Vec<usize>], worse: usize) -> String {
    let [taken, other] = [worse, 1 - worse].map(|order| ["alternating", "side by side"][order]);
    let first = (1..).zip(&groupings[worse]).filter(|(_, group)| **group == 0);
    let numbers: Vec<String> = first.map(|(chain, _): (usize, _)| chain.to_string()).collect();
    format!(
        "Nested R-hat takes the superchains to be {taken}, with chains {}{} in the first. No column says, and \
         this looks worse than {other}.",
        numbers[..numbers.len().min(3)].join(", "),
        if numbers.len() > 3 { " and so on" } else { "" }
    )
}

impl Experiment {
    /// Judges draws that are already made. Variables are matched by name, and `[run]` is ignored.
    ///
    /// # Errors
    /// If the draws have none of the model's variables.
    pub fn judge(&self, draws: Draws) -> Result<Run> {
        let source = Source::Library { same_sampler: self.same_sampler };
        Diagnosis { against: Some(self), multivariate: self.detailed, ..Diagnosis::default() }
            .of_draws(draws, Origin { source, available: None, superchains: None, trajectories: None })
    }
}
