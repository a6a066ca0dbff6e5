//! One status for a whole study, from the verdicts of its runs.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::Study;
use super::record::{Measure, StudyRecord, label};
use crate::error::Result;
use crate::verdict::Status;

impl Study<'_> {
    /// Whether the sampler is right in every cell of this study's record, and if not, a sentence on each that is not.
    ///
    /// A cell fails if more of its runs do than `alpha` explains, with `alpha` shared among the cells. Otherwise it
    /// passes if most of its runs do.
    ///
    /// # Errors
    /// If a cell's data has changed or gone.
    pub fn outcome(&self, record: &StudyRecord) -> Result<(Status, Vec<String>)> {
        let (runs, mut failed, mut open) = (record.replicates as u64, Vec::new(), Vec::new());
        for (cell, measured) in self.cells.iter().zip(&record.cells) {
            let [passes, fails] = [Measure::PassRate, Measure::FailRate].map(|measure| {
                let rate = measured.rows.first().and_then(|row| row.get(measure));
                rate.map_or(0, |rate| (rate.value * runs as f64).round() as u64)
            });
            let is_wrong = fails > 0 && {
                let alpha = self.experiment(cell)?.settings().verdict.alpha;
                // The margin keeps one run of one cell from being decided by rounding.
                let limit = alpha / record.cells.len() as f64 * (1.0 + 1e-6);
                Binomial::new(alpha, runs).is_ok_and(|by_luck| by_luck.sf(fails - 1) <= limit)
            };
            let keys = record.grid.iter().zip(&measured.values);
            let keys = Vec::from_iter(keys.map(|(axis, value)| format!("{} = {}", axis.key, label(value))));
            let place = if keys.is_empty() { String::new() } else { format!(" at {}", keys.join(", ")) };
            if is_wrong {
                failed.push(format!("{fails} of {runs} runs fail{place}"));
            } else if 2 * passes <= runs {
                open.push(format!("only {passes} of {runs} runs pass{place}"));
            }
        }
        Ok(match (failed.is_empty(), open.is_empty()) {
            (false, _) => (Status::Fail, failed),
            (true, false) => (Status::Inconclusive, open),
            (true, true) => (Status::Pass, Vec::new()),
        })
    }
}
