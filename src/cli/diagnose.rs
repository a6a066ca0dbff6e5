//! `gibbsbench diagnose`.

use std::path::PathBuf;

use crate::diagnostics::Options;
use crate::folder::Folder;
use crate::formats::ReadOptions;
use crate::{Config, Diagnosis, DrawSource, Error, Experiment, Reference, Result, Status};
use clap::Args;

use super::options::{Display, Overrides};
use super::output::Output;
use super::print;
use super::reading::Reading;

/// Summarise any tool's draws; with --against or --reference, judge them too
#[derive(Args)]
#[command(after_help = "Examples:
  gibbsbench diagnose output_*.csv
  gibbsbench diagnose CODAindex.txt CODAchain*.txt --burn-in 500 --variables 'mu,theta'
  gibbsbench diagnose trace.nc --against model.toml
  gibbsbench diagnose new_*.csv --reference old_*.csv")]
pub struct Arguments {
    /// CmdStan CSV, CODA, tables, .npy, .npz, Parquet, ArviZ's netCDF or emcee's HDF5
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Further quantiles, such as 0.025,0.975, with their ESS and MCSE
    #[arg(long, value_name = "P", value_delimiter = ',')]
    quantiles: Vec<f64>,
    /// Report the shortest interval that holds this share of the draws, such as 0.9
    #[arg(long, value_name = "P")]
    hdi: Option<f64>,
    /// Report the autocorrelation up to this lag
    #[arg(long, value_name = "K", default_value_t = 0)]
    lags: usize,
    /// Report nested R-hat, for K groups of chains, if no column gives them: alternating or side by side, whichever is worse
    #[arg(long, value_name = "K")]
    superchains: Option<usize>,
    /// Exit 1 on poor R-hat or ESS, draws that are not finite, divergences, a low E-BFMI or uneven weights
    #[arg(long)]
    strict: bool,
    /// Judge the draws against this config's exact posterior
    #[arg(long, value_name = "CONFIG")]
    against: Option<PathBuf>,
    /// Judge the draws against other draws of the same posterior; of the reading flags, only --variables applies to these
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "against")]
    reference: Vec<PathBuf>,
    /// Drop this many draws from the start of each chain of the reference
    #[arg(long, value_name = "N", default_value_t = 0, requires = "reference")]
    reference_burn_in: usize,
    /// Each N neighbouring chains of the reference depend on each other
    #[arg(long, value_name = "N", requires = "reference")]
    reference_ensemble: Option<usize>,
    /// Claim that the draws are consecutive sweeps of the config's sampler, and test that too
    #[arg(long, requires = "against")]
    same_sampler: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    output: Output,
}

impl Arguments {
    fn read_reference(&self) -> Result<Reference<'static>> {
        let (variables, burn_in) = (self.reading.options().variables, self.reference_burn_in);
        let options =
            ReadOptions { variables, burn_in, ensemble: self.reference_ensemble, ..ReadOptions::default() };
        let config =
            self.overrides.set.iter().try_fold(Config::parse("")?, |config, change| config.set(change))?;
        Ok(Reference::new(DrawSource::files(&self.reference, &options)?).with_config(config))
    }

    pub fn execute(self) -> Result<Status> {
        let experiment = match &self.against {
            Some(path) => Some(Experiment::new(&self.overrides.load(path)?.set("run={}")?)?),
            None if self.overrides.set.is_empty() || !self.reference.is_empty() => None,
            None => {
                return Err(Error::Input("--set changes the config of --against, and there is none".into()));
            }
        };
        let inputs = [
            self.files.clone(),
            self.reference.clone(),
            experiment.iter().flat_map(Experiment::inputs).collect(),
        ]
        .concat();
        let destination = &self.output.destination;
        let folder = destination.out.as_ref().map(|out| Folder::new(out, destination.force, inputs.clone()));
        self.output.check(&inputs)?;

        let reference = (!self.reference.is_empty()).then(|| self.read_reference()).transpose()?;
        let (lags, quantiles, superchains, details) =
            (self.lags, self.quantiles, self.superchains, self.display.details);
        let diagnosis = Diagnosis {
            read: self.reading.options(),
            statistics: Options {
                lags,
                quantiles,
                superchains,
                geweke: details,
                tails: details,
                hdi: self.hdi,
                ..Options::default()
            },
            multivariate: details,
            against: experiment.as_ref(),
            reference: reference.as_ref(),
        };
        let run =
            diagnosis.of(&DrawSource::files(&self.files, &diagnosis.read)?.same_sampler(self.same_sampler))?;
        let printed = print::record(&run.record, &self.display);
        self.output.write(&run, experiment.as_ref(), folder, self.strict)?;
        printed.map(|()| run.record.status(self.strict))
    }
}
