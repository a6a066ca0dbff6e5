//! The distribution of one variable given the others, and the standard forms that it takes.

use libm::{exp, log, log1p};
use rand::RngExt;
use rand_distr::Exp1;

use crate::random::{ChainRng, normal};

/// The distribution of one variable given the others.
///
/// Updates other than direct draws work on a line `t` of the conditional's choice, such as the log
/// of a positive variable. Nothing here may depend on the variable's current value.
pub(crate) trait Conditional {
    /// Where the line begins.
    const LOWEST: f64 = f64::NEG_INFINITY;

    /// A draw of the variable, if the conditional has a standard form.
    fn draw(&self, _rng: &mut ChainRng) -> Option<f64> {
        None
    }

    /// The point on the line for a value of the variable.
    fn to_line(x: f64) -> f64 {
        x
    }

    /// The value of the variable at a point on the line.
    fn from_line(t: f64) -> f64 {
        t
    }

    /// The log density of `t`, up to a constant.
    fn log_density(&self, t: f64) -> f64;

    /// The derivative of the log density. Only rejection needs it.
    fn slope(&self, _t: f64) -> f64 {
        f64::NAN
    }

    /// Points about one sd below and above the mode of `t`. A poor guess costs only time.
    fn bulk(&self) -> [f64; 2];
}

/// A normal conditional.
pub(crate) struct Normal {
    pub mean: f64,
    pub sd: f64,
}

impl Conditional for Normal {
    #[inline]
    fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
        Some(self.mean + self.sd * normal(rng))
    }

    fn log_density(&self, t: f64) -> f64 {
        let z = (t - self.mean) / self.sd;
        -0.5 * z * z
    }

    fn slope(&self, t: f64) -> f64 {
        (self.mean - t) / self.sd / self.sd
    }

    fn bulk(&self) -> [f64; 2] {
        [self.mean - self.sd, self.mean + self.sd]
    }
}

/// A gamma conditional. Its line is the log, where it is log-concave for every shape.
pub(crate) struct Gamma {
    pub shape: f64,
    pub rate: f64,
}

impl Gamma {
    /// A draw; NaN if the shape is not positive.
    #[inline]
    pub fn sample(&self, rng: &mut ChainRng) -> f64 {
        rand_distr::Gamma::new(self.shape, 1.0).map_or(f64::NAN, |gamma| rng.sample(gamma)) / self.rate
    }
}

impl Conditional for Gamma {
    #[inline]
    fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
        Some(self.sample(rng))
    }

    fn to_line(x: f64) -> f64 {
        log(x)
    }

    fn from_line(t: f64) -> f64 {
        exp(t)
    }

    fn log_density(&self, t: f64) -> f64 {
        self.shape * t - self.rate * exp(t)
    }

    fn slope(&self, t: f64) -> f64 {
        self.shape - self.rate * exp(t)
    }

    fn bulk(&self) -> [f64; 2] {
        let mode = log(self.shape / self.rate);
        [mode - log_gamma_spread(self.shape), mode + log1p(1.0 / self.shape.sqrt())]
    }
}

/// The log of a gamma variable, which stays finite where a small shape makes the variable underflow.
pub(crate) struct LogGamma(pub Gamma);

impl LogGamma {
    /// A draw, by `G(a) = G(a + 1) U^(1/a)` (Marsaglia and Tsang 2000, section 6).
    pub fn sample(&self, rng: &mut ChainRng) -> f64 {
        let Gamma { shape, rate } = self.0;
        log(Gamma { shape: shape + 1.0, rate }.sample(rng)) - rng.sample::<f64, _>(Exp1) / shape
    }
}

impl Conditional for LogGamma {
    fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
        Some(self.sample(rng))
    }

    fn log_density(&self, t: f64) -> f64 {
        self.0.log_density(t)
    }

    fn slope(&self, t: f64) -> f64 {
        self.0.slope(t)
    }

    fn bulk(&self) -> [f64; 2] {
        self.0.bulk()
    }
}

/// About the sd of the log of a gamma variable.
pub(crate) fn log_gamma_spread(shape: f64) -> f64 {
    (1.0 + shape).sqrt() / shape
}
