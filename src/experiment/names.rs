//! Matching the variables of some draws to those of a model.

use std::collections::HashMap;

use crate::draws::Draws;
use crate::error::{Error, Result};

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

/// Finds the model's variables among `names`. Where no name is the same, one that differs
/// in letter case or punctuation alone will do, as R's `x.1.` does for `x[1]`.
pub(super) fn find(model: &[String], names: &[String]) -> Result<Found> {
    // The runs of letters and of digits, so that `x[1,2]` is not taken for `x[12]`.
    let bare = |name: &str| -> Vec<String> {
        let characters: Vec<char> = name.to_lowercase().chars().collect();
        let runs = characters
            .chunk_by(|a, b| (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric()));
        runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
    };
    let mut by_bare_name = HashMap::<_, Vec<usize>>::new();
    names
        .iter()
        .enumerate()
        .for_each(|(place, name)| by_bare_name.entry(bare(name)).or_default().push(place));
    let place = |name: &String| {
        let alike = by_bare_name.get(&bare(name))?;
        alike.iter().copied().find(|&place| names[place] == *name).or((alike.len() == 1).then_some(alike[0]))
    };
    for stem in model.iter().filter_map(|name| name.strip_suffix("[1]")) {
        if let Some(zeroth) = place(&format!("{stem}[0]")) {
            let zeroth = &names[zeroth];
            return Err(Error::Input(format!(
                "it has `{zeroth}`, but the model counts from 1; rename the columns from {stem}[1] on"
            )));
        }
    }
    let places: Vec<_> = model.iter().map(place).collect();
    if places.iter().all(Option::is_none) {
        let few = |names: &[String]| names[..names.len().min(5)].join(", ");
        return Err(Error::Input(format!(
            "none of its variables ({}) is one of the model's ({})",
            few(names),
            few(model)
        )));
    }
    Ok(Found { places, notes: Vec::new() })
}
