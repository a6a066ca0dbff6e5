//! Which files of a folder belong to the result that is in it.
//!
//! A name alone proves nothing, since forcing lets a result into a folder of the user's own files.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::record::{self, CELLS, CHECKPOINTS, CONFIG, Kind, RECORD, REPLICATES, SUMMARY, sha256};

/// The inner folder that holds config `index` of `count`, if there are several.
pub(crate) fn config_folder(index: usize, count: usize) -> Option<String> {
    (count > 1).then(|| format!("config-{}", index + 1))
}

/// Whether a file begins by naming us as its generator.
pub(crate) fn is_generated(path: &Path) -> bool {
    let mut start = Vec::new();
    let marks = [r#""generator" content="gibbsbench""#, r#""generator":"gibbsbench""#];
    File::open(path).and_then(|file| file.take(128).read_to_end(&mut start)).is_ok()
        && marks.iter().any(|mark| String::from_utf8_lossy(&start).contains(mark))
}

/// What a record of any kind, or one benchmark in it, says of the files beside it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Held {
    kind: Option<Kind>,
    complete: bool,
    config: Value,
    provenance: Value,
    benchmarks: Option<Vec<Held>>,
}

/// Whether the config or data file `name` holds anything but the contents with this `hash`, or those that
/// the folder's record describes.
pub(super) fn is_edited(folder: &Path, name: &str, hash: &str) -> bool {
    let other = || fs::read(folder.join(name)).ok().filter(|bytes| sha256(bytes) != hash);
    if other().is_none() {
        return false;
    }
    let held = record::load::<Held>(&folder.join(RECORD)).unwrap_or_default();
    // It is read again, since another process of the same job may have replaced both meanwhile.
    other().is_some_and(|bytes| match name {
        CONFIG => !is_config(&bytes, &held.config),
        _ => held.provenance["data"][name] != sha256(bytes),
    })
}

/// Whether a file has these settings, and no comments.
fn is_config(bytes: &[u8], config: &Value) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.parse::<toml::Table>().map(|table| json!(table)).is_ok_and(|found| {
        found == *config && text.matches('#').count() <= found.to_string().matches('#').count()
    })
}

/// The tables that the record describes, and its configs unless they were edited since.
///
/// Its data is never among them: a record does not say whether that is a copy or the original.
pub(super) fn tables_and_configs(folder: &Path) -> Vec<PathBuf> {
    let Ok(held) = record::load::<Held>(&folder.join(RECORD)) else { return Vec::new() };
    let has_checkpoints = held.config["study"]["checkpoints"].as_array().is_some_and(|list| !list.is_empty());
    let tables: &[&str] = match held.kind {
        Some(Kind::Run | Kind::Diagnose | Kind::Check | Kind::Bench) => &[SUMMARY],
        Some(Kind::Study) if held.complete && has_checkpoints => &[CELLS, REPLICATES, CHECKPOINTS],
        Some(Kind::Study) if held.complete => &[CELLS, REPLICATES],
        _ => &[],
    };
    let results = held.benchmarks.as_deref().unwrap_or(std::slice::from_ref(&held));
    let configs = results.iter().enumerate().filter_map(|(index, Held { config, .. })| {
        let inner = config_folder(index, results.len()).map(|name| folder.join(name));
        if inner.as_ref().is_some_and(|inner| inner.is_symlink()) {
            return None;
        }
        let path = inner.as_deref().unwrap_or(folder).join(CONFIG);
        is_config(&fs::read(&path).ok()?, config).then_some(path)
    });
    tables.iter().map(|name| folder.join(name)).chain(configs).collect()
}
