//! The chains of one variable, cut in halves, and how a transform of them mixes.

use std::borrow::Cow;

use super::ess::{self, Horizon};
use super::moments::{self, Map, Moments};
use super::rhat::split_rhat;
use super::summary::Statistic;

/// The draws of one variable.
pub(super) struct SplitChains<'a> {
    pub values: &'a [f64],
    /// Draws in each chain.
    pub draws: usize,
    /// The halves of every chain, which leave out the middle draw of an odd length.
    pub split: Cow<'a, [f64]>,
    middles: Vec<f64>,
    pub horizon: Horizon,
}

/// What is known of the mean of a transform of the draws.
#[derive(Clone, Copy)]
pub(super) struct SplitMean {
    pub all: Moments,
    pub rhat: Statistic,
    pub ess: Statistic,
}

impl<'a> SplitChains<'a> {
    pub fn new(values: &'a [f64], draws: usize) -> Self {
        let horizon = Horizon::Posterior;
        if draws.is_multiple_of(2) {
            return Self { values, draws, split: values.into(), middles: Vec::new(), horizon };
        }
        let (half, mut split) = (draws / 2, Vec::with_capacity(values.len()));
        for chain in values.chunks_exact(draws) {
            split.extend_from_slice(&chain[..half]);
            split.extend_from_slice(&chain[half + 1..]);
        }
        let middles = values[half..].iter().step_by(draws).copied().collect();
        Self { values, draws, split: split.into(), middles, horizon }
    }

    pub fn halves(&self, split: &[f64], map: impl Map) -> Vec<Moments> {
        moments::of_chains(split, (self.draws / 2).max(1), map)
    }

    pub fn mixing(&self, map: impl Map) -> SplitMean {
        let halves = self.halves(&self.split, map);
        let all = Moments::pool(&halves).merge(Moments::of(&self.middles, map));
        SplitMean {
            all,
            rhat: split_rhat(&halves),
            ess: ess::of_mean(&self.split, map, &halves, self.horizon),
        }
    }

    /// The ESS of `x <= quantile`.
    pub fn ess_at(&self, quantile: f64) -> Statistic {
        ess::of_quantile(&self.split, self.draws / 2, quantile, self.horizon)
    }
}
