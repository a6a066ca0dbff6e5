//! Finding the chains and variables in a table, wide or long, whatever stores it.

use std::collections::HashMap;
use std::fmt::Display;

use rayon::prelude::*;

use super::part::{Chain, Fill, Part, Statistic, Statistics};
use crate::error::{Error, Result};

// What each special column may be called, in any letter case. An earlier name wins over a later one.
const CHAIN: &[&str] = &[".chain", "chain__", "chain", "chain_id", "chains"];
const DRAW: &[&str] = &[".iteration", "iter__", ".draw", "draw__", "draw", "iteration", "iter", "iterations"];
/// Names of the draw column, as in BEAST, MrBayes and pandas, that a variable may have too.
const COUNTER: &[&str] = &["state", "gen", "sample", "step", "index"];
const VARIABLE: &[&str] = &[".variable", "variable", "parameter", "parameters", "param", "name", "key"];
const VALUE: &[&str] = &[".value", "value"];
const DIVERGENT: &[&str] = &["divergent__", "n_divergent__", "diverging"];
/// Columns that describe the sampler rather than the posterior.
const BOOKKEEPING: &[&str] = &[
    ".draw",
    "draw__",
    "accept_stat__",
    "stepsize__",
    "treedepth__",
    "n_leapfrog__",
    "energy__",
    ".log_weight",
    "log_weight",
    "superchain",
];

/// The rows over which a column must rise evenly to be taken for a count of them.
const COUNTED: usize = 10;

/// Named columns of one length.
pub(super) trait Frame: Sync {
    fn names(&self) -> Vec<String>;
    fn rows(&self) -> usize;
    fn is_text(&self, column: usize) -> bool;
    /// Writes each of the columns to its own slice, with NaN for a missing value.
    fn fill(&self, columns: &[usize], out: Vec<&mut [f64]>) -> Result<()>;
    /// As `fill`, but it may leave the rest of each row unchecked.
    fn peek(&self, columns: &[usize], out: Vec<&mut [f64]>) -> Result<()> {
        self.fill(columns, out)
    }
    fn numbers(&self, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
        let mut values = Vec::from_iter(columns.iter().map(|_| vec![0.0; self.rows()]));
        self.peek(columns, values.iter_mut().map(Vec::as_mut_slice).collect()).map(|()| values)
    }
    fn labels(&self, column: usize) -> Result<Labels>;
    /// Where the unnamed row labels, if there are any, start again: see [`restart`].
    fn restart(&self) -> Option<usize>;
    fn error(&self, row: usize, cause: impl Display) -> Error;
}

/// A column of text, with each distinct text numbered as it first appears.
#[derive(Default)]
pub(super) struct Labels {
    pub texts: Vec<String>,
    /// For each row, the number of its text.
    pub codes: Vec<usize>,
    known: HashMap<String, usize>,
}

impl Labels {
    pub fn push(&mut self, text: &str) {
        let repeated = self.codes.last().copied().filter(|&code| self.texts[code] == text);
        let code = repeated.unwrap_or_else(|| self.code(text));
        self.codes.push(code);
    }

    /// Adds the rows of `later` after these.
    pub fn join(mut self, later: Self) -> Self {
        if self.codes.is_empty() {
            return later;
        }
        let codes: Vec<usize> = later.texts.iter().map(|text| self.code(text)).collect();
        self.codes.extend(later.codes.iter().map(|&code| codes[code]));
        self
    }

    fn code(&mut self, text: &str) -> usize {
        self.known.get(text).copied().unwrap_or_else(|| {
            self.known.insert(text.into(), self.texts.len());
            self.texts.push(text.into());
            self.texts.len() - 1
        })
    }
}

fn find(names: &[String], wanted: &[&str], fits: impl Fn(usize) -> bool) -> Option<usize> {
    let position = |wanted: &&str| names.iter().position(|name| name.trim().eq_ignore_ascii_case(wanted));
    wanted.iter().filter_map(position).find(|&column| fits(column))
}

fn is_bookkeeping(name: &str) -> bool {
    BOOKKEEPING.iter().chain(DIVERGENT).any(|known| name.trim().eq_ignore_ascii_case(known))
}

pub(super) fn has_chains(names: &[String]) -> bool {
    find(names, CHAIN, |_| true).is_some()
}

const STATISTICS: [(Statistic, &[&str]); 5] = [
    (Statistic::Divergent, DIVERGENT),
    (Statistic::Energy, &["energy__"]),
    (Statistic::TreeDepth, &["treedepth__"]),
    (Statistic::LogWeight, &[".log_weight", "log_weight"]),
    (Statistic::Superchain, &["superchain"]),
];

/// What the columns record of each row, beside the variables.
pub(super) fn statistics(frame: &impl Frame, names: &[String]) -> Result<Statistics> {
    let found = STATISTICS.iter().filter_map(|(statistic, known)| {
        Some((*statistic, find(names, known, |column| !frame.is_text(column))?))
    });
    let (statistics, columns): (Vec<_>, Vec<_>) = found.unzip();
    Ok(statistics.into_iter().zip(frame.numbers(&columns)?).collect())
}

/// One chain, in the order of the rows, whose variables are those of the given columns that are not text.
pub(super) fn one_chain<'a>(
    frame: &'a impl Frame,
    format: &'static str,
    columns: impl Iterator<Item = usize>,
) -> Part<'a> {
    let names = frame.names();
    let names_of = |columns: &[usize]| Vec::from_iter(columns.iter().map(|&column| names[column].clone()));
    let (text, columns): (Vec<usize>, Vec<usize>) = columns.partition(|&column| frame.is_text(column));
    let variables = names_of(&columns);
    let fill: Fill =
        Box::new(move |chosen, out| frame.fill(&Vec::from_iter(chosen.iter().map(|&i| columns[i])), out));
    let mut part = Part::new(format, variables, 1, frame.rows(), fill);
    if !text.is_empty() {
        part.notes.push(format!("Left out columns that hold no numbers: {}.", names_of(&text).join(", ")));
    }
    part
}

/// The first row at which the labels of the first two rows, which differ, come again.
pub(super) fn restart<T: PartialEq>(rows: usize, label: impl Fn(usize) -> T) -> Option<usize> {
    let [first, second] =
        (rows > 1).then(|| [label(0), label(1)]).filter(|[first, second]| first != second)?;
    (2..rows - 1).find(|&row| label(row) == first && label(row + 1) == second)
}

fn rises_evenly(values: &[f64]) -> bool {
    let Some(first @ [a, b, ..]) = values.get(..COUNTED) else { return false };
    b > a && first.windows(2).all(|pair| pair[0].fract() == 0.0 && pair[1] - pair[0] == b - a)
}

const NAME_CHAINS: &str = "if there are several chains, add a column `chain`";

/// The columns that say which chain and draw a row belongs to.
#[derive(Default)]
struct Keys {
    columns: Vec<usize>,
    chains: Option<Vec<f64>>,
    /// What the numbers in `chains` stand for, if chains are labelled with words.
    chain_texts: Vec<String>,
    draws: Option<Vec<f64>>,
    /// The name of the draw column, if a variable might have it too.
    counter: Option<String>,
}

impl Keys {
    fn read(frame: &impl Frame, names: &[String]) -> Result<Self> {
        let mut keys = Self::default();
        let complete = |column: usize, values: Vec<f64>| match values.iter().position(|x| !x.is_finite()) {
            Some(row) => Err(frame.error(row, format!("column `{}` has a missing value", names[column]))),
            None => Ok(Some(values)),
        };
        let (chain, draw) =
            (find(names, CHAIN, |_| true), find(names, DRAW, |column| !frame.is_text(column)));
        let numeric = Vec::from_iter(chain.into_iter().chain(draw).filter(|&column| !frame.is_text(column)));
        let mut numbers = frame.numbers(&numeric)?.into_iter();
        if let Some(column) = chain {
            let values = if frame.is_text(column) {
                let Labels { texts, codes, .. } = frame.labels(column)?;
                let number = |&code: &usize| if texts[code].is_empty() { f64::NAN } else { code as f64 };
                let values = codes.iter().map(number).collect();
                keys.chain_texts = texts;
                values
            } else {
                numbers.next().unwrap_or_default()
            };
            keys.chains = complete(column, values)?;
            keys.columns.push(column);
        }
        // A column of fractions called `draw` holds the draws themselves.
        let counts =
            |values: &Vec<f64>| values.iter().take(2).all(|value| value.is_nan() || value.trunc() == *value);
        if let Some((column, values)) = draw.zip(numbers.next().filter(counts)) {
            keys.draws = complete(column, values)?;
            keys.columns.push(column);
        }
        if let Some(column) = find(names, COUNTER, |column| keys.draws.is_none() && !frame.is_text(column)) {
            let values = frame.numbers(&[column])?.remove(0);
            if rises_evenly(&values) {
                keys.counter = Some(names[column].clone());
                keys.draws = complete(column, values)?;
                keys.columns.push(column);
            }
        }
        Ok(keys)
    }

    fn chain(&self, row: usize) -> f64 {
        self.chains.as_ref().map_or(0.0, |chains| chains[row])
    }

    fn of(&self, row: usize) -> (f64, f64) {
        (self.chain(row), self.draws.as_ref().map_or(0.0, |draws| draws[row]))
    }

    /// Puts rows in order of chain and draw. Without a draw column, a chain keeps the order of the file.
    fn sort(&self, frame: &impl Frame, rows: &mut [usize]) -> Result<()> {
        if !rows.is_sorted_by_key(|&row| self.of(row)) {
            let mut keyed = Vec::from_iter(rows.iter().map(|&row| (self.of(row), row)));
            keyed.par_sort_unstable_by(|a, b| a.partial_cmp(b).expect("keys are finite"));
            rows.iter_mut().zip(keyed).for_each(|(place, (_, row))| *place = row);
        }
        let is_repeat = |pair: &&[usize]| self.draws.is_some() && self.of(pair[0]) == self.of(pair[1]);
        let Some(&[_, row]) = rows.windows(2).find(is_repeat) else { return Ok(()) };
        let draw = self.of(row).1;
        let cause = match self.label(row) {
            Some(chain) => format!("draw {draw} of chain {chain} appears twice"),
            None => format!("draw {draw} appears twice; {NAME_CHAINS}"),
        };
        let advice =
            self.counter.as_ref().map(|name| format!("; if `{name}` does not count the draws, rename it"));
        Err(frame.error(row, cause + &advice.unwrap_or_default()))
    }

    fn label(&self, row: usize) -> Option<String> {
        let chain = self.chains.as_ref()?[row];
        Some(self.chain_texts.get(chain as usize).cloned().unwrap_or_else(|| chain.to_string()))
    }

    /// Where each chain is among sorted rows.
    fn split(&self, rows: &[usize]) -> Vec<Chain> {
        let mut end = 0;
        let chain = |run: &[usize]| {
            end += run.len();
            Chain { label: self.label(run[0]), rows: end - run.len()..end }
        };
        rows.chunk_by(|&a, &b| self.chain(a) == self.chain(b)).map(chain).collect()
    }
}

/// Reads a frame as draws.
pub(super) fn part<'a>(frame: &'a impl Frame, format: &'static str) -> Result<Part<'a>> {
    let names = frame.names();
    let keys = Keys::read(frame, &names)?;
    let variable = find(&names, VARIABLE, |column| frame.is_text(column));
    let mut part = match (variable, find(&names, VALUE, |_| true)) {
        (Some(variable), Some(value)) => long(frame, format, &keys, variable, value),
        _ => wide(frame, format, &keys, &names),
    }?;
    part.notes.extend(keys.counter.map(|name| format!("Took column `{name}` to count the draws.")));
    Ok(part)
}

/// A column for each variable.
fn wide<'a>(frame: &'a impl Frame, format: &'static str, keys: &Keys, names: &[String]) -> Result<Part<'a>> {
    if let Some(row) = keys.columns.is_empty().then(|| frame.restart()).flatten() {
        return Err(frame.error(row, format!("the row labels start again; {NAME_CHAINS}")));
    }
    let is_variable = |column: &usize| !keys.columns.contains(column) && !is_bookkeeping(&names[*column]);
    let mut part = one_chain(frame, format, (0..names.len()).filter(is_variable));
    let mut order: Vec<usize> = (0..frame.rows()).collect();
    keys.sort(frame, &mut order)?;
    part.chains = keys.split(&order);
    part.statistics = statistics(frame, names)?;
    part.statistics.values_mut().for_each(|values| *values = order.iter().map(|&row| values[row]).collect());
    if !order.is_sorted() {
        let unsorted = part.fill;
        part.fill = Box::new(move |chosen, mut out| {
            unsorted(chosen, out.iter_mut().map(|column| &mut **column).collect())?;
            out.into_par_iter().for_each(|column| {
                let copy = column.to_vec();
                gather(&copy, &order, column);
            });
            Ok(())
        });
    }
    Ok(part)
}

/// A row for each value, with a column that names its variable.
fn long<'a>(
    frame: &'a impl Frame,
    format: &'static str,
    keys: &Keys,
    variable: usize,
    value: usize,
) -> Result<Part<'a>> {
    let is_used = |column: &usize| keys.columns.contains(column) || [variable, value].contains(column);
    let unused = frame
        .names()
        .into_iter()
        .enumerate()
        .filter(|(column, name)| !is_used(column) && !is_bookkeeping(name));
    let unused: Vec<String> = unused.map(|(_, name)| name).collect();
    // An index of the variable would go unnoticed, since no draw could be seen to appear twice.
    if let Some(name) = unused.first().filter(|_| keys.draws.is_none() && frame.rows() > 0) {
        let advice = "call it `draw` if it counts them, or else join it to the variable's name or remove it";
        return Err(frame.error(0, format!("column `{name}` may tell draws or variables apart; {advice}")));
    }
    let notes = Vec::from_iter(
        (!unused.is_empty())
            .then(|| format!("Left out the other columns of a long table: {}.", unused.join(", "))),
    );
    let mut values = vec![0.0; frame.rows()];
    frame.fill(&[value], vec![&mut values])?;
    let Labels { texts: names, codes, .. } = frame.labels(variable)?;
    let mut rows = vec![Vec::new(); names.len()];
    codes.into_iter().enumerate().for_each(|(row, code)| rows[code].push(row));
    rows.iter_mut().try_for_each(|rows| keys.sort(frame, rows))?;
    for (index, own) in rows.iter().enumerate().skip(1) {
        let same = own.iter().zip(&rows[0]).take_while(|&(&a, &b)| keys.of(a) == keys.of(b)).count();
        let (row, has, lacks) = match (own.get(same), rows[0].get(same)) {
            (None, None) => continue,
            (Some(&a), b) if b.is_none_or(|&b| keys.of(a) < keys.of(b)) => (a, index, 0),
            _ => (rows[0][same], 0, index),
        };
        return Err(frame.error(row, format!("this draw has `{}` but no `{}`", names[has], names[lacks])));
    }
    let first = rows.first().map_or(&[][..], Vec::as_slice);
    let (chains, count) = (keys.split(first), first.len());
    let flags = |index: usize| rows[index].iter().map(|&row| values[row]).collect();
    let statistics = STATISTICS
        .iter()
        .filter_map(|(statistic, known)| Some((*statistic, flags(find(&names, known, |_| true)?))))
        .collect();
    let (names, rows): (_, Vec<_>) =
        names.into_iter().zip(rows).filter(|(name, _)| !is_bookkeeping(name)).unzip();
    let fill: Fill = Box::new(move |chosen, out| {
        out.into_par_iter().zip(chosen).for_each(|(out, &index)| gather(&values, &rows[index], out));
        Ok(())
    });
    Ok(Part { chains, statistics, notes, ..Part::new(format, names, 1, count, fill) })
}

fn gather(values: &[f64], rows: &[usize], out: &mut [f64]) {
    out.iter_mut().zip(rows).for_each(|(out, &row)| *out = values[row]);
}
