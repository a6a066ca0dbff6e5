//! Autocorrelations at every lag, by short steps and long leaps.
//!
//! With `a' W^(i + s j) a = (a' W^i) ((W^s)^j a)`, `s` steps and `m` leaps give `s m` lags.

use super::powers::{Powers, row_dots};
use crate::numeric::linalg::{Dense, Factored, multiply};

/// Autocorrelations have died out once the power behind them has no entry above this.
pub(super) const DEAD: f64 = 1e-12;

/// The most steps to a leap, as a power of two.
const MAX_LEVEL: usize = 6;

pub(super) struct Lags<'a> {
    step: &'a Factored,
    leap: &'a Factored,
    /// The steps in a leap.
    span: usize,
    /// What takes a row through its first leap, and through each later one. Between leaps it has only as many
    /// entries as the leap's rank.
    first: Dense,
    later: Dense,
    /// The lags that are given in any case, and those that are given unless they die out.
    needed: usize,
    wanted: usize,
}

impl<'a> Lags<'a> {
    /// For lags below `needed`, and on to `wanted`. They are gone by `2^convergence`, if that is given.
    pub fn new(step: &'a Powers, needed: usize, wanted: usize, convergence: Option<usize>) -> Self {
        let expected = convergence.map_or(wanted, |level| wanted.min(1 << level >> 1)).max(needed) as f64;
        let cost = |&level: &usize| {
            let (rest, span) = (&step.square(level).rest, f64::from(1 << level));
            let share = rest.nrows() as f64 / rest.ncols() as f64;
            span + expected / span * share * share
        };
        let level = (0..=MAX_LEVEL).min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
        let leap = step.square(level);
        let first = leap.rest.transpose();
        let later =
            leap.basis.as_ref().map_or_else(|| first.clone(), |basis| multiply(&basis.transpose(), &first));
        Self { step: step.square(0), leap, span: 1 << level, first, later, needed, wanted }
    }

    /// The autocorrelations along each of some unit `rows`, from lag 0; and whether they have died out.
    pub fn along(&self, rows: &Dense) -> (Vec<Vec<f64>>, bool) {
        let mut lagged = vec![vec![1.0]; rows.nrows()];
        let mut push = |values: Vec<f64>| lagged.iter_mut().zip(values).for_each(|(lags, r)| lags.push(r));
        let mut near = vec![rows.clone()];
        for i in 1..self.span {
            near.push(self.step.after(&near[i - 1]));
            push(row_dots(&near[i], rows));
        }
        if let Some(basis) = &self.leap.basis {
            near.iter_mut().for_each(|near| *near = multiply(near, basis));
        }
        let (mut far, mut count) = (multiply(rows, &self.first), self.span);
        loop {
            let has_died = far.iter().all(|value| value.abs() < DEAD);
            if count >= self.needed && (has_died || count >= self.wanted) {
                return (lagged, has_died);
            }
            near.iter().for_each(|near| push(row_dots(near, &far)));
            (far, count) = (multiply(&far, &self.later), count + self.span);
        }
    }
}
