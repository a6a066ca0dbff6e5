//! What a reader makes of one file.

use std::ops::Range;

use crate::error::Result;

/// Writes every row of the given variables, each to its own slice.
pub(super) type Fill<'a> = Box<dyn FnOnce(&[usize], Vec<&mut [f64]>) -> Result<()> + 'a>;

/// The draws in one file. Their values are read last, straight into the place where they stay.
pub(super) struct Part<'a> {
    pub format: &'static str,
    pub names: Vec<String>,
    pub named: bool,
    pub rows: usize,
    pub chains: Vec<Chain>,
    /// For each row, whether it diverged.
    pub divergent: Option<Vec<bool>>,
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
        Self { format, names, named: true, rows, chains, divergent: None, notes: Vec::new(), fill }
    }
}
