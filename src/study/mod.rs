//! A grid of runs, each replicated.

mod record;

pub use record::{Axis, CellRecord, Estimate, Measure, Row, StudyRecord, Truth, label};
