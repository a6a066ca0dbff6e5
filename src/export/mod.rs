//! Records as text: tables, sentences, CSV, Markdown and JUnit XML.

pub(crate) mod csv;
mod describe;
#[cfg(feature = "report")]
pub(crate) mod junit;
pub(crate) mod markdown;
mod table;

pub use csv::summary_csv;
pub(crate) use describe::plural;
pub use describe::{headline, meaning, throughput, warnings};
#[cfg(feature = "report")]
pub use junit::junit;
pub use markdown::markdown;
pub use table::{Table, answers_table, detail_tables, effort_table, summary_table};

// These are for the command line, and no part of the library's promise.
#[doc(hidden)]
pub use crate::text::{count, printable, significant};
