//! The exact side of an experiment.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Claim, Detail, Experiment, MAX_SQUARE, cached};
use crate::config::BurnIn;
use crate::error::{Error, Result};
use crate::record::{Answer, Answers, ExactRun, ExactVariable, FORMAT};
use crate::target::Posterior;
use crate::theory::{Approach, Depth, Innovations, Mixing, Shape, Theory};
use crate::verdict::TESTED_LAGS;

/// What is known of a run's draws, wherever its chains start.
pub(super) struct Expectation {
    pub theory: Theory,
    pub innovations: Option<Innovations>,
    pub variables: Vec<ExactVariable>,
}

impl Experiment {
    /// What is expected of draws with this claim: of the config's own run, or of one of another `shape`.
    pub(super) fn expectation(&self, claim: Claim, shape: Option<Shape>) -> Arc<Expectation> {
        let expect = |shape: Shape| {
            let tested = Shape { lags: shape.lags.max(TESTED_LAGS), ..shape };
            let unclaimed = "not known for outside draws, unless they claim to be of the same sampler";
            let theory = match claim.depth() {
                Some(depth) => Theory::new(self.target(), &self.settings().sampler, tested, depth),
                None => Theory::unknown(self.names().len(), unclaimed),
            };
            let mut variables = exact_variables(self.posterior(), &theory);
            variables
                .iter_mut()
                .flat_map(|it| &mut it.mixing.acf)
                .for_each(|acf| acf.truncate(shape.lags + 1));
            Arc::new(Expectation {
                variables,
                innovations: theory.innovations(self.target(), shape.thin),
                theory,
            })
        };
        // Without a claim nothing depends on the shape, so a study's checkpoints share one answer.
        match shape.filter(|_| claim != Claim::None) {
            Some(shape) => expect(shape),
            None => cached(&self.setup.expectations[claim as usize], || expect(self.settings().run.shape()))
                .clone(),
        }
    }

    /// The exact answers, without sampling.
    ///
    /// `precision` is a wanted Monte Carlo standard error of the means, in posterior sds.
    ///
    /// # Errors
    /// If `precision` is not positive, or the target has no exact posterior.
    pub fn exact(&self, precision: f64) -> Result<Answers> {
        if !(precision > 0.0 && precision.is_finite()) {
            return Err(Error::Input(format!("the precision must be a positive number, not {precision}")));
        }
        let (model, settings) = (self.target(), self.settings());
        let posterior =
            model.posterior().ok_or_else(|| Error::Input("this target has no exact posterior".into()))?;
        let shape = settings.run.shape();
        let theory = Theory::new(model, &settings.sampler, shape, Depth::Full);
        let approach = theory.approach(model, &self.starts(), shape.chains, true);
        let answer = |(name, exact): (&String, ExactVariable)| {
            let draws = |time: f64| (time / (precision * precision * shape.chains as f64)).ceil();
            Answer {
                name: name.clone(),
                draws_for_precision: exact.mixing.autocorrelation_time.map(draws),
                exact,
            }
        };
        Ok(Answers {
            format: FORMAT,
            chains: shape.chains,
            draws: shape.draws,
            thin: shape.thin,
            burn_in: if let BurnIn::Sweeps(sweeps) = settings.run.burn_in {
                Some(sweeps)
            } else {
                approach.burn_in
            },
            precision,
            variables: self.names().iter().zip(exact_variables(posterior, &theory)).map(answer).collect(),
            exact: exact_run(
                posterior,
                &theory,
                approach,
                self.detail == Detail::Full || self.names().len() <= MAX_SQUARE,
            ),
        })
    }

    /// Each variable's exact moments and quantiles, with nothing of how it mixes.
    pub(crate) fn exact_marginals(&self) -> Vec<ExactVariable> {
        exact_variables(self.posterior(), &Theory::unknown(self.names().len(), "not asked for"))
    }
}

fn exact_variables(posterior: &dyn Posterior, theory: &Theory) -> Vec<ExactVariable> {
    let variable = |(i, mixing): (usize, &Mixing)| {
        let mut undefined = BTreeMap::new();
        mixing.explain(&theory.unknown, &mut undefined);
        let mut known = |key: &str, value: Option<f64>| {
            let value = value.filter(|value| value.is_finite());
            undefined.extend(
                value.is_none().then(|| (key.to_owned(), "does not exist, or is not known".to_owned())),
            );
            value
        };
        ExactVariable {
            mean: known("mean", posterior.mean(i)),
            sd: known("sd", posterior.sd(i)),
            q5: known("q5", Some(posterior.quantile(i, 0.05))),
            median: known("median", Some(posterior.quantile(i, 0.5))),
            q95: known("q95", Some(posterior.quantile(i, 0.95))),
            mixing: mixing.clone(),
            undefined,
        }
    };
    theory.variables.par_iter().enumerate().map(variable).collect()
}

pub(super) fn exact_run(
    posterior: &dyn Posterior,
    theory: &Theory,
    approach: Approach,
    with_correlation: bool,
) -> ExactRun {
    let mut undefined = BTreeMap::new();
    undefined.extend(theory.rate.clone().err().map(|reason| ("rate".to_owned(), reason)));
    undefined.extend(approach.burn_in.is_none().then(|| ("burn_in".to_owned(), theory.unknown.clone())));
    let size = if with_correlation { theory.variables.len() } else { 0 };
    ExactRun {
        rate: theory.rate.clone().ok(),
        burn_in: approach.burn_in,
        distance: approach.distance,
        correlation: (0..size)
            .into_par_iter()
            .map(|a| (0..size).map(|b| posterior.correlation(a, b)).collect())
            .collect(),
        undefined,
    }
}
