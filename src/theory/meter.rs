//! How far the theory has come, in stages of equal weight.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::driver::{Progress, Reporter};

/// The sweep's matrix, its squares, the variables, the burn-in, and the distance on the way.
const STAGES: usize = 5;

/// What one stage adds to the count.
const SHARE: usize = 100;

/// Where progress is counted, if anyone watches.
#[derive(Clone, Copy, Default)]
pub(crate) struct Meter<'a>(Option<&'a Progress>);

/// One stage, which is complete when it is dropped.
pub(super) struct Stage<'a> {
    meter: Meter<'a>,
    steps: usize,
    done: AtomicUsize,
}

impl<'a> Meter<'a> {
    pub fn start(progress: &'a Progress) -> Self {
        progress.start((STAGES * SHARE) as u64);
        Self(Some(progress))
    }

    /// A stage of about so many steps.
    pub(super) fn stage(self, steps: usize) -> Stage<'a> {
        Stage { meter: self, steps: steps.max(1), done: AtomicUsize::new(0) }
    }
}

impl Stage<'_> {
    pub fn step(&self) {
        self.advance(1);
    }

    fn advance(&self, steps: usize) {
        let before = self.done.fetch_add(steps, Ordering::Relaxed);
        let share = |done: usize| SHARE * done.min(self.steps) / self.steps;
        if let Some(progress) = self.meter.0 {
            Reporter::new(progress).add(share(before + steps) - share(before));
        }
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.advance(self.steps);
    }
}
