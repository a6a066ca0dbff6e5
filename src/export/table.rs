//! A record's numbers as text, rounded for reading. The terminal, Markdown and HTML all show these.

use crate::diagnostics::{Summary, worst_first};
use crate::record::{Answer, Answers, Effort, ExactVariable, Record, Variable};
use crate::text::{count, on_scale, significant};

/// Rows of text under a header. The first column names the row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// What each column holds.
    pub header: Vec<Heading>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
    /// What was left out, and whatever else helps to read it.
    pub caption: Option<String>,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Heading {
    /// Whatever this title says.
    Title(String),
    /// The exact value of the estimate on its left.
    Exact,
}

impl Table {
    pub(crate) fn new(titles: Vec<String>, rows: Vec<Vec<String>>, caption: Option<String>) -> Self {
        Self { header: titles.into_iter().map(Heading::Title).collect(), rows, caption }
    }

    /// The text above each column.
    pub fn titles(&self) -> Vec<String> {
        let title = |heading: &Heading| match heading {
            Heading::Title(title) => title.clone(),
            Heading::Exact => "exact".into(),
        };
        self.header.iter().map(title).collect()
    }
}

/// A column's heading, and the cell that it makes of a row.
type Column<'a, T> = (Heading, Box<dyn Fn(&T) -> Option<String> + 'a>);

fn column<'a, T>(title: impl Into<String>, cell: impl Fn(&T) -> Option<String> + 'a) -> Column<'a, T> {
    (Heading::Title(title.into()), Box::new(cell))
}

/// Columns with nothing in them are left out, and so are their exact values.
fn tabulate<T>(rows: &[&T], mut columns: Vec<Column<T>>, caption: Option<String>) -> Table {
    let mut has_estimates = false;
    columns.retain(|(heading, cell)| {
        let is_filled = rows.iter().any(|row| cell(row).is_some());
        has_estimates = is_filled && (has_estimates || *heading != Heading::Exact);
        has_estimates
    });
    let cells = |row: &&T| columns.iter().map(|(_, cell)| cell(row).unwrap_or_else(|| "-".into())).collect();
    Table {
        rows: rows.iter().map(cells).collect(),
        header: columns.into_iter().map(|(heading, _)| heading).collect(),
        caption,
    }
}

/// All the variables, or the worst `most` of them.
fn chosen(record: &Record, most: usize) -> (Vec<&Variable>, Option<String>) {
    let total = record.variables.len();
    if total <= most {
        return (record.variables.iter().collect(), None);
    }
    let order = worst_first(record.variables.iter().map(|variable| &variable.summary));
    let caption = format!("The {most} worst of {} variables, by R-hat and then ESS.", count(total as f64));
    (order[..most].iter().map(|&i| &record.variables[i]).collect(), Some(caption))
}

fn three_places(value: f64) -> String {
    if value.abs() < 1e4 { on_scale(value, 0.1) } else { significant(value, 3) }
}

/// A value on the scale of a variable: finer than its sd where the run is long enough to tell.
fn located(variable: &Variable, value: f64) -> String {
    let sd = variable.exact.as_ref().and_then(|exact| exact.sd).or(variable.summary.sd).unwrap_or(0.0);
    let scale = variable.summary.mcse_mean.map_or(sd, |error| (30.0 * error).min(sd).max(sd / 100.0));
    // A double has no more than 17 digits.
    on_scale(value, if scale > 0.0 { scale.max(1e-14 * value.abs()) } else { scale })
}

/// How a variable's value is rounded.
type Show = fn(&Variable, f64) -> String;
const WHOLE: Show = |_, value| count(value);
const RATIO: Show = |_, value| three_places(value);
const SCORE: Show = |_, value| on_scale(value, 1.0);

/// The columns of a table of variables, of which the first has their names.
struct Statistics<'a>(Vec<Column<'a, Variable>>);

impl<'a> Statistics<'a> {
    fn new() -> Self {
        Self(vec![column("variable", |variable: &Variable| Some(variable.summary.name.clone()))])
    }

    fn add_text(&mut self, title: impl Into<String>, cell: impl Fn(&Variable) -> Option<String> + 'a) {
        self.0.push(column(title, cell));
    }

    fn add(&mut self, title: &str, show: Show, estimate: impl Fn(&Summary) -> Option<f64> + 'a) -> &mut Self {
        self.add_text(title, move |variable| Some(show(variable, estimate(&variable.summary)?)));
        self
    }

    /// Puts exact values beside the last estimate.
    fn exact(&mut self, show: Show, exact: fn(&ExactVariable) -> Option<f64>) {
        let cell = move |variable: &Variable| Some(show(variable, exact(variable.exact.as_ref()?)?));
        self.0.push((Heading::Exact, Box::new(cell)));
    }

    fn add_quantiles(&mut self) {
        self.add("5%", located, |s| s.q5).exact(located, |e| e.q5);
        self.add("median", located, |s| s.median).exact(located, |e| e.median);
        self.add("95%", located, |s| s.q95).exact(located, |e| e.q95);
    }
}

fn ranking_changes_rhat(variable: &Variable) -> bool {
    let has_exact = variable.exact.as_ref().is_some_and(|exact| exact.mixing.rhat_basic.is_some());
    has_exact && variable.summary.ranking_changes_rhat()
}

fn percent(probability: f64) -> String {
    format!("{}%", (probability * 1e10).round() / 1e8)
}

/// An ESS, and after it that from batch means if the two are far apart.
fn ess_and_batch(variable: &Variable, ess: f64) -> String {
    let batch = variable.summary.ess_batch.map(|batch| format!(" ({})", count(batch)));
    count(ess) + &batch.unwrap_or_default()
}

/// What the ESS in brackets means, for each side on which some row has one.
fn batch_captions(rows: &[&Variable]) -> impl Iterator<Item = String> {
    let any = |lower: bool| {
        rows.iter()
            .filter_map(|row| row.summary.ess_batch.zip(row.summary.ess_mean))
            .any(|(batch, usual)| (batch < usual) == lower)
    };
    let (lower, higher) = (any(true), any(false));
    let sentences = [
        (lower || higher).then_some("In brackets: the ESS of the mean by batch means, where it is far from the usual one."),
        lower.then_some(
            "Where it is lower, trust it, and not the MCSE: the usual ESS misses correlation at long lags, such as \
             that of interleaved walkers.",
        ),
        higher.then_some(
            "Where it is higher, the usual ESS misses negative correlation, such as that of overrelaxation, and \
             errs on the safe side.",
        ),
    ];
    sentences.into_iter().flatten().map(str::to_owned)
}

fn weights_caption(record: &Record) -> Option<String> {
    let weights = record.weights.as_ref()?;
    Some(format!(
        "The weights have an ESS of {}{}. R-hat and the autocorrelation are those of the unweighted chains.",
        count(weights.ess),
        weights.pareto_k.map_or(String::new(), |k| format!(" and a Pareto k of {}", on_scale(k, 1.0)))
    ))
}

/// The main table, with at most `most` variables. With a verdict, each estimate is beside its exact value.
pub(super) fn summary_table(record: &Record, most: usize) -> Table {
    let (rows, caption) = chosen(record, most);
    let mut columns = Statistics::new();
    columns.add("mean", located, |s| s.mean).exact(located, |e| e.mean);
    columns.add("sd", located, |s| s.sd).exact(located, |e| e.sd);
    if record.verdict.is_some() {
        // The exact value is that of plain split R-hat, which ranking lowers where chains are far apart.
        if rows.iter().any(|row| ranking_changes_rhat(row)) {
            columns.add("R-hat", RATIO, |s| s.rhat).add("unranked", RATIO, |s| s.rhat_basic);
        } else {
            columns.add("R-hat", RATIO, |s| s.rhat.or(s.rhat_basic));
        }
        columns.exact(RATIO, |e| e.mixing.rhat_basic);
        columns.add("ESS", ess_and_batch, |s| s.ess_mean).exact(WHOLE, |e| e.mixing.ess_mean);
    } else {
        columns.add_quantiles();
        columns.add("MCSE", |_, x| significant(x, 2), |s| s.mcse_mean);
        columns.add("R-hat", RATIO, |s| s.rhat.or(s.rhat_basic)).exact(RATIO, |e| e.mixing.rhat_basic);
        columns.add("bulk ESS", ess_and_batch, |s| s.ess_bulk).add("tail ESS", WHOLE, |s| s.ess_tail);
        columns.add("nested R-hat", RATIO, |s| s.rhat_nested);
    }
    columns.add("acf(1)", RATIO, |s| s.acf.get(1).copied());
    columns.exact(RATIO, |e| e.mixing.acf.as_ref()?.get(1).copied());
    for (k, quantile) in rows.first().iter().flat_map(|row| &row.summary.quantiles).enumerate() {
        columns.add(&percent(quantile.probability), located, move |s| s.quantiles.get(k)?.value);
    }
    if let Some(hdi) = rows.iter().find_map(|row| row.summary.hdi) {
        columns.add_text(format!("{} HDI", percent(hdi.probability)), |variable| {
            let hdi = variable.summary.hdi?;
            Some(format!("{} to {}", located(variable, hdi.low), located(variable, hdi.high)))
        });
    }
    let captions: Vec<_> =
        caption.into_iter().chain(batch_captions(&rows)).chain(weights_caption(record)).collect();
    tabulate(&rows, columns.0, (!captions.is_empty()).then(|| captions.join(" ")))
}

/// The MCSE and ESS of the quantiles that have them, under a title.
pub(super) fn quantile_errors(record: &Record, most: usize) -> Option<(&'static str, Table)> {
    let (rows, mut columns) = (chosen(record, most).0, Statistics::new());
    let cell =
        |mcse: Option<f64>, ess: Option<f64>| Some(format!("{} ({})", significant(mcse?, 2), count(ess?)));
    columns.add_text("5%", move |v| cell(v.summary.mcse_q5, v.summary.ess_q5));
    columns.add_text("median", move |v| cell(v.summary.mcse_median, v.summary.ess_median));
    columns.add_text("95%", move |v| cell(v.summary.mcse_q95, v.summary.ess_q95));
    for (k, quantile) in rows.first()?.summary.quantiles.iter().enumerate() {
        columns.add_text(percent(quantile.probability), move |variable| {
            variable.summary.quantiles.get(k).and_then(|quantile| cell(quantile.mcse, quantile.ess))
        });
    }
    let table = tabulate(&rows, columns.0, None);
    (table.header.len() > 1).then_some(("MCSE (ESS) of quantiles", table))
}

/// The tables that the main one leaves out, each with its title.
pub(super) fn detail_tables(record: &Record, most: usize) -> Vec<(&'static str, Table)> {
    let (rows, mut quantiles, mut mixing) = (chosen(record, most).0, Statistics::new(), Statistics::new());
    if record.verdict.is_some() {
        quantiles.add_quantiles();
    }
    mixing.add("ESS of the sd", WHOLE, |s| s.ess_sd).exact(WHOLE, |e| e.mixing.ess_sd);
    mixing.add("tail ESS", WHOLE, |s| s.ess_tail).exact(WHOLE, |e| e.mixing.ess_tail);
    mixing.add_text("realised ESS (95% interval)", |variable| {
        let ess = variable.realised_ess?;
        Some(format!("{} ({} to {})", count(ess.estimate), count(ess.low), count(ess.high)))
    });
    mixing.add("worst Geweke z", SCORE, |s| s.geweke_z).add("Pareto k", SCORE, |s| s.pareto_k);
    let mut tables = vec![("Quantiles", tabulate(&rows, quantiles.0, None))];
    tables.extend(quantile_errors(record, most));
    tables.push(("Mixing", tabulate(&rows, mixing.0, None)));
    if let Some(trajectories) = &record.trajectories {
        let columns = vec![
            column("chain", |&chain: &usize| Some(count(chain as f64 + 1.0))),
            column("E-BFMI", |&chain: &usize| trajectories.e_bfmi[chain].map(three_places)),
        ];
        let chains = Vec::from_iter(0..trajectories.e_bfmi.len().min(most));
        tables.push(("Energy", tabulate(&Vec::from_iter(&chains), columns, None)));
    }
    if let Some(multivariate) = record.multivariate.as_ref().filter(|_| record.variables.len() > 1) {
        let size = record.variables.len().min(most.min(8));
        let exact = |a: usize, b: usize| *record.exact.as_ref()?.correlation.get(a)?.get(b)?;
        let cell = |a: usize, b: usize| {
            let estimate = three_places((*multivariate.correlation.get(a)?.get(b)?)?);
            Some(
                exact(a, b).map_or(estimate.clone(), |exact| format!("{estimate} ({})", three_places(exact))),
            )
            .filter(|_| b < a)
        };
        let mut columns =
            vec![column("variable", |&a: &usize| Some(record.variables[a].summary.name.clone()))];
        columns.extend(
            (0..size).map(|b| column(&record.variables[b].summary.name, move |&a: &usize| cell(a, b))),
        );
        let (rhat, ess) =
            (multivariate.rhat.map_or("-".into(), three_places), multivariate.ess.map_or("-".into(), count));
        let shown = if size < record.variables.len() {
            format!("The first {size} variables. ")
        } else {
            String::new()
        };
        let caption = format!("{shown}Multivariate R-hat {rhat}, multivariate ESS {ess}.");
        let title = if record.verdict.is_some() { "Correlation (exact)" } else { "Correlation" };
        tables.push((
            title,
            tabulate(&Vec::from_iter(1..size).iter().collect::<Vec<_>>(), columns, Some(caption)),
        ));
    }
    tables.retain(|(_, table)| table.header.len() > 1);
    tables
}

/// The acceptance rates and density evaluations of the first `most` updates that count them.
pub(super) fn effort_table(record: &Record, most: usize) -> Option<Table> {
    let rate = |part: u64, whole: u64| (whole > 0).then(|| significant(part as f64 / whole as f64, 3));
    let variable = |effort: &Effort| {
        Some(
            effort
                .variable
                .and_then(|i| record.variables.get(i))
                .map_or("all", |v| &v.summary.name)
                .to_owned(),
        )
    };
    let columns = vec![
        column("variable", variable),
        column("update", |effort: &Effort| Some(effort.method.clone())),
        column("acceptance rate", |effort: &Effort| rate(effort.accepted, effort.proposals)),
        column("evaluations per update", |effort: &Effort| rate(effort.evaluations, effort.updates)),
    ];
    let rows: Vec<_> = record.effort.iter().take(most).collect();
    (!rows.is_empty()).then(|| tabulate(&rows, columns, None))
}

/// The exact answers of the first `most` variables.
pub fn answers_table(answers: &Answers, most: usize) -> Table {
    let location = |title: &str, value: fn(&ExactVariable) -> Option<f64>| {
        column(title, move |answer: &Answer| {
            Some(on_scale(value(&answer.exact)?, answer.exact.sd.unwrap_or(0.0) / 10.0))
        })
    };
    let columns = vec![
        column("variable", |answer: &Answer| Some(answer.name.clone())),
        location("mean", |exact| exact.mean),
        location("sd", |exact| exact.sd),
        location("5%", |exact| exact.q5),
        location("95%", |exact| exact.q95),
        column("acf(1)", |answer: &Answer| {
            answer.exact.mixing.acf.as_ref()?.get(1).copied().map(three_places)
        }),
        column("acf time", |answer: &Answer| Some(significant(answer.exact.mixing.autocorrelation_time?, 4))),
        column("ESS", |answer: &Answer| answer.exact.mixing.ess_mean.map(count)),
        column("sd ESS", |answer: &Answer| answer.exact.mixing.ess_sd.map(count)),
        column("tail ESS", |answer: &Answer| answer.exact.mixing.ess_tail.map(count)),
        column("R-hat", |answer: &Answer| answer.exact.mixing.rhat_basic.map(three_places)),
    ];
    let total = answers.variables.len();
    let caption = (total > most).then(|| format!("The first {most} of {} variables.", count(total as f64)));
    tabulate(&answers.variables.iter().take(most).collect::<Vec<_>>(), columns, caption)
}
