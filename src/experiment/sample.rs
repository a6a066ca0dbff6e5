//! The second stage: getting the draws, and passing them through the sums that a verdict needs.

use std::time::Instant;

use super::plan::{Plan, Supply};
use super::source::Maker;
use super::{DrawSource, Experiment};
use crate::diagnostics::Layout;
use crate::draws::Draws;
use crate::driver::{self, Recorded, Recording, Schedule, Subsample};
use crate::error::{Error, Result};
use crate::random::{Purpose, stream, uniform};
use crate::target::Starts;
use crate::theory::Shape;
use crate::verdict;

pub(crate) struct Sampled<'a> {
    pub(super) plan: Plan<'a>,
    /// The draws, unless they are not stored.
    pub(super) draws: Option<Draws>,
    /// Their sums and subsamples, unless they were made elsewhere and are not to be judged.
    pub(super) recorded: Option<Recorded>,
    pub(super) digest: String,
    /// The time that the chains took, if they were run here, and when they ended.
    pub(super) seconds: Option<f64>,
    pub(super) ended: Instant,
}

impl<'a> Plan<'a> {
    pub fn sample(self) -> Result<Sampled<'a>> {
        let (began, shape) = (Instant::now(), self.shape);
        match &self.supply {
            Supply::Chains(experiment) => {
                let run = &experiment.settings().run;
                let recording = experiment.recording(shape, run.ensemble(), run.store);
                let began = Instant::now();
                let mut recorded = experiment.draw(
                    self.source,
                    experiment.starts(),
                    (self.burn_in, shape.thin),
                    recording,
                )?;
                let (seconds, ended) = (Some(began.elapsed().as_secs_f64()), Instant::now());
                let draws =
                    recorded.stored.take().map(|draws| draws.in_ensembles(run.ensemble())).transpose()?;
                Ok(Sampled {
                    plan: self,
                    draws,
                    digest: recorded.digest.clone(),
                    recorded: Some(recorded),
                    seconds,
                    ended,
                })
            }
            Supply::Made { draws, .. } => {
                let recorded = self.yardstick.as_ref().map(|yardstick| {
                    let judged = &yardstick.judged;
                    let unweighted = draws.resampled(uniform(&mut stream(judged.seed, 0, Purpose::Verdict)));
                    let recording = judged.recording(Shape { lags: 0, ..shape }, draws.ensemble(), false);
                    driver::replay(&unweighted, &yardstick.in_draws, recording)
                });
                let (digest, draws) = (driver::digest(draws), Some(draws.clone()));
                Ok(Sampled { plan: self, draws, recorded, digest, seconds: None, ended: began })
            }
        }
    }
}

impl Experiment {
    /// Runs a source's chains, with a burn-in and a thinning.
    pub(crate) fn draw(
        &self,
        source: &DrawSource,
        starts: Starts,
        (burn_in, thin): (usize, usize),
        recording: Recording,
    ) -> Result<Recorded> {
        let model = &match source.maker {
            Maker::BuiltIn => serde_json::Value::Null,
            _ => self.resolved().model_with_data(),
        };
        let schedule =
            Schedule { target: self.target(), model, starts, burn_in, thin, progress: &self.progress };
        match &source.maker {
            Maker::BuiltIn => driver::sample(self.kernel()?, &schedule, recording),
            Maker::Sampler(kernel) => driver::sample(&**kernel, &schedule, recording),
            Maker::Program(program) => program.sample(&schedule, recording),
            Maker::Given(_) => Err(Error::Input("draws that are already made cannot be made again".into())),
        }
    }

    /// What to record of a run, for its summary and its verdict. Unstored draws need running lags.
    pub(super) fn recording(&self, shape: Shape, ensemble: usize, store: bool) -> Recording {
        let (Shape { chains, draws, lags, .. }, variables) = (shape, self.names().len());
        let all = Subsample { chains, draws, stride: 1 };
        let scored = self.settings().verdict.subset(chains, draws, variables, ensemble);
        let mut centre = vec![0.0; variables];
        match self.target().posterior() {
            Some(_) => centre = self.marginals().iter().map(|marginal| marginal.centre).collect(),
            None => self.starts().fill(0, &mut centre),
        }
        let only_if = |wanted: bool, subsample| if wanted { subsample } else { Subsample::default() };
        Recording {
            names: self.names().to_vec(),
            centre,
            layout: Layout::new(chains, draws, if store { 0 } else { lags }, ensemble),
            subsamples: [
                only_if(store, all),
                only_if(!store || scored != all, scored),
                verdict::window(chains, draws, variables),
            ],
        }
    }
}
