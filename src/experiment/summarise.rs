//! The third stage: the estimates, and what they say against the draws. Nothing here is exact.

use rayon::prelude::*;

use super::plan::{Plan, Supply};
use super::sample::Sampled;
use super::{Detail, MAX_SQUARE};
use crate::diagnostics::{self, Multivariate, Summary, Trajectories, Warning, Weights};
use crate::target::MAX_VARIABLES;
use crate::text::count;

pub(crate) struct Summarised<'a> {
    pub(super) sampled: Sampled<'a>,
    pub(super) summaries: Vec<Summary>,
    pub(super) multivariate: Option<Multivariate>,
    pub(super) weights: Option<Weights>,
    pub(super) trajectories: Option<Trajectories>,
    pub(super) warnings: Vec<Warning>,
    pub(super) notes: Vec<String>,
}

impl<'a> Sampled<'a> {
    pub fn summarise(self) -> Summarised<'a> {
        let (Plan { source, supply, shape, statistics, detail, .. }, draws) =
            (&self.plan, self.draws.as_ref());
        let mut summaries = match (draws, supply, &self.recorded) {
            (None, Supply::Chains(experiment), Some(recorded)) => (experiment.names().par_iter().enumerate())
                .map(|(i, name)| recorded.running.summary(i, name, statistics))
                .collect(),
            _ => draws.map(|draws| diagnostics::summarize(draws, statistics)).unwrap_or_default(),
        };

        let (most, mut notes) = match detail {
            Detail::Lean => (0, Vec::new()),
            Detail::Usual => (MAX_SQUARE, Vec::new()),
            Detail::Full => (MAX_VARIABLES, Vec::from_iter(too_many(summaries.len()))),
        };
        let multivariate = draws.filter(|_| summaries.len() <= most).map(diagnostics::multivariate);
        let mut copies = None;
        if let Supply::Made { draws, groupings } = supply {
            if !groupings.is_empty() {
                let worse = diagnostics::nest(draws, summaries.iter_mut(), groupings, statistics.alpha());
                notes.extend((groupings.len() > 1).then(|| order_note(groupings, worse)));
            }
            copies = (*detail != Detail::Lean).then(|| diagnostics::copies(draws, &summaries)).flatten();
        }

        let (weights, trajectories) =
            (draws.and_then(Weights::of), source.given().and_then(|given| given.loaded.trajectories.clone()));
        let warnings = (trajectories.iter().flat_map(|found| found.warnings(shape.chains * shape.draws)))
            .chain(weights.as_ref().and_then(Weights::warning))
            .chain(diagnostics::warnings(&summaries, shape.chains, shape.draws))
            .chain(copies)
            .collect();
        Summarised { sampled: self, summaries, multivariate, weights, trajectories, warnings, notes }
    }
}

fn too_many(variables: usize) -> Option<String> {
    let [most, found] = [MAX_VARIABLES, variables].map(|number| count(number as f64));
    (variables > MAX_VARIABLES).then(|| {
        format!("The correlations and multivariate statistics are left out: they are for at most {most} variables, not {found}.")
    })
}

/// Says which of the two orders of superchains, alternating and side by side, was reported.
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
