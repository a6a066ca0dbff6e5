//! Conditionals as a user writes them, for one chain at a time.

use super::updates::Updates;
use super::{Beta, Form, Gamma, Normal};
use crate::lanes::inlined;
use crate::random::ChainRng;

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

macro_rules! offer {
    ($($form:ident if $is_proper:expr),*) => {$(
        impl Conditional for $form {
            inlined! {
                fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
                    if $is_proper(self) { Form::draw(self, &mut rng.into()) } else { Some(f64::NAN) }
                }
                fn to_line(x: f64) -> f64 { <Self as Form<f64>>::to_line(x) }
                fn from_line(t: f64) -> f64 { <Self as Form<f64>>::from_line(t) }
                fn log_density(&self, t: f64) -> f64 { Form::log_density(self, t) }
                fn slope(&self, t: f64) -> f64 { Form::slope(self, t) }
                fn bulk(&self) -> [f64; 2] { Form::bulk(self) }
            }
        }
    )*};
}
offer! {
    Normal if |_| true,
    Gamma if |it: &Gamma| it.shape > 0.0,
    Beta if |it: &Beta| it.a > 0.0 && it.b > 0.0
}

impl Gamma {
    /// A draw; NaN if the shape is not positive.
    #[inline]
    pub fn sample(&self, rng: &mut ChainRng) -> f64 {
        Conditional::draw(self, rng).unwrap_or(f64::NAN)
    }
}

/// A user's conditional, as the updates take it. Its direct draws need the chain's own generator.
struct Own<'a, C>(&'a C);

impl<C: Conditional> Form<f64> for Own<'_, C> {
    const LOWEST: f64 = C::LOWEST;

    inlined! {
        fn to_line(x: f64) -> f64 { C::to_line(x) }
        fn from_line(t: f64) -> f64 { C::from_line(t) }
        fn log_density(&self, t: f64) -> f64 { self.0.log_density(t) }
        fn slope(&self, t: f64) -> f64 { self.0.slope(t) }
        fn bulk(&self) -> [f64; 2] { self.0.bulk() }
    }
}

/// One chain's means of updating a variable from its conditional.
#[derive(Clone)]
pub struct Updater(pub(crate) Updates<f64>);

impl Updater {
    /// The next value of `variable`, which is now `current`.
    #[inline(always)]
    pub fn update(
        &mut self,
        variable: usize,
        conditional: &impl Conditional,
        current: f64,
        rng: &mut ChainRng,
    ) -> f64 {
        if self.0.is_direct()
            && let Some(draw) = conditional.draw(rng)
        {
            return draw;
        }
        self.0.search(variable, Own(conditional), current)
    }
}
