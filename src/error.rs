//! The library's one error type, and the remedies that its messages advise.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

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
    /// A sampler or an outside program did not do its part.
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
}

/// What an error, a note or a reason advises the user to change.
///
/// It is displayed as the item of this library that does it, unless a front end has called
/// [`Remedy::set_wording`]. The list is exhaustive so that a front end cannot overlook one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Read only some variables.
    Variables,
    /// Cut chains to the shortest.
    Trim,
    /// Name the column of chains.
    ChainColumn,
    /// Name the column that counts the draws.
    DrawColumn,
    /// Name the column of weights.
    Weights,
    /// Claim that the draws are the config's sampler's.
    SameSampler,
    /// Limit a program's silence.
    Timeout,
    /// Change a key of the config.
    Set,
    /// Choose the result folder.
    Folder,
    /// Write to a folder that holds something else.
    Force,
    /// Save the figures that need the draws.
    Report,
    /// Work out the theory without the limits of a run.
    Exact,
    /// Give a bench more time.
    Budget,
    /// Give the outside program that a result is of.
    Program,
    /// Compare a bench with an earlier one.
    BaselineRecord,
}

/// A front end's words for a remedy, and for the value to give it, if there is one.
type Wording = fn(Remedy, Option<&str>) -> String;

static WORDING: OnceLock<Wording> = OnceLock::new();

impl Remedy {
    /// Has every later message name remedies as this program's users know them. Only the first call counts.
    ///
    /// It holds for the process, since advice also goes into the notes of records and reports.
    pub fn set_wording(wording: fn(Remedy, Option<&str>) -> String) {
        let _ = WORDING.set(wording);
    }

    /// The words for giving it a value.
    pub(crate) fn with(self, value: &str) -> String {
        self.words(Some(value))
    }

    fn words(self, value: Option<&str>) -> String {
        if let Some(wording) = WORDING.get() {
            return wording(self, value);
        }
        let item = match self {
            Self::Variables => "ReadOptions::variables",
            Self::Trim => "ReadOptions::trim",
            Self::ChainColumn => "ReadOptions::chain_column",
            Self::DrawColumn => "ReadOptions::draw_column",
            Self::Weights => "ReadOptions::weights",
            Self::SameSampler => "same_sampler",
            Self::Timeout => "Program::timeout",
            Self::Set => "Config::set",
            Self::Folder => "Folder::new",
            Self::Force => "force",
            Self::Report => "Report::save",
            Self::Exact => "Experiment::exact",
            Self::Budget => "budget",
            Self::Program => "program",
            Self::BaselineRecord => "Baseline::Record",
        };
        value.map_or_else(|| format!("`{item}`"), |value| format!("`{value}` to `{item}`"))
    }
}

impl Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words(None))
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
