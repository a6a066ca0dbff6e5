//! Options that several commands share.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::{Config, DrawSource, Program, Result};
use clap::Args;

/// The most variables, and the most cells, that are printed unless all are asked for.
pub const VARIABLES: usize = 25;
pub const CELLS: usize = 50;

#[derive(Args)]
pub struct Overrides {
    /// Change a config key, such as run.chains=8 (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl Overrides {
    /// Reads a file or, if there is none of that name, a built-in config.
    pub fn load(&self, path: &Path) -> Result<Config> {
        let built_in = path.to_str().filter(|_| !path.is_file()).and_then(|name| Config::built_in(name).ok());
        self.set
            .iter()
            .try_fold(built_in.map_or_else(|| Config::load(path), Ok)?, |config, change| config.set(change))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Your own sampler")]
pub struct Outside {
    /// Claim that the program samples as the config says, and test that too
    #[arg(long, requires = "command")]
    pub same_sampler: bool,
    /// Stop the program if it goes this long without printing a draw
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    pub timeout: Duration,
    /// A program that reads a job as JSON and prints its draws as CSV
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

impl Outside {
    /// The program with its claim, or else the config's sampler.
    pub fn source(&self) -> DrawSource<'static> {
        self.program().map(DrawSource::program).unwrap_or_default().same_sampler(self.same_sampler)
    }

    pub fn program(&self) -> Option<Program> {
        (!self.command.is_empty()).then(|| Program::new(&self.command).timeout(self.timeout))
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Display {
    /// Print one JSON object and nothing else
    #[arg(long)]
    pub json: bool,
    /// Print every variable, however many there are
    #[arg(long)]
    pub all: bool,
    /// Add quantiles and their errors, Pareto k, Geweke's z, correlations and the multivariate statistics
    #[arg(long)]
    pub details: bool,
}

impl Display {
    /// The most variables to print.
    pub fn rows(&self) -> usize {
        if self.all { usize::MAX } else { VARIABLES }
    }
}
