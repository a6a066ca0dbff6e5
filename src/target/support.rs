//! The sets that variables live in, and their maps to and from unconstrained coordinates.

use std::ops::Range;

use libm::{exp, log, log1p};

use super::{MAX_VARIABLES, Target, Walk};
use crate::error::{Result, ensure};
use crate::random::{ChainRng, uniform};

/// The set that one variable, or several neighbours, live in.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Support {
    /// Any number.
    Real,
    /// Above 0. Its coordinate is the log.
    Positive,
    /// Between two ends, either of which may be infinite. Its coordinate is a logit or a log.
    Interval(f64, f64),
    /// A whole number between two ends, which are included. Its coordinate is rounded.
    Integer(f64, f64),
    /// So many positive variables that sum to 1. Their coordinates are the logs of their ratios to the last.
    Simplex(usize),
    /// The entries above the diagonal of a correlation matrix of this size, by rows. Their coordinates are
    /// the inverse hyperbolic tangents of partial correlations (Lewandowski, Kurowicka and Joe 2009).
    Correlation(usize),
}

impl Support {
    pub(super) fn validate(self) -> Result<()> {
        let (is_valid, need) = match self {
            Self::Real | Self::Positive => return Ok(()),
            Self::Interval(low, high) => (low < high, "a lower end that is below its upper end"),
            Self::Integer(low, high) => (
                low < high && [low, high] == [low.round(), high.round()],
                "whole ends, the lower below the upper",
            ),
            Self::Simplex(size) | Self::Correlation(size) => {
                ((2..=MAX_VARIABLES).contains(&size), "a size from 2 to 4096")
            }
        };
        ensure!(is_valid, "model", "the support {self:?} needs {need}");
        Ok(())
    }

    /// The number of variables that it covers.
    pub fn variables(self) -> usize {
        match self {
            Self::Simplex(size) => size,
            Self::Correlation(size) => size * size.saturating_sub(1) / 2,
            _ => 1,
        }
    }

    /// The number of its unconstrained coordinates.
    pub fn coordinates(self) -> usize {
        self.variables().saturating_sub(usize::from(matches!(self, Self::Simplex(_))))
    }

    /// The ends of each variable's range.
    pub fn bounds(self) -> (f64, f64) {
        match self {
            Self::Real => (f64::NEG_INFINITY, f64::INFINITY),
            Self::Positive => (0.0, f64::INFINITY),
            Self::Interval(low, high) | Self::Integer(low, high) => (low, high),
            Self::Simplex(_) => (0.0, 1.0),
            Self::Correlation(_) => (-1.0, 1.0),
        }
    }

    /// Whether these values of its variables are in it.
    #[inline]
    pub fn contains(self, x: &[f64]) -> bool {
        let (low, high) = self.bounds();
        match self {
            Self::Integer(..) => (low..=high).contains(&x[0]) && x[0].fract() == 0.0,
            _ if !x.iter().all(|&x| low < x && x < high) => false,
            Self::Simplex(_) => (x.iter().sum::<f64>() - 1.0).abs() < 1e-8,
            Self::Correlation(_) => self.unconstrain(x).iter().all(|z| z.is_finite()),
            _ => true,
        }
    }

    /// Writes the variables at coordinates `z`, and returns the log of the Jacobian.
    pub fn constrain(self, z: &[f64], x: &mut [f64]) -> f64 {
        let log_jacobian;
        (x[0], log_jacobian) = match (self, self.bounds()) {
            (Self::Integer(..), _) => (z[0].round(), 0.0),
            (Self::Simplex(_), _) => {
                let peak = z.iter().copied().fold(0.0, f64::max);
                let log_total = peak + log(z.iter().chain(&[0.0]).map(|z| exp(z - peak)).sum());
                x.iter_mut().zip(z.iter().chain(&[0.0])).for_each(|(x, z)| *x = exp(z - log_total));
                return z.iter().sum::<f64>() - x.len() as f64 * log_total;
            }
            (Self::Correlation(size), _) => {
                return vine(size, |k, known, range| {
                    let partial = libm::tanh(z[k]);
                    x[k] = known + range * partial;
                    partial
                });
            }
            (_, (f64::NEG_INFINITY, f64::INFINITY)) => (z[0], 0.0),
            (_, (low, f64::INFINITY)) => (low + exp(z[0]), z[0]),
            (_, (f64::NEG_INFINITY, high)) => (high - exp(z[0]), z[0]),
            (_, (low, high)) => {
                let (width, size) = (high - low, z[0].abs());
                let gap = width / (1.0 + exp(size));
                (if z[0] < 0.0 { low + gap } else { high - gap }, log(width) - size - 2.0 * log1p(exp(-size)))
            }
        };
        log_jacobian
    }

    /// The coordinates of these values of its variables.
    pub fn unconstrain(self, x: &[f64]) -> Vec<f64> {
        match self {
            Self::Simplex(size) => x[..size - 1].iter().map(|share| log(share / x[size - 1])).collect(),
            Self::Correlation(size) => {
                let mut z = x.to_vec();
                vine(size, |k, known, range| {
                    let partial = (x[k] - known) / range;
                    z[k] = libm::atanh(partial);
                    partial
                });
                z
            }
            _ => vec![self.coordinate(x[0])],
        }
    }

    /// The coordinate of a support of one variable.
    fn coordinate(self, x: f64) -> f64 {
        match (self, self.bounds()) {
            (Self::Integer(..), _) | (_, (f64::NEG_INFINITY, f64::INFINITY)) => x,
            (_, (low, f64::INFINITY)) => log(x - low),
            (_, (f64::NEG_INFINITY, high)) => log(high - x),
            (_, (low, high)) => log((x - low) / (high - x)),
        }
    }

    /// Moves its variables by a step in their coordinates, and returns the log of the ratio of the Jacobians.
    #[inline]
    pub fn shift(self, x: &mut [f64], step: &[f64]) -> f64 {
        let (old, log_ratio) = (x[0], step[0]);
        match self {
            Self::Real => x[0] += step[0],
            Self::Integer(..) => x[0] += step[0].round(),
            Self::Positive => {
                x[0] *= exp(log_ratio);
                return log_ratio;
            }
            Self::Interval(low, high) if (high - low).is_finite() => {
                self.constrain(&[self.coordinate(old) + step[0]], x);
                return log((x[0] - low) * (high - x[0]) / ((old - low) * (high - old)));
            }
            _ => {
                let mut z = self.unconstrain(x);
                let before = self.constrain(&z, x);
                z.iter_mut().zip(step).for_each(|(z, step)| *z += step);
                return self.constrain(&z, x) - before;
            }
        }
        0.0
    }
}

/// Builds a correlation matrix's Cholesky factor, entry by entry, and returns the log of the Jacobian.
///
/// Given the entries before it, entry `k` lies within `range` of `known`. `partial` says where, from -1 to 1.
fn vine(size: usize, mut partial: impl FnMut(usize, f64, f64) -> f64) -> f64 {
    let (mut factor, mut unexplained) = (vec![Vec::new(); size], vec![1.0f64; size]);
    let entries = (0..size).flat_map(|i| (i + 1..size).map(move |j| (i, j))).enumerate();
    let mut add = |(k, (i, j)): (usize, (usize, usize))| {
        let known = factor[i].iter().zip(&factor[j]).map(|(a, b): (&f64, &f64)| a * b).sum();
        let range = (unexplained[i] * unexplained[j]).sqrt();
        let partial = partial(k, known, range);
        factor[j].push(partial * unexplained[j].sqrt());
        unexplained[j] *= 1.0 - partial * partial;
        log(range * (1.0 - partial * partial))
    };
    entries.map(&mut add).sum()
}

/// The supports of all of a target's variables.
#[derive(Clone, Debug)]
pub struct Space {
    /// Each support, with the places of its variables and of its coordinates.
    pub(crate) parts: Vec<(Support, Range<usize>, Range<usize>)>,
}

impl Space {
    /// The space of these supports, in order.
    pub fn new(supports: impl IntoIterator<Item = Support>) -> Self {
        let (mut x, mut z) = (0..0, 0..0);
        let part = |support: Support| {
            (x, z) = (x.end..x.end + support.variables(), z.end..z.end + support.coordinates());
            (support, x.clone(), z.clone())
        };
        Self { parts: supports.into_iter().map(part).collect() }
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
        let parts = self.parts.iter().cloned();
        parts.map(|(support, x, z)| support.constrain(&coordinates[z], &mut point[x])).sum()
    }

    /// The coordinates of a point.
    pub fn unconstrain(&self, point: &[f64]) -> Vec<f64> {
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

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;
    use crate::random::{Purpose, normal, stream};

    #[test]
    fn maps_are_inverse_and_jacobians_match_finite_differences() {
        use Support::{Correlation, Interval, Positive, Real, Simplex};
        let half_lines = [Interval(2.0, f64::INFINITY), Interval(f64::NEG_INFINITY, -1.0)];
        let supports =
            [Real, Positive, Interval(-3.0, 5.0), Simplex(2), Simplex(5), Correlation(2), Correlation(5)];
        let rng = &mut stream(1, 0, Purpose::Data);
        for support in supports.into_iter().chain(half_lines).cycle().take(90) {
            let (dim, mut x) = (support.coordinates(), vec![0.0; support.variables()]);
            let [z, step] = [(); 2].map(|()| Vec::from_iter((0..dim).map(|_| 0.7 * normal(rng))));
            let log_jacobian = support.constrain(&z, &mut x);
            assert!(support.contains(&x), "{support:?}");
            assert!(support.unconstrain(&x).iter().zip(&z).all(|(a, b)| (a - b).abs() < 1e-9), "{support:?}");

            let at = |k: usize, change: f64| {
                let (mut z, mut x) = (z.clone(), x.clone());
                z[k] += change;
                support.constrain(&z, &mut x);
                x
            };
            let slopes = DMatrix::from_fn(dim, dim, |i, k| (at(k, 1e-6)[i] - at(k, -1e-6)[i]) / 2e-6);
            assert!((log(slopes.determinant().abs()) - log_jacobian).abs() < 1e-6, "{support:?}");

            let (moved, mut there) =
                (Vec::from_iter(z.iter().zip(&step).map(|(z, step)| z + step)), x.clone());
            let log_ratio = support.constrain(&moved, &mut there) - log_jacobian;
            assert!((support.shift(&mut x, &step) - log_ratio).abs() < 1e-8, "{support:?}");
            assert!(x.iter().zip(there).all(|(a, b)| (a - b).abs() < 1e-9), "{support:?}");
        }
        assert!(!Correlation(3).contains(&[0.9, 0.9, -0.9]) && !Simplex(2).contains(&[0.5, 0.6]));
    }
}
