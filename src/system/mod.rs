//! What the machine gives: threads, memory, files and processes, and ways to stop.

pub(crate) mod atomic;
pub(crate) mod cancel;
pub(crate) mod interrupt;
pub(crate) mod memory;
pub(crate) mod process;
pub(crate) mod workers;

use sha2::{Digest, Sha256};

/// SHA-256, in hexadecimal.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
