//! The work that ends in a verdict.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use gibbsbench::folder::Folder;
use gibbsbench::study::Study;
use gibbsbench::{Batch, Check, Diagnosis, DrawSource, Reference, Replicate};
use numpy::{PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::draws::Given;
use crate::job::{Job, briefly};
use crate::outcome::{Run, Studied};
use crate::target::{Config, Target};

type Callback = Py<PyAny>;

/// The values of the contiguous array that a callback returned.
fn returned(py: Python, array: Py<PyAny>) -> PyResult<Vec<f64>> {
    Ok(array.extract::<PyReadonlyArrayDyn<f64>>(py)?.as_slice()?.to_vec())
}

/// The config's sampler, or a Python one.
fn source(job: &Job, sampler: Option<Callback>, same_sampler: bool) -> DrawSource<'static> {
    let Some(sampler) = sampler.map(Arc::new) else { return DrawSource::default() };
    let caller = job.caller.clone();
    let sample = move |Batch { experiment, starts, sweeps, seed, .. }| {
        let (sampler, target) = (sampler.clone(), Target::of(experiment));
        caller.call(move |py| {
            returned(py, sampler.call1(py, (target, PyArray1::from_vec(py, starts), sweeps, seed))?)
        })
    };
    DrawSource::batch(sample).same_sampler(same_sampler)
}

#[pyfunction]
pub fn judge(
    py: Python,
    draws: Given,
    target: &Target,
    config: &Config,
    same_sampler: bool,
    show: Option<Callback>,
) -> PyResult<Run> {
    draws.borrow(|given| {
        Job::new(show).run(py, || {
            let experiment = target.under(config)?;
            let diagnosis = Diagnosis { against: Some(&experiment), ..Diagnosis::default() };
            let run = diagnosis.of(&given.source()?.same_sampler(same_sampler))?;
            Ok(Run { run, experiment: Some(experiment) })
        })
    })
}

#[pyfunction]
pub fn compare(
    py: Python,
    draws: Given,
    reference: Given,
    config: &Config,
    show: Option<Callback>,
) -> PyResult<Run> {
    draws.borrow(|ours| {
        reference.borrow(|theirs| {
            Job::new(show).run(py, || {
                let reference = Reference::new(theirs.source()?).with_config(config.0.clone());
                let diagnosis = Diagnosis { reference: Some(&reference), ..Diagnosis::default() };
                Ok(Run { run: diagnosis.of(&ours.source()?)?, experiment: None })
            })
        })
    })
}

/// A model of the user's, as `_check.py` describes it.
#[derive(FromPyObject)]
pub struct Model {
    names: Vec<String>,
    updates: Vec<String>,
    refit: bool,
    sweeps: Option<usize>,
    replicate: Callback,
}

#[pyfunction]
pub fn check(
    py: Python,
    model: Model,
    replicates: Option<usize>,
    config: &Config,
    show: Option<Callback>,
) -> PyResult<Run> {
    let Model { names, updates, refit, sweeps, replicate } = model;
    let check = Check { replicates, sweeps, refit, updates, ..briefly(py, || Check::new(&config.0))? };
    let (job, replicate) = (Job::new(show), Arc::new(replicate));
    let caller = job.caller.clone();
    let make = |asked: &[Replicate]| {
        let replicate = replicate.clone();
        let asked = Vec::from_iter(asked.iter().map(|it| (it.seed, it.update, it.sweeps)));
        caller.call(move |py| returned(py, replicate.call1(py, (asked,))?))
    };
    let run = job.watch(py, || check.progress.sweeps(), || check.of_function(&names, make))?;
    Ok(Run { run, experiment: None })
}

#[pyfunction]
pub fn run(
    py: Python,
    target: &Target,
    sampler: Option<Callback>,
    same_sampler: bool,
    show: Option<Callback>,
) -> PyResult<Run> {
    let (job, experiment) = (Job::new(show), &target.experiment);
    let source = source(&job, sampler, same_sampler);
    let run = job.watch(py, || experiment.progress().sweeps(), || experiment.run_with(&source))?;
    Ok(Run { run, experiment: Some(experiment.clone()) })
}

#[pyfunction]
pub fn study(
    py: Python,
    config: &Config,
    sampler: Option<Callback>,
    folder: PathBuf,
    show: Option<Callback>,
) -> PyResult<Studied> {
    let mut job = Job::new(show);
    // Calls are made one at a time, and a run that waited its turn would be timed as slow.
    job.threads = sampler.as_ref().map(|_| 1);
    let (source, checked) = (source(&job, sampler, false), OnceLock::<Arc<Study>>::new());
    let counts = || checked.get().map_or((0, 0), |study| study.progress());
    job.watch(py, counts, || {
        let study = Arc::new(Study::with(&config.0, source)?);
        checked.get_or_init(|| study.clone());
        let (record, _) = study.run(&Folder::new(&folder, false, study.inputs()))?;
        let (status, reasons) = study.outcome(&record)?;
        Ok(Studied { study, record, folder, status: status.to_string(), reasons })
    })
}
