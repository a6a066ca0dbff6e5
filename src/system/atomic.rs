//! Writing a file so that it is either whole or absent.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tempfile::{Builder, NamedTempFile};

use super::sha256;
use crate::error::{Error, Result};
use crate::system::interrupt::{self, Guard, Leftover};

const PREFIX: &str = ".gibbsbench-partial-";

/// How the names of this machine's temporary files start. The writer's process id follows.
static LOCAL_PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("{PREFIX}{}-", &sha256(System::host_name().unwrap_or_default())[..8]));

/// How long another machine's temporary file goes unchanged before its writer is taken to be dead.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// A file that is deleted when this is dropped, or when the process ends in any way.
#[derive(Debug)]
pub(crate) struct Temporary {
    pub file: NamedTempFile,
    _guard: Guard,
}

impl Temporary {
    pub fn new(folder: &Path, suffix: &str) -> io::Result<Self> {
        let folder = std::path::absolute(folder)?;
        let prefix = format!("{}{}-", *LOCAL_PREFIX, std::process::id());
        // `File::create_new` gives the user's usual permissions, where `tempfile` would give 0600.
        let make =
            || Builder::new().prefix(&prefix).suffix(suffix).make_in(folder, |name| File::create_new(name));
        let (file, _guard) = interrupt::guarded(make, |file| Leftover::Path(file.path().into()))?;
        Ok(Self { file, _guard })
    }
}

/// Whether a file name is that of a [`Temporary`].
pub(crate) fn is_temporary(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Deletes a [`Temporary`] that has outlived its writer, as one does in a power cut.
pub(crate) fn remove_if_abandoned(path: &Path) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let writer = name.strip_prefix(&*LOCAL_PREFIX).and_then(|rest| rest.split('-').next()?.parse().ok());
    let is_dead = |writer: Pid| {
        let (which, what) =
            (ProcessesToUpdate::Some(&[writer]), ProcessRefreshKind::nothing().without_tasks());
        System::new().is_ok_and(|mut system| system.refresh_processes_specifics(which, true, what) == 0)
    };
    let is_old = || {
        let changed = path.metadata().and_then(|metadata| metadata.modified());
        changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED))
    };
    if writer.map_or_else(is_old, is_dead) {
        let _ = fs::remove_file(path);
    }
}

/// Lets `fill` write a temporary file beside `path`, by handle or by name, then moves it into place.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&File, &Path) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let attempt = || -> io::Result<()> {
        let temporary = Temporary::new(folder, "")?;
        fill(temporary.file.as_file(), temporary.file.path())?;
        // Otherwise the new name can reach the disk before the contents, and a power cut leave it empty.
        match temporary.file.as_file().sync_data() {
            Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => {}
            synced => synced?,
        }
        temporary.file.persist(path)?;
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

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_the_files_of_dead_writers_are_abandoned() {
        let folder = tempfile::tempdir().unwrap();
        let (local, foreign) = (LOCAL_PREFIX.as_str(), &*format!("{PREFIX}elsewhere-"));
        let (alive, dead) = (std::process::id(), i32::MAX as u32);
        for (prefix, writer, days, stays) in [
            (local, alive, 2, true),
            (local, dead, 0, false),
            (foreign, dead, 0, true),
            (foreign, alive, 2, false),
        ] {
            let path = folder.path().join(format!("{prefix}{writer}-x"));
            File::create(&path).unwrap().set_modified(SystemTime::now() - days * ABANDONED).unwrap();
            remove_if_abandoned(&path);
            assert_eq!(path.exists(), stays, "{}", path.display());
        }
    }
}
