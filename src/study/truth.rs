//! The exact values that the runs of a cell are measured against.

use super::Study;
use super::cell::Cell;
use super::record::{Row, Truth};
use crate::error::Result;
use crate::experiment::{Claim, Experiment};
use crate::record::ExactVariable;
use crate::theory::{Depth, Mixing, Shape, Theory};

impl Study<'_> {
    /// A cell's rows with their exact values and no measures yet, by stage and then by variable.
    pub(super) fn truths(&self, cell: &Cell) -> Result<Vec<Row>> {
        let experiment = self.experiment(cell)?.replicate(cell.seed);
        let variables: Vec<(String, Option<ExactVariable>)> = if self.source.made().is_some() {
            // Their variables need not be the target's, nor in its order.
            let record = experiment.run_with(&self.source)?.record;
            record.variables.into_iter().map(|variable| (variable.summary.name, variable.exact)).collect()
        } else {
            let mut exact =
                experiment.target().posterior().into_iter().flat_map(|_| experiment.exact_marginals());
            experiment.names().iter().map(|name| (name.clone(), exact.next())).collect()
        };
        let has_theory = self.source.claim() != Claim::None && self.source.made().is_none();
        let mut rows = Vec::new();
        for &draws in &cell.stages {
            let known =
                has_theory.then(|| mixing(&experiment, Shape { draws, lags: 0, ..cell.shape })).flatten();
            for (i, (name, exact)) in variables.iter().enumerate() {
                let mut truth = Truth::default();
                if let Some(ExactVariable { mean, sd, q5, median, q95, .. }) = *exact {
                    let Mixing { ess_mean, rhat_basic, autocorrelation_time, .. } =
                        known.as_ref().map(|known| known[i].clone()).unwrap_or_default();
                    truth = Truth { mean, sd, q5, median, q95, ess_mean, rhat_basic, autocorrelation_time };
                }
                rows.push(Row { variable: name.clone(), draws, exact: truth, measures: Default::default() });
            }
        }
        Ok(rows)
    }
}

/// How each variable mixes, if theory says. Where the quick theory gives an ESS of the mean, the full one
/// would add only what a study does not use.
fn mixing(experiment: &Experiment, shape: Shape) -> Option<Vec<Mixing>> {
    let at = |depth| Theory::new(experiment.target(), &experiment.settings().sampler, shape, depth).variables;
    [Depth::Quick, Depth::Full].into_iter().map(at).find(|known| known.iter().any(|it| it.ess_mean.is_some()))
}
