//! Split and nested R-hat, from the means and variances of chains.

use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::moments::Moments;
use super::summary::{Statistic, Summary, Undefined, explain, require};

/// Each half of a chain needs two draws for a variance.
pub(crate) const MIN_DRAWS: usize = 4;

/// The two variances that R-hat and ESS compare (Vehtari et al. 2021, equations 1 to 3).
#[derive(Clone, Copy, Debug)]
pub(super) struct Variances {
    /// The mean variance within a half-chain.
    pub within: f64,
    /// The estimate of the posterior variance that also counts the spread between half-chains.
    pub total: f64,
}

impl Variances {
    pub fn of(halves: &[Moments]) -> Statistic<Self> {
        let length = halves.first().map_or(0.0, |half| half.count);
        require(length >= 2.0, Undefined::TooFewDraws(MIN_DRAWS))?;
        let squares = halves.iter().map(|half| half.squares).sum::<f64>() / halves.len() as f64;
        let total = squares / length + Moments::of(halves, |half| half.mean).variance();
        require(total != 0.0, Undefined::Constant)?;
        Ok(Self { within: squares / (length - 1.0), total })
    }
}

/// Split R-hat, from the moments of half-chains of equal length (Vehtari et al. 2021, equation 4).
pub(crate) fn split_rhat(halves: &[Moments]) -> Statistic {
    let Variances { within, total } = Variances::of(halves)?;
    if within == 0.0 { Err(Undefined::Stuck) } else { Ok((total / within).sqrt()) }
}

/// The parts of nested R-hat (Margossian et al. 2024).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Nested {
    superchains: usize,
    /// Chains in each superchain.
    members: usize,
    between_superchains: f64,
    between_chains: f64,
    within_chains: f64,
}

impl Nested {
    /// From the moments of whole chains of equal length, and each one's superchain, numbered from 0.
    pub fn of(chains: &[Moments], grouping: &[usize]) -> Statistic<Self> {
        let superchains = grouping.iter().max().map_or(0, |last| last + 1);
        let mut groups = vec![Moments::default(); superchains];
        for (chain, &group) in chains.iter().zip(grouping) {
            groups[group] = groups[group].merge(Moments { count: 1.0, mean: chain.mean, squares: 0.0 });
        }
        let are_equal = groups.iter().all(|group| group.count == groups[0].count);
        require(superchains >= 2 && are_equal, Undefined::Superchains)?;
        let members = chains.len() / superchains;
        require(members > 1 || chains[0].count >= 2.0, Undefined::LoneChains)?;
        Ok(Self {
            superchains,
            members,
            between_superchains: Moments::of(&groups, |group| group.mean).variance(),
            between_chains: Moments::of(&groups, Moments::variance).mean,
            within_chains: Moments::of(chains, Moments::variance).mean,
        })
    }

    /// In proportion to the F statistic of [`Nested::threshold`]: the higher, the further past it.
    pub fn excess(self) -> f64 {
        self.between_superchains / self.between_chains
    }

    pub fn rhat(self) -> Statistic {
        let within = self.between_chains + self.within_chains;
        match (self.between_superchains > 0.0, within > 0.0) {
            (false, false) => Err(Undefined::Constant),
            (true, false) => Err(Undefined::Stuck),
            (_, true) => Ok((1.0 + self.between_superchains / within).sqrt()),
        }
    }

    /// The value that [`Nested::rhat`] exceeds with probability `alpha` if chain means are
    /// independent and share one normal distribution.
    ///
    /// With K superchains of M chains, `M * between_superchains / between_chains` is then the F
    /// statistic of a one-way analysis of variance, on K - 1 and K (M - 1) degrees of freedom,
    /// whatever the autocorrelation. Putting its quantile into the formula for R-hat gives a
    /// threshold that R-hat passes exactly when F passes the quantile.
    pub fn threshold(self, alpha: f64) -> Statistic {
        /// The incomplete beta function loses accuracy beyond this, where F has all but reached its limit.
        const MAX_FREEDOM: f64 = 1e5;
        require(alpha > 0.0 && alpha < 1.0, Undefined::Probability)?;
        let freedom = [self.superchains - 1, self.superchains * (self.members - 1)];
        let [between, within] = freedom.map(|freedom| (freedom as f64).min(MAX_FREEDOM));
        // The lower tail of 1 / F keeps its precision for a small alpha.
        let inverse = FisherSnedecor::new(within, between).map_err(|_| Undefined::LoneChains)?;
        let between_superchains = self.between_chains / self.members as f64 / inverse.inverse_cdf(alpha);
        Self { between_superchains, ..self }.rhat()
    }
}

impl Summary {
    /// Fills in nested R-hat and its threshold at the false-alarm rate `alpha`, for chains in ensembles
    /// of the size given.
    pub(crate) fn set_nested(&mut self, nested: Statistic<Nested>, alpha: f64, ensemble: usize) {
        let threshold = nested
            .and_then(|nested| if ensemble > 1 { Err(Undefined::Ensemble) } else { nested.threshold(alpha) });
        self.rhat_nested = explain(&mut self.undefined, "rhat_nested", nested.and_then(Nested::rhat));
        self.rhat_nested_threshold = explain(&mut self.undefined, "rhat_nested_threshold", threshold);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_hold_at_extreme_sizes_and_rates() {
        // Upper quantiles from R's `qf`.
        let cases = [
            (16, 64, 5e-4, 2.683215),
            (16, 62_500, 1e-7, 4.155061),
            (50_000, 2, 1e-3, 1.028026),
            (2, 2, 1e-8, 1e8),
        ];
        for (superchains, members, alpha, quantile) in cases {
            let nested = Nested {
                superchains,
                members,
                between_superchains: 0.0,
                between_chains: 1.0,
                within_chains: 0.0,
            };
            let found = (nested.threshold(alpha).unwrap().powi(2) - 1.0) * members as f64;
            assert!((found / quantile - 1.0).abs() < 1e-3, "{found} for {quantile}");
        }
    }
}
