//! A second run, which tells a wrong sampler from starts or a burn-in that we chose badly.
//!
//! Chains from exact starts are stationary however slowly they mix, and many of them need no estimate of
//! their ESS. A fail must show there too. Asking for both cannot raise the false-alarm rate.

use rand::Rng;

use super::Experiment;
use super::assess::Context;
use crate::driver::{Keep, Kept, Schedule};
use crate::error::Result;
use crate::random::{Purpose, stream};
use crate::record::Basis;
use crate::target::{Drawn, Init, Starts};
use crate::theory::{Depth, Shape};
use crate::verdict::Judgement;

const MIN_CHAINS: usize = 64;

/// Draws in which stuck chains show.
const MIN_DRAWS: usize = 100;

impl Experiment {
    /// The judgement of a run, once a fail that may be of our own making has been checked.
    ///
    /// `depth` is that of the theory of the declared sampler, and is `Quick` for a built-in one.
    pub(super) fn controlled(
        &self,
        judgement: Judgement,
        (schedule, basis): (&Schedule, Basis),
        depth: Option<Depth>,
        sample: impl Fn(&Schedule, Keep) -> Result<Kept>,
    ) -> Judgement {
        let (run, is_stationary) = (&self.settings().run, schedule.starts.need_no_burn_in());
        if !judgement.may_be_of_the_starts() || !(basis == Basis::Rule || is_stationary) {
            return judgement;
        }
        // With twice the draws, it sees all that the run itself could.
        let (shape, ensemble) = (run.shape(), run.ensemble());
        let chains = (2 * shape.chains).max(MIN_CHAINS).next_multiple_of(ensemble);
        let draws = (2 * shape.chains * shape.draws).div_ceil(chains).max(MIN_DRAWS.min(shape.draws));
        let shape = Shape { chains, draws, lags: 0, ..shape };
        let seed = stream(self.seed, 0, Purpose::Control).next_u64();
        let starts =
            Starts { init: &Init::Drawn(Drawn::Stationary), superchains: None, seed, ..schedule.starts };
        // Tuning moves a chain off its target for a while. Ours need none, but others' may.
        let burn_in = if depth == Some(Depth::Quick) { 0 } else { schedule.burn_in };

        let keep = self.keep(shape, ensemble, false, false);
        let fits = crate::system::memory::check(keep.bytes()).is_ok();
        let Some(Ok(kept)) = fits.then(|| sample(&Schedule { starts, burn_in, ..*schedule }, keep)) else {
            return judgement;
        };
        let control = self.judgement(&kept, &self.know(shape, depth), Context::default());
        let starts_are_given = !matches!(run.init, Init::Drawn(_));
        judgement.in_view_of(&control, (!is_stationary).then_some(schedule.burn_in), starts_are_given)
    }
}
