//! A built-in target, whose formulas are written once for one chain or many.

use std::any::Any;
use std::sync::Arc;

use super::chart::{AnyDensity, Density};
use super::{Posterior, Space, Support, Target};
use crate::conditional::{Conditionals, InLanes};
use crate::error::Result;
use crate::lanes::{Real, compiled};

/// [`Target`], for a chain in each lane. Mark the generic methods, and all that they call, `#[inline(always)]`.
pub(crate) trait Model: Any + Send + Sync {
    /// The exact answers, which name the variables and share no code with the rest.
    fn posterior(&self) -> &dyn Posterior;

    /// The supports; by default every variable is real.
    fn space(&self) -> Space {
        Space::new(vec![Support::Real; self.posterior().names().len()])
    }

    /// The log density, up to a constant. Rounding may put `x` on the edge of a support, and whatever is not
    /// finite counts as minus infinity.
    fn log_density<R: Real>(&self, x: &[R]) -> R;

    /// Writes its gradient. A model with a whole number among its variables is never asked.
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]);

    fn conditionals(self: Arc<Self>) -> InLanes;

    /// How a sampler that moves all coordinates at once should begin, if that is known without a pilot run.
    ///
    /// # Errors
    /// If no such sampler can work.
    fn steps(&self) -> Result<Option<Steps>> {
        Ok(None)
    }

    fn into_target(self) -> Arc<dyn Target>
    where
        Self: Sized,
    {
        let model = Arc::new(self);
        Arc::new(BuiltIn { space: model.space(), density: model.clone(), model })
    }
}

/// The sizes of moves in the unconstrained coordinates.
pub(crate) struct Steps {
    /// About each coordinate's sd given the others.
    pub sds: Vec<f64>,
    /// As many directions, each about one conditional sd long, as pairs of a coordinate and a change.
    pub directions: Vec<Vec<(usize, f64)>>,
}

impl Steps {
    pub fn along_coordinates(sds: impl IntoIterator<Item = f64>) -> Self {
        let sds = Vec::from_iter(sds);
        Self { directions: sds.iter().copied().enumerate().map(|step| vec![step]).collect(), sds }
    }
}

impl<R: Real, M: Model> Density<R> for M {
    fn log_density(&self, x: &[R]) -> R {
        compiled!(x[0], Model::log_density(self, x))
    }

    fn gradient(&self, x: &[R], slopes: &mut [R]) {
        compiled!(x[0], Model::gradient(self, x, slopes));
    }
}

impl<M: Model> AnyDensity for M {}

/// The rest of a [`Model`], behind a pointer.
trait AnyModel: Any + Send + Sync {
    fn exact(&self) -> &dyn Posterior;
    fn sweep(self: Arc<Self>) -> InLanes;
    fn first_steps(&self) -> Result<Option<Steps>>;
}

impl<M: Model> AnyModel for M {
    fn exact(&self) -> &dyn Posterior {
        self.posterior()
    }

    fn sweep(self: Arc<Self>) -> InLanes {
        self.conditionals()
    }

    fn first_steps(&self) -> Result<Option<Steps>> {
        self.steps()
    }
}

/// A [`Model`] as a [`Target`]. The samplers know this type, and run it in lanes.
pub(crate) struct BuiltIn {
    model: Arc<dyn AnyModel>,
    pub(super) density: Arc<dyn AnyDensity>,
    pub(super) space: Space,
}

impl BuiltIn {
    /// The model, if it is of this type.
    pub fn model<M: Model>(&self) -> Option<&M> {
        (&*self.model as &dyn Any).downcast_ref()
    }

    pub fn steps(&self) -> Result<Option<Steps>> {
        self.model.first_steps()
    }
}

impl Target for BuiltIn {
    fn supports(&self) -> Vec<Support> {
        self.space.parts.iter().map(|part| part.0).collect()
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        Density::log_density(&*self.density, x)
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> bool {
        let is_smooth = self.space.whole_numbers().next().is_none();
        if is_smooth {
            Density::gradient(&*self.density, x, gradient);
        }
        is_smooth
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self.model.exact())
    }

    fn conditionals(self: Arc<Self>) -> Option<Box<dyn Conditionals>> {
        Some(self.model.clone().sweep().into_conditionals())
    }
}
