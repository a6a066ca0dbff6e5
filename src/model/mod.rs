//! The built-in models: for each, a target to sample and, apart from that, its exact posterior.

mod beta_binomial;
mod checks;
mod covariance;
mod custom;
mod gamma_poisson;
mod gaussian;
mod gaussian_mean;
mod gaussian_mixture;
mod hierarchical_normal;
mod inputs;
pub(crate) mod keys;
mod linear_regression;
mod mixed;
mod posterior;
mod registry;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use custom::{Custom, Restricted};
pub(crate) use gaussian::Gaussian;
pub(crate) use inputs::{Data, DataFile, Inputs, List, Matrix, Values};
pub use posterior::Posterior;
pub(crate) use registry::{Entry, MODELS};

use crate::error::Result;
use crate::random::{ChainRng, Dice};
use crate::sampler::{Kernel, Kind, LinearGibbs, OneByOne, SamplerSettings, Scan};

/// The most variables that a model may have.
pub(crate) const MAX_VARIABLES: usize = 4096;

/// The keys of one kind of `[model]` table, without `kind`.
pub(crate) trait ModelSettings: DeserializeOwned + Serialize + JsonSchema {
    /// Checks the settings, fills in their defaults and reads their data. Every number that
    /// arrives here is finite.
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Model>>;

    /// Random keys and data, as varied as users' are. The verdict's rates are measured over these.
    fn random(dice: &mut Dice) -> serde_json::Value;
}

/// A target with exact answers.
pub(crate) trait Model: Send + Sync {
    /// The exact answers.
    fn posterior(&self) -> &dyn Posterior;

    /// The log of the joint density, up to a constant; minus infinity outside the support.
    fn log_density(&self, x: &[f64]) -> f64;

    /// The Gibbs or Metropolis sampler that validated `settings` ask for, or an error that says
    /// what this model supports. Independent draws come from [`Posterior::draw`], not from here.
    fn kernel(self: Arc<Self>, settings: &SamplerSettings) -> Result<Box<dyn Kernel>>;

    /// Where that sampler's autocorrelations are known to be `r^k` after `k` sweeps: each
    /// variable's `r`, or `None` for a variable that has no such form.
    fn geometric_decay(&self, _settings: &SamplerSettings) -> Option<Vec<Option<f64>>> {
        None
    }

    /// [`Posterior::uniforms`], in place, for `count` draws that are ordered by variable.
    fn uniforms_of_many(&self, values: &mut [f64], count: usize, rng: &mut ChainRng) {
        let (mut x, mut u) = (vec![0.0; values.len() / count], vec![0.0; values.len() / count]);
        for draw in 0..count {
            x.iter_mut().zip(values[draw..].iter().step_by(count)).for_each(|(x, value)| *x = *value);
            self.posterior().uniforms(&x, rng, &mut u);
            values[draw..].iter_mut().step_by(count).zip(&u).for_each(|(value, u)| *value = *u);
        }
    }

    /// The target, if it is Gaussian, for which far more is known.
    fn as_gaussian(&self) -> Option<&Gaussian> {
        None
    }
}

/// The sampler of any kind that validated settings ask for.
pub(crate) fn kernel(model: &Arc<dyn Model>, sampler: &SamplerSettings) -> Result<Box<dyn Kernel>> {
    match (sampler.kind, model.as_gaussian()) {
        // One block of all the variables is an exact draw, and stays in the SIMD lanes.
        (Kind::Independent, Some(target)) => {
            let everything = [(0..target.mean.len()).collect()];
            Ok(Box::new(LinearGibbs::new(
                &target.mean,
                &target.precision,
                &everything,
                Scan::Systematic,
                0.0,
            )))
        }
        (Kind::Independent, None) => {
            let model = model.clone();
            Ok(Box::new(OneByOne(move |x: &mut [f64], rng: &mut ChainRng| model.posterior().draw(rng, x))))
        }
        _ => model.clone().kernel(sampler),
    }
}
