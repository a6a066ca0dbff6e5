//! A second run, which tells a wrong sampler from starts or a burn-in that we chose badly.
//!
//! Chains from exact starts are stationary however slowly they mix, and many of them need no estimate of
//! their ESS. A fail must show there too. Asking for both cannot raise the false-alarm rate.

use rand::Rng;

use super::Claim;
use super::plan::{Plan, Supply};
use crate::random::{Purpose, stream};
use crate::record::Basis;
use crate::system::memory;
use crate::target::{Drawn, Init, Starts};
use crate::theory::Shape;
use crate::verdict::{self, Judgement};

const MIN_CHAINS: usize = 64;

/// Draws in which stuck chains show.
const MIN_DRAWS: usize = 100;

impl Plan<'_> {
    /// The judgement of a run, once a fail that may be of our own making has been checked.
    pub(super) fn controlled(&self, judgement: Judgement) -> Judgement {
        let Supply::Chains(experiment) = self.supply else { return judgement };
        let (run, is_stationary) = (&experiment.settings().run, experiment.starts().need_no_burn_in());
        if !judgement.may_be_of_the_starts() || !(self.burn_in_basis == Basis::Rule || is_stationary) {
            return judgement;
        }
        // With twice the draws, it sees all that the run itself could.
        let (shape, claim) = (self.shape, self.source.claim());
        let chains = (2 * shape.chains).max(MIN_CHAINS).next_multiple_of(run.ensemble());
        let draws = (2 * shape.chains * shape.draws).div_ceil(chains).max(MIN_DRAWS.min(shape.draws));
        let shape = Shape { chains, draws, lags: 0, ..shape };
        let (init, seed) =
            (&Init::Drawn(Drawn::Stationary), stream(experiment.seed, 0, Purpose::Control).next_u64());
        let starts = Starts { init, superchains: None, seed, ..experiment.starts() };
        // Tuning moves a chain off its target for a while. Ours need none, but others' may.
        let burn_in = if claim == Claim::BuiltIn && starts.are_exact() { 0 } else { self.burn_in };

        let recording = experiment.recording(shape, run.ensemble(), false);
        let fits = memory::check(recording.bytes()).is_ok();
        let Some(Ok(recorded)) =
            fits.then(|| experiment.draw(self.source, starts, (burn_in, shape.thin), recording))
        else {
            return judgement;
        };
        let control = verdict::judge(experiment.case(&recorded, &experiment.expectation(claim, Some(shape))));
        let starts_are_given = !matches!(run.init, Init::Drawn(_));
        judgement.in_view_of(&control, (!is_stationary).then_some(self.burn_in), starts_are_given)
    }
}
