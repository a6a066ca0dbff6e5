//! The sets that variables live in, and their maps to and from unconstrained coordinates.

use libm::log;

use super::{MAX_VARIABLES, correlation};
use crate::error::{Result, ensure};
use crate::lanes::{Real, exp, ln, select};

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
            // A share rounds to 1 while the others are still far from underflow.
            Self::Simplex(_) => x.iter().all(|&x| x > 0.0) && (x.iter().sum::<f64>() - 1.0).abs() < 1e-8,
            _ if !x.iter().all(|&x| low < x && x < high) => false,
            Self::Correlation(_) => self.unconstrain(x).iter().all(|z| z.is_finite()),
            _ => true,
        }
    }

    /// Writes the variables at coordinates `z`, and returns the log of the Jacobian.
    pub fn constrain(self, z: &[f64], x: &mut [f64]) -> f64 {
        self.place(z, x)
    }

    /// [`Support::constrain`], in lanes. A whole number beyond its ends has a Jacobian of 0.
    #[inline(always)]
    pub(super) fn place<R: Real>(self, z: &[R], x: &mut [R]) -> R {
        let t = z[0];
        let log_jacobian;
        (x[0], log_jacobian) = match (self, self.bounds()) {
            (Self::Integer(low, high), _) => {
                let whole = t.nearest();
                (whole, t.like(0.0).only_if(whole.ge(low) & whole.le(high), f64::NEG_INFINITY))
            }
            (Self::Simplex(size), _) => {
                let (mut peak, mut sum) = (t.like(0.0), t.like(0.0));
                for &z in z {
                    (peak, sum) = (peak.at_least(z), sum + z);
                }
                x[size - 1] = exp(-peak);
                let mut total = x[size - 1];
                for (x, &z) in x.iter_mut().zip(z) {
                    *x = exp(z - peak);
                    total += *x;
                }
                for x in x {
                    *x = *x / total;
                }
                return sum - (peak + ln(total)) * size as f64;
            }
            (Self::Correlation(size), _) => return correlation::place(size, z, x),
            (_, (f64::NEG_INFINITY, f64::INFINITY)) => (t, t.like(0.0)),
            (_, (low, f64::INFINITY)) => (exp(t) + low, t),
            (_, (f64::NEG_INFINITY, high)) => (-exp(t) + high, t),
            (_, (low, high)) => {
                let odds = exp(-t.abs());
                let gap = odds / (odds + 1.0) * (high - low);
                (select(t.lt(0.0), gap + low, -gap + high), ln(gap / (odds + 1.0)))
            }
        };
        log_jacobian
    }

    /// Writes the gradient in the coordinates, with the Jacobian's, from the `slopes` along the variables.
    #[inline(always)]
    pub(super) fn pull_back<R: Real>(self, z: &[R], x: &[R], slopes: &[R], gradient: &mut [R]) {
        let (t, slope) = (z[0], slopes[0]);
        gradient[0] = match (self, self.bounds()) {
            (Self::Simplex(size), _) => {
                let mut total = t.like(size as f64);
                for (&x, &slope) in x.iter().zip(slopes) {
                    total += x * slope;
                }
                for ((gradient, &x), &slope) in gradient.iter_mut().zip(x).zip(slopes) {
                    *gradient = x * (slope - total) + 1.0;
                }
                return;
            }
            (Self::Correlation(size), _) => return correlation::pull_back(size, z, slopes, gradient),
            (Self::Integer(..), _) => t.like(f64::NAN),
            (_, (f64::NEG_INFINITY, f64::INFINITY)) => slope,
            (_, (end, f64::INFINITY) | (f64::NEG_INFINITY, end)) => slope * (x[0] - end) + 1.0,
            (_, (low, high)) => {
                let (above, below) = (x[0] - low, -x[0] + high);
                (slope * above * below + below - above) / (high - low)
            }
        };
    }

    /// The coordinates of these values of its variables.
    pub fn unconstrain(self, x: &[f64]) -> Vec<f64> {
        match self {
            Self::Simplex(size) => x[..size - 1].iter().map(|share| log(share / x[size - 1])).collect(),
            Self::Correlation(size) => correlation::coordinates(size, x),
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

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;
    use crate::numeric::linalg::dot;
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

            let (weights, mut gradient) = (Vec::from_iter(x.iter().map(|_| normal(rng))), z.clone());
            support.pull_back(&z, &x, &weights, &mut gradient);
            for (k, claimed) in gradient.iter().enumerate() {
                let [below, above] = [-1e-6, 1e-6].map(|change| {
                    let (mut z, mut x) = (z.clone(), x.clone());
                    z[k] += change;
                    support.constrain(&z, &mut x) + dot(&weights, &x)
                });
                assert!(((above - below) / 2e-6 - claimed).abs() < 1e-6, "{support:?}");
            }

            let (moved, mut there) =
                (Vec::from_iter(z.iter().zip(&step).map(|(z, step)| z + step)), x.clone());
            let log_ratio = support.constrain(&moved, &mut there) - log_jacobian;
            assert!((support.shift(&mut x, &step) - log_ratio).abs() < 1e-8, "{support:?}");
            assert!(x.iter().zip(there).all(|(a, b)| (a - b).abs() < 1e-9), "{support:?}");
        }
        assert!(!Correlation(3).contains(&[0.9, 0.9, -0.9]) && !Simplex(2).contains(&[0.5, 0.6]));
        assert!(Simplex(2).contains(&[1.0, 1e-40]) && !Simplex(2).contains(&[1.0, 0.0]));
    }
}
