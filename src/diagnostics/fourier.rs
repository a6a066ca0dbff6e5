//! A Fourier transform for autocovariances, with the same bits at every SIMD level.
//!
//! It is our own for that reason: FFT libraries choose their algorithm by CPU and fuse multiply-adds, or else
//! do not vectorise. A power spectrum may be in any order, so this one leaves frequencies scrambled and never
//! permutes. Each block then has a single twiddle factor, and the inner loops are plain passes over four slices.

use std::f64::consts::PI;

use fearless_simd::{Simd, SimdInto, f64x4};
use rayon::prelude::*;

use crate::system::workers::vectorized;

/// A block of this many points stays in the fastest cache through all its remaining stages.
const LEAF: usize = 1024;
/// Larger blocks than this are worth other threads.
const PARALLEL: usize = 1 << 14;
pub(super) const MIN_SIZE: usize = 16;

type LaneRow = [f64; 4];

/// The transform of a size that is a power of two, and at least [`MIN_SIZE`].
pub(super) struct Fourier {
    /// The real and imaginary part of each block's twiddle factor, which is the same at every stage.
    twiddles: [Vec<f64>; 2],
}

impl Fourier {
    pub fn new(size: usize) -> Self {
        let (mut re, mut im) = (vec![1.0; size / 4], vec![0.0; size / 4]);
        for known in (0..re.len().ilog2()).map(|level| 1 << level) {
            let (sin, cos) = libm::sincos(-PI / (4 * known) as f64);
            for k in 0..known {
                (re[known + k], im[known + k]) = (re[k] * cos - im[k] * sin, re[k] * sin + im[k] * cos);
            }
        }
        Self { twiddles: [re, im] }
    }

    /// The discrete Fourier transform, in place. Its output is scrambled, or with `BACK`, its
    /// input is. For a real and even spectrum, `BACK` is therefore the inverse times the size.
    pub fn transform<const BACK: bool>(&self, re: &mut [f64], im: &mut [f64]) {
        if re.len().ilog2().is_multiple_of(2) {
            return self.block::<BACK>(re, im, 0);
        }
        let halve = |part: &mut [f64]| {
            let (low, high) = part.split_at_mut(part.len() / 2);
            vectorized!(low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b)));
        };
        if !BACK {
            halve(re);
            halve(im);
        }
        self.blocks::<BACK>(re, im, 0, 2);
        if BACK {
            halve(re);
            halve(im);
        }
    }

    fn blocks<const BACK: bool>(&self, re: &mut [f64], im: &mut [f64], first: usize, count: usize) {
        let size = re.len() / count;
        let each =
            |(index, (re, im)): (usize, (&mut [f64], &mut [f64]))| self.block::<BACK>(re, im, first + index);
        if re.len() > PARALLEL {
            re.par_chunks_mut(size).zip(im.par_chunks_mut(size)).enumerate().for_each(each);
        } else {
            re.chunks_mut(size).zip(im.chunks_mut(size)).enumerate().for_each(each);
        }
    }

    /// All the stages of the block at `index` among those of its size, which is a power of four.
    fn block<const BACK: bool>(&self, re: &mut [f64], im: &mut [f64], index: usize) {
        let size = re.len();
        if size <= LEAF {
            let stages = size.ilog2() / 2;
            return vectorized!(simd => for stage in 0..stages {
                let depth = 2 * if BACK { stages - 1 - stage } else { stage };
                self.stage::<_, BACK>(simd, re, im, index << depth, size >> depth);
            });
        }
        if BACK {
            self.blocks::<BACK>(re, im, 4 * index, 4);
        }
        vectorized!(simd => self.stage::<_, BACK>(simd, re, im, index, size));
        if !BACK {
            self.blocks::<BACK>(re, im, 4 * index, 4);
        }
    }

    /// One radix-4 stage of consecutive blocks of `size`.
    #[inline(always)]
    fn stage<S: Simd, const BACK: bool>(
        &self,
        simd: S,
        re: &mut [f64],
        im: &mut [f64],
        first: usize,
        size: usize,
    ) {
        let (re, im) = (re.as_chunks_mut::<4>().0, im.as_chunks_mut::<4>().0);
        let [cos, sin] = [&self.twiddles[0][first..], &self.twiddles[1][first..]];
        if size == 4 {
            // Four blocks go side by side in the lanes. The spectrum stays transposed.
            let blocks = re.as_chunks_mut::<4>().0.iter_mut().zip(im.as_chunks_mut::<4>().0);
            for ((re, im), (&cos, &sin)) in blocks.zip(cos.as_chunks().0.iter().zip(sin.as_chunks().0)) {
                let (mut x, mut y) = if BACK { (*re, *im) } else { (transpose(*re), transpose(*im)) };
                butterfly::<S, BACK>(
                    simd,
                    x.each_mut(),
                    y.each_mut(),
                    Complex::load(simd, cos, sin).powers(),
                );
                (*re, *im) = if BACK { (transpose(x), transpose(y)) } else { (x, y) };
            }
            return;
        }
        let blocks = re.chunks_exact_mut(size / 4).zip(im.chunks_exact_mut(size / 4));
        for ((re, im), (&cos, &sin)) in blocks.zip(cos.iter().zip(sin)) {
            let powers = Complex::load(simd, [cos; 4], [sin; 4]).powers();
            for (x, y) in quarters(re).zip(quarters(im)) {
                butterfly::<S, BACK>(simd, x, y, powers);
            }
        }
    }
}

/// The rows at the same place in each quarter of a block.
#[inline(always)]
fn quarters(block: &mut [LaneRow]) -> impl Iterator<Item = [&mut LaneRow; 4]> {
    let (low, high) = block.split_at_mut(block.len() / 2);
    let ((a, b), (c, d)) = (low.split_at_mut(low.len() / 2), high.split_at_mut(high.len() / 2));
    a.iter_mut().zip(b).zip(c).zip(d).map(|(((a, b), c), d)| [a, b, c, d])
}

#[inline(always)]
fn transpose([a, b, c, d]: [LaneRow; 4]) -> [LaneRow; 4] {
    [[a[0], b[0], c[0], d[0]], [a[1], b[1], c[1], d[1]], [a[2], b[2], c[2], d[2]], [a[3], b[3], c[3], d[3]]]
}

/// With `BACK`, the transpose of the forward butterfly.
#[inline(always)]
fn butterfly<S: Simd, const BACK: bool>(
    simd: S,
    re: [&mut LaneRow; 4],
    im: [&mut LaneRow; 4],
    [w1, w2, w3]: [Complex<S>; 3],
) {
    let [a, b] = [Complex::load(simd, *re[0], *im[0]), Complex::load(simd, *re[1], *im[1])];
    let [c, d] = [Complex::load(simd, *re[2], *im[2]), Complex::load(simd, *re[3], *im[3])];
    let [a, b, c, d] = if BACK { [a, c, b, d] } else { [a, b.times(w1), c.times(w2), d.times(w3)] };
    let ([sum, difference], other) = (a.plus_minus(c), Complex(b.0 + d.0, b.1 + d.1));
    let ([zero, two], [one, three]) =
        (sum.plus_minus(other), difference.plus_minus(Complex(b.1 - d.1, d.0 - b.0)));
    let points =
        if BACK { [zero, one.times(w1), two.times(w2), three.times(w3)] } else { [zero, two, one, three] };
    for k in 0..4 {
        (*re[k], *im[k]) = (points[k].0.into(), points[k].1.into());
    }
}

/// Four complex numbers.
#[derive(Clone, Copy)]
struct Complex<S: Simd>(f64x4<S>, f64x4<S>);

impl<S: Simd> Complex<S> {
    #[inline(always)]
    fn load(simd: S, re: LaneRow, im: LaneRow) -> Self {
        Self(re.simd_into(simd), im.simd_into(simd))
    }

    #[inline(always)]
    fn plus_minus(self, other: Self) -> [Self; 2] {
        [Self(self.0 + other.0, self.1 + other.1), Self(self.0 - other.0, self.1 - other.1)]
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }

    #[inline(always)]
    fn powers(self) -> [Self; 3] {
        [self, self.times(self), self.times(self).times(self)]
    }
}
