//! Weighted draws and ensembles, against R and against the spread of replicates.

use gibbsbench::diagnostics::Weights;

use super::*;

#[test]
fn weighted_estimates_equal_those_of_r() {
    let (draws, expected) = read_case(&cases().join("pinned"));
    let (weighted, expected) =
        (draws.clone().with_log_weights(draws.variable(0).to_vec()).unwrap(), &expected["weighted"]);
    let options = Options { tails: true, ..Options::default() };
    for (summary, plain) in summarize(&weighted, &options).iter().zip(summarize(&draws, &options)) {
        assert_matches(summary, &expected["variables"][&summary.name], "weighted");
        assert_eq!((summary.rhat, summary.pareto_k), (plain.rhat, None));
    }
    let (weights, together) = (Weights::of(&weighted).unwrap(), multivariate(&weighted));
    assert_close(Some(weights.ess), &expected["ess"]);
    assert_close(weights.pareto_k, &expected["pareto_k"]);
    assert_close(Some(weights.pareto_k_threshold), &expected["pareto_k_threshold"]);
    assert_close(together.correlation[0][1], &expected["correlation"]);
    assert_eq!(together.ess, None);
}

#[test]
fn equal_weights_change_nothing_and_no_weight_is_no_draw() {
    let rng = &mut Pcg64Mcg::seed_from_u64(40);
    let (draws, options) =
        (draws_of(4, &[ar1(4, 250, 0.7, rng)]), Options { hdi: Some(0.8), ..Options::default() });
    let weighted =
        summarize(&draws.clone().with_log_weights(vec![-800.0; 1000]).unwrap(), &options).remove(0);
    let plain = summarize(&draws, &options).remove(0);
    let same = serde_json::json!({
        "mean": plain.mean, "sd": plain.sd, "ess_mean": plain.ess_mean, "ess_sd": plain.ess_sd,
        "ess_bulk": plain.ess_bulk, "ess_tail": plain.ess_tail, "mcse_mean": plain.mcse_mean,
    });
    assert_matches(&weighted, &same, "equal weights");
    assert_eq!(weighted.hdi, plain.hdi);

    let logs: Vec<f64> = (0..1000).map(|i| if i % 3 == 0 { f64::NEG_INFINITY } else { 0.0 }).collect();
    let with = |unused: f64| {
        let values =
            draws.variable(0).iter().zip(&logs).map(|(&x, log)| if log.is_finite() { x } else { unused });
        let s =
            summarize(&draws_of(4, &[values.collect()]).with_log_weights(logs.clone()).unwrap(), &options)
                .remove(0);
        [s.mean, s.sd, s.q5, s.ess_bulk, s.ess_tail, s.mcse_sd].map(Option::unwrap)
    };
    assert!([1e300, f64::INFINITY, f64::NAN].into_iter().all(|unused| with(unused) == with(0.0)));
}

/// Checks that over replicates of standard normal draws, each error that is claimed has the mean square of
/// the errors that are made, and that the ESS says the same.
fn assert_honest(mut replicate: impl FnMut() -> Draws, context: &str) {
    const REPLICATES: usize = 300;
    let options = Options { tails: true, ..Options::default() };
    let summaries: Vec<_> = (0..REPLICATES).map(|_| summarize(&replicate(), &options).remove(0)).collect();
    type Pair = fn(&Summary) -> Option<(f64, f64)>;
    let pairs: [(&str, Pair); 4] = [
        ("mean", |s| s.mean.zip(s.mcse_mean)),
        ("ESS", |s| Some((s.mean?, s.ess_mean?.sqrt().recip()))),
        ("sd", |s| Some((s.sd? - 1.0, s.mcse_sd?))),
        ("95%", |s| Some((s.q95? - 1.644_853_6, s.mcse_q95?))),
    ];
    for (name, pair) in pairs {
        let (made, claimed) = summaries
            .iter()
            .map(|s| pair(s).unwrap())
            .fold((0.0, 0.0), |(a, b), (error, mcse)| (a + error * error, b + mcse * mcse));
        let ratio = claimed / made;
        assert!(ratio.ln().abs() < 4.0 * (2.0 / REPLICATES as f64).sqrt(), "{context}, {name}: {ratio}");
    }
}

#[test]
fn weighted_errors_allow_for_autocorrelation() {
    let rng = &mut Pcg64Mcg::seed_from_u64(41);
    for phi in [0.0, 0.8] {
        let replicate = || {
            let proposed = ar1(2, 1000, phi, rng);
            let values: Vec<f64> = proposed.iter().map(|z| 1.0 + 2.0 * z).collect();
            let logs = proposed.iter().zip(&values).map(|(z, x)| (z * z - x * x) / 2.0).collect();
            draws_of(2, &[values]).with_log_weights(logs).unwrap()
        };
        assert_honest(replicate, &format!("weights at {phi}"));
    }
}

#[test]
fn a_few_heavy_weights_are_not_taken_for_precision() {
    let rng = &mut Pcg64Mcg::seed_from_u64(42);
    for steepness in [5.0, 10.0, 30.0, 1000.0] {
        let values = ar1(1, 2000, 0.0, rng);
        let draws = draws_of(1, std::slice::from_ref(&values))
            .with_log_weights(values.iter().map(|x| steepness * x).collect())
            .unwrap();
        assert!(Weights::of(&draws).unwrap().warning().is_some_and(|warning| warning.is_problem()));
        assert!(summarize(&draws, &Options::default())[0].ess_mean.is_none_or(|ess| ess < 50.0));
    }
    let mild = draws_of(1, &[ar1(1, 2000, 0.0, rng)])
        .with_log_weights(ar1(1, 2000, 0.0, rng).iter().map(|z| -z * z).collect());
    assert_eq!(Weights::of(&mild.unwrap()).unwrap().warning(), None);
}

/// Pairs of AR(1) chains with this correlation.
fn pairs(count: usize, draws: usize, correlation: f64, rng: &mut Pcg64Mcg) -> Draws {
    let pair = |_| {
        let (first, noise) = (ar1(1, draws, 0.6, rng), ar1(1, draws, 0.6, rng));
        let share = (1.0 - correlation * correlation).sqrt();
        let second: Vec<f64> = first.iter().zip(noise).map(|(x, z)| correlation * x + share * z).collect();
        [first, second].concat()
    };
    draws_of(2 * count, &[(0..count).flat_map(pair).collect()]).in_ensembles(2).unwrap()
}

#[test]
fn paired_chains_have_honest_errors() {
    let rng = &mut Pcg64Mcg::seed_from_u64(43);
    for correlation in [-0.9, 0.9] {
        assert_honest(|| pairs(2, 1000, correlation, rng), &format!("pairs at {correlation}"));
    }
    // Mirror images give the mean exactly, and the sd no better than one of them does.
    let mirrored = pairs(1, 1000, -1.0, rng);
    let (both, one) =
        (&summarize(&mirrored, &Options::default())[0], summarize_slice(mirrored.chain(0, 0), 1).unwrap());
    assert_close(both.ess_mean, &(2000.0 * 2000_f64.log10()).into());
    assert!((both.ess_sd.unwrap() / one.ess_sd.unwrap() - 1.0).abs() < 0.05);
}

/// Goodman and Weare's (2010) stretch move on a standard normal, from exact starts.
fn stretch(walkers: usize, steps: usize, rng: &mut Pcg64Mcg) -> Draws {
    let (mut state, mut values) = (ar1(walkers, 1, 0.0, rng), vec![0.0; walkers * steps]);
    for step in 0..steps {
        for walker in 0..walkers {
            let (x, other) = (state[walker], state[(walker + rng.random_range(1..walkers)) % walkers]);
            let proposal = other + (1.0 + rng.random::<f64>()).powi(2) / 2.0 * (x - other);
            if rng.random::<f64>().ln() < (x * x - proposal * proposal) / 2.0 {
                state[walker] = proposal;
            }
            values[walker * steps + step] = state[walker];
        }
    }
    draws_of(walkers, &[values]).in_ensembles(walkers).unwrap()
}

#[test]
fn walkers_have_honest_errors() {
    let rng = &mut Pcg64Mcg::seed_from_u64(44);
    assert_honest(|| stretch(6, 2000, rng), "stretch move");
}

#[test]
fn walkers_that_are_stuck_apart_are_worth_little() {
    let noise = ar1(8, 1000, 0.0, &mut Pcg64Mcg::seed_from_u64(45));
    let values = noise.iter().enumerate().map(|(i, z)| z + 20.0 * (i / 1000 % 2) as f64).collect();
    let summary = &summarize(&draws_of(8, &[values]).in_ensembles(8).unwrap(), &Options::default())[0];
    assert!(summary.ess_mean.unwrap() < 16.0 && summary.ess_bulk.unwrap() < 32.0, "{summary:?}");
}
