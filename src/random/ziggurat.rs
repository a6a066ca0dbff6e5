//! A standard normal as a pure function of one 64-bit word.
//!
//! This is McFarland's (2016) ziggurat. Its rectangles lie wholly under the density, so a draw from
//! one is a single product and needs no test. The few slots left over stand for the slivers beside
//! the rectangles, and a word that lands there seeds its own rejection sampler.

use std::sync::LazyLock;

use rand::RngExt;
use rand_distr::weighted::WeightedAliasIndex;
use rand_pcg::Pcg64Mcg;

use super::{mix, uniform};
use crate::lanes::{Mask, Real, compiled, select};

/// Slots of equal probability. The low bits of a word choose one, and its top 52 give the position.
const SLOTS: usize = 2048;

pub(super) static ZIGGURAT: LazyLock<Ziggurat> = LazyLock::new(Ziggurat::new);

pub(super) struct Ziggurat {
    /// Each rectangle's half-width; NaN in the slots left over.
    widths: [f64; SLOTS],
    /// The corner of the lowest rectangle, where the tail begins.
    edge: (f64, f64),
    slivers: Vec<Sliver>,
    /// Chooses, by area, the envelope of a sliver or, last, that of the tail.
    envelopes: WeightedAliasIndex<f64>,
}

/// The box between two rectangles' corners. The curve crosses it within `margin` of its diagonal, in
/// units of its height.
struct Sliver {
    left: f64,
    width: f64,
    bottom: f64,
    height: f64,
    margin: f64,
}

impl Sliver {
    fn new((right, bottom): (f64, f64), (left, top): (f64, f64)) -> Self {
        let (width, height) = (right - left, top - bottom);
        // A chord is within `max |f''| width^2 / 8` of its curve, and `f'' = (x^2 - 1) f`.
        let margin = top * (right * right - 1.0).max(1.0) * width * width / (8.0 * height);
        Self { left, width, bottom, height, margin }
    }

    /// The area under the diagonal, once that is raised by the margin.
    fn envelope(&self) -> f64 {
        self.width * self.height * (0.5 + self.margin)
    }

    fn propose(&self, rng: &mut Pcg64Mcg) -> Option<f64> {
        let (s, t) = (uniform(rng), uniform(rng) * (1.0 + 2.0 * self.margin));
        // A point above the raised diagonal is turned about its middle, which brings it as far below.
        let above = s + t - 1.0 - self.margin;
        let s = 0.5 - (s - 0.5) * above.signum();
        let (x, depth) = (self.left + self.width * s, above.abs());
        let y = || self.bottom + self.height * (1.0 + self.margin - s - depth);
        (depth > 2.0 * self.margin || y() < libm::exp(-0.5 * x * x)).then_some(x)
    }
}

impl Ziggurat {
    fn new() -> Self {
        let area = std::f64::consts::FRAC_PI_2.sqrt() / SLOTS as f64;
        let mut widths = [f64::NAN; SLOTS];
        let mut corners = Vec::with_capacity(SLOTS);
        let mut below = (10.0, 0.0);
        while let Some(corner) = next_corner(below, area) {
            widths[corners.len()] = corner.0;
            corners.push(corner);
            below = corner;
        }
        corners.push((0.0, 1.0));
        let (edge, slivers) =
            (corners[0], Vec::from_iter(corners.windows(2).map(|pair| Sliver::new(pair[0], pair[1]))));
        let areas = slivers.iter().map(Sliver::envelope).chain([edge.1 / edge.0]).collect();
        Self {
            widths,
            edge,
            slivers,
            envelopes: WeightedAliasIndex::new(areas).expect("the areas are positive"),
        }
    }

    /// The normal of each lane's word.
    #[inline(always)]
    pub fn normal<R: Real>(&self, word: R::Word) -> R {
        let width = R::map_word(word, |word| self.width(word));
        // A float from 2 to 4 with the word's top bits as its mantissa, moved to lie from -1 to 1.
        let normal = (R::from_word(word >> 12 | width.like(2.0).to_word()) - 3.0) * width;
        if normal.is(normal).all() {
            return normal;
        }
        select(normal.is(normal), normal, self.leftovers(R::from_word(word)))
    }

    /// [`Ziggurat::leftover`] for those of these bits that need it.
    #[cold]
    #[inline(never)]
    fn leftovers<R: Real>(&self, words: R) -> R {
        let leftover = |word| if self.width(word).is_nan() { self.leftover(word) } else { 0.0 };
        compiled!(words, R::map_word(words.to_word(), leftover))
    }

    /// The half-width of a word's rectangle, or NaN if the word needs [`Ziggurat::leftover`].
    #[inline(always)]
    pub fn width(&self, word: u64) -> f64 {
        self.widths[word as usize % SLOTS]
    }

    /// A draw from the part of the density that no rectangle covers.
    #[cold]
    pub fn leftover(&self, word: u64) -> f64 {
        let mut rng = Pcg64Mcg::new(u128::from(mix(word)) << 64 | u128::from(mix(!word)));
        loop {
            let proposal = match self.slivers.get(rng.sample(&self.envelopes)) {
                Some(sliver) => sliver.propose(&mut rng),
                None => {
                    // The tail lies under the exponential that is tangent to it at the edge (Marsaglia 1964).
                    let beyond = -libm::log(uniform(&mut rng)) / self.edge.0;
                    (uniform(&mut rng) < libm::exp(-0.5 * beyond * beyond)).then_some(self.edge.0 + beyond)
                }
            };
            if let Some(x) = proposal {
                return x.copysign(f64::from_bits(word));
            }
        }
    }
}

/// The corner of the widest rectangle of this area that stands on the last one, if any fits.
fn next_corner((mut x, floor): (f64, f64), area: f64) -> Option<(f64, f64)> {
    loop {
        let y = floor + area / x;
        if y >= 1.0 {
            return None;
        }
        let narrower = (-2.0 * libm::log(y)).sqrt();
        if narrower >= x {
            return Some((x, y));
        }
        x = narrower;
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    /// The leftovers are too rare for a test of whole draws to see much of, so they get their own:
    /// Kolmogorov and Smirnov's, at a false-alarm rate of 1e-4, against the density less the rectangles.
    #[test]
    fn the_leftovers_fill_what_the_rectangles_leave() {
        const COUNT: usize = 400_000;
        let widths: Vec<f64> = ZIGGURAT.widths.into_iter().filter(|width| !width.is_nan()).collect();
        let cdf = |x: f64| {
            let covered: f64 = widths.iter().map(|width| (x / width).min(1.0)).sum();
            (SLOTS as f64 * (2.0 * Normal::standard().cdf(x) - 1.0) - covered) / (SLOTS - widths.len()) as f64
        };
        let mut sizes: Vec<f64> = (0..COUNT as u64).map(|k| ZIGGURAT.leftover(mix(k)).abs()).collect();
        sizes.sort_by(f64::total_cmp);
        for (rank, &x) in sizes.iter().enumerate().step_by(199) {
            assert!((cdf(x) - rank as f64 / COUNT as f64).abs() < 2.23 / (COUNT as f64).sqrt(), "at {x}");
        }
    }
}
