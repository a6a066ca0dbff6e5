//! Whatever can be timed: a build of gibbsbench, which is asked in a fresh process each time, or a source of draws.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::write_config;
use super::judge::Assessment;
use super::timer::{Timed, Timer};
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::experiment::{DrawSource, Experiment};
use crate::folder::Scratch;
use crate::record::CONFIG;
use crate::system::process;
use crate::system::workers::{Simd, Workers};

/// What is timed.
#[derive(Clone, Debug)]
pub enum Contender<'a> {
    /// A sampler in this process, or a program that this process starts.
    Source(DrawSource<'a>),
    /// The config's sampler in a build of gibbsbench.
    Build(Build),
}

/// A build of gibbsbench, which is started for each repeat.
#[derive(Clone, Debug)]
pub struct Build {
    /// The binary, or a script that passes its arguments on to one.
    pub binary: PathBuf,
    /// The cap on its SIMD level.
    pub simd: Option<Simd>,
    /// How long it may take to answer.
    pub timeout: Duration,
}

/// What one build asks of another. Builds of different releases must agree on this and on the replies.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Probe {
    Judge { seconds: f64 },
    Repeat { plan: Workload, seed: u64 },
}

#[derive(Serialize, Deserialize)]
struct Reply<T> {
    answer: T,
    /// The time that was not start-up.
    busy_seconds: f64,
}

/// Does what a bench asks of this process as a [`Build`], and returns the line to print.
///
/// # Errors
/// If the sampler fails, or the request is of a release that this one does not understand.
pub fn answer(experiment: &Experiment, request: &str) -> Result<String> {
    let request = serde_json::from_str(request)
        .map_err(|error| Error::Input(format!("this build cannot be timed by that one: {error}")))?;
    let (timer, clock) = (Timer::new(experiment, DrawSource::default())?, Instant::now());
    let answer = match request {
        Probe::Judge { seconds } => serde_json::json!(timer.judge(seconds)?),
        Probe::Repeat { plan, seed } => serde_json::json!(timer.repeat(plan, seed)?),
    };
    Ok(format!("{}\n", serde_json::json!(Reply { answer, busy_seconds: clock.elapsed().as_secs_f64() })))
}

/// A contender that is ready for one experiment. A build's folder holds the config that it is given.
pub(super) enum Runner<'a> {
    Here(Timer<'a>),
    Build(&'a Build, Scratch),
}

impl<'a> Runner<'a> {
    pub fn new(contender: &'a Contender, experiment: &Experiment) -> Result<Self> {
        match contender {
            Contender::Source(source) => Timer::new(experiment, source.clone()).map(Self::Here),
            Contender::Build(_) if experiment.settings().model.is_empty() => {
                Err(Error::Input("a build of gibbsbench cannot be given a target of your own".into()))
            }
            Contender::Build(build) => {
                // Every build gets the same settings, whatever its own defaults.
                let scratch = Scratch::new()?;
                write_config(&scratch.folder, experiment).map(|()| Self::Build(build, scratch))
            }
        }
    }

    pub fn judge(&self, seconds: f64) -> Result<Assessment> {
        match self {
            Self::Build(build, staged) => {
                Ok(build.ask(staged, Probe::Judge { seconds }, rayon::current_num_threads())?.answer)
            }
            Self::Here(timer) => timer.judge(seconds),
        }
    }

    pub fn repeat(&self, plan: Workload, seed: u64, threads: usize) -> Result<Timed> {
        match self {
            Self::Build(build, staged) => {
                let clock = Instant::now();
                let Reply::<Timed> { mut answer, busy_seconds } =
                    build.ask(staged, Probe::Repeat { plan, seed }, threads)?;
                answer.repeat.startup_seconds = (clock.elapsed().as_secs_f64() - busy_seconds).max(0.0);
                Ok(answer)
            }
            Self::Here(timer) => Workers::new(Some(threads), None)?.install(|| timer.repeat(plan, seed)),
        }
    }
}

impl Build {
    fn ask<T: DeserializeOwned>(&self, staged: &Scratch, probe: Probe, threads: usize) -> Result<Reply<T>> {
        let complain = |text| Error::Program(format!("the build `{}` {text}", self.binary.display()));
        let is_here = self.binary.is_file();
        let mut command = Command::new(Path::new(if is_here { "." } else { "" }).join(&self.binary));
        command.arg("bench").arg(staged.folder.path().join(CONFIG)).args(["--threads", &threads.to_string()]);
        command.args(self.simd.iter().flat_map(|simd| ["--simd".to_owned(), simd.to_string()]));
        command.args(["--probe", &serde_json::json!(probe).to_string()]);
        // A wrapper script may print lines of its own.
        let stdout = process::output(command, self.timeout).map_err(complain)?;
        let silent = "printed no timing; it must be gibbsbench, or a script that passes all its arguments on";
        stdout.lines().find_map(|line| serde_json::from_str(line).ok()).ok_or_else(|| complain(silent.into()))
    }
}
