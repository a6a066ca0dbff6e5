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
        let (shape, mut ended) = (self.shape, Instant::now());
        let (draws, digest, recorded, seconds) = match &self.supply {
            Supply::Chains(experiment) => {
                let (run, starts) = (&experiment.settings().run, experiment.starts());
                let draw =
                    |recording| experiment.draw(self.source, starts, (self.burn_in, shape.thin), recording);
                let mut recording = experiment.recording(shape, run.ensemble(), run.store);
                if !run.store && self.yardstick.is_none() {
                    // Sums keep their digits only about a typical value, and nothing but a draw can give one.
                    let one = Shape { chains: run.ensemble(), draws: 1, ..shape };
                    let first =
                        draw(experiment.recording(one, one.chains, true))?.stored.expect("it is stored");
                    recording.centre = (0..first.names().len()).map(|i| first.variable(i)[0]).collect();
                }
                let clock = Instant::now();
                let mut recorded = draw(recording)?;
                ended = Instant::now();
                let draws = recorded.stored.take().map(|draws| draws.in_ensembles(run.ensemble()));
                (
                    draws.transpose()?,
                    recorded.digest.clone(),
                    Some(recorded),
                    Some((ended - clock).as_secs_f64()),
                )
            }
            Supply::Made { draws, .. } => {
                let recorded = self.yardstick.as_ref().map(|it| it.judged.replay(draws, &it.in_draws));
                (Some(draws.clone()), driver::digest(draws), recorded, None)
            }
        };
        Ok(Sampled { plan: self, draws, recorded, digest, seconds, ended })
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
        let schedule = Schedule { model, starts, burn_in, thin, progress: &self.progress };
        match &source.maker {
            Maker::BuiltIn => driver::sample(self.kernel()?, &schedule, recording),
            Maker::Sampler(kernel) => driver::sample(&**kernel, &schedule, recording),
            Maker::Batch(sampler) => self.draw_batch(&**sampler, &schedule, recording),
            Maker::Program(program) => program.sample(&schedule, recording),
            Maker::Given(_) => Err(Error::Input("draws that are already made cannot be made again".into())),
        }
    }

    /// Passes the variables at `places`, of draws that are made, through the sums that a verdict needs.
    pub(super) fn replay(&self, draws: &Draws, places: &[usize]) -> Recorded {
        let unweighted = draws.resampled(uniform(&mut stream(self.seed, 0, Purpose::Verdict)));
        let shape = Shape { chains: draws.chains(), draws: draws.draws(), thin: 1, lags: 0 };
        driver::replay(&unweighted, places, self.recording(shape, draws.ensemble(), false))
    }

    /// What to record of a run, for its summary and its verdict. Unstored draws need running lags.
    pub(super) fn recording(&self, shape: Shape, ensemble: usize, store: bool) -> Recording {
        let (Shape { chains, draws, lags, .. }, variables) = (shape, self.names().len());
        let all = Subsample { chains, draws, stride: 1 };
        let scored = self.settings().verdict.subset(chains, draws, variables, ensemble);
        let centre = match self.target().posterior() {
            Some(_) => self.marginals().iter().map(|marginal| marginal.centre).collect(),
            None => vec![0.0; variables],
        };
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
