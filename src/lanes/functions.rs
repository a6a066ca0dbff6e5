//! Elementary and gamma functions from arithmetic alone, so that every lane, level and platform gets the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{Mask, Real, Word, compiled, select};

/// `ln 2` as a part whose products with exponents are exact, and the rest.
const LN_2_PARTS: (f64, f64) = (0.693_147_180_485_539_1, 7.440_617_110_012_397e-11);

/// Adding this rounds to a whole number, which the low bits of the sum then hold.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// `c[0] + c[1] x + ...`, as two halves that do not wait for each other.
#[inline(always)]
pub(crate) fn polynomial<R: Real, const TERMS: usize>(x: R, c: [f64; TERMS]) -> R {
    let square = x * x;
    let mut halves = [x.like(c[TERMS - 1]), x.like(c[TERMS - 2])];
    for k in 2..TERMS {
        halves[k % 2] = halves[k % 2] * square + c[TERMS - 1 - k];
    }
    halves[(TERMS - 1) % 2] + halves[TERMS % 2] * x
}

/// A whole `k`, plus [`ROUNDER`], and a small `m`, such that `e^x = 2^k (1 + m)`.
#[inline(always)]
fn split_exp<R: Real>(x: R) -> (R, R) {
    /// Chebyshev's fit to `(e^r - 1 - r) / r^2` within `ln 2 / 2` of zero.
    const FIT: [f64; 10] = [
        0.500_000_000_000_000_1,
        0.166_666_666_666_666_69,
        0.041_666_666_666_624_13,
        0.008_333_333_333_330_062,
        0.001_388_888_891_721_371_7,
        1.984_126_986_305_361_8e-4,
        2.480_152_129_595_437_6e-5,
        2.755_726_845_999_706_4e-6,
        2.762_008_844_540_974_6e-7,
        2.510_038_549_551_032e-8,
    ];
    let rounded = x * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = x - k * LN_2_PARTS.0 - k * LN_2_PARTS.1;
    (rounded, r + r * r * polynomial(r, FIT))
}

/// `2^k`, from `k + ROUNDER`.
#[inline(always)]
fn power_of_two<R: Real>(rounded: R) -> R {
    R::from_word((rounded.to_word() << 52).wrapping_add(rounded.like(1.0).to_word()))
}

/// `e^x`, to about one unit in the last place.
#[inline(always)]
pub(crate) fn exp<R: Real>(x: R) -> R {
    compiled!(x, {
        let (rounded, m) = split_exp(x);
        if x.abs().lt(700.0).all() {
            (m + 1.0) * power_of_two(rounded)
        } else {
            exp_near_ends(x.detached()).detached()
        }
    })
}

/// Near the ends of the range `2^k` is not a number, but two halves of it are. Elsewhere the bits are the same.
#[cold]
#[inline(never)]
fn exp_near_ends<R: Real>(x: R) -> R {
    compiled!(x, {
        let (rounded, m) = split_exp(x.at_least(-746.0).at_most(710.0));
        let half = (rounded - ROUNDER) * 0.5 + ROUNDER;
        (m + 1.0) * power_of_two(half) * power_of_two(rounded - half + ROUNDER)
    })
}

/// `e^x - 1`, for `x` up to 709.
#[inline(always)]
pub(crate) fn exp_m1<R: Real>(x: R) -> R {
    compiled!(x, {
        let (rounded, m) = split_exp(x.at_least(-40.0));
        let scale = power_of_two(rounded);
        scale * m + (scale - 1.0)
    })
}

/// A whole `k` and an `f` such that `x = 2^k (1 + f)`, with `1 + f` from the root of a half to the root of two.
#[inline(always)]
fn split_log<R: Real>(x: R) -> (R, R) {
    let least = FRAC_1_SQRT_2.to_bits();
    let word = x.to_word().wrapping_add(x.word(1f64.to_bits() - least));
    let k = R::from_word(word >> 52 | x.word(ROUNDER.to_bits())) - (ROUNDER + 1023.0);
    (k, R::from_word((word & x.word(u64::MAX >> 12)).wrapping_add(x.word(least))) - 1.0)
}

/// Whether `ln_of_normal(x) < bound`. A cubic that is within 0.002 of the log nearly always tells, far sooner.
#[inline(always)]
pub(crate) fn has_log_below<R: Real>(x: R, bound: R) -> R::Mask {
    let (k, f) = split_log(x);
    let rough = (k * LN_2 + f) + f * f * (f * 0.312 - 0.522);
    if (rough - bound).abs().lt(0.002).any() { ln_of_normal(x).lt(bound) } else { rough.lt(bound) }
}

/// The log of a positive number that is neither subnormal nor infinite.
#[inline(always)]
pub(crate) fn ln_of_normal<R: Real>(x: R) -> R {
    /// Chebyshev's fit to `(2 atanh(s) - 2 s) / s^3`, in `s^2`.
    const FIT: [f64; 7] = [
        0.666_666_666_666_667,
        0.399_999_999_998_993_8,
        0.285_714_286_260_310_65,
        0.222_222_111_257_228_1,
        0.181_828_897_861_910_42,
        0.153_316_996_335_438_58,
        0.146_167_211_798_618_16,
    ];
    compiled!(x, {
        let (k, f) = split_log(x);
        let s = f / (f + 2.0);
        k * LN_2 + (f - s * (f - s * s * polynomial(s * s, FIT)))
    })
}

/// The natural log, to about one unit in the last place.
#[inline(always)]
pub(crate) fn ln<R: Real>(x: R) -> R {
    let is_normal = x.ge(f64::MIN_POSITIVE) & x.lt(f64::INFINITY);
    let usual = ln_of_normal(x);
    if is_normal.all() { usual } else { select(is_normal, usual, ln_by_lanes(x.detached())) }
}

#[cold]
#[inline(never)]
fn ln_by_lanes<R: Real>(x: R) -> R {
    x.map(libm::log)
}

/// `ln(1 + x)`.
#[inline(always)]
pub(crate) fn ln_1p<R: Real>(x: R) -> R {
    compiled!(x, {
        let sum = x + 1.0;
        let lost = (x - (sum - 1.0)) / sum;
        ln(sum) + lost.only_if(lost.finite(), 0.0)
    })
}

/// `1 / (1 + e^-x)`.
#[inline(always)]
pub(crate) fn logistic<R: Real>(x: R) -> R {
    let small = exp(-x.abs());
    small.only_if(x.lt(0.0), 1.0) / (small + 1.0)
}

/// Where the asymptotic series of the gamma functions start to hold.
const LARGE: f64 = 8.0;

/// `ln Gamma(x)`, less Stirling's formula, from `r = 1 / x` (DLMF 5.11.1). It is good to 1e-15 from `x = 8`.
#[inline(always)]
fn stirling_error<R: Real>(r: R) -> R {
    let terms = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360_360.0,
        1.0 / 156.0,
    ];
    r * polynomial(r * r, terms)
}

/// For an `x` below [`LARGE`]: `x + 8`, the product `x (x + 1) ... (x + 7)` and its derivative. Else `x`, 1 and 0.
#[inline(always)]
fn raise<R: Real>(x: R) -> (R, R, R) {
    // Factors from opposite ends pair up as `q + c`.
    let (is_small, q) = (x.lt(LARGE), x * (x + 7.0));
    let (low, high) = (q * (q + 6.0), (q + 10.0) * (q + 12.0));
    let derivative = ((q + 3.0) * high + (q + 11.0) * low) * (x * 4.0 + 14.0);
    (select(is_small, x + LARGE, x), (low * high).only_if(is_small, 1.0), derivative.only_if(is_small, 0.0))
}

/// `ln Gamma(x)` for a positive `x`, to 1e-14 plus a few units in the last place.
#[inline(always)]
pub(crate) fn ln_gamma<R: Real>(x: R) -> R {
    const LN_ROOT_TAU: f64 = 0.918_938_533_204_672_8;
    compiled!(x, {
        let (y, product, _) = raise(x);
        let raised = (y - 0.5) * ln(y) - y + LN_ROOT_TAU + stirling_error(y.recip());
        if x.lt(LARGE).any() { raised - ln(product) } else { raised }
    })
}

/// The derivative of [`ln_gamma`], to 1e-13 (DLMF 5.11.2).
#[inline(always)]
pub(crate) fn digamma<R: Real>(x: R) -> R {
    let terms = [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32_760.0];
    compiled!(x, {
        let (y, product, derivative) = raise(x);
        let r = y.recip();
        ln(y) - r * (r * polynomial(r * r, terms) + 0.5) - derivative / product
    })
}
