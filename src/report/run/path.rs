//! The first chain's path into the posterior of two variables.

use super::opening::affordable;
use super::pair::Pair;
use crate::experiment::Run;
use crate::report::figure::{Figure, Ink, Point, Shape, extent};
use crate::text::count;

/// The moves of a path, the moves that it goes on for after it arrives, and the most that it makes.
const MOVES: usize = 151;
const AFTER_ARRIVAL: usize = 100;
const MAX_MOVES: usize = 1500;

struct Path {
    points: Vec<Point>,
    /// How many of them are the start and the burn-in.
    burn_in: usize,
    /// A sentence on what the moves are, and a name for them.
    lead: &'static str,
    kind: &'static str,
}

pub(super) fn figure(pair: &Pair, run: &Run) -> Option<Figure> {
    let Path { points, burn_in, lead, kind } = traced(pair, run).or_else(|| kept(pair))?;
    let points: Vec<_> = points.into_iter().take_while(|point| point.iter().all(|x| x.is_finite())).collect();
    let moves = points.len().checked_sub(1).filter(|moves| *moves > 0)?;
    let is_far = (0..2).any(|k| {
        let [low, high] = extent(points.iter().map(|point| point[k]).chain(pair.ranges[k]));
        high - low > 2.5 * (pair.ranges[k][1] - pair.ranges[k][0])
    });
    let (title, comes_near) =
        (format!("Chain 1: {} {kind}", count(moves as f64)), points.iter().any(|point| pair.holds(point)));
    let views = [
        Some((title, undistorted(pair, &points))),
        (is_far && comes_near).then(|| ("Close up".into(), Some(pair.ranges))),
    ];
    let panel = |(title, ranges)| {
        let mut panel = pair.panel(title, ranges);
        let (start, label) = match burn_in {
            0 => ("", "draws"),
            _ => ("start and burn-in", if burn_in > moves { "" } else { "after the burn-in" }),
        };
        panel.add(start, Ink::BurnIn, Shape::Dots(points[..burn_in.min(1)].into()));
        if !comes_near {
            panel.note = "it has yet to come near the posterior".into();
        }
        panel.add(label, Ink::Estimate, Shape::Walk { points: points.clone(), burn_in });
        panel
    };
    let caption = format!("{lead} Short moves along a narrow ridge are what make a chain slow.");
    Some(Figure::new("path", "The path", caption, views.into_iter().flatten().map(panel).collect()))
}

/// The first chain from its start, until a while after it comes among the exact 5% and 95% quantiles.
fn traced(pair: &Pair, run: &Run) -> Option<Path> {
    let watched = [pair.shown[0].model?.1, pair.shown[1].model?.1];
    let is_pair = pair.shown[0].model?.0.names().len() == 2;
    let has_arrived = |point: &Point| {
        let exact = pair.shown.iter().flat_map(|shown| &shown.variable.exact);
        exact.zip(point).all(|(exact, &x)| exact.q5 <= Some(x) && Some(x) <= exact.q95)
    };
    let (mut points, mut burn_in, mut arrival, mut sees_updates) = (Vec::<Point>::new(), 0, None, false);
    let wanted =
        |arrival: Option<usize>| arrival.map_or(MAX_MOVES, |at| (at + AFTER_ARRIVAL).clamp(MOVES, MAX_MOVES));
    for (sweep, rows) in run.trace(0, &watched)?.take(affordable(run).max(2)).enumerate() {
        sees_updates |= rows.len() > 2;
        // Updates of other variables do not move the pair.
        for point in rows.as_chunks::<2>().0 {
            if is_pair || rows.len() == 2 || points.last() != Some(point) {
                arrival = arrival.or(has_arrived(point).then_some(points.len()));
                points.push(*point);
            }
        }
        burn_in = if sweep <= run.record.burn_in { points.len() } else { burn_in };
        if points.len() > wanted(arrival) {
            break;
        }
    }
    points.truncate(wanted(arrival) + 1);
    let is_staircase = points.windows(2).all(|step| step[0][0] == step[1][0] || step[0][1] == step[1][1]);
    let (lead, kind) = match (sees_updates, is_staircase) {
        (true, true) => (
            "The first chain from its start, one coordinate at a time: each move is one update of one of these \
             two variables, given all the others.",
            if is_pair { "half-steps" } else { "updates" },
        ),
        (true, false) => (
            "The first chain from its start, one update at a time. A slanted move is an update that changes \
             both of these variables at once.",
            "updates",
        ),
        (false, _) => (
            "The first chain from its start. Single updates of this sampler cannot be seen, so each move is a \
             whole step.",
            "whole steps",
        ),
    };
    Some(Path { points, burn_in, lead, kind })
}

/// The first chain's first draws, where its start is not known.
fn kept(pair: &Pair) -> Option<Path> {
    let [x, y] = pair.shown.map(|shown| shown.chain(0));
    (pair.shown[0].stride == 1).then(|| Path {
        points: x.iter().zip(y).take(MOVES + 1).map(|(x, y)| [*x, *y]).collect(),
        burn_in: 0,
        lead: "The first draws of the first chain. Single updates cannot be seen in them, so each move is a \
               whole step.",
        kind: "whole steps",
    })
}

/// A view of the points and the contours in which these keep their shape, if that takes little extra room.
fn undistorted(pair: &Pair, points: &[Point]) -> Option<[[f64; 2]; 2]> {
    let contours = pair.contours.as_ref()?.1.concat();
    let sides = [0, 1].map(|k| {
        let [low, high] = extent(contours.iter().map(|point| point[k]));
        let [start, end] = extent(points.iter().map(|point| point[k]).chain([low, high]));
        (start.midpoint(end), high - low, (end - start) / (high - low))
    });
    let [narrower, wider] = extent(sides.map(|(.., widths)| widths));
    (wider < 2.0 * narrower)
        .then(|| sides.map(|(middle, width, _)| [-0.54, 0.54].map(|side| middle + side * wider * width)))
}
