//! Adaptive rejection sampling from a log-concave conditional (Gilks and Wild 1992).

use super::{Counter, Form};
use crate::lanes::{Mask, Real, compiled, exp, exp_m1, ln_1p, select};
use crate::random::Streams;

/// The most tangents in an envelope. A draw usually needs two or three.
const MAX_TANGENTS: usize = 32;

/// The most proposals, and the most doublings in search of the mode. Whether a draw gives up does
/// not depend on the current value, so staying there leaves the target intact.
const MAX_TRIES: usize = 200;

/// A conditional's log density and slope behind a pointer, so that the envelope is compiled once for all forms.
pub(super) trait Curve<R> {
    fn height(&self, t: R) -> R;
    fn slope(&self, t: R) -> R;
}

impl<R: Real, F: Form<R>> Curve<R> for F {
    fn height(&self, t: R) -> R {
        compiled!(t, self.log_density(t))
    }

    fn slope(&self, t: R) -> R {
        compiled!(t, Form::slope(self, t))
    }
}

/// A line that touches the log density, and so lies above it.
#[derive(Clone, Copy)]
struct Tangent<R> {
    at: R,
    height: R,
    slope: R,
}

impl<R: Real> Tangent<R> {
    #[inline(always)]
    fn is_finite(&self) -> R::Mask {
        self.height.finite() & self.slope.finite()
    }

    #[inline(always)]
    fn height_at(&self, t: R) -> R {
        self.height + self.slope * (t - self.at)
    }

    /// The point and height at which this crosses the next tangent.
    #[inline(always)]
    fn crossing(&self, next: &Self) -> (R, R) {
        let gap = next.at - self.at;
        let offset = (next.height - self.height - next.slope * gap) / (self.slope - next.slope);
        let at = self.at + offset.at_most(gap).only_if(offset.gt(0.0), 0.0);
        // The gentler tangent loses less to rounding.
        (at, select(self.slope.abs().lt(next.slope.abs()), self.height_at(at), next.height_at(at)))
    }

    #[inline(always)]
    fn select(mask: R::Mask, yes: Self, no: Self) -> Self {
        let (at, height) = (select(mask, yes.at, no.at), select(mask, yes.height, no.height));
        Self { at, height, slope: select(mask, yes.slope, no.slope) }
    }
}

/// The part of the envelope under one tangent: a truncated exponential density.
#[derive(Clone, Copy)]
struct Piece<R> {
    /// The tangent, given at the piece's higher end.
    top: Tangent<R>,
    /// The share of an untruncated exponential that the piece holds or, if it is flat, its length.
    share: R,
    /// The area of this piece and those before it.
    area: R,
}

/// Room for an envelope in each lane, reused from draw to draw. Lanes that are still drawing have all been
/// refused equally often, so they have equally many tangents.
#[derive(Clone)]
pub(super) struct Envelope<R> {
    tangents: Vec<Tangent<R>>,
    pieces: Vec<Piece<R>>,
}

impl<R: Real> Envelope<R> {
    pub fn new() -> Self {
        Self { tangents: Vec::new(), pieces: Vec::new() }
    }

    /// An exact draw on a line that begins at `lowest`, and whether there is one: rounding may defeat the method.
    #[inline(never)]
    pub fn draw(
        &mut self,
        curve: &dyn Curve<R>,
        lowest: f64,
        bulk: [R; 2],
        counter: &mut Counter,
        rng: &mut Streams<R>,
    ) -> (R, R::Mask) {
        compiled!(bulk[0], {
            let is_enclosed = self.enclose_mode(curve, lowest, bulk);
            let (mut drawn, mut is_pending) = (bulk[0], is_enclosed);
            counter.evaluations += 2 * counter.chains();
            for _ in 0..MAX_TRIES {
                self.measure(lowest);
                let (at, ceiling) = self.propose(rng.uniform_in(is_pending), rng.uniform_in(is_pending));
                let level = ceiling - rng.exponential_in(is_pending);
                counter.proposals += counter.count(is_pending);
                drawn = select(is_pending, at, drawn);
                is_pending = is_pending & !level.le(self.chord(at));
                if !is_pending.any() {
                    break;
                }
                counter.evaluations += counter.count(is_pending);
                let height = curve.height(at);
                is_pending = is_pending & !level.le(height);
                if !is_pending.any() {
                    break;
                }
                self.insert(Tangent { at, height, slope: curve.slope(at) });
            }
            (drawn, is_enclosed & !is_pending)
        })
    }

    /// Starts with two tangents, and returns whether they give the envelope a finite area.
    #[inline(always)]
    fn enclose_mode(&mut self, curve: &dyn Curve<R>, lowest: f64, [low, high]: [R; 2]) -> R::Mask {
        let mut is_enclosed = low.mask(true);
        self.tangents.clear();
        for (mut at, mut step, is_bounded) in
            [(low, low - high, lowest.is_finite()), (high, high - low, false)]
        {
            let mut slope = curve.slope(at);
            let mut falls = (slope * step).lt(0.0) | at.mask(is_bounded);
            for _ in 0..MAX_TRIES {
                if falls.all() {
                    break;
                }
                (at, step) = (select(falls, at, at + step), step * 2.0);
                slope = curve.slope(at);
                falls = falls | (slope * step).lt(0.0);
            }
            let tangent = Tangent { at, height: curve.height(at), slope };
            is_enclosed = is_enclosed & falls & tangent.is_finite();
            self.tangents.push(tangent);
        }
        is_enclosed
    }

    /// Puts a tangent in its place. One that is not finite gives way to a copy of another, which changes nothing.
    #[inline(always)]
    fn insert(&mut self, tangent: Tangent<R>) {
        if self.tangents.len() < MAX_TANGENTS {
            let mut carried = Tangent::select(tangent.is_finite(), tangent, self.tangents[0]);
            for held in &mut self.tangents {
                let is_before = carried.at.lt(held.at);
                (*held, carried) =
                    (Tangent::select(is_before, carried, *held), Tangent::select(is_before, *held, carried));
            }
            self.tangents.push(carried);
        }
    }

    /// Works out the pieces from the tangents.
    #[inline(always)]
    fn measure(&mut self, lowest: f64) {
        let (first, infinity) = (self.tangents[0], self.tangents[0].at.like(f64::INFINITY));
        let mut left = (infinity.like(lowest), first.height_at(infinity.like(lowest)));
        let mut peak = -infinity;
        self.pieces.clear();
        for (i, tangent) in self.tangents.iter().enumerate() {
            let right = match self.tangents.get(i + 1) {
                Some(next) => tangent.crossing(next),
                None => (infinity, -infinity),
            };
            let (length, slope) = (right.0 - left.0, tangent.slope);
            let (rises, is_flat) = (slope.gt(0.0), slope.is(0.0));
            let top =
                Tangent { at: select(rises, right.0, left.0), height: select(rises, right.1, left.1), slope };
            let share = select(is_flat, length, -exp_m1(-slope.abs() * length));
            self.pieces.push(Piece { top, share, area: share / slope.abs().only_if(!is_flat, 1.0) });
            (peak, left) = (peak.at_least(top.height), right);
        }
        let mut total = peak.like(0.0);
        for piece in &mut self.pieces {
            total += piece.area * exp(piece.top.height - peak);
            piece.area = total;
        }
    }

    /// A draw from the envelope, made of two uniforms, and the envelope's height there.
    #[inline(always)]
    fn propose(&self, which: R, u: R) -> (R, R) {
        let area = which * self.pieces[self.pieces.len() - 1].area;
        let Piece { mut top, mut share, .. } = self.pieces[0];
        for pair in self.pieces.windows(2) {
            let is_beyond = pair[0].area.lt(area);
            (top, share) =
                (Tangent::select(is_beyond, pair[1].top, top), select(is_beyond, pair[1].share, share));
        }
        let is_flat = top.slope.is(0.0);
        let fall = ln_1p((-share * u).only_if(!is_flat, 0.0));
        (top.at + select(is_flat, share * u, fall / top.slope), top.height + fall)
    }

    /// A lower bound on the log density, which saves evaluating it.
    #[inline(always)]
    fn chord(&self, at: R) -> R {
        let mut bound = at.like(f64::NEG_INFINITY);
        for pair in self.tangents.windows(2) {
            let share = (at - pair[0].at) / (pair[1].at - pair[0].at);
            let chord = (-share + 1.0) * pair[0].height + share * pair[1].height;
            bound = select(pair[0].at.le(at) & at.lt(pair[1].at), chord, bound);
        }
        bound
    }
}
