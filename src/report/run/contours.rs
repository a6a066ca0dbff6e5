//! Lines around the densest parts of the posterior of two variables.

use std::f64::consts::TAU;

use crate::report::figure::{Point, extent};
use crate::target::Posterior;

/// The probability within each line.
const MASSES: [f64; 3] = [0.5, 0.8, 0.95];

/// The nodes along each side of the grid, the sd of its smoothing in nodes, and that smoothing's reach.
const GRID: usize = 80;
const BANDWIDTH: f64 = 2.4;
const REACH: usize = 7;

/// The exact ellipses of two variables of a Gaussian.
pub(super) fn ellipses(posterior: &dyn Posterior, [a, b]: [usize; 2]) -> Option<Vec<Vec<Point>>> {
    let (means, sds) = ([posterior.mean(a)?, posterior.mean(b)?], [posterior.sd(a)?, posterior.sd(b)?]);
    let tilt = libm::acos(posterior.correlation(a, b)?.clamp(-1.0, 1.0));
    let ellipse = |mass: f64| {
        let radius = (-2.0 * libm::log(1.0 - mass)).sqrt();
        let point =
            |angle: f64| [0, 1].map(|k| means[k] + radius * sds[k] * libm::cos(angle + k as f64 * tilt));
        (0..=96).map(|k| point(TAU * f64::from(k) / 96.0)).collect()
    };
    Some(MASSES.map(ellipse).into())
}

/// The contours of a smoothed histogram of exact draws, each around its share of them.
pub(super) fn of_draws(draws: &[Point]) -> Vec<Vec<Point>> {
    // Shearing out the slope keeps a narrow ridge from being blurred.
    let slope = slope(draws);
    let sheared: Vec<Point> = draws.iter().map(|&[x, y]| [x, y - slope * (x - draws[0][0])]).collect();
    let frame = [0, 1].map(|k| {
        let [low, high] = tails(sheared.iter().map(|point| point[k]).collect(), 0.004);
        let step = (high - low) / (GRID - 2 * REACH - 3) as f64;
        (low - (REACH + 1) as f64 * step, step)
    });
    let node = |point: &Point| {
        let [i, j] = [0, 1].map(|k| ((point[k] - frame[k].0) / frame[k].1).round());
        let inside = 0.0..GRID as f64;
        (inside.contains(&i) && inside.contains(&j)).then_some(i as usize * GRID + j as usize)
    };
    let mut density = vec![0.0; GRID * GRID];
    sheared.iter().filter_map(node).for_each(|node| density[node] += 1.0);
    let density = blur_and_transpose(&blur_and_transpose(&density));

    let mut heights: Vec<_> =
        sheared.iter().map(|point| node(point).map_or(0.0, |node| density[node])).collect();
    let support = [0, 1].map(|k| extent(draws.iter().map(|point| point[k])));
    let place = |at: Point| {
        let [x, rest] = [0, 1].map(|k| frame[k].0 + at[k] * frame[k].1);
        let point = [x, rest + slope * (x - draws[0][0])];
        [0, 1].map(|k| point[k].max(support[k][0]).min(support[k][1]))
    };
    let level = |mass: f64| {
        *heights.select_nth_unstable_by(((1.0 - mass) * draws.len() as f64) as usize, f64::total_cmp).1
    };
    let segments = MASSES.map(level).into_iter().flat_map(|level| march(&density, level));
    segments.map(|segment| segment.map(place).into()).collect()
}

/// The values with this share of them below, and above.
fn tails(mut values: Vec<f64>, share: f64) -> [f64; 2] {
    let (beyond, last) = ((share * values.len() as f64) as usize, values.len() - 1);
    [beyond, last - beyond].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// The least-squares slope of y on x, with the far tails of each pulled in.
fn slope(draws: &[Point]) -> f64 {
    let [x, y] = [0, 1].map(|k| {
        let [low, high] = tails(draws.iter().map(|point| point[k]).collect(), 0.01);
        let values: Vec<_> = draws.iter().map(|point| point[k].max(low).min(high) - low).collect();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.into_iter().map(|value| value - mean).collect::<Vec<_>>()
    });
    crate::numeric::linalg::dot(&x, &y) / crate::numeric::linalg::dot(&x, &x)
}

fn blur_and_transpose(grid: &[f64]) -> Vec<f64> {
    let weights: [f64; REACH + 1] = std::array::from_fn(|k| libm::exp(-0.5 * (k as f64 / BANDWIDTH).powi(2)));
    let blurred = |i: usize, j: usize| {
        let near = j.saturating_sub(REACH)..(j + REACH + 1).min(GRID);
        near.map(|k| weights[k.abs_diff(j)] * grid[i * GRID + k]).sum()
    };
    (0..GRID * GRID).map(|node| blurred(node % GRID, node / GRID)).collect()
}

/// Marching squares: where the grid crosses `level`, as segments in its own coordinates.
fn march(grid: &[f64], level: f64) -> Vec<[Point; 2]> {
    let mut segments = Vec::new();
    for (i, j) in (0..GRID - 1).flat_map(|i| (0..GRID - 1).map(move |j| (i, j))) {
        let corners = [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1], [i, j]];
        let crossing = |side: &[[usize; 2]]| {
            let [from, to] = [0, 1].map(|k| grid[side[k][0] * GRID + side[k][1]] - level);
            let share = ((from > 0.0) != (to > 0.0)).then(|| from / (from - to))?;
            Some([0, 1].map(|k| side[0][k] as f64 * (1.0 - share) + side[1][k] as f64 * share))
        };
        segments.extend(corners.windows(2).filter_map(crossing).collect::<Vec<_>>().as_chunks::<2>().0);
    }
    segments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Experiment;
    use crate::random::{Purpose, stream};

    /// On a Gaussian, a contour around mass `m` is at squared Mahalanobis distance `-2 ln(1 - m)`.
    #[test]
    fn both_kinds_of_contour_hold_their_masses() {
        let config = "model = { kind = 'gaussian', mean = [5, -2], sd = [1, 30], correlation = 0.99 }";
        let (experiment, rng) = (Experiment::parse(config).unwrap(), &mut stream(1, 0, Purpose::Start));
        let mass = |&[x, y]: &Point| {
            let (u, v) = (x - 5.0, (y + 2.0) / 30.0);
            1.0 - (-(u * u - 1.98 * u * v + v * v) / (1.0 - 0.99 * 0.99) / 2.0).exp()
        };
        for (line, wanted) in ellipses(experiment.posterior(), [0, 1]).unwrap().iter().zip(MASSES) {
            assert!(line.iter().all(|point| (mass(point) - wanted).abs() < 1e-9));
        }
        let mut draws = vec![[0.0; 2]; 20_000];
        draws.iter_mut().for_each(|x| experiment.posterior().draw(rng, x));
        let masses: Vec<_> = of_draws(&draws).concat().iter().map(mass).collect();
        for wanted in MASSES {
            let is_nearest =
                |mass: f64| MASSES.iter().all(|other| (mass - wanted).abs() <= (mass - other).abs());
            let own: Vec<_> = masses.iter().copied().filter(|mass| is_nearest(*mass)).collect();
            let error = own.iter().sum::<f64>() / own.len() as f64 - wanted;
            assert!(error.abs() < 4.0 * (wanted * (1.0 - wanted) / 20_000.0).sqrt(), "{error} at {wanted}");
        }
    }
}
