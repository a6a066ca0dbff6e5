//! What a reader makes of one file.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::dialects::Role;
use super::fault::Result;
use super::loaded::Columns;
use crate::system::memory;

/// How much of a table is checked while some of its columns are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CountCheck {
    /// That each row has all its cells.
    Rows,
    /// Only the cells that are wanted, which is quicker.
    Cells,
}

/// Writes every row of the given variables, each to its own slice.
pub(super) type Fill<'a> = Box<dyn Fn(&[usize], Vec<&mut [f64]>, CountCheck) -> Result<()> + 'a>;

/// What the sampler recorded beside the variables, with a value for every row.
pub(super) type SamplerStatistics = BTreeMap<Role, Vec<f64>>;

/// The draws in one file. Their values are read last, straight into the place where they stay.
pub(super) struct FileDraws<'a> {
    pub format: &'static str,
    pub names: Vec<String>,
    pub named: bool,
    pub rows: usize,
    pub chains: Vec<ChainRows>,
    /// Whether the chains are the walkers of one ensemble.
    pub is_ensemble: bool,
    pub statistics: SamplerStatistics,
    pub max_tree_depth: Option<usize>,
    pub columns: Columns,
    pub notes: Vec<String>,
    pub fill: Fill<'a>,
}

/// The rows that hold one chain.
#[derive(Default)]
pub(super) struct ChainRows {
    /// What the file calls it, if anything.
    pub label: Option<String>,
    /// What the file calls its superchain, if anything.
    pub group: Option<String>,
    pub rows: Range<usize>,
}

impl<'a> FileDraws<'a> {
    /// Named variables, in chains of one length that follow each other.
    pub fn new(format: &'static str, names: Vec<String>, size: (usize, usize), fill: Fill<'a>) -> Self {
        let (chains, draws) = size;
        let chain = |c| ChainRows { rows: c * draws..(c + 1) * draws, ..ChainRows::default() };
        Self {
            format,
            names,
            named: true,
            rows: chains * draws,
            chains: (0..chains).map(chain).collect(),
            is_ensemble: false,
            statistics: SamplerStatistics::new(),
            max_tree_depth: None,
            columns: Columns::default(),
            notes: Vec::new(),
            fill,
        }
    }

    /// Records that some columns are no variables. `what` says what they are.
    pub fn leave_out(&mut self, what: &str, names: Vec<String>) {
        if !names.is_empty() {
            self.notes.push(format!("Left out {what}: {}.", listed(&names)));
            self.columns.left_out.extend(names);
        }
    }

    /// The same draws of only the given variables.
    pub fn select(mut self, variables: Vec<usize>) -> Self {
        let names = variables.iter().map(|&variable| std::mem::take(&mut self.names[variable])).collect();
        let all = self.fill;
        let fill: Fill = Box::new(move |chosen, out, check| {
            all(&Vec::from_iter(chosen.iter().map(|&i| variables[i])), out, check)
        });
        Self { names, fill, ..self }
    }

    /// The given rows, which may come in any order and any number of times, as these chains.
    pub fn rearrange(mut self, order: Vec<usize>, chains: Vec<ChainRows>) -> Self {
        let (held, rows) = (self.rows, order.len());
        if order.iter().copied().eq(0..held) {
            return Self { chains, ..self };
        }
        for values in self.statistics.values_mut() {
            *values = order.iter().map(|&row| values[row]).collect();
        }
        Self { rows, chains, fill: reordered(self.fill, held, order), ..self }
    }
}

/// Writes the rows in `order`, of the `held` that `stored` writes.
pub(super) fn reordered<'a>(stored: Fill<'a>, held: usize, order: Vec<usize>) -> Fill<'a> {
    Box::new(move |chosen, mut out, check| {
        if order.len() < held {
            let values = columns(held, chosen.len(), |out| stored(chosen, out, check))?;
            out.into_par_iter().zip(values).for_each(|(out, values)| gather(&values, &order, out));
        } else {
            stored(chosen, out.iter_mut().map(|column| &mut column[..held]).collect(), check)?;
            out.into_par_iter().for_each(|column| gather(&Vec::from(&column[..held]), &order, column));
        }
        Ok(())
    })
}

/// Makes room for some columns of a file, for `fill` to write.
pub(super) fn columns(
    rows: usize,
    count: usize,
    fill: impl FnOnce(Vec<&mut [f64]>) -> Result<()>,
) -> Result<Vec<Vec<f64>>> {
    check_room(rows, count)?;
    let mut values = Vec::from_iter((0..count).map(|_| vec![0.0; rows]));
    fill(values.iter_mut().map(Vec::as_mut_slice).collect()).map(|()| values)
}

pub(super) fn check_room(rows: usize, columns: usize) -> Result<(), String> {
    memory::check(8.0 * rows as f64 * columns as f64).map_err(|cause| format!("reading the draws {cause}"))
}

pub(super) fn gather(values: &[f64], rows: &[usize], out: &mut [f64]) {
    out.iter_mut().zip(rows).for_each(|(out, &row)| *out = values[row]);
}

/// Some names for a sentence, cut short if there are many.
pub(super) fn listed(names: &[String]) -> String {
    const MOST: usize = 12;
    match names.split_at_checked(MOST) {
        Some((first, rest @ [_, _, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
