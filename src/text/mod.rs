//! Numbers and names as people read them.

/// `value` to so many significant digits, in scientific form if it is very large or small.
pub fn significant(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        return format!("{}", value + 0.0);
    }
    let scientific = format!("{value:.*e}", digits.max(1) - 1);
    match scientific.split_once('e').and_then(|(_, power)| power.parse::<i32>().ok()) {
        Some(power @ -4..=8) => format!("{value:.*}", (digits as i32 - 1 - power).max(0) as usize),
        _ => scientific,
    }
}

/// `value` to the third significant digit of `scale`, such as its standard deviation.
pub fn on_scale(value: f64, scale: f64) -> String {
    if !(scale > 0.0 && scale.is_finite() && value.is_finite()) {
        return significant(value, 4);
    }
    match scale.log10().floor() as i32 {
        power @ -6..=8 => {
            let text = format!("{value:.*}", (2 - power).max(0) as usize);
            // A value that rounds to zero has no sign.
            text.strip_prefix('-').filter(|digits| digits.parse() == Ok(0.0)).unwrap_or(&text).to_owned()
        }
        power => significant(
            value,
            (value.abs().log10().floor() as i32).saturating_sub(power - 3).clamp(1, 17) as usize,
        ),
    }
}

/// A count, with commas between its thousands.
pub fn count(value: f64) -> String {
    if !(0.0..1e15).contains(&value) {
        return significant(value, 3);
    }
    let digits = format!("{value:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Text without the control characters that could steer a terminal or break XML.
pub fn printable(text: &str) -> String {
    let shown = |c: char| match c {
        _ if c.is_whitespace() => ' ',
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => '\u{fffd}',
        _ => c,
    };
    text.chars().map(shown).collect()
}

/// Makes each of some enums of plain words display as it is written in a config or a record.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
pub(crate) use display_as_serialized;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_for_reading() {
        assert_eq!(
            [0.0996, -12.34, 3e-9, -0.0].map(|value| significant(value, 2)),
            ["0.10", "-12", "3.0e-9", "0"]
        );
        assert_eq!([on_scale(1e12 + 0.5, 0.2), on_scale(-1e-4, 1.0)], ["1000000000000.500", "0.00"]);
        assert_eq!([on_scale(1.23456e-20, 2e-21), on_scale(0.0, 2e-21)], ["1.235e-20", "0"]);
        assert_eq!([999.4, 999.6, 1234567.0].map(count), ["999", "1,000", "1,234,567"]);
    }
}
