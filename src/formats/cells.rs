//! The tokeniser: text into rows, rows into cells, and cells into numbers.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memchr3};
use rayon::prelude::*;

use super::decimal::{parse, plain_numbers, whole_number};
use crate::system::memory;

/// The separator that stands for any run of spaces and tabs.
pub(super) const BLANKS: u8 = b' ';

const MISSING: [&str; 8] = ["", "NA", "N/A", "#N/A", "<NA>", "null", "None", "missing"];
const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!", "#NAME?", "#NULL!"];

/// Where the lines of a text are, apart from those with nothing in them.
#[derive(Default)]
pub(super) struct Lines {
    pub rows: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
}

impl Lines {
    /// The error says how much memory the rows would need.
    pub fn of(text: &[u8]) -> Result<Self, String> {
        /// The bytes that reading takes for each row, beside its values: its place, its keys and its order.
        const COST: f64 = 56.0;
        let ends = |end| text.par_chunks(1 << 20).map(|piece| memchr_iter(end, piece).count()).sum();
        let count: usize = [b'\n', b'\r'].into_iter().map(ends).find(|count| *count > 0).unwrap_or(0) + 1;
        memory::check(COST * count as f64).map_err(|cause| format!("reading {count} lines {cause}"))?;
        Ok(Self::in_pieces(text, 1 << 19, count))
    }

    /// Reads pieces of about `size` bytes at once, each from a line end. If that turns out to be inside a quoted
    /// cell, the piece is read again.
    fn in_pieces(text: &[u8], size: usize, expected: usize) -> Self {
        let mut starts = vec![0];
        while let Some(&last) = starts.last().filter(|last| **last < text.len()) {
            let from = text.len().min(last + size);
            starts.push(memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |at| from + at + 1));
        }
        let (mut all, mut reached) = (Self { rows: Vec::with_capacity(expected), comments: Vec::new() }, 0);
        // A few pieces at a time, so that their memory is used again.
        for wave in Vec::from_iter(starts.windows(2)).chunks(4 * rayon::current_num_threads()) {
            let pieces: Vec<_> = wave.par_iter().map(|ends| Self::between(text, ends[0], ends[1])).collect();
            for (piece, ends) in pieces.into_iter().zip(wave) {
                let (lines, next) =
                    if reached == ends[0] { piece } else { Self::between(text, reached, ends[1]) };
                all.rows.extend(lines.rows);
                all.comments.extend(lines.comments);
                reached = next;
            }
        }
        all
    }

    /// The lines that start from `start` to before `limit`, and where the next starts.
    fn between(text: &[u8], mut start: usize, limit: usize) -> (Self, usize) {
        let mut lines = Self::default();
        while start < limit {
            let rest = &text[start..];
            let indent = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            let comment = is_comment(&rest[indent..]);
            let length = if comment { memchr2(b'\n', b'\r', rest) } else { row_length(rest) };
            let end = start + length.unwrap_or(rest.len());
            if comment {
                lines.comments.push(start + indent + 1..end);
            } else if !text[start..end]
                .iter()
                .all(|byte| matches!(byte, b' ' | b'\t' | b',' | b';' | b'|' | b'`' | 0x1a))
            {
                lines.rows.push(start..end);
            }
            start = end + 1;
        }
        (lines, start)
    }
}

/// Whether a line starts with `#`, or is the one with which MrBayes stamps its files.
fn is_comment(line: &[u8]) -> bool {
    let is_error = || SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error.as_bytes()));
    (line.starts_with(b"#") && !is_error()) || line.starts_with(b"[ID: ")
}

/// Finds the first line end that is not inside a quoted cell.
fn row_length(text: &[u8]) -> Option<usize> {
    let is_edge = |byte: Option<&u8>| {
        byte.is_none_or(|byte| matches!(byte, b',' | b';' | b'|' | b'\t' | b' ' | b'\r' | b'\n'))
    };
    let mut at = 0;
    loop {
        at += memchr3(b'\n', b'\r', b'"', &text[at..])?;
        if text[at] != b'"' {
            return Some(at);
        }
        let quoted = is_edge(text[..at].last()).then(|| quoted_length(&text[at..])).flatten();
        at += quoted.filter(|length| is_edge(text.get(at + length))).unwrap_or(1);
    }
}

/// The length of the quoted text that starts here, with its quotes.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        // Most are too short to repay a search by vectors.
        let near = text[at..].iter().take(16).position(|byte| *byte == b'"');
        at += near.or_else(|| memchr(b'"', &text[at..]))? + 1;
        if text.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// The line, counted from 1, that holds the byte at `offset`.
pub(super) fn line_number(text: &[u8], offset: usize) -> u64 {
    let ends = memchr::memchr2_iter(b'\n', b'\r', &text[..offset]);
    1 + ends.filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

/// The cells of one row.
#[derive(Clone)]
pub(super) struct Cells<'a> {
    rest: Option<&'a [u8]>,
    separator: u8,
}

impl<'a> Cells<'a> {
    pub fn new(row: &'a [u8], separator: u8) -> Self {
        Self { rest: Some(row), separator }
    }

    /// The bytes that are left, unless no cell is.
    pub fn remaining(&self) -> Option<usize> {
        self.rest.map(<[u8]>::len)
    }

    /// Takes cells into `out` while they are a few digits before a separator, as the keys that start a row are.
    /// Gives their count.
    #[inline(always)]
    pub fn whole_numbers(&mut self, out: &mut [f64]) -> usize {
        for (count, out) in out.iter_mut().enumerate() {
            let Some((value, rest)) = self.rest.and_then(|rest| whole_number(rest, self.separator)) else {
                return count;
            };
            (*out, self.rest) = (value, Some(rest));
        }
        out.len()
    }

    /// Takes cells into `out` while they are numbers with nothing around them, as most are. Gives their count.
    pub fn plain_numbers(&mut self, mark: u8, out: &mut [f64]) -> usize {
        let Some(rest) = self.rest else { return 0 };
        let (count, left) = plain_numbers(rest, mark, self.separator, out);
        self.rest = left;
        count
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        /// The longest index, as in `theta[1,2]`, that holds together without quotes.
        const INDEX: usize = 64;
        let rest = self.rest.take()?;
        let is_padding = |&&byte: &&u8| byte == b' ' || (byte == b'\t' && self.separator != b'\t');
        let rest = &rest[rest.iter().take_while(is_padding).count()..];
        if rest.is_empty() && self.separator == BLANKS {
            return None;
        }
        let quoted = rest.starts_with(b"\"").then(|| quoted_length(rest)).flatten();
        let mut end = quoted.unwrap_or(0);
        let (separator, other) =
            (self.separator, if self.separator == BLANKS { b'\t' } else { self.separator });
        loop {
            let is_stop = |&byte: &u8| (byte == separator) | (byte == other) | (byte == b'[');
            end = rest[end..].iter().position(is_stop).map_or(rest.len(), |at| end + at);
            if rest.get(end) != Some(&b'[') {
                break;
            }
            if end > 0 {
                let bracket = rest[end + 1..].iter().take(INDEX).position(|byte| matches!(byte, b'[' | b']'));
                end += bracket.filter(|at| rest[end + 1 + at] == b']').unwrap_or(0);
            }
            end += 1;
        }
        self.rest = rest.get(end + 1..);
        let bytes = rest[..end].trim_ascii();
        let quoted = quoted == Some(bytes.len());
        Some(Cell { bytes: if quoted { &bytes[1..bytes.len() - 1] } else { bytes }, quoted })
    }
}

/// One cell, without its quotes and padding.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Cell<'a> {
    pub bytes: &'a [u8],
    pub quoted: bool,
}

impl<'a> Cell<'a> {
    pub fn text(self) -> Cow<'a, str> {
        match str::from_utf8(self.bytes).map_or_else(|_| String::from_utf8_lossy(self.bytes), Cow::from) {
            text if self.quoted && text.contains('"') => text.replace("\"\"", "\"").into(),
            Cow::Borrowed(text) if !self.quoted => text.trim().into(),
            text => text,
        }
    }

    pub fn is_missing(self) -> bool {
        MISSING.iter().any(|word| self.bytes.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
    }

    /// The number in the cell, given the decimal mark. Logical values are 0 and 1.
    pub fn number(self, mark: u8) -> Option<f64> {
        let bytes = self.bytes.trim_ascii();
        if let Some(value) = parse(bytes, mark) {
            return Some(value);
        }
        if let Some(at) =
            ["false", "true"].iter().position(|word| bytes.eq_ignore_ascii_case(word.as_bytes()))
        {
            return Some(at as f64);
        }
        if bytes.is_ascii() && !bytes.iter().any(|byte| b"dD".contains(byte)) {
            return None;
        }
        // Typeset minus signs, no-break spaces and Fortran's exponents.
        let text = self.text().trim().replace('\u{2212}', "-");
        let text = if text.contains('.') { text.replace(['d', 'D'], "e") } else { text };
        parse(text.as_bytes(), mark)
    }

    /// The number in the cell, whichever its decimal mark.
    pub fn any_number(self) -> Option<f64> {
        self.number(b'.').or_else(|| self.number(b','))
    }

    /// Whether the cell is as Python prints a tuple.
    pub fn is_tuple(self) -> bool {
        self.bytes.starts_with(b"(") && memchr::memmem::find(self.bytes, b", ").is_some()
    }

    /// Whether the cell is a number or is meant as one, as `1,234.5`, `(3)` and `12%` are.
    pub fn looks_numeric(self) -> bool {
        if self.number(b'.').is_some() {
            return true;
        }
        if self.is_tuple() || self.bytes.first().is_some_and(u8::is_ascii_alphabetic) {
            return false;
        }
        let digits = self.text().replace(|c: char| c.is_whitespace() || ",'’%$€£()".contains(c), "");
        let digits = digits.trim_end_matches('-').replace(char::is_numeric, "0");
        self.number(b',').is_some() || digits.parse::<f64>().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_same_lines_wherever_the_pieces_end() {
        let text = b"# a \"\r\na,\"b\n#\n\"\"\n,\"\r\n,,\n1,\"\n\"\r2,3\"\n  #\n\"\n4,\",\"\n5";
        let whole = Lines::between(text, 0, text.len()).0;
        assert_eq!((whole.rows.len(), whole.comments.len()), (5, 2));
        for size in 1..text.len() + 2 {
            let Lines { rows, comments } = Lines::in_pieces(text, size, 0);
            assert_eq!((&rows, &comments), (&whole.rows, &whole.comments), "pieces of {size}");
        }
    }
}
