//! `gibbsbench._native`: the library's items as Python sees them. `_native.pyi` gives their types.

mod commands;
mod diagnostics;
mod draws;
mod job;
mod marginals;
mod outcome;
mod target;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs the command, and returns its exit code.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>, launcher: PathBuf) -> u8 {
    py.detach(|| gibbsbench::cli::main(arguments, Some(launcher)))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        command,
        commands::{check, compare, judge, run, study},
        diagnostics::{arviz, element_names, summary},
        outcome::{Run, Studied},
        target::{Config, Target},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
