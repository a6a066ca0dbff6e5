//! What must be undone however the process ends: temporary files and child processes.
//!
//! On Ctrl-C the process undoes them itself. It cannot after `kill -9` or an abort, so a watcher does.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

mod leftover;
mod watcher;

pub(crate) use leftover::Leftover;

struct Pending {
    slots: Vec<Option<Leftover>>,
    /// It runs only on Unix, and while there is something to undo.
    watcher: Option<watcher::Watcher>,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending { slots: Vec::new(), watcher: None });

fn pending() -> MutexGuard<'static, Pending> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pending {
    /// An empty slot, with a watcher ready to hear of it.
    fn reserve(&mut self) -> usize {
        if cfg!(unix) && self.slots.is_empty() {
            self.watcher = watcher::Watcher::start().ok();
        }
        self.slots.iter().position(Option::is_none).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        })
    }

    fn set(&mut self, slot: usize, leftover: Option<Leftover>) {
        self.slots[slot] = leftover;
        if self.slots.iter().all(Option::is_none) {
            self.slots.clear();
        }
        match (&mut self.watcher, self.slots.get(slot)) {
            (Some(watcher), Some(leftover)) => watcher.set(slot, leftover.as_ref()),
            (watcher, _) => *watcher = None,
        }
    }
}

/// Keeps a leftover registered until it is dropped.
#[derive(Debug)]
pub(crate) struct Guard(usize);

impl Drop for Guard {
    fn drop(&mut self) {
        pending().set(self.0, None);
    }
}

/// Makes something and registers it, with no gap in which Ctrl-C could miss it.
pub(crate) fn guarded<T>(
    make: impl FnOnce() -> io::Result<T>,
    leftover: impl FnOnce(&T) -> Leftover,
) -> io::Result<(T, Guard)> {
    let mut pending = pending();
    let slot = pending.reserve();
    let made = make();
    pending.set(slot, made.as_ref().ok().map(leftover));
    made.map(|made| (made, Guard(slot)))
}

/// Deletes the files that are being written, stops outside programs, and ends the process.
///
/// Call it from a Ctrl-C handler that runs on its own thread. Finished files are kept.
pub fn clean_up_and_exit(code: i32) -> ! {
    // The lock is held to the end, so that nothing new can start.
    let mut pending = pending();
    pending.slots.iter().flatten().for_each(Leftover::undo);
    pending.slots.clear();
    drop(pending.watcher.take());
    std::process::exit(code)
}
