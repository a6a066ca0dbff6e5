//! Throughput, and a regression gate against a baseline.
//!
//! ```
//! use gibbsbench::bench::Bench;
//! use gibbsbench::{ChainRng, DrawSource, Experiment, Status};
//! use rand::RngExt;
//!
//! let normal = |x: &mut [f64], rng: &mut ChainRng| x.fill_with(|| rng.sample(rand_distr::StandardNormal));
//! let mut bench = Bench::new(DrawSource::sampler(normal));
//! bench.budget = Some(std::time::Duration::from_millis(200));
//! let timed = bench.measure(&Experiment::parse("model = { kind = 'gaussian', correlation = 0 }")?)?;
//! assert!(timed.status != Status::Fail && timed.candidate.ess_per_second.estimate > 0.0);
//! # Ok::<(), gibbsbench::Error>(())
//! ```

mod contender;
mod files;
mod gate;
mod interval;
mod judge;
mod machine;
mod measure;
mod record;
#[cfg(test)]
mod tests;
mod text;
mod timer;
mod workload;

pub use contender::{Build, Contender, answer};
pub use measure::{Baseline, Bench};
pub use record::{
    BenchRecord, Benchmark, Comparison, EssBasis, Interval, Machine, Measurement, Repeat, Scaling,
};
