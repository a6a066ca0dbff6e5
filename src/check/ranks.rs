//! The rank of each true value among a fit's draws, as a uniform (Talts et al. 2018).
//!
//! Ranks are uniform only among independent draws, so each fit is thinned by its own autocorrelation. One that
//! is too short for that keeps a single draw, for which the rank is uniform whatever the autocorrelation.

use rand::Rng;
use rayon::prelude::*;

use crate::draws::Draws;
use crate::numeric::linalg::dot;
use crate::random::{ChainRng, Purpose, stream, uniform};
use crate::system::cancel::checkpoint;

/// The most draws that are kept of a fit. More would add little.
const MOST: usize = 100;

/// The fewest autocorrelation times in a fit from which that time can be estimated.
const TIMES: f64 = 12.0;

/// A truth's place among some draws.
#[derive(Clone, Copy)]
pub(super) struct Rank {
    /// Uniform on (0, 1), if the fit is right.
    pub share: f64,
    /// The draws that it is among.
    pub among: usize,
}

/// How far apart the kept draws of each of a variable's fits are.
pub(super) fn strides(draws: &Draws, variable: usize) -> Vec<usize> {
    let length = draws.draws() - 1;
    let of_fit = |k: usize| {
        checkpoint();
        autocorrelation(&draws.chain(variable, k)[1..])
    };
    let found: Vec<_> = (0..draws.chains()).into_par_iter().with_min_len(64).map(of_fit).collect();
    let (sum, squares) =
        found.iter().flatten().fold((0.0, 0.0), |(sum, squares), [r, _]| (sum + r, squares + r * r));
    // A few very short fits look independent whether they are or not.
    let can_tell = length.saturating_sub(3) * draws.chains() >= 200;
    let is_independent = can_tell && sum * sum <= length.min(9) as f64 * squares;
    // One fit's estimate is noisy, and a low one goes with draws that happen to be close together.
    let mut times: Vec<f64> = found.iter().flatten().map(|[_, time]| *time).collect();
    times.sort_unstable_by(f64::total_cmp);
    let median = times.get(times.len() / 2).copied().unwrap_or(1.0);
    // A short fit hides a weak autocorrelation, which all of them together show. Its estimate is 4 / length too small.
    let pooled = (sum.abs() / times.len().max(1) as f64 / (1.0 - 4.0 / length.max(5) as f64)).min(0.999);
    let usual = median.max((1.0 + pooled) / (1.0 - pooled));
    // A constant fit is thinned as usual, since a rule that looked at its values would bias the ranks.
    let stride = |found: &Option<[f64; 2]>| match found.map_or(usual, |[_, time]| time.max(usual)) {
        _ if times.is_empty() => length,
        _ if is_independent => 1,
        time if TIMES * time <= length as f64 => (3.0 * time - 1.0) as usize,
        _ => length,
    };
    found.iter().map(|found| stride(found).max(length.div_ceil(MOST))).collect()
}

/// Of a chain's ranks, unless it is constant: the autocorrelation at lag 1, less its mean over all orders of
/// the draws; and the autocorrelation time, with negative terms counted as positive.
fn autocorrelation(chain: &[f64]) -> Option<[f64; 2]> {
    let (mut sorted, count) = (chain.to_vec(), chain.len() as f64);
    sorted.sort_unstable_by(f64::total_cmp);
    let rank =
        |x: &f64| (sorted.partition_point(|y| y < x) + sorted.partition_point(|y| y <= x)) as f64 - count;
    let ranks: Vec<f64> = chain.iter().map(rank).collect();
    let squares = Some(dot(&ranks, &ranks)).filter(|squares| *squares > 0.0)?;
    let at = |lag: usize| dot(&ranks[lag..], &ranks[..ranks.len() - lag]) / squares;
    // The sum ends where two lags running are within their noise, or the chain is known to be too short.
    let (mut time, noise) = (1.0, 1.5 / count.sqrt());
    for lag in (1..chain.len() - 1).step_by(2) {
        let pair = [at(lag).abs(), at(lag + 1).abs()];
        if pair[0].max(pair[1]) < noise || TIMES * time > count {
            break;
        }
        time += 2.0 * (pair[0] + pair[1]);
    }
    Some([at(1) + 1.0 / count, time])
}

/// One replicate's ranks: of each variable, and then of the product of each pair's centred ranks.
pub(super) fn of_replicate(
    draws: &Draws,
    replicate: usize,
    strides: &[Vec<usize>],
    pairs: &[(usize, usize)],
    seed: u64,
) -> Vec<Rank> {
    let (mut rng, last) = (stream(seed, replicate, Purpose::Verdict), draws.draws() - 1);
    let kept = |variable: usize, stride: usize| {
        let x = draws.chain(variable, replicate);
        Vec::from_iter(std::iter::once(x[0]).chain((1..=last).rev().step_by(stride).map(|k| x[k])))
    };
    let stride = |variable: usize| strides[variable][replicate];
    let mut ranks = Vec::from_iter((0..strides.len()).map(|i| rank_of_first(&kept(i, stride(i)), &mut rng)));
    let widest = (0..strides.len()).map(stride).max().unwrap_or(1);
    let paired = if pairs.is_empty() { 0 } else { strides.len() };
    let centred = Vec::from_iter((0..paired).map(|i| centred_ranks(&kept(i, widest), &mut rng)));
    let mut products = Vec::new();
    for &(a, b) in pairs {
        products.clear();
        products.extend(centred[a].iter().zip(&centred[b]).map(|(a, b)| a * b));
        ranks.push(rank_of_first(&products, &mut rng));
    }
    ranks
}

/// Ties, and the place within a rank, are drawn at random.
fn rank_of_first(values: &[f64], rng: &mut ChainRng) -> Rank {
    let below = values.iter().filter(|value| **value < values[0]).count();
    let ties = values.iter().filter(|value| **value == values[0]).count();
    Rank { share: (below as f64 + ties as f64 * uniform(rng)) / values.len() as f64, among: values.len() - 1 }
}

fn centred_ranks(values: &[f64], rng: &mut ChainRng) -> Vec<f64> {
    let mut order =
        Vec::from_iter(values.iter().enumerate().map(|(k, value)| (value + 0.0, rng.next_u32(), k)));
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut ranks = vec![0.0; values.len()];
    (0..).zip(order).for_each(|(rank, (.., k))| ranks[k] = f64::from(2 * rank + 1) - values.len() as f64);
    ranks
}
