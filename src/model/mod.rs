//! The built-in models: for each, its keys, a [`Target`] to sample and, apart from that, its exact posterior.

mod banana;
mod beta_binomial;
mod binary_regression;
mod checks;
mod covariance;
mod design;
mod dirichlet;
mod funnel;
mod gamma_poisson;
mod gaussian;
mod gaussian_mean;
mod gaussian_mixture;
mod hierarchical_normal;
mod inputs;
pub(crate) mod keys;
mod linear_regression;
mod lkj;
mod mixed;
mod registry;
mod student_t;
#[cfg(test)]
mod tests;
mod truncated_normal;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use inputs::{Data, DataFile, Inputs, List, Matrix, Values};
pub(crate) use registry::{Entry, MODELS};

use crate::error::Result;
use crate::random::Dice;
use crate::target::Target;

/// The keys of one kind of `[model]` table, without `kind`.
pub(crate) trait ModelSettings: DeserializeOwned + Serialize + JsonSchema {
    /// Checks the settings, fills in their defaults and reads their data. Every number that
    /// arrives here is finite.
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>>;

    /// Random keys and data, as varied as users' are. The model's tests and the verdict's rates use them.
    fn random(dice: &mut Dice) -> serde_json::Value;
}

/// Implements a posterior's `cdf` and `survival` by its method that gives a variable's `Tails`.
macro_rules! cdf_and_survival {
    ($tails:ident) => {
        fn cdf(&self, variable: usize, x: f64) -> f64 {
            self.$tails(variable, x).below
        }

        fn survival(&self, variable: usize, x: f64) -> f64 {
            self.$tails(variable, x).above
        }
    };
}
use cdf_and_survival;
