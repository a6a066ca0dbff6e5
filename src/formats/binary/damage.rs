//! Damaged files, at which a decoder may panic. That must not end the program.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::formats::fault::{Fault, Result};
use crate::system::cancel::checkpoint;

pub(super) fn damaged(cause: impl Display) -> Fault {
    format!("is damaged or cut short ({cause})").into()
}

/// Runs a decoder, which checks some of a file only with assertions. A failed one is an error, and is not
/// printed. Panics anywhere else reach the program's own hook.
pub(super) fn contained(decode: impl FnOnce() -> Result<()>) -> Result<()> {
    static HOOK: Once = Once::new();
    thread_local!(static DECODING: Cell<bool> = const { Cell::new(false) });
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !DECODING.get() {
                usual(info);
            }
        }));
    });
    let outer = DECODING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(outer);
    // A cancelled job unwinds too, and must go on doing so.
    checkpoint();
    result.unwrap_or_else(|_| Err("is damaged".into()))
}
