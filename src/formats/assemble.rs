//! Joining files into one set of draws: choosing variables, dropping burn-in and checking the chains.

use std::collections::HashMap;
use std::path::Path;

use super::dialects::Role;
use super::elements::choose;
use super::fault::{Result, refuse};
use super::frame::Coded;
use super::loaded::{Columns, Loaded};
use super::options::{Choice, ReadOptions};
use super::part::{ChainRows, CountCheck, FileDraws, SamplerStatistics, check_room};
use crate::diagnostics::{Trajectories, e_bfmi};
use crate::draws::Draws;
use crate::error::{Error, Remedy};

/// The files read so far. Each variable has a column of `stride` values, of which `rows` are filled.
#[derive(Default)]
pub(super) struct Assembly<'a> {
    format: &'static str,
    named: bool,
    /// The variables of the first file, and which of them are kept.
    names: Vec<String>,
    kept: Vec<usize>,
    /// Each chain's file, and its place in the columns.
    chains: Vec<(&'a Path, ChainRows)>,
    statistics: SamplerStatistics,
    max_tree_depth: Option<usize>,
    columns: Columns,
    /// The number of chains in each file if they are an ensemble, and else 1.
    ensemble: usize,
    notes: Vec<String>,
    values: Vec<f64>,
    stride: usize,
    rows: usize,
}

impl<'a> Assembly<'a> {
    /// Adds a file. `files` counts it and those still to come, which are expected to be as long.
    pub fn add(
        &mut self,
        path: &'a Path,
        mut part: FileDraws,
        files: usize,
        options: &ReadOptions,
    ) -> Result<()> {
        if part.chains.is_empty() || part.chains.iter().any(|chain| chain.rows.is_empty()) {
            refuse!("holds no draws");
        }
        if part.names.is_empty() {
            refuse!("has no column of numbers that could be a variable");
        }
        let ensemble = options.ensemble.unwrap_or(if part.is_ensemble { part.chains.len() } else { 1 });
        if let Some(first) = self.chains.first().map(|(first, _)| first.display()) {
            let is_weighted = part.columns.weight.is_some();
            if is_weighted != self.columns.weight.is_some() {
                let [own, other] = if is_weighted { ["has", "has none"] } else { ["has no", "has"] };
                refuse!("{own} importance weights, but {first} {other}");
            }
            if ensemble != self.ensemble {
                refuse!("is an ensemble of {ensemble}, but {first} is one of {}", self.ensemble);
            }
        } else {
            self.ensemble = ensemble;
            self.kept = choose(&part.names, &options.variables)?;
            (self.format, self.named, self.names) = (part.format, part.named, part.names.clone());
            (self.columns, self.max_tree_depth) = (part.columns, part.max_tree_depth);
        }
        let chosen = self.match_names(path, &part.names)?;
        let (start, end) = (self.rows, self.rows + part.rows);
        if end > self.stride {
            self.widen(part.rows.saturating_mul(files).saturating_add(start))?;
        }
        let columns = self.values.chunks_exact_mut(self.stride);
        (part.fill)(&chosen, columns.map(|column| &mut column[start..end]).collect(), CountCheck::Rows)?;
        self.rows = end;
        if let Some((limit, depths)) = part.max_tree_depth.zip(part.statistics.get(&Role::TreeDepth)) {
            let flags = depths.iter().map(|&depth| f64::from(depth >= limit as f64)).collect();
            part.statistics.entry(Role::AtMaxTreeDepth).or_insert(flags);
        }
        self.max_tree_depth = self.max_tree_depth.filter(|&limit| part.max_tree_depth == Some(limit));
        for (statistic, values) in part.statistics {
            self.statistics.entry(statistic).or_default().extend(values);
        }
        let several = part.chains.len() > 1;
        for (index, ChainRows { label, group, rows }) in part.chains.into_iter().enumerate() {
            let label = label.or_else(|| several.then(|| (index + 1).to_string()));
            self.chains.push((path, ChainRows { label, group, rows: start + rows.start..start + rows.end }));
        }
        if part.is_ensemble && options.ensemble.is_none() {
            part.notes.push(format!("Took the {ensemble} walkers for one ensemble of dependent chains."));
        }
        part.notes.retain(|note| !self.notes.contains(note));
        self.notes.extend(part.notes);
        Ok(())
    }

    /// Where the kept variables are among a file's, which must be the first file's in some order.
    fn match_names(&self, path: &Path, names: &[String]) -> Result<Vec<usize>> {
        let mut places: HashMap<&String, usize> = names.iter().zip(0..).collect();
        let first = self.chains.first().map_or(path, |(first, _)| first).display();
        let differs = |how| format!("its variables differ from those of {first}: it {how}").into();
        let place = |name| places.remove(name).ok_or_else(|| differs(format!("has no `{name}`")));
        let found: Vec<usize> = self.names.iter().map(place).collect::<Result<_>>()?;
        match places.into_values().min() {
            Some(extra) => Err(differs(format!("also has `{}`", names[extra]))),
            None => Ok(self.kept.iter().map(|&index| found[index]).collect()),
        }
    }

    fn widen(&mut self, stride: usize) -> Result<()> {
        check_room(stride, self.kept.len())?;
        let mut values = vec![0.0; stride * self.kept.len()];
        for (new, old) in values.chunks_exact_mut(stride).zip(self.values.chunks_exact(self.stride.max(1))) {
            new[..self.rows].copy_from_slice(&old[..self.rows]);
        }
        (self.values, self.stride) = (values, stride);
        Ok(())
    }

    pub fn finish(mut self, options: &ReadOptions) -> Result<Loaded, Error> {
        let length = |(_, chain): &&(_, ChainRows)| chain.rows.len();
        let (Some(short), Some(long)) =
            (self.chains.iter().min_by_key(length), self.chains.iter().max_by_key(length))
        else {
            return Err(Error::Input("name at least one file of draws".into()));
        };
        let (path, least, most) = (short.0, length(&short), length(&long));
        if least < most && !options.trim {
            let name = |(own, chain): &(&Path, ChainRows)| match &chain.label {
                Some(label) if *own == path => format!("chain {label}"),
                Some(label) => format!("chain {label} of {}", own.display()),
                None if *own == path => "this file".into(),
                None => own.display().to_string(),
            };
            let lengths = format!("{} has {least} draws, but {} has {most}", name(short), name(long));
            let mut cause = format!("{lengths}; {} cuts every chain to the shortest", Remedy::Trim);
            if let Some(name) = self.columns.chain.as_ref().filter(|_| options.chain_column == Choice::Detect)
            {
                cause += &format!(", and {} makes `{name}` a variable", Remedy::ChainColumn.with("none"));
            }
            return Err(Error::file(path, cause));
        }
        let burn_in = options.burn_in;
        if burn_in >= least {
            let cause = format!("a burn-in of {burn_in} leaves none of the {least} draws of a chain");
            return Err(Error::file(path, cause));
        }
        if least < most {
            self.notes.push(format!("Trimmed chains of up to {most} draws to their first {least}."));
        }
        let kept =
            || self.chains.iter().map(|(_, chain)| chain.rows.start + burn_in..chain.rows.start + least);
        let take = |statistic| {
            let values = self.statistics.get(&statistic).filter(|values| values.len() == self.rows)?;
            Some(Vec::from_iter(kept().flatten().map(|row| values[row])))
        };
        let count = |flags: Vec<f64>| flags.iter().filter(|flag| **flag > 0.0).count();
        let divergences = take(Role::Divergent).map(count);
        let trajectories = Trajectories {
            e_bfmi: take(Role::Energy).unwrap_or_default().chunks(least - burn_in).map(e_bfmi).collect(),
            max_tree_depth: self.max_tree_depth,
            at_max_tree_depth: take(Role::AtMaxTreeDepth).map(count),
        };
        let trajectories = Some(trajectories).filter(|found| *found != Trajectories::default());
        let mut groups = Coded::default();
        self.chains.iter().filter_map(|(_, chain)| chain.group.as_ref()).for_each(|group| groups.push(group));
        let superchains = (groups.values.len() == self.chains.len())
            .then(|| groups.values.iter().map(|&code| code as usize).collect());
        let log_weights = take(Role::LogWeight);
        let mut end = 0;
        for column in (0..self.values.len()).step_by(self.stride) {
            for rows in kept() {
                if column + rows.start != end {
                    self.values.copy_within(column + rows.start..column + rows.end, end);
                }
                end += rows.len();
            }
        }
        self.values.truncate(end);
        self.values.shrink_to_fit();
        let names = self.kept.iter().map(|&index| self.names[index].clone()).collect();
        let mut draws = Draws::new(names, self.chains.len(), self.values)?;
        if let Some(logs) = log_weights {
            draws = draws.with_log_weights(logs).map_err(|error| Error::file(path, error))?;
        }
        let draws = draws.in_ensembles(self.ensemble).map_err(|error| Error::file(path, error))?;
        if draws.weights().is_none() && options.weights == Choice::Detect {
            self.notes.extend(unused_weights(&draws));
        }
        let Self { named, format, columns, notes, names: available, .. } = self;
        Ok(Loaded { draws, named, available, format, columns, superchains, divergences, trajectories, notes })
    }
}

/// A sentence on a variable that might be meant as weights.
fn unused_weights(draws: &Draws) -> Option<String> {
    let is_likely = |&(name, variable): &(&String, usize)| match name.to_lowercase().as_str() {
        "weight" | "weights" => draws.variable(variable).iter().all(|value| *value >= 0.0),
        name => ["log_weights", "logweight", "logwt", "log_w"].contains(&name),
    };
    let (name, _) = draws.names().iter().zip(0..).find(is_likely)?;
    let advice = Remedy::Weights.with(name);
    Some(format!("Read `{name}` as a variable; if it weights the draws, pass {advice}."))
}
