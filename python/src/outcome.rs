//! Results, which are turned into text, tables and files only when that is asked for.

use std::path::PathBuf;
use std::sync::Arc;

use gibbsbench::export::{self, Column};
use gibbsbench::folder::Folder;
use gibbsbench::record::{self, Source};
use gibbsbench::report::Report;
use gibbsbench::study::{Study, StudyRecord};
use gibbsbench::{Experiment, cli};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::job::Job;

pub fn numbers(py: Python, values: Vec<Option<f64>>) -> Bound<PyArray1<f64>> {
    PyArray1::from_iter(py, values.into_iter().map(|value| value.unwrap_or(f64::NAN)))
}

pub fn columns(py: Python, columns: Vec<(String, Column)>) -> PyResult<Bound<PyDict>> {
    let table = PyDict::new(py);
    for (title, column) in columns {
        match column {
            Column::Text(texts) => table.set_item(title, texts)?,
            Column::Numbers(values) => table.set_item(title, numbers(py, values))?,
            Column::Counts(counts) => table.set_item(title, counts)?,
        }
    }
    Ok(table)
}

/// A run, a diagnosis or a check.
#[pyclass(frozen, module = "gibbsbench._native")]
pub struct Run {
    pub run: gibbsbench::Run,
    pub experiment: Option<Experiment>,
}

#[pymethods]
impl Run {
    fn json(&self, py: Python) -> String {
        py.detach(|| record::to_json(&self.run.record))
    }

    fn text(&self) -> String {
        cli::record_text(&self.run.record)
    }

    fn html(&self, py: Python) -> PyResult<String> {
        Job::new(None).run(py, || Ok(Report::of_run(&self.run).html()))
    }

    fn table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        columns(py, export::summary_columns(&self.run.record))
    }

    /// The number of variables, chains and draws, unless the draws were not stored.
    fn shape(&self) -> Option<(usize, usize, usize)> {
        self.run.draws.as_ref().map(|draws| (draws.names().len(), draws.chains(), draws.draws()))
    }

    /// One variable's draws, chain after chain.
    fn variable<'py>(&self, py: Python<'py>, index: usize) -> Option<Bound<'py, PyArray1<f64>>> {
        self.run.draws.as_ref().map(|draws| PyArray1::from_slice(py, draws.variable(index)))
    }

    fn save(&self, py: Python, path: PathBuf, force: bool) -> PyResult<()> {
        let record = &self.run.record;
        let mut inputs = Vec::from_iter(self.experiment.iter().flat_map(Experiment::inputs));
        for source in record.reference.iter().map(|reference| &reference.source).chain([&record.source]) {
            if let Source::Files { paths, .. } = source {
                inputs.extend(paths.iter().map(PathBuf::from));
            }
        }
        let folder = Folder::new(path, force, inputs);
        Job::new(None).run(py, || {
            let _lock = folder.lock()?;
            folder.save(record, self.experiment.as_ref())?;
            Report::of_run(&self.run).save(&folder)
        })
    }
}

/// A finished study of one sampler.
#[pyclass(frozen, module = "gibbsbench._native")]
pub struct Studied {
    pub study: Arc<Study<'static>>,
    pub record: StudyRecord,
    pub folder: PathBuf,
    #[pyo3(get)]
    pub status: String,
    #[pyo3(get)]
    pub reasons: Vec<String>,
}

#[pymethods]
impl Studied {
    fn json(&self, py: Python) -> String {
        py.detach(|| record::to_json(&self.record))
    }

    fn text(&self) -> String {
        cli::study_text(&self.record)
    }

    fn html(&self, py: Python) -> PyResult<String> {
        Job::new(None).run(py, || Ok(Report::of_study(&self.record).html()))
    }

    fn table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        columns(py, self.record.columns(false))
    }

    fn save(&self, py: Python, path: PathBuf, force: bool) -> PyResult<()> {
        let folder = Folder::new(path, force, self.study.inputs());
        Job::new(None).run(py, || {
            let _lock = self.study.lock(&folder)?;
            self.study.copy(&self.record, &self.folder, &folder)?;
            Report::of_study(&self.record).save(&folder)
        })
    }
}
