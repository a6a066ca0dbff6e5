//! Records as text: CSV, Markdown and JUnit XML.

pub(crate) mod csv;
mod describe;
#[cfg(feature = "report")]
pub(crate) mod junit;
pub(crate) mod markdown;
mod table;

pub use csv::summary_csv;
pub(crate) use describe::plural;
#[cfg(feature = "report")]
pub use junit::junit;
pub use markdown::markdown;
// These are for the command line, and no part of the library's promise.
#[doc(hidden)]
pub use {
    crate::text::{count, printable, significant},
    describe::{headline, meaning, missing_theory, throughput, warnings},
    table::{Table, answers_table, detail_tables, effort_table, quantile_errors, summary_table},
};
