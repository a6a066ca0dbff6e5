//! Hamiltonian Monte Carlo (Neal 2011), of which one leapfrog step is MALA.

use super::group::Transition;
use super::kernel::{Failure, Group, Kernel, Start};
use super::tuning::{Outcome, Tuning};
use crate::conditional::{Counter, Effort};
use crate::lanes::{Mask, Real, Stencil, with_width};
use crate::numeric::small::dot;
use crate::random::{ChainRng, Purpose, Streams, stream, uniform};
use crate::system::cancel::checkpoint;
use crate::target::{Chart, Unconstrained};

/// The rise in energy beyond which a path has diverged, as in Stan.
const DIVERGENCE: f64 = 1000.0;

/// The most leapfrog steps in a path whose length is tuned.
pub(super) const MAX_TUNED_STEPS: f64 = 128.0;

pub(super) struct Hmc {
    pub target: Unconstrained,
    /// The metric to begin with, as a scale for each coordinate.
    pub scales: Vec<f64>,
    /// What is not given is tuned.
    pub steps: Option<usize>,
    pub step_size: Option<f64>,
}

impl Kernel for Hmc {
    fn max_lanes(&self) -> usize {
        self.target.lanes()
    }

    fn start<'a>(&'a self, start: Start<'a>) -> Result<Box<dyn Group + 'a>, Failure> {
        let Unconstrained { space, density, .. } = &self.target;
        Ok(with_width!(start.chains, |zero| {
            start.group(zero, Particles::new(self, Chart::new(zero, space, &**density), &start))
        }))
    }
}

/// A point, with the log density and its gradient there.
#[derive(Clone)]
struct Position<R> {
    z: Vec<R>,
    gradient: Vec<R>,
    log_density: R,
}

struct Particles<'a, R: Real> {
    hmc: &'a Hmc,
    chart: Chart<'a, R>,
    rng: Streams<R>,
    /// Every chain takes the same share of its longest path, so that lanes finish together. The shares depend on
    /// no chain, so given them the chains are independent.
    shares: ChainRng,
    tuning: Tuning<R>,
    here: Position<R>,
    there: Position<R>,
    /// At the end of a path, in units of the metric.
    momentum: Vec<R>,
    /// Each coordinate's change in a step, and what a unit of gradient adds to that.
    motion: Vec<[R; 2]>,
    counter: Counter,
}

impl<'a, R: Real> Particles<'a, R> {
    fn new(hmc: &'a Hmc, mut chart: Chart<'a, R>, start: &Start) -> Self {
        let zero = chart.x[0];
        let (z, zeros) = (start.coordinates(zero, &hmc.target.space), vec![zero; hmc.scales.len()]);
        let mut here = Position { log_density: chart.log_density(&z), gradient: zeros.clone(), z };
        chart.gradient(&here.z, &mut here.gradient);
        Self {
            rng: start.streams(zero),
            shares: stream(start.run_seed, 0, Purpose::Lengths),
            tuning: Tuning::new(hmc, &here.z, start.burn_in),
            there: here.clone(),
            motion: vec![[zero; 2]; zeros.len()],
            momentum: zeros,
            counter: Counter::default(),
            hmc,
            chart,
            here,
        }
    }

    /// This sweep's step size and number of steps. Whichever is tuned also varies, so that no path can resonate.
    #[inline(always)]
    fn plan(&mut self) -> (R, R) {
        let mut size = self.tuning.step_size;
        if self.hmc.step_size.is_none() {
            size *= self.rng.uniform() + 0.5;
        }
        let steps = match self.hmc.steps {
            Some(steps) => size.like(steps as f64),
            None => (self.tuning.most_steps() * uniform(&mut self.shares)).floor() + 1.0,
        };
        (size, steps)
    }

    /// Draws the momentum, gives it half a kick and takes the first step. Returns the energy before that.
    #[inline(always)]
    fn launch(&mut self, size: R) -> R {
        let (Self { here, there, motion, rng, tuning, .. }, mut twice_kinetic) = (self, size.like(0.0));
        for (k, motion) in motion.iter_mut().enumerate() {
            let (momentum, stride) = (rng.normal(), size * tuning.scales[k]);
            *motion = [stride * (momentum + stride * 0.5 * here.gradient[k]), stride.square()];
            there.z[k] = here.z[k] + motion[0];
            twice_kinetic += momentum.square();
        }
        twice_kinetic * 0.5 - here.log_density
    }

    /// Follows each lane's path for its number of steps, and returns the energy at its end.
    #[inline(always)]
    fn leapfrog(&mut self, size: R, steps: R) -> R {
        let (Position { z, gradient, log_density }, mut taken) = (&mut self.there, 1.0);
        loop {
            self.chart.gradient(z, gradient);
            self.counter.gradients += self.counter.count(steps.ge(taken));
            let ends = steps.is(taken);
            if ends.any() {
                // These lanes get their last half kick, and then stand still.
                let (stops, zero) = (Stencil::new(size, ends), size.like(0.0));
                for (k, [velocity, pull]) in self.motion.iter_mut().enumerate() {
                    let momentum = (*velocity + *pull * 0.5 * gradient[k]) / (size * self.tuning.scales[k]);
                    stops.write(momentum, &mut self.momentum[k]);
                    stops.write(zero, velocity);
                    stops.write(zero, pull);
                }
            }
            if !steps.gt(taken).any() {
                break;
            }
            for ((z, [velocity, pull]), &slope) in z.iter_mut().zip(&mut self.motion).zip(&*gradient) {
                *velocity += *pull * slope;
                *z += *velocity;
            }
            taken += 1.0;
        }
        *log_density = self.chart.log_density(z);
        dot(&self.momentum, &self.momentum) * 0.5 - *log_density
    }
}

impl<R: Real> Transition<R> for Particles<'_, R> {
    #[inline(always)]
    fn advance(&mut self, sweeps: usize, x: &mut [R]) {
        let mut has_diverged = x[0].mask(false);
        for _ in 0..sweeps {
            // A sweep can be thousands of gradients.
            checkpoint();
            let (size, steps) = self.plan();
            let energy = self.launch(size);
            let rise = self.leapfrog(size, steps) - energy;
            let is_accepted = self.rng.happens(-rise);
            let Self { here, there, momentum, counter, .. } = self;
            if self.tuning.is_on() {
                self.tuning.learn_path(&Outcome {
                    from: &here.z,
                    to: &there.z,
                    momentum,
                    time: size * steps,
                    rise,
                });
            }
            let moves = Stencil::new(rise, is_accepted);
            moves.write(there.log_density, &mut here.log_density);
            moves.write_all(&there.z, &mut here.z);
            moves.write_all(&there.gradient, &mut here.gradient);
            moves.write_all(&self.chart.x, x);
            if self.tuning.is_on() {
                self.tuning.learn_metric(&here.z, &here.gradient);
            }
            has_diverged = has_diverged | !rise.lt(DIVERGENCE);
            counter.updates += counter.chains();
            counter.accepted += counter.count(is_accepted);
        }
        self.counter.divergences += self.counter.count(has_diverged);
    }

    fn end_burn_in(&mut self, chains: usize) {
        self.counter = Counter::new(chains);
    }

    fn effort(&self) -> Vec<Effort> {
        let effort = self.counter.effort(None, "hmc");
        vec![Effort { proposals: effort.updates, evaluations: effort.updates, ..effort }]
    }
}
