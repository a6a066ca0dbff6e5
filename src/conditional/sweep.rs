//! The conditionals of a built-in model, which are written once for one chain or many.

use std::sync::Arc;

use super::{Conditionals, Update, Updater, Updates};
use crate::error::Result;
use crate::lanes::{Real, compiled, for_every_width};
use crate::random::ChainRng;

/// [`Conditionals`], for a chain in each lane.
pub(crate) trait Sweep: Send + Sync + 'static {
    fn blocks(&self) -> usize;

    /// Mark it, and all that it calls, `#[inline(always)]`.
    fn update<R: Real>(&self, block: usize, x: &mut [R], updates: &mut Updates<R>);

    fn objection(&self, _update: Update) -> Option<String> {
        None
    }

    fn in_blocks(&self, _blocks: &[Vec<usize>]) -> Result<Option<InLanes>> {
        Ok(None)
    }

    fn geometric_decay(&self, _blocks: &[usize]) -> Option<Vec<Option<f64>>> {
        None
    }
}

/// A [`Sweep`] at one width.
pub(crate) trait Sweeps<R: Real>: Send + Sync {
    /// Updates these blocks in turn.
    fn sweep(&self, blocks: &[usize], x: &mut [R], updates: &mut Updates<R>);
}

impl<R: Real, S: Sweep> Sweeps<R> for S {
    fn sweep(&self, blocks: &[usize], x: &mut [R], updates: &mut Updates<R>) {
        compiled!(x[0], {
            for &block in blocks {
                self.update(block, x, updates);
            }
        });
    }
}

for_every_width! {
    /// A [`Sweep`] behind a pointer.
    trait AnySweep: Sweeps {
        fn count(&self) -> usize;
        fn refusal(&self, update: Update) -> Option<String>;
        fn regrouped(&self, blocks: &[Vec<usize>]) -> Result<Option<InLanes>>;
        fn decay(&self, blocks: &[usize]) -> Option<Vec<Option<f64>>>;
    }
}

impl<S: Sweep> AnySweep for S {
    fn count(&self) -> usize {
        self.blocks()
    }

    fn refusal(&self, update: Update) -> Option<String> {
        self.objection(update)
    }

    fn regrouped(&self, blocks: &[Vec<usize>]) -> Result<Option<InLanes>> {
        self.in_blocks(blocks)
    }

    fn decay(&self, blocks: &[usize]) -> Option<Vec<Option<f64>>> {
        self.geometric_decay(blocks)
    }
}

/// Any [`Sweep`].
#[derive(Clone)]
pub(crate) struct InLanes(pub Arc<dyn AnySweep>);

impl InLanes {
    pub fn into_conditionals(self) -> Box<dyn Conditionals> {
        Box::new(BuiltInConditionals { sweep: self.0, memory: Vec::new() })
    }
}

/// A [`Sweep`] as one chain's [`Conditionals`]. Gibbs knows this type, and runs its sweep in lanes.
#[derive(Clone)]
pub(crate) struct BuiltInConditionals {
    pub sweep: Arc<dyn AnySweep>,
    /// Its own, since a user's conditionals may hand one updater to several models.
    memory: Vec<f64>,
}

impl Conditionals for BuiltInConditionals {
    fn blocks(&self) -> usize {
        self.sweep.count()
    }

    fn update(&mut self, block: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        self.sweep(&[block], x, updater, rng);
    }

    fn sweep(&mut self, blocks: &[usize], x: &mut [f64], updater: &mut Updater, _: &mut ChainRng) {
        std::mem::swap(&mut self.memory, &mut updater.0.memory);
        Sweeps::<f64>::sweep(&*self.sweep, blocks, x, &mut updater.0);
        std::mem::swap(&mut self.memory, &mut updater.0.memory);
    }

    fn objection(&self, update: Update) -> Option<String> {
        self.sweep.refusal(update)
    }

    fn in_blocks(&self, blocks: &[Vec<usize>]) -> Result<Option<Box<dyn Conditionals>>> {
        Ok(self.sweep.regrouped(blocks)?.map(InLanes::into_conditionals))
    }

    fn geometric_decay(&self, blocks: &[usize]) -> Option<Vec<Option<f64>>> {
        self.sweep.decay(blocks)
    }
}
