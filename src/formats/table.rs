//! A table in a text file, as R, pandas, NumPy, spreadsheets and people write it.

use std::borrow::Cow;

use rayon::prelude::*;

use super::cells::{BLANKS, Cell, Cells, Lines, line_number};
use super::dialects::{Role, Roles};
use super::fault::{Fault, Result, refuse};
use super::frame::{Coded, Frame, restart};
use super::input::decode;
use super::notation;
use super::part::CountCheck;
use super::tiles::fill_by_rows;
use super::words::Words;

// What the cells of a column hold, as bits. Empty cells set none.
const GAPS: u8 = 1;
const WORDS: u8 = 2;
const NUMBERS: u8 = 4;

fn content(cell: Cell) -> u8 {
    match cell {
        Cell { bytes: [], .. } => 0,
        _ if cell.is_missing() => GAPS,
        _ if cell.looks_numeric() => NUMBERS,
        _ => WORDS,
    }
}

struct Column {
    name: String,
    /// Where its cell is in a row.
    cell: usize,
    is_named: bool,
    is_text: bool,
}

/// A table whose shape is known. Cells are parsed when a column is asked for.
#[derive(Default)]
pub(crate) struct TextTable<'a> {
    text: Cow<'a, [u8]>,
    lines: Lines,
    separator: u8,
    mark: u8,
    /// The number of cells that a row must have.
    width: usize,
    columns: Vec<Column>,
    /// The cell that labels the rows, as R and pandas do.
    label: Option<usize>,
    /// The names of a long table, which are read once. Later cells are then found without them.
    variables: Option<Words>,
    pub(super) has_header: bool,
}

impl<'a> TextTable<'a> {
    pub(crate) fn parse(bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        let is_ascii = bytes.par_chunks(1 << 20).all(<[u8]>::is_ascii);
        let text = if is_ascii { bytes } else { decode(&bytes).into_bytes().into() };
        if text.iter().take(1024).any(|byte| *byte == 0) {
            refuse!("is not a text table; unpack an archive first, and save a workbook or R object as CSV");
        }
        let lines = Lines::of(&text)?;
        if lines.rows.is_empty() {
            refuse!("is empty");
        }
        let separator = notation::separator(lines.rows.iter().map(|row| &text[row.clone()]));
        let mut table = Self { text, lines, separator, ..Self::default() };
        table.find_columns()?;
        table.find_decimal_mark();
        Ok(table)
    }

    /// Columns that must hold a finite number in every row.
    pub(crate) fn columns(&self, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
        let last = self.rows().saturating_sub(1);
        if last > 1 && notation::is_total(&self.row(last)) && !notation::is_total(&self.row(last - 1)) {
            let cause = "this row sums up the others; remove it, or change its label";
            return Err(self.error(last, cause.into()));
        }
        let values = self.numbers(columns, CountCheck::Rows)?;
        for (values, &column) in values.iter().zip(columns) {
            if values.is_empty() {
                refuse!("has a header and no rows");
            }
            if let Some(row) = values.iter().position(|value| !value.is_finite()) {
                let Column { name, cell, .. } = &self.columns[column];
                let cause = match self.cells(row).nth(*cell).filter(|cell| !cell.is_missing()) {
                    Some(cell) => format!("column `{name}` has `{}`, not a finite number", cell.text()),
                    None => format!("column `{name}` has a missing value"),
                };
                return Err(self.error(row, cause));
            }
        }
        Ok(values)
    }

    /// The comment lines, after their `#`.
    pub(super) fn comments(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.lines.comments.iter().map(|line| String::from_utf8_lossy(&self.text[line.clone()]))
    }

    /// How many rows come before the first comment that starts so, if there is one.
    pub(super) fn rows_before(&self, start: &str) -> Option<usize> {
        let place = self.comments().position(|comment| comment.trim_start().starts_with(start))?;
        Some(self.lines.rows.partition_point(|row| row.start < self.lines.comments[place].start))
    }

    /// Whether the text stops in the last row, with no line end after it.
    pub(super) fn ends_in_a_row(&self) -> bool {
        self.lines.rows.last().is_some_and(|row| row.end == self.text.len())
    }

    pub(super) fn drop_last_row(&mut self) {
        self.lines.rows.pop();
        self.variables = None;
    }

    fn cells(&self, row: usize) -> Cells<'_> {
        Cells::new(&self.text[self.lines.rows[row].clone()], self.separator)
    }

    /// The cells of a row, or none if there is no such row.
    fn row(&self, row: usize) -> Vec<Cell<'_>> {
        if row < self.rows() { self.cells(row).collect() } else { Vec::new() }
    }

    /// Reads the header and takes it, with any title, out of the rows.
    fn find_columns(&mut self) -> Result<()> {
        let is_title = |&row: &usize| notation::is_title(&self.row(row), &self.row(row + 1));
        let top = (0..self.rows() - 1).take_while(is_title).count();
        let (first, next) = (self.row(top), self.row(top + 1));
        let is_header = notation::is_header(&first, &next).ok_or_else(|| {
            self.error(top, "this could be data, or pandas' column numbers; give the columns names".into())
        })?;
        let start = top + usize::from(is_header);
        let mut names: Vec<String> = match is_header {
            true => first.iter().map(|cell| cell.text().into()).collect(),
            false => self.commented_header(top).unwrap_or_default(),
        };
        let has_header = !names.is_empty();
        if !has_header {
            names = vec![String::new(); first.len()];
        } else if is_header && next.len() == names.len() + 1 && self.starts_with_labels(start) {
            // R's `write.table` has no header cell above the row names.
            names.insert(0, String::new());
        }
        self.has_header = has_header;
        self.lines.rows.drain(..start);
        let is_word = |cell: &usize| self.row(0).get(*cell).is_some_and(|cell| content(*cell) == WORDS);
        let has_words = self.row(0).into_iter().any(|cell| content(cell) == WORDS);
        let variable = has_words.then(|| Roles::of(&names).columns(Role::Variable).find(is_word)).flatten();
        self.variables = variable.map(|cell| self.words(cell));
        let contents = self.contents(names.len());
        self.width =
            (0..names.len()).rfind(|&i| !names[i].is_empty() || contents[i] != 0).map_or(0, |i| i + 1);
        // Row labels have no name. They come first, unless the columns were rearranged.
        let unnamed = names.iter().position(String::is_empty);
        let label = unnamed.filter(|&cell| has_header && (cell == 0 || self.counts_rows(cell)));
        for (cell, (name, content)) in names.into_iter().zip(contents).enumerate() {
            if label == Some(cell) || notation::is_row_label(&name) {
                self.label = self.label.or((content != 0).then_some(cell));
            } else if !name.is_empty() || content != 0 {
                let (is_named, is_text) = (!name.is_empty(), content & (WORDS | NUMBERS) == WORDS);
                let name = if is_named { name } else { format!("V{}", self.columns.len() + 1) };
                self.columns.push(Column { name, cell, is_named, is_text });
            }
        }
        Ok(())
    }

    /// The names in a comment just above the first row, where `np.savetxt` puts them.
    fn commented_header(&self, row: usize) -> Option<Vec<String>> {
        let comment = self.lines.comments.iter().rfind(|line| line.end <= self.lines.rows[row].start)?;
        let comment = String::from_utf8_lossy(&self.text[comment.clone()]).replace('\u{a0}', " ");
        [self.separator, b',', BLANKS].into_iter().find_map(|separator| {
            let cells: Vec<Cell> = Cells::new(comment.as_bytes(), separator).collect();
            let fits =
                cells.len() == self.cells(row).count() && cells.iter().any(|cell| !cell.bytes.is_empty());
            (fits && !cells.iter().any(|cell| cell.looks_numeric()))
                .then(|| cells.iter().map(|cell| cell.text().into()).collect())
        })
    }

    /// Whether the rows from `start` on begin with a word or a rising row number, and do not end empty.
    fn starts_with_labels(&self, start: usize) -> bool {
        let mut previous = 0.0;
        (start..self.rows()).take(20).all(|row| {
            let cells = self.row(row);
            let ([first, ..], [.., last]) = (&cells[..], &cells[..]) else { return false };
            let rises =
                |number: f64| number.fract() == 0.0 && number > std::mem::replace(&mut previous, number);
            !last.bytes.is_empty() && (first.quoted || first.any_number().is_none_or(rises))
        })
    }

    /// Whether a cell holds pairs such as `(0, 1)`, or goes up by one from row to row or else starts again.
    fn counts_rows(&self, cell: usize) -> bool {
        let number = |row| self.cells(row).nth(cell)?.number(b'.');
        let follows = |row| number(row).zip(number(row - 1)).is_some_and(|(now, before)| now == before + 1.0);
        self.row(0).get(cell).is_some_and(|cell| cell.is_tuple())
            || (1..self.rows())
                .all(|row| follows(row) || (row > 1 && follows(row - 1) && number(row) == number(0)))
    }

    fn find_decimal_mark(&mut self) {
        // Between commas, only a quoted cell can have a decimal comma.
        let sign = if self.separator == b',' { b'"' } else { b',' };
        let may_show = |&row: &usize| {
            row == 0 || memchr::memchr(sign, &self.text[self.lines.rows[row].clone()]).is_some()
        };
        let cells = (0..self.rows()).filter(may_show).flat_map(|row| self.cells(row));
        self.mark = notation::decimal_mark(cells).unwrap_or(b'.');
    }

    fn words(&self, cell: usize) -> Words {
        Words::read(&self.text, &self.lines.rows, self.separator, cell)
    }

    /// What the cells in each place hold. A place is followed only until it has shown a number.
    fn contents(&self, width: usize) -> Vec<u8> {
        let known = self.variables.as_ref().map(|words| words.cell);
        let last_open =
            |seen: &[u8]| (0..width).rfind(|&cell| seen[cell] & NUMBERS == 0 && Some(cell) != known);
        let note = |mut seen: Vec<u8>, row: usize| {
            let open = last_open(&seen).map_or(0, |last| last + 1);
            for (seen, cell) in seen[..open].iter_mut().zip(self.cells(row)) {
                if *seen & NUMBERS == 0 {
                    *seen |= content(cell);
                }
            }
            seen
        };
        let mut first = (0..self.rows().min(1)).fold(vec![0; width], note);
        if let Some(words) = &self.variables {
            first[words.cell] = words.distinct().fold(0, |seen, cell| seen | content(cell));
        }
        if last_open(&first).is_none() {
            return first;
        }
        let merge = |a: Vec<u8>, b: Vec<u8>| a.iter().zip(b).map(|(a, b)| a | b).collect();
        (0..self.rows()).into_par_iter().fold(|| first.clone(), note).reduce(|| first.clone(), merge)
    }

    /// Parses the wanted cells of a row into `out`. If `whole`, the row must end there. No cell is wanted up to
    /// that of `passed`.
    #[inline(always)]
    fn parse_row(
        &self,
        row: usize,
        wanted: &[bool],
        whole: bool,
        passed: Option<&Words>,
        out: &mut [f64],
    ) -> Result<()> {
        let (offset, mut index) =
            passed.and_then(|words| Some((words.offset_after(row)?, words.cell + 1))).unwrap_or_default();
        let mut cells = Cells::new(&self.text[self.lines.rows[row].clone()][offset..], self.separator);
        index += cells.whole_numbers(&mut out[index..]);
        loop {
            if index < out.len() {
                index += cells.plain_numbers(self.mark, &mut out[index..]);
            }
            if index == out.len() {
                let is_long = whole && cells.any(|cell| !cell.bytes.is_empty());
                return if is_long { Err(self.wrong_width(row)) } else { Ok(()) };
            }
            let cell = cells.next().ok_or_else(|| self.wrong_width(row))?;
            if wanted[index] {
                let value = cell.number(self.mark).or_else(|| cell.is_missing().then_some(f64::NAN));
                out[index] = value.ok_or_else(|| self.not_a_number(row, index, cell))?;
            }
            index += 1;
        }
    }

    #[cold]
    fn wrong_width(&self, row: usize) -> Fault {
        let (count, width) = (self.cells(row).count(), self.width);
        let model = if self.has_header { "the header" } else { "the first row" };
        let advice = match row {
            _ if row + 1 == self.rows() && count < width => "; was the file cut short?",
            0..3 => "; the table must start with one row of names, or with its numbers",
            _ => "",
        };
        self.error(row, format!("this row has {count} cells, but {model} has {width}{advice}"))
    }

    #[cold]
    fn not_a_number(&self, row: usize, index: usize, cell: Cell) -> Fault {
        let name = self.columns.iter().find(|column| column.cell == index).map_or("", |column| &column.name);
        let text: String = cell.text().chars().take(40).flat_map(char::escape_debug).collect();
        let advice = match row {
            _ if cell.looks_numeric() => {
                "; write plain numbers such as -1234.5, without thousands separators"
            }
            0 if !self.cells(0).any(|cell| cell.looks_numeric()) => {
                "; the table must start with one row of names, with no row of units or second header"
            }
            _ => "",
        };
        self.error(row, format!("column `{name}` has `{text}`, which is not a number{advice}"))
    }
}

impl Frame for TextTable<'_> {
    /// Without a header they are `V1`, `V2` and so on.
    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    fn rows(&self) -> usize {
        self.lines.rows.len()
    }

    fn is_text(&self, column: usize) -> bool {
        self.columns[column].is_text
    }

    /// Unless whole rows are checked, each is read only as far as the last of the columns.
    fn fill(&self, columns: &[usize], out: Vec<&mut [f64]>, check: CountCheck) -> Result<()> {
        let (whole, cells) =
            (check == CountCheck::Rows, Vec::from_iter(columns.iter().map(|&i| self.columns[i].cell)));
        let width = if whole { self.width } else { cells.iter().max().map_or(0, |last| last + 1) };
        let mut wanted = vec![false; width];
        cells.iter().for_each(|&cell| wanted[cell] = true);
        let passed = self
            .variables
            .as_ref()
            .filter(|words| words.cell < width && !wanted[..=words.cell].contains(&true));
        fill_by_rows(out, &cells, width, |first, tile| {
            let mut rows = (first..).zip(tile.chunks_exact_mut(width));
            rows.try_for_each(|(row, out)| self.parse_row(row, &wanted, whole, passed, out))
        })
    }

    fn row_label(&self, row: usize) -> Option<String> {
        Some(self.cells(row).nth(self.label?)?.text().into())
    }

    fn labels(&self, column: usize) -> Result<Coded> {
        let cell = self.columns[column].cell;
        let known = self.variables.as_ref().filter(|words| words.cell == cell);
        Ok(known.map_or_else(|| self.words(cell).coded(), Words::coded))
    }

    fn restart(&self) -> Option<usize> {
        // The inner levels of a pandas index follow the first, and have no names either.
        let first = self.label?;
        let is_level =
            |cell: &usize| self.columns.iter().all(|column| column.cell != *cell || !column.is_named);
        let labels = |cell| restart(self.rows(), |row| self.cells(row).nth(cell).map(|cell| cell.bytes));
        (first..self.width).take_while(is_level).find_map(labels)
    }

    fn error(&self, row: usize, cause: String) -> Fault {
        Fault { line: Some(line_number(&self.text, self.lines.rows[row].start)), cause }
    }
}
