//! Running sums and checksums of a group's draws.
//!
//! A column is one variable of one chain. Each of its sums is taken draw by draw, so it depends on
//! neither the lanes nor the blocks.

use fearless_simd::{Simd, SimdBase};

use super::digest;
use crate::diagnostics::Layout;
use crate::numeric::{Aligned, aligned_zeros};
use crate::system::workers::vectorized;

/// The rows of [`Accumulator::state`].
const CENTRE: usize = 0;
const SUM: usize = 1;
const SQUARES: usize = 2;
const LEAST: usize = 3;
const GREATEST: usize = 4;
const CHECKSUM: usize = 5;

/// Lags per pass over a block.
const LAGS_AT_ONCE: usize = 4;

pub(super) struct Accumulator {
    width: usize,
    state: Aligned,
    /// A row of sums of products for each lag.
    products: Vec<f64>,
    /// The last centred draws, a row for each lag, oldest first.
    recent: Vec<f64>,
}

impl Accumulator {
    pub fn new(centre: &[f64], lanes: usize, layout: &Layout) -> Self {
        let width = centre.len() * lanes;
        let mut state = aligned_zeros((CHECKSUM + 1) * width);
        state.chunks_exact_mut(lanes).zip(centre).for_each(|(columns, centre)| columns.fill(*centre));
        state[LEAST * width..][..width].fill(f64::INFINITY);
        state[GREATEST * width..][..width].fill(f64::NEG_INFINITY);
        let lagged = vec![0.0; layout.lags.next_multiple_of(LAGS_AT_ONCE) * width];
        Self { width, state, products: lagged.clone(), recent: lagged }
    }

    /// Adds whole rows.
    pub fn add(&mut self, rows: &[f64]) {
        if !self.products.is_empty() {
            for row in rows.chunks_exact(self.width) {
                self.recent.extend(row.iter().zip(&self.state[..self.width]).map(|(x, centre)| x - centre));
            }
        }
        vectorized!(simd => self.add_all_columns(simd, rows));
        self.recent.drain(..self.recent.len() - self.products.len());
    }

    /// Each sum waits for its last step, so as many run abreast as there are registers for.
    #[inline(always)]
    fn add_all_columns<S: Simd>(&mut self, _: S, rows: &[f64]) {
        let mut column = 0;
        if S::f64s::LEN >= 8 {
            column = self.add_columns::<32>(rows, column);
            column = self.add_columns::<16>(rows, column);
        }
        column = self.add_columns::<8>(rows, column);
        column = self.add_columns::<4>(rows, column);
        column = self.add_columns::<2>(rows, column);
        self.add_columns::<1>(rows, column);
    }

    /// Adds the columns from `column` on, `W` at a time, and returns the first that is left.
    #[inline(always)]
    fn add_columns<const W: usize>(&mut self, rows: &[f64], mut column: usize) -> usize {
        let width = self.width;
        while column + W <= width {
            let mut state = [[0.0; W]; CHECKSUM + 1];
            for (k, values) in state.iter_mut().enumerate() {
                values.copy_from_slice(&self.state[k * width + column..][..W]);
            }
            for row in rows.chunks_exact(width) {
                let row = &row[column..column + W];
                for k in 0..W {
                    let (x, checksum) = (row[k], state[CHECKSUM][k].to_bits());
                    let centred = x - state[CENTRE][k];
                    state[SUM][k] += centred;
                    state[SQUARES][k] += centred * centred;
                    state[LEAST][k] = if state[LEAST][k] < x { state[LEAST][k] } else { x };
                    state[GREATEST][k] = if state[GREATEST][k] > x { state[GREATEST][k] } else { x };
                    state[CHECKSUM][k] = f64::from_bits(digest::add_draw(checksum, x));
                }
            }
            for (k, values) in state.iter().enumerate() {
                self.state[k * width + column..][..W].copy_from_slice(values);
            }
            self.add_products::<W>(column);
            column += W;
        }
        column
    }

    #[inline(always)]
    fn add_products<const W: usize>(&mut self, column: usize) {
        let (width, history) = (self.width, self.products.len());
        for (pass, products) in self.products.chunks_exact_mut(LAGS_AT_ONCE * width).enumerate() {
            let mut sums = [[0.0; W]; LAGS_AT_ONCE];
            for (j, sums) in sums.iter_mut().enumerate() {
                sums.copy_from_slice(&products[j * width + column..][..W]);
            }
            for now in (history + column..self.recent.len()).step_by(width) {
                let later = &self.recent[now..][..W];
                for (j, sums) in sums.iter_mut().enumerate() {
                    let earlier = &self.recent[now - (pass * LAGS_AT_ONCE + j + 1) * width..][..W];
                    for k in 0..W {
                        sums[k] += later[k] * earlier[k];
                    }
                }
            }
            for (j, sums) in sums.iter().enumerate() {
                products[j * width + column..][..W].copy_from_slice(sums);
            }
        }
    }

    /// A value of a column, less its centre.
    pub fn centred(&self, column: usize, value: f64) -> f64 {
        value - self.state[CENTRE * self.width + column]
    }

    /// Moves a column's sum and sum of squares into its cell.
    pub fn end_segment(&mut self, column: usize, segment: usize, cell: &mut [f64]) {
        for (value, row) in cell[2 * segment..].iter_mut().zip([SUM, SQUARES]) {
            *value = std::mem::take(&mut self.state[row * self.width + column]);
        }
    }

    /// Writes the rest of a column's cell, and returns its checksum.
    pub fn end_chain(&self, column: usize, layout: &Layout, cell: &mut [f64]) -> u64 {
        let state = |row: usize| self.state[row * self.width + column];
        cell[layout.extremes()..][..2].copy_from_slice(&[state(LEAST), state(GREATEST)]);
        for k in 1..=layout.lags {
            cell[layout.lag(k)] = self.products[(k - 1) * self.width + column];
            cell[layout.lag(k) + 2] = self.recent[self.recent.len() - k * self.width + column];
        }
        state(CHECKSUM).to_bits()
    }
}
