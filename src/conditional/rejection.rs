//! Adaptive rejection sampling from a log-concave conditional (Gilks and Wild 1992).

use libm::{exp, expm1, log1p};
use rand::RngExt;
use rand_distr::Exp1;

use super::{Conditional, Effort};
use crate::random::{ChainRng, uniform};

/// The most tangents in an envelope. A draw usually needs two or three.
const MAX_TANGENTS: usize = 32;

/// The most proposals, and the most doublings in search of the mode. Whether a draw gives up does
/// not depend on the current value, so staying there leaves the target intact.
const MAX_TRIES: usize = 200;

/// A line that touches the log density, and so lies above it.
#[derive(Clone, Copy, Default)]
struct Tangent {
    at: f64,
    height: f64,
    slope: f64,
}

impl Tangent {
    fn is_finite(&self) -> bool {
        self.height.is_finite() && self.slope.is_finite()
    }

    /// The point and height at which this crosses the next tangent.
    fn crossing(&self, next: &Self) -> (f64, f64) {
        let gap = next.at - self.at;
        let offset = (next.height - self.height - next.slope * gap) / (self.slope - next.slope);
        let at = self.at + if offset > 0.0 { offset.min(gap) } else { 0.0 };
        // The gentler tangent loses less to rounding.
        let gentle = if self.slope.abs() < next.slope.abs() { self } else { next };
        (at, gentle.height + gentle.slope * (at - gentle.at))
    }
}

/// The part of the envelope under one tangent: a truncated exponential density.
#[derive(Clone, Copy, Default)]
struct Piece {
    /// The higher end, and the envelope's height there.
    top: (f64, f64),
    /// The share of an untruncated exponential that the piece holds.
    share: f64,
    /// The area of this piece and those before it.
    area: f64,
}

/// Room for an envelope, reused from draw to draw.
#[derive(Clone, Default)]
pub(super) struct Envelope {
    tangents: [Tangent; MAX_TANGENTS],
    pieces: [Piece; MAX_TANGENTS],
    len: usize,
}

impl Envelope {
    /// An exact draw on the conditional's line, or `None` if rounding defeats the method.
    pub fn draw<C: Conditional>(
        &mut self,
        conditional: &C,
        effort: &mut Effort,
        rng: &mut ChainRng,
    ) -> Option<f64> {
        self.enclose_mode(conditional, effort)?;
        for _ in 0..MAX_TRIES {
            self.measure(C::LOWEST);
            let (at, ceiling) = self.propose(rng);
            effort.proposals += 1;
            let level = ceiling - rng.sample::<f64, _>(Exp1);
            if level <= self.chord(at) {
                return Some(at);
            }
            let height = effort.evaluate(conditional, at);
            if level <= height {
                return Some(at);
            }
            self.insert(Tangent { at, height, slope: conditional.slope(at) });
        }
        None
    }

    /// Starts with two tangents that give the envelope a finite area.
    fn enclose_mode<C: Conditional>(&mut self, conditional: &C, effort: &mut Effort) -> Option<()> {
        let [low, high] = conditional.bulk();
        self.len = 2;
        for (side, mut at, mut step) in [(0, low, low - high), (1, high, high - low)] {
            let bounded = side == 0 && C::LOWEST.is_finite();
            let (at, slope) = (0..MAX_TRIES).find_map(|_| {
                let (tried, slope) = (at, conditional.slope(at));
                at += step;
                step *= 2.0;
                (bounded || slope * step < 0.0).then_some((tried, slope))
            })?;
            self.tangents[side] = Tangent { at, height: effort.evaluate(conditional, at), slope };
        }
        self.tangents[..2].iter().all(Tangent::is_finite).then_some(())
    }

    fn insert(&mut self, tangent: Tangent) {
        if self.len < MAX_TANGENTS && tangent.is_finite() {
            let place = self.tangents[..self.len].partition_point(|other| other.at < tangent.at);
            self.tangents.copy_within(place..self.len, place + 1);
            self.tangents[place] = tangent;
            self.len += 1;
        }
    }

    /// Works out the pieces from the tangents.
    fn measure(&mut self, lowest: f64) {
        let (tangents, pieces) = (&self.tangents[..self.len], &mut self.pieces[..self.len]);
        let mut left = (lowest, tangents[0].height + tangents[0].slope * (lowest - tangents[0].at));
        let mut peak = f64::NEG_INFINITY;
        for (i, (tangent, piece)) in tangents.iter().zip(pieces.iter_mut()).enumerate() {
            let right =
                tangents.get(i + 1).map_or((f64::INFINITY, f64::NEG_INFINITY), |next| tangent.crossing(next));
            let length = right.0 - left.0;
            piece.top = if tangent.slope > 0.0 { right } else { left };
            piece.share = -expm1(-tangent.slope.abs() * length);
            piece.area = if tangent.slope == 0.0 { length } else { piece.share / tangent.slope.abs() };
            peak = peak.max(piece.top.1);
            left = right;
        }
        let mut total = 0.0;
        for piece in pieces {
            total += piece.area * exp(piece.top.1 - peak);
            piece.area = total;
        }
    }

    /// A draw from the envelope, and the envelope's height there.
    fn propose(&self, rng: &mut ChainRng) -> (f64, f64) {
        let area = uniform(rng) * self.pieces[self.len - 1].area;
        let i = self.pieces[..self.len - 1].partition_point(|piece| piece.area < area);
        let (Piece { top, share, .. }, tangent) = (self.pieces[i], self.tangents[i]);
        if tangent.slope == 0.0 {
            // A flat piece is never the last, whose tangent falls.
            let end = tangent.crossing(&self.tangents[i + 1]).0;
            return (top.0 + (end - top.0) * uniform(rng), top.1);
        }
        let fall = log1p(-share * uniform(rng));
        (top.0 + fall / tangent.slope, top.1 + fall)
    }

    /// A lower bound on the log density, which saves evaluating it.
    fn chord(&self, at: f64) -> f64 {
        let around = self.tangents[..self.len].windows(2).find(|pair| pair[0].at <= at && at < pair[1].at);
        around.map_or(f64::NEG_INFINITY, |pair| {
            let share = (at - pair[0].at) / (pair[1].at - pair[0].at);
            (1.0 - share) * pair[0].height + share * pair[1].height
        })
    }
}
