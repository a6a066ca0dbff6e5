//! The `[run]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::model::keys::check_count;
use crate::target::{Drawn, Init, Target};
use crate::theory::Shape;

const MAX_CHAINS: u64 = 100_000_000;
const MAX_SWEEPS: f64 = 1e15;
const MAX_LAGS: usize = 100_000;
/// The most autocorrelations over all variables.
const MAX_AUTOCORRELATIONS: usize = 10_000_000;

/// How many chains to run, and what to keep of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RunSettings {
    /// The number of chains.
    pub chains: usize,
    /// The draws that each chain keeps.
    pub draws: usize,
    /// The sweeps for each kept draw.
    pub thin: usize,
    /// The sweeps before the first that counts.
    pub burn_in: BurnIn,
    /// Where the chains start.
    pub init: Init,
    /// For nested R-hat: chain i is in group i mod superchains, and a group shares its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superchains: Option<usize>,
    /// How many neighbouring chains depend on each other, as walkers do. A program is handed whole ensembles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ensemble: Option<usize>,
    /// Whether to keep the draws; if not, memory does not grow with them.
    pub store: bool,
    /// The autocorrelations to report (default 50, or 0 if the draws are not stored).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lags: Option<usize>,
}

/// A number of sweeps, or "auto".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected \"auto\" or a whole number of sweeps, 0 or more")]
pub(crate) enum BurnIn {
    Sweeps(usize),
    Auto(Auto),
}

/// The exact burn-in where theory gives one, and otherwise a safe rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Auto {
    Auto,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self {
            chains: 64,
            draws: 10_000,
            thin: 1,
            burn_in: BurnIn::Auto(Auto::Auto),
            init: Init::Drawn(Drawn::Overdispersed),
            superchains: None,
            ensemble: None,
            store: true,
            lags: None,
        }
    }
}

impl RunSettings {
    /// Checks the settings and fills in the lags.
    pub fn validate(&mut self, target: &dyn Target, variables: usize) -> Result<()> {
        let Self { chains, draws, thin, .. } = *self;
        check_count("run.chains", chains as u64, MAX_CHAINS)?;
        ensure!(draws > 0, "run.draws", "must be at least 1");
        ensure!(
            self.ensemble() > 0 && chains.is_multiple_of(self.ensemble()),
            "run.ensemble",
            "must divide the {chains} chains into whole ensembles, and {} does not",
            self.ensemble()
        );
        ensure!(thin > 0, "run.thin", "must be at least 1");
        let burn_in = self.given_burn_in().unwrap_or(0);
        let sizes =
            [("draws", draws as f64), ("thin", draws as f64 * thin as f64), ("burn_in", burn_in as f64)];
        for (key, sweeps) in sizes.map(|(key, sweeps)| (key, sweeps * chains as f64)) {
            ensure!(
                sweeps <= MAX_SWEEPS,
                format!("run.{key}"),
                "asks for {sweeps:.1e} sweeps in all; the limit is {MAX_SWEEPS:e}"
            );
        }
        let lags = *self.lags.get_or_insert(if self.store { 50 } else { 0 });
        let most = MAX_LAGS.min(MAX_AUTOCORRELATIONS / variables);
        ensure!(lags <= most, "run.lags", "must be at most {most} for {variables} variables, not {lags}");
        if let Some(groups) = self.superchains {
            ensure!(
                groups > 1 && groups < chains && chains.is_multiple_of(groups),
                "run.superchains",
                "must divide the {chains} chains into two or more equal groups of two or more, and {groups} does not"
            );
        }

        let (space, is_stationary) = (target.space(), self.init == Init::Drawn(Drawn::Stationary));
        ensure!(
            !is_stationary || target.posterior().is_some(),
            "run.init",
            "needs an exact posterior to draw from"
        );
        for (k, point) in self.init.points().iter().enumerate() {
            let key =
                if let Init::Points(_) = self.init { format!("run.init.{k}") } else { "run.init".into() };
            ensure!(
                point.len() == variables,
                key,
                "a start has {} values, but the model has {variables} variables",
                point.len()
            );
            // Beyond this, the exact burn-in would need powers of a sweep that are too small to keep.
            ensure!(
                space.contains(point) && (!target.has_density() || target.log_density(point) > -1e50),
                key,
                "this start is outside the posterior's support (a discrete variable must be a whole number), or over 1e25 sds away"
            );
        }
        Ok(())
    }

    /// The burn-in, unless it is automatic.
    pub fn given_burn_in(&self) -> Option<usize> {
        if let BurnIn::Sweeps(sweeps) = self.burn_in { Some(sweeps) } else { None }
    }

    /// How many neighbouring chains depend on each other.
    pub fn ensemble(&self) -> usize {
        self.ensemble.unwrap_or(1)
    }

    /// The size of the run, with no more lags than its chains have.
    pub fn shape(&self) -> Shape {
        Shape {
            chains: self.chains,
            draws: self.draws,
            thin: self.thin,
            lags: self.lags.unwrap_or(0).min(self.draws - 1),
        }
    }
}
