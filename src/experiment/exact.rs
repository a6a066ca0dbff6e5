//! The exact side of an experiment.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Claim, Detail, Experiment, MAX_SQUARE, cached};
use crate::error::{Error, Result};
use crate::record::{Answer, Answers, ExactRun, ExactVariable, FORMAT};
use crate::target::Posterior;
use crate::theory::{Approach, Depth, Innovations, Meter, Mixing, Shape, Theory};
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
                innovations: theory.innovations(&**self.target(), shape.thin),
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
    /// `precision` is a wanted Monte Carlo standard error of the means, in posterior sds. Meanwhile
    /// [`Experiment::progress`] counts steps of the work, in place of sweeps.
    ///
    /// # Errors
    /// If `precision` is not positive, or the target has no exact posterior.
    pub fn exact(&self, precision: f64) -> Result<Answers> {
        if !(precision > 0.0 && precision.is_finite()) {
            return Err(Error::Input(format!("the precision must be a positive number, not {precision}")));
        }
        let (target, settings) = (self.target(), self.settings());
        let posterior =
            target.posterior().ok_or_else(|| Error::Input("this target has no exact posterior".into()))?;
        let (shape, meter) = (settings.run.shape(), Meter::start(&self.progress));
        let theory = Theory::metered(target, &settings.sampler, shape, Depth::Full, meter);
        let approach = theory.approach(&self.starts(), shape.chains, true, meter);
        let answer = |(name, exact): (&String, ExactVariable)| {
            let draws = |time: f64| (time / (precision * precision * shape.chains as f64)).ceil();
            Answer {
                name: name.clone(),
                draws_for_precision: exact.mixing.autocorrelation_time.map(draws),
                exact,
            }
        };
        let with_correlation = self.detail == Detail::Full || self.names().len() <= MAX_SQUARE;
        Ok(Answers {
            format: FORMAT,
            chains: shape.chains,
            draws: shape.draws,
            thin: shape.thin,
            burn_in: settings.run.given_burn_in().or(approach.burn_in),
            precision,
            variables: self.names().iter().zip(exact_variables(posterior, &theory)).map(answer).collect(),
            exact: exact_run(posterior, &theory, approach, with_correlation),
        })
    }

    /// Each variable's exact moments and quantiles, with nothing of how it mixes.
    pub(crate) fn exact_marginals(&self) -> Vec<ExactVariable> {
        exact_variables(self.posterior(), &Theory::unknown(self.names().len(), "not asked for"))
    }
}

fn exact_variables(posterior: &dyn Posterior, theory: &Theory) -> Vec<ExactVariable> {
    let variable = |(i, mixing): (usize, &Mixing)| {
        let finite = |value: Option<f64>| value.filter(|value| value.is_finite());
        let [mean, sd] = [posterior.mean(i), posterior.sd(i)].map(finite);
        let [q5, median, q95] = [0.05, 0.5, 0.95].map(|p| finite(Some(posterior.quantile(i, p))));
        let marginal = [("mean", mean), ("sd", sd), ("q5", q5), ("median", median), ("q95", q95)];
        let of_mixing = [
            ("acf", mixing.acf.as_ref().map(|acf| acf[0])),
            ("autocorrelation_time", mixing.autocorrelation_time),
            ("ess_mean", mixing.ess_mean),
            ("ess_sd", mixing.ess_sd),
            ("ess_tail", mixing.ess_tail),
            ("rhat_basic", mixing.rhat_basic),
        ];
        let undefined =
            reasons(marginal, "does not exist, or is not known").chain(reasons(of_mixing, &theory.unknown));
        ExactVariable { mean, sd, q5, median, q95, mixing: mixing.clone(), undefined: undefined.collect() }
    };
    theory.variables.par_iter().enumerate().map(variable).collect()
}

/// The name of each value that is missing, with this reason.
fn reasons<const N: usize>(
    values: [(&str, Option<f64>); N],
    why: &str,
) -> impl Iterator<Item = (String, String)> {
    values.into_iter().filter(|(_, value)| value.is_none()).map(|(name, _)| (name.into(), why.into()))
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
    let lower = |a| Vec::from_iter((0..=a).map(|b| posterior.correlation(a, b)));
    let lower: Vec<_> = (0..size).into_par_iter().map(lower).collect();
    ExactRun {
        rate: theory.rate.clone().ok(),
        burn_in: approach.burn_in,
        distance: approach.distance,
        correlation: (0..size).map(|a| (0..size).map(|b| lower[a.max(b)][a.min(b)]).collect()).collect(),
        undefined,
    }
}
