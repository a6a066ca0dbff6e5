//! The exact autocorrelation time of a few variables, for chains of many lengths.

use super::powers::Powers;
use super::sweep::Sweep;
use super::{Depth, Meter};
use crate::numeric::linalg::Dense;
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
    let times = |sweep: Dense, rows: &Dense| {
        let finite = Powers::new(Powers::new(sweep).power(thin).into_dense()).times(rows, lengths, 0).finite;
        Vec::from_iter((0..rows.nrows()).map(|i| Vec::from_iter(finite.iter().map(|times| times[i]))))
    };
    if !variables.is_empty()
        && target.names().len() <= Depth::Quick.max_variables()
        && let Some(sweep) = Sweep::new(&**target, sampler)
        && let Ok(matrix) = sweep.matrix(Meter::default())
    {
        return times(matrix, &sweep.directions().select_rows(variables));
    }
    let (decays, scalar) = (geometric_decay(target, sampler), |value| Dense::from_element(1, 1, value));
    let geometric = |&i: &usize| times(scalar(decays.as_ref()?[i]?), &scalar(1.0)).pop();
    variables.iter().map(|i| geometric(i).unwrap_or_default()).collect()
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
