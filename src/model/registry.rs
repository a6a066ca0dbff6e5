//! The list of models, which drives parsing, suggestions, the JSON Schema and the random calibration.

use std::sync::Arc;

use schemars::{Schema, SchemaGenerator};

use super::{Inputs, ModelSettings, keys};
use crate::error::{Error, Result};
use crate::random::Dice;
use crate::target::Target;

/// Every `model.kind`.
pub(crate) const MODELS: &[Entry] = &[
    entry::<super::gaussian::GaussianSettings>("gaussian"),
    entry::<super::gaussian_mean::GaussianMeanSettings>("gaussian-mean"),
    entry::<super::linear_regression::LinearRegressionSettings>("linear-regression"),
    entry::<super::hierarchical_normal::HierarchicalNormalSettings>("hierarchical-normal"),
    entry::<super::gamma_poisson::GammaPoissonSettings>("gamma-poisson"),
    entry::<super::beta_binomial::BetaBinomial>("beta-binomial"),
    entry::<super::gaussian_mixture::GaussianMixtureSettings>("gaussian-mixture"),
    entry::<super::funnel::FunnelSettings>("funnel"),
    entry::<super::banana::BananaSettings>("banana"),
    entry::<super::student_t::StudentSettings>("student-t"),
    entry::<super::dirichlet::DirichletSettings>("dirichlet"),
    entry::<super::lkj::LkjSettings>("lkj"),
    entry::<super::truncated_normal::TruncatedSettings>("truncated-normal"),
    entry::<super::binary_regression::BinarySettings>("binary-regression"),
];

/// A model, and its settings with every default filled in.
type Built = (Arc<dyn Target>, toml::Table);

pub(crate) struct Entry {
    pub kind: &'static str,
    pub build: fn(toml::Table, &mut Inputs) -> Result<Built>,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub random: fn(&mut Dice) -> serde_json::Value,
}

const fn entry<S: ModelSettings>(kind: &'static str) -> Entry {
    Entry { kind, build: build::<S>, schema: S::json_schema, random: S::random }
}

fn build<S: ModelSettings>(table: toml::Table, inputs: &mut Inputs) -> Result<Built> {
    let mut settings: S = keys::deserialize("model", table)?;
    let model = settings.build(inputs)?;
    Ok((model, toml::Table::try_from(settings).map_err(|error| Error::setting("model", error))?))
}
