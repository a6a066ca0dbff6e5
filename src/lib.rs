//! Runs many seeded MCMC chains, sets each estimate beside its exact value, and says whether the
//! sampler is right.
//!
//! An [`Experiment`] is a posterior with exact answers and a way to run chains on it. To test a
//! sampler of your own, give it a closure that makes one sweep:
//!
//! ```
//! use gibbsbench::{ChainRng, Experiment};
//! use rand::RngExt;
//! use rand_distr::StandardNormal;
//!
//! let experiment = Experiment::parse("model = { kind = 'gaussian', correlation = 0.8 }")?;
//! let run = experiment.run_sampler(|x: &mut [f64], rng: &mut ChainRng| {
//!     x[0] = 0.8 * x[1] + 0.6 * rng.sample::<f64, _>(StandardNormal);
//!     x[1] = 0.8 * x[0] + 0.6 * rng.sample::<f64, _>(StandardNormal);
//! })?;
//! run.assert_pass();
//! # Ok::<(), gibbsbench::Error>(())
//! ```
//!
//! For R-hat and ESS alone, see [`diagnostics`]; to bring your own model, [`Target`]; for a sampler with
//! a state of its own, [`Sampler`].
//!
//! With `default-features = false` there is no command line, report, JUnit XML or binary file format.

pub mod bench;
mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod conditional;
mod config;
pub mod diagnostics;
mod draws;
mod driver;
mod error;
mod experiment;
pub mod export;
pub mod folder;
pub mod formats;
mod lanes;
mod model;
mod numeric;
mod random;
pub mod record;
#[cfg(feature = "report")]
pub mod report;
pub mod reproduce;
mod sampler;
pub mod study;
mod system;
mod target;
mod text;
mod theory;
mod verdict;

pub use check::{Check, OwnModel, Replicate};
pub use config::Config;
pub use draws::Draws;
pub use driver::{Program, Progress};
pub use error::{Error, Remedy, Result};
pub use experiment::{Batch, Diagnosis, DrawSource, Experiment, Reference, Run};
pub use random::ChainRng;
pub use sampler::{Chain, Failure, Sampler, Start, Step, chain_from_fn};
pub use system::cancel::Cancel;
pub use system::interrupt::clean_up_and_exit;
pub use system::workers::{Simd, Workers};
pub use target::{Posterior, Space, Support, Target, Unconstrained, Walk};
pub use verdict::{Cause, Detectable, Status, Verdict};

/// Runs the Rust in the manual as tests.
#[cfg(all(doctest, feature = "formats"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/testing.md")]
#[doc = include_str!("../docs/check.md")]
#[doc = include_str!("../docs/diagnostics.md")]
#[doc = include_str!("../docs/formats.md")]
struct Manual;
