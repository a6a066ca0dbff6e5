//! Matching the variables of some draws to those of a model.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::formats::split_element;

pub(super) fn name_by_position(draws: Draws, names: &[String]) -> Result<Draws> {
    let (found, wanted) = (draws.names().len(), names.len());
    if found != wanted {
        return Err(Error::Input(format!(
            "its {found} columns have no names, and the model has {wanted} variables to match them to"
        )));
    }
    Ok(draws.renamed(names.to_vec()))
}

/// Where a model's variables are among those of some draws.
pub(super) struct Found {
    /// The place of each, if it is there.
    pub places: Vec<Option<usize>>,
    /// Sentences on matches that the names do not make plain.
    pub notes: Vec<String>,
}

/// Finds the model's variables among `names`.
///
/// Where no name is the same, one that differs in letter case or punctuation alone will do, as R's `x.1.`
/// does for `x[1]`. An array may count from 0, or have labels in place of numbers.
/// `names` were chosen from `all`, which show how each array is numbered.
pub(super) fn find(model: &[String], names: &[String], all: &[String]) -> Result<Found> {
    let (renamed, notes) = renumber(model, all)?;
    let names = Vec::from_iter(names.iter().map(|name| (name, renamed.get(name).unwrap_or(name))));
    let mut by_bare_name = HashMap::<_, Vec<usize>>::new();
    for (place, (_, name)) in names.iter().enumerate() {
        by_bare_name.entry(bare(name)).or_default().push(place);
    }
    let place = |name: &String| {
        let alike = by_bare_name.get(&bare(name))?;
        alike.iter().copied().find(|&place| names[place].1 == name).or((alike.len() == 1).then_some(alike[0]))
    };
    let places: Vec<_> = model.iter().map(place).collect();
    if places.iter().all(Option::is_none) {
        let own = Vec::from_iter(names.iter().take(5).map(|(name, _)| name.as_str())).join(", ");
        let wanted = model[..model.len().min(5)].join(", ");
        return Err(Error::Input(format!("none of its variables ({own}) is one of the model's ({wanted})")));
    }
    Ok(Found { places, notes })
}

/// The runs of letters and of digits, so that `x[1,2]` is not taken for `x[12]`.
fn bare(name: &str) -> Vec<String> {
    let characters: Vec<char> = name.to_lowercase().chars().collect();
    let runs = characters
        .chunk_by(|a, b| (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric()));
    runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
}

/// An array of the model, and the elements that the draws have of it.
struct NamedArray<'a> {
    stem: &'a str,
    /// The largest index on each axis.
    extents: Vec<usize>,
    counts_from_one: bool,
    /// The name and indices of each.
    elements: Vec<(&'a String, Vec<String>)>,
}

/// The model's names for the elements that are numbered in another way, and sentences that say so.
fn renumber<'a>(
    model: &'a [String],
    names: &'a [String],
) -> Result<(HashMap<&'a String, String>, Vec<String>)> {
    let (mut arrays, mut ranks) = (BTreeMap::new(), BTreeSet::new());
    for (stem, indices) in model.iter().filter_map(|name| split_element(name)) {
        let Ok(indices) = indices.iter().map(|index| index.parse()).collect::<Result<Vec<usize>, _>>() else {
            continue;
        };
        let new =
            || NamedArray { stem, extents: indices.clone(), counts_from_one: true, elements: Vec::new() };
        let array = arrays.entry((bare(stem), indices.len())).or_insert_with(new);
        array.extents.iter_mut().zip(&indices).for_each(|(extent, &index)| *extent = index.max(*extent));
        array.counts_from_one &= !indices.contains(&0);
        ranks.insert(indices.len());
    }
    arrays.retain(|_, array| array.counts_from_one);
    let own: HashSet<Vec<String>> = model.iter().map(|name| bare(name)).collect();
    let own_stems: HashSet<&str> =
        model.iter().map(|name| split_element(name).map_or(&**name, |it| it.0)).collect();
    for name in names {
        let keys = match split_element(name) {
            Some((stem, indices)) => {
                vec![(stem, bare(stem), Vec::from_iter(indices.into_iter().map(String::from)))]
            }
            // `x.0`, `x_0` and `x0`.
            None => {
                let runs = bare(name);
                let splits =
                    ranks.iter().filter_map(|&rank| runs.split_at_checked(runs.len().checked_sub(rank)?));
                let splits =
                    splits.filter(|(_, indices)| indices.iter().all(|run| run.parse::<usize>().is_ok()));
                splits.map(|(stem, indices)| (&**name, stem.to_vec(), indices.to_vec())).collect()
            }
        };
        for (written, stem, indices) in keys {
            // The model may have both `mu0` and `mu[1]`.
            let array = arrays.get_mut(&(stem, indices.len()));
            if let Some(array) = array.filter(|array| array.stem == written || !own_stems.contains(written)) {
                array.elements.push((name, indices));
            }
        }
    }
    let (mut renamed, mut notes) = (HashMap::new(), Vec::new());
    for array in arrays.values_mut() {
        // Beside `mu[1]`, `mu0` is a variable of its own.
        if array.elements.iter().any(|(name, _)| name.ends_with(']')) {
            array.elements.retain(|(name, _)| name.ends_with(']'));
        }
        if array.elements.iter().all(|(name, _)| own.contains(&bare(name))) {
            continue;
        }
        let Some((indices, how)) = array.indices()? else { continue };
        for ((name, _), indices) in array.elements.iter().zip(indices) {
            let indices = Vec::from_iter(indices.iter().map(usize::to_string));
            renamed.insert(*name, format!("{}[{}]", array.stem, indices.join(",")));
        }
        let first = array.elements[0].0;
        notes.push(format!("Matched `{first}` to the model's `{}`, and so on: {how}.", renamed[first]));
    }
    Ok((renamed, notes))
}

type Indices = Vec<Vec<usize>>;

impl NamedArray<'_> {
    /// The model's indices for each element and how they were found, unless they are the element's own.
    fn indices(&self) -> Result<Option<(Indices, &'static str)>> {
        let (stem, first) = (self.stem, self.elements[0].0);
        let numbers = |axis: usize| {
            let numbers: Vec<usize> =
                self.elements.iter().map(|it| it.1[axis].parse().ok()).collect::<Option<_>>()?;
            // Numbers that are all beyond the model's, such as years, are labels.
            numbers.iter().any(|&number| number <= self.extents[axis]).then_some(numbers)
        };
        let axes = Vec::from_iter((0..self.extents.len()).map(numbers));
        let (from_zero, has_labels) =
            (axes.iter().flatten().flatten().any(|&i| i == 0), axes.contains(&None));
        if !from_zero && !has_labels {
            return Ok(None);
        }
        // A model may have only a triangle of a matrix, and the draws all of it.
        let longest = self.extents.iter().copied().max().unwrap_or(1);
        let mut indices = vec![Vec::new(); self.elements.len()];
        for (axis, (numbers, &extent)) in axes.into_iter().zip(&self.extents).enumerate() {
            let numbers = match numbers {
                Some(numbers) if from_zero && numbers.iter().any(|&number| number >= longest) => {
                    return Err(Error::Input(format!(
                        "its `{stem}` counts from 0 and goes beyond {}, so it has more elements than the model's; \
                         remove one, or count from 1",
                        longest - 1
                    )));
                }
                Some(numbers) => numbers.iter().map(|number| number + usize::from(from_zero)).collect(),
                None => {
                    let mut places = HashMap::new();
                    let numbers = Vec::from_iter(self.elements.iter().map(|(_, labels)| {
                        let next = places.len() + 1;
                        *places.entry(&labels[axis]).or_insert(next)
                    }));
                    if ![extent, longest].contains(&places.len()) {
                        return Err(Error::Input(format!(
                            "`{first}` is one of {} labels, which cannot stand for the model's {extent} in `{stem}`",
                            places.len()
                        )));
                    }
                    numbers
                }
            };
            indices.iter_mut().zip(numbers).for_each(|(indices, number)| indices.push(number));
        }
        let how = if has_labels { "labels are taken in the file's order" } else { "the draws count from 0" };
        Ok(Some((indices, how)))
    }
}
