//! Between rows, as most files store draws, and columns, as we do: in parallel, a tile at a time.

use std::io::Write;

use rayon::prelude::*;

use super::fault::Result;
use crate::draws::Draws;
use crate::system::cancel::checkpoint;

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
            checkpoint();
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

/// Fills `tile` with rows of the given variables, from row `first` on.
pub(super) fn copy_rows(
    draws: &Draws,
    variables: impl ExactSizeIterator<Item = usize>,
    first: usize,
    tile: &mut [f64],
) {
    let width = variables.len();
    for (cell, variable) in variables.enumerate() {
        let values = tile.chunks_exact_mut(width).zip(&draws.variable(variable)[first..]);
        values.for_each(|(row, value)| row[cell] = *value);
    }
}

/// Writes all rows (chain after chain), with `encode` turning several runs of them into bytes at once.
pub(super) fn write_rows(
    out: &mut impl Write,
    draws: &Draws,
    encode: impl Fn(usize, &[f64], &mut Vec<u8>) + Sync,
) -> std::io::Result<()> {
    let (rows, width) = (draws.chains() * draws.draws(), draws.names().len());
    let run = tile_rows(width);
    let mut buffers = vec![(Vec::new(), Vec::new()); 2 * rayon::current_num_threads()];
    for start in (0..rows).step_by(run * buffers.len()) {
        checkpoint();
        buffers.par_iter_mut().enumerate().for_each(|(index, (tile, bytes))| {
            let first = rows.min(start + index * run);
            tile.resize(run.min(rows - first) * width, 0.0);
            copy_rows(draws, 0..width, first, tile);
            bytes.clear();
            encode(first, tile, bytes);
        });
        buffers.iter().try_for_each(|(_, bytes)| out.write_all(bytes))?;
    }
    Ok(())
}
