//! An experiment as a result folder holds it: its filled-in config, and copies of its data.

use std::borrow::Cow;
use std::path::PathBuf;

use super::{Detail, Experiment};
use crate::config::{Config, Settings};
use crate::record::{CONFIG, FILES, Provenance, sha256};

impl Experiment {
    /// The config that it was made from.
    pub fn config(&self) -> &Config {
        &self.setup.config
    }

    /// The `[model]` table with its defaults filled in, and its data in place of any paths.
    pub fn model(&self) -> serde_json::Value {
        self.resolved().model_with_data()
    }

    /// The settings, with each path changed to that of the file's copy.
    pub(crate) fn stored_settings(&self) -> Settings {
        let mut settings = Settings { seed: self.seed, ..self.settings().clone() };
        for (file, (name, _)) in self.resolved().files.iter().zip(self.data_copies()) {
            for (key, _) in &file.mentions {
                *value_at(&mut settings.model, key).expect("a path was read from this key") =
                    name.clone().into();
            }
        }
        settings
    }

    /// The config as TOML, with every default filled in.
    pub(crate) fn stored_config(&self) -> String {
        toml::to_string(&self.stored_settings()).expect("the settings came from TOML")
    }

    /// The name and contents of the config, and then of each data file.
    pub(crate) fn stored_files(&self) -> Vec<(String, Cow<'_, [u8]>)> {
        let config = (CONFIG.to_owned(), self.stored_config().into_bytes().into());
        let data = self.data_copies().into_iter().map(|(name, bytes)| (name, bytes.into()));
        std::iter::once(config).chain(data).collect()
    }

    /// Each data file's name in a result folder, and its contents.
    pub(crate) fn data_copies(&self) -> Vec<(String, &[u8])> {
        let mut copies: Vec<(String, &[u8])> = Vec::new();
        for file in self.resolved().files.iter() {
            let mut name = file.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            while FILES
                .into_iter()
                .chain(copies.iter().map(|(name, _)| name.as_str()))
                .any(|taken| taken.eq_ignore_ascii_case(&name))
            {
                name = format!("{}-{name}", file.mentions[0].0);
            }
            copies.push((name, &file.bytes));
        }
        copies
    }

    pub(crate) fn provenance(&self) -> Provenance {
        Provenance::here(self.data_copies().into_iter().map(|(name, bytes)| (name, sha256(bytes))).collect())
    }

    /// All that the files of its result depend on, but for an outside sampler.
    pub(crate) fn identity(&self) -> String {
        serde_json::json!([self.name(), self.stored_config(), self.provenance(), self.detail == Detail::Full])
            .to_string()
    }

    /// The files that were read: the config and its data.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.setup
            .config
            .path
            .iter()
            .chain(self.resolved().files.iter().map(|file| &file.path))
            .cloned()
            .collect()
    }
}

/// The value under a dotted key, in which a number is an item of a list.
fn value_at<'a>(table: &'a mut toml::Table, key: &str) -> Option<&'a mut toml::Value> {
    let mut parts = key.split('.');
    let first = table.get_mut(parts.next()?)?;
    parts.try_fold(first, |value, part| match part.parse::<usize>() {
        Ok(index) => value.get_mut(index),
        Err(_) => value.get_mut(part),
    })
}
