//! The threads and the SIMD level that work runs on. Neither changes a result.

use std::cell::Cell;
use std::sync::OnceLock;

use fearless_simd::Level;
use serde::{Deserialize, Serialize};

use super::cancel::{CURRENT, Cancel};
use crate::error::{Error, Result};

const MAX_THREADS: usize = 4096;

/// A family of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Simd {
    /// What every CPU of the target has: SSE2 on x86-64, NEON on 64-bit Arm.
    Baseline,
    /// 256-bit vectors.
    Avx2,
    /// 512-bit vectors.
    Avx512,
}

thread_local! {
    static CAP: Cell<Simd> = const { Cell::new(Simd::Avx512) };
}

impl Simd {
    /// The level that work on this thread uses.
    pub fn current() -> Self {
        best_level().0
    }

    /// Every level that this thread can use, lowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Baseline, Self::Avx2, Self::Avx512].into_iter().filter(|level| *level <= Self::current())
    }
}

crate::text::display_as_serialized!(Simd);

/// The best level of this CPU under this thread's cap.
pub(crate) fn best_level() -> (Simd, Level) {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        let (cap, best) = (CAP.get(), Level::new());
        if let Some(token) = best.as_avx512().filter(|_| cap >= Simd::Avx512) {
            return (Simd::Avx512, Level::Avx512(token));
        }
        if let Some(token) = best.as_avx2().filter(|_| cap >= Simd::Avx2) {
            return (Simd::Avx2, Level::Avx2(token));
        }
    }
    (Simd::Baseline, Level::baseline())
}

/// Compiles an expression for each SIMD level and runs the best. What it calls must be
/// `#[inline(always)]`. With `token => expression`, the expression gets the level's token.
macro_rules! vectorized {
    ($token:ident => $work:expr) => {
        fearless_simd::dispatch!($crate::system::workers::best_level().1, $token => $work)
    };
    ($work:expr) => {
        fearless_simd::dispatch!($crate::system::workers::best_level().1, _ => $work)
    };
}
pub(crate) use vectorized;

/// As `get_or_init`, but without a lock: a rayon thread that held one could steal a task that wants it.
pub(crate) fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

/// A pool of threads with a cap on the SIMD level.
///
/// Outside [`Workers::install`], the library uses rayon's global pool and the best level there is.
#[derive(Debug)]
pub struct Workers(rayon::ThreadPool);

impl Workers {
    /// Starts `threads` threads (by default, one for each core) that use no level above `simd`.
    ///
    /// # Errors
    /// If `threads` is not from 1 to 4096, or the system cannot start them.
    pub fn new(threads: Option<usize>, simd: Option<Simd>) -> Result<Self> {
        if let Some(threads) = threads.filter(|n| !(1..=MAX_THREADS).contains(n)) {
            return Err(Error::Input(format!(
                "the number of threads must be from 1 to {MAX_THREADS}, not {threads}"
            )));
        }
        Self::start(threads.unwrap_or(0), simd, CURRENT.with_borrow(Clone::clone))
    }

    fn start(threads: usize, simd: Option<Simd>, cancel: Option<Cancel>) -> Result<Self> {
        let cap = simd.unwrap_or(CAP.get());
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .start_handler(move |_| {
                CAP.set(cap);
                CURRENT.set(cancel.clone());
            })
            .build()
            .map(Self)
            .map_err(|error| Error::Input(format!("cannot start the threads: {error}")))
    }

    /// Runs `work`, and all that it asks of this library, on these threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.install(work)
    }
}

impl Cancel {
    /// Does a job on as many threads, and at the same SIMD level, as it would have had. It needs panics to unwind.
    ///
    /// # Errors
    /// [`Error::Cancelled`] if it was stopped, or else the job's own.
    pub fn run<T: Send>(&self, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let workers = Workers::start(rayon::current_num_threads(), None, Some(self.clone()))?;
        self.catch(|| workers.install(job))
    }
}
