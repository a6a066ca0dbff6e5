//! What a reader makes of one file.

use std::ops::Range;

use rayon::prelude::*;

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

/// How many rows to transpose at a time: few enough to stay in cache, but whole cache lines of each column.
pub(super) fn tile_rows(width: usize) -> usize {
    const VALUES: usize = 1 << 15;
    VALUES.div_ceil(width.max(1)).next_multiple_of(8)
}

/// Fills columns from a source that is stored by rows, in parallel and a cache-sized tile at a time.
///
/// `read` gets the number of a row and a tile to fill with whole rows of `width` values from there on.
/// `out[i]` gets value `cells[i]` of each row. Of several errors, the one nearest the top is returned.
pub(super) fn fill_by_rows(
    out: Vec<&mut [f64]>,
    cells: &[usize],
    width: usize,
    read: impl Fn(usize, &mut [f64]) -> Result<()> + Sync,
) -> Result<()> {
    let rows = out.first().map_or(0, |column| column.len());
    let tile_rows = tile_rows(width).min(rows).max(1);
    let task_rows = rows.div_ceil(4 * rayon::current_num_threads()).max(1).next_multiple_of(tile_rows);
    let mut tasks: Vec<Vec<&mut [f64]>> = (0..rows.div_ceil(task_rows)).map(|_| Vec::new()).collect();
    for column in out {
        tasks.iter_mut().zip(column.chunks_mut(task_rows)).for_each(|(task, piece)| task.push(piece));
    }
    let run = |(task, mut pieces): (usize, Vec<&mut [f64]>)| {
        let (mut tile, rows) = (vec![0.0; tile_rows * width], pieces[0].len());
        (0..rows).step_by(tile_rows).try_for_each(|first| {
            let tile = &mut tile[..tile_rows.min(rows - first) * width];
            read(task * task_rows + first, tile)?;
            for (piece, &cell) in pieces.iter_mut().zip(cells) {
                let values = piece[first..].iter_mut().zip(tile.chunks_exact(width));
                values.for_each(|(value, row)| *value = row[cell]);
            }
            Ok(())
        })
    };
    tasks.into_par_iter().enumerate().map(run).find_first(Result::is_err).unwrap_or(Ok(()))
}
