//! What must be undone if the process is told to stop: temporary files and child processes.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

type Undo = Box<dyn FnOnce() + Send>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

fn pending() -> MutexGuard<'static, BTreeMap<u64, Undo>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps an undo step registered until it is dropped.
pub(crate) struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {
        pending().remove(&self.0);
    }
}

/// Makes something and registers how to undo it, with no gap in which an interrupt could miss it.
pub(crate) fn guarded<T, E, U: FnOnce() + Send + 'static>(
    make: impl FnOnce() -> Result<T, E>,
    undo: impl FnOnce(&T) -> U,
) -> Result<(T, Guard), E> {
    let mut pending = pending();
    let made = make()?;
    let key = pending.last_key_value().map_or(0, |(last, _)| last + 1);
    pending.insert(key, Box::new(undo(&made)));
    Ok((made, Guard(key)))
}

/// Deletes the files that are being written, stops outside programs, and ends the process.
///
/// Call it from a Ctrl-C handler that runs on its own thread. Finished files are kept.
pub fn clean_up_and_exit(code: i32) -> ! {
    // The lock is held to the end, so that nothing new can start.
    let mut pending = pending();
    std::mem::take(&mut *pending).into_values().for_each(|undo| undo());
    std::process::exit(code)
}
