//! How much of a config one repeat runs.

use serde::{Deserialize, Serialize};

/// The seconds of one slice: short enough that some slices have a busy machine to themselves.
pub(super) const SLICE: f64 = 0.002;

/// The most slices in a repeat.
pub(super) const SLICES: usize = 8;

/// The seconds that a repeat spends on realising an ESS.
const REALISING: f64 = 0.03;

/// The autocorrelation times in a batch that stands for a whole chain. Its ESS is then 0.5% too high.
const BATCH: f64 = 100.0;

/// The chains that fill one thread's SIMD lanes.
const LANES: usize = 32;

/// The most chains that a repeat gives to a program, or adds up to in order to realise an ESS.
const MAX_CHAINS: usize = 4096;

/// The size of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Size {
    pub chains: usize,
    pub burn_in: usize,
    pub draws: usize,
    pub thin: usize,
}

impl Size {
    fn per_chain(self) -> f64 {
        self.burn_in as f64 + self.draws as f64 * self.thin as f64
    }

    pub fn sweeps(self) -> f64 {
        self.chains as f64 * self.per_chain()
    }

    pub fn kept(self) -> f64 {
        self.chains as f64 * self.draws as f64
    }

    /// With as many draws as make about so many sweeps, after the same burn-in.
    pub fn with_draws_for(self, sweeps: f64) -> Self {
        let draws = (sweeps / self.chains as f64 - self.burn_in as f64) / self.thin as f64;
        Self { draws: (draws as usize).max(1), ..self }
    }

    /// With fewer chains, down to `fewest`, if there are more than so many sweeps.
    pub fn with_chains_for(self, sweeps: f64, fewest: usize) -> Self {
        Self {
            chains: self.chains.min(((sweeps / self.per_chain()) as usize / fewest).max(1) * fewest),
            ..self
        }
    }

    /// About so many sweeps, with the same share of burn-in and enough chains to go at the same speed.
    pub fn scaled(self, sweeps: f64, is_program: bool) -> Self {
        // A program may move all its chains at once, and is then slower with fewer.
        let fewest = if is_program { MAX_CHAINS } else { LANES * rayon::current_num_threads() };
        let cut = self.with_chains_for(sweeps, fewest);
        let burn_in = (self.burn_in as f64 * sweeps / cut.sweeps()) as usize;
        let thin = self.thin.min((sweeps / cut.chains as f64) as usize).max(1);
        Self { burn_in, thin, ..cut }.with_draws_for(sweeps)
    }
}

/// A rough speed, by which runs are sized.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Pace {
    /// Sweeps per second, at best.
    pub best: f64,
    /// Sweeps per second, with whatever else the machine is doing.
    pub typical: f64,
    /// For a program, the seconds of sampling that stand out from its start-up.
    pub program_seconds: Option<f64>,
}

/// The work of one repeat.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Workload {
    /// What is timed.
    pub timed: Size,
    /// How often. The fastest counts.
    pub slices: usize,
    pub realising: Option<Realising>,
}

/// Chains whose errors show the ESS.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Realising {
    pub size: Size,
    pub variable: usize,
    /// The fewest draws in a batch.
    pub batch: usize,
}

impl Workload {
    /// Times a config of this size, and no more.
    pub fn timing(size: Size, pace: Pace) -> Self {
        if let Some(seconds) = pace.program_seconds {
            return Self { timed: size.scaled(seconds * pace.typical, true), slices: 1, realising: None };
        }
        // In very short chains, starting them would count for more than it does in the config.
        let long_enough = size.scaled(1.0, false).chains as f64 * size.per_chain().min(256.0);
        let seconds = (long_enough / pace.best).clamp(SLICE, 12.0 * SLICE);
        let slices = ((SLICES as f64 * SLICE / seconds) as usize).max(2);
        Self { timed: size.scaled(seconds * pace.best, false), slices, realising: None }
    }

    /// Also realises the ESS of a variable whose autocorrelation time is about `time`.
    pub fn realising(self, size: Size, pace: Pace, variable: usize, time: f64) -> Self {
        let sweeps = pace.program_seconds.unwrap_or(REALISING) * pace.typical;
        let batch = size.draws.min((BATCH * time.max(1.0)) as usize);
        let few = match pace.program_seconds {
            Some(_) => size.with_chains_for(0.0, MAX_CHAINS),
            None => size.with_chains_for(0.0, 8 * rayon::current_num_threads()),
        };
        let long = Size { draws: few.with_draws_for(sweeps).draws.clamp(batch, size.draws), ..few };
        let chains = ((sweeps / long.per_chain()) as usize).min(MAX_CHAINS).max(long.chains);
        let size = Size { chains, ..long };
        // A program is costly to start, so one run gives both its speed and its ESS.
        let timed = if pace.program_seconds.is_some() { size } else { self.timed };
        Self { timed, realising: Some(Realising { size, variable, batch }), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_takes_milliseconds_whatever_the_size_of_the_config() {
        let pace = Pace { best: 1e8, typical: 5e7, program_seconds: None };
        let sizes = [
            (1, 0, 1, 1),
            (64, 34, 10_000, 1),
            (100_000_000, 9, 5, 1),
            (4, 1 << 40, 9, 1),
            (8, 0, 9, 1 << 40),
        ];
        for (chains, burn_in, draws, thin) in sizes {
            let Workload { timed, .. } = Workload::timing(Size { chains, burn_in, draws, thin }, pace);
            assert!((SLICE / 2.0..=24.0 * SLICE).contains(&(timed.sweeps() / pace.best)), "{timed:?}");
        }
    }
}
