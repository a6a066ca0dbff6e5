//! Judging a sampler before it is timed, on as much of its config as there is time for.

use serde::{Deserialize, Serialize};

use super::timer::{Timer, bounded};
use super::workload::{Pace, Size};
use crate::config::BurnIn;
use crate::error::{Error, Result};
use crate::experiment::{Claim, Experiment};
use crate::record::{ExactVariable, Variable};
use crate::target::{Drawn, Init};
use crate::text::count;
use crate::verdict::{Status, Verdict};

/// The variables among which the repeats choose the slowest. With many more, chance would inflate its time.
const SUSPECTS: usize = 8;

/// The most variables whose exact ESS takes less time to compute than a bench does to realise it.
const MAX_EXACT: usize = 300;

/// What one judged run shows of a sampler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Assessment {
    pub verdict: Verdict,
    /// The config's size, whatever was run.
    pub size: Size,
    pub pace: Pace,
    /// The slowest variable.
    pub variable: usize,
    pub name: String,
    /// The variables that may prove the slowest, and their names.
    #[serde(default)]
    pub suspects: Vec<(usize, String)>,
    /// The slowest variable's kept draws for each effective one.
    pub autocorrelation_time: f64,
    /// Whether that is exact, and not an estimate.
    pub is_exact: bool,
    /// How the judged run differed from the config.
    pub note: Option<String>,
}

impl Timer<'_> {
    /// Judges the sampler on as much of the config as takes about `seconds`.
    pub fn judge(&self, seconds: f64) -> Result<Assessment> {
        let (run, names) = (&self.experiment.settings().run, self.experiment.names());
        let is_declared = self.source.claim() != Claim::None;
        let answers =
            (is_declared && names.len() <= MAX_EXACT).then(|| self.experiment.exact(1.0)).transpose()?;
        let given = if let BurnIn::Sweeps(sweeps) = run.burn_in { Some(sweeps) } else { None };
        // The cut run's own burn-in would depend on the cut, and so on the sampler's speed.
        let burn_in = self.unstored(run.chains, run.draws, false)?.plan(&self.source)?.burn_in;
        let whole = Size { chains: run.chains, burn_in, draws: run.draws, thin: run.thin };
        // That of an unknown sampler shrinks with the cut.
        let size = Size { burn_in: if is_declared { burn_in } else { given.unwrap_or(0) }, ..whole };
        let exact_ess: Option<Vec<f64>> = answers.and_then(|answers| {
            answers.variables.iter().map(|answer| answer.exact.mixing.ess_mean).collect()
        });

        let pace = self.pace(size, seconds / 8.0)?;
        let affordable = seconds * pace.typical;
        let mut cut = size.with_chains_for(affordable, 64);
        cut.chains = cut.chains.next_multiple_of(run.ensemble());
        // A sampler whose ESS is exact does not tune itself, so exact draws can stand in for its burn-in.
        let is_stationary = exact_ess.is_some()
            && 2.0 * cut.burn_in as f64 * cut.chains as f64 > affordable
            && cut.sweeps() > affordable;
        cut.burn_in = if is_stationary { 0 } else { cut.burn_in };
        cut.draws = cut.draws.min(cut.with_draws_for(affordable).draws.max(100));
        let judged = |cut: Size| self.unstored(cut.chains, cut.draws, is_stationary)?.run_with(&self.source);
        let mut record = judged(cut)?.record;
        if let Some(more) =
            record.verdict.as_ref().filter(|it| it.status == Status::Inconclusive).map(|it| it.more_draws)
        {
            let room = affordable / Size { burn_in: record.burn_in, ..cut }.sweeps();
            let times =
                (4.0 * more.unwrap_or(f64::INFINITY)).min(room).min(65_536.0 / cut.chains as f64) as usize;
            if times > 1 {
                cut.chains *= times;
                record = judged(cut)?.record;
            }
        }

        let verdict = record.verdict.clone().ok_or_else(|| Error::Input("the run was not judged".into()))?;
        // Theory says nothing about a sampler that is not what it claims to be.
        let exact_ess = exact_ess.filter(|_| verdict.status != Status::Fail);
        let time = |(i, variable): (usize, &Variable)| match (&exact_ess, &variable.exact) {
            (Some(ess), _) => Some((i, size.kept() / ess[i])),
            (None, Some(ExactVariable { mean: Some(_), sd: Some(_), .. })) => {
                Some((i, bounded(cut.kept() / variable.summary.ess_mean.unwrap_or(0.0))))
            }
            _ => None,
        };
        let mut times: Vec<_> = record.variables.iter().enumerate().filter_map(time).collect();
        times.sort_by(|a, b| a.1.total_cmp(&b.1));
        let &(variable, autocorrelation_time) = times.last().ok_or_else(|| {
            Error::Input("no variable has an exact mean and sd, so there is no true ESS to time".into())
        })?;
        let note = (is_stationary || (cut.chains, cut.draws) != (size.chains, size.draws)).then(|| {
            let start = if is_stationary { " from stationary starts" } else { "" };
            let why = if cut.chains > size.chains {
                "the config's are too few to tell"
            } else {
                "the whole config does not fit in the budget"
            };
            format!("on {} x {} draws{start}, since {why}", count(cut.chains as f64), count(cut.draws as f64))
        });
        let suspects = times.iter().rev().take(SUSPECTS).map(|&(i, _)| (i, names[i].clone())).collect();
        let (name, is_exact) = (names[variable].clone(), exact_ess.is_some());
        Ok(Assessment {
            verdict,
            size: whole,
            pace,
            variable,
            name,
            suspects,
            autocorrelation_time,
            is_exact,
            note,
        })
    }

    /// The experiment for one of at most two judged runs, which share the false-alarm rate.
    fn unstored(&self, chains: usize, draws: usize, is_stationary: bool) -> Result<Experiment> {
        self.experiment.replicate(self.experiment.settings().seed).adjusted(|settings| {
            settings.verdict.alpha = (settings.verdict.alpha / 2.0).max(1e-12);
            let run = &mut settings.run;
            run.superchains = run.superchains.filter(|_| chains == run.chains);
            (run.chains, run.draws, run.store, run.lags) = (chains, draws, false, Some(0));
            if is_stationary {
                (run.init, run.burn_in) = (Init::Drawn(Drawn::Stationary), BurnIn::Sweeps(0));
            }
        })
    }
}
