//! Values per second through each reader and writer.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use gibbsbench::Draws;
use gibbsbench::formats::{ReadOptions, read_draws, write_draws};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

const VALUES: usize = 400_000;

/// Each shape's name, chains and variables.
const SHAPES: [(&str, usize, usize); 4] =
    [("long", 4, 2), ("usual", 4, 100), ("wide", 4, 10_000), ("many chains", 1000, 2)];

fn normal_draws(chains: usize, variables: usize) -> Draws {
    let mut rng = Pcg64::seed_from_u64(1);
    let values = (0..VALUES).map(|_| rng.sample(StandardNormal)).collect();
    Draws::new((1..=variables).map(|i| format!("x[{i}]")).collect(), chains, values).unwrap()
}

/// The texts of the files in each layout that we read and do not write.
fn layouts(draws: &Draws) -> [(&'static str, Vec<String>); 3] {
    let (variables, chains, length) = (draws.names().len(), draws.chains(), draws.draws());
    let mut long = String::from("chain,draw,variable,value\n");
    let (mut stan, mut coda) = (vec![String::new(); chains], vec![String::new(); chains]);
    for chain in 0..chains {
        let names = Vec::from_iter((1..=variables).map(|i| format!("x.{i}"))).join(",");
        writeln!(stan[chain], "# stan_version_major = 2\n{names}").unwrap();
        for draw in 0..length {
            let row = Vec::from_iter((0..variables).map(|i| format!("{:.7}", draws.chain(i, chain)[draw])));
            writeln!(stan[chain], "{}", row.join(",")).unwrap();
        }
        for (variable, name) in draws.names().iter().enumerate() {
            for (draw, value) in draws.chain(variable, chain).iter().enumerate() {
                writeln!(long, "{chain},{draw},{name},{value}").unwrap();
                writeln!(coda[chain], "{draw}  {value:.6}").unwrap();
            }
        }
    }
    coda.push(
        (0..variables).map(|i| format!("x[{}] {} {}\n", i + 1, i * length + 1, (i + 1) * length)).collect(),
    );
    [("cmdstan", stan), ("long", vec![long]), ("coda", coda)]
}

fn formats(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    for (shape, chains, variables) in SHAPES {
        let draws = normal_draws(chains, variables);
        let mut group = criterion.benchmark_group(format!("formats/{shape}"));
        group
            .throughput(Throughput::Elements(VALUES as u64))
            .sampling_mode(SamplingMode::Flat)
            .sample_size(10);
        group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
        let mut inputs: Vec<(&str, Vec<PathBuf>)> = Vec::new();
        for extension in ["csv", "npy", "parquet", "nc"] {
            let path = folder.path().join(format!("draws.{extension}"));
            write_draws(&path, &draws).unwrap();
            group.bench_function(format!("write {extension}"), |b| {
                b.iter(|| write_draws(&path, &draws).unwrap())
            });
            inputs.push((extension, vec![path]));
        }
        for (name, texts) in layouts(&draws) {
            let paths = Vec::from_iter((0..texts.len()).map(|i| folder.path().join(format!("{name}{i}"))));
            paths.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
            inputs.push((name, paths));
        }
        for (name, paths) in inputs {
            let read = || read_draws(&paths, &ReadOptions::default()).unwrap();
            group.bench_function(format!("read {name}"), |b| b.iter(read));
        }
    }
}

criterion_group!(benches, formats);
criterion_main!(benches);
