//! What is sampled: a density, and whatever more is known of it.

mod chart;
mod correlation;
mod gaussian;
mod model;
mod pooled;
mod posterior;
mod posterior_only;
mod space;
mod starts;
mod support;
mod unconstrained;

use std::any::Any;
use std::sync::Arc;

pub(crate) use chart::Chart;
pub(crate) use gaussian::Gaussian;
use model::BuiltIn;
pub(crate) use model::{Model, Steps};
pub(crate) use pooled::Pooled;
pub use posterior::Posterior;
pub(crate) use posterior::{draws_jointly, uniforms_of_one};
pub(crate) use posterior_only::PosteriorOnly;
pub use space::Space;
pub(crate) use starts::{Drawn, Init, Starts};
pub use support::Support;
pub use unconstrained::Unconstrained;

use crate::conditional::Conditionals;
use crate::error::{Result, ensure};

/// The most variables that a target may have.
pub(crate) const MAX_VARIABLES: usize = 4096;

/// A distribution to sample. Variables are counted from 0.
///
/// Names, supports and a log density are enough for Metropolis and slice sampling. With an exact
/// [`posterior`](Target::posterior), draws get a verdict too.
///
/// ```
#[doc = include_str!("../../examples/own_model.rs")]
/// ```
pub trait Target: Any + Send + Sync {
    /// The names of the variables; by default, those that the exact posterior gives.
    fn names(&self) -> Vec<String> {
        self.posterior().map(Posterior::names).unwrap_or_default()
    }

    /// The supports that cover the variables, in order; by default each is real, or a whole number if the
    /// exact posterior says so.
    fn supports(&self) -> Vec<Support> {
        unbounded(self.names().len(), self.posterior())
    }

    /// The log of the joint density, up to a constant. It is asked only of points in the supports,
    /// and NaN counts as minus infinity.
    fn log_density(&self, x: &[f64]) -> f64;

    /// Writes the gradient of the log density along the variables, and returns whether it can. HMC needs it.
    fn gradient(&self, _x: &[f64], _gradient: &mut [f64]) -> bool {
        false
    }

    /// The exact answers, if they are known. They should share no code with the density or the
    /// conditionals, or one mistake will sit on both sides of the test.
    fn posterior(&self) -> Option<&dyn Posterior> {
        None
    }

    /// The conditionals, if they are known. Direct and rejection updates need them.
    fn conditionals(self: Arc<Self>) -> Option<Box<dyn Conditionals>> {
        None
    }

    /// How a random walk should move, if the target knows better than a short pilot run would.
    ///
    /// # Errors
    /// If no random walk can work.
    fn walk(self: Arc<Self>) -> Result<Option<Walk>> {
        Ok(None)
    }
}

/// Moves a point by a step of standard normals, and returns the log of the move's Jacobian.
///
/// It works in unbounded coordinates, each with a conditional sd of about 1, as [`Space::walk`] does.
pub type Walk = Box<dyn Fn(&mut [f64], &[f64]) -> f64 + Send + Sync>;

impl dyn Target {
    pub(crate) fn as_built_in(&self) -> Option<&BuiltIn> {
        (self as &dyn Any).downcast_ref()
    }

    /// The target, if it is a built-in Gaussian, of which far more is known.
    pub(crate) fn as_gaussian(&self) -> Option<&Gaussian> {
        self.as_built_in()?.model()
    }

    pub(crate) fn space(&self) -> Space {
        self.as_built_in().map_or_else(|| Space::new(self.supports()), |it| it.space.clone())
    }

    /// The log density at a point that may be outside the supports. It is never NaN.
    #[inline]
    pub(crate) fn log_density_if(&self, is_inside: bool, x: &[f64]) -> f64 {
        if is_inside { self.log_density(x).max(f64::NEG_INFINITY) } else { f64::NEG_INFINITY }
    }

    /// Whether it has a density at all.
    pub(crate) fn has_density(&self) -> bool {
        !(self as &dyn Any).is::<PosteriorOnly>()
    }

    /// Checks that the names, the supports and the posterior agree.
    pub(crate) fn validate(&self) -> Result<()> {
        let (mut names, supports) = (self.names(), self.supports());
        let count = names.len();
        ensure!(
            (1..=MAX_VARIABLES).contains(&count),
            "model",
            "has {count} variables, not 1 to {MAX_VARIABLES}"
        );
        supports.iter().try_for_each(|support| support.validate())?;
        let exact = self.posterior().map_or(count, |posterior| posterior.names().len());
        for (what, found) in [("supports cover", Space::new(supports).variables()), ("posterior has", exact)]
        {
            ensure!(found == count, "model", "has {count} names, but its {what} {found} variables");
        }
        names.sort_unstable();
        for pair in names.windows(2) {
            ensure!(pair[0] != pair[1], "model", "has two variables named `{}`", pair[0]);
        }
        Ok(())
    }
}

/// The supports of variables whose ends are not known.
fn unbounded(variables: usize, posterior: Option<&dyn Posterior>) -> Vec<Support> {
    let whole = Support::Integer(f64::NEG_INFINITY, f64::INFINITY);
    (0..variables)
        .map(|i| if posterior.is_some_and(|it| it.is_discrete(i)) { whole } else { Support::Real })
        .collect()
}
