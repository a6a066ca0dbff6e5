//! Gibbs sampling for any target that can state its conditionals.

use std::any::Any;

use super::Scan;
use super::group::Transition;
use super::kernel::{Failure, Group, Kernel, Start};
use crate::conditional::{BuiltInConditionals, Conditionals, Effort, Sweeps, Update, Updater, Updates};
use crate::lanes::{Real, Width, with_width};
use crate::random::ChainRng;

pub(super) struct Gibbs {
    pub conditionals: Box<dyn Conditionals>,
    pub scan: Scan,
    pub update: Update,
}

impl Gibbs {
    /// The conditionals, if chains can share a sweep of them. Those that shared a random order would be coupled.
    fn in_lanes(&self) -> Option<&BuiltInConditionals> {
        (&*self.conditionals as &dyn Any).downcast_ref().filter(|_| self.scan.is_deterministic())
    }
}

impl Kernel for Gibbs {
    fn max_lanes(&self) -> usize {
        self.in_lanes().map_or(1, |_| Width::most_lanes())
    }

    fn start<'a>(&'a self, start: Start<'a>) -> Result<Box<dyn Group + 'a>, Failure> {
        let (order, variables) = (self.scan.order(self.conditionals.blocks()), start.x.len() / start.lanes());
        if let Some(BuiltInConditionals { sweep, .. }) = self.in_lanes().filter(|_| start.chains > 1) {
            return Ok(with_width!(start.chains, |zero| {
                let updates = Updates::new(self.update, variables, start.streams(zero));
                start.group(zero, GibbsLanes { updates, sweep: &**sweep, order })
            }));
        }
        Ok(Box::new(GibbsChain {
            conditionals: dyn_clone::clone_box(&*self.conditionals),
            scan: self.scan,
            order,
            updater: Updater(Updates::new(self.update, variables, start.streams(0.0))),
            rng: start.rng(),
            x: start.x,
        }))
    }
}

struct GibbsLanes<'a, R: Real> {
    updates: Updates<R>,
    sweep: &'a dyn Sweeps<R>,
    order: Vec<usize>,
}

impl<R: Real> Transition<R> for GibbsLanes<'_, R> {
    #[inline(always)]
    fn advance(&mut self, sweeps: usize, x: &mut [R]) {
        (0..sweeps).for_each(|_| self.sweep.sweep(&self.order, x, &mut self.updates));
    }

    fn end_burn_in(&mut self, chains: usize) {
        self.updates.end_burn_in(chains);
    }

    fn effort(&self) -> Vec<Effort> {
        self.updates.effort()
    }
}

/// One chain, with any conditionals and in any order.
struct GibbsChain {
    conditionals: Box<dyn Conditionals>,
    scan: Scan,
    order: Vec<usize>,
    updater: Updater,
    x: Vec<f64>,
    rng: ChainRng,
}

impl Group for GibbsChain {
    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure> {
        for draw in out.chunks_exact_mut(self.x.len()) {
            for _ in 0..thin {
                self.scan.redraw(&mut self.order, &mut self.rng);
                self.conditionals.sweep(&self.order, &mut self.x, &mut self.updater, &mut self.rng);
            }
            draw.copy_from_slice(&self.x);
        }
        Ok(())
    }

    fn end_burn_in(&mut self) {
        self.updater.0.end_burn_in(1);
    }

    #[cfg(feature = "report")]
    fn trace(&mut self, _: &mut [f64], watched: &[usize]) -> Vec<f64> {
        self.scan.redraw(&mut self.order, &mut self.rng);
        let mut rows = Vec::with_capacity(self.order.len() * watched.len());
        for &block in &self.order {
            self.conditionals.update(block, &mut self.x, &mut self.updater, &mut self.rng);
            rows.extend(watched.iter().map(|&i| self.x[i]));
        }
        rows
    }

    fn effort(&self) -> Vec<Effort> {
        self.updater.0.effort()
    }
}
