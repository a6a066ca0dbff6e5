//! A distribution of two variables known only by its density, as tables of one given the other.

use std::array::from_fn;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::normal;
use super::tabulated::Tabulated;
use super::tails::Tails;

/// How far below its peak the log density is followed: past tails of 1e-19.
const DEPTH: f64 = 50.0;

/// The conditionals that one is interpolated from.
const NEIGHBOURS: usize = 8;

/// A log density of the form `f(a) + g(b) + u(a) v(b)`, where `a` and `b` are the logs of positive
/// variables, and each has one mode given the other.
///
/// The parts of `a` are `[f(a), u(a)]`, and those of `b` are `[g(b), v(b)]`. They are cached, so
/// that their cost hardly matters.
pub(crate) struct Parts<'a> {
    function: Box<dyn Fn(f64) -> [f64; 2] + 'a>,
    known: HashMap<u64, [f64; 2], BuildHasherDefault<PointHasher>>,
}

/// Hashes the bits of a number by one wide product. The default would take longer than the rest of an integral.
#[derive(Default)]
struct PointHasher(u64);

impl Hasher for PointHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl<'a> Parts<'a> {
    pub fn new(function: impl Fn(f64) -> [f64; 2] + 'a) -> Self {
        Self { function: Box::new(function), known: HashMap::default() }
    }

    fn at(&mut self, t: f64) -> [f64; 2] {
        *self.known.entry(t.to_bits()).or_insert_with(|| (self.function)(t))
    }

    /// This variable's distribution, given the other's share of the product.
    fn given(&mut self, other: f64) -> Result<Tabulated, f64> {
        let log_density = |t| {
            let [own, shared] = self.at(t);
            own + shared * other
        };
        Tabulated::new(log_density, 0.0..=0.0, DEPTH)
    }

    /// This variable's marginal. `keep` is shown each conditional of the other on the way.
    fn marginal(
        &mut self,
        other: &mut Parts,
        far: f64,
        mut keep: impl FnMut(f64, Tabulated),
    ) -> Option<Tabulated> {
        // The search for the mode visits absurd values, at which a rough height is enough.
        let mut highest_rough = f64::NEG_INFINITY;
        let log_density = |t| {
            let [own, shared] = self.at(t);
            match other.given(shared) {
                Ok(conditional) => {
                    let height = own + conditional.log_integral;
                    keep(t, conditional);
                    height
                }
                Err(peak) => {
                    highest_rough = highest_rough.max(own + peak);
                    own + peak
                }
            }
        };
        Tabulated::new(log_density, far.min(0.0)..=far.max(0.0), DEPTH)
            .ok()
            .filter(|table| highest_rough < table.log_integral - DEPTH)
    }
}

/// The distribution of `b` at one value of `a`.
struct Section {
    a: f64,
    table: Tabulated,
    median: f64,
    spread: f64,
}

/// The joint distribution of `a` and `b`.
pub(crate) struct Bivariate {
    pub marginals: [Tabulated; 2],
    sections: Vec<Section>,
}

impl Bivariate {
    /// Integrates in both orders, and fails unless they converge to the same total.
    ///
    /// If a marginal has several modes, they must lie between 0 and its value in `far`.
    pub fn new(a: &mut Parts, b: &mut Parts, far: [f64; 2]) -> Option<Self> {
        let mut tables = HashMap::new();
        let first = a.marginal(b, far[0], |a, table| drop(tables.insert(a.to_bits(), table)))?;
        let second = b.marginal(a, far[1], |_, _| ())?;
        let section = |(_, a): (f64, f64)| {
            let table = tables.remove(&a.to_bits())?;
            let [low, median, high] = [0.25, 0.5, 0.75].map(|p| table.locate(Tails::at(p)));
            Some(Section { a, table, median, spread: high - low })
        };
        let sections = first.nodes().map(section).collect::<Option<_>>()?;
        ((first.log_integral - second.log_integral).abs() < 1e-6)
            .then_some(Self { marginals: [first, second], sections })
    }

    /// The sections nearest to `a`, each with its weight in Lagrange's interpolation.
    fn around(&self, a: f64) -> [(f64, &Section); NEIGHBOURS] {
        let count = self.sections.len();
        let a = a.max(self.sections[0].a).min(self.sections[count - 1].a);
        let first = self.sections.partition_point(|section| section.a < a).saturating_sub(NEIGHBOURS / 2);
        let near = &self.sections[first.min(count - NEIGHBOURS)..][..NEIGHBOURS];
        let points: [f64; NEIGHBOURS] = from_fn(|k| near[k].a);
        let (mut tops, mut bottoms) = ([1.0; NEIGHBOURS], [1.0; NEIGHBOURS]);
        for (j, at) in points.into_iter().enumerate() {
            tops = from_fn(|k| if j == k { tops[k] } else { tops[k] * (a - at) });
            bottoms = from_fn(|k| if j == k { bottoms[k] } else { bottoms[k] * (points[k] - at) });
        }
        from_fn(|k| (tops[k] / bottoms[k], &near[k]))
    }

    /// The CDF of `b` given `a`.
    pub fn conditional_cdf(&self, a: f64, b: f64) -> f64 {
        // At a fixed standard score the CDF changes slowly with `a`, however strong the correlation.
        let near = self.around(a);
        let blend =
            |value: &dyn Fn(&Section) -> f64| near.iter().map(|(weight, s)| weight * value(s)).sum::<f64>();
        let score = (b - blend(&|s| s.median)) / blend(&|s| s.spread);
        let points = near.map(|(_, s)| s.median + score * s.spread);
        let tails = Tabulated::tails_of(near.map(|(_, s)| &s.table), points);
        near.iter().zip(tails).map(|((weight, _), tails)| weight * tails.below).sum::<f64>().clamp(0.0, 1.0)
    }

    /// The `p` quantile of `b` given `a`.
    pub fn conditional_quantile(&self, a: f64, p: f64) -> f64 {
        locate(self.around(a), Tails::at(p))
    }

    /// A small quadrature rule, as weights and points: the trapezoid rule with these `steps` in the
    /// normal scores of `a`, and of `b` given `a`. It converges geometrically, and reaches far tails.
    pub fn rule(&self, steps: [f64; 2]) -> Vec<(f64, [f64; 2])> {
        /// The largest score, where the tail is 5e-18.
        const RADIUS: f64 = 8.6;
        let scores = |step: f64, radius: f64| {
            let count = (radius / step) as i32;
            (-count..=count).map(move |k| f64::from(k) * step).map(move |z| (step * normal::density(z), z))
        };
        let mut rule = Vec::new();
        for (outer, y) in scores(steps[0], RADIUS) {
            let a = self.marginals[0].locate(Tails::normal(y));
            let near = self.around(a);
            for (inner, z) in scores(steps[1], (RADIUS * RADIUS - y * y).sqrt()) {
                rule.push((outer * inner, [a, locate(near, Tails::normal(z))]));
            }
        }
        rule
    }
}

/// The point that has these tails, interpolated among sections.
fn locate(near: [(f64, &Section); NEIGHBOURS], tails: Tails) -> f64 {
    let points = Tabulated::locate_in(near.map(|(_, section)| &section.table), tails);
    near.iter().zip(points).map(|((weight, _), point)| weight * point).sum()
}

#[cfg(test)]
mod tests {
    use libm::{exp, lgamma};

    use super::*;

    /// `exp(a)` is Gamma(3, 1), and `exp(b)` given it is Gamma(k + exp(a), 1).
    #[test]
    fn recovers_a_gamma_whose_shape_is_gamma() {
        for (k, rate) in [(0.05, 5.0), (0.1, 0.01), (20.0, 1.0)] {
            let mut a = Parts::new(|a| [3.0 * a - rate * exp(a) - lgamma(k + exp(a)), exp(a)]);
            let mut b = Parts::new(|b| [k * b - exp(b), b]);
            let joint = Bivariate::new(&mut a, &mut b, [0.0; 2]).unwrap();
            for (p, q) in (1..100).map(|i| (f64::from(i) / 100.0, f64::from(i * 37 % 100) / 100.0)) {
                let a = joint.marginals[0].locate(Tails::at(p));
                let b = joint.conditional_quantile(a, q);
                assert!((Tails::gamma(3.0, rate * exp(a)).below - p).abs() < 1e-9);
                assert!((Tails::gamma(k + exp(a), exp(b)).below - q).abs() < 1e-7, "{k} at {p}, {q}");
                assert!((joint.conditional_cdf(a, b) - q).abs() < 1e-7, "{k} at {p}, {q}");
            }
            let by_rule: f64 = joint.rule([0.4; 2]).iter().map(|(weight, [_, b])| weight * exp(*b)).sum();
            let by_table: f64 = joint.marginals[1].nodes().map(|(weight, b)| weight * exp(b)).sum();
            for mean in [by_rule, by_table] {
                assert!((mean / (k + 3.0 / rate) - 1.0).abs() < 1e-7, "{k}: {mean}");
            }
        }
    }
}
