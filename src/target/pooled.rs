//! The distribution of two sets of draws taken together, by whose ranks both are scored.

use rayon::prelude::*;

use super::Posterior;
use crate::random::{ChainRng, mix, uniform};

/// The values that stand for each side of a variable.
const KNOTS: usize = 1024;

/// Marginals only: its uniforms are ranks, which depend on each other as the variables do.
pub(crate) struct Pooled {
    names: Vec<String>,
    /// Some of each variable's values, in order, and whether all its values are whole numbers.
    variables: Vec<(Vec<f64>, bool)>,
}

impl Pooled {
    /// `sides` has each variable's draws on both sides, which count alike.
    pub fn new(names: Vec<String>, sides: &[[&[f64]; 2]]) -> Self {
        let variable = |sides: &[&[f64]; 2]| {
            let knot = |k: usize| sides.map(|values| values[mix(k as u64) as usize % values.len()]);
            let mut knots = Vec::from_iter((0..KNOTS).flat_map(knot).filter(|x| x.is_finite()));
            knots.sort_by(f64::total_cmp);
            (knots, sides.iter().copied().flatten().all(|x| x.fract() == 0.0))
        };
        Self { names, variables: sides.par_iter().map(variable).collect() }
    }

    /// The share of the knots of which `is_below` holds. It is never 0 or 1, since draws go further out.
    fn share(&self, variable: usize, is_below: impl Fn(f64) -> bool) -> f64 {
        let knots = &self.variables[variable].0;
        (knots.partition_point(|&knot| is_below(knot)) as f64 + 0.5) / (knots.len() + 1) as f64
    }
}

impl Posterior for Pooled {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn cdf(&self, variable: usize, x: f64) -> f64 {
        self.share(variable, |knot| knot <= x)
    }

    fn quantile(&self, variable: usize, p: f64) -> f64 {
        let knots = &self.variables[variable].0;
        knots[((p * knots.len() as f64) as usize).min(knots.len() - 1)]
    }

    fn is_discrete(&self, variable: usize) -> bool {
        self.variables[variable].1
    }

    /// Ties are broken at random.
    fn uniforms(&self, x: &[f64], rng: &mut ChainRng, u: &mut [f64]) -> bool {
        for (i, (&x, u)) in x.iter().zip(u).enumerate() {
            let (below, up_to) = (self.share(i, |knot| knot < x), self.cdf(i, x));
            *u = below + (up_to - below) * uniform(rng);
        }
        true
    }
}
