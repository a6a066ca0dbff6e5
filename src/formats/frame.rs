//! Named columns of one length, whatever stores them.

use std::collections::HashMap;

use super::fault::{Fault, Result};
use super::part::{self, CountCheck};

pub(crate) trait Frame: Sync {
    /// The names of the columns, apart from row labels.
    fn names(&self) -> Vec<String>;
    fn rows(&self) -> usize;
    /// Whether a column has words and no numbers.
    fn is_text(&self, column: usize) -> bool;
    /// Writes each of the columns to its own slice, with NaN for a missing value.
    fn fill(&self, columns: &[usize], out: Vec<&mut [f64]>, check: CountCheck) -> Result<()>;
    fn numbers(&self, columns: &[usize], check: CountCheck) -> Result<Vec<Vec<f64>>> {
        part::columns(self.rows(), columns.len(), |out| self.fill(columns, out, check))
    }
    fn labels(&self, column: usize) -> Result<Coded>;
    /// The text of a row's unnamed label, if the format keeps one.
    fn row_label(&self, _row: usize) -> Option<String> {
        None
    }
    /// Where the unnamed row labels, if there are any, start again: see [`restart`].
    fn restart(&self) -> Option<usize>;
    fn error(&self, row: usize, cause: String) -> Fault;
}

/// A column of words or numbers, as numbers. Each distinct word is numbered as it first appears.
#[derive(Default)]
pub(crate) struct Coded {
    pub values: Vec<f64>,
    /// What the values stand for, if the column holds words.
    pub texts: Vec<String>,
    known: HashMap<String, f64>,
}

impl Coded {
    pub fn numbers(values: Vec<f64>) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn text(&self, row: usize) -> String {
        match self.values[row] {
            value if value.is_nan() => "NA".into(),
            value => self.texts.get(value as usize).cloned().unwrap_or_else(|| value.to_string()),
        }
    }

    /// Adds a row that holds a word.
    pub fn push(&mut self, text: &str) {
        let repeated = self.values.last().copied().filter(|&code| self.texts[code as usize] == text);
        let code = repeated.unwrap_or_else(|| self.code(text));
        self.values.push(code);
    }

    /// Adds the words of `later` after these.
    pub fn join(mut self, later: Self) -> Self {
        if self.values.is_empty() {
            return later;
        }
        let codes: Vec<f64> = later.texts.iter().map(|text| self.code(text)).collect();
        self.values.extend(later.values.iter().map(|&code| codes[code as usize]));
        self
    }

    /// The number of a word, which is the next if it is new.
    pub fn code(&mut self, text: &str) -> f64 {
        self.known.get(text).copied().unwrap_or_else(|| {
            let code = self.texts.len() as f64;
            self.known.insert(text.into(), code);
            self.texts.push(text.into());
            code
        })
    }
}

/// The first row at which the labels of the first two rows, which differ, come again.
pub(super) fn restart<T: PartialEq>(rows: usize, label: impl Fn(usize) -> T) -> Option<usize> {
    let [first, second] =
        (rows > 1).then(|| [label(0), label(1)]).filter(|[first, second]| first != second)?;
    (2..rows - 1).find(|&row| label(row) == first && label(row + 1) == second)
}
