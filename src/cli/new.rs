//! `gibbsbench new`.

use std::collections::BTreeMap;

use crate::{Config, Result, Status, record};
use clap::Args;

use super::print;

/// Print a commented, runnable config; with no name, list them
#[derive(Args)]
#[command(after_help = "Example:\n  gibbsbench new eight-schools > schools.toml")]
pub struct Arguments {
    /// The name of a built-in config
    name: Option<String>,
    /// Print one JSON object, from each name to its text
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let chosen = self.name.as_deref().map(Config::built_in).transpose()?;
        let only = chosen.as_ref().map(|config| vec![(config.name(), config.text())]);
        let configs = only.unwrap_or(Config::built_in_texts().to_vec());
        let width = configs.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        let line = |(name, text): &(&str, &str)| {
            format!("{name:width$} {}\n", text.lines().next().unwrap_or_default().trim_start_matches('#'))
        };
        print::plain(&match &chosen {
            _ if self.json => record::to_json(&configs.iter().copied().collect::<BTreeMap<_, _>>()),
            Some(config) => config.text().to_owned(),
            None => configs.iter().map(line).collect(),
        })?;
        Ok(Status::Pass)
    }
}
