//! How coarsely draws were written down, and how far that alone can move a score.

use super::{Case, scores};
use crate::draws::Draws;
use crate::random::{Purpose, stream};
use crate::target::{Posterior, Support};

/// Draws with more significant digits than this are taken as they are.
const MOST_DIGITS: i32 = 12;

/// The coarsest rounding that is put down to printing. Rounder numbers are the sampler's own.
const FEWEST_DIGITS: i32 = 4;
const COARSEST_PLACE: i32 = -2;

/// Exact draws on which the effect of the rounding is measured.
const TRIAL_DRAWS: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Rounding {
    /// The most significant digits that any draw has, if that is few.
    digits: Option<i32>,
    /// The finest power of ten that any draw uses.
    place: i32,
    /// Whether the draws seem to have been 32-bit numbers.
    is_single: bool,
    /// The least gap between numbers. A share of a simplex may be 1 less the others, however small it is.
    floor: f64,
}

impl Rounding {
    /// Reads the precision off some of the continuous draws.
    pub fn of(case: &Case) -> Self {
        let (subset, posterior) = (case.subset, case.posterior);
        let continuous = (0..subset.names().len()).filter(|&i| !posterior.is_discrete(i));
        let found = Self::of_variables(&Vec::from_iter(continuous.map(|i| subset.variable(i))));
        let shares = case.target.supports().into_iter().filter(|it| matches!(it, Support::Simplex(_)));
        let epsilon = if found.is_single { f64::from(f32::EPSILON) } else { f64::EPSILON };
        Self { floor: epsilon * shares.map(Support::variables).max().unwrap_or(0) as f64, ..found }
    }

    fn of_variables(continuous: &[&[f64]]) -> Self {
        let mut found =
            Self { digits: None, place: COARSEST_PLACE, is_single: !continuous.is_empty(), floor: 0.0 };
        let mut most = if continuous.is_empty() { i32::MAX } else { FEWEST_DIGITS };
        for (k, values) in continuous.iter().cycle().take(256).enumerate() {
            let x = values[k * values.len() / 256];
            let (digits, power) = decimal_form(x);
            (most, found.place) = (most.max(digits), found.place.min(power + 1 - digits));
            found.is_single &= f64::from(x as f32) == x;
            if most > MOST_DIGITS && !found.is_single {
                break;
            }
        }
        // The shortest text that gives back a 32-bit number has up to nine digits.
        Self {
            digits: (most <= MOST_DIGITS).then_some(most),
            is_single: found.is_single || (8..=9).contains(&most),
            ..found
        }
    }

    pub fn is_full(&self) -> bool {
        self.digits.is_none() && !self.is_single
    }

    /// The gap between the numbers that could be written near `x`; about 0 at full precision.
    pub fn spacing(&self, x: f64) -> f64 {
        let place = |digits: i32| libm::exp10(f64::from(self.place.max(decimal_form(x).1 + 1 - digits)));
        let single = if self.is_single { (x.abs() * f64::from(f32::EPSILON)).max(1e-45) } else { 0.0 };
        self.digits.map_or(0.0, place).max(single).max(self.floor)
    }

    /// The most that `x` may be off. Unlike [`Rounding::spacing`], it allows for three digits where four were assumed.
    pub fn error(&self, x: f64) -> f64 {
        let digits = self.digits.map(|digits| if digits == FEWEST_DIGITS { digits - 1 } else { digits });
        Self { digits, ..*self }.spacing(x) / 2.0
    }

    /// The posterior probability that variable `i` is written as `x`.
    pub fn mass(&self, posterior: &dyn Posterior, i: usize, x: f64) -> f64 {
        let half = self.spacing(x) / 2.0;
        // Draws that underflow are kept at a floor, which stands for all below it.
        let low = if (0.0..=1e-299).contains(&x) { 0.0 } else { x - half };
        posterior.cdf(i, (x + half).next_up()) - posterior.cdf(i, low.next_down())
    }

    fn round(&self, x: f64) -> f64 {
        let x = if self.is_single { f64::from(x as f32) } else { x };
        let Some(digits) = self.digits.filter(|_| x != 0.0) else { return x };
        let text = match digits.min(decimal_form(x).1 + 1 - self.place) {
            kept @ 1.. => format!("{x:.*e}", kept as usize - 1),
            _ => format!("{x:.*}", -self.place as usize),
        };
        text.parse().unwrap_or(x)
    }
}

/// `values` as coarse as `other`, if rounding has tied many of those, as it does at an edge of the support.
/// Otherwise the ranks of the two would differ by their rounding alone.
pub(crate) fn rounded_like(values: &[f64], other: &[f64]) -> Option<Vec<f64>> {
    let mut probes = Vec::from_iter(other.iter().step_by(other.len().div_ceil(512)).map(|x| x.to_bits()));
    let count = probes.len();
    probes.sort_unstable();
    probes.dedup();
    let is_tied =
        probes.len() >= 20 && 100 * probes.len() < 99 * count && other.iter().any(|x| x.fract() != 0.0);
    let rounding =
        Some(Rounding::of_variables(&[other])).filter(|rounding| is_tied && !rounding.is_full())?;
    Some(values.iter().map(|&x| if x.is_finite() { rounding.round(x) } else { x }).collect())
}

/// The significant digits in the shortest text for `x`, and the power of ten of the first.
fn decimal_form(x: f64) -> (i32, i32) {
    let text = format!("{:e}", x.abs());
    let (mantissa, power) = text.split_once('e').unwrap_or(("0", "0"));
    (mantissa.replace('.', "").len() as i32, if x == 0.0 { i32::MIN / 2 } else { power.parse().unwrap_or(0) })
}

/// The most that rounding moves the mean of a score.
#[derive(Clone, Copy)]
pub(super) struct Slack {
    /// For a score of one variable on its own.
    pub marginal: f64,
    /// For a score of conditional CDFs, which can be far more delicate.
    pub joint: f64,
}

impl Slack {
    /// From the spacing of 64-bit numbers, and from scoring exact draws before and after rounding them.
    pub fn new(case: &Case, precision: &Rounding, is_joint: bool) -> Self {
        let floats =
            case.marginals.iter().map(|marginal| marginal.coarseness.powi(2) / 4.0).fold(0.0, f64::max);
        let mut slack = Self { marginal: floats, joint: floats };
        if precision.is_full() {
            return slack;
        }
        let (names, posterior) = (case.subset.names(), case.posterior);
        let (mut rows, mut rng) = (vec![0.0; TRIAL_DRAWS * names.len()], stream(0, 0, Purpose::Verdict));
        rows.chunks_mut(names.len()).for_each(|x| posterior.draw(&mut rng, x));
        let round = |(&x, i)| if posterior.is_discrete(i) { x } else { precision.round(x) };
        let rounded: Vec<f64> = rows.iter().zip((0..names.len()).cycle()).map(round).collect();
        let mirrored = rows.iter().zip(&rounded).map(|(x, rounded)| x + (x - rounded)).collect();
        // Each batch has its own random numbers, so a draw that takes more of them disturbs few others.
        let size = names.len().div_ceil(8);
        let batches = Vec::from_iter((0..TRIAL_DRAWS).step_by(size).map(|k| k..TRIAL_DRAWS.min(k + size)));
        let [exact, rounded, mirrored] = [rows, rounded, mirrored].map(|rows| {
            let draws = Draws::from_rows(names.to_vec(), 1, &rows).expect("whole rows");
            scores::estimate(case, &draws, &batches, is_joint)
        });
        for ((exact, rounded), mirrored) in exact.iter().zip(rounded).zip(mirrored) {
            // A smooth score moves by chance far more than on average, and the opposite error cancels that.
            match exact.score.is_marginal() {
                true => slack.marginal = slack.marginal.max(2.0 * (rounded.mean - exact.mean).abs()),
                false => {
                    slack.joint =
                        slack.joint.max(2.0 * (rounded.mean + mirrored.mean - 2.0 * exact.mean).abs())
                }
            }
        }
        slack
    }
}
