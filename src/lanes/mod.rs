//! Arithmetic that is written once, for one chain or for a chain in each SIMD lane.
//!
//! Code that is generic over [`Real`] gets vector instructions only where it is inlined into a [`compiled!`]
//! block. So mark its functions and closures `#[inline(always)]`, and loop with `for`, not with an iterator's
//! closures. A lapse costs speed, and never changes a result.

mod functions;
mod pack;
mod real;

pub(crate) use functions::{
    digamma, exp, exp_m1, has_log_below, ln, ln_1p, ln_gamma, ln_of_normal, logistic, polynomial,
};
use real::Like;
pub(crate) use real::{Mask, Real, Stencil, Word, select};

use crate::system::workers::best_level;

/// Marks each function `#[inline(always)]`.
macro_rules! inlined {
    ($($function:item)*) => { $(#[inline(always)] $function)* };
}
pub(crate) use inlined;

/// Compiles an expression with the instructions of a [`Real`]'s type. A large one is compiled once and then
/// called, which keeps the code small.
macro_rules! compiled {
    ($real:expr, $work:expr) => {
        $crate::lanes::Real::compile(
            $real,
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use compiled;

cfg_select! {
    target_arch = "x86_64" => {
        pub(crate) type Baseline = pack::Pack<fearless_simd::Sse2, 2>;
        pub(crate) type Narrow = pack::Pack<fearless_simd::Avx2, 1>;
        pub(crate) type Wide = pack::Pack<fearless_simd::Avx2, 2>;
        pub(crate) type Widest = pack::Pack<fearless_simd::Avx512, 2>;
    }
    target_arch = "aarch64" => {
        pub(crate) type Baseline = pack::Pack<fearless_simd::Neon, 4>;
        pub(crate) type Narrow = pack::Pack<fearless_simd::Neon, 2>;
        pub(crate) use {Baseline as Wide, Baseline as Widest};
    }
    _ => {
        pub(crate) use {f64 as Baseline, f64 as Narrow, f64 as Wide, f64 as Widest};
    }
}

/// Zero, as each of the types that chains run in.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "other CPUs have one level"))]
pub(crate) enum Width {
    One(f64),
    Baseline(Baseline),
    Narrow(Narrow),
    Wide(Wide),
    Widest(Widest),
}

impl Width {
    /// The type for so many chains at this thread's SIMD level. It may have more lanes, or fewer.
    pub fn of(chains: usize) -> Self {
        let vector = cfg_select! {
            target_arch = "x86_64" => match best_level() {
                (crate::Simd::Baseline, level) => level.as_sse2().map(Baseline::zero).map(Self::Baseline),
                (_, level) if chains <= Narrow::LANES => level.as_avx2().map(Narrow::zero).map(Self::Narrow),
                (crate::Simd::Avx512, level) if chains > Wide::LANES => {
                    level.as_avx512().map(Widest::zero).map(Self::Widest)
                }
                (_, level) => level.as_avx2().map(Wide::zero).map(Self::Wide),
            },
            target_arch = "aarch64" => match best_level().1.as_neon() {
                simd if chains <= Narrow::LANES => simd.map(Narrow::zero).map(Self::Narrow),
                simd => simd.map(Baseline::zero).map(Self::Baseline),
            },
            _ => None,
        };
        vector.filter(|_| chains > 1).unwrap_or(Self::One(0.0))
    }

    /// The most chains that move together on this thread.
    pub fn most_lanes() -> usize {
        fn lanes<R: Real>(_: R) -> usize {
            R::LANES
        }
        with_width!(usize::MAX, |zero| lanes(zero))
    }
}

/// Evaluates an expression with `zero` in the [`Width`] for so many chains.
macro_rules! with_width {
    ($chains:expr, |$zero:ident| $work:expr) => {
        match $crate::lanes::Width::of($chains) {
            $crate::lanes::Width::One($zero) => $work,
            $crate::lanes::Width::Baseline($zero) => $work,
            $crate::lanes::Width::Narrow($zero) => $work,
            $crate::lanes::Width::Wide($zero) => $work,
            $crate::lanes::Width::Widest($zero) => $work,
        }
    };
}
pub(crate) use with_width;

/// Declares a trait whose objects implement `$generic<R>` for every [`Width`].
macro_rules! for_every_width {
    ($(#[$doc:meta])* trait $name:ident: $generic:ident { $($method:tt)* }) => {
        $(#[$doc])*
        pub(crate) trait $name:
            $generic<f64>
            + $generic<$crate::lanes::Baseline>
            + $generic<$crate::lanes::Narrow>
            + $generic<$crate::lanes::Wide>
            + $generic<$crate::lanes::Widest>
        {
            $($method)*
        }
    };
}
pub(crate) use for_every_width;

/// Each variable of some rows, with a row in each lane. Lanes beyond the rows repeat the first.
pub(crate) fn gather<R: Real>(
    zero: R,
    rows: usize,
    variables: usize,
    at: impl Fn(usize, usize) -> f64,
) -> Vec<R> {
    let mut lanes = vec![0.0; R::LANES];
    let variable = |i| {
        lanes.iter_mut().enumerate().for_each(|(row, lane)| *lane = at(if row < rows { row } else { 0 }, i));
        zero.load(&lanes)
    };
    (0..variables).map(variable).collect()
}

/// The values in the lanes, and then zeros.
#[inline(always)]
pub(crate) fn unpack<R: Real>(x: R) -> [f64; 16] {
    let mut values = [0.0; 16];
    x.store(&mut values);
    values
}

#[cfg(test)]
mod tests;
