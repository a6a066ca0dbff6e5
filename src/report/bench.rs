//! The report of a bench: throughput, the slowdown against a baseline, and scaling.

use super::figure::{Axis, Figure, Ink, Kind, Panel, Shape};
use super::page::{Page, words};
use crate::bench::{BenchRecord, Benchmark, Comparison, Interval, Measurement};
use crate::export::plural;
use crate::verdict::Status;

/// The configs in one panel, the most that a page shows, and the most raw timings of each.
const PER_PANEL: usize = 3;
const MAX_CONFIGS: usize = 24;
const MAX_REPEATS: usize = 100;

/// Speeds that differ by more than this factor go on a log axis.
const WIDE: f64 = 20.0;

const THROUGHPUT: &str =
    "Higher is faster. Effective draws are what count, since a quick sweep may mix slowly.";
const SLOWDOWN: &str = "The extra time that the candidate takes for an effective draw; below zero it is faster. A slowdown \
                        passes when its whole interval is under the threshold, and fails when it is over.";
const SCALING: &str = "Speed against threads. On the ideal line, twice the threads are twice as fast.";

fn shown(record: &BenchRecord) -> &[Benchmark] {
    &record.benchmarks[..record.benchmarks.len().min(MAX_CONFIGS)]
}

pub(super) fn page(record: &BenchRecord) -> Page {
    let named = |sentences: fn(&Benchmark) -> &[String]| {
        let of_one = |it: &'_ Benchmark| {
            sentences(it).iter().map(|text| format!("{}: {text}", it.name)).collect::<Vec<_>>()
        };
        record.benchmarks.iter().flat_map(of_one).collect::<Vec<_>>()
    };
    let count = record.benchmarks.len();
    let is_compared = record.benchmarks.iter().any(|it| it.comparison.is_some());
    let meaning = match record.status {
        Status::Pass if is_compared => {
            format!("The draws are right, and no slowdown is over {}%.", record.threshold)
        }
        Status::Pass => "The draws are right.".into(),
        Status::Fail => "The draws are wrong, or the sampler is slower than is allowed.".into(),
        Status::Inconclusive => "There is too little evidence to pass.".into(),
    };
    let tables = shown(record).iter().flat_map(|it| {
        let titles = [it.name.clone(), format!("{}: scaling", it.name)];
        let mut tables = it.tables();
        tables.iter_mut().take(1).for_each(|table| table.caption = Some(it.headline()));
        titles.into_iter().zip(tables)
    });
    let mut notes = named(|it| &it.notes);
    if count > MAX_CONFIGS {
        notes.push(format!("Only the first {MAX_CONFIGS} configs are shown; summary.csv has them all."));
    }
    let configs = if count > 1 { "config-*/config.toml" } else { "config.toml" };
    let lead = format!("In this folder, this times {configs} again on the machine at hand:");
    let mut command = words(&format!("gibbsbench bench --threads {}", record.threads));
    command.extend((1..=count).map(|k| configs.replace('*', &k.to_string())));
    Page {
        name: record.name.clone(),
        headline: format!("A bench of {}: {}", plural(count, "config"), record.conditions()),
        verdict: Some((record.status, meaning)),
        reasons: named(|it| &it.reasons),
        notes,
        tables: tables.collect(),
        recipe: Some((lead, command)),
        configs: shown(record).iter().map(|it| (it.name.clone(), it.config.clone())).collect(),
        provenance: Some(record.provenance.clone()),
        ..Page::default()
    }
}

pub(super) fn figures(record: &BenchRecord) -> Vec<Figure> {
    let bars =
        format!("Bars are {:.0}% intervals, where there were enough repeats.", 100.0 * record.confidence);
    let throughput = shown(record).chunks(PER_PANEL).flat_map(|group| {
        [
            speed(group, "Sweeps", "sweeps per second", |it| it.sweeps_per_second),
            speed(group, "Effective draws", "true ESS per second", |it| it.ess_per_second),
        ]
    });
    let compared = shown(record)
        .iter()
        .filter_map(|it| Some(slowdown(&it.name, it.comparison.as_ref()?, record.threshold)));
    let scaled = shown(record).iter().filter(|it| it.scaling.len() > 1).map(scaling);
    let figure = |id, title, caption, panels| Figure::new(id, title, format!("{caption} {bars}"), panels);
    let mut figures = vec![
        figure("throughput", "Throughput", THROUGHPUT, throughput.collect()),
        figure("slowdown", "Against the baseline", SLOWDOWN, compared.collect()),
        figure("scaling", "Scaling", SCALING, scaled.collect()),
    ];
    figures.retain(|figure| !figure.panels.is_empty());
    figures
}

fn add_intervals(panel: &mut Panel, label: &str, ink: Ink, values: &[(f64, Interval)]) {
    let bars = values.iter().filter_map(|(x, it)| Some([*x, it.low?, it.high?]));
    panel.add("", ink, Shape::ErrorBars(bars.collect()));
    panel.add(label, ink, Shape::Dots(values.iter().map(|(x, it)| [*x, it.estimate]).collect()));
}

fn speed(group: &[Benchmark], title: &str, unit: &str, of: fn(&Measurement) -> Interval) -> Panel {
    let names = Axis::new("config", Kind::Names(group.iter().map(|it| it.name.clone()).collect()));
    let mut panel = Panel::new(title, names, Axis::linear(unit));
    let places = || (1..).map(f64::from).zip(group);
    let baselines: Vec<_> =
        places().filter_map(|(x, it)| Some((x + 0.1, of(it.baseline.as_ref()?)))).collect();
    let shift = if baselines.is_empty() { 0.0 } else { 0.1 };
    let candidates: Vec<_> = places().map(|(x, it)| (x - shift, of(&it.candidate))).collect();
    add_intervals(&mut panel, "candidate", Ink::Series(0), &candidates);
    add_intervals(&mut panel, "baseline", Ink::Series(1), &baselines);
    panel.ground(WIDE);
    panel
}

fn slowdown(name: &str, comparison: &Comparison, threshold: f64) -> Panel {
    let x = Axis::new("what is timed", Kind::Names(vec!["sampling".into(), "with start-up".into()]));
    let mut panel = Panel::new(name, x, Axis::linear("slowdown, %"));
    panel.add("no change", Ink::Exact, Shape::Levels(vec![0.0]));
    panel.add("threshold", Ink::Alert, Shape::Levels(vec![threshold]));
    let pairs = comparison.pairs.iter().take(MAX_REPEATS);
    let width = 0.25 / pairs.len() as f64;
    let pairs = pairs.enumerate().map(|(k, pair)| [0.6 + k as f64 * width, *pair]);
    panel.add("each pair of repeats", Ink::Series(2), Shape::Dots(pairs.collect()));
    let estimates = [(1.0, comparison.slowdown), (2.0, comparison.slowdown_with_startup)];
    add_intervals(&mut panel, "estimate", Ink::Estimate, &estimates);
    panel
}

fn scaling(benchmark: &Benchmark) -> Panel {
    let mut panel =
        Panel::new(&benchmark.name, Axis::new("threads", Kind::Count), Axis::linear("sweeps per second"));
    let speeds: Vec<_> =
        benchmark.scaling.iter().map(|it| (it.threads as f64, it.sweeps_per_second)).collect();
    let each = speeds[0].1.estimate / speeds[0].0;
    let line = |y: &dyn Fn(&(f64, Interval)) -> f64| {
        Shape::Lines(vec![speeds.iter().map(|it| [it.0, y(it)]).collect()])
    };
    panel.add("ideal", Ink::Exact, line(&|(x, _)| x * each));
    panel.add("", Ink::Estimate, line(&|(_, speed)| speed.estimate));
    add_intervals(&mut panel, "measured", Ink::Estimate, &speeds);
    panel.ground(WIDE);
    if panel.y.kind == Kind::Log {
        panel.x.kind = Kind::Log;
    }
    panel
}
