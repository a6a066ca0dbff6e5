//! The files that commands write.

use std::path::{Path, PathBuf};

use crate::export::write_file;
use crate::folder::{Folder, refuse_input};
use crate::report::Report;
use crate::{Error, Experiment, Result, Run, export, formats, record};
use clap::Args;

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
    /// Writes the report of a result that has just been saved, unless `--no-report` was given.
    pub fn report(&self, folder: &Folder, draw: impl FnOnce() -> Report) -> Result<()> {
        if self.no_report { Ok(()) } else { draw().save(folder) }
    }
}

/// Checks, before a long run, that a folder could be made in `results`.
pub fn check_default() -> Result<()> {
    let parent = if Path::new("results").exists() { "results" } else { "." };
    Folder::new(parent, false, Vec::new()).create()
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Summaries {
    /// Write the outcome as JUnit XML
    #[arg(long, value_name = "FILE", value_parser = file)]
    pub junit: Option<PathBuf>,
    /// Write a Markdown summary, for a pull request
    #[arg(long, value_name = "FILE", value_parser = file)]
    pub markdown: Option<PathBuf>,
}

#[derive(Args)]
pub struct Output {
    #[command(flatten)]
    pub destination: Destination,
    /// Save the draws as .csv, .npy, .parquet or .nc
    #[arg(long, value_name = "FILE", value_parser = file, help_heading = "Output")]
    pub save_draws: Option<PathBuf>,
    #[command(flatten)]
    pub summaries: Summaries,
}

/// Parses the name of a file to write. Files are replaced by renaming, so a link must be followed first.
pub fn file(name: &str) -> std::result::Result<PathBuf, String> {
    let path = Path::new(name);
    if path.exists() && !path.is_file() {
        return Err("it exists, and is not a regular file".into());
    }
    Ok(if path.is_symlink() { path.canonicalize().map_err(|error| error.to_string())? } else { path.into() })
}

/// Checks, before the work starts, that the files could be written, and would replace neither an input,
/// nor each other, nor a part of the result in `out`.
pub fn check_files<'a>(
    paths: impl IntoIterator<Item = &'a PathBuf>,
    inputs: &[PathBuf],
    out: Option<&Path>,
) -> Result<()> {
    let resolve = |folder: &Path| Path::new(".").join(folder).canonicalize().ok();
    let mut seen = Vec::new();
    for path in paths {
        let (folder, name) = (path.parent().and_then(resolve), path.file_name().unwrap_or_default());
        // The result folder holds copies of the inputs, under their own names.
        let is_taken = record::FILES.iter().any(|ours| name == *ours)
            || inputs.iter().any(|input| input.ends_with(name));
        refuse_input(path, inputs)?;
        let refusal = |cause| Error::File { path: path.clone(), line: None, cause };
        let cause = match folder {
            None => "its folder does not exist",
            Some(folder) if is_taken && out.and_then(resolve).as_ref() == Some(&folder) => {
                "is one of the result folder's own files"
            }
            Some(folder) if seen.contains(&folder.join(name)) => "is named for two different outputs",
            Some(folder) => {
                tempfile::tempfile_in(&folder).map_err(|error| refusal(format!("cannot write: {error}")))?;
                seen.push(folder.join(name));
                continue;
            }
        };
        return Err(refusal(cause.into()));
    }
    Ok(())
}

impl Output {
    /// Refuses, before the work starts, whatever could not be written after it.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        self.save_draws.as_deref().map_or(Ok(()), formats::check_extension)?;
        let out = self.destination.out.as_deref();
        let files = [&self.save_draws, &self.summaries.junit, &self.summaries.markdown];
        if let Some(out) = out.filter(|_| files.iter().any(|file| file.is_some())) {
            Folder::new(out, false, Vec::new()).create()?;
        }
        check_files(files.into_iter().flatten(), inputs, out)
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
            let _lock = folder.lock()?;
            folder.save(&run.record, experiment)?;
            self.destination.report(&folder, || Report::of_run(run))?;
            print::message(&format!("Saved in {}", folder.path().display()));
            Ok(())
        });
        let outcomes = [
            saved,
            self.save_draws.as_ref().and_then(|path| Some(formats::write_draws(path, run.draws.as_ref()?))),
            self.summaries.junit.as_ref().map(|path| write_file(path, export::junit(&run.record, strict))),
            self.summaries.markdown.as_ref().map(|path| write_file(path, export::markdown(&run.record))),
        ];
        outcomes.into_iter().flatten().collect()
    }
}
