//! What is kept of one replicate, and its bytes.

use super::cell::{Cell, Maker};
use crate::diagnostics::Summary;
use crate::draws::Draws;
use crate::error::Result;
use crate::experiment::{Experiment, Run};
use crate::verdict::Status;

const STATUSES: [Status; 3] = [Status::Pass, Status::Fail, Status::Inconclusive];

/// Declares [`Estimates`], so that its fields, their titles and their order are written once.
macro_rules! estimates {
    ($($field:ident),+) => {
        /// The fields of a [`Summary`] that a study uses. NaN is undefined.
        #[derive(Clone, Copy)]
        pub(super) struct Estimates {
            $(pub $field: f64),+
        }

        impl Estimates {
            pub const TITLES: &[&str] = &[$(stringify!($field)),+];

            fn new(summary: &Summary) -> Self {
                Self { $($field: summary.$field.unwrap_or(f64::NAN)),+ }
            }

            fn read(mut next: impl FnMut() -> f64) -> Self {
                Self { $($field: next()),+ }
            }

            pub fn values(&self) -> [f64; Self::TITLES.len()] {
                [$(self.$field),+]
            }
        }
    };
}

estimates!(
    mean,
    sd,
    q5,
    median,
    q95,
    rhat,
    rhat_basic,
    rhat_nested,
    rhat_nested_threshold,
    ess_bulk,
    ess_tail,
    ess_mean,
    mcse_mean,
    mcse_sd
);

/// One replicate.
pub(super) struct Entry {
    pub digest: u128,
    pub burn_in: u64,
    /// The checkpoints, and then the whole run.
    pub stages: Vec<Stage>,
}

/// A replicate up to some number of draws.
pub(super) struct Stage {
    pub status: Status,
    pub sampling_seconds: f64,
    pub diagnostics_seconds: f64,
    pub variables: Vec<Estimates>,
}

impl Stage {
    fn new(run: &Run, sampling_seconds: f64) -> Self {
        Self {
            status: run.verdict().status,
            sampling_seconds,
            diagnostics_seconds: run.record.timing.diagnostics_seconds,
            variables: run
                .record
                .variables
                .iter()
                .map(|variable| Estimates::new(&variable.summary))
                .collect(),
        }
    }
}

impl Entry {
    /// Samples once, and diagnoses the first draws of each chain for each checkpoint.
    pub fn run(replicate: &Experiment, stages: &[usize], maker: &Maker) -> Result<Self> {
        let run = maker.run(replicate)?;
        let (record, thin) = (&run.record, replicate.settings().run.thin);
        let seconds = record.timing.sampling_seconds.unwrap_or(f64::NAN);
        let sweeps = |draws: usize| (record.burn_in + draws * thin) as f64;
        let mut taken = Vec::with_capacity(stages.len());
        for (&first, draws) in stages[..stages.len() - 1].iter().zip(run.draws.iter().cycle()) {
            let early = replicate.judge(beginning(draws, first)?)?;
            taken.push(Stage::new(&early, seconds * sweeps(first) / sweeps(record.draws)));
        }
        taken.push(Stage::new(&run, seconds));
        let digest = u128::from_str_radix(&record.digest, 16).expect("a digest is 32 hexadecimal digits");
        Ok(Self { digest, burn_in: record.burn_in as u64, stages: taken })
    }

    /// The bytes of each entry of a cell.
    pub fn size(cell: &Cell) -> usize {
        8 * (3 + cell.stages.len() * (3 + cell.variables * Estimates::TITLES.len()))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let mut put = |word: u64| out.extend(word.to_le_bytes());
        [(self.digest >> 64) as u64, self.digest as u64, self.burn_in].into_iter().for_each(&mut put);
        for stage in &self.stages {
            put(STATUSES.iter().take_while(|status| **status != stage.status).count() as u64);
            let seconds = [stage.sampling_seconds, stage.diagnostics_seconds];
            let numbers = seconds.into_iter().chain(stage.variables.iter().flat_map(Estimates::values));
            numbers.map(f64::to_bits).for_each(&mut put);
        }
    }

    /// Reads [`Entry::size`] bytes.
    pub fn read(bytes: &[u8], cell: &Cell) -> Self {
        let mut words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let mut next = || words.next().unwrap_or_default();
        let (digest, burn_in) = (u128::from(next()) << 64 | u128::from(next()), next());
        let stage = |_| Stage {
            status: STATUSES[next() as usize % STATUSES.len()],
            sampling_seconds: f64::from_bits(next()),
            diagnostics_seconds: f64::from_bits(next()),
            variables: (0..cell.variables).map(|_| Estimates::read(|| f64::from_bits(next()))).collect(),
        };
        Self { digest, burn_in, stages: cell.stages.iter().map(stage).collect() }
    }

    pub fn seconds(&self) -> f64 {
        let diagnostics: f64 = self.stages.iter().map(|stage| stage.diagnostics_seconds).sum();
        diagnostics + self.whole().sampling_seconds
    }

    /// The stage of all the draws.
    pub fn whole(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    /// Whether all but the timings is the same.
    pub fn matches(&self, other: &Self) -> bool {
        let bits = |stage: &Stage| -> (Status, Vec<u64>) {
            (stage.status, stage.variables.iter().flat_map(Estimates::values).map(f64::to_bits).collect())
        };
        self.digest == other.digest && self.stages.iter().map(bits).eq(other.stages.iter().map(bits))
    }
}

/// The first draws of each chain.
fn beginning(draws: &Draws, first: usize) -> Result<Draws> {
    let series = (0..draws.names().len()).flat_map(|variable| draws.variable(variable).chunks(draws.draws()));
    let values = series.map(|chain| &chain[..first]).collect::<Vec<_>>().concat();
    Draws::new(draws.names().to_vec(), draws.chains(), values)
}
