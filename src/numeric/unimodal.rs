//! Integrals and tables of a density with one mode, from few of its values.
//!
//! The log density is traced on an even grid, where the trapezoid rule often suffices, and is otherwise
//! interpolated on a grid that is halved where it must be. So a wall or a kink costs only the log of its
//! sharpness, and the density may itself be such an integral, with its small errors.

use std::array::from_fn;
use std::collections::VecDeque;

use libm::{exp, log, sincos};

use super::tails::Tails;

/// The fewest points of an even grid, and the most of any.
const FEWEST: usize = 20;
const MOST: usize = 20_000;

/// The points that a polynomial passes through.
const STENCIL: usize = 6;

/// The Gauss-Legendre rule of four points on (0, 1), as weights and points.
const RULE: [(f64, f64); 4] = [
    (0.173_927_422_568_726_93, 0.069_431_844_202_973_71),
    (0.326_072_577_431_273_07, 0.330_009_478_207_571_87),
    (0.326_072_577_431_273_07, 0.669_990_521_792_428_1),
    (0.173_927_422_568_726_93, 0.930_568_155_797_026_3),
];

/// How closely a density is followed.
#[derive(Clone, Copy)]
pub(crate) struct Accuracy {
    /// How far below its peak the log density is traced.
    pub depth: f64,
    /// The error that is allowed before the last halving, which leaves about a fiftieth of it.
    pub tolerance: f64,
}

impl Accuracy {
    /// For a marginal distribution: past tails of 1e-40.
    pub const TAILS: Self = Self { depth: 110.0, tolerance: 1e-8 };
    /// For an integral that is one value of such a marginal's density.
    pub const INTEGRAL: Self = Self { depth: 26.0, tolerance: 1e-9 };
    /// For a CDF whose tails do not matter, such as a conditional one.
    pub const BULK: Self = Self { depth: 22.0, tolerance: 1e-6 };
}

/// Where to look for a density. A poor guess costs only time.
#[derive(Clone, Copy)]
pub(crate) struct Guess {
    pub mode: f64,
    pub sd: f64,
}

impl Guess {
    pub const STANDARD: Self = Self { mode: 0.0, sd: 1.0 };
}

/// The log of the integral of a density, or NaN if it does not converge. `guess` is left fit for a similar one.
pub(crate) fn log_integral(
    log_density: impl FnMut(f64) -> f64,
    guess: &mut Guess,
    accuracy: Accuracy,
) -> f64 {
    let integrate = || {
        let mut trace = Trace::new(log_density, *guess, accuracy)?;
        *guess = trace.guess();
        let sum = trace.trapezoid().or_else(|| trace.halve()?.then(|| trace.trapezoid()).flatten());
        let sum = sum.or_else(|| Some(trace.settle()?.map(|piece| piece.mass(piece.end)).sum()))?;
        Some(trace.peak + log(sum))
    };
    integrate().unwrap_or(f64::NAN)
}

/// A log density at rising points, less its peak.
struct Trace<F> {
    log_density: F,
    accuracy: Accuracy,
    peak: f64,
    points: Vec<(f64, f64)>,
    /// The step of the first, even grid.
    step: f64,
    /// Whether each interval is yet to be halved.
    is_open: Vec<bool>,
}

impl<F: FnMut(f64) -> f64> Trace<F> {
    /// Finds an even grid whose ends alone are out of depth.
    fn new(mut log_density: F, guess: Guess, accuracy: Accuracy) -> Option<Self> {
        let mut point = |t: f64| Some((t, log_density(t).clamp(-1e300, 1e300))).filter(|(_, y)| !y.is_nan());
        let highest = |points: &VecDeque<(f64, f64)>| points.iter().fold(f64::MIN, |peak, it| peak.max(it.1));
        let (mut points, mut step) =
            (VecDeque::with_capacity(4 * FEWEST), guess.sd * accuracy.steps_per_sd().recip());
        points.push_back(point(guess.mode)?);
        let mut peak = points[0].1;
        for _ in 0..MOST / 4 {
            let (first, last, floor) = (points[0], points[points.len() - 1], peak - accuracy.depth);
            if first.1.max(last.1) < floor {
                points.truncate(points.iter().rposition(|it| it.1 >= floor)? + 2);
                points.drain(..points.iter().position(|it| it.1 >= floor)? - 1);
                if points.len() >= FEWEST {
                    let points = Vec::from_iter(points.into_iter().map(|(t, y)| (t, y - peak)));
                    let is_open = vec![true; points.len() - 1];
                    return Some(Self { log_density, accuracy, peak, points, step, is_open });
                }
                step /= 2.0;
                for k in (1..points.len()).rev() {
                    points.insert(k, point(points[k].0 - step)?);
                }
                peak = highest(&points);
            } else if points.len() >= 4 * FEWEST {
                (points, step) = (points.into_iter().step_by(2).collect(), 2.0 * step);
                peak = highest(&points);
            } else if first.1 > last.1 {
                points.push_front(point(first.0 - step)?);
                peak = peak.max(points[0].1);
            } else {
                points.push_back(point(last.0 + step)?);
                peak = peak.max(points[points.len() - 1].1);
            }
        }
        None
    }

    fn guess(&self) -> Guess {
        let mode = self.points.iter().find(|(_, y)| *y == 0.0).map_or(0.0, |(t, _)| *t);
        let span = self.step * (self.points.len() - 2) as f64;
        Guess { mode, sd: span / (8.0 * self.accuracy.depth).sqrt() }
    }

    /// The trapezoid rule on an even grid, if the density holds next to nothing at the grid's highest
    /// frequencies. The rule's error is what it holds at twice those.
    fn trapezoid(&self) -> Option<f64> {
        let (sin, cos) = sincos(0.9 * std::f64::consts::PI);
        let (mut sum, mut alternating, mut wave) = (0.0, 0.0, (0.0, 0.0));
        for value in self.points.iter().map(|(_, y)| exp(*y)) {
            (sum, alternating) = (sum + value, value - alternating);
            wave = (value + cos * wave.0 - sin * wave.1, sin * wave.0 + cos * wave.1);
        }
        let is_smooth = alternating.abs().max(wave.0.abs()).max(wave.1.abs()) < 10.0 * self.tolerance() * sum;
        let step = (self.points[self.points.len() - 1].0 - self.points[0].0) / (self.points.len() - 1) as f64;
        is_smooth.then_some(sum * step)
    }

    /// It allows for the rounding of a large log density.
    fn tolerance(&self) -> f64 {
        self.accuracy.tolerance + 1e-14 * self.peak.abs()
    }

    /// Halves the open intervals, and closes those whose middles were foreseen. Returns whether all were halved.
    fn halve(&mut self) -> Option<bool> {
        let (mut points, mut is_open) = (Vec::with_capacity(2 * self.points.len()), Vec::new());
        for (k, pair) in self.points.windows(2).enumerate() {
            points.push(pair[0]);
            if !self.is_open[k] {
                is_open.push(false);
                continue;
            }
            let middle = pair[0].0.midpoint(pair[1].0);
            let y = ((self.log_density)(middle) - self.peak).clamp(-1e300, 1e300);
            (!y.is_nan() && points.len() < MOST).then(|| points.push((middle, y)))?;
            // The second term is the error of the Gauss-Legendre rule on a steep half.
            let error = (Piece::new(&self.points, k).at(middle) - y).abs()
                + ((pair[1].1 - pair[0].1) / 2.0).powi(8) / 1e9;
            // Tails keep most of their relative accuracy.
            let height = y.max(pair[0].1).max(pair[1].1) / self.accuracy.depth;
            let weight = exp(12.0 * height) * (pair[1].0 - pair[0].0) / self.step;
            is_open.extend([height > -1.0 && error.min(1.0) * weight > self.tolerance(); 2]);
        }
        points.extend(self.points.last());
        let is_even = points.len() == 2 * self.points.len() - 1;
        (self.points, self.is_open) = (points, is_open);
        Some(is_even)
    }

    fn settle(&mut self) -> Option<impl Iterator<Item = Piece>> {
        while self.is_open.contains(&true) {
            self.halve()?;
        }
        Some((0..self.is_open.len()).map(|k| Piece::new(&self.points, k)))
    }
}

impl Accuracy {
    /// The steps that put a few more than the fewest points across a normal density.
    fn steps_per_sd(self) -> f64 {
        1.25 * FEWEST as f64 / (8.0 * self.depth).sqrt()
    }
}

/// The log density between two neighbouring points, as a polynomial in Newton's form.
struct Piece {
    start: f64,
    end: f64,
    nodes: [f64; STENCIL],
    differences: [f64; STENCIL],
    /// What it cannot exceed, though a polynomial beside a wall would.
    ceiling: f64,
}

impl Piece {
    fn new(points: &[(f64, f64)], k: usize) -> Self {
        let near = &points[(k + 1).saturating_sub(STENCIL / 2).min(points.len() - STENCIL)..][..STENCIL];
        let (nodes, mut differences): ([f64; STENCIL], [f64; STENCIL]) =
            (from_fn(|j| near[j].0), from_fn(|j| near[j].1));
        for order in 1..STENCIL {
            for j in (order..STENCIL).rev() {
                differences[j] = (differences[j] - differences[j - 1]) / (nodes[j] - nodes[j - order]);
            }
        }
        let ceiling = points[k].1.max(points[k + 1].1) + 1.0;
        Self { start: points[k].0, end: points[k + 1].0, nodes, differences, ceiling }
    }

    #[inline]
    fn at(&self, t: f64) -> f64 {
        let mut value = self.differences[STENCIL - 1];
        for j in (0..STENCIL - 1).rev() {
            value = self.differences[j] + value * (t - self.nodes[j]);
        }
        value.min(self.ceiling)
    }

    /// The weights and points of a rule from its start to `t`.
    #[inline]
    fn rule(&self, t: f64) -> [(f64, f64); 4] {
        let width = t - self.start;
        RULE.map(|(weight, x)| {
            (weight * width * exp(self.at(self.start + width * x)), self.start + width * x)
        })
    }

    #[inline]
    fn mass(&self, t: f64) -> f64 {
        self.rule(t).iter().map(|(weight, _)| weight).sum()
    }
}

/// A distribution on the line that is known by its density.
pub(crate) struct Unimodal {
    starts: Vec<f64>,
    /// Each piece, its mass, and the mass on either side of it.
    pieces: Vec<(Piece, f64, Tails)>,
    total: f64,
}

impl Unimodal {
    /// `None` if the integral does not converge.
    pub fn new(log_density: impl FnMut(f64) -> f64, guess: Guess, accuracy: Accuracy) -> Option<Self> {
        let mut trace = Trace::new(log_density, guess, accuracy)?;
        let (mut pieces, mut total) = (Vec::new(), 0.0);
        for piece in trace.settle()? {
            let mass = piece.mass(piece.end);
            pieces.push((piece, mass, Tails { below: total, above: 0.0 }));
            total += mass;
        }
        pieces.iter_mut().rfold(0.0, |above, (_, mass, beyond)| {
            beyond.above = above;
            above + *mass
        });
        Some(Self { starts: pieces.iter().map(|(piece, ..)| piece.start).collect(), pieces, total })
    }

    /// The tails at `t`. NaN, the log of a negative value, lies below everything.
    pub fn tails(&self, t: f64) -> Tails {
        let started = self.starts.partition_point(|start| *start < t);
        let Some((piece, mass, beyond)) = self.pieces[..started].last() else { return Tails::at(0.0) };
        let part = if t < piece.end { piece.mass(t).min(*mass) } else { *mass };
        let above = ((beyond.above + (mass - part)) / self.total).min(1.0);
        Tails { below: (beyond.below + part) / self.total, above }
    }

    /// The point that has these tails.
    pub fn locate(&self, Tails { below, above }: Tails) -> f64 {
        let (is_lower, below, above) = (below < above, below * self.total, above * self.total);
        let is_passed = |(_, mass, beyond): &(Piece, f64, Tails)| {
            if is_lower { beyond.below + mass < below } else { beyond.above > above }
        };
        let (piece, mass, beyond) =
            &self.pieces[self.pieces[..self.pieces.len() - 1].partition_point(is_passed)];
        let part = if is_lower { below - beyond.below } else { mass - (above - beyond.above) };
        let width = piece.end - piece.start;
        let inside = |t: f64| t.max(piece.start).min(piece.end);
        // The density changes little across a piece, so Newton's method needs no bracket.
        let mut t = inside(piece.start + width * part / mass);
        for _ in 0..20 {
            let step = (part - piece.mass(t)) / exp(piece.at(t));
            t = inside(t + step);
            if step.abs() < 1e-6 * width {
                break;
            }
        }
        t
    }

    /// The mean and sd of a function of the variable.
    pub fn moments(&self, of: impl Fn(f64) -> f64) -> (f64, f64) {
        let rule = self.pieces.iter().flat_map(|(piece, ..)| piece.rule(piece.end));
        let values = Vec::from_iter(rule.map(|(weight, t)| (weight / self.total, of(t))));
        let origin = of(self.locate(Tails::at(0.5)));
        let mean = origin + values.iter().map(|(weight, x)| weight * (x - origin)).sum::<f64>();
        (mean, values.iter().map(|(weight, x)| weight * (x - mean) * (x - mean)).sum::<f64>().sqrt())
    }

    /// The log odds of a beta variable.
    pub fn log_odds(a: f64, b: f64) -> Option<Self> {
        let log_density = |t: f64| a * t.min(0.0) - b * t.max(0.0) - (a + b) * libm::log1p(exp(-t.abs()));
        let sd = |shape: f64| (1.0 + shape).sqrt() / shape;
        Self::new(log_density, Guess { mode: log(a / b), sd: sd(a.min(b)) }, Accuracy::BULK)
    }
}

#[cfg(test)]
mod tests {
    use super::super::normal;
    use super::*;

    #[test]
    fn recovers_gamma_distributions_from_a_poor_guess() {
        for (shape, rate) in [(0.01, 1.0), (1.0, 1e-20), (7.5, 1e20), (3e4, 2.0)] {
            let log_density = |t| shape * t - rate * exp(t);
            let integral = log_integral(log_density, &mut { Guess::STANDARD }, Accuracy::INTEGRAL);
            assert!((integral - libm::lgamma(shape) + shape * log(rate)).abs() < 1e-8, "{shape}");
            let table = Unimodal::new(log_density, Guess::STANDARD, Accuracy::TAILS).unwrap();
            let (mean, sd) = table.moments(|t| rate * exp(t));
            assert!((mean / shape - 1.0).abs() + (sd * sd / shape - 1.0).abs() < 1e-7, "{shape}");
            // The relative error grows towards the end of the table.
            let scores = [(-12.0, 1e-2), (-8.0, 1e-4), (-2.0, 1e-6), (0.3, 1e-6), (8.0, 1e-4), (12.0, 1e-2)];
            for (z, allowed) in scores.into_iter().filter(|(z, _)| shape > 0.1 || *z > -3.0) {
                let (goal, t) = (Tails::normal(z), table.locate(Tails::normal(z)));
                for found in [table.tails(t), Tails::gamma(shape, rate * exp(t))] {
                    let error =
                        (found.below / goal.below - 1.0).abs() + (found.above / goal.above - 1.0).abs();
                    assert!(
                        error < allowed && (found.below - goal.below).abs() < 1e-8,
                        "{shape}, {z}: {found:?}"
                    );
                }
            }
        }
    }

    /// A skew normal has half the normal's integral, however sharp its wall.
    #[test]
    fn a_wall_costs_the_log_of_its_sharpness() {
        for sharpness in [0.0, 1.0, 1e3, 1e7] {
            let mut calls = 0;
            let log_density = |t: f64| {
                calls += 1;
                normal::log_cdf(sharpness * (t - 0.3)) - 0.5 * (t - 0.3) * (t - 0.3)
            };
            let integral = log_integral(log_density, &mut { Guess::STANDARD }, Accuracy::BULK);
            assert!((exp(integral) * normal::density(0.0) - 0.5).abs() < 1e-6, "{sharpness}");
            assert!(calls < 400, "{calls} at {sharpness}");
        }
    }

    #[test]
    fn log_odds_have_the_beta_cdf() {
        for (a, b) in [(1e-3, 1e-3), (0.05, 7.0), (1.0, 1.0), (1e6, 0.01), (1e6, 4e9)] {
            let table = Unimodal::log_odds(a, b).unwrap();
            for p in (1..20).map(|k| f64::from(k) / 20.0) {
                let t = table.locate(Tails::at(p));
                let exact = Tails::beta(a, b, 1.0 / (1.0 + exp(-t)), 1.0 / (1.0 + exp(t)));
                assert!(t.abs() > 700.0 || (exact.below - p).abs() < 1e-6, "{a}, {b}: {exact:?} for {p}");
            }
        }
    }

    #[test]
    fn reports_what_it_cannot_integrate() {
        let noisy = |t: f64| (1e9 * t).sin() - t * t;
        for density in [|_| 0.0, |t| t, |_| f64::NAN, |_| f64::NEG_INFINITY, noisy] {
            assert!(Unimodal::new(density, Guess::STANDARD, Accuracy::TAILS).is_none());
        }
    }
}
