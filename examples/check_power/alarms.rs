//! How often right samplers and fits fail, over models, data, priors and sizes that are drawn at random.

use gibbsbench::{ChainRng, Check, OwnModel, Status};
use rand::{RngExt, SeedableRng};

use super::models::{Case, Fault, KNOWN, LATER, normal};

/// A whole number whose log is uniform.
fn between(low: f64, high: f64, rng: &mut ChainRng) -> usize {
    (low * (high / low).powf(rng.random())) as usize
}

fn of_sampler(check: Check, rng: &mut ChainRng) -> Status {
    let models = [&KNOWN[..], &LATER].concat();
    let (model, size) = (models[rng.random_range(0..models.len())].0, between(2.0, 40.0, rng));
    let case = Case { model, fault: Fault::Right, size, width: between(3.0, 100.0, rng) as f64 / 10.0 };
    let check = Check { sweeps: Some(between(1.0, 9.0, rng)), ..check };
    check.of_model(&case.own_model()).unwrap().verdict().status
}

/// A walk round a circle, one way: as far from reversible, and as skewed in its moves, as a sampler gets.
fn of_cycle(check: Check, rng: &mut ChainRng) -> Status {
    let states = between(2.0, 1000.0, rng) as u32;
    let model = OwnModel::new(["k"], |rng| [f64::from(rng.random_range(0..states))], |_, _| ())
        .step(|x, (), rng| x[0] = (x[0] + f64::from(rng.random_bool(0.9))) % f64::from(states));
    check.of_model(&model).unwrap().verdict().status
}

/// Autocorrelated draws from the posterior of a normal mean, with a skewed and a rare binary function of it.
fn of_fit(check: Check, rng: &mut ChainRng) -> Status {
    let most = [0.0, 0.5, 0.8, 0.95, 0.995, -0.7][rng.random_range(0..6)];
    let varies = rng.random_bool(0.5);
    let fit = |y: &f64, draws, rng: &mut ChainRng| {
        let (rho, mut z): (f64, _) =
            (if varies && rng.random_bool(0.8) { most / 2.0 } else { most }, normal(rng));
        let next = |_| {
            z = rho * z + (1.0 - rho * rho).sqrt() * normal(rng);
            y / 2.0 + z * 0.5f64.sqrt()
        };
        (0..draws).map(next).collect()
    };
    let model = OwnModel::new(["mu"], |rng| [normal(rng)], |x, rng| x[0] + normal(rng))
        .fit(fit)
        .quantity("log_lik", |x, y| -(y - x[0]).powi(2) / 2.0)
        .quantity("is_large", |x, _| f64::from(x[0] > 1.5));
    Check { sweeps: Some(between(2.0, 400.0, rng)), ..check }.of_model(&model).unwrap().verdict().status
}

type Trial = fn(Check, &mut ChainRng) -> Status;

pub const KINDS: [(&str, Trial); 3] =
    [("The models above", of_sampler), ("One way round a circle", of_cycle), ("Autocorrelated fits", of_fit)];

/// Whether a trial fails, with from 30 to `most` replicates.
pub fn fails(trial: Trial, alpha: f64, most: f64, seed: u64) -> bool {
    let rng = &mut ChainRng::seed_from_u64(seed);
    let replicates = Some(between(30.0, most, rng));
    trial(Check { replicates, seed, alpha, ..Check::default() }, rng) == Status::Fail
}

/// A loose `alpha` shows more from few runs than the default could.
pub fn report(runs: usize) {
    println!("| Sampler | Runs | Fails at `alpha` 0.1 | At 0.001 |\n|---|--:|--:|--:|");
    for (name, trial) in KINDS {
        let loose = Vec::from_iter((0..runs as u64).filter(|&seed| fails(trial, 0.1, 3000.0, seed)));
        let strict = loose.iter().filter(|&&seed| fails(trial, 0.001, 3000.0, seed)).count();
        println!("| {name} | {runs} | {} | {strict} |", loose.len());
    }
}
