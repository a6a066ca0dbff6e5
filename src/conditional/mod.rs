//! Conditional distributions, and the ways to update a variable from one.
//!
//! A [`Target`](crate::Target) that gives its [`Conditionals`] can be sampled by Gibbs, with any scan and
//! any [`Update`]. This is the bivariate normal with correlation 0.8:
//!
//! ```
//! use gibbsbench::ChainRng;
//! use gibbsbench::conditional::{Conditionals, Normal, Updater};
//!
//! #[derive(Clone)]
//! struct Ridge;
//!
//! impl Conditionals for Ridge {
//!     fn blocks(&self) -> usize {
//!         2
//!     }
//!
//!     fn update(&mut self, i: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
//!         x[i] = updater.update(i, &Normal { mean: 0.8 * x[1 - i], sd: 0.6 }, x[i], rng);
//!     }
//! }
//! ```

mod effort;
mod forms;
pub(crate) mod metropolis;
mod own;
mod rejection;
mod slice;
mod sweep;
mod updates;

use std::any::Any;

use dyn_clone::DynClone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use effort::Effort;
pub(crate) use effort::{Counter, add_effort};
pub use forms::{Beta, Gamma, Normal};
pub(crate) use forms::{Form, LogGamma, log_gamma_spread};
pub use own::{Conditional, Updater};
pub(crate) use sweep::{BuiltInConditionals, InLanes, Sweep, Sweeps};
pub(crate) use updates::Updates;

use crate::error::Result;
use crate::random::ChainRng;

/// How Gibbs draws from a conditional.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Update {
    /// From its standard form.
    #[default]
    Direct,
    /// By adaptive rejection, for a log-concave conditional.
    Rejection,
    /// By slice sampling.
    Slice,
    /// By one random-walk Metropolis step.
    Metropolis,
}

impl Update {
    /// Whether it makes an exact draw from the conditional, whatever the current value.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Direct | Self::Rejection)
    }
}

crate::text::display_as_serialized!(Update);

/// A target's conditionals. Each chain gets its own clone, which may hold scratch space.
pub trait Conditionals: Any + DynClone + Send + Sync {
    /// The number of blocks that a scan chooses from.
    fn blocks(&self) -> usize;

    /// Updates one block of `x`, handing each of its conditionals to `updater`.
    fn update(&mut self, block: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng);

    /// Updates these blocks in turn. It is here so that a whole sweep is compiled as one loop.
    fn sweep(&mut self, blocks: &[usize], x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        blocks.iter().for_each(|&block| self.update(block, x, updater, rng));
    }

    /// Why this kind of update cannot work, if it cannot.
    fn objection(&self, _update: Update) -> Option<String> {
        None
    }

    /// The conditionals of these blocks of variables, counted from 0, if the blocks can be chosen.
    ///
    /// # Errors
    /// If others can be, but not these.
    fn in_blocks(&self, _blocks: &[Vec<usize>]) -> Result<Option<Box<dyn Conditionals>>> {
        Ok(None)
    }

    /// Where exact updates of `blocks`, in that order, give autocorrelations of `r^k` after `k` sweeps:
    /// each variable's `r`, or `None` for a variable that has no such form.
    fn geometric_decay(&self, _blocks: &[usize]) -> Option<Vec<Option<f64>>> {
        None
    }
}
