//! The first stage: all that is decided before there are any draws.

use std::sync::Arc;

use super::exact::Expectation;
use super::names::{find, name_by_position};
use super::reference::{Pairing, Reference};
use super::source::{Given, Maker};
use super::{Claim, Detail, DrawSource, Experiment};
use crate::diagnostics::{self, Options};
use crate::draws::Draws;
use crate::driver::Program;
use crate::error::{Error, Remedy, Result};
use crate::record::Basis;
use crate::system::memory;
use crate::theory::{Approach, Meter, Shape};

pub(crate) struct Plan<'a> {
    pub(super) source: &'a DrawSource<'a>,
    pub(super) supply: Supply<'a>,
    pub shape: Shape,
    pub burn_in: usize,
    pub(super) burn_in_basis: Basis,
    pub(super) statistics: Options,
    pub(super) detail: Detail,
    /// What the draws are judged by, if anything.
    pub(super) yardstick: Option<Yardstick>,
    /// Or the other draws that they are compared with.
    pub(super) comparison: Option<Pairing>,
    pub(super) notes: Vec<String>,
}

pub(super) enum Supply<'a> {
    /// Chains are to be run, as this experiment says.
    Chains(&'a Experiment),
    /// The draws are made. `groupings` are the ways in which their chains may make superchains.
    Made { draws: Draws, groupings: Vec<Vec<usize>> },
}

/// The exact side of a run.
pub(super) struct Yardstick {
    pub experiment: Experiment,
    /// The same on the variables that the draws have.
    pub judged: Experiment,
    /// Each judged variable's place among the target's, and among the draws'.
    pub in_target: Vec<usize>,
    pub in_draws: Vec<usize>,
    pub expectation: Arc<Expectation>,
    pub approach: Approach,
    /// Why the draws cannot pass, if something that was asked cannot be tested.
    pub untested: Option<String>,
}

impl Experiment {
    pub(crate) fn plan<'a>(&'a self, source: &'a DrawSource<'a>) -> Result<Plan<'a>> {
        if source.given().is_some() {
            return Plan::of_made(source, (Some(self), None), Options::default(), self.detail);
        }
        self.check_memory(source, 0.0)?;
        let (run, claim, starts) = (&self.settings().run, source.claim(), self.starts());
        let shape = run.shape();
        let yardstick = self.target().posterior().map(|_| {
            let all = Yardstick::new(self, (0..self.names().len()).map(Some).collect(), claim, None);
            let approach = all.expectation.theory.approach(
                &starts,
                shape.chains,
                self.detail != Detail::Lean,
                Meter::default(),
            );
            Yardstick { approach, ..all }
        });
        let exact_burn_in = yardstick.as_ref().and_then(|yardstick| yardstick.approach.burn_in);
        let (burn_in, burn_in_basis, note) = self.burn_in(exact_burn_in, claim)?;
        let (alpha, is_full) = (Some(self.settings().verdict.alpha), self.detail == Detail::Full);
        let (lags, superchains) = (shape.lags, run.superchains);
        let statistics =
            Options { lags, superchains, alpha, geweke: is_full, tails: is_full, ..Options::default() };
        let (supply, notes) = (Supply::Chains(self), Vec::from_iter(note));
        Ok(Plan {
            source,
            supply,
            shape,
            burn_in,
            burn_in_basis,
            statistics,
            detail: self.detail,
            yardstick,
            comparison: None,
            notes,
        })
    }

    /// The memory that a run takes, in bytes.
    pub(crate) fn memory(&self, source: &DrawSource) -> f64 {
        let (run, variables) = (&self.settings().run, self.names().len());
        let (shape, chains) = (run.shape(), run.chains as f64);
        let sorted = if self.detail == Detail::Full || run.ensemble() > 1 { 3.0 } else { 1.0 };
        let scratch = match run.store {
            true => sorted * diagnostics::scratch_bytes(shape.chains, shape.draws, variables),
            false => 64.0 * chains,
        };
        let data = Program::bytes_for_data(self.resolved().values.count());
        let outside = match source.maker {
            Maker::BuiltIn | Maker::Given(_) => 0.0,
            Maker::Sampler(_) | Maker::Batch(_) => data,
            Maker::Program(_) => data + chains * Program::bytes_per_chain(variables, shape.lags),
        };
        // Each lag is held as an estimate and an exact value, and both are written out as text.
        let lags = 128.0 * (variables * shape.lags) as f64;
        self.recording(shape, run.ensemble(), run.store).bytes() + scratch + outside + lags
    }

    /// Checks that a run fits in memory, with `more_bytes` beside it.
    pub(crate) fn check_memory(&self, source: &DrawSource, more_bytes: f64) -> Result<()> {
        memory::check(self.memory(source) + more_bytes).map_err(|cause| {
            let (key, advice) = match self.stores_draws() {
                true => (
                    "run.draws",
                    "set store = false for running statistics, or keep fewer draws and raise thin",
                ),
                false => ("run.chains", "run fewer chains, or report fewer lags"),
            };
            self.setup.config.locate(Error::setting(key, format!("this run {cause}; {advice}")))
        })
    }
}

impl<'a> Plan<'a> {
    /// The plan for a source whose draws are made. An error names their first file.
    pub(super) fn of_made(
        source: &'a DrawSource<'a>,
        (against, reference): (Option<&Experiment>, Option<&Reference>),
        statistics: Options,
        detail: Detail,
    ) -> Result<Self> {
        let given =
            source.given().ok_or_else(|| Error::Input("only draws that are made can be diagnosed".into()))?;
        let plan = || {
            let (loaded, mut notes) = (&given.loaded, Vec::new());
            let draws = match against {
                Some(experiment) if !loaded.named => {
                    name_by_position(loaded.draws.clone(), experiment.names())?
                }
                _ => loaded.draws.clone(),
            };
            let (chains, lags) = (draws.chains(), statistics.lags.max(1).min(draws.draws() - 1));
            let scratch = diagnostics::scratch_bytes(chains, draws.draws(), draws.names().len());
            memory::check(if statistics.sorts(&draws) { 3.0 * scratch } else { scratch })
                .map_err(|cause| Error::Input(format!("summarising these draws {cause}")))?;
            let shape = Shape { chains, draws: draws.draws(), thin: 1, lags };
            let judge = against.filter(|experiment| experiment.target().posterior().is_some());
            let yardstick = judge
                .map(|judge| Yardstick::of_made(judge, (given, &draws), source.claim(), shape, &mut notes));
            Ok(Self {
                source,
                yardstick: yardstick.transpose()?,
                comparison: reference.map(|reference| reference.plan(given, &mut notes)).transpose()?,
                supply: Supply::Made {
                    groupings: groupings(chains, statistics.superchains, loaded.superchains.clone())?,
                    draws,
                },
                shape,
                burn_in: given.options.burn_in,
                burn_in_basis: Basis::Given,
                statistics: Options { superchains: None, ..statistics },
                detail,
                notes: [notes, loaded.notes.clone()].concat(),
            })
        };
        plan().map_err(|error| match (error, given.paths.first()) {
            (Error::Input(cause), Some(path)) => Error::file(path, cause),
            (error, _) => error,
        })
    }
}

impl Yardstick {
    /// For draws that have each of the target's variables at its place, if it has one. Unless they are of the
    /// config's own run, they have a `shape`.
    fn new(experiment: &Experiment, places: Vec<Option<usize>>, claim: Claim, shape: Option<Shape>) -> Self {
        let (in_target, in_draws): (Vec<_>, _) =
            (0..).zip(&places).filter_map(|(i, place)| Some((i, (*place)?))).unzip();
        let is_whole = in_target.len() == places.len();
        let judged = if is_whole { experiment.clone() } else { experiment.restricted_to(in_target.clone()) };
        let (experiment, expectation) = (experiment.clone(), judged.expectation(claim, shape));
        let untested = untested_claim(claim, &expectation);
        Self { experiment, judged, in_target, in_draws, expectation, approach: Approach::default(), untested }
    }

    fn of_made(
        experiment: &Experiment,
        (given, draws): (&Given, &Draws),
        claim: Claim,
        shape: Shape,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (names, all) =
            (experiment.names(), if given.loaded.named { &given.loaded.available } else { draws.names() });
        let found = find(names, draws.names(), all)?;
        let missing = Vec::from_iter((0..names.len()).filter(|&i| found.places[i].is_none()));
        notes.extend(missing.first().map(|&first| {
            let others = match missing.len() - 1 {
                0 => String::new(),
                others => format!(" and {others} more of the model's variables"),
            };
            format!("The draws lack {}{others}, so the rest were judged one by one.", names[first])
        }));
        notes.extend(found.notes);
        let whole = Self::new(experiment, found.places, claim, Some(shape));
        let is_partial = !missing.is_empty() && given.options.variables.is_empty();
        let partial = format!(
            "some of the model's variables are not in the draws; to judge a part on purpose, name it with {}",
            Remedy::Variables
        );
        Ok(Self { untested: whole.untested.or(is_partial.then_some(partial)), ..whole })
    }
}

fn untested_claim(claim: Claim, Expectation { theory, .. }: &Expectation) -> Option<String> {
    (claim == Claim::SameSampler && theory.variables.iter().all(|mixing| mixing.acf.is_none())).then(|| {
        let (why, remedy) = (&theory.unknown, Remedy::SameSampler);
        format!(
            "the draws are right, but the claim of the same sampler cannot be tested ({why}); drop {remedy}"
        )
    })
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
