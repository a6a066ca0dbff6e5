//! Writing a file so that it is either whole or absent.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::error::{Error, Result};
use crate::interrupt;

const PREFIX: &str = ".gibbsbench-partial-";

/// Whether a file name is that of one of our temporary files, as `kill -9` leaves them.
pub(crate) fn is_temporary(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Lets `fill` write a temporary file beside `path`, by handle or by name, then moves it into place.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&File, &Path) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let attempt = || -> io::Result<()> {
        // `File::create_new` gives the user's usual permissions, where `tempfile` would give 0600.
        let (file, _guard) = interrupt::guarded(
            || tempfile::Builder::new().prefix(PREFIX).make_in(folder, |name| File::create_new(name)),
            |file| {
                let name = file.path().to_owned();
                move || drop(fs::remove_file(name))
            },
        )?;
        fill(file.as_file(), file.path())?;
        file.persist(path)?;
        Ok(())
    };
    attempt().map_err(|error| Error::file(path, format!("cannot write: {error}")))
}

/// Writes a file through a buffer.
pub(crate) fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    replace(path, |file, _| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        fill(&mut out)?;
        out.flush()
    })
}

/// Writes `bytes` to `path`, so that the file is either whole or as it was.
///
/// # Errors
/// If the file cannot be written.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |out| out.write_all(bytes.as_ref()))
}
