//! Stopping a long job without ending the process.
//!
//! A job's threads share a flag, which long loops look at. Once it is set they unwind, without a panic's
//! message. That stops outside programs and removes partial files, as their guards are dropped.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

thread_local! {
    pub(super) static CURRENT: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

/// A way to stop jobs from another thread. Clones share it.
///
/// ```
/// use gibbsbench::{Cancel, Error, Experiment};
///
/// let endless = Experiment::parse("model.kind = 'gaussian'\nrun = { draws = 1e12, store = false }")?;
/// let cancel = Cancel::default();
/// let outcome = std::thread::scope(|scope| {
///     scope.spawn(|| cancel.cancel());
///     cancel.run(|| endless.run())
/// });
/// assert!(matches!(outcome, Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

struct Unwinding;

impl Cancel {
    /// Stops every job that is run, now or later, through this.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// The outcome of a job whose threads look at this flag.
    pub(super) fn catch<T>(&self, job: impl FnOnce() -> Result<T>) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(job)) {
            Ok(Err(_)) if self.0.load(Ordering::Relaxed) => Err(Error::Cancelled),
            Ok(outcome) => outcome,
            Err(payload) if payload.is::<Unwinding>() => Err(Error::Cancelled),
            Err(payload) => resume_unwind(payload),
        }
    }
}

/// Leaves the job, if it has been cancelled.
pub(crate) fn checkpoint() {
    let is_cancelled = CURRENT.with_borrow(|it| it.as_ref().is_some_and(|it| it.0.load(Ordering::Relaxed)));
    if is_cancelled && !std::thread::panicking() {
        resume_unwind(Box::new(Unwinding));
    }
}
