//! From replicates to measures and their Monte Carlo standard errors, in fixed memory.
//!
//! The standard errors are those of Morris, White and Crowther (2019), "Using simulation studies to
//! evaluate statistical methods", with the delta method for functions of a mean square.

use super::record::{Measure, Measured, Row};
use super::replicate::{Stage, Statistics};
use crate::verdict::Status;

const RHAT_LIMIT: f64 = 1.01;
const ESS_LIMIT: f64 = 400.0;

/// The error of a mean, in posterior sds, that an ESS of 400 exceeds about one time in twenty.
const ACCURACY: f64 = 0.1;
const Z_95: f64 = 1.959_963_984_540_054;

/// How a measure comes from the average of its observations.
#[derive(Clone, Copy, Default)]
enum Averaging {
    #[default]
    Mean,
    Rate,
    Root,
    Reciprocal,
}

/// A sum, with Welford's sum of squared deviations.
#[derive(Clone, Copy, Default)]
struct Average {
    form: Averaging,
    count: f64,
    sum: f64,
    mean: f64,
    squares: f64,
}

impl Average {
    fn add(&mut self, form: Averaging, value: f64) {
        self.form = form;
        let deviation = value - self.mean;
        self.count += 1.0;
        self.sum += value;
        self.mean += deviation / self.count;
        self.squares += deviation * (value - self.mean);
    }

    fn estimate(&self) -> (f64, f64) {
        let mean = self.sum / self.count;
        let error = (self.squares / (self.count * (self.count - 1.0))).sqrt();
        match self.form {
            Averaging::Mean => (mean, error),
            Averaging::Rate if self.count < 2.0 => (mean, f64::NAN),
            Averaging::Rate => (mean, (mean * (1.0 - mean) / self.count).sqrt()),
            Averaging::Root => (mean.sqrt(), error / (2.0 * mean.sqrt())),
            Averaging::Reciprocal => (1.0 / mean, error / (mean * mean)),
        }
    }
}

/// The replicates so far of one variable at one stage.
pub(super) struct Tally {
    row: Row,
    /// In the order of [`Measure::ALL`].
    averages: [Average; Measure::ALL.len()],
    /// The first R-hats, for their quantiles. Replicates are independent, so these are a fair sample.
    rhats: Vec<f64>,
    most_rhats: usize,
}

impl Tally {
    pub fn new(row: Row, most_rhats: usize) -> Self {
        Self { row, averages: [Average::default(); Measure::ALL.len()], rhats: Vec::new(), most_rhats }
    }

    pub fn finish(mut self) -> Row {
        self.rhats.sort_by(f64::total_cmp);
        let quantiles = [(Measure::RhatQ5, 0.05), (Measure::RhatMedian, 0.5), (Measure::RhatQ95, 0.95)];
        let quantiles = quantiles.map(|(measure, p)| (measure, quantile(&self.rhats, p)));
        let averages = Measure::ALL.iter().copied().zip(self.averages.iter().map(Average::estimate));
        for (measure, (value, error)) in averages.chain(quantiles).filter(|(_, (value, _))| value.is_finite())
        {
            self.row.measures.insert(measure, Measured { value, mcse: error.is_finite().then_some(error) });
        }
        self.row
    }

    /// Adds one observation of each measure. NaN is none.
    pub fn add(&mut self, stage: &Stage, run: Statistics) {
        use Measure::*;
        let truth = &self.row.exact;
        let mut note = |measure: Measure, form, value: f64| {
            if !value.is_nan() {
                self.averages[measure as usize].add(form, value);
            }
        };
        let [mean, sd, q5, median, q95, rhat, rhat_basic, rhat_nested, nested_limit, ..] = run;
        let [.., ess_bulk, ess_tail, ess_mean, mcse_mean, mcse_sd] = run;
        // Without stored draws there are no ranks, and the basic statistic stands in.
        let rhat = if rhat.is_nan() { rhat_basic } else { rhat };
        let exact = |value: Option<f64>| value.unwrap_or(f64::NAN);
        let (mean_error, sd_error) = (mean - exact(truth.mean), sd - exact(truth.sd));
        for (bias, rmse, error) in [
            (MeanBias, MeanRmse, mean_error),
            (SdBias, SdRmse, sd_error),
            (Q5Bias, Q5Rmse, q5 - exact(truth.q5)),
            (MedianBias, MedianRmse, median - exact(truth.median)),
            (Q95Bias, Q95Rmse, q95 - exact(truth.q95)),
        ] {
            note(bias, Averaging::Mean, error);
            note(rmse, Averaging::Root, error * error);
        }
        let distance = mean_error.abs() / exact(truth.sd);
        note(RealisedEss, Averaging::Reciprocal, distance * distance);
        for (measure, value) in [
            (EssMean, ess_mean),
            (EssBulk, ess_bulk),
            (EssTail, ess_tail),
            (EssRatio, ess_mean / exact(truth.ess_mean)),
            (RhatMean, rhat),
            (EssPerSecond, ess_mean / stage.sampling_seconds),
        ] {
            note(measure, Averaging::Mean, value);
        }

        let exceeds = |value: f64, limit: f64| value.partial_cmp(&limit).map(|order| order.is_gt());
        let covers = |error: f64, mcse: f64| exceeds(error.abs(), Z_95 * mcse).map(|misses| !misses);
        let ess = if ess_bulk.is_nan() { ess_mean } else { ess_bulk.min(ess_tail) };
        let rhat_alarm = exceeds(rhat, RHAT_LIMIT).unwrap_or(true);
        let ess_alarm = exceeds(ESS_LIMIT, ess).unwrap_or(true);
        let inaccurate = truth.mean.and(truth.sd).map(|_| exceeds(distance, ACCURACY).unwrap_or(true));
        let false_alarm = |alarm: bool| inaccurate.map(|inaccurate| alarm && !inaccurate);
        let miss = |alarm: bool| inaccurate.map(|inaccurate| !alarm && inaccurate);
        for (measure, event) in [
            (PassRate, stage.status.map(|status| status == Status::Pass)),
            (FailRate, stage.status.map(|status| status == Status::Fail)),
            (InconclusiveRate, stage.status.map(|status| status == Status::Inconclusive)),
            (MeanCoverage, covers(mean_error, mcse_mean)),
            (SdCoverage, covers(sd_error, mcse_sd)),
            (InaccurateRate, inaccurate),
            (RhatAlarmRate, Some(rhat_alarm)),
            (RhatFalseAlarmRate, false_alarm(rhat_alarm)),
            (RhatMissRate, miss(rhat_alarm)),
            (EssAlarmRate, Some(ess_alarm)),
            (EssFalseAlarmRate, false_alarm(ess_alarm)),
            (EssMissRate, miss(ess_alarm)),
            (FalseAlarmRate, false_alarm(rhat_alarm || ess_alarm)),
            (MissRate, miss(rhat_alarm || ess_alarm)),
            (NestedAlarmRate, exceeds(rhat_nested, nested_limit)),
            (UndefinedRate, Some(mean.is_nan() || rhat.is_nan() || ess_mean.is_nan())),
        ] {
            note(measure, Averaging::Rate, event.map_or(f64::NAN, f64::from));
        }
        if self.rhats.len() < self.most_rhats && !rhat.is_nan() {
            self.rhats.push(rhat);
        }
    }
}

/// R's default quantile, and half the gap between the quantiles one binomial standard error either side.
fn quantile(sorted: &[f64], p: f64) -> (f64, f64) {
    let at = |p: f64| {
        let place = p.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
        let [low, high] = [place.floor(), place.ceil()].map(|i| *sorted.get(i as usize).unwrap_or(&f64::NAN));
        low + place.fract() * (high - low)
    };
    let spread = (p * (1.0 - p) / sorted.len() as f64).sqrt();
    (at(p), if sorted.len() > 1 { (at(p + spread) - at(p - spread)) / 2.0 } else { f64::NAN })
}
