//! The distribution of one variable given the others, for chains in lanes, and its standard forms.

use crate::lanes::{Real, exp, inlined, ln, ln_1p, logistic, select};
use crate::random::Streams;

/// [`Conditional`](super::Conditional), for a chain in each lane. Mark its methods `#[inline(always)]`.
pub(crate) trait Form<R: Real> {
    /// Where the line begins.
    const LOWEST: f64 = f64::NEG_INFINITY;

    inlined! {
        /// An exact draw, or `None` to leave that to adaptive rejection.
        fn draw(&self, _: &mut Streams<R>) -> Option<R> { None }
        fn to_line(x: R) -> R { x }
        fn from_line(t: R) -> R { t }
        fn slope(&self, t: R) -> R { t.like(f64::NAN) }
    }

    fn log_density(&self, t: R) -> R;
    fn bulk(&self) -> [R; 2];
}

/// A normal conditional.
#[derive(Clone)]
pub struct Normal<R = f64> {
    /// Its mean.
    pub mean: R,
    /// Its standard deviation.
    pub sd: R,
}

impl<R: Real> Form<R> for Normal<R> {
    inlined! {
        fn draw(&self, rng: &mut Streams<R>) -> Option<R> { Some(self.mean + self.sd * rng.normal()) }
        fn log_density(&self, t: R) -> R { ((t - self.mean) * self.sd.recip()).square() * -0.5 }
        fn slope(&self, t: R) -> R { (self.mean - t) / self.sd / self.sd }
        fn bulk(&self) -> [R; 2] { [self.mean - self.sd, self.mean + self.sd] }
    }
}

/// A gamma conditional. Its line is the log, where it is log-concave for every shape.
#[derive(Clone)]
pub struct Gamma<R = f64> {
    /// Its shape.
    pub shape: R,
    /// Its rate, which is one over its scale.
    pub rate: R,
}

impl<R: Real> Form<R> for Gamma<R> {
    inlined! {
        fn draw(&self, rng: &mut Streams<R>) -> Option<R> { Some(rng.gamma(self.shape) / self.rate) }
        fn to_line(x: R) -> R { ln(x) }
        fn from_line(t: R) -> R { exp(t) }
        fn log_density(&self, t: R) -> R { self.shape * t - self.rate * exp(t) }
        fn slope(&self, t: R) -> R { self.shape - self.rate * exp(t) }

        fn bulk(&self) -> [R; 2] {
            let mode = ln(self.shape / self.rate);
            [mode - log_gamma_spread(self.shape), mode + ln_1p(self.shape.sqrt().recip())]
        }
    }
}

/// The log of a gamma variable, which stays finite where a small shape makes the variable underflow.
#[derive(Clone)]
pub(crate) struct LogGamma<R>(pub Gamma<R>);

impl<R: Real> Form<R> for LogGamma<R> {
    inlined! {
        fn draw(&self, rng: &mut Streams<R>) -> Option<R> { Some(rng.log_gamma(self.0.shape) - ln(self.0.rate)) }
        fn log_density(&self, t: R) -> R { self.0.log_density(t) }
        fn slope(&self, t: R) -> R { self.0.slope(t) }
        fn bulk(&self) -> [R; 2] { self.0.bulk() }
    }
}

/// About the sd of the log of a gamma variable.
#[inline(always)]
pub(crate) fn log_gamma_spread<R: Real>(shape: R) -> R {
    (shape + 1.0).sqrt() / shape
}

/// A beta conditional. Its line is the logit, where it is log-concave for all shapes.
#[derive(Clone)]
pub struct Beta<R = f64> {
    /// The first shape: the successes.
    pub a: R,
    /// The second: the failures.
    pub b: R,
}

impl<R: Real> Form<R> for Beta<R> {
    inlined! {
        fn draw(&self, rng: &mut Streams<R>) -> Option<R> { Some(rng.beta(self.a, self.b).0) }
        fn to_line(x: R) -> R { ln(x / (-x + 1.0)) }

        fn from_line(t: R) -> R {
            let smaller = logistic(-t.abs());
            select(t.lt(0.0), smaller, -smaller + 1.0)
        }

        fn log_density(&self, t: R) -> R {
            self.a * t.at_most(0.0) - self.b * t.at_least(0.0) - (self.a + self.b) * ln_1p(exp(-t.abs()))
        }

        fn slope(&self, t: R) -> R { self.a * logistic(-t) - self.b * logistic(t) }

        fn bulk(&self) -> [R; 2] {
            let spread = (log_gamma_spread(self.a).square() + log_gamma_spread(self.b).square()).sqrt();
            let mode = ln(self.a / self.b);
            [mode - spread, mode + spread]
        }
    }
}
