//! One bench: judge each sampler once, then time them in turn.

use std::time::{Duration, Instant};

use super::contender::{Contender, Runner};
use super::gate::{CONFIDENCE, Gate, alternate, summarize, sweeps_per_second};
use super::interval::FEWEST;
use super::judge::Assessment;
use super::machine::yardstick;
use super::record::{BenchRecord, Benchmark, Interval, Machine, Measurement, Repeat, Scaling};
use super::text;
use super::timer::Timed;
use super::workload::{Pace, Workload};
use crate::error::{Error, Result};
use crate::experiment::{Claim, DrawSource, Experiment};
use crate::record::{FORMAT, Kind, Provenance, Source};
use crate::system::cancel;
use crate::system::workers::{Simd, Workers};
use crate::verdict::Status;

/// The default budget in seconds, where every ESS is exact.
const BUDGET: f64 = 8.0;

/// The default budget where an ESS is realised, which takes far more draws to pin down.
const REALISED_BUDGET: f64 = 60.0;

/// The share of the budget that each sampler's judged run may take.
const JUDGING: f64 = 0.15;

/// The share that is kept for other numbers of threads.
const SCALING: f64 = 0.15;

/// Without a pair to decide, measuring stops once an interval's ends are within this ratio.
const NARROW: f64 = 1.02;

/// What a candidate is compared with.
#[derive(Clone, Debug)]
pub enum Baseline<'a> {
    /// An earlier bench.
    Record(Box<BenchRecord>),
    /// Another sampler, which is timed alongside.
    Live(Contender<'a>),
}

/// How to time an experiment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bench<'a> {
    /// The sampler under test.
    pub candidate: Contender<'a>,
    /// What to compare with.
    pub baseline: Option<Baseline<'a>>,
    /// The slowdown that is allowed, in percent.
    pub threshold: f64,
    /// Whether to judge the sampling alone, and allow any start-up.
    pub ignore_startup: bool,
    /// The time for each config; by default 8 seconds, or 60 for pairs whose ESS must be realised.
    pub budget: Option<Duration>,
    /// The numbers of threads to time; if empty, the powers of two up to the current number.
    pub scaling: Vec<usize>,
}

/// A sampler that has been judged.
struct Side<'a> {
    label: String,
    runner: Runner<'a>,
    judged: Assessment,
}

impl Side<'_> {
    /// Samplers of one kind are timed on runs of one size, which suits the slower.
    fn plan(&self, sides: &[Side]) -> Workload {
        let Assessment { size, pace, variable, autocorrelation_time, is_exact, .. } = self.judged;
        let is_alike =
            |other: &&Assessment| other.pace.program_seconds.is_some() == pace.program_seconds.is_some();
        let alike = || sides.iter().map(|side| &side.judged).filter(is_alike);
        let slowest = alike().min_by(|a, b| a.pace.best.total_cmp(&b.pace.best)).unwrap_or(&self.judged);
        let plan = Workload::timing(size, slowest.pace);
        let time = alike().map(|judged| judged.autocorrelation_time).fold(autocorrelation_time, f64::max);
        if is_exact { plan } else { plan.realising(size, slowest.pace, variable, time) }
    }
}

impl<'a> Bench<'a> {
    /// A bench of this source, with no baseline and a threshold of 5%.
    pub fn new(source: DrawSource<'a>) -> Self {
        let (candidate, scaling) = (Contender::Source(source), Vec::new());
        Self { candidate, baseline: None, threshold: 5.0, ignore_startup: false, budget: None, scaling }
    }

    /// Judges and times the candidate, and compares it with the baseline. The target may be your own.
    ///
    /// # Errors
    /// If the target has no exact posterior, the draws are already made, or a sampler does not do its part.
    pub fn measure(&self, experiment: &Experiment) -> Result<Benchmark> {
        if !(0.0..f64::INFINITY).contains(&self.threshold) || self.scaling.contains(&0) {
            return Err(Error::Input("a bench needs a threshold of 0 or more, and 1 or more threads".into()));
        }
        let (clock, seed) = (Instant::now(), experiment.settings().seed);
        let mut sides = vec![self.judge(&self.candidate, experiment)?];
        if let Contender::Build(build) = &self.candidate
            && std::env::current_exe().is_ok_and(|own| own == build.binary)
        {
            sides[0].label = "this build".into();
        }
        if let Some(Baseline::Live(baseline)) = &self.baseline {
            sides.push(self.judge(baseline, experiment)?);
        }
        let stored = match &self.baseline {
            Some(Baseline::Record(record)) => Some(record.comparable(experiment)),
            _ => None,
        };
        let is_exact = sides.iter().all(|side| side.judged.is_exact);
        let budget = self.budget_or(if is_exact { BUDGET } else { REALISED_BUDGET });
        let (threads, counts) = (rayon::current_num_threads(), self.thread_counts());
        let deadline = if counts == [threads] { budget } else { budget * (1.0 - SCALING) };

        let gate = Gate { threshold: self.threshold, counts_startup: !self.ignore_startup };
        let measurements = |repeats: &[Vec<Timed>]| -> Vec<Measurement> {
            let timed = sides.iter().zip(repeats);
            timed.map(|(side, repeats)| summarize(&side.label, &side.judged, repeats)).collect()
        };
        let is_enough = |repeats: &[Vec<Timed>], now: f64| {
            repeats[0].len() >= FEWEST
                && match &measurements(repeats)[..] {
                    [candidate, ..] if candidate.verdict.status == Status::Fail => true,
                    [candidate, baseline] => gate.paired(candidate, baseline).status != Status::Inconclusive,
                    alone => {
                        is_narrow(alone[0].ess_per_second) || now > self.budget_or(BUDGET) * deadline / budget
                    }
                }
        };
        let samplers = Vec::from_iter(sides.iter().map(|side| (&side.runner, side.plan(&sides), threads)));
        let (timed, yardstick_seconds) = take_turns(&samplers, seed, clock, deadline, is_enough)?;
        let mut measured = measurements(&timed);

        let (candidate, mut baseline) = (measured.remove(0), measured.pop());
        let mut comparison = baseline.as_ref().map(|baseline| gate.paired(&candidate, baseline));
        if let Some(Ok(then)) = stored {
            comparison =
                Some(gate.stored(&candidate, &then.candidate, yardstick_seconds / then.yardstick_seconds));
            baseline = Some(then.candidate.clone());
        }
        let repeats = match counts == [threads] {
            true => vec![candidate.repeats.clone()],
            false => scale(&sides[0], &counts, seed, clock, budget)?,
        };
        let mut findings = vec![(candidate.verdict.status, text::judged(&candidate.verdict))];
        findings.extend(comparison.iter().map(|it| (it.status, text::compared(it, gate))));
        if let Some(Err(why)) = stored {
            let reason = format!("The stored record {why}, so its timings say nothing about these.");
            findings.push((Status::Inconclusive, reason));
        }
        findings.sort_by_key(|(status, _)| precedence(*status));
        let cuts = sides.iter().map(|side| side.judged.note.as_deref());
        Ok(Benchmark {
            name: experiment.name().into(),
            status: findings[0].0,
            reasons: findings.into_iter().map(|(_, reason)| reason).collect(),
            notes: text::notes(cuts, baseline.as_ref(), candidate.repeats.len(), budget),
            candidate,
            baseline,
            comparison,
            scaling: scaling(&counts, repeats),
            yardstick_seconds,
            seconds: clock.elapsed().as_secs_f64(),
            config: serde_json::json!(experiment.stored_settings()),
            data: experiment.provenance().data,
        })
    }

    /// The record of some benchmarks. Any that share a name are numbered.
    pub fn record(&self, mut benchmarks: Vec<Benchmark>) -> BenchRecord {
        for k in 1..benchmarks.len() {
            while benchmarks[..k].iter().any(|earlier| earlier.name == benchmarks[k].name) {
                benchmarks[k].name += &format!("-{}", k + 1);
            }
        }
        let worst = benchmarks.iter().min_by_key(|it| precedence(it.status));
        BenchRecord {
            format: FORMAT,
            kind: Kind::Bench,
            name: benchmarks.first().map_or(String::new(), |first| first.name.clone()),
            status: worst.map_or(Status::Pass, |it| it.status),
            threshold: self.threshold,
            confidence: CONFIDENCE,
            threads: rayon::current_num_threads(),
            simd: Simd::current(),
            benchmarks,
            machine: Machine::here(),
            provenance: Provenance::here(Default::default()),
        }
    }

    fn budget_or(&self, default: f64) -> f64 {
        self.budget.map_or(default, |budget| budget.as_secs_f64())
    }

    fn thread_counts(&self) -> Vec<usize> {
        let (mut counts, threads) = (self.scaling.clone(), rayon::current_num_threads());
        if counts.is_empty() {
            counts.extend((0..=threads.ilog2()).map(|power| 1 << power).chain([threads]));
        }
        counts.sort_unstable();
        counts.dedup();
        counts
    }

    fn judge<'s>(&self, contender: &'s Contender, experiment: &Experiment) -> Result<Side<'s>> {
        let (label, claim) = match contender {
            Contender::Build(build) => (build.binary.display().to_string(), Claim::BuiltIn),
            Contender::Source(source) => match source.describe() {
                Source::Program { command, .. } => (command.join(" "), source.claim()),
                Source::BuiltIn => ("the config's sampler".into(), source.claim()),
                _ => ("a Rust sampler".into(), source.claim()),
            },
        };
        let budget = self.budget_or(if claim == Claim::None { REALISED_BUDGET } else { BUDGET });
        let runner = Runner::new(contender, experiment)?;
        Ok(Side { label, judged: runner.judge(JUDGING * budget)?, runner })
    }
}

/// [`alternate`] on real samplers, each with its workload and threads. Returns the median yardstick too.
fn take_turns(
    samplers: &[(&Runner, Workload, usize)],
    seed: u64,
    clock: Instant,
    deadline: f64,
    is_enough: impl Fn(&[Vec<Timed>], f64) -> bool,
) -> Result<(Vec<Vec<Timed>>, f64)> {
    let (now, mut yardsticks) = (|| clock.elapsed().as_secs_f64(), Vec::new());
    let repeat = |sampler: usize, seed| {
        cancel::checkpoint();
        let (runner, workload, threads) = samplers[sampler];
        yardsticks.push(yardstick());
        Ok((runner.repeat(workload, seed, threads)?, now()))
    };
    let timed = alternate(repeat, samplers.len(), seed, now()..deadline, is_enough)?;
    Ok((timed, Interval::median(yardsticks).estimate))
}

/// Fails come first, and passes last.
fn precedence(status: Status) -> (bool, bool) {
    (status != Status::Fail, status == Status::Pass)
}

fn is_narrow(interval: Interval) -> bool {
    interval.low.zip(interval.high).is_some_and(|(low, high)| high <= NARROW * low)
}

fn scaling(counts: &[usize], repeats: Vec<Vec<Repeat>>) -> Vec<Scaling> {
    let least = sweeps_per_second(&repeats[0]).estimate;
    let one = |(&threads, repeats): (_, Vec<_>)| {
        let sweeps_per_second = sweeps_per_second(&repeats);
        Scaling { threads, sweeps_per_second, speedup: sweeps_per_second.estimate / least, repeats }
    };
    counts.iter().zip(repeats).map(one).collect()
}

/// Times the candidate at each number of threads, with the same work for each thread.
fn scale(side: &Side, counts: &[usize], seed: u64, clock: Instant, end: f64) -> Result<Vec<Vec<Repeat>>> {
    let Assessment { size, pace, .. } = side.judged;
    let sampler = |&threads: &usize| {
        let share = threads as f64 / rayon::current_num_threads() as f64;
        let pace = Pace { best: pace.best * share, typical: pace.typical * share, ..pace };
        let workload = Workers::new(Some(threads), None)?.install(|| Workload::timing(size, pace));
        Ok((&side.runner, workload, threads))
    };
    let samplers: Vec<_> = counts.iter().map(sampler).collect::<Result<_>>()?;
    let (timed, _) = take_turns(&samplers, seed, clock, end, |timed, _| timed[0].len() >= FEWEST)?;
    Ok(timed.iter().map(|timed| timed.iter().map(|it| it.repeat).collect()).collect())
}
