//! Throughput, and a regression gate against a baseline.

mod record;

pub use record::{
    BenchRecord, Benchmark, Comparison, EssBasis, Interval, Machine, Measurement, Repeat, Scaling,
};
