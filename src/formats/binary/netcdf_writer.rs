//! Saving draws as ArviZ's netCDF.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use rayon::prelude::*;
use rust_hdf5::{H5Dataset, H5File, H5Group, Hdf5Error};

use super::array;
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::formats::elements::split_element;
use crate::formats::tiles::{copy_rows, tile_rows};
use crate::system::atomic;
use crate::system::cancel::checkpoint;

/// The most datasets that are written. Each rewrites the list of those that share its dimensions.
const MAX_ARRAYS: usize = 20_000;

/// One dataset to write.
struct Bundle<'a> {
    name: &'a str,
    shape: Vec<usize>,
    /// The variable in each element, with the last index changing fastest.
    variables: Vec<usize>,
}

/// Makes an array of the variables that share a stem if they are all of its elements, and scalars otherwise.
fn bundles(names: &[String]) -> Vec<Bundle<'_>> {
    let stem = |variable: usize| names[variable].split('[').next().unwrap_or_default();
    let mut families: HashMap<&str, Vec<usize>> = HashMap::new();
    (0..names.len()).for_each(|variable| families.entry(stem(variable)).or_default().push(variable));
    let mut families: Vec<Vec<usize>> = families.into_values().collect();
    families.sort_unstable();
    let as_array = |family: &[usize]| {
        let indices = |&variable: &usize| {
            let indices = split_element(&names[variable])?.1.into_iter().map(|index| index.parse().ok());
            Some((indices.collect::<Option<Vec<usize>>>()?, variable))
        };
        let mut elements: Vec<_> = family.iter().map(indices).collect::<Option<_>>()?;
        elements.sort_unstable();
        let (name, shape) = (stem(family[0]), elements.last()?.0.clone());
        let variables: Vec<usize> = elements.into_iter().map(|(_, variable)| variable).collect();
        let count = shape.iter().try_fold(1_usize, |count, &length| count.checked_mul(length))?;
        let own = variables.iter().map(|&variable| &names[variable]);
        let is_whole = count == family.len() && own.eq(&array::element_names(name, &shape));
        (is_whole && !["", "chain", "draw"].contains(&name)).then_some(Bundle { name, shape, variables })
    };
    let scalar =
        |&variable: &usize| Bundle { name: &names[variable], shape: Vec::new(), variables: vec![variable] };
    let bundle = |family: &Vec<usize>| {
        as_array(family).map_or_else(|| family.iter().map(scalar).collect(), |array| vec![array])
    };
    families.iter().flat_map(bundle).collect()
}

pub(super) fn write(path: &Path, draws: &Draws) -> Result<()> {
    let bundles = bundles(draws.names());
    if bundles.len() > MAX_ARRAYS {
        let cause =
            format!("holds at most {MAX_ARRAYS} arrays and scalars, not {}; use .parquet", bundles.len());
        return Err(Error::file(path, cause));
    }
    let write = |temporary: &Path| -> Result<(), Hdf5Error> {
        let file = H5File::options().no_locking().track_order(true).track_times(false).create(temporary)?;
        let arrays = bundles.into_iter().map(|it| (it.name, it.shape, interleaved(draws, &it.variables)));
        write_group(&file.create_group("posterior")?, draws, arrays)?;
        if let Some(logs) = draws.log_weights() {
            write_group(&file.create_group("sample_stats")?, draws, [("log_weight", Vec::new(), logs)])?;
        }
        file.close_no_sync()
    };
    atomic::replace(path, |_, temporary| write(temporary).map_err(io::Error::other))
}

/// Writes the dimensions of the chains and draws, and then each array: its name, other axes and values.
fn write_group<'a>(
    group: &H5Group,
    draws: &Draws,
    arrays: impl IntoIterator<Item = (&'a str, Vec<usize>, Vec<f64>)>,
) -> Result<(), Hdf5Error> {
    group.set_attr_string("inference_library", "gibbsbench")?;
    let size = [draws.chains(), draws.draws()];
    let scales = [dimension(group, "chain", size[0])?, dimension(group, "draw", size[1])?];
    for (name, shape, values) in arrays {
        checkpoint();
        let lengths = Vec::from_iter(size.iter().chain(&shape).map(|&length| length as u64));
        let dataset = group.new_dataset::<f64>().shape(lengths).create(name)?;
        scales.iter().enumerate().try_for_each(|(axis, scale)| dataset.attach_scale(axis, scale))?;
        for (axis, &length) in shape.iter().enumerate() {
            dataset.attach_scale(axis + 2, &dimension(group, &format!("{name}_dim_{axis}"), length)?)?;
        }
        dataset.write_raw(&values)?;
    }
    Ok(())
}

/// Coordinates count from 0, as ArviZ's do.
fn dimension(group: &H5Group, name: &str, length: usize) -> Result<H5Dataset, Hdf5Error> {
    let scale = group.new_dataset::<i64>().shape([length as u64]).create(name)?;
    scale.write_raw(&Vec::from_iter(0..length as i64))?;
    scale.set_scale(Some(name)).map(|()| scale)
}

/// The draws of some variables, by chain, then draw, then variable.
fn interleaved(draws: &Draws, variables: &[usize]) -> Vec<f64> {
    let mut values = vec![0.0; draws.chains() * draws.draws() * variables.len()];
    let rows = tile_rows(variables.len());
    let tiles = values.par_chunks_mut(rows * variables.len()).enumerate();
    tiles.for_each(|(index, tile)| copy_rows(draws, variables.iter().copied(), index * rows, tile));
    values
}
