//! The `gibbsbench` command, and its text for another front end to show.

// A file for each command. All printing is here.
mod bench;
mod check;
mod diagnose;
mod exact;
mod new;
mod options;
mod output;
mod print;
mod progress;
mod reading;
mod report;
mod reproduce;
mod run;
mod study;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser, Subcommand};
pub use print::{record_text, study_text};

use crate::{Config, Remedy, Result, Simd, Status, Workers, clean_up_and_exit, record};

/// The shell's code for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

static LAUNCHER: OnceLock<PathBuf> = OnceLock::new();

const EXAMPLES: &str = "\
Examples:
  gibbsbench new gaussian-mean > model.toml     Start from a built-in config
  gibbsbench run model.toml                     Sample it and judge the draws
  gibbsbench run model.toml -- python gibbs.py  Judge your own sampler
  gibbsbench check -- python own_model.py       Test a sampler on your own model
  gibbsbench diagnose output_*.csv              Summarise another tool's draws

Exit codes: 0 done or pass, 1 fail, 2 bad input or another error, 3 inconclusive.";

/// Runs many seeded MCMC chains and judges them against the exact posterior.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Machine")]
    threads: Option<usize>,
    /// The highest SIMD level to use [default: the best there is]
    #[arg(long, global = true, value_name = "LEVEL", help_heading = "Machine")]
    simd: Option<Simd>,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Exact(exact::Arguments),
    Diagnose(diagnose::Arguments),
    Check(check::Arguments),
    Study(study::Arguments),
    Reproduce(reproduce::Arguments),
    Bench(bench::Arguments),
    Report(report::Arguments),
    New(new::Arguments),
    /// Print the JSON Schema of a config, for editors
    Schema,
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command, and returns its exit code. It takes over the process, which Ctrl-C, `--help` and bad
/// arguments end.
///
/// Benches and Slurm jobs start the command again. They use `launcher`, or else this process's executable.
pub fn main(arguments: impl IntoIterator<Item = OsString>, launcher: Option<PathBuf>) -> u8 {
    let Arguments { command, threads, simd } = Arguments::parse_from(arguments);
    let _ = launcher.map(|path| LAUNCHER.set(path));
    // Without a handler Ctrl-C still ends the process, and is then like `kill -9`.
    let _ = ctrlc::set_handler(|| clean_up_and_exit(INTERRUPTED));
    Remedy::set_wording(flag);
    match Workers::new(threads, simd).and_then(|workers| workers.install(|| command.execute())) {
        Ok(Status::Pass) => 0,
        Ok(Status::Fail) => 1,
        Ok(Status::Inconclusive) => 3,
        Err(error) => {
            print::error(&error);
            2
        }
    }
}

/// The file that starts this command.
fn launcher() -> std::io::Result<PathBuf> {
    LAUNCHER.get().cloned().map_or_else(std::env::current_exe, Ok)
}

/// How a remedy is typed on the command line.
fn flag(remedy: Remedy, value: Option<&str>) -> String {
    let flag = match remedy {
        Remedy::Variables => "--variables",
        Remedy::Trim => "--trim",
        Remedy::ChainColumn => "--chain-column",
        Remedy::DrawColumn => "--draw-column",
        Remedy::Weights => "--weights",
        Remedy::SameSampler => "--same-sampler",
        Remedy::Timeout => "--timeout",
        Remedy::Set => "--set",
        Remedy::Folder => "--out",
        Remedy::Force => "--force",
        Remedy::Report => "repeat the command without --no-report",
        Remedy::Exact => "`gibbsbench exact`",
        Remedy::Budget => "--budget",
        Remedy::Program => "`-- COMMAND`",
        Remedy::BaselineRecord => "`bench --baseline-record`",
    };
    value.map_or_else(|| flag.to_owned(), |value| format!("{flag} {value}"))
}

impl Command {
    /// A command that judges nothing passes.
    fn execute(self) -> Result<Status> {
        match self {
            Self::Run(arguments) => arguments.execute(),
            Self::Exact(arguments) => arguments.execute(),
            Self::Diagnose(arguments) => arguments.execute(),
            Self::Check(arguments) => arguments.execute(),
            Self::Study(arguments) => arguments.execute(),
            Self::Reproduce(arguments) => arguments.execute(),
            Self::Bench(arguments) => arguments.execute(),
            Self::Report(arguments) => arguments.execute(),
            Self::New(arguments) => arguments.execute(),
            Self::Schema => print::plain(&record::to_json(&Config::schema())).map(|()| Status::Pass),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "gibbsbench", &mut script);
                print::plain(&String::from_utf8_lossy(&script)).map(|()| Status::Pass)
            }
        }
    }
}
