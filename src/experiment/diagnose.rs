//! Summarising, and judging, draws that were made elsewhere.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::assess::{summarize, timing};
use super::{Experiment, MAX_SQUARE, Retained, Run, cached, notes};
use crate::diagnostics::{self, Options};
use crate::draws::Draws;
use crate::driver;
use crate::error::{Error, Result};
use crate::formats::{ReadOptions, read_draws};
use crate::model::MAX_VARIABLES;
use crate::record::{Record, Source};
use crate::theory::{Approach, Depth, Shape};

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
        let places = self.against.map(|experiment| find(experiment.names(), draws.names())).transpose()?;

        let is_lean =
            variables > MAX_SQUARE || self.against.is_some_and(|experiment| experiment.is_replicate);
        let mut record = summarize(&draws, &self.statistics, self.multivariate || !is_lean);
        let retained = self.against.zip(places).and_then(|(experiment, places)| {
            experiment.judge_found(&mut record, &draws, &places, self.statistics.lags)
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

    /// `places` has the place in `draws` of each of the model's variables that is there.
    fn judge_found(
        &self,
        record: &mut Record,
        draws: &Draws,
        places: &[Option<usize>],
        lags: usize,
    ) -> Option<Retained> {
        let (present, missing): (Vec<usize>, Vec<usize>) =
            (0..places.len()).partition(|&i| places[i].is_some());
        let experiment = if missing.is_empty() { self } else { &self.restricted_to(present.clone()) };
        let places: Vec<usize> = places.iter().flatten().copied().collect();

        let shape = Shape {
            chains: draws.chains(),
            draws: draws.draws(),
            thin: 1,
            lags: lags.max(1).min(draws.draws() - 1),
        };
        record.source = Source::Library { same_sampler: self.same_sampler };
        // Without a claim nothing depends on the shape, so a study's checkpoints share one answer.
        let claimed = self.same_sampler.then(|| experiment.know(shape, Some(Depth::Full)));
        let known = claimed
            .as_ref()
            .unwrap_or_else(|| cached(&experiment.setup.known[0], || experiment.know(shape, None)));
        let kept = driver::replay(draws, &places, experiment.keep(shape, false, false, known.has_steps()));
        let retained = experiment.judge_kept(record, &places, kept, known, Approach::default());
        record.notes = notes::explain(record);
        if let Some(&first) = missing.first() {
            let (name, others) = (&self.names()[first], missing.len() - 1);
            let others = if others > 0 {
                format!(" and {others} more of the model's variables")
            } else {
                String::new()
            };
            record.notes.push(format!("The draws lack {name}{others}, so the rest were judged one by one."));
        }
        Some(Retained { experiment: self.clone(), in_model: present, ..retained? })
    }
}

fn name_by_position(draws: Draws, names: &[String]) -> Result<Draws> {
    let (found, wanted) = (draws.names().len(), names.len());
    if found != wanted {
        return Err(Error::Input(format!(
            "its {found} columns have no names, and the model has {wanted} variables to match them to"
        )));
    }
    Ok(draws.renamed(names.to_vec()))
}

/// The place of each of the model's variables among `names`. Where no name is the same, one that differs
/// in letter case or punctuation alone will do, as R's `x.1.` does for `x[1]`.
fn find(model: &[String], names: &[String]) -> Result<Vec<Option<usize>>> {
    // The runs of letters and of digits, so that `x[1,2]` is not taken for `x[12]`.
    let bare = |name: &str| -> Vec<String> {
        let characters: Vec<char> = name.to_lowercase().chars().collect();
        let runs = characters
            .chunk_by(|a, b| (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric()));
        runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
    };
    let mut by_bare_name = HashMap::<_, Vec<usize>>::new();
    names
        .iter()
        .enumerate()
        .for_each(|(place, name)| by_bare_name.entry(bare(name)).or_default().push(place));
    let place = |name: &String| {
        let alike = by_bare_name.get(&bare(name))?;
        alike.iter().copied().find(|&place| names[place] == *name).or((alike.len() == 1).then_some(alike[0]))
    };
    for stem in model.iter().filter_map(|name| name.strip_suffix("[1]")) {
        if let Some(zeroth) = place(&format!("{stem}[0]")) {
            let zeroth = &names[zeroth];
            return Err(Error::Input(format!(
                "it has `{zeroth}`, but the model counts from 1; rename the columns from {stem}[1] on"
            )));
        }
    }
    let places: Vec<_> = model.iter().map(place).collect();
    if places.iter().all(Option::is_none) {
        let few = |names: &[String]| names[..names.len().min(5)].join(", ");
        return Err(Error::Input(format!(
            "none of its variables ({}) is one of the model's ({})",
            few(names),
            few(model)
        )));
    }
    Ok(places)
}
