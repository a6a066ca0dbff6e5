//! The statistics that follow from a few means and quantiles, however those were estimated.

use super::moments::Units;
use super::summary::{Statistic, Summary, Undefined, explain};

/// The mean of a quantity, and how well it is known.
#[derive(Clone, Copy)]
pub(super) struct Mean {
    pub value: f64,
    /// That of the quantity, not of its mean.
    pub variance: Statistic,
    pub ess: Statistic,
}

/// What weights and ensembles change.
pub(super) struct Estimates {
    pub units: Statistic<Units>,
    /// The mean of the draws, and that of their centred squares, in `units`.
    pub raw: Statistic<Mean>,
    pub squares: Statistic<Mean>,
    /// At 5%, 50% and 95%, and then any further ones.
    pub quantiles: Statistic<Vec<f64>>,
    pub ess_bulk: Statistic,
    pub ess_tail: Statistic,
}

impl Estimates {
    /// Writes the standard statistics, but for R-hat.
    pub fn record(&self, summary: &mut Summary) {
        let Self { units, raw, squares, ess_bulk, ess_tail, .. } = *self;
        let sd = raw.and_then(|raw| Ok(units?.distance(raw.variance?.sqrt())));
        let ess_mean = raw.and_then(|raw| raw.ess);
        // The squares of two equally common values are equal, but for the rounding of their centre.
        let squares = ess_mean.and(squares).and_then(|squares| {
            let is_constant = squares.variance?.sqrt() <= 16.0 * f64::EPSILON * squares.value;
            if is_constant { Err(Undefined::ConstantSquares) } else { Ok(squares) }
        });
        // The delta method (Kenney and Keeping 1951).
        let mcse_sd =
            |Mean { value, variance, ess }| Ok(units?.distance((variance? / ess? / (4.0 * value)).sqrt()));
        let mut note = |name, statistic| explain(&mut summary.undefined, name, statistic);
        summary.mean = note("mean", raw.and_then(|raw| Ok(units?.position(raw.value))));
        summary.sd = note("sd", sd);
        summary.q5 = note("q5", self.quantile(0));
        summary.median = note("median", self.quantile(1));
        summary.q95 = note("q95", self.quantile(2));
        summary.ess_bulk = note("ess_bulk", ess_bulk);
        summary.ess_tail = note("ess_tail", ess_tail);
        summary.ess_mean = note("ess_mean", ess_mean);
        summary.ess_sd = note("ess_sd", squares.and_then(|squares| squares.ess));
        summary.mcse_mean = note("mcse_mean", ess_mean.and_then(|ess| Ok(sd? / ess.sqrt())));
        summary.mcse_sd = note("mcse_sd", squares.and_then(mcse_sd));
    }

    pub fn quantile(&self, index: usize) -> Statistic {
        let quantile = self.quantiles.as_ref().map_err(|reason| *reason)?[index];
        if quantile.is_finite() { Ok(quantile) } else { Err(Undefined::InfiniteDraw) }
    }
}
