//! Ranking as many draws as stay in cache, by a rough sort of their distances from the centre.

use std::hint::select_unpredictable;

use super::counting::{MAX_DIGIT_BITS, sort_by_two_digits};
use crate::system::workers::vectorized;

/// A draw's ranks, counted from 1 and doubled, so that the mean rank of a tie is a whole number.
#[derive(Clone, Copy)]
pub(super) struct Ranks {
    pub plain: u32,
    pub folded: u32,
}

impl Ranks {
    #[inline(always)]
    pub fn pack(self) -> u64 {
        u64::from(self.folded) << 32 | u64::from(self.plain)
    }

    #[inline(always)]
    pub fn unpack(slot: u64) -> Self {
        Self { plain: slot as u32, folded: (slot >> 32) as u32 }
    }
}

/// The centre from which distances are taken.
#[derive(Clone, Copy)]
pub(super) struct Fold(pub f64);

impl Fold {
    /// The bits of a distance, which are in the same order as the distances.
    #[inline(always)]
    pub fn distance(self, slot: u64) -> u64 {
        (f64::from_bits(slot) - self.0).abs().to_bits()
    }

    #[inline(always)]
    pub fn is_above(self, slot: u64) -> bool {
        f64::from_bits(slot) > self.0
    }
}

/// The draws nearest the centre, which already have their ranks, are those from `low` to `high` in order.
#[derive(Clone, Copy)]
pub(super) struct Taken {
    pub low: u32,
    pub high: u32,
}

impl Taken {
    /// The doubled folded rank of the next `count` draws, if they are equally far out.
    #[inline(always)]
    pub fn folded(self, count: usize) -> u32 {
        2 * (self.high - self.low) + count as u32 + 1
    }

    /// Takes the next `count` equal draws on one side, and gives their doubled rank.
    #[inline(always)]
    pub fn take(&mut self, count: usize, above: bool) -> u32 {
        let (count, up) = (count as u32, count as u32 * u32::from(above));
        self.low -= count - up;
        let before = select_unpredictable(above, self.high, self.low);
        self.high += up;
        2 * before + count + 1
    }
}

/// An item to sort has a slot's index in its low half. Above that come its side and its rough distance.
const SIDE: u32 = 32;
/// Up to this many draws of one rough distance are sorted by comparing them.
const FEW: usize = 48;

/// Ranks the draws of one bucket.
pub(super) struct Ranker<'a> {
    pub slots: &'a mut [u64],
    pub fold: Fold,
    pub taken: Taken,
}

impl Ranker<'_> {
    pub fn run(mut self, scratch: &mut Vec<u64>) {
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
