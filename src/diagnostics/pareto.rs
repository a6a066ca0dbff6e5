//! The shape k of a generalised Pareto distribution that is fitted to a tail. Only moments below 1 / k
//! exist (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

use libm::{exp, log, log1p};

use super::summary::{Statistic, Undefined};

/// Above this, no practical number of draws gives a reliable mean.
pub(super) const MAX_K: f64 = 0.7;

/// How many of `count` draws make a tail, if each is worth `efficiency` independent ones.
pub(super) fn tail_length(count: usize, efficiency: f64) -> usize {
    if count > 225 {
        (3.0 * (count as f64 / efficiency).sqrt()).ceil() as usize
    } else {
        count.div_ceil(5).max(5)
    }
}

/// Zhang and Stephens's (2009) estimate, from a cutoff followed by the draws above it in rising order.
pub(super) fn shape(tail: &[f64]) -> Statistic {
    /// The estimate is drawn towards 0.5 with the weight of this many draws.
    const PRIOR_DRAWS: f64 = 10.0;
    let (length, cutoff) = (tail.len() - 1, tail[0] / 2.0);
    // The shape does not depend on the scale, so the greatest excess is made 1.
    let excesses: Vec<f64> =
        tail[1..].iter().map(|x| (x / 2.0 - cutoff) / (tail[length] / 2.0 - cutoff)).collect();
    let quartile = excesses[(length + 2) / 4 - 1];
    if quartile.is_nan() || quartile == 0.0 || excesses[0] == 1.0 {
        return Err(Undefined::TiedTail);
    }
    let (count, points) = (length as f64, 30 + length.isqrt());
    // With theta for minus the shape over the scale, this is the shape of greatest likelihood.
    let shape_at = |theta: f64| excesses.iter().map(|x| log1p(-theta * x)).sum::<f64>() / count;
    let profile = |point: usize| {
        let theta = 1.0 + (1.0 - (points as f64 / (point as f64 + 0.5)).sqrt()) / (3.0 * quartile);
        let shape = shape_at(theta);
        (theta, count * (log(-theta / shape) - shape - 1.0))
    };
    let grid: Vec<_> = (0..points).map(profile).filter(|(_, likelihood)| likelihood.is_finite()).collect();
    let top = grid.iter().fold(f64::MIN, |top, (_, likelihood)| top.max(*likelihood));
    let (sum, total) = grid.iter().fold((0.0, 0.0), |(sum, total), (theta, likelihood)| {
        let weight = exp(likelihood - top);
        (sum + theta * weight, total + weight)
    });
    let shape = (count * shape_at(sum / total) + 0.5 * PRIOR_DRAWS) / (count + PRIOR_DRAWS);
    if shape.is_finite() { Ok(shape) } else { Err(Undefined::Overflow) }
}
