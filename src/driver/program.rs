//! Someone else's sampler: a program that reads a job as JSON and prints its draws as CSV.

use std::ffi::OsString;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::Rng;
use rayon::prelude::*;
use serde_json::json;

use super::progress::Reporter;
use super::rows::{Expected, read_rows};
use super::sink::{Recorder, Share, Sink};
use super::{BLOCK, Recorded, Recording, Schedule};
use crate::error::{Error, Result};
use crate::random::{Purpose, stream};
use crate::system::cancel::checkpoint;
use crate::system::process::Process;

/// An outside sampler. It is started without a shell, once for each thread, with a share of the chains.
#[derive(Clone, Debug)]
pub struct Program {
    command: Vec<OsString>,
    timeout: Duration,
}

impl Program {
    /// The program, then its arguments.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), timeout: Duration::from_secs(600) }
    }

    /// How long it may go without printing a draw or ending; by default ten minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The program and its arguments, as text.
    pub fn words(&self) -> Vec<String> {
        self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    /// The memory that one chain takes while its draws arrive, in any order with the others'.
    pub(crate) fn bytes_per_chain(variables: usize, lags: usize) -> f64 {
        1024.0 + 8.0 * variables as f64 * (24.0 + 4.0 * lags as f64)
    }

    /// The memory that so many numbers of a model's data take as JSON, with a text of it for each process.
    pub(crate) fn bytes_for_data(numbers: usize) -> f64 {
        numbers as f64 * (size_of::<serde_json::Value>() + 48 * rayon::current_num_threads()) as f64
    }

    /// Runs the chains.
    pub(crate) fn sample(&self, schedule: &Schedule, recording: Recording) -> Result<Recorded> {
        let (chains, ensemble) = (recording.layout.chains, recording.layout.ensemble);
        schedule
            .progress
            .start((chains as u64).saturating_mul(schedule.sweeps(recording.layout.draws) as u64));
        let mut sink = Sink::new(recording);
        let shares = sink.shares(chains.div_ceil(rayon::current_num_threads()).next_multiple_of(ensemble));
        let read = |share: &mut Share, process: &mut Process| read_draws(process, schedule, share);
        let openings = self.run_shares(shares, |share| job(schedule, share), read)?.concat();
        Ok(Recorded { openings, ..sink.finish(Vec::new()) })
    }

    /// Starts the program for each share of some work, in parallel, gives it its `job` and reads what it
    /// prints. An error of `read` continues the sentence "the sampler ...".
    pub(crate) fn run_shares<S: Send, T: Send>(
        &self,
        shares: Vec<S>,
        job: impl Fn(&S) -> Vec<u8> + Sync,
        read: impl Fn(&mut S, &mut Process) -> Result<T, String> + Sync,
    ) -> Result<Vec<T>> {
        let failed = AtomicBool::new(false);
        let outcome = |mut share| self.run_one(job(&share), |process| read(&mut share, process), &failed);
        let outcomes: Vec<_> = shares.into_par_iter().with_max_len(1).map(outcome).collect();
        // Only the first failure has an error, since it stops the other processes.
        outcomes
            .into_iter()
            .filter_map(|outcome| outcome.map_or_else(|error| error.map(Err), |it| Some(Ok(it))))
            .collect()
    }

    fn run_one<T>(
        &self,
        job: Vec<u8>,
        read: impl FnOnce(&mut Process) -> Result<T, String>,
        failed: &AtomicBool,
    ) -> Result<T, Option<Error>> {
        let is_first = || !failed.swap(true, Ordering::Relaxed);
        let complain =
            |text: String| Error::Program(format!("the sampler `{}` {text}", self.words().join(" ")));
        let mut command = Command::new(self.command.first().cloned().unwrap_or_default());
        command.args(self.command.iter().skip(1));
        let mut process = Process::start(command, job, self.timeout, failed)
            .map_err(|error| is_first().then(|| complain(format!("cannot be started: {error}"))))?;

        let fault = match read(&mut process)
            .and_then(|read| Ok((process.wait().map_err(|error| error.to_string())?, read)))
        {
            Ok((status, read)) if status.success() => return Ok(read),
            Ok(_) => "printed all its draws".to_owned(),
            Err(fault) => fault,
        };
        let (failure, stderr) = process.stop(Duration::from_millis(200));
        let failure = failure.map_or(String::new(), |status| format!("failed ({status}) and "));
        let stderr =
            if stderr.is_empty() { "Its stderr is empty.".into() } else { format!("Its stderr:\n{stderr}") };
        Err(is_first().then(|| complain(format!("{failure}{fault}\n{stderr}"))))
    }
}

/// The JSON object that a program reads.
fn job(schedule: &Schedule, share: &Share) -> Vec<u8> {
    let names = &share.recording.names;
    let chain = |chain: usize| {
        let mut start = vec![0.0; names.len()];
        schedule.starts.fill(chain, &mut start);
        json!({ "id": chain + 1, "seed": chain_seed(schedule.starts.seed, chain), "start": start })
    };
    let chains: Vec<_> = share.chains.clone().map(chain).collect();
    let sweeps = schedule.sweeps(share.recording.layout.draws);
    let (names, chains) = (json!(names), json!(chains));
    let (model, ensemble) = (schedule.model, share.recording.layout.ensemble);
    let job = format_args!(
        r#"{{"model":{model},"variables":{names},"sweeps":{sweeps},"ensemble":{ensemble},"chains":{chains}}}"#
    );
    format!("{job}\n").into_bytes()
}

/// The seed that a program is given for a chain.
pub(crate) fn chain_seed(seed: u64, chain: usize) -> u32 {
    scramble(stream(seed, 0, Purpose::Program).next_u32().wrapping_add(chain as u32))
}

/// A bijection on the numbers below 2^31, so that chains' seeds differ and are not near each other.
fn scramble(number: u32) -> u32 {
    const MASK: u32 = (1 << 31) - 1;
    [0x2c1b_3c6d, 0x297a_2d39, 0x45d9_f3b5]
        .into_iter()
        .fold(number & MASK, |x, odd| (x ^ x >> 15).wrapping_mul(odd) & MASK)
}

/// How many of a chain's first values are kept for the report, which cannot run the program again.
fn opening_len(chain: usize) -> usize {
    match chain {
        ..4 => 1 << 17,
        4..64 => 1 << 13,
        _ => 0,
    }
}

/// One chain's rows so far.
struct Arriving {
    recorder: Recorder,
    opening: Vec<f64>,
    opening_len: usize,
    kept: Vec<f64>,
}

impl Arriving {
    fn new(recording: &Recording, chain: usize) -> Self {
        let (recorder, opening_len) = (Recorder::new(recording, chain, 1), opening_len(chain));
        Self { recorder, opening: Vec::new(), opening_len, kept: Vec::new() }
    }

    /// Applies the burn-in and thinning to the row after a sweep, counted from 1.
    fn take(&mut self, schedule: &Schedule, share: &mut Share, sweep: usize, values: &[f64]) {
        if self.opening.len() < self.opening_len {
            self.opening.extend(values);
        }
        if sweep > schedule.burn_in && (sweep - schedule.burn_in).is_multiple_of(schedule.thin) {
            self.kept.extend(values);
            let is_full = self.kept.len() >= (BLOCK / share.chains.len()).max(8 * values.len());
            if is_full || sweep == schedule.sweeps(share.recording.layout.draws) {
                self.recorder.record(share, &self.kept);
                self.kept.clear();
            }
        }
    }
}

impl Schedule<'_> {
    /// Records every sweep of every chain, given by chain, then sweep, then variable.
    pub fn record_rows(&self, rows: &[f64], recording: Recording) -> Recorded {
        let (variables, chains) = (recording.names.len(), recording.layout.chains);
        let (mut sink, length) = (Sink::new(recording), rows.len() / chains);
        let record = |(mut share, rows): (Share, &[f64])| {
            checkpoint();
            let mut chain = Arriving::new(share.recording, share.chains.start);
            (1..)
                .zip(rows.chunks_exact(variables))
                .for_each(|(sweep, row)| chain.take(self, &mut share, sweep, row));
            Some(chain.opening).filter(|rows| !rows.is_empty())
        };
        let shares = sink.shares(1).into_par_iter().zip(rows.par_chunks(length));
        let openings = shares.with_min_len(chains / 256).filter_map(record).collect();
        Recorded { openings, ..sink.finish(Vec::new()) }
    }
}

/// Records a program's rows, and returns the chains' openings. An error continues the sentence "the sampler ...".
fn read_draws(
    process: &mut Process,
    schedule: &Schedule,
    share: &mut Share,
) -> Result<Vec<Vec<f64>>, String> {
    let (recording, chains) = (share.recording, share.chains.clone());
    let mut arrived = Vec::from_iter(chains.clone().map(|chain| Arriving::new(recording, chain)));
    let (sweeps, mut reporter) = (schedule.sweeps(recording.layout.draws), Reporter::new(schedule.progress));
    let expected = Expected { names: Some(&recording.names), chains, sweeps, has_start: false };
    read_rows(process, &expected, |place, sweep, values| {
        arrived[place].take(schedule, share, sweep, values);
        reporter.add(1);
    })?;
    Ok(arrived.into_iter().map(|chain| chain.opening).filter(|rows| !rows.is_empty()).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn seeds_are_distinct_and_fit_in_31_bits() {
        let seeds: std::collections::HashSet<u32> =
            (0..300_000).map(|chain| super::scramble((u32::MAX - 1000).wrapping_add(chain))).collect();
        assert_eq!(seeds.len(), 300_000);
        assert!(seeds.iter().all(|&seed| seed < 1 << 31));
    }
}
