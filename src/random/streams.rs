//! A random stream for each lane, and its simplest variates.

use rand::Rng;

use super::ChainRng;
use super::ziggurat::ZIGGURAT;
use crate::lanes::{Mask, Real, Stencil, Word, gather, has_log_below, ln_of_normal, select};

/// The most proposals of a rejection sampler. Only parameters that are not numbers need more.
pub(super) const MAX_PROPOSALS: usize = 500;

/// A xoshiro256++ generator in each lane (Blackman and Vigna 2021), which needs no multiplication.
///
/// A chain's draws must not depend on its neighbours. So whatever is drawn under an `if` or a loop that looks at a
/// mask goes through [`Streams::only`].
#[derive(Clone, Copy)]
pub(crate) struct Streams<R: Real>([R::Word; 4]);

impl From<&mut ChainRng> for Streams<f64> {
    #[inline]
    fn from(rng: &mut ChainRng) -> Self {
        Self(std::array::from_fn(|_| rng.next_u64()))
    }
}

impl<R: Real> Streams<R> {
    /// Seeds each of so many lanes from its own generator. Any others repeat the first.
    pub fn new(zero: R, lanes: usize, seeder: impl Fn(usize) -> ChainRng) -> Self {
        let states = Vec::from_iter((0..lanes).map(|lane| Streams::from(&mut seeder(lane)).0));
        let words = gather(zero, lanes, 4, |lane, k| f64::from_bits(states[lane][k]));
        Self(std::array::from_fn(|k| words[k].to_word()))
    }

    /// Zero in every lane.
    #[inline(always)]
    pub fn zero(&self) -> R {
        R::from_word(self.0[0]).like(0.0)
    }

    #[inline(always)]
    pub(super) fn word(&mut self) -> R::Word {
        let [a, b, c, d] = self.0;
        let (sum, c, d) = (a.wrapping_add(d), c ^ a, d ^ b);
        self.0 = [a ^ d, b ^ c, c ^ b << 17, d << 45 | d >> 19];
        (sum << 23 | sum >> 41).wrapping_add(a)
    }

    /// Draws in some lanes. The others get rubbish, and keep their place in their streams.
    #[inline(always)]
    pub fn only<T>(&mut self, lanes: R::Mask, draw: impl FnOnce(&mut Self) -> T) -> T {
        let mut ahead = *self;
        let drawn = draw(&mut ahead);
        let stencil = Stencil::new(self.zero(), lanes);
        for (now, ahead) in self.0.iter_mut().zip(ahead.0) {
            let mut word = R::from_word(*now);
            stencil.write(R::from_word(ahead), &mut word);
            *now = word.to_word();
        }
        drawn
    }

    /// In each of these lanes, the first proposal that is accepted; NaN if none is, and in the other lanes.
    #[inline(always)]
    pub fn first_accepted(&mut self, mut lanes: R::Mask, propose: impl Fn(&mut Self) -> (R, R::Mask)) -> R {
        let mut value = self.zero().like(f64::NAN);
        for _ in 0..MAX_PROPOSALS {
            let (proposal, is_accepted) = self.only(
                lanes,
                #[inline(always)]
                |rng| propose(rng),
            );
            value = select(lanes & is_accepted, proposal, value);
            lanes = lanes & !is_accepted;
            if !lanes.any() {
                break;
            }
        }
        value
    }

    /// A draw between 0 and 1, which is never either.
    #[inline(always)]
    pub fn uniform(&mut self) -> R {
        R::from_word(self.word() >> 12 | self.zero().like(1.0).to_word()) - 1f64.next_down()
    }

    /// [`Streams::uniform`], in some lanes only.
    #[inline(always)]
    pub fn uniform_in(&mut self, lanes: R::Mask) -> R {
        self.only(
            lanes,
            #[inline(always)]
            |rng| rng.uniform(),
        )
    }

    /// Whether an event happens whose chance has this log. It never does if that is NaN.
    #[inline(always)]
    pub fn happens(&mut self, log_chance: R) -> R::Mask {
        has_log_below(self.uniform(), log_chance)
    }

    /// A standard normal draw.
    #[inline(always)]
    pub fn normal(&mut self) -> R {
        ZIGGURAT.normal(self.word())
    }

    /// An exponential draw with mean 1.
    #[inline(always)]
    pub fn exponential(&mut self) -> R {
        -ln_of_normal(self.uniform())
    }

    /// [`Streams::exponential`], in some lanes only.
    #[inline(always)]
    pub fn exponential_in(&mut self, lanes: R::Mask) -> R {
        -ln_of_normal(self.uniform_in(lanes))
    }
}
