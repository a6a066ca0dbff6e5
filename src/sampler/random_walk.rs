//! Random-walk Metropolis in all variables at once.

use super::{Chain, Failure, Sampler, Start, Step};
use crate::conditional::metropolis::StepSize;
use crate::random::{ChainRng, normal};
use crate::target::{Space, Target, Walk};

pub(super) struct RandomWalk {
    pub space: Space,
    pub walk: Walk,
}

impl Sampler for RandomWalk {
    fn init<'a>(&'a self, start: Start<'a>) -> Result<impl Chain + 'a, Failure> {
        let (target, dimensions) = (&**start.target, self.space.coordinates());
        Ok(Walker {
            sampler: self,
            target,
            size: StepSize::new(dimensions),
            log_density: self.space.log_density(target, &start.x),
            noise: vec![0.0; dimensions],
            proposal: start.x,
        })
    }
}

struct Walker<'a> {
    sampler: &'a RandomWalk,
    target: &'a dyn Target,
    size: StepSize,
    /// That of the point where the chain is.
    log_density: f64,
    noise: Vec<f64>,
    proposal: Vec<f64>,
}

impl Walker<'_> {
    fn propose(&mut self, x: &mut [f64], adapting: bool, rng: &mut ChainRng) -> Step {
        self.noise.fill_with(|| self.size.size * normal(rng));
        self.proposal.copy_from_slice(x);
        let log_jacobian = (self.sampler.walk)(&mut self.proposal, &self.noise);
        let proposed = self.sampler.space.log_density(self.target, &self.proposal);
        let accepted = self.size.accepts(proposed - self.log_density + log_jacobian, adapting, rng);
        if accepted {
            x.copy_from_slice(&self.proposal);
            self.log_density = proposed;
        }
        Step { evaluations: 1, accepted: Some(accepted), diverged: false }
    }
}

impl Chain for Walker<'_> {
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
        Ok(self.propose(x, false, rng))
    }

    fn adapt(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
        Ok(self.propose(x, true, rng))
    }
}
