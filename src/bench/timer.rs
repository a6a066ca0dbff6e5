//! Timing one sampler, in this process.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::record::Repeat;
use super::workload::{Pace, Realising, SLICE, SLICES, Size, Workload};
use crate::driver::{Recorded, Recording};
use crate::error::{Error, Result};
use crate::experiment::{DrawSource, Experiment};
use crate::system::cancel;
use crate::target::Starts;

/// The bounds on an autocorrelation time, which keep the speed of a broken sampler a number.
const TIMES: (f64, f64) = (1e-12, 1e12);

/// One repeat, as a build reports it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Timed {
    #[serde(flatten)]
    pub repeat: Repeat,
    /// Every variable's autocorrelation time, if the ESS is realised and the build gives them.
    #[serde(default)]
    pub times: Vec<f64>,
}

pub(super) struct Timer<'a> {
    pub experiment: Experiment,
    pub source: DrawSource<'a>,
    /// Each variable's exact mean, or 0 if it has none.
    means: Vec<f64>,
}

impl<'a> Timer<'a> {
    pub fn new(experiment: &Experiment, source: DrawSource<'a>) -> Result<Self> {
        if source.made().is_some() {
            return Err(Error::Input("a bench has nothing to time in draws that are already made".into()));
        }
        let posterior = experiment.target().posterior().ok_or_else(|| {
            Error::Input("a bench needs an exact posterior for the true ESS, and this target has none".into())
        })?;
        let mean = |i| posterior.mean(i).filter(|mean| mean.is_finite()).unwrap_or(0.0);
        let means = (0..experiment.names().len()).map(mean).collect();
        Ok(Self { experiment: experiment.clone(), source, means })
    }

    /// Samples without judging, and returns the seconds too.
    fn sample(&self, size: Size, seed: u64, store: bool) -> Result<(f64, Recorded)> {
        cancel::checkpoint();
        let Size { chains, burn_in, draws, thin } = size;
        let starts = Starts { superchains: None, seed, ..self.experiment.starts() };
        // Sums about the exact mean keep the digits of a narrow posterior far from 0.
        let recording = Recording::plain(self.experiment.names(), self.means.clone(), (chains, draws), store);
        let clock = Instant::now();
        let recorded = self.experiment.draw(&self.source, starts, (burn_in, thin), recording)?;
        Ok((clock.elapsed().as_secs_f64(), recorded))
    }

    /// A program's start-up is the time that it takes for one sweep, since it may print nothing until its end.
    fn time(&self, size: Size, seed: u64) -> Result<(Repeat, Recorded)> {
        let startup_seconds = match self.source.is_program() {
            true => self.sample(Size { burn_in: 0, draws: 1, thin: 1, ..size }, seed, false)?.0,
            false => 0.0,
        };
        let (whole, kept) =
            self.sample(size, seed, self.experiment.stores_draws() && !self.source.is_program())?;
        let seconds = (whole - startup_seconds).max(whole / 100.0);
        let repeat =
            Repeat { seed, sweeps: size.sweeps(), seconds, startup_seconds, autocorrelation_time: None };
        Ok((repeat, kept))
    }

    pub fn repeat(&self, plan: Workload, seed: u64) -> Result<Timed> {
        let (mut fastest, mut kept) = self.time(plan.timed, seed)?;
        for _ in 1..plan.slices {
            fastest.seconds = fastest.seconds.min(self.time(plan.timed, seed)?.0.seconds);
        }
        let mut times = Vec::new();
        if let Some(realising) = plan.realising {
            if realising.size != plan.timed {
                kept = self.sample(realising.size, seed, false)?.1;
            }
            times.extend((0..self.means.len()).map(|variable| self.realise(&kept, realising, variable)));
            fastest.autocorrelation_time = times.get(realising.variable).copied();
        }
        Ok(Timed { repeat: fastest, times })
    }

    /// A batch's mean has a squared error of the variance times the autocorrelation time over its length.
    fn realise(&self, kept: &Recorded, Realising { size, batch, .. }: Realising, variable: usize) -> f64 {
        let sd = self.experiment.posterior().sd(variable).unwrap_or(f64::NAN);
        let per_chain = kept.running.finest().min(1 << (size.draws / batch).ilog2());
        let batches = kept.running.batches(variable, per_chain);
        let times = batches.map(|sums| sums.count * (sums.mean() / sd).powi(2));
        bounded(times.sum::<f64>() / (size.chains * per_chain) as f64)
    }

    /// Warms up on ever larger runs. A program's take up to about `seconds`.
    pub fn pace(&self, size: Size, seconds: f64) -> Result<Pace> {
        let (mut sweeps, confirmations) = (1.0, if self.source.is_program() { 1 } else { SLICES });
        loop {
            let timed = size.scaled(sweeps, self.source.is_program());
            let (first, _) = self.time(timed, 0)?;
            let wanted = match self.source.is_program() {
                true => (2.0 * first.startup_seconds).max(0.1).min(seconds.max(first.startup_seconds / 2.0)),
                false => SLICE,
            };
            // A run may look long enough only because it was interrupted.
            let (mut least, mut total, mut runs) = (first.seconds, first.seconds, 1);
            while least >= wanted / 2.0 && runs <= confirmations && (runs < 2 || total < seconds) {
                let seconds = self.time(timed, 0)?.0.seconds;
                (least, total, runs) = (least.min(seconds), total + seconds, runs + 1);
            }
            if least >= wanted / 2.0 {
                let (best, typical) = (first.sweeps / least, first.sweeps * runs as f64 / total);
                return Ok(Pace {
                    best,
                    typical,
                    program_seconds: self.source.is_program().then_some(wanted),
                });
            }
            sweeps = timed.sweeps().max(sweeps) * (wanted / least).min(16.0);
        }
    }
}

pub(super) fn bounded(time: f64) -> f64 {
    if time.is_nan() { TIMES.1 } else { time.clamp(TIMES.0, TIMES.1) }
}
