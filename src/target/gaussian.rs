//! The multivariate normal, of which the samplers and the theory know far more than of other targets.

use std::sync::{Arc, OnceLock};

use super::{Model, Posterior, Steps, uniforms_of_one};
use crate::conditional::{InLanes, Normal, Sweep, Updates};
use crate::draws::indexed_names;
use crate::error::{Error, Result, ensure};
use crate::lanes::Real;
use crate::numeric::linalg::{Cholesky, Sparse, dot_about, is_dense};
use crate::numeric::normal;
use crate::random::{self, ChainRng};
use crate::system::workers::vectorized;

pub(crate) struct Gaussian {
    stem: &'static str,
    pub mean: Vec<f64>,
    pub precision: Sparse,
    /// The Cholesky factor `L` of the precision: `L' (x - mean)` is standard normal.
    pub factor: Cholesky,
    /// The precision's rows with their zeros, if they are long and those are few.
    full_rows: Option<Vec<Vec<f64>>>,
    sds: Vec<f64>,
    /// Those columns of the covariance that have been asked for.
    covariance: Vec<OnceLock<Vec<f64>>>,
    /// The sd of each variable given all the others.
    pub conditional_sds: Vec<f64>,
}

impl Gaussian {
    /// The variables are named `stem[1]` and so on. `sds` saves working them out.
    pub fn new(stem: &'static str, mean: Vec<f64>, precision: Sparse, sds: Option<Vec<f64>>) -> Result<Self> {
        let factor = Cholesky::new(&precision).map_err(|_| {
            Error::setting("model", "the covariance is singular to the precision of 64-bit numbers")
        })?;
        let sds = sds
            .unwrap_or_else(|| factor.inverse().diagonal().iter().map(|variance| variance.sqrt()).collect());
        let size = mean.len();
        let full = |row: &Vec<(usize, f64)>| {
            let mut full = vec![0.0; size];
            row.iter().for_each(|&(j, value)| full[j] = value);
            full
        };
        let full_rows = is_dense(&precision).then(|| precision.iter().map(full).collect());
        let diagonal = precision.iter().enumerate().flat_map(|(i, row)| row.iter().find(|(j, _)| *j == i));
        let conditional_sds: Vec<f64> = diagonal.map(|(_, value)| value.sqrt().recip()).collect();
        for (i, (mean, &sd)) in mean.iter().zip(&conditional_sds).enumerate() {
            ensure!(
                sd > 2.0 * (mean.abs().next_up() - mean.abs()) && (1e-120..1e120).contains(&sds[i]),
                "model",
                "64-bit numbers cannot resolve {stem}[{}], with mean {mean:e} and conditional sd {sd:.1e}; rescale the model",
                i + 1
            );
        }
        Ok(Self {
            stem,
            mean,
            precision,
            factor,
            full_rows,
            sds,
            covariance: vec![OnceLock::new(); size],
            conditional_sds,
        })
    }

    /// Row `i` of the precision, times `x - origin`.
    #[inline(always)]
    pub fn precision_row<R: Real>(&self, i: usize, x: &[R], origin: &[f64]) -> R {
        if let Some(rows) = &self.full_rows {
            return dot_about(&rows[i], x, origin);
        }
        let mut sum = x[i].like(-0.0);
        for &(j, value) in &self.precision[i] {
            sum += (x[j] - origin[j]) * value;
        }
        sum
    }
}

impl Sweep for Gaussian {
    fn blocks(&self) -> usize {
        self.mean.len()
    }

    #[inline(always)]
    fn update<R: Real>(&self, i: usize, x: &mut [R], updates: &mut Updates<R>) {
        // About the mean, so that a posterior far from zero keeps its precision.
        let (mean, sd) = (x[i].like(self.mean[i]), self.conditional_sds[i]);
        let current = std::mem::replace(&mut x[i], mean) - mean;
        let conditional =
            Normal { mean: self.precision_row(i, x, &self.mean) * -(sd * sd), sd: mean.like(sd) };
        x[i] = mean + updates.update(i, conditional, current);
    }
}

impl Model for Gaussian {
    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let mut sum = x[0].like(0.0);
        for (i, &mean) in self.mean.iter().enumerate() {
            sum += (x[i] - mean) * self.precision_row(i, x, &self.mean);
        }
        sum * -0.5
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        for (i, slope) in slopes.iter_mut().enumerate() {
            *slope = -self.precision_row(i, x, &self.mean);
        }
    }

    fn posterior(&self) -> &dyn Posterior {
        self
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        Ok(Some(Steps::along_coordinates(self.conditional_sds.iter().copied())))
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
        let column = self.covariance[a.min(b)].get_or_init(|| {
            let mut column = Vec::from_iter((0..self.mean.len()).map(|i| f64::from(i == a.min(b))));
            self.factor.solve(&mut column);
            column
        });
        Some(if a == b { 1.0 } else { column[a.max(b)] / (self.sds[a] * self.sds[b]) })
    }

    uniforms_of_one!();

    fn uniforms_of_many(&self, values: &mut [f64], count: usize, _: &mut ChainRng) -> bool {
        vectorized!({
            for (draws, mean) in values.chunks_exact_mut(count).zip(&self.mean) {
                draws.iter_mut().for_each(|x| *x -= mean);
            }
            self.factor.multiply_upper_by_rows(values, count);
        });
        normal::cdf_in_place(values);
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
