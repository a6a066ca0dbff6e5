//! `gibbsbench reproduce`.

use std::path::PathBuf;

use crate::reproduce::{Agreement, Outcome, Reproduction};
use crate::{Result, Status, record};
use clap::Args;

use super::options::Outside;
use super::{print, progress};

/// Run a recorded run or study again, and say whether it matches
#[derive(Args)]
#[command(mut_arg("same_sampler", |flag| flag.hide(true)), after_help = "Examples:
  gibbsbench reproduce results/published/mixing-study
  gibbsbench reproduce results/model-1a2b3c4d -- python gibbs.py

The folder is not changed. The command in a record is never run: give it after `--`.")]
pub struct Arguments {
    /// A result folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print one JSON object and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    outside: Outside,
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let reproduction = Reproduction::new(&self.folder, self.outside.program())?;
        let agreement = progress::watch("updates", || reproduction.progress(), || reproduction.run())?;
        let status = if agreement.reproduced { Status::Pass } else { Status::Fail };
        match self.json {
            true => print::plain(&record::to_json(&agreement))?,
            false => print::paragraphs(describe(&agreement, status))?,
        }
        Ok(status)
    }
}

fn describe(agreement: &Agreement, status: Status) -> [String; 3] {
    let word = if agreement.reproduced { "REPRODUCED" } else { "NOT REPRODUCED" };
    let meaning = match (agreement.outcome, agreement.reproduced) {
        (Outcome::Same, _) => "every number but the timings is the same.",
        (Outcome::OtherRounding, true) => {
            "the same draws. Another version recorded them, and rounded otherwise."
        }
        (Outcome::OtherRounding, false) => "the same draws, but other numbers beyond the ninth digit.",
        (Outcome::OtherReasons, true) => {
            "the same draws, estimates and verdict. Another version recorded them, and its reasons or details differ."
        }
        (Outcome::OtherVerdict, true) => {
            "the same draws and estimates. Another version recorded them, and this one judges them differently."
        }
        (Outcome::OtherReasons | Outcome::OtherVerdict, false) => {
            "the same draws and estimates, but the same version now judges them differently."
        }
        (Outcome::OtherEstimates, _) => "the same draws, but other estimates or exact values.",
        _ => "other draws than those that were recorded.",
    };
    let changes: Vec<_> = agreement.changes.iter().map(ToString::to_string).collect();
    let changes = match changes.is_empty() {
        true if agreement.reproduced => String::new(),
        true => "Nothing else that the record holds has changed, so suspect an edit to the folder or to \
                 the sampler, or a sampler that ignores its seeds."
            .to_owned(),
        false => format!("Changed since it was recorded:\n{}", print::list("- ", &changes)),
    };
    [
        format!("{}: {meaning}", print::coloured(status, word)),
        print::list("- ", &agreement.differences),
        changes,
    ]
}
