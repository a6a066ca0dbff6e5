//! emcee's `HDFBackend`: a group whose `chain` is steps x walkers x parameters.

use std::path::Path;

use rust_hdf5::{H5File, H5Group};

use super::array::{self, Axes};
use super::hdf5::{attribute, numbers};
use crate::error::{Error, Result};
use crate::formats::options::ReadOptions;
use crate::formats::part::{FileDraws, Fill};
use crate::system::memory;

/// The group that holds a run, if the file has one. The user chooses its name, which by default is `mcmc`.
pub(super) fn backend(path: &Path, file: &H5File) -> Result<Option<H5Group>> {
    let root = file.root_group();
    let mut names = root.group_names().unwrap_or_default();
    names.retain(|name| {
        name != "posterior" && root.group(name).is_ok_and(|group| group.attr("nwalkers").is_ok())
    });
    match &names[..] {
        [] => Ok(None),
        [name] => Ok(root.group(name).ok()),
        _ => Err(Error::file(
            path,
            format!("holds several runs of emcee ({}); save one alone", names.join(", ")),
        )),
    }
}

pub(super) fn part<'a>(
    path: &'a Path,
    file: &H5File,
    group: &H5Group,
    options: &ReadOptions,
) -> Result<FileDraws<'a>> {
    options.name_no_keys(path)?;
    let fail = move |cause: &dyn std::fmt::Display| {
        Error::file(path, format!("cannot read emcee's `chain`: {cause}"))
    };
    let dataset = file.dataset(&format!("{}/chain", group.name())).map_err(|error| fail(&error))?;
    let shape = dataset.shape().map_err(|error| fail(&error))?;
    let [room, walkers, width] = shape[..] else { return Err(fail(&"it does not have three axes")) };
    memory::check(array::cost(walkers as f64, room.max(1) as f64, width as f64))
        .map_err(|cause| fail(&cause))?;
    // Room is made for a whole run at its start, and what an interrupted one leaves of it is zeros.
    let steps = match attribute(group.attr("iteration"))[..] {
        [steps] if (0.0..=room as f64).contains(&steps) => steps as usize,
        _ => return Err(fail(&"its count of steps is missing or too large")),
    };
    let axes = array::row_major(&[room, walkers, width].map(|length| length as usize));
    let layout =
        Axes { chain: axes[1], draw: array::Axis { length: steps, ..axes[0] }, others: vec![axes[2]] };
    let names = array::element_names("x", &layout.shape());
    let fill: Fill = Box::new(move |chosen, out, _| {
        layout.gather(&numbers(&dataset).map_err(|error| fail(&error))?, chosen, out)
    });
    let mut part = FileDraws::new("emcee", names, walkers as usize, steps, fill);
    (part.named, part.is_ensemble) = (false, true);
    let mut others = group.dataset_names().unwrap_or_default();
    others.retain(|name| name != "chain");
    part.leave_out("the bookkeeping of emcee", others);
    Ok(part)
}
