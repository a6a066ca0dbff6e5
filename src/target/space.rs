//! The supports of all of a target's variables, and the maps between a point and its coordinates.

use std::ops::Range;

use super::{Support, Target, Walk};
use crate::lanes::{Real, ln};
use crate::random::{ChainRng, uniform};

/// The supports of all of a target's variables.
#[derive(Clone, Debug)]
pub struct Space {
    /// Each support, with the places of its variables and of its coordinates.
    pub(crate) parts: Vec<(Support, Range<usize>, Range<usize>)>,
    /// A location and a scale, about which the variables after the scale are standardised.
    standardised: Option<(usize, usize)>,
}

impl Space {
    /// The space of these supports, in order.
    pub fn new(supports: impl IntoIterator<Item = Support>) -> Self {
        let (mut x, mut z) = (0..0, 0..0);
        let part = |support: Support| {
            (x, z) = (x.end..x.end + support.variables(), z.end..z.end + support.coordinates());
            (support, x.clone(), z.clone())
        };
        Self { parts: supports.into_iter().map(part).collect(), standardised: None }
    }

    /// Gives each variable after `scale` the coordinate `(x - location) / scale`. They must be real and, given
    /// the location and the scale, have a normal prior.
    pub(crate) fn non_centred(self, location: usize, scale: usize) -> Self {
        Self { standardised: Some((location, scale)), ..self }
    }

    /// Whether each variable is its own coordinate.
    pub(crate) fn is_plain(&self) -> bool {
        self.standardised.is_none() && self.parts.iter().all(|part| part.0 == Support::Real)
    }

    /// The coordinates of whole numbers.
    pub(crate) fn whole_numbers(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().filter(|part| matches!(part.0, Support::Integer(..))).map(|(_, _, z)| z.start)
    }

    /// The number of variables.
    pub fn variables(&self) -> usize {
        self.parts.last().map_or(0, |(_, x, _)| x.end)
    }

    /// The number of unconstrained coordinates.
    pub fn coordinates(&self) -> usize {
        self.parts.last().map_or(0, |(_, _, z)| z.end)
    }

    /// The support that covers a variable.
    pub fn support(&self, variable: usize) -> Support {
        self.parts[self.parts.partition_point(|(_, x, _)| x.end <= variable)].0
    }

    /// Whether a point is in it.
    pub fn contains(&self, point: &[f64]) -> bool {
        self.parts.iter().all(|(support, x, _)| support.contains(&point[x.clone()]))
    }

    /// A target's log density; minus infinity outside this space.
    #[inline]
    pub(crate) fn log_density(&self, target: &dyn Target, point: &[f64]) -> f64 {
        target.log_density_if(self.contains(point), point)
    }

    /// Tries random points near the origin, and returns whether one had a finite log density.
    pub(crate) fn find_start(&self, target: &dyn Target, rng: &mut ChainRng, point: &mut [f64]) -> bool {
        (0..100).any(|_| {
            point.fill(f64::NAN);
            self.bring_inside(rng, point);
            self.log_density(target, point).is_finite()
        })
    }

    /// Gives random coordinates from -2 to 2 to each support whose variables are outside it.
    pub(crate) fn bring_inside(&self, rng: &mut ChainRng, point: &mut [f64]) {
        for (support, x, z) in &self.parts {
            let x = &mut point[x.clone()];
            if !support.contains(x) {
                support.constrain(&Vec::from_iter(z.clone().map(|_| 4.0 * uniform(rng) - 2.0)), x);
                // A range of whole numbers may lie anywhere.
                if let Support::Integer(low, high) = *support {
                    x[0] = x[0].clamp(low, high);
                }
            }
        }
    }

    /// Writes the point at these coordinates, and returns the log of the Jacobian.
    pub fn constrain(&self, coordinates: &[f64], point: &mut [f64]) -> f64 {
        self.place(coordinates, point)
    }

    /// [`Space::constrain`], in lanes.
    #[inline(always)]
    pub(super) fn place<R: Real>(&self, coordinates: &[R], point: &mut [R]) -> R {
        let mut log_jacobian = coordinates[0].like(0.0);
        for (support, x, z) in &self.parts {
            match support {
                Support::Real => point[x.start] = coordinates[z.start],
                _ => log_jacobian += support.place(&coordinates[z.clone()], &mut point[x.clone()]),
            }
        }
        if let Some((location, scale)) = self.standardised {
            let (shared, members) = point.split_at_mut(scale + 1);
            let (location, scale, per_scale) = (shared[location], shared[scale], shared[scale].recip());
            log_jacobian += ln(scale) * members.len() as f64;
            for x in members {
                let score = std::mem::replace(x, location + scale * *x);
                // Beside a large location the score is rounded away. This puts it back in the prior.
                log_jacobian += (((*x - location) * per_scale).square() - score.square()) * 0.5;
            }
        }
        log_jacobian
    }

    /// Writes the gradient in the coordinates, with the Jacobian's. It uses up the `slopes` along the variables.
    #[inline(always)]
    pub(super) fn pull_back<R: Real>(
        &self,
        coordinates: &[R],
        point: &[R],
        slopes: &mut [R],
        gradient: &mut [R],
    ) {
        if let Some((location, scale)) = self.standardised {
            let (shared, members) = slopes.split_at_mut(scale + 1);
            let scores = &coordinates[coordinates.len() - members.len()..];
            let per_scale = point[scale].recip();
            shared[scale] += per_scale * members.len() as f64;
            for ((slope, &score), &x) in members.iter_mut().zip(scores).zip(&point[scale + 1..]) {
                let rounded = (x - point[location]) * per_scale;
                shared[location] += *slope;
                shared[scale] += *slope * score - rounded * (rounded - score) * per_scale;
                *slope = *slope * point[scale] + (rounded - score);
            }
        }
        for (support, x, z) in &self.parts {
            let (x, z) = (x.clone(), z.clone());
            match support {
                Support::Real => gradient[z.start] = slopes[x.start],
                _ => support.pull_back(
                    &coordinates[z.clone()],
                    &point[x.clone()],
                    &slopes[x],
                    &mut gradient[z],
                ),
            }
        }
    }

    /// The coordinates of a point.
    pub fn unconstrain(&self, point: &[f64]) -> Vec<f64> {
        let mut point = point.to_vec();
        if let Some((location, scale)) = self.standardised {
            let (shared, members) = point.split_at_mut(scale + 1);
            members.iter_mut().for_each(|x| *x = (*x - shared[location]) / shared[scale]);
        }
        self.parts.iter().flat_map(|(support, x, _)| support.unconstrain(&point[x.clone()])).collect()
    }

    /// The random walk in coordinates whose conditional sds are about `scales`.
    pub fn walk(self, scales: Vec<f64>) -> Walk {
        Box::new(move |point, step| {
            let scaled = |k: usize| step[k] * scales[k];
            let shift = |(support, x, z): (Support, Range<usize>, Range<usize>)| match z.len() {
                1 => support.shift(&mut point[x], &[scaled(z.start)]),
                _ => support.shift(&mut point[x], &Vec::from_iter(z.map(scaled))),
            };
            self.parts.iter().cloned().map(shift).sum()
        })
    }
}
