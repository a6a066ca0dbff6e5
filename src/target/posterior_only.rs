//! Targets that are known by their exact answers alone: a library user's, and some variables of another.

use std::sync::Arc;

use super::{Posterior, Support, Target, unbounded};
use crate::random::ChainRng;

/// A posterior as a target. Its density is not known.
pub(crate) struct PosteriorOnly(Box<dyn Posterior>, Vec<Support>);

impl PosteriorOnly {
    pub fn new(posterior: impl Posterior + 'static) -> Self {
        let supports = unbounded(posterior.names().len(), Some(&posterior));
        Self(Box::new(posterior), supports)
    }

    /// The marginals of some of the variables of a target that has an exact posterior.
    pub fn part_of(whole: Arc<dyn Target>, variables: Vec<usize>) -> Self {
        let space = whole.space();
        let bounds = variables.iter().map(|&i| space.support(i).bounds());
        let supports = bounds.map(|(low, high)| Support::Interval(low, high)).collect();
        Self(Box::new(Restricted { names: whole.names(), whole, variables }), supports)
    }
}

impl Target for PosteriorOnly {
    fn supports(&self) -> Vec<Support> {
        self.1.clone()
    }

    fn log_density(&self, _: &[f64]) -> f64 {
        f64::NAN
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(&*self.0)
    }
}

struct Restricted {
    whole: Arc<dyn Target>,
    /// Those of the whole.
    names: Vec<String>,
    variables: Vec<usize>,
}

impl Restricted {
    fn exact(&self) -> &dyn Posterior {
        self.whole.posterior().expect("only a posterior is restricted")
    }
}

impl Posterior for Restricted {
    fn names(&self) -> Vec<String> {
        self.variables.iter().map(|&i| self.names[i].clone()).collect()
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
        let mut whole = vec![0.0; self.names.len()];
        self.exact().draw(rng, &mut whole);
        x.iter_mut().zip(&self.variables).for_each(|(x, &i)| *x = whole[i]);
    }
}
