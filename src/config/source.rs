//! A config as the user wrote it, and the way back from a key to its line.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::error::{Error, Remedy, Result, suggestion};

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/configs.rs"));

/// Room for a dense matrix of 1,500 variables; larger ones belong in a CSV file.
const MAX_BYTES: u64 = 64 << 20;

/// Keys whose values are words of ours, in which letter case does not matter.
const WORD_KEYS: [&str; 7] = ["kind", "scan", "update", "structure", "parameterization", "init", "burn_in"];

/// A TOML config that has been parsed but not yet checked. [`Experiment::new`](crate::Experiment::new) checks it.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) table: Table,
    /// The file, if it came from one.
    pub(crate) path: Option<PathBuf>,
    name: String,
    pub(crate) text: Arc<str>,
    /// Each key that was changed after parsing, and where from.
    changes: Vec<(String, Origin)>,
}

/// Where a changed value came from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// A `KEY=VALUE` argument.
    Argument(String),
    /// Another place in the config, by the parts of its key.
    Place(Vec<String>),
}

impl Config {
    /// Parses TOML text. Paths in it are relative to the current folder.
    ///
    /// # Errors
    /// If it is not TOML.
    pub fn parse(text: &str) -> Result<Self> {
        Self::new("config", None, text)
    }

    /// Reads a file. Paths in it are relative to its folder.
    ///
    /// # Errors
    /// If it cannot be read, or is not TOML.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        use std::io::Read;
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read =
            std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| Error::file(path, format!("cannot read: {error}")))? as u64 > MAX_BYTES {
            return Err(Error::file(
                path,
                "a config holds at most 64 MiB; put large matrices and data in CSV files",
            ));
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::new(&name, Some(path.into()), &crate::formats::decode(&bytes))
    }

    /// One of the configs that [`Config::built_in_texts`] lists.
    ///
    /// # Errors
    /// If there is none of that name.
    pub fn built_in(name: &str) -> Result<Self> {
        let unknown = || {
            let hint = suggestion(name, BUILT_IN.iter().map(|(name, _)| *name));
            Error::Input(format!("there is no built-in config `{name}`{hint}"))
        };
        let (name, text) = BUILT_IN.iter().find(|(known, _)| *known == name).ok_or_else(unknown)?;
        Self::new(name, None, text)
    }

    /// The name and text of each built-in config.
    pub fn built_in_texts() -> &'static [(&'static str, &'static str)] {
        BUILT_IN
    }

    fn new(name: &str, path: Option<PathBuf>, text: &str) -> Result<Self> {
        let mut config =
            Self { table: Table::new(), path, name: name.into(), text: text.into(), changes: Vec::new() };
        // A listed number takes up to 1 kB on its way through TOML, the record and the report.
        crate::system::memory::check(1e3 * text.matches(',').count() as f64).map_err(|cause| {
            config.quote(&format!("this config {cause}; put large matrices and data in CSV files"), None)
        })?;
        let parsed: Table =
            text.parse().map_err(|error: toml::de::Error| config.quote(error.message(), error.span()))?;
        config.table = tidy_table(parsed).map_err(|key| {
            config.quote(&format!("`{key}` is given twice, in different letter case"), None)
        })?;
        Ok(config)
    }

    /// The file's name without its extension, or the built-in config's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text that was parsed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Applies `KEY=VALUE`: a dotted key and a TOML value. A bare word is taken as text.
    ///
    /// # Errors
    /// If it is not of that form.
    pub fn set(mut self, assignment: &str) -> Result<Self> {
        let malformed = |cause: &str| Error::Input(format!("{}: {cause}", Remedy::Set.with(assignment)));
        let (key, text) = assignment
            .split_once('=')
            .ok_or_else(|| malformed("expected KEY=VALUE, such as run.chains=8"))?;
        let value = match text.trim().parse::<Value>() {
            Ok(value) => value,
            Err(error) if text.trim_start().starts_with(['[', '{', '"', '\'']) => {
                return Err(malformed(error.message()));
            }
            Err(_) => text.trim().into(),
        };
        let parts =
            toml_key(key.trim()).ok_or_else(|| malformed("expected a dotted key, such as run.chains"))?;
        self.change(&parts, value, Origin::Argument(assignment.into()))?;
        Ok(self)
    }

    /// Sets the key with these parts, making any tables on the way.
    pub(crate) fn change(&mut self, parts: &[String], value: Value, origin: Origin) -> Result<()> {
        let key = parts.join(".").to_lowercase();
        self.changes.push((key.clone(), origin));
        let nested =
            parts.iter().rev().fold(value, |value, part| Table::from_iter([(part.clone(), value)]).into());
        let placed = match tidy("", nested) {
            Ok(Value::Table(nested)) => place(&mut self.table, nested, parts.len()),
            _ => None,
        };
        placed.ok_or_else(|| self.locate(Error::setting(key, "is not a key that can be set")))
    }

    /// A value as it would be kept under a key whose last part is `name`.
    pub(crate) fn tidied(name: &str, value: Value) -> Value {
        tidy(name, value.clone()).unwrap_or(value)
    }

    /// The value at the key with these parts.
    pub(crate) fn get(&self, parts: &[String]) -> Option<&Value> {
        parts[1..].iter().try_fold(self.table.get(&parts[0])?, |value, part| value.get(part))
    }

    /// The folder that paths are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// Makes an error about a key point at the line or the argument that gave it.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let Error::Setting { key, cause } = error else { return error };
        let named: Vec<_> = key.split('.').filter(|part| part.parse::<usize>().is_err()).collect();
        let message = if key.is_empty() { cause } else { format!("{}: {cause}", named.join(".")) };
        let parts: Vec<String> = key.split('.').map(str::to_owned).collect();
        let is_absent = self.span(&parts).is_none_or(|(_, depth)| depth < parts.len());
        let is_within = |inner: &str, outer: &str| format!("{inner}.").starts_with(&format!("{outer}."));
        let bears_on = |changed: &str| is_within(&key, changed) || (is_absent && is_within(changed, &key));
        let place = match self.changes.iter().rfind(|(changed, _)| bears_on(changed)) {
            Some((_, Origin::Argument(argument))) => {
                return Error::Config(format!("{message}\n --> {}", Remedy::Set.with(argument)));
            }
            Some((_, Origin::Place(place))) => place,
            None => &parts,
        };
        self.quote(&message, self.span(place).map(|(span, _)| span))
    }

    /// The place of the longest leading part of a key that is in the text, and that part's length.
    fn span(&self, parts: &[String]) -> Option<(Range<usize>, usize)> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut found) = (&root, None);
        for (depth, part) in (1..).zip(parts) {
            // An item of a list has no key, and stands for its own.
            let child = match value {
                DeValue::Array(items) => {
                    part.parse().ok().and_then(|i: usize| items.get(i)).map(|item| (item.span(), item))
                }
                DeValue::Table(table) => (table.iter()).find_map(|(key, item)| {
                    key.get_ref().eq_ignore_ascii_case(part).then(|| (key.span(), item))
                }),
                _ => None,
            };
            let Some((key, child)) = child else { break };
            let span = key.start.min(child.span().start)..key.end.max(child.span().end);
            (value, found) = (child.get_ref(), Some((span, depth)));
        }
        found
    }

    fn quote(&self, message: &str, span: Option<Range<usize>>) -> Error {
        let file = self.path.as_ref().map_or(self.name.clone(), |path| path.display().to_string());
        let Some(span) = span else { return Error::Config(format!("{file}: {message}")) };
        let snippet = Snippet::source(&*self.text).path(&file).annotation(AnnotationKind::Primary.span(span));
        Error::Config(
            Renderer::plain().render(&[Level::ERROR.no_name().primary_title(message).element(snippet)]),
        )
    }
}

/// The parts of a dotted TOML key.
pub(crate) fn toml_key(key: &str) -> Option<Vec<String>> {
    let (mut parts, mut value) = (Vec::new(), Value::Table(format!("{key} = 0").parse().ok()?));
    while let Value::Table(table) = value {
        let (part, inner) = table.into_iter().next()?;
        parts.push(part);
        value = inner;
    }
    Some(parts)
}

/// Puts the one value that `nested` holds, `depth` tables down, in the same place in `table`.
fn place(table: &mut Table, nested: Table, depth: usize) -> Option<()> {
    match nested.into_iter().next()? {
        (key, Value::Table(inner)) if depth > 1 => {
            place(table.entry(key).or_insert(Table::new().into()).as_table_mut()?, inner, depth - 1)
        }
        (key, value) => {
            table.insert(key, value);
            Some(())
        }
    }
}

/// Puts keys and our own words in lower case, and turns `1e6` into a count. Fails with a repeated key.
fn tidy(key: &str, value: Value) -> Result<Value, String> {
    Ok(match value {
        Value::Float(x) if x.fract() == 0.0 && x.abs() < 9e18 => Value::Integer(x as i64),
        Value::String(word) if WORD_KEYS.contains(&key) => word.to_lowercase().into(),
        Value::Array(items) => {
            Value::Array(items.into_iter().map(|item| tidy(key, item)).collect::<Result<_, _>>()?)
        }
        // The keys of inline data are the user's own names.
        Value::Table(table) if !key.ends_with("data") => tidy_table(table)?.into(),
        other => other,
    })
}

fn tidy_table(table: Table) -> Result<Table, String> {
    let mut tidied = Table::new();
    for (key, value) in table {
        let lower = key.to_lowercase();
        if tidied.insert(lower.clone(), tidy(&lower, value)?).is_some() {
            return Err(key);
        }
    }
    Ok(tidied)
}
