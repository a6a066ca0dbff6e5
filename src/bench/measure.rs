//! One bench: judge each sampler once, then time them in turn.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::files::write_config;
use super::gate::{CONFIDENCE, Gate, Rig, alternate, summarize, sweeps_per_second, worst};
use super::interval::FEWEST;
use super::judge::Judged;
use super::machine::yardstick;
use super::plan::{Pace, Plan};
use super::record::{BenchRecord, Benchmark, Interval, Machine, Measurement, Repeat, Scaling};
use super::subject::{Build, Subject};
use super::text::explain;
use super::timer::{Timed, Timer};
use crate::config::Config;
use crate::driver::Program;
use crate::error::Result;
use crate::experiment::Experiment;
use crate::folder::Scratch;
use crate::record::{FORMAT, Kind, Provenance};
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
pub enum Baseline {
    /// An earlier bench.
    Record(Box<BenchRecord>),
    /// Another build of gibbsbench, or a script that starts one.
    Build(PathBuf),
    /// An outside sampler.
    Program(Program),
}

/// How to time a config.
#[derive(Clone, Debug)]
pub struct Bench {
    /// The gibbsbench binary whose sampler is the candidate, unless there is a `program`.
    pub binary: PathBuf,
    /// An outside sampler as the candidate.
    pub program: Option<Program>,
    /// Whether outside samplers claim to be the config's.
    pub same_sampler: bool,
    /// What to compare with.
    pub baseline: Option<Baseline>,
    /// The slowdown that is allowed, in percent.
    pub threshold: f64,
    /// Whether to judge the sampling alone, and allow any start-up.
    pub ignore_startup: bool,
    /// The time for each config; by default 8 seconds, or 60 for pairs whose ESS must be realised.
    pub budget: Option<Duration>,
    /// The numbers of threads to time; if empty, the powers of two up to the current number.
    pub scaling: Vec<usize>,
    /// The cap on the SIMD level that builds are given.
    pub simd: Option<Simd>,
    /// How long a build may take to answer.
    pub timeout: Duration,
}

/// Real samplers, each with its plan and threads, and the real clock.
struct Live<'a> {
    samplers: Vec<(&'a Subject, Plan, usize)>,
    clock: Instant,
    yardsticks: Vec<f64>,
}

impl Rig for Live<'_> {
    fn elapsed(&self) -> f64 {
        self.clock.elapsed().as_secs_f64()
    }

    fn repeat(&mut self, sampler: usize, seed: u64) -> Result<Timed> {
        let (subject, plan, threads) = self.samplers[sampler];
        self.yardsticks.push(yardstick());
        subject.repeat(plan, seed, threads)
    }
}

/// A sampler that has been judged.
struct Side {
    label: String,
    subject: Subject,
    judged: Judged,
}

impl Side {
    /// Samplers of one kind are timed on runs of one size, which suits the slower.
    fn plan(&self, sides: &[Side]) -> Plan {
        let Judged { size, pace, variable, autocorrelation_time, is_exact, .. } = self.judged;
        let is_alike =
            |other: &&Judged| other.pace.program_seconds.is_some() == pace.program_seconds.is_some();
        let alike = || sides.iter().map(|side| &side.judged).filter(is_alike);
        let slowest = alike().min_by(|a, b| a.pace.best.total_cmp(&b.pace.best)).unwrap_or(&self.judged);
        let plan = Plan::timing(size, slowest.pace);
        let time = alike().map(|judged| judged.autocorrelation_time).fold(autocorrelation_time, f64::max);
        if is_exact { plan } else { plan.realising(size, slowest.pace, variable, time) }
    }
}

impl Bench {
    /// Judges and times the candidate, and compares it with the baseline.
    ///
    /// # Errors
    /// If the config is not valid, or a build or a program does not do its part.
    pub fn measure(&self, config: &Config) -> Result<Benchmark> {
        let (clock, experiment) = (Instant::now(), Experiment::new(config)?);
        let (scratch, seed) = (Scratch::new()?, experiment.settings().seed);
        // Every build gets the same settings, whatever its own defaults.
        let sides = self.judge(config, &write_config(&scratch.folder, &experiment)?)?;
        let stored = match &self.baseline {
            Some(Baseline::Record(record)) => Some(record.comparable(&experiment)),
            _ => None,
        };
        let is_exact = sides.iter().all(|side| side.judged.is_exact);
        let budget = self.budget_or(if is_exact { BUDGET } else { REALISED_BUDGET });
        let (threads, counts) = (rayon::current_num_threads(), self.thread_counts());
        let deadline = if counts == [threads] { budget } else { budget * (1.0 - SCALING) };

        let gate = Gate { threshold: self.threshold, counts_startup: !self.ignore_startup };
        let measurements = |repeats: &[Vec<Timed>]| -> Vec<Measurement> {
            sides
                .iter()
                .zip(repeats)
                .map(|(side, repeats)| summarize(&side.label, &side.judged, repeats))
                .collect()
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
        let samplers = sides.iter().map(|side| (&side.subject, side.plan(&sides), threads)).collect();
        let mut rig = Live { samplers, clock, yardsticks: Vec::new() };
        let mut measured = measurements(&alternate(&mut rig, sides.len(), seed, deadline, is_enough)?);
        let yardstick_seconds = Interval::median(rig.yardsticks).estimate;

        let (candidate, mut baseline) = (measured.remove(0), measured.pop());
        let mut comparison = baseline.as_ref().map(|baseline| gate.paired(&candidate, baseline));
        if let Some(Ok(then)) = stored {
            comparison =
                Some(gate.stored(&candidate, &then.candidate, yardstick_seconds / then.yardstick_seconds));
            baseline = Some(then.candidate.clone());
        }
        let scaling = match counts == [threads] {
            true => {
                vec![scaling_of(threads, candidate.repeats.clone(), candidate.sweeps_per_second.estimate)]
            }
            false => scale(&sides[0], &counts, seed, clock, budget)?,
        };
        let notes = ["The verdict is", "The baseline's verdict is"].into_iter().zip(&sides);
        let mut benchmark = Benchmark {
            name: experiment.name().into(),
            status: Status::Pass,
            reasons: Vec::new(),
            notes: notes
                .filter_map(|(whose, side)| Some(format!("{whose} {}.", side.judged.note.as_ref()?)))
                .collect(),
            candidate,
            baseline,
            comparison,
            scaling,
            yardstick_seconds,
            seconds: clock.elapsed().as_secs_f64(),
            config: serde_json::json!(experiment.stored_settings()),
            data: experiment.provenance().data,
        };
        explain(&mut benchmark, gate, stored.and_then(Result::err), budget);
        Ok(benchmark)
    }

    /// The record of some benchmarks. Any that share a name are numbered.
    pub fn record(&self, mut benchmarks: Vec<Benchmark>) -> BenchRecord {
        for k in 1..benchmarks.len() {
            while benchmarks[..k].iter().any(|earlier| earlier.name == benchmarks[k].name) {
                benchmarks[k].name += &format!("-{}", k + 1);
            }
        }
        BenchRecord {
            format: FORMAT,
            kind: Kind::Bench,
            name: benchmarks.first().map_or(String::new(), |first| first.name.clone()),
            status: worst(benchmarks.iter().map(|benchmark| benchmark.status)),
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

    /// The candidate, then the baseline if it is to be run.
    fn judge(&self, config: &Config, staged: &Path) -> Result<Vec<Side>> {
        let side = |label: String, subject: Subject, budget: f64| {
            Ok(Side { label, judged: subject.judge(JUDGING * self.budget_or(budget))?, subject })
        };
        let build = |label: String, binary: &Path| {
            let (simd, timeout) = (self.simd, self.timeout);
            side(
                label,
                Subject::Build(Build { binary: binary.into(), config: staged.into(), simd, timeout }),
                BUDGET,
            )
        };
        let outside = |program: &Program| {
            let timer = Box::new(Timer::outside(config, program, self.same_sampler)?);
            let budget = if self.same_sampler { BUDGET } else { REALISED_BUDGET };
            side(program.words().join(" "), Subject::Program(timer), budget)
        };
        let candidate =
            self.program.as_ref().map_or_else(|| build("this build".into(), &self.binary), outside)?;
        Ok(match &self.baseline {
            Some(Baseline::Build(binary)) => vec![candidate, build(binary.display().to_string(), binary)?],
            Some(Baseline::Program(program)) => vec![candidate, outside(program)?],
            Some(Baseline::Record(_)) | None => vec![candidate],
        })
    }
}

fn is_narrow(interval: Interval) -> bool {
    interval.low.zip(interval.high).is_some_and(|(low, high)| high <= NARROW * low)
}

fn scaling_of(threads: usize, repeats: Vec<Repeat>, least: f64) -> Scaling {
    let sweeps_per_second = sweeps_per_second(&repeats);
    Scaling { threads, sweeps_per_second, speedup: sweeps_per_second.estimate / least, repeats }
}

/// Times the candidate at each number of threads, with the same work for each thread.
fn scale(side: &Side, counts: &[usize], seed: u64, clock: Instant, deadline: f64) -> Result<Vec<Scaling>> {
    let Judged { size, pace, .. } = side.judged;
    let sampler = |&threads: &usize| {
        let share = threads as f64 / rayon::current_num_threads() as f64;
        let pace = Pace { best: pace.best * share, typical: pace.typical * share, ..pace };
        Ok((&side.subject, Workers::new(Some(threads), None)?.install(|| Plan::timing(size, pace)), threads))
    };
    let samplers = counts.iter().map(sampler).collect::<Result<_>>()?;
    let mut rig = Live { samplers, clock, yardsticks: Vec::new() };
    let timed = alternate(&mut rig, counts.len(), seed, deadline, |timed, _| timed[0].len() >= FEWEST)?;
    let repeats: Vec<Vec<_>> = timed.iter().map(|timed| timed.iter().map(|it| it.repeat).collect()).collect();
    let least = sweeps_per_second(&repeats[0]).estimate;
    Ok(counts.iter().zip(repeats).map(|(&threads, repeats)| scaling_of(threads, repeats, least)).collect())
}
