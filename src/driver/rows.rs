//! The CSV that an outside program prints.

use std::ops::Range;

use crate::system::process::Process;

/// What a program was asked for.
pub(crate) struct Expected<'a> {
    /// The variables, or `None` for every column but `chain` and `draw`.
    pub names: Option<&'a [String]>,
    /// Counted from 0, where their ids count from 1.
    pub chains: Range<usize>,
    pub sweeps: usize,
    /// Whether each chain has a row for its start.
    pub has_start: bool,
}

/// Reads every row, and returns the variables' names. `take` gets the chain's place among those expected, the
/// row's number in it from 1, and the values. An error continues the sentence "the sampler ...".
pub(crate) fn read_rows(
    process: &mut Process,
    expected: &Expected,
    mut take: impl FnMut(usize, usize, &[f64]),
) -> Result<Vec<String>, String> {
    let mut reader = csv::ReaderBuilder::new()
        .comment(Some(b'#'))
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(process);
    let header = reader.byte_headers().map_err(|error| error.to_string())?.clone();
    let (titles, columns) = find_columns(&header, expected.names)?;

    let (ids, wanted) = (
        expected.chains.start + 1..expected.chains.end + 1,
        expected.sweeps + usize::from(expected.has_start),
    );
    let mut chains = vec![(0, f64::NEG_INFINITY); ids.len()];
    let (mut row, mut values) = (csv::ByteRecord::new(), vec![0.0; columns.len()]);
    while reader.read_byte_record(&mut row).map_err(|error| error.to_string())? {
        let fault = |cause: String| {
            format!(
                "printed `{}` on line {}: {cause}",
                excerpt(&row),
                row.position().map_or(0, csv::Position::line)
            )
        };
        if row.len() != header.len() {
            return Err(fault(format!("{} values under a header of {}", row.len(), header.len())));
        }
        for ((value, &column), name) in values.iter_mut().zip(&columns).zip(&titles) {
            *value = match row[column].trim_ascii() {
                b"NA" | b"" => f64::NAN,
                cell => {
                    fast_float2::parse(cell).map_err(|_| fault(format!("its `{name}` is not a number")))?
                }
            };
        }
        let (id, label) = (values[0] as usize, values[1]);
        if !ids.contains(&id) || id as f64 != values[0] {
            return Err(fault(format!("it was given chains {} to {}", ids.start, ids.end - 1)));
        }
        let (rows, last_label) = &mut chains[id - ids.start];
        if *rows == wanted {
            let counts = if expected.has_start { "count" } else { "do not count" };
            return Err(fault(format!("chain {id} already has its {wanted} rows, which {counts} the start")));
        }
        if label.is_nan() || label <= *last_label {
            return Err(fault(format!("the draws of chain {id} are not in rising order")));
        }
        (*rows, *last_label) = (*rows + 1, label);
        take(id - ids.start, *rows, &values[2..]);
        reader.get_mut().note_life();
    }
    match chains.iter().zip(ids).find(|((rows, _), _)| *rows < wanted) {
        Some(((rows, _), id)) => Err(format!(
            "printed too few rows: {rows} for chain {id}, of the {wanted} that `sweeps` asks for{}",
            if expected.has_start { ", with the true values first" } else { "" }
        )),
        None => Ok(titles[2..].to_vec()),
    }
}

/// The titles and places of `chain`, `draw` and the variables.
fn find_columns(
    header: &csv::ByteRecord,
    names: Option<&[String]>,
) -> Result<(Vec<String>, Vec<usize>), String> {
    if header.is_empty() {
        return Err("printed nothing".into());
    }
    let cells =
        Vec::from_iter(header.iter().map(|cell| String::from_utf8_lossy(cell.trim_ascii()).into_owned()));
    let mut titles = [&["chain".into(), "draw".into()], names.unwrap_or_default()].concat();
    let find = |title: &String| {
        cells.iter().position(|cell| cell.eq_ignore_ascii_case(title)).ok_or_else(|| {
            let (found, expected) = (excerpt(header), excerpt(&titles.clone().into()));
            let rest = if names.is_none() { " and then the variables" } else { "" };
            format!(
                "printed no column `{title}` in its header, which is `{found}`; expected `{expected}`{rest}"
            )
        })
    };
    let mut columns = titles.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    if names.is_none() {
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = cells.iter().find(|cell| !seen.insert(*cell)) {
            return Err(format!("printed two columns named `{}`", twice.escape_debug()));
        }
        // R and pandas put their row names under an empty title.
        let others =
            Vec::from_iter((0..cells.len()).filter(|k| !columns.contains(k) && !cells[*k].is_empty()));
        if others.is_empty() {
            return Err(format!("printed no variable in its header, which is `{}`", excerpt(header)));
        }
        titles.extend(others.iter().map(|&k| cells[k].clone()));
        columns.extend(others);
    }
    Ok((titles, columns))
}

/// The start of a row, safe to print.
fn excerpt(row: &csv::ByteRecord) -> String {
    let cells: Vec<_> =
        row.iter().take(40).map(|cell| String::from_utf8_lossy(&cell[..cell.len().min(100)])).collect();
    cells.join(",").chars().take(100).flat_map(char::escape_debug).collect()
}
