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

/// Slots of equal probability. The low bits of a word choose one, and its top 52 give the position.
const SLOTS: usize = 2048;

pub(super) static ZIGGURAT: LazyLock<Ziggurat> = LazyLock::new(Ziggurat::new);

pub(super) struct Ziggurat {
    /// Each rectangle's half-width; NaN in the slots left over.
    widths: [f64; SLOTS],
    /// The rectangles' corners on the curve, from the bottom up, then the peak.
    corners: Vec<(f64, f64)>,
    /// Chooses, by area, the envelope of the tail (0) or the box between corners `i - 1` and `i`.
    envelopes: WeightedAliasIndex<f64>,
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
        let boxes = corners.windows(2).map(|pair| (pair[0].0 - pair[1].0) * (pair[1].1 - pair[0].1));
        let areas = std::iter::once(corners[0].1 / corners[0].0).chain(boxes).collect();
        Self { widths, corners, envelopes: WeightedAliasIndex::new(areas).expect("the areas are positive") }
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
            let (x, y) = match rng.sample(&self.envelopes) {
                0 => {
                    // The tail lies under the exponential that is tangent to it at the first corner.
                    let ((edge, height), u) = (self.corners[0], uniform(&mut rng));
                    (edge - libm::log(u) / edge, height * u * uniform(&mut rng))
                }
                i => {
                    let ((right, bottom), (left, top)) = (self.corners[i - 1], self.corners[i]);
                    (left + (right - left) * uniform(&mut rng), bottom + (top - bottom) * uniform(&mut rng))
                }
            };
            if y < libm::exp(-0.5 * x * x) {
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
