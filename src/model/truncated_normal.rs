//! `truncated-normal`: equally correlated standard normals that are all within the same bounds.

use std::sync::Arc;

use libm::{exp, expm1, log, log1p};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inputs, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{Form, InLanes, Normal, Sweep, Update, Updates};
use crate::draws::indexed_names;
use crate::error::{Result, ensure};
use crate::lanes::Real;
use crate::numeric::normal;
use crate::numeric::small::dot;
use crate::numeric::tails::Tails;
use crate::numeric::unimodal::{Accuracy, Guess, Unimodal, log_integral};
use crate::random::{ChainRng, Dice, Streams, uniform};
use crate::target::{Model, Posterior, Space, Steps, Support, Target};

/// How far out in a tail the bounds may hold the variables, and how near each other they may be.
const FURTHEST: f64 = 100.0;
const NARROWEST: f64 = 1e-3;

/// Equally correlated standard normal variables, given that all are within two bounds.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TruncatedSettings {
    /// The number of variables.
    dim: usize,
    /// The correlation of every pair before the truncation; not negative.
    correlation: f64,
    /// The lower bound (default: none).
    lower: Option<f64>,
    /// The upper bound (default: none).
    upper: Option<f64>,
}

impl Default for TruncatedSettings {
    fn default() -> Self {
        Self { dim: 2, correlation: 0.0, lower: None, upper: None }
    }
}

impl ModelSettings for TruncatedSettings {
    fn build(&mut self, _: &mut Inputs) -> Result<Arc<dyn Target>> {
        let Self { dim, correlation, lower, upper } = *self;
        checks::dim(dim, 1)?;
        ensure!(
            (0.0..=0.9999).contains(&correlation),
            "model.correlation",
            "must be from 0 to 0.9999, not {correlation}"
        );
        lower.map_or(Ok(()), |lower| checks::within("lower", lower, -1e6..=FURTHEST))?;
        upper.map_or(Ok(()), |upper| checks::within("upper", upper, -FURTHEST..=1e6))?;
        let (lower, upper) = (lower.unwrap_or(f64::NEG_INFINITY), upper.unwrap_or(f64::INFINITY));
        ensure!(
            upper - lower > 0.999 * NARROWEST,
            "model.upper",
            "must be above `lower` by at least {NARROWEST}, but they are {upper} and {lower}"
        );
        let exact =
            TruncatedPosterior::new(dim, correlation, lower, upper).ok_or_else(checks::no_convergence)?;
        let pull = correlation / (1.0 + (dim as f64 - 2.0) * correlation);
        let sd = (1.0 - (dim - 1) as f64 * pull * correlation).sqrt();
        Ok(Truncated { exact, dim, lower, upper, pull, sd }.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let mut keys =
            json!({ "dim": dice.size(1, 20), "correlation": 1.0 - dice.scale(0.03, 1.3).min(1.0) });
        let near = if dice.chance(0.3) { dice.scale(2.0, 12.0) } else { dice.normal() };
        let (sign, [first, second]) = dice.one_of(&[(1.0, ["lower", "upper"]), (-1.0, ["upper", "lower"])]);
        keys[first] = (sign * near).into();
        if dice.chance(0.5) {
            keys[second] = (sign * (near + dice.scale(0.03, 5.0))).into();
        }
        keys
    }
}

struct Truncated {
    exact: TruncatedPosterior,
    dim: usize,
    lower: f64,
    upper: f64,
    /// Given the others, a variable's mean is this times their sum, and this is its sd, before the truncation.
    pull: f64,
    sd: f64,
}

/// A normal conditional between two bounds.
struct Bounded<R> {
    normal: Normal<R>,
    lower: f64,
    upper: f64,
}

impl<R: Real> Form<R> for Bounded<R> {
    #[inline(always)]
    fn draw(&self, rng: &mut Streams<R>) -> Option<R> {
        let Normal { mean, sd } = self.normal;
        let x = mean + sd * rng.truncated_normal((-mean + self.lower) / sd, (-mean + self.upper) / sd);
        Some(x.at_least(self.lower.next_up()).at_most(self.upper.next_down()))
    }

    #[inline(always)]
    fn log_density(&self, x: R) -> R {
        self.normal.log_density(x).only_if(x.gt(self.lower) & x.lt(self.upper), f64::NEG_INFINITY)
    }

    #[inline(always)]
    fn bulk(&self) -> [R; 2] {
        let Normal { mean, sd } = self.normal;
        let mode = mean.at_least(self.lower).at_most(self.upper);
        let spread = (sd * sd / (sd + (mode - mean).abs())).at_most((self.upper - self.lower) / 3.0);
        [mode - spread, mode + spread]
    }
}

#[inline(always)]
fn sum<R: Real>(x: &[R]) -> R {
    let mut sum = x[0];
    for &x in &x[1..] {
        sum += x;
    }
    sum
}

impl Sweep for Truncated {
    fn blocks(&self) -> usize {
        self.dim
    }

    /// The sum is kept up to date. It is worked out afresh with the first variable, which drops its rounding errors.
    #[inline(always)]
    fn update<R: Real>(&self, i: usize, x: &mut [R], updates: &mut Updates<R>) {
        let others = match updates.memory.pop() {
            Some(total) if i > 0 => total,
            _ => sum(x),
        } - x[i];
        let normal = Normal { mean: others * self.pull, sd: others.like(self.sd) };
        x[i] = updates.update(i, Bounded { normal, lower: self.lower, upper: self.upper }, x[i]);
        updates.memory.push(others + x[i]);
    }

    fn objection(&self, update: Update) -> Option<String> {
        let cause = "adaptive rejection does not take these bounds; the other updates are supported, and a direct \
                     one is itself by rejection";
        (update == Update::Rejection).then(|| cause.into())
    }
}

impl Model for Truncated {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    fn space(&self) -> Space {
        Space::new(vec![Support::Interval(self.lower, self.upper); self.dim])
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        (sum(x).square() * self.pull - dot(x, x) * (1.0 + self.pull)) * (0.5 / (self.sd * self.sd))
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        let total = sum(x);
        for (slope, &x) in slopes.iter_mut().zip(x) {
            *slope = ((total - x) * self.pull - x) * (1.0 / (self.sd * self.sd));
        }
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    /// A coordinate is about the log of the distance from the nearer bound, if there is one.
    fn steps(&self) -> Result<Option<Steps>> {
        let distance = self.upper.min(-self.lower);
        let sd = if distance.is_finite() { self.sd / distance.max(self.sd) } else { self.sd };
        Ok(Some(Steps::along_coordinates(vec![sd; self.dim])))
    }
}

/// Each variable is `loading f + sd e`, for a common standard normal factor `f` and noise of its own.
#[derive(Clone, Copy)]
struct OneFactor {
    loading: f64,
    sd: f64,
    lower: f64,
    upper: f64,
}

/// A variable given the factor: a normal between bounds. It is mirrored, if need be, so that they lie mostly
/// below its mean, where the log of the normal CDF is accurate.
struct Window {
    mean: f64,
    /// Its sd, which is negative if it is mirrored.
    unit: f64,
    /// The log of the normal CDF at the higher end, and the share of that which is inside.
    log_top: f64,
    inside: f64,
}

impl OneFactor {
    fn given(self, factor: f64) -> Window {
        let mean = self.loading * factor;
        let (unit, [low, high]) = match self.upper - mean > mean - self.lower {
            true => (-self.sd, [self.upper, self.lower]),
            false => (self.sd, [self.lower, self.upper]),
        };
        let [log_bottom, log_top] = [low, high].map(|end| normal::log_cdf((end - mean) / unit));
        Window { mean, unit, log_top, inside: -expm1(log_bottom - log_top) }
    }
}

impl Window {
    fn log_mass(&self) -> f64 {
        self.log_top + log(self.inside)
    }

    fn cdf(&self, x: f64) -> f64 {
        let above = -expm1(normal::log_cdf((x - self.mean) / self.unit) - self.log_top) / self.inside;
        if self.unit < 0.0 { above } else { 1.0 - above }.clamp(0.0, 1.0)
    }

    /// By inverting the CDF.
    fn draw(&self, rng: &mut ChainRng) -> f64 {
        let goal = self.log_top + log1p(-uniform(rng) * self.inside);
        let z = normal::quantile_of_log(goal);
        self.mean + self.unit * z
    }
}

/// Given the factor the variables are independent, so each answer is one integral over it.
struct TruncatedPosterior {
    dim: usize,
    form: OneFactor,
    factor: Unimodal,
    /// Finite ends that hold all the mass, and the distribution of a variable's logit between them.
    ends: (f64, f64),
    marginal: Unimodal,
    mean: f64,
    sd: f64,
    correlation: f64,
}

impl TruncatedPosterior {
    fn new(dim: usize, rho: f64, lower: f64, upper: f64) -> Option<Self> {
        let (d, form) = (dim as f64, OneFactor { loading: rho.sqrt(), sd: (1.0 - rho).sqrt(), lower, upper });
        let of_factor = |f: f64| d * form.given(f).log_mass() - 0.5 * f * f;
        let factor = Unimodal::new(of_factor, Guess::STANDARD, Accuracy::TAILS)?;
        let (mode, factor_sd) = factor.moments(|f| f);

        let (low, high) = (lower.max(upper.min(0.0) - 40.0), upper.min(lower.max(0.0) + 40.0));
        let mut guess = Guess { mode, sd: factor_sd };
        let log_density = |t: f64| {
            let x = from_logit(low, high, t);
            let with_others = |f: f64| {
                let noise = (x - form.loading * f) / form.sd;
                (d - 1.0) * form.given(f).log_mass() - 0.5 * (f * f + noise * noise)
            };
            log_integral(with_others, &mut guess, Accuracy::INTEGRAL) - t.abs() - 2.0 * log1p(exp(-t.abs()))
        };
        let marginal = Unimodal::new(log_density, Guess::STANDARD, Accuracy::TAILS)?;
        let (mean, sd) = marginal.moments(|t| from_logit(low, high, t));
        // The covariance of two variables is the variance of their mean given the factor.
        let mean_given = |f: f64| {
            let window = form.given(f);
            let [at_lower, at_upper] = [lower, upper]
                .map(|end| exp(-0.5 * ((end - window.mean) / form.sd).powi(2) - window.log_mass()));
            window.mean + form.sd * normal::density(0.0) * (at_lower - at_upper)
        };
        let correlation = (factor.moments(mean_given).1 / sd).powi(2);
        Some(Self { dim, form, factor, ends: (low, high), marginal, mean, sd, correlation })
    }

    fn tails(&self, _: usize, x: f64) -> Tails {
        self.marginal.tails(log((x - self.ends.0).max(0.0) / (self.ends.1 - x).max(0.0)))
    }

    fn inside(&self, x: f64) -> f64 {
        x.clamp(self.form.lower.next_up(), self.form.upper.next_down())
    }
}

fn from_logit(low: f64, high: f64, t: f64) -> f64 {
    let gap = (high - low) / (1.0 + exp(t.abs()));
    if t < 0.0 { low + gap } else { high - gap }
}

impl Posterior for TruncatedPosterior {
    fn names(&self) -> Vec<String> {
        indexed_names("x", self.dim)
    }

    cdf_and_survival!(tails);

    fn quantile(&self, _: usize, p: f64) -> f64 {
        from_logit(self.ends.0, self.ends.1, self.marginal.locate(Tails::at(p)))
    }

    fn mean(&self, _: usize) -> Option<f64> {
        Some(self.mean)
    }

    fn sd(&self, _: usize) -> Option<f64> {
        Some(self.sd)
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(if a == b { 1.0 } else { self.correlation })
    }

    /// The factor is drawn given all the variables, which the bounds leave normal. It then comes second in the
    /// order, so that no later CDF is an integral.
    fn uniforms(&self, x: &[f64], rng: &mut ChainRng, u: &mut [f64]) -> bool {
        let OneFactor { loading, sd, .. } = self.form;
        let total = sd * sd + self.dim as f64 * loading * loading;
        let factor =
            loading * x.iter().sum::<f64>() / total + sd / total.sqrt() * Streams::from(&mut *rng).normal();
        let window = self.form.given(factor);
        u[0] = self.cdf(0, x[0]);
        u.iter_mut().zip(x).skip(1).for_each(|(u, x)| *u = window.cdf(*x));
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let window = self.form.given(self.factor.locate(Tails::at(uniform(rng))));
        x.fill_with(|| self.inside(window.draw(rng)));
    }

    /// Doubles each variable's normal score.
    fn overdisperse(&self, x: &mut [f64]) {
        for x in x {
            let doubled =
                Tails::normal(2.0 * normal::quantile_of_log(log(self.cdf(0, *x).clamp(1e-9, 1.0 - 1e-9))));
            *x = self.inside(from_logit(self.ends.0, self.ends.1, self.marginal.locate(doubled)));
        }
    }
}
