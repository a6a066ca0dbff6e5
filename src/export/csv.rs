//! `summary.csv`: a row for each variable, with every digit kept.

use std::borrow::Cow;

use crate::diagnostics::{Quantile, Summary};
use crate::record::{Checked, Effect, ExactVariable, Record, Variable};

type CsvColumn<T> = (&'static str, fn(&T) -> Option<f64>);

/// Columns that are called as the fields of a summary are.
macro_rules! fields {
    ($($field:ident),*) => { &[$((stringify!($field), |v| v.summary.$field)),*] };
}

const ESTIMATES: [&[CsvColumn<Variable>]; 2] = [
    fields![mean, sd, q5, median, q95, rhat, rhat_basic],
    fields![ess_bulk, ess_tail, ess_mean, ess_sd, mcse_mean, mcse_sd],
];

/// Written only if some variable has them.
const EXTRAS: [&[CsvColumn<Variable>]; 6] = [
    &[("acf1", |v| v.summary.acf.get(1).copied())],
    fields![rhat_nested, geweke_z],
    &[("realised_ess", |v| v.realised_ess.map(|ess| ess.estimate))],
    fields![ess_batch, ess_q5, ess_median, ess_q95, mcse_q5, mcse_median, mcse_q95, pareto_k],
    &[("hdi_low", |v| Some(v.summary.hdi?.low)), ("hdi_high", |v| Some(v.summary.hdi?.high))],
    &[
        ("reference_mean", |v| v.reference.as_ref()?.mean),
        ("reference_sd", |v| v.reference.as_ref()?.sd),
        ("reference_mcse_mean", |v| v.reference.as_ref()?.mcse_mean),
    ],
];

/// Written for each further quantile, with its probability after the title.
const QUANTILES: [CsvColumn<Quantile>; 3] =
    [("quantile", |q| q.value), ("ess_quantile", |q| q.ess), ("mcse_quantile", |q| q.mcse)];

const EXACT: [CsvColumn<ExactVariable>; 11] = [
    ("exact_mean", |e| e.mean),
    ("exact_sd", |e| e.sd),
    ("exact_q5", |e| e.q5),
    ("exact_median", |e| e.median),
    ("exact_q95", |e| e.q95),
    ("exact_rhat_basic", |e| e.mixing.rhat_basic),
    ("exact_ess_mean", |e| e.mixing.ess_mean),
    ("exact_ess_sd", |e| e.mixing.ess_sd),
    ("exact_ess_tail", |e| e.mixing.ess_tail),
    ("exact_acf1", |e| e.mixing.acf.as_ref()?.get(1).copied()),
    ("exact_autocorrelation_time", |e| e.mixing.autocorrelation_time),
];

/// The values under one title of a table. `None` is undefined.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Names and words.
    Text(Vec<Option<String>>),
    /// Numbers.
    Numbers(Vec<Option<f64>>),
    /// Whole numbers.
    Counts(Vec<usize>),
}

/// The estimates and exact values as CSV. An undefined value is an empty cell.
pub fn summary_csv(record: &Record) -> String {
    columns_csv(summary_columns(record))
}

pub(crate) fn columns_csv(columns: Vec<(String, Column)>) -> String {
    let (titles, columns): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|(title, column)| (text_cell(&title).into_owned(), column)).unzip();
    let cell = |column: &Column, row: usize| match column {
        Column::Text(texts) => Some(text_cell(texts.get(row)?.as_deref().unwrap_or_default()).into_owned()),
        Column::Numbers(numbers) => Some(number_cell(*numbers.get(row)?)),
        Column::Counts(counts) => Some(counts.get(row)?.to_string()),
    };
    let rows = (0..).map_while(|row| columns.iter().map(|column| cell(column, row)).collect());
    to_csv(std::iter::once(titles).chain(rows))
}

/// The columns of [`summary_csv`], with their titles.
pub fn summary_columns(record: &Record) -> Vec<(String, Column)> {
    match &record.check {
        Some(checked) => effect_columns(checked),
        None => variable_columns(&record.variables, record.exact.is_some()),
    }
}

/// The same for estimates alone.
pub fn estimate_columns(summaries: Vec<Summary>) -> Vec<(String, Column)> {
    let variable = |summary| Variable { summary, realised_ess: None, exact: None, reference: None };
    variable_columns(&Vec::from_iter(summaries.into_iter().map(variable)), false)
}

fn variable_columns(variables: &[Variable], with_exact: bool) -> Vec<(String, Column)> {
    let numbers =
        |value: &dyn Fn(&Variable) -> Option<f64>| Column::Numbers(variables.iter().map(value).collect());
    let names = variables.iter().map(|variable| Some(variable.summary.name.clone()));
    let mut columns = vec![("variable".to_owned(), Column::Text(names.collect()))];
    let mut extras = EXTRAS.concat();
    extras.retain(|(_, value)| variables.iter().any(|variable| value(variable).is_some()));
    for (title, value) in ESTIMATES.concat().into_iter().chain(extras) {
        columns.push((title.into(), numbers(&value)));
    }
    for (title, value) in EXACT.into_iter().filter(|_| with_exact) {
        columns.push((title.into(), numbers(&|variable| value(variable.exact.as_ref()?))));
    }
    for (stem, value) in QUANTILES {
        for (k, quantile) in variables.iter().take(1).flat_map(|first| &first.summary.quantiles).enumerate() {
            let title = format!("{stem}_{}", quantile.probability);
            columns.push((title, numbers(&|variable| value(variable.summary.quantiles.get(k)?))));
        }
    }
    columns
}

/// A check has a row for each update and variable.
fn effect_columns(Checked { effects, .. }: &Checked) -> Vec<(String, Column)> {
    let text = |value: fn(&Effect) -> Option<String>| Column::Text(effects.iter().map(value).collect());
    let numbers = |value: fn(&Effect) -> Option<f64>| Column::Numbers(effects.iter().map(value).collect());
    let columns = [
        ("update", text(|e| e.update.clone())),
        ("variable", text(|e| Some(e.variable.clone()))),
        ("finding", text(|e| e.finding.clone())),
        ("moved", numbers(|e| Some(e.moved))),
        ("mean_error", numbers(|e| Some(e.mean?.error))),
        ("mean_limit", numbers(|e| Some(e.mean?.limit))),
        ("sd_error", numbers(|e| Some(e.sd?.error))),
        ("sd_limit", numbers(|e| Some(e.sd?.limit))),
    ];
    columns.into_iter().map(|(title, column)| (title.into(), column)).collect()
}

/// A number with every digit, or nothing.
pub(crate) fn number_cell(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| format!("{value:?}"))
}

/// Rows of cells, quoted where they need it.
pub(crate) fn to_csv(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    rows.into_iter().for_each(|row| writer.write_record(row).expect("writing to memory cannot fail"));
    String::from_utf8_lossy(&writer.into_inner().expect("writing to memory cannot fail")).into_owned()
}

/// Users' text as a CSV cell's content, such that a spreadsheet does not take it for a formula.
pub(crate) fn text_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula && !text.parse::<f64>().is_ok_and(f64::is_finite) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay() {
        assert_eq!(["=1+1", "@x", "-a", "-0.5", "mu"].map(text_cell), ["'=1+1", "'@x", "'-a", "-0.5", "mu"]);
    }
}
