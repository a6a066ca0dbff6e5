//! What a judged run holds on to beside its record, so that it can be drawn.

use super::Experiment;
use crate::diagnostics::Running;
use crate::draws::Draws;

/// The judged variables are the columns of `subset` and `running`.
#[cfg_attr(not(feature = "report"), expect(dead_code, reason = "only the report reads it"))]
pub(crate) struct Retained {
    pub experiment: Experiment,
    /// Each column's place among the model's variables.
    pub in_model: Vec<usize>,
    /// Each column's place among the record's variables.
    pub in_record: Vec<usize>,
    /// The evenly spaced draws that the verdict scored.
    pub subset: Draws,
    /// How many draws apart they are.
    pub stride: usize,
    pub running: Running,
    /// The opening rows of an outside program's first chains, burn-in included.
    pub openings: Vec<Vec<f64>>,
}

impl std::fmt::Debug for Retained {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Retained").finish_non_exhaustive()
    }
}
