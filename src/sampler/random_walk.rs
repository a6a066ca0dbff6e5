//! Random-walk Metropolis in all variables at once.

use super::group::Transition;
use super::kernel::{Failure, Group, Kernel, Start};
use crate::conditional::metropolis::StepSize;
use crate::conditional::{Counter, Effort};
use crate::lanes::{Real, Stencil, with_width};
use crate::random::Streams;
use crate::target::{Chart, Space, Steps, Support, Unconstrained, Walk};

pub(super) struct RandomWalk {
    target: Unconstrained,
    moves: Moves,
    /// The standard normals in a step.
    normals: usize,
    /// The coordinates that are rounded after it.
    whole_numbers: Vec<usize>,
}

/// What a step of standard normals does.
pub(super) enum Moves {
    /// It changes the unconstrained coordinates.
    Steps(Steps),
    /// A user's walk takes it, in coordinates of its own.
    Own(Walk),
}

impl RandomWalk {
    pub fn new(mut target: Unconstrained, moves: Moves) -> Self {
        let normals = target.dim();
        if let Moves::Own(_) = moves {
            target.space = Space::new(vec![Support::Real; target.space.variables()]);
        }
        Self { whole_numbers: target.space.whole_numbers().collect(), target, moves, normals }
    }
}

impl Kernel for RandomWalk {
    fn max_lanes(&self) -> usize {
        self.target.lanes()
    }

    fn start<'a>(&'a self, start: Start<'a>) -> Result<Box<dyn Group + 'a>, Failure> {
        let Unconstrained { space, density, .. } = &self.target;
        Ok(with_width!(start.chains, |zero| {
            let (mut chart, z) = (Chart::new(zero, space, &**density), start.coordinates(zero, space));
            let walker = Walker {
                walk: self,
                rng: start.streams(zero),
                size: StepSize::new(zero, self.normals),
                log_density: chart.log_density(&z),
                noise: vec![zero; self.normals],
                proposal: z.clone(),
                counter: None,
                chart,
                z,
            };
            start.group(zero, walker)
        }))
    }
}

struct Walker<'a, R: Real> {
    walk: &'a RandomWalk,
    chart: Chart<'a, R>,
    rng: Streams<R>,
    size: StepSize<R>,
    /// Where the chains are, and the log density there.
    z: Vec<R>,
    log_density: R,
    noise: Vec<R>,
    proposal: Vec<R>,
    /// There is none in the burn-in.
    counter: Option<Counter>,
}

impl<R: Real> Walker<'_, R> {
    /// Writes the proposal, and returns the log of the move's Jacobian.
    #[inline(always)]
    fn propose(&mut self) -> f64 {
        for noise in &mut self.noise {
            *noise = self.size.size * self.rng.normal();
        }
        for (proposal, &z) in self.proposal.iter_mut().zip(&self.z) {
            *proposal = z;
        }
        match &self.walk.moves {
            Moves::Own(walk) => R::plain_mut(&mut self.proposal)
                .zip(R::plain(&self.noise))
                .map_or(f64::NAN, |(point, step)| walk(point, step)),
            Moves::Steps(Steps { directions, .. }) => {
                for (direction, &noise) in directions.iter().zip(&self.noise) {
                    for &(k, change) in direction {
                        self.proposal[k] += noise * change;
                    }
                }
                for &k in &self.walk.whole_numbers {
                    self.proposal[k] = self.proposal[k].nearest();
                }
                0.0
            }
        }
    }
}

impl<R: Real> Transition<R> for Walker<'_, R> {
    #[inline(always)]
    fn advance(&mut self, sweeps: usize, x: &mut [R]) {
        for _ in 0..sweeps {
            let log_jacobian = self.propose();
            let proposed = self.chart.log_density(&self.proposal);
            let log_ratio = proposed - self.log_density + log_jacobian;
            let is_accepted = self.size.accepts(log_ratio, self.counter.is_none(), &mut self.rng);
            let moves = Stencil::new(proposed, is_accepted);
            moves.write(proposed, &mut self.log_density);
            moves.write_all(&self.proposal, &mut self.z);
            moves.write_all(&self.chart.x, x);
            if let Some(counter) = &mut self.counter {
                counter.updates += counter.chains();
                counter.accepted += counter.count(is_accepted);
            }
        }
    }

    fn end_burn_in(&mut self, chains: usize) {
        self.counter = Some(Counter::new(chains));
    }

    fn effort(&self) -> Vec<Effort> {
        let effort = self.counter.map(|counter| counter.effort(None, "metropolis"));
        Vec::from_iter(effort.map(|it| Effort { proposals: it.updates, evaluations: it.updates, ..it }))
    }
}
