//! The library's one error type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. A wrong sampler is not an error: see [`Verdict`](crate::Verdict).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is not valid.
    #[error("{key}: {cause}")]
    Setting {
        /// The dotted key, such as `model.sd`. List items count from 0: `model.sd.1`.
        key: String,
        /// What is wrong, and what would be right.
        cause: String,
    },
    /// A config is not valid. The text quotes the line at fault.
    #[error("{0}")]
    Config(String),
    /// A file cannot be read or written, or holds something wrong.
    #[error("{}{}: {cause}", path.display(), line.map_or(String::new(), |n| format!(", line {n}")))]
    File {
        /// The file at fault.
        path: PathBuf,
        /// The line at fault, counted from 1.
        line: Option<u64>,
        /// What is wrong.
        cause: String,
    },
    /// Any other input that cannot be used.
    #[error("{0}")]
    Input(String),
    /// An outside program did not do its part.
    #[error("{0}")]
    Program(String),
    /// The job was stopped through a [`Cancel`](crate::Cancel).
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn setting(key: impl Into<String>, cause: impl Display) -> Self {
        Self::Setting { key: key.into(), cause: cause.to_string() }
    }

    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.into(), line: None, cause: cause.to_string() }
    }

    pub(crate) fn line(path: &Path, line: u64, cause: impl Display) -> Self {
        Self::File { path: path.into(), line: Some(line), cause: cause.to_string() }
    }
}

/// Returns [`Error::Setting`] for `key`, with a formatted cause, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $key:expr, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::setting($key, format!($($cause)+)));
        }
    };
}
pub(crate) use ensure;

/// "; did you mean `x`?" for the known word nearest to a misspelt one, or nothing if none is near.
pub(crate) fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    known
        .into_iter()
        .map(|known| (strsim::jaro_winkler(&word, &known.to_lowercase()), known))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(String::new(), |(_, known)| format!("; did you mean `{known}`?"))
}
