//! Gibbs sampling for any target that can state its conditionals.

use super::Scan;
use super::kernel::{Failure, Group, Kernel, Start};
use crate::conditional::{Conditionals, Effort, Update, Updater};
use crate::random::ChainRng;

pub(super) struct Gibbs {
    pub conditionals: Box<dyn Conditionals>,
    pub scan: Scan,
    pub update: Update,
}

impl Kernel for Gibbs {
    fn start<'a>(&'a self, start: Start<'a>) -> Result<Box<dyn Group + 'a>, Failure> {
        let mut updater = Updater::new(self.update, start.x.len());
        updater.adapting = true;
        Ok(Box::new(GibbsChain {
            conditionals: dyn_clone::clone_box(&*self.conditionals),
            scan: self.scan,
            order: self.scan.order(self.conditionals.blocks()),
            updater,
            rng: start.rng(),
            x: start.x,
        }))
    }
}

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
        self.updater.adapting = false;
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
        self.updater.effort()
    }
}
