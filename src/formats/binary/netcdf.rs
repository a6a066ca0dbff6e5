//! ArviZ's netCDF: an HDF5 file whose `posterior` group has an array for each variable.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use rayon::prelude::*;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Group, Hdf5Error};

use super::array::{self, Axis, Layout};
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::formats::part::{Fill, Part, Statistic, Statistics};
use crate::formats::tiles::{copy_rows, tile_rows};
use crate::{atomic, memory};

/// A dataset with a chain and a draw dimension.
struct Array {
    name: String,
    dataset: H5Dataset,
    layout: Layout,
}

impl Array {
    fn size(&self) -> (usize, usize) {
        (self.layout.chain.length, self.layout.draw.length)
    }

    /// Writes the given elements, undoing the CF conventions for missing and packed values.
    fn fill(&self, path: &Path, elements: &[usize], out: Vec<&mut [f64]>) -> Result<()> {
        let read = || match self.dataset.datatype()? {
            DatatypeMessage::FloatingPoint { .. } => self.dataset.read_numeric_as::<f64>(),
            _ => Ok(self.dataset.read_numeric_as::<i64>()?.into_iter().map(|value| value as f64).collect()),
        };
        let mut values =
            read().map_err(|error| Error::file(path, format!("cannot read `{}`: {error}", self.name)))?;
        let number = |name| attribute(&self.dataset, name).first().copied().filter(|value| !value.is_nan());
        for missing in ["_FillValue", "missing_value"].into_iter().filter_map(number) {
            values.iter_mut().filter(|value| **value == missing).for_each(|value| *value = f64::NAN);
        }
        let (scale, offset) = (number("scale_factor"), number("add_offset"));
        if scale.or(offset).is_some() {
            values
                .iter_mut()
                .for_each(|value| *value = *value * scale.unwrap_or(1.0) + offset.unwrap_or(0.0));
        }
        self.layout.gather(&values, elements, out)
    }
}

/// The numbers in an attribute, or none.
fn attribute(dataset: &H5Dataset, name: &str) -> Vec<f64> {
    let Ok(attribute) = dataset.attr(name) else { return Vec::new() };
    let whole = |_| attribute.read_numeric_as::<i64>().map(|all| all.into_iter().map(|n| n as f64).collect());
    attribute.read_numeric_as().or_else(whole).unwrap_or_default()
}

fn is_dimension(dataset: &H5Dataset) -> bool {
    dataset.attr("CLASS").is_ok()
}

/// The arrays of draws in a group, and the names of its other variables.
fn arrays(file: &H5File, group: &H5Group) -> Result<(Vec<Array>, Vec<String>), Box<dyn std::error::Error>> {
    let open = |name: &str| file.dataset(&format!("{}/{name}", group.name().trim_end_matches('/')));
    let scale = |name: &str| open(name).or_else(|_| file.dataset(name)).ok().filter(is_dimension);
    let scales = [scale("chain"), scale("draw")];
    let ids = scales.each_ref().map(|scale| attribute(scale.as_ref()?, "_Netcdf4Dimid").first().copied());
    let datasets: Vec<_> = group
        .dataset_names()?
        .into_iter()
        .map(|name| open(&name).map(|it| (name, it)))
        .collect::<Result<_, _>>()?;
    let [names_chain, names_draw] = scales.each_ref().map(Option::is_some);
    let is_one_chosen = !names_chain && open("chain").is_ok();
    if !names_draw && (open("draw").is_ok() || scale("sample").is_some()) {
        return Err("its chains and draws are one dimension; save the posterior before it is stacked".into());
    }
    let (mut arrays, mut others, mut cost) = (Vec::new(), Vec::new(), 0.0);
    for (name, dataset) in datasets.into_iter().filter(|(_, dataset)| !is_dimension(dataset)) {
        let (shape, own) = (dataset.shape()?, attribute(&dataset, "_Netcdf4Coordinates"));
        // Where the file does not number its dimensions, they are in ArviZ's order.
        let place = |id: Option<f64>, usual: usize| match id {
            Some(id) if own.len() == shape.len() => own.iter().position(|own| *own == id),
            _ => (usual < shape.len()).then_some(usual),
        };
        let draw = place(ids[1], usize::from(names_chain || !names_draw || shape.len() > 1));
        // Under any other name, the dimension before the draws is still that of the chains.
        let has_chains = names_chain || (draw != Some(0) && !is_one_chosen);
        let chain = place(ids[0], 0).filter(|_| has_chains);
        let is_numeric = matches!(
            dataset.datatype()?,
            DatatypeMessage::FloatingPoint { .. }
                | DatatypeMessage::FixedPoint { .. }
                | DatatypeMessage::Enum { .. }
        );
        let Some(draw) = draw.filter(|_| is_numeric && chain.is_some() == has_chains) else {
            others.push(name);
            continue;
        };
        let rest = || (0..shape.len()).filter(|&axis| axis != draw && Some(axis) != chain);
        let length = |axis: usize| shape[axis].max(1) as f64;
        // Arrays are read one at a time, but the names of all are held.
        let elements = rest().map(length).product();
        memory::check(cost + array::cost(chain.map_or(1.0, length), length(draw), elements))
            .map_err(|cause| format!("`{name}`, of shape {shape:?}, {cause}"))?;
        cost += array::cost(0.0, 0.0, elements);
        let axes = array::row_major(&shape.iter().map(|&length| length as usize).collect::<Vec<_>>());
        let (chain, others) = (chain.map_or(Axis::ABSENT, |i| axes[i]), rest().map(|i| axes[i]).collect());
        let layout = Layout { chain, draw: axes[draw], others };
        arrays.push(Array { name, dataset, layout });
    }
    Ok((arrays, others))
}

pub(super) fn part(path: &Path) -> Result<Part<'_>> {
    let file = H5File::options().no_locking().open(path);
    let file = file.map_err(|error| Error::file(path, format!("is damaged or cut short ({error})")))?;
    let read = |group: &H5Group| {
        arrays(&file, group).map_err(|error| Error::file(path, format!("cannot read: {error}")))
    };
    // A posterior that was saved on its own has no groups.
    let posterior =
        file.root_group().group("posterior").or_else(|_| file.dataset("draw").map(|_| file.root_group()));
    let (posterior, others) = read(&posterior.map_err(|_| Error::file(path, "has no `posterior` group"))?)?;
    let none = || Error::file(path, "has no numeric variable with a dimension for the draws");
    let size = posterior.first().ok_or_else(none)?.size();
    if let Some(odd) = posterior.iter().find(|array| array.size() != size) {
        let (name, first) = (&odd.name, &posterior[0].name);
        return Err(Error::file(path, format!("`{name}` and `{first}` differ in their chains or draws")));
    }
    let statistics = file.root_group().group("sample_stats").ok().map(|group| read(&group)).transpose()?;
    let mut recorded = Statistics::new();
    for array in statistics.iter().flat_map(|(arrays, _)| arrays) {
        let statistic = match array.name.as_str() {
            _ if array.size() != size || !array.layout.others.is_empty() => continue,
            "diverging" => Statistic::Divergent,
            "energy" => Statistic::Energy,
            "tree_depth" => Statistic::TreeDepth,
            "reached_max_treedepth" => Statistic::AtMaxTreeDepth,
            _ => continue,
        };
        array.fill(path, &[0], vec![recorded.entry(statistic).or_insert(vec![0.0; size.0 * size.1])])?;
    }
    let (mut names, mut sources) = (Vec::new(), Vec::new());
    for (index, array) in posterior.iter().enumerate() {
        let own = array::element_names(&array.name, &array.layout.shape());
        sources.extend((0..own.len()).map(|element| (index, element)));
        names.extend(own);
    }
    let fill: Fill = Box::new(move |chosen, out| {
        let mut wanted: Vec<(Vec<_>, Vec<_>)> = posterior.iter().map(|_| Default::default()).collect();
        for (&variable, out) in chosen.iter().zip(out) {
            let (index, element) = sources[variable];
            wanted[index].extend([(element, out)]);
        }
        let mut work = posterior.iter().zip(wanted).filter(|(_, (elements, _))| !elements.is_empty());
        work.try_for_each(|(array, (elements, out))| array.fill(path, &elements, out))
    });
    let mut part = Part::new("ArviZ netCDF", names, size.0, size.1, fill);
    part.statistics = recorded;
    if !others.is_empty() {
        part.notes.push(format!("Left out what is not numbers by chain and draw: {}.", others.join(", ")));
    }
    Ok(part)
}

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
            let text = names[variable].split_once('[')?.1.strip_suffix(']')?;
            Some((text.split(',').map(|index| index.parse().ok()).collect::<Option<Vec<usize>>>()?, variable))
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
        let group = file.create_group("posterior")?;
        group.set_attr_string("inference_library", "gibbsbench")?;
        // Coordinates count from 0, as ArviZ's do.
        let dimension = |name: &str, length: usize| {
            let scale = group.new_dataset::<i64>().shape([length as u64]).create(name)?;
            scale.write_raw(&Vec::from_iter(0..length as i64))?;
            scale.set_scale(Some(name)).map(|()| scale)
        };
        let (chain, draw) = (dimension("chain", draws.chains())?, dimension("draw", draws.draws())?);
        for Bundle { name, shape, variables } in bundles {
            let lengths = [draws.chains(), draws.draws()].into_iter().chain(shape.iter().copied());
            let dataset =
                group.new_dataset::<f64>().shape(Vec::from_iter(lengths.map(|n| n as u64))).create(name)?;
            dataset.attach_scale(0, &chain)?;
            dataset.attach_scale(1, &draw)?;
            for (axis, &length) in shape.iter().enumerate() {
                dataset.attach_scale(axis + 2, &dimension(&format!("{name}_dim_{axis}"), length)?)?;
            }
            dataset.write_raw(&interleaved(draws, &variables))?;
        }
        file.close_no_sync()
    };
    atomic::replace(path, |_, temporary| write(temporary).map_err(io::Error::other))
}

/// The draws of some variables, by chain, then draw, then variable.
fn interleaved(draws: &Draws, variables: &[usize]) -> Vec<f64> {
    let mut values = vec![0.0; draws.chains() * draws.draws() * variables.len()];
    let rows = tile_rows(variables.len());
    let tiles = values.par_chunks_mut(rows * variables.len()).enumerate();
    tiles.for_each(|(index, tile)| copy_rows(draws, variables.iter().copied(), index * rows, tile));
    values
}
