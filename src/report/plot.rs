//! Figures as SVG and PNG. This is the only file that knows kuva.
//!
//! Kuva lays out the axes and writes both formats. It is given only finite numbers of moderate size,
//! and text in which `$` does not start a formula.

use std::fmt::Write;
use std::sync::Arc;

use kuva::backend::raster::RasterBackend;
use kuva::backend::svg::SvgBackend;
use kuva::plot::colormap::ColorMap;
use kuva::render::axis::{add_axes_and_grid, add_labels_and_title};
use kuva::render::color::Color;
use kuva::render::layout::{AxisLabelOverlap, ComputedLayout, Layout, TickFormat};
use kuva::render::render::{PathData, Primitive, Scene, TextAnchor};

use super::figure::{Cell, Figure, Ink, Kind, Mark, Panel, Point, Shape};
use super::scale::{Scale, shorten};

const WIDTH: f64 = 440.0;
const TEXT: &str = "#1c2126";
const MUTED: &str = "#59636e";

/// A generous width for a character, over its size.
const EM: f64 = 0.6;

/// The palette of Okabe and Ito (2008), which stays distinct under colour blindness.
pub(super) const SERIES: [&str; 6] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];

impl Ink {
    /// The colour of a line, and that of an area.
    fn colours(self) -> (Color, Color) {
        let (line, area) = match self {
            Self::Exact => (TEXT, "#dadde1"),
            Self::Estimate => (SERIES[0], "#d3e6f3"),
            Self::Series(k) => (SERIES[k % SERIES.len()], SERIES[k % SERIES.len()]),
            Self::BurnIn => (SERIES[1], "#fbeed0"),
            Self::Alert => (SERIES[5], "#f7dfcc"),
        };
        (line.into(), area.into())
    }
}

/// Something drawn, and ready to be written.
pub(super) struct Drawing(Scene);

impl Drawing {
    fn new(width: f64, height: f64) -> Self {
        let mut scene = Scene::new(width, height);
        scene.font_family = Some("Helvetica, Arial, sans-serif".into());
        scene.text_color = Some(TEXT.into());
        Self(scene)
    }

    /// One of a figure's panels. `id` must be unique in the page.
    pub fn panel(figure: &Figure, panel: &Panel, id: &str) -> Self {
        let mut drawing = Self::new(WIDTH, height(figure, panel));
        drawing.add_panel(figure, panel, id, None);
        drawing
    }

    /// The sample of a mark that stands in a legend.
    pub fn swatch(mark: &Mark) -> Self {
        let mut drawing = Self::new(22.0, 14.0);
        drawing.add_swatch(mark, [0.0, 7.0]);
        drawing
    }

    /// A whole figure, with its title and legend. With `moves`, a path stops after that many.
    pub fn figure(figure: &Figure, moves: Option<usize>) -> Self {
        let mut drawing = Self::new(WIDTH * figure.panels.len().clamp(1, 2) as f64, 0.0);
        drawing.add_text([12.0, 24.0], &figure.title, 17, TEXT, TextAnchor::Start);
        let [mut x, mut y] = [12.0, 44.0];
        for mark in figure.legend() {
            let label = shorten(&mark.label, 54);
            let width = 42.0 + EM * 12.0 * label.chars().count() as f64;
            if x > 12.0 && x + width > drawing.0.width {
                (x, y) = (12.0, y + 18.0);
            }
            drawing.add_swatch(mark, [x, y]);
            drawing.add_text([x + 27.0, y + 4.0], &label, 12, TEXT, TextAnchor::Start);
            x += width;
        }
        y += 12.0;
        for (row, panels) in figure.panels.chunks(2).enumerate() {
            for (column, panel) in panels.iter().enumerate() {
                let transform = Some(format!("translate({},{y})", WIDTH * column as f64));
                drawing.0.add(Primitive::GroupStart { transform, title: None, extra_attrs: None });
                drawing.add_panel(figure, panel, &format!("panel-{row}-{column}"), moves);
                drawing.0.add(Primitive::GroupEnd);
            }
            y += panels.iter().map(|panel| height(figure, panel)).fold(0.0, f64::max);
        }
        drawing.0.height = y + 6.0;
        drawing
    }

    pub fn svg(&self) -> String {
        let scalable = format!("<svg viewBox=\"0 0 {} {}\"", self.0.width, self.0.height);
        SvgBackend::new().render_scene(&self.0).replacen("<svg", &scalable, 1)
    }

    pub fn png(&self, scale: f32) -> Result<Vec<u8>, String> {
        RasterBackend { scale }.render_scene(&self.0)
    }

    fn add_panel(&mut self, figure: &Figure, panel: &Panel, id: &str, moves: Option<usize>) {
        let (view, layout) = Viewport::new(figure, panel);
        let [left, top, right, bottom] = view.edges();
        self.add_text([left, 17.0], &shorten(&panel.title, 42), 14, TEXT, TextAnchor::Start);
        if let Some(Primitive::Text { bold, .. }) = self.0.elements.last_mut() {
            *bold = true;
        }
        if panel.marks.is_empty() {
            self.0.add(rectangle(view.edges(), "#f4f5f7".into()));
            let middle = [left.midpoint(right), top.midpoint(bottom)];
            return self.add_text(middle, &shorten(&panel.note, 54), 12, MUTED, TextAnchor::Middle);
        }
        self.add_text([left, 33.0], &shorten(&panel.note, 62), 11, MUTED, TextAnchor::Start);
        add_axes_and_grid(&mut self.0, &view.layout, &layout);
        add_labels_and_title(&mut self.0, &view.layout, &layout);

        let (width, height) = (right - left, bottom - top);
        let clip = format!(r#"<rect x="{left}" y="{top}" width="{width}" height="{height}"/>"#);
        self.0.defs.push(format!(r#"<clipPath id="{id}">{clip}</clipPath>"#));
        self.0.add(Primitive::ClipStart { x: left, y: top, width, height, id: id.into() });
        panel.marks.iter().for_each(|mark| self.add_mark(&view, mark, moves));
        self.0.add(Primitive::ClipEnd);
    }

    fn add_mark(&mut self, view: &Viewport, mark: &Mark, moves: Option<usize>) {
        let ([left, top, right, bottom], (ink, wash)) = (view.edges(), mark.ink.colours());
        let pixels = |points: Vec<Point>| Vec::from_iter(points.iter().map(|&[x, y]| [view.x(x), view.y(y)]));
        let strokes = |lines: Vec<Vec<Point>>| lines.into_iter().map(pixels);
        let primitive = match mark.shape.clone().retaining(|x| view.x.can_show(x), |y| view.y.can_show(y)) {
            Shape::Lines(lines) => solid(strokes(lines), ink, if mark.ink == Ink::Exact { 1.2 } else { 1.6 }),
            Shape::Hairlines(lines) => solid(strokes(lines), ink, 0.8),
            Shape::Dashes(lines) => dashed(strokes(lines), ink),
            Shape::Dots(points) if points.len() > 40 => dots(&pixels(points), ink, 2.0, None),
            Shape::Dots(points) => dots(&pixels(points), ink, 2.7, None),
            Shape::Cloud(points) => dots(&pixels(points), ink, 1.7, Some(0.35)),
            Shape::Band(intervals) => {
                let side = |k: usize| intervals.iter().map(move |interval| [interval[0], interval[k]]);
                area(pixels(side(1).chain(side(2).rev()).collect()), wash)
            }
            Shape::ErrorBars(intervals) => {
                let bar = |&[x, low, high]: &[f64; 3]| {
                    let (x, ends) = (view.x(x), [view.y(low), view.y(high)]);
                    let [foot, head] = ends.map(|y| vec![[x - 3.0, y], [x + 3.0, y]]);
                    [foot, head, ends.map(|y| [x, y]).to_vec()]
                };
                solid(intervals.iter().flat_map(bar), ink, 1.2)
            }
            Shape::Levels(ys) => dashed(ys.iter().map(|&y| vec![[left, view.y(y)], [right, view.y(y)]]), ink),
            Shape::Rug(xs) => {
                solid(xs.iter().map(|&x| vec![[view.x(x), top], [view.x(x), top + 9.0]]), ink, 2.0)
            }
            Shape::Span([from, to]) => rectangle([view.x(from), top, view.x(to), bottom - 0.5], wash),
            Shape::Cells(cells) => return cells.iter().for_each(|cell| self.add_cell(view, cell)),
            Shape::Walk { points, burn_in } => return self.add_walk(&pixels(points), burn_in, moves),
        };
        self.0.add(primitive);
    }

    /// The page's script expects a path, a circle for each point, and last a circle for the chain itself.
    fn add_walk(&mut self, points: &[Point], burn_in: usize, moves: Option<usize>) {
        let so_far = &points[..moves.map_or(points.len(), |moves| points.len().min(moves + 1))];
        let (dropped, kept) = so_far.split_at(burn_in.min(so_far.len()));
        let extra_attrs = Some(r#"class="walk""#.into());
        self.0.add(Primitive::GroupStart { transform: None, title: None, extra_attrs });
        let trail = if so_far.len() == points.len() { "#bcd3e3" } else { "#6fa5c9" };
        self.0.add(solid([so_far.to_vec()], trail.into(), 0.9));
        self.0.add(dots(dropped, Ink::BurnIn.colours().0, 2.6, None));
        self.0.add(dots(kept, Ink::Estimate.colours().0, 2.2, None));
        self.0.add(dots(&so_far[so_far.len().saturating_sub(1)..], TEXT.into(), 4.0, None));
        self.0.add(Primitive::GroupEnd);
    }

    fn add_cell(&mut self, view: &Viewport, Cell { at: [x, y], shade, text }: &Cell) {
        let (r, g, b) = ColorMap::Viridis.map_rgb(shade.clamp(0.0, 1.0)).unwrap_or_default();
        let (left, right) = (view.x(x - 0.5) + 0.5, view.x(x + 0.5) - 0.5);
        let (top, bottom) = (view.y(y + 0.5) + 0.5, view.y(y - 0.5) - 0.5);
        self.0.add(rectangle([left, top, right, bottom], Color::Rgb(r, g, b)));
        if bottom - top > 12.0 && right - left > EM * 11.0 * text.chars().count() as f64 {
            let colour = if *shade < 0.55 { "#ffffff" } else { "#000000" };
            self.add_text([view.x(*x), view.y(*y) + 4.0], text, 11, colour, TextAnchor::Middle);
        }
    }

    fn add_swatch(&mut self, mark: &Mark, [x, y]: Point) {
        let ((ink, wash), across) = (mark.ink.colours(), [vec![[x, y], [x + 22.0, y]]]);
        self.0.add(match mark.shape {
            Shape::Lines(_) | Shape::Hairlines(_) => solid(across, ink, 2.0),
            Shape::Levels(_) | Shape::Dashes(_) => dashed(across, ink),
            Shape::Dots(_) | Shape::Cloud(_) | Shape::Walk { .. } => dots(&[[x + 11.0, y]], ink, 3.5, None),
            Shape::ErrorBars(_) | Shape::Rug(_) => {
                solid([vec![[x + 11.0, y - 6.0], [x + 11.0, y + 6.0]]], ink, 2.0)
            }
            Shape::Band(_) | Shape::Span(_) | Shape::Cells(_) => {
                rectangle([x, y - 6.0, x + 22.0, y + 6.0], wash)
            }
        });
    }

    fn add_text(&mut self, [x, y]: Point, text: &str, size: u32, colour: &str, anchor: TextAnchor) {
        let (content, color) = (literal(text), Some(colour.into()));
        self.0.add(Primitive::Text { x, y, content, size, anchor, rotate: None, bold: false, color });
    }
}

/// The room above a figure's plots, which is the same for all of them.
fn headroom(figure: &Figure) -> f64 {
    let has_notes = figure.panels.iter().any(|panel| !panel.note.is_empty() && !panel.marks.is_empty());
    if has_notes { 42.0 } else { 27.0 }
}

fn height(figure: &Figure, panel: &Panel) -> f64 {
    headroom(figure) + if panel.is_square { 400.0 } else { 215.0 }
}

/// Where a panel's values go.
struct Viewport {
    layout: ComputedLayout,
    x: Scale,
    y: Scale,
}

impl Viewport {
    fn new(figure: &Figure, panel: &Panel) -> (Self, Layout) {
        let (xs, ys): (Vec<_>, Vec<_>) =
            panel.marks.iter().map(|mark| mark.shape.coordinates().into()).unzip();
        let (x, y) = (Scale::new(&panel.x, &xs.concat()), Scale::new(&panel.y, &ys.concat()));
        let ticks = |scale: Scale| TickFormat::Custom(Arc::new(move |place| scale.tick(place)));
        let names = |kind: &Kind, most: fn(usize) -> usize, at_once: usize| {
            let Kind::Names(names) = kind else { return None };
            let shown = |(k, name): (usize, &String)| match k % names.len().div_ceil(at_once) {
                0 => literal(&shorten(name, most(names.len()))),
                _ => String::new(),
            };
            Some(names.iter().enumerate().map(shown).collect::<Vec<_>>())
        };

        let mut layout = Layout::new(x.range, y.range).with_width(WIDTH).with_height(height(figure, panel));
        // Kuva's own thinning would drop a name for touching the blank beside it.
        let is_thinned = matches!(&panel.x.kind, Kind::Names(names) if names.len() > 8);
        let overlap = if is_thinned { AxisLabelOverlap::Allow } else { AxisLabelOverlap::Thin };
        layout.x_categories =
            names(&panel.x.kind, |count| (50 / count.max(1)).max(6), if is_thinned { 6 } else { 8 });
        layout.y_categories = names(&panel.y.kind, |_| 13, 12);
        let longest = layout.y_categories.iter().flatten().map(|name| name.chars().count()).max();
        let left = (32.0 + EM * 12.0 * longest.unwrap_or(0) as f64).max(74.0);
        layout = layout.with_force_margins(left, 18.0).with_force_margins_y(headroom(figure), 48.0);
        (layout.x_axis_min, layout.x_axis_max) = (Some(x.range.0), Some(x.range.1));
        (layout.y_axis_min, layout.y_axis_max) = (Some(y.range.0), Some(y.range.1));
        (layout.log_x, layout.log_y) = (x.step.is_none(), y.step.is_none());
        (layout.x_tick_step, layout.y_tick_step) = (x.step, y.step);
        (layout.x_tick_format, layout.y_tick_format) = (ticks(x.clone()), ticks(y.clone()));
        (layout.x_label, layout.y_label) = (Some(literal(&x.label)), Some(literal(&y.label)));
        (layout.tick_size, layout.label_size, layout.tick_length) = (12, 13, Some(6.0));
        (layout.x_label_overlap, layout.x_label_offset) = (overlap, (0.0, -4.0));
        (layout.theme.axis_color, layout.theme.tick_color) = (MUTED.into(), MUTED.into());
        layout.theme.grid_color = "#eef0f2".into();

        let mut computed = ComputedLayout::from_layout(&layout);
        computed.tick_label_margin = 9.0;
        computed.dice_y_label_pos = Some((17.0, computed.margin_top + computed.plot_height() / 2.0));
        (Self { layout: computed, x, y }, layout)
    }

    /// Left, top, right and bottom.
    fn edges(&self) -> [f64; 4] {
        let ComputedLayout { margin_left: left, margin_top: top, .. } = self.layout;
        [left, top, left + self.layout.plot_width(), top + self.layout.plot_height()]
    }

    fn x(&self, value: f64) -> f64 {
        pixel(self.layout.map_x(self.x.place(value)))
    }

    fn y(&self, value: f64) -> f64 {
        pixel(self.layout.map_y(self.y.place(value)))
    }
}

/// A short number, and not so far out of view that it is slow to draw.
fn pixel(place: f64) -> f64 {
    (place.clamp(-2e4, 2e4) * 10.0).round() / 10.0
}

fn literal(text: &str) -> String {
    crate::text::printable(text).replace('$', "\\$")
}

fn path(lines: impl IntoIterator<Item = Vec<Point>>, stroke: Color, stroke_width: f64) -> PathData {
    let mut d = String::new();
    for (k, [x, y]) in lines.into_iter().flat_map(|line| line.into_iter().enumerate()) {
        let _ = write!(d, "{}{} {}", if k == 0 { 'M' } else { 'L' }, x as f32, y as f32);
    }
    PathData { d, fill: None, stroke, stroke_width, opacity: None, stroke_dasharray: None }
}

fn solid(lines: impl IntoIterator<Item = Vec<Point>>, colour: Color, width: f64) -> Primitive {
    Primitive::Path(path(lines, colour, width).into())
}

fn dashed(lines: impl IntoIterator<Item = Vec<Point>>, colour: Color) -> Primitive {
    Primitive::Path(PathData { stroke_dasharray: Some("5 4".into()), ..path(lines, colour, 1.1) }.into())
}

fn area(corners: Vec<Point>, colour: Color) -> Primitive {
    Primitive::Path(PathData { fill: Some(colour), ..path([corners], Color::None, 0.0) }.into())
}

fn rectangle([left, top, right, bottom]: [f64; 4], colour: Color) -> Primitive {
    area(vec![[left, top], [right, top], [right, bottom], [left, bottom]], colour)
}

fn dots(points: &[Point], fill: Color, r: f64, fill_opacity: Option<f64>) -> Primitive {
    let (cx, cy) = points.iter().map(|&point| point.into()).unzip();
    Primitive::CircleBatch { cx, cy, r, fill, fill_opacity, stroke: None, stroke_width: None }
}
