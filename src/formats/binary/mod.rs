//! The binary formats, which other crates decode.

mod array;
mod damage;
mod emcee;
mod hdf5;
mod netcdf;
mod netcdf_writer;
mod npy;
mod numpy;
mod parquet;

use std::path::Path;

use super::input::{Binary, Input};
use super::options::ReadOptions;
use super::part::FileDraws;
use crate::draws::Draws;
use crate::error::{Error, Result};

/// Hands the draws in a file to `add`.
pub(super) fn read(
    format: Binary,
    input: &Input,
    options: &ReadOptions,
    add: impl FnOnce(FileDraws) -> Result<()>,
) -> Result<()> {
    let read = || match format {
        Binary::Npy => add(numpy::single(input, options)?),
        Binary::Npz => add(numpy::archive(input.path, &numpy::unzip(input)?, options)?),
        Binary::Parquet => {
            add(super::layout::part(&parquet::ParquetTable::open(input)?, "Parquet", options)?)
        }
        Binary::NetCdf => {
            let file = hdf5::open(input.path)?;
            add(match emcee::backend(input.path, &file)? {
                Some(group) => emcee::part(input.path, &file, &group, options)?,
                None => netcdf::part(input.path, &file, options)?,
            })
        }
    };
    damage::contained(input.path, read)
}

pub(super) fn write(format: Binary, path: &Path, draws: &Draws) -> Result<()> {
    let taken = draws.names().iter().find(|name| ["chain", "draw"].contains(&name.as_str()));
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
