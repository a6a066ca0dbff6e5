//! Someone else's sampler: a program that reads a job as JSON and prints its draws as CSV.

use std::ffi::OsString;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::Rng;
use rayon::prelude::*;
use serde_json::json;

use super::progress::Reporter;
use super::sink::{Recorder, Share, Sink};
use super::{BLOCK, Recorded, Recording, Schedule};
use crate::error::{Error, Result};
use crate::random::{Purpose, stream};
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
        let (mut sink, failed) = (Sink::new(recording), AtomicBool::new(false));
        let shares = sink.shares(chains.div_ceil(rayon::current_num_threads()).next_multiple_of(ensemble));
        let outcome = |share| self.sample_share(schedule, share, &failed);
        let mut openings = Vec::new();
        for outcome in shares.into_par_iter().with_max_len(1).map(outcome).collect::<Vec<_>>() {
            match outcome {
                Ok(more) => openings.extend(more),
                Err(Some(error)) => return Err(error),
                // Only the first failure is reported, since it stops the other processes.
                Err(None) => {}
            }
        }
        Ok(Recorded { openings, ..sink.finish(Vec::new()) })
    }

    fn sample_share(
        &self,
        schedule: &Schedule,
        mut share: Share,
        failed: &AtomicBool,
    ) -> Result<Vec<Vec<f64>>, Option<Error>> {
        let is_first = || !failed.swap(true, Ordering::Relaxed);
        let complain =
            |text: String| Error::Program(format!("the sampler `{}` {text}", self.words().join(" ")));
        let mut command = Command::new(self.command.first().cloned().unwrap_or_default());
        command.args(self.command.iter().skip(1));
        let mut process = Process::start(command, job(schedule, &share), self.timeout, failed)
            .map_err(|error| is_first().then(|| complain(format!("cannot be started: {error}"))))?;

        let fault = match read_draws(&mut process, schedule, &mut share)
            .and_then(|openings| Ok((process.wait().map_err(|error| error.to_string())?, openings)))
        {
            Ok((status, openings)) if status.success() => return Ok(openings),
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
    let (names, offset) =
        (&share.recording.names, stream(schedule.starts.seed, 0, Purpose::Program).next_u32());
    let chain = |chain: usize| {
        let mut start = vec![0.0; names.len()];
        schedule.starts.fill(chain, &mut start);
        json!({ "id": chain + 1, "seed": scramble(offset.wrapping_add(chain as u32)), "start": start })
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
    kept: Vec<f64>,
    sweeps: usize,
    last_label: f64,
}

/// Applies the burn-in and thinning to a program's rows, and returns the chains' openings. An error
/// continues the sentence "the sampler ...".
fn read_draws(
    process: &mut Process,
    schedule: &Schedule,
    share: &mut Share,
) -> Result<Vec<Vec<f64>>, String> {
    let (recording, ids) = (share.recording, share.chains.start + 1..share.chains.end + 1);
    let (wanted, block) =
        (schedule.sweeps(recording.layout.draws), (BLOCK / ids.len()).max(8 * recording.names.len()));
    let mut reader = csv::ReaderBuilder::new()
        .comment(Some(b'#'))
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(process);
    let header = reader.byte_headers().map_err(|error| error.to_string())?.clone();
    let expected: Vec<&str> =
        ["chain", "draw"].into_iter().chain(recording.names.iter().map(String::as_str)).collect();
    let find = |name: &&str| {
        header.iter().position(|cell| cell.trim_ascii().eq_ignore_ascii_case(name.as_bytes())).ok_or_else(
            || match header.is_empty() {
                true => "printed nothing".to_owned(),
                false => format!(
                    "printed no column `{name}` in its header, which is `{}`; expected `{}`",
                    excerpt(&header),
                    excerpt(&expected.clone().into())
                ),
            },
        )
    };
    let columns = expected.iter().map(find).collect::<Result<Vec<_>, _>>()?;

    let arriving = |chain| Arriving {
        recorder: Recorder::new(recording, chain, 1),
        opening: Vec::new(),
        kept: Vec::new(),
        sweeps: 0,
        last_label: f64::NEG_INFINITY,
    };
    let mut chains: Vec<_> = share.chains.clone().map(arriving).collect();
    let (mut row, mut values, mut reporter) =
        (csv::ByteRecord::new(), vec![0.0; columns.len()], Reporter::new(schedule.progress));
    while reader.read_byte_record(&mut row).map_err(|error| error.to_string())? {
        let fault = |cause: String| {
            format!(
                "printed `{}` on line {}: {cause}",
                excerpt(&row),
                row.position().map_or(0, csv::Position::line)
            )
        };
        if row.len() != header.len() {
            return Err(fault(format!("{} values under a header of {}", row.len(), header.len())));
        }
        for ((value, &column), name) in values.iter_mut().zip(&columns).zip(&expected) {
            *value = match row[column].trim_ascii() {
                b"NA" | b"" => f64::NAN,
                cell => {
                    fast_float2::parse(cell).map_err(|_| fault(format!("its `{name}` is not a number")))?
                }
            };
        }
        let (id, label) = (values[0] as usize, values[1]);
        if !ids.contains(&id) || id as f64 != values[0] {
            return Err(fault(format!("it was given chains {} to {}", ids.start, ids.end - 1)));
        }
        let chain = &mut chains[id - ids.start];
        if chain.sweeps == wanted {
            return Err(fault(format!(
                "chain {id} already has its {wanted} rows, which do not count the start"
            )));
        }
        if label.is_nan() || label <= chain.last_label {
            return Err(fault(format!("the draws of chain {id} are not in rising order")));
        }
        (chain.sweeps, chain.last_label) = (chain.sweeps + 1, label);
        if chain.opening.len() < opening_len(id - 1) {
            chain.opening.extend(&values[2..]);
        }
        if chain.sweeps > schedule.burn_in && (chain.sweeps - schedule.burn_in).is_multiple_of(schedule.thin)
        {
            chain.kept.extend(&values[2..]);
            if chain.kept.len() >= block || chain.sweeps == wanted {
                chain.recorder.record(share, &chain.kept);
                chain.kept.clear();
            }
        }
        reader.get_mut().note_life();
        reporter.add(1);
    }
    match chains.iter().zip(ids).find(|(chain, _)| chain.sweeps < wanted) {
        Some((chain, id)) => Err(format!(
            "printed too few rows: {} for chain {id}, of the {wanted} that `sweeps` asks for",
            chain.sweeps
        )),
        None => Ok(chains.into_iter().map(|chain| chain.opening).filter(|rows| !rows.is_empty()).collect()),
    }
}

/// The start of a row, safe to print.
fn excerpt(row: &csv::ByteRecord) -> String {
    let cells: Vec<_> =
        row.iter().take(40).map(|cell| String::from_utf8_lossy(&cell[..cell.len().min(100)])).collect();
    cells.join(",").chars().take(100).flat_map(char::escape_debug).collect()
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
