//! A number for each of one or more chains.

use std::ops::{
    Add, AddAssign, BitAnd, BitOr, BitXor, Div, Mul, MulAssign, Neg, Not, Shl, Shr, Sub, SubAssign,
};

/// An `f64` for each of [`Real::LANES`] chains. Every operation gives each lane the bits that an `f64` gets.
///
/// A plain number may stand on the right of an operator, but not on the left: write `-x + 1.0`.
pub(crate) trait Real:
    Copy
    + Send
    + Sync
    + 'static
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + Like<Self>
    + Like<f64>
{
    const LANES: usize;
    type Mask: Mask;
    type Word: Word;

    /// Runs `work` with this type's instructions. Use [`compiled!`](super::compiled).
    fn compile<T>(self, work: impl FnOnce() -> T) -> T;

    /// The first `LANES` of `values`.
    fn load(self, values: &[f64]) -> Self;
    /// Writes the first `LANES` of `values`.
    fn store(self, values: &mut [f64]);

    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;

    fn less(self, other: Self) -> Self::Mask;
    fn less_or_equal(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    /// Use [`select`].
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    fn to_word(self) -> Self::Word;
    fn from_word(word: Self::Word) -> Self;
    /// A function of each lane's word, worked out lane by lane, such as an entry of a table.
    fn map_word(word: Self::Word, of: impl Fn(u64) -> f64) -> Self;

    /// The same values as plain numbers, if there is one lane. Users' code takes no other.
    #[inline(always)]
    fn plain(_: &[Self]) -> Option<&[f64]> {
        None
    }

    #[inline(always)]
    fn plain_mut(_: &mut [Self]) -> Option<&mut [f64]> {
        None
    }

    /// `value` in every lane.
    #[inline(always)]
    fn like(self, value: f64) -> Self {
        self.spread(value)
    }

    /// This word in every lane.
    #[inline(always)]
    fn word(self, word: u64) -> Self::Word {
        self.like(f64::from_bits(word)).to_word()
    }

    /// The same number, for passing to or from a rare call. Without this copy, the usual path would have to
    /// keep it in memory too.
    #[inline(always)]
    fn detached(self) -> Self {
        Self::from_word(self.to_word())
    }

    /// A mask that is the same in every lane.
    #[inline(always)]
    fn mask(self, holds: bool) -> Self::Mask {
        self.like(0.0).less(self.like(f64::from(holds)))
    }

    /// A function of each lane's value, worked out lane by lane.
    #[inline(always)]
    fn map(self, of: impl Fn(f64) -> f64) -> Self {
        Self::map_word(self.to_word(), |word| of(f64::from_bits(word)))
    }

    #[inline(always)]
    fn lt<T>(self, other: T) -> Self::Mask
    where
        Self: Like<T>,
    {
        self.less(self.spread(other))
    }

    #[inline(always)]
    fn gt<T>(self, other: T) -> Self::Mask
    where
        Self: Like<T>,
    {
        self.spread(other).less(self)
    }

    #[inline(always)]
    fn le<T>(self, other: T) -> Self::Mask
    where
        Self: Like<T>,
    {
        self.less_or_equal(self.spread(other))
    }

    #[inline(always)]
    fn ge<T>(self, other: T) -> Self::Mask
    where
        Self: Like<T>,
    {
        self.spread(other).less_or_equal(self)
    }

    #[inline(always)]
    fn is<T>(self, other: T) -> Self::Mask
    where
        Self: Like<T>,
    {
        self.equal(self.spread(other))
    }

    #[inline(always)]
    fn finite(self) -> Self::Mask {
        self.abs().lt(f64::INFINITY)
    }

    /// The larger of the two, or `self` if either is NaN.
    #[inline(always)]
    fn at_least<T>(self, other: T) -> Self
    where
        Self: Like<T>,
    {
        let other = self.spread(other);
        select(self.less(other), other, self)
    }

    /// The smaller of the two, or `self` if either is NaN.
    #[inline(always)]
    fn at_most<T>(self, other: T) -> Self
    where
        Self: Like<T>,
    {
        let other = self.spread(other);
        select(other.less(self), other, self)
    }

    /// `self` where `mask` holds, and `other` elsewhere.
    #[inline(always)]
    fn only_if(self, mask: Self::Mask, other: f64) -> Self {
        select(mask, self, self.like(other))
    }

    #[inline(always)]
    fn recip(self) -> Self {
        self.like(1.0) / self
    }

    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    /// The nearest whole number, with halves going up.
    #[inline(always)]
    fn nearest(self) -> Self {
        (self + 0.5).floor()
    }
}

/// `yes` where `mask` holds, and `no` elsewhere.
#[inline(always)]
pub(crate) fn select<R: Real>(mask: R::Mask, yes: R, no: R) -> R {
    R::select(mask, yes, no)
}

/// Overwrites some lanes of numbers that are in memory.
///
/// Given [`select`], the compiler would use masked stores, which take ten times as long on AMD's processors.
#[derive(Clone, Copy)]
pub(crate) struct Stencil<R: Real>(R::Word);

impl<R: Real> Stencil<R> {
    #[inline(always)]
    pub fn new(zero: R, lanes: R::Mask) -> Self {
        let word = select(lanes, R::from_word(zero.word(u64::MAX)), zero.like(0.0)).to_word();
        Self(if R::LANES == 1 { word } else { std::hint::black_box(word) })
    }

    #[inline(always)]
    pub fn write(self, new: R, place: &mut R) {
        *place = R::from_word(place.to_word() ^ (place.to_word() ^ new.to_word()) & self.0);
    }

    #[inline(always)]
    pub fn write_all(self, new: &[R], places: &mut [R]) {
        for (place, &new) in places.iter_mut().zip(new) {
            self.write(new, place);
        }
    }
}

/// What a [`Real`] can be compared with: another, or a plain number.
pub(crate) trait Like<T> {
    fn spread(self, value: T) -> Self;
}

/// A yes or no for each lane.
pub(crate) trait Mask:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self>
{
    fn any(self) -> bool;
    fn all(self) -> bool;
    /// A bit for each lane, the first being the lowest.
    fn bits(self) -> u64;
}

/// 64 bits for each lane.
pub(crate) trait Word:
    Copy
    + Send
    + Sync
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn wrapping_add(self, other: Self) -> Self;
}

impl Real for f64 {
    const LANES: usize = 1;
    type Mask = bool;
    type Word = u64;

    #[inline(always)]
    fn compile<T>(self, work: impl FnOnce() -> T) -> T {
        /// Lets the compiler choose whether to inline, as it does for vectors.
        #[inline]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        run(work)
    }

    super::inlined! {
        fn plain(values: &[f64]) -> Option<&[f64]> { Some(values) }
        fn plain_mut(values: &mut [f64]) -> Option<&mut [f64]> { Some(values) }
        fn load(self, values: &[f64]) -> Self { values[0] }
        fn store(self, values: &mut [f64]) { values[0] = self }
        fn sqrt(self) -> Self { f64::sqrt(self) }
        fn abs(self) -> Self { f64::abs(self) }
        fn floor(self) -> Self { f64::floor(self) }
        fn less(self, other: Self) -> bool { self < other }
        fn less_or_equal(self, other: Self) -> bool { self <= other }
        fn equal(self, other: Self) -> bool { self == other }
        fn select(mask: bool, yes: Self, no: Self) -> Self { std::hint::select_unpredictable(mask, yes, no) }
        fn to_word(self) -> u64 { self.to_bits() }
        fn from_word(word: u64) -> Self { f64::from_bits(word) }
        fn map_word(word: u64, of: impl Fn(u64) -> f64) -> Self { of(word) }
    }
}

impl Like<f64> for f64 {
    super::inlined! {
        fn spread(self, value: f64) -> f64 { value }
    }
}

impl Mask for bool {
    super::inlined! {
        fn any(self) -> bool { self }
        fn all(self) -> bool { self }
        fn bits(self) -> u64 { u64::from(self) }
    }
}

impl Word for u64 {
    super::inlined! {
        fn wrapping_add(self, other: Self) -> Self { u64::wrapping_add(self, other) }
    }
}
