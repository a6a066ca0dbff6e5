//! The report of a check. Its record holds all that the figures need.

use super::figure::{Axis, Figure, Ink, Kind, Panel, Shape};
use super::page::{Page, words};
use super::run::{self, MAX_ROWS};
use crate::export::check::worst;
use crate::record::{Checked, Deviation, Effect, Record, Source};

/// The most updates or variables that get a panel.
const MAX_PANELS: usize = 8;

pub(super) fn page(record: &Record) -> Page {
    let mut page = run::page(record);
    page.notes.clone_from(&record.notes);
    page.tables.iter_mut().for_each(|(title, _)| *title = "Effects".into());
    page.recipe = record.check.as_ref().and_then(|checked| recipe(record, checked));
    page
}

fn recipe(record: &Record, checked: &Checked) -> Option<(String, Vec<String>)> {
    let (verdict, Checked { sweeps, seed, .. }) = (record.verdict.as_ref()?, checked);
    let (alpha, tolerance) = (verdict.alpha, verdict.tolerance);
    let mut command = words(&format!(
        "gibbsbench check --sweeps {sweeps} --set seed={seed} --set verdict.alpha={alpha:?} --set verdict.tolerance={tolerance:?}"
    ));
    command.extend(
        (!checked.staged).then(|| words(&format!("--replicates {}", record.chains))).into_iter().flatten(),
    );
    command.extend(checked.refit.then(|| "--refit".to_owned()));
    command.extend(checked.updates.iter().flat_map(|name| ["--updates".to_owned(), name.clone()]));
    match &record.source {
        Source::Program { command: program, .. } => command.extend([&words("--"), &program[..]].concat()),
        Source::Files { paths, .. } => command.extend(paths.iter().cloned()),
        _ => return None,
    }
    Some((format!("The digest of the draws is {}. This repeats the check:", record.digest), command))
}

pub(super) fn figures(record: &Record) -> Vec<Figure> {
    let figures = record.check.iter().flat_map(|checked| [ecdfs(checked), effects(checked)]);
    figures.filter(|figure| !figure.panels.is_empty()).collect()
}

fn ecdfs(checked: &Checked) -> Figure {
    let panel = |effect: &Effect| {
        let x = Axis::linear("rank of the truth among the draws").within([0.0, 1.0]);
        let mut panel = Panel::new(&effect.variable, x, Axis::linear("ECDF less rank"));
        let band = checked.band.iter().map(|it| [it.rank, it.low - it.rank, it.high - it.rank]);
        let line = checked.band.iter().zip(&effect.ecdf).map(|(it, share)| [it.rank, share - it.rank]);
        let ends = ([[0.0; 3]].into_iter().chain(band)).chain([[1.0, 0.0, 0.0]]);
        panel.add("simultaneous band", Ink::Exact, Shape::Band(ends.collect()));
        let line = [[0.0; 2]].into_iter().chain(line).chain([[1.0, 0.0]]);
        panel.add("fits", Ink::Estimate, Shape::Lines(vec![line.collect()]));
        panel.note = effect.finding.clone().unwrap_or_default();
        panel
    };
    let shown = worst(checked.effects.iter().filter(|effect| !effect.ecdf.is_empty()), MAX_PANELS);
    let caption = "A right fit keeps every line within its band. A hill is a fit that is too high, and a valley one that \
                   is too low. A hill and then a valley is too narrow, and the reverse too wide.";
    Figure::new("ecdf", "Ranks of the truth", caption, shown.into_iter().map(panel).collect())
}

fn effects(checked: &Checked) -> Figure {
    let mut updates = Vec::from_iter(std::iter::once(None).chain(checked.updates.iter().map(Some)));
    let of = |update: Option<&String>| {
        Vec::from_iter(checked.effects.iter().filter(|it| it.update.as_ref() == update))
    };
    updates.sort_by_key(|update| of(*update).iter().all(|effect| effect.finding.is_none()));
    let panels = |update: Option<&String>| {
        let (shown, whole) =
            (worst(of(update), MAX_ROWS), if checked.refit { "the fit" } else { "the sweep" });
        let title = update.map_or(whole.to_owned(), |name| format!("update {name}"));
        [
            effect_panel(&format!("{title}: means"), "error, in sds", &shown, |effect| effect.mean),
            effect_panel(&format!("{title}: sds"), "relative error", &shown, |effect| effect.sd),
        ]
    };
    let filled = updates.into_iter().filter(|update| !of(*update).is_empty()).take(MAX_PANELS);
    let caption = "Each dot is a rough estimate of an error. A right sampler keeps it within its bar.";
    Figure::new("effects", "Errors by variable", caption, filled.flat_map(panels).collect())
}

fn effect_panel(
    title: &str,
    label: &str,
    shown: &[&Effect],
    deviation: fn(&Effect) -> Option<Deviation>,
) -> Panel {
    let names = Kind::Names(shown.iter().map(|effect| effect.variable.clone()).collect());
    let mut panel = Panel::new(title, Axis::new("", names), Axis::linear(label));
    let found =
        Vec::from_iter((1..).zip(shown).filter_map(|(k, effect)| Some((f64::from(k), deviation(effect)?))));
    panel.add(
        "limits",
        Ink::Exact,
        Shape::ErrorBars(found.iter().map(|(x, it)| [*x, -it.limit, it.limit]).collect()),
    );
    for (label, ink, is_beyond) in [("estimate", Ink::Estimate, false), ("rejected", Ink::Alert, true)] {
        let chosen = found.iter().filter(|(_, it)| (it.error.abs() > it.limit) == is_beyond);
        panel.add(label, ink, Shape::Dots(chosen.map(|(x, it)| [*x, it.error]).collect()));
    }
    if found.is_empty() {
        panel.note = "not estimated".into();
    }
    panel
}
