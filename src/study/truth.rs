//! The exact values that the runs of a cell are measured against.

use super::Study;
use super::cell::Cell;
use super::record::Truth;
use crate::error::Result;
use crate::experiment::Experiment;
use crate::record::ExactVariable;
use crate::theory::{Depth, Mixing, Shape, Theory};

impl Study {
    /// The variables' names and their exact values, by stage and then by variable.
    pub(super) fn truths(&self, cell: &Cell) -> Result<Vec<(String, Truth)>> {
        let experiment = self.experiment(cell)?;
        let marginals = experiment.exact_marginals();
        let mut truths = Vec::new();
        for &draws in &cell.stages {
            let known = self.maker.is_declared().then(|| mixing(&experiment, draws)).flatten();
            for (i, &ExactVariable { mean, sd, q5, median, q95, .. }) in marginals.iter().enumerate() {
                let Mixing { ess_mean, rhat_basic, autocorrelation_time, .. } =
                    known.as_ref().map(|known| known[i].clone()).unwrap_or_default();
                let truth = Truth { mean, sd, q5, median, q95, ess_mean, rhat_basic, autocorrelation_time };
                truths.push((experiment.names()[i].clone(), truth));
            }
        }
        Ok(truths)
    }
}

/// How each variable mixes in chains of so many draws, if theory says. Where the quick theory gives an ESS
/// of the mean, the full one would add only what a study does not use.
fn mixing(experiment: &Experiment, draws: usize) -> Option<Vec<Mixing>> {
    let settings = experiment.settings();
    let shape = Shape { draws, lags: 0, ..settings.run.shape() };
    let at = |depth| Theory::new(experiment.target(), &settings.sampler, shape, depth).variables;
    [Depth::Quick, Depth::Full].into_iter().map(at).find(|known| known.iter().any(|it| it.ess_mean.is_some()))
}
