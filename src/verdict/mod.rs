//! Draws and exact answers in, a judgement out.

mod chains;
mod conclusion;
mod extremes;
mod finding;
mod impossible;
mod law;
mod marginals;
mod moments;
mod outcome;
mod posterior;
mod reasons;
mod reference;
mod rounding;
mod scores;
mod series;
mod transition;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use conclusion::Judgement;
pub(crate) use finding::{Finding, POWER, Subject};
pub(crate) use law::{Law, legendre};
pub(crate) use marginals::{Marginal, marginals};
pub use outcome::{Cause, Detectable, Status, Verdict};
pub(crate) use reasons::spell_out;
pub(crate) use reference::{Flaw, compare};
pub(crate) use rounding::rounded_like;
use rounding::{Rounding, Slack};
pub(crate) use scores::{Score, pair_reach, pairs};
use series::Series;
pub(crate) use transition::TESTED_LAGS;

use crate::diagnostics::Running;
use crate::draws::Draws;
use crate::driver::Subsample;
use crate::error::{Result, ensure};
use crate::target::{Posterior, Target};
use crate::theory::{Innovations, Theory};

/// Values that a test can score in a few milliseconds.
const CHEAP: usize = 1 << 18;

/// How strict the verdict is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VerdictSettings {
    /// The false-alarm rate of the whole verdict.
    pub alpha: f64,
    /// To pass, the run must be able to detect an error this large.
    pub tolerance: f64,
}

impl Default for VerdictSettings {
    fn default() -> Self {
        Self { alpha: 0.001, tolerance: 0.1 }
    }
}

impl VerdictSettings {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            (1e-12..1.0).contains(&self.alpha),
            "verdict.alpha",
            "must be at least 1e-12 and below 1, not {}",
            self.alpha
        );
        ensure!(self.tolerance > 0.0, "verdict.tolerance", "must be positive, not {}", self.tolerance);
        Ok(())
    }

    /// The draws that are scored: spread over the whole run, and enough for the tolerance.
    pub fn subset(&self, chains: usize, draws: usize, variables: usize, ensemble: usize) -> Subsample {
        // Stricter rates and more pairs have larger critical values, and their square sets the draws that are needed.
        let tests = variables.clamp(32, 256).pow(2) as f64 / 1024.0;
        let strictness = (libm::log(1e-5 * self.alpha / tests) / libm::log(1e-8)).max(1.0);
        let needed = 24_576.0 * strictness * (0.1 / self.tolerance).powi(2).max(1.0);
        let budget = (needed as usize).max(CHEAP / variables).min((1 << 26) / variables).max(64);
        let chains = chains.min((budget / draws.min(3)).next_multiple_of(ensemble));
        let stride = (draws / budget.div_ceil(chains)).max(1);
        Subsample { chains, draws: draws.div_ceil(stride), stride }
    }
}

/// The consecutive draws whose steps are tested.
pub(crate) fn window(chains: usize, draws: usize, variables: usize) -> Subsample {
    let chains = chains.min((CHEAP / (16 * variables)).max(4));
    Subsample { chains, draws: draws.min(CHEAP / (chains * variables)), stride: 1 }
}

/// All that a verdict rests on.
pub(crate) struct Case<'a> {
    pub target: &'a dyn Target,
    pub posterior: &'a dyn Posterior,
    pub marginals: &'a [Marginal],
    /// What the declared sampler would do; unknown if none is declared.
    pub theory: &'a Theory,
    pub innovations: Option<&'a Innovations>,
    pub settings: VerdictSettings,
    pub seed: u64,
    pub running: &'a Running,
    pub subset: &'a Draws,
    pub window: &'a Draws,
    /// If the draws were resampled by importance weights, the Pareto k of those.
    pub weights: Option<f64>,
    pub divergences: usize,
}

/// A case, with what every test derives from it.
struct Evidence<'a> {
    case: Case<'a>,
    names: &'a [String],
    alpha: f64,
    is_normal: bool,
    is_joint: bool,
    series: Series,
    precision: Rounding,
    slack: Slack,
}

impl<'a> std::ops::Deref for Evidence<'a> {
    type Target = Case<'a>;

    fn deref(&self) -> &Case<'a> {
        &self.case
    }
}

impl<'a> Evidence<'a> {
    fn new(case: Case<'a>) -> Self {
        let (precision, is_joint) =
            (Rounding::of(&case), scores::has_uniforms(case.posterior, case.marginals));
        Self {
            names: case.subset.names(),
            alpha: case.settings.alpha,
            is_normal: case.target.as_gaussian().is_some(),
            is_joint,
            series: Series::new(&case, &precision),
            slack: Slack::new(&case, &precision, is_joint),
            precision,
            case,
        }
    }

    fn count(&self) -> f64 {
        self.running.layout.chains as f64 * self.running.layout.draws as f64
    }

    /// Whether each chain can be held to the theory of a single chain.
    fn follows_one_sampler(&self) -> bool {
        self.series.ensemble == 1 && self.weights.is_none()
    }
}

pub(crate) fn judge(case: Case) -> Judgement {
    conclusion::conclude(&Evidence::new(case))
}
