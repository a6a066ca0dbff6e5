//! Estimates from draws that are weighted, or whose chains depend on each other.
//!
//! To first order, the error of a weighted mean is the plain mean of each draw's influence on it. The
//! influences of an ensemble's chains are averaged at each step, which leaves independent chains, and
//! the usual estimate then gives the variance of their mean.

use std::borrow::Cow;

use super::ess;
use super::estimates::{Estimates, Mean};
use super::moments::Extent;
use super::sorted::Sorted;
use super::split::SplitChains;
use super::summary::{Statistic, Undefined, require};
use super::weights::{MIN_ESS, kish_ess};
use crate::draws::Draws;

/// Above this R-hat, an ensemble's mean may be steady only because its chains are stuck apart.
pub(super) const MIXED: f64 = 1.1;

/// How much each draw counts, and which chains go together.
#[derive(Clone, Copy)]
pub(super) struct Design<'a> {
    /// Draws in each chain.
    draws: usize,
    ensemble: usize,
    /// With a mean of 1.
    pub weights: Option<&'a [f64]>,
    /// The ESS of the weights alone.
    size: f64,
    /// Whether dependence may raise an ESS, as well as lower it.
    may_gain: bool,
}

impl<'a> Design<'a> {
    /// `None` for independent chains without weights.
    pub fn of(draws: &'a Draws) -> Option<Self> {
        let (ensemble, weights) = (draws.ensemble(), draws.weights());
        let size = weights.map_or((draws.chains() * draws.draws()) as f64, kish_ess);
        let design = Self { draws: draws.draws(), ensemble, weights, size, may_gain: false };
        (ensemble > 1 || weights.is_some()).then_some(design)
    }

    /// The design for a variable whose chains have this R-hat.
    pub fn given(self, rhat: Statistic) -> Self {
        Self { may_gain: rhat.is_ok_and(|rhat| rhat <= MIXED), ..self }
    }

    /// Amends the `plain` estimates, whose quantiles are at `probabilities`.
    pub fn estimates(
        self,
        values: &[f64],
        sorted: Statistic<&Sorted>,
        probabilities: &[f64],
        plain: Estimates,
    ) -> Estimates {
        let (values, quantiles) = match self.weights {
            None => (Cow::from(values), plain.quantiles),
            Some(weights) => {
                // A draw of no weight counts for nothing, even if it is not a number.
                let filler = sorted.map_or(f64::NAN, |sorted| sorted.quantile(0.5));
                let counted = values.iter().zip(weights).map(|(&x, &w)| if w > 0.0 { x } else { filler });
                let quantiles =
                    sorted.map(|sorted| probabilities.iter().map(|&p| sorted.quantile(p)).collect());
                (counted.collect(), quantiles)
            }
        };
        let quantile = |index: usize| quantiles.as_ref().map(|found| found[index]).map_err(|reason| *reason);
        let units = Extent::of(&values).and_then(|extent| extent.units(quantile(1)?));
        let raw = units.map(|units| self.mean(&values, |x| units.apply(x)));
        let squares = units
            .and_then(|units| raw.map(|raw| self.mean(&values, |x| (units.apply(x) - raw.value).powi(2))));
        let ess_at = |index| self.ess_at(&values, quantile(index)?);
        let ess_tail = ess_at(2).and_then(|upper| Ok(upper.min(ess_at(0)?)));
        let ess_bulk = sorted.and_then(|sorted| self.mean(&sorted.scores(values.len()), |z| z).ess);
        Estimates { units, raw, squares, quantiles, ess_bulk, ess_tail }
    }

    /// The ESS of `x <= quantile`.
    pub fn ess_at(self, values: &[f64], quantile: f64) -> Statistic {
        let ess = self.mean(values, |x| f64::from(x <= quantile)).ess;
        if ess == Err(Undefined::Constant) { Err(Undefined::ConstantTail) } else { ess }
    }

    fn mean(self, values: &[f64], map: impl Fn(f64) -> f64) -> Mean {
        let count = values.len() as f64;
        let weight = |i: usize| self.weights.map_or(1.0, |weights| weights[i]);
        let terms = || values.iter().enumerate().map(|(i, &x)| (weight(i), map(x)));
        // Taken from one of the values, so that equal values have a variance of exactly 0.
        let origin = terms().find(|(w, _)| *w > 0.0).map_or(0.0, |(_, g)| g);
        let value = origin + terms().map(|(w, g)| w * (g - origin)).sum::<f64>() / count;
        let squares: f64 = terms().map(|(w, g)| w * (g - value) * (g - value)).sum();
        if self.size < MIN_ESS {
            return Mean { value, variance: Err(Undefined::OneWeight), ess: Err(Undefined::OneWeight) };
        }
        let variance = squares / (count - count / self.size);
        let ess = ess::check_length(self.draws / 2).and_then(|()| {
            require(variance != 0.0, Undefined::Constant)?;
            // The jackknife's influence. The delta method's lacks the last factor, and so takes a heavy
            // draw, which pulls the mean to itself, for a precise one.
            let influences: Vec<f64> =
                terms().map(|(w, g)| w * (g - value) * ((count - 1.0) / (count - w))).collect();
            let mut error = self.squared_error(&self.by_ensemble(&influences));
            if !self.may_gain && self.ensemble > 1 {
                error = error.max(self.squared_error(&influences));
            }
            Ok((variance / error).min(ess::cap(count)))
        });
        Mean { value, variance: Ok(variance), ess }
    }

    /// The mean over each ensemble's chains, at each step.
    fn by_ensemble(self, values: &[f64]) -> Vec<f64> {
        let (mut means, share) = (vec![0.0; values.len() / self.ensemble], 1.0 / self.ensemble as f64);
        for (index, chain) in values.chunks_exact(self.draws).enumerate() {
            let means = &mut means[index / self.ensemble * self.draws..];
            means.iter_mut().zip(chain).for_each(|(mean, value)| *mean += share * value);
        }
        means
    }

    /// The variance of the mean of independent chains: 0 if they are constant, as antithetic sums can be.
    fn squared_error(self, values: &[f64]) -> f64 {
        let mixing = SplitChains::new(values, self.draws).mixing(|y| y);
        mixing.ess.map_or(0.0, |ess| mixing.all.variance() / ess)
    }
}
