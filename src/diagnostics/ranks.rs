//! The ranks of the draws and of their distances from the median, both from one sort.
//!
//! Draws are sorted by distance. Going outwards, each is then the next rank up or the next rank down,
//! according to its side. A large variable is first dealt into buckets of distance, which are ranked
//! in parallel and in cache. Each slot of the one buffer holds a draw's bits until its ranks replace them.
//!
//! Ranking is the largest part of a summary. On one Zen 3 core this takes 5 ns a draw for 4,000 draws and 11 ns
//! for 400,000, where the standard unstable sort takes 20 and 28.

use std::hint::{black_box, select_unpredictable};

use rayon::prelude::*;

use super::TASK;
use super::buckets::{Buckets, MAX_BUCKETS};
use super::counting::{MAX_DIGIT_BITS, in_batches, into_starts, post_increment, sort_by_two_digits};
use super::quantiles::sample;
use crate::system::workers::vectorized;

/// The most draws whose doubled ranks fit 32 bits.
pub(super) const MAX_DRAWS: usize = (1 << 31) - 1;

/// A draw's ranks, counted from 1 and doubled, so that the mean rank of a tie is a whole number.
#[derive(Clone, Copy)]
pub(super) struct Ranks {
    pub plain: u32,
    pub folded: u32,
}

impl Ranks {
    #[inline(always)]
    fn pack(self) -> u64 {
        u64::from(self.folded) << 32 | u64::from(self.plain)
    }

    #[inline(always)]
    pub fn unpack(slot: u64) -> Self {
        Self { plain: slot as u32, folded: (slot >> 32) as u32 }
    }
}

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

/// The centre from which distances are taken.
#[derive(Clone, Copy)]
struct Fold(f64);

impl Fold {
    /// The bits of a distance, which are in the same order as the distances.
    #[inline(always)]
    fn distance(self, slot: u64) -> u64 {
        (f64::from_bits(slot) - self.0).abs().to_bits()
    }

    #[inline(always)]
    fn is_above(self, slot: u64) -> bool {
        f64::from_bits(slot) > self.0
    }
}

/// The draws nearest the centre, which already have their ranks, are those from `low` to `high` in order.
#[derive(Clone, Copy)]
struct Taken {
    low: u32,
    high: u32,
}

impl Taken {
    /// The doubled folded rank of the next `count` draws, if they are equally far out.
    #[inline(always)]
    fn folded(self, count: usize) -> u32 {
        2 * (self.high - self.low) + count as u32 + 1
    }

    /// Takes the next `count` equal draws on one side, and gives their doubled rank.
    #[inline(always)]
    fn take(&mut self, count: usize, above: bool) -> u32 {
        let (count, up) = (count as u32, count as u32 * u32::from(above));
        self.low -= count - up;
        let before = select_unpredictable(above, self.high, self.low);
        self.high += up;
        2 * before + count + 1
    }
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

/// An item to sort has a slot's index in its low half. Above that come its side and its rough distance.
const SIDE: u32 = 32;
/// Up to this many draws of one rough distance are sorted by comparing them.
const FEW: usize = 48;

/// Ranks the draws of one bucket.
struct Ranker<'a> {
    slots: &'a mut [u64],
    fold: Fold,
    taken: Taken,
}

impl Ranker<'_> {
    fn run(mut self, scratch: &mut Vec<u64>) {
        let (count, fold) = (self.slots.len(), self.fold);
        scratch.resize(scratch.len().max(2 * count), 0);
        let (items, distances) = scratch[..2 * count].split_at_mut(count);
        vectorized!(for (index, ((item, distance), &slot)) in
            items.iter_mut().zip(&mut *distances).zip(&*self.slots).enumerate()
        {
            *item = u64::from(fold.is_above(slot)) << SIDE | index as u64;
            *distance = fold.distance(slot);
        });
        self.rank(items, distances);
    }

    /// Ranks `items`, given their `distances`, whose space it then reuses.
    fn rank(&mut self, items: &mut [u64], distances: &mut [u64]) {
        if !vectorized!(sort_roughly(items, distances)) {
            return self.rank_by_comparing(items);
        }
        if let Some(gap) = self.gap_between_clusters(items) {
            return items
                .chunk_by_mut(|&a, &b| rough(b) - rough(a) <= gap)
                .for_each(|cluster| self.rank_again(cluster, distances));
        }
        let mut start = 0;
        while start < items.len() {
            start += self.rank_lone(&items[start..]);
            let Some(&first) = items.get(start) else { break };
            let count = items[start..].iter().take_while(|&&item| rough(item) == rough(first)).count();
            let run = &mut items[start..][..count];
            if run.iter().all(|&item| self.slots[index(item)] == self.slots[index(first)]) {
                self.rank_equal(run, self.taken.folded(count));
            } else {
                self.rank_again(run, distances);
            }
            start += count;
        }
    }

    /// Ranks some of the items on a finer scale of their own.
    fn rank_again(&mut self, items: &mut [u64], spare: &mut [u64]) {
        // Nearly always there are two, at different distances.
        if let [a, b] = *items {
            let [first, second] = [a, b].map(|item| self.fold.distance(self.slots[index(item)]));
            if first != second {
                let pair = select_unpredictable(first < second, [a, b], [b, a]);
                return pair.into_iter().for_each(|item| self.rank_equal(&[item], self.taken.folded(1)));
            }
        }
        if items.len() <= FEW {
            return self.rank_by_comparing(items);
        }
        let distances = &mut spare[..items.len()];
        distances
            .iter_mut()
            .zip(&*items)
            .for_each(|(d, &item)| *d = self.fold.distance(self.slots[index(item)]));
        self.rank(items, distances);
    }

    /// If roughly sorted items are crowded into clusters, as the draws of chains stuck apart are, a
    /// difference in rough distance that separates those.
    fn gap_between_clusters(&self, items: &[u64]) -> Option<u64> {
        const PROBES: usize = 16;
        let is_crowded = |pair: &&[u64]| {
            rough(pair[0]) == rough(pair[1]) && self.slots[index(pair[0])] != self.slots[index(pair[1])]
        };
        let crowded = items.windows(2).step_by(items.len().div_ceil(PROBES)).filter(is_crowded).count();
        let gap = rough(items[items.len() - 1]) / 16;
        (3 * crowded > PROBES && items.windows(2).any(|pair| rough(pair[1]) - rough(pair[0]) > gap))
            .then_some(gap)
    }

    /// Ranks items until one shares its rough distance with the next, or is the last. Gives their number.
    fn rank_lone(&mut self, items: &[u64]) -> usize {
        let (Taken { low, high }, slots) = (self.taken, &mut *self.slots);
        // The ranks of the highest draw and the farthest. Each draw adds one to the second, and to the first if it is above.
        let (mut outermost, mut count) = (Ranks { plain: 2 * high, folded: 2 * (high - low) }.pack(), 0);
        while let Some(&[item, next]) = items[count..].first_chunk()
            && rough(item ^ next) != 0
        {
            let to_lowest = select_unpredictable(is_above(item), 0, Ranks::unpack(outermost).folded);
            outermost += Ranks { plain: 2 * u32::from(is_above(item)), folded: 2 }.pack();
            slots[index(item)] = outermost - u64::from(to_lowest);
            count += 1;
        }
        let Ranks { plain, folded } = Ranks::unpack(outermost);
        self.taken = Taken { low: (plain - folded) / 2, high: plain / 2 };
        count
    }

    fn rank_by_comparing(&mut self, mut items: &mut [u64]) {
        let fold = self.fold;
        // Rounding can give different draws on one side the same distance.
        let key = |slots: &[u64], item: u64| {
            let (slot, above) = (slots[index(item)], is_above(item));
            (fold.distance(slot), above, if above { f64::from_bits(slot) } else { -f64::from_bits(slot) })
        };
        items.sort_unstable_by(|&a, &b| {
            key(self.slots, a).partial_cmp(&key(self.slots, b)).unwrap_or(std::cmp::Ordering::Equal)
        });
        while let Some(mut tie) = take_equal(&mut items, |item| key(self.slots, item).0) {
            let folded = self.taken.folded(tie.len());
            while let Some(equal) = take_equal(&mut tie, |item| f64::from_bits(self.slots[index(item)])) {
                self.rank_equal(equal, folded);
            }
        }
    }

    fn rank_equal(&mut self, items: &[u64], folded: u32) {
        let ranks = Ranks { plain: self.taken.take(items.len(), is_above(items[0])), folded }.pack();
        items.iter().for_each(|&item| self.slots[index(item)] = ranks);
    }
}

fn index(item: u64) -> usize {
    item as u32 as usize
}

fn is_above(item: u64) -> bool {
    item >> SIDE & 1 == 1
}

fn rough(item: u64) -> u64 {
    item >> (SIDE + 1)
}

/// Splits off the leading items that have one key.
fn take_equal<'a, K: PartialEq>(items: &mut &'a mut [u64], key: impl Fn(u64) -> K) -> Option<&'a mut [u64]> {
    let first = key(*items.first()?);
    let count = items.iter().take_while(|&&item| key(item) == first).count();
    items.split_off_mut(..count)
}

/// Gives the items rough distances, with so many levels that few share one, and sorts them by that and
/// by side in two counting passes. Says whether the distances differ at all.
#[inline(always)]
fn sort_roughly(items: &mut [u64], distances: &mut [u64]) -> bool {
    // Zero is a thousand binary orders below the other distances, so it must not set the range.
    let (mut low, mut high) = (i64::MAX, 0);
    for &distance in &*distances {
        (low, high) = (low.min(distance.wrapping_sub(1) as i64 & i64::MAX), high.max(distance as i64));
    }
    let bits = (items.len().max(1).ilog2() / 2 + 5).min(MAX_DIGIT_BITS);
    let shift = (i64::BITS - (high - low).max(0).leading_zeros()).saturating_sub(2 * bits - 1);
    for (item, &distance) in items.iter_mut().zip(&*distances) {
        let rough = (distance as i64 - low).max(0) as u64 >> shift;
        *item = rough << (SIDE + 1) | (*item & ((2 << SIDE) - 1));
    }

    sort_by_two_digits(items, distances, SIDE, bits);
    items.first().map(|&item| rough(item)) != items.last().map(|&item| rough(item))
}
