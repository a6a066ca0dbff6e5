//! Adding replicates until the answer is known, and recording it.

use std::ops::Range;
use std::time::Instant;

use super::look::{Look, Part};
use super::{Check, paired, refit, screen};
use crate::diagnostics::Summary;
use crate::draws::Draws;
use crate::driver::{Progress, digest};
use crate::error::{Error, Result};
use crate::experiment::Run;
use crate::record::{Basis, Checked, FORMAT, Kind, Provenance, Record, Source, Timing, Variable};
use crate::system::memory;
use crate::system::workers::Simd;
use crate::text::count;
use crate::verdict::{Cause, Status, Verdict};

/// The replicates of the first stage.
const FIRST: usize = 32;

/// The most replicates of sweeps, and of fits.
const MOST: [usize; 2] = [1 << 20, 1 << 15];

/// The replicates of sweeps and of fits after which a variable that has not moved is given up.
const PATIENCE: [usize; 2] = [1 << 14, 1 << 10];

/// No stage is added that would hold more values than this.
const MOST_VALUES: usize = 1 << 26;

/// How many times the replicates may grow, once a sweep is rejected, to find the update at fault.
const SEARCH: usize = 8;

/// Replicates to make: some of the whole sweep, and as many of each update.
pub(super) struct Order<'a> {
    pub replicates: Range<usize>,
    pub sweeps: usize,
    pub updates: &'a [String],
    pub seed: u64,
    /// The variables of the earlier replicates.
    pub names: Option<&'a [String]>,
    pub progress: &'a Progress,
}

impl Order<'_> {
    pub fn parts(&self) -> usize {
        1 + self.updates.len()
    }

    /// The update that a part is of, unless it is of the whole sweep.
    pub fn update(&self, part: usize) -> Option<&String> {
        self.updates.get(part.checked_sub(1)?)
    }

    /// A number that no other replicate of any part has.
    pub fn chain(&self, replicate: usize, part: usize) -> usize {
        replicate * self.parts() + part
    }
}

/// How replicates of sweeps are made, unless the user says. Fits pay for each look, so they always double.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    sweeps: usize,
    /// Each stage adds one replicate for every so many.
    per_new: usize,
}

impl Growth {
    /// The fewest sweeps to find a fault.
    pub const CLOSURES: Self = Self { sweeps: 2, per_new: 4 };
    /// A program is slow to start, and to begin a replicate.
    pub const PROGRAM: Self = Self { sweeps: 4, per_new: 1 };
}

/// A verdict, and what it rests on.
pub(super) struct JudgedStage {
    parts: Vec<Part>,
    look: Look,
    verdict: Verdict,
    /// The time for making the replicates, if they were made here, and for testing them.
    seconds: (Option<f64>, f64),
}

impl Check {
    /// Makes replicates and judges them: as many as were asked for, or else in stages.
    pub(super) fn in_stages(
        &self,
        pace: Growth,
        make: impl Fn(&Order) -> Result<Vec<Draws>>,
    ) -> Result<JudgedStage> {
        let (kind, sweeps) =
            (usize::from(self.refit), self.sweeps.unwrap_or(if self.refit { 100 } else { pace.sweeps }));
        let (mut parts, mut making, mut testing) = (Vec::new(), 0.0, 0.0);
        let mut grow = |parts: &mut Vec<Part>, total: usize| {
            let began = Instant::now();
            let (made, names) = parts.first().map(|part| (part.draws.chains(), part.draws.names())).unzip();
            let (replicates, updates) = (made.unwrap_or(0)..total, &self.updates);
            let order =
                Order { replicates, sweeps, updates, seed: self.seed, names, progress: &self.progress };
            let rows = total as f64 * order.parts() as f64 * (sweeps as f64 + 1.0);
            memory::check(24.0 * rows * names.map_or(1, <[_]>::len) as f64).map_err(|cause| {
                Error::Input(format!("a check of {} replicates {cause}", count(total as f64)))
            })?;
            self.progress.start((order.replicates.len() * order.parts() * sweeps) as u64);
            let part = |(k, draws): (usize, Draws)| Part {
                update: order.update(k).cloned(),
                draws: parts.get(k).map_or(draws.clone(), |earlier| joined(&earlier.draws, &draws)),
            };
            *parts = make(&order)?.into_iter().enumerate().map(part).collect();
            making += began.elapsed().as_secs_f64();
            Ok::<_, Error>(making)
        };

        // A small first stage shows a broken program, and the number of variables, at once.
        let (mut total, mut rejected_at) = (self.replicates.unwrap_or(FIRST), None);
        if total > 32 * FIRST {
            grow(&mut parts, FIRST)?;
        }
        let looks = if self.replicates.is_some() { 1 } else { 1 + (MOST[1] / FIRST).ilog2() as usize };
        loop {
            let making = grow(&mut parts, total)?;
            let mut judged = self.judge(parts.clone(), looks)?;
            testing += judged.seconds.1;
            let next = (total + total / if self.refit { 1 } else { pace.per_new }).min(MOST[kind]);
            let size = parts.len() * (sweeps + 1) * parts[0].draws.names().len();
            let has_room = total < next && next * size <= MOST_VALUES;
            let is_open = match (judged.verdict.status, judged.verdict.cause) {
                (Status::Pass, _) => false,
                (Status::Fail, _) => {
                    judged.look.lacks_culprit && total < SEARCH * *rejected_at.get_or_insert(total)
                }
                (_, Some(Cause::TooShort)) => true,
                _ => total < PATIENCE[kind],
            };
            if !(is_open && has_room && self.replicates.is_none()) {
                judged.seconds = (Some(making), testing);
                return Ok(judged);
            }
            total = next;
        }
    }

    /// For fits, this is one of at most so many looks.
    pub(super) fn judge(&self, parts: Vec<Part>, looks: usize) -> Result<JudgedStage> {
        let (began, draws) = (Instant::now(), &parts[0].draws);
        let faults = screen::faults(&parts)?;
        let mut look = match self.refit {
            _ if !faults.is_empty() => Look::default(),
            true => refit::look(&parts[0], self.alpha / looks as f64, self.seed),
            false => paired::look(&parts, self.alpha),
        };
        look.findings.extend(faults);
        if !self.refit || draws.draws() > 2 {
            look.obstacles.splice(..0, screen::standstills(&parts, usize::from(self.refit)));
        }
        if draws.chains() < 30 && draws.draws() > 30 {
            look.notes.push(
                "Each chain counts as one replicate, and its first draw as the truth behind its data.".into(),
            );
        }
        let verdict = look.conclude(self.strictness(), draws.chains(), draws.names().len());
        Ok(JudgedStage { parts, look, verdict, seconds: (None, began.elapsed().as_secs_f64()) })
    }

    pub(super) fn record(&self, judged: JudgedStage, name: &str, source: Source) -> Run {
        let JudgedStage { parts, look, verdict, seconds: (making, testing) } = judged;
        let draws = parts[0].draws.clone();
        let variable = |name: &String| Variable {
            reference: None,
            summary: Summary { name: name.clone(), ..Summary::default() },
            realised_ess: None,
            exact: None,
        };
        let sweeps = draws.draws() - 1;
        let record = Record {
            reference: None,
            format: FORMAT,
            kind: Kind::Check,
            name: name.to_owned(),
            source,
            columns: None,
            chains: draws.chains(),
            draws: draws.draws(),
            ensemble: None,
            weights: None,
            burn_in: 0,
            burn_in_basis: Basis::Given,
            digest: digest(&draws),
            exact: None,
            variables: draws.names().iter().map(variable).collect(),
            multivariate: None,
            effort: Vec::new(),
            trajectories: None,
            check: Some(Checked {
                refit: self.refit,
                sweeps,
                seed: self.seed,
                staged: making.is_some() && self.replicates.is_none(),
                updates: self.updates.clone(),
                effects: look.effects,
                band: look.band,
            }),
            verdict: Some(verdict),
            warnings: Vec::new(),
            notes: look.notes,
            timing: Timing {
                threads: rayon::current_num_threads(),
                simd: Simd::current(),
                sampling_seconds: making,
                diagnostics_seconds: testing,
                sweeps_per_second: making
                    .map(|seconds| (draws.chains() * parts.len() * sweeps) as f64 / seconds),
            },
            config: None,
            provenance: Provenance::here(Default::default()),
        };
        Run { record, draws: Some(draws), judged: None }
    }
}

/// The replicates of one and then of the other.
fn joined(first: &Draws, second: &Draws) -> Draws {
    let columns = (0..first.names().len()).flat_map(|i| [first.variable(i), second.variable(i)]);
    Draws::new(first.names().to_vec(), first.chains() + second.chains(), Vec::from_iter(columns).concat())
        .expect("both have the same variables and sweeps")
}
