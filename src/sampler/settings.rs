//! The `[sampler]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Scan;
use crate::conditional::Update;
use crate::error::{Result, ensure};

/// The most leapfrog steps in a sweep.
const MAX_STEPS: usize = 10_000;

/// How the chains move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SamplerSettings {
    /// The algorithm.
    pub kind: Kind,
    /// The order in which Gibbs updates the blocks.
    pub scan: Scan,
    /// A partition of the variables, counted from 1. Each block is drawn jointly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks: Option<Vec<Vec<usize>>>,
    /// Adler's overrelaxation, from 0 up to but not including 1. Gaussian conditionals only.
    pub overrelaxation: f64,
    /// How Gibbs draws from a conditional. The default is direct, or rejection where a conditional
    /// has no standard form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
    /// The leapfrog steps in a sweep of HMC; 1 is MALA. By default it is tuned, and varies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// The size of a leapfrog step. By default it is tuned, and varies. With `steps` too, the metric is the identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_size: Option<f64>,
}

/// The algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// Each block in turn, given the others.
    #[default]
    Gibbs,
    /// A random walk in all variables at once.
    Metropolis,
    /// Hamiltonian Monte Carlo, in unconstrained coordinates.
    Hmc,
    /// Exact independent draws.
    Independent,
}

crate::text::display_as_serialized!(Kind);

impl SamplerSettings {
    /// Checks what does not depend on the model, but for its number of variables.
    pub fn validate(&self, variables: usize) -> Result<()> {
        let w = self.overrelaxation;
        ensure!((0.0..1.0).contains(&w), "sampler.overrelaxation", "must be at least 0 and below 1, not {w}");
        let (steps, size) = (self.steps.unwrap_or(1), self.step_size.unwrap_or(1.0));
        ensure!(
            (1..=MAX_STEPS).contains(&steps),
            "sampler.steps",
            "must be from 1 to {MAX_STEPS}, not {steps}"
        );
        ensure!(size > 0.0 && size.is_finite(), "sampler.step_size", "must be positive, not {size}");
        let options = [
            ("scan", Kind::Gibbs, self.scan != Scan::Systematic),
            ("blocks", Kind::Gibbs, self.blocks.is_some()),
            ("overrelaxation", Kind::Gibbs, w != 0.0),
            ("update", Kind::Gibbs, self.update.is_some_and(|update| update != Update::Direct)),
            ("steps", Kind::Hmc, self.steps.is_some()),
            ("step_size", Kind::Hmc, self.step_size.is_some()),
        ];
        for (option, kind, given) in options {
            ensure!(
                !given || self.kind == kind,
                format!("sampler.{option}"),
                "is supported by kind = \"{kind}\" only, and not by the {} sampler",
                self.kind
            );
        }
        self.blocks.as_deref().map_or(Ok(()), |blocks| check_partition(blocks, variables))
    }

    /// Whether it is Gibbs, with an exact draw from each conditional.
    pub fn has_exact_updates(&self) -> bool {
        self.kind == Kind::Gibbs && self.update.unwrap_or_default().is_exact()
    }

    /// Whether it is of little use until a burn-in has tuned it.
    pub fn needs_tuning(&self) -> bool {
        self.kind == Kind::Hmc && self.steps.and(self.step_size).is_none()
    }

    /// The blocks, counted from 0; by default each variable is its own.
    pub fn partition(&self, variables: usize) -> Vec<Vec<usize>> {
        match &self.blocks {
            Some(blocks) => blocks.iter().map(|block| block.iter().map(|i| i - 1).collect()).collect(),
            None => (0..variables).map(|i| vec![i]).collect(),
        }
    }
}

fn check_partition(blocks: &[Vec<usize>], variables: usize) -> Result<()> {
    let rule =
        format!("blocks must be a partition, with each of the variables 1 to {variables} exactly once");
    let mut seen = vec![false; variables];
    for (b, block) in blocks.iter().enumerate() {
        ensure!(!block.is_empty(), format!("sampler.blocks.{b}"), "this block is empty: {rule}");
        for (place, &i) in block.iter().enumerate() {
            let key = format!("sampler.blocks.{b}.{place}");
            ensure!((1..=variables).contains(&i), key, "there is no variable {i}: {rule}");
            ensure!(!std::mem::replace(&mut seen[i - 1], true), key, "variable {i} appears twice: {rule}");
        }
    }
    let missing = seen.iter().take_while(|&&seen| seen).count();
    ensure!(missing == variables, "sampler.blocks", "variable {} is in no block: {rule}", missing + 1);
    Ok(())
}
