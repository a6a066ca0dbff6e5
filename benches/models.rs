//! Sweeps per second of every model and generic sampler, and the cost of exact answers, on one thread.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use gibbsbench::{Config, Experiment, Workers};

const CONFIGS: [&str; 6] =
    ["beta-binomial", "eight-schools", "eight-schools-centered", "pumps", "regression", "stuck-mixture"];

const SAMPLERS: [(&str, &str); 7] = [
    ("direct", "sampler.update = 'direct'"),
    ("rejection", "sampler.update = 'rejection'"),
    ("slice", "sampler.update = 'slice'"),
    ("metropolis", "sampler.update = 'metropolis'"),
    ("random walk", "sampler.kind = 'metropolis'"),
    ("hmc", "sampler = { kind = 'hmc', steps = 8 }"),
    ("independent", "sampler.kind = 'independent'"),
];

/// Thinning keeps the untimed diagnostics short.
const RUN: &str = "run = { chains = 16, draws = 20, thin = 100, burn_in = 0, init = 'stationary' }";
const SWEEPS: u64 = 16 * 20 * 100;

fn sweeps(criterion: &mut Criterion) {
    let workers = Workers::new(Some(1), None).unwrap();
    let gaussian = ("gaussian", Config::parse("model = { kind = 'gaussian', correlation = 0.8 }"));
    for (name, config) in CONFIGS.map(|name| (name, Config::built_in(name))).into_iter().chain([gaussian]) {
        let config = config.unwrap().set(RUN).unwrap();
        let mut group = criterion.benchmark_group(format!("sweeps/{name}"));
        group.throughput(Throughput::Elements(SWEEPS)).sampling_mode(SamplingMode::Flat);
        for (sampler, setting) in SAMPLERS {
            // Not every sampler suits every model.
            let experiment = Experiment::new(&config.clone().set(setting).unwrap());
            let Some(experiment) = experiment.ok().filter(|it| it.run().is_ok()) else { continue };
            let seconds = |_| experiment.run().unwrap().record.timing.sampling_seconds.unwrap();
            let time = |runs| Duration::from_secs_f64(workers.install(|| (0..runs).map(seconds).sum()));
            group.bench_function(sampler, |bencher| bencher.iter_custom(time));
        }
    }
}

/// From the config to every variable's moments and quantiles.
fn exact_answers(criterion: &mut Criterion) {
    let workers = Workers::new(Some(1), None).unwrap();
    let mut group = criterion.benchmark_group("exact");
    group.sampling_mode(SamplingMode::Flat);
    for name in CONFIGS {
        let config = Config::built_in(name).unwrap().set(RUN).unwrap();
        group.throughput(Throughput::Elements(Experiment::new(&config).unwrap().names().len() as u64));
        let answers = || Experiment::new(&config).unwrap().exact(0.01).unwrap();
        group.bench_function(BenchmarkId::new("variables", name), |bencher| {
            bencher.iter(|| workers.install(answers))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500));
    targets = sweeps, exact_answers
}
criterion_main!(benches);
