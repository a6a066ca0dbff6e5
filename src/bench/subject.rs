//! Whatever can be timed: a build of gibbsbench, which is asked in a fresh process each time, or a program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::judge::Judged;
use super::plan::Plan;
use super::timer::{Timed, Timer};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::system::process;
use crate::system::workers::{Simd, Workers};

/// What one build asks of another. Builds of different releases must agree on this and on the replies.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Judge { seconds: f64 },
    Repeat { plan: Plan, seed: u64 },
}

#[derive(Serialize, Deserialize)]
struct Reply<T> {
    answer: T,
    /// The time that was not start-up.
    busy_seconds: f64,
}

/// Does what another build asks with `bench CONFIG --probe REQUEST`, and returns the line to print.
///
/// # Errors
/// If the config is not valid, or the request is of a release that this one does not understand.
pub fn answer(config: &Config, request: &str) -> Result<String> {
    let request = serde_json::from_str(request)
        .map_err(|error| Error::Input(format!("this build cannot be timed by that one: {error}")))?;
    let (timer, clock) = (Timer::built_in(config)?, Instant::now());
    let answer = match request {
        Request::Judge { seconds } => serde_json::json!(timer.judge(seconds)?),
        Request::Repeat { plan, seed } => serde_json::json!(timer.repeat(plan, seed)?),
    };
    Ok(format!("{}\n", serde_json::json!(Reply { answer, busy_seconds: clock.elapsed().as_secs_f64() })))
}

pub(super) enum Subject {
    Build(Build),
    Program(Box<Timer>),
}

pub(super) struct Build {
    pub binary: PathBuf,
    pub config: PathBuf,
    pub simd: Option<Simd>,
    pub timeout: Duration,
}

impl Subject {
    pub fn judge(&self, seconds: f64) -> Result<Judged> {
        match self {
            Self::Build(build) => {
                Ok(build.ask(&Request::Judge { seconds }, rayon::current_num_threads())?.answer)
            }
            Self::Program(timer) => timer.judge(seconds),
        }
    }

    pub fn repeat(&self, plan: Plan, seed: u64, threads: usize) -> Result<Timed> {
        match self {
            Self::Build(build) => {
                let clock = Instant::now();
                let Reply::<Timed> { mut answer, busy_seconds } =
                    build.ask(&Request::Repeat { plan, seed }, threads)?;
                answer.repeat.startup_seconds = (clock.elapsed().as_secs_f64() - busy_seconds).max(0.0);
                Ok(answer)
            }
            Self::Program(timer) => Workers::new(Some(threads), None)?.install(|| timer.repeat(plan, seed)),
        }
    }
}

impl Build {
    fn ask<T: DeserializeOwned>(&self, request: &Request, threads: usize) -> Result<Reply<T>> {
        let complain = |text| Error::Program(format!("the build `{}` {text}", self.binary.display()));
        let is_here = self.binary.is_file();
        let mut command = Command::new(Path::new(if is_here { "." } else { "" }).join(&self.binary));
        command.arg("bench").arg(&self.config).args(["--threads", &threads.to_string()]);
        command.args(self.simd.iter().flat_map(|simd| ["--simd".to_owned(), simd.to_string()]));
        command.args(["--probe", &serde_json::json!(request).to_string()]);
        // A wrapper script may print lines of its own.
        let stdout = process::output(command, self.timeout).map_err(complain)?;
        stdout.lines().find_map(|line| serde_json::from_str(line).ok()).ok_or_else(|| {
            complain(
                "printed no timing; it must be gibbsbench, or a script that passes all its arguments on"
                    .into(),
            )
        })
    }
}
