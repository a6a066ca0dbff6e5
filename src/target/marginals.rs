//! Targets that are known by their exact answers alone: a library user's, and some variables of another.

use std::sync::Arc;

use super::{Posterior, Support, Target};
use crate::random::ChainRng;

/// A posterior as a target. Its density is not known.
pub(crate) struct Marginals<P>(pub P);

impl<P: Posterior + 'static> Target for Marginals<P> {
    fn supports(&self) -> Vec<Support> {
        let whole = Support::Integer(f64::NEG_INFINITY, f64::INFINITY);
        (0..self.0.names().len()).map(|i| if self.0.is_discrete(i) { whole } else { Support::Real }).collect()
    }

    fn log_density(&self, _: &[f64]) -> f64 {
        f64::NAN
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(&self.0)
    }
}

/// The marginals of some of the variables of a target that has an exact posterior.
pub(crate) struct Restricted {
    pub whole: Arc<dyn Target>,
    pub variables: Vec<usize>,
}

impl Restricted {
    fn exact(&self) -> &dyn Posterior {
        self.whole.posterior().expect("only a posterior is restricted")
    }
}

impl Target for Restricted {
    fn supports(&self) -> Vec<Support> {
        let space = self.whole.space();
        let bounds = self.variables.iter().map(|&i| space.support(i).bounds());
        bounds.map(|(low, high)| Support::Interval(low, high)).collect()
    }

    fn log_density(&self, _: &[f64]) -> f64 {
        f64::NAN
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self)
    }
}

impl Posterior for Restricted {
    fn names(&self) -> Vec<String> {
        let names = self.exact().names();
        self.variables.iter().map(|&i| names[i].clone()).collect()
    }

    fn cdf(&self, i: usize, x: f64) -> f64 {
        self.exact().cdf(self.variables[i], x)
    }

    fn survival(&self, i: usize, x: f64) -> f64 {
        self.exact().survival(self.variables[i], x)
    }

    fn quantile(&self, i: usize, p: f64) -> f64 {
        self.exact().quantile(self.variables[i], p)
    }

    fn mean(&self, i: usize) -> Option<f64> {
        self.exact().mean(self.variables[i])
    }

    fn sd(&self, i: usize) -> Option<f64> {
        self.exact().sd(self.variables[i])
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        self.exact().correlation(self.variables[a], self.variables[b])
    }

    fn is_discrete(&self, i: usize) -> bool {
        self.exact().is_discrete(self.variables[i])
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut whole = vec![0.0; self.exact().names().len()];
        self.exact().draw(rng, &mut whole);
        x.iter_mut().zip(&self.variables).for_each(|(x, &i)| *x = whole[i]);
    }
}
