//! The noise source, the Gaussian sweeps and whole runs, at each SIMD level, on one thread.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use gibbsbench::{Config, Experiment, Simd, Workers};

/// A name, the chains, and changes to the bivariate config.
const SWEEPS: [(&str, u64, &str); 11] = [
    // In one dimension a sweep is one normal and nothing else.
    ("noise", 32, "model.dim=1"),
    ("2 dimensions", 32, ""),
    ("2 dimensions, 1 chain", 1, ""),
    ("2 dimensions, 4 chains", 4, ""),
    ("symmetric scan", 32, "sampler.scan=symmetric"),
    ("random scan", 32, "sampler.scan=random"),
    ("permutation scan", 32, "sampler.scan=permutation"),
    ("overrelaxed blocks", 32, "model.dim=4 sampler.blocks=[[1,2],[3,4]] sampler.overrelaxation=0.5"),
    ("64 dimensions, dense", 32, "model.dim=64"),
    ("64 dimensions, dense, 4 chains", 4, "model.dim=64"),
    ("1000 dimensions, sparse", 16, "model.dim=1000 model.structure=ar1"),
];

fn experiment(changes: &str) -> Experiment {
    let config = changes.split_whitespace().try_fold(Config::built_in("bivariate").unwrap(), Config::set);
    Experiment::new(&config.unwrap()).unwrap().replicate(1)
}

/// Times `seconds` at each level.
fn at_each_level(criterion: &mut Criterion, name: &str, sweeps: u64, seconds: impl Fn() -> f64 + Sync) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(sweeps)).sampling_mode(SamplingMode::Flat);
    for level in Simd::available() {
        let workers = Workers::new(Some(1), Some(level)).unwrap();
        let time = |runs| Duration::from_secs_f64(workers.install(|| (0..runs).map(|_| seconds()).sum()));
        group.bench_function(BenchmarkId::from_parameter(level), |bencher| bencher.iter_custom(time));
    }
}

fn sweeps(criterion: &mut Criterion) {
    for (name, chains, changes) in SWEEPS {
        // Keeping one draw of each chain leaves the untimed diagnostics next to nothing to do.
        let experiment =
            experiment(&format!("run={{chains={chains},draws=1,thin=4000,init='stationary'}} {changes}"));
        at_each_level(criterion, &format!("sweeps/{name}"), chains * 4000, || {
            experiment.run().unwrap().record.timing.sampling_seconds.unwrap()
        });
    }
}

fn whole_runs(criterion: &mut Criterion) {
    let runs = [
        ("small", 4, 1000, ""),
        ("stored", 64, 10_000, ""),
        ("unstored", 64, 100_000, "run.store=false"),
        ("unstored, 32 lags", 64, 10_000, "run.store=false run.lags=32"),
    ];
    for (name, chains, draws, changes) in runs {
        let experiment = experiment(&format!("run.chains={chains} run.draws={draws} {changes}"));
        at_each_level(criterion, &format!("run/{name}"), chains * draws, || {
            let timing = experiment.run().unwrap().record.timing;
            timing.sampling_seconds.unwrap() + timing.diagnostics_seconds
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    targets = sweeps, whole_runs
}
criterion_main!(benches);
