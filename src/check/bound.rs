//! The one bound behind every paired test: a bet against a mean of 0.
//!
//! If each `d` is between -1 and 1 and has mean 0 given the earlier ones, the product of `1 + stake * d` is a
//! martingale. It ever passes `exp(r)` with a chance of at most `exp(-r)` (Ville 1939; Waudby-Smith and Ramdas
//! 2024). That needs no normality and no symmetry, and holds at every number of replicates at once.

use std::sync::LazyLock;

use crate::numeric::linalg::{dot, sum};

/// The stakes that are tried.
const STAKES: [f64; 8] = [0.95, 0.7, 0.42, 0.24, 0.13, 0.07, 0.035, 0.015];

/// The share of the level for the first stake, which is the best for gross errors and for narrow posteriors,
/// and for each of the others.
const SHARES: [f64; 2] = [0.3, 0.1];

/// For each stake, the least `c` with `ln(1 + u) >= u - u^2 / 2 + u^3 / 3 - c (u / stake)^4` from `u = -stake` up.
static QUARTIC: LazyLock<[f64; 8]> =
    LazyLock::new(|| STAKES.map(|u| -libm::log1p(-u) - u - u * u / 2.0 - u * u * u / 3.0));

/// What is kept of one score's differences.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wager {
    /// The sums of their first four powers.
    powers: [f64; 4],
    /// The log of the product itself, for the first stake on each side. The other stakes use the powers.
    winnings: [f64; 2],
    /// About how far their sum would move for each unit of error; 0 if that is not known.
    pub slope: f64,
}

impl Wager {
    /// Adds at most 200 differences, whose product cannot underflow. `scratch` is as long.
    #[inline(always)]
    pub fn add(&mut self, differences: &[f64], scratch: &mut [f64]) {
        scratch.iter_mut().zip(differences).for_each(|(square, d)| *square = d * d);
        let more = [sum(differences), sum(scratch), dot(differences, scratch), dot(scratch, scratch)];
        let bet = |[down, up]: [f64; 2], d: &f64| [down * (1.0 - STAKES[0] * d), up * (1.0 + STAKES[0] * d)];
        let winnings = differences.iter().fold([1.0; 2], bet).map(libm::log);
        self.merge(&Self { powers: more, winnings, slope: 0.0 });
    }

    pub fn merge(&mut self, other: &Self) {
        self.powers.iter_mut().zip(other.powers).for_each(|(sum, more)| *sum += more);
        self.winnings.iter_mut().zip(other.winnings).for_each(|(sum, more)| *sum += more);
        self.slope += other.slope;
    }

    pub fn sum(&self) -> f64 {
        self.powers[0]
    }

    /// The standard error of the sum.
    pub fn error(&self) -> f64 {
        self.powers[1].sqrt()
    }

    /// How far from 0 the sum goes, on the side that it is, with a chance of at most `exp(-rarity)`.
    pub fn critical(&self, rarity: f64) -> f64 {
        let [sum, squares, cubes, fourths] = self.powers;
        let [first, other] = SHARES.map(|share| rarity - libm::log(share));
        let exact = sum.abs() + (first - self.winnings[usize::from(sum > 0.0)]) / STAKES[0];
        let at = |(stake, quartic): (&f64, &f64)| {
            (other + quartic * fourths) / stake + stake * (squares / 2.0 - stake * sum.signum() * cubes / 3.0)
        };
        STAKES.iter().zip(&*QUARTIC).skip(1).map(at).fold(exact, f64::min)
    }

    /// The same if each difference is as likely as its negative, however small they are (Efron 1969).
    pub fn critical_if_symmetric(&self, rarity: f64) -> f64 {
        (2.0 * rarity).sqrt() * self.error()
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Binomial, Discrete};

    use super::*;

    /// A difference of `p` with a chance of `1 - p`, and otherwise of `p - 1`, is as skewed as any.
    #[test]
    fn the_bound_holds_for_skewed_differences_and_is_not_idle() {
        for (p, n) in [(0.5, 30), (0.1, 30), (0.01, 300), (0.5, 2000), (0.02, 2000)] {
            let rejects = |k: &u64| {
                let differences = Vec::from_iter((0..n).map(|i| p - f64::from(i < *k)));
                let mut tally = Wager::default();
                differences.chunks(200).for_each(|some| tally.add(some, &mut vec![0.0; some.len()]));
                tally.sum().abs() > tally.critical(5.0)
            };
            let chance: f64 = (0..=n).filter(rejects).map(|k| Binomial::new(p, n).unwrap().pmf(k)).sum();
            let share = chance / (2.0 * (-5.0f64).exp());
            assert!(share < 1.0 && (n < 2000 || share > 0.003), "{share} of the bound, for {n} at {p}");
        }
    }
}
