//! The summary written straight from its definitions, slowly.

use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};

fn mean(x: &[f64]) -> f64 {
    x[0] + x.iter().map(|value| value - x[0]).sum::<f64>() / x.len() as f64
}

fn variance(x: &[f64]) -> f64 {
    let mean = mean(x);
    x.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (x.len() - 1) as f64
}

fn map(x: &[f64], f: impl Fn(f64) -> f64) -> Vec<f64> {
    x.iter().copied().map(f).collect()
}

fn sorted(x: &[f64]) -> Vec<f64> {
    let mut sorted = x.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

pub fn quantile(x: &[f64], p: f64) -> f64 {
    let (sorted, position) = (sorted(x), 1.0 + (x.len() - 1) as f64 * p);
    let (low, high) = (sorted[position.floor() as usize - 1], sorted[position.ceil() as usize - 1]);
    if low == high { low } else { (1.0 - position.fract()) * low + position.fract() * high }
}

fn scores(x: &[f64]) -> Vec<f64> {
    let sorted = sorted(x);
    map(x, |value| {
        let rank = (sorted.partition_point(|&y| y < value) + sorted.partition_point(|&y| y <= value) + 1)
            as f64
            / 2.0;
        Normal::standard().inverse_cdf((rank - 0.375) / (x.len() as f64 + 0.25))
    })
}

/// The mean variance within halves of `n` draws, and the estimate of the whole variance.
fn variances(x: &[f64], n: usize) -> (f64, f64) {
    let within = mean(&x.chunks(n).map(variance).collect::<Vec<_>>());
    (within, within * (n - 1) as f64 / n as f64 + variance(&x.chunks(n).map(mean).collect::<Vec<_>>()))
}

fn rhat(x: &[f64], n: usize) -> f64 {
    let (within, total) = variances(x, n);
    (total / within).sqrt()
}

fn lagged(x: &[f64], n: usize, lag: usize) -> f64 {
    x.chunks(n).map(|chain| chain.iter().zip(&chain[lag..]).map(|(a, b)| a * b).sum::<f64>()).sum()
}

fn ess(x: &[f64], n: usize) -> f64 {
    let ((within, total), count) = (variances(x, n), x.len() as f64);
    if n < 6 || total == 0.0 {
        return f64::NAN;
    }
    let centre = |half: &[f64]| {
        let mean = mean(half);
        map(half, |value| value - mean)
    };
    let centred: Vec<f64> = x.chunks(n).flat_map(centre).collect();
    let rho = |lag| if lag == 0 { 1.0 } else { 1.0 - (within - lagged(&centred, n, lag) / count) / total };
    let (mut t, mut sum, mut smallest, mut pair) = (0, 0.0, f64::INFINITY, 1.0 + rho(1));
    while t < n - 5 && pair > 0.0 {
        smallest = smallest.min(pair);
        sum += smallest;
        t += 2;
        pair = rho(t) + rho(t + 1);
    }
    let last = if rho(t) < 0.0 && pair < 0.0 { 0.0 } else { rho(t) };
    count / (2.0 * sum - 1.0 + last).max(1.0 / count.log10())
}

/// The statistics of finite draws in chains of at least 4, with null where there is no finite value.
pub fn summary(x: &[f64], draws: usize) -> Value {
    let n = draws / 2;
    let split = |x: &[f64]| {
        x.chunks(draws).flat_map(|chain| [&chain[..n], &chain[draws - n..]].concat()).collect::<Vec<_>>()
    };
    let [q5, median, q95] = [0.05, 0.5, 0.95].map(|p| quantile(x, p));
    let (bulk, folded) = (scores(&split(x)), scores(&split(&map(x, |value| (value - median).abs()))));
    let [low, high] = [q5, q95].map(|q| ess(&split(&map(x, |value| f64::from(value <= q))), n));
    let y = map(x, |value| value - median);
    let (centre, sd, ess_mean) = (mean(&y), variance(&y).sqrt(), ess(&split(&y), n));
    let squares = map(&y, |value| (value - centre).powi(2));
    let (ess_sd, count) = (ess(&split(&squares), n), x.len() as f64);
    json!({
        "mean": median + centre, "sd": sd, "q5": q5, "median": median, "q95": q95,
        "rhat": rhat(&bulk, n).max(rhat(&folded, n)), "rhat_basic": rhat(&split(&y), n),
        "ess_bulk": ess(&bulk, n), "ess_tail": if low.is_nan() || high.is_nan() { f64::NAN } else { low.min(high) },
        "ess_mean": ess_mean, "ess_sd": ess_sd, "mcse_mean": sd / ess_mean.sqrt(),
        "mcse_sd": (variance(&squares) * (count - 1.0) / count / ess_sd / (4.0 * mean(&squares))).sqrt(),
    })
}

pub fn acf(x: &[f64], draws: usize, lags: usize) -> Vec<f64> {
    let mean = mean(x);
    let centred = map(x, |value| value - mean);
    let covariance = |lag| lagged(&centred, draws, lag) / (draws - lag) as f64;
    (0..=lags.min(draws - 1)).map(|lag| covariance(lag) / covariance(0)).collect()
}
