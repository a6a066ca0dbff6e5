//! Tables with several rows for each draw, told apart by a variable's name, by indices or by both.
//!
//! A long table has a column of names and one of values. tidybayes' `spread_draws` and xarray's
//! `to_dataframe` have a column for each array, whose values are repeated along the indices that it lacks.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::keys::Keys;
use super::view::View;
use crate::error::Remedy;
use crate::formats::dialects::{Role, Roles, are_whole};
use crate::formats::elements::{element, owner_of_axis};
use crate::formats::fault::Result;
use crate::formats::frame::Coded;
use crate::formats::part::{CountCheck, FileDraws, Fill, gather};

/// A column, with its place in the table.
type TidyColumn = (usize, Coded);

/// The rows of one combination of name and indices, in order of chain and draw.
type Rows = Vec<usize>;

/// A variable: its name, the column of its values, and its cell.
type TidySeries = (String, usize, usize);

/// Reads the table, unless it has one row for each draw or nothing tells a draw's rows apart.
pub(super) fn part<'a>(
    view: &View,
    format: &'static str,
    keys: &mut Keys,
    roles: &Roles,
    others: &[usize],
) -> Result<Option<FileDraws<'a>>> {
    let variable =
        roles.columns(Role::Variable).find(|column| others.contains(column) && view.is_text(*column));
    let long = variable.zip(roles.columns(Role::Value).find(|column| others.contains(column)));
    let is_other = |column: &usize| long.is_none_or(|(name, value)| ![name, value].contains(column));
    let others = Vec::from_iter(others.iter().copied().filter(is_other));
    let first = keys.first_draw();
    let names = long
        .map(|(name, _)| view.coded(&[name], CountCheck::Cells))
        .transpose()?
        .and_then(|mut one| one.pop());
    let needs_indices = distinct(&first, names.as_slice().iter()) < first.len();
    if long.is_none() && !needs_indices {
        return Ok(None);
    }
    // An index would go unnoticed, since no draw could be seen to appear twice.
    if let Some(&column) = others.iter().find(|&&i| !keys.has_draws() && !roles.has(i, Role::Bookkeeping)) {
        let cause = format!("column `{}` may tell draws or variables apart", view.names[column]);
        let advice = format!("name the column that counts the draws with {}", Remedy::DrawColumn);
        return Err(view.error(0, format!("{cause}; {advice}")));
    }
    // The other columns of a long table may hold a draw's weight or divergence.
    let is_statistic = |&column: &usize| roles.is_statistic(column) || keys.weight == Some(column);
    let wanted =
        Vec::from_iter(others.iter().copied().filter(|column| needs_indices || is_statistic(column)));
    let columns = Vec::from_iter(wanted.iter().copied().zip(view.coded(&wanted, CountCheck::Rows)?));
    let chosen =
        if needs_indices { indices(view, keys, &first, names.as_ref(), &columns) } else { Vec::new() };
    if long.is_none() && chosen.is_empty() {
        return Ok(None);
    }
    let (axes, mut arrays): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(|column| chosen.contains(&column.0));
    if let Some((column, _)) = axes.first().filter(|_| !keys.knows_chains) {
        let name = &view.names[*column];
        let [own, none] = [name, "none"].map(|column| Remedy::ChainColumn.with(column));
        let advice = format!("pass {own} if it is the chain, or {none} if it is an index");
        return Err(view.error(first[1], format!("column `{name}` tells apart the rows of a draw; {advice}")));
    }
    arrays.retain(|(column, _)| !view.is_text(*column) && (long.is_none() || is_statistic(column)));
    let used: HashSet<usize> = axes.iter().chain(&arrays).map(|column| column.0).collect();
    let unused = Vec::from_iter(others.into_iter().filter(|column| !used.contains(column)));

    let cells = cells(view, keys, names.as_ref(), &axes, first.len())?;
    let mut series = Vec::from_iter(
        arrays.iter().enumerate().flat_map(|(place, array)| spread(view, place, array, &axes, &cells)),
    );
    let mut values = Vec::from_iter(arrays.into_iter().map(|(_, coded)| coded.values));
    if let Some(((_, value), names)) = long.zip(names) {
        series.splice(..0, gathered(&names, values.len(), &axes, &cells));
        values.push(vec![0.0; view.rows()]);
        view.fill(
            &[value],
            values.last_mut().map(Vec::as_mut_slice).into_iter().collect(),
            CountCheck::Rows,
        )?;
    }
    let (chains, rows) = (keys.split(&cells[0])?, cells[0].len());
    let names = series.iter().map(|(name, ..)| name.clone()).collect();
    let fill: Fill = Box::new(move |chosen, out, _| {
        let sources = chosen.par_iter().map(|&i| &series[i]);
        sources.zip(out).for_each(|((_, column, cell), out)| gather(&values[*column], &cells[*cell], out));
        Ok(())
    });
    let mut part = FileDraws { chains, ..FileDraws::new(format, names, (1, rows), fill) };
    part.columns.indices = view.names_of(&chosen);
    if !chosen.is_empty() {
        part.notes.push(format!("Took for indices of the variables: {}.", part.columns.indices.join(", ")));
    }
    let what =
        if long.is_some() { "the other columns of a long table" } else { "columns that hold no numbers" };
    part.leave_out(what, view.names_of(&unused));
    Ok(Some(part))
}

/// What some columns hold in a row.
fn key<'a>(row: usize, columns: impl Iterator<Item = &'a Coded>) -> Vec<u64> {
    columns.map(|column| column.values[row].to_bits()).collect()
}

/// How many combinations of values some columns have in some rows.
fn distinct<'a>(rows: &[usize], columns: impl Iterator<Item = &'a Coded> + Clone) -> usize {
    rows.iter().map(|&row| key(row, columns.clone())).collect::<HashSet<_>>().len()
}

/// The fewest columns that tell apart the `first` draw's rows, or none if that cannot be done.
///
/// An index has the same values in every draw, each as often. A variable seldom has.
fn indices(
    view: &View,
    keys: &Keys,
    first: &[usize],
    names: Option<&Coded>,
    columns: &[TidyColumn],
) -> Vec<usize> {
    let misfit = |coded: &Coded| {
        let mut excess = HashMap::<u64, i128>::new();
        for &row in first {
            *excess.entry(coded.values[row].to_bits()).or_default() -= keys.rows.len() as i128;
        }
        for &row in &keys.rows {
            *excess.get_mut(&coded.values[row].to_bits())? += first.len() as i128;
        }
        Some(excess.values().map(|excess| excess.abs()).sum::<i128>())
    };
    let mut candidates =
        Vec::from_iter(columns.iter().filter_map(|column| Some((misfit(&column.1)?, column))));
    candidates.sort_by_cached_key(|&(misfit, (place, coded))| (misfit, !are_whole(&coded.values), *place));
    let (mut chosen, mut count) = (Vec::<&TidyColumn>::new(), distinct(first, names.into_iter()));
    for &(_, column) in &candidates {
        if count == first.len() {
            break;
        }
        let finer = distinct(first, chosen.iter().map(|column| &column.1).chain(names).chain([&column.1]));
        if finer > count {
            chosen.push(column);
            count = finer;
        }
    }
    if count < first.len() {
        return Vec::new();
    }
    // An axis of length 1 tells nothing apart, but is known by its name or by standing among the keys.
    let mut chosen = Vec::from_iter(chosen.iter().map(|column| column.0));
    let keyed = || chosen.iter().chain(&keys.used).copied();
    let (start, end) = (keyed().min(), keyed().max());
    let is_single = |(place, coded): &&TidyColumn| {
        let is_among = start <= Some(*place + 1)
            && Some(*place) < end
            && first.iter().all(|&row| [0.0, 1.0].contains(&coded.values[row]));
        distinct(first, [coded].into_iter()) == 1
            && (owner_of_axis(&view.names[*place]).is_some() || (is_among && !view.is_text(*place)))
    };
    chosen.extend(candidates.iter().map(|&(_, column)| column).filter(is_single).map(|column| column.0));
    chosen.sort_unstable();
    chosen
}

/// Sorts the rows into cells, in order of name and then indices, and checks that all have the same draws.
///
/// There should be `most` of them, if that is not 0.
fn cells(
    view: &View,
    keys: &mut Keys,
    names: Option<&Coded>,
    axes: &[TidyColumn],
    most: usize,
) -> Result<Vec<Rows>> {
    let length = keys.rows.len().checked_div(most).unwrap_or(0);
    let columns = || names.into_iter().chain(axes.iter().map(|axis| &axis.1));
    let values = Vec::from_iter(columns().map(|column| column.values.as_slice()));
    let (mut cells, mut places) = (Vec::<Rows>::new(), HashMap::new());
    // Most rows are in the cell that followed that of the row above last time, which saves hashing them.
    let (mut followers, mut place) = (vec![0], 0);
    for &row in &keys.rows {
        let is_alike =
            |&other: &usize| values.iter().all(|values| values[other].to_bits() == values[row].to_bits());
        if !cells.get(followers[place]).and_then(|cell| cell.last()).is_some_and(is_alike) {
            followers[place] = *places.entry(key(row, columns())).or_insert(cells.len());
            if followers[place] == cells.len() {
                cells.push(Rows::with_capacity(if cells.len() < most { length } else { 0 }));
                followers.resize(cells.len(), 0);
            }
        }
        place = followers[place];
        cells[place].push(row);
    }
    cells.sort_by(|a, b| {
        let mut orders = columns().map(|column| column.values[a[0]].total_cmp(&column.values[b[0]]));
        orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    });
    if let Some(cell) = cells.iter().find(|cell| names.is_some_and(|names| names.values[cell[0]].is_nan())) {
        return Err(view.error(cell[0], "this row names no variable".into()));
    }
    let unlike = sort(view, keys, &mut cells)?;
    let stem = |row| names.map_or(String::new(), |names| names.text(row));
    let name = |row| element(&stem(row), axes.iter().map(|axis| axis.1.text(row)));
    let usual = &cells[0];
    for own in unlike.into_iter().map(|place| &cells[place]) {
        let same = own.iter().zip(usual).take_while(|&(&a, &b)| keys.of(a) == keys.of(b)).count();
        let (row, lacking) = match (own.get(same), usual.get(same)) {
            (None, None) => continue,
            (Some(&a), b) if b.is_none_or(|&b| keys.of(a) < keys.of(b)) => (a, usual[0]),
            _ => (usual[same], own[0]),
        };
        return Err(view.error(row, format!("this draw has `{}` but no `{}`", name(row), name(lacking))));
    }
    Ok(cells)
}

/// Puts each cell in order of chain and draw. Gives those whose draws did not come as the first cell's did.
fn sort(view: &View, keys: &mut Keys, cells: &mut [Rows]) -> Result<Vec<usize>> {
    let (usual, others) = cells.split_first_mut().expect("a table has a row");
    let (unsorted, draws) = (usual.clone(), Vec::from_iter(usual.iter().map(|&row| keys.of(row))));
    keys.sort(view, usual)?;
    let place = |row: &usize| unsorted.partition_point(|other| other < row);
    let order = (*usual != unsorted).then(|| Vec::from_iter(usual.iter().map(place)));
    let follow = |own: &mut Rows| {
        let is_alike =
            own.len() == draws.len() && own.iter().zip(&draws).all(|(&row, draw)| keys.of(row) == *draw);
        if let Some(order) = order.as_ref().filter(|_| is_alike) {
            *own = order.iter().map(|&place| own[place]).collect();
        }
        is_alike
    };
    let alike: Vec<bool> = others.par_iter_mut().map(follow).collect();
    let unlike = Vec::from_iter((1..cells.len()).filter(|place| !alike[place - 1]));
    unlike.iter().try_for_each(|&place| keys.sort(view, &mut cells[place]))?;
    Ok(unlike)
}

/// The variables of a long table. Each name has the indices that are not missing in all its rows.
fn gathered(names: &Coded, place: usize, axes: &[TidyColumn], cells: &[Rows]) -> Vec<TidySeries> {
    let mut series = Vec::new();
    for family in cells.chunk_by(|a, b| names.values[a[0]] == names.values[b[0]]) {
        let own =
            Vec::from_iter(axes.iter().filter(|axis| family.iter().any(|cell| axis.1.text(cell[0]) != "NA")));
        for cell in family {
            let name = element(&names.text(cell[0]), own.iter().map(|axis| axis.1.text(cell[0])));
            series.push((name, place, series.len()));
        }
    }
    series
}

/// The elements of one column, which has the indices along which it ever varies.
fn spread(
    view: &View,
    place: usize,
    column: &TidyColumn,
    axes: &[TidyColumn],
    cells: &[Rows],
) -> Vec<TidySeries> {
    let (stem, array) = (&view.names[column.0], &column.1);
    let is_same = |a: usize, b: usize| {
        cells[a].iter().zip(&cells[b]).all(|(&a, &b)| array.values[a].to_bits() == array.values[b].to_bits())
    };
    // An array that is shorter than another along the same index is padded with missing values.
    let is_there = |&cell: &usize| cells[cell].iter().any(|&row| !array.values[row].is_nan());
    let mut elements = Vec::from_iter((0..cells.len()).filter(is_there));
    if elements.is_empty() {
        elements.push(0);
    }
    let firsts = Vec::from_iter(cells.iter().map(|cell| cell[0]));
    let is_single = |axis: &TidyColumn| distinct(&firsts, [&axis.1].into_iter()) == 1;
    let owner = |axis: &TidyColumn| owner_of_axis(&view.names[axis.0]);
    let mut own = Vec::from_iter(axes);
    for axis in axes.iter().rev().filter(|axis| owner(axis).map_or(!is_single(axis), |owner| owner != stem)) {
        let rest = Vec::from_iter(own.iter().copied().filter(|other| other.0 != axis.0));
        let (mut known, mut fewer) = (HashMap::new(), Vec::new());
        let is_repeated = elements.iter().all(|&cell| {
            let first = *known.entry(key(firsts[cell], rest.iter().map(|axis| &axis.1))).or_insert(cell);
            fewer.extend((first == cell).then_some(cell));
            first == cell || is_same(first, cell)
        });
        if is_repeated {
            (own, elements) = (rest, fewer);
        }
    }
    if own.iter().all(|axis| is_single(axis) && owner(axis).is_none()) {
        own.clear();
    }
    let name = |cell: usize| element(stem, own.iter().map(|axis| axis.1.text(firsts[cell])));
    elements.into_iter().map(|cell| (name(cell), place, cell)).collect()
}
