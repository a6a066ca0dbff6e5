//! Summaries, a few variables at a time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gibbsbench::diagnostics::arviz::{self as conventions, Quantiles, Statistic};
use gibbsbench::diagnostics::{Options, summarize};
use gibbsbench::{Draws, export};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::draws::Given;
use crate::job::{Job, briefly, exception};
use crate::outcome::{columns, numbers};

fn in_blocks<T: Send>(
    py: Python,
    given: &Given,
    show: Option<Py<PyAny>>,
    work: impl Fn(&Draws) -> Vec<T> + Sync,
) -> PyResult<Vec<T>> {
    let (done, total) = (AtomicU64::new(0), AtomicU64::new(0));
    let counted = |draws: &Draws, variables: usize| {
        let results = work(draws);
        total.store(variables as u64, Relaxed);
        done.fetch_add(draws.names().len() as u64, Relaxed);
        results
    };
    given.borrow(|draws| match given.is_small() {
        true => briefly(py, || draws.in_blocks(counted)),
        false => Job::new(show).watch(
            py,
            || (done.load(Relaxed), total.load(Relaxed)),
            || draws.in_blocks(counted),
        ),
    })
}

#[pyfunction]
pub fn summary<'py>(
    py: Python<'py>,
    draws: Given,
    quantiles: Vec<f64>,
    hdi: Option<f64>,
    details: bool,
    show: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let options = Options { quantiles, hdi, geweke: details, tails: details, ..Options::default() };
    options.validate().map_err(exception)?;
    let summaries = in_blocks(py, &draws, show, |draws| summarize(draws, &options))?;
    columns(py, py.detach(|| export::estimate_columns(summaries)))
}

#[pyfunction]
pub fn element_names(draws: Given) -> PyResult<Vec<Vec<String>>> {
    draws.borrow(|draws| Ok(draws.element_names()))
}

/// Each variable's statistics as ArviZ defines them, with NaN for those that are left to ArviZ.
#[pyfunction]
pub fn arviz<'py>(
    py: Python<'py>,
    draws: Given,
    statistics: Vec<(String, f64)>,
    is_legacy: bool,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let statistic = |(name, p): (String, f64)| {
        Ok(match name.as_str() {
            "mean" => Statistic::Mean,
            "sd" => Statistic::Sd,
            "quantile" => Statistic::Quantile(p),
            "hdi_low" => Statistic::HdiLow(p),
            "hdi_high" => Statistic::HdiHigh(p),
            "rhat_rank" => Statistic::Rhat,
            "rhat_of_summary" => Statistic::RhatOfSummary,
            "rhat_split" => Statistic::RhatSplit,
            "ess_bulk" => Statistic::EssBulk,
            "ess_mean" => Statistic::EssMean,
            "ess_sd" => Statistic::EssSd,
            "ess_quantile" => Statistic::EssQuantile(p),
            "mcse_mean" => Statistic::McseMean,
            "mcse_sd" => Statistic::McseSd,
            "mcse_quantile" => Statistic::McseQuantile(p),
            _ => return Err(PyValueError::new_err(format!("there is no statistic `{name}`"))),
        })
    };
    let statistics = statistics.into_iter().map(statistic).collect::<PyResult<Vec<_>>>()?;
    let quantiles = if is_legacy { Quantiles::Scipy } else { Quantiles::Numpy };
    let values = in_blocks(py, &draws, None, |draws| conventions::evaluate(draws, &statistics, quantiles))?;
    Ok(numbers(py, values))
}
