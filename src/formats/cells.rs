//! The tokeniser: text into rows, rows into cells, and cells into numbers.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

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
    pub fn of(text: &[u8]) -> Self {
        let (mut lines, mut start) = (Self::default(), 0);
        while start < text.len() {
            let rest = &text[start..];
            let indent = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            let comment = is_comment(&rest[indent..]);
            let length = if comment { memchr2(b'\n', b'\r', rest) } else { row_length(rest) };
            let end = start + length.unwrap_or(rest.len());
            if comment {
                lines.comments.push(start + indent + 1..end);
            } else if !text[start..end].iter().all(|byte| b" \t,;|`\x1a".contains(byte)) {
                lines.rows.push(start..end);
            }
            start = end + 1;
        }
        lines
    }
}

fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") && !SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error.as_bytes()))
}

/// Finds the first line end that is not inside a quoted cell.
fn row_length(text: &[u8]) -> Option<usize> {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| b",;|\t \r\n".contains(byte));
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
        at += memchr(b'"', &text[at..])? + 1;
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

    /// Takes the next cell if it is a number with nothing around it, as most are.
    #[inline(always)]
    pub fn plain_number(&mut self, mark: u8) -> Option<f64> {
        let rest = self.rest?;
        if let Some((value, length)) = short_decimal(rest, mark, self.separator) {
            self.rest = Some(&rest[length + 1..]);
            return Some(value);
        }
        let (value, length) = fast_float2::parse_partial(rest).ok().filter(|_| mark == b'.')?;
        self.rest = match rest.get(length) {
            None => None,
            Some(&byte) if byte == self.separator => Some(&rest[length + 1..]),
            Some(_) => return None,
        };
        Some(value)
    }

    fn is_separator(&self, byte: u8) -> bool {
        byte == self.separator || (self.separator == BLANKS && byte == b'\t')
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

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
        while end < rest.len() && !self.is_separator(rest[end]) {
            if rest[end] == b'[' && end > 0 {
                let bracket = rest[end + 1..].iter().take(INDEX).position(|byte| b"[]".contains(byte));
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

/// Parses a number of up to 15 characters, without an exponent, that a separator follows. Gives its length.
///
/// Its digits and its power of ten are both exact doubles, so one division rounds correctly (Clinger 1990).
/// All digits are handled at once, as a loop over them would mispredict the sign and the length.
#[inline(always)]
fn short_decimal(text: &[u8], mark: u8, separator: u8) -> Option<(f64, usize)> {
    const EACH: u128 = u128::MAX / 0xff;
    /// Each power of ten, then its negative.
    const DIVISORS: [f64; 32] = {
        let (mut divisors, mut index) = ([1.0; 32], 1);
        while index < 32 {
            divisors[index] = divisors[index - 1] * if index % 2 == 1 { -1.0 } else { -10.0 };
            index += 1;
        }
        divisors
    };
    let text: &[u8; 18] = text.first_chunk()?;
    let sign = usize::from(text[0] == b'-');
    let digits = u128::from_le_bytes(*text[sign..].first_chunk()?) ^ (EACH * u128::from(b'0'));
    // The top bit of each byte that is above 9. A carry can only spoil bytes after the number.
    let others = (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80);
    let whole = others.trailing_zeros() as usize / 8;
    let has_mark = text[sign + whole] == mark && mark != separator;
    let end = if has_mark { (others & others.wrapping_sub(1)).trailing_zeros() as usize / 8 } else { whole };
    if whole == 0 || end > 15 || text[sign + end] != separator {
        return None;
    }
    let before = (1 << (8 * whole)) - 1;
    let joined = if has_mark { (digits & before) << 8 | (digits & !before << 8) } else { digits };
    let aligned = joined << (8 * (16 - end));
    let eight = |digits: u64| {
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
    };
    let integer = eight(aligned as u64) * 100_000_000 + eight((aligned >> 64) as u64);
    Some((integer as f64 / DIVISORS[2 * (end - whole - usize::from(has_mark)) + sign], sign + end))
}

/// One cell, without its quotes and padding.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub bytes: &'a [u8],
    pub quoted: bool,
}

impl<'a> Cell<'a> {
    pub fn text(self) -> Cow<'a, str> {
        match String::from_utf8_lossy(self.bytes) {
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

    /// Whether the cell is a number or is meant as one, as `1,234.5`, `(3)` and `12%` are.
    pub fn looks_numeric(self) -> bool {
        if self.bytes.first().is_some_and(u8::is_ascii_alphabetic) {
            return self.number(b'.').is_some();
        }
        let digits = self.text().replace(|c: char| c.is_whitespace() || ",'’%$€£()".contains(c), "");
        let digits = digits.trim_end_matches('-').replace(char::is_numeric, "0");
        self.any_number().is_some() || digits.parse::<f64>().is_ok()
    }
}

fn parse(bytes: &[u8], mark: u8) -> Option<f64> {
    if mark == b'.' {
        return fast_float2::parse(bytes).ok();
    }
    if bytes.contains(&b'.') || bytes.ends_with(&[mark]) {
        return None;
    }
    let mut copy = [0; 64];
    let copy = copy.get_mut(..bytes.len())?;
    copy.iter_mut().zip(bytes).for_each(|(to, &from)| *to = if from == mark { b'.' } else { from });
    fast_float2::parse(copy).ok()
}
