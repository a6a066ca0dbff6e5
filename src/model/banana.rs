//! `banana`: the twisted normal of Haario, Saksman and Tamminen (1999), a curved ridge.
//!
//! `x[1] ~ Normal(0, scale)`, `x[2] ~ Normal(curvature (x[1]^2 - scale^2), 1)`, and the rest are standard normal.

use std::sync::Arc;

use libm::{asinh, cosh, exp, expm1, hypot, log, log1p, sinh};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks::{self, SCALES};
use super::{Inputs, ModelSettings, cdf_and_survival};
use crate::conditional::{Form, InLanes, Normal, Sweep, Update, Updates};
use crate::draws::indexed_names;
use crate::error::{Result, ensure};
use crate::lanes::{Real, select};
use crate::numeric::normal;
use crate::numeric::tails::Tails;
use crate::numeric::unimodal::{Accuracy, Guess, Unimodal, log_integral};
use crate::random::{ChainRng, Dice, Streams};
use crate::target::{Model, Posterior, Steps, Target};

/// The most that the ridge may rise over one sd of `x[1]`, in its own widths.
const MAX_BEND: f64 = 1e4;

/// A normal distribution that is bent along a parabola.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BananaSettings {
    /// The number of variables.
    dim: usize,
    /// The standard deviation of the first.
    scale: f64,
    /// The mean of the second is this times the square of the first, less a constant.
    curvature: f64,
}

impl Default for BananaSettings {
    fn default() -> Self {
        Self { dim: 2, scale: 10.0, curvature: 0.03 }
    }
}

impl ModelSettings for BananaSettings {
    fn build(&mut self, _: &mut Inputs) -> Result<Arc<dyn Target>> {
        let Self { dim, scale, curvature } = *self;
        checks::dim(dim, 2)?;
        checks::positive("scale", scale, SCALES, "it is a standard deviation")?;
        let bend = curvature * scale * scale;
        ensure!(
            bend.abs() <= MAX_BEND,
            "model.curvature",
            "times the square of the scale, it must be at most {MAX_BEND:e} in size, not {bend:e}"
        );
        let exact = BananaPosterior::new(dim, scale, bend).ok_or_else(checks::no_convergence)?;
        Ok(Banana { exact, dim, scale, curvature }.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (scale, bend) = (dice.scale(1e-3, 1e3), dice.scale(0.1, 6.0).copysign(dice.normal()));
        json!({ "dim": dice.size(2, 10), "scale": scale, "curvature": bend / (scale * scale) })
    }
}

struct Banana {
    exact: BananaPosterior,
    dim: usize,
    scale: f64,
    curvature: f64,
}

/// `z = x[1] / scale` given `x[2]`, whose log density is `-(linear z^2 + bend^2 z^4) / 2`. It has two modes if
/// `linear` is negative.
struct Quartic<R> {
    linear: R,
    /// Not negative.
    bend: f64,
}

impl<R: Real> Quartic<R> {
    /// Whether the modes are well apart; and the mean and precision of a normal that, once scaled, lies above
    /// the density of `|z|`.
    #[inline(always)]
    fn envelope(&self) -> (R::Mask, R, R) {
        let (linear, bend) = (self.linear, self.bend);
        let (is_split, root) = (linear.lt(-3.0 * bend), (linear.square() + 8.0 * bend * bend).sqrt());
        let mode = (-linear * 0.5).sqrt() / bend;
        (is_split, mode.only_if(is_split, 0.0), select(is_split, -linear, linear + root) * 0.5)
    }
}

impl<R: Real> Form<R> for Quartic<R> {
    /// By rejection, which accepts about half of the proposals or more.
    #[inline(always)]
    fn draw(&self, rng: &mut Streams<R>) -> Option<R> {
        let (is_split, mode, precision) = self.envelope();
        let size = rng.first_accepted(
            mode.mask(true),
            #[inline(always)]
            |rng| {
                let z = mode + rng.normal() / precision.sqrt();
                let split = (z - mode).square() * z * (z + mode * 2.0);
                let shortfall = select(is_split, split, (z * z - precision.recip()).square());
                let is_accepted = (shortfall * (self.bend * self.bend / 2.0)).lt(rng.exponential());
                (z, is_accepted & (!is_split | z.gt(0.0)))
            },
        );
        Some(select(rng.uniform().lt(0.5), -size, size))
    }

    #[inline(always)]
    fn log_density(&self, z: R) -> R {
        z * z * (self.linear + (z * self.bend).square()) * -0.5
    }

    #[inline(always)]
    fn bulk(&self) -> [R; 2] {
        let (_, mode, precision) = self.envelope();
        [mode - precision.sqrt().recip(), mode + precision.sqrt().recip()]
    }
}

impl Banana {
    /// The mean of `x[2]` given `x[1]`.
    #[inline(always)]
    fn ridge<R: Real>(&self, x: &[R]) -> R {
        (x[0] * x[0] - self.scale * self.scale) * self.curvature
    }

    fn bend(&self) -> f64 {
        self.curvature * self.scale * self.scale
    }
}

impl Sweep for Banana {
    fn blocks(&self) -> usize {
        self.dim
    }

    #[inline(always)]
    fn update<R: Real>(&self, i: usize, x: &mut [R], updates: &mut Updates<R>) {
        x[i] = if i == 0 {
            let bend = self.bend();
            let conditional = Quartic { linear: (x[1] + bend) * (-2.0 * bend) + 1.0, bend: bend.abs() };
            updates.update(0, conditional, x[0] / self.scale) * self.scale
        } else {
            let mean = if i == 1 { self.ridge(x) } else { x[i].like(0.0) };
            updates.update(i, Normal { mean, sd: mean.like(1.0) }, x[i])
        };
    }

    fn objection(&self, update: Update) -> Option<String> {
        let cause = "rejection needs log-concave conditionals, and that of x[1] can have two modes; the other \
                     updates are supported";
        (update == Update::Rejection).then(|| cause.into())
    }
}

impl Model for Banana {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let mut squares = (x[0] / self.scale).square() + (x[1] - self.ridge(x)).square();
        for x in &x[2..] {
            squares += x.square();
        }
        squares * -0.5
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        for (slope, &x) in slopes.iter_mut().zip(x) {
            *slope = -x;
        }
        slopes[1] += self.ridge(x);
        slopes[0] *= slopes[1] * (2.0 * self.curvature) + 1.0 / (self.scale * self.scale);
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        let first = self.scale / hypot(1.0, self.bend());
        Ok(Some(Steps::along_coordinates((0..self.dim).map(|i| if i == 0 { first } else { 1.0 }))))
    }
}

/// With standard normals `z` and `e`, `x[1] = scale z` and `x[2] = bend (z^2 - 1) + e`.
struct BananaPosterior {
    dim: usize,
    scale: f64,
    bend: f64,
    /// The distribution of `asinh(|bend| z^2 + e)`.
    height: Unimodal,
}

impl BananaPosterior {
    fn new(dim: usize, scale: f64, bend: f64) -> Option<Self> {
        let log_density = |t: f64| {
            // The integrand has one mode in `log |z|`, at the root of a quadratic in `z^2`.
            let (a, y) = (bend.abs(), sinh(t));
            let (linear, root) = (1.0 - 2.0 * a * y, hypot(1.0 - 2.0 * a * y, 8f64.sqrt() * a));
            let square = if linear > 0.0 { 2.0 / (linear + root) } else { (root - linear) / (4.0 * a * a) };
            // This stretch about the mode shortens its lower tail.
            let given = |u: f64| {
                let s = log(square) / 2.0 + u - expm1(-u);
                s - 0.5 * (exp(2.0 * s) + (y - a * exp(2.0 * s)).powi(2)) + log1p(exp(-u))
            };
            let mut guess = Guess { mode: 0.0, sd: (8.0 * square * root).sqrt().recip() };
            log_integral(given, &mut guess, Accuracy::INTEGRAL) + log(cosh(t))
        };
        let height = Unimodal::new(log_density, Guess { mode: 0.0, sd: 0.3 }, Accuracy::TAILS)?;
        Some(Self { dim, scale, bend, height })
    }

    fn ridge(&self, first: f64) -> f64 {
        self.bend * ((first / self.scale).powi(2) - 1.0)
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        match variable {
            0 => Tails::normal(x / self.scale),
            1 if self.bend < 0.0 => self.height.tails(asinh(-x - self.bend)).mirrored(),
            1 => self.height.tails(asinh(x + self.bend)),
            _ => Tails::normal(x),
        }
    }
}

impl Posterior for BananaPosterior {
    fn names(&self) -> Vec<String> {
        indexed_names("x", self.dim)
    }

    cdf_and_survival!(tails);

    fn quantile(&self, variable: usize, p: f64) -> f64 {
        match variable {
            0 => self.scale * normal::quantile(p),
            1 if self.bend < 0.0 => -sinh(self.height.locate(Tails::at(p).mirrored())) - self.bend,
            1 => sinh(self.height.locate(Tails::at(p))) - self.bend,
            _ => normal::quantile(p),
        }
    }

    fn mean(&self, _: usize) -> Option<f64> {
        Some(0.0)
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        Some(*[self.scale, (1.0 + 2.0 * self.bend * self.bend).sqrt()].get(variable).unwrap_or(&1.0))
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(f64::from(a == b))
    }

    fn uniforms(&self, x: &[f64], _: &mut ChainRng, u: &mut [f64]) -> bool {
        u.copy_from_slice(x);
        (u[0], u[1]) = (x[0] / self.scale, x[1] - self.ridge(x[0]));
        normal::cdf_in_place(u);
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        x.fill_with(|| rng.normal());
        x[0] *= self.scale;
        x[1] += self.ridge(x[0]);
    }

    /// Doubles the distances along the ridge and from it.
    fn overdisperse(&self, x: &mut [f64]) {
        x[1] -= self.ridge(x[0]);
        x.iter_mut().for_each(|x| *x *= 2.0);
        x[1] += self.ridge(x[0]);
    }
}
