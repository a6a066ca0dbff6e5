//! `gibbsbench report`.

use std::path::PathBuf;

use crate::folder::Folder;
use crate::report::{Format, Report};
use crate::{Result, Status, record};
use clap::Args;

use super::print;

/// Draw a result's report and figures again
#[derive(Args)]
#[command(after_help = "Examples:
  gibbsbench report results/standard-normal-1a2b3c4d
  gibbsbench report results/scans --export svg,png --out paper/figures
  gibbsbench report results/standard-normal-1a2b3c4d --export gif")]
pub struct Arguments {
    /// The result folder of a run, diagnosis, study or bench
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Also write each figure as svg or png, or the path as gif
    #[arg(long, value_name = "FORMATS", value_delimiter = ',')]
    export: Vec<Format>,
    /// Write to this folder, and leave the result folder as it is
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write to a folder that holds something else; only our own files are replaced
    #[arg(long, requires = "out")]
    force: bool,
    /// Print the files' paths as one JSON object
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let report = Report::open(&self.folder)?;
        let folder = Folder::new(self.out.unwrap_or(self.folder), self.force, Vec::new());
        let files = report.export(&folder, &self.export)?;
        let files: Vec<_> = files.iter().map(|path| path.display().to_string()).collect();
        print::plain(&match self.json {
            true => record::to_json(&serde_json::json!({ "files": files })),
            false => print::list("", &files) + "\n",
        })?;
        Ok(Status::Pass)
    }
}
