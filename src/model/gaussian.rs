//! `gaussian`: a multivariate normal target.

use std::sync::Arc;

use serde_json::Value;

use super::covariance::{PerVariable, random_covariance, with_covariance};
use super::{Inputs, ModelSettings};
use crate::error::Result;
use crate::random::Dice;
use crate::target::{Gaussian, Model, Target};

with_covariance! {
    /// A multivariate normal distribution.
    struct GaussianSettings {
        /// The mean (default 0).
        mean: Option<PerVariable>,
    }
}

impl ModelSettings for GaussianSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let mean = self.mean.take().unwrap_or(PerVariable::All(0.0));
        let precision = self.covariance_keys().resolve(mean.len(), inputs)?;
        let mean = mean.expand("model.mean", precision.matrix.len())?;
        self.mean = Some(PerVariable::Each(mean.clone()));
        Ok(Gaussian::new("x", mean, precision.matrix, precision.sds)?.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (mut keys, sds) = random_covariance(dice);
        keys["mean"] = sds.iter().map(|sd| dice.offset(*sd)).collect();
        keys
    }
}
