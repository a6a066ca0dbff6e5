//! The result of a bench, as `record.json` holds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::record::{Kind, Provenance};
use crate::system::workers::Simd;
use crate::verdict::{Status, Verdict};

/// The timings of one or more configs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BenchRecord {
    /// The version of this format.
    pub format: u32,
    /// Always [`Kind::Bench`].
    pub kind: Kind,
    /// The name of the first config.
    pub name: String,
    /// The worst status of any config.
    pub status: Status,
    /// The slowdown that is allowed, in percent.
    pub threshold: f64,
    /// The coverage of every interval, however long the measuring went on.
    pub confidence: f64,
    /// The threads that were used.
    pub threads: usize,
    /// The SIMD level that was used.
    pub simd: Simd,
    /// One for each config.
    pub benchmarks: Vec<Benchmark>,
    /// Where it was measured.
    pub machine: Machine,
    /// The build that did the measuring.
    pub provenance: Provenance,
}

/// What tells one machine from another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Machine {
    /// The processor.
    pub cpu: String,
    /// The cores that this process may use.
    pub cores: usize,
    /// The memory, in GiB.
    pub memory_gib: u64,
    /// The operating system and the architecture.
    pub system: String,
    /// A hash of the host's name.
    pub host: String,
}

/// The timings of one config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Benchmark {
    /// The config's name.
    pub name: String,
    /// The worse of the candidate's verdict and the comparison.
    pub status: Status,
    /// Why it has that status, in sentences.
    pub reasons: Vec<String>,
    /// Sentences that help to read the numbers.
    pub notes: Vec<String>,
    /// The sampler under test.
    pub candidate: Measurement,
    /// What it was compared with.
    pub baseline: Option<Measurement>,
    /// How they compare, unless there is no baseline or it is not comparable.
    pub comparison: Option<Comparison>,
    /// The candidate's speed at each number of threads.
    pub scaling: Vec<Scaling>,
    /// The seconds that a fixed piece of arithmetic took meanwhile, which show how busy the machine was.
    pub yardstick_seconds: f64,
    /// How long all this took.
    pub seconds: f64,
    /// The config, with every default filled in.
    pub config: serde_json::Value,
    /// The SHA-256 of each data file.
    pub data: BTreeMap<String, String>,
}

/// An estimate and its interval. Too few repeats give no interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interval {
    /// The estimate.
    pub estimate: f64,
    /// The lower end.
    pub low: Option<f64>,
    /// The upper end.
    pub high: Option<f64>,
}

/// The speed of one sampler on one config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The build or the command line, for people. It is never run from here.
    pub sampler: String,
    /// The sweeps of all chains, burn-in included, in a second of sampling.
    pub sweeps_per_second: Interval,
    /// The true ESS of the slowest variable's mean, in a second of sampling.
    pub ess_per_second: Interval,
    /// The time that a process takes apart from sampling.
    pub startup_seconds: Interval,
    /// The true ESS of a run of the config.
    pub ess: Interval,
    /// Where that comes from.
    pub ess_basis: EssBasis,
    /// The slowest variable.
    pub variable: String,
    /// The sweeps of a run of the config.
    pub sweeps: f64,
    /// Whether the draws are right.
    pub verdict: Verdict,
    /// The raw timings, in order. Those of a paired baseline have the same seeds.
    pub repeats: Vec<Repeat>,
}

/// Where a true ESS comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EssBasis {
    /// Theory.
    Exact,
    /// The errors of the repeats' means.
    Realised,
}

/// One raw timing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repeat {
    /// The seed of its chains.
    pub seed: u64,
    /// The sweeps that were timed.
    pub sweeps: f64,
    /// The time that they took.
    pub seconds: f64,
    /// The time that the process took apart from sampling.
    pub startup_seconds: f64,
    /// The draws for each effective one, if the ESS is realised.
    pub autocorrelation_time: Option<f64>,
}

/// A candidate against its baseline. A slowdown is the extra time for an effective draw, in percent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Pass if the slowdown is within the threshold, and fail if it is beyond it.
    pub status: Status,
    /// The slowdown of sampling.
    pub slowdown: Interval,
    /// The slowdown of a whole run, start-up included.
    pub slowdown_with_startup: Interval,
    /// The slowdown in each pair of repeats; none against a stored record.
    pub pairs: Vec<f64>,
}

/// The speed at one number of threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scaling {
    /// The threads.
    pub threads: usize,
    /// The sweeps of all chains in a second.
    pub sweeps_per_second: Interval,
    /// The speed over that at the fewest threads.
    pub speedup: f64,
    /// The raw timings.
    pub repeats: Vec<Repeat>,
}
