//! Judging and timing one sampler, in this process.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::plan::{Pace, Plan, Realising, SLICE, SLICES, Size};
use super::record::Repeat;
use crate::config::{BurnIn, Config, Resolved};
use crate::diagnostics::Layout;
use crate::driver::{self, Keep, Kept, Pick, Program, Progress, Schedule};
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::record::{ExactVariable, Record, Variable};
use crate::sampler::Kernel;
use crate::starts::Starts;
use crate::text::count;
use crate::verdict::{Status, Verdict};

/// The bounds on an autocorrelation time, which keep the speed of a broken sampler a number.
const TIMES: (f64, f64) = (1e-12, 1e12);

/// The most variables whose exact ESS takes less time to compute than a bench does to realise it.
const MAX_EXACT: usize = 300;

/// What one judged run shows of a sampler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Judged {
    pub verdict: Verdict,
    /// The config's size, whatever was run.
    pub size: Size,
    pub pace: Pace,
    /// The slowest variable.
    pub variable: usize,
    pub name: String,
    /// Its kept draws for each effective one.
    pub autocorrelation_time: f64,
    /// Whether that is exact, and not an estimate.
    pub is_exact: bool,
    /// How the judged run differed from the config.
    pub note: Option<String>,
}

pub(super) struct Timer {
    config: Config,
    resolved: Resolved,
    sampler: Sampler,
}

enum Sampler {
    BuiltIn(Box<dyn Kernel>),
    Outside { program: Program, same_sampler: bool },
}

impl Timer {
    pub fn built_in(config: &Config) -> Result<Self> {
        let resolved = Resolved::new(config, None).map_err(|error| config.locate(error))?;
        let kernel = crate::model::kernel(&resolved.model, &resolved.settings.sampler);
        let sampler = Sampler::BuiltIn(kernel.map_err(|error| config.locate(error))?);
        Ok(Self { config: config.clone(), resolved, sampler })
    }

    pub fn outside(config: &Config, program: &Program, same_sampler: bool) -> Result<Self> {
        let sampler = Sampler::Outside { program: program.clone(), same_sampler };
        Ok(Self { config: config.clone(), resolved: Resolved::new(config, None)?, sampler })
    }

    fn is_program(&self) -> bool {
        matches!(self.sampler, Sampler::Outside { .. })
    }

    /// Samples without judging, and returns the seconds too.
    fn sample(&self, size: Size, seed: u64, store: bool) -> Result<(f64, Kept)> {
        let (Size { chains, burn_in, draws, thin }, run) = (size, &self.resolved.settings.run);
        let (names, posterior) = (self.resolved.names.clone(), self.resolved.model.posterior());
        let starts = Starts { posterior, init: &run.init, superchains: None, seed };
        let schedule = Schedule { starts, burn_in, thin, progress: &Progress::default() };
        let stored = if store { Pick { chains, draws, stride: 1 } } else { Pick::default() };
        let keep = Keep {
            centre: vec![0.0; names.len()],
            names,
            layout: Layout::new(chains, draws, 0),
            picks: [stored, Pick::default(), Pick::default()],
        };
        let clock = Instant::now();
        let kept = match &self.sampler {
            Sampler::BuiltIn(kernel) => driver::sample(&**kernel, &schedule, keep),
            Sampler::Outside { program, .. } => {
                program.sample(&self.resolved.model_with_data(), &schedule, keep)?
            }
        };
        Ok((clock.elapsed().as_secs_f64(), kept))
    }

    /// A program's start-up is the time that it takes for one sweep, since it may print nothing until its end.
    fn time(&self, size: Size, seed: u64) -> Result<(Repeat, Kept)> {
        let startup_seconds = match self.is_program() {
            true => self.sample(Size { burn_in: 0, draws: 1, thin: 1, ..size }, seed, false)?.0,
            false => 0.0,
        };
        let (whole, kept) =
            self.sample(size, seed, self.resolved.settings.run.store && !self.is_program())?;
        let seconds = (whole - startup_seconds).max(whole / 100.0);
        Ok((
            Repeat { seed, sweeps: size.sweeps(), seconds, startup_seconds, autocorrelation_time: None },
            kept,
        ))
    }

    pub fn repeat(&self, plan: Plan, seed: u64) -> Result<Repeat> {
        let (mut fastest, mut kept) = self.time(plan.timed, seed)?;
        for _ in 1..plan.slices {
            fastest.seconds = fastest.seconds.min(self.time(plan.timed, seed)?.0.seconds);
        }
        if let Some(realising) = plan.realising {
            if realising.size != plan.timed {
                kept = self.sample(realising.size, seed, false)?.1;
            }
            fastest.autocorrelation_time = Some(self.realise(&kept, realising));
        }
        Ok(fastest)
    }

    /// A batch's mean has a squared error of the variance times the autocorrelation time over its length.
    fn realise(&self, kept: &Kept, Realising { size, variable, batch }: Realising) -> f64 {
        let posterior = self.resolved.model.posterior();
        let (mean, sd) = posterior.mean(variable).zip(posterior.sd(variable)).unwrap_or((0.0, f64::NAN));
        let per_chain = kept.running.finest().min(1 << (size.draws / batch).ilog2());
        let times = kept
            .running
            .batches(variable, per_chain)
            .map(|sums| sums.count * ((sums.mean() - mean) / sd).powi(2));
        bounded(times.sum::<f64>() / (size.chains * per_chain) as f64)
    }

    /// Warms up on ever larger runs. A program's take up to about `seconds`.
    fn pace(&self, size: Size, seconds: f64) -> Result<Pace> {
        let (mut sweeps, confirmations) = (1.0, if self.is_program() { 1 } else { SLICES });
        loop {
            let timed = size.scaled(sweeps, self.is_program());
            let (first, _) = self.time(timed, 0)?;
            let wanted = match self.is_program() {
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
                return Ok(Pace { best, typical, program_seconds: self.is_program().then_some(wanted) });
            }
            sweeps = timed.sweeps().max(sweeps) * (wanted / least).min(16.0);
        }
    }

    /// Judges the sampler on as much of the config as takes about `seconds`.
    pub fn judge(&self, seconds: f64) -> Result<Judged> {
        let run = &self.resolved.settings.run;
        let is_declared = !matches!(self.sampler, Sampler::Outside { same_sampler: false, .. });
        let has_theory = is_declared && self.resolved.names.len() <= MAX_EXACT;
        let answers = has_theory.then(|| Experiment::new(&self.config)?.exact(1.0)).transpose()?;
        let given = if let BurnIn::Sweeps(sweeps) = run.burn_in { Some(sweeps) } else { None };
        let burn_in = given.or(answers.as_ref().and_then(|answers| answers.burn_in));
        let size =
            Size { chains: run.chains, burn_in: burn_in.unwrap_or(0), draws: run.draws, thin: run.thin };
        let exact_ess: Option<Vec<f64>> = answers.and_then(|answers| {
            answers.variables.iter().map(|answer| answer.exact.mixing.ess_mean).collect()
        });

        let pace = self.pace(size, seconds / 8.0)?;
        let affordable = seconds * pace.typical;
        let mut cut = size.with_chains_for(affordable, 64);
        // A sampler whose ESS is exact does not tune itself, so exact draws can stand in for its burn-in.
        let is_stationary = exact_ess.is_some()
            && 2.0 * cut.burn_in as f64 * cut.chains as f64 > affordable
            && cut.sweeps() > affordable;
        cut.burn_in = if is_stationary { 0 } else { cut.burn_in };
        cut.draws = cut.draws.min(cut.with_draws_for(affordable).draws.max(100));
        let mut record = self.run(cut, is_stationary)?;
        let size = Size { burn_in: burn_in.unwrap_or(record.burn_in), ..size };
        if let Some(more) =
            record.verdict.as_ref().filter(|it| it.status == Status::Inconclusive).map(|it| it.more_draws)
        {
            let room = affordable / Size { burn_in: record.burn_in, ..cut }.sweeps();
            let times =
                (4.0 * more.unwrap_or(f64::INFINITY)).min(room).min(65_536.0 / cut.chains as f64) as usize;
            if times > 1 {
                cut.chains *= times;
                record = self.run(cut, is_stationary)?;
            }
        }

        let verdict = record.verdict.clone().ok_or_else(|| Error::Input("the run was not judged".into()))?;
        // Theory says nothing about a sampler that is not what it claims to be.
        let exact_ess = exact_ess.filter(|_| verdict.status != Status::Fail);
        let time = |(i, variable): (usize, &Variable)| match (&exact_ess, &variable.exact) {
            (Some(ess), _) => Some((i, size.kept() / ess[i])),
            (None, Some(ExactVariable { mean: Some(_), sd: Some(_), .. })) => {
                Some((i, bounded(cut.kept() / variable.summary.ess_mean.unwrap_or(0.0))))
            }
            _ => None,
        };
        let slowest = record.variables.iter().enumerate().filter_map(time).max_by(|a, b| a.1.total_cmp(&b.1));
        let (variable, autocorrelation_time) = slowest.ok_or_else(|| {
            Error::Input("no variable has an exact mean and sd, so there is no true ESS to time".into())
        })?;
        let note = (is_stationary || (cut.chains, cut.draws) != (size.chains, size.draws)).then(|| {
            let start = if is_stationary { " from stationary starts" } else { "" };
            let why = if cut.chains > size.chains {
                "the config's are too few to tell"
            } else {
                "the whole config does not fit in the budget"
            };
            format!("on {} x {} draws{start}, since {why}", count(cut.chains as f64), count(cut.draws as f64))
        });
        let (name, is_exact) = (self.resolved.names[variable].clone(), exact_ess.is_some());
        Ok(Judged { verdict, size, pace, variable, name, autocorrelation_time, is_exact, note })
    }

    /// One of at most two judged runs, which share the false-alarm rate.
    fn run(&self, size: Size, is_stationary: bool) -> Result<Record> {
        let alpha = (self.resolved.settings.verdict.alpha / 2.0).max(1e-12);
        let mut changes = vec![
            format!("run.chains={}", size.chains),
            format!("run.draws={}", size.draws),
            format!("verdict.alpha={alpha:e}"),
            "run.store=false".into(),
            "run.lags=0".into(),
        ];
        if is_stationary {
            changes.extend(["run.init=stationary".into(), "run.burn_in=0".into()]);
        }
        let mut config = changes.iter().try_fold(self.config.clone(), |config, change| config.set(change))?;
        if let Some(run) = config.table.get_mut("run").and_then(toml::Value::as_table_mut) {
            run.retain(|key, _| key != "superchains" || size.chains == self.resolved.settings.run.chains);
        }
        let experiment = Experiment::new(&config)?.replicate(self.resolved.settings.seed);
        let run = match &self.sampler {
            Sampler::BuiltIn(_) => experiment.run(),
            Sampler::Outside { program, same_sampler } => {
                experiment.same_sampler(*same_sampler).run_program(program)
            }
        };
        Ok(run?.record)
    }
}

fn bounded(time: f64) -> f64 {
    if time.is_nan() { TIMES.1 } else { time.clamp(TIMES.0, TIMES.1) }
}
