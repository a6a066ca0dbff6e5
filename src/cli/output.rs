//! The files that commands write.

use std::path::{Path, PathBuf};

use clap::Args;
use gibbsbench::folder::{Folder, refuse_input};
use gibbsbench::report::{self, Report};
use gibbsbench::{Error, Experiment, Result, Run, export, formats, record, write_file};

use super::print;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Destination {
    /// The result folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write to a folder that holds something else; only our own files are replaced
    #[arg(long)]
    pub force: bool,
    /// Do not write report.html
    #[arg(long)]
    pub no_report: bool,
}

impl Destination {
    /// Replaces the report in a folder whose record has just been saved, or with `--no-report` removes it.
    pub fn report(&self, folder: &Folder, draw: impl FnOnce() -> Report) -> Result<()> {
        report::discard(folder)?;
        if self.no_report { Ok(()) } else { draw().save(folder) }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Summaries {
    /// Write the outcome as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write a Markdown summary, for a pull request
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
}

#[derive(Args)]
pub struct Output {
    #[command(flatten)]
    pub destination: Destination,
    /// Save the draws as .csv, .npy, .parquet or .nc
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub save_draws: Option<PathBuf>,
    #[command(flatten)]
    pub summaries: Summaries,
}

/// Checks, before the work starts, that a file could be written, and is no input nor part of the result in `out`.
pub fn check_file(path: &Path, inputs: &[PathBuf], out: Option<&Path>) -> Result<()> {
    let is_in_result = path.parent() == out;
    let cause = match path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        _ if path.is_dir() => "is a folder",
        _ if is_in_result && record::FILES.iter().any(|ours| path.ends_with(ours)) => {
            "is one of the result folder's own files"
        }
        Some(folder) if !is_in_result && !folder.is_dir() => "its folder does not exist",
        _ => return refuse_input(path, inputs),
    };
    Err(Error::File { path: path.into(), line: None, cause: cause.into() })
}

impl Output {
    /// Refuses, before the work starts, whatever could not be written after it.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        for path in [&self.save_draws, &self.summaries.junit, &self.summaries.markdown].into_iter().flatten()
        {
            check_file(path, inputs, self.destination.out.as_deref())?;
        }
        self.save_draws.as_deref().map_or(Ok(()), formats::check_destination)
    }

    /// Writes everything that was asked for. One failure does not keep the rest from being written.
    pub fn write(
        &self,
        run: &Run,
        experiment: Option<&Experiment>,
        folder: Option<Folder>,
        strict: bool,
    ) -> Result<()> {
        let saved = folder.map(|folder| {
            folder.save(&run.record, experiment)?;
            self.destination.report(&folder, || Report::of_run(run))?;
            print::message(&format!("Saved in {}", folder.path().display()));
            Ok(())
        });
        let outcomes = [
            saved,
            self.save_draws
                .as_ref()
                .zip(run.draws.as_ref())
                .map(|(path, draws)| formats::write_draws(path, draws)),
            self.summaries.junit.as_ref().map(|path| write_file(path, export::junit(&run.record, strict))),
            self.summaries.markdown.as_ref().map(|path| write_file(path, export::markdown(&run.record))),
        ];
        outcomes.into_iter().flatten().collect()
    }
}
