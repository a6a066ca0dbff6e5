//! Intervals that hold however often they are looked at (confidence sequences).
//!
//! Each is the set of values against which a bet has not yet multiplied its stake by `1 / alpha`.
//! By Ville's inequality, the true value ever leaves the set with a probability of at most `alpha`.

use super::record::Interval;

/// The chance that an interval ever misses, on either side.
pub(super) const ALPHA: f64 = 0.01;

/// The fewest values that give a median an interval.
pub(super) const FEWEST: usize = 10;

/// The chances, of a value falling on one side of a supposed median, that are bet on in equal shares.
const BETS: [f64; 6] = [0.55, 0.6, 0.7, 0.8, 0.9, 0.99];

impl Interval {
    /// The median, by a sequential sign test. It assumes nothing about the shape of the noise.
    pub(super) fn median(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = values.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let n = sorted.len();
        let is_rejected = |&few: &usize| {
            let (wins, losses) = ((n - few) as f64, few as f64);
            let stake = |p: f64| libm::exp(wins * libm::log(2.0 * p) + losses * libm::log(2.0 - 2.0 * p));
            BETS.into_iter().map(stake).sum::<f64>() >= BETS.len() as f64 * 2.0 / ALPHA
        };
        let beyond = (0..n / 2).take_while(is_rejected).last();
        Self {
            estimate: (sorted[(n - 1) / 2] + sorted[n / 2]) / 2.0,
            low: beyond.map(|k| sorted[k]),
            high: beyond.map(|k| sorted[n - 1 - k]),
        }
    }

    /// Through a rising function.
    pub(super) fn map(self, rising: impl Fn(f64) -> f64) -> Self {
        Self { estimate: rising(self.estimate), low: self.low.map(&rising), high: self.high.map(&rising) }
    }

    /// Adds an independent error of this radius, or of an unknown one.
    pub(super) fn blurred(self, radius: Option<f64>) -> Self {
        let reach = |end: Option<f64>| Some(libm::hypot(end? - self.estimate, radius?));
        Self {
            low: reach(self.low).map(|reach| self.estimate - reach),
            high: reach(self.high).map(|reach| self.estimate + reach),
            ..self
        }
    }
}

/// The radius of the interval of a mean, from each value's distance from it.
///
/// This is the sequential t test with a standard normal prior on the effect size (Lai 1976).
pub(super) fn radius(deviations: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let n = deviations.len() as f64;
    let variance = deviations.map(|deviation| deviation * deviation).sum::<f64>() / n;
    let q = libm::pow(ALPHA * ALPHA / (n + 1.0), 1.0 / n);
    (q * (n + 1.0) > 1.0).then(|| (variance * (1.0 - q) * (n + 1.0) / (q * (n + 1.0) - 1.0)).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, normal, stream};

    /// Asserts that, of many streams of normal values, at most a share `ALPHA` ever make `misses` true.
    fn assert_rarely(misses: impl Fn(&[f64]) -> bool) {
        const TRIALS: usize = 1500;
        let ever = |&trial: &usize| {
            let mut rng = stream(1, trial, Purpose::Step);
            let values: Vec<f64> = (0..80).map(|_| normal(&mut rng)).collect();
            (1..=values.len()).any(|n| misses(&values[..n]))
        };
        let (missed, allowed) = ((0..TRIALS).filter(ever).count() as f64, ALPHA * TRIALS as f64);
        assert!(missed > 0.0 && missed <= allowed + 3.0 * allowed.sqrt(), "{missed} misses");
    }

    #[test]
    fn the_median_keeps_its_coverage_at_every_look_under_skewed_noise() {
        assert_rarely(|values| {
            let Interval { low, high, .. } = Interval::median(values.iter().map(|z| libm::exp(3.0 * z)));
            low.is_some_and(|low| low > 1.0) || high.is_some_and(|high| high < 1.0)
        });
    }

    #[test]
    fn the_mean_keeps_its_coverage_at_every_look() {
        assert_rarely(|values| {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            radius(values.iter().map(|value| value - mean)).is_some_and(|radius| mean.abs() > radius)
        });
    }

    #[test]
    fn the_first_interval_of_a_median_is_the_range() {
        let of = |n: usize| Interval::median((1..=n).map(|k| k as f64));
        assert_eq!(of(FEWEST - 1), Interval { estimate: 5.0, low: None, high: None });
        assert_eq!(of(FEWEST), Interval { estimate: 5.5, low: Some(1.0), high: Some(10.0) });
    }
}
