//! Autocorrelations at every lag, by short steps and long leaps.
//!
//! With `a' W^(i + s j) a = (a' W^i) ((W^s)^j a)`, `s` steps and `m` leaps give `s m` lags. Once a power `W^K`
//! has thin factors `Q R`, the later lags are `(a' Q) S^k (R a)` for the smaller matrix `S = Q' W Q`, and so on.

use super::powers::{Powers, row_dots};
use crate::numeric::linalg::{Dense, Factored, multiply};

/// Autocorrelations have died out once the power behind them has no entry above this.
pub(super) const DEAD: f64 = 1e-12;

/// The most steps to a leap, as a power of two.
const MAX_LEVEL: u32 = 6;

pub(super) struct Lags {
    step: Dense,
    /// The transpose of the step to the power `span`.
    leap: Dense,
    span: usize,
    later: Option<Box<Later>>,
}

/// The lags from `K` on.
struct Later {
    from: usize,
    /// `Q`, and the transpose of `R`.
    left: Dense,
    right: Dense,
    lags: Lags,
}

impl Lags {
    /// At least cost for about `expected` lags.
    pub fn new(powers: &Powers, expected: usize) -> Self {
        let (step, top) = (powers.square(0).rest.clone(), expected.max(1).ilog2());
        let later = (1..=top).find_map(|level| {
            let (Factored { basis, rest }, from) = (powers.square(level as usize), 1 << level);
            let left = basis.clone()?;
            let smaller = Powers::new(multiply(&multiply(&left.transpose(), &step), &left));
            Some(Box::new(Later {
                from,
                left,
                right: rest.transpose(),
                lags: Self::new(&smaller, expected - from),
            }))
        });
        let level = later.as_ref().map_or(top.div_ceil(2), |later| later.from.ilog2() / 2).min(MAX_LEVEL);
        Self { step, leap: powers.square(level as usize).rest.transpose(), span: 1 << level, later }
    }

    /// The autocorrelations along each of some unit `rows`, at lags below `needed` and on to `wanted` unless they
    /// die out; and whether they have.
    pub fn along(&self, rows: &Dense, needed: usize, wanted: usize) -> (Vec<Vec<f64>>, bool) {
        let mut lagged = vec![Vec::new(); rows.nrows()];
        let has_died = self.extend(&mut lagged, [rows, rows], needed, wanted);
        lagged.iter_mut().for_each(|lags| lags[0] = 1.0);
        (lagged, has_died)
    }

    fn extend(
        &self,
        lagged: &mut [Vec<f64>],
        [left, right]: [&Dense; 2],
        needed: usize,
        wanted: usize,
    ) -> bool {
        let mut near = vec![left.clone()];
        (1..self.span).for_each(|i| near.push(multiply(&near[i - 1], &self.step)));
        let (mut far, start) = (right.clone(), lagged[0].len());
        loop {
            for near in &near {
                lagged.iter_mut().zip(row_dots(near, &far)).for_each(|(lags, r)| lags.push(r));
            }
            let (count, has_died) = (lagged[0].len(), far.iter().all(|value| value.abs() < DEAD));
            if count >= needed && (has_died || count >= wanted) {
                return has_died;
            }
            if let Some(later) = self.later.as_ref().filter(|later| start + later.from == count) {
                let ends = [multiply(left, &later.left), multiply(right, &later.right)];
                return later.lags.extend(lagged, ends.each_ref(), needed, wanted);
            }
            far = multiply(&far, &self.leap);
        }
    }
}
