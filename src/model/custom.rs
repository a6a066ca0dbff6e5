//! Posteriors without a sampler of their own: a library user's, and some variables of a model.

use std::sync::Arc;

use super::{Model, Posterior};
use crate::error::{Error, Result};
use crate::random::ChainRng;
use crate::sampler::{Kernel, SamplerSettings};

/// Any posterior as a model. Its density is not known, so every start is allowed.
pub(crate) struct Custom<P>(pub P);

impl<P: Posterior> Model for Custom<P> {
    fn posterior(&self) -> &dyn Posterior {
        &self.0
    }

    fn log_density(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn kernel(self: Arc<Self>, _: &SamplerSettings) -> Result<Box<dyn Kernel>> {
        Err(Error::setting("sampler.kind", "only \"independent\" is supported"))
    }
}

/// The marginals of some of a model's variables.
pub(crate) struct Restricted {
    pub model: Arc<dyn Model>,
    pub variables: Vec<usize>,
}

impl Posterior for Restricted {
    fn names(&self) -> Vec<String> {
        let names = self.model.posterior().names();
        self.variables.iter().map(|&i| names[i].clone()).collect()
    }

    fn cdf(&self, i: usize, x: f64) -> f64 {
        self.model.posterior().cdf(self.variables[i], x)
    }

    fn survival(&self, i: usize, x: f64) -> f64 {
        self.model.posterior().survival(self.variables[i], x)
    }

    fn quantile(&self, i: usize, p: f64) -> f64 {
        self.model.posterior().quantile(self.variables[i], p)
    }

    fn mean(&self, i: usize) -> Option<f64> {
        self.model.posterior().mean(self.variables[i])
    }

    fn sd(&self, i: usize) -> Option<f64> {
        self.model.posterior().sd(self.variables[i])
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        self.model.posterior().correlation(self.variables[a], self.variables[b])
    }

    fn is_discrete(&self, i: usize) -> bool {
        self.model.posterior().is_discrete(self.variables[i])
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut whole = vec![0.0; self.model.posterior().names().len()];
        self.model.posterior().draw(rng, &mut whole);
        x.iter_mut().zip(&self.variables).for_each(|(x, &i)| *x = whole[i]);
    }
}
