//! From kept draws to a record: the estimates first, then the exact answers and the verdict.

use std::time::Instant;

use rayon::prelude::*;

use super::exact::{exact_run, exact_variables};
use super::{Experiment, Known, Retained};
use crate::diagnostics::{self, Layout, Options, RealisedEss, Running, Summary, realised_ess};
use crate::draws::Draws;
use crate::driver::{Keep, Kept, Pick};
use crate::record::{Basis, ExactVariable, FORMAT, Kind, Provenance, Record, Source, Timing, Variable};
use crate::system::workers::Simd;
use crate::theory::{Approach, Depth, Shape, Theory};
use crate::verdict::{self, Case, Judgement};

/// What a verdict is told beside the draws.
#[derive(Default)]
pub(super) struct Context {
    /// The Pareto k of the draws' weights, if they had any.
    pub weights: Option<f64>,
    pub divergences: usize,
}

impl Experiment {
    /// What is known wherever the chains start; with no `depth`, nothing of the sampler.
    pub(super) fn know(&self, shape: Shape, depth: Option<Depth>) -> Known {
        let tested = Shape { lags: shape.lags.max(verdict::TESTED_LAGS), ..shape };
        let theory = match depth {
            Some(depth) => Theory::new(self.model(), &self.settings().sampler, tested, depth),
            None => Theory::unknown(
                self.names().len(),
                "not known for outside draws, unless they claim to be of the same sampler",
            ),
        };
        let mut variables = exact_variables(self.posterior(), &theory);
        variables
            .iter_mut()
            .flat_map(|variable| &mut variable.mixing.acf)
            .for_each(|acf| acf.truncate(shape.lags + 1));
        Known { variables, innovations: theory.innovations(self.model(), shape.thin), theory }
    }

    pub(super) fn keep(&self, shape: Shape, ensemble: usize, store: bool, running_lags: bool) -> Keep {
        let (Shape { chains, draws, lags, .. }, variables) = (shape, self.names().len());
        let only_if = |wanted: bool, pick: Pick| if wanted { pick } else { Pick::default() };
        let (all, subset) = (
            Pick { chains, draws, stride: 1 },
            self.settings().verdict.subset(chains, draws, variables, ensemble),
        );
        Keep {
            names: self.names().to_vec(),
            centre: self.marginals().iter().map(|marginal| marginal.centre).collect(),
            layout: Layout::of_ensembles(chains, draws, if running_lags { lags } else { 0 }, ensemble),
            picks: [
                only_if(store, all),
                only_if(!store || subset != all, subset),
                verdict::window(chains, draws, variables),
            ],
        }
    }

    pub(super) fn judgement(&self, kept: &Kept, known: &Known, context: Context) -> Judgement {
        let Context { weights, divergences } = context;
        verdict::judge(Case {
            model: self.model(),
            marginals: self.marginals(),
            theory: &known.theory,
            innovations: known.innovations.as_ref(),
            settings: self.settings().verdict,
            seed: self.seed,
            running: &kept.running,
            subset: kept.subset.as_ref().expect("a verdict's draws are kept"),
            window: kept.window.as_ref().expect("a verdict's draws are kept"),
            weights,
            divergences,
        })
    }

    /// Adds the exact answers and the verdict to a record, in which the model's variables are at `places`.
    pub(super) fn judge_kept(
        &self,
        record: &mut Record,
        places: &[usize],
        kept: Kept,
        known: &Known,
        approach: Approach,
        judgement: Judgement,
    ) -> Option<Retained> {
        let (Kept { running, subset, digest, effort, openings, .. }, settings) =
            (kept, self.settings().verdict);
        let realised = |(i, exact): (usize, &ExactVariable)| realised(&running, i, exact.mean?, exact.sd?);
        let realised: Vec<_> = known
            .variables
            .par_iter()
            .enumerate()
            .with_min_len((1 << 14) / record.chains + 1)
            .map(realised)
            .collect();
        for ((&place, exact), realised) in places.iter().zip(&known.variables).zip(realised) {
            record.variables[place].realised_ess = realised;
            record.variables[place].exact = Some(exact.clone());
        }
        let with_correlation =
            record.multivariate.is_some() && places.iter().copied().eq(0..record.variables.len());
        record.exact = Some(exact_run(self.posterior(), &known.theory, approach, with_correlation));
        record.verdict = Some(judgement.into_verdict());
        if let Some(verdict) =
            record.verdict.as_mut().filter(|_| record.source.claims_same_sampler() && !known.has_steps())
        {
            verdict.withhold(format!(
                "the draws are right, but the claim of the same sampler cannot be tested ({}); drop --same-sampler",
                known.theory.unknown
            ));
        }
        (record.name, record.digest, record.effort) = (self.name().to_owned(), digest, effort);
        if !self.is_replicate {
            record.config = Some(serde_json::json!(self.stored_settings()));
            record.provenance = self.provenance();
        }
        let subset = subset?;
        Some(Retained {
            experiment: self.clone(),
            in_model: (0..places.len()).collect(),
            in_record: places.to_vec(),
            stride: settings.subset(record.chains, record.draws, places.len(), 1).stride,
            subset,
            running,
            openings,
        })
    }
}

fn realised(running: &Running, variable: usize, mean: f64, sd: f64) -> Option<RealisedEss> {
    let means: Vec<f64> = running.ensembles(variable, 1).map(|chain| chain.mean()).collect();
    Some(realised_ess(&means, mean - running.centre[variable], sd))
        .filter(|ess| means.len() > 1 && ess.high.is_finite())
}

/// The record of some stored draws, before any judgement.
pub(super) fn summarize(draws: &Draws, options: &Options, multivariate: bool) -> Record {
    let record = unjudged(draws.chains(), draws.draws(), diagnostics::summarize(draws, options));
    Record { multivariate: multivariate.then(|| diagnostics::multivariate(draws)), ..record }
}

pub(super) fn unjudged(chains: usize, draws: usize, summaries: Vec<Summary>) -> Record {
    Record {
        format: FORMAT,
        kind: Kind::Diagnose,
        name: "draws".into(),
        source: Source::Library { same_sampler: false },
        columns: None,
        chains,
        draws,
        ensemble: None,
        weights: None,
        burn_in: 0,
        burn_in_basis: Basis::Given,
        digest: String::new(),
        exact: None,
        variables: summaries
            .into_iter()
            .map(|summary| Variable { summary, realised_ess: None, exact: None })
            .collect(),
        multivariate: None,
        effort: Vec::new(),
        trajectories: None,
        verdict: None,
        warnings: Vec::new(),
        notes: Vec::new(),
        timing: timing(Instant::now()),
        config: None,
        provenance: Provenance::here(Default::default()),
    }
}

/// The timing of diagnostics that began at `start`.
pub(super) fn timing(start: Instant) -> Timing {
    Timing {
        threads: rayon::current_num_threads(),
        simd: Simd::current(),
        sampling_seconds: None,
        diagnostics_seconds: start.elapsed().as_secs_f64(),
        sweeps_per_second: None,
    }
}
