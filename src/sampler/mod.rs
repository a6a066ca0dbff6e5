//! Ways of moving a chain. Samplers know conditionals and densities, never exact answers.

mod kernel;
mod scan;
mod settings;

pub use kernel::{Effort, Sampler};
pub(crate) use kernel::{Group, Kernel, OneByOne};
pub(crate) use settings::{Kind, SamplerSettings, Scan, Update};
