//! A dense sweep in a fixed order, with the sums of several formulas taken side by side.
//!
//! Each sum starts from its noise and adds its terms from the oldest slot to the newest. Consecutive
//! formulas can then share one pass over the slots that were written before them, which fills the
//! vectors even for one chain, and panels of any height give the same bits.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::formula::{Formula, Instruction};

/// Up to `R` consecutive formulas, which are its rows. It serves up to `32 / R` lanes.
pub(super) struct Panel<const R: usize> {
    noise: [f64; R],
    /// The slots that are read as they were before the panel, oldest first.
    earlier: Vec<Stretch<R>>,
    outputs: Vec<PanelOutput<R>>,
}

/// Consecutive slots, taken upwards or downwards, with each row's weight for each.
struct Stretch<const R: usize> {
    lowest: usize,
    is_downwards: bool,
    /// From the lowest slot.
    weights: Vec<[f64; R]>,
}

/// Where a row's sum goes.
struct PanelOutput<const R: usize> {
    target: usize,
    is_last: bool,
    /// The weight of the new value in each later row.
    weights: [f64; R],
}

impl<const R: usize> Panel<R> {
    /// Cuts a whole sweep over `slots` slots into panels.
    pub fn cut(sweep: &[Formula], slots: usize) -> Vec<Self> {
        const { assert!(R <= crate::random::KEPT) };
        // When each slot was last written, counted from the start of the sweep before this one.
        let mut written = vec![0; slots];
        sweep.iter().enumerate().for_each(|(time, formula)| written[formula.target] = time);
        let panel = |(index, formulas): (usize, &[Formula])| {
            let start = sweep.len() + index * R;
            let mut by_age = Vec::from_iter(0..slots);
            by_age.sort_by_key(|&slot| written[slot]);
            let (mut noise, mut earlier) = ([0.0; R], vec![[0.0; R]; slots]);
            let mut outputs = Vec::<PanelOutput<R>>::new();
            for (row, formula) in formulas.iter().enumerate() {
                noise[row] = formula.noise;
                for &(slot, weight) in &formula.terms {
                    match written[slot].checked_sub(start) {
                        Some(writer) => outputs[writer].weights[row] = weight,
                        None => earlier[slot][row] = weight,
                    }
                }
                outputs.push(PanelOutput {
                    target: formula.target,
                    is_last: formula.is_last,
                    weights: [0.0; R],
                });
                written[formula.target] = start + row;
            }
            by_age.retain(|&slot| earlier[slot] != [0.0; R]);
            Self { noise, earlier: Stretch::cover(&by_age, &earlier), outputs }
        };
        sweep.chunks(R).enumerate().map(panel).collect()
    }
}

impl<const R: usize> Stretch<R> {
    /// Stretches that take `slots` in their order.
    fn cover(slots: &[usize], weights: &[[f64; R]]) -> Vec<Self> {
        let stretch = |slots: &[usize]| {
            let (first, last) = (slots[0], slots[slots.len() - 1]);
            let lowest = first.min(last);
            Self { lowest, is_downwards: last < first, weights: weights[lowest..][..slots.len()].to_vec() }
        };
        slots.chunk_by(|a, b| a.abs_diff(*b) == 1).map(stretch).collect()
    }
}

/// Runs `work` for each row below `count`, with the row a constant, so that the sums stay in registers.
macro_rules! for_each_row {
    ($row:ident < $count:expr => $work:block) => {
        for_each_row!($row, $count, $work, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($row:ident, $count:expr, $work:block, $($number:literal)*) => {
        $(let $row: usize = $number;
        if $row < R && $row < $count $work)*
    };
}

impl<const R: usize> Instruction for Panel<R> {
    #[inline(always)]
    fn normals(&self) -> usize {
        self.outputs.len()
    }

    #[inline(always)]
    fn apply<S: Simd, const L: usize>(
        &self,
        simd: S,
        x: &mut [[f64; L]],
        noise: &[[f64; L]],
        _: &mut [f64; L],
        mut visit: impl FnMut(&[[f64; L]]),
    ) {
        let mut first = [0.0; 32];
        for_each_row!(row < noise.len() => {
            for lane in 0..L {
                first[place::<R, L>(row, lane)] = self.noise[row] * noise[row][lane];
            }
        });
        let mut sums = [f64x8::splat(simd, 0.0); 4];
        for (sum, &first) in sums.iter_mut().zip(first.as_chunks().0) {
            *sum = first.simd_into(simd);
        }
        for Stretch { lowest, is_downwards, weights } in &self.earlier {
            let x = &x[*lowest..][..weights.len()];
            if *is_downwards {
                for (weights, x) in weights.iter().zip(x).rev() {
                    add(&mut sums, 0, weights, x);
                }
                continue;
            }
            // Four at a time leave more of the processor to the arithmetic.
            let (weights, x) = (weights.as_chunks::<4>(), x.as_chunks::<4>());
            for (weights, x) in weights.0.iter().zip(x.0) {
                for k in 0..4 {
                    add(&mut sums, 0, &weights[k], &x[k]);
                }
            }
            for (weights, x) in weights.1.iter().zip(x.1) {
                add(&mut sums, 0, weights, x);
            }
        }
        for_each_row!(row < self.outputs.len() => {
            let (output, mut value) = (&self.outputs[row], [0.0; L]);
            for (lane, value) in value.iter_mut().enumerate() {
                let place = place::<R, L>(row, lane);
                *value = sums[place / 8][place % 8];
            }
            x[output.target] = value;
            add(&mut sums, row + 1, &output.weights, &value);
            if output.is_last {
                visit(x);
            }
        });
    }
}

/// Where a row's sum is in a lane. A vector holds eight lanes or, if there are fewer, eight rows.
#[inline(always)]
fn place<const R: usize, const L: usize>(row: usize, lane: usize) -> usize {
    if L < 8 { lane * R + row } else { row * L + lane }
}

/// Adds a term to the sums of the rows from `first` on, and perhaps to those before.
#[inline(always)]
fn add<S: Simd, const R: usize, const L: usize>(
    sums: &mut [f64x8<S>; 4],
    first: usize,
    weights: &[f64; R],
    x: &[f64; L],
) {
    for (place, sum) in (0..R * L).step_by(8).zip(sums) {
        if L < 8 && place % R + 8 > first {
            *sum += f64x8::from_slice(sum.simd, &weights[place % R..][..8]) * x[place / R];
        } else if L >= 8 && place / L >= first {
            *sum += f64x8::from_slice(sum.simd, &x[place % L..][..8]) * weights[place / L];
        }
    }
}
