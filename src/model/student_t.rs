//! `student-t`: a multivariate t, whose tails are as heavy as one likes.

use std::sync::Arc;

use libm::{asinh, cosh, log, log1p, sinh};
use serde_json::Value;

use super::covariance::{PerVariable, random_covariance, with_covariance};
use super::{Inputs, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{InLanes, Normal, Sweep, Updates};
use crate::error::Result;
use crate::lanes::{Real, ln_1p};
use crate::numeric::root;
use crate::numeric::tails::Tails;
use crate::numeric::unimodal::{Accuracy, Guess, Unimodal};
use crate::random::{ChainRng, Dice, Streams};
use crate::target::{Gaussian, Model, Posterior, Steps, Target};

with_covariance! {
    /// A multivariate t distribution. The covariance is here its scale matrix.
    struct StudentSettings {
        /// The degrees of freedom; 1 gives a Cauchy distribution.
        df: f64,
        /// The centre (default 0).
        mean: Option<PerVariable>,
    }
}

impl ModelSettings for StudentSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        // With fewer, some draws would be too large to square.
        checks::positive("df", self.df, 0.2..=1e8, "the distribution would be improper")?;
        let mean = self.mean.take().unwrap_or(PerVariable::All(0.0));
        let precision = self.covariance_keys().resolve(mean.len(), inputs)?;
        let mean = mean.expand("model.mean", precision.matrix.len())?;
        self.mean = Some(PerVariable::Each(mean.clone()));
        let normal = Arc::new(Gaussian::new("x", mean, precision.matrix, precision.sds)?);
        let exact = StudentPosterior::new(self.df, normal.clone()).ok_or_else(checks::no_convergence)?;
        Ok(Student { exact, df: self.df, normal }.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (mut keys, sds) = random_covariance(dice);
        keys["mean"] = sds.iter().map(|sd| dice.offset(*sd)).collect();
        keys["df"] = if dice.chance(0.2) { 1.0 } else { dice.scale(0.7, 50.0) }.into();
        keys
    }
}

/// A normal whose precision is scaled by a gamma variable with shape and rate `df / 2`.
struct Student {
    exact: StudentPosterior,
    df: f64,
    normal: Arc<Gaussian>,
}

impl Sweep for Student {
    fn blocks(&self) -> usize {
        self.normal.mean.len()
    }

    /// The gamma variable is drawn with the first variable, and remembered as the factor on every sd.
    #[inline(always)]
    fn update<R: Real>(&self, i: usize, x: &mut [R], updates: &mut Updates<R>) {
        if i == 0 || updates.memory.is_empty() {
            let rate = -self.normal.log_density(x) + self.df / 2.0;
            let gamma = updates.rng.gamma(rate.like((self.df + x.len() as f64) / 2.0));
            updates.memory.clear();
            updates.memory.push((rate / gamma).sqrt());
        }
        let (centre, sd) = (x[i].like(self.normal.mean[i]), self.normal.conditional_sds[i]);
        let current = std::mem::replace(&mut x[i], centre) - centre;
        let mean = self.normal.precision_row(i, x, &self.normal.mean) * -(sd * sd);
        x[i] = centre + updates.update(i, Normal { mean, sd: updates.memory[0] * sd }, current);
    }
}

impl Model for Student {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        ln_1p(self.normal.log_density(x) * (-2.0 / self.df)) * ((self.df + x.len() as f64) / -2.0)
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        self.normal.gradient(x, slopes);
        let mut squares = x[0].like(self.df);
        for ((&x, &mean), &slope) in x.iter().zip(&self.normal.mean).zip(&*slopes) {
            squares -= (x - mean) * slope;
        }
        let weight = squares.recip() * (self.df + x.len() as f64);
        for slope in slopes {
            *slope *= weight;
        }
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        self.normal.steps()
    }
}

/// Once whitened, each variable given `k` others is a scaled t on `df + k` degrees of freedom.
struct StudentPosterior {
    df: f64,
    /// The normal distribution whose covariance is the scale matrix.
    normal: Arc<Gaussian>,
    /// The distribution of the inverse hyperbolic sine of each such t.
    conditionals: Vec<Unimodal>,
}

impl StudentPosterior {
    fn new(df: f64, normal: Arc<Gaussian>) -> Option<Self> {
        let conditional = |k: usize| {
            let df = df + k as f64;
            let log_density = |s: f64| log(cosh(s)) - (df + 1.0) / 2.0 * log1p(sinh(s).powi(2) / df);
            Unimodal::new(log_density, Guess { mode: 0.0, sd: 0.5 + 2.0 / df }, Accuracy::BULK)
        };
        Some(Self {
            df,
            conditionals: (0..normal.mean.len()).map(conditional).collect::<Option<_>>()?,
            normal,
        })
    }

    fn scale(&self, variable: usize) -> f64 {
        self.normal.sd(variable).unwrap_or(f64::NAN)
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        Tails::student(self.df, (x - self.normal.mean[variable]) / self.scale(variable))
    }
}

impl Posterior for StudentPosterior {
    fn names(&self) -> Vec<String> {
        Posterior::names(&*self.normal)
    }

    cdf_and_survival!(tails);

    fn quantile(&self, variable: usize, p: f64) -> f64 {
        let stretched = root::quantile(|s| Tails::student(self.df, sinh(s)), p, 0.0, 1.0);
        self.normal.mean[variable] + self.scale(variable) * sinh(stretched)
    }

    fn mean(&self, variable: usize) -> Option<f64> {
        (self.df > 1.0).then(|| self.normal.mean[variable])
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        (self.df > 2.0).then(|| self.scale(variable) * (self.df / (self.df - 2.0)).sqrt())
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        self.sd(a).and_then(|_| self.normal.correlation(a, b))
    }

    fn uniforms(&self, x: &[f64], _: &mut ChainRng, u: &mut [f64]) -> bool {
        u.iter_mut().zip(x).zip(&self.normal.mean).for_each(|((u, x), mean)| *u = x - mean);
        self.normal.factor.multiply_upper(u);
        let (mut df, mut squares) = (self.df, self.df);
        for (u, conditional) in u.iter_mut().rev().zip(&self.conditionals) {
            let t = *u * (df / squares).sqrt();
            (df, squares) = (df + 1.0, squares + *u * *u);
            *u = conditional.tails(asinh(t)).below;
        }
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        let sd = (self.df / (2.0 * rng.gamma(self.df / 2.0))).sqrt();
        x.fill_with(|| sd * rng.normal());
        self.normal.factor.solve_upper(x);
        x.iter_mut().zip(&self.normal.mean).for_each(|(x, mean)| *x += mean);
    }

    fn overdisperse(&self, x: &mut [f64]) {
        self.normal.overdisperse(x);
    }
}
