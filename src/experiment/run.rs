//! What a run gives.

use std::sync::Arc;

use super::Experiment;
use crate::diagnostics::Running;
use crate::draws::Draws;
use crate::record::Record;
use crate::verdict::{Status, Verdict};

/// What a run gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The estimates, the exact answers and the verdict.
    pub record: Record,
    /// The kept draws, unless `store = false`.
    pub draws: Option<Draws>,
    /// What the verdict rested on, if there is one.
    #[cfg_attr(not(feature = "report"), expect(dead_code, reason = "only the report reads it"))]
    pub(crate) judged: Option<Arc<Judged>>,
}

impl Run {
    /// For use in a `#[test]`.
    ///
    /// # Panics
    /// With the reasons and any warnings, unless the verdict is a pass.
    #[track_caller]
    pub fn assert_pass(&self) {
        let warnings = self.record.warnings.iter().map(|warning| format!("\nwarning: {warning}"));
        assert!(self.verdict().status == Status::Pass, "{}{}", self.verdict(), warnings.collect::<String>());
    }

    /// The verdict.
    ///
    /// # Panics
    /// If there was no exact posterior to judge the draws by.
    #[track_caller]
    pub fn verdict(&self) -> &Verdict {
        self.record.verdict.as_ref().expect("these draws were not judged against a posterior")
    }
}

/// What a verdict rested on, held so that it can be drawn. The judged variables are the columns of
/// `subset` and `running`.
#[cfg_attr(not(feature = "report"), expect(dead_code, reason = "only the report reads it"))]
pub(crate) struct Judged {
    pub experiment: Experiment,
    /// Each column's place among the target's variables.
    pub in_target: Vec<usize>,
    /// Each column's place among the record's variables.
    pub in_record: Vec<usize>,
    /// The draws that the verdict scored.
    pub subset: Draws,
    /// How many draws each stands for.
    pub stride: usize,
    pub running: Running,
    /// The opening rows of an outside program's first chains, burn-in included.
    pub openings: Vec<Vec<f64>>,
}

impl std::fmt::Debug for Judged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Judged").finish_non_exhaustive()
    }
}
