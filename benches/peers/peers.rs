//! The fastest peers in Rust, which `compare.py` builds. Each command prints its best time in seconds.
//!
//! - `loop DIM CHAINS SWEEPS`: Gibbs as a plain rayon loop, keeping sums and squares.
//! - `model NAME CHAINS SWEEPS DATA...`: the same for another sampler. It also prints the first variable's mean.
//! - `summary FILE CHAINS DRAWS VARIABLES`: rustmc_core's summary of the draws at the end of a .npy file.
//! - `whole CHAINS DRAWS`: bivariate Gibbs with stored draws, then that summary.

mod loops;

use std::hint::black_box;
use std::time::Instant;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

fn bivariate(seed: usize, sweeps: usize, mut keep: impl FnMut([f64; 2])) {
    let (mut rng, mut y) = (Pcg64Mcg::seed_from_u64(seed as u64), 0.0);
    for _ in 0..sweeps {
        let x = 0.8 * y + 0.6 * rng.sample::<f64, _>(StandardNormal);
        y = 0.8 * x + 0.6 * rng.sample::<f64, _>(StandardNormal);
        keep([x, y]);
    }
}

fn plain_chain(seed: usize, dim: usize, sweeps: usize, weights: &[f64]) -> f64 {
    if dim == 2 {
        let mut sums = [0.0; 4];
        bivariate(seed, sweeps, |[x, y]| sums = [sums[0] + x, sums[1] + y, sums[2] + x * x, sums[3] + y * y]);
        return sums.iter().sum();
    }
    let mut rng = Pcg64Mcg::seed_from_u64(seed as u64);
    let (mut x, mut sums) = (vec![0.0; dim], vec![(0.0, 0.0); dim]);
    for _ in 0..sweeps {
        for (i, row) in weights.chunks_exact(dim).enumerate() {
            // Eight partial sums let the compiler vectorise the product.
            let pairs = row.as_chunks::<8>().0.iter().zip(x.as_chunks::<8>().0);
            let parts = pairs.fold([0.0; 8], |parts, (w, x)| std::array::from_fn(|k| parts[k] + w[k] * x[k]));
            x[i] = parts.iter().sum::<f64>() + rng.sample::<f64, _>(StandardNormal);
            sums[i] = (sums[i].0 + x[i], sums[i].1 + x[i] * x[i]);
        }
    }
    black_box(sums)[0].1
}

fn summarise(chains: &[Vec<Vec<f64>>]) {
    let names: Vec<_> = (0..chains[0][0].len()).map(|i| format!("x{i}")).collect();
    black_box(rustmc_core::diagnostics::compute_diagnostics(chains, &names, &[], 0));
}

fn report(work: impl Fn()) {
    let seconds = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    println!("{}", (0..3).map(seconds).fold(f64::INFINITY, f64::min));
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let sizes: Vec<usize> = arguments.iter().filter_map(|word| word.parse().ok()).collect();
    match (arguments[0].as_str(), &sizes[..]) {
        ("loop", &[dim, chains, sweeps]) => {
            let weight =
                |k: usize| f64::from(k / dim == k % dim) - 1.0 / (1 + (k / dim).abs_diff(k % dim)) as f64;
            let weights: Vec<f64> = (0..dim * dim).map(weight).collect();
            report(|| {
                black_box(
                    (0..chains)
                        .into_par_iter()
                        .map(|seed| plain_chain(seed, dim, sweeps, &weights))
                        .sum::<f64>(),
                );
            });
        }
        ("model", &[chains, sweeps, ..]) => {
            let data: Vec<f64> = arguments[4..].iter().map(|word| word.parse().unwrap()).collect();
            let chain = |seed| loops::chain(&arguments[1], &data, seed, sweeps);
            let mean = std::cell::Cell::new(0.0);
            report(|| mean.set((0..chains).into_par_iter().map(chain).sum::<f64>() / chains as f64));
            println!("{}", mean.get());
        }
        ("summary", &[chains, draws, variables]) => {
            let bytes = std::fs::read(&arguments[1]).unwrap();
            let words = bytes[bytes.len() - 8 * chains * draws * variables..].as_chunks().0;
            let draw = |row: &[[u8; 8]]| row.iter().copied().map(f64::from_le_bytes).collect();
            let chains: Vec<_> = words
                .chunks(draws * variables)
                .map(|chain| chain.chunks(variables).map(draw).collect())
                .collect();
            report(|| summarise(&chains));
        }
        ("whole", &[chains, draws]) => report(|| {
            let chain = |seed| {
                let mut kept = Vec::with_capacity(draws);
                bivariate(seed, draws, |draw| kept.push(draw.to_vec()));
                kept
            };
            summarise(&(0..chains).into_par_iter().map(chain).collect::<Vec<_>>());
        }),
        _ => panic!("see the top of peers.rs for the commands"),
    }
}
