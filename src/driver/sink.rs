//! Where kept draws go: into sums, a digest, and whichever subsets are wanted.

use std::ops::Range;

use super::accumulator::Accumulator;
use super::digest;
use crate::conditional::Effort;
use crate::diagnostics::{Layout, Running};
use crate::draws::Draws;
use crate::random::mix;

/// One draw from each stretch of `stride`, in the first chains: `draws` of them from each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Subsample {
    pub chains: usize,
    pub draws: usize,
    pub stride: usize,
}

impl Subsample {
    /// How many of the last picks are of the same draws in every chain, so that chains can be compared.
    pub fn abreast(&self) -> usize {
        if self.stride == 1 { self.draws } else { (self.draws / 2).clamp(2, 256).min(self.draws) }
    }

    /// The draw that is picked from stretch `k` of a chain of `length`. It is scrambled, so that it cannot
    /// fall in step with anything that a sampler does.
    fn place(&self, chain: usize, k: usize, length: usize) -> usize {
        let (start, salt) = (k * self.stride, if k + self.abreast() >= self.draws { 0 } else { chain + 1 });
        let word = mix(mix(salt as u64 + 1) ^ k as u64);
        start + ((u128::from(word) * self.stride.min(length - start) as u128) >> 64) as usize
    }
}

/// What to keep of a run's draws.
pub(crate) struct Recording {
    pub names: Vec<String>,
    /// A typical value of each variable, about which its sums are taken.
    pub centre: Vec<f64>,
    pub layout: Layout,
    /// The stored draws, the verdict's subset, and the transition test's window. Any may be empty, and the
    /// stored draws stand for an empty subset.
    pub subsamples: [Subsample; 3],
}

impl Recording {
    /// The sums of so many chains and draws and, if they are to be stored, the draws; nothing for a verdict.
    pub fn plain(names: &[String], centre: Vec<f64>, (chains, draws): (usize, usize), store: bool) -> Self {
        let stored = Subsample { chains: if store { chains } else { 0 }, draws, stride: 1 };
        let subsamples = [stored, Subsample::default(), Subsample::default()];
        Self { names: names.to_vec(), centre, layout: Layout::new(chains, draws, 0, 1), subsamples }
    }

    /// The memory that this takes.
    pub fn bytes(&self) -> f64 {
        let picked: f64 =
            self.subsamples.iter().map(|subsample| subsample.chains as f64 * subsample.draws as f64).sum();
        let cells = self.layout.chains as f64 * (self.layout.cell_len() + 1) as f64;
        8.0 * self.names.len() as f64 * (picked + cells)
    }
}

/// What was kept.
pub(crate) struct Recorded {
    pub running: Running,
    pub stored: Option<Draws>,
    pub subset: Option<Draws>,
    /// How many draws each of the subset stands for.
    pub stride: usize,
    pub window: Option<Draws>,
    /// A checksum of every kept draw.
    pub digest: String,
    pub effort: Vec<Effort>,
    /// The opening rows of an outside program's first chains, burn-in included.
    pub openings: Vec<Vec<f64>>,
}

pub(super) struct Sink {
    recording: Recording,
    picked: [Vec<f64>; 3],
    cells: Vec<f64>,
    checksums: Vec<u64>,
}

/// The part of a sink that belongs to some consecutive chains.
pub(super) struct Share<'a> {
    pub recording: &'a Recording,
    pub chains: Range<usize>,
    /// For each pick and variable, the draws of these chains.
    picked: [Vec<&'a mut [f64]>; 3],
    cells: &'a mut [f64],
    checksums: &'a mut [u64],
}

impl Sink {
    pub fn new(recording: Recording) -> Self {
        let (variables, chains) = (recording.names.len(), recording.layout.chains);
        Self {
            picked: recording
                .subsamples
                .map(|subsample| vec![0.0; variables * subsample.chains * subsample.draws]),
            cells: vec![0.0; chains * variables * recording.layout.cell_len()],
            checksums: vec![0; chains],
            recording,
        }
    }

    /// Divides the sink into shares of `size` chains.
    pub fn shares(&mut self, size: usize) -> Vec<Share<'_>> {
        let recording = &self.recording;
        let cells = self.cells.chunks_mut(size * recording.names.len() * recording.layout.cell_len());
        let mut shares: Vec<_> = (cells.zip(self.checksums.chunks_mut(size)).enumerate())
            .map(|(index, (cells, checksums))| {
                let chains = index * size..index * size + checksums.len();
                Share { recording, chains, picked: Default::default(), cells, checksums }
            })
            .collect();
        for (p, (values, subsample)) in self.picked.iter_mut().zip(recording.subsamples).enumerate() {
            for variable in values.chunks_mut((subsample.chains * subsample.draws).max(1)) {
                for (share, part) in shares.iter_mut().zip(variable.chunks_mut(size * subsample.draws)) {
                    share.picked[p].push(part);
                }
            }
        }
        shares
    }

    pub fn finish(self, effort: Vec<Effort>) -> Recorded {
        let Recording { names, centre, layout, subsamples } = self.recording;
        let mut chains = subsamples.iter().map(|subsample| subsample.chains);
        let [stored, subset, window] =
            self.picked.map(|values| Draws::new(names.clone(), chains.next()?, values).ok());
        Recorded {
            subset: subset.or_else(|| stored.clone()),
            stride: subsamples[1].stride.max(1),
            stored,
            window,
            digest: digest::of_chains(&self.checksums, layout.draws, names.len()),
            running: Running::new(layout, centre, self.cells),
            effort,
            openings: Vec::new(),
        }
    }
}

/// Takes the draws of one group of chains, block by block. Lanes beyond its share's end are ignored.
pub(super) struct Recorder {
    first: usize,
    lanes: usize,
    accumulator: Accumulator,
    seen: usize,
    segment: usize,
}

impl Recorder {
    pub fn new(recording: &Recording, first: usize, lanes: usize) -> Self {
        let accumulator = Accumulator::new(&recording.centre, lanes, &recording.layout);
        Self { first, lanes, accumulator, seen: 0, segment: 0 }
    }

    /// Takes the next draws, ordered by draw, then variable, then lane.
    pub fn record(&mut self, share: &mut Share, mut rows: &[f64]) {
        let (layout, width) = (&share.recording.layout, share.recording.names.len() * self.lanes);
        self.pick(share, rows, width);
        for (lag, row) in (self.seen + 1..=layout.lags).zip(rows.chunks_exact(width)) {
            self.for_each_cell(share, |accumulator, column, cell, _| {
                cell[layout.lag(lag) + 1] = accumulator.centred(column, row[column])
            });
        }
        while !rows.is_empty() {
            let (segment, end) = (self.segment, layout.ends[self.segment]);
            let count = (end - self.seen).min(rows.len() / width);
            self.accumulator.add(&rows[..count * width]);
            rows = &rows[count * width..];
            self.seen += count;
            if self.seen == end {
                self.for_each_cell(share, |accumulator, column, cell, _| {
                    accumulator.end_segment(column, segment, cell)
                });
                self.segment += 1;
            }
        }
        if self.seen == layout.draws {
            self.for_each_cell(share, |accumulator, column, cell, checksum| {
                *checksum = digest::add_variable(*checksum, accumulator.end_chain(column, layout, cell));
            });
        }
    }

    fn pick(&self, share: &mut Share, rows: &[f64], width: usize) {
        let (block, before) = (self.seen..self.seen + rows.len() / width, self.first - share.chains.start);
        for (subsample, variables) in share.recording.subsamples.iter().zip(&mut share.picked) {
            let Subsample { chains, draws, stride } = *subsample;
            for lane in 0..self.lanes.min(chains.min(share.chains.end).saturating_sub(self.first)) {
                let stretches = block.start / stride..block.end.div_ceil(stride).min(draws);
                let start = (before + lane) * draws;
                if stride == 1 && !stretches.is_empty() {
                    for (variable, values) in variables.iter_mut().enumerate() {
                        let column = &rows[lane + variable * self.lanes..];
                        for (k, value) in values[start..][stretches.clone()].iter_mut().enumerate() {
                            *value = column[k * width];
                        }
                    }
                    continue;
                }
                for k in stretches {
                    let draw = subsample.place(self.first + lane, k, share.recording.layout.draws);
                    if block.contains(&draw) {
                        let picked = rows[(draw - block.start) * width + lane..].iter().step_by(self.lanes);
                        variables.iter_mut().zip(picked).for_each(|(values, x)| values[start + k] = *x);
                    }
                }
            }
        }
    }

    /// Visits each chain's variables in order, with their column, cell and the chain's checksum.
    fn for_each_cell(
        &mut self,
        share: &mut Share,
        mut visit: impl FnMut(&mut Accumulator, usize, &mut [f64], &mut u64),
    ) {
        let (len, before) = (share.recording.layout.cell_len(), self.first - share.chains.start);
        let per_chain = len * share.recording.names.len();
        let chains =
            share.cells[before * per_chain..].chunks_exact_mut(per_chain).zip(&mut share.checksums[before..]);
        for (lane, (cells, checksum)) in chains.take(self.lanes).enumerate() {
            for (variable, cell) in cells.chunks_exact_mut(len).enumerate() {
                visit(&mut self.accumulator, variable * self.lanes + lane, cell, checksum);
            }
        }
    }
}
