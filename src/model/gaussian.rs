//! `gaussian`: a multivariate normal target.

use std::sync::Arc;

use serde_json::Value;

use super::covariance::{PerVariable, Precision, random_covariance, with_covariance};
use super::{Inputs, Model, ModelSettings, Posterior};
use crate::draws::indexed_names;
use crate::error::{Error, Result, ensure};
use crate::numeric::linalg::{Cholesky, Sparse, dot_about, is_dense};
use crate::numeric::normal;
use crate::random::{self, ChainRng, Dice};
use crate::sampler::{
    Conditionals, Kernel, Kind, LinearGibbs, Normal, SamplerSettings, Update, Updater,
    gibbs_with_fixed_blocks, random_walk,
};
use crate::system::workers::vectorized;

with_covariance! {
    /// A multivariate normal distribution.
    struct GaussianSettings {
        /// The mean (default 0).
        mean: Option<PerVariable>,
    }
}

impl ModelSettings for GaussianSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Model>> {
        let mean = self.mean.take().unwrap_or(PerVariable::All(0.0));
        let precision = self.covariance_keys().resolve(mean.len(), inputs)?;
        let mean = mean.expand("model.mean", precision.matrix.len())?;
        self.mean = Some(PerVariable::Each(mean.clone()));
        Ok(Arc::new(Gaussian::new("x", mean, precision)?))
    }

    fn random(dice: &mut Dice) -> Value {
        let (mut keys, sds) = random_covariance(dice);
        keys["mean"] = sds.iter().map(|sd| dice.offset(*sd)).collect();
        keys
    }
}

pub(crate) struct Gaussian {
    stem: &'static str,
    pub mean: Vec<f64>,
    pub precision: Sparse,
    /// The Cholesky factor `L` of the precision: `L' (x - mean)` is standard normal.
    pub factor: Cholesky,
    /// The precision's rows with their zeros, if they are long and those are few.
    full_rows: Option<Vec<Vec<f64>>>,
    sds: Vec<f64>,
    conditional_sds: Vec<f64>,
}

impl Gaussian {
    /// The variables are named `stem[1]` and so on.
    pub fn new(stem: &'static str, mean: Vec<f64>, precision: Precision) -> Result<Self> {
        let factor = Cholesky::new(&precision.matrix).map_err(|_| {
            Error::setting("model", "the covariance is singular to the precision of 64-bit numbers")
        })?;
        let sds = precision
            .sds
            .unwrap_or_else(|| factor.inverse().diagonal().iter().map(|variance| variance.sqrt()).collect());
        let (precision, size) = (precision.matrix, mean.len());
        let full = |row: &Vec<(usize, f64)>| {
            let mut full = vec![0.0; size];
            row.iter().for_each(|&(j, value)| full[j] = value);
            full
        };
        let full_rows = is_dense(&precision).then(|| precision.iter().map(full).collect());
        let diagonal = precision.iter().enumerate().flat_map(|(i, row)| row.iter().find(|(j, _)| *j == i));
        let conditional_sds = diagonal.map(|(_, value)| value.sqrt().recip()).collect();
        let gaussian = Self { stem, mean, precision, factor, full_rows, sds, conditional_sds };
        for (i, mean) in gaussian.mean.iter().enumerate() {
            let sd = gaussian.conditional_sd(i);
            ensure!(
                sd > 2.0 * (mean.abs().next_up() - mean.abs()) && (1e-120..1e120).contains(&gaussian.sds[i]),
                "model",
                "64-bit numbers cannot resolve {stem}[{}], with mean {mean:e} and conditional sd {sd:.1e}; rescale the model",
                i + 1
            );
        }
        Ok(gaussian)
    }

    /// The sd of a variable given all the others.
    pub fn conditional_sd(&self, i: usize) -> f64 {
        self.conditional_sds[i]
    }

    /// Row `i` of the precision, times `x - origin`.
    #[inline]
    pub fn pull(&self, i: usize, x: &[f64], origin: &[f64]) -> f64 {
        match &self.full_rows {
            Some(rows) => dot_about(&rows[i], x, origin),
            None => self.precision[i].iter().map(|&(j, value)| value * (x[j] - origin[j])).sum(),
        }
    }

    /// A random walk's step, in conditional sds.
    fn shift(&self, x: &mut [f64], step: &[f64]) -> f64 {
        x.iter_mut().zip(step).enumerate().for_each(|(i, (x, step))| *x += step * self.conditional_sd(i));
        0.0
    }

    /// Maps a point to independent standard normals, in place.
    pub fn whiten(&self, x: &mut [f64]) {
        x.iter_mut().zip(&self.mean).for_each(|(x, mean)| *x -= mean);
        self.factor.multiply_upper(x);
    }
}

impl Conditionals for Arc<Gaussian> {
    fn variables(&self) -> usize {
        self.mean.len()
    }

    fn update(&mut self, i: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        // About the mean, so that a posterior far from zero keeps its precision.
        let (mean, sd) = (self.mean[i], self.conditional_sd(i));
        let current = std::mem::replace(&mut x[i], mean) - mean;
        let conditional = Normal { mean: -self.pull(i, x, &self.mean) * sd * sd, sd };
        x[i] = mean + updater.update(i, &conditional, current, rng);
    }
}

impl Model for Gaussian {
    fn posterior(&self) -> &dyn Posterior {
        self
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        -0.5 * (0..x.len()).map(|i| (x[i] - self.mean[i]) * self.pull(i, x, &self.mean)).sum::<f64>()
    }

    fn kernel(self: Arc<Self>, settings: &SamplerSettings) -> Result<Box<dyn Kernel>> {
        if settings.kind == Kind::Metropolis {
            let variables = self.mean.len();
            return Ok(random_walk(self, variables, Self::log_density, Self::shift));
        }
        if settings.update.is_some_and(|update| update != Update::Direct) {
            return gibbs_with_fixed_blocks(self, settings);
        }
        let blocks = settings.partition(self.mean.len());
        Ok(Box::new(LinearGibbs::new(
            &self.mean,
            &self.precision,
            &blocks,
            settings.scan,
            settings.overrelaxation,
        )))
    }

    fn uniforms_of_many(&self, values: &mut [f64], count: usize, _: &mut ChainRng) {
        values
            .chunks_exact_mut(count)
            .zip(&self.mean)
            .for_each(|(x, mean)| x.iter_mut().for_each(|x| *x -= mean));
        vectorized!(self.factor.multiply_upper_by_rows(values, count));
        normal::cdf_in_place(values);
    }

    fn as_gaussian(&self) -> Option<&Gaussian> {
        Some(self)
    }
}

impl Posterior for Gaussian {
    fn names(&self) -> Vec<String> {
        indexed_names(self.stem, self.mean.len())
    }

    fn cdf(&self, i: usize, x: f64) -> f64 {
        normal::cdf((x - self.mean[i]) / self.sds[i])
    }

    fn survival(&self, i: usize, x: f64) -> f64 {
        normal::cdf((self.mean[i] - x) / self.sds[i])
    }

    fn quantile(&self, i: usize, p: f64) -> f64 {
        self.mean[i] + self.sds[i] * normal::quantile(p)
    }

    fn mean(&self, i: usize) -> Option<f64> {
        Some(self.mean[i])
    }

    fn sd(&self, i: usize) -> Option<f64> {
        Some(self.sds[i])
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        let mut column = vec![0.0; self.mean.len()];
        column[a.min(b)] = 1.0;
        self.factor.solve(&mut column);
        Some(if a == b { 1.0 } else { column[a.max(b)] / (self.sds[a] * self.sds[b]) })
    }

    fn uniforms(&self, x: &[f64], rng: &mut ChainRng, u: &mut [f64]) -> bool {
        u.copy_from_slice(x);
        self.uniforms_of_many(u, 1, rng);
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        x.fill_with(|| random::normal(rng));
        self.factor.solve_upper(x);
        x.iter_mut().zip(&self.mean).for_each(|(x, mean)| *x += mean);
    }

    fn overdisperse(&self, x: &mut [f64]) {
        x.iter_mut().zip(&self.mean).for_each(|(x, mean)| *x += *x - mean);
    }
}
