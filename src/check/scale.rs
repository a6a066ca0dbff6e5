//! A rising map to the unit interval, which tames heavy tails and any units.

/// The most quantiles that a scale passes through.
const KNOTS: usize = 15;

/// About the CDF of some values, with ties at their middle rank: straight between knots, and a hyperbola beyond.
pub(super) struct RankScale {
    /// Rising, and padded with infinity.
    knots: [f64; KNOTS + 1],
    /// The height at each knot, and the slope from there to the next.
    lines: Vec<[f64; 2]>,
    /// The distances, below and above, at which half of each tail is used.
    reach: [f64; 2],
}

impl RankScale {
    /// The scale of a variable's values.
    pub fn of_values(values: Vec<f64>) -> Self {
        Self::through(quantiles(values))
    }

    /// The scale of the sizes of its moves, on which no move is 0.
    pub fn of_sizes(mut sizes: Vec<f64>) -> Self {
        sizes.retain(|size| *size > 0.0);
        Self::through([vec![[0.0, 0.0]], quantiles(sizes)].concat())
    }

    fn through(mut points: Vec<[f64; 2]>) -> Self {
        if points.is_empty() {
            points.push([0.0, 0.5]);
        }
        let (mut knots, last) = ([f64::INFINITY; KNOTS + 1], points.len() - 1);
        knots.iter_mut().zip(&points).for_each(|(knot, [x, _])| *knot = *x);
        let line = |k: usize| {
            let ([x, p], [next_x, next_p]) = (points[k], points[(k + 1).min(last)]);
            [p, if k < last { ((next_p - p) / (next_x - x)).min(f64::MAX) } else { 0.0 }]
        };
        let reach = if last == 0 { [1.0; 2] } else { [knots[1] - knots[0], knots[last] - knots[last - 1]] };
        Self { knots, lines: (0..=last).map(line).collect(), reach }
    }

    /// The height at `x`, which is not NaN, and the slope there.
    #[inline(always)]
    pub fn at(&self, x: f64) -> (f64, f64) {
        let k = [8, 4, 2, 1].into_iter().fold(0, |k, half| k + half * usize::from(self.knots[k + half] <= x));
        let k = k.min(self.lines.len() - 1);
        let (beyond, [height, slope]) = (x - self.knots[k], self.lines[k]);
        if beyond >= 0.0 && k + 1 < self.lines.len() {
            return (height + slope * beyond, slope);
        }
        let (end, reach) = if beyond < 0.0 { (0.0, self.reach[0]) } else { (1.0, self.reach[1]) };
        let left = 1.0 / (1.0 + beyond.abs() / reach);
        (end + (height - end) * left, (height - end).abs() * left * left / reach)
    }
}

/// Distinct values at evenly spaced ranks, each with its middle rank as a share.
fn quantiles(mut values: Vec<f64>) -> Vec<[f64; 2]> {
    // Differences of these cannot overflow.
    values.retain(|value| value.abs() < 1e300);
    values.sort_unstable_by(f64::total_cmp);
    // Knots that are few values apart would make the slope erratic.
    let (count, knots) = (values.len(), (values.len().isqrt() / 2).clamp(2, KNOTS).min(values.len()));
    let point = |k: usize| {
        let x = values[(2 * k + 1) * count / (2 * knots)];
        let ranks = values.partition_point(|value| *value < x) + values.partition_point(|value| *value <= x);
        [x, ranks as f64 / (2 * count) as f64]
    };
    let mut points: Vec<_> = (0..knots).map(point).collect();
    points.dedup_by_key(|[x, _]| *x);
    points
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// The false-alarm rate rests on these bounds alone.
        #[test]
        fn any_scale_stays_in_the_unit_interval(
            values in prop::collection::vec(prop_oneof![any::<f64>(), (-2..3).prop_map(f64::from)], 0..1200),
            x in prop_oneof![any::<f64>(), -3.0..3.0, Just(f64::INFINITY), Just(f64::NEG_INFINITY)],
        ) {
            let sizes = RankScale::of_sizes(values.iter().map(|value| value.abs()).collect());
            prop_assert_eq!(sizes.at(0.0).0, 0.0);
            for height in [RankScale::of_values(values).at(x).0, sizes.at(x.abs()).0] {
                prop_assert!((0.0..=1.0).contains(&height), "{height}");
            }
        }
    }
}
