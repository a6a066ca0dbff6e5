//! The flags that say how to read files of draws.

use crate::formats::{Choice, ReadOptions};
use clap::Args;

#[derive(Args)]
#[group(skip)]
pub struct Reading {
    /// The variables to keep: names, arrays such as theta, or patterns with * and ?
    #[arg(long, value_name = "NAMES", help_heading = "Reading")]
    variables: Vec<String>,
    /// Drop this many draws from the start of each chain
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Reading")]
    burn_in: usize,
    /// Cut chains of unequal length to the shortest
    #[arg(long, help_heading = "Reading")]
    trim: bool,
    /// The column that tells the chains apart, or none
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    chain_column: Option<Choice>,
    /// The column that puts the draws in order, or none
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    draw_column: Option<Choice>,
    /// The column of importance weights, or none; a name such as log_w holds their logs
    #[arg(long, value_name = "COLUMN", help_heading = "Reading")]
    weights: Option<Choice>,
    /// Each N neighbouring chains depend on each other, as walkers and antithetic pairs do
    #[arg(long, value_name = "N", help_heading = "Reading")]
    ensemble: Option<usize>,
}

impl Reading {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            variables: self.variables.iter().flat_map(|list| split_names(list)).collect(),
            burn_in: self.burn_in,
            trim: self.trim,
            chain_column: self.chain_column.clone().unwrap_or_default(),
            draw_column: self.draw_column.clone().unwrap_or_default(),
            weights: self.weights.clone().unwrap_or_default(),
            ensemble: self.ensemble,
        }
    }
}

/// Splits at the commas that are not within brackets, so that `a[1,2]` and `Sigma(1,2)` stay whole.
pub fn split_names(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from("[({".contains(c)) - i32::from("])}".contains(c));
        c == ',' && depth <= 0
    };
    list.split(is_separator).map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn commas_within_any_brackets_split_nothing() {
        assert_eq!(
            super::split_names("Sigma(1,2), a[1,2],TL{1,2},mu"),
            ["Sigma(1,2)", "a[1,2]", "TL{1,2}", "mu"]
        );
    }
}
