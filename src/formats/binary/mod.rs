//! The binary formats, which other crates decode.

mod array;
mod damage;
mod emcee;
mod hdf5;
pub(super) mod held;
mod netcdf;
mod netcdf_writer;
mod npy;
mod numpy;
mod parquet;

use std::path::Path;

use super::fault::Result;
use super::input::{Binary, Input};
use super::layout;
use super::options::ReadOptions;
use super::part::FileDraws;
use crate::draws::Draws;
use crate::error::Error;

/// Hands the draws in a file to `add`.
pub(super) fn read(
    format: Binary,
    input: &Input,
    options: &ReadOptions,
    add: impl FnOnce(FileDraws) -> Result<()>,
) -> Result<()> {
    damage::contained(|| match format {
        Binary::Npy => add(numpy::single(input, options)?),
        Binary::Npz => add(numpy::archive(&numpy::unzip(input)?, options)?),
        Binary::Parquet => add(layout::part(&parquet::ParquetTable::open(input)?, "Parquet", options)?),
        Binary::NetCdf => {
            let file = rust_hdf5::H5File::options().no_locking().open(input.path).map_err(damage::damaged)?;
            add(match emcee::backend(&file)? {
                Some(group) => emcee::part(&file, &group, options)?,
                None => netcdf::part(&file, options)?,
            })
        }
    })
}

pub(super) fn write(format: Binary, path: &Path, draws: &Draws) -> Result<(), Error> {
    let is_no_path = |name: &str| name.contains(['/', '\0']) || ["", "."].contains(&name);
    let taken = draws.names().iter().find(|name| {
        ["chain", "draw"].contains(&name.as_str()) || (matches!(format, Binary::NetCdf) && is_no_path(name))
    });
    match (format, taken) {
        (Binary::Npy | Binary::Npz, _) if draws.weights().is_some() => {
            Err(Error::file(path, "cannot hold the draws' weights; use .csv, .parquet or .nc"))
        }
        (Binary::Npy | Binary::Npz, _) => npy::write(path, draws),
        (_, Some(name)) => {
            Err(Error::file(path, format!("cannot hold a variable called `{name}`; use .csv")))
        }
        (Binary::Parquet, _) => parquet::write(path, &draws.with_weights_as_variable()?),
        (Binary::NetCdf, _) => netcdf_writer::write(path, draws),
    }
}
