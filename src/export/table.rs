//! A record's numbers as text, rounded for reading. The terminal, Markdown and HTML all show these.

use crate::diagnostics::{Summary, Trajectories, worst_first};
use crate::record::{Answer, Answers, ExactVariable, Record, Variable};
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
    /// The reference's value of the estimate on its left.
    Reference,
}

impl Heading {
    /// Whether the column belongs with the one on its left.
    pub fn is_beside(&self) -> bool {
        !matches!(self, Self::Title(_))
    }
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
            Heading::Reference => "reference".into(),
        };
        self.header.iter().map(title).collect()
    }
}

/// A table that grows by columns, with a row for each item.
pub(super) struct Builder<T> {
    items: Vec<T>,
    pub table: Table,
    is_last_kept: bool,
}

impl<T: Copy> Builder<T> {
    pub fn new(items: impl IntoIterator<Item = T>, title: &str, name: impl Fn(T) -> String) -> Self {
        let items = Vec::from_iter(items);
        let table = Table::new(Vec::new(), vec![Vec::new(); items.len()], None);
        let mut builder = Self { items, table, is_last_kept: false };
        builder.add_text(title, |item| Some(name(item)));
        builder
    }

    pub fn add_text(&mut self, title: &str, cell: impl Fn(T) -> Option<String>) -> &mut Self {
        self.push(Heading::Title(title.into()), cell)
    }

    /// A column with nothing in it is left out, and so are its exact values.
    fn push(&mut self, heading: Heading, cell: impl Fn(T) -> Option<String>) -> &mut Self {
        let cells = Vec::from_iter(self.items.iter().copied().map(cell));
        self.is_last_kept = cells.iter().any(Option::is_some) && (self.is_last_kept || !heading.is_beside());
        if self.is_last_kept {
            self.table.header.push(heading);
            self.table
                .rows
                .iter_mut()
                .zip(cells)
                .for_each(|(row, cell)| row.push(cell.unwrap_or("-".into())));
        }
        self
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

impl<'a> Builder<&'a Variable> {
    fn of(variables: &[&'a Variable]) -> Self {
        Self::new(variables.to_vec(), "variable", |variable| variable.summary.name.clone())
    }

    /// Adds an estimate, and beside it that of any reference.
    fn add(&mut self, title: &str, show: Show, estimate: impl Fn(&Summary) -> Option<f64>) -> &mut Self {
        self.add_text(title, |variable| Some(show(variable, estimate(&variable.summary)?)));
        if self.items.iter().any(|variable| variable.reference.is_some()) {
            self.push(Heading::Reference, |variable| {
                Some(show(variable, estimate(variable.reference.as_ref()?)?))
            });
        }
        self
    }

    /// Puts exact values beside the last estimate.
    fn exact(&mut self, show: Show, exact: fn(&ExactVariable) -> Option<f64>) {
        self.push(Heading::Exact, |variable| Some(show(variable, exact(variable.exact.as_ref()?)?)));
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
    // A reference has its own ESS.
    let is_own = [variable.summary.ess_mean, variable.summary.ess_bulk].contains(&Some(ess));
    let batch = variable.summary.ess_batch.filter(|_| is_own).map(|batch| format!(" ({})", count(batch)));
    count(ess) + &batch.unwrap_or_default()
}

/// What the ESS in brackets means, for each side on which some row has one.
fn batch_captions(rows: &[&Variable]) -> impl Iterator<Item = String> {
    let pairs = || rows.iter().filter_map(|row| row.summary.ess_batch.zip(row.summary.ess_mean));
    let [lower, higher] = [true, false].map(|lower| pairs().any(|(batch, usual)| (batch < usual) == lower));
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
    let mut columns = Builder::of(&rows);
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
        columns.add(&percent(quantile.probability), located, |s| s.quantiles.get(k)?.value);
    }
    if let Some(hdi) = rows.iter().find_map(|row| row.summary.hdi) {
        columns.add_text(&format!("{} HDI", percent(hdi.probability)), |variable| {
            let hdi = variable.summary.hdi?;
            Some(format!("{} to {}", located(variable, hdi.low), located(variable, hdi.high)))
        });
    }
    let captions: Vec<_> =
        caption.into_iter().chain(batch_captions(&rows)).chain(weights_caption(record)).collect();
    Table { caption: (!captions.is_empty()).then(|| captions.join(" ")), ..columns.table }
}

/// The MCSE and ESS of the quantiles that have them.
fn quantile_errors(rows: &[&Variable]) -> Table {
    let mut columns = Builder::of(rows);
    let cell =
        |mcse: Option<f64>, ess: Option<f64>| Some(format!("{} ({})", significant(mcse?, 2), count(ess?)));
    columns.add_text("5%", |v| cell(v.summary.mcse_q5, v.summary.ess_q5));
    columns.add_text("median", |v| cell(v.summary.mcse_median, v.summary.ess_median));
    columns.add_text("95%", |v| cell(v.summary.mcse_q95, v.summary.ess_q95));
    for (k, quantile) in rows.first().iter().flat_map(|row| &row.summary.quantiles).enumerate() {
        columns.add_text(&percent(quantile.probability), |variable| {
            variable.summary.quantiles.get(k).and_then(|quantile| cell(quantile.mcse, quantile.ess))
        });
    }
    columns.table
}

/// The tables that the main one leaves out, each with its title: `all`, or only that of quantiles' errors.
pub(super) fn detail_tables(record: &Record, most: usize, all: bool) -> Vec<(&'static str, Table)> {
    let rows = chosen(record, most).0;
    let errors = ("MCSE (ESS) of quantiles", quantile_errors(&rows));
    let is_filled = |(_, table): &(&str, Table)| table.header.len() > 1;
    if !all {
        return Vec::from_iter(Some(errors).filter(is_filled));
    }
    let (mut quantiles, mut mixing) = (Builder::of(&rows), Builder::of(&rows));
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
    let mut tables = vec![("Quantiles", quantiles.table), errors, ("Mixing", mixing.table)];
    if let Some(Trajectories { e_bfmi, .. }) = &record.trajectories {
        let mut energy = Builder::new(0..e_bfmi.len().min(most), "chain", |chain| count(chain as f64 + 1.0));
        energy.add_text("E-BFMI", |chain| e_bfmi[chain].map(three_places));
        tables.push(("Energy", energy.table));
    }
    tables.extend(correlations(record, most));
    tables.retain(is_filled);
    tables
}

fn correlations(record: &Record, most: usize) -> Option<(&'static str, Table)> {
    let (multivariate, total) = (record.multivariate.as_ref()?, record.variables.len());
    let (size, name) = (total.min(most.min(8)), |a: usize| record.variables[a].summary.name.clone());
    let cell = |a: usize, b: usize| {
        let estimate = three_places((*multivariate.correlation.get(a)?.get(b)?)?);
        let exact = record.exact.as_ref().and_then(|exact| *exact.correlation.get(a)?.get(b)?);
        Some(exact.map_or(estimate.clone(), |exact| format!("{estimate} ({})", three_places(exact))))
    };
    let mut columns = Builder::new(1..size, "variable", name);
    for b in 0..size {
        columns.add_text(&name(b), |a| cell(a, b).filter(|_| b < a));
    }
    let (rhat, ess) =
        (multivariate.rhat.map_or("-".into(), three_places), multivariate.ess.map_or("-".into(), count));
    let shown = if size < total { format!("The first {size} variables. ") } else { String::new() };
    let caption = Some(format!("{shown}Multivariate R-hat {rhat}, multivariate ESS {ess}."));
    let title = if record.verdict.is_some() { "Correlation (exact)" } else { "Correlation" };
    Some((title, Table { caption, ..columns.table }))
}

/// The acceptance rates and density evaluations of the first `most` updates that count them.
pub(super) fn effort_table(record: &Record, most: usize) -> Option<Table> {
    let rate = |part: u64, whole: u64| (whole > 0).then(|| significant(part as f64 / whole as f64, 3));
    let mut columns = Builder::new(record.effort.iter().take(most), "variable", |effort| {
        effort.variable.and_then(|i| record.variables.get(i)).map_or("all", |v| &v.summary.name).to_owned()
    });
    columns.add_text("update", |effort| Some(effort.method.clone()));
    columns.add_text("acceptance rate", |effort| rate(effort.accepted, effort.proposals));
    columns.add_text("evaluations per update", |effort| rate(effort.evaluations, effort.updates));
    columns.add_text("gradients per update", |effort| {
        rate(effort.gradients, effort.updates).filter(|_| effort.gradients > 0)
    });
    (!columns.items.is_empty()).then_some(columns.table)
}

/// The exact answers of the first `most` variables.
pub fn answers_table(answers: &Answers, most: usize) -> Table {
    let mut columns = Builder::new(answers.variables.iter().take(most), "variable", |a| a.name.clone());
    let locate = |a: &Answer, value: Option<f64>| Some(on_scale(value?, a.exact.sd.unwrap_or(0.0) / 10.0));
    columns.add_text("mean", |a| locate(a, a.exact.mean)).add_text("sd", |a| locate(a, a.exact.sd));
    columns.add_text("5%", |a| locate(a, a.exact.q5)).add_text("95%", |a| locate(a, a.exact.q95));
    columns.add_text("acf(1)", |a| a.exact.mixing.acf.as_ref()?.get(1).copied().map(three_places));
    columns.add_text("acf time", |a| Some(significant(a.exact.mixing.autocorrelation_time?, 4)));
    columns.add_text("ESS", |a| a.exact.mixing.ess_mean.map(count));
    columns.add_text("sd ESS", |a| a.exact.mixing.ess_sd.map(count));
    columns.add_text("tail ESS", |a| a.exact.mixing.ess_tail.map(count));
    columns.add_text("R-hat", |a| a.exact.mixing.rhat_basic.map(three_places));
    let total = answers.variables.len();
    let caption = (total > most).then(|| format!("The first {most} of {} variables.", count(total as f64)));
    Table { caption, ..columns.table }
}
