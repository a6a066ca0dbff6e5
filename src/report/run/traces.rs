//! The kept draws in order: traces and autocorrelation.

use rayon::prelude::*;

use super::shown::{BUCKETS, Shown, excuse, extent_of};
use crate::record::{Kind as Command, Record, Variable};
use crate::report::figure::{Axis, Figure, Ink, Kind, Panel, Point, Shape};
use crate::system::workers::vectorized;
use crate::text::count;

/// The most lags that are drawn as dots.
const MAX_DOTS: usize = 100;

pub(super) fn traces(record: &Record, shown: &[Shown]) -> Figure {
    let caption = "The draws after the burn-in, with the highest and lowest of each stretch kept. Chains that mix well \
                   overlap in an even band; one that drifts, sticks or keeps to itself stands out.";
    Figure::new("traces", "Traces", caption, shown.par_iter().map(|shown| trace(record, shown)).collect())
}

fn trace(record: &Record, shown: &Shown) -> Panel {
    // The rows of a file keep their numbers.
    let first = 1.0 + if record.kind == Command::Diagnose { record.burn_in as f64 } else { 0.0 };
    let place = |index: f64| first + index * shown.stride as f64;
    let mut panel = Panel::new(shown.name(), Axis::new("draw", Kind::Count), Axis::linear("value"));
    if shown.envelope.iter().all(|[_, low, high]| low > high) {
        return Panel { note: "no draw is finite".into(), ..panel };
    }
    if first > 1.0 && record.burn_in <= 4 * record.draws {
        panel.add("burn-in, not read", Ink::BurnIn, Shape::Span([0.0, first - 1.0]));
    }
    if record.chains > shown.featured.len() {
        let band = shown.envelope.iter().map(|&[index, low, high]| [place(index), low, high]);
        panel.add("range of all chains", Ink::Estimate, Shape::Band(band.collect()));
    }
    for (k, (chain, label)) in shown.featured.iter().enumerate() {
        let points: Vec<_> =
            outline(shown.chain(*chain)).into_iter().map(|[index, x]| [place(index), x]).collect();
        let shape = if points.len() > 1 { Shape::Hairlines(vec![points]) } else { Shape::Dots(points) };
        panel.add(label, Ink::Series(k), shape);
    }
    add_quantiles(&mut panel, shown.variable);

    let mut notes = vec![shown.featured_note()];
    if !shown.is_whole {
        panel.add("extremes of all draws", Ink::Estimate, Shape::Levels(shown.range.into()));
        notes.push(match shown.stride {
            1 => format!("of the first {}", count((shown.values.len() / shown.length) as f64)),
            stride => format!("1 draw in {}", count(stride as f64)),
        });
    }
    if shown.variable.summary.mean.is_none() {
        let (bucket, mut faults) = (shown.length.div_ceil(BUCKETS), [None; BUCKETS]);
        for (index, _) in shown.values.iter().enumerate().filter(|(_, x)| !x.is_finite()) {
            faults[index % shown.length / bucket] = Some(place((index % shown.length) as f64));
        }
        panel.add("NaN or infinite", Ink::Alert, Shape::Rug(faults.into_iter().flatten().collect()));
    }
    notes.retain(|note| !note.is_empty());
    Panel { note: notes.join("; "), ..panel }
}

pub(super) fn add_quantiles(panel: &mut Panel, variable: &Variable) {
    let quantiles = variable.exact.iter().flat_map(|exact| [exact.q5, exact.median, exact.q95]);
    panel.add("exact 5%, 50% and 95%", Ink::Exact, Shape::Levels(quantiles.flatten().collect()));
}

/// A series against its index, in few points: its ends, and the least and the greatest of each stretch.
/// A stretch with no finite value breaks the line.
pub(super) fn outline(values: &[f64]) -> Vec<Point> {
    let bucket = values.len().div_ceil(BUCKETS).max(1);
    let mut indices = vec![0];
    for (k, stretch) in values.chunks(bucket).enumerate() {
        let find = |extreme: f64| {
            // Whole blocks are passed over without a branch for each value.
            let holds = |block: &[f64]| block.iter().fold(false, |found, &x| found | (x == extreme));
            let start = 64 * vectorized!(stretch.chunks(64).position(holds))?;
            Some(start + stretch[start..].iter().position(|&x| x == extreme)?)
        };
        let [low, high] = vectorized!(extent_of(stretch)).map(|extreme| find(extreme).unwrap_or(0));
        indices.extend([low.min(high), low.max(high)].map(|index| k * bucket + index));
    }
    indices.push(values.len().saturating_sub(1));
    indices.dedup();
    indices.into_iter().filter_map(|index| Some([index as f64, *values.get(index)?])).collect()
}

/// From each variable's estimated autocorrelations. There are no panels if no variable has any.
pub(super) fn autocorrelation<'a>(variables: impl Iterator<Item = (&'a Variable, Vec<f64>)>) -> Figure {
    let panel = |(variable, estimates): (&Variable, Vec<f64>)| {
        let (x, y) = (Axis::new("lag", Kind::Count), Axis::linear("autocorrelation"));
        let mut panel = Panel::new(&variable.summary.name, x, y);
        if estimates.len() < 2 {
            return Panel { note: excuse(variable), ..panel };
        }
        let exact = variable.exact.as_ref().and_then(|exact| exact.mixing.acf.as_deref()).unwrap_or_default();
        let points = outline(&estimates);
        let lowest = estimates.iter().chain(exact).copied().fold(0.0, f64::min);
        panel.y.range = Some([lowest - 0.08, estimates.iter().copied().fold(1.0, f64::max) + 0.05]);
        panel.add("exact", Ink::Exact, Shape::Lines(vec![outline(exact)]));
        let shape =
            if points.len() <= MAX_DOTS { Shape::Dots(points) } else { Shape::Hairlines(vec![points]) };
        panel.add("estimate", Ink::Estimate, shape);
        panel
    };
    let mut panels: Vec<_> = variables.map(panel).collect();
    if panels.iter().all(|panel| panel.marks.is_empty()) {
        panels.clear();
    }
    let caption = "The correlation between draws that are so many apart. The sooner it reaches zero, the more each draw \
                   is worth. Where the exact curve is known, the estimates should lie on it.";
    Figure::new("autocorrelation", "Autocorrelation", caption, panels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_keeps_a_lone_extreme_in_its_place() {
        for length in [3, 161, 100_003] {
            let mut values = vec![0.0; length];
            (values[length / 3], values[length / 3 + 1]) = (9.0, -7.0);
            let (points, at) = (outline(&values), (length / 3) as f64);
            assert!(points.len() <= 2 * BUCKETS + 2 && points.is_sorted_by_key(|point| point[0]));
            assert!(points.contains(&[at, 9.0]) && points.contains(&[at + 1.0, -7.0]));
        }
    }
}
