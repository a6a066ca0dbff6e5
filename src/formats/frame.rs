//! Named columns of one length, whatever stores them.

use std::collections::HashMap;
use std::path::Path;

use super::part::{self, Check};
use crate::error::{Error, Result};

pub(crate) trait Frame: Sync {
    fn path(&self) -> &Path;
    /// The names of the columns, apart from row labels.
    fn names(&self) -> Vec<String>;
    fn rows(&self) -> usize;
    /// Whether a column has words and no numbers.
    fn is_text(&self, column: usize) -> bool;
    /// Writes each of the columns to its own slice, with NaN for a missing value.
    fn fill(&self, columns: &[usize], out: Vec<&mut [f64]>, check: Check) -> Result<()>;
    fn numbers(&self, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
        part::columns(self.path(), self.rows(), columns.len(), |out| self.fill(columns, out, Check::Cells))
    }
    fn labels(&self, column: usize) -> Result<Labels>;
    /// The text of a row's unnamed label, if the format keeps one.
    fn row_label(&self, _row: usize) -> Option<String> {
        None
    }
    /// Where the unnamed row labels, if there are any, start again: see [`restart`].
    fn restart(&self) -> Option<usize>;
    fn error(&self, row: usize, cause: String) -> Error;
}

/// A column of text, with each distinct text numbered as it first appears.
#[derive(Default)]
pub(crate) struct Labels {
    pub texts: Vec<String>,
    /// For each row, the number of its text.
    pub codes: Vec<usize>,
    known: HashMap<String, usize>,
}

impl Labels {
    pub fn push(&mut self, text: &str) {
        let repeated = self.codes.last().copied().filter(|&code| self.texts[code] == text);
        let code = repeated.unwrap_or_else(|| self.code(text));
        self.codes.push(code);
    }

    /// Adds the rows of `later` after these.
    pub fn join(mut self, later: Self) -> Self {
        if self.codes.is_empty() {
            return later;
        }
        let codes: Vec<usize> = later.texts.iter().map(|text| self.code(text)).collect();
        self.codes.extend(later.codes.iter().map(|&code| codes[code]));
        self
    }

    fn code(&mut self, text: &str) -> usize {
        self.known.get(text).copied().unwrap_or_else(|| {
            self.known.insert(text.into(), self.texts.len());
            self.texts.push(text.into());
            self.texts.len() - 1
        })
    }
}

/// The first row at which the labels of the first two rows, which differ, come again.
pub(super) fn restart<T: PartialEq>(rows: usize, label: impl Fn(usize) -> T) -> Option<usize> {
    let [first, second] =
        (rows > 1).then(|| [label(0), label(1)]).filter(|[first, second]| first != second)?;
    (2..rows - 1).find(|&row| label(row) == first && label(row + 1) == second)
}
