//! A model's data, typed into the config or kept in files.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// A list of numbers, or the path of a table: its only column, or the one named like the key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of numbers, or the path of a CSV file")]
pub(crate) enum List {
    Inline(Vec<f64>),
    File(PathBuf),
}

/// A list of rows, or the path of a CSV file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of rows of numbers, or the path of a CSV file")]
pub(crate) enum Matrix {
    Inline(Vec<Vec<f64>>),
    File(PathBuf),
}

/// The path of a table, or its columns by name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the path of a table, or columns such as { y = [1, 2] }")]
pub(crate) enum Data {
    File(PathBuf),
    Inline(#[schemars(with = "std::collections::BTreeMap<String, Vec<f64>>")] toml::Table),
}

/// Reads a model's data, and remembers what it read. Keys are given without `model.`.
pub(crate) struct Inputs {}

impl Inputs {
    /// The list under `key`: `given` if there is one, else the column of `data` with that name.
    /// It is finite and not empty.
    pub fn list(&mut self, _key: &str, _given: Option<&List>, _data: Option<&Data>) -> Result<Vec<f64>> {
        unimplemented!()
    }

    /// The names of the columns of `data`, without row labels.
    pub fn column_names(&mut self, _data: &Data) -> Result<Vec<String>> {
        unimplemented!()
    }

    /// The columns of `data` that the setting `key` names: finite, not empty and of one length.
    pub fn columns(&mut self, _key: &str, _names: &[String], _data: &Data) -> Result<Vec<Vec<f64>>> {
        unimplemented!()
    }
}
