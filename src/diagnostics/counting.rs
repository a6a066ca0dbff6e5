//! The loops of a counting sort.

use std::ops::Add;

pub(super) const MAX_DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << MAX_DIGIT_BITS;

/// Sorts `items` by the two digits of `bits` bits that start at bit `shift`, above which they are zero.
#[inline(always)]
pub(super) fn sort_by_two_digits(items: &mut [u64], spare: &mut [u64], shift: u32, bits: u32) {
    let minor = move |item: u64| (item >> shift) as usize & ((1 << bits) - 1) & (DIGITS - 1);
    let major = move |item: u64| (item >> (shift + bits)) as usize % DIGITS;
    let (mut minors, mut majors) = ([0; DIGITS], [0; DIGITS]);
    in_batches(
        items,
        |_, item| item,
        |item| {
            minors[minor(item)] += 1;
            majors[major(item)] += 1;
        },
    );
    into_starts(&mut minors[..1 << bits]);
    into_starts(&mut majors[..1 << bits]);
    distribute(items, spare, &mut minors, minor);
    distribute(spare, items, &mut majors, major);
}

#[inline(always)]
fn distribute(from: &[u64], to: &mut [u64], next: &mut [u32; DIGITS], digit: impl Fn(u64) -> usize) {
    let place = |_, item| (post_increment(&mut next[digit(item)]), item);
    in_batches(from, place, |(place, item)| to[place as usize] = item);
}

/// Calls `write` on what `read` makes of each value and its position, in order.
///
/// Several reads go before their writes. Where speculative store bypass is off, as on many cloud
/// machines, a load waits for the address of every store before it, and this spares most of the waits.
#[inline(always)]
pub(super) fn in_batches<T: Copy, U: Copy + Default>(
    values: &[T],
    mut read: impl FnMut(usize, T) -> U,
    mut write: impl FnMut(U),
) {
    const BATCH: usize = 4;
    let (batches, rest) = values.as_chunks::<BATCH>();
    for (index, &batch) in batches.iter().enumerate() {
        let mut results = [U::default(); BATCH];
        for k in 0..BATCH {
            results[k] = read(index * BATCH + k, batch[k]);
        }
        for result in results {
            write(result);
        }
    }
    for (k, &value) in rest.iter().enumerate() {
        write(read(batches.len() * BATCH + k, value));
    }
}

/// Gives the count, and adds one to it.
#[inline(always)]
pub(super) fn post_increment(count: &mut u32) -> u32 {
    std::mem::replace(count, *count + 1)
}

/// Replaces each count by the sum of those before it.
#[inline(always)]
pub(super) fn into_starts<T: Copy + Default + Add<Output = T>>(counts: &mut [T]) {
    counts.iter_mut().fold(T::default(), |start, count| start + std::mem::replace(count, start));
}
