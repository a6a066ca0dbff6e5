//! The report of a study: each measure against the grid.

mod grid;
mod measures;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::figure::{Cell, Figure, Ink, Kind, Panel, Shape, extent};
use super::page::{Page, words};
use crate::export::plural;
use crate::record::Source;
use crate::study::{CellRecord, Measure, Measured, Row, StudyRecord};
use grid::{Arrangement, Dimension, evenly};
use measures::{HEATMAPS, SO_FAR, THEMES, Unit, describe};

const MAX_ROWS: usize = 60;

/// The most rows or columns of a heatmap.
const MAX_SIDE: usize = 24;

pub(super) fn page(record: &StudyRecord) -> Page {
    let mut table = record.overview(MAX_ROWS);
    table.caption = table.caption.map(|_| format!("The first {MAX_ROWS} cells; cells.csv has them all."));
    let mut command = words("gibbsbench reproduce DIR");
    if let Source::Program { command: program, .. } = &record.source {
        command.extend([words("--"), program.clone()].concat());
    }
    let unfinished = "This study has not finished. Run it again on this folder to finish it.";
    Page {
        name: record.name.clone(),
        headline: format!("A study of {}, each with {}", plural(record.cells.len(), "cell"), plural(record.replicates, "replicate")),
        reasons: (!record.complete).then(|| unfinished.to_owned()).into_iter().collect(),
        notes: vec![
            "The figures show each cell's slowest variable, unless they name one; cells.csv has them all. Error bars \
             are 95% Monte Carlo intervals."
                .into(),
        ],
        tables: record.complete.then(|| ("Cells".to_owned(), table)).into_iter().collect(),
        recipe: Some(("With this folder as DIR, this runs the study again and compares it:".into(), command)),
        configs: vec![(crate::record::CONFIG.into(), record.config.clone())],
        provenance: Some(record.provenance.clone()),
        ..Page::default()
    }
}

pub(super) fn figures(record: &StudyRecord) -> Vec<Figure> {
    let dimensions = Dimension::all(record);
    let curves = |view: &Arrangement, measures: &[Measure]| {
        measures.iter().filter_map(|&measure| curves(view, measure, record.replicates)).collect()
    };
    let (grid, so_far) =
        (Arrangement::of_grid(record, &dimensions), Arrangement::of_checkpoints(record, &dimensions));
    let mut figures: Vec<_> = THEMES
        .iter()
        .map(|theme| Figure::new(theme.id, theme.title, theme.caption, curves(&grid, theme.measures)))
        .collect();
    let caption =
        "Two keys at once. The colours run from purple to yellow over the range that each panel gives.";
    let maps = HEATMAPS.iter().filter_map(|&measure| heatmap(record, &dimensions, measure));
    figures.insert(1, Figure::new("heatmaps", "Heatmaps", caption, maps.collect()));
    let caption = "The same runs, measured on their first draws only: how soon the estimates, and the diagnostics, can be trusted.";
    figures.push(Figure::new("checkpoints", "By the number of draws", caption, curves(&so_far, &SO_FAR)));
    figures.retain(|figure| !figure.panels.is_empty());
    figures
}

/// A measure, and its exact value, in the unit that it is drawn in.
fn read(row: &Row, measure: Measure) -> Option<(Measured, Option<f64>)> {
    let (Measured { value, mcse }, (_, unit, exact)) = (row.get(measure)?, describe(measure));
    let scale = match unit {
        Unit::Bias | Unit::Rmse => row.exact.sd?.recip(),
        Unit::Rate => 100.0,
        _ => 1.0,
    };
    Some((Measured { value: scale * value, mcse: mcse.map(|error| scale * error) }, exact(&row.exact)))
}

/// The 95% interval of a measure. `t` is Student's quantile for the replicates.
fn interval(unit: Unit, value: f64, error: f64, replicates: usize, t: f64) -> [f64; 2] {
    // A rate's error follows from the rate, and the others are estimated.
    let z = if unit == Unit::Rate { 1.96 } else { t };
    [-z, z].map(|z| match unit {
        // Wilson's (1927), which unlike the usual one has a width at 0% and 100%.
        Unit::Rate => {
            let (p, n) = (value / 100.0, replicates as f64);
            100.0 * (p * n + z * z / 2.0 + z * (p * (1.0 - p) * n + z * z / 4.0).sqrt()) / (n + z * z)
        }
        // That of the logarithm, which cannot reach zero.
        Unit::Rmse | Unit::Ess | Unit::Speed => value * libm::exp(z * error / value),
        Unit::Bias | Unit::Ratio | Unit::Rhat => value + z * error,
    })
}

fn curves(view: &Arrangement, measure: Measure, replicates: usize) -> Option<Panel> {
    let (title, unit, _) = describe(measure);
    let mut panel = Panel { note: view.note.clone(), ..Panel::new(title, view.axis.clone(), unit.axis()) };
    let readings = |(k, (_, points)): (usize, &(_, Vec<(f64, &Row)>))| {
        // Series stand side by side at a name, so that their error bars do not hide each other.
        let gap = if matches!(view.axis.kind, Kind::Names(_)) { 0.1 } else { 0.0 };
        let shift = gap * (k as f64 - (view.series.len() - 1) as f64 / 2.0);
        points.iter().filter_map(|(x, row)| Some((x + shift, read(row, measure)?))).collect()
    };
    let readings: Vec<Vec<_>> = view.series.iter().enumerate().map(readings).collect();

    let freedom = replicates.clamp(2, 4096) as f64 - 1.0;
    let t = StudentsT::new(0.0, 1.0, freedom).map_or(f64::NAN, |t| t.inverse_cdf(0.975));

    let [least, greatest] = extent(readings.iter().flatten().filter_map(|(_, (_, exact))| *exact));
    if least == greatest {
        panel.add("exact", Ink::Exact, Shape::Levels(vec![least]));
    } else {
        for (k, readings) in readings.iter().enumerate() {
            let exact = readings.iter().map(|(x, (_, exact))| [*x, exact.unwrap_or(f64::NAN)]);
            let lines = match view.is_ordered && readings.len() > 1 {
                true => vec![exact.collect()],
                false => exact.map(|[x, y]| vec![[x - 0.2, y], [x + 0.2, y]]).collect(),
            };
            let (label, ink) = match view.series.len() {
                1 => ("exact", Ink::Exact),
                _ => ("exact, in each series' colour", Ink::Series(k)),
            };
            panel.add(label, ink, Shape::Dashes(lines));
        }
    }
    for (k, ((label, _), readings)) in view.series.iter().zip(&readings).enumerate() {
        let bar = |(x, (reading, _)): &(f64, (Measured, _))| {
            let [low, high] = interval(unit, reading.value, reading.mcse?, replicates, t);
            Some([*x, low, high])
        };
        panel.add("", Ink::Series(k), Shape::ErrorBars(readings.iter().filter_map(bar).collect()));
        let dots = readings.iter().map(|(x, (reading, _))| [*x, reading.value]).collect();
        // Where there is an exact curve, a line through the estimates would hide it.
        if view.is_ordered && least >= greatest {
            panel.add_dotted(label, Ink::Series(k), dots);
        } else {
            panel.add(label, Ink::Series(k), Shape::Dots(dots));
        }
    }
    if unit == Unit::Rate && least > greatest {
        let highest = panel.heights()[1].max(5.0);
        panel.y.range = Some([-0.05 * highest, 1.05 * highest]);
    }
    (!panel.marks.is_empty()).then_some(panel)
}

/// The first two dimensions, with any others at their first values.
fn heatmap(record: &StudyRecord, dimensions: &[Dimension], measure: Measure) -> Option<Panel> {
    let ([across, up], others) = dimensions.split_first_chunk()?;
    let sides = [across, up].map(|dimension| evenly((0..dimension.names.len()).collect(), MAX_SIDE));
    let entry = |(index, cell): (usize, &CellRecord)| {
        let place = |k: usize, dimension: &Dimension| sides[k].binary_search(&dimension.places[index]).ok();
        let at = [place(0, across)?, place(1, up)?].map(|place| place as f64 + 1.0);
        let is_first = others.iter().all(|other| other.places[index] == 0);
        is_first.then_some((at, read(cell.slowest()?, measure)?.0.value))
    };
    let entries: Vec<_> = record.cells.iter().enumerate().filter_map(entry).collect();
    let (title, unit, _) = describe(measure);
    let height = |value: f64| if unit.axis().kind == Kind::Log { libm::log(value) } else { value };
    let [low, high] = extent(entries.iter().map(|(_, value)| height(*value)));
    let cell = |&(at, value): &(_, f64)| {
        let shade =
            if unit == Unit::Rate { value / 100.0 } else { ((height(value) - low) / (high - low)).max(0.0) };
        Cell { at, shade, text: unit.text(value) }
    };
    let mut panel = Panel::new(title, across.named_axis(&sides[0]), up.named_axis(&sides[1]));
    panel.add("", Ink::Estimate, Shape::Cells(entries.iter().map(cell).collect()));
    let ends =
        if unit == Unit::Rate { [0.0, 100.0] } else { extent(entries.iter().map(|(_, value)| *value)) };
    let fixed = others.iter().map(|other| format!("; {}", other.setting(0)));
    let is_thinned = across.names.len().max(up.names.len()) > MAX_SIDE;
    let rest: String = fixed.chain(is_thinned.then(|| format!("; {MAX_SIDE} values of a key"))).collect();
    panel.note = format!("from {} to {}{rest}", unit.text(ends[0]), unit.text(ends[1]));
    (!entries.is_empty()).then_some(panel)
}
