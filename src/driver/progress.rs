//! How far a run has come, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering};

/// A count of the sweeps made, over all chains.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// The sweeps made so far, and the sweeps to make; both 0 until sampling starts.
    pub fn sweeps(&self) -> (u64, u64) {
        (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed))
    }

    pub(crate) fn start(&self, total: u64) {
        self.done.store(0, Ordering::Relaxed);
        self.total.store(total, Ordering::Relaxed);
    }
}

/// One thread's sweeps, reported rarely enough that threads do not fight over the counter.
pub(crate) struct Reporter<'a> {
    progress: &'a Progress,
    unreported: u64,
}

impl<'a> Reporter<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        Self { progress, unreported: 0 }
    }

    pub fn add(&mut self, sweeps: usize) {
        self.unreported += sweeps as u64;
        if self.unreported >= 1 << 14 {
            self.progress.done.fetch_add(std::mem::take(&mut self.unreported), Ordering::Relaxed);
        }
    }
}

impl Drop for Reporter<'_> {
    fn drop(&mut self) {
        self.progress.done.fetch_add(self.unreported, Ordering::Relaxed);
    }
}
