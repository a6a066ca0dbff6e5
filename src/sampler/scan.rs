//! The order in which a sweep visits the blocks.

use rand::RngExt;
use rand::seq::SliceRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::random::ChainRng;

/// The order of the K blocks in one sweep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scan {
    /// 1 to K.
    #[default]
    Systematic,
    /// 1 to K, then back to 1.
    Symmetric,
    /// K blocks drawn with replacement.
    Random,
    /// A fresh order in each sweep.
    Permutation,
}

impl Scan {
    /// Whether every sweep has the same order.
    pub fn is_deterministic(self) -> bool {
        matches!(self, Self::Systematic | Self::Symmetric)
    }

    /// The visits of one sweep over `blocks` blocks, before any [`Scan::redraw`].
    pub fn order(self, blocks: usize) -> Vec<usize> {
        let back = if self == Self::Symmetric { blocks - 1 } else { 0 };
        (0..blocks).chain((0..back).rev()).collect()
    }

    /// Draws the order of the next sweep; a deterministic scan keeps its own.
    #[inline]
    pub fn redraw(self, order: &mut [usize], rng: &mut ChainRng) {
        let blocks = order.len() as u32;
        match self {
            Self::Systematic | Self::Symmetric => {}
            Self::Random => order.fill_with(|| rng.random_range(0..blocks) as usize),
            Self::Permutation => order.shuffle(rng),
        }
    }
}
