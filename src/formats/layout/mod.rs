//! Finding the chains and variables in a table, whatever stores it.
//!
//! A [`View`] undoes what a tool packed into the header or the row labels. [`Keys`] then say which draw
//! each row belongs to. A draw has one row in a wide table, and several in a [`tidy`] one.

mod headers;
mod keys;
mod tidy;
mod view;

use keys::Keys;
use view::View;

use super::dialects::Roles;
use super::fault::{Result, refuse};
use super::frame::Frame;
use super::options::ReadOptions;
use super::part::{FileDraws, Fill};

/// Reads a frame as draws.
pub(super) fn part<'a>(
    frame: &'a dyn Frame,
    format: &'static str,
    options: &ReadOptions,
) -> Result<FileDraws<'a>> {
    if frame.rows() == 0 {
        refuse!("holds no draws");
    }
    let mut view = View::of(frame);
    view.unpack(options)?;
    let roles = Roles::of(&view.names);
    let mut keys = Keys::read(&view, &roles, options)?;
    let others = Vec::from_iter((0..view.names.len()).filter(|column| !keys.used.contains(column)));
    let (mut notes, left_out) = (std::mem::take(&mut view.notes), std::mem::take(&mut view.left_out));
    let mut part = match tidy::part(&view, format, &mut keys, &roles, &others)? {
        Some(part) => part,
        None => {
            if let Some(row) = keys.used.is_empty().then(|| frame.restart()).flatten() {
                let cause = format!("the row labels start again; {}", keys::name_chains());
                return Err(view.error(row, cause));
            }
            let mut order = std::mem::take(&mut keys.rows);
            keys.sort(&view, &mut order)?;
            let chains = keys.split(&order)?;
            wide(view, format, others).rearrange(order, chains)
        }
    };
    notes.extend(keys.describe(&mut part));
    part.leave_out("columns that are not the posterior's", left_out);
    part.notes.splice(..0, notes);
    Ok(part)
}

/// Reads a frame as one chain, in the order of its rows.
pub(super) fn one_chain<'a>(frame: &'a dyn Frame, format: &'static str) -> FileDraws<'a> {
    wide(View::of(frame), format, (0..frame.names().len()).collect())
}

/// One chain, whose variables are those of the given columns that are not text.
fn wide<'a>(view: View<'a>, format: &'static str, columns: Vec<usize>) -> FileDraws<'a> {
    let (text, columns): (Vec<usize>, Vec<usize>) = columns.into_iter().partition(|&i| view.is_text(i));
    let (text, names, rows) = (view.names_of(&text), view.names.clone(), view.rows());
    let fill: Fill = Box::new(move |chosen, out, check| view.fill(chosen, out, check));
    let mut part = FileDraws::new(format, names, (1, rows), fill).select(columns);
    part.leave_out("columns that hold no numbers", text);
    part
}
