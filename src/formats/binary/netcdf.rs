//! ArviZ's netCDF: an HDF5 file whose `posterior` group has an array for each variable.

use std::collections::{HashMap, HashSet};

use rust_hdf5::DatatypeMessage::{Enum, FixedPoint, FloatingPoint};
use rust_hdf5::{H5Dataset, H5File, H5Group};

use super::array::{self, Axes};
use super::hdf5::{attribute, numbers};
use crate::formats::elements::owner_of_axis;
use crate::formats::fault::{Result, refuse};
use crate::formats::options::{Choice, ReadOptions};
use crate::formats::part::{FileDraws, Fill, reordered};
use crate::system::memory;

/// What ArviZ calls the dimensions of the chains and the draws.
const USUAL: [&str; 2] = ["chain", "draw"];

/// A dataset with a chain and a draw dimension.
struct NetcdfArray {
    name: String,
    dataset: H5Dataset,
    layout: Axes,
    /// The labels of each of its other dimensions.
    labels: Vec<Vec<String>>,
}

impl NetcdfArray {
    /// What reads the elements, undoing the CF conventions for missing and packed values.
    fn fill(self) -> Fill<'static> {
        Box::new(move |elements, out, _| {
            let mut values =
                numbers(&self.dataset).map_err(|error| format!("cannot read `{}`: {error}", self.name))?;
            let number =
                |name| attribute(self.dataset.attr(name)).first().copied().filter(|value| !value.is_nan());
            for missing in ["_FillValue", "missing_value"].into_iter().filter_map(number) {
                values.iter_mut().filter(|value| **value == missing).for_each(|value| *value = f64::NAN);
            }
            let (scale, offset) = (number("scale_factor"), number("add_offset"));
            if scale.or(offset).is_some() {
                let (scale, offset) = (scale.unwrap_or(1.0), offset.unwrap_or(0.0));
                values.iter_mut().for_each(|value| *value = *value * scale + offset);
            }
            self.layout.gather(&values, elements, out)
        })
    }
}

/// The contents of a group.
struct NetcdfGroup {
    arrays: Vec<NetcdfArray>,
    /// The names of the variables that are not numbers by chain and draw.
    others: Vec<String>,
    /// The coordinates of the chains and of the draws, where they are numbers.
    coordinates: [Option<Vec<f64>>; 2],
}

/// The values of a dimension's coordinate variable, unless netCDF only made it to stand for the dimension.
fn coordinates(scale: &H5Dataset) -> Option<Vec<f64>> {
    let name = scale.attr("NAME").and_then(|name| name.read_string()).unwrap_or_default();
    numbers(scale).ok().filter(|_| !name.starts_with("This is a netCDF dimension but not"))
}

/// A dimension's coordinates as labels, unless they only count, are times, or do not tell elements apart.
fn labels(name: &str, scale: &H5Dataset) -> Option<Vec<String>> {
    let labels = scale.read_strings_lossy().ok().or_else(|| {
        let values = coordinates(scale).filter(|_| scale.attr("calendar").is_err())?;
        let counts = |from: u32| values.iter().zip(from..).all(|(value, index)| *value == f64::from(index));
        // These are what is left of ArviZ's own count from 0.
        let shift = f64::from(owner_of_axis(name).is_some());
        (!counts(0) && !counts(1)).then(|| values.iter().map(|value| (value + shift).to_string()).collect())
    })?;
    (HashSet::<&String>::from_iter(&labels).len() == labels.len()).then_some(labels)
}

fn is_dimension(dataset: &H5Dataset) -> bool {
    dataset.attr("CLASS").is_ok()
}

/// Reads a group whose dimensions for the chains and draws would be called `names`.
fn group(
    file: &H5File,
    group: &H5Group,
    names: [&str; 2],
) -> Result<NetcdfGroup, Box<dyn std::error::Error>> {
    let open = |name: &str| file.dataset(&format!("{}/{name}", group.name().trim_end_matches('/')));
    let scale = |name: &str| open(name).or_else(|_| file.dataset(name)).ok().filter(is_dimension);
    let id = |scale: &H5Dataset| attribute(scale.attr("_Netcdf4Dimid")).first().copied();
    let scales = names.map(scale);
    let ids = scales.each_ref().map(|scale| id(scale.as_ref()?));
    if let Some((name, _)) =
        names.iter().zip(&scales).find(|(name, it)| it.is_none() && !USUAL.contains(name))
    {
        return Err(format!("it has no dimension `{name}`").into());
    }
    let opened = group.dataset_names()?.into_iter().map(|name| open(&name).map(|it| (name, it)));
    let datasets: Vec<_> = opened.collect::<Result<_, _>>()?;
    let [names_chain, names_draw] = scales.each_ref().map(Option::is_some);
    let is_one_chosen = !names_chain && open("chain").is_ok();
    if !names_draw && (open("draw").is_ok() || scale("sample").is_some()) {
        return Err("its chains and draws are one dimension; save the posterior before it is stacked".into());
    }
    let (mut arrays, mut others, mut cost) = (Vec::new(), Vec::new(), 0.0);
    let (dimensions, datasets): (Vec<_>, Vec<_>) = datasets.into_iter().partition(|(_, it)| is_dimension(it));
    let labelled = dimensions.iter().filter(|(name, _)| !names.contains(&name.as_str()));
    let labelled: HashMap<u64, Vec<String>> =
        labelled.filter_map(|(name, scale)| Some((id(scale)?.to_bits(), labels(name, scale)?))).collect();
    for (name, dataset) in datasets {
        let (shape, own) = (dataset.shape()?, attribute(dataset.attr("_Netcdf4Coordinates")));
        // Where the file does not number its dimensions, they are in ArviZ's order.
        let place = |id: Option<f64>, usual: usize| match id {
            Some(id) if own.len() == shape.len() => own.iter().position(|own| *own == id),
            _ => (usual < shape.len()).then_some(usual),
        };
        let draw = place(ids[1], usize::from(names_chain || !names_draw || shape.len() > 1));
        // Under any other name, the dimension before the draws is still that of the chains.
        let has_chains = names_chain || (draw != Some(0) && !is_one_chosen);
        let chain = place(ids[0], 0).filter(|_| has_chains);
        let is_numeric =
            matches!(dataset.datatype()?, FloatingPoint { .. } | FixedPoint { .. } | Enum { .. });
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
        let layout = Axes::new(&axes, chain, draw);
        let labels = rest().map(|axis| {
            let labels = own.get(axis).and_then(|id| labelled.get(&id.to_bits()));
            let length = axes[axis].length;
            labels.filter(|labels| labels.len() == length).cloned().unwrap_or_else(|| array::counted(length))
        });
        arrays.push(NetcdfArray { name, dataset, layout, labels: labels.collect() });
    }
    // One chain that was chosen keeps its number as a scalar.
    let chains = scales[0].as_ref().map_or_else(|| numbers(&open(names[0]).ok()?).ok(), coordinates);
    others.retain(|name| name != names[0]);
    Ok(NetcdfGroup { arrays, others, coordinates: [chains, scales[1].as_ref().and_then(coordinates)] })
}

pub(super) fn part(file: &H5File, options: &ReadOptions) -> Result<FileDraws<'static>> {
    let names = [(&options.chain_column, USUAL[0]), (&options.draw_column, USUAL[1])]
        .map(|(choice, usual)| if let Choice::Named(name) = choice { name.as_str() } else { usual });
    let read = |it: &H5Group, names| group(file, it, names).map_err(|error| format!("cannot read: {error}"));
    // A posterior that was saved on its own has no groups.
    let posterior =
        file.root_group().group("posterior").or_else(|_| file.dataset(names[1]).map(|_| file.root_group()));
    let none = |_| "has no `posterior` group, as ArviZ writes, and is no backend of emcee";
    let posterior = read(&posterior.map_err(none)?, names)?;
    let first = posterior.arrays.first().ok_or("has no numeric variable with a dimension for the draws")?;
    let size = first.layout.size();
    if let Some(odd) = posterior.arrays.iter().find(|array| array.layout.size() != size) {
        refuse!("`{}` and `{}` differ in their chains or draws", odd.name, first.name);
    }
    let named = |array: NetcdfArray| (array::labelled_names(&array.name, &array.labels), array.fill());
    let mut arrays = Vec::from_iter(posterior.arrays.into_iter().map(named));
    let mut strays = Vec::new();
    if let Ok(statistics) = file.root_group().group("sample_stats") {
        let statistics = read(&statistics, names).or_else(|_| read(&statistics, USUAL))?;
        let places = |axis: usize, length, held| {
            places([&posterior.coordinates[axis], &statistics.coordinates[axis]], length, held)
        };
        for array in statistics.arrays.into_iter().filter(|array| array.layout.others.is_empty()) {
            let (name, own) = (format!("sample_stats/{}", array.name), array.layout.size());
            let Some((chains, draws)) = places(0, size.0, own.0).zip(places(1, size.1, own.1)) else {
                strays.push(name);
                continue;
            };
            let rows = chains.iter().flat_map(|c| draws.iter().map(move |d| c * own.1 + d)).collect();
            arrays.push((vec![name], reordered(array.fill(), own.0 * own.1, rows)));
        }
    }
    let mut part = array::joined("ArviZ netCDF", size, arrays);
    part.leave_out("what is not numbers by chain and draw", posterior.others);
    part.leave_out("statistics that lack some of the posterior's draws", strays);
    Ok(part)
}

/// Where the posterior's chains or draws are among those of another group, which was not sliced with it.
fn places([wanted, own]: [&Option<Vec<f64>>; 2], length: usize, held: usize) -> Option<Vec<usize>> {
    let by_coordinates = || -> Option<Vec<usize>> {
        let (wanted, own) = (wanted.as_ref()?, own.as_ref()?);
        let places: HashMap<u64, usize> = own.iter().map(|value| value.to_bits()).zip(0..).collect();
        (wanted.len() == length && own.len() == held && places.len() == held).then_some(())?;
        wanted.iter().map(|value| places.get(&value.to_bits()).copied()).collect()
    };
    by_coordinates().or_else(|| (length == held).then(|| (0..length).collect()))
}
