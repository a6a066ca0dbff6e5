//! `gibbsbench run`.

use std::path::PathBuf;

use crate::folder::Folder;
use crate::{Error, Experiment, Result, Status};
use clap::Args;

use super::options::{Display, Outside, Overrides};
use super::output::{Output, check_default};
use super::{print, progress};

/// Sample, diagnose, judge against the exact posterior, and write the result folder
#[derive(Args)]
#[command(after_help = "Examples:
  gibbsbench run gaussian-mean
  gibbsbench run model.toml --set run.chains=1024 --set sampler.scan=random
  gibbsbench run model.toml --junit verdict.xml -- python gibbs.py

The result folder is results/<config name>-<hash> unless --out names another.")]
pub struct Arguments {
    /// A TOML file, or the name of a built-in config
    config: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    outside: Outside,
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let config = self.overrides.load(&self.config)?;
        let experiment = Experiment::new(&config)?.detailed(self.display.details);
        if self.output.save_draws.is_some() && !experiment.stores_draws() {
            return Err(Error::Input(
                "--save-draws needs stored draws, and this config has store = false".into(),
            ));
        }
        // A program's arguments may name its source, which must be as safe as the config.
        let inputs = [experiment.inputs(), self.outside.command.iter().map(PathBuf::from).collect()].concat();
        let destination = &self.output.destination;
        let folder = |path| Folder::new(path, destination.force, inputs.clone());
        // Only a built-in sampler is known, before it runs, to give the same draws in another process.
        let chosen = destination.out.clone().map(folder).map(|chosen| match self.outside.program() {
            Some(_) => chosen,
            None => chosen.shared_by(&experiment),
        });
        let _lock = match &chosen {
            Some(chosen) => Some(chosen.check_before(&experiment)?),
            None => check_default().map(|()| None)?,
        };
        self.output.check(&inputs)?;

        let sample = || experiment.run_with(&self.outside.source());
        let run = progress::watch("sweeps", || experiment.progress().sweeps(), sample)?;
        let printed = print::record(&run.record, &self.display);
        let folder =
            chosen.unwrap_or_else(|| folder(Folder::default_path(&run.record)).shared_by(&experiment));
        self.output.write(&run, Some(&experiment), Some(folder), false)?;
        printed.map(|()| run.verdict().status)
    }
}
