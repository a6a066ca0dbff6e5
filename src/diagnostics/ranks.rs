//! Normal scores of the draws and of their distances from the median.

use statrs::distribution::{ContinuousCDF, Normal};

use super::moments::{self, Moments};

pub(super) const MAX_DRAWS: usize = (1 << 31) - 1;

/// The normal score of each value, and the moments of the folded scores in each run of `length`.
pub(super) fn normalize(values: &[f64], length: usize, median: f64) -> (Vec<f64>, Vec<Moments>) {
    let folded: Vec<f64> = values.iter().map(|x| (x - median).abs().max(0.0)).collect();
    (scores(values), moments::of_chains(&scores(&folded), length, |z| z))
}

fn scores(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut scores, mut below) = (vec![0.0; values.len()], 0);
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        let rank = below as f64 + (ties.len() + 1) as f64 / 2.0;
        let score = Normal::standard().inverse_cdf((rank - 0.375) / (values.len() as f64 + 0.25));
        ties.iter().for_each(|&(_, index)| scores[index] = score);
        below += ties.len();
    }
    scores
}
