//! The exact autocorrelation time of a few variables, for chains of many lengths.

use super::Depth;
use super::powers::Powers;
use super::sweep::Sweep;
use crate::numeric::linalg::{Dense, multiply};
use crate::sampler::{SamplerSettings, geometric_decay};
use crate::target::Target;

/// For each of `variables`, `1 + 2 sum (1 - k / n) r_k` at each length `n`; nothing where it is not known.
pub(crate) fn autocorrelation_times(
    target: &std::sync::Arc<dyn Target>,
    sampler: &SamplerSettings,
    thin: usize,
    variables: &[usize],
    lengths: &[usize],
) -> Vec<Vec<f64>> {
    if target.names().len() <= Depth::Quick.max_variables()
        && let Some(sweep) = Sweep::new(&**target, sampler)
        && let Ok(matrix) = sweep.matrix()
    {
        let (mut step, root) = (Powers::new(Powers::new(matrix).power(thin)), sweep.root());
        let direction = |i: usize| Dense::from_iterator(root.ncols(), 1, root.row(i).iter().copied());
        return variables.iter().map(|&i| times(&mut step, &direction(i), lengths)).collect();
    }
    let (decays, scalar) = (geometric_decay(target, sampler), |value| Dense::from_element(1, 1, value));
    let geometric = |&i: &usize| {
        let mut step = Powers::new(Powers::new(scalar(decays.as_ref()?[i]?)).power(thin));
        Some(times(&mut step, &scalar(1.0), lengths))
    };
    variables.iter().map(|i| geometric(i).unwrap_or_default()).collect()
}

/// With `r_k = a' W^k a / a' a`. The sums of [`Powers::sums`] are applied to `a` alone, which saves
/// a factor of the dimension.
fn times(step: &mut Powers, a: &Dense, lengths: &[usize]) -> Vec<f64> {
    let (mut plain, mut weighted) = (a.clone(), a.clone());
    let mut totals = vec![a * 0.0; lengths.len()];
    for level in 0..=lengths.iter().max().map_or(0, |longest| longest.ilog2()) as usize {
        let (power, span) = (step.square(level), 1usize << level);
        let before =
            |later: &Dense, length: usize| &weighted + &plain * length as f64 + multiply(power, later);
        for (total, length) in totals.iter_mut().zip(lengths).filter(|(_, length)| *length & span != 0) {
            *total = before(total, length % span);
        }
        (weighted, plain) = (before(&weighted, span), &plain + multiply(power, &plain));
    }
    totals.iter().zip(lengths).map(|(total, &n)| 2.0 * a.dot(total) / a.dot(a) / n as f64 - 1.0).collect()
}

#[cfg(test)]
mod tests {
    use crate::Experiment;

    /// Gibbs on a bivariate normal is AR(1) in each variable, with coefficient `correlation^2`.
    #[test]
    fn agrees_with_the_direct_sum() {
        let experiment = Experiment::parse("model = { kind = 'gaussian', sd = [1, 3], correlation = 0.99 }");
        let (experiment, lengths) = (experiment.unwrap(), [1, 2, 7, 64, 1000]);
        let sampler = &experiment.settings().sampler;
        let times = super::autocorrelation_times(experiment.target(), sampler, 3, &[1], &lengths);
        for (time, n) in times[0].iter().zip(lengths) {
            let sum: f64 = (1..n).map(|k| (1.0 - k as f64 / n as f64) * 0.99f64.powi(6 * k as i32)).sum();
            assert!((time - 1.0 - 2.0 * sum).abs() < 1e-9, "{time} at {n}");
        }
    }
}
