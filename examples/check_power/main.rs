//! The sweeps that `check` needs to catch a fault 9 times in 10, beside mcunit's, and its false alarms:
//! `cargo run --release --example check_power -- known|later|alarms [RUNS] [CAP]`

mod alarms;
mod mcunit;
mod models;

use gibbsbench::{ChainRng, Check, Status};
use models::{Case, KNOWN, LATER};
use rand::SeedableRng;

const ALPHA: f64 = 0.001;

/// mcunit's first sample is not grown beyond so many sweeps, or beyond CAP times ours.
const MOST: f64 = 300_000.0;

/// The mean sweeps of runs of a size, if 9 in 10 of them reject.
fn cost(runs: usize, run: impl Fn(u64) -> (bool, usize)) -> Option<f64> {
    let (mut misses, mut sweeps) = (0, 0);
    for seed in 0..runs as u64 {
        let (rejects, spent) = run(seed);
        (misses, sweeps) = (misses + usize::from(!rejects), sweeps + spent);
        if misses > runs / 10 {
            return None;
        }
    }
    Some(sweeps as f64 / runs as f64)
}

/// Its sweeps when it is left to choose, with a tolerance so small that it does not stop at a pass.
fn ours(case: Case, runs: usize) -> f64 {
    let model = case.own_model();
    let run = |seed| {
        let check = Check { seed, alpha: ALPHA, tolerance: 1e-3, ..Check::default() };
        let run = check.of_model(&model).unwrap();
        (run.verdict().status == Status::Fail, run.record.chains * (run.record.draws - 1))
    };
    cost(runs, run).unwrap_or(f64::INFINITY)
}

/// Its thinning, and its mean sweeps at the least first sample that is enough, among powers of two. If none up
/// to `most` sweeps is, the error is the least that the next could cost. Its pilot is not counted.
fn theirs(case: Case, runs: usize, most: f64) -> (usize, Result<f64, f64>) {
    let rng = ChainRng::seed_from_u64;
    let mut thinnings = Vec::from_iter((0..9).map(|seed| mcunit::thinning(case, &mut rng(seed))));
    thinnings.sort_unstable();
    let (thinning, mut size) = (thinnings[4], 4);
    loop {
        match cost(runs, |seed| mcunit::test(case, size, thinning, ALPHA, &mut rng(seed))) {
            Some(sweeps) => return (thinning, Ok(sweeps)),
            None if (2 * size * thinning) as f64 > most => {
                return (thinning, Err((2 * size * thinning) as f64));
            }
            None => size *= 2,
        }
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |k: usize| arguments.get(k).map(|text| text.parse().expect("a whole number"));
    let faults = match arguments.first().map(String::as_str) {
        Some("known") => &KNOWN[..],
        Some("later") => &LATER[..],
        _ => return alarms::report(number(1).unwrap_or(1000)),
    };
    println!("| Model | Fault | `check` | mcunit | Its thinning | Ratio |\n|---|---|--:|--:|--:|--:|");
    let (runs, cap) = (number(1).unwrap_or(10), number(2).unwrap_or(40) as f64);
    for case in faults.iter().copied().map(Case::new) {
        let (ours, Case { model, fault, .. }) = (ours(case, runs), case);
        let (thinning, theirs) = theirs(case, runs, (cap * ours).min(MOST));
        let (over, theirs) = theirs.map_or_else(|most| ("over ", most), |sweeps| ("", sweeps));
        println!(
            "| {model:?} | {fault:?} | {ours:.0} | {over}{theirs:.0} | {thinning} | {over}{:.1} |",
            theirs / ours
        );
    }
}
