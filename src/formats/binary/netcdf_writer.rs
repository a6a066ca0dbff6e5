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
        let is_whole = count == family.len()
            && array::element_names(name, &shape)
                .iter()
                .eq(variables.iter().map(|&variable| &names[variable]));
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
    if let Some(name) =
        draws.names().iter().find(|name| name.contains(['/', '\0']) || ["", "."].contains(&name.as_str()))
    {
        return Err(Error::file(path, format!("cannot hold a variable called `{name}`; use .csv")));
    }
    let bundles = bundles(draws.names());
    if bundles.len() > MAX_ARRAYS {
        let cause =
            format!("holds at most {MAX_ARRAYS} arrays and scalars, not {}; use .parquet", bundles.len());
        return Err(Error::file(path, cause));
    }
    let write = |temporary: &Path| -> Result<(), Hdf5Error> {
        let file = H5File::options().no_locking().track_order(true).track_times(false).create(temporary)?;
        let group = Group::create(&file, "posterior", draws)?;
        for Bundle { name, shape, variables } in bundles {
            checkpoint();
            group.write(name, &shape, &interleaved(draws, &variables))?;
        }
        if let Some(logs) = draws.log_weights() {
            Group::create(&file, "sample_stats", draws)?.write("log_weight", &[], &logs)?;
        }
        file.close_no_sync()
    };
    atomic::replace(path, |_, temporary| write(temporary).map_err(io::Error::other))
}

/// A group with its dimensions for the chains and draws.
struct Group {
    group: H5Group,
    size: [usize; 2],
    scales: [H5Dataset; 2],
}

impl Group {
    fn create(file: &H5File, name: &str, draws: &Draws) -> Result<Self, Hdf5Error> {
        let (group, size) = (file.create_group(name)?, [draws.chains(), draws.draws()]);
        group.set_attr_string("inference_library", "gibbsbench")?;
        let scales = [dimension(&group, "chain", size[0])?, dimension(&group, "draw", size[1])?];
        Ok(Self { group, size, scales })
    }

    fn write(&self, name: &str, shape: &[usize], values: &[f64]) -> Result<(), Hdf5Error> {
        let lengths = Vec::from_iter(self.size.iter().chain(shape).map(|&length| length as u64));
        let dataset = self.group.new_dataset::<f64>().shape(lengths).create(name)?;
        self.scales.iter().enumerate().try_for_each(|(axis, scale)| dataset.attach_scale(axis, scale))?;
        for (axis, &length) in shape.iter().enumerate() {
            dataset
                .attach_scale(axis + 2, &dimension(&self.group, &format!("{name}_dim_{axis}"), length)?)?;
        }
        dataset.write_raw(values)
    }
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
