//! From repeats to speeds, and from two samplers' speeds to a decision.

use std::ops::Range;

use libm::{exp, expm1, log};

use super::interval::{ALPHA, radius};
use super::judge::Assessment;
use super::record::{Comparison, EssBasis, Interval, Measurement, Repeat};
use super::timer::Timed;
use crate::error::Result;
use crate::random::mix;
use crate::verdict::Status;

/// The coverage of every interval.
pub(super) const CONFIDENCE: f64 = 1.0 - ALPHA;

/// Seconds added to both whole runs, so that the jitter of starting a process cannot decide a tiny one.
const SLACK: f64 = 0.05;

/// Times each sampler once a round, in random order and with the round's own seed, until `is_enough`
/// says so of the repeats and the time, or until another round would end after the deadline.
///
/// Times are the seconds of the budget that are spent. `repeat` takes a sampler and a seed, and gives the time too.
pub(super) fn alternate(
    mut repeat: impl FnMut(usize, u64) -> Result<(Timed, f64)>,
    samplers: usize,
    seed: u64,
    Range { start, end: deadline }: Range<f64>,
    is_enough: impl Fn(&[Vec<Timed>], f64) -> bool,
) -> Result<Vec<Vec<Timed>>> {
    let (mut repeats, mut now) = (vec![Vec::new(); samplers], start);
    for round in 1_u64.. {
        let word = mix(mix(seed) ^ round);
        let mut order = Vec::from_iter(0..samplers);
        order.sort_by_key(|&sampler| mix(word ^ sampler as u64));
        for sampler in order {
            // Every reader of JSON keeps 53 bits.
            let (timed, time) = repeat(sampler, word >> 11)?;
            repeats[sampler].push(timed);
            now = time;
        }
        if now + (now - start) / round as f64 > deadline || is_enough(&repeats, now) {
            break;
        }
    }
    Ok(repeats)
}

pub(super) fn sweeps_per_second(repeats: &[Repeat]) -> Interval {
    Interval::median(repeats.iter().map(|repeat| repeat.sweeps / repeat.seconds))
}

/// The mean of the realised autocorrelation times, and each one's relative error: 0 if the ESS is exact.
fn mixing(repeats: &[Repeat]) -> (Option<f64>, Vec<f64>) {
    let times = || repeats.iter().map(|repeat| repeat.autocorrelation_time);
    let mean = times().sum::<Option<f64>>().map(|sum| sum / repeats.len() as f64);
    (mean, times().map(|time| time.zip(mean).map_or(0.0, |(time, mean)| time / mean - 1.0)).collect())
}

/// The variable that the repeats show to be the slowest, and the repeats with its autocorrelation times.
///
/// The judged run is too short to choose: were it to name a different variable for each of two equal
/// samplers, the gap between the variables would pass for a slowdown.
fn slowest(judged: &Assessment, timed: &[Timed]) -> (String, Vec<Repeat>) {
    let total = |variable: usize| timed.iter().map(|it| it.times.get(variable)).sum::<Option<f64>>();
    let totals = judged.suspects.iter().filter_map(|suspect| Some((suspect, total(suspect.0)?)));
    match totals.max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some(((variable, name), _)) => {
            let repeat = |it: &Timed| Repeat { autocorrelation_time: Some(it.times[*variable]), ..it.repeat };
            (name.clone(), timed.iter().map(repeat).collect())
        }
        None => (judged.name.clone(), timed.iter().map(|it| it.repeat).collect()),
    }
}

pub(super) fn summarize(sampler: &str, judged: &Assessment, timed: &[Timed]) -> Measurement {
    let (variable, repeats) = slowest(judged, timed);
    let (realised, errors) = mixing(&repeats);
    let noise = realised.map_or(Some(0.0), |_| radius(errors.into_iter()));
    let ess = judged.size.kept() / realised.unwrap_or(judged.autocorrelation_time);
    let (speed, sweeps) = (sweeps_per_second(&repeats), judged.size.sweeps());
    let blurred = |value: Interval| {
        value.map(|end| log(end / value.estimate)).blurred(noise).map(|step| value.estimate * exp(step))
    };
    Measurement {
        sampler: sampler.into(),
        sweeps_per_second: speed,
        ess_per_second: blurred(speed.map(|speed| speed * ess / sweeps)),
        startup_seconds: Interval::median(repeats.iter().map(|repeat| repeat.startup_seconds)),
        ess: blurred(Interval { estimate: ess, low: Some(ess), high: Some(ess) }),
        ess_basis: if realised.is_some() { EssBasis::Realised } else { EssBasis::Exact },
        variable,
        sweeps,
        verdict: judged.verdict.clone(),
        repeats,
    }
}

/// What counts as too slow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gate {
    /// In percent.
    pub threshold: f64,
    pub counts_startup: bool,
}

impl Gate {
    /// Compares repeats that were made in pairs.
    pub fn paired(self, candidate: &Measurement, baseline: &Measurement) -> Comparison {
        let sampling = |of: &Measurement, repeat: &Repeat| {
            repeat.seconds / repeat.sweeps * of.sweeps * baseline.ess.estimate / of.ess.estimate
        };
        let ratios = |time: &dyn Fn(&Measurement, &Repeat) -> f64| -> Vec<f64> {
            let pairs = candidate.repeats.iter().zip(&baseline.repeats);
            pairs.map(|(new, old)| log(time(candidate, new) / time(baseline, old))).collect()
        };
        // The two share their seeds, so the errors cancel as far as the draws are alike.
        let ((_, new), (_, old)) = (mixing(&candidate.repeats), mixing(&baseline.repeats));
        let noise = radius(new.iter().zip(old).map(|(new, old)| new - old));
        let slowdown = |ratios| Interval::median(ratios).blurred(noise).map(percent);
        let pairs = ratios(&sampling);
        let whole = ratios(&|of, repeat| sampling(of, repeat) + repeat.startup_seconds + SLACK);
        self.decide(slowdown(pairs.clone()), slowdown(whole), pairs.into_iter().map(percent).collect())
    }

    /// Compares with an earlier measurement, since when the machine has become `drift` times as slow.
    ///
    /// Nothing cancels, so each end takes the least favourable ends of both, and all of the drift.
    pub fn stored(self, candidate: &Measurement, baseline: &Measurement, drift: f64) -> Comparison {
        let slowdown = |startup_share: f64| {
            let time =
                |speed: f64, startup: f64| baseline.ess.estimate / speed + startup_share * (startup + SLACK);
            let usual = |of: &Measurement| time(of.ess_per_second.estimate, of.startup_seconds.estimate);
            let least = |of: &Measurement| Some(time(of.ess_per_second.high?, of.startup_seconds.low?));
            let most = |of: &Measurement| Some(time(of.ess_per_second.low?, of.startup_seconds.high?));
            let ratio = Interval {
                estimate: usual(candidate) / usual(baseline),
                low: least(candidate).zip(most(baseline)).map(|(new, old)| new / old / drift.max(1.0)),
                high: most(candidate).zip(least(baseline)).map(|(new, old)| new / old / drift.min(1.0)),
            };
            ratio.map(log).map(percent)
        };
        self.decide(slowdown(0.0), slowdown(1.0), Vec::new())
    }

    fn decide(self, slowdown: Interval, slowdown_with_startup: Interval, pairs: Vec<f64>) -> Comparison {
        let whole = if self.counts_startup { slowdown_with_startup } else { slowdown };
        let is_within = slowdown.high.is_some_and(|high| high.max(whole.estimate) <= self.threshold);
        let is_beyond = |slowdown: Interval| slowdown.low.is_some_and(|low| low > self.threshold);
        let status = match is_within {
            _ if is_beyond(slowdown) || is_beyond(whole) => Status::Fail,
            true => Status::Pass,
            false => Status::Inconclusive,
        };
        Comparison { status, slowdown, slowdown_with_startup, pairs }
    }
}

fn percent(log_ratio: f64) -> f64 {
    100.0 * expm1(log_ratio)
}
