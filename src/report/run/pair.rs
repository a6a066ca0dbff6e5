//! Two variables as the axes of a panel, with their contours.

use super::shown::Shown;
use crate::report::figure::{Axis, Ink, Kind, Panel, Point, Shape};

/// Two of the shown variables, with the range of each and their contours.
pub(super) struct Pair<'a> {
    pub shown: [&'a Shown<'a>; 2],
    pub ranges: [[f64; 2]; 2],
    pub contours: Option<(&'static str, Vec<Vec<Point>>)>,
}

impl Pair<'_> {
    pub fn panel(&self, title: String, ranges: Option<[[f64; 2]; 2]>) -> Panel {
        let [x, y] = [0, 1].map(|k| {
            let kind = if self.shown[k].is_discrete() { Kind::Count } else { Kind::Linear };
            Axis { label: self.shown[k].name().into(), kind, range: ranges.map(|ranges| ranges[k]) }
        });
        let mut panel = Panel { is_square: true, ..Panel::new(title, x, y) };
        if let Some((label, lines)) = &self.contours {
            panel.add(*label, Ink::Exact, Shape::Lines(lines.clone()));
        }
        panel
    }

    pub fn holds(&self, point: &Point) -> bool {
        (0..2).all(|k| (self.ranges[k][0]..=self.ranges[k][1]).contains(&point[k]))
    }
}
