//! The distribution of one variable given the others, and the standard forms that it takes.

use libm::{exp, lgamma, log, log1p};
use rand::RngExt;
use rand_distr::Exp1;

use crate::random::{ChainRng, normal, uniform};

/// The distribution of one variable given the others.
///
/// Updates other than direct draws work on a line `t` of the conditional's choice, such as the log
/// of a positive variable. Nothing here may depend on the variable's current value.
pub trait Conditional {
    /// Where the line begins.
    const LOWEST: f64 = f64::NEG_INFINITY;

    /// An exact draw of the variable, or `None` to leave that to adaptive rejection.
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

    /// The derivative of the log density. Rejection needs it, and so does a direct update without `draw`.
    fn slope(&self, _t: f64) -> f64 {
        f64::NAN
    }

    /// Points about one sd below and above the mode of `t`. A poor guess costs only time.
    fn bulk(&self) -> [f64; 2];
}

/// A normal conditional.
#[derive(Clone)]
pub struct Normal {
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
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
pub struct Gamma {
    /// Its shape.
    pub shape: f64,
    /// Its rate, which is one over its scale.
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

impl Conditional for LogGamma {
    /// By `G(a) = G(a + 1) U^(1/a)` (Marsaglia and Tsang 2000).
    fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
        let Gamma { shape, rate } = self.0;
        Some(log(Gamma { shape: shape + 1.0, rate }.sample(rng)) - rng.sample::<f64, _>(Exp1) / shape)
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

/// The precision `x` of normal variables whose sd has a standard half-Cauchy prior: a gamma density
/// divided by `1 + x`. Its line is the log, where it is log-concave.
pub(crate) struct HalfCauchyPrecision(pub Gamma);

impl Conditional for HalfCauchyPrecision {
    /// Thins gamma draws, with 1 or `x` standing in for `1 + x`, whichever is nearer.
    #[inline]
    fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
        let Gamma { shape, rate } = self.0;
        let large = shape - 1.0 > rate;
        let proposal = Gamma { shape: shape - f64::from(large), rate };
        (0..200).find_map(|_| {
            let x = proposal.sample(rng);
            (uniform(rng) * (1.0 + x) < if large { x } else { 1.0 }).then_some(x)
        })
    }

    fn to_line(x: f64) -> f64 {
        log(x)
    }

    fn from_line(t: f64) -> f64 {
        exp(t)
    }

    fn log_density(&self, t: f64) -> f64 {
        self.0.log_density(t) - log1p(exp(t))
    }

    fn slope(&self, t: f64) -> f64 {
        self.0.slope(t) - 1.0 / (1.0 + exp(-t))
    }

    fn bulk(&self) -> [f64; 2] {
        let Gamma { shape, rate } = self.0;
        Gamma { shape: shape - 0.5, rate }.bulk()
    }
}

/// The shape `a` of `count` gamma variables whose common rate has a gamma prior and is integrated out.
///
/// The density is `Gamma(count a + prior_shape) / Gamma(a)^count exp(-decay a)`. It has no standard
/// form, but Gauss's multiplication formula shows that it is log-concave.
pub(crate) struct GammaShape {
    pub count: f64,
    pub prior_shape: f64,
    pub decay: f64,
}

impl Conditional for GammaShape {
    const LOWEST: f64 = 0.0;

    fn log_density(&self, a: f64) -> f64 {
        if a <= 0.0 {
            return f64::NEG_INFINITY;
        }
        lgamma(self.count * a + self.prior_shape) - self.count * lgamma(a) - self.decay * a
    }

    fn slope(&self, a: f64) -> f64 {
        self.count * (digamma(self.count * a + self.prior_shape) - digamma(a)) - self.decay
    }

    /// From the approximate maximum-likelihood shape in Minka (2002).
    fn bulk(&self) -> [f64; 2] {
        let n = self.count;
        let s = (self.decay / n - log(n)).max(1e-15);
        let mode = (3.0 - s + ((s - 3.0) * (s - 3.0) + 24.0 * s).sqrt()) / (12.0 * s);
        let factor = 1.0 + 0.5 / (n * (2.0 + mode) / (2.0 + 2.0 * mode)).sqrt();
        let centre = mode * (1.0 + (2.0 * self.prior_shape - 1.0).clamp(-0.5, n) / n);
        [centre / (factor * factor), centre * factor * factor]
    }
}

/// The derivative of `lgamma` for a positive argument, to 1e-12 (DLMF 5.11.2).
fn digamma(mut x: f64) -> f64 {
    let mut steps = 0.0;
    while x < 8.0 {
        steps += 1.0 / x;
        x += 1.0;
    }
    let r = 1.0 / (x * x);
    let series = r * (1.0 / 12.0 - r * (1.0 / 120.0 - r * (1.0 / 252.0 - r * (1.0 / 240.0 - r / 132.0))));
    log(x) - 0.5 / x - series - steps
}

/// A beta conditional. Its line is the logit, where it is log-concave for all shapes.
pub struct Beta {
    /// The first shape: the successes.
    pub a: f64,
    /// The second: the failures.
    pub b: f64,
}

impl Conditional for Beta {
    #[inline]
    fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
        rand_distr::Beta::new(self.a, self.b).ok().map(|beta| rng.sample(beta))
    }

    fn to_line(x: f64) -> f64 {
        log(x / (1.0 - x))
    }

    fn from_line(t: f64) -> f64 {
        let smaller = 1.0 / (1.0 + exp(t.abs()));
        if t < 0.0 { smaller } else { 1.0 - smaller }
    }

    fn log_density(&self, t: f64) -> f64 {
        self.a * t.min(0.0) - self.b * t.max(0.0) - (self.a + self.b) * log1p(exp(-t.abs()))
    }

    fn slope(&self, t: f64) -> f64 {
        self.a * Self::from_line(-t) - self.b * Self::from_line(t)
    }

    fn bulk(&self) -> [f64; 2] {
        let (mode, spread) =
            (log(self.a / self.b), libm::hypot(log_gamma_spread(self.a), log_gamma_spread(self.b)));
        [mode - spread, mode + spread]
    }
}
