//! Testing a sampler on a model that has no exact answer.
//!
//! Parameters from the prior are an exact draw from the posterior of the data that they simulate. A right
//! update keeps them so, however slowly it mixes (Geweke 2004; Gandy and Scott 2020).

mod bound;
mod function;
mod look;
mod model;
mod paired;
mod program;
mod ranks;
mod refit;
mod scale;
mod scores;
mod screen;
mod stages;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use function::Replicate;
use look::Part;
pub use model::OwnModel;
use stages::Growth;

use crate::config::Config;
use crate::draws::Draws;
use crate::driver::{Program, Progress};
use crate::error::{Error, Result, ensure};
use crate::experiment::Run;
use crate::formats::{ReadOptions, read_draws};
use crate::model::keys;
use crate::record::Source;
use crate::verdict::VerdictSettings;

/// How to test that a sampler leaves the posterior of your own model unchanged.
///
/// ```
/// use gibbsbench::{ChainRng, Check, OwnModel};
/// use rand::RngExt;
///
/// let normal = |rng: &mut ChainRng| rng.sample::<f64, _>(rand_distr::StandardNormal);
/// let model = OwnModel::new(["mu"], |rng| [normal(rng)], |x, rng| x[0] + normal(rng))
///     .step(|x, y, rng| x[0] = y / 2.0 + 0.5f64.sqrt() * normal(rng));
/// Check::default().of_model(&model)?.assert_pass();
/// # Ok::<(), gibbsbench::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Check {
    /// How many replicates to make, of the sweep and of each named update. By default they are added until
    /// the verdict is known.
    pub replicates: Option<usize>,
    /// The sweeps in each replicate, by default 2 in Rust and 4 for a program; or the draws of each fit, by
    /// default 100.
    pub sweeps: Option<usize>,
    /// Whether the draws are of a fit that never saw the truth. An [`OwnModel`] says so itself.
    pub refit: bool,
    /// The updates to test alone as well. An [`OwnModel`] names its own.
    pub updates: Vec<String>,
    /// The seed.
    pub seed: u64,
    /// The most often that a right sampler fails, over all the stages.
    pub alpha: f64,
    /// To pass, the check must be able to detect an error this large.
    pub tolerance: f64,
    /// How far the current stage has come, for another thread to watch.
    pub progress: Arc<Progress>,
}

impl Default for Check {
    fn default() -> Self {
        let VerdictSettings { alpha, tolerance } = VerdictSettings::default();
        let (replicates, sweeps, refit, updates, progress) = Default::default();
        Self { replicates, sweeps, refit, updates, seed: 1, alpha, tolerance, progress }
    }
}

impl Check {
    /// A check with a config's `seed` and `[verdict]`.
    ///
    /// # Errors
    /// If the config has any other key.
    pub fn new(config: &Config) -> Result<Self> {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            seed: Option<u64>,
            #[serde(default)]
            verdict: VerdictSettings,
        }
        let (Keys { seed, verdict }, usual) = (
            keys::deserialize("", config.table.clone()).map_err(|error| config.locate(error))?,
            Self::default(),
        );
        Ok(Self {
            seed: seed.unwrap_or(usual.seed),
            alpha: verdict.alpha,
            tolerance: verdict.tolerance,
            ..usual
        })
    }

    /// Checks a sampler in Rust, on all threads. The result's draws are the replicates of the whole sweep.
    ///
    /// # Errors
    /// If a setting is not valid, the model has no sampler, or its prior or fit gives the wrong number of values.
    pub fn of_model<D>(&self, model: &OwnModel<D>) -> Result<Run> {
        let (refit, updates) = model.sampler()?;
        let check = Self { refit, updates, ..self.clone() };
        check.validate()?;
        let judged = check.in_stages(Growth::CLOSURES, |order| model.make(order))?;
        Ok(check.record(judged, "check", Source::Library { same_sampler: false }))
    }

    /// Checks a program that reads a job as JSON, and prints each chain's true values and then its draws.
    ///
    /// # Errors
    /// If a setting is not valid, or the program fails, hangs or prints anything else.
    pub fn of_program(&self, program: &Program) -> Result<Run> {
        self.validate()?;
        let judged = self.in_stages(Growth::PROGRAM, |order| program::make(program, order))?;
        Ok(self.record(judged, "check", Source::Program { command: program.words(), same_sampler: false }))
    }

    /// Checks a function that does a program's job, with the same stages and seeds, and so with the same result.
    ///
    /// It is given some replicates at a time. For each in turn, it returns the true values and then those after
    /// each sweep, as rows of the variables that are `named`.
    ///
    /// # Errors
    /// If a setting is not valid, or the function fails or returns another number of values.
    pub fn of_function(
        &self,
        named: &[String],
        make: impl Fn(&[Replicate]) -> Result<Vec<f64>>,
    ) -> Result<Run> {
        self.validate()?;
        let judged = self.in_stages(Growth::PROGRAM, |order| function::make(named, &make, order))?;
        Ok(self.record(judged, "check", Source::Library { same_sampler: false }))
    }

    /// Checks replicates that you hold. Each chain is one, and its first draw is the truth.
    ///
    /// # Errors
    /// As for [`Check::of_files`].
    pub fn of_draws(&self, draws: Draws) -> Result<Run> {
        self.of_made(vec![draws], "check", Source::Library { same_sampler: false })
    }

    /// Checks the replicates in files. With updates there is a file for each, after one of the whole sweep if
    /// you like.
    ///
    /// # Errors
    /// If a file cannot be read, its chains are not replicates, or a size is set.
    pub fn of_files(&self, paths: &[PathBuf], options: &ReadOptions) -> Result<Run> {
        if options.burn_in > 0 {
            return Err(Error::Input(
                "a burn-in would drop the true values, which are each chain's first draw".into(),
            ));
        }
        let groups = paths.chunks(if self.updates.is_empty() { paths.len().max(1) } else { 1 });
        let read = groups.map(|paths| read_draws(paths, options)).collect::<Result<Vec<_>>>()?;
        let (Some(first), Some(name)) =
            (read.first(), paths.first().map(PathBuf::as_path).and_then(Path::file_stem))
        else {
            return Err(Error::Input("there is no file to check".into()));
        };
        let source = Source::Files {
            paths: paths.iter().map(|path| path.display().to_string()).collect(),
            format: first.format.to_owned(),
            divergences: None,
            same_sampler: false,
        };
        let parts = read.iter().map(|loaded| loaded.draws.clone()).collect();
        let mut run = self.of_made(parts, &name.to_string_lossy(), source)?;
        run.record.columns = Some(first.columns.clone()).filter(|columns| *columns != Default::default());
        run.record.notes.extend(first.notes.iter().cloned());
        Ok(run)
    }

    fn of_made(&self, parts: Vec<Draws>, name: &str, source: Source) -> Result<Run> {
        self.validate()?;
        let (updates, given) = (self.updates.len(), parts.len());
        ensure!(
            given == updates || given == updates + 1,
            "updates",
            "{updates} need a file each, after one of the whole sweep if you like, but there are {given}"
        );
        for (key, wanted, found) in [
            ("replicates", self.replicates, parts[0].chains()),
            ("sweeps", self.sweeps, parts[0].draws() - 1),
        ] {
            ensure!(
                wanted.is_none_or(|wanted| wanted == found),
                key,
                "these draws have {found}; leave it out"
            );
        }
        let names = std::iter::repeat_n(None, given - updates).chain(self.updates.iter().cloned().map(Some));
        let parts = names.zip(parts).map(|(update, draws)| Part { update, draws }).collect();
        Ok(self.record(self.judge(parts, 1)?, name, source))
    }

    fn strictness(&self) -> VerdictSettings {
        VerdictSettings { alpha: self.alpha, tolerance: self.tolerance }
    }

    fn validate(&self) -> Result<()> {
        self.strictness().validate()?;
        ensure!(self.replicates != Some(0), "replicates", "must be at least 1");
        ensure!(self.sweeps != Some(0), "sweeps", "must be at least 1");
        ensure!(!self.refit || self.updates.is_empty(), "updates", "a fit has none to test alone");
        for (k, name) in self.updates.iter().enumerate() {
            ensure!(!self.updates[..k].contains(name), "updates", "`{name}` is named twice");
        }
        Ok(())
    }
}
