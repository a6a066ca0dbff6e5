//! Decimal numbers to and from doubles, without losing a bit.
//!
//! Crates do the general case. The short cut for Stan's six digits takes 12 ns a number on one Zen 3 core, where
//! `fast_float2` takes 18, and parsing is most of the time that a text file takes to read.

/// The number that is all of `bytes`, given its decimal mark.
pub(super) fn parse(bytes: &[u8], mark: u8) -> Option<f64> {
    if mark == b'.' {
        return fast_float2::parse(bytes).ok();
    }
    let mut copy = [0; 64];
    let copy = copy.get_mut(..bytes.len()).filter(|_| !bytes.ends_with(&[mark]))?;
    // The two marks change places, so that a point is no part of a number.
    let swapped = |byte: u8| if byte == mark || byte == b'.' { byte ^ mark ^ b'.' } else { byte };
    copy.iter_mut().zip(bytes).for_each(|(to, &from)| *to = swapped(from));
    fast_float2::parse(copy).ok()
}

/// Parses the number that a separator, or the end of the text, follows. Gives its length.
#[inline(always)]
fn any_decimal(text: &[u8], mark: u8, separator: u8) -> Option<(f64, usize)> {
    if mark == b'.' {
        let found = fast_float2::parse_partial(text).ok();
        return found.filter(|&(_, length)| text.get(length).is_none_or(|byte| *byte == separator));
    }
    let length = memchr::memchr(separator, text).unwrap_or(text.len());
    Some((parse(&text[..length], mark)?, length))
}

/// Parses one to seven digits that a separator follows, all at once. Gives the text after that.
#[inline(always)]
pub(super) fn whole_number(text: &[u8], separator: u8) -> Option<(f64, &[u8])> {
    const EACH: u64 = u64::MAX / 0xff;
    let digits = u64::from_le_bytes(*text.first_chunk()?) ^ (EACH * u64::from(b'0'));
    let length = ((digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80)).trailing_zeros() as usize / 8;
    ((1..8).contains(&length) && text[length] == separator)
        .then(|| (eight_digits(digits << (64 - 8 * length)) as f64, &text[length + 1..]))
}

/// The number whose digits are these bytes, with the first in the lowest.
#[inline(always)]
fn eight_digits(digits: u64) -> i64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
}

/// Parses numbers between separators until `out` is full or something else comes. Gives their count, and
/// the text after the last separator, or `None` if a number ended the text.
pub(super) fn plain_numbers<'a>(
    mut text: &'a [u8],
    mark: u8,
    separator: u8,
    out: &mut [f64],
) -> (usize, Option<&'a [u8]>) {
    // The short cut needs a separator after the number, which a lone one seldom has.
    let mut long = out.len() == 1;
    for (count, out) in out.iter_mut().enumerate() {
        while let (b' ', [b' ', rest @ ..]) = (separator, text) {
            text = rest;
        }
        let short = if long || mark == separator { None } else { short_decimal(text, mark, separator) };
        let length;
        (*out, length) = match short {
            Some(found) => found,
            None => {
                let Some(found) = any_decimal(text, mark, separator) else { return (count, Some(text)) };
                // A number that is too long for the short cut is usually followed by another.
                long = found.1 > 16;
                found
            }
        };
        match text.get(length + 1..) {
            Some(rest) => text = rest,
            None => return (count + 1, None),
        }
    }
    (out.len(), Some(text))
}

/// `BELOW[n]` selects the lowest `n` bytes.
static BELOW: [u128; 17] = {
    let (mut masks, mut n) = ([0; 17], 1);
    while n < 17 {
        masks[n] = masks[n - 1] << 8 | 0xff;
        n += 1;
    }
    masks
};

/// Ten to the power of 15, 14 and so on, each followed by its negative.
static DIVISORS: [f64; 32] = {
    let (mut divisors, mut n) = ([1e15; 32], 1);
    while n < 32 {
        divisors[n] = divisors[n - 1] / if n % 2 == 1 { -1.0 } else { -10.0 };
        n += 1;
    }
    divisors
};

/// Parses a number of up to 15 characters, without an exponent, that a separator follows. Gives its length.
///
/// Padded with zeros to 15 digits it is an exact double, as is its power of ten, so one division rounds
/// correctly (Clinger 1990). All digits are handled at once: a loop would mispredict the sign and length.
#[inline(always)]
fn short_decimal(text: &[u8], mark: u8, separator: u8) -> Option<(f64, usize)> {
    const EACH: u128 = u128::MAX / 0xff;
    let text: &[u8; 18] = text.first_chunk()?;
    let sign = usize::from(text[0] == b'-');
    let digits = u128::from_le_bytes(*text[sign..].first_chunk()?) ^ (EACH * u128::from(b'0'));
    // The top bit of each byte that is above 9. A carry can only spoil bytes after the number.
    let others = (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80);
    let whole = (others as u64).trailing_zeros() as usize / 8;
    let has_mark = text[sign + whole] == mark;
    let end = if has_mark { (others & others.wrapping_sub(1)).trailing_zeros() as usize / 8 } else { whole };
    if whole == 0 || whole == 8 || end > 15 || text[sign + end] != separator {
        return None;
    }
    let joined = (digits & BELOW[whole]) << 8 | (digits & BELOW[end] & !BELOW[whole + 1]);
    let integer = eight_digits(joined as u64) * 100_000_000 + eight_digits((joined >> 64) as u64);
    Some((integer as f64 / DIVISORS[2 * whole + sign], sign + end))
}

/// Writes the shortest text that gives `value` back, or 17 digits where a reader might not get it back.
///
/// R rounds twice, first to 64 bits, and so misreads some texts that are nearly half way between two doubles.
/// With 17 digits, none is near enough.
pub(super) fn write(value: f64, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(value).as_bytes();
    let is_clear = |point: usize| {
        let places = (text.len() - point - 1) as u32;
        let (mantissa, exponent) =
            (value.to_bits() & ((1 << 52) - 1) | 1 << 52, (value.to_bits() >> 52 & 0x7ff) as u32);
        // Times 10^places, the value is mantissa x 5^places / 2^shift, and the text is the nearest integer.
        let (gap, shift) = (5_u128.pow(places), 1075_u32.saturating_sub(exponent + places));
        let excess = (u128::from(mantissa) * gap) & ((1 << shift) - 1);
        excess.min((1 << shift) - excess) * 65 < gap * 32
    };
    let has_exponent = || text.iter().rev().take(5).any(|byte| *byte == b'e');
    let point = text.iter().position(|byte| *byte == b'.').filter(|_| !has_exponent());
    if !value.is_finite() || value == 0.0 || point.is_some_and(is_clear) {
        out.extend_from_slice(text);
    } else {
        out.extend_from_slice(format!("{value:.16e}").as_bytes());
    }
}
