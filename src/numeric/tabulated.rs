//! A distribution known only by its density, held as Chebyshev series on adaptive panels.

use std::array::from_fn;
use std::f64::consts::PI;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use libm::{cos, log};

use super::batch::exp_in_place;
use super::tails::Tails;

/// The nodes in a panel.
const NODES: usize = 16;

/// The most that the log density may change across a panel, so that far tails stay accurate.
const STEEPEST: f64 = 6.0;

/// The most panels, and the most halvings to fit one, beyond which an integral has failed to converge.
const MAX_PANELS: usize = 1000;
const MAX_HALVINGS: u32 = 10;

/// Chebyshev points of the first kind in rising order, and what depends on them alone.
struct Chebyshev {
    points: [f64; NODES],
    /// What the value at each point adds to each coefficient.
    transform: [[f64; NODES]; NODES],
    /// Fejér's first rule.
    weights: [f64; NODES],
}

static CHEBYSHEV: LazyLock<Chebyshev> = LazyLock::new(|| {
    let chebyshev = |k: usize, j: usize| cos(k as f64 * PI * (1.0 - (j as f64 + 0.5) / NODES as f64));
    let transform: [[f64; NODES]; NODES] = from_fn(|j| from_fn(|k| chebyshev(k, j) * 2.0 / NODES as f64));
    let weights = transform.map(|series| clenshaw([&integrate(&series)], [1.0]).0[0]);
    Chebyshev { points: from_fn(|j| chebyshev(1, j)), transform, weights }
});

/// The integral from -1 of a Chebyshev series whose first coefficient counts half.
fn integrate(series: &[f64; NODES]) -> [f64; NODES + 1] {
    let term = |k: usize| series.get(k).unwrap_or(&0.0);
    let mut integral = from_fn(|k| if k == 0 { 0.0 } else { (term(k - 1) - term(k + 1)) / (2 * k) as f64 });
    integral[0] = integral.iter().enumerate().map(|(k, c)| if k % 2 == 0 { -c } else { *c }).sum();
    integral
}

/// The values and derivatives of some Chebyshev series. One alone would leave the CPU waiting for each step.
#[inline(always)]
fn clenshaw<const N: usize>(series: [&[f64; NODES + 1]; N], x: [f64; N]) -> ([f64; N], [f64; N]) {
    let (mut b, mut d) = (([0.0; N], [0.0; N]), ([0.0; N], [0.0; N]));
    for k in (1..=NODES).rev() {
        d = (from_fn(|i| 2.0 * x[i] * d.0[i] + (2.0 * b.0[i] - d.1[i])), d.0);
        b = (from_fn(|i| 2.0 * x[i] * b.0[i] + (series[i][k] - b.1[i])), b.0);
    }
    (from_fn(|i| series[i][0] + x[i] * b.0[i] - b.1[i]), from_fn(|i| b.0[i] + x[i] * d.0[i] - d.1[i]))
}

struct Segment {
    middle: f64,
    half_width: f64,
    /// The mass at each node.
    masses: [f64; NODES],
    /// The mass from the panel's start, as a series on -1 to 1.
    integral: [f64; NODES + 1],
    mass: f64,
    /// The mass in the panels on either side.
    beyond: Tails,
}

/// The distribution of the log of a positive variable.
pub(crate) struct Tabulated {
    panels: Vec<Segment>,
    total: f64,
    /// The log of the integral of the density that was given.
    pub log_integral: f64,
}

impl Tabulated {
    /// Tabulates a density down to `exp(-depth)` of its peak.
    ///
    /// A single mode is found wherever it is; several must lie within `modes`. Panels come from
    /// halving, so similar densities are asked for the same points, and can cache them. If the integral
    /// does not converge, it fails with the highest log density that was seen.
    pub fn new(
        mut log_density: impl FnMut(f64) -> f64,
        modes: RangeInclusive<f64>,
        depth: f64,
    ) -> Result<Self, f64> {
        let (ends, peak) = survey(&mut log_density, modes, depth)?;
        let matters = |pair: &&[(f64, f64)]| pair[0].1.max(pair[1].1) >= peak - depth;
        let unhalved = |pair: &[(f64, f64)]| (pair[0].0, pair[1].0, f64::INFINITY, 0);
        let mut pending: Vec<_> = ends.windows(2).filter(matters).rev().map(unhalved).collect();
        let (basis, mut panels) = (&*CHEBYSHEV, Vec::with_capacity(pending.len() + 4));
        while let Some((start, end, earlier_error, halvings)) = pending.pop() {
            let (middle, half_width) = (start.midpoint(end), (end - start) / 2.0);
            let mut values = basis.points.map(|x| log_density(middle + half_width * x) - peak);
            exp_in_place(&mut values);
            let values = values.map(|value| half_width * value);
            let mut series = [0.0; NODES];
            for (value, row) in values.iter().zip(&basis.transform) {
                series = from_fn(|k| series[k] + value * row[k]);
            }
            let error = (series[NODES - 2].abs() + series[NODES - 1].abs()) / series[0];
            // An error that halving hardly lessens is rounding in the density itself.
            if error < 1e-8 || (error < 1e-6 && error > earlier_error / 4.0) {
                let masses: [f64; NODES] = from_fn(|j| values[j] * basis.weights[j]);
                let (integral, mass) = (integrate(&series), masses.iter().sum());
                panels.push(Segment { middle, half_width, masses, integral, mass, beyond: Tails::at(0.0) });
            } else if halvings < MAX_HALVINGS && panels.len() < MAX_PANELS {
                pending.extend([(middle, end, error, halvings + 1), (start, middle, error, halvings + 1)]);
            } else {
                return Err(peak);
            }
        }
        let add = |sum: f64, beyond: &mut f64, mass: f64| {
            *beyond = sum;
            sum + mass
        };
        panels.iter_mut().rfold(0.0, |sum, panel| add(sum, &mut panel.beyond.above, panel.mass));
        let total = panels.iter_mut().fold(0.0, |sum, panel| add(sum, &mut panel.beyond.below, panel.mass));
        Ok(Self { panels, total, log_integral: peak + log(total) })
    }

    /// The weights and points of a quadrature rule, in rising order of the points.
    pub fn nodes(&self) -> impl Iterator<Item = (f64, f64)> {
        self.panels.iter().flat_map(|panel| {
            let node = |(mass, x): (&f64, f64)| (mass / self.total, panel.middle + panel.half_width * x);
            panel.masses.iter().zip(CHEBYSHEV.points).map(node)
        })
    }

    /// The tails at `t`. NaN, the log of a negative value, lies below everything.
    pub fn tails(&self, t: f64) -> Tails {
        Self::tails_of([self], [t])[0]
    }

    /// The tails of several distributions, each at its own point.
    pub fn tails_of<const N: usize>(tables: [&Self; N], t: [f64; N]) -> [Tails; N] {
        let panels: [_; N] = from_fn(|i| {
            let started =
                tables[i].panels[1..].partition_point(|panel| panel.middle - panel.half_width < t[i]);
            &tables[i].panels[started]
        });
        let x: [_; N] = from_fn(|i| (t[i] - panels[i].middle) / panels[i].half_width);
        let (parts, _) = clenshaw(panels.map(|panel| &panel.integral), x);
        from_fn(|i| {
            let (&Segment { mass, beyond: Tails { below, above }, .. }, total) = (panels[i], tables[i].total);
            let part = match x[i] {
                1.0.. => mass,
                x if x > -1.0 => parts[i].clamp(0.0, mass),
                _ if below == 0.0 => return Tails::at(0.0),
                _ => 0.0,
            };
            Tails { below: (below + part) / total, above: ((above + (mass - part)) / total).min(1.0) }
        })
    }

    /// The point that has these tails.
    pub fn locate(&self, tails: Tails) -> f64 {
        Self::locate_in([self], tails)[0]
    }

    /// The point that has these tails in each of several distributions.
    pub fn locate_in<const N: usize>(tables: [&Self; N], tails: Tails) -> [f64; N] {
        let found = tables.map(|table| table.panel_with(tails));
        // Newton's method, which bisects instead of leaving the bracket.
        let (mut low, mut high, mut x, mut is_done) = ([-1.0; N], [1.0; N], [0.0; N], [false; N]);
        for _ in 0..50 {
            let (values, slopes) = clenshaw(found.map(|(panel, _)| &panel.integral), x);
            for i in 0..N {
                if !is_done[i] {
                    let (part, next) = (found[i].1, x[i] + (found[i].1 - values[i]) / slopes[i]);
                    (low[i], high[i]) = if values[i] < part { (x[i], high[i]) } else { (low[i], x[i]) };
                    is_done[i] = (next - x[i]).abs() < 1e-6;
                    x[i] = if is_done[i] || (low[i]..high[i]).contains(&next) {
                        next
                    } else {
                        low[i].midpoint(high[i])
                    };
                }
            }
            if is_done == [true; N] {
                break;
            }
        }
        from_fn(|i| found[i].0.middle + found[i].0.half_width * x[i])
    }

    /// The panel that holds the point with these tails, and its mass below that point.
    fn panel_with(&self, tails: Tails) -> (&Segment, f64) {
        let (below, above, lower) =
            (tails.below * self.total, tails.above * self.total, tails.below < tails.above);
        let is_passed = |panel: &Segment| {
            if lower { panel.beyond.below + panel.mass < below } else { panel.beyond.above > above }
        };
        let panel = &self.panels[self.panels[..self.panels.len() - 1].partition_point(is_passed)];
        (panel, if lower { below - panel.beyond.below } else { panel.mass - (above - panel.beyond.above) })
    }
}

/// Finds panel ends, with the log density at each, that cover the mass and are nowhere too steep;
/// and the highest log density among them.
fn survey(
    log_density: &mut impl FnMut(f64) -> f64,
    modes: RangeInclusive<f64>,
    depth: f64,
) -> Result<(Vec<(f64, f64)>, f64), f64> {
    let mut point = |t: f64| (t, log_density(t));
    let (first, last) = ((modes.start() / 2.0).floor() as i32 - 1, (modes.end() / 2.0).ceil() as i32 + 1);
    let mut ends: Vec<_> = (first..=last).map(|k| point(f64::from(2 * k))).collect();
    loop {
        let peak = ends.iter().fold(f64::NEG_INFINITY, |peak, end| peak.max(end.1));
        if ends.len() > MAX_PANELS || !peak.is_finite() || ends.iter().any(|end| end.1.is_nan()) {
            return Err(peak);
        }
        let is_high = |i: usize| ends[i].1 >= peak - depth;
        let is_steep = |i: usize| (ends[i].1 - ends[i + 1].1).abs() > STEEPEST;
        // A narrow mode can hide beside any summit, however low that looks.
        let is_sharp_summit = |i: usize| {
            (1..ends.len() - 1).contains(&i)
                && ends[i].1 > ends[i - 1].1
                && ends[i].1 >= ends[i + 1].1
                && (is_steep(i - 1) || is_steep(i))
        };
        let needs_halving = |&i: &usize| {
            (is_steep(i) && (is_high(i) || is_high(i + 1))) || is_sharp_summit(i) || is_sharp_summit(i + 1)
        };
        let last = ends.len() - 1;
        let mut new: Vec<f64> =
            (0..last).filter(needs_halving).map(|i| ends[i].0.midpoint(ends[i + 1].0)).collect();
        // On this scale a lower tail can be very long, and an upper one falls off a cliff.
        new.extend(is_high(0).then(|| 2.0 * ends[0].0 - f64::from(2 * first + 2)));
        new.extend(is_high(last).then(|| ends[last].0 + 2.0));
        if new.is_empty() {
            return Ok((ends, peak));
        }
        ends.extend(new.into_iter().map(&mut point));
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
}

#[cfg(test)]
mod tests {
    use libm::exp;

    use super::*;

    #[test]
    fn recovers_gamma_distributions_of_any_shape_and_scale() {
        for (shape, rate) in [(0.1, 1.0), (1.0, 1e-20), (7.5, 1e20), (3e4, 2.0), (1e6, 1e9)] {
            let table = Tabulated::new(|t| shape * t - rate * exp(t), 0.0..=0.0, 50.0).unwrap();
            let integral = libm::lgamma(shape) - shape * log(rate);
            assert!((table.log_integral - integral).abs() < 1e-8, "{shape}");
            let mean: f64 = table.nodes().map(|(weight, t)| weight * exp(t)).sum();
            assert!((mean * rate / shape - 1.0).abs() < 1e-9, "{shape}");
            for z in [-8.0, -2.0, 0.0, 0.3, 8.0] {
                let (goal, t) = (Tails::normal(z), table.locate(Tails::normal(z)));
                for found in [table.tails(t), Tails::gamma(shape, rate * exp(t))] {
                    let error =
                        (found.below / goal.below - 1.0).abs() + (found.above / goal.above - 1.0).abs();
                    assert!(
                        error < 1e-5 && (found.below - goal.below).abs() < 1e-8,
                        "{shape} at {z}: {found:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn finds_a_narrow_second_mode() {
        let bump = |t: f64, at: f64, sd: f64| -0.5 * ((t - at) / sd).powi(2) - log(sd);
        let table = Tabulated::new(|t| bump(t, 0.0, 0.1).max(bump(t, 9.3, 0.02)), 0.0..=10.0, 50.0).unwrap();
        assert!((table.tails(5.0).below - 0.5).abs() < 1e-10);
    }

    #[test]
    fn reports_what_it_cannot_integrate() {
        let noisy = |t: f64| (1e9 * t).sin() - t * t;
        for density in [|_| 0.0, |t| t, |_| f64::NAN, |_| f64::NEG_INFINITY, noisy] {
            assert!(Tabulated::new(density, 0.0..=0.0, 50.0).is_err());
        }
    }
}
