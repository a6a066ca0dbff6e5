//! A target as gradient samplers see it.

use std::sync::Arc;

use super::chart::{AnyDensity, Own};
use super::{Chart, Space, Target};
use crate::error::{Error, Result};
use crate::lanes::{Real, Width, gather, unpack, with_width};
use crate::random::{Purpose, stream};

/// A target's log density and gradient in unconstrained coordinates, with the Jacobian, and the maps both ways.
///
/// Each method takes one point, or any number of them one after another. A built-in target works on several at
/// once, in SIMD lanes, and gives the same bits either way.
///
/// ```
/// use gibbsbench::{Config, Experiment, Unconstrained};
///
/// let experiment = Experiment::new(&Config::built_in("eight-schools")?)?;
/// let target = Unconstrained::new(experiment.target().clone());
/// let (z, mut value, mut gradient) = (vec![0.5; target.dim()], [0.0], vec![0.0; target.dim()]);
/// target.value_and_gradient(&z, &mut value, &mut gradient)?;
/// assert!(value[0].is_finite() && gradient[0] > 0.0);
/// # Ok::<(), gibbsbench::Error>(())
/// ```
#[derive(Clone)]
pub struct Unconstrained {
    pub(crate) space: Space,
    pub(crate) density: Arc<dyn AnyDensity>,
    is_built_in: bool,
    has_gradient: bool,
}

impl Unconstrained {
    /// The coordinates are those of the target's [`Support`](super::Support)s. In the non-centred hierarchical
    /// model, the groups' are their standard scores.
    pub fn new(target: Arc<dyn Target>) -> Self {
        let space = target.space();
        let (mut x, mut slopes) = (vec![f64::NAN; space.variables()], vec![0.0; space.variables()]);
        space.bring_inside(&mut stream(0, 0, Purpose::Pilot), &mut x);
        let has_gradient = space.whole_numbers().next().is_none() && target.gradient(&x, &mut slopes);
        let built_in = target.as_built_in().map(|it| it.density.clone());
        let is_built_in = built_in.is_some();
        let density = built_in.unwrap_or_else(|| Arc::new(Own(target, space.clone())));
        Self { space, density, is_built_in, has_gradient }
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.space.coordinates()
    }

    /// Whether [`Unconstrained::value_and_gradient`] works.
    pub fn has_gradient(&self) -> bool {
        self.has_gradient
    }

    /// The most points that it takes at once.
    pub(crate) fn lanes(&self) -> usize {
        if self.is_built_in { Width::most_lanes() } else { 1 }
    }

    /// Writes the variables at these coordinates.
    ///
    /// # Errors
    /// If the lengths do not fit a whole number of points.
    pub fn constrain(&self, z: &[f64], x: &mut [f64]) -> Result<()> {
        self.evaluate(z, [Some(x), None, None])
    }

    /// Writes the coordinates of these variables. Those of a point outside the supports are NaN.
    ///
    /// # Errors
    /// If the lengths do not fit a whole number of points.
    pub fn unconstrain(&self, x: &[f64], z: &mut [f64]) -> Result<()> {
        let variables = self.space.variables();
        fit("variables", x.len(), self.points(z)?, variables)?;
        for (x, z) in x.chunks(variables).zip(z.chunks_mut(self.dim())) {
            if self.space.contains(x) {
                z.copy_from_slice(&self.space.unconstrain(x))
            } else {
                z.fill(f64::NAN)
            }
        }
        Ok(())
    }

    /// Writes each point's log density, up to a constant. It is never NaN.
    ///
    /// # Errors
    /// If the lengths do not fit a whole number of points.
    pub fn log_density(&self, z: &[f64], values: &mut [f64]) -> Result<()> {
        self.evaluate(z, [None, Some(values), None])
    }

    /// Writes each point's log density and its gradient.
    ///
    /// # Errors
    /// If the target has no gradient, or the lengths do not fit a whole number of points.
    pub fn value_and_gradient(&self, z: &[f64], values: &mut [f64], gradients: &mut [f64]) -> Result<()> {
        if !self.has_gradient {
            return Err(Error::Input("this target has no gradient".into()));
        }
        self.evaluate(z, [None, Some(values), Some(gradients)])
    }

    fn points(&self, z: &[f64]) -> Result<usize> {
        let points = z.len().div_ceil(self.dim().max(1));
        fit("coordinates", z.len(), points, self.dim()).map(|()| points)
    }

    fn evaluate(&self, z: &[f64], wanted: Wanted) -> Result<()> {
        let points = self.points(z)?;
        let shapes = [("variables", self.space.variables()), ("values", 1), ("gradients", self.dim())];
        for (out, (what, each)) in wanted.iter().zip(shapes) {
            out.as_ref().map_or(Ok(()), |out| fit(what, out.len(), points, each))?;
        }
        with_width!(points.min(self.lanes()), |zero| {
            evaluate(Chart::new(zero, &self.space, &*self.density), self.dim(), z, wanted);
        });
        Ok(())
    }
}

/// Where the variables, the log densities and the gradients go, if they are wanted.
type Wanted<'a> = [Option<&'a mut [f64]>; 3];

fn fit(what: &str, length: usize, points: usize, each: usize) -> Result<()> {
    let cause =
        || Error::Input(format!("expected {each} {what} for each of {points} points, and got {length}"));
    (length == points * each).then_some(()).ok_or_else(cause)
}

fn evaluate<R: Real>(mut chart: Chart<R>, dim: usize, z: &[f64], [mut x, mut values, mut gradients]: Wanted) {
    let mut gradient = vec![chart.x[0]; dim];
    for (group, z) in z.chunks(dim.max(1) * R::LANES).enumerate() {
        crate::system::cancel::checkpoint();
        let rows = z.len() / dim;
        let z = gather(chart.x[0], rows, dim, |row, k| z[row * dim + k]);
        let scatter = |columns: &[R], out: &mut [f64]| {
            let out = &mut out[group * R::LANES * columns.len()..][..rows * columns.len()];
            for (k, &column) in columns.iter().enumerate() {
                out[k..].iter_mut().step_by(columns.len()).zip(unpack(column)).for_each(|(out, x)| *out = x);
            }
        };
        if let Some(x) = &mut x {
            chart.constrain(&z);
            scatter(&chart.x, x);
        }
        if let Some(values) = &mut values {
            scatter(&[chart.log_density(&z)], values);
        }
        if let Some(gradients) = &mut gradients {
            chart.gradient(&z, &mut gradient);
            scatter(&gradient, gradients);
        }
    }
}
