//! Records as text: CSV, Markdown and JUnit XML, or an [`Overview`] to lay out in some other way.

pub(crate) mod check;
pub(crate) mod csv;
mod describe;
#[cfg(feature = "report")]
pub(crate) mod junit;
pub(crate) mod markdown;
mod table;

pub use csv::{Column, estimate_columns, summary_columns, summary_csv};
pub use describe::Overview;
pub(crate) use describe::plural;
#[cfg(feature = "report")]
pub use junit::junit;
pub use markdown::markdown;
pub use table::{Heading, Table, answers_table};

pub use crate::system::atomic::write_file;
pub use crate::text::{count, printable, significant};
