//! Gibbs sampling for any target that can state its conditionals.

use super::Scan;
use super::kernel::{Failure, Group, Kernel, Launch};
use crate::conditional::{Conditionals, Effort, Update, Updater};
use crate::random::{ChainRng, Purpose, stream};

pub(super) struct Gibbs {
    pub conditionals: Box<dyn Conditionals>,
    pub scan: Scan,
    pub update: Update,
}

impl Kernel for Gibbs {
    fn start<'a>(
        &'a self,
        launch: Launch<'a>,
        first: usize,
        starts: &[f64],
    ) -> Result<Box<dyn Group + 'a>, Failure> {
        Ok(Box::new(GibbsChain {
            conditionals: dyn_clone::clone_box(&*self.conditionals),
            scan: self.scan,
            order: self.scan.order(self.conditionals.blocks()),
            updater: Updater::new(self.update, starts.len()),
            x: starts.to_vec(),
            rng: stream(launch.seed, first, Purpose::Step),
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

impl GibbsChain {
    fn advance(&mut self, sweeps: usize, is_burn_in: bool) {
        self.updater.adapting = is_burn_in;
        for _ in 0..sweeps {
            self.scan.redraw(&mut self.order, &mut self.rng);
            self.conditionals.sweep(&self.order, &mut self.x, &mut self.updater, &mut self.rng);
        }
    }
}

impl Group for GibbsChain {
    fn burn_in(&mut self, sweeps: usize) -> Result<(), Failure> {
        self.advance(sweeps, true);
        Ok(())
    }

    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure> {
        for draw in out.chunks_exact_mut(self.x.len()) {
            self.advance(thin, false);
            draw.copy_from_slice(&self.x);
        }
        Ok(())
    }

    #[cfg(feature = "report")]
    fn trace(&mut self, is_burn_in: bool, watched: &[usize]) -> Vec<f64> {
        self.updater.adapting = is_burn_in;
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
