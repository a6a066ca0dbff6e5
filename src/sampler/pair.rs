//! Two variables that are drawn in turn, with the whole state in registers.
//!
//! Such a sweep is so short that stepping through a list of assignments costs more than its arithmetic.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::formula::{Formula, shifted};
use crate::random::Noise;

/// A sweep that gives the bits of its two [`Assignment`](super::assignment::Assignment)s.
#[derive(Clone, Copy)]
pub(super) struct Pair(Member, Member);

/// A variable's mean, and the weights of its noise and of the other variable.
#[derive(Clone, Copy)]
struct Member {
    mean: f64,
    noise: f64,
    other: f64,
}

impl Pair {
    /// The sweep, if it draws the first of two variables from the second, and then the second from the first.
    pub fn new(sweep: &[&Formula], mean: &[f64]) -> Option<Self> {
        let member = |k: usize| match sweep[k].terms[..] {
            [(slot, other)] if (sweep[k].target, slot) == (k, 1 - k) => {
                Some(Member { mean: mean[k], noise: sweep[k].noise, other })
            }
            _ => None,
        };
        if sweep.len() == 2 { Some(Self(member(0)?, member(1)?)) } else { None }
    }

    /// [`Group::sample`](super::kernel::Group::sample), for `L` chains.
    #[inline(always)]
    pub fn sample<const L: usize>(
        self,
        simd: impl Simd,
        state: &mut [f64],
        noise: &mut Noise<L>,
        thin: usize,
        out: &mut [f64],
    ) {
        let (Self(first, second), state) = (self, state.as_chunks_mut::<L>().0);
        let (mut y, mut rows) = (state[1], noise.unused());
        for [x_out, y_out] in out.as_chunks_mut::<L>().0.as_chunks_mut().0 {
            for _ in 0..thin {
                // Rows are made in even numbers, so none is left over.
                if rows.is_empty() {
                    rows = if L < 4 { noise.top_up(simd) } else { noise.refill(0) };
                }
                let x = first.draw(simd, &rows[0], y);
                y = second.draw(simd, &rows[1], x);
                *x_out = shifted(simd, x, first.mean);
                *y_out = shifted(simd, y, second.mean);
                rows = &rows[2..];
            }
        }
        let unused = rows.len();
        noise.leave(unused);
        // No sweep reads the old value of the first variable.
        state[1] = y;
    }
}

impl Member {
    #[inline(always)]
    fn draw<const L: usize>(self, simd: impl Simd, normals: &[f64; L], mut x: [f64; L]) -> [f64; L] {
        let ((vectors, rest), normals) = (x.as_chunks_mut::<8>(), normals.as_chunks::<8>());
        for (x, normal) in vectors.iter_mut().zip(normals.0) {
            *x = (f64x8::from_slice(simd, normal) * self.noise + f64x8::from_slice(simd, x) * self.other)
                .into();
        }
        for (x, normal) in rest.iter_mut().zip(normals.1) {
            *x = normal * self.noise + *x * self.other;
        }
        x
    }
}
