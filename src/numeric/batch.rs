//! One formula for many arguments, in SIMD lanes. Each result has the bits that it would have had alone.

use crate::lanes::{Real, compiled, exp, unpack, with_width};

/// A function of `IN` numbers that gives `OUT`.
pub(super) trait Formula<const IN: usize, const OUT: usize> {
    /// Arguments that [`Formula::usual`] is quick to take, for lanes that have no others.
    const IDLE: [f64; IN];

    /// The result, if [`Formula::usual`] is not for these arguments.
    fn special(_arguments: [f64; IN]) -> Option<[f64; OUT]> {
        None
    }

    fn usual<R: Real>(arguments: [R; IN]) -> [R; OUT];

    fn one(arguments: [f64; IN]) -> [f64; OUT] {
        Self::special(arguments).unwrap_or_else(|| Self::usual(arguments))
    }

    fn many(arguments: &[[f64; IN]], results: &mut [[f64; OUT]]) {
        with_width!(arguments.len(), |zero| compiled!(zero, Self::in_lanes(zero, arguments, results)));
    }

    #[inline(always)]
    fn in_lanes<R: Real>(zero: R, arguments: &[[f64; IN]], results: &mut [[f64; OUT]]) {
        for (arguments, results) in arguments.chunks(R::LANES).zip(results.chunks_mut(R::LANES)) {
            let (mut columns, mut is_usual) = (Self::IDLE.map(|idle| [idle; 16]), [false; 16]);
            for (lane, (arguments, result)) in arguments.iter().zip(&mut *results).enumerate() {
                if let Some(special) = Self::special(*arguments) {
                    *result = special;
                    continue;
                }
                is_usual[lane] = true;
                for k in 0..IN {
                    columns[k][lane] = arguments[k];
                }
            }
            let mut lanes = [zero; IN];
            for k in 0..IN {
                lanes[k] = zero.load(&columns[k]);
            }
            for (k, found) in Self::usual(lanes).into_iter().enumerate() {
                let found = unpack(found);
                for (lane, result) in results.iter_mut().enumerate() {
                    if is_usual[lane] {
                        result[k] = found[lane];
                    }
                }
            }
        }
    }
}

/// Replaces each value by its exponential.
pub(crate) fn exp_in_place(values: &mut [f64]) {
    #[inline(always)]
    fn in_lanes<R: Real>(zero: R, values: &mut [f64]) {
        let mut packs = values.chunks_exact_mut(R::LANES);
        for pack in &mut packs {
            exp(zero.load(pack)).store(pack);
        }
        for value in packs.into_remainder() {
            *value = exp(*value);
        }
    }
    with_width!(values.len(), |zero| compiled!(zero, in_lanes(zero, values)));
}
