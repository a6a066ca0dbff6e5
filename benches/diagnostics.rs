//! Draws summarised per second, on one thread, at each SIMD level.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use gibbsbench::diagnostics::{Options, multivariate, summarize};
use gibbsbench::{Draws, Simd, Workers};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

/// AR(1) draws, each passed with its chain's number through `transform`.
fn ar1([chains, draws, variables]: [usize; 3], phi: f64, transform: fn(f64, usize) -> f64) -> Draws {
    let (mut rng, mut last) = (Pcg64Mcg::seed_from_u64(1), 0.0);
    let values = (0..chains * draws * variables).map(|index| {
        last = phi * last + (1.0 - phi * phi).sqrt() * rng.sample::<f64, _>(StandardNormal);
        transform(last, index / draws % chains)
    });
    Draws::new((0..variables).map(|i| format!("x{i}")).collect(), chains, values.collect()).unwrap()
}

fn measure<T: Send>(criterion: &mut Criterion, name: &str, draws: &Draws, work: impl Fn(&Draws) -> T + Sync) {
    let mut group = criterion.benchmark_group("diagnostics");
    group.throughput(Throughput::Elements((draws.chains() * draws.draws() * draws.names().len()) as u64));
    group.sampling_mode(SamplingMode::Flat);
    for simd in Simd::available() {
        let workers = Workers::new(Some(1), Some(simd)).unwrap();
        group.bench_function(BenchmarkId::new(name, simd), |b| b.iter(|| workers.install(|| work(draws))));
    }
}

fn summaries(criterion: &mut Criterion) {
    let long = [4, 100_000, 1];
    let cases = [
        ("4x1000x2", ar1([4, 1000, 2], 0.64, |x, _| x)),
        ("4x1000x100", ar1([4, 1000, 100], 0.64, |x, _| x)),
        ("4x100000", ar1(long, 0.64, |x, _| x)),
        ("1024x400", ar1([1024, 400, 1], 0.64, |x, _| x)),
        ("40000x10", ar1([40_000, 10, 1], 0.64, |x, _| x)),
        ("slow mixing", ar1(long, 0.999, |x, _| x)),
        ("heavy tails", ar1(long, 0.64, |x, _| x.recip())),
        ("ties", ar1(long, 0.64, |x, _| (3.0 * x).round())),
        ("chains apart", ar1(long, 0.64, |x, chain| x + 10.0 * chain as f64)),
    ];
    for (name, draws) in &cases {
        measure(criterion, name, draws, |draws| summarize(draws, &Options::default()));
    }
}

/// Each of these but the last includes the summary of `4x1000x100`.
fn additions(criterion: &mut Criterion) {
    let draws = ar1([4, 1000, 100], 0.64, |x, _| x);
    let cases = [
        ("with 50 lags", Options { lags: 50, ..Options::default() }),
        ("with Geweke", Options { geweke: true, ..Options::default() }),
        ("with tails", Options { tails: true, hdi: Some(0.9), ..Options::default() }),
        ("with nested R-hat", Options { superchains: Some(2), ..Options::default() }),
    ];
    for (name, options) in &cases {
        measure(criterion, name, &draws, |draws| summarize(draws, options));
    }
    let weighted = draws.clone().with_log_weights(draws.variable(0).to_vec()).unwrap();
    measure(criterion, "with weights", &weighted, |draws| summarize(draws, &Options::default()));
    measure(criterion, "multivariate 4x4000x32", &ar1([4, 4000, 32], 0.64, |x, _| x), multivariate);
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(600));
    targets = summaries, additions
}
criterion_main!(benches);
