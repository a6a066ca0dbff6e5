//! A model's data, typed into the config or kept in files.

use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result, ensure, suggestion};
use crate::formats::{Frame, TextTable, in_file};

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

/// A file that a model read.
#[derive(Debug)]
pub(crate) struct DataFile {
    /// Each key of `[model]` that names it, such as `covariances.1`, and the path as it is written there.
    pub mentions: Vec<(String, String)>,
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// Reads a model's data, and remembers what it read. Keys are given without `model.`.
pub(crate) struct Inputs {
    /// The config's seed.
    pub seed: u64,
    /// The folder that paths are relative to.
    base: PathBuf,
    files: Vec<(DataFile, TextTable<'static>)>,
    values: Values,
}

/// The numbers that stand behind a model's paths.
#[derive(Default)]
pub(crate) struct Values {
    lists: Vec<(String, Vec<f64>)>,
    /// The rows under a key, such as `means` or `covariances.1`.
    matrices: Vec<(String, Vec<Vec<f64>>)>,
    /// The columns of `data` that are used.
    columns: Vec<(String, Vec<f64>)>,
}

impl Values {
    /// How many numbers there are.
    pub fn count(&self) -> usize {
        let rows = self.matrices.iter().flat_map(|(_, rows)| rows);
        self.lists.iter().chain(&self.columns).map(|(_, list)| list).chain(rows).map(Vec::len).sum()
    }

    /// Puts them in place of a `[model]` table's paths.
    pub fn fill_in(&self, mut model: Value) -> Value {
        self.lists.iter().for_each(|(key, list)| model[key] = json!(list));
        for (key, rows) in &self.matrices {
            let pointer = format!("/{}", key.replace('.', "/"));
            *model.pointer_mut(&pointer).expect("a path was read from this key") = json!(rows);
        }
        if !self.columns.is_empty() {
            model["data"] = self.columns.iter().map(|(name, column)| (name.clone(), json!(column))).collect();
        }
        model
    }
}

impl Inputs {
    pub fn new(base: &Path, seed: u64) -> Self {
        Self { seed, base: base.into(), files: Vec::new(), values: Values::default() }
    }

    /// All that was read.
    pub fn finish(self) -> (Vec<DataFile>, Values) {
        (self.files.into_iter().map(|(file, _)| file).collect(), self.values)
    }

    /// The list under `key`: `given` if there is one, else the column of `data` with that name.
    /// It is finite and not empty.
    pub fn list(&mut self, key: &str, given: Option<&List>, data: Option<&Data>) -> Result<Vec<f64>> {
        let list = match (given, data) {
            (Some(List::Inline(list)), _) => list.clone(),
            (Some(List::File(path)), _) => {
                let table = self.table(key, path)?;
                let names = table.names();
                let column = if names.len() == 1 { 0 } else { find_column(key, key, &names)? };
                table.columns(&[column]).map_err(in_file(&self.base.join(path)))?.remove(0)
            }
            (None, Some(data)) => self.columns("data", &[key.to_owned()], data)?.remove(0),
            (None, None) => {
                return Err(Error::setting("model", format!("needs `{key}`, or `data` with such a column")));
            }
        };
        ensure!(!list.is_empty(), format!("model.{key}"), "is empty");
        self.values.lists.push((key.to_owned(), list.clone()));
        Ok(list)
    }

    /// The rows of the matrix under `key`. The items of a list are `key.0` and so on.
    pub fn matrix(&mut self, key: &str, given: &Matrix) -> Result<Vec<Vec<f64>>> {
        let (path, table) = match given {
            Matrix::Inline(rows) => return Ok(rows.clone()),
            Matrix::File(path) => (self.base.join(path), self.table(key, path)?),
        };
        let columns = table.columns(&Vec::from_iter(numeric_columns(table))).map_err(in_file(&path))?;
        let row = |i: usize| columns.iter().map(|column| column[i]).collect();
        let rows: Vec<Vec<f64>> = (0..columns.first().map_or(0, Vec::len)).map(row).collect();
        self.values.matrices.push((key.to_owned(), rows.clone()));
        Ok(rows)
    }

    /// The names of the columns of `data`, without row labels.
    pub fn column_names(&mut self, data: &Data) -> Result<Vec<String>> {
        Ok(match data {
            Data::Inline(columns) => columns.keys().cloned().collect(),
            Data::File(path) => self.table("data", path)?.names(),
        })
    }

    /// As [`Inputs::column_names`], without the columns that hold only text.
    pub fn numeric_column_names(&mut self, data: &Data) -> Result<Vec<String>> {
        let names = self.column_names(data)?;
        let Data::File(path) = data else { return Ok(names) };
        Ok(numeric_columns(self.table("data", path)?).map(|i| names[i].clone()).collect())
    }

    /// The columns of `data` that the setting `key` names: finite, not empty and of one length.
    pub fn columns(&mut self, key: &str, names: &[String], data: &Data) -> Result<Vec<Vec<f64>>> {
        let known = self.column_names(data)?;
        let indices = names.iter().map(|name| find_column(key, name, &known)).collect::<Result<Vec<_>>>()?;
        let place = |index: usize| format!("model.data.{}", known[index]);
        let columns: Vec<Vec<f64>> = match data {
            Data::File(path) => {
                self.table("data", path)?.columns(&indices).map_err(in_file(&self.base.join(path)))?
            }
            Data::Inline(table) => {
                let numbers = |&index: &usize| {
                    (table[&known[index]].clone().try_into())
                        .map_err(|_| Error::setting(place(index), "expected a list of numbers"))
                };
                indices.iter().map(numbers).collect::<Result<_>>()?
            }
        };
        for ((name, column), place) in names.iter().zip(&columns).zip(indices.into_iter().map(place)) {
            ensure!(!column.is_empty(), place, "has no values");
            if let Some((first, values)) = self.values.columns.first() {
                let (len, wanted) = (column.len(), values.len());
                ensure!(len == wanted, place, "has {len} values, but `{first}` has {wanted}");
            }
            self.values.columns.push((name.clone(), column.clone()));
        }
        Ok(columns)
    }

    /// Records simulated columns as the model's data.
    pub fn simulated(&mut self, columns: Vec<Vec<f64>>) {
        self.values.columns = (1..).map(|i| format!("x{i}")).zip(columns).collect();
    }

    /// Every data file is read here, and so is known to whatever copies or hashes the data.
    fn table(&mut self, key: &str, written: &Path) -> Result<&TextTable<'static>> {
        let path = self.base.join(written);
        let index = self.files.iter().take_while(|(file, _)| file.path != path).count();
        if index == self.files.len() {
            let bytes = read(&path).map_err(|cause| {
                Error::setting(format!("model.{key}"), format!("cannot read {}: {cause}", path.display()))
            })?;
            let table = TextTable::parse(bytes.clone()).map_err(in_file(&path))?;
            self.files.push((DataFile { mentions: Vec::new(), path, bytes }, table));
        }
        let (file, table) = &mut self.files[index];
        if !file.mentions.iter().any(|(known, _)| known == key) {
            file.mentions.push((key.to_owned(), written.to_string_lossy().into_owned()));
        }
        Ok(table)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    // The text is kept for the result folder, beside the numbers in it.
    crate::system::memory::check(4.0 * metadata.len() as f64)?;
    fs::read(path).map_err(|error| error.to_string())
}

fn numeric_columns(table: &TextTable) -> impl Iterator<Item = usize> {
    (0..table.names().len()).filter(|&i| !table.is_text(i))
}

/// The column with this name or, failing that, the only one that differs from it in letter case alone.
fn find_column(key: &str, name: &str, known: &[String]) -> Result<usize> {
    let matching =
        |same: &dyn Fn(&str) -> bool| (0..known.len()).filter(|&i| same(&known[i])).collect::<Vec<_>>();
    let mut found = matching(&|known| known == name);
    if found.is_empty() {
        found = matching(&|known| known.to_lowercase() == name.to_lowercase());
    }
    let key = format!("model.{key}");
    ensure!(found.len() < 2, key, "the data has {} columns named `{name}`", found.len());
    found.pop().ok_or_else(|| {
        let listed = known[..known.len().min(20)].join(", ");
        let hint = suggestion(name, known.iter().map(String::as_str));
        Error::setting(key, format!("the data has no column `{name}` (it has {listed}){hint}"))
    })
}
