//! The `[study]` table.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result, ensure};
use crate::model::keys;

const MAX_REPLICATES: u64 = 100_000_000;
const MAX_CHECKPOINTS: usize = 100;

/// A grid of replicated runs, read by `study` only.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StudySettings {
    /// The runs of each cell.
    #[schemars(range(min = 1, max = MAX_REPLICATES))]
    pub replicates: usize,
    /// Numbers of draws a chain at which every measure is also taken.
    pub checkpoints: Vec<usize>,
    /// Dotted keys, each with a list of values. Keys that are joined by commas vary together.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub grid: toml::Table,
    /// In a result folder: the copy that stands for each path of a data file.
    pub copies: BTreeMap<String, String>,
}

impl Default for StudySettings {
    fn default() -> Self {
        Self { replicates: 100, checkpoints: Vec::new(), grid: toml::Table::new(), copies: BTreeMap::new() }
    }
}

impl StudySettings {
    /// Reads and checks the `[study]` of a whole config, all but its grid.
    pub fn new(config: &toml::Table) -> Result<Self> {
        let missing =
            || Error::setting("study", "a study needs a [study] table, with `replicates` or a [study.grid]");
        let table = config.get("study").and_then(toml::Value::as_table).ok_or_else(missing)?;
        let mut settings: Self = keys::deserialize("study", table.clone())?;
        keys::check_count("study.replicates", settings.replicates as u64, MAX_REPLICATES)?;
        let checkpoints = &mut settings.checkpoints;
        checkpoints.sort_unstable();
        checkpoints.dedup();
        ensure!(
            checkpoints.len() <= MAX_CHECKPOINTS,
            "study.checkpoints",
            "holds over {MAX_CHECKPOINTS} numbers"
        );
        ensure!(!checkpoints.contains(&0), "study.checkpoints", "a checkpoint must be at least 1 draw");
        Ok(settings)
    }
}
