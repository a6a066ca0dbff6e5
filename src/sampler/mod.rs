//! Ways of moving a chain. Samplers know conditionals and densities, never exact answers.

mod assignment;
mod chain;
mod coordinates;
mod formula;
mod gibbs;
mod group;
mod hmc;
mod kernel;
mod linear;
mod pair;
mod pairing;
mod panel;
mod random_walk;
mod scan;
mod settings;
mod tuning;

pub(crate) use chain::OneByOne;
pub use chain::{Chain, Sampler, Step, chain_from_fn};
pub(crate) use kernel::Kernel;
pub use kernel::{Failure, Start};
pub(crate) use pairing::{geometric_decay, kernel};
pub(crate) use scan::Scan;
pub(crate) use settings::{Kind, SamplerSettings};
