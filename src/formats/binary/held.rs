//! Arrays and tables that the caller holds in memory, read by the same rules as files.

use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;

use super::array::{self, counted, labelled_names};
use crate::draws::{Draws, indexed_names};
use crate::error::Error;
use crate::formats::assemble::Assembly;
use crate::formats::dialects::Role;
use crate::formats::elements::choose;
use crate::formats::fault::{Fault, Result, refuse};
use crate::formats::frame::{Coded, Frame, restart};
use crate::formats::layout;
use crate::formats::loaded::Loaded;
use crate::formats::options::ReadOptions;
use crate::formats::part::{CountCheck, FileDraws, Fill};
use crate::formats::statistics::separate;
use crate::system::cancel::checkpoint;
use crate::system::memory;

/// The values that one thread copies at a time: few enough to be still in cache when they are used.
const BLOCK: usize = 1 << 16;

/// The values in the blocks that may be at work together.
const AT_ONCE: usize = 1 << 22;

/// The memory that a variable's name and summary take, and that the work on a block takes for each of its values.
const BYTES_PER_VARIABLE: f64 = 1500.0;
const BYTES_PER_VALUE: f64 = 120.0;

/// An array of draws, however it is laid out.
pub trait Array: Sync {
    /// The chains, the draws, and then the axes of one draw.
    fn shape(&self) -> &[usize];

    /// Writes all draws of some elements, chain after chain, each to its own slice. Elements are numbered with
    /// the last axis changing fastest.
    fn copy(&self, elements: &[usize], out: Vec<&mut [f64]>);
}

/// An array, and what its elements are called.
pub struct NamedArray<'a> {
    /// Without a name, its elements are matched to a model's variables by position.
    pub name: Option<String>,
    /// The labels along each axis of one draw. An axis that has none is counted from 1.
    pub labels: Vec<Option<Vec<String>>>,
    /// The draws.
    pub values: &'a dyn Array,
}

/// One column of a table.
pub enum Cells<'a> {
    /// Numbers, with NaN for a missing one.
    Numbers(&'a [f64]),
    /// Anything else.
    Text(&'a [String]),
}

/// Draws in memory.
pub enum Held<'a> {
    /// Arrays of the same chains and draws. A sampler's statistics are named as in ArviZ: `sample_stats/diverging`.
    Arrays(Vec<NamedArray<'a>>),
    /// A table, in any layout that a CSV file may have.
    Table {
        /// The columns' titles, if they have any.
        titles: Option<Vec<String>>,
        /// The columns, which are equally long.
        columns: Vec<Cells<'a>>,
        /// Each row's unnamed label, if there are any.
        index: Option<&'a [f64]>,
    },
}

impl Held<'_> {
    /// Copies the draws.
    ///
    /// # Errors
    /// As for [`read_draws`](crate::formats::read_draws), but there is no file to name.
    pub fn read(&self, options: &ReadOptions) -> Result<Loaded, Error> {
        let mut assembly = Assembly::default();
        assembly.add(Path::new(""), self.part(options).map_err(refusal)?, 1, options).map_err(refusal)?;
        assembly.finish(options).map_err(|error| match error {
            Error::File { cause, .. } => Error::Input(cause),
            other => other,
        })
    }

    /// Joins what `work` gives for a few variables at a time, so that arrays are never copied whole. Calls are
    /// in parallel, and each is told how many variables there are in all.
    ///
    /// # Errors
    /// As for [`Held::read`], or if `work` fails.
    pub fn in_blocks<T: Send>(
        &self,
        options: &ReadOptions,
        work: impl Fn(&Draws, usize) -> Result<Vec<T>, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let whole = || self.read(options).and_then(|Loaded { draws, .. }| work(&draws, draws.names().len()));
        let Self::Arrays(arrays) = self else { return whole() };
        let part = self.part(options).map_err(refusal)?;
        if part.columns.repeats.is_some() || options.burn_in > 0 || part.names.is_empty() {
            return whole();
        }
        let (chains, rows) = (part.chains.len(), part.rows);
        let (kept, size) =
            (choose(&part.names, &options.variables).map_err(Error::Input)?, BLOCK.div_ceil(rows));
        let group = (AT_ONCE / (size * rows)).max(1) * size;
        memory::check(
            BYTES_PER_VALUE
                * rows as f64
                * (size * rayon::current_num_threads()).min(group).min(kept.len()) as f64,
        )
        .map_err(|cause| Error::Input(format!("summarising these draws {cause}")))?;
        let names = Vec::from_iter(arrays.iter().map(NamedArray::names));
        let elements = names
            .iter()
            .enumerate()
            .flat_map(|(a, own)| own.iter().zip(0..).map(move |(name, e)| (name, (a, e))));
        let places: HashMap<&String, (usize, usize)> = elements.collect();
        let (all, log_weights) = (&part.names, part.statistics.get(&Role::LogWeight));
        let of_block = |block: &[usize]| {
            let mut values = vec![0.0; block.len() * rows];
            let (places, mut out) =
                (Vec::from_iter(block.iter().map(|&i| places[&all[i]])), values.chunks_mut(rows));
            for run in places.chunk_by(|a, b| a.0 == b.0) {
                let elements = Vec::from_iter(run.iter().map(|place| place.1));
                arrays[run[0].0].values.copy(&elements, out.by_ref().take(run.len()).collect());
            }
            let mut draws = Draws::new(block.iter().map(|&i| all[i].clone()).collect(), chains, values)?;
            if let Some(logs) = log_weights {
                draws = draws.with_log_weights(logs.clone())?;
            }
            work(&draws.in_ensembles(options.ensemble.unwrap_or(1))?, kept.len())
        };
        let mut results = Vec::new();
        for group in kept.chunks(group) {
            let blocks: Result<Vec<_>, Error> = group.par_chunks(size).map(of_block).collect();
            results.extend(blocks?.into_iter().flatten());
        }
        Ok(results)
    }

    fn part(&self, options: &ReadOptions) -> Result<FileDraws<'_>> {
        let (part, named) = match self {
            Self::Arrays(arrays) => (joined(arrays)?, arrays.iter().all(|array| array.name.is_some())),
            Self::Table { titles, columns, .. } => {
                let are_even = columns.iter().all(|column| column.len() == self.rows());
                if !are_even || titles.as_ref().is_some_and(|titles| titles.len() != columns.len()) {
                    refuse!("a table needs columns of one length, and a title for each");
                }
                (layout::part(self, "a table", options)?, titles.is_some())
            }
        };
        let mut part = FileDraws { named, ..separate(part, options)? };
        if let Self::Table { titles: None, .. } = self {
            part.names = indexed_names("x", part.names.len());
        }
        Ok(part)
    }

    fn columns(&self) -> &[Cells<'_>] {
        if let Self::Table { columns, .. } = self { columns } else { &[] }
    }
}

fn refusal(fault: Fault) -> Error {
    Error::Input(format!("draws: {}", fault.cause))
}

fn joined<'a>(arrays: &'a [NamedArray]) -> Result<FileDraws<'a>> {
    let first = arrays.first().ok_or("holds no array of numbers")?;
    let (&[chains, draws], mut variables) = (first.values.shape().first_chunk().unwrap_or(&[0, 0]), 0.0);
    for array in arrays {
        let (name, shape) = (array.stem(), array.values.shape());
        if !shape.starts_with(&[chains, draws]) || chains * draws == 0 {
            refuse!(
                "`{name}` has the shape {shape:?}, which must start with the same chains and draws as the others, at least one of each"
            );
        }
        let fits =
            |(labels, length): (&Option<Vec<String>>, &usize)| labels.iter().all(|it| it.len() == *length);
        if !array.labels.iter().zip(&shape[2..]).all(fits) {
            refuse!("`{name}` has labels that do not fit its shape, {shape:?}");
        }
        variables += shape[2..].iter().map(|&length| length.max(1) as f64).product::<f64>();
    }
    memory::check(BYTES_PER_VARIABLE * variables + array::cost(chains as f64, 0.0, 0.0))
        .map_err(|cause| format!("naming the variables {cause}"))?;
    let named = |array: &'a NamedArray| {
        let fill: Fill = Box::new(|elements, mut out, _| {
            let size = (BLOCK / out[0].len()).max(8);
            out.par_chunks_mut(size).zip(elements.par_chunks(size)).for_each(|(out, elements)| {
                checkpoint();
                array.values.copy(elements, out.iter_mut().map(|column| &mut **column).collect());
            });
            Ok(())
        });
        (array.names(), fill)
    };
    Ok(array::joined("arrays", (chains, draws), arrays.iter().map(named).collect()))
}

impl NamedArray<'_> {
    fn stem(&self) -> &str {
        self.name.as_deref().unwrap_or("x")
    }

    /// The name of each element, with the last axis changing fastest.
    pub fn names(&self) -> Vec<String> {
        let shape = self.values.shape().get(2..).unwrap_or_default();
        let shape = if shape.is_empty() && self.name.is_none() { &[1] } else { shape };
        let labels =
            |(axis, &length)| self.labels.get(axis).cloned().flatten().unwrap_or_else(|| counted(length));
        labelled_names(self.stem(), &Vec::from_iter(shape.iter().enumerate().map(labels)))
    }
}

impl Cells<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text(texts) => texts.len(),
        }
    }
}

impl Frame for Held<'_> {
    fn names(&self) -> Vec<String> {
        match self {
            Self::Table { titles: Some(titles), .. } => titles.clone(),
            _ => (1..=self.columns().len()).map(|column| format!("V{column}")).collect(),
        }
    }

    fn rows(&self) -> usize {
        self.columns().first().map_or(0, Cells::len)
    }

    fn is_text(&self, column: usize) -> bool {
        matches!(self.columns()[column], Cells::Text(_))
    }

    fn fill(&self, columns: &[usize], out: Vec<&mut [f64]>, _: CountCheck) -> Result<()> {
        for (out, &column) in out.into_iter().zip(columns) {
            checkpoint();
            let Cells::Numbers(numbers) = self.columns()[column] else {
                refuse!("column `{}` holds text", self.names()[column]);
            };
            out.copy_from_slice(numbers);
        }
        Ok(())
    }

    fn labels(&self, column: usize) -> Result<Coded> {
        let mut labels = Coded::default();
        match self.columns()[column] {
            Cells::Numbers(numbers) => labels.values = numbers.to_vec(),
            Cells::Text(texts) => texts.iter().for_each(|text| labels.push(text)),
        }
        Ok(labels)
    }

    fn restart(&self) -> Option<usize> {
        let Self::Table { index: Some(index), .. } = self else { return None };
        restart(index.len(), |row| index[row])
    }

    fn error(&self, row: usize, cause: String) -> Fault {
        format!("row {}: {cause}", row + 1).into()
    }
}
