//! What to read, and how.

use std::convert::Infallible;
use std::str::FromStr;

use super::fault::{Result, refuse};

/// Which draws to keep, and what the files may not say about them.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Names, stems (`theta` for every `theta[..]`) or patterns with `*` and `?`. If empty, all are kept.
    pub variables: Vec<String>,
    /// The draws to drop from the start of each chain, after any warm-up that the file itself marks.
    pub burn_in: usize,
    /// Whether to cut the ends off chains that are longer than the shortest, rather than refuse them.
    pub trim: bool,
    /// The column of a table that tells its chains apart.
    pub chain_column: Choice,
    /// The column of a table that puts a chain's draws in order.
    pub draw_column: Choice,
    /// The column of importance weights. It holds their logs if its name says so, as `log_w` does.
    pub weights: Choice,
    /// How many neighbouring chains depend on each other. `None` leaves that to the file.
    pub ensemble: Option<usize>,
}

impl ReadOptions {
    /// Refuses a name for the chain or draw column, which a file in this format cannot have.
    pub(super) fn name_no_keys(&self) -> Result<()> {
        match (&self.chain_column, &self.draw_column) {
            (Choice::Named(name), _) | (_, Choice::Named(name)) => {
                refuse!("its format fixes its chains and draws, so `{name}` cannot")
            }
            _ => Ok(()),
        }
    }
}

/// Which column has a special job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The one that the file's dialect gives the job to, if any.
    #[default]
    Detect,
    /// No column.
    Absent,
    /// The column of this name.
    Named(String),
}

impl FromStr for Choice {
    type Err = Infallible;

    /// Reads a column's name, or `none`.
    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(if text == "none" { Self::Absent } else { Self::Named(text.into()) })
    }
}
