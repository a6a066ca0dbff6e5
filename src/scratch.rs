//! A temporary result folder, which Ctrl-C does not leave behind.

use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::interrupt::{self, Guard};

/// An empty folder that is deleted when this is dropped.
pub(crate) struct Scratch {
    pub folder: Folder,
    _held: (TempDir, Guard),
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let remove_later = |made: &TempDir| {
            let path = made.path().to_owned();
            move || drop(std::fs::remove_dir_all(path))
        };
        let held = interrupt::guarded(|| TempDir::with_prefix("gibbsbench-"), remove_later)
            .map_err(|error| Error::Input(format!("cannot make a temporary folder: {error}")))?;
        Ok(Self { folder: Folder::new(held.0.path(), false, Vec::new()), _held: held })
    }
}
