//! One experiment, from a config to a record.

mod assess;
mod burn_in;
mod control;
mod diagnose;
mod exact;
mod names;
mod notes;
mod outside;
mod retained;
mod run;
mod stored;
#[cfg(feature = "report")]
mod trace;

use std::sync::{Arc, OnceLock};

pub use diagnose::Diagnosis;
pub(crate) use retained::Retained;
pub use run::Run;

use crate::config::{Config, Resolved, Settings};
use crate::driver::Progress;
use crate::error::Result;
use crate::model::{Custom, Model, Posterior, Restricted, kernel};
use crate::record::ExactVariable;
use crate::sampler::Kernel;
use crate::target::Starts;
use crate::theory::{Innovations, Theory};
use crate::verdict::{self, Marginal};

/// The most variables for which whatever costs their square is computed unasked.
const MAX_SQUARE: usize = 32;

/// A checked config: a posterior with exact answers, and a way to run chains on it.
///
/// Clones are cheap, and share whatever has been computed.
#[derive(Clone)]
pub struct Experiment {
    setup: Arc<Setup>,
    seed: u64,
    same_sampler: bool,
    detailed: bool,
    is_replicate: bool,
    progress: Arc<Progress>,
}

/// What does not depend on the chains' seed.
struct Setup {
    config: Config,
    resolved: Resolved,
    kernel: Option<Box<dyn Kernel>>,
    marginals: OnceLock<Vec<Marginal>>,
    /// For an unknown sampler, an outside one that claims to be the config's, and the config's.
    known: [OnceLock<Known>; 3],
    pilot: OnceLock<usize>,
}

struct Known {
    theory: Theory,
    innovations: Option<Innovations>,
    variables: Vec<ExactVariable>,
}

impl Known {
    /// Whether anything is known that consecutive draws could test.
    fn has_steps(&self) -> bool {
        self.theory.variables.iter().any(|mixing| mixing.acf.is_some())
    }
}

/// As `get_or_init`, but without a lock: a rayon thread that held one could steal a task that wants it.
fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

impl Experiment {
    /// Checks a config and reads its data.
    ///
    /// # Errors
    /// If a setting is not valid; the message quotes its line.
    pub fn new(config: &Config) -> Result<Self> {
        let build = || {
            let resolved = Resolved::new(config, None)?;
            let kernel = kernel(&resolved.model, &resolved.settings.sampler)?;
            Ok(Self::assemble(config, resolved, Some(kernel)))
        };
        build().map_err(|error| config.locate(error))
    }

    /// An experiment from TOML text.
    ///
    /// # Errors
    /// As for [`Config::parse`] and [`Experiment::new`].
    pub fn parse(text: &str) -> Result<Self> {
        Self::new(&Config::parse(text)?)
    }

    /// An experiment on a posterior of your own. The config has no `[model]`, and may be empty.
    ///
    /// # Errors
    /// As for [`Experiment::new`].
    pub fn with_posterior(posterior: impl Posterior + 'static, config: &Config) -> Result<Self> {
        let resolved =
            Resolved::new(config, Some(Arc::new(Custom(posterior)))).map_err(|error| config.locate(error))?;
        let kernel = kernel(&resolved.model, &resolved.settings.sampler).ok();
        Ok(Self::assemble(config, resolved, kernel))
    }

    fn assemble(config: &Config, resolved: Resolved, kernel: Option<Box<dyn Kernel>>) -> Self {
        let seed = resolved.settings.seed;
        let setup = Setup {
            config: config.clone(),
            resolved,
            kernel,
            marginals: OnceLock::new(),
            known: Default::default(),
            pilot: OnceLock::new(),
        };
        Self {
            setup: Arc::new(setup),
            seed,
            same_sampler: false,
            detailed: false,
            is_replicate: false,
            progress: Arc::default(),
        }
    }

    /// The same experiment on some of its variables only.
    fn restricted_to(&self, variables: Vec<usize>) -> Self {
        let model = Arc::new(Custom(Restricted { model: self.setup.resolved.model.clone(), variables }));
        let resolved = Resolved { names: model.posterior().names(), model, ..self.setup.resolved.clone() };
        Self { seed: self.seed, ..Self::assemble(&self.setup.config, resolved, None) }
    }

    /// Claims that outside draws are made as `[sampler]` says. They then get its exact autocorrelation
    /// and burn-in, and the claim is tested too.
    pub fn same_sampler(self, same_sampler: bool) -> Self {
        Self { same_sampler, ..self }
    }

    /// Asks for Geweke's z, and for the multivariate statistics of more than 32 variables too.
    pub fn detailed(self, detailed: bool) -> Self {
        Self { detailed, ..self }
    }

    /// The same model and data with another seed for the chains, for running many times.
    ///
    /// Its records leave out the config, the multivariate statistics and the distance by sweep.
    pub fn replicate(&self, seed: u64) -> Self {
        Self { seed, is_replicate: true, progress: Arc::default(), ..self.clone() }
    }

    /// The config's name.
    pub fn name(&self) -> &str {
        self.setup.config.name()
    }

    /// The names of the variables.
    pub fn names(&self) -> &[String] {
        &self.setup.resolved.names
    }

    /// The exact posterior.
    pub fn posterior(&self) -> &dyn Posterior {
        self.model().posterior()
    }

    /// Whether a run keeps its draws.
    pub fn stores_draws(&self) -> bool {
        self.settings().run.store
    }

    /// How far the current run has come, for another thread to watch.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(crate) fn resolved(&self) -> &Resolved {
        &self.setup.resolved
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.setup.resolved.settings
    }

    pub(crate) fn model(&self) -> &dyn Model {
        &*self.setup.resolved.model
    }

    pub(crate) fn starts(&self) -> Starts<'_> {
        let run = &self.settings().run;
        Starts { posterior: self.posterior(), init: &run.init, superchains: run.superchains, seed: self.seed }
    }

    pub(crate) fn marginals(&self) -> &[Marginal] {
        cached(&self.setup.marginals, || verdict::marginals(self.model())).as_slice()
    }
}

impl std::fmt::Debug for Experiment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Experiment").field("settings", self.settings()).finish_non_exhaustive()
    }
}
