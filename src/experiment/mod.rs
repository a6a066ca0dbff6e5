//! One experiment, from a config to a record: plan, sample, summarise, judge.

mod batch;
mod burn_in;
mod control;
mod diagnose;
mod exact;
mod judge;
mod names;
mod notes;
mod plan;
mod reference;
mod run;
mod sample;
mod source;
mod stored;
mod summarise;
#[cfg(feature = "report")]
mod trace;

use std::sync::{Arc, OnceLock};

pub use batch::Batch;
pub use diagnose::Diagnosis;
use exact::Expectation;
pub use reference::Reference;
pub use run::Run;
pub(crate) use source::Claim;
pub use source::DrawSource;

use crate::config::{Config, Resolved, Settings};
use crate::draws::Draws;
use crate::driver::{Program, Progress};
use crate::error::Result;
use crate::sampler::{self, Kernel, Sampler};
use crate::system::workers::cached;
use crate::target::{Posterior, PosteriorOnly, Starts, Target};
use crate::verdict::{self, Marginal};

/// The most variables for which whatever costs their square is computed unasked.
const MAX_SQUARE: usize = 32;

/// A checked config: a target, and a way to run chains on it.
///
/// Clones are cheap, and share whatever has been computed.
#[derive(Clone)]
pub struct Experiment {
    setup: Arc<Setup>,
    seed: u64,
    detail: Detail,
    progress: Arc<Progress>,
}

/// How much goes into a record.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    /// Only what is cheap, for a run that is one of many.
    Lean,
    Usual,
    Full,
}

/// What does not depend on the chains' seed. Each part is worked out when it is first needed.
struct Setup {
    config: Config,
    resolved: Resolved,
    kernel: OnceLock<Box<dyn Kernel>>,
    marginals: OnceLock<Vec<Marginal>>,
    /// One for each [`Claim`].
    expectations: [OnceLock<Arc<Expectation>>; 3],
    pilot: OnceLock<usize>,
}

impl Experiment {
    /// Checks a config and reads its data.
    ///
    /// # Errors
    /// If a setting is not valid; the message quotes its line.
    pub fn new(config: &Config) -> Result<Self> {
        Self::on(None, config)
    }

    /// An experiment from TOML text.
    ///
    /// # Errors
    /// As for [`Config::parse`] and [`Experiment::new`].
    pub fn parse(text: &str) -> Result<Self> {
        Self::new(&Config::parse(text)?)
    }

    /// An experiment on a target of your own. The config has no `[model]`, and may be empty.
    ///
    /// # Errors
    /// As for [`Experiment::new`].
    pub fn with_target(target: impl Target, config: &Config) -> Result<Self> {
        Self::on(Some(Arc::new(target)), config)
    }

    /// The same for a target that is known by its exact answers alone, which is enough to judge draws.
    ///
    /// # Errors
    /// As for [`Experiment::new`].
    pub fn with_posterior(posterior: impl Posterior + 'static, config: &Config) -> Result<Self> {
        Self::with_target(PosteriorOnly::new(posterior), config)
    }

    /// An experiment on `own`, or else on the config's model.
    pub(crate) fn on(own: Option<Arc<dyn Target>>, config: &Config) -> Result<Self> {
        let is_built_in = own.is_none();
        let experiment =
            Self::assemble(config, Resolved::new(config, own).map_err(|error| config.locate(error))?);
        // A user's target may be meant for the user's sampler, and need not suit the default one.
        if is_built_in {
            experiment.kernel()?;
        }
        Ok(experiment)
    }

    fn assemble(config: &Config, resolved: Resolved) -> Self {
        let (seed, config) = (resolved.settings.seed, config.clone());
        let (kernel, marginals, expectations, pilot) = Default::default();
        let setup = Arc::new(Setup { config, resolved, kernel, marginals, expectations, pilot });
        Self { setup, seed, detail: Detail::Usual, progress: Arc::default() }
    }

    /// The same experiment on some of its variables only.
    fn restricted_to(&self, variables: Vec<usize>) -> Self {
        let target: Arc<dyn Target> = Arc::new(PosteriorOnly::part_of(self.target().clone(), variables));
        let resolved =
            Resolved { names: target.names(), space: target.space(), target, ..self.resolved().clone() };
        Self { seed: self.seed, ..Self::assemble(&self.setup.config, resolved) }
    }

    /// The same target under other settings, of which `[run]` is checked again.
    pub(crate) fn adjusted(&self, change: impl FnOnce(&mut Settings)) -> Result<Self> {
        let (Setup { config, .. }, mut resolved) = (&*self.setup, self.resolved().clone());
        change(&mut resolved.settings);
        let checked = resolved.settings.run.validate(&*resolved.target, resolved.names.len());
        checked.map_err(|error| config.locate(error))?;
        Ok(Self { seed: self.seed, detail: self.detail, ..Self::assemble(config, resolved) })
    }

    /// Asks for Geweke's z, the statistics of the tails, and the multivariate ones of more than 32 variables too.
    pub fn detailed(self, detailed: bool) -> Self {
        Self { detail: if detailed { Detail::Full } else { Detail::Usual }, ..self }
    }

    /// The same target with another seed for the chains, for running many times.
    ///
    /// Its records leave out the config, the multivariate statistics and the distance by sweep.
    pub fn replicate(&self, seed: u64) -> Self {
        Self { setup: self.setup.clone(), seed, detail: Detail::Lean, progress: Arc::default() }
    }

    /// Gets draws from a source, summarises them and, if the target has an exact posterior, judges them.
    ///
    /// # Errors
    /// If the run is too large for memory, the sampler does not suit the target or fails, or draws that
    /// are already made have none of the target's variables.
    pub fn run_with(&self, source: &DrawSource) -> Result<Run> {
        Ok(self.plan(source)?.sample()?.summarise().judge())
    }

    /// [`Experiment::run_with`] the sampler that the config describes.
    ///
    /// # Errors
    /// As there.
    pub fn run(&self) -> Result<Run> {
        self.run_with(&DrawSource::default())
    }

    /// [`Experiment::run_with`] a sampler of your own: a closure, or anything else that is a [`Sampler`].
    ///
    /// # Errors
    /// As there.
    pub fn run_sampler(&self, sampler: impl Sampler) -> Result<Run> {
        self.run_with(&DrawSource::sampler(sampler))
    }

    /// [`Experiment::run_with`] an outside program.
    ///
    /// # Errors
    /// As there. A program fails if it hangs, or prints anything but its draws.
    pub fn run_program(&self, program: &Program) -> Result<Run> {
        self.run_with(&DrawSource::program(program.clone()))
    }

    /// [`Experiment::run_with`] draws that are already made.
    ///
    /// # Errors
    /// As there.
    pub fn judge(&self, draws: Draws) -> Result<Run> {
        self.run_with(&DrawSource::draws(draws))
    }

    /// The config's name.
    pub fn name(&self) -> &str {
        self.setup.config.name()
    }

    /// The names of the variables.
    pub fn names(&self) -> &[String] {
        &self.setup.resolved.names
    }

    /// What is sampled.
    pub fn target(&self) -> &Arc<dyn Target> {
        &self.setup.resolved.target
    }

    /// The exact posterior.
    ///
    /// # Panics
    /// If the target is your own, and has none.
    pub fn posterior(&self) -> &dyn Posterior {
        self.target().posterior().expect("this target has no exact posterior")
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

    pub(crate) fn starts(&self) -> Starts<'_> {
        let Resolved { settings: Settings { run, .. }, target, space, draws_jointly, .. } = self.resolved();
        let (init, superchains) = (&run.init, run.superchains);
        Starts { target, space, draws_jointly: *draws_jointly, init, superchains, seed: self.seed }
    }

    /// The sampler that the config describes.
    fn kernel(&self) -> Result<&dyn Kernel> {
        let Setup { kernel, config, .. } = &*self.setup;
        if let Some(kernel) = kernel.get() {
            return Ok(&**kernel);
        }
        let made =
            sampler::kernel(self.target(), &self.settings().sampler).map_err(|error| config.locate(error))?;
        Ok(&**kernel.get_or_init(|| made))
    }

    fn marginals(&self) -> &[Marginal] {
        cached(&self.setup.marginals, || verdict::marginals(self.posterior(), self.target().as_gaussian()))
            .as_slice()
    }
}

impl std::fmt::Debug for Experiment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Experiment").field("settings", self.settings()).finish_non_exhaustive()
    }
}
