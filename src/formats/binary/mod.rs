//! The binary formats, which other crates decode.

mod array;
mod netcdf;
mod npy;
mod panics;
mod parquet;

use std::path::Path;

use super::input::{Binary, Input};
use super::part::Part;
use crate::draws::Draws;
use crate::error::{Error, Result};

/// Hands the draws in a file to `add`.
pub(super) fn read(format: Binary, input: &Input, add: impl FnOnce(Part) -> Result<()>) -> Result<()> {
    let read = || match format {
        Binary::Npy => add(npy::part(input)?),
        Binary::Parquet => add(super::frame::part(&parquet::Columns::open(input)?, "Parquet")?),
        Binary::NetCdf => add(netcdf::part(input.path)?),
    };
    panics::contained(input.path, read)
}

pub(super) fn write(format: Binary, path: &Path, draws: &Draws) -> Result<()> {
    let taken = draws.names().iter().find(|name| ["chain", "draw"].contains(&name.as_str()));
    match (format, taken) {
        (Binary::Npy, _) => npy::write(path, draws),
        (_, Some(name)) => {
            Err(Error::file(path, format!("cannot hold a variable called `{name}`; use .csv")))
        }
        (Binary::Parquet, _) => parquet::write(path, draws),
        (Binary::NetCdf, _) => netcdf::write(path, draws),
    }
}
