//! One variable as sums over stretches of each chain, from which R-hat and ESS follow at any length.

use crate::diagnostics::{Moments, Running, Sums, mean_of_batches, split_rhat, summarize_slice};

/// The most chains that are summed, and about the most sums.
const MAX_CHAINS: usize = 1 << 14;
const MAX_SUMS: usize = 1 << 16;

/// The batch means whose autocorrelation gives an ESS, and the chains that give one by their means alone.
const MEANS: usize = 2048;
const MANY_CHAINS: usize = 256;

/// Sums of `(x - centre) / unit`.
pub(super) struct Batches {
    /// Chain after chain.
    sums: Vec<Sums>,
    /// An even number.
    pub per_chain: usize,
    centre: f64,
    unit: f64,
}

impl Batches {
    /// `length` is at least 2.
    pub fn of_draws(values: &[f64], length: usize, centre: f64, unit: f64) -> Self {
        let chains = (values.len() / length).min(MAX_CHAINS);
        let per_chain = (MAX_SUMS / chains).min(1024).min(length) / 2 * 2;
        let sum = |batch: &[f64]| {
            let Moments { count, mean, squares } = Moments::of(batch, |x| (x - centre) * unit.recip());
            Sums { count, sum: count * mean, squares: squares + count * mean * mean }
        };
        let ends: Vec<_> = (0..=per_chain).map(|k| k * length / per_chain).collect();
        let chains = values.chunks_exact(length).take(chains);
        let sums = chains.flat_map(|chain| ends.windows(2).map(move |ends| sum(&chain[ends[0]..ends[1]])));
        Self { sums: sums.collect(), per_chain, centre, unit }
    }

    pub fn of_running(running: &Running, column: usize) -> Self {
        let per_chain = running.finest();
        let sums = running.batches(column, per_chain).take(per_chain * MAX_CHAINS).collect();
        Self { sums, per_chain, centre: running.centre[column], unit: 1.0 }
    }

    pub fn chains(&self) -> usize {
        self.sums.len() / self.per_chain
    }

    /// Even numbers of batches, about evenly spaced on a log scale, up to all of them.
    pub fn stops(&self) -> Vec<usize> {
        let shorter =
            |&stop: &usize| Some(stop * 3 / 8 * 2).filter(|&stop| stop > 0 && self.draws(stop) >= 8);
        let mut stops: Vec<_> = std::iter::successors(Some(self.per_chain), shorter).collect();
        stops.reverse();
        stops
    }

    /// The draws of one chain in its first `stop` batches.
    pub fn draws(&self, stop: usize) -> usize {
        self.sums[..stop].iter().map(|sums| sums.count as usize).sum()
    }

    /// The first `stop` batches of each chain in turn, merged into `parts`.
    pub fn merged(&self, stop: usize, parts: usize) -> Vec<Sums> {
        let part = |chain: &[Sums], k: usize| total(&chain[k * stop / parts..(k + 1) * stop / parts]);
        self.sums
            .chunks_exact(self.per_chain)
            .flat_map(|chain| (0..parts).map(move |k| part(chain, k)))
            .collect()
    }

    /// The mean so far, less `exact`.
    pub fn error(&self, stop: usize, exact: f64) -> f64 {
        self.centre - exact + self.unit * total(&self.merged(stop, 1)).mean()
    }

    /// Split R-hat so far; NaN if there is none.
    pub fn rhat(&self, stop: usize) -> f64 {
        // Halves may differ by a draw.
        let count = self.draws(stop) as f64 / 2.0;
        let moments =
            |half: Sums| Moments { count, mean: half.mean(), squares: (count - 1.0) * half.variance() };
        let rhat = split_rhat(&Vec::from_iter(self.merged(stop, 2).into_iter().map(moments)));
        // What rounding leaves of the variance of chains that never move is no variance.
        rhat.ok().filter(|rhat| *rhat < 1e6).unwrap_or(f64::NAN)
    }

    /// The ESS of the mean so far; NaN if there is no telling. Batch means have the same mean as the
    /// draws, so their Monte Carlo error is that of the draws.
    pub fn ess(&self, stop: usize) -> f64 {
        let chains = self.chains();
        let (whole, parts) = (self.merged(stop, 1), stop.min((MEANS / chains).max(16)) / 2 * 2);
        let all = total(&whole);
        let by_chains =
            all.variance() / mean_of_batches(whole.iter().map(|chain| (chain.count, chain.sum))).1;
        if chains >= MANY_CHAINS || (parts < 12 && chains >= 16) {
            return by_chains;
        }
        let batches = self.merged(stop, parts);
        let size = all.count / batches.len() as f64;
        let means: Vec<_> =
            batches.iter().map(|batch| (batch.sum - batch.count * all.mean()) / size).collect();
        let error = summarize_slice(&means, chains).ok().and_then(|summary| summary.mcse_mean);
        let ess = error.filter(|_| parts >= 12).map_or(f64::NAN, |error| all.variance() / (error * error));
        // A few batches have too few lags to show a correlation that lasts for most of a chain. The
        // single draws of a few chains are left to give the table's ESS.
        if ess < 4.0 * chains as f64 && (size > 1.0 || chains >= 16) { ess.min(by_chains) } else { ess }
    }
}

fn total(sums: &[Sums]) -> Sums {
    sums.iter().copied().fold(Sums::default(), Sums::merge)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Experiment;

    #[test]
    fn a_prefix_has_the_statistics_of_its_draws() {
        let config = "model = { kind = 'gaussian', correlation = 0.9 }\nrun = { chains = 4, draws = 400 }";
        let draws = Experiment::parse(config).unwrap().run().unwrap().draws.unwrap();
        let batches = Batches::of_draws(draws.variable(0), 400, 0.3, 2.0);
        for stop in [50, 400] {
            let prefix: Vec<_> = (0..4).flat_map(|chain| draws.chain(0, chain)[..stop].to_vec()).collect();
            let direct = summarize_slice(&prefix, 4).unwrap();
            assert!((batches.error(stop, 0.0) - direct.mean.unwrap()).abs() < 1e-12);
            assert!((batches.rhat(stop) - direct.rhat_basic.unwrap()).abs() < 1e-12);
            assert!((batches.ess(stop) / direct.ess_mean.unwrap() - 1.0).abs() < 1e-9);
        }
    }

    #[test]
    fn a_stuck_chain_is_worth_one_draw_at_any_length() {
        for chains in [8, 64, 200] {
            let value = |k: u32| f64::from(k / 10_000 % 2) + 1e-3 * f64::from(k).sin();
            let batches =
                Batches::of_draws(&Vec::from_iter((0..chains * 10_000).map(value)), 10_000, 0.5, 0.5);
            for stop in batches.stops().into_iter().filter(|stop| *stop >= 12) {
                assert!(
                    (batches.ess(stop) - f64::from(chains)).abs() < 1.1,
                    "{chains} chains, {stop} batches"
                );
            }
        }
    }
}
