//! An axis in numbers of moderate size, with tick labels that stay short at any scale or offset.

use super::figure::{Axis, Kind, extent};
use crate::text::printable;

/// The most powers of ten on a log axis.
const MAX_DECADES: f64 = 24.0;

/// A value is drawn at `(value - offset) / unit`.
#[derive(Clone)]
pub(super) struct Scale {
    offset: f64,
    unit: f64,
    /// The ends, as they are drawn.
    pub range: (f64, f64),
    /// The distance between ticks, or `None` on a log axis.
    pub step: Option<f64>,
    /// The axis's label, with any offset and unit.
    pub label: String,
    is_count: bool,
}

impl Scale {
    pub fn new(axis: &Axis, values: &[f64]) -> Self {
        let plain = |range, step| Self {
            offset: 0.0,
            unit: 1.0,
            range,
            step,
            label: shorten(&axis.label, 34),
            is_count: axis.kind == Kind::Count,
        };
        let drawable = values.iter().copied().filter(|value| axis.kind != Kind::Log || *value > 0.0);
        let [low, high] = extent(axis.range.map_or_else(|| drawable.collect(), Vec::from));
        let margin = if axis.range.is_some() { 0.0 } else { 0.04 };
        match &axis.kind {
            Kind::Names(names) => plain((0.5, names.len().max(1) as f64 + 0.5), Some(1.0)),
            Kind::Log if low > 1e-290 && high > 5.0 * low && high < 1e290 => {
                let low = low.max(high / libm::exp10(MAX_DECADES));
                let (unit, beyond) = (power_below(low), libm::pow(high / low, margin));
                Self { unit, ..plain((low / unit / beyond, high / unit * beyond), None) }
            }
            _ if low > high => plain((0.0, 1.0), Some(0.5)),
            _ => {
                // Halves cannot overflow.
                let (middle, half) = (low.midpoint(high), high / 2.0 - low / 2.0);
                let half = if half > 1e-300 {
                    half
                } else {
                    (middle.abs() / 10.0).max(f64::from(middle.abs() < 1e-290))
                };
                plain((0.0, 0.0), None).spanning([low, high], half, margin)
            }
        }
    }

    fn spanning(mut self, [low, high]: [f64; 2], half: f64, margin: f64) -> Self {
        let mut middle = low.midpoint(high);
        if middle.abs() > 1e3 * half {
            let digits =
                (libm::log10(power_below(middle.abs()) / power_below(half)).round() as usize).min(17) - 1;
            self.offset =
                format!("{middle:.digits$e}").parse().ok().filter(|x: &f64| x.is_finite()).unwrap_or(middle);
            self.label +=
                &format!(" {} {}", if middle > 0.0 { '−' } else { '+' }, shortest(self.offset.abs()));
            middle = (low - self.offset).midpoint(high - self.offset);
        }
        let size = middle.abs().max(half);
        if !self.is_count && (size >= 5e4 || half < 2e-3) {
            self.unit = power_below(size);
            self.label += &format!(" (× {:.0e})", self.unit);
        }
        let (middle, half) = (middle / self.unit, half / self.unit * (1.0 + 2.0 * margin));
        let power = power_below(half / 3.5);
        let step = [1.0, 2.0, 5.0].into_iter().find(|k| k * power >= half / 3.5).unwrap_or(10.0) * power;
        let step = if self.is_count { step.max(1.0) } else { step };
        Self { range: (middle - half, middle + half), step: Some(step), ..self }
    }

    pub fn place(&self, value: f64) -> f64 {
        (value - self.offset) / self.unit
    }

    pub fn can_show(&self, value: f64) -> bool {
        self.step.is_some() || value > 0.0
    }

    /// The text at a tick. Crowded ticks of a log axis have none.
    pub fn tick(&self, place: f64) -> String {
        let text = match self.step {
            Some(step) if self.is_count && step >= 1e3 => compact(place, 5),
            Some(step) => {
                let decimals = -libm::log10(power_below(step * 1.001)).round();
                format!("{:.*}", decimals.max(0.0) as usize, (place / step).round() * step + 0.0)
            }
            None => {
                let (decades, power) =
                    (libm::log10(self.range.1 / self.range.0), libm::log10(place * self.unit));
                let is_major =
                    (power - power.round()).abs() < 1e-6 && power.round() % (decades / 6.0).ceil() == 0.0;
                if is_major || decades < 2.2 { compact(place * self.unit, 5) } else { String::new() }
            }
        };
        text.strip_prefix('-').map_or(text.clone(), |digits| format!("−{digits}"))
    }
}

fn power_below(value: f64) -> f64 {
    libm::exp10(libm::log10(value).floor())
}

/// A number with all its digits.
pub(super) fn shortest(value: f64) -> String {
    let (plain, scientific) = (value.to_string(), format!("{value:e}"));
    if plain.len() <= scientific.len() + 2 { plain } else { scientific }
}

/// A number to so many digits, in few characters: 0.02, 500, 20k, 3M, 1e-6.
pub(super) fn compact(value: f64, digits: usize) -> String {
    let rounded = |value: f64| format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0;
    match rounded(value).abs() {
        0.0 | 1e-3..1e3 => rounded(value).to_string(),
        1e3..1e6 => format!("{}k", rounded(value / 1e3)),
        1e6..1e9 => format!("{}M", rounded(value / 1e6)),
        1e9..1e12 => format!("{}G", rounded(value / 1e9)),
        _ => format!("{:e}", rounded(value)),
    }
}

/// Printable text of at most `most` characters. The middle goes, since names differ at their ends.
pub(super) fn shorten(text: &str, most: usize) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= most {
        return String::from_iter(characters);
    }
    let (head, tail) = (&characters[..most - most / 3 - 1], &characters[characters.len() - most / 3..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn moves_an_offset_or_a_unit_into_the_label() {
        let label = |values: [f64; 2]| Scale::new(&Axis::linear("x"), &values).label;
        assert_eq!(label([-3.0, 4.0]), "x");
        assert_eq!(label([1e9 - 3.0, 1e9 + 4.0]), "x − 1e9");
        assert_eq!(label([-3e-20, 9e-20]), "x (× 1e-20)");
        assert_eq!([20_000.0, 0.1 + 0.2, 2.5e6, 1e-7].map(|x| compact(x, 5)), ["20k", "0.3", "2.5M", "1e-7"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_values_fit_under_a_few_short_and_distinct_ticks(
            low in prop::num::f64::NORMAL | prop::num::f64::ZERO,
            digits in -18..3,
        ) {
            let high = (low + low.abs() * 10f64.powi(digits)).min(f64::MAX);
            let scale = Scale::new(&Axis::linear("x"), &[low, high]);
            let ((start, end), step) = (scale.range, scale.step.unwrap());
            prop_assert!(scale.place(low) >= start - step && scale.place(high) <= end + step);
            let ticks: Vec<_> =
                ((start / step).ceil() as i64..=(end / step).floor() as i64).map(|k| scale.tick(k as f64 * step)).collect();
            prop_assert!((2..=8).contains(&ticks.len()) && ticks[0] != ticks[1], "{ticks:?}");
            prop_assert!(ticks.iter().all(|tick| tick.chars().count() <= 7), "{ticks:?}");
        }
    }
}
