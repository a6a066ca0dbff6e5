//! Telling how a table was written: its separator, its decimal mark and whether it has a header.

use super::cells::{BLANKS, Cell, Cells};

/// The separator that gives the most rows one width and, after that, makes the most of them numeric.
pub(super) fn separator<'a>(rows: impl Iterator<Item = &'a [u8]>) -> u8 {
    /// Beyond three rows, the sample stops at this many bytes.
    const SAMPLE: usize = 4096;
    let mut bytes = 0;
    let sample = rows.enumerate().take_while(|(index, row)| {
        bytes += row.len();
        *index < 3 || bytes < SAMPLE
    });
    let sample: Vec<&[u8]> = sample.map(|(_, row)| row).collect();
    let width = |row: &[u8], separator| Cells::new(row, separator).count();
    let score = |&separator: &u8| {
        let mut widths: Vec<usize> = sample.iter().map(|row| width(row, separator)).collect();
        widths.sort_unstable();
        let usual = widths.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0])).max().unwrap_or_default();
        // `1,5` is one number only below a single name.
        if usual.1 == 1 && width(sample[0], b',') > 1 && separator != b',' {
            return (false, 0, 0);
        }
        let cells = sample.iter().flat_map(|row| Cells::new(row, separator));
        let numeric: usize =
            cells.filter(|cell| cell.any_number().is_some()).map(|cell| cell.bytes.len()).sum();
        (numeric > 0, usual.0, numeric)
    };
    // Of equals, the last wins.
    [BLANKS, b'|', b';', b'\t', b','].into_iter().max_by_key(score).unwrap_or(b',')
}

/// The decimal mark of the first number that shows it. `1,234` does not, as it may be 1234.
pub(super) fn decimal_mark<'a>(mut cells: impl Iterator<Item = Cell<'a>>) -> Option<u8> {
    let shown = |cell: Cell| {
        let at = cell.bytes.iter().position(|byte| b".,".contains(byte))?;
        let (whole, fraction) = (&cell.bytes[..at], &cell.bytes[at + 1..]);
        let whole = whole.strip_prefix(b"-").unwrap_or(whole);
        let grouped = (1..=3).contains(&whole.len()) && whole[0] != b'0' && fraction.len() == 3;
        cell.number(cell.bytes[at]).filter(|_| !grouped).map(|_| cell.bytes[at])
    };
    cells.find_map(shown)
}

fn is_word(cell: &Cell) -> bool {
    !cell.is_missing() && !cell.looks_numeric()
}

fn is_fraction(cell: &Cell) -> bool {
    cell.any_number().is_some_and(|value| value.fract().abs() > 0.0)
}

/// Whether a row is a title above the table, or Excel's `sep=;`.
pub(super) fn is_title(row: &[Cell], next: &[Cell]) -> bool {
    let [first, others @ ..] = row else { return false };
    let alone = is_word(first) && others.iter().all(|cell| cell.bytes.is_empty());
    // R's `write.table` puts one name above a row label and a value.
    let is_wider = next.len() > 2 || (next.len() == 2 && (row.len() == 2 || is_word(&next[1])));
    let is_wider = is_wider && next[1..].iter().any(|cell| !cell.bytes.is_empty());
    first.bytes.starts_with(b"sep=") || first.bytes.starts_with(b"```") || (alone && is_wider)
}

/// Whether a row names the columns of the next, or `None` if it could as well be data.
pub(super) fn is_header(row: &[Cell], next: &[Cell]) -> Option<bool> {
    if row.iter().any(is_fraction) {
        return Some(false);
    }
    if row.iter().any(is_word) && !row.iter().any(|cell| cell.looks_numeric()) {
        return Some(true);
    }
    let named = |(name, below): (&Cell, &Cell)| {
        below.looks_numeric()
            && (is_word(name) || (name.quoted && !below.quoted && name.any_number().is_some()))
    };
    if row.iter().zip(next).any(named) {
        return Some(true);
    }
    // pandas numbers the columns that have no names.
    let counts = |cells: &[Cell]| (0..).zip(cells).all(|(index, cell)| cell.text() == index.to_string());
    match row {
        [corner, rest @ ..] if corner.bytes.is_empty() && !rest.is_empty() && counts(rest) => Some(true),
        [_] | [_, _] if counts(row) && !next.is_empty() && next.iter().all(is_fraction) => None,
        [_, _, _, ..] if counts(row) && !next.is_empty() => next.iter().any(is_fraction).then_some(true),
        _ => Some(false),
    }
}

/// Whether a row sums up those above it.
pub(super) fn is_total(row: &[Cell]) -> bool {
    const WORDS: [&str; 5] = ["total", "totals", "grand total", "sum", "average"];
    row.first().is_some_and(|cell| WORDS.contains(&cell.text().to_lowercase().trim_end_matches(':')))
}

/// Whether a column's name is one that R or pandas gives to row labels.
pub(super) fn is_row_label(name: &str) -> bool {
    name == "...1" || name.starts_with("Unnamed: 0") || name.starts_with("__index_level_")
}
