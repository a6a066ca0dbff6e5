//! A study's cells laid out for drawing: one key along the axis, and a series for each setting of the others.

use std::collections::{BTreeMap, HashMap};

use crate::report::figure::{Axis, Kind, extent};
use crate::report::plot::SERIES;
use crate::study::{CellRecord, Row, StudyRecord, label};

const MAX_SERIES: usize = SERIES.len();

/// The most points of a series, and the most variables of a study that has no grid.
const MAX_POINTS: usize = 30;
const MAX_VARIABLES: usize = 8;

/// A key of the grid, or several that vary together.
pub(super) struct Dimension {
    pub label: String,
    /// Its values as text; numbers are in rising order.
    pub names: Vec<String>,
    /// The values of its first key, if they are all numbers.
    numbers: Option<Vec<f64>>,
    /// Each cell's place among the values.
    pub places: Vec<usize>,
}

impl Dimension {
    /// Those that vary, the best for an axis first: numbers before names, and then many values before few.
    pub fn all(record: &StudyRecord) -> Vec<Self> {
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        for (key, axis) in record.grid.iter().enumerate() {
            groups.entry(axis.group).or_default().push(key);
        }
        let mut dimensions: Vec<_> = groups.values().map(|keys| Self::new(record, keys)).collect();
        dimensions.retain(|dimension| dimension.names.len() > 1);
        dimensions
            .sort_by_key(|dimension| (dimension.numbers.is_none(), std::cmp::Reverse(dimension.names.len())));
        dimensions
    }

    fn new(record: &StudyRecord, keys: &[usize]) -> Self {
        let value = |cell: &CellRecord| {
            let texts: Vec<_> = keys.iter().filter_map(|&key| cell.values.get(key)).map(label).collect();
            (texts.join(", "), cell.values.get(keys[0]).and_then(serde_json::Value::as_f64))
        };
        let (values, mut places): (Vec<_>, _) = (record.cells.iter().map(value).collect(), HashMap::new());
        let mut distinct: Vec<_> =
            values.iter().filter(|(name, _)| places.insert(name, 0).is_none()).collect();
        if distinct.iter().all(|(_, number)| number.is_some()) {
            distinct.sort_by(|a, b| a.1.partial_cmp(&b.1).unwrap_or(std::cmp::Ordering::Equal));
        }
        places.extend(distinct.iter().map(|(name, _)| name).zip(0..));
        Self {
            label: keys.iter().map(|&key| record.grid[key].key.as_str()).collect::<Vec<_>>().join(", "),
            names: distinct.iter().map(|(name, _)| name.clone()).collect(),
            numbers: distinct.iter().map(|(_, number)| *number).collect(),
            places: values.iter().map(|(name, _)| places[name]).collect(),
        }
    }

    /// Such as "scan = random".
    pub fn setting(&self, place: usize) -> String {
        let keys: Vec<_> = self.label.split(", ").filter_map(|key| key.rsplit('.').next()).collect();
        format!("{} = {}", keys.join(", "), self.names[place])
    }

    /// The axis of some of the values, and where each is on it. A few numbers, or ones that would crowd
    /// together as 0.9, 0.99 and 0.999 do, are evenly spaced under their own names.
    fn axis(&self, shown: &[usize]) -> (Axis, Vec<f64>) {
        if let Some(numbers) = self.numbers.as_ref().filter(|_| shown.len() > 7) {
            let numbers: Vec<_> = shown.iter().map(|&place| numbers[place]).collect();
            let is_spread = |scale: fn(f64) -> f64| {
                let span = scale(numbers[numbers.len() - 1]) - scale(numbers[0]);
                numbers.windows(2).all(|pair| scale(pair[1]) - scale(pair[0]) > span / 70.0)
            };
            if is_spread(|x| x) || is_spread(libm::log) {
                let kind = if is_spread(|x| x) { Kind::Linear } else { Kind::Log };
                return (Axis::new(&self.label, kind), numbers);
            }
        }
        (self.named_axis(shown), (1..=shown.len()).map(|k| k as f64).collect())
    }

    pub fn named_axis(&self, shown: &[usize]) -> Axis {
        Axis::new(&self.label, Kind::Names(shown.iter().map(|&place| self.names[place].clone()).collect()))
    }
}

/// A series' label, and its rows along the axis.
type Setting<'a> = (String, Vec<(f64, &'a Row)>);

pub(super) struct Arrangement<'a> {
    pub axis: Axis,
    /// Whether the axis is one of numbers, so that points may be joined.
    pub is_ordered: bool,
    pub series: Vec<Setting<'a>>,
    /// What is left out.
    pub note: String,
}

impl<'a> Arrangement<'a> {
    /// Along the first dimension or, if there is none, along the variables.
    pub fn of_grid(record: &'a StudyRecord, dimensions: &[Dimension]) -> Self {
        let Some((along, others)) = dimensions.split_first() else {
            let mut rows: Vec<_> = record.cells.iter().take(1).flat_map(|cell| &cell.rows).collect();
            let total = rows.len();
            rows.sort_by(|a, b| a.ess().total_cmp(&b.ess()));
            rows.truncate(MAX_VARIABLES);
            let names = Kind::Names(rows.iter().map(|row| row.variable.clone()).collect());
            let note = omission(rows.len(), total, "variables, slowest first");
            let series = vec![("estimate".into(), (1..).map(f64::from).zip(rows).collect())];
            return Self { axis: Axis::new("variable", names), is_ordered: false, series, note };
        };
        let shown = evenly((0..along.names.len()).collect(), MAX_POINTS);
        let (axis, xs) = along.axis(&shown);
        let (series, note) = series(record, others, |index, cell| {
            Vec::from_iter(shown.binary_search(&along.places[index]).ok().map(|k| xs[k]).zip(cell.slowest()))
        });
        let notes = [omission(shown.len(), along.names.len(), "values"), note];
        let note = notes.into_iter().filter(|note| !note.is_empty()).collect::<Vec<_>>().join("; ");
        Self { axis, is_ordered: along.numbers.is_some(), series, note }
    }

    /// Along the number of draws, with a series for each cell. There are no points without checkpoints.
    pub fn of_checkpoints(record: &'a StudyRecord, dimensions: &[Dimension]) -> Self {
        let (series, note) = series(record, dimensions, |_, cell| {
            let Some(whole) = cell.slowest().filter(|_| !cell.checkpoints.is_empty()) else { return vec![] };
            let earlier = cell.checkpoints.iter().filter(|row| whole.variable == row.variable);
            evenly(earlier.chain([whole]).map(|row| (row.draws as f64, row)).collect(), MAX_POINTS)
        });
        let [low, high] = extent(series.iter().flat_map(|(_, points)| points).map(|(x, _)| *x));
        let kind = if high > 5.0 * low { Kind::Log } else { Kind::Count };
        Self { axis: Axis::new("draws per chain", kind), is_ordered: true, series, note }
    }
}

/// A series for some of the settings of `dimensions`, from the points of each cell; and what is left out.
fn series<'a>(
    record: &'a StudyRecord,
    dimensions: &[Dimension],
    points: impl Fn(usize, &'a CellRecord) -> Vec<(f64, &'a Row)>,
) -> (Vec<Setting<'a>>, String) {
    let mut settings = BTreeMap::<Vec<usize>, Vec<_>>::new();
    for (index, cell) in record.cells.iter().enumerate() {
        let places = dimensions.iter().map(|dimension| dimension.places[index]).collect();
        settings.entry(places).or_default().extend(points(index, cell));
    }
    let total = settings.len();
    let one = |(places, mut points): (Vec<usize>, Vec<(f64, _)>)| {
        let names = Vec::from_iter(dimensions.iter().zip(places).map(|(it, place)| it.setting(place)));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        (if names.is_empty() { "estimate".into() } else { names.join("; ") }, points)
    };
    let series: Vec<_> = evenly(settings.into_iter().collect(), MAX_SERIES).into_iter().map(one).collect();
    let note = omission(series.len(), total, "settings");
    (series, note)
}

fn omission(shown: usize, total: usize, what: &str) -> String {
    if shown < total { format!("{shown} of {total} {what}") } else { String::new() }
}

/// At most `most` items, evenly spaced from the first to the last.
pub(super) fn evenly<T: Clone>(items: Vec<T>, most: usize) -> Vec<T> {
    if items.len() <= most {
        items
    } else {
        (0..most).map(|k| items[k * (items.len() - 1) / (most - 1)].clone()).collect()
    }
}
