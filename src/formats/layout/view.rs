//! A table as it would be with a plain name for each column, and its chains one below another.

use std::collections::{BTreeMap, HashMap};

use super::headers::{self, Member};
use crate::error::Remedy;
use crate::formats::dialects::{Role, Roles};
use crate::formats::fault::{Fault, Result, refuse};
use crate::formats::frame::{Coded, Frame};
use crate::formats::options::{Choice, ReadOptions};
use crate::formats::part::{self, CountCheck};

enum ColumnValues {
    /// The frame's column for each block of rows.
    Stored(Vec<usize>),
    /// Numbers that were in names.
    Made(Vec<f64>),
}

pub(super) struct View<'a> {
    frame: &'a dyn Frame,
    pub names: Vec<String>,
    sources: Vec<ColumnValues>,
    /// The number of chains that the frame has side by side.
    blocks: usize,
    /// Whether the chains were side by side, so that the file has no column for them.
    pub is_stacked: bool,
    pub left_out: Vec<String>,
    pub notes: Vec<String>,
}

impl<'a> View<'a> {
    pub fn of(frame: &'a dyn Frame) -> Self {
        let names = frame.names();
        let sources = (0..names.len()).map(|column| ColumnValues::Stored(vec![column])).collect();
        Self { frame, names, sources, blocks: 1, is_stacked: false, left_out: Vec::new(), notes: Vec::new() }
    }

    /// Takes groups, indices, chains and draws out of the names of the columns and rows.
    pub fn unpack(&mut self, options: &ReadOptions) -> Result<()> {
        let has_chains = Roles::of(&self.names).columns(Role::Chain).next().is_some();
        if !has_chains && options.chain_column == Choice::Detect {
            self.stack()?;
        }
        self.name_tuples();
        if !has_chains && !self.is_stacked && options.chain_column != Choice::Absent {
            self.split_row_labels()?;
        }
        Ok(())
    }

    /// Renames the columns of ArviZ's `to_dataframe`, and drops the groups that are not needed.
    fn name_tuples(&mut self) {
        let tuple = |name: &String| headers::tuple(name).filter(|_| name.trim_start().starts_with("('"));
        let tuples = Vec::from_iter(self.names.iter().map(tuple));
        let is_group =
            |items: &Vec<String>| ["posterior", "sample_stats"].contains(&&*items[0].to_lowercase());
        let has_groups = tuples.iter().flatten().any(is_group);
        let columns = std::mem::take(&mut self.names).into_iter().zip(std::mem::take(&mut self.sources));
        for ((name, source), tuple) in columns.zip(tuples) {
            let (group, name) = match tuple.as_deref() {
                Some([group, items @ ..]) if has_groups => (group.as_str(), headers::arviz_name(items)),
                items => ("posterior", items.map_or(name, headers::arviz_name)),
            };
            match group.to_lowercase().as_str() {
                "posterior" => self.push(name, source),
                "sample_stats" => self.push(format!("{group}/{name}"), source),
                _ => self.left_out.push(format!("{group}/{name}")),
            }
        }
    }

    fn push(&mut self, name: String, source: ColumnValues) {
        self.names.push(name);
        self.sources.push(source);
    }

    /// Makes columns of row labels such as `(0, 17)`, which ArviZ's `dataset_to_dataframe` writes.
    fn split_row_labels(&mut self) -> Result<()> {
        let pair = |row| match headers::tuple(&self.frame.row_label(row)?)?.as_slice() {
            [chain, draw] => chain.parse::<f64>().ok().zip(draw.parse::<f64>().ok()),
            _ => None,
        };
        if pair(0).is_none() {
            return Ok(());
        }
        let cause = || "this row's label is not a pair (chain, draw), as the first is".into();
        let pairs = (0..self.rows()).map(|row| pair(row).ok_or_else(|| self.error(row, cause())));
        let (chains, draws) = pairs.collect::<Result<_>>()?;
        self.push("chain".into(), ColumnValues::Made(chains));
        self.push("draw".into(), ColumnValues::Made(draws));
        self.notes.push("Read the row labels as two columns, (chain, draw).".into());
        Ok(())
    }

    /// Puts chains that are side by side one below another.
    fn stack(&mut self) -> Result<()> {
        let (names, roles) = (self.names.clone(), Roles::of(&self.names));
        let members = match headers::renumbered(&names) {
            Some(members) => members.into_iter().map(Some).collect(),
            None => Vec::from_iter(names.iter().map(|name| headers::member(name))),
        };
        let is_certain = members.iter().flatten().any(|member| member.is_certain);
        let (mut chains, mut variables) = (BTreeMap::<_, HashMap<_, _>>::new(), Vec::new());
        let (mut shared, mut others, mut is_twice) = (Vec::new(), Vec::new(), false);
        for (column, member) in members.iter().enumerate() {
            match *member {
                Some(Member { chain, variable, .. }) => {
                    is_twice |= chains.entry(chain).or_default().insert(variable, column).is_some();
                    variables.push((chain, variable));
                }
                None if roles.has(column, Role::Draw) || roles.has(column, Role::Count) => {
                    shared.push(column)
                }
                None => others.push(column),
            }
        }
        // `X` is what R calls the row names of a table that it has read back.
        let is_alone = others.iter().all(|&column| self.is_text(column) || names[column] == "X");
        if is_twice || !(is_alone || is_certain) || chains.len() < 2 - usize::from(is_certain && is_alone) {
            return Ok(());
        }
        let first = variables[0].0;
        // If each variable of any chain is in the first, and each of the first is in all, they have the same.
        let lack = variables.iter().find_map(|&(own, variable)| {
            let lacks = |chain: &&usize| !chains[*chain].contains_key(variable);
            let chain = if own == first { chains.keys().find(lacks) } else { Some(&first).filter(lacks) };
            chain.map(|chain| format!("chain {own} has `{variable}`, but chain {chain} has not"))
        });
        let example = &names[chains[&first][variables[0].1]];
        let advice = format!("if they are variables, pass {}", Remedy::ChainColumn.with("none"));
        let alike = format!("columns such as `{example}` look like chains");
        match lack {
            Some(lack) if is_certain => refuse!("{alike}, and {lack}; {advice}"),
            Some(_) => return Ok(()),
            None if !is_alone => refuse!("{alike}, but `{}` does not; {advice}", names[others[0]]),
            None => {}
        }
        self.notes.push(format!("Took columns such as `{example}` for chains side by side; {advice}."));
        (self.left_out, self.blocks, self.is_stacked) = (self.names_of(&others), chains.len(), true);
        (self.names, self.sources) = Default::default();
        let numbers = chains.keys().flat_map(|&chain| std::iter::repeat_n(chain as f64, self.frame.rows()));
        self.push("chain".into(), ColumnValues::Made(numbers.collect()));
        for column in shared {
            self.push(names[column].clone(), ColumnValues::Stored(vec![column; chains.len()]));
        }
        for (_, variable) in variables.iter().filter(|(chain, _)| *chain == first) {
            let columns = chains.values().map(|columns| columns[variable]).collect();
            self.push(headers::unmangled(variable), ColumnValues::Stored(columns));
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.frame.rows() * self.blocks
    }

    pub fn names_of(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.names[column].clone()).collect()
    }

    pub fn is_text(&self, column: usize) -> bool {
        matches!(&self.sources[column], ColumnValues::Stored(own) if own.iter().all(|&i| self.frame.is_text(i)))
    }

    pub fn fill(&self, columns: &[usize], out: Vec<&mut [f64]>, check: CountCheck) -> Result<()> {
        let (mut stored, mut pieces) = (Vec::new(), Vec::new());
        for (&column, out) in columns.iter().zip(out) {
            match &self.sources[column] {
                ColumnValues::Made(values) => out.copy_from_slice(values),
                ColumnValues::Stored(own) => {
                    stored.extend(own);
                    pieces.extend(out.chunks_mut(self.frame.rows().max(1)));
                }
            }
        }
        self.frame.fill(&stored, pieces, check)
    }

    /// Some columns, of which those that hold numbers are read in one pass.
    pub fn coded(&self, columns: &[usize], check: CountCheck) -> Result<Vec<Coded>> {
        let numeric = Vec::from_iter(columns.iter().copied().filter(|&column| !self.is_text(column)));
        let fill = |out: Vec<&mut [f64]>| self.fill(&numeric, out, check);
        let mut numbers = part::columns(self.rows(), numeric.len(), fill)?.into_iter();
        let coded = |&column: &usize| match &self.sources[column] {
            ColumnValues::Stored(own) if self.is_text(column) => {
                let join = |all: Coded, &own| self.frame.labels(own).map(|labels| all.join(labels));
                let mut words = own.iter().try_fold(Coded::default(), join)?;
                if let Some(blank) = words.texts.iter().position(String::is_empty) {
                    words
                        .values
                        .iter_mut()
                        .filter(|code| **code == blank as f64)
                        .for_each(|code| *code = f64::NAN);
                }
                Ok(words)
            }
            _ => Ok(Coded::numbers(numbers.next().unwrap_or_default())),
        };
        columns.iter().map(coded).collect()
    }

    pub fn error(&self, row: usize, cause: String) -> Fault {
        self.frame.error(row % self.frame.rows(), cause)
    }
}
