//! The grid: from `[study.grid]` to the config of each cell.

use serde_json::json;
use toml::{Table, Value};

use super::record::{Axis, label};
use crate::config::{Config, Origin, StudySettings, toml_key};
use crate::error::{Error, Remedy, Result};
use crate::text::count;

const MAX_CELLS: usize = 100_000;

/// A config, and the keys that vary in it.
pub(super) struct Grid {
    pub config: Config,
    /// The config without `[study]`, so that a cell's does not grow with the grid.
    base: Config,
    /// Its grid has each key whole, however the config spelt it.
    pub settings: StudySettings,
    keys: Vec<Key>,
    /// The number of values of each group of keys that vary together.
    sizes: Vec<usize>,
}

struct Key {
    parts: Vec<String>,
    group: usize,
    values: Vec<(Value, Origin)>,
}

impl Grid {
    pub fn new(config: &Config) -> Result<Self> {
        let settings = StudySettings::new(&config.table).map_err(|error| config.locate(error))?;
        let (written, mut found) = (Config::parse(config.text())?, Vec::new());
        flatten(&["study".into(), "grid".into()], &settings.grid, &mut found);
        // Whatever differs from the written config came from an argument.
        let is_written = |place: &[String]| find(&written, place) == find(config, place);
        let mut entries: Vec<(Vec<String>, Value)> = Vec::new();
        for (place, list) in found {
            // An argument replaces a list, whether or not it quotes the key as the config does.
            let is_rival = |other: &[String]| {
                other.join(".") == place.join(".") && is_written(other) != is_written(&place)
            };
            match entries.iter_mut().find(|(other, _)| is_rival(other)) {
                Some(_) if is_written(&place) => {}
                Some(entry) => *entry = (place, list),
                None => entries.push((place, list)),
            }
        }
        let mut base = config.clone();
        base.table.remove("study");
        let mut grid = Self { config: config.clone(), base, settings, keys: Vec::new(), sizes: Vec::new() };
        entries.iter().try_for_each(|(place, list)| grid.add(&written, place, list, is_written(place)))?;
        grid.settings.grid = entries.into_iter().map(|(place, list)| (place[2..].join("."), list)).collect();
        let cells: f64 = grid.sizes.iter().map(|&size| size as f64).product();
        if cells > MAX_CELLS as f64 {
            let cause = format!("has {} cells; the limit is {}", count(cells), count(MAX_CELLS as f64));
            return Err(config.locate(Error::setting("study.grid", cause)));
        }
        Ok(grid)
    }

    /// Adds the list at `place`. `written` is the config before any argument changed it.
    fn add(&mut self, written: &Config, place: &[String], list: &Value, is_written: bool) -> Result<()> {
        let (name, config) = (place[2..].join("."), &self.config);
        let origin = |indexes: &[usize]| match is_written {
            true => {
                Origin::Place(place.iter().cloned().chain(indexes.iter().map(usize::to_string)).collect())
            }
            false => Origin::Argument(format!("study.grid.\"{name}\"=[...]")),
        };
        let refuse = |indexes: &[usize], cause: &str| {
            let mut config = config.clone();
            let blamed = config.change(&place[..2], Table::new().into(), origin(indexes));
            let cause = format!("`{name}` {cause}");
            blamed.err().unwrap_or_else(|| config.locate(Error::setting("study.grid", cause)))
        };
        let items = list.as_array().filter(|items| !items.is_empty());
        let items = items.ok_or_else(|| refuse(&[], "needs a list of one or more values"))?;
        let mut seen = std::collections::HashSet::new();
        if let Some(i) = items.iter().position(|item| !seen.insert(item.to_string())) {
            return Err(refuse(&[i], &format!("lists {} twice", items[i])));
        }
        let names: Vec<_> = name.split(',').map(str::trim).collect();
        for (k, key) in names.iter().enumerate() {
            let parts = toml_key(key).filter(|parts| parts[0] != "study");
            let mut parts = parts.ok_or_else(|| refuse(&[], "is not a dotted key outside [study]"))?;
            respell(&config.table, &mut parts);
            if self.keys.iter().any(|key| key.parts == parts) {
                return Err(refuse(&[], &format!("puts {key} on the grid twice")));
            }
            if find(written, &parts) != find(config, &parts) {
                let (undone, advice) = (Remedy::Set.with(key), format!("'study.grid.\"{name}\"=[...]'"));
                let cause =
                    format!("is on the grid, which would undo {undone}; use {}", Remedy::Set.with(&advice));
                return Err(refuse(&[], &cause));
            }
            let value = |(i, item): (usize, &Value)| match item.as_array() {
                _ if names.len() == 1 => Ok((item.clone(), origin(&[i]))),
                Some(row) if row.len() == names.len() => Ok((row[k].clone(), origin(&[i, k]))),
                _ => Err(refuse(&[i], &format!("needs lists of {} values, one for each key", names.len()))),
            };
            let tidied = |(value, origin)| (Config::tidied(&parts[parts.len() - 1], value), origin);
            let values =
                items.iter().enumerate().map(|item| value(item).map(tidied)).collect::<Result<_>>()?;
            self.keys.push(Key { parts, group: self.sizes.len(), values });
        }
        self.sizes.push(items.len());
        Ok(())
    }

    pub fn cells(&self) -> usize {
        self.sizes.iter().product()
    }

    pub fn names(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.parts.join(".")).collect()
    }

    pub fn axes(&self) -> Vec<Axis> {
        let axis = |key: &Key| Axis {
            key: key.parts.join("."),
            values: key.values.iter().map(|(value, _)| json!(value)).collect(),
            group: key.group,
        };
        self.keys.iter().map(axis).collect()
    }

    /// The last group varies fastest.
    fn choice<'a>(&self, key: &'a Key, cell: usize) -> &'a (Value, Origin) {
        &key.values[cell / self.sizes[key.group + 1..].iter().product::<usize>() % self.sizes[key.group]]
    }

    pub fn values(&self, cell: usize) -> Vec<serde_json::Value> {
        self.keys.iter().map(|key| json!(self.choice(key, cell).0)).collect()
    }

    /// The config of a cell, not yet checked.
    pub fn config(&self, cell: usize) -> Result<Config> {
        let (mut config, mut keys) = (self.base.clone(), Vec::from_iter(&self.keys));
        // A whole table goes in before any key inside it.
        keys.sort_by_key(|key| key.parts.len());
        for key in keys {
            let (value, origin) = self.choice(key, cell).clone();
            config.change(&key.parts, value, origin)?;
        }
        // The tables show no autocorrelations, and the verdict tests only the first.
        if let Some(run) = config.table.entry("run").or_insert(Table::new().into()).as_table_mut()
            && run.get("store") != Some(&false.into())
        {
            run.entry("lags").or_insert(1.into());
        }
        redirect(&mut config.table, |path| self.settings.copies.get(path));
        Ok(config)
    }

    /// Adds to an error the cell that it arose in.
    pub fn blame(&self, cell: usize, error: Error) -> Error {
        let pair = |(name, value)| format!("{name} = {}", label(&value));
        let pairs: Vec<_> = self.names().into_iter().zip(self.values(cell)).map(pair).collect();
        let text = format!("{error}\nin the cell with {}", pairs.join(", "));
        match error {
            _ if pairs.is_empty() => error,
            Error::Program(_) => Error::Program(text),
            _ => Error::Config(text),
        }
    }
}

/// Changes each path in a config's `[model]` that has a copy to the copy's.
pub(super) fn redirect<'a>(config: &mut Table, copy: impl Fn(&str) -> Option<&'a String>) {
    let mut values = Vec::from_iter(config.get_mut("model"));
    while let Some(value) = values.pop() {
        match value {
            Value::Table(table) => values.extend(table.iter_mut().map(|(_, value)| value)),
            Value::Array(items) => values.extend(items),
            Value::String(path) => copy(path).into_iter().for_each(|copy| path.clone_from(copy)),
            _ => {}
        }
    }
}

/// Gives each part of a key the letter case that it has in the config. A key of the grid is read in lower
/// case, but the columns of inline data keep theirs.
fn respell(table: &Table, parts: &mut [String]) {
    let Some((part, rest)) = parts.split_first_mut() else { return };
    if !table.contains_key(part)
        && let Some(key) = table.keys().find(|key| key.to_lowercase() == *part)
    {
        part.clone_from(key);
    }
    if let Some(Value::Table(inner)) = table.get(part) {
        respell(inner, rest);
    }
}

/// Lists the values under `place`. TOML turns a dotted key without quotes into nested tables.
fn flatten(place: &[String], table: &Table, entries: &mut Vec<(Vec<String>, Value)>) {
    for (key, value) in table {
        let place = [place, std::slice::from_ref(key)].concat();
        match value {
            Value::Table(inner) => flatten(&place, inner, entries),
            _ => entries.push((place, value.clone())),
        }
    }
}

/// The text of the value at `parts`. Text, unlike a NaN, is equal to itself.
fn find(config: &Config, parts: &[String]) -> Option<String> {
    config.get(parts).map(Value::to_string)
}
