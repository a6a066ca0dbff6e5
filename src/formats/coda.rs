//! CODA, as JAGS and BUGS write it: an index of variables, and a file of values for each chain.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::fault::{Result, in_file, refuse};
use super::frame::Frame;
use super::input::Input;
use super::part::{CountCheck, FileDraws, Fill};
use super::table::TextTable;
use crate::error::Error;

/// Which rows of a chain file hold each variable.
#[derive(PartialEq)]
pub(super) struct Index {
    names: Vec<String>,
    rows: Vec<Range<usize>>,
}

/// The files that hold draws, the CODA index if there is one, and the files that it makes needless.
type Opened<'a> = (Vec<Input<'a>>, Option<Index>, Vec<String>);

pub(super) fn open<'a>(paths: &'a [PathBuf], buffer: &mut Vec<u8>) -> Result<Opened<'a>, Error> {
    let opened = Vec::from_iter(paths.iter().map(|path| (path, Input::open(path).map_err(in_file(path)))));
    let is_coda = opened.iter().any(|(path, input)| input.as_ref().is_ok_and(is_index) && !is_aside(path));
    let (mut inputs, mut index, mut aside) = (Vec::new(), None::<(&PathBuf, Index)>, Vec::new());
    for (path, input) in opened {
        if is_coda && is_aside(path) {
            aside.push(path.display().to_string());
        } else if input.as_ref().is_ok_and(is_index) {
            let own = Index::read(&input?, buffer).map_err(in_file(path))?;
            // Chains that ran apart each have a copy.
            if let Some((first, _)) = index.as_ref().filter(|(_, first)| *first != own) {
                let cause = format!("is a CODA index that differs from {}", first.display());
                return Err(Error::file(path, cause));
            }
            index = Some((path, own));
        } else {
            inputs.push(input?);
        }
    }
    match index {
        Some((path, _)) if inputs.is_empty() => {
            Err(Error::file(path, "is a CODA index; name its chain files too"))
        }
        _ => Ok((inputs, index.map(|(_, index)| index), aside)),
    }
}

/// Whether a file starts as an index does: with a name, the first row (which is 1) and the last row.
fn is_index(input: &Input) -> bool {
    let whole = input.head.len() as u64 == input.length;
    let end = if whole { Some(input.head.len()) } else { input.head.iter().rposition(|byte| *byte == b'\n') };
    let is_index = |table: TextTable| {
        let shaped = !table.has_header && table.names().len() == 3 && table.is_text(0);
        let is_rows =
            |rows: Vec<Vec<f64>>| rows[0].contains(&1.0) && rows[1].iter().all(|row| row.fract() == 0.0);
        shaped && table.numbers(&[1, 2], CountCheck::Cells).is_ok_and(is_rows)
    };
    TextTable::parse(&input.head[..end.unwrap_or(0)]).is_ok_and(is_index)
}

/// Whether JAGS gives a file's name to something other than a chain: `CODAtable1.txt` holds means, and
/// `CODAindex0.txt` and `CODAchain0.txt` hold what is pooled over the chains.
fn is_aside(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(name) = name.strip_suffix(".txt") else { return false };
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    // Another program may count its chains from 0, but then it has no index for that one alone.
    let has_index = |stem| path.with_file_name(format!("{stem}index0.txt")).exists();
    (stem.ends_with("table") && stem != name)
        || name.ends_with("index0")
        || name.strip_suffix("chain0").is_some_and(has_index)
}

impl Index {
    fn read(input: &Input, buffer: &mut Vec<u8>) -> Result<Self> {
        let table = TextTable::parse(input.read(buffer)?)?;
        if table.names().len() != 3 {
            refuse!("a CODA index needs a name, a first and a last row on each line");
        }
        let labels = table.labels(0)?;
        let names: Vec<String> = (0..table.rows()).map(|row| labels.text(row)).collect();
        let mut rows: Vec<Range<usize>> = Vec::new();
        let ends = table.columns(&[1, 2])?;
        for (line, (&first, &last)) in ends[0].iter().zip(&ends[1]).enumerate() {
            if first < 1.0 || last < first || first.fract() != 0.0 || last.fract() != 0.0 {
                return Err(table.error(line, format!("{first} to {last} is not a range of rows")));
            }
            rows.push(first as usize - 1..last as usize);
            let (own, usual) = (rows[line].len(), rows[0].len());
            if own != usual {
                let (name, other) = (&names[line], &names[0]);
                let cause =
                    format!("`{name}` has {own} draws, but `{other}` has {usual}; monitor them alike");
                return Err(table.error(line, cause));
            }
        }
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by_key(|&line| rows[line].start);
        if let Some(&[a, b]) = order.windows(2).find(|pair| rows[pair[0]].end > rows[pair[1]].start) {
            return Err(table.error(b, format!("the rows of `{}` overlap those of `{}`", names[b], names[a])));
        }
        Ok(Self { names, rows })
    }

    /// Reads one chain file.
    pub fn part(&self, table: &TextTable) -> Result<FileDraws<'_>> {
        if table.names().len() != 2 {
            refuse!("a CODA chain file needs an iteration and a value on each line");
        }
        let mut columns = table.numbers(&[0, 1], CountCheck::Rows)?;
        let (values, iterations) = (columns.remove(1), columns.remove(0));
        let (found, needed) = (table.rows(), self.rows.iter().map(|rows| rows.end).max().unwrap_or(0));
        if found != needed {
            let cause = format!("has {found} rows, but the CODA index describes {needed}");
            return Err(table.error(found.saturating_sub(1).min(needed), cause));
        }
        for (name, rows) in self.names.iter().zip(&self.rows) {
            if let Some(row) = rows.clone().skip(1).find(|&row| iterations[row] <= iterations[row - 1]) {
                let cause =
                    format!("the iterations of `{name}` go back here, so the index is not this file's");
                return Err(table.error(row, cause));
            }
        }
        let fill: Fill = Box::new(move |chosen, out, _| {
            let rows = chosen.iter().map(|&i| &values[self.rows[i].clone()]);
            out.into_iter().zip(rows).for_each(|(out, rows)| out.copy_from_slice(rows));
            Ok(())
        });
        Ok(FileDraws::new("CODA", self.names.clone(), (1, self.rows.first().map_or(0, Range::len)), fill))
    }
}

/// Refuses a chain file that comes without its index: its iterations count up evenly and then start again.
pub(super) fn refuse_lone_chain(table: &TextTable) -> Result<()> {
    if table.has_header || table.names().len() != 2 || table.is_text(0) {
        return Ok(());
    }
    let counts = &table.numbers(&[0], CountCheck::Cells)?[0];
    let Some(period) = counts.iter().skip(1).position(|count| *count == counts[0]).map(|at| at + 1) else {
        return Ok(());
    };
    let step = counts[1] - counts[0];
    let repeats = (0..counts.len()).all(|row| counts[row] == counts[0] + (row % period) as f64 * step);
    if period > 9 && step >= 1.0 && repeats {
        refuse!("is a CODA chain file; name its index file too");
    }
    Ok(())
}
