//! `summary.csv`: a row for each variable, with every digit kept.

use std::borrow::Cow;

use crate::diagnostics::Quantile;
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

/// The estimates and exact values as CSV. An undefined value is an empty cell.
pub fn summary_csv(record: &Record) -> String {
    if let Some(checked) = &record.check {
        return effects_csv(checked);
    }
    let (mut estimates, mut extras) = (ESTIMATES.concat(), EXTRAS.concat());
    extras.retain(|(_, value)| record.variables.iter().any(|variable| value(variable).is_some()));
    estimates.extend(extras);
    let exact = if record.exact.is_some() { &EXACT[..] } else { &[] };
    let quantiles = record.variables.first().map_or(&[][..], |variable| &variable.summary.quantiles);

    let titles = std::iter::once("variable")
        .chain(estimates.iter().map(|column| column.0))
        .chain(exact.iter().map(|column| column.0));
    let further = QUANTILES
        .iter()
        .flat_map(|(stem, _)| quantiles.iter().map(move |q| format!("{stem}_{}", q.probability)));
    let header = titles.map(str::to_owned).chain(further);
    let row = |variable: &Variable| {
        let values = (estimates.iter().map(|(_, value)| value(variable)))
            .chain(exact.iter().map(|(_, value)| value(variable.exact.as_ref()?)))
            .chain(QUANTILES.iter().flat_map(|(_, value)| variable.summary.quantiles.iter().map(value)));
        std::iter::once(text_cell(&variable.summary.name).into_owned())
            .chain(values.map(number_cell))
            .collect()
    };
    to_csv(std::iter::once(header.collect()).chain(record.variables.iter().map(row)))
}

/// A check's row for each update and variable.
fn effects_csv(checked: &Checked) -> String {
    let header =
        ["update", "variable", "finding", "moved", "mean_error", "mean_limit", "sd_error", "sd_limit"];
    let row = |effect: &Effect| {
        let texts = [effect.update.as_deref(), Some(&effect.variable), effect.finding.as_deref()];
        let deviations = [effect.mean, effect.sd].map(|it| [it.map(|it| it.error), it.map(|it| it.limit)]);
        let numbers = std::iter::once(Some(effect.moved)).chain(deviations.concat()).map(number_cell);
        texts.iter().map(|text| text_cell(text.unwrap_or_default()).into_owned()).chain(numbers).collect()
    };
    to_csv(std::iter::once(header.map(String::from).to_vec()).chain(checked.effects.iter().map(row)))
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
