//! Measures the verdict's false-alarm rate and its power, and prints the tables of `docs/verdict.md`.
//!
//! `cargo run --release --example calibration -- [RUNS]`, where RUNS is 20,000 by default. Costly
//! settings get a tenth of the runs, and faults a fiftieth.

mod faults;
mod settings;

use gibbsbench::export::count;
use gibbsbench::{Run, Status};
use rayon::prelude::*;

fn main() {
    let runs: u64 =
        std::env::args().nth(1).map_or(20_000, |runs| runs.parse().expect("RUNS is a whole number"));
    let shape = |chains: usize, draws: usize| format!("{} x {}", count(chains as f64), count(draws as f64));

    println!("| Fault | Chains x draws | Caught | Cause named | R-hat and ESS |\n|---|--:|--:|--:|--:|");
    for fault in faults::FAULTS {
        let (experiment, runs) = (fault.experiment(), runs.div_ceil(50));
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

    println!(
        "\n| Model and sampler | Chains x draws | Draws | Runs | Failed at 0.001 | Failed at 0.05 |\n|---|--:|---|--:|--:|--:|"
    );
    for setting in settings::SETTINGS {
        let runs = if setting.is_costly { runs.div_ceil(10) } else { runs };
        let [strict, loose] = [0.001, 0.05].map(|alpha| setting.failures(alpha, runs) as f64 / runs as f64);
        let (shape, route) =
            (shape(setting.chains, setting.draws), format!("{:?}", setting.route).to_lowercase());
        println!(
            "| {} | {shape} | {route} | {} | {strict:.5} | {loose:.4} |",
            setting.label,
            count(runs as f64)
        );
    }
}

/// Whether R-hat is above 1.01, or the bulk or tail ESS below 400, for any variable.
fn usual_rules_object(run: &Run) -> bool {
    run.record.variables.iter().map(|variable| &variable.summary).any(|summary| {
        summary.rhat.is_some_and(|rhat| rhat > 1.01)
            || [summary.ess_bulk, summary.ess_tail].into_iter().flatten().any(|ess| ess < 400.0)
    })
}
