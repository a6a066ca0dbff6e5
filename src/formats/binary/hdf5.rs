//! Numbers out of an HDF5 file, whatever their type.

use rust_hdf5::{DatatypeMessage, H5Attribute, H5Dataset, Hdf5Error};

use crate::system::memory;

/// All the values of a dataset, with the last index changing fastest.
pub(super) fn numbers(dataset: &H5Dataset) -> Result<Vec<f64>, Box<dyn std::error::Error>> {
    memory::check(dataset.shape()?.iter().fold(8.0, |bytes, &length| bytes * length as f64))?;
    Ok(match dataset.datatype()? {
        DatatypeMessage::FloatingPoint { .. } => dataset.read_numeric_as::<f64>()?,
        _ => dataset.read_numeric_as::<i64>()?.into_iter().map(|value| value as f64).collect(),
    })
}

/// The numbers in an attribute, or none.
pub(super) fn attribute(attribute: Result<H5Attribute, Hdf5Error>) -> Vec<f64> {
    let Ok(attribute) = attribute else { return Vec::new() };
    let whole = |_| attribute.read_numeric_as::<i64>().map(|all| all.into_iter().map(|n| n as f64).collect());
    attribute.read_numeric_as().or_else(whole).unwrap_or_default()
}
