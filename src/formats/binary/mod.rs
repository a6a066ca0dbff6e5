//! The binary formats, which other crates decode.

mod array;
mod netcdf;
mod npy;
mod parquet;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use super::input::{Binary, Input};
use super::part::Part;
use crate::draws::Draws;
use crate::error::{Error, Result};

/// Hands the draws in a file to `add`.
pub(super) fn read(format: Binary, input: &Input, add: impl FnOnce(Part) -> Result<()>) -> Result<()> {
    let read = || match format {
        Binary::Npy => add(npy::part(input)?),
        Binary::Parquet => add(super::frame::part(&parquet::Columns::open(input)?, "Parquet")?),
        Binary::NetCdf => add(netcdf::part(input.path)?),
    };
    contained(input.path, read)
}

/// Runs a decoder, which checks some of a file only with assertions. A failed one is an error, and is not
/// printed. Panics anywhere else reach the program's own hook.
fn contained(path: &Path, decode: impl FnOnce() -> Result<()>) -> Result<()> {
    static HOOK: Once = Once::new();
    thread_local!(static DECODING: Cell<bool> = const { Cell::new(false) });
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !DECODING.get() {
                usual(info);
            }
        }));
    });
    let outer = DECODING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(outer);
    result.unwrap_or_else(|_| Err(Error::file(path, "is damaged")))
}

pub(super) fn write(format: Binary, path: &Path, draws: &Draws) -> Result<()> {
    let taken = draws.names().iter().find(|name| ["chain", "draw"].contains(&name.as_str()));
    match (format, taken) {
        (Binary::Npy, _) => npy::write(path, draws),
        (_, Some(name)) => {
            Err(Error::file(path, format!("cannot hold a variable called `{name}`; use .csv")))
        }
        (Binary::Parquet, _) => parquet::write(path, draws),
        (Binary::NetCdf, _) => netcdf::write(path, draws),
    }
}
