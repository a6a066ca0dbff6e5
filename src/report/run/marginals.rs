//! Each variable's draws without their order: histograms and rank plots.

use rayon::prelude::*;

use super::shown::Shown;
use crate::report::figure::{Axis, Figure, Ink, Kind, Panel, Point, Shape, extent};
use crate::report::scale::shortest;
use crate::text::{count, on_scale, significant};

const BINS: usize = 48;
const RANK_BINS: usize = 20;

/// The most draws that a histogram counts.
const MAX_COUNTED: usize = 1 << 20;

/// The bins of a histogram. They hold every draw, unless a long tail would leave no room for the rest.
pub(super) struct Bins {
    pub edges: Vec<f64>,
    /// The exact CDF at each edge, if there is one.
    pub cdf: Vec<f64>,
}

impl Bins {
    pub fn new(shown: &Shown) -> Self {
        let posterior = shown.model.map(|(experiment, i)| (experiment.posterior(), i));
        let drawn = match shown.weights {
            Some(_) => [shown.variable.summary.q5, shown.variable.summary.q95],
            None => [1, 19].map(|k| shown.sample.get(shown.sample.len() * k / 20).map(|(x, _)| *x)),
        };
        let exact = shown.variable.exact.iter().flat_map(|exact| [exact.q5, exact.q95]);
        let [inner_low, inner_high] = extent(exact.chain(drawn).flatten());
        let reach = if inner_high > inner_low { inner_high - inner_low } else { f64::INFINITY };
        let tails =
            posterior.iter().flat_map(|(posterior, i)| [0.001, 0.999].map(|p| posterior.quantile(*i, p)));
        let [low, high] = extent(tails.chain(shown.range));
        let [low, high] =
            if low <= high { [low.max(inner_low - reach), high.min(inner_high + reach)] } else { [0.0; 2] };

        let edges: Vec<f64> = if shown.is_discrete() {
            let (low, values) = (low.floor(), high.ceil() - low.floor() + 1.0);
            let width = (values / BINS as f64).ceil();
            (0..=(values / width).ceil() as usize).map(|k| low - 0.5 + k as f64 * width).collect()
        } else if low == high {
            [-1.0, 1.0].map(|side| low + side * if low == 0.0 { 0.5 } else { low.abs() / 100.0 }).into()
        } else {
            // A bin is several floats wide, or its count would show their spacing.
            let floats = (high - low) / (f64::EPSILON * low.abs().max(high.abs()));
            let bins = (2 * shown.sample.len().isqrt()).clamp(8, BINS).min((floats / 8.0) as usize).max(1);
            (0..=bins)
                .map(|k| k as f64 / bins as f64)
                .map(|share| low * (1.0 - share) + high * share)
                .collect()
        };
        let cdf =
            posterior.iter().flat_map(|(posterior, i)| edges.iter().map(|&x| posterior.cdf(*i, x))).collect();
        Self { edges, cdf }
    }

    pub fn range(&self) -> [f64; 2] {
        [self.edges[0], self.edges[self.edges.len() - 1]]
    }
}

pub(super) fn histograms(shown: &[Shown], bins: &[Bins]) -> Figure {
    let caption = "The draws of all chains together. Where the posterior is known, the outline should follow the \
                   grey shape, which is the exact probability of each bin.";
    Figure::new("histograms", "Histograms", caption, shown.par_iter().zip(bins).map(histogram).collect())
}

fn histogram((shown, bins): (&Shown, &Bins)) -> Panel {
    let ([low, high], number, is_discrete) = (bins.range(), bins.edges.len() - 1, shown.is_discrete());
    let x = Axis::new("value", if is_discrete { Kind::Count } else { Kind::Linear });
    let mut panel =
        Panel::new(shown.name(), x, Axis::linear(if is_discrete { "probability" } else { "density" }));
    if shown.sample.is_empty() {
        return Panel { note: "no draw is finite".into(), ..panel };
    }
    if shown.range[0] == shown.range[1] && bins.cdf.is_empty() {
        return Panel { note: format!("every finite draw is {}", shortest(shown.range[0])), ..panel };
    }
    // A heavy draw must not be skipped.
    let step = if shown.weights.is_some() { 1 } else { shown.values.len().div_ceil(MAX_COUNTED) | 1 };
    let (mut counts, mut outside, mut faults) = (vec![0.0; number], 0.0, 0.0);
    let scale = number as f64 / (high - low);
    for (index, &x) in shown.values.iter().enumerate().step_by(step) {
        let weight = shown.weights.map_or(1.0, |weights| weights[index]);
        if (low..=high).contains(&x) {
            counts[(((x - low) * scale) as u32 as usize).min(number - 1)] += weight;
        } else if x.is_finite() {
            outside += weight;
        } else {
            faults += weight;
        }
    }
    let total = counts.iter().sum::<f64>() + outside;
    let exact: Vec<_> = bins.cdf.windows(2).map(|cdf| (cdf[1] - cdf[0]) * scale).collect();
    let heights: Vec<_> = counts.iter().map(|count| count / total * scale).collect();
    panel.y.range = Some([0.0, 1.06 * extent(heights.iter().chain(&exact).copied())[1]]);

    let centres = bins.edges.windows(2).map(|edges| edges[0].midpoint(edges[1]));
    // A line through the middles of a few wide bins would have a shape of its own.
    let curve = match is_discrete || number < BINS / 2 {
        true => steps(&bins.edges, &exact),
        false => {
            let heights = exact.first().into_iter().chain(&exact).chain(exact.last());
            [low].into_iter().chain(centres).chain([high]).zip(heights).map(|(x, y)| [x, *y]).collect()
        }
    };
    panel.add("exact", Ink::Exact, Shape::Band(curve.iter().map(|&[x, y]| [x, 0.0, y]).collect()));
    let outline = [vec![[low, 0.0]], steps(&bins.edges, &heights), vec![[high, 0.0]]].concat();
    panel.add("draws", Ink::Estimate, Shape::Lines(vec![outline]));

    let share = |part: f64| significant(100.0 * part / (total + faults), 2);
    let [least, greatest] = shown.range.map(|x| on_scale(x, high - low));
    panel.note = match (faults > 0.0, outside > 0.0) {
        (true, _) => format!("without the {}% that are NaN or infinite", share(faults)),
        (_, true) if shown.weights.is_some() => format!("{}% of the weight out of view", share(outside)),
        (_, true) => {
            format!("{} of {} out of view; range {least} to {greatest}", count(outside), count(total))
        }
        _ if step > 1 || !shown.is_whole => {
            format!("{} of the draws; range of all {least} to {greatest}", count(total))
        }
        _ => String::new(),
    };
    panel
}

fn steps(edges: &[f64], heights: &[f64]) -> Vec<Point> {
    edges.windows(2).zip(heights).flat_map(|(edges, &y)| [[edges[0], y], [edges[1], y]]).collect()
}

/// There are no panels for a single chain.
pub(super) fn ranks(shown: &[Shown]) -> Figure {
    let caption = "Where each chain's draws rank among those of all chains, for up to 32,768 evenly spaced draws of up \
                   to 64 chains. If the chains agree, every line is flat but for noise; a slope, hump or spike is a \
                   chain that differs. Among many short chains, those of the lowest and highest mean lean by chance.";
    let several = shown.par_iter().filter(|shown| shown.sampled.len() > 1);
    Figure::new("ranks", "Rank plots", caption, several.map(rank_plot).collect())
}

fn rank_plot(shown: &Shown) -> Panel {
    let x = Axis::linear("rank, as a share of all draws").within([0.0, 1.0]);
    let mut panel = Panel::new(shown.name(), x, Axis::linear("relative frequency"));
    if shown.range[0] >= shown.range[1] || shown.sample.is_empty() {
        return Panel { note: "there are no two different draws to rank".into(), ..panel };
    }
    let bins = (shown.sample.len() / shown.sampled.len() / 10).clamp(2, RANK_BINS);
    let frequencies = rank_frequencies(&shown.sample, shown.sampled.len(), bins);
    let edges: Vec<_> = (0..=bins).map(|k| k as f64 / bins as f64).collect();
    panel.y.range = Some([0.0, (1.06 * extent(frequencies.concat())[1]).max(2.0)]);
    if frequencies.len() > shown.featured.len() {
        let band = (0..bins).flat_map(|bin| {
            let [low, high] = extent(frequencies.iter().map(|chain| chain[bin]));
            [[edges[bin], low, high], [edges[bin + 1], low, high]]
        });
        let label = format!("range of {} chains", frequencies.len());
        panel.add(label, Ink::Estimate, Shape::Band(band.collect()));
    }
    panel.add("exact: uniform", Ink::Exact, Shape::Levels(vec![1.0]));
    for (k, ((_, label), heights)) in shown.featured.iter().zip(&frequencies).enumerate() {
        panel.add(label, Ink::Series(k), Shape::Lines(vec![steps(&edges, heights)]));
    }
    Panel { note: shown.featured_note(), ..panel }
}

/// Each chain's share of its draws in each bin of ranks, over the uniform share. Tied draws are spread
/// evenly over the ranks that they hold together, so a discrete variable is flat too.
fn rank_frequencies(sorted: &[(f64, u32)], chains: usize, bins: usize) -> Vec<Vec<f64>> {
    let (mut counts, mut rank) = (vec![vec![0.0; bins]; chains], 0);
    let place = |rank: usize| (rank * bins) as f64 / sorted.len() as f64;
    for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
        let (from, to) = (place(rank), place(rank + tied.len()));
        let share = |bin: usize| (to.min(bin as f64 + 1.0) - from.max(bin as f64)) / (to - from);
        for &(_, chain) in tied {
            let held =
                counts[chain as usize].iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize);
            held.for_each(|(bin, count)| *count += share(bin));
        }
        rank += tied.len();
    }
    let relative = |counts: Vec<f64>| {
        let uniform = counts.iter().sum::<f64>() / bins as f64;
        counts.into_iter().map(|count| count / uniform).collect()
    };
    counts.into_iter().map(relative).collect()
}

#[cfg(test)]
mod tests {
    use super::rank_frequencies;

    #[test]
    fn ties_are_flat_and_separate_chains_are_not() {
        let alike: Vec<_> = (0..60).map(|k| (f64::from(k >= 14), k % 2)).collect();
        assert!(rank_frequencies(&alike, 2, 4).concat().iter().all(|height| (height - 1.0).abs() < 1e-12));
        let apart: Vec<_> = (0..64).map(|k| (f64::from(k), k / 32)).collect();
        assert_eq!(rank_frequencies(&apart, 2, 4), [[2.0, 2.0, 0.0, 0.0], [0.0, 0.0, 2.0, 2.0]]);
    }
}
