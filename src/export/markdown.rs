//! A summary for a pull request.

use super::describe::Overview;
use super::table::Table;
use crate::record::Record;

/// The verdict, its reasons and the main table.
pub fn markdown(record: &Record) -> String {
    let Overview { headline, verdict, reasons, warnings, estimates, throughput, .. } =
        Overview::new(record, 20, false);
    let status = verdict.as_ref().map_or("summary".to_owned(), |(status, _)| status.to_string());
    let mut parts = vec![format!("### gibbsbench: {status}"), escape(&headline)];
    parts.extend(verdict.map(|(_, meaning)| escape(&meaning)));
    let points = reasons.iter().chain(&warnings).chain(&record.notes);
    parts.push(points.map(|point| format!("- {}", escape(point))).collect::<Vec<_>>().join("\n"));
    parts.extend([table(&estimates), escape(&throughput)]);
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

/// A table, with its numbers aligned on the right.
pub(crate) fn table(table: &Table) -> String {
    let line = |cells: &Vec<String>| {
        format!("| {} |", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    };
    let rule = format!("|:--|{}", "--:|".repeat(table.header.len().saturating_sub(1)));
    let mut lines = vec![line(&table.titles()), rule];
    lines.extend(table.rows.iter().map(line));
    lines.extend(table.caption.iter().map(|caption| format!("\n{}", escape(caption))));
    lines.join("\n")
}

/// Text that Markdown shows as it is.
pub(crate) fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '#' | '~' | '$' | '@' | '!' => format!("\\{c}"),
        _ => c.to_string(),
    };
    crate::text::printable(text).chars().map(escape).collect()
}
