//! `gibbsbench check`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::folder::Folder;
use crate::{Check, Config, Program, Result, Status};
use clap::Args;

use super::options::{Display, seconds};
use super::output::{Output, check_default};
use super::reading::{Reading, split_names};
use super::{print, progress};

/// Test that a sampler leaves the posterior of your own model unchanged
#[derive(Args)]
#[command(after_help = "Examples:
  gibbsbench check -- python gibbs.py
  gibbsbench check --updates mu,sigma2 --junit verdict.xml -- Rscript gibbs.R
  gibbsbench check --refit --replicates 500 --set verdict.tolerance=0.5 -- Rscript jags.R
  gibbsbench check replicates.csv

Each chain is a replicate: first the parameters that simulated its data, and then the sampler's states from
there or, with --refit, the draws of a fit.")]
pub struct Arguments {
    /// Replicates, in any format that `diagnose` reads
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    files: Vec<PathBuf>,
    /// The draws are of a fit that never saw the truth: simulation-based calibration
    #[arg(long)]
    refit: bool,
    /// The number of replicates [default: doubled until the verdict is known]
    #[arg(long, value_name = "N")]
    replicates: Option<usize>,
    /// The sweeps in each replicate [default: 4, or 100 draws with --refit]
    #[arg(long, value_name = "N")]
    sweeps: Option<usize>,
    /// Test these updates alone too. A program's chains then list theirs; files are one for each
    #[arg(long, value_name = "NAMES", conflicts_with = "refit")]
    updates: Vec<String>,
    /// Change seed, verdict.alpha or verdict.tolerance (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Stop the program if it goes this long without printing a draw
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    timeout: Duration,
    /// A program that reads a job as JSON and prints its replicates as CSV
    #[arg(last = true, conflicts_with_all = ["variables", "burn_in", "trim", "chain_column", "draw_column", "weights", "ensemble"])]
    command: Vec<OsString>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    output: Output,
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let config = self.set.iter().try_fold(Config::parse("")?, |config, change| config.set(change))?;
        let check = Check {
            replicates: self.replicates,
            sweeps: self.sweeps,
            refit: self.refit,
            updates: self.updates.iter().flat_map(|list| split_names(list)).collect(),
            ..Check::new(&config)?
        };
        // A program's arguments may name its source, which must be as safe as the files.
        let inputs = [self.files.clone(), self.command.iter().map(PathBuf::from).collect()].concat();
        let destination = &self.output.destination;
        let folder = |path| Folder::new(path, destination.force, inputs.clone());
        let (chosen, has_program) = (destination.out.clone().map(folder), !self.command.is_empty());
        let _lock = match &chosen {
            Some(chosen) => Some(chosen.check_before_check()?),
            None if has_program => check_default().map(|()| None)?,
            None => None,
        };
        self.output.check(&inputs)?;

        let run = if has_program {
            let program = Program::new(&self.command).timeout(self.timeout);
            progress::watch("sweeps", || check.progress.sweeps(), || check.of_program(&program))?
        } else {
            check.of_files(&self.files, &self.reading.options())?
        };
        let printed = print::record(&run.record, &self.display);
        let folder = chosen.or_else(|| has_program.then(|| folder(Folder::default_path(&run.record))));
        self.output.write(&run, None, folder, false)?;
        printed.map(|()| run.verdict().status)
    }
}
