//! `gibbsbench study`.

mod slurm;

use std::path::{Path, PathBuf};

use crate::export::Table;
use crate::folder::Folder;
use crate::report::Report;
use crate::study::{Shard, Study};
use crate::{Result, Simd, Status, record};
use clap::Args;

use super::options::{CELLS, Outside, Overrides};
use super::output::Destination;
use super::{print, progress};

/// Run a grid of configs, each many times, and measure the estimates against the exact answers
#[derive(Args)]
#[command(after_help = "Examples:
  gibbsbench study mixing-study --dry-run
  gibbsbench study study.toml --set study.replicates=1000
  gibbsbench study study.toml --slurm 50 --sbatch '--partition=short --cpus-per-task=8'

The result folder is results/<config name> unless --out names another. Running a study again does
whatever is missing and rewrites the tables: that is how to resume, to extend and to merge shards.")]
pub struct Arguments {
    /// A TOML file with a [study] table, or the name of a built-in config
    config: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
    /// Show the cells, estimate the time and memory, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Run only share I of N, counted from 1, and write no tables
    #[arg(long, value_name = "I/N", help_heading = "Many machines")]
    shard: Option<Shard>,
    /// Submit a Slurm array of N shards, and a last job that finishes the tables
    #[arg(long, value_name = "N", conflicts_with = "shard", help_heading = "Many machines")]
    slurm: Option<usize>,
    /// Options for sbatch, such as '--time=2:00:00 --mem=4G' (repeatable)
    #[arg(long, value_name = "OPTIONS", requires = "slurm", allow_hyphen_values = true)]
    #[arg(help_heading = "Many machines")]
    sbatch: Vec<String>,
    /// Print one JSON object and nothing else
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Print every cell, however many there are
    #[arg(long, help_heading = "Output")]
    all: bool,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    outside: Outside,
    #[arg(from_global)]
    threads: Option<usize>,
    #[arg(from_global)]
    simd: Option<Simd>,
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let config = self.overrides.load(&self.config)?;
        let study = Study::with(&config, self.outside.source())?;
        // A program's arguments may name its source, which must be as safe as the config.
        let inputs = [study.inputs(), self.outside.command.iter().map(PathBuf::from).collect()].concat();
        let path = self.destination.out.clone().unwrap_or_else(|| Path::new("results").join(study.name()));
        let folder = Folder::new(path, self.destination.force, inputs);
        let rows = if self.all { usize::MAX } else { CELLS };
        if self.dry_run {
            let plan = study.forecast(&folder, self.shard.unwrap_or(Shard::WHOLE))?;
            self.show(&plan, || vec![table(plan.overview(rows)), plan.summary()])?;
        } else if let Some(shard) = self.shard {
            let work = progress::watch("updates", || study.progress(), || study.run_shard(&folder, shard))?;
            let advice = "When every shard is done, run the study without --shard to write the tables.";
            self.show(&work, || vec![format!("Shard {shard}: {work} {advice}")])?;
        } else if let Some(shards) = self.slurm {
            self.submit(&study, &folder, shards)?;
        } else {
            let _lock = study.lock(&folder)?;
            let (record, work) = progress::watch("updates", || study.progress(), || study.run(&folder))?;
            let printed =
                self.show(&record, || vec![print::bold(&record.headline()), table(record.overview(rows))]);
            self.destination.report(&folder, || Report::of_study(&record))?;
            print::message(&format!("{work} Saved in {}", folder.path().display()));
            printed?;
        }
        Ok(Status::Pass)
    }

    fn show(&self, result: &impl serde::Serialize, text: impl FnOnce() -> Vec<String>) -> Result<()> {
        if self.json { print::plain(&record::to_json(result)) } else { print::paragraphs(text()) }
    }
}

fn table(mut table: Table) -> String {
    table.caption = table.caption.map(|omitted| format!("{omitted}; --all shows them."));
    print::table(&table)
}
