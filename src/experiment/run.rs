//! Sampling an experiment.

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::assess::{Context, summarize, timing, unjudged};
use super::{Experiment, MAX_SQUARE, Retained, cached, notes};
use crate::diagnostics::{self, Options};
use crate::draws::Draws;
use crate::driver::{self, Keep, Kept, Program, Schedule};
use crate::error::{Error, Result};
use crate::record::{Basis, Kind, Record, Source, Timing};
use crate::sampler::{OneByOne, Sampler};
use crate::theory::Depth;
use crate::verdict::{Status, Verdict};

/// What a run gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The estimates, the exact answers and the verdict.
    pub record: Record,
    /// The kept draws, unless `store = false`.
    pub draws: Option<Draws>,
    /// What the verdict rested on, if there is one.
    #[cfg_attr(not(feature = "report"), expect(dead_code, reason = "only the report reads it"))]
    pub(crate) retained: Option<Arc<Retained>>,
}

impl Run {
    /// For use in a `#[test]`.
    ///
    /// # Panics
    /// With the reasons and any warnings, unless the verdict is a pass.
    #[track_caller]
    pub fn assert_pass(&self) {
        let warnings = self.record.warnings.iter().map(|warning| format!("\nwarning: {warning}"));
        assert!(self.verdict().status == Status::Pass, "{}{}", self.verdict(), warnings.collect::<String>());
    }

    /// The verdict.
    ///
    /// # Panics
    /// If the draws were diagnosed without an experiment to judge them by.
    #[track_caller]
    pub fn verdict(&self) -> &Verdict {
        self.record.verdict.as_ref().expect("these draws were not judged against a posterior")
    }
}

impl Experiment {
    /// Runs the sampler that the config describes.
    ///
    /// # Errors
    /// If the run is too large for memory, or the posterior is the caller's own and has no such sampler.
    pub fn run(&self) -> Result<Run> {
        let advice = "a posterior of your own has no built-in sampler but \"independent\"; use `run_sampler`";
        let kernel = self.setup.kernel.as_deref().ok_or_else(|| Error::Input(advice.into()))?;
        self.sample(Source::BuiltIn, 0.0, |schedule, keep| Ok(driver::sample(kernel, schedule, keep)))
    }

    /// Runs a sampler of your own: a closure, or anything else that is a [`Sampler`].
    ///
    /// # Errors
    /// If the run is too large for memory.
    pub fn run_sampler(&self, sampler: impl Sampler) -> Result<Run> {
        let source = Source::Library { same_sampler: self.same_sampler };
        let kernel = OneByOne(sampler);
        self.sample(source, 0.0, |schedule, keep| Ok(driver::sample(&kernel, schedule, keep)))
    }

    /// Runs an outside program as the sampler.
    ///
    /// # Errors
    /// If the run is too large for memory, or the program fails, hangs or prints anything but its draws.
    pub fn run_program(&self, program: &Program) -> Result<Run> {
        let source = Source::Program { command: program.words(), same_sampler: self.same_sampler };
        let shape = self.settings().run.shape();
        let bytes = shape.chains as f64 * Program::bytes_per_chain(self.names().len(), shape.lags)
            + Program::bytes_for_data(self.setup.resolved.values.count());
        self.sample(source, bytes, |schedule, keep| {
            program.sample(&self.setup.resolved.model_with_data(), schedule, keep)
        })
    }

    /// The memory that a run takes, in bytes.
    pub(crate) fn memory(&self) -> f64 {
        let (shape, store, variables) =
            (self.settings().run.shape(), self.settings().run.store, self.names().len());
        let scratch = if store {
            let sorted = if self.detailed || self.settings().run.ensemble() > 1 { 3.0 } else { 1.0 };
            sorted * diagnostics::scratch_bytes(shape.chains, shape.draws, variables)
        } else {
            64.0 * shape.chains as f64
        };
        // Each lag is held as an estimate and an exact value, and both are written out as text.
        let lags = 128.0 * (variables * shape.lags) as f64;
        self.keep(shape, self.settings().run.ensemble(), store, !store).bytes() + scratch + lags
    }

    /// Checks that a run fits in memory, with `more_bytes` beside it.
    pub(crate) fn check_memory(&self, more_bytes: f64) -> Result<()> {
        crate::system::memory::check(self.memory() + more_bytes).map_err(|cause| {
            let (key, advice) = match self.stores_draws() {
                true => (
                    "run.draws",
                    "set store = false for running statistics, or keep fewer draws and raise thin",
                ),
                false => ("run.chains", "run fewer chains, or report fewer lags"),
            };
            self.setup.config.locate(Error::setting(key, format!("this run {cause}; {advice}")))
        })
    }

    fn sample(
        &self,
        source: Source,
        more_bytes: f64,
        sample: impl Fn(&Schedule, Keep) -> Result<Kept>,
    ) -> Result<Run> {
        self.check_memory(more_bytes)?;
        let (run, is_built_in) = (&self.settings().run, source == Source::BuiltIn);
        let (shape, is_declared) = (run.shape(), is_built_in || self.same_sampler);
        // An outside claim is worth the costly theory, since nothing else would test it.
        let depth = is_declared.then_some(if is_built_in { Depth::Quick } else { Depth::Full });
        let known = cached(&self.setup.known[usize::from(is_built_in) + usize::from(is_declared)], || {
            self.know(shape, depth)
        });
        let approach = known.theory.approach(self.model(), &self.starts(), shape.chains, !self.is_replicate);
        let (burn_in, burn_in_basis) = self.burn_in(approach.burn_in, is_declared)?;

        let schedule =
            Schedule { starts: self.starts(), burn_in, thin: shape.thin, progress: &self.progress };
        let keep = self.keep(shape, run.ensemble(), run.store, !run.store);
        let clock = Instant::now();
        let mut kept = sample(&schedule, keep)?;
        let seconds = clock.elapsed().as_secs_f64();

        let (clock, alpha) = (Instant::now(), Some(self.settings().verdict.alpha));
        let options = Options {
            lags: shape.lags,
            superchains: run.superchains,
            alpha,
            geweke: self.detailed,
            tails: self.detailed,
            ..Options::default()
        };
        let draws = kept.stored.take().map(|draws| draws.in_ensembles(run.ensemble())).transpose()?;
        let mut record = match &draws {
            Some(draws) => summarize(
                draws,
                &options,
                self.detailed || (!self.is_replicate && draws.names().len() <= MAX_SQUARE),
            ),
            None => {
                let summary = |(i, name): (usize, &String)| kept.running.summary(i, name, &options);
                unjudged(
                    shape.chains,
                    shape.draws,
                    self.names().par_iter().enumerate().map(summary).collect(),
                )
            }
        };
        (record.kind, record.source, record.burn_in, record.burn_in_basis) =
            (Kind::Run, source, burn_in, burn_in_basis);
        record.ensemble = run.ensemble.filter(|size| *size > 1);
        record.warnings = diagnostics::warnings(
            record.variables.iter().map(|variable| &variable.summary),
            shape.chains,
            shape.draws,
        );
        let places = Vec::from_iter(0..self.names().len());
        let judgement = self.judgement(&kept, known, Context::default());
        let judgement = self.controlled(judgement, (&schedule, burn_in_basis), depth, sample);
        let retained = self.judge_kept(&mut record, &places, kept, known, approach, judgement);
        let sweeps = shape.chains as f64 * schedule.sweeps(shape.draws) as f64;
        record.timing = Timing {
            sampling_seconds: Some(seconds),
            sweeps_per_second: Some(sweeps / seconds),
            ..timing(clock)
        };
        record.notes = notes::explain(&record);
        record
            .notes
            .extend(self.capped_burn_in(burn_in).filter(|_| is_declared && burn_in_basis == Basis::Rule));
        Ok(Run { record, draws, retained: retained.map(Arc::new) })
    }
}
