//! What is wrong with a file. Readers do not know its path, which their caller adds.

use std::fmt::Display;
use std::path::Path;

use crate::error::Error;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Fault {
    pub line: Option<u64>,
    pub cause: String,
}

impl<T: Display> From<T> for Fault {
    fn from(cause: T) -> Self {
        Self { line: None, cause: cause.to_string() }
    }
}

/// Makes a fault the error of the file at `path`.
pub(crate) fn in_file(path: &Path) -> impl Fn(Fault) -> Error {
    |Fault { line, cause }| Error::File { path: path.into(), line, cause }
}

/// Returns a fault with a formatted cause.
macro_rules! refuse {
    ($($cause:tt)+) => { return Err(format!($($cause)+).into()) };
}
pub(super) use refuse;
