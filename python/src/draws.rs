//! Draws as `_draws.py` hands them over, borrowed from NumPy.

use std::path::PathBuf;

use gibbsbench::formats::{self, Array, Cells, Held, NamedArray, ReadOptions};
use gibbsbench::{DrawSource, Draws, Error, Result};
use numpy::ndarray::{ArrayView2, ArrayViewD, Axis, Ix2};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

/// The draws of a chain that are copied at a time, so that the other elements of their rows are found in cache.
const TILE: usize = 128;

type Labels = Vec<Option<Vec<String>>>;

#[derive(FromPyObject)]
pub struct Given<'py> {
    paths: Vec<PathBuf>,
    arrays: Vec<(Option<String>, Labels, PyReadonlyArrayDyn<'py, f64>)>,
    table: Option<Table<'py>>,
    log_weights: Option<PyReadonlyArray2<'py, f64>>,
    var_names: Vec<String>,
    ensemble: Option<usize>,
    burn_in: usize,
    trim: bool,
    chain_column: Option<String>,
    draw_column: Option<String>,
    weights_column: Option<String>,
}

#[derive(FromPyObject)]
struct Table<'py> {
    titles: Option<Vec<String>>,
    /// For each column, its text, or nothing if it is the next row of `numbers`.
    texts: Labels,
    numbers: PyReadonlyArray2<'py, f64>,
    index: Option<PyReadonlyArray1<'py, f64>>,
}

/// The same, in a form that other threads may read.
pub struct Borrowed<'a> {
    paths: &'a [PathBuf],
    held: Held<'a>,
    log_weights: Option<ArrayView2<'a, f64>>,
    options: ReadOptions,
}

impl Given<'_> {
    /// Whether the draws are in memory, and so few that one thread is soon done.
    pub fn is_small(&self) -> bool {
        let tabled = self.table.iter().map(|table| table.numbers.as_array().len());
        let sizes = self.arrays.iter().map(|array| array.2.as_array().len()).chain(tabled);
        self.paths.is_empty() && sizes.fold(0, usize::saturating_add) <= 1 << 15
    }

    pub fn borrow<T>(&self, with: impl FnOnce(&Borrowed) -> PyResult<T>) -> PyResult<T> {
        let views = Vec::from_iter(self.arrays.iter().map(|array| View(array.2.as_array())));
        let held = match &self.table {
            Some(Table { titles, texts, numbers, index }) => {
                let mut rows = numbers.as_slice()?.chunks(numbers.as_array().ncols().max(1));
                let columns = texts.iter().map(|text| match text {
                    Some(text) => Cells::Text(text),
                    None => Cells::Numbers(rows.next().unwrap_or_default()),
                });
                let index = index.as_ref().map(|index| index.as_slice()).transpose()?;
                Held::Table { titles: titles.clone(), columns: columns.collect(), index }
            }
            None => Held::Arrays(Vec::from_iter(self.arrays.iter().zip(&views).map(
                |((name, labels, _), values)| NamedArray {
                    name: name.clone(),
                    labels: labels.clone(),
                    values,
                },
            ))),
        };
        let choice = |name: &Option<String>| name.as_ref().and_then(|it| it.parse().ok()).unwrap_or_default();
        let options = ReadOptions {
            variables: self.var_names.clone(),
            burn_in: self.burn_in,
            trim: self.trim,
            chain_column: choice(&self.chain_column),
            draw_column: choice(&self.draw_column),
            weights: choice(&self.weights_column),
            ensemble: self.ensemble,
        };
        let log_weights = self.log_weights.as_ref().map(|weights| weights.as_array());
        with(&Borrowed { paths: &self.paths, held, log_weights, options })
    }
}

impl Borrowed<'_> {
    pub fn source(&self) -> Result<DrawSource<'static>> {
        let mut loaded = match (self.paths, self.log_weights) {
            ([], _) => self.held.read(&self.options)?,
            (paths, None) => return DrawSource::files(paths, &self.options),
            (paths, Some(_)) => formats::read_draws(paths, &self.options)?,
        };
        loaded.draws = self.weighted(&loaded.draws)?;
        Ok(DrawSource::loaded(loaded, &self.options))
    }

    /// As [`Held::in_blocks`]. Files are one block.
    pub fn in_blocks<T: Send>(&self, work: impl Fn(&Draws, usize) -> Vec<T> + Sync) -> Result<Vec<T>> {
        let work = |draws: &Draws, variables| Ok(work(&self.weighted(draws)?, variables));
        if self.paths.is_empty() {
            return self.held.in_blocks(&self.options, work);
        }
        let draws = formats::read_draws(self.paths, &self.options)?.draws;
        work(&draws, draws.names().len())
    }

    /// The names of each array's elements.
    pub fn element_names(&self) -> Vec<Vec<String>> {
        let Held::Arrays(arrays) = &self.held else { return Vec::new() };
        arrays.iter().map(NamedArray::names).collect()
    }

    fn weighted(&self, draws: &Draws) -> Result<Draws> {
        let Some(logs) = self.log_weights else { return Ok(draws.clone()) };
        let (found, wanted) = (logs.dim(), (draws.chains(), draws.draws()));
        if found != wanted {
            let cause = format!("must have the shape (chains, draws), here {wanted:?}, not {found:?}");
            return Err(Error::Input(format!("log_weights {cause}")));
        }
        draws.clone().with_log_weights(logs.iter().copied().collect())
    }
}

struct View<'a>(ArrayViewD<'a, f64>);

impl Array for View<'_> {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn copy(&self, elements: &[usize], mut out: Vec<&mut [f64]>) {
        let of_element = |&element: &usize| {
            let (mut view, mut rest) = (self.0.view(), element);
            for (axis, &length) in self.shape().iter().enumerate().skip(2).rev() {
                view.index_axis_inplace(Axis(axis), rest % length);
                rest /= length;
            }
            view.into_dimensionality::<Ix2>().expect("the chains and draws are left")
        };
        let (views, draws) = (Vec::from_iter(elements.iter().map(of_element)), self.shape()[1]);
        for chain in 0..self.shape()[0] {
            for first in (0..draws).step_by(TILE) {
                for (view, out) in views.iter().zip(&mut out) {
                    let tile =
                        view.row(chain).slice_axis_move(Axis(0), (first..draws.min(first + TILE)).into());
                    tile.assign_to(&mut out[chain * draws + first..][..tile.len()]);
                }
            }
        }
    }
}
