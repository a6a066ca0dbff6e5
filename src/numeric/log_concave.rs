//! A log-concave distribution of up to three variables that is known only by its density.
//!
//! Each marginal is a nested integral, and so is as accurate beside a wall as elsewhere. Conditional CDFs come
//! from a table of conditional quantiles, and draws from rejection, which needs neither.

use std::array::from_fn;

use libm::{exp, log};
use nalgebra::Matrix3;
use rayon::prelude::*;

use super::normal;
use super::tails::Tails;
use super::unimodal::{Accuracy, Guess, Unimodal, log_integral};
use crate::system::cancel::checkpoint;

/// The most variables. A point always has so many, of which the last may be 0 and unused.
pub(crate) const MOST: usize = 3;
pub(crate) type Point = [f64; MOST];

const MARGINAL: Accuracy = Accuracy { depth: 52.0, tolerance: 1e-5 };
const INNER: Accuracy = Accuracy { depth: 20.0, tolerance: 1e-5 };
const CONDITIONAL: Accuracy = Accuracy { depth: 24.0, tolerance: 1e-4 };

/// The largest normal score in the table of quantiles, beyond which lies 1e-9.
const REACH: f64 = 6.0;

/// The steps between its scores, of which the first that gives CDFs within this error is taken, or the last.
const STEPS: [f64; 3] = [0.5, 0.25, 0.125];
const CDF_ERROR: f64 = 2e-4;

/// The log of a density, up to a constant.
pub(crate) trait LogDensity: Sync {
    fn at(&self, point: &Point) -> f64;
}

/// Coordinates `w` in which a point is `origin + factor w`.
#[derive(Clone)]
struct Frame {
    origin: Point,
    factor: Matrix3<f64>,
}

impl Frame {
    /// Coordinates that have no correlation, and of which the first is one variable alone.
    fn new(origin: Point, mut covariance: Matrix3<f64>, first: usize) -> Option<Self> {
        covariance.swap_rows(0, first);
        covariance.swap_columns(0, first);
        let mut factor = covariance.cholesky()?.unpack();
        factor.swap_rows(0, first);
        Some(Self { origin, factor })
    }

    #[inline]
    fn point(&self, w: &Point) -> Point {
        let columns = &self.factor.data.0;
        from_fn(|i| self.origin[i] + (columns[0][i] * w[0] + columns[1][i] * w[1] + columns[2][i] * w[2]))
    }

    /// The inverse of [`Frame::point`], if the variables are in their own order.
    fn coordinates(&self, x: &Point) -> Point {
        let (mut w, columns) = ([0.0; MOST], &self.factor.data.0);
        for i in 0..MOST {
            w[i] =
                (x[i] - self.origin[i] - (0..i).map(|j| columns[j][i] * w[j]).sum::<f64>()) / columns[i][i];
        }
        w
    }
}

/// A density, in the coordinates of a frame.
struct Framed<'a, F> {
    density: &'a F,
    frame: Frame,
    dim: usize,
}

impl<F: LogDensity> Framed<'_, F> {
    /// The log density of the first `given` coordinates. There is a guess for each of the others.
    fn marginal(&self, mut w: Point, given: usize, guesses: &mut [Guess]) -> f64 {
        let Some((guess, rest)) = guesses.split_first_mut() else {
            return self.density.at(&self.frame.point(&w));
        };
        checkpoint();
        let along = |t| {
            w[given] = t;
            self.marginal(w, given + 1, rest)
        };
        log_integral(along, guess, INNER)
    }

    /// The distribution of coordinate `k`, given those before it.
    fn conditional(&self, mut w: Point, k: usize, accuracy: Accuracy) -> Option<Unimodal> {
        let guesses = &mut [Guess::STANDARD; MOST][k + 1..self.dim];
        let along = |t| {
            w[k] = t;
            self.marginal(w, k + 1, guesses)
        };
        Unimodal::new(along, Guess::STANDARD, accuracy)
    }

    /// The coarsest table of quantiles that gives conditional CDFs closely, at points between its own.
    fn quantiles(&self, first: &Unimodal) -> Option<Quantiles> {
        let probe = |n: usize| {
            let u: Point =
                [0.819_172_5, 0.671_043_6, 0.549_700_5].map(|step| (0.5 + step * n as f64).fract());
            let mut w = [first.locate(Tails::at(u[0])), 0.0, 0.0];
            for k in 1..self.dim {
                w[k] = self.conditional(w, k, CONDITIONAL)?.locate(Tails::at(u[k]));
            }
            Some((w, u))
        };
        let probes: Vec<(Point, Point)> = (1..17).into_par_iter().map(probe).collect::<Option<_>>()?;
        let mut found = None;
        for step in STEPS {
            let table = found.insert(Quantiles::new(self, first, step)?);
            let is_close = |(w, u): &(Point, Point)| {
                (table.scores(w).iter().zip(u).take(self.dim))
                    .all(|(z, u)| (normal::cdf(*z) - u).abs() < CDF_ERROR)
            };
            if probes.iter().all(is_close) {
                break;
            }
        }
        found
    }
}

/// Each coordinate on a grid of its own normal score and those of the coordinates before it: the map of Knothe (1957).
/// It is smooth even where the density has walls.
struct Quantiles {
    step: f64,
    /// The scores on each side of the grid.
    side: usize,
    /// For each coordinate, a row of quantiles for each point of the grid before it.
    levels: Vec<Vec<f64>>,
    /// Each whole point of the grid, with its weight in the trapezoid rule.
    points: Vec<(f64, Point)>,
}

impl Quantiles {
    fn new<F: LogDensity>(density: &Framed<F>, first: &Unimodal, step: f64) -> Option<Self> {
        let side = (2.0 * REACH / step) as usize + 1;
        let scores = Vec::from_iter((0..side).map(|j| j as f64 * step - REACH));
        let grid = Vec::from_iter(scores.iter().map(|&z| (step * normal::density(z), Tails::normal(z))));
        let row = |table: &Unimodal| Vec::from_iter(grid.iter().map(|(_, tails)| table.locate(*tails)));
        let (mut levels, mut points) = (Vec::new(), vec![(1.0, [0.0; MOST])]);
        for k in 0..density.dim {
            let given = |(_, w): &(f64, Point)| match k {
                0 => Some(row(first)),
                _ => Some(row(&density.conditional(*w, k, CONDITIONAL)?)),
            };
            let level = points.par_iter().map(given).collect::<Option<Vec<_>>>()?.concat();
            let extend = |(n, &quantile): (usize, &f64)| {
                let (weight, mut w) = points[n / side];
                w[k] = quantile;
                (weight * grid[n % side].0, w)
            };
            points = level.iter().enumerate().map(extend).collect();
            levels.push(level);
        }
        Some(Self { step, side, levels, points })
    }

    /// The normal score of each coordinate given those before it, by cubic interpolation.
    fn scores(&self, w: &Point) -> Point {
        let cubic = |t: f64| {
            let [a, b, c, d] = [t, t - 1.0, t - 2.0, t - 3.0];
            [b * c * d / -6.0, a * c * d / 2.0, a * b * d / -2.0, a * b * c / 6.0]
        };
        // The rows about the scores so far, and their weights.
        let (mut rows, mut count, mut scores) = ([(0, 1.0); 16], 1, [0.0; MOST]);
        for (k, level) in self.levels.iter().enumerate() {
            let at =
                |j: usize| rows[..count].iter().map(|(row, weight)| weight * level[row + j]).sum::<f64>();
            let (mut low, mut high) = (0, self.side - 1);
            while low + 1 < high {
                let middle = low.midpoint(high);
                if at(middle) < w[k] { low = middle } else { high = middle }
            }
            let first = low.saturating_sub(1).min(self.side - 4);
            let gaps: [f64; 4] = from_fn(|j| at(first + j) - w[k]);
            let (start, rise) = ((low - first) as f64, gaps[high - first] - gaps[low - first]);
            let improve = |t: f64, _| {
                let gap: f64 = cubic(t).iter().zip(gaps).map(|(weight, gap)| weight * gap).sum();
                (t - gap / rise).max(start).min(start + 1.0)
            };
            let t = (0..5).fold(start, improve);
            scores[k] = (first as f64 + t) * self.step - REACH;
            if k + 1 < self.levels.len() {
                let weights = cubic(t);
                for n in (0..4 * count).rev() {
                    let (row, weight) = rows[n / 4];
                    rows[n] = ((row + first + n % 4) * self.side, weight * weights[n % 4]);
                }
                count *= 4;
            }
        }
        scores
    }
}

/// The marginal distribution of one variable.
pub(crate) struct Margin {
    table: Unimodal,
    origin: f64,
    unit: f64,
    pub mean: f64,
    pub sd: f64,
}

impl Margin {
    pub fn tails(&self, x: f64) -> Tails {
        self.table.tails((x - self.origin) / self.unit)
    }

    pub fn quantile(&self, p: f64) -> f64 {
        self.origin + self.unit * self.table.locate(Tails::at(p))
    }
}

pub(crate) struct LogConcave<F> {
    density: F,
    peak: f64,
    pub margins: Vec<Margin>,
    /// The frame of the quantiles.
    frame: Frame,
    quantiles: Quantiles,
    covariance: Matrix3<f64>,
    /// The frame of the proposals, and the box that they come from.
    standard: Frame,
    bounds: [(f64, f64); MOST],
}

impl<F: LogDensity> LogConcave<F> {
    /// From the mode and the inverse of the curvature there, which for unused variables is the identity.
    /// `None` if the integrals do not converge.
    pub fn new(density: F, dim: usize, mode: Point, spread: Matrix3<f64>) -> Option<Self> {
        let framed = |first| Some(Framed { density: &density, frame: Frame::new(mode, spread, first)?, dim });
        let margin = |i: usize| {
            let (table, unit) = (framed(i)?.conditional([0.0; MOST], 0, MARGINAL)?, spread[(i, i)].sqrt());
            let (mean, sd) = table.moments(|t| unit * t);
            Some(Margin { table, origin: mode[i], unit, mean: mode[i] + mean, sd })
        };
        let margins: Vec<Margin> = (0..dim).into_par_iter().map(margin).collect::<Option<_>>()?;
        let whole = framed(0)?;
        let (mut quantiles, frame) = (whole.quantiles(&margins[0].table)?, whole.frame);

        let points = std::mem::take(&mut quantiles.points);
        let expect =
            |of: &dyn Fn(&Point) -> f64| points.iter().map(|(weight, w)| weight * of(w)).sum::<f64>();
        let mean: Point = from_fn(|i| expect(&|w| w[i]));
        let inner = Matrix3::from_fn(|i, j| match i.max(j) < dim {
            true => expect(&|w| (w[i] - mean[i]) * (w[j] - mean[j])),
            false => f64::from(i == j),
        });
        let standard =
            Frame { origin: frame.point(&mean), factor: frame.factor * inner.cholesky()?.unpack() };
        // The two ways to each sd must agree.
        let covariance = standard.factor * standard.factor.transpose();
        let agrees =
            |(i, margin): (usize, &Margin)| (covariance[(i, i)].sqrt() / margin.sd - 1.0).abs() < 1e-3;
        margins.iter().enumerate().all(agrees).then_some(())?;

        // The grid comes within a few percent of the box's sides. They are then moved out by far more.
        let (peak, mut bounds) = (density.at(&mode), [(0.0f64, 0.0f64); MOST]);
        let least = 1e-5 * points.iter().fold(0.0, |most, (weight, _)| weight.max(most));
        for x in points.iter().filter(|(weight, _)| *weight > least).map(|(_, w)| frame.point(w)) {
            let height = 1.15 * exp((density.at(&x) - peak) / (dim + 2) as f64);
            for (bounds, w) in bounds.iter_mut().zip(standard.coordinates(&x)) {
                *bounds = (bounds.0.min(w * height), bounds.1.max(w * height));
            }
        }
        Some(Self { density, peak, margins, frame, quantiles, covariance, standard, bounds })
    }

    pub fn correlation(&self, a: usize, b: usize) -> f64 {
        let sd = |i: usize| self.covariance[(i, i)].sqrt();
        if a == b { 1.0 } else { self.covariance[(a, b)] / (sd(a) * sd(b)) }
    }

    /// The CDF of each variable given those before it.
    pub fn uniforms(&self, x: &[f64], u: &mut [f64]) {
        let point = from_fn(|i| x.get(i).copied().unwrap_or(0.0));
        u.copy_from_slice(&self.quantiles.scores(&self.frame.coordinates(&point))[..x.len()]);
        normal::cdf_in_place(u);
    }

    /// An exact draw, by the ratio of uniforms with the power 1/2 (Wakefield, Gelfand and Smith 1991).
    pub fn draw(&self, mut uniform: impl FnMut() -> f64, x: &mut [f64]) {
        loop {
            let (root, mut w) = (uniform().sqrt(), [0.0; MOST]);
            for (w, (low, high)) in w.iter_mut().zip(self.bounds).take(x.len()) {
                *w = (low + (high - low) * uniform()) / root;
            }
            let point = self.standard.point(&w);
            if (x.len() + 2) as f64 * log(root) <= self.density.at(&point) - self.peak {
                return x.copy_from_slice(&point[..x.len()]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl<F: Fn(&Point) -> f64 + Sync> LogDensity for F {
        fn at(&self, point: &Point) -> f64 {
            self(point)
        }
    }

    /// A standard normal behind a wall. Across the wall it is skew normal, with mean `sqrt(2 / pi) delta`.
    #[test]
    fn recovers_skew_normals_however_sharp() {
        for (dim, sharpness) in [(1, 1e4), (2, 1.0), (2, 1e4), (3, 0.0), (3, 300.0)] {
            let size = (1..=dim).map(|i| (i * i) as f64).sum::<f64>().sqrt();
            let across: Point = from_fn(|i| if i < dim { (i + 1) as f64 / size } else { 0.0 });
            let dot = |a: &Point, b: &Point| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            let log_density = |x: &Point| normal::log_cdf(sharpness * dot(x, &across)) - 0.5 * dot(x, x);
            let along = |k: i32| across.map(|a| a * f64::from(k) * 1e-4);
            let mode =
                (0..10_000).map(along).max_by(|a, b| log_density(a).total_cmp(&log_density(b))).unwrap();
            let joint = LogConcave::new(log_density, dim, mode, Matrix3::identity()).unwrap();
            let shift = 2.0 * normal::density(0.0) * sharpness / libm::hypot(1.0, sharpness);
            for (margin, mean) in joint.margins.iter().zip(across.map(|a| a * shift)) {
                let errors = [margin.mean - mean, margin.sd - (1.0 - mean * mean).sqrt()];
                assert!(errors.iter().all(|error| error.abs() < 1e-6), "{dim}, {sharpness}: {errors:?}");
            }
            if dim > 1 {
                let exact =
                    -shift * shift * across[0] * across[1] / (joint.margins[0].sd * joint.margins[1].sd);
                assert!((joint.correlation(0, 1) - exact).abs() < 1e-5, "{dim}, {sharpness}");
            }
        }
    }
}
