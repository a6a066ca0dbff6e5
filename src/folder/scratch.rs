//! A temporary result folder, which does not outlast the process.

use tempfile::TempDir;

use super::Folder;
use crate::error::{Error, Result};
use crate::system::interrupt::{self, Guard, Leftover};

/// An empty folder that is deleted when this is dropped.
pub(crate) struct Scratch {
    pub folder: Folder,
    _held: (TempDir, Guard),
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let held = interrupt::guarded(
            || TempDir::with_prefix("gibbsbench-"),
            |made| Leftover::Path(made.path().into()),
        )
        .map_err(|error| Error::Input(format!("cannot make a temporary folder: {error}")))?;
        Ok(Self { folder: Folder::new(held.0.path(), false, Vec::new()), _held: held })
    }
}
