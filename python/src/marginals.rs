//! Independent SciPy distributions as a target, from the tables that `_scipy.py` makes of their CDFs.
//!
//! A verdict asks for a CDF at each of many draws, from many threads. SciPy takes 0.1 ms for each call.

use std::sync::Arc;

use gibbsbench::{ChainRng, Posterior, Support, Target};
use pyo3::prelude::*;
use rand::RngExt;
use rand::distr::Open01;

/// One distribution. Between its knots, the CDF is taken to be linear.
#[derive(FromPyObject)]
pub struct Marginal {
    name: String,
    is_discrete: bool,
    support: (f64, f64),
    mean: Option<f64>,
    sd: Option<f64>,
    knots: Vec<f64>,
    /// The CDF at each knot, and its complement.
    below: Vec<f64>,
    above: Vec<f64>,
}

/// The broken line through some points, which is level beyond them. Where `xs` repeat, the first counts.
fn interpolate(xs: &[f64], ys: &[f64], x: f64) -> f64 {
    match xs.partition_point(|&knot| knot < x) {
        0 => ys[0],
        k if k == xs.len() => ys[k - 1],
        k => ys[k] + (ys[k - 1] - ys[k]) * ((xs[k] - x) / (xs[k] - xs[k - 1])),
    }
}

impl Marginal {
    fn at(&self, x: f64, shares: &[f64]) -> f64 {
        interpolate(&self.knots, shares, if self.is_discrete { x.floor() } else { x })
    }
}

#[derive(Clone)]
pub struct Independent(pub Arc<[Marginal]>);

impl Target for Independent {
    fn supports(&self) -> Vec<Support> {
        let support = |&Marginal { is_discrete, support: (low, high), .. }| match is_discrete {
            true => Support::Integer(low, high),
            false if (low, high) == (f64::NEG_INFINITY, f64::INFINITY) => Support::Real,
            false => Support::Interval(low, high),
        };
        self.0.iter().map(support).collect()
    }

    /// Flat, so that the unconstrained density is the Jacobian. Python adds SciPy's density to that.
    fn log_density(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn gradient(&self, _: &[f64], gradient: &mut [f64]) -> bool {
        gradient.fill(0.0);
        self.0.iter().all(|marginal| !marginal.is_discrete)
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self)
    }
}

impl Posterior for Independent {
    fn names(&self) -> Vec<String> {
        self.0.iter().map(|marginal| marginal.name.clone()).collect()
    }

    fn cdf(&self, i: usize, x: f64) -> f64 {
        self.0[i].at(x, &self.0[i].below)
    }

    fn survival(&self, i: usize, x: f64) -> f64 {
        self.0[i].at(x, &self.0[i].above)
    }

    fn quantile(&self, i: usize, p: f64) -> f64 {
        let x = interpolate(&self.0[i].below, &self.0[i].knots, p);
        if self.0[i].is_discrete { x.ceil() + 0.0 } else { x }
    }

    fn mean(&self, i: usize) -> Option<f64> {
        self.0[i].mean
    }

    fn sd(&self, i: usize) -> Option<f64> {
        self.0[i].sd
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        self.0[a].sd.and(self.0[b].sd).map(|_| f64::from(a == b))
    }

    fn is_discrete(&self, i: usize) -> bool {
        self.0[i].is_discrete
    }

    fn uniforms(&self, x: &[f64], rng: &mut ChainRng, u: &mut [f64]) -> bool {
        for ((Marginal { is_discrete, knots, below, .. }, x), u) in self.0.iter().zip(x).zip(u) {
            *u = interpolate(knots, below, if *is_discrete { x - rng.random::<f64>() } else { *x });
        }
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        x.iter_mut().enumerate().for_each(|(i, x)| *x = self.quantile(i, 1.0 - rng.sample::<f64, _>(Open01)));
    }
}
