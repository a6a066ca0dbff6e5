//! Figures as data: what `figures.json` holds, and all that drawing needs.
//!
//! Later releases must open what this one wrote, so a field or variant may be added, with a default,
//! but never renamed or given another meaning.

use serde::{Deserialize, Serialize};

pub(super) type Point = [f64; 2];

/// `[x, low, high]`.
pub(super) type Interval = [f64; 3];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Figure {
    /// The stem of its files, and its anchor in the page.
    pub id: String,
    pub title: String,
    /// How to read it.
    pub caption: String,
    pub panels: Vec<Panel>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Panel {
    pub title: String,
    /// What the marks leave out, or why there are none.
    pub note: String,
    pub is_square: bool,
    pub x: Axis,
    pub y: Axis,
    /// From back to front.
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Axis {
    pub label: String,
    pub kind: Kind,
    /// The ends; by default a little beyond the marks.
    pub range: Option<[f64; 2]>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    #[default]
    Linear,
    /// Linear, with ticks at whole numbers only.
    Count,
    Log,
    /// These names, at 1, 2 and so on.
    Names(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    /// Its entry in the legend, if it has one.
    pub label: String,
    pub ink: Ink,
    pub shape: Shape,
}

/// What a mark stands for, which sets its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Ink {
    Exact,
    Estimate,
    /// One of several chains or settings.
    Series(usize),
    BurnIn,
    /// A threshold, or something amiss.
    Alert,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Shape {
    /// Each list is an unbroken line.
    Lines(Vec<Vec<Point>>),
    /// The same, but fine enough for a trace.
    Hairlines(Vec<Vec<Point>>),
    /// The same, dashed.
    Dashes(Vec<Vec<Point>>),
    Dots(Vec<Point>),
    /// Small, translucent dots.
    Cloud(Vec<Point>),
    Band(Vec<Interval>),
    ErrorBars(Vec<Interval>),
    /// Dashed lines across the panel, at these heights.
    Levels(Vec<f64>),
    /// Ticks along the top of the panel.
    Rug(Vec<f64>),
    /// The whole height, between two values of x.
    Span([f64; 2]),
    /// A heatmap over two axes of names.
    Cells(Vec<Cell>),
    /// A chain's path, which can be played. Its first `burn_in` points are not kept.
    Walk {
        points: Vec<Point>,
        burn_in: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Cell {
    pub at: Point,
    /// Its place on the colour scale, from 0 to 1.
    pub shade: f64,
    pub text: String,
}

impl Figure {
    pub fn new(id: &str, title: &str, caption: impl Into<String>, mut panels: Vec<Panel>) -> Self {
        // JSON has no other numbers.
        for axis in panels.iter_mut().flat_map(|panel| [&mut panel.x, &mut panel.y]) {
            axis.range = axis.range.filter(|ends| ends.iter().all(|end| end.is_finite()));
        }
        Self { id: id.into(), title: title.into(), caption: caption.into(), panels }
    }

    /// The first mark with each label.
    pub fn legend(&self) -> Vec<&Mark> {
        let mut entries: Vec<&Mark> = Vec::new();
        for mark in self.marks() {
            if !mark.label.is_empty() && entries.iter().all(|entry| entry.label != mark.label) {
                entries.push(mark);
            }
        }
        entries
    }

    /// The moves of its path, if it has one.
    pub fn moves(&self) -> Option<usize> {
        self.marks().find_map(|mark| match &mark.shape {
            Shape::Walk { points, .. } => points.len().checked_sub(1),
            _ => None,
        })
    }

    fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.panels.iter().flat_map(|panel| &panel.marks)
    }
}

impl Panel {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, ..Self::default() }
    }

    /// Adds a mark in front of the others, without whatever in it is not finite.
    pub fn add(&mut self, label: impl Into<String>, ink: Ink, shape: Shape) {
        let shape = shape.retaining(f64::is_finite, f64::is_finite);
        if shape.coordinates().iter().any(|values| !values.is_empty()) {
            self.marks.push(Mark { label: label.into(), ink, shape });
        }
    }

    /// The lowest and the highest that its marks reach.
    pub fn heights(&self) -> [f64; 2] {
        extent(self.marks.iter().map(|mark| mark.shape.coordinates()).flat_map(|[_, heights]| heights))
    }

    /// Starts the y axis at zero, so that heights compare as the values do; or makes it a log axis if they
    /// differ by more than `factor`.
    pub fn ground(&mut self, factor: f64) {
        match self.heights() {
            [low, high] if low > 0.0 && high > factor * low => self.y.kind = Kind::Log,
            [_, high] => (self.y.kind, self.y.range) = (Kind::Count, Some([0.0, 1.08 * high])),
        }
    }

    /// Adds a line with a dot at each point.
    pub fn add_dotted(&mut self, label: &str, ink: Ink, points: Vec<Point>) {
        self.add("", ink, Shape::Lines(vec![points.clone()]));
        self.add(label, ink, Shape::Dots(points));
    }
}

impl Axis {
    pub fn new(label: impl Into<String>, kind: Kind) -> Self {
        Self { label: label.into(), kind, range: None }
    }

    pub fn linear(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Linear)
    }

    pub fn within(self, range: [f64; 2]) -> Self {
        Self { range: Some(range), ..self }
    }
}

impl Shape {
    /// The parts whose coordinates pass the tests. A line is broken, and a walk ends, where one fails.
    pub fn retaining(mut self, x: impl Fn(f64) -> bool, y: impl Fn(f64) -> bool) -> Self {
        let passes = |values: &[f64]| x(values[0]) && values[1..].iter().all(|value| y(*value));
        match &mut self {
            Self::Lines(lines) | Self::Hairlines(lines) | Self::Dashes(lines) => {
                let pieces = lines.iter().flat_map(|line| line.split(|point| !passes(point)));
                *lines = pieces.filter(|piece| !piece.is_empty()).map(<[Point]>::to_vec).collect();
            }
            Self::Dots(points) | Self::Cloud(points) => points.retain(|point| passes(point)),
            Self::Band(intervals) | Self::ErrorBars(intervals) => {
                intervals.retain(|interval| passes(interval))
            }
            Self::Levels(heights) => heights.retain(|height| y(*height)),
            Self::Rug(places) => places.retain(|place| x(*place)),
            Self::Walk { points, .. } => {
                points.truncate(points.iter().take_while(|point| passes(*point)).count())
            }
            Self::Span(_) | Self::Cells(_) => {}
        }
        self
    }

    /// Every x, and every y.
    pub fn coordinates(&self) -> [Vec<f64>; 2] {
        let of_points = |points: &[Point]| [0, 1].map(|k| points.iter().map(|point| point[k]).collect());
        match self {
            Self::Lines(lines) | Self::Hairlines(lines) | Self::Dashes(lines) => of_points(&lines.concat()),
            Self::Dots(points) | Self::Cloud(points) | Self::Walk { points, .. } => of_points(points),
            Self::Band(intervals) | Self::ErrorBars(intervals) => of_points(
                &intervals.iter().flat_map(|&[x, low, high]| [[x, low], [x, high]]).collect::<Vec<_>>(),
            ),
            Self::Levels(heights) => [Vec::new(), heights.clone()],
            Self::Rug(places) => [places.clone(), Vec::new()],
            Self::Span(ends) => [ends.to_vec(), Vec::new()],
            Self::Cells(cells) => of_points(&cells.iter().map(|cell| cell.at).collect::<Vec<_>>()),
        }
    }
}

/// The least and the greatest of the finite values; the wrong way round if there are none.
pub(super) fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
}
