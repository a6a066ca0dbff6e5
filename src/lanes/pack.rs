//! [`Real`] for several SIMD registers. One alone would leave the CPU waiting for each result.

use std::ops::{
    Add, AddAssign, BitAnd, BitOr, BitXor, Div, Mul, MulAssign, Neg, Not, Shl, Shr, Sub, SubAssign,
};

use fearless_simd::prelude::*;

use super::{Like, Mask, Real, Word, inlined};

/// `N` registers of numbers.
#[derive(Clone, Copy)]
pub(crate) struct Pack<S: Simd, const N: usize>([S::f64s; N]);

#[derive(Clone, Copy)]
pub(crate) struct Masks<S: Simd, const N: usize>([S::mask64s; N]);

#[derive(Clone, Copy)]
pub(crate) struct Words<S: Simd, const N: usize>([S::u64s; N]);

/// The array of an expression's value for each register. A closure would not be compiled for the SIMD level.
macro_rules! each {
    ($k:ident => $value:expr) => {{
        let mut all = [{
            let $k = 0;
            $value
        }; N];
        let mut $k = 1;
        while $k < N {
            all[$k] = $value;
            $k += 1;
        }
        all
    }};
}

macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident),*) => {$(
        impl<S: Simd, const N: usize> $trait for $type<S, N> {
            type Output = Self;
            inlined! { fn $method(self, other: Self) -> Self { Self(each!(k => self.0[k].$method(other.0[k]))) } }
        }
    )*};
    ($type:ident with $right:ty: $($trait:ident $method:ident),*) => {$(
        impl<S: Simd, const N: usize> $trait<$right> for $type<S, N> {
            type Output = Self;
            inlined! { fn $method(self, other: $right) -> Self { Self(each!(k => self.0[k].$method(other))) } }
        }
    )*};
    ($type:ident alone: $trait:ident $method:ident) => {
        impl<S: Simd, const N: usize> $trait for $type<S, N> {
            type Output = Self;
            inlined! { fn $method(self) -> Self { Self(each!(k => self.0[k].$method())) } }
        }
    };
    ($type:ident assigns: $($trait:ident $method:ident $operator:ident),*) => {$(
        impl<S: Simd, const N: usize> $trait for $type<S, N> {
            inlined! { fn $method(&mut self, other: Self) { *self = self.$operator(other) } }
        }
    )*};
}

operators!(Pack: Add add, Sub sub, Mul mul, Div div);
operators!(Pack with f64: Add add, Sub sub, Mul mul, Div div);
operators!(Pack alone: Neg neg);
operators!(Pack assigns: AddAssign add_assign add, SubAssign sub_assign sub, MulAssign mul_assign mul);
operators!(Masks: BitAnd bitand, BitOr bitor);
operators!(Masks alone: Not not);
operators!(Words: BitAnd bitand, BitOr bitor, BitXor bitxor);
operators!(Words with u32: Shl shl, Shr shr);

impl<S: Simd, const N: usize> Pack<S, N> {
    pub fn zero(simd: S) -> Self {
        Self([S::f64s::splat(simd, 0.0); N])
    }
}

impl<S: Simd, const N: usize> Real for Pack<S, N> {
    const LANES: usize = N * S::f64s::LEN;
    type Mask = Masks<S, N>;
    type Word = Words<S, N>;

    inlined! {
        fn compile<T>(self, work: impl FnOnce() -> T) -> T { self.0[0].token().vectorize(work) }

        fn load(self, values: &[f64]) -> Self {
            let (values, width) = (&values[..Self::LANES], S::f64s::LEN);
            Self(each!(k => S::f64s::from_slice(self.0[0].token(), &values[k * width..][..width])))
        }

        fn store(self, values: &mut [f64]) {
            let (values, width) = (&mut values[..Self::LANES], S::f64s::LEN);
            each!(k => self.0[k].store_slice(&mut values[k * width..][..width]));
        }

        fn sqrt(self) -> Self { Self(each!(k => self.0[k].sqrt())) }
        fn abs(self) -> Self { Self(each!(k => self.0[k].abs())) }
        fn floor(self) -> Self { Self(each!(k => self.0[k].floor())) }
        fn less(self, other: Self) -> Self::Mask { Masks(each!(k => self.0[k].simd_lt(other.0[k]))) }
        fn less_or_equal(self, other: Self) -> Self::Mask { Masks(each!(k => self.0[k].simd_le(other.0[k]))) }
        fn equal(self, other: Self) -> Self::Mask { Masks(each!(k => self.0[k].simd_eq(other.0[k]))) }
        fn select(mask: Self::Mask, yes: Self, no: Self) -> Self { Self(each!(k => mask.0[k].select(yes.0[k], no.0[k]))) }
        fn to_word(self) -> Self::Word { Words(each!(k => self.0[k].to_bits())) }
        fn from_word(word: Self::Word) -> Self { Self(each!(k => S::f64s::from_bits(word.0[k]))) }

        fn map_word(word: Self::Word, of: impl Fn(u64) -> f64) -> Self {
            let mut values = Self::from_word(word);
            for (values, words) in values.0.iter_mut().zip(&word.0) {
                for (value, &word) in values.as_mut_slice().iter_mut().zip(words.as_slice()) {
                    *value = of(word);
                }
            }
            values
        }
    }
}

impl<S: Simd, const N: usize> Like<f64> for Pack<S, N> {
    inlined! { fn spread(self, value: f64) -> Self { Self([S::f64s::splat(self.0[0].token(), value); N]) } }
}

impl<S: Simd, const N: usize> Like<Self> for Pack<S, N> {
    inlined! { fn spread(self, value: Self) -> Self { value } }
}

impl<S: Simd, const N: usize> Mask for Masks<S, N> {
    inlined! {
        fn any(self) -> bool {
            let mut some = self.0[0];
            each!(k => some |= self.0[k]);
            some.any_true()
        }

        fn all(self) -> bool {
            let mut every = self.0[0];
            each!(k => every &= self.0[k]);
            every.all_true()
        }

        fn bits(self) -> u64 { each!(k => self.0[k].to_bitmask() << (k * S::f64s::LEN)).iter().sum() }
    }
}

impl<S: Simd, const N: usize> Word for Words<S, N> {
    inlined! { fn wrapping_add(self, other: Self) -> Self { Self(each!(k => self.0[k] + other.0[k])) } }
}
