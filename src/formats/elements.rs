//! The names of an array's elements, and choosing variables by name.

use std::collections::HashMap;

use wildmatch::WildMatch;

use crate::error::suggestion;

/// `stem[a,b]`, or the stem alone. Within a label, commas and brackets give way to other marks.
pub(super) fn element<T: AsRef<str>>(stem: &str, labels: impl IntoIterator<Item = T>) -> String {
    let plain = |label: T| label.as_ref().replace(',', ";").replace('[', "(").replace(']', ")");
    let labels = Vec::from_iter(labels.into_iter().map(plain));
    if labels.is_empty() { stem.into() } else { format!("{stem}[{}]", labels.join(",")) }
}

/// The stem and indices of `theta[1, a]`.
pub(crate) fn split_element(name: &str) -> Option<(&str, Vec<&str>)> {
    let (stem, indices) = name.strip_suffix(']')?.split_once('[')?;
    Some((stem, indices.split(',').map(str::trim).collect()))
}

/// The array whose axis ArviZ would call so, as it calls the first of `theta` `theta_dim_0`.
pub(super) fn owner_of_axis(name: &str) -> Option<&str> {
    name.rsplit_once("_dim_").filter(|(_, number)| number.parse::<u8>().is_ok()).map(|(owner, _)| owner)
}

/// The names with each index that is no number replaced by its place, from 1, among those of its axis.
fn numbered(names: &[String]) -> Vec<String> {
    let mut axes = HashMap::<_, HashMap<&str, usize>>::new();
    let mut renamed = Vec::new();
    for name in names {
        let (stem, labels) = split_element(name).unwrap_or((name, Vec::new()));
        let index = |(axis, label)| {
            let places = axes.entry((stem, axis)).or_default();
            let next = places.len() + 1;
            let place = *places.entry(label).or_insert(next);
            label.parse().unwrap_or(place).to_string()
        };
        renamed.push(element(stem, labels.into_iter().enumerate().map(index)));
    }
    renamed
}

/// The variables that any of the patterns asks for, in the order of the file, or why one asks for none.
pub(super) fn choose(names: &[String], patterns: &[String]) -> Result<Vec<usize>, String> {
    fn stem(name: &str) -> &str {
        name.split(['[', ':', '(', '{']).next().unwrap_or(name)
    }
    let (mut kept, mut by_number) = (vec![patterns.is_empty(); names.len()], None);
    for pattern in patterns {
        let mut keep = |pattern: &str, names: &[String]| {
            let (wild, mut found) = (WildMatch::new(pattern), false);
            for (kept, name) in kept.iter_mut().zip(names) {
                let matches = wild.matches(name) || wild.matches(stem(name));
                (*kept, found) = (*kept || matches, found || matches);
            }
            found
        };
        let tight = pattern.replace(", ", ",");
        let is_found = keep(pattern, names)
            || keep(&tight, &Vec::from_iter(names.iter().map(|name| name.replace(", ", ","))))
            || keep(&tight, by_number.get_or_insert_with(|| numbered(names)));
        if !is_found {
            let mut advice = suggestion(pattern, names.iter().flat_map(|name| [name, stem(name)]));
            if advice.is_empty() {
                advice = format!("; the first are {}", names[..names.len().min(5)].join(", "));
            }
            return Err(format!("no variable matches `{pattern}`{advice}"));
        }
    }
    Ok((0..names.len()).filter(|&index| kept[index]).collect())
}
