//! Measures the verdict's false-alarm rate and its power, and prints the tables of `docs/verdict.md`.
//!
//! `cargo run --release --example calibration -- [CONFIGS] [ALPHA] [reference] [MODEL]...`. By default there are
//! 10,500 random configs, which give over 20,000 runs, and alpha is 0.001. Each fault gets up to 400 runs.
//! With `reference`, it measures the false alarms of one right run judged by another. With kinds of model, it runs
//! only the configs that are of those, and no faults.

mod correct;
mod faults;
mod hmc;

use std::collections::BTreeMap;

use gibbsbench::export::count;
use gibbsbench::{Config, Run, Status};
use rayon::prelude::*;

/// The first config's seed. Those below were looked at while the tests were designed.
const FIRST: u64 = 100_000;

fn main() {
    let argument = |k: usize| std::env::args().nth(k).map(|text| text.parse::<f64>().expect("a number"));
    let (configs, alpha) =
        (argument(1).map_or(10_500, |configs| configs as u64), argument(2).unwrap_or(0.001));
    let models = Vec::from_iter(std::env::args().skip(3).filter(|word| word != "reference"));
    let is_chosen = |seed: &u64| {
        let is_of = |text: &str| models.iter().any(|kind| text.contains(&format!("kind = \"{kind}\"")));
        models.is_empty() || is_of(Config::random(*seed).text())
    };
    let seeds = (FIRST..FIRST + configs).par_bridge().filter(is_chosen);
    if std::env::args().any(|word| word == "reference") {
        let trial = |seed| correct::against_reference(seed, alpha, 40_000);
        return print_rates(&seeds.filter_map(trial).collect::<Vec<_>>());
    }
    if models.is_empty() {
        print_power(configs.div_ceil(25).min(400));
    }
    print_rates(&seeds.flat_map_iter(|seed| correct::trials(seed, alpha)).collect::<Vec<_>>());
}

fn print_power(runs: u64) {
    let shape = |chains: usize, draws: usize| format!("{} x {}", count(chains as f64), count(draws as f64));

    println!("| Fault | Chains x draws | Caught | Cause named | R-hat and ESS |\n|---|--:|--:|--:|--:|");
    for fault in faults::FAULTS.iter().chain([&faults::HARMLESS]) {
        let experiment = fault.experiment();
        let outcome = |run: Run| {
            [
                run.verdict().status == Status::Fail,
                run.verdict().cause == Some(fault.cause),
                usual_rules_object(&run),
            ]
        };
        let outcomes: Vec<_> =
            (1..=runs).into_par_iter().map(|seed| outcome(fault.run(&experiment, seed))).collect();
        let [caught, named, usual] = [0, 1, 2]
            .map(|k| 100.0 * outcomes.iter().filter(|outcome| outcome[k]).count() as f64 / runs as f64);
        let claim = if fault.same_sampler { ", with `--same-sampler`" } else { "" };
        println!(
            "| {}{claim} | {} | {caught:.1}% | {named:.1}% | {usual:.1}% |",
            fault.label,
            shape(fault.shape.0, fault.shape.1)
        );
    }
}

fn print_rates(trials: &[correct::Trial]) {
    let mut groups = BTreeMap::<_, Vec<Status>>::new();
    for trial in trials {
        for group in trial.groups.iter().map(String::as_str).chain(["all"]).enumerate() {
            groups.entry(group).or_default().push(trial.verdict.status);
        }
        if trial.verdict.status == Status::Fail {
            eprintln!("config {}, {}: {}", trial.seed, trial.groups.join(", "), trial.verdict.reasons[0]);
        }
    }
    println!("\n| Group | Runs | Failed | Passed |\n|---|--:|--:|--:|");
    for ((_, group), statuses) in groups {
        let [failed, passed] =
            [Status::Fail, Status::Pass].map(|status| statuses.iter().filter(|it| **it == status).count());
        let runs = statuses.len() as f64;
        println!("| {group} | {} | {failed} | {:.0}% |", count(runs), 100.0 * passed as f64 / runs);
    }
}

/// Whether R-hat is above 1.01, or the bulk or tail ESS below 400, for any variable.
fn usual_rules_object(run: &Run) -> bool {
    run.record.variables.iter().map(|variable| &variable.summary).any(|summary| {
        summary.rhat.is_some_and(|rhat| rhat > 1.01)
            || [summary.ess_bulk, summary.ess_tail].into_iter().flatten().any(|ess| ess < 400.0)
    })
}
