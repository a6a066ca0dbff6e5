//! The last stage: the exact answers and the verdict, and then the whole record.

use std::sync::Arc;

use rayon::prelude::*;

use super::exact::{Expectation, exact_run};
use super::plan::{Plan, Supply, Yardstick};
use super::run::{Judged, Run};
use super::sample::Sampled;
use super::summarise::Summarised;
use super::{Detail, Experiment, notes};
use crate::diagnostics::{RealisedEss, Running, realised_ess};
use crate::driver::Recorded;
use crate::record::{ExactVariable, FORMAT, Kind, Provenance, Record, Timing, Variable};
use crate::system::workers::Simd;
use crate::verdict::{self, Case};

impl Summarised<'_> {
    pub fn judge(self) -> Run {
        let Summarised { sampled, summaries, multivariate, weights, trajectories, warnings, notes } = self;
        let Sampled { plan, draws, recorded, digest, seconds, ended } = sampled;
        let (source, given, shape) = (plan.source.describe(), plan.source.given(), plan.shape);
        let effort = recorded.as_ref().map(|recorded| recorded.effort.clone()).unwrap_or_default();
        let judging = plan.yardstick.as_ref().zip(recorded.as_ref());

        let verdict = judging.map(|(yardstick, recorded)| {
            let judgement = verdict::judge(Case {
                weights: weights.as_ref().map(|weights| weights.pareto_k.unwrap_or(0.0)),
                divergences: source.divergences(&effort),
                ..yardstick.judged.case(recorded, &yardstick.expectation)
            });
            plan.controlled(judgement).into_verdict(yardstick.untested.clone())
        });
        let (mut reference, mut others) = (None, vec![None; summaries.len()]);
        let verdict = verdict.or_else(|| {
            let (verdict, record, summaries) = plan.comparison.as_ref()?.judge(draws.as_ref()?);
            summaries.into_iter().for_each(|(place, summary)| others[place] = Some(Box::new(summary)));
            reference = Some(record);
            Some(verdict)
        });
        let mut exact_sides = vec![(None, None); summaries.len()];
        if let Some((yardstick, recorded)) = judging {
            let side = |(i, exact): (usize, &ExactVariable)| {
                (realised(&recorded.running, i, exact), Some(exact.clone()))
            };
            let variables =
                yardstick.expectation.variables.par_iter().with_min_len((1 << 14) / shape.chains + 1);
            let sides: Vec<_> = variables.enumerate().map(side).collect();
            yardstick.in_draws.iter().zip(sides).for_each(|(&place, side)| exact_sides[place] = side);
        }
        let variable = |((summary, (realised_ess, exact)), reference)| Variable {
            summary,
            realised_ess,
            exact,
            reference,
        };
        let variables: Vec<_> = summaries.into_iter().zip(exact_sides).zip(others).map(variable).collect();
        let exact =
            plan.yardstick.as_ref().map(|Yardstick { judged, in_draws, expectation, approach, .. }| {
                let with_correlation =
                    multivariate.is_some() && in_draws.iter().copied().eq(0..variables.len());
                exact_run(judged.posterior(), &expectation.theory, approach.clone(), with_correlation)
            });
        let explained = verdict
            .iter()
            .flat_map(|verdict| notes::explain(verdict, &variables, shape, plan.source.claim()));

        let experiment = plan.experiment();
        let stored = experiment.filter(|_| plan.detail != Detail::Lean);
        let file_name =
            given.and_then(|given| given.paths.first()?.file_stem()).map(|stem| stem.to_string_lossy());
        let ensemble = draws
            .as_ref()
            .map(|draws| draws.ensemble())
            .or(recorded.as_ref().map(|it| it.running.layout.ensemble));
        let sweeps = shape.chains as f64 * (plan.burn_in + shape.draws * shape.thin) as f64;
        let record = Record {
            format: FORMAT,
            kind: if given.is_some() { Kind::Diagnose } else { Kind::Run },
            name: file_name.as_deref().or(experiment.map(Experiment::name)).unwrap_or("draws").to_owned(),
            source,
            reference,
            columns: given.map(|given| given.loaded.columns.clone()).filter(|it| *it != Default::default()),
            chains: shape.chains,
            draws: shape.draws,
            ensemble: ensemble.filter(|size| *size > 1),
            weights,
            burn_in: plan.burn_in,
            burn_in_basis: plan.burn_in_basis,
            digest,
            exact,
            notes: explained.chain(notes).chain(plan.notes.iter().cloned()).collect(),
            variables,
            multivariate,
            effort,
            trajectories,
            check: None,
            verdict,
            warnings,
            config: stored.map(|experiment| serde_json::json!(experiment.stored_settings())),
            provenance: stored.map_or_else(|| Provenance::here(Default::default()), Experiment::provenance),
            timing: Timing {
                threads: rayon::current_num_threads(),
                simd: Simd::current(),
                sampling_seconds: seconds,
                diagnostics_seconds: ended.elapsed().as_secs_f64(),
                sweeps_per_second: seconds.map(|seconds| sweeps / seconds),
            },
        };
        let judged = plan.yardstick.zip(recorded).and_then(|(yardstick, recorded)| {
            let Yardstick { experiment, in_target, in_draws: in_record, .. } = yardstick;
            let Recorded { running, subset, stride, openings, .. } = recorded;
            Some(Judged { experiment, in_target, in_record, subset: subset?, stride, running, openings })
        });
        Run { record, draws, judged: judged.map(Arc::new) }
    }
}

impl Plan<'_> {
    /// The experiment that makes the draws or judges them, if one does.
    fn experiment(&self) -> Option<&Experiment> {
        match self.supply {
            Supply::Chains(experiment) => Some(experiment),
            Supply::Made { .. } => self.yardstick.as_ref().map(|yardstick| &yardstick.experiment),
        }
    }
}

impl Experiment {
    /// The case for a verdict on draws that have no weights and did not diverge.
    pub(super) fn case<'a>(&'a self, recorded: &'a Recorded, expectation: &'a Expectation) -> Case<'a> {
        let [subset, window] =
            [&recorded.subset, &recorded.window].map(|it| it.as_ref().expect("a verdict's draws are kept"));
        Case {
            target: &**self.target(),
            posterior: self.posterior(),
            marginals: self.marginals(),
            theory: &expectation.theory,
            innovations: expectation.innovations.as_ref(),
            settings: self.settings().verdict,
            seed: self.seed,
            running: &recorded.running,
            subset,
            window,
            weights: None,
            divergences: 0,
        }
    }
}

fn realised(running: &Running, variable: usize, exact: &ExactVariable) -> Option<RealisedEss> {
    let means: Vec<f64> =
        running.pooled(variable, 1, running.layout.ensemble).map(|chain| chain.mean()).collect();
    Some(realised_ess(&means, exact.mean? - running.centre[variable], exact.sd?))
        .filter(|ess| means.len() > 1 && ess.high.is_finite())
}
