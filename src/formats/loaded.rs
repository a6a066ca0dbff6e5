//! What was read.

use serde::{Deserialize, Serialize};

use crate::diagnostics::Trajectories;
use crate::draws::Draws;

/// Draws, and what their files said about them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The draws that were kept, with their weights and ensembles.
    pub draws: Draws,
    /// False if the files have no names, so that the variables are `x[1]`, `x[2]` and so on.
    pub named: bool,
    /// The names of all the first file's variables, whether or not they were chosen.
    pub available: Vec<String>,
    /// The name of the first file's format, for people.
    pub format: &'static str,
    /// What was made of the first file's columns.
    pub columns: Columns,
    /// Each chain's group, numbered from 0 as they first appear, if every file has a column for it.
    pub superchains: Option<Vec<usize>>,
    /// How many of the kept draws diverged, if every file records that.
    pub divergences: Option<usize>,
    /// What a Hamiltonian sampler's statistics say of the kept draws, as far as every file has them.
    pub trajectories: Option<Trajectories>,
    /// Sentences on which columns were taken for what, and on what was left out.
    pub notes: Vec<String>,
}

/// The columns of a file that were not read as variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Columns {
    /// The column that told the chains apart.
    pub chain: Option<String>,
    /// The column that put the draws in order.
    pub draw: Option<String>,
    /// The column of importance weights, or of their logs.
    pub weight: Option<String>,
    /// The column that said how often the chain stayed at each row.
    pub repeats: Option<String>,
    /// The column that marked the warm-up.
    pub warmup: Option<String>,
    /// The column that put the chains in groups.
    pub superchain: Option<String>,
    /// The columns that held indices of the variables.
    pub indices: Vec<String>,
    /// The others: sampler statistics, words and copies.
    pub left_out: Vec<String>,
}

impl From<Draws> for Loaded {
    /// Draws of which nothing more is known.
    fn from(draws: Draws) -> Self {
        let (columns, superchains, divergences, trajectories, notes) = Default::default();
        let (named, available, format) = (true, draws.names().to_vec(), "memory");
        Self { draws, named, available, format, columns, superchains, divergences, trajectories, notes }
    }
}
