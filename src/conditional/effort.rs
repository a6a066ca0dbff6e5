//! Counts of a sampler's work.

use serde::{Deserialize, Serialize};

use crate::lanes::Mask;

/// The work of one kind of update, after the burn-in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effort {
    /// The variable that is updated, counted from 0; `None` for a move of all at once.
    pub variable: Option<usize>,
    /// How it is updated, such as "slice".
    pub method: String,
    /// How often it was updated.
    pub updates: u64,
    /// The points that were proposed.
    pub proposals: u64,
    /// The proposals that were accepted.
    pub accepted: u64,
    /// The evaluations of a density.
    pub evaluations: u64,
    /// The evaluations of a gradient.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub gradients: u64,
    /// The kept draws with a divergence in any of their sweeps.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub divergences: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// An [`Effort`] as it is being counted, over the lanes that hold chains. By default there are none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counter {
    lanes: u64,
    pub updates: u64,
    pub proposals: u64,
    pub accepted: u64,
    pub evaluations: u64,
    pub gradients: u64,
    pub divergences: u64,
}

impl Counter {
    pub fn new(chains: usize) -> Self {
        Self { lanes: (1 << chains) - 1, ..Self::default() }
    }

    #[inline(always)]
    pub fn chains(&self) -> u64 {
        u64::from(self.lanes.count_ones())
    }

    /// The chains of which `mask` holds.
    #[inline(always)]
    pub fn count(&self, mask: impl Mask) -> u64 {
        u64::from((mask.bits() & self.lanes).count_ones())
    }

    pub fn effort(&self, variable: Option<usize>, method: &str) -> Effort {
        let Self { updates, proposals, accepted, evaluations, gradients, divergences, .. } = *self;
        Effort {
            variable,
            method: method.into(),
            updates,
            proposals,
            accepted,
            evaluations,
            gradients,
            divergences,
        }
    }
}

/// Adds up the work on each variable by each method. Chains need not list the same ones, since a random
/// scan may miss a variable, so the total is put in order of variable and then of method.
pub(crate) fn add_effort(mut total: Vec<Effort>, more: Vec<Effort>) -> Vec<Effort> {
    fn kind(effort: &Effort) -> (Option<usize>, &str) {
        (effort.variable, &effort.method)
    }
    total.extend(more);
    total.sort_by(|a, b| kind(a).cmp(&kind(b)));
    total.dedup_by(|more, sum| {
        let is_same = kind(more) == kind(sum);
        if is_same {
            sum.updates += more.updates;
            sum.proposals += more.proposals;
            sum.accepted += more.accepted;
            sum.evaluations += more.evaluations;
            sum.gradients += more.gradients;
            sum.divergences += more.divergences;
        }
        is_same
    });
    total
}
