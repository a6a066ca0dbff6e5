//! Configs, and targets' densities over batches of points.

use std::path::PathBuf;

use gibbsbench::{Experiment, Result, Unconstrained};
use numpy::{PyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::job::{Job, briefly, exception};
use crate::marginals::{Independent, Marginal};

/// The coordinates that are evaluated between looks for Ctrl-C.
const PIECE: usize = 1 << 12;

#[pyclass(frozen, module = "gibbsbench._native")]
pub struct Config(pub gibbsbench::Config);

#[pymethods]
impl Config {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        briefly(py, || gibbsbench::Config::load(&path).map(Self))
    }

    #[staticmethod]
    fn built_in(name: &str) -> PyResult<Self> {
        gibbsbench::Config::built_in(name).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn parse(py: Python, text: &str) -> PyResult<Self> {
        briefly(py, || gibbsbench::Config::parse(text).map(Self))
    }

    fn set(&self, py: Python, assignments: Vec<String>) -> PyResult<Self> {
        let changed = || assignments.iter().try_fold(self.0.clone(), |config, change| config.set(change));
        briefly(py, changed).map(Self)
    }
}

#[pyclass(frozen, module = "gibbsbench._native")]
pub struct Target {
    pub experiment: Experiment,
    density: Unconstrained,
    /// What is sampled, unless that is the config's model.
    own: Option<Independent>,
}

impl Target {
    pub fn of(experiment: Experiment) -> Self {
        Self { density: Unconstrained::new(experiment.target().clone()), experiment, own: None }
    }

    /// The same target under another config.
    pub fn under(&self, config: &Config) -> Result<Experiment> {
        experiment(self.own.clone(), config)
    }

    /// Calls `work` with one range of points after another. It runs on this thread, since samplers call often.
    fn in_pieces(
        &self,
        py: Python,
        points: usize,
        mut work: impl FnMut(&dyn Fn(usize) -> std::ops::Range<usize>) -> Result<()> + Send,
    ) -> PyResult<()> {
        let size = (PIECE / self.density.dim().max(1)).max(64);
        (0..points).step_by(size).try_for_each(|first| {
            let end = points.min(first + size);
            py.detach(|| work(&|width| first * width..end * width)).map_err(exception)?;
            py.check_signals()
        })
    }
}

fn experiment(own: Option<Independent>, Config(config): &Config) -> Result<Experiment> {
    own.map_or_else(|| Experiment::new(config), |own| Experiment::with_target(own, config))
}

#[pymethods]
impl Target {
    #[new]
    fn new(py: Python, config: &Config, marginals: Option<Vec<Marginal>>) -> PyResult<Self> {
        let own = marginals.map(|marginals| Independent(marginals.into()));
        Job::new(None).run(py, || Ok(Self { own: own.clone(), ..Self::of(experiment(own, config)?) }))
    }

    #[getter]
    fn config(&self) -> Config {
        Config(self.experiment.config().clone())
    }

    #[getter]
    fn names(&self) -> Vec<String> {
        self.experiment.names().to_vec()
    }

    #[getter]
    fn dim(&self) -> usize {
        self.density.dim()
    }

    /// The `[model]` table, as JSON.
    fn model(&self) -> String {
        self.experiment.model().to_string()
    }

    fn draw<'py>(&self, py: Python<'py>, draws: usize, seed: u64) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(py, Job::new(None).run(py, || self.experiment.exact_draws(draws, seed))?))
    }

    fn constrain(&self, py: Python, z: PyReadonlyArray2<f64>, mut x: PyReadwriteArray2<f64>) -> PyResult<()> {
        let (points, dim, variables) = (z.shape()[0], z.shape()[1], x.shape()[1]);
        let (z, x) = (z.as_slice()?, x.as_slice_mut()?);
        self.in_pieces(py, points, |rows| self.density.constrain(&z[rows(dim)], &mut x[rows(variables)]))
    }

    fn unconstrain(
        &self,
        py: Python,
        x: PyReadonlyArray2<f64>,
        mut z: PyReadwriteArray2<f64>,
    ) -> PyResult<()> {
        let (points, dim, variables) = (z.shape()[0], z.shape()[1], x.shape()[1]);
        let (x, z) = (x.as_slice()?, z.as_slice_mut()?);
        self.in_pieces(py, points, |rows| self.density.unconstrain(&x[rows(variables)], &mut z[rows(dim)]))
    }

    /// Writes the log densities, and the gradients if there is room for them.
    fn evaluate(
        &self,
        py: Python,
        z: PyReadonlyArray2<f64>,
        mut values: PyReadwriteArray1<f64>,
        mut gradients: Option<PyReadwriteArray2<f64>>,
    ) -> PyResult<()> {
        let (dim, z, values) = (z.shape()[1], z.as_slice()?, values.as_slice_mut()?);
        let mut gradients = gradients.as_mut().map(|it| it.as_slice_mut()).transpose()?;
        self.in_pieces(py, values.len(), |rows| {
            let (z, values) = (&z[rows(dim)], &mut values[rows(1)]);
            match &mut gradients {
                Some(gradients) => self.density.value_and_gradient(z, values, &mut gradients[rows(dim)]),
                None => self.density.log_density(z, values),
            }
        })
    }
}
