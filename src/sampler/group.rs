//! Chains in lanes, as the driver takes them.

use super::kernel::{Failure, Group, Start};
use crate::conditional::Effort;
use crate::lanes::{Real, compiled, gather, unpack};
use crate::random::{Purpose, Streams, stream};
use crate::target::Space;

/// A way to move a chain in each lane.
pub(super) trait Transition<R: Real> {
    /// Makes the sweeps of one draw. Mark it `#[inline(always)]`.
    fn advance(&mut self, sweeps: usize, x: &mut [R]);

    /// Stops tuning, and starts counting the work of the first `chains` lanes.
    fn end_burn_in(&mut self, chains: usize);

    fn effort(&self) -> Vec<Effort>;
}

impl Start<'_> {
    /// The stream of each chain.
    pub(super) fn streams<R: Real>(&self, zero: R) -> Streams<R> {
        Streams::new(zero, self.chains, |lane| stream(self.run_seed, self.chain + lane, Purpose::Lane))
    }

    /// The unconstrained coordinates of each chain's start.
    pub(super) fn coordinates<R: Real>(&self, zero: R, space: &Space) -> Vec<R> {
        let point = |lane: usize| Vec::from_iter(self.x[lane..].iter().copied().step_by(self.lanes()));
        let starts = Vec::from_iter((0..self.chains).map(|lane| space.unconstrain(&point(lane))));
        gather(zero, self.chains, space.coordinates(), |lane, k| starts[lane][k])
    }

    /// The chains, moved by `transition`. Spare lanes repeat the first chain, so they never hold up a loop.
    pub(super) fn group<'a, R: Real>(
        &self,
        zero: R,
        transition: impl Transition<R> + 'a,
    ) -> Box<dyn Group + 'a> {
        let (chains, lanes) = (self.chains, self.lanes());
        let x = gather(zero, chains, self.x.len() / lanes, |lane, i| self.x[i * lanes + lane]);
        Box::new(Chains { transition, x, chains, lanes })
    }
}

struct Chains<R, T> {
    transition: T,
    x: Vec<R>,
    chains: usize,
    /// Those that the driver reads, which may be fewer than `R` has.
    lanes: usize,
}

impl<R: Real, T: Transition<R>> Group for Chains<R, T> {
    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure> {
        let Self { transition, x, lanes, .. } = self;
        compiled!(x[0], {
            for draw in out.chunks_exact_mut(x.len() * *lanes) {
                transition.advance(thin, x);
                for (i, &x) in x.iter().enumerate() {
                    // A full row may spill over into the next ones, which are written later.
                    match &mut draw[i * *lanes..] {
                        rest if rest.len() >= R::LANES => x.store(rest),
                        rest => rest.iter_mut().zip(unpack(x)).for_each(|(out, x)| *out = x),
                    }
                }
            }
        });
        Ok(())
    }

    fn end_burn_in(&mut self) {
        self.transition.end_burn_in(self.chains);
    }

    fn effort(&self) -> Vec<Effort> {
        self.transition.effort()
    }
}
