//! `gaussian-mean`: the mean of Gaussian observations whose covariance is known.
//!
//! With `n` observations of precision `P` and a flat prior, the posterior is normal about the sample
//! mean with precision `n P`. A Gaussian prior adds its own precision, and pulls the mean towards its own.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::covariance::{PerVariable, Precision, random_covariance, with_covariance};
use super::{Data, Inputs, ModelSettings};
use crate::error::{Error, Result, ensure};
use crate::numeric::linalg::Cholesky;
use crate::random::{Dice, Purpose, stream};
use crate::target::{Gaussian, Model, Posterior, Target};

const MAX_SIMULATED_VALUES: usize = 100_000_000;

with_covariance! {
    /// The mean of Gaussian observations. The covariance is that of one observation.
    struct GaussianMeanSettings {
        /// The observations, one to a row.
        data: Option<Data>,
        /// The columns of the data to use (default: all that hold numbers).
        columns: Option<Vec<String>>,
        /// Simulated observations, in place of data.
        simulate: Option<Simulate>,
        /// Independent normal priors (default: flat).
        prior: Option<NormalPrior>,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Simulate {
    /// The number of observations.
    n: usize,
    /// Their true mean.
    mean: PerVariable,
    /// Their seed (default: the config's).
    seed: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NormalPrior {
    /// The prior's mean.
    mean: PerVariable,
    /// The prior's standard deviation.
    sd: PerVariable,
}

impl ModelSettings for GaussianMeanSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let (columns, mut precision) = self.observations(inputs)?;
        let (dim, n) = (columns.len(), columns[0].len() as f64);
        // Summing about the first value keeps the digits of data far from zero.
        let average = |column: &Vec<f64>| column[0] + column.iter().map(|x| x - column[0]).sum::<f64>() / n;
        let mut mean: Vec<f64> = columns.iter().map(average).collect();
        precision.matrix.iter_mut().flatten().for_each(|(_, value)| *value *= n);
        precision.sds.iter_mut().flatten().for_each(|sd| *sd /= n.sqrt());

        if let Some(prior) = &self.prior {
            let mut shift = prior.mean.expand("model.prior.mean", dim)?;
            for (i, sd) in prior.sd.sds("model.prior.sd", dim)?.into_iter().enumerate() {
                shift[i] = (shift[i] - mean[i]) / (sd * sd);
                let diagonal = precision.matrix[i].iter_mut().filter(|(j, _)| *j == i);
                diagonal.for_each(|(_, value)| *value += 1.0 / (sd * sd));
            }
            precision.sds = None;
            let singular = |_| {
                Error::setting("model.prior", "the posterior is singular to the precision of 64-bit numbers")
            };
            Cholesky::new(&precision.matrix).map_err(singular)?.solve(&mut shift);
            mean.iter_mut().zip(shift).for_each(|(mean, shift)| *mean += shift);
        }
        if self.simulate.is_some() {
            inputs.simulated(columns);
        }
        Ok(Gaussian::new("mu", mean, precision.matrix, precision.sds)?.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (mut keys, sds) = random_covariance(dice);
        let mean: Vec<f64> = sds.iter().map(|sd| dice.offset(*sd)).collect();
        keys["simulate"] = json!({ "n": dice.size(1, 500), "mean": mean });
        if dice.chance(0.5) {
            keys["prior"] = json!({ "mean": 0, "sd": sds[0] * dice.scale(0.1, 100.0) });
        }
        keys
    }
}

impl GaussianMeanSettings {
    /// The columns of the data, and the precision of one row.
    fn observations(&mut self, inputs: &mut Inputs) -> Result<(Vec<Vec<f64>>, Precision)> {
        if let Some(mut simulate) = self.simulate.take() {
            ensure!(self.data.is_none(), "model.simulate", "cannot be given together with `data`");
            ensure!(self.columns.is_none(), "model.columns", "chooses columns of `data`, and there is none");
            let precision = self.covariance_keys().resolve(simulate.mean.len(), inputs)?;
            let columns = simulate.columns(inputs.seed, precision.clone())?;
            self.simulate = Some(simulate);
            return Ok((columns, precision));
        }
        let data = self.data.as_ref().ok_or_else(|| Error::setting("model", "needs `data` or `simulate`"))?;
        let names = self.columns.take().map_or_else(|| inputs.numeric_column_names(data), Ok)?;
        ensure!(!names.is_empty(), "model.columns", "must name at least one column");
        let columns = inputs.columns("columns", &names, data)?;
        let precision = self.covariance_keys().resolve(Some(names.len()), inputs)?;
        let (dim, count, listed) = (precision.matrix.len(), names.len(), names.join(", "));
        ensure!(
            count == dim,
            "model.data",
            "the covariance is for {dim} variables, but the data has {count} columns ({listed}); choose some with `columns`"
        );
        self.columns = Some(names);
        Ok((columns, precision))
    }
}

impl Simulate {
    fn columns(&mut self, default_seed: u64, precision: Precision) -> Result<Vec<Vec<f64>>> {
        let (n, dim) = (self.n, precision.matrix.len());
        let most = MAX_SIMULATED_VALUES / dim;
        ensure!(
            (1..=most).contains(&n),
            "model.simulate.n",
            "must be from 1 to {most} in {dim} dimensions, not {n}"
        );
        crate::system::memory::check(8.0 * (n * dim) as f64)
            .map_err(|cause| Error::setting("model.simulate.n", cause))?;
        let mean = self.mean.expand("model.simulate.mean", dim)?;
        let source = Gaussian::new("data", mean, precision.matrix, precision.sds)?;
        let mut rng = stream(*self.seed.get_or_insert(default_seed), 0, Purpose::Data);
        let mut columns: Vec<_> = (0..dim).map(|_| Vec::with_capacity(n)).collect();
        let mut point = vec![0.0; dim];
        for _ in 0..n {
            source.draw(&mut rng, &mut point);
            columns.iter_mut().zip(&point).for_each(|(column, value)| column.push(*value));
        }
        Ok(columns)
    }
}
