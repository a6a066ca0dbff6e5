//! `beta-binomial`: the two-variable example of Casella and George (1992).
//!
//! `theta ~ Beta(alpha, beta)` and `x ~ Binomial(trials, theta)`.

use std::sync::{Arc, OnceLock};

use libm::{exp, log};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inputs, ModelSettings, cdf_and_survival, checks, keys};
use crate::conditional::{Beta, InLanes, Sweep, Update, Updates};
use crate::error::{Error, Result};
use crate::lanes::{Real, ln, ln_1p, ln_gamma};
use crate::numeric::tails::Tails;
use crate::random::{ChainRng, Dice, Streams, uniform};
use crate::target::{Model, Posterior, Space, Steps, Support, Target, uniforms_of_one};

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
        Ok(self.clone().into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        json!({ "trials": dice.size(1, 2000), "alpha": dice.scale(0.05, 300.0), "beta": dice.scale(0.05, 300.0) })
    }
}

impl Sweep for BetaBinomial {
    fn blocks(&self) -> usize {
        2
    }

    #[inline(always)]
    fn update<R: Real>(&self, block: usize, x: &mut [R], updates: &mut Updates<R>) {
        x[block] = match block {
            X => updates.rng.binomial(self.trials as f64, x[THETA]),
            _ => updates.update(THETA, self.theta_given(x[X]), x[THETA]).at_least(LOWEST).at_most(HIGHEST),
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

impl Model for BetaBinomial {
    fn posterior(&self) -> &dyn Posterior {
        self
    }

    fn space(&self) -> Space {
        Space::new([Support::Integer(0.0, self.trials as f64), Support::Interval(0.0, 1.0)])
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, point: &[R]) -> R {
        let (theta, n) = (point[THETA], self.trials as f64);
        let x = point[X].at_least(0.0).at_most(n);
        let Beta { a, b } = self.theta_given(x);
        (a - 1.0) * ln(theta) + (b - 1.0) * ln_1p(-theta) - ln_gamma(x + 1.0) - ln_gamma(-x + (n + 1.0))
    }

    fn gradient<R: Real>(&self, point: &[R], slopes: &mut [R]) {
        slopes.fill(point[X].like(f64::NAN));
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        if let Some(objection) = self.objection(Update::Metropolis) {
            return Err(Error::setting("sampler.kind", objection));
        }
        let (n, total) = (self.trials as f64, self.alpha + self.beta);
        let variance = self.alpha * self.beta / (total * (total + 1.0));
        Ok(Some(Steps::along_coordinates([
            (n * variance).sqrt().max(0.5),
            ((n + total) * variance).sqrt().recip(),
        ])))
    }
}

impl BetaBinomial {
    #[inline(always)]
    fn theta_given<R: Real>(&self, x: R) -> Beta<R> {
        Beta { a: x + self.alpha, b: -x + self.trials as f64 + self.beta }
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

    uniforms_of_one!();

    fn uniforms_of_many(&self, values: &mut [f64], count: usize, rng: &mut ChainRng) -> bool {
        let (Self { trials, alpha, beta, .. }, (xs, thetas)) = (self, values.split_at_mut(count));
        let given = |(x, theta): (&f64, &f64)| {
            let successes = x.max(0.0).min(*trials as f64);
            [alpha + successes, beta + (*trials as f64 - successes), *theta, 1.0 - theta]
        };
        let arguments = Vec::from_iter(xs.iter().zip(&*thetas).map(given));
        let mut between = |low: f64, high: f64| low + (high - low) * uniform(rng);
        for (k, (&[a, b, theta, gap], tails)) in arguments.iter().zip(Tails::betas(&arguments)).enumerate() {
            xs[k] = between(self.cdf(X, xs[k] - 1.0), self.cdf(X, xs[k]));
            // Near 1 floats are too sparse to pass for a continuum.
            let beside = |side: f64| Tails::beta(a, b, theta, gap - side * f64::EPSILON / 4.0).below;
            thetas[k] = match theta {
                LOWEST => between(0.0, tails.below),
                HIGHEST => between(beside(-1.0), 1.0),
                _ if gap < 1e-10 => between(beside(-1.0), beside(1.0)),
                _ => tails.below,
            };
        }
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        x[THETA] = rng.beta(self.alpha, self.beta).0.clamp(LOWEST, HIGHEST);
        x[X] = rng.binomial(self.trials as f64, x[THETA]);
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
