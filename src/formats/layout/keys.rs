//! The columns that say which chain and draw a row belongs to.

use std::collections::HashMap;

use rayon::prelude::*;

use super::view::View;
use crate::error::Remedy;
use crate::formats::dialects::{Role, Roles, are_flags, are_whole, named};
use crate::formats::fault::{Result, refuse};
use crate::formats::frame::Coded;
use crate::formats::loaded::Columns;
use crate::formats::options::{Choice, ReadOptions};
use crate::formats::part::{ChainRows, CountCheck, FileDraws};

/// The advice for rows that may be of several chains.
pub(super) fn name_chains() -> String {
    format!("if there are several chains, add a column `chain` or name theirs with {}", Remedy::ChainColumn)
}

/// How sure it is that a column numbers the draws.
#[derive(Clone, Copy, Default, PartialEq)]
enum Certainty {
    /// The user said so, or no variable has such a name.
    #[default]
    Certain,
    /// It has a name such as `draw`.
    Name,
    /// It has a name such as `state`, and starts by rising evenly.
    Count,
}

#[derive(Default)]
pub(super) struct Keys {
    /// The columns that are keys, and so no variables.
    pub used: Vec<usize>,
    /// The rows that are not warm-up.
    pub rows: Vec<usize>,
    /// The column that the user named for the weights.
    pub weight: Option<usize>,
    /// Whether it is known that no other column tells chains apart.
    pub knows_chains: bool,
    is_chain_chosen: bool,
    is_ensemble: bool,
    chains: Option<Coded>,
    groups: Option<Coded>,
    draws: Option<Vec<f64>>,
    certainty: Certainty,
    columns: Columns,
    is_reordered: bool,
    has_repeats: bool,
    notes: Vec<String>,
}

impl Keys {
    pub fn read(view: &View, roles: &Roles, options: &ReadOptions) -> Result<Self> {
        let chosen = |choice| named(&view.names, choice);
        let (chain, draw) = (chosen(&options.chain_column)?, chosen(&options.draw_column)?);
        if let Some(column) = draw.filter(|&column| view.is_text(column) || chain == draw) {
            let cause = if chain == draw { "is the chain column too" } else { "holds no numbers" };
            refuse!("column `{}` cannot count the draws, as it {cause}", view.names[column]);
        }
        let weight = chosen(&options.weights).unwrap_or_default();
        let candidates = |own: Option<usize>, wanted: &[Role], choice| {
            let is_free = |&column: &usize| ![chain, draw, weight].contains(&Some(column));
            Vec::from_iter(own.into_iter().chain(roles.detected(wanted, choice).into_iter().filter(is_free)))
        };
        let lists = [
            candidates(chain, &[Role::Chain, Role::Walker], &options.chain_column),
            candidates(None, &[Role::Superchain], &Choice::Detect),
            candidates(draw, &[Role::Draw, Role::Count], &options.draw_column),
            candidates(None, &[Role::Warmup], &Choice::Detect),
        ];
        let mut read = view.coded(&lists.concat(), CountCheck::Cells)?.into_iter();
        let [chains, groups, draws, warmups] =
            lists.map(|list| Vec::from_iter(list.into_iter().zip(&mut read)));

        let is_chain_chosen = options.chain_column != Choice::Detect;
        let mut keys = Self { is_chain_chosen, weight, ..Self::default() };
        if let Some((column, values)) =
            keys.take(view, chains, |values| chain.is_some() || are_whole(values))?
        {
            (keys.columns.chain, keys.chains) = (Some(view.names[column].clone()), Some(values));
            keys.columns.chain.take_if(|_| view.is_stacked);
            keys.is_ensemble = roles.has(column, Role::Walker);
        }
        keys.knows_chains = is_chain_chosen || !keys.used.is_empty();
        if let Some((column, values)) = keys.take(view, groups, are_whole)? {
            keys.columns.superchain = Some(view.names[column].clone());
            keys.group(values);
        }
        let certainty = |column| match () {
            () if draw.is_some() || roles.has(column, Role::Bookkeeping) => Certainty::Certain,
            () if roles.has(column, Role::Draw) => Certainty::Name,
            () => Certainty::Count,
        };
        let counts = |(column, coded): &(usize, Coded)| {
            let first = (0..view.rows()).filter(|&row| keys.chain(row) == keys.chain(0));
            !view.is_text(*column) && rises_evenly(first.map(|row| coded.values[row]))
        };
        let counters = Vec::from_iter(draws.iter().filter(|it| counts(it)).map(|it| it.0));
        let is_plausible = |&(column, _): &(usize, Coded)| {
            counters.contains(&column) || (!view.is_text(column) && certainty(column) != Certainty::Count)
        };
        let draws = draws.into_iter().filter(is_plausible).collect();
        if let Some((column, coded)) = keys.take(view, draws, |values| draw.is_some() || are_whole(values))? {
            (keys.columns.draw, keys.draws) = (Some(view.names[column].clone()), Some(coded.values));
            keys.certainty = certainty(column);
            keys.knows_chains |= roles.has(column, Role::Bookkeeping);
        }
        for column in counters {
            if !keys.used.contains(&column) {
                keys.used.push(column);
                keys.columns.left_out.push(view.names[column].clone());
            }
        }
        keys.rows = (0..view.rows()).collect();
        let is_flags = |(column, coded): &(usize, Coded)| !view.is_text(*column) && are_flags(&coded.values);
        if let Some((column, flags)) = warmups.into_iter().find(is_flags) {
            keys.drop_warmup(view, column, &flags.values)?;
        }
        Ok(keys)
    }

    /// The first of some columns whose values fit. Those with no values at all are left out.
    fn take(
        &mut self,
        view: &View,
        candidates: Vec<(usize, Coded)>,
        fits: impl Fn(&[f64]) -> bool,
    ) -> Result<Option<(usize, Coded)>> {
        for (column, coded) in candidates {
            let name = &view.names[column];
            if coded.values.iter().all(|value| value.is_nan()) {
                self.used.push(column);
                self.columns.left_out.push(name.clone());
            } else if !fits(&coded.values) {
                self.notes.push(format!("Column `{name}` counts nothing, as it holds fractions."));
            } else if let Some(row) = coded.values.iter().position(|value| !value.is_finite()) {
                return Err(view.error(row, format!("column `{name}` has a missing value")));
            } else {
                self.used.push(column);
                return Ok(Some((column, coded)));
            }
        }
        Ok(None)
    }

    /// Records the superchains. If the chains are numbered afresh in each, the two name a chain together.
    fn group(&mut self, groups: Coded) {
        let (mut known, rows) = (HashMap::new(), 0..groups.values.len());
        let is_shared = |row: usize| {
            *known.entry(self.chain(row).to_bits()).or_insert(groups.values[row]) != groups.values[row]
        };
        if rows.clone().any(is_shared) {
            let mut pairs = Coded::default();
            for row in rows {
                let chain = self.label(row).unwrap_or("1".into());
                pairs.push(&format!("{chain} of superchain {}", groups.text(row)));
            }
            self.chains = Some(pairs);
        }
        self.groups = Some(groups);
    }

    fn drop_warmup(&mut self, view: &View, column: usize, flags: &[f64]) -> Result<()> {
        let name = &view.names[column];
        self.used.push(column);
        self.columns.warmup = Some(name.clone());
        if flags.contains(&1.0) {
            // Turing gives the starting point no flag.
            self.rows.retain(|&row| flags[row] == 0.0);
        }
        if self.rows.is_empty() {
            refuse!("column `{name}` marks every row as warm-up");
        }
        let mut starts = HashMap::new();
        for &row in &self.rows {
            let (chain, draw) = self.of(row);
            let start = starts.entry(chain.to_bits()).or_insert((row, draw));
            start.1 = start.1.min(draw);
        }
        let is_late = |&row: &usize| {
            let (chain, draw) = self.of(row);
            flags[row] == 1.0
                && starts.get(&chain.to_bits()).is_none_or(|start| row > start.0 && draw >= start.1)
        };
        if let Some(row) = (0..flags.len()).find(is_late) {
            let cause = "marks this row as warm-up, but it does not come before its chain's draws";
            return Err(view.error(row, format!("column `{name}` {cause}; if it is a variable, rename it")));
        }
        self.notes.push(match flags.len() - self.rows.len() {
            0 => format!("Took column `{name}` to mark warm-up, of which there is none."),
            count => format!("Dropped the {count} rows that column `{name}` marks as warm-up."),
        });
        Ok(())
    }

    pub fn has_draws(&self) -> bool {
        self.draws.is_some()
    }

    /// The rows of the draw that comes first, if a column counts the draws.
    pub fn first_draw(&self) -> Vec<usize> {
        let Some(draws) = &self.draws else { return Vec::new() };
        let (chain, draw) = self.of(self.rows[0]);
        self.rows.iter().copied().filter(|&row| draws[row] == draw && self.chain(row) == chain).collect()
    }

    fn chain(&self, row: usize) -> f64 {
        self.chains.as_ref().map_or(0.0, |chains| chains.values[row])
    }

    /// The chain and draw of a row.
    pub fn of(&self, row: usize) -> (f64, f64) {
        (self.chain(row), self.draws.as_ref().map_or(0.0, |draws| draws[row]))
    }

    fn label(&self, row: usize) -> Option<String> {
        self.chains.as_ref().map(|chains| chains.text(row))
    }

    /// Puts rows in order of chain and draw. Without a draw column, a chain keeps the order of the file.
    pub fn sort(&mut self, view: &View, rows: &mut [usize]) -> Result<()> {
        if !rows.is_sorted_by_key(|&row| self.of(row)) {
            let mut keyed = Vec::from_iter(rows.iter().map(|&row| (self.of(row), row)));
            keyed.par_sort_unstable_by(|a, b| a.partial_cmp(b).expect("keys are finite"));
            rows.iter_mut().zip(keyed).for_each(|(place, (_, row))| *place = row);
        }
        let (Some(draws), Some(name)) = (&self.draws, &self.columns.draw) else { return Ok(()) };
        let pairs = || rows.windows(2).filter(|pair| self.chain(pair[0]) == self.chain(pair[1]));
        let step = |pair: &[usize]| draws[pair[1]] - draws[pair[0]];
        let moved = pairs().find(|pair| pair[0] > pair[1]).map(|pair| pair[0]);
        let mut repeats = pairs().filter(|pair| step(pair) == 0.0).map(|pair| pair[1]);
        let repeat = repeats.next();
        let [own, none] = [name, "none"].map(|column| Remedy::DrawColumn.with(column));
        let unless = format!("if `{name}` does not count the draws, pass {none}");
        // A run that is resumed logs the state that it starts from again.
        let is_resumed =
            self.certainty == Certainty::Count && moved.is_none() && 10 * repeats.count() < rows.len();
        if let Some(row) = repeat.filter(|_| !is_resumed) {
            let cause = match self.label(row) {
                Some(chain) => format!("draw {} of chain {chain} appears twice; {unless}", draws[row]),
                None => format!("draw {} appears twice; {}; {unless}", draws[row], name_chains()),
            };
            return Err(view.error(row, cause));
        }
        if let Some(row) = moved.filter(|_| self.certainty != Certainty::Certain) {
            let first = pairs().next().map(step);
            if pairs().any(|pair| Some(step(pair)) != first) {
                let cause = format!("column `{name}` is neither in order nor evenly spaced");
                return Err(view.error(row, format!("{cause}; to sort by it, pass {own}; {unless}")));
            }
        }
        self.is_reordered |= moved.is_some();
        self.has_repeats |= repeat.is_some();
        Ok(())
    }

    /// Where each chain is among sorted rows.
    pub fn split(&self, rows: &[usize]) -> Result<Vec<ChainRows>> {
        let mut end = 0;
        let chain = |run: &[usize]| {
            end += run.len();
            let group = self.groups.as_ref().map(|groups| groups.text(run[0]));
            ChainRows { label: self.label(run[0]), group, rows: end - run.len()..end }
        };
        let chains = Vec::from_iter(rows.chunk_by(|&a, &b| self.chain(a) == self.chain(b)).map(chain));
        let is_scattered = chains.len() > 2
            && 2 * chains.len() > rows.len()
            && (!self.has_draws() || rows.iter().any(|&row| self.of(row).1 != self.of(rows[0]).1));
        if let Some(name) = self.columns.chain.as_ref().filter(|_| is_scattered && !self.is_chain_chosen) {
            let cause = format!("column `{name}` would make {} chains of {} draws", chains.len(), rows.len());
            let [own, none] = [name, "none"].map(|column| Remedy::ChainColumn.with(column));
            refuse!("{cause}; pass {none} if it is a variable, or else {own}");
        }
        Ok(chains)
    }

    /// Records the columns that were taken, and gives sentences on them.
    pub fn describe(self, part: &mut FileDraws) -> Vec<String> {
        let Columns { chain, draw, warmup, superchain, left_out, .. } = self.columns;
        let chains = match &chain {
            Some(name) => format!("Took column `{name}` for the chain"),
            None if self.chains.is_some() => "Took the header for the chain".into(),
            None => "Took no column for the chain".into(),
        };
        let draws = match &draw {
            Some(name) if self.is_reordered => format!("`{name}` for the draw, and sorted the rows by it"),
            Some(name) if self.has_repeats => {
                format!("`{name}` for the draw; rows that repeat its value were kept")
            }
            Some(name) => format!("`{name}` for the draw"),
            None => "the order of the rows for the draws".into(),
        };
        let groups = superchain.as_ref().map(|name| format!("Took column `{name}` for the superchain."));
        part.columns = Columns { chain, draw, warmup, superchain, ..std::mem::take(&mut part.columns) };
        part.leave_out("columns that are empty or count the draws again", left_out);
        part.is_ensemble = self.is_ensemble;
        [format!("{chains} and {draws}.")].into_iter().chain(groups).chain(self.notes).collect()
    }
}

/// Whether whole numbers start by rising evenly. The first step may differ, as MrBayes counts 1, 100, 200.
fn rises_evenly(values: impl Iterator<Item = f64>) -> bool {
    /// The values that are enough, and the fewest that will do if the column has no more.
    const ENOUGH: usize = 10;
    const FEWEST: usize = 4;
    let (mut distinct, mut count) = (Vec::new(), 0);
    for value in values {
        count += 1;
        if distinct.last() != Some(&value) {
            distinct.push(value);
        }
        if distinct.len() == ENOUGH {
            break;
        }
    }
    let steps = Vec::from_iter(distinct.windows(2).map(|pair| pair[1] - pair[0]));
    (distinct.len() == ENOUGH || (count >= FEWEST && count == distinct.len()))
        && are_whole(&distinct)
        && steps.iter().all(|step| *step > 0.0)
        && steps[1..].iter().all(|step| *step == steps[1])
}
