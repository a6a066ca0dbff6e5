//! `beta-binomial`: the two-variable example of Casella and George (1992).
//!
//! `theta ~ Beta(alpha, beta)` and `x ~ Binomial(trials, theta)`.

use std::sync::{Arc, OnceLock};

use libm::{exp, lgamma, log, log1p};
use rand::RngExt;
use rand_distr::Binomial;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inputs, ModelSettings, cdf_and_survival, checks, keys};
use crate::conditional::{Beta, Conditionals, Update, Updater};
use crate::error::{Error, Result};
use crate::numeric::tails::Tails;
use crate::random::{ChainRng, Dice, uniform};
use crate::target::{Posterior, Support, Target, Walk};

const X: usize = 0;
const THETA: usize = 1;

/// The exact side keeps 16 bytes for each trial.
const MAX_TRIALS: u64 = 10_000_000;

/// The ends of theta. Each stands for all beyond it, where a small shape puts real mass.
const LOWEST: f64 = 1e-300;
const HIGHEST: f64 = 1f64.next_down();

/// A binomial count whose chance of success has a beta distribution.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BetaBinomial {
    /// The number of trials.
    trials: u64,
    /// The first shape of the beta distribution: the prior successes.
    alpha: f64,
    /// The second shape: the prior failures.
    beta: f64,
    #[serde(skip)]
    tails_of_x: OnceLock<Vec<Tails>>,
}

impl ModelSettings for BetaBinomial {
    fn build(&mut self, _: &mut Inputs) -> Result<Arc<dyn Target>> {
        let Self { trials, alpha, beta, .. } = *self;
        keys::check_count("model.trials", trials, MAX_TRIALS)?;
        for (key, value) in [("alpha", alpha), ("beta", beta)] {
            checks::positive(key, value, 1e-3..=1e8, "the distribution would be improper")?;
        }
        Ok(Arc::new(self.clone()))
    }

    fn random(dice: &mut Dice) -> Value {
        json!({ "trials": dice.size(1, 2000), "alpha": dice.scale(0.05, 300.0), "beta": dice.scale(0.05, 300.0) })
    }
}

impl Conditionals for Arc<BetaBinomial> {
    fn blocks(&self) -> usize {
        2
    }

    fn update(&mut self, block: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        x[block] = match block {
            X => {
                Binomial::new(self.trials, x[THETA]).map_or(f64::NAN, |binomial| rng.sample(binomial) as f64)
            }
            _ => updater.update(THETA, &self.theta_given(x[X]), x[THETA], rng).clamp(LOWEST, HIGHEST),
        };
    }

    /// Inexact updates move on from theta itself, so they need it unrounded.
    fn objection(&self, update: Update) -> Option<String> {
        let cause = "with alpha below 0.02 or beta below 0.3, theta often rounds to 0 or 1, and only Gibbs with \
                     update = \"direct\" or \"rejection\" is supported";
        (!update.is_exact() && (self.alpha < 0.02 || self.beta < 0.3)).then(|| cause.into())
    }

    /// Each conditional mean is linear in the other variable, so `r` is their squared correlation.
    fn geometric_decay(&self, blocks: &[usize]) -> Option<Vec<Option<f64>>> {
        // A symmetric sweep draws x twice, which gives it `r^(k + 1)`.
        let r = self.squared_correlation();
        Some(vec![(blocks.len() == 2).then_some(r), Some(r)])
    }
}

impl Target for BetaBinomial {
    fn supports(&self) -> Vec<Support> {
        vec![Support::Integer(0.0, self.trials as f64), Support::Interval(0.0, 1.0)]
    }

    fn log_density(&self, point: &[f64]) -> f64 {
        let (x, theta, n) = (point[X], point[THETA], self.trials as f64);
        let Beta { a, b } = self.theta_given(x);
        (a - 1.0) * log(theta) + (b - 1.0) * log1p(-theta) - lgamma(x + 1.0) - lgamma(n - x + 1.0)
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self)
    }

    fn conditionals(self: Arc<Self>) -> Option<Box<dyn Conditionals>> {
        Some(Box::new(self))
    }

    fn walk(self: Arc<Self>) -> Result<Option<Walk>> {
        if let Some(objection) = self.objection(Update::Metropolis) {
            return Err(Error::setting("sampler.kind", objection));
        }
        let (&Self { trials, alpha, beta, .. }, supports) = (&*self, self.supports());
        let (n, total) = (trials as f64, alpha + beta);
        let variance = alpha * beta / (total * (total + 1.0));
        Ok(Some(Box::new(move |point, step| {
            supports[X].shift(point, &[step[X] * (n * variance).sqrt().max(0.5)]);
            supports[THETA].shift(&mut point[THETA..], &[step[THETA] / ((n + total) * variance).sqrt()])
        })))
    }
}

impl BetaBinomial {
    fn theta_given(&self, x: f64) -> Beta {
        Beta { a: self.alpha + x, b: self.beta + (self.trials as f64 - x) }
    }

    fn squared_correlation(&self) -> f64 {
        self.trials as f64 / (self.trials as f64 + self.alpha + self.beta)
    }

    /// The tails of x at each of its values, from the ratios of successive probabilities.
    fn tabulate(&self) -> Vec<Tails> {
        let Self { trials, alpha, beta, .. } = *self;
        let mut log_ratio = 0.0;
        let log_mass = |k: u64| {
            let (successes, failures, own) = (k as f64, (trials - k) as f64, log_ratio);
            log_ratio += log(failures * (successes + alpha) / ((successes + 1.0) * (failures - 1.0 + beta)));
            Tails { below: own, above: 0.0 }
        };
        let mut table: Vec<Tails> = (0..=trials).map(log_mass).collect();
        let peak = table.iter().fold(0.0, |peak, tails| tails.below.max(peak));
        let total = table.iter_mut().rfold(0.0, |above, tails| {
            *tails = Tails { below: exp(tails.below - peak), above };
            above + tails.below
        });
        table.iter_mut().fold(0.0, |sum, tails| {
            let sum = sum + tails.below;
            *tails = Tails { below: (sum / total).min(1.0), above: tails.above / total };
            sum
        });
        table
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        let Self { trials, alpha, beta, .. } = *self;
        match variable {
            X if (0.0..trials as f64).contains(&x) => {
                self.tails_of_x.get_or_init(|| self.tabulate())[x as usize]
            }
            X => Tails::at(f64::from(x > 0.0)),
            _ => Tails::beta(alpha, beta, x, 1.0 - x),
        }
    }

    /// The mean and variance of a variable.
    fn moments(&self, variable: usize) -> (f64, f64) {
        let Self { trials, alpha, beta, .. } = *self;
        let (n, total) = (trials as f64, alpha + beta);
        let (mean, variance) = (alpha / total, alpha * beta / (total * total * (total + 1.0)));
        if variable == X { (n * mean, n * (n + total) * variance) } else { (mean, variance) }
    }
}

impl Posterior for BetaBinomial {
    fn names(&self) -> Vec<String> {
        vec!["x".into(), "theta".into()]
    }

    cdf_and_survival!(tails);

    fn mean(&self, variable: usize) -> Option<f64> {
        Some(self.moments(variable).0)
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        Some(self.moments(variable).1.sqrt())
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(if a == b { 1.0 } else { self.squared_correlation().sqrt() })
    }

    fn is_discrete(&self, variable: usize) -> bool {
        variable == X
    }

    fn uniforms(&self, point: &[f64], rng: &mut ChainRng, u: &mut [f64]) -> bool {
        let Self { trials, alpha, beta, .. } = *self;
        let mut between = |low: f64, high: f64| low + (high - low) * uniform(rng);
        u[X] = between(self.cdf(X, point[X] - 1.0), self.cdf(X, point[X]));

        let successes = point[X].max(0.0).min(trials as f64);
        let cdf = |x, y| Tails::beta(alpha + successes, beta + (trials as f64 - successes), x, y).below;
        // Near 1 floats are too sparse to pass for a continuum.
        let (theta, gap, half_spacing) = (point[THETA], 1.0 - point[THETA], f64::EPSILON / 4.0);
        u[THETA] = match theta {
            LOWEST => between(0.0, cdf(theta, gap)),
            HIGHEST => between(cdf(theta, gap + half_spacing), 1.0),
            _ if gap < 1e-10 => between(cdf(theta, gap + half_spacing), cdf(theta, gap - half_spacing)),
            _ => cdf(theta, gap),
        };
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let Self { trials, alpha, beta, .. } = *self;
        let theta = rand_distr::Beta::new(alpha, beta).map_or(f64::NAN, |beta| rng.sample(beta));
        x[THETA] = theta.clamp(LOWEST, HIGHEST);
        x[X] = Binomial::new(trials, theta).map_or(f64::NAN, |binomial| rng.sample(binomial) as f64);
    }

    /// Doubles the log odds of theta about the mean, and takes x along with it.
    fn overdisperse(&self, x: &mut [f64]) {
        let Self { trials, alpha, beta, .. } = *self;
        let (n, odds_against) = (trials as f64, (1.0 - x[THETA]) / x[THETA]);
        let theta = (1.0 / (1.0 + odds_against * odds_against * alpha / beta)).clamp(LOWEST, HIGHEST);
        let noise = |theta: f64| (theta * (1.0 - theta)).sqrt();
        x[X] =
            (n * theta + 2.0 * (x[X] - n * x[THETA]) * noise(theta) / noise(x[THETA])).clamp(0.0, n).round();
        x[THETA] = theta;
    }
}
