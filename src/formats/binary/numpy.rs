//! Draws in NumPy's arrays, alone or in an `.npz`: which axes are the chains and the draws.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use super::array::{self, ArrayAxis, Axes};
use super::damage::damaged;
use super::npy::{Array, Unfit};
use crate::error::Remedy;
use crate::formats::fault::{Result, refuse};
use crate::formats::input::Input;
use crate::formats::options::{Choice, ReadOptions};
use crate::formats::part::FileDraws;
use crate::system::cancel::checkpoint;
use crate::system::memory;

/// Reads an `.npy` file.
pub(super) fn single<'a>(input: &'a Input, options: &ReadOptions) -> Result<FileDraws<'a>> {
    let array = Array::open(input).map_err(|(Unfit::Damaged(cause) | Unfit::Other(cause))| cause)?;
    part(vec![(None, array)], options)
}

/// The arrays of an `.npz` file, by name.
pub(super) fn unzip<'a>(input: &Input<'a>) -> Result<Vec<(String, Input<'a>)>> {
    let (path, mut buffer) = (input.path, Vec::new());
    let mut archive = ZipArchive::new(Cursor::new(input.read(&mut buffer)?)).map_err(damaged)?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        checkpoint();
        let member = archive.by_index(index).map_err(damaged)?;
        let name = member.name().map_err(damaged)?;
        let Some(name) = name.strip_suffix(".npy").map(String::from) else {
            refuse!("is a zip archive but no .npz; unpack it, or save a workbook as CSV");
        };
        let (length, mut head) = (member.size(), Vec::new());
        memory::check(length as f64).map_err(|cause| format!("`{name}` {cause}"))?;
        // Reading past the end makes the crate check the sum.
        member.take(length.saturating_add(1)).read_to_end(&mut head).map_err(damaged)?;
        members.push((name, Input { path, length: head.len() as u64, head }));
    }
    Ok(members)
}

/// Reads the arrays of an `.npz` file, each as the variable of its name.
pub(super) fn archive<'a>(members: &'a [(String, Input)], options: &ReadOptions) -> Result<FileDraws<'a>> {
    let (mut arrays, mut others) = (Vec::new(), Vec::new());
    for (name, input) in members {
        match Array::open(input) {
            // `np.savez` makes up this name for an array that is given none.
            Ok(array) if name == "arr_0" && members.len() == 1 => arrays.push((None, array)),
            Ok(array) => arrays.push((Some(name.as_str()), array)),
            Err(Unfit::Other(_)) => others.push(name.clone()),
            Err(Unfit::Damaged(cause)) => refuse!("`{name}` {cause}"),
        }
    }
    let mut part = part(arrays, options)?;
    part.leave_out("what is not an array of numbers", others);
    Ok(part)
}

/// Whether the largest array, of this shape, starts with an axis for the chains. The error is a doubt.
fn has_chains(largest: &[usize], shapes: &[Vec<usize>]) -> Result<bool, String> {
    /// A first axis that is this long may well be the draws, however long the second is.
    const MANY: usize = 100;
    let [a, b, ..] = *largest else { return Ok(false) };
    let shares_only_first = shapes.iter().any(|shape| shape[0] == a && shape.get(1) != Some(&b));
    match (shares_only_first, a > b) {
        (true, true) => Ok(false),
        (true, false) if a < MANY => Ok(true),
        (false, is_tall) if !is_tall || largest.len() > 2 => Ok(true),
        _ => Err(format!(
            "could be {a} chains of {b} draws, or {a} draws of {b} variables; pass {} for \
             the second, or save it as chains x draws x variables, with a[:, :, None]",
            Remedy::ChainColumn.with("none")
        )),
    }
}

fn part<'a>(arrays: Vec<(Option<&str>, Array<'a>)>, options: &ReadOptions) -> Result<FileDraws<'a>> {
    options.name_no_keys()?;
    let shapes = Vec::from_iter(arrays.iter().map(|(_, array)| array.shape()));
    let largest = shapes.iter().max_by_key(|shape| (shape.iter().product::<usize>(), shape.len()));
    let largest = largest.ok_or("holds no array of numbers")?;
    let has_chains = options.chain_column != Choice::Absent && has_chains(largest, &shapes)?;
    let leading = &largest[..1 + usize::from(has_chains)];
    let size = if has_chains { (leading[0], leading[1]) } else { (1, leading[0]) };
    let (mut kept, mut others, named) = (Vec::new(), Vec::new(), arrays[0].0.is_some());
    for (name, array) in arrays {
        if !array.shape().starts_with(leading) {
            others.extend(name.map(String::from));
            continue;
        }
        let mut layout = Axes::new(&array.axes, has_chains.then_some(0), usize::from(has_chains));
        if layout.others.is_empty() && !named {
            layout.others.push(ArrayAxis::ABSENT);
        }
        let shape = layout.shape();
        let fill = array.fill(layout)?;
        kept.push((array::element_names(name.unwrap_or("x"), &shape), fill));
    }
    let mut part = FileDraws { named, ..array::joined("NumPy", size, kept) };
    let (chains, draws) = size;
    part.notes.push(match has_chains {
        true => {
            format!("Took the first axis for the chains ({chains}) and the second for their draws ({draws}).")
        }
        false => format!("Took the first axis for the {draws} draws of one chain."),
    });
    part.leave_out("arrays of other shapes", others);
    Ok(part)
}
