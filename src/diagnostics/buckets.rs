//! Dividing keys into ordered buckets of about equal size, whatever their distribution.

/// Keys in a bucket: few enough to be sorted in cache.
const TARGET: usize = 8192;
pub(super) const MAX_BUCKETS: usize = 1024;
const SAMPLES_PER_BUCKET: usize = 8;
const CELLS: usize = 1 << 14;
/// Marks a cell that holds several boundaries.
const CROWDED: u16 = 1 << 15;

/// Boundaries from a sample, with a grid of equal cells that nearly always saves searching them.
pub(super) struct Buckets {
    /// The first key of each bucket but the first. One that is alone in its cell acts at the cell's end.
    boundaries: Vec<u64>,
    /// The bucket in which each cell starts, and whether the cell is crowded.
    cells: [u16; CELLS + 1],
    low: u64,
    shift: u32,
}

impl Buckets {
    /// Buckets for `count` keys below 2^63, of which `sample(n)` gives `n`.
    pub fn new(count: usize, sample: impl FnOnce(usize) -> Vec<u64>) -> Self {
        let mut sample = sample((count / TARGET).clamp(2, MAX_BUCKETS) * SAMPLES_PER_BUCKET);
        sample.sort_unstable();
        let mut boundaries: Vec<u64> = sample.into_iter().step_by(SAMPLES_PER_BUCKET).skip(1).collect();
        boundaries.dedup();
        // Zero is far from the other keys, so it must not stretch the grid.
        let low = boundaries.iter().copied().find(|&key| key > 0).unwrap_or(0);
        let shift = (u64::BITS - (boundaries[boundaries.len() - 1] - low).leading_zeros())
            .saturating_sub(CELLS.ilog2());
        let mut buckets = Self { boundaries, cells: [0; CELLS + 1], low, shift };
        for index in 0..buckets.boundaries.len() {
            buckets.cells[buckets.cell(buckets.boundaries[index]) as usize] += 1;
        }
        buckets.cells.iter_mut().fold(0, |first, cell| {
            first + std::mem::replace(cell, if *cell > 1 { first | CROWDED } else { first })
        });
        buckets
    }

    pub fn count(&self) -> usize {
        self.boundaries.len() + 1
    }

    /// The first step in finding a key's bucket, which vectorises.
    #[inline(always)]
    pub fn cell(&self, key: u64) -> u64 {
        (((key as i64 - self.low as i64).max(0) as u64 >> self.shift) as i64).min(CELLS as i64 - 1) as u64
    }

    /// The second step, which seldom needs the key again.
    #[inline(always)]
    pub fn of(&self, cell: u64, key: impl FnOnce() -> u64) -> u16 {
        let cell = cell as usize % CELLS;
        if self.cells[cell] & CROWDED == 0 {
            return self.cells[cell];
        }
        let ([first, last], key) = ([self.cells[cell] & !CROWDED, self.cells[cell + 1] & !CROWDED], key());
        first + self.boundaries[first.into()..last.into()].partition_point(|&boundary| boundary <= key) as u16
    }
}
