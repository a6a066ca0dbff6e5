//! Throughput, and a regression gate against a baseline.

mod files;
mod gate;
mod interval;
mod judge;
mod machine;
mod measure;
mod plan;
mod record;
mod stored;
mod subject;
#[cfg(test)]
mod tests;
mod text;
mod timer;

#[doc(hidden)]
pub use measure::{Baseline, Bench};
pub use record::{
    BenchRecord, Benchmark, Comparison, EssBasis, Interval, Machine, Measurement, Repeat, Scaling,
};
#[doc(hidden)]
pub use subject::answer;
