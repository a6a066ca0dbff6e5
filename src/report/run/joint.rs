//! Two variables together, over their exact contours: the scatter of the draws, and one chain's path.

use super::contours;
use super::marginals::Bins;
use super::opening::affordable;
use super::shown::Shown;
use crate::experiment::Run;
use crate::random::{ChainRng, Purpose, stream, uniform};
use crate::report::figure::{Axis, Figure, Ink, Kind, Panel, Point, Shape, extent};
use crate::text::count;

const SCATTERED: usize = 2000;

/// The fewest and the most exact draws that make contours.
const EXACT_DRAWS: (usize, usize) = (1000, 20_000);

/// The nanoseconds that they may take, and those that one takes beyond a sweep to invert a tabulated CDF.
const BUDGET: usize = 40_000_000;
const INVERSION: usize = 2000;

/// The moves of a path, the moves that it goes on for after it arrives, and the most that it makes.
const MOVES: usize = 151;
const AFTER_ARRIVAL: usize = 100;
const MAX_MOVES: usize = 1500;

/// Two of the shown variables, with the range of each and their contours.
struct Pair<'a> {
    shown: [&'a Shown<'a>; 2],
    ranges: [[f64; 2]; 2],
    contours: Option<(&'static str, Vec<Vec<Point>>)>,
}

/// The scatter and the path. Neither has panels unless two variables vary.
pub(super) fn figures(run: &Run, shown: &[Shown], bins: &[Bins]) -> [Figure; 2] {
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
            match experiment.model().as_gaussian() {
                Some(_) => {
                    Some(("exact 50%, 80% and 95%", contours::ellipses(experiment.posterior(), [a, b])?))
                }
                None if exact.is_empty() => None,
                None => {
                    Some(("50%, 80% and 95% of exact draws, smoothed", contours::of_draws(&zipped(&exact))))
                }
            }
        });
        let pair = Pair { shown, ranges: places.map(|k| bins[k].range()), contours };
        panels.push(pair.scatter(zipped(&samples)));
        pairs.push(pair);
    }
    let caption = "Evenly spaced draws of all chains, for the most correlated pairs of the variables shown. Where there \
                   are contours, they should hold half, four fifths and all but a twentieth of the points.";
    let path = pairs.first().and_then(|pair| pair.path(run));
    [
        Figure::new("scatter", "Scatter", caption, panels),
        path.unwrap_or(Figure::new("path", "", "", Vec::new())),
    ]
}

/// Draws at the same places for every variable. The golden ratio keeps them out of step with the chains.
fn scattered(shown: &Shown) -> Vec<f64> {
    let (total, number) = (shown.values.len(), shown.values.len().min(SCATTERED));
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
    if number < EXACT_DRAWS.0 || experiment.model().as_gaussian().is_some() {
        return Vec::new();
    }
    let (mut columns, mut x) = (vec![Vec::new(); shown.len()], vec![0.0; experiment.names().len()]);
    for _ in 0..number {
        experiment.posterior().draw(rng, &mut x);
        columns
            .iter_mut()
            .zip(shown)
            .for_each(|(column, shown)| column.extend(shown.model.map(|(_, i)| x[i])));
    }
    columns
}

impl Pair<'_> {
    fn panel(&self, title: String, ranges: Option<[[f64; 2]; 2]>) -> Panel {
        let [x, y] = [0, 1].map(|k| Axis {
            range: ranges.map(|ranges| ranges[k]),
            ..Axis::new(
                self.shown[k].name(),
                if self.shown[k].is_discrete() { Kind::Count } else { Kind::Linear },
            )
        });
        let mut panel = Panel { is_square: true, ..Panel::new(title, x, y) };
        if let Some((label, lines)) = &self.contours {
            panel.add(*label, Ink::Exact, Shape::Lines(lines.clone()));
        }
        panel
    }

    fn holds(&self, point: &Point) -> bool {
        (0..2).all(|k| (self.ranges[k][0]..=self.ranges[k][1]).contains(&point[k]))
    }

    /// A view of the points and the contours in which these keep their shape, if that takes little extra room.
    fn undistorted(&self, points: &[Point]) -> Option<[[f64; 2]; 2]> {
        let contours = self.contours.as_ref()?.1.concat();
        let sides = [0, 1].map(|k| {
            let [low, high] = extent(contours.iter().map(|point| point[k]));
            let [start, end] = extent(points.iter().map(|point| point[k]).chain([low, high]));
            (start.midpoint(end), high - low, (end - start) / (high - low))
        });
        let [narrower, wider] = extent(sides.map(|(.., widths)| widths));
        (wider < 2.0 * narrower)
            .then(|| sides.map(|(middle, width, _)| [-0.54, 0.54].map(|side| middle + side * wider * width)))
    }

    fn scatter(&self, points: Vec<Point>) -> Panel {
        let mut panel = self.panel(format!("{} draws", count(points.len() as f64)), Some(self.ranges));
        let (inside, outside): (Vec<_>, Vec<_>) = points.into_iter().partition(|point| self.holds(point));
        let notes = [
            (!outside.is_empty())
                .then(|| format!("{} out of view or not finite", count(outside.len() as f64))),
            (self.contours.is_none() && self.shown.iter().all(|shown| shown.model.is_some()))
                .then(|| "too large a model for contours".to_owned()),
            self.shown
                .iter()
                .any(|shown| shown.is_discrete())
                .then(|| "whole numbers are jittered".to_owned()),
        ];
        panel.note = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
        panel.add("draws", Ink::Estimate, Shape::Cloud(inside));
        panel
    }

    fn path(&self, run: &Run) -> Option<Figure> {
        let Path { points, burn_in, lead, kind } = self.traced(run).or_else(|| self.kept())?;
        let points: Vec<_> =
            points.into_iter().take_while(|point| point.iter().all(|x| x.is_finite())).collect();
        let moves = points.len().checked_sub(1).filter(|moves| *moves > 0)?;
        let is_far = (0..2).any(|k| {
            let [low, high] = extent(points.iter().map(|point| point[k]).chain(self.ranges[k]));
            high - low > 2.5 * (self.ranges[k][1] - self.ranges[k][0])
        });
        let (title, comes_near) = (
            format!("Chain 1: {} {kind}", count(moves as f64)),
            points.iter().any(|point| self.holds(point)),
        );
        let views = [
            Some((title, self.undistorted(&points))),
            (is_far && comes_near).then(|| ("Close up".into(), Some(self.ranges))),
        ];
        let panel = |(title, ranges)| {
            let mut panel = self.panel(title, ranges);
            panel.add(
                if burn_in > 0 { "start and burn-in" } else { "" },
                Ink::BurnIn,
                Shape::Dots(points[..burn_in.min(1)].into()),
            );
            let label = if burn_in > moves {
                ""
            } else if burn_in > 0 {
                "after the burn-in"
            } else {
                "draws"
            };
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
    fn traced(&self, run: &Run) -> Option<Path> {
        let watched = [self.shown[0].model?.1, self.shown[1].model?.1];
        let is_pair = self.shown[0].model?.0.names().len() == 2;
        let has_arrived = |point: &Point| {
            let exact = self.shown.iter().flat_map(|shown| &shown.variable.exact);
            exact.zip(point).all(|(exact, &x)| exact.q5 <= Some(x) && Some(x) <= exact.q95)
        };
        let (mut points, mut burn_in, mut arrival, mut sees_updates) = (Vec::<Point>::new(), 0, None, false);
        let wanted = |arrival: Option<usize>| {
            arrival.map_or(MAX_MOVES, |at| (at + AFTER_ARRIVAL).clamp(MOVES, MAX_MOVES))
        };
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
    fn kept(&self) -> Option<Path> {
        let [x, y] = self.shown.map(|shown| shown.chain(0));
        (self.shown[0].stride == 1).then(|| Path {
            points: x.iter().zip(y).take(MOVES + 1).map(|(x, y)| [*x, *y]).collect(),
            burn_in: 0,
            lead: "The first draws of the first chain. Single updates cannot be seen in them, so each move is a whole step.",
            kind: "whole steps",
        })
    }
}

struct Path {
    points: Vec<Point>,
    /// How many of them are the start and the burn-in.
    burn_in: usize,
    /// A sentence on what the moves are, and a name for them.
    lead: &'static str,
    kind: &'static str,
}
