//! `funnel`: Neal's (2003) funnel, whose width spans many orders of magnitude.
//!
//! `v ~ Normal(0, scale)` and `x[i] ~ Normal(0, exp(v / 2))`, each by its sd.

use std::sync::Arc;

use libm::{exp, log};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inputs, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{Form, InLanes, Normal, Sweep, Updates};
use crate::draws::indexed_names;
use crate::error::Result;
use crate::lanes::{self, Real};
use crate::numeric::normal;
use crate::numeric::small::dot;
use crate::numeric::tails::Tails;
use crate::numeric::unimodal::{Accuracy, Guess, Unimodal, log_integral};
use crate::random::{ChainRng, Dice, Streams};
use crate::target::{Model, Posterior, Steps, Target};

const V: usize = 0;

/// Normal variables whose common log variance is normal too.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FunnelSettings {
    /// The number of variables, with v.
    dim: usize,
    /// The standard deviation of v.
    scale: f64,
}

impl Default for FunnelSettings {
    fn default() -> Self {
        Self { dim: 10, scale: 3.0 }
    }
}

impl ModelSettings for FunnelSettings {
    fn build(&mut self, _: &mut Inputs) -> Result<Arc<dyn Target>> {
        let Self { dim, scale } = *self;
        checks::dim(dim, 2)?;
        checks::positive("scale", scale, 1e-6..=20.0, "it is a standard deviation")?;
        let exact = FunnelPosterior::new(dim, scale).ok_or_else(checks::no_convergence)?;
        Ok(Funnel { exact, dim, scale }.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        json!({ "dim": dice.size(2, 20), "scale": dice.scale(0.3, 4.0) })
    }
}

struct Funnel {
    exact: FunnelPosterior,
    dim: usize,
    scale: f64,
}

/// `v` given the sum of the others' squares. It has no standard form, but is log-concave.
struct LogVariance<R> {
    precision: f64,
    half_count: f64,
    half_squares: R,
}

impl<R: Real> LogVariance<R> {
    /// The slope, from `e^-v`.
    #[inline(always)]
    fn slope_given(&self, v: R, exp_minus_v: R) -> R {
        self.half_squares * exp_minus_v - (v * self.precision + self.half_count)
    }
}

impl<R: Real> Form<R> for LogVariance<R> {
    #[inline(always)]
    fn log_density(&self, v: R) -> R {
        -v * (v * (self.precision / 2.0) + self.half_count) - self.half_squares * lanes::exp(-v)
    }

    #[inline(always)]
    fn slope(&self, v: R) -> R {
        self.slope_given(v, lanes::exp(-v))
    }

    /// One step of Newton's method, from between the prior's mode and the likelihood's.
    #[inline(always)]
    fn bulk(&self) -> [R; 2] {
        let likeliest = lanes::ln(self.half_squares.at_least(1e-300) / self.half_count);
        let start = likeliest * (self.half_count / (self.half_count + self.precision));
        let curvature = self.half_squares * lanes::exp(-start) + self.precision;
        let (mode, sd) = (start + self.slope(start) / curvature, curvature.sqrt().recip());
        [mode - sd, mode + sd]
    }
}

impl Funnel {
    #[inline(always)]
    fn v_given<R: Real>(&self, x: &[R]) -> LogVariance<R> {
        let (precision, half_count) = (1.0 / (self.scale * self.scale), (self.dim - 1) as f64 / 2.0);
        LogVariance { precision, half_count, half_squares: dot(&x[V + 1..], &x[V + 1..]) * 0.5 }
    }
}

impl Sweep for Funnel {
    /// `v`, and then the rest, which are independent given it.
    fn blocks(&self) -> usize {
        2
    }

    #[inline(always)]
    fn update<R: Real>(&self, block: usize, x: &mut [R], updates: &mut Updates<R>) {
        if block == V {
            x[V] = updates.update(V, self.v_given(x), x[V]);
            return;
        }
        let conditional = Normal { mean: x[V].like(0.0), sd: lanes::exp(x[V] * 0.5) };
        for (i, x) in x.iter_mut().enumerate().skip(V + 1) {
            *x = updates.update(i, conditional.clone(), *x);
        }
    }
}

impl Model for Funnel {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        self.v_given(x).log_density(x[V])
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        let (precision, of_v) = (lanes::exp(-x[V]), self.v_given(x));
        for (slope, &x) in slopes.iter_mut().zip(x) {
            *slope = -x * precision;
        }
        slopes[V] = of_v.slope_given(x[V], precision);
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        let of_v = self.scale.min((2.0 / (self.dim - 1) as f64).sqrt());
        Ok(Some(Steps::along_coordinates((0..self.dim).map(|i| if i == V { of_v } else { 1.0 }))))
    }
}

struct FunnelPosterior {
    dim: usize,
    scale: f64,
    /// The distribution of `log |x[i]|`, which is `v / 2` plus that of a standard normal.
    log_size: Unimodal,
}

impl FunnelPosterior {
    fn new(dim: usize, scale: f64) -> Option<Self> {
        let mut guess = Guess::STANDARD;
        let log_density = |t: f64| {
            let given = |z: f64| t - scale * z / 2.0 - 0.5 * exp(2.0 * t - scale * z) - 0.5 * z * z;
            log_integral(given, &mut guess, Accuracy::INTEGRAL)
        };
        Some(Self { dim, scale, log_size: Unimodal::new(log_density, Guess::STANDARD, Accuracy::TAILS)? })
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        if variable == V {
            return Tails::normal(x / self.scale);
        }
        let outer = Tails::at(self.log_size.tails(log(x.abs())).above / 2.0);
        if x < 0.0 { outer } else { outer.mirrored() }
    }
}

impl Posterior for FunnelPosterior {
    fn names(&self) -> Vec<String> {
        [vec!["v".into()], indexed_names("x", self.dim - 1)].concat()
    }

    cdf_and_survival!(tails);

    fn quantile(&self, variable: usize, p: f64) -> f64 {
        match variable {
            V => self.scale * normal::quantile(p),
            _ if p == 0.5 => 0.0,
            _ => exp(self.log_size.locate(Tails::at(2.0 * p.min(1.0 - p)).mirrored())).copysign(p - 0.5),
        }
    }

    fn mean(&self, _: usize) -> Option<f64> {
        Some(0.0)
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        Some(if variable == V { self.scale } else { exp(self.scale * self.scale / 4.0) })
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(f64::from(a == b))
    }

    fn uniforms(&self, x: &[f64], _: &mut ChainRng, u: &mut [f64]) -> bool {
        let sd = exp(x[V] / 2.0);
        u.iter_mut().zip(x).for_each(|(u, x)| *u = x / sd);
        u[V] = x[V] / self.scale;
        normal::cdf_in_place(u);
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        x[V] = self.scale * rng.normal();
        let sd = exp(x[V] / 2.0);
        x[V + 1..].fill_with(|| sd * rng.normal());
    }

    /// Doubles `v`, and each `x[i]` in its sds given `v`. It goes no more than 3 sds down the neck, from where a
    /// sampler that suits all of the posterior's mass may never get out.
    fn overdisperse(&self, x: &mut [f64]) {
        let v = (2.0 * x[V]).max(x[V].min(-3.0 * self.scale));
        let factor = 2.0 * exp((v - x[V]) / 2.0);
        x[V] = v;
        x[V + 1..].iter_mut().for_each(|x| *x *= factor);
    }
}
