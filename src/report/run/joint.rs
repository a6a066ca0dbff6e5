//! The pairs of variables that are shown together, and the scatter of their draws.

use super::marginals::Bins;
use super::pair::Pair;
use super::shown::Shown;
use super::{contours, path};
use crate::experiment::Run;
use crate::random::{ChainRng, Purpose, stream, uniform};
use crate::report::figure::{Figure, Ink, Panel, Point, Shape};
use crate::text::count;

const SCATTERED: usize = 2000;

/// The fewest and the most exact draws that make contours.
const EXACT_DRAWS: (usize, usize) = (1000, 20_000);

/// The nanoseconds that they may take, and those that one takes beyond a sweep to invert a tabulated CDF.
const BUDGET: usize = 40_000_000;
const INVERSION: usize = 2000;

/// The scatter and the path. There are no panels and no path unless two variables vary.
pub(super) fn figures(run: &Run, shown: &[Shown], bins: &[Bins]) -> (Figure, Option<Figure>) {
    let rng = &mut stream(0, usize::MAX, Purpose::Start);
    let samples: Vec<_> = shown.iter().map(scattered).collect();
    let chosen = choose(shown, &samples);
    let exact = if chosen.is_empty() { Vec::new() } else { exact_draws(shown, rng) };
    let (mut pairs, mut panels) = (Vec::new(), Vec::new());
    for places in chosen {
        let shown = places.map(|k| &shown[k]);
        let mut zipped = |columns: &[Vec<f64>]| -> Vec<Point> {
            let [x, y] = [0, 1].map(|k| jittered(&columns[places[k]], shown[k].is_discrete(), rng));
            x.into_iter().zip(y).map(Point::from).collect()
        };
        let contours = shown[0].model.zip(shown[1].model).and_then(|((experiment, a), (_, b))| {
            if experiment.target().as_gaussian().is_some() {
                return Some(("exact 50%, 80% and 95%", contours::ellipses(experiment.posterior(), [a, b])?));
            }
            let label = "50%, 80% and 95% of exact draws, smoothed";
            (!exact.is_empty()).then(|| (label, contours::of_draws(&zipped(&exact))))
        });
        let pair = Pair { shown, ranges: places.map(|k| bins[k].range()), contours };
        panels.push(scatter(&pair, zipped(&samples)));
        pairs.push(pair);
    }
    let caption = "Evenly spaced draws of all chains, for the most correlated pairs of the variables shown. Where there \
                   are contours, they should hold half, four fifths and all but a twentieth of the points.";
    let path = pairs.first().and_then(|pair| path::figure(pair, run));
    (Figure::new("scatter", "Scatter", caption, panels), path)
}

/// Draws at the same places for every variable. The golden ratio keeps them out of step with the chains.
fn scattered(shown: &Shown) -> Vec<f64> {
    let (total, number) = (shown.values.len(), shown.values.len().min(SCATTERED));
    if let Some(weights) = shown.weights {
        // Systematic resampling.
        let (mut points, mut reached) = (Vec::new(), 0.0);
        for (&value, weight) in shown.values.iter().zip(weights) {
            reached += weight * number as f64 / total as f64;
            points.resize(reached.round() as usize, value);
        }
        return points;
    }
    let place = |k: usize| {
        k * total / number + ((k as f64 * 0.618_033_988_75).fract() * (total / number) as f64) as usize
    };
    (0..number).map(|k| shown.values[place(k)]).collect()
}

fn jittered(values: &[f64], is_discrete: bool, rng: &mut ChainRng) -> Vec<f64> {
    values.iter().map(|x| if is_discrete { x + uniform(rng) - 0.5 } else { *x }).collect()
}

/// The worst variable with its closest partner, then the closest of the other pairs.
fn choose(shown: &[Shown], samples: &[Vec<f64>]) -> Vec<[usize; 2]> {
    let varies = |k: &usize| shown[*k].range[0] < shown[*k].range[1] || shown[*k].model.is_some();
    let usable: Vec<_> = (0..shown.len()).filter(varies).collect();
    let strength = |&[a, b]: &[usize; 2]| {
        let scores = |k: usize| {
            let summary = &shown[k].variable.summary;
            samples[k].iter().map(move |x| Some((x - summary.mean?) / summary.sd?))
        };
        let products: f64 = scores(a).zip(scores(b)).filter_map(|(u, v)| Some(u? * v?)).sum();
        products.abs().max(0.0)
    };
    let pairs = usable.iter().flat_map(|&a| usable.iter().filter(move |&&b| a < b).map(move |&b| [a, b]));
    // Draws that were reduced in different ways do not pair up.
    let pairs = pairs.filter(|&[a, b]| shown[a].values.len() == shown[b].values.len());
    let mut pairs: Vec<_> = pairs.map(|pair| (strength(&pair), pair)).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    if let Some(first) = pairs.iter().position(|(_, pair)| pair[0] == usable[0]) {
        pairs[..=first].rotate_right(1);
    }
    let in_order =
        |(_, [a, b]): (f64, [usize; 2])| if shown[a].place < shown[b].place { [a, b] } else { [b, a] };
    pairs.into_iter().take(2).map(in_order).collect()
}

/// Exact draws of each shown variable that has a model, unless they are not needed or too costly.
fn exact_draws(shown: &[Shown], rng: &mut ChainRng) -> Vec<Vec<f64>> {
    let Some((experiment, _)) = shown.iter().find_map(|shown| shown.model) else { return Vec::new() };
    let number = (BUDGET / (experiment.sweep_cost() + INVERSION)).min(EXACT_DRAWS.1);
    if number < EXACT_DRAWS.0 || experiment.target().as_gaussian().is_some() {
        return Vec::new();
    }
    let (mut columns, mut x) = (vec![Vec::new(); shown.len()], vec![0.0; experiment.names().len()]);
    for _ in 0..number {
        experiment.posterior().draw(rng, &mut x);
        for (column, shown) in columns.iter_mut().zip(shown) {
            column.extend(shown.model.map(|(_, i)| x[i]));
        }
    }
    columns
}

fn scatter(pair: &Pair, points: Vec<Point>) -> Panel {
    let mut panel = pair.panel(format!("{} draws", count(points.len() as f64)), Some(pair.ranges));
    let (inside, outside): (Vec<_>, Vec<_>) = points.into_iter().partition(|point| pair.holds(point));
    let notes = [
        (!outside.is_empty()).then(|| format!("{} out of view or not finite", count(outside.len() as f64))),
        (pair.contours.is_none() && pair.shown.iter().all(|shown| shown.model.is_some()))
            .then(|| "too large a model for contours".to_owned()),
        pair.shown.iter().any(|shown| shown.is_discrete()).then(|| "whole numbers are jittered".to_owned()),
    ];
    panel.note = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
    panel.add("draws", Ink::Estimate, Shape::Cloud(inside));
    panel
}
