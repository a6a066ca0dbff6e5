//! A density in unconstrained coordinates, for a point in each lane.

use std::sync::Arc;

use super::{Space, Target};
use crate::lanes::{Real, compiled, for_every_width};

/// A log density and its gradient, along the variables, at one width.
pub(crate) trait Density<R>: Send + Sync {
    fn log_density(&self, x: &[R]) -> R;
    fn gradient(&self, x: &[R], slopes: &mut [R]);
}

for_every_width! {
    /// A density behind a pointer.
    trait AnyDensity: Density {}
}

/// A user's target, which is given one point at a time, and only points in its supports.
pub(super) struct Own(pub Arc<dyn Target>, pub Space);

const ONE_LANE: &str = "a user's target runs in one lane";

impl<R: Real> Density<R> for Own {
    fn log_density(&self, x: &[R]) -> R {
        x[0].like(self.1.log_density(&*self.0, R::plain(x).expect(ONE_LANE)))
    }

    fn gradient(&self, x: &[R], slopes: &mut [R]) {
        let (x, slopes) = R::plain(x).zip(R::plain_mut(slopes)).expect(ONE_LANE);
        if !(self.1.contains(x) && self.0.gradient(x, slopes)) {
            slopes.fill(f64::NAN);
        }
    }
}

impl AnyDensity for Own {}

/// A density as a function of its coordinates, with room to work.
pub(crate) struct Chart<'a, R> {
    space: &'a Space,
    density: &'a dyn Density<R>,
    is_plain: bool,
    /// The point whose density was last asked for.
    pub x: Vec<R>,
    slopes: Vec<R>,
}

impl<'a, R: Real> Chart<'a, R> {
    pub fn new(zero: R, space: &'a Space, density: &'a dyn Density<R>) -> Self {
        let x = vec![zero; space.variables()];
        Self { space, density, is_plain: space.is_plain(), slopes: x.clone(), x }
    }

    /// Moves [`Chart::x`] to these coordinates, and returns the log of the Jacobian.
    #[inline(always)]
    pub fn constrain(&mut self, z: &[R]) -> R {
        compiled!(z[0], self.space.place(z, &mut self.x))
    }

    /// The log density of the coordinates, with the Jacobian. It is finite or minus infinity.
    #[inline(always)]
    pub fn log_density(&mut self, z: &[R]) -> R {
        let sum = self.constrain(z) + self.density.log_density(&self.x);
        sum.only_if(sum.finite(), f64::NEG_INFINITY)
    }

    /// Writes the gradient of [`Chart::log_density`].
    #[inline(always)]
    pub fn gradient(&mut self, z: &[R], gradient: &mut [R]) {
        if self.is_plain {
            return self.density.gradient(z, gradient);
        }
        self.constrain(z);
        self.density.gradient(&self.x, &mut self.slopes);
        compiled!(z[0], self.space.pull_back(z, &self.x, &mut self.slopes, gradient));
    }
}
