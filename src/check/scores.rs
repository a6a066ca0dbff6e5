//! Differences within each replicate, which have mean 0 if its chain is stationary.
//!
//! Each is some function of the start, less its mean over the later states; or a function of the first move,
//! less its mean over the later moves of the same lag. None assumes that the sampler is reversible. Each
//! replicate is scaled by earlier ones alone, so no pilot run is spent and the mean is exactly 0.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};
use std::ops::Range;

use rayon::prelude::*;

use super::bound::Wager;
use super::scale::RankScale;
use crate::draws::Draws;
use crate::numeric::linalg::{add_scaled, dot, sum};
use crate::system::cancel::checkpoint;
use crate::system::workers::vectorized;
use crate::verdict::{legendre, pairs};

/// The replicates that only give scales, and the most that do.
const FIRST_PILOT: usize = 4;
const LAST_PILOT: usize = 1024;

/// The longest move that is scored, in sweeps.
const LAGS: usize = 3;

/// What is compared, for one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MoveScore {
    /// Its rank in the prior.
    Place,
    /// How far that is from the middle.
    Outwardness,
    /// The direction of a move. Unlike the place, it counts the same however narrow the posterior is.
    Move,
    /// The direction of a move, away from the middle of the prior.
    OutwardMove,
    /// The rank of a move's size.
    Size,
    /// Its cube, which is about the longest moves.
    LongSize,
}

impl MoveScore {
    pub const ALL: [Self; 6] =
        [Self::Place, Self::Outwardness, Self::Move, Self::OutwardMove, Self::Size, Self::LongSize];

    /// Its share of a variable's `alpha`.
    pub fn share(self) -> f64 {
        match self {
            Self::Place => 0.35,
            Self::Outwardness | Self::OutwardMove => 0.1,
            Self::Move | Self::Size | Self::LongSize => 0.15,
        }
    }
}

/// Every score's tally. A positive sum says that the sampler makes it too large.
#[derive(Clone)]
pub(super) struct Tallies {
    /// By variable, in the order of [`MoveScore::ALL`].
    pub singles: Vec<[Wager; 6]>,
    /// For each of [`pairs`], the product of the places, and that of the moves.
    pub pairs: Vec<[Wager; 2]>,
}

impl Tallies {
    fn merge(&mut self, other: &Self) {
        let ours = self.singles.as_flattened_mut().iter_mut().chain(self.pairs.as_flattened_mut());
        let theirs = other.singles.as_flattened().iter().chain(other.pairs.as_flattened());
        ours.zip(theirs).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

/// The move from one value to another. What rounding alone could make is none.
#[inline(always)]
pub(super) fn step(from: f64, to: f64) -> f64 {
    if from == to || (to - from).abs() < 1e-14 * from.abs() { 0.0 } else { to - from }
}

/// The terms of a replicate's differences.
struct ScoreLayout {
    /// The weight of each state: -1 for the start, and 1 in all for the rest.
    states: Vec<f64>,
    /// The states between which each move is.
    moves: Vec<[usize; 2]>,
    /// Their weights: -1 in all for those from the start, and 1 for the rest.
    weights: Vec<f64>,
    pairs: Vec<(usize, usize)>,
}

impl ScoreLayout {
    fn new(sweeps: usize, variables: usize) -> Self {
        let (lags, weight) =
            (LAGS.min(sweeps - 1), |k, later| if k == 0 { -1.0 } else { 1.0 / later as f64 });
        let term = |lag, from| ([from, from + lag], weight(from, sweeps - lag) / lags as f64);
        let (moves, weights) =
            (1..=lags).flat_map(|lag| (0..=sweeps - lag).map(move |from| term(lag, from))).unzip();
        Self {
            states: (0..=sweeps).map(|k| weight(k, sweeps)).collect(),
            moves,
            weights,
            pairs: pairs(variables),
        }
    }

    fn no_tallies(&self, variables: usize) -> Tallies {
        Tallies {
            singles: vec![Default::default(); variables],
            pairs: vec![Default::default(); self.pairs.len()],
        }
    }
}

/// Scores replicates of at least one sweep, with no NaN.
pub(super) fn tally(draws: &Draws) -> Tallies {
    let (variables, layout) = (draws.names().len(), ScoreLayout::new(draws.draws() - 1, draws.names().len()));
    let batch = ((1 << 18) / (variables * draws.draws())).clamp(1, 128);
    let (mut total, mut start) = (layout.no_tallies(variables), FIRST_PILOT);
    while start < draws.chains() {
        let end = if start < LAST_PILOT { draws.chains().min(2 * start) } else { draws.chains() };
        let scales: Vec<_> = (0..variables).into_par_iter().map(|i| scales(draws, i, start)).collect();
        // The cuts depend on the sizes alone, which fixes the order of the sums.
        let task = (end - start).div_ceil(64).next_multiple_of(batch);
        let of_task = |first: usize| {
            let (mut tallies, last) = (layout.no_tallies(variables), end.min(first + task));
            let mut scored = vec![Scored::default(); variables];
            for from in (first..last).step_by(batch) {
                checkpoint();
                let replicates = from..last.min(from + batch);
                for (i, scored) in scored.iter_mut().enumerate() {
                    scored.fill(draws, i, replicates.clone(), &scales[i], &layout, &mut tallies.singles[i]);
                }
                vectorized!(add_differences(&scored, &layout, replicates.len(), &mut tallies));
            }
            tallies
        };
        let tasks: Vec<_> = (start..end).into_par_iter().step_by(task).map(of_task).collect();
        tasks.iter().for_each(|tallies| total.merge(tallies));
        start = end;
    }
    total
}

/// The scales of a variable's values and of its moves, from the first replicates.
fn scales(draws: &Draws, variable: usize, replicates: usize) -> [RankScale; 2] {
    let chains = || (0..replicates).map(|k| draws.chain(variable, k));
    // The first move is left out, since it holds any rounding of the start.
    let sizes = chains().flat_map(|x| x[1..].windows(2).take(8).map(|x| step(x[0], x[1]).abs()));
    [RankScale::of_values(chains().map(|x| x[0]).collect()), RankScale::of_sizes(sizes.collect())]
}

/// One variable in a batch of replicates, term after term. Everything is between -1 and 1.
#[derive(Clone, Default)]
struct Scored {
    places: Vec<f64>,
    moves: Vec<f64>,
    /// For each replicate, an estimate of the covariance of its scored move with its standardised one.
    gains: Vec<f64>,
    has_moved: bool,
}

impl Scored {
    /// Scores the replicates, and adds to the slopes. Those are for normal conditionals that are drawn afresh.
    fn fill(
        &mut self,
        draws: &Draws,
        variable: usize,
        replicates: Range<usize>,
        [values, sizes]: &[RankScale; 2],
        layout: &ScoreLayout,
        tallies: &mut [Wager; 6],
    ) {
        let count = replicates.len();
        self.places.resize(count * layout.states.len(), 0.0);
        self.moves.resize(count * layout.moves.len(), 0.0);
        self.gains.resize(count, 0.0);
        self.has_moved = false;
        let [place, _, signed, _, size, long] = tallies;
        for (k, x) in replicates.map(|k| draws.chain(variable, k)).enumerate() {
            for (state, &value) in x.iter().enumerate() {
                let here = 2.0 * values.at(value).0 - 1.0;
                self.places[state * count + k] = here;
                self.has_moved |= value != x[0];
                place.slope += layout.states[state] * (here - self.places[k]).abs() / (2.0 * FRAC_2_SQRT_PI);
            }
            for (term, &[from, to]) in layout.moves.iter().enumerate() {
                let change = step(x[from], x[to]);
                let (rank, slope) = sizes.at(change.abs());
                self.moves[term * count + k] = rank.copysign(change);
                if term == 0 {
                    // An sd that is off by a share changes later moves by half of it more than the first.
                    let growth = if change.is_finite() { (slope * change.abs()).min(1.0) } else { 0.0 };
                    self.gains[k] = 0.8 * rank + 0.5 * growth;
                    size.slope += growth / 2.0;
                    long.slope += 3.0 * rank * rank * growth / 2.0;
                }
            }
        }
        signed.slope += sum(&self.gains) / (2.0 * SQRT_2);
    }
}

#[inline(always)]
fn add_differences(scored: &[Scored], layout: &ScoreLayout, count: usize, tallies: &mut Tallies) {
    let (differences, terms) = (&mut vec![0.0; count][..], &mut vec![0.0; count][..]);
    // Adds to a tally the weighted sum over terms `t` of a function of two rows, times a factor.
    macro_rules! add {
        ($tally:expr, $factor:expr, $weights:expr, |$t:ident| $rows:expr, $function:expr) => {{
            differences.fill(0.0);
            for ($t, weight) in $weights.iter().enumerate() {
                let (a, b): (&[f64], &[f64]) = $rows;
                terms.iter_mut().zip(a.iter().zip(b)).for_each(|(term, (&a, &b))| *term = $function(a, b));
                add_scaled(differences, $factor * weight, terms);
            }
            $tally.add(differences, terms);
        }};
    }
    let (states, moves, row) =
        (&layout.states, &layout.weights, |term: usize| term * count..(term + 1) * count);
    let mut middles = Vec::new();
    for (it, tallies) in scored.iter().zip(&mut tallies.singles).filter(|(it, _)| it.has_moved) {
        let [place, outward, signed, outward_move, size, long] = tallies;
        let (places, steps) =
            (|t| (&it.places[row(t)], &it.places[row(t)]), |t| (&it.moves[row(t)], &it.moves[row(t)]));
        middles.clear();
        for &[from, to] in &layout.moves {
            middles.extend(it.places[row(from)].iter().zip(&it.places[row(to)]).map(|(a, b)| (a + b) / 2.0));
        }
        add!(place, 0.5, states, |t| places(t), |v, _| v);
        add!(outward, 1.0 / (1.5 * 5f64.sqrt()), states, |t| places(t), |v, _| legendre(2, v));
        add!(signed, -0.5, moves, |t| steps(t), |s, _| s);
        add!(outward_move, -0.5, moves, |t| (&it.moves[row(t)], &middles[row(t)]), |s, v| s * v);
        add!(size, 1.0, moves, |t| steps(t), |s: f64, _| s.abs());
        add!(long, 1.0, moves, |t| steps(t), |s: f64, _| s.abs() * s * s);
    }
    for (&(a, b), [places, steps]) in layout.pairs.iter().zip(&mut tallies.pairs) {
        let (a, b) = (&scored[a], &scored[b]);
        if a.has_moved || b.has_moved {
            add!(places, 0.5, states, |t| (&a.places[row(t)], &b.places[row(t)]), |a, b| a * b);
        }
        if a.has_moved && b.has_moved {
            add!(steps, 0.5, moves, |t| (&a.moves[row(t)], &b.moves[row(t)]), |a, b| a * b);
            steps.slope += dot(&a.gains, &b.gains) / 4.0;
        }
    }
}
