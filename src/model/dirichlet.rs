//! `dirichlet`: shares that sum to 1.

use std::sync::Arc;

use libm::{exp, log, log1p};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inputs, List, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{Beta, Form, InLanes, Sweep, Update, Updates, log_gamma_spread};
use crate::draws::indexed_names;
use crate::error::{Error, Result, ensure};
use crate::lanes::{Real, inlined, ln, logistic, select};
use crate::numeric::tails::Tails;
use crate::numeric::unimodal::Unimodal;
use crate::random::{ChainRng, Dice, Streams, uniform};
use crate::target::{Model, Posterior, Space, Steps, Support, Target};

/// The least share. It stands for all below it, where a small weight puts real mass.
const LOWEST: f64 = 1e-300;

/// A Dirichlet distribution, on the simplex.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DirichletSettings {
    /// The weight of each share.
    alpha: List,
}

impl ModelSettings for DirichletSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let alpha = inputs.list("alpha", Some(&self.alpha), None)?;
        ensure!(alpha.len() > 1, "model.alpha", "needs at least 2 weights");
        checks::variables("model.alpha", alpha.len())?;
        checks::each("alpha", &alpha, |key, weight| {
            checks::positive(key, weight, 1e-3..=1e6, "the distribution would be improper")
        })?;
        let exact = DirichletPosterior::new(alpha.clone()).ok_or_else(checks::no_convergence)?;
        let hub = (0..alpha.len()).fold(0, |hub, i| if alpha[i] > alpha[hub] { i } else { hub });
        Ok(Dirichlet { exact, alpha, hub }.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (count, least) = (dice.size(2, 20), dice.scale(0.03, 30.0).max(0.05));
        let most = least * dice.scale(1.0, 100.0);
        json!({ "alpha": dice.list(count, |dice| dice.scale(least, most)) })
    }
}

struct Dirichlet {
    exact: DirichletPosterior,
    alpha: Vec<f64>,
    /// The share with the most weight, through which the others pass mass quickest.
    hub: usize,
}

/// The log odds of a beta variable, which keep both of its ends.
struct LogOdds<R>(Beta<R>);

impl<R: Real> Form<R> for LogOdds<R> {
    inlined! {
        fn draw(&self, rng: &mut Streams<R>) -> Option<R> { Some(rng.log_gamma(self.0.a) - rng.log_gamma(self.0.b)) }
        fn log_density(&self, t: R) -> R { self.0.log_density(t) }
        fn slope(&self, t: R) -> R { self.0.slope(t) }
        fn bulk(&self) -> [R; 2] { self.0.bulk() }
    }
}

impl Sweep for Dirichlet {
    fn blocks(&self) -> usize {
        self.alpha.len() - 1
    }

    /// Splits anew what one share and the hub have together.
    #[inline(always)]
    fn update<R: Real>(&self, block: usize, x: &mut [R], updates: &mut Updates<R>) {
        let (i, hub) = (block + usize::from(block >= self.hub), self.hub);
        let conditional = LogOdds(Beta { a: x[i].like(self.alpha[i]), b: x[i].like(self.alpha[hub]) });
        let current = if updates.is_direct() { x[i] } else { ln(x[i] / x[hub]) };
        let (log_odds, both) = (updates.update(i, conditional, current), x[i] + x[hub]);
        let smaller = (both * logistic(-log_odds.abs())).at_least(LOWEST);
        let larger = (both - smaller).at_least(LOWEST).at_most(1.0);
        (x[i], x[hub]) =
            (select(log_odds.lt(0.0), smaller, larger), select(log_odds.lt(0.0), larger, smaller));
    }

    /// Inexact updates move on from the shares themselves, so they need them unrounded.
    fn objection(&self, update: Update) -> Option<String> {
        let cause = "with a weight below 0.02, a share is often too small for a 64-bit number, and only Gibbs \
                     with update = \"direct\" or \"rejection\" is supported";
        (!update.is_exact() && self.alpha.iter().any(|alpha| *alpha < 0.02)).then(|| cause.into())
    }
}

impl Model for Dirichlet {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    fn space(&self) -> Space {
        Space::new([Support::Simplex(self.alpha.len())])
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let mut sum = x[0].like(0.0);
        for (&x, alpha) in x.iter().zip(&self.alpha) {
            sum += ln(x) * (alpha - 1.0);
        }
        sum
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        for ((slope, x), alpha) in slopes.iter_mut().zip(x).zip(&self.alpha) {
            *slope = x.recip() * (alpha - 1.0);
        }
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        if let Some(objection) = self.objection(Update::Metropolis) {
            return Err(Error::setting("sampler.kind", objection));
        }
        let total: f64 = self.alpha.iter().sum();
        let sd = |alpha: &f64| log_gamma_spread(alpha.min(total - alpha));
        Ok(Some(Steps::along_coordinates(self.alpha[..self.blocks()].iter().map(sd))))
    }
}

/// Marginals are beta. So is each share's part of itself and those after it, and these parts are independent.
struct DirichletPosterior {
    alpha: Vec<f64>,
    total: f64,
    /// The distribution of the log odds of each such part.
    breaks: Vec<Unimodal>,
}

impl DirichletPosterior {
    fn new(alpha: Vec<f64>) -> Option<Self> {
        let breaks = (1..alpha.len()).map(|i| Unimodal::log_odds(alpha[i - 1], alpha[i..].iter().sum()));
        Some(Self { breaks: breaks.collect::<Option<_>>()?, total: alpha.iter().sum(), alpha })
    }

    /// The shapes of a share's marginal.
    fn shapes(&self, variable: usize) -> (f64, f64) {
        (self.alpha[variable], self.total - self.alpha[variable])
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        let (a, b) = self.shapes(variable);
        Tails::beta(a, b, x, 1.0 - x)
    }

    /// Turns logs of sizes into shares.
    fn normalize(x: &mut [f64]) {
        let peak = x.iter().copied().fold(f64::MIN, f64::max);
        x.iter_mut().for_each(|x| *x = exp(*x - peak));
        let total: f64 = x.iter().sum();
        x.iter_mut().for_each(|x| *x = (*x / total).max(LOWEST));
    }
}

impl Posterior for DirichletPosterior {
    fn names(&self) -> Vec<String> {
        indexed_names("p", self.alpha.len())
    }

    cdf_and_survival!(tails);

    fn mean(&self, variable: usize) -> Option<f64> {
        Some(self.alpha[variable] / self.total)
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        let (a, b) = self.shapes(variable);
        Some((a * b / (self.total + 1.0)).sqrt() / self.total)
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        let [first, second] = [a, b].map(|i| self.shapes(i)).map(|(own, rest)| own / rest);
        Some(if a == b { 1.0 } else { -(first * second).sqrt() })
    }

    /// The last share follows from the others, so its uniform is noise.
    fn uniforms(&self, x: &[f64], rng: &mut ChainRng, u: &mut [f64]) -> bool {
        // A share that was found by subtraction has no digits down here. Given that it is so small, it is
        // independent of the rest, with a density of `p^(alpha - 1)`, and it is drawn afresh from that.
        let tiny = 1e-12 / (1e-6 * self.total).max(1.0);
        let mut log_share = |i: usize| {
            let noise = uniform(rng);
            if x[i] < tiny { log(tiny) + log(noise) / self.alpha[i] } else { log(x[i]) }
        };
        let last = self.breaks.len();
        let mut log_rest = log_share(last);
        for (i, table) in self.breaks.iter().enumerate().rev() {
            let log_odds = log_share(i) - log_rest;
            u[i] = table.tails(log_odds).below;
            log_rest += log_odds.max(0.0) + log1p(exp(-log_odds.abs()));
        }
        u[last] = uniform(rng);
        true
    }

    /// From the logs of gamma draws, which do not underflow.
    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        x.iter_mut().zip(&self.alpha).for_each(|(x, alpha)| *x = rng.log_gamma(*alpha));
        Self::normalize(x);
    }

    /// Doubles the logs of the shares' ratios, about those of their means.
    fn overdisperse(&self, x: &mut [f64]) {
        x.iter_mut().zip(&self.alpha).for_each(|(x, alpha)| *x = 2.0 * log(*x) - log(*alpha));
        Self::normalize(x);
    }
}
