//! A sampler of your own in a criterion benchmark: judged once, then timed in effective draws.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_main};
use gibbsbench::{ChainRng, Experiment};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const SWEEPS: usize = 100_000;

fn sweep(x: &mut [f64], rng: &mut ChainRng) {
    x[0] = 0.8 * x[1] + 0.6 * rng.sample::<f64, _>(StandardNormal);
    x[1] = 0.8 * x[0] + 0.6 * rng.sample::<f64, _>(StandardNormal);
}

fn own_sampler() {
    let experiment = Experiment::parse("model = { kind = 'gaussian', correlation = 0.8 }").unwrap();
    let run = experiment.run_sampler(sweep).unwrap();
    run.assert_pass();
    let record = run.record;
    let ess = record.variables.iter().map(|v| v.summary.ess_mean.unwrap()).fold(f64::INFINITY, f64::min);
    let effective = ess / (record.chains * record.draws) as f64 * SWEEPS as f64;

    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("own sampler");
    let (mut x, mut rng) = ([0.0; 2], ChainRng::seed_from_u64(1));
    group.throughput(Throughput::Elements(effective as u64));
    group.bench_function("effective draws", |bencher| {
        bencher.iter(|| (0..SWEEPS).for_each(|_| sweep(black_box(&mut x), &mut rng)));
    });
}

criterion_main!(own_sampler);
