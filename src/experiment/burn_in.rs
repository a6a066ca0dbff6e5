//! Choosing the burn-in.

use std::ops::Range;

use super::{Claim, DrawSource, Experiment, cached};
use crate::diagnostics::{Options, summarize};
use crate::draws::Draws;
use crate::driver::Recording;
use crate::error::Result;
use crate::record::Basis;
use crate::sampler::{Kind, SamplerSettings};
use crate::target::Starts;
use crate::text::count;
use crate::theory;

/// The least burn-in of a sampler of which nothing is known.
const UNKNOWN_SAMPLER: usize = 1000;

/// The pilot run's chains, its draws, and its greatest thinning.
const PILOT: (usize, usize, usize) = (8, 512, 32);

/// The autocorrelation times that a burn-in by pilot run lasts.
const TIMES: f64 = 30.0;

impl Experiment {
    /// The burn-in, what chose it, and a note if it is in doubt. `exact` is the one that theory gives.
    pub(super) fn burn_in(
        &self,
        exact: Option<usize>,
        claim: Claim,
    ) -> Result<(usize, Basis, Option<String>)> {
        let (run, sampler) = (&self.settings().run, &self.settings().sampler);
        let pilot = || *cached(&self.setup.pilot, || self.pilot());
        let rule = match (run.given_burn_in(), exact) {
            (Some(sweeps), _) => return Ok((sweeps, Basis::Given, None)),
            _ if claim != Claim::None && sampler.needs_tuning() => pilot(),
            (_, Some(sweeps)) => return Ok((sweeps, Basis::Exact, None)),
            _ if self.starts().need_no_burn_in() => {
                let note = "The starts are drawn from each marginal on its own, which is exact only if the \
                            variables are independent. Implement `Posterior::draw`, or give a burn-in.";
                return Ok((0, Basis::Given, Some(note.into())));
            }
            _ if claim == Claim::None => UNKNOWN_SAMPLER.max(run.draws * run.thin / 10),
            _ if sampler.kind == Kind::Independent => 0,
            _ => match self.rule(sampler)? {
                Some(sweeps) if self.target().as_gaussian().is_some() => sweeps,
                // The chains may be slower than a pilot run can tell, and an inexact update is slower still.
                Some(sweeps) => sweeps.max(pilot()),
                None => (4 * self.rule(&SamplerSettings::default())?.unwrap_or(0)).max(pilot()),
            },
        };
        let is_capped =
            claim != Claim::None && rule == PILOT.1 * PILOT.2 && self.setup.pilot.get() == Some(&rule);
        let note = format!(
            "The burn-in rule reached its cap of {} sweeps, and the chains may need more. Give run.burn_in, or \
             set run.init = \"stationary\".",
            count(rule as f64)
        );
        Ok((rule, Basis::Rule, is_capped.then_some(note)))
    }

    fn rule(&self, sampler: &SamplerSettings) -> Result<Option<usize>> {
        theory::burn_in_rule(sampler, &self.starts(), self.settings().run.chains)
            .map_err(|error| self.setup.config.locate(error))
    }

    /// Doubles the burn-in of a few chains until the draws after it show that it was long enough.
    /// They have a seed of their own, so every seed of a config gets the same answer.
    fn pilot(&self) -> usize {
        let (chains, draws, most_thin) = PILOT;
        if self.kernel().is_err() {
            return UNKNOWN_SAMPLER;
        }
        let starts = Starts { seed: u64::MAX, superchains: None, ..self.starts() };
        let is_enough = |thin: &usize| {
            let recording =
                Recording::plain(self.names(), vec![0.0; self.names().len()], (chains, draws), true);
            let recorded = self.draw(&DrawSource::default(), starts, (thin * draws, *thin), recording);
            let Some(stored) = recorded.ok().and_then(|it| it.stored) else { return true };
            let mixes = |part: Range<usize>| {
                let values = part.clone().flat_map(|i| stored.variable(i)).copied().collect();
                let summaries = Draws::new(self.names()[part].to_vec(), chains, values)
                    .map_or_else(|_| Vec::new(), |part| summarize(&part, &Options::default()));
                let mut sizes =
                    summaries.iter().flat_map(|summary| [summary.ess_bulk, summary.ess_tail]).flatten();
                sizes.all(|ess| ess >= TIMES * chains as f64)
            };
            // Hyperparameters come first and are often the slowest, which saves summarising the rest.
            let first = self.names().len().min(2);
            mixes(0..first) && mixes(first..self.names().len())
        };
        draws * (0..most_thin.ilog2()).map(|power| 1 << power).find(is_enough).unwrap_or(most_thin)
    }
}
