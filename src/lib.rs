//! Runs many seeded MCMC chains and judges them against the exact posterior.

mod atomic;
pub mod diagnostics;
mod draws;
mod error;
pub mod formats;
mod interrupt;
mod memory;
mod model;
mod random;
mod sampler;
mod workers;

pub use atomic::write_file;
pub use draws::Draws;
pub use error::{Error, Result};
pub use interrupt::clean_up_and_exit;
pub use model::Posterior;
pub use random::ChainRng;
pub use sampler::{Effort, Sampler};
pub use workers::{Simd, Workers};
