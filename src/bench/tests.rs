//! The gate's error rates, on a made-up machine with a made-up clock.

use rand::RngExt;
use rand_distr::ChiSquared;

use super::gate::{Gate, alternate, summarize};
use super::interval::{ALPHA, FEWEST};
use super::judge::Assessment;
use super::record::{Comparison, Measurement, Repeat};
use super::timer::{Timed, Timer};
use super::workload::{Pace, Size, Workload};
use crate::error::Result;
use crate::experiment::{DrawSource, Experiment};
use crate::random::{ChainRng, Purpose, normal, stream, uniform};
use crate::verdict::Status;

const GATE: Gate = Gate { threshold: 5.0, counts_startup: true };
const TRIALS: usize = 200;
const BUDGET: f64 = 6.0;

#[derive(Clone, Copy)]
struct Pretender {
    /// For a million sweeps.
    seconds: f64,
    startup: f64,
    autocorrelation_time: f64,
    /// The batches behind each realised ESS, unless it is exact.
    batches: Option<f64>,
}

const USUAL: Pretender =
    Pretender { seconds: 0.04, startup: 0.005, autocorrelation_time: 4.0, batches: None };

struct Fake {
    samplers: [Pretender; 2],
    /// The sd of the logarithm of a timing.
    jitter: f64,
    now: f64,
    order: Vec<usize>,
    rng: ChainRng,
}

impl Fake {
    /// The machine drifts, favours whichever goes second, and is now and then several times as slow.
    fn repeat(&mut self, sampler: usize, seed: u64) -> Result<(Timed, f64)> {
        let Pretender { seconds, startup, autocorrelation_time, batches } = self.samplers[sampler];
        let rng = &mut self.rng;
        let stall = if uniform(rng) < 0.15 { 1.0 + 4.0 * uniform(rng) } else { 1.0 };
        let place = if self.order.len().is_multiple_of(2) { 1.03 } else { 1.0 };
        let factor = (1.0 + 0.3 * libm::sin(self.now)) * stall * place * libm::exp(self.jitter * normal(rng));
        let realise =
            |batches| autocorrelation_time * rng.sample(ChiSquared::new(batches).unwrap()) / batches;
        let autocorrelation_time = batches.map(realise);
        self.now += (seconds + startup) * factor;
        self.order.push(sampler);
        let (seconds, startup_seconds) = (seconds * factor, startup * factor);
        let repeat = Repeat { seed, sweeps: 1e6, seconds, startup_seconds, autocorrelation_time };
        Ok((Timed { repeat, times: Vec::new() }, self.now))
    }
}

/// A repeat of a million sweeps, with these realised times.
fn steady(seconds: f64, times: &[f64]) -> Timed {
    let repeat = Repeat { seed: 0, sweeps: 1e6, seconds, startup_seconds: 0.0, autocorrelation_time: None };
    Timed { repeat, times: times.into() }
}

fn judged(sampler: Pretender) -> Assessment {
    let verdict = r#"{"status": "pass", "reasons": [], "alpha": 0.001, "tolerance": 0.1,
        "tested_dependence": true, "tested_transitions": true}"#;
    Assessment {
        verdict: serde_json::from_str(verdict).unwrap(),
        size: Size { chains: 100, burn_in: 2000, draws: 8000, thin: 1 },
        pace: Pace { best: 1.0, typical: 1.0, program_seconds: None },
        variable: 0,
        name: "x".into(),
        suspects: vec![(0, "x".into()), (1, "y".into())],
        autocorrelation_time: sampler.autocorrelation_time,
        is_exact: sampler.batches.is_none(),
        note: None,
    }
}

fn measurement(sampler: Pretender, repeats: &[Timed]) -> Measurement {
    summarize("", &judged(sampler), repeats)
}

fn fake(samplers: [Pretender; 2], jitter: f64, trial: usize) -> Fake {
    Fake { samplers, jitter, now: 0.0, order: Vec::new(), rng: stream(8, trial, Purpose::Step) }
}

fn trial(gate: Gate, samplers: [Pretender; 2], jitter: f64, trial: usize) -> Comparison {
    let compare = |repeats: &[Vec<Timed>]| {
        gate.paired(&measurement(samplers[0], &repeats[0]), &measurement(samplers[1], &repeats[1]))
    };
    let is_clear = |repeats: &[Vec<Timed>], _| compare(repeats).status != Status::Inconclusive;
    let mut rig = fake(samplers, jitter, trial);
    compare(&alternate(|k, seed| rig.repeat(k, seed), 2, trial as u64, 0.0..BUDGET, is_clear).unwrap())
}

/// The share of trials with this status.
fn share(status: Status, samplers: [Pretender; 2], jitter: f64) -> f64 {
    (0..TRIALS).filter(|&k| trial(GATE, samplers, jitter, k).status == status).count() as f64 / TRIALS as f64
}

/// The most that a rate of `ALPHA` gives in these trials, to three standard errors.
fn rare() -> f64 {
    ALPHA + 3.0 * (ALPHA / TRIALS as f64).sqrt()
}

#[test]
fn a_sampler_passes_against_itself() {
    assert!(share(Status::Fail, [USUAL; 2], 0.01) <= 0.01);
    assert!(share(Status::Pass, [USUAL; 2], 0.01) >= 0.8);
}

#[test]
fn looking_after_every_pair_keeps_the_error_rate_at_the_threshold() {
    let at_threshold = [Pretender { seconds: 1.05 * USUAL.seconds, ..USUAL }, USUAL];
    assert!(share(Status::Fail, at_threshold, 0.05) <= rare());
    assert!(share(Status::Pass, at_threshold, 0.05) <= rare());
}

#[test]
fn fifteen_percent_slower_is_caught() {
    assert!(share(Status::Fail, [Pretender { seconds: 1.15 * USUAL.seconds, ..USUAL }, USUAL], 0.02) >= 0.95);
}

#[test]
fn faster_sweeps_with_half_the_ess_are_a_regression() {
    for batches in [None, Some(64.0)] {
        let hasty = Pretender { seconds: USUAL.seconds / 1.2, autocorrelation_time: 8.0, batches, ..USUAL };
        assert!(share(Status::Fail, [hasty, Pretender { batches, ..USUAL }], 0.02) >= 0.95);
    }
}

#[test]
fn the_noise_of_a_realised_ess_is_counted() {
    let noisy = Pretender { batches: Some(4.0), ..USUAL };
    assert!(share(Status::Fail, [noisy; 2], 0.01) <= rare());
    let misses = (0..TRIALS).filter(|&k| {
        let mut rig = fake([noisy; 2], 0.01, k);
        let repeats = alternate(|k, seed| rig.repeat(k, seed), 1, 1, 0.0..2.0, |_, _| false).unwrap();
        let ess = measurement(noisy, &repeats[0]).ess;
        !(ess.low.unwrap()..ess.high.unwrap()).contains(&(800_000.0 / 4.0))
    });
    assert!(misses.count() as f64 <= rare() * TRIALS as f64);
}

#[test]
fn too_much_noise_is_inconclusive() {
    assert!(share(Status::Inconclusive, [USUAL; 2], 0.8) >= 0.9);
}

#[test]
fn a_slower_start_counts_unless_it_is_ignored() {
    let samplers = [Pretender { startup: 0.03, ..USUAL }, USUAL];
    assert_eq!(trial(GATE, samplers, 0.01, 0).status, Status::Fail);
    assert_eq!(
        trial(Gate { threshold: 20.0, counts_startup: false }, samplers, 0.01, 0).status,
        Status::Pass
    );
}

#[test]
fn pairs_share_a_seed_come_in_either_order_and_keep_to_the_budget() {
    let mut rig = fake([USUAL; 2], 0.0, 0);
    let repeats = alternate(|k, seed| rig.repeat(k, seed), 2, 1, 0.0..50.0, |_, _| false).unwrap();
    let seeds = |side: usize| repeats[side].iter().map(|it| it.repeat.seed).collect::<Vec<_>>();
    let pairs = seeds(0).len() as f64;
    assert_eq!(seeds(0), seeds(1));
    assert_eq!(std::collections::HashSet::<u64>::from_iter(seeds(0)).len() as f64, pairs);
    let baseline_first = rig.order.iter().step_by(2).sum::<usize>() as f64;
    assert!((baseline_first - pairs / 2.0).abs() < 4.0 * pairs.sqrt() / 2.0);
    assert!((49.5..50.5).contains(&rig.now), "{}", rig.now);
}

#[test]
fn a_stored_record_cannot_blame_the_sampler_for_a_slower_machine() {
    let steady = |seconds: f64| measurement(USUAL, &vec![steady(seconds, &[]); FEWEST]);
    let compare = |seconds, drift| GATE.stored(&steady(seconds), &steady(1.0), drift);
    assert!((compare(1.3, 1.0).slowdown.estimate - 30.0).abs() < 1e-9);
    assert_eq!(
        [(1.3, 1.0), (1.3, 1.3), (1.0, 1.0), (1.0, 0.8)]
            .map(|(seconds, drift)| compare(seconds, drift).status),
        [Status::Fail, Status::Inconclusive, Status::Pass, Status::Inconclusive]
    );
    // A million sweeps a second, of which 80% are kept, and one in four of those counts.
    assert!((steady(1.0).ess_per_second.estimate - 200_000.0).abs() < 1e-6);
}

#[test]
fn equal_samplers_pass_though_their_judged_runs_blame_different_variables() {
    let times = [4.0, 4.6];
    let [candidate, baseline] = [1, 0].map(|variable| {
        let mut timed = steady(1.0, &times);
        timed.repeat.autocorrelation_time = Some(times[variable]);
        summarize("", &Assessment { variable, ..judged(USUAL) }, &vec![timed; FEWEST])
    });
    assert_eq!(GATE.paired(&candidate, &baseline).status, Status::Pass);
    assert!(baseline.variable == "y" && (baseline.ess.estimate * 4.6 / 800_000.0 - 1.0).abs() < 1e-12);
}

/// Gibbs on two variables with correlation 0.8 is AR(1) with coefficient 0.64, so its time is 1.64 / 0.36.
/// The second is narrow and far from 0, where plain sums would lose it.
#[test]
fn a_realised_autocorrelation_time_agrees_with_theory() {
    let experiment = Experiment::parse(
        "model = { kind = 'gaussian', mean = [3, -1e12], sd = [2, 2e-3], correlation = 0.8 }",
    )
    .unwrap();
    let (size, pace) = (
        Size { chains: 64, burn_in: 50, draws: 8000, thin: 1 },
        Pace { best: 1e6, typical: 2e7, program_seconds: None },
    );
    let (timer, plan) = (
        Timer::new(&experiment, DrawSource::default()).unwrap(),
        Workload::timing(size, pace).realising(size, pace, 1, 4.5),
    );
    let times = Vec::from_iter((0..16).map(|seed| timer.repeat(plan, seed).unwrap().times[1]));
    let mean = times.iter().sum::<f64>() / 16.0;
    let error = (times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / (15.0 * 16.0)).sqrt();
    assert!(error < 0.2 && (mean - 1.64 / 0.36).abs() < 4.0 * error, "{mean} with standard error {error}");
}
