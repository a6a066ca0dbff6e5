//! What a reader makes of one file.

use std::collections::BTreeMap;
use std::ops::Range;

use super::loaded::Columns;
use crate::error::Result;

/// Writes every row of the given variables, each to its own slice.
pub(super) type Fill<'a> = Box<dyn FnOnce(&[usize], Vec<&mut [f64]>) -> Result<()> + 'a>;

/// What a file may record of each draw, beside the variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Statistic {
    Divergent,
    Energy,
    TreeDepth,
    AtMaxTreeDepth,
    LogWeight,
    Superchain,
}

/// A value of each for every row.
pub(super) type Statistics = BTreeMap<Statistic, Vec<f64>>;

/// The draws in one file. Their values are read last, straight into the place where they stay.
pub(super) struct Part<'a> {
    pub format: &'static str,
    pub names: Vec<String>,
    pub named: bool,
    pub rows: usize,
    pub chains: Vec<Chain>,
    pub statistics: Statistics,
    pub max_tree_depth: Option<usize>,
    pub columns: Columns,
    pub notes: Vec<String>,
    pub fill: Fill<'a>,
}

/// The rows that hold one chain.
pub(super) struct Chain {
    /// What the file calls it, if anything.
    pub label: Option<String>,
    pub rows: Range<usize>,
}

impl<'a> Part<'a> {
    /// Named variables, in chains of one length that follow each other.
    pub fn new(
        format: &'static str,
        names: Vec<String>,
        chains: usize,
        draws: usize,
        fill: Fill<'a>,
    ) -> Self {
        let rows = chains * draws;
        let chains = (0..chains).map(|c| Chain { label: None, rows: c * draws..(c + 1) * draws }).collect();
        Self {
            format,
            names,
            named: true,
            rows,
            chains,
            statistics: Statistics::new(),
            max_tree_depth: None,
            columns: Columns::default(),
            notes: Vec::new(),
            fill,
        }
    }
}
