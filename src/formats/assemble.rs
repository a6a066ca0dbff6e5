//! Joining files into one set of draws: choosing variables, dropping burn-in and checking the chains.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use wildmatch::WildMatch;

use super::frame::Labels;
use super::loaded::{Columns, Hamiltonian, Loaded};
use super::options::ReadOptions;
use super::part::{Part, Statistic, Statistics};
use crate::draws::Draws;
use crate::error::{Error, Result, suggestion};
use crate::memory;

/// One chain's place in each column.
struct Placed<'a> {
    path: &'a Path,
    label: Option<String>,
    rows: Range<usize>,
}

/// The files read so far. Each variable has a column of `stride` values, of which `rows` are filled.
#[derive(Default)]
pub(super) struct Assembly<'a> {
    format: &'static str,
    named: bool,
    /// The variables of the first file, and which of them are kept.
    names: Vec<String>,
    kept: Vec<usize>,
    chains: Vec<Placed<'a>>,
    statistics: Statistics,
    max_tree_depth: Option<usize>,
    columns: Columns,
    notes: Vec<String>,
    values: Vec<f64>,
    stride: usize,
    rows: usize,
}

impl<'a> Assembly<'a> {
    /// Adds a file. `files` counts it and those still to come, which are expected to be as long.
    pub fn add(&mut self, path: &'a Path, mut part: Part, files: usize, options: &ReadOptions) -> Result<()> {
        if part.chains.is_empty() || part.chains.iter().any(|chain| chain.rows.is_empty()) {
            return Err(Error::file(path, "holds no draws"));
        }
        if part.names.is_empty() {
            return Err(Error::file(path, "has no column of numbers that could be a variable"));
        }
        if self.chains.is_empty() {
            self.kept = choose(path, &part.names, &options.variables)?;
            (self.format, self.named, self.names) = (part.format, part.named, part.names.clone());
            (self.columns, self.max_tree_depth) = (part.columns, part.max_tree_depth);
        }
        let chosen = self.match_names(path, &part.names)?;
        let (start, end) = (self.rows, self.rows + part.rows);
        if end > self.stride {
            let stride = part.rows.saturating_mul(files).saturating_add(start);
            self.widen(stride).map_err(|cause| Error::file(path, format!("reading the draws {cause}")))?;
        }
        let columns = self.values.chunks_exact_mut(self.stride);
        (part.fill)(&chosen, columns.map(|column| &mut column[start..end]).collect())?;
        self.rows = end;
        if let Some((limit, depths)) = part.max_tree_depth.zip(part.statistics.get(&Statistic::TreeDepth)) {
            let flags = depths.iter().map(|&depth| f64::from(depth >= limit as f64)).collect();
            part.statistics.entry(Statistic::AtMaxTreeDepth).or_insert(flags);
        }
        self.max_tree_depth = self.max_tree_depth.filter(|&limit| part.max_tree_depth == Some(limit));
        for (statistic, values) in part.statistics {
            self.statistics.entry(statistic).or_default().extend(values);
        }
        let several = part.chains.len() > 1;
        self.chains.extend(part.chains.into_iter().enumerate().map(|(index, chain)| Placed {
            path,
            label: chain.label.or_else(|| several.then(|| (index + 1).to_string())),
            rows: start + chain.rows.start..start + chain.rows.end,
        }));
        self.notes.extend(part.notes);
        self.notes.dedup();
        Ok(())
    }

    /// Where the kept variables are among a file's, which must be the first file's in some order.
    fn match_names(&self, path: &Path, names: &[String]) -> Result<Vec<usize>> {
        let mut places = HashMap::with_capacity(names.len());
        if let Some((_, name)) = names.iter().enumerate().find(|(i, name)| places.insert(*name, *i).is_some())
        {
            return Err(Error::file(path, format!("has two variables called `{name}`")));
        }
        let first = self.chains.first().map_or(path, |chain| chain.path).display();
        let differs =
            |how| Error::file(path, format!("its variables differ from those of {first}: it {how}"));
        let place = |name| places.remove(name).ok_or_else(|| differs(format!("has no `{name}`")));
        let found: Vec<usize> = self.names.iter().map(place).collect::<Result<_>>()?;
        match places.into_values().min() {
            Some(extra) => Err(differs(format!("also has `{}`", names[extra]))),
            None => Ok(self.kept.iter().map(|&index| found[index]).collect()),
        }
    }

    fn widen(&mut self, stride: usize) -> Result<(), String> {
        memory::check(8.0 * stride as f64 * self.kept.len() as f64)?;
        let mut values = vec![0.0; stride * self.kept.len()];
        for (new, old) in values.chunks_exact_mut(stride).zip(self.values.chunks_exact(self.stride.max(1))) {
            new[..self.rows].copy_from_slice(&old[..self.rows]);
        }
        (self.values, self.stride) = (values, stride);
        Ok(())
    }

    pub fn finish(mut self, options: &ReadOptions) -> Result<Loaded> {
        let length = |chain: &&Placed| chain.rows.len();
        let (Some(short), Some(long)) =
            (self.chains.iter().min_by_key(length), self.chains.iter().max_by_key(length))
        else {
            return Err(Error::Input("name at least one file of draws".into()));
        };
        let (least, most) = (short.rows.len(), long.rows.len());
        if least < most && !options.trim {
            let name = |chain: &Placed| match &chain.label {
                Some(label) if chain.path == short.path => format!("chain {label}"),
                Some(label) => format!("chain {label} of {}", chain.path.display()),
                None if chain.path == short.path => "this file".into(),
                None => chain.path.display().to_string(),
            };
            let lengths = format!("{} has {least} draws, but {} has {most}", name(short), name(long));
            return Err(Error::file(
                short.path,
                format!("{lengths}; --trim cuts every chain to the shortest"),
            ));
        }
        if options.burn_in >= least {
            let cause =
                format!("a burn-in of {} leaves none of the {least} draws of a chain", options.burn_in);
            return Err(Error::file(short.path, cause));
        }
        if least < most {
            self.notes.push(format!("Trimmed chains of up to {most} draws to their first {least}."));
        }
        let kept =
            || self.chains.iter().map(|chain| chain.rows.start + options.burn_in..chain.rows.start + least);
        let mut statistics = std::mem::take(&mut self.statistics);
        statistics.retain(|_, values| values.len() == self.rows);
        let mut take = |statistic| {
            statistics
                .remove(&statistic)
                .map(|values| Vec::from_iter(kept().flatten().map(|row| values[row])))
        };
        let count = |flags: Vec<f64>| flags.iter().filter(|flag| **flag > 0.0).count();
        let divergences = take(Statistic::Divergent).map(count);
        let hamiltonian = Hamiltonian {
            energy: take(Statistic::Energy),
            tree_depth: take(Statistic::TreeDepth),
            max_tree_depth: self.max_tree_depth,
            at_max_tree_depth: take(Statistic::AtMaxTreeDepth).map(count),
        };
        let superchains = take(Statistic::Superchain).map(|groups| {
            let mut labels = Labels::default();
            groups.iter().step_by(least - options.burn_in).for_each(|group| labels.push(&group.to_string()));
            labels.codes
        });
        let log_weights = take(Statistic::LogWeight);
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
        let names = self.kept.iter().map(|&index| std::mem::take(&mut self.names[index])).collect();
        let mut draws = Draws::new(names, self.chains.len(), self.values)?;
        if let Some(logs) = log_weights {
            draws = draws.with_log_weights(logs).map_err(|error| Error::file(short.path, error))?;
        }
        let draws = draws
            .in_ensembles(options.ensemble.unwrap_or(1))
            .map_err(|error| Error::file(short.path, error))?;
        let Self { named, format, columns, notes, .. } = self;
        Ok(Loaded { draws, named, format, columns, superchains, divergences, hamiltonian, notes })
    }
}

/// The variables that any of the patterns asks for, in the order of the file.
fn choose(path: &Path, names: &[String], patterns: &[String]) -> Result<Vec<usize>> {
    fn stem(name: &str) -> &str {
        name.split(['[', ':']).next().unwrap_or(name)
    }
    let mut kept = vec![patterns.is_empty(); names.len()];
    for pattern in patterns {
        let (wild, mut found) = (WildMatch::new(pattern), false);
        for (kept, name) in kept.iter_mut().zip(names) {
            let matches = wild.matches(name) || wild.matches(stem(name));
            (*kept, found) = (*kept || matches, found || matches);
        }
        if !found {
            let mut advice = suggestion(pattern, names.iter().flat_map(|name| [name, stem(name)]));
            if advice.is_empty() {
                advice = format!("; the first are {}", names[..names.len().min(5)].join(", "));
            }
            return Err(Error::file(path, format!("no variable matches `{pattern}`{advice}")));
        }
    }
    Ok((0..names.len()).filter(|&index| kept[index]).collect())
}
