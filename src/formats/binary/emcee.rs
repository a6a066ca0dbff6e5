//! emcee's `HDFBackend`: a group whose `chain` is steps x walkers x parameters.

use rust_hdf5::{H5File, H5Group};

use super::array::{self, Axes};
use super::hdf5::{attribute, numbers};
use crate::formats::fault::{Fault, Result, refuse};
use crate::formats::options::ReadOptions;
use crate::formats::part::{FileDraws, Fill};
use crate::system::memory;

/// The group that holds a run, if the file has one. The user chooses its name, which by default is `mcmc`.
pub(super) fn backend(file: &H5File) -> Result<Option<H5Group>> {
    let root = file.root_group();
    let mut names = root.group_names().unwrap_or_default();
    names.retain(|name| {
        name != "posterior" && root.group(name).is_ok_and(|group| group.attr("nwalkers").is_ok())
    });
    match &names[..] {
        [] => Ok(None),
        [name] => Ok(root.group(name).ok()),
        _ => refuse!("holds several runs of emcee ({}); save one alone", names.join(", ")),
    }
}

pub(super) fn part(file: &H5File, group: &H5Group, options: &ReadOptions) -> Result<FileDraws<'static>> {
    options.name_no_keys()?;
    let dataset = file.dataset(&format!("{}/chain", group.name())).map_err(unreadable)?;
    let shape = dataset.shape().map_err(unreadable)?;
    let [room, walkers, width] = shape[..] else { return Err(unreadable("it does not have three axes")) };
    memory::check(array::cost(walkers as f64, room.max(1) as f64, width as f64)).map_err(unreadable)?;
    let mut axes = array::row_major(&[room, walkers, width].map(|length| length as usize));
    // Room is made for a whole run at its start, and what an interrupted one leaves of it is zeros.
    axes[0].length = match attribute(group.attr("iteration"))[..] {
        [steps] if (0.0..=room as f64).contains(&steps) => steps as usize,
        _ => return Err(unreadable("its count of steps is missing or too large")),
    };
    let layout = Axes::new(&axes, Some(1), 0);
    let (names, size) = (array::element_names("x", &layout.shape()), layout.size());
    let fill: Fill =
        Box::new(move |chosen, out, _| layout.gather(&numbers(&dataset).map_err(unreadable)?, chosen, out));
    let mut part = FileDraws::new("emcee", names, size, fill);
    (part.named, part.is_ensemble) = (false, true);
    let mut others = group.dataset_names().unwrap_or_default();
    others.retain(|name| name != "chain");
    part.leave_out("the bookkeeping of emcee", others);
    Ok(part)
}

fn unreadable(cause: impl std::fmt::Display) -> Fault {
    format!("cannot read emcee's `chain`: {cause}").into()
}
