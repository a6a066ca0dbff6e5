//! Draws whose usual ESS is far off, and those whose ESS must not be doubted.

use gibbsbench::Experiment;
use gibbsbench::diagnostics::copies;

use super::*;

/// Independent AR(1) walkers, saved step by step as one chain.
pub fn interleaved(walkers: usize, steps: usize, phi: f64, rng: &mut Pcg64Mcg) -> Vec<f64> {
    let values = ar1(walkers, steps, phi, rng);
    (0..values.len()).map(|i| values[i % walkers * steps + i / walkers]).collect()
}

/// Checks an ESS to four standard errors of the log of a variance from 64 batches.
fn assert_near(found: Option<f64>, exact: f64) {
    assert!((found.unwrap() / exact).ln().abs() < 4.0 * (2.0_f64 / 63.0).sqrt(), "{found:?} for {exact}");
}

#[test]
fn interleaved_walkers_get_their_true_ess_and_its_warning() {
    let rng = &mut Pcg64Mcg::seed_from_u64(30);
    let summary = summarize_slice(&interleaved(32, 5000, 0.94, rng), 1).unwrap();
    assert!(summary.ess_mean.unwrap() > 50_000.0);
    assert_near(summary.ess_batch, 160_000.0 * 0.06 / 1.94);

    let short = summarize_slice(&interleaved(32, 500, 0.995, rng), 4).unwrap();
    let is_low = |summary| warnings([summary], 4, 4000).iter().any(|w| matches!(w, Warning::LowBulkEss(_)));
    assert!(is_low(&short) && !is_low(&Summary { ess_batch: None, ..short.clone() }), "{short:?}");
}

#[test]
fn an_overrelaxed_chain_gets_its_exact_ess() {
    let config = "model = { kind = 'gaussian', correlation = 0.8 }\nsampler.overrelaxation = 0.95\n\
                  run = { chains = 40, draws = 4000 }";
    for variable in Experiment::parse(config).unwrap().run().unwrap().record.variables {
        assert_near(variable.summary.ess_batch, variable.exact.unwrap().mixing.ess_mean.unwrap());
    }
}

#[test]
fn the_ess_of_reversible_chains_is_not_doubted() {
    let rng = &mut Pcg64Mcg::seed_from_u64(31);
    for (chains, draws) in [(1, 600), (1, 2000), (4, 1000), (64, 100), (256, 25)] {
        for phi in [-0.9, -0.5, 0.0, 0.5, 0.9, 0.99] {
            let values: Vec<_> = (0..40).map(|_| ar1(chains, draws, phi, rng)).collect();
            let summaries = summarize(&draws_of(chains, &values), &Options::default());
            assert!(
                summaries.iter().all(|summary| summary.ess_batch.is_none()),
                "{chains} x {draws} at {phi}"
            );
        }
    }
}

fn copies_in(variables: &[Vec<f64>]) -> Option<Warning> {
    let draws = draws_of(1, variables);
    copies(&draws, &summarize(&draws, &Options::default()))
}

#[test]
fn resampled_draws_are_told_from_rounded_discrete_and_rejected_ones() {
    let rng = &mut Pcg64Mcg::seed_from_u64(32);
    let (count, pool) = (40_000, ar1(1, 16_000, 0.0, rng));
    let mut picks: Vec<usize> = (0..count).map(|_| rng.random_range(0..pool.len())).collect();
    let resampled = |picks: &[usize]| Vec::from_iter(picks.iter().map(|&pick| pool[pick]));
    let round = |values: &[f64], unit: f64| Vec::from_iter(values.iter().map(|x| (x / unit).round() * unit));
    for values in [resampled(&picks), round(&resampled(&picks), 1e-6)] {
        let Some(Warning::Copies { ess, .. }) = copies_in(&[values]) else { panic!("no copies were found") };
        // The variances of the pool and of the resampling add up. The number of equal pairs is about Poisson.
        let (exact, pairs) = (1.0 / (1.0 / 16_000.0 + 1.0 / 40_000.0), 50_000_f64);
        assert!((ess / exact - 1.0).abs() < 4.0 / pairs.sqrt(), "{ess} for {exact}");
    }
    let fresh = ar1(1, count, 0.0, rng);
    assert_eq!(copies_in(&[fresh.clone(), resampled(&picks)]), None);
    for unit in [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0] {
        assert_eq!(copies_in(&[round(&fresh, unit)]), None, "{unit}");
    }
    for digits in 1..6 {
        let written = fresh.iter().map(|x| format!("{x:.digits$e}").parse().unwrap()).collect();
        assert_eq!(copies_in(&[written]), None, "{digits}");
    }
    picks.sort_unstable();
    assert_eq!(copies_in(&[resampled(&picks)]), None);
}
