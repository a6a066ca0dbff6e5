//! From TOML to validated settings.

mod random;
mod run;
mod schema;
mod source;
mod study;

use std::fmt::Display;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

pub(crate) use run::{BurnIn, RunSettings};
pub use source::Config;
pub(crate) use source::{Origin, toml_key};
pub(crate) use study::StudySettings;

use crate::error::{Error, Result, suggestion};
use crate::model::{DataFile, Inputs, MODELS, Values, keys};
use crate::sampler::SamplerSettings;
use crate::target::{Space, Target, draws_jointly};
use crate::verdict::VerdictSettings;

/// A gibbsbench config.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The seed of every random number.
    #[serde(default = "default_seed")]
    pub seed: u64,
    /// The target.
    #[serde(default)]
    #[schemars(skip)]
    pub model: Table,
    #[serde(default)]
    pub sampler: SamplerSettings,
    #[serde(default)]
    pub run: RunSettings,
    #[serde(default)]
    pub verdict: VerdictSettings,
    /// Read by studies only.
    #[serde(default, rename = "study", skip_serializing)]
    #[schemars(skip)]
    pub _study: Option<serde::de::IgnoredAny>,
}

fn default_seed() -> u64 {
    1
}

/// A config that has been checked, with every default filled in and its data read.
#[derive(Clone)]
pub(crate) struct Resolved {
    pub settings: Settings,
    pub target: Arc<dyn Target>,
    pub space: Space,
    pub draws_jointly: bool,
    pub names: Vec<String>,
    pub files: Arc<[DataFile]>,
    pub values: Arc<Values>,
}

impl Resolved {
    /// With `own`, that is the target, and the config must have none. Errors name keys, not lines.
    pub fn new(config: &Config, own: Option<Arc<dyn Target>>) -> Result<Self> {
        for (key, value) in config.table.iter().filter(|(key, _)| *key != "study") {
            check_finite(key, value)?;
        }
        let mut settings: Settings = keys::deserialize("", config.table.clone())?;
        settings.verdict.validate()?;
        let mut inputs = Inputs::new(config.folder(), settings.seed);
        let target = match own {
            None => build_model(&mut settings.model, &mut inputs)?,
            Some(own) if settings.model.is_empty() => own,
            Some(_) => return Err(Error::setting("model", "cannot be given beside a target of your own")),
        };
        target.validate()?;
        let (names, space) = (target.names(), target.space());
        settings.sampler.validate(names.len())?;
        settings.run.validate(&*target, names.len())?;
        let (files, values) = inputs.finish();
        let draws_jointly = target.posterior().is_some_and(draws_jointly);
        Ok(Self { settings, target, space, draws_jointly, names, files: files.into(), values: values.into() })
    }

    /// The `[model]` table with its data in place of any paths, as an outside program gets it.
    pub fn model_with_data(&self) -> serde_json::Value {
        self.values.fill_in(serde_json::json!(self.settings.model))
    }
}

/// Builds the model that `table` describes, and fills in the table's defaults.
fn build_model(table: &mut Table, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
    let kinds = || MODELS.iter().map(|entry| entry.kind);
    let listed = kinds().collect::<Vec<_>>().join(", ");
    let refusal = |cause: String| Error::setting("model.kind", cause);
    let Some(Value::String(kind)) = table.remove("kind") else {
        return Err(refusal(format!("a config needs a [model] table whose `kind` is one of {listed}")));
    };
    let unknown =
        || refusal(format!("there is no model `{kind}`, only {listed}{}", suggestion(&kind, kinds())));
    let entry = MODELS.iter().find(|entry| entry.kind == kind).ok_or_else(unknown)?;
    let (model, filled) = (entry.build)(std::mem::take(table), inputs)?;
    table.insert("kind".into(), kind.into());
    table.extend(filled);
    Ok(model)
}

fn check_finite(key: &dyn Display, value: &Value) -> Result<()> {
    let within = |part: &dyn Display, item| check_finite(&format_args!("{key}.{part}"), item);
    match value {
        Value::Float(x) if !x.is_finite() => {
            Err(Error::setting(key.to_string(), format!("must be a finite number, not {x}")))
        }
        Value::Array(items) => items.iter().enumerate().try_for_each(|(i, item)| within(&i, item)),
        Value::Table(table) => table.iter().try_for_each(|(name, item)| within(name, item)),
        _ => Ok(()),
    }
}
