//! Writing to the terminal. Colour is dropped for pipes and under `NO_COLOR`.

use std::io::{ErrorKind, Write};

use crate::export::{Heading, Overview, Table, printable};
use crate::record::{self, Record};
use crate::study::StudyRecord;
use crate::{Error, Result, Status};
use anstyle::{AnsiColor, Style};
use comfy_table::CellAlignment;

use super::options::{CELLS, Display, VARIABLES};

const BOLD: Style = Style::new().bold();

/// Prints to stdout. A reader that has gone, as `head` does, is no error.
pub fn plain(text: &str) -> Result<()> {
    write(std::io::stdout().lock(), text)
}

/// Prints paragraphs that may hold styles.
pub fn paragraphs(paragraphs: impl IntoIterator<Item = String>) -> Result<()> {
    write(anstream::stdout().lock(), &(joined(paragraphs) + "\n"))
}

fn joined(paragraphs: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty())).join("\n\n")
}

fn unstyled(paragraphs: impl IntoIterator<Item = String>) -> String {
    anstream::adapter::strip_str(&joined(paragraphs)).to_string()
}

fn write(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line to stderr. If that fails, there is nowhere left to say so.
pub fn message(text: &str) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn error(error: &Error) {
    let lines: Vec<_> = error.to_string().lines().map(printable).collect();
    message(&format!("{} {}", coloured(Status::Fail, "error:"), lines.join("\n")));
}

pub fn bold(text: &str) -> String {
    format!("{BOLD}{}{BOLD:#}", printable(text))
}

/// A word in the colour of a status.
pub fn coloured(status: Status, word: &str) -> String {
    let colour = match status {
        Status::Pass => AnsiColor::Green,
        Status::Fail => AnsiColor::Red,
        Status::Inconclusive => AnsiColor::Yellow,
    };
    let style = colour.on_default().bold();
    format!("{style}{word}{style:#}")
}

/// Each text on a line of its own, after a prefix.
pub fn list(prefix: &str, texts: &[String]) -> String {
    texts.iter().map(|text| format!("{prefix}{}", printable(text))).collect::<Vec<_>>().join("\n")
}

pub fn table(table: &Table) -> String {
    let mut grid = comfy_table::Table::new();
    let cells = |row: &Vec<String>| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>();
    grid.load_preset(comfy_table::presets::NOTHING)
        .add_row(cells(&table.titles()))
        .add_rows(table.rows.iter().map(cells));
    let has_pairs = table.header.iter().any(Heading::is_beside);
    for (column, heading) in grid.column_iter_mut().zip(&table.header) {
        // An exact value stands closer to its estimate than to the next.
        let gap = if has_pairs && !heading.is_beside() { 3 } else { 2 - u16::from(has_pairs) };
        column.set_padding((if column.index == 0 { 0 } else { gap }, 0));
        column.set_cell_alignment(if column.index == 0 { CellAlignment::Left } else { CellAlignment::Right });
    }
    let mut lines = Vec::from_iter(grid.lines().map(|line| line.trim_end().to_owned()));
    lines.iter_mut().take(1).for_each(|titles| *titles = bold(titles));
    lines.extend(table.caption.clone());
    lines.join("\n")
}

/// The result of `run` or `diagnose`. Warnings go to stderr.
pub fn record(record: &Record, display: &Display) -> Result<()> {
    let overview = Overview::new(record, display.rows(), display.details);
    if display.json {
        plain(&record::to_json(record))?;
    } else {
        paragraphs(describe(record, &overview))?;
    }
    for warning in overview.warnings {
        message(&format!("{} {}", coloured(Status::Inconclusive, "warning:"), printable(&warning)));
    }
    Ok(())
}

fn describe(record: &Record, overview: &Overview) -> Vec<String> {
    let mut parts = vec![bold(&overview.headline), table(&overview.estimates)];
    parts[1].extend(overview.missing_theory.iter().map(|sentence| format!("\n{sentence}")));
    parts.extend(overview.effort.as_ref().map(table));
    parts.extend(overview.details.iter().map(|(title, rows)| format!("{}\n{}", bold(title), table(rows))));
    parts.push(list("Note: ", &record.notes));
    if let Some((status, meaning)) = &overview.verdict {
        let status = coloured(*status, &status.to_string().to_uppercase());
        let lines = format!("Verdict: {status}. {meaning}\n{}", list("- ", &overview.reasons));
        parts.push(lines.trim_end().to_owned());
    }
    parts.extend(record.timing.sampling_seconds.map(|_| overview.throughput.clone()));
    parts
}

/// What the command prints of a run, a diagnosis or a check, with its warnings last and without colour.
pub fn record_text(record: &Record) -> String {
    let overview = Overview::new(record, VARIABLES, false);
    unstyled(describe(record, &overview).into_iter().chain([list("Warning: ", &overview.warnings)]))
}

/// What the command prints of a study, without colour.
pub fn study_text(record: &StudyRecord) -> String {
    unstyled([bold(&record.headline()), table(&record.overview(CELLS))])
}
