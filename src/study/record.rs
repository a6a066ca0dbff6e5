//! The result of a study, as `record.json` holds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::{Kind, Provenance, Source};

/// The result of a study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StudyRecord {
    /// The version of this format.
    pub format: u32,
    /// Always [`Kind::Study`].
    pub kind: Kind,
    /// The name of the config.
    pub name: String,
    /// The sampler.
    pub source: Source,
    /// Whether the study has finished. Until then the cells have no rows.
    pub complete: bool,
    /// The runs of each cell.
    pub replicates: usize,
    /// The keys that vary, slowest first. With none, there is one cell.
    pub grid: Vec<Axis>,
    /// Each combination of their values.
    pub cells: Vec<CellRecord>,
    /// The config, `[study]` included.
    pub config: Value,
    /// The build, the machine and the data.
    pub provenance: Provenance,
}

/// A key that varies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Axis {
    /// The dotted key.
    pub key: String,
    /// Its values, in the config's order.
    pub values: Vec<Value>,
    /// Keys with the same number here vary together, so that their values pair up in order.
    pub group: usize,
}

/// One combination of the grid's values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CellRecord {
    /// The value of each key of [`StudyRecord::grid`].
    pub values: Vec<Value>,
    /// Replicate `r`, counted from 1, has this seed plus `r`.
    pub seed: u64,
    /// The chains of each run.
    pub chains: usize,
    /// The draws that each chain keeps.
    pub draws: usize,
    /// A checksum of the digests of all its runs.
    pub digest: String,
    /// A row for each variable, from whole runs.
    pub rows: Vec<Row>,
    /// The same from the first draws only, by rising number of draws and then by variable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checkpoints: Vec<Row>,
}

/// What the replicates of a cell show about one variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// Its name.
    pub variable: String,
    /// The draws of each chain that were used.
    pub draws: usize,
    /// The exact values, for so many draws.
    pub exact: Truth,
    /// The measures that have a finite value.
    pub measures: BTreeMap<Measure, Measured>,
}

/// The exact values that estimates are measured against. `None` is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Truth {
    /// The posterior mean.
    pub mean: Option<f64>,
    /// The posterior standard deviation.
    pub sd: Option<f64>,
    /// The 5% quantile.
    pub q5: Option<f64>,
    /// The median.
    pub median: Option<f64>,
    /// The 95% quantile.
    pub q95: Option<f64>,
    /// The ESS of the mean.
    pub ess_mean: Option<f64>,
    /// The typical split R-hat of converged chains.
    pub rhat_basic: Option<f64>,
    /// One plus twice the sum of all autocorrelations.
    pub autocorrelation_time: Option<f64>,
}

/// A number from many replicates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// The estimate.
    pub value: f64,
    /// Its Monte Carlo standard error, which takes two replicates.
    pub mcse: Option<f64>,
}

/// What a study measures, in the order of the columns of `cells.csv`.
///
/// A run is inaccurate if its mean is more than 0.1 posterior sds from the exact one. That is the 95%
/// limit for an ESS of 400, and so the accuracy that the usual thresholds stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// The share of runs whose verdict is a pass. A verdict is about all variables together.
    PassRate,
    /// The share that fail.
    FailRate,
    /// The share that are inconclusive.
    InconclusiveRate,
    /// The average error of the mean.
    MeanBias,
    /// The root mean square error of the mean.
    MeanRmse,
    /// The average error of the sd.
    SdBias,
    /// The root mean square error of the sd.
    SdRmse,
    /// The average error of the 5% quantile.
    Q5Bias,
    /// The root mean square error of the 5% quantile.
    Q5Rmse,
    /// The average error of the median.
    MedianBias,
    /// The root mean square error of the median.
    MedianRmse,
    /// The average error of the 95% quantile.
    Q95Bias,
    /// The root mean square error of the 95% quantile.
    Q95Rmse,
    /// The share of intervals of 1.96 MCSEs about the mean that hold the exact mean; 0.95 if honest.
    MeanCoverage,
    /// The same for the sd.
    SdCoverage,
    /// The average estimated ESS of the mean.
    EssMean,
    /// The average bulk ESS.
    EssBulk,
    /// The average tail ESS.
    EssTail,
    /// The average estimated ESS of the mean over the exact one.
    EssRatio,
    /// The posterior variance over the mean square error of the mean: the true ESS, for any sampler.
    RealisedEss,
    /// The average R-hat: rank-normalised, or basic if the draws are not stored.
    RhatMean,
    /// The 5% quantile of R-hat.
    RhatQ5,
    /// The median of R-hat.
    RhatMedian,
    /// The 95% quantile of R-hat.
    RhatQ95,
    /// The share of runs that are inaccurate.
    InaccurateRate,
    /// The share with R-hat above 1.01, or undefined.
    RhatAlarmRate,
    /// The share with that alarm that are accurate all the same, out of all runs.
    RhatFalseAlarmRate,
    /// The share without that alarm that are inaccurate, out of all runs.
    RhatMissRate,
    /// The share with bulk or tail ESS below 400, or no ESS at all.
    EssAlarmRate,
    /// The share with that alarm that are accurate all the same, out of all runs.
    EssFalseAlarmRate,
    /// The share without that alarm that are inaccurate, out of all runs.
    EssMissRate,
    /// The share with either alarm that are accurate, out of all runs.
    FalseAlarmRate,
    /// The share with neither alarm that are inaccurate, out of all runs.
    MissRate,
    /// The share with nested R-hat above its threshold, if there are superchains.
    NestedAlarmRate,
    /// The share in which the mean, R-hat or the ESS is undefined. Averages leave undefined values out.
    UndefinedRate,
    /// The average estimated ESS of the mean over the time for sampling, burn-in included.
    EssPerSecond,
}

impl Measure {
    /// Every measure, in order.
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        Self::PassRate, Self::FailRate, Self::InconclusiveRate, Self::MeanBias,
        Self::MeanRmse, Self::SdBias, Self::SdRmse, Self::Q5Bias,
        Self::Q5Rmse, Self::MedianBias, Self::MedianRmse, Self::Q95Bias,
        Self::Q95Rmse, Self::MeanCoverage, Self::SdCoverage, Self::EssMean,
        Self::EssBulk, Self::EssTail, Self::EssRatio, Self::RealisedEss,
        Self::RhatMean, Self::RhatQ5, Self::RhatMedian, Self::RhatQ95,
        Self::InaccurateRate, Self::RhatAlarmRate, Self::RhatFalseAlarmRate, Self::RhatMissRate,
        Self::EssAlarmRate, Self::EssFalseAlarmRate, Self::EssMissRate, Self::FalseAlarmRate,
        Self::MissRate, Self::NestedAlarmRate, Self::UndefinedRate, Self::EssPerSecond,
    ];
}

crate::text::display_as_serialized!(Measure);

impl CellRecord {
    /// The row with the least estimated ESS.
    pub fn slowest(&self) -> Option<&Row> {
        self.rows.iter().min_by(|a, b| a.ess().total_cmp(&b.ess()))
    }
}

impl Row {
    pub(crate) fn ess(&self) -> f64 {
        self.get(Measure::EssMean).map_or(0.0, |ess| ess.value)
    }

    /// One measure, if it has a finite value.
    pub fn get(&self, measure: Measure) -> Option<Measured> {
        self.measures.get(&measure).copied()
    }
}

/// A grid value as tables show it: text as it is, and anything else as JSON.
pub(crate) fn label(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
