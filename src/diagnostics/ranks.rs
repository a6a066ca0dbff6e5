//! The ranks of the draws and of their distances from the median, both from one sort.
//!
//! Draws are sorted by distance. Going outwards, each is then the next rank up or the next rank down,
//! according to its side. A large variable is first dealt into buckets of distance, which are ranked
//! in parallel and in cache. Each slot of the one buffer holds a draw's bits until its ranks replace them.
//!
//! Ranking is the largest part of a summary. On one Zen 3 core this takes 5 ns a draw for 4,000 draws and 11 ns
//! for 400,000, where the standard unstable sort takes 20 and 28.

use std::hint::black_box;

use rayon::prelude::*;

use super::TASK;
use super::buckets::{Buckets, MAX_BUCKETS};
use super::counting::{in_batches, into_starts, post_increment};
use super::quantiles::sample;
use super::ranker::{Fold, Ranker, Ranks, Taken};
use crate::system::workers::vectorized;

/// The most draws whose doubled ranks fit 32 bits.
pub(super) const MAX_DRAWS: usize = (1 << 31) - 1;

/// The memory that ranking needs. Using it again spares the page faults, which cost as much as the sort.
#[derive(Default)]
pub(super) struct Workspace {
    slots: Vec<u64>,
    places: Vec<u16>,
    bucket: Vec<u64>,
    scratch: Vec<u64>,
}

/// Ranks the values, folded about a finite `centre`, and gives a slot for each.
///
/// They are cut into spans, and those into parts of at most [`TASK`]. While a part is in cache, `finish` gets
/// its packed [`Ranks`] and fills its slots. What it returns is returned too.
pub(super) fn by_parts<'a, T: Send>(
    values: &[f64],
    span: usize,
    centre: f64,
    Workspace { slots, places, bucket, scratch }: &'a mut Workspace,
    finish: impl Fn(&[u64], &mut [f64]) -> T + Sync,
) -> (&'a [f64], Vec<T>) {
    let fold = Fold(centre);
    if slots.len() != values.len() {
        (*slots, *places) = (vec![0; values.len()], vec![0; values.len()]);
    }
    if values.len() <= TASK {
        bytemuck::cast_slice(values).clone_into(bucket);
        let below = vectorized!(values.iter().filter(|&&value| value <= centre).count()) as u32;
        Ranker { slots: bucket, fold, taken: Taken { low: below, high: below } }.run(scratch);
        let finished = finish(bucket, bytemuck::cast_slice_mut(slots));
        return (bytemuck::cast_slice(slots), vec![finished]);
    }
    let mut blocks = Vec::new();
    for ((values, slots), places) in
        values.chunks(span).zip(slots.chunks_mut(span)).zip(places.chunks_mut(span))
    {
        let parts = values.chunks(TASK).zip(slots.chunks_mut(TASK)).zip(places.chunks_mut(TASK));
        blocks.extend(parts.map(|((values, slots), places)| Block {
            values: bytemuck::cast_slice(values),
            slots,
            places,
        }));
    }
    let buckets =
        Buckets::new(values.len(), |n| sample(values, n).map(|x| fold.distance(x.to_bits())).collect());
    in_buckets(&mut blocks, fold, &buckets);
    let undeal = |ranks: &mut Vec<u64>, Block { slots, places, .. }: Block| {
        // Memory is quicker to fetch in order, so each cache line is read once first.
        black_box(slots.iter().step_by(8).fold(0, |all, slot| all ^ slot));
        ranks.clear();
        ranks.extend(places.iter().map(|&place| slots[usize::from(place)]));
        finish(ranks, bytemuck::cast_slice_mut(slots))
    };
    let finished = blocks.into_par_iter().map_init(buffer, undeal).collect();
    (bytemuck::cast_slice(slots), finished)
}

/// Room for a block or a bucket. Buffers of one size take each other's memory, where growing ones would touch more.
fn buffer() -> Vec<u64> {
    Vec::with_capacity(TASK)
}

/// At most [`TASK`] draws, whose slots are in order of bucket.
struct Block<'a> {
    values: &'a [u64],
    slots: &'a mut [u64],
    /// The slot of each draw.
    places: &'a mut [u16],
}

fn in_buckets(blocks: &mut [Block], fold: Fold, buckets: &Buckets) {
    let sizes: Vec<_> = blocks.par_iter_mut().map(|block| vectorized!(block.deal(fold, buckets))).collect();

    // A bucket has a piece in every block.
    let mut pieces: Vec<Vec<&mut [u64]>> =
        (0..buckets.count()).map(|_| Vec::with_capacity(sizes.len())).collect();
    let mut sides = vec![[0, 0]; buckets.count()];
    for (mut block, sizes) in blocks.iter_mut().map(|block| &mut *block.slots).zip(&sizes) {
        for ((pieces, sides), &[below, above]) in pieces.iter_mut().zip(&mut sides).zip(sizes) {
            pieces.extend(block.split_off_mut(..usize::from(below + above)));
            *sides = [sides[0] + u32::from(below), sides[1] + u32::from(above)];
        }
    }
    let below = sides.iter().map(|[below, _]| below).sum();
    let mut taken = Taken { low: below, high: below };
    let mut advance = |&[below, above]: &[u32; 2]| {
        let next = Taken { low: taken.low - below, high: taken.high + above };
        std::mem::replace(&mut taken, next)
    };
    let starts: Vec<Taken> = sides.iter().map(&mut advance).collect();
    (pieces, starts, sides).into_par_iter().for_each_init(
        || (buffer(), buffer()),
        |(bucket, scratch), (mut pieces, taken, sides)| {
            if rank_one_distance(&mut pieces, fold, taken, sides).is_some() {
                return;
            }
            bucket.clear();
            pieces.iter().for_each(|piece| bucket.extend_from_slice(piece));
            Ranker { slots: bucket, fold, taken }.run(scratch);
            pieces.into_iter().fold(0, |start, piece| {
                piece.copy_from_slice(&bucket[start..][..piece.len()]);
                start + piece.len()
            });
        },
    );
}

/// Ranks a bucket in place if it holds one distance and one value on each side, as a discrete variable's
/// do. Such a bucket can be as large as the variable.
fn rank_one_distance(pieces: &mut [&mut [u64]], fold: Fold, mut taken: Taken, sides: [u32; 2]) -> Option<()> {
    let (distance, mut values) = (fold.distance(*pieces.iter().find_map(|piece| piece.first())?), [None; 2]);
    // Each piece has the draws below the centre first.
    let divide = |piece: &[u64]| piece.partition_point(|&slot| !fold.is_above(slot));
    for piece in &*pieces {
        for (side, value) in <[_; 2]>::from(piece.split_at(divide(piece))).into_iter().zip(&mut values) {
            let Some(&first) = side.first() else { continue };
            let value = *value.get_or_insert(first);
            (fold.distance(value) == distance && side.iter().all(|&slot| slot == value)).then_some(())?;
        }
    }
    let folded = taken.folded((sides[0] + sides[1]) as usize);
    let ranks =
        [0, 1].map(|side| Ranks { plain: taken.take(sides[side] as usize, side == 1), folded }.pack());
    for piece in pieces {
        let (below, above) = piece.split_at_mut(divide(piece));
        below.fill(ranks[0]);
        above.fill(ranks[1]);
    }
    Some(())
}

impl Block<'_> {
    /// Copies the values to the slots in order of bucket. Gives the number in each below and above the centre.
    #[inline(always)]
    fn deal(&mut self, fold: Fold, buckets: &Buckets) -> Vec<[u16; 2]> {
        const { assert!(TASK <= u16::MAX as usize) };
        const PILES: usize = 2 * MAX_BUCKETS;
        const TILE: usize = 64;
        let (values, slots, places) = (self.values, &mut *self.slots, &mut *self.places);
        // Until it has a place, each draw has the number of its pile: one side of a bucket.
        let mut next = [0; PILES];
        for ((values, cells), piles) in
            values.chunks(TILE).zip(slots.chunks_mut(TILE)).zip(places.chunks_mut(TILE))
        {
            // This brings the slots into the cache in order, before they are written at random.
            for (cell, &value) in cells.iter_mut().zip(values) {
                *cell = 2 * buckets.cell(fold.distance(value)) + u64::from(fold.is_above(value));
            }
            for ((pile, cell), value) in piles.iter_mut().zip(&*cells).zip(values) {
                *pile = 2 * buckets.of(cell / 2, || fold.distance(*value)) + *cell as u16 % 2;
            }
            in_batches(piles, |_, pile| usize::from(pile) % PILES, |pile| next[pile] += 1);
        }
        let sizes =
            next.as_chunks().0[..buckets.count()].iter().map(|sides| sides.map(|size| size as u16)).collect();
        into_starts(&mut next[..2 * buckets.count()]);
        for (values, places) in values.chunks(TILE).zip(places.chunks_mut(TILE)) {
            for place in &mut *places {
                *place = post_increment(&mut next[usize::from(*place) % PILES]) as u16;
            }
            in_batches(
                places,
                |index, place| (place, values[index]),
                |(place, value)| slots[usize::from(place)] = value,
            );
        }
        sizes
    }
}
