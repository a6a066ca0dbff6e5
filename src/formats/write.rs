//! Saving draws, in the format that the file's extension names.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use rayon::prelude::*;

use super::decimal;
use super::input::Binary;
use super::part::tile_rows;
use crate::atomic;
use crate::draws::Draws;
use crate::error::{Error, Result};

/// The binary format that a path's extension names, or `None` for CSV.
fn format(path: &Path) -> Result<Option<Binary>> {
    let format = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "csv" => return Ok(None),
        "npy" => Binary::Npy,
        "parquet" => Binary::Parquet,
        "nc" => Binary::NetCdf,
        _ => return Err(Error::file(path, "a file of draws must end in .csv, .npy, .parquet or .nc")),
    };
    format.available(path).map(Some)
}

/// Checks what can be known of [`write_draws`] before there are draws to write.
///
/// # Errors
/// If the extension is not known, the path is a folder, or no file can be made beside it.
pub fn check_destination(path: &Path) -> Result<()> {
    format(path)?;
    if path.is_dir() {
        return Err(Error::file(path, "is a folder"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        return Err(Error::file(path, format!("the folder {} does not exist", folder.display())));
    }
    tempfile::tempfile_in(folder)
        .map(drop)
        .map_err(|error| Error::file(path, format!("cannot write: {error}")))
}

/// Saves draws as `.csv`, `.npy`, `.parquet` or `.nc`, keeping every bit. The file is whole or as it was.
///
/// # Errors
/// If the extension is not one of those, the format cannot hold the names, or the file cannot be written.
pub fn write_draws(path: &Path, draws: &Draws) -> Result<()> {
    match format(path)? {
        #[cfg(feature = "formats")]
        Some(format) => super::binary::write(format, path, draws),
        _ => write_csv(path, draws),
    }
}

/// Users' text as a CSV cell's content, such that a spreadsheet does not take it for a formula.
pub(crate) fn text_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula && !text.parse::<f64>().is_ok_and(f64::is_finite) {
        format!("'{text}").into()
    } else {
        text.into()
    }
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

fn write_csv(path: &Path, draws: &Draws) -> Result<()> {
    let quoted = |name: &String| {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_.[]:".contains(c));
        if is_plain { format!(",{name}") } else { format!(",\"{}\"", name.replace('"', "\"\"")) }
    };
    atomic::write_with(path, |out| {
        writeln!(out, "chain,draw{}", draws.names().iter().map(quoted).collect::<String>())?;
        write_rows(out, draws, |first, tile, bytes| {
            let mut whole = itoa::Buffer::new();
            for (row, values) in (first..).zip(tile.chunks_exact(draws.names().len())) {
                bytes.extend(whole.format(row / draws.draws() + 1).as_bytes());
                bytes.push(b',');
                bytes.extend(whole.format(row % draws.draws() + 1).as_bytes());
                for &value in values {
                    bytes.push(b',');
                    decimal::write(value, bytes);
                }
                bytes.push(b'\n');
            }
        })
    })
}
