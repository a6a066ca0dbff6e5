//! A summary for a pull request.

use super::describe::{headline, meaning, throughput, warnings};
use super::table::{Table, summary_table};
use crate::record::Record;

/// The verdict, its reasons and the main table.
pub fn markdown(record: &Record) -> String {
    let status = record.verdict.as_ref().map_or("summary".to_owned(), |verdict| verdict.status.to_string());
    let mut parts = vec![format!("### gibbsbench: {status}"), escape(&headline(record))];
    parts.extend(record.verdict.iter().map(|verdict| escape(&meaning(verdict))));
    let points = record
        .verdict
        .iter()
        .flat_map(|verdict| verdict.reasons.clone())
        .chain(warnings(record))
        .chain(record.notes.clone());
    parts.push(points.map(|point| format!("- {}", escape(&point))).collect::<Vec<_>>().join("\n"));
    parts.extend([table(&summary_table(record, 20)), escape(&throughput(record))]);
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

/// A table, with its numbers aligned on the right.
pub(crate) fn table(table: &Table) -> String {
    let line = |cells: &Vec<String>| {
        format!("| {} |", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    };
    let rule = format!("|:--|{}", "--:|".repeat(table.header.len().saturating_sub(1)));
    let caption = table.caption.iter().map(|caption| format!("\n{}", escape(caption)));
    [line(&table.header), rule]
        .into_iter()
        .chain(table.rows.iter().map(line))
        .chain(caption)
        .collect::<Vec<_>>()
        .join("\n")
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
