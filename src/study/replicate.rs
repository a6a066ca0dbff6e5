//! What is kept of one replicate, and its bytes.

use super::cell::Cell;
use crate::diagnostics::Summary;
use crate::draws::Draws;
use crate::error::Result;
use crate::experiment::{DrawSource, Experiment, Run};
use crate::verdict::Status;

const STATUSES: [Option<Status>; 4] =
    [Some(Status::Pass), Some(Status::Fail), Some(Status::Inconclusive), None];

/// A column's title, and its value.
pub(super) type Field<T> = (&'static str, fn(&T) -> Option<f64>);

/// Columns that are called as some fields are, after a prefix.
macro_rules! fields {
    ($prefix:literal: $($field:ident)*) => { [$((concat!($prefix, stringify!($field)), |it| it.$field)),*] };
}
pub(super) use fields;

/// The fields of a [`Summary`] that a study uses.
pub(super) const STATISTICS: [Field<Summary>; 14] = fields!("": mean sd q5 median q95
    rhat rhat_basic rhat_nested rhat_nested_threshold ess_bulk ess_tail ess_mean mcse_mean mcse_sd);

/// Their values for one variable. NaN is undefined.
pub(super) type Statistics = [f64; STATISTICS.len()];

/// One replicate.
pub(super) struct Replicate {
    pub digest: u128,
    pub burn_in: u64,
    /// The checkpoints, and then the whole run.
    pub stages: Vec<Stage>,
}

/// A replicate up to some number of draws.
pub(super) struct Stage {
    /// The verdict, if there is an exact posterior.
    pub status: Option<Status>,
    pub sampling_seconds: f64,
    pub diagnostics_seconds: f64,
    pub variables: Vec<Statistics>,
}

impl Stage {
    fn new(run: &Run, sampling_seconds: f64) -> Self {
        let statistics = |summary| STATISTICS.map(|(_, value)| value(summary).unwrap_or(f64::NAN));
        Self {
            status: run.record.verdict.as_ref().map(|verdict| verdict.status),
            sampling_seconds,
            diagnostics_seconds: run.record.timing.diagnostics_seconds,
            variables: run.record.variables.iter().map(|variable| statistics(&variable.summary)).collect(),
        }
    }
}

impl Replicate {
    /// Samples once, and diagnoses the first draws of each chain for each checkpoint.
    pub fn run(experiment: &Experiment, source: &DrawSource, stages: &[usize]) -> Result<Self> {
        let run = experiment.run_with(source)?;
        let (record, thin) = (&run.record, experiment.settings().run.thin);
        let seconds = record.timing.sampling_seconds.unwrap_or(f64::NAN);
        let sweeps = |draws: usize| (record.burn_in + draws * thin) as f64;
        let mut taken = Vec::with_capacity(stages.len());
        for (&first, draws) in stages[..stages.len() - 1].iter().zip(run.draws.iter().cycle()) {
            let early = experiment.judge(beginning(draws, first)?)?;
            taken.push(Stage::new(&early, seconds * sweeps(first) / sweeps(record.draws)));
        }
        taken.push(Stage::new(&run, seconds));
        let digest = u128::from_str_radix(&record.digest, 16).expect("a digest is 32 hexadecimal digits");
        Ok(Self { digest, burn_in: record.burn_in as u64, stages: taken })
    }

    /// The bytes of each replicate of a cell.
    pub fn size(cell: &Cell) -> usize {
        8 * (3 + cell.stages.len() * (3 + cell.variables * STATISTICS.len()))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let mut put = |word: u64| out.extend(word.to_le_bytes());
        [(self.digest >> 64) as u64, self.digest as u64, self.burn_in].into_iter().for_each(&mut put);
        for stage in &self.stages {
            put(STATUSES.iter().take_while(|status| **status != stage.status).count() as u64);
            let seconds = [stage.sampling_seconds, stage.diagnostics_seconds];
            let numbers = seconds.into_iter().chain(stage.variables.iter().flatten().copied());
            numbers.map(f64::to_bits).for_each(&mut put);
        }
    }

    /// Reads [`Replicate::size`] bytes.
    pub fn read(bytes: &[u8], cell: &Cell) -> Self {
        let mut words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let mut next = || words.next().unwrap_or_default();
        let (digest, burn_in) = (u128::from(next()) << 64 | u128::from(next()), next());
        let stage = |_| Stage {
            status: STATUSES[next() as usize % STATUSES.len()],
            sampling_seconds: f64::from_bits(next()),
            diagnostics_seconds: f64::from_bits(next()),
            variables: (0..cell.variables).map(|_| STATISTICS.map(|_| f64::from_bits(next()))).collect(),
        };
        Self { digest, burn_in, stages: cell.stages.iter().map(stage).collect() }
    }

    pub fn seconds(&self) -> f64 {
        let diagnostics: f64 = self.stages.iter().map(|stage| stage.diagnostics_seconds).sum();
        // Draws that were already made have a NaN.
        diagnostics + self.whole().sampling_seconds.max(0.0)
    }

    /// The stage of all the draws.
    pub fn whole(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    /// Whether all but the timings is the same.
    pub fn matches(&self, other: &Self) -> bool {
        let bits = |stage: &Stage| -> (_, Vec<u64>) {
            (stage.status, stage.variables.iter().flatten().map(|x| x.to_bits()).collect())
        };
        self.digest == other.digest && self.stages.iter().map(bits).eq(other.stages.iter().map(bits))
    }
}

/// The first draws of each chain.
fn beginning(draws: &Draws, first: usize) -> Result<Draws> {
    let places = Vec::from_iter((0..draws.chains()).flat_map(|k| (k * draws.draws()..).take(first)));
    let early = draws.select(&places, draws.chains()).in_ensembles(draws.ensemble())?;
    match draws.weights() {
        Some(weights) => early.with_log_weights(places.iter().map(|&at| libm::log(weights[at])).collect()),
        None => Ok(early),
    }
}
