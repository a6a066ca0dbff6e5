//! Ways of moving a chain. Samplers know conditionals and densities, never exact answers.

mod assignment;
mod conditional;
mod formula;
mod gibbs;
mod kernel;
mod linear;
mod metropolis;
mod panel;
mod random_walk;
mod rejection;
mod scan;
mod settings;
mod slice;
mod update;

pub(crate) use conditional::{
    Beta, Conditional, Gamma, GammaShape, HalfCauchyPrecision, LogGamma, Normal, log_gamma_spread,
};
pub(crate) use gibbs::{Conditionals, gibbs, gibbs_with_fixed_blocks};
pub use kernel::{Effort, Sampler};
pub(crate) use kernel::{Group, Kernel, OneByOne};
pub(crate) use linear::LinearGibbs;
pub(crate) use random_walk::random_walk;
pub(crate) use settings::{Kind, SamplerSettings, Scan, Update};
pub(crate) use update::{Updater, add_effort};
