//! Saving draws, in the format that the file's extension names.

use std::io::Write;
use std::path::Path;

use super::decimal;
use super::fault::in_file;
use super::input::Binary;
use super::tiles::write_rows;
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::system::atomic;

/// The binary format that a path's extension names, or `None` for CSV.
fn format(path: &Path) -> Result<Option<Binary>> {
    let format = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "csv" => return Ok(None),
        "npy" => Binary::Npy,
        "parquet" => Binary::Parquet,
        "nc" => Binary::NetCdf,
        _ => return Err(Error::file(path, "a file of draws must end in .csv, .npy, .parquet or .nc")),
    };
    format.available().map(Some).map_err(in_file(path))
}

/// Checks, before there are draws to write, that [`write_draws`] knows the path's extension.
///
/// # Errors
/// If it does not.
pub fn check_extension(path: &Path) -> Result<()> {
    format(path).map(drop)
}

/// Saves draws as `.csv`, `.npy`, `.parquet` or `.nc`, keeping every bit. The file is whole or as it was.
///
/// Weights are saved as their logs, so they come back to within rounding.
///
/// # Errors
/// If the extension is not one of those, the format cannot hold the names or weights, or the file cannot be written.
pub fn write_draws(path: &Path, draws: &Draws) -> Result<()> {
    match format(path)? {
        #[cfg(feature = "formats")]
        Some(format) => super::binary::write(format, path, draws),
        _ => write_csv(path, &draws.with_weights_as_variable()?),
    }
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
