//! Means and variances that keep their precision at any location and scale.

use rayon::prelude::*;

use super::TASK;
use super::summary::{Statistic, Undefined};
use crate::system::workers::vectorized;

/// Partial sums kept side by side. The same at every SIMD level, so that the bits are too.
const LANES: usize = 16;

/// The mean of some values, and the sum of their squared distances from it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Moments {
    pub count: f64,
    pub mean: f64,
    pub squares: f64,
}

impl Moments {
    /// The moments of `map` over `values`, in one pass. Equal values give `squares` of exactly 0.
    #[inline(always)]
    pub fn of<T: Copy>(values: &[T], map: impl Fn(T) -> f64) -> Self {
        let Some(&first) = values.first() else { return Self::default() };
        let origin = map(first);
        let (rows, rest) = values.as_chunks::<LANES>();
        let (mut sum, mut square) = (0.0, 0.0);
        if !rows.is_empty() {
            let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
            for row in rows {
                for lane in 0..LANES {
                    let distance = map(row[lane]) - origin;
                    sums[lane] += distance;
                    squares[lane] += distance * distance;
                }
            }
            (sum, square) = (add_lanes(sums), add_lanes(squares));
        }
        for &value in rest {
            let distance = map(value) - origin;
            sum += distance;
            square += distance * distance;
        }
        let count = values.len() as f64;
        let shift = sum / count;
        Self { count, mean: origin + shift, squares: (square - sum * shift).max(0.0) }
    }

    /// The moments of all the values behind `parts`, which hold equally many.
    pub fn pool(parts: &[Self]) -> Self {
        let (between, count) =
            (Self::of(parts, |part| part.mean), parts.first().map_or(0.0, |part| part.count));
        let within: f64 = parts.iter().map(|part| part.squares).sum();
        Self { count: count * between.count, mean: between.mean, squares: within + count * between.squares }
    }

    /// The moments of two sets of values together (Chan, Golub and LeVeque 1979).
    pub fn merge(self, other: Self) -> Self {
        if other.count == 0.0 {
            return self;
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let share = other.count / count;
        let squares = self.squares + other.squares + gap * gap * self.count * share;
        Self { count, mean: self.mean + gap * share, squares }
    }

    /// The sample variance, or 0 for a single value.
    pub fn variance(self) -> f64 {
        self.squares / (self.count - 1.0).max(1.0)
    }
}

/// Kept out of line: inlined, it leads the compiler to shuffle the lanes in the loop before it.
#[inline(never)]
fn add_lanes(lanes: [f64; LANES]) -> f64 {
    (0..4).map(|i| (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12])).sum()
}

/// A transform of draws that is applied as they are read, so that it needs no memory.
pub(super) trait Map: Fn(f64) -> f64 + Copy + Send + Sync {}
impl<F: Fn(f64) -> f64 + Copy + Send + Sync> Map for F {}

/// The moments of `map` over each run of `length` values.
pub(super) fn of_chains(values: &[f64], length: usize, map: impl Map) -> Vec<Moments> {
    if values.len() <= TASK {
        return of_part(values, length, map);
    }
    let parts = Vec::from_iter(values.chunks(span(length)).flat_map(|runs| runs.chunks(TASK)));
    join(parts.into_par_iter().map(|part| of_part(part, length, map)).collect(), length)
}

/// Runs of `length` are cut into spans of this many values, and those into parts of at most [`TASK`]. A part
/// is then some whole runs, or a piece of one.
pub(super) fn span(length: usize) -> usize {
    (TASK / length).max(1) * length
}

/// The moments of each run in a part, or of the part if it is less than a run.
pub(super) fn of_part(part: &[f64], length: usize, map: impl Map) -> Vec<Moments> {
    let mut moments = Vec::with_capacity(part.len().div_ceil(length));
    vectorized!(for run in part.chunks(length) {
        moments.push(Moments::of(run, map));
    });
    moments
}

/// The moments of each run, from those of all parts.
pub(super) fn join(parts: Vec<Vec<Moments>>, length: usize) -> Vec<Moments> {
    if length <= TASK {
        return parts.concat();
    }
    let whole =
        |pieces: &[Vec<Moments>]| pieces.concat().into_iter().fold(Moments::default(), Moments::merge);
    parts.chunks(length.div_ceil(TASK)).map(whole).collect()
}

/// The smallest and largest of some draws.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub fn of(values: &[f64]) -> Statistic<Self> {
        let parts: Vec<_> = values.par_chunks(TASK).map(|part| vectorized!(Self::of_part(part))).collect();
        Self::of_parts(parts.into_iter())
    }

    pub fn of_parts(parts: impl Iterator<Item = Option<Self>>) -> Statistic<Self> {
        let whole = parts.reduce(|a, b| Some(Self { low: a?.low.min(b?.low), high: a?.high.max(b?.high) }));
        whole.flatten().ok_or(Undefined::Missing)
    }

    /// `None` if a value is NaN.
    #[inline(always)]
    pub fn of_part(values: &[f64]) -> Option<Self> {
        // Integers in the order of `total_cmp`, where NaN lies beyond the infinities. Its own inverse.
        let ordered = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for value in values {
            let key = ordered(value.to_bits() as i64);
            (low, high) = (low.min(key), high.max(key));
        }
        let [low, high] = [low, high].map(|key| f64::from_bits(ordered(key) as u64));
        (low <= high).then_some(Self { low, high })
    }

    /// Units in which the draws lie within a few of zero, with `centre` at zero.
    pub fn units(self, centre: f64) -> Statistic<Units> {
        if self.low.is_infinite() || self.high.is_infinite() {
            return Err(Undefined::InfiniteDraw);
        }
        let range = (self.high - self.low).min(f64::MAX);
        let exponent = if range == 0.0 { 0 } else { libm::ilogb(range).clamp(-1000, 1000) };
        let factor = libm::scalbn(1.0, -exponent);
        Ok(Units { factor, origin: centre * factor })
    }
}

/// A shift and a scaling by a power of two, after which fourth powers neither overflow nor vanish.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Units {
    factor: f64,
    origin: f64,
}

impl Units {
    #[inline(always)]
    pub fn apply(self, draw: f64) -> f64 {
        draw * self.factor - self.origin
    }

    /// A distance between draws, in these units.
    #[inline(always)]
    pub fn scale(self, distance: f64) -> f64 {
        distance * self.factor
    }

    /// A position in these units, back in those of the draws.
    pub fn position(self, value: f64) -> f64 {
        (value + self.origin) / self.factor
    }

    /// A distance in these units, back in those of the draws.
    pub fn distance(self, value: f64) -> f64 {
        value / self.factor
    }
}
