//! The test of `expect_mcmc` in R's mcunit, as Gandy and Scott (2020) describe it and with the package's defaults.
//!
//! It compares the ends of chains with fresh draws by a two-sample Kolmogorov-Smirnov test of each quantity. A
//! smallish p-value leads to another try with a new sample, up to 7, and from the second they are 4 times as large.

use gibbsbench::ChainRng;

use super::models::Case;

const TRIES: i32 = 7;
const GROWTH: usize = 4;

/// The sweeps of the chain from which it chooses its thinning, and the longest lag that R's `acf` gives of that.
const PILOT: usize = 499;
const LAGS: usize = 26;

/// The sweeps in each chain: the first lag at which no autocorrelation is above a half. Where there is none,
/// mcunit gives up, and this takes the longest.
pub fn thinning(case: Case, rng: &mut ChainRng) -> usize {
    let (mut x, y) = case.simulate(rng);
    let next = |_| {
        case.sweep(&mut x, &y, rng);
        case.quantities(&x, &y)
    };
    let chain: Vec<_> = (0..=PILOT).map(next).collect();
    let of_quantity = |i: usize| {
        let mean = chain.iter().map(|row| row[i]).sum::<f64>() / chain.len() as f64;
        let covariance = |lag: usize| {
            chain.iter().zip(&chain[lag..]).map(|(a, b)| (a[i] - mean) * (b[i] - mean)).sum::<f64>()
        };
        (1..LAGS).find(|&lag| covariance(lag) <= covariance(0) / 2.0).unwrap_or(LAGS)
    };
    (0..chain[0].len()).map(of_quantity).max().unwrap_or(1)
}

/// Whether it rejects from a first sample of this size, and the sweeps that it makes.
pub fn test(case: Case, mut size: usize, thinning: usize, alpha: f64, rng: &mut ChainRng) -> (bool, usize) {
    let (mut level, mut sweeps) = (alpha / f64::from(TRIES), 0);
    let going_on = level.powf(1.0 / f64::from(TRIES));
    for attempt in 0..TRIES {
        let [ends, fresh] = [thinning, 0].map(|sweeps| sample(case, size, sweeps, rng));
        let least =
            ends.iter().zip(&fresh).map(|(a, b)| p_value(a, b)).fold(1.0, f64::min) * ends.len() as f64;
        sweeps += size * thinning;
        if least <= level || least > going_on + level {
            return (least <= level, sweeps);
        }
        level /= going_on;
        size *= if attempt == 0 { GROWTH } else { 1 };
    }
    (false, sweeps)
}

/// Each quantity's values after so many sweeps, sorted.
fn sample(case: Case, size: usize, sweeps: usize, rng: &mut ChainRng) -> Vec<Vec<f64>> {
    let mut columns = vec![Vec::with_capacity(size); case.names().len() + 1];
    for _ in 0..size {
        let (mut x, y) = case.simulate(rng);
        (0..sweeps).for_each(|_| case.sweep(&mut x, &y, rng));
        columns.iter_mut().zip(case.quantities(&x, &y)).for_each(|(column, value)| column.push(value));
    }
    columns.iter_mut().for_each(|column| column.sort_unstable_by(f64::total_cmp));
    columns
}

/// Of two sorted samples of one size: exact below 100 each, as in R's `ks.test`, and from there in the limit.
fn p_value(a: &[f64], b: &[f64]) -> f64 {
    let (n, mut i, mut j, mut gap) = (a.len(), 0, 0, 0);
    while i < n && j < n {
        let x = a[i].min(b[j]);
        i += a[i..].iter().take_while(|value| **value <= x).count();
        j += b[j..].iter().take_while(|value| **value <= x).count();
        gap = gap.max(i.abs_diff(j));
    }
    let term = |k: usize| match k * gap {
        reach if n >= 100 => (-(reach as f64).powi(2) / n as f64).exp(),
        reach if reach <= n => (0..reach).map(|m| (n - m) as f64 / (n + m + 1) as f64).product(),
        _ => 0.0,
    };
    let p = 2.0 * (1..100).map(|k| if k % 2 == 1 { term(k) } else { -term(k) }).sum::<f64>();
    if gap * gap < n / 16 + 1 { 1.0 } else { p }
}
