//! Keeping different jobs from writing to one folder at once.
//!
//! Each writer has a file in the folder, named after its job and locked for as long as the writer lives. It
//! makes that file first and looks for other jobs' second, so of two rivals at least one sees the other.
//! Whoever sees a rival steps back and tries again, in case the rival has stepped back too.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::record::sha256;
use crate::system::atomic::{self, Temporary};

const SUFFIX: &str = ".lock";
const ATTEMPTS: usize = 10;
const LONGEST_PAUSE_MICROS: u64 = 50_000;

/// Keeps other jobs out of a result folder until it is dropped, or the process ends in any way.
///
/// On a file system without locks it keeps nothing out.
#[derive(Debug)]
#[must_use = "the folder is free again once this is dropped"]
pub struct Lock {
    _file: Temporary,
}

impl Lock {
    /// Joins any other writers of the same job. `None` if another job has the folder.
    pub(super) fn take(folder: &Path, job: &str) -> io::Result<Option<Self>> {
        let ending = format!(".{}{SUFFIX}", &sha256(job)[..16]);
        for attempt in 1..=ATTEMPTS {
            let own = Temporary::new(folder, &ending)?;
            let _ = own.file.as_file().lock();
            // Until it was locked, another writer could take it for a dead one's and delete it.
            if !has_rival(folder, own.file.path(), &ending)?
                && (own.file.path().exists() || attempt == ATTEMPTS)
            {
                return Ok(Some(Self { _file: own }));
            }
            drop(own);
            std::thread::sleep(Duration::from_micros(random() % LONGEST_PAUSE_MICROS));
        }
        Ok(None)
    }
}

/// Whether a living writer has a file with another ending. What dead ones left is deleted on the way.
fn has_rival(folder: &Path, own: &Path, ending: &str) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        let text = name.to_string_lossy();
        if !atomic::is_temporary(&text) || own.ends_with(&name) {
            continue;
        }
        if !text.ends_with(SUFFIX) {
            atomic::remove_if_abandoned(&path);
        } else if let Ok(file) = File::open(&path) {
            match file.try_lock_shared() {
                Ok(()) => drop(fs::remove_file(&path)),
                Err(TryLockError::WouldBlock) if !text.ends_with(ending) => return Ok(true),
                Err(_) => {}
            }
        }
    }
    Ok(false)
}

/// A number that differs from call to call and from process to process.
pub(super) fn random() -> u64 {
    RandomState::new().hash_one(())
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn of_two_jobs_that_start_together_one_gets_the_folder_with_all_its_writers() {
        let (folder, barrier) = (tempfile::tempdir().unwrap(), Barrier::new(6));
        let write = |job| {
            barrier.wait();
            let lock = Lock::take(folder.path(), job).unwrap();
            barrier.wait();
            lock.map(|_| job)
        };
        for _ in 0..3 {
            let admitted: String = std::thread::scope(|scope| {
                let writers = ["a", "b", "a", "b", "a", "b"].map(|job| scope.spawn(move || write(job)));
                writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
            });
            assert!(admitted == "aaa" || admitted == "bbb", "{admitted}");
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        }
    }
}
