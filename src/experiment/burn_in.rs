//! Choosing the burn-in.

use super::{Experiment, cached};
use crate::config::BurnIn;
use crate::diagnostics::{Layout, Options, summarize};
use crate::driver::{self, Keep, Pick, Schedule};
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
    /// `exact` is the burn-in that theory gives. `is_declared` says whether the sampler is the config's.
    pub(crate) fn burn_in(&self, exact: Option<usize>, is_declared: bool) -> Result<(usize, Basis)> {
        let (run, sampler) = (&self.settings().run, &self.settings().sampler);
        let pilot = || *cached(&self.setup.pilot, || self.pilot());
        let rule = match (run.burn_in, exact) {
            (BurnIn::Sweeps(sweeps), _) => return Ok((sweeps, Basis::Given)),
            (_, Some(sweeps)) => return Ok((sweeps, Basis::Exact)),
            _ if !is_declared => UNKNOWN_SAMPLER.max(run.draws * run.thin / 10),
            _ if sampler.kind == Kind::Independent => 0,
            _ => match self.rule(sampler)? {
                Some(sweeps) if self.model().as_gaussian().is_some() => sweeps,
                // The chains may be slower than a pilot run can tell, and an inexact update is slower still.
                Some(sweeps) => sweeps.max(pilot()),
                None => (4 * self.rule(&SamplerSettings::default())?.unwrap_or(0)).max(pilot()),
            },
        };
        Ok((rule, Basis::Rule))
    }

    /// Says so if a burn-in by rule is the longest that a pilot run can give.
    pub(super) fn capped_burn_in(&self, burn_in: usize) -> Option<String> {
        let (_, draws, most_thin) = PILOT;
        (burn_in == draws * most_thin && self.setup.pilot.get() == Some(&burn_in)).then(|| {
            format!(
                "The burn-in rule reached its cap of {} sweeps, and the chains may need more. Give run.burn_in, \
                 or set run.init = \"stationary\".",
                count(burn_in as f64)
            )
        })
    }

    fn rule(&self, sampler: &SamplerSettings) -> Result<Option<usize>> {
        theory::burn_in_rule(self.model(), sampler, &self.starts(), self.settings().run.chains)
            .map_err(|error| self.setup.config.locate(error))
    }

    /// Doubles the burn-in of a few chains until the draws after it show that it was long enough.
    /// They have a seed of their own, so every seed of a config gets the same answer.
    fn pilot(&self) -> usize {
        let (chains, draws, most_thin) = PILOT;
        let Some(kernel) = &self.setup.kernel else { return UNKNOWN_SAMPLER };
        let starts = Starts { seed: u64::MAX, superchains: None, ..self.starts() };
        let is_enough = |thin: &usize| {
            let schedule = Schedule { starts, burn_in: thin * draws, thin: *thin, progress: &self.progress };
            let picks = [Pick { chains, draws, stride: 1 }, Pick::default(), Pick::default()];
            let keep = Keep {
                names: self.names().to_vec(),
                centre: vec![0.0; self.names().len()],
                layout: Layout::new(chains, draws, 0),
                picks,
            };
            let summaries = driver::sample(&**kernel, &schedule, keep)
                .stored
                .map(|stored| summarize(&stored, &Options::default()));
            summaries
                .iter()
                .flatten()
                .flat_map(|summary| [summary.ess_bulk, summary.ess_tail])
                .flatten()
                .all(|ess| ess >= TIMES * chains as f64)
        };
        draws * (0..most_thin.ilog2()).map(|power| 1 << power).find(is_enough).unwrap_or(most_thin)
    }
}
