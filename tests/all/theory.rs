//! The exact theory of Gibbs on a Gaussian: against independent answers, and against the chains.

use std::path::Path;

use gibbsbench::record::Basis;
use gibbsbench::{Config, Experiment, Simd, Status, Workers};
use serde_json::Value;

const DENSE: &str = "model = { kind = 'gaussian', mean = [1, -2, 0, 5], covariance = [
    [2.0, 0.9, 0.5, -0.6], [0.9, 1.0, 0.2, -0.1], [0.5, 0.2, 3.0, 1.0], [-0.6, -0.1, 1.0, 1.5]] }";

fn experiment(text: &str, changes: &str) -> Experiment {
    Experiment::new(&changes.split_whitespace().try_fold(Config::parse(text).unwrap(), Config::set).unwrap())
        .unwrap()
}

fn assert_contains(found: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| assert_contains(&found[key], value, &format!("{place}.{key}"))),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(i, item)| assert_contains(&found[i], item, place))
        }
        _ => {
            let (found, expected) = (found.as_f64().unwrap(), expected.as_f64().unwrap());
            assert!(
                (found - expected).abs() <= 1e-9 * expected.abs().max(1.0),
                "{place}: {found}, expected {expected}"
            );
        }
    }
}

#[test]
fn exact_answers_match_ones_computed_term_by_term() {
    let mut cases = 0;
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap() {
        let (name, folder) =
            entry.map(|entry| (entry.file_name().into_string().unwrap(), entry.path())).unwrap();
        if name.starts_with("basic-") || name.starts_with("scan-") {
            let answers = Experiment::new(&Config::load(folder.join("config.toml")).unwrap())
                .unwrap()
                .exact(0.01)
                .unwrap();
            let mut found = serde_json::json!(answers);
            found["variables"] = answers
                .variables
                .iter()
                .map(|answer| (answer.name.clone(), serde_json::json!(answer)))
                .collect();
            assert_contains(
                &found,
                &serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap(),
                &name,
            );
            cases += 1;
        }
    }
    assert_eq!(cases, 13);
}

/// Whether the mean of a quantity over independent chains is within five standard errors of `exact`.
#[track_caller]
fn assert_within_error(values: impl Iterator<Item = f64>, exact: f64, what: &str) {
    let values: Vec<f64> = values.collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let error =
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt();
    assert!((mean - exact).abs() <= 5.0 * error, "{what}: {mean} +- {error}, exact {exact}");
}

#[test]
fn every_variant_has_its_exact_moments_autocorrelations_and_ess() {
    const CHAINS: usize = 2000;
    const DRAWS: usize = 40;
    let mut variants = vec![
        "sampler.kind=independent".to_owned(),
        "run.thin=3".to_owned(),
        "sampler.update=rejection".to_owned(),
    ];
    for scan in ["systematic", "symmetric", "random", "permutation"] {
        for blocks in ["[[1],[2],[3],[4]]", "[[4,1],[3],[2]]", "[[2,4,1,3]]"] {
            variants.extend(
                [0.0, 0.6].map(|w| format!("sampler={{scan='{scan}',blocks={blocks},overrelaxation={w}}}")),
            );
        }
    }
    for variant in variants {
        let run = experiment(DENSE, &format!("run={{chains={CHAINS},draws={DRAWS},lags=3}} {variant}"))
            .run()
            .unwrap();
        assert_ne!(run.verdict().status, Status::Fail, "{variant}: {}", run.verdict());
        for (i, variable) in run.record.variables.iter().enumerate() {
            let exact = variable.exact.as_ref().unwrap();
            let standard = |x: &f64| (x - exact.mean.unwrap()) / exact.sd.unwrap();
            let values: Vec<f64> = run.draws.as_ref().unwrap().variable(i).iter().map(standard).collect();
            let (chains, what) = (values.chunks(DRAWS), format!("{variant}, variable {i}"));
            let average =
                |chain: &[f64], of: fn(f64) -> f64| chain.iter().map(|&z| of(z)).sum::<f64>() / DRAWS as f64;

            assert_within_error(chains.clone().map(|chain| average(chain, |z| z)), 0.0, &what);
            for (lag, &r) in exact.mixing.acf.as_ref().unwrap().iter().enumerate() {
                let product = |chain: &[f64]| {
                    chain.iter().zip(&chain[lag..]).map(|(a, b)| a * b).sum::<f64>() / (DRAWS - lag) as f64
                };
                assert_within_error(chains.clone().map(product), r, &format!("{what}, lag {lag}"));
            }
            // Each of these has mean 0 and variance 1, so a chain's average has variance `CHAINS / ess`.
            type Series = fn(f64) -> f64;
            let series: [(_, Series); 3] = [
                (exact.mixing.ess_mean, |z| z),
                (exact.mixing.ess_sd, |z| (z * z - 1.0) / 2f64.sqrt()),
                (exact.mixing.ess_tail, |z| (f64::from(z < -1.644_853_627) - 0.05) / 0.0475f64.sqrt()),
            ];
            for (ess, of) in series.into_iter().filter_map(|(ess, of)| Some((ess?, of))) {
                assert_within_error(
                    chains.clone().map(|chain| average(chain, of).powi(2)),
                    CHAINS as f64 / ess,
                    &format!("{what}, ESS"),
                );
            }
        }
    }
}

#[test]
fn the_distance_in_two_dimensions_has_its_closed_form() {
    // The chain is `y[t] = rho^2 y[t - 1] + noise` with `x | y` exact, so only the y before the sweep's x is off.
    let answers =
        experiment("model = { kind = 'gaussian', correlation = 0.9 }", "run.init=[7,3]").exact(0.01).unwrap();
    assert!(answers.exact.distance.len() > 50);
    for point in answers.exact.distance {
        let kept = 0.9f64.powi(4 * point.sweep as i32 - 2);
        let kl = (9.0 * kept - kept - (-kept).ln_1p()) / 2.0;
        assert!((point.kl / kl - 1.0).abs() < 1e-5, "sweep {}: {}, expected {kl}", point.sweep, point.kl);
    }
}

#[test]
fn a_lattice_has_its_known_rate_and_a_safe_burn_in() {
    // A lattice's Jacobi eigenvalues are `2 (cos a + cos b) / 4.5`, and Gauss-Seidel squares them.
    let entry = |a: i32, b: i32| match (a / 11 - b / 11).abs() + (a % 11 - b % 11).abs() {
        0 => 4.5,
        1 => -1.0,
        _ => 0.0,
    };
    let lattice: Vec<Vec<f64>> = (0..121).map(|a| (0..121).map(|b| entry(a, b)).collect()).collect();
    let experiment = experiment(
        &format!("model = {{ kind = 'gaussian', precision = {lattice:?} }}"),
        "run={chains=8,draws=20}",
    );
    let answers = experiment.exact(0.01).unwrap();
    assert!(
        (answers.exact.rate.unwrap() - (4.0 * (std::f64::consts::PI / 12.0).cos() / 4.5).powi(2)).abs()
            < 1e-10
    );

    // At this size a run leaves the theory out, and its rule must not be shorter than the exact burn-in.
    let record = experiment.run().unwrap().record;
    assert_eq!((record.burn_in_basis, record.exact.unwrap().rate), (Basis::Rule, None));
    assert!((answers.burn_in.unwrap()..2 * answers.burn_in.unwrap()).contains(&record.burn_in));
}

#[test]
fn what_is_not_known_is_null_with_a_reason() {
    let answers =
        experiment("model = { kind = 'gaussian', dim = 30, correlation = 0.2 }", "sampler.scan=permutation")
            .exact(0.01)
            .unwrap();
    assert!(answers.exact.rate.is_none() && answers.exact.undefined["rate"].contains("30 blocks"));
    let exact = &experiment(DENSE, "sampler.scan=random").exact(0.01).unwrap().variables[0].exact;
    assert!(
        exact.mixing.ess_mean.is_some()
            && exact.mixing.ess_sd.is_none()
            && exact.undefined.contains_key("ess_sd")
    );
}

#[test]
fn many_short_chains_are_explained_and_not_failed() {
    let record =
        Experiment::new(&Config::built_in("many-short-chains").unwrap()).unwrap().run().unwrap().record;
    assert_eq!(record.status(false), Status::Pass);
    let variable = &record.variables[0];
    let exact = variable.exact.as_ref().unwrap().mixing.ess_mean.unwrap();
    assert_eq!(exact.round(), 11_281.0);
    // A realised ESS from 1,024 chain means has a relative standard error of sqrt(2 / 1024).
    assert!((variable.realised_ess.unwrap().estimate / exact - 1.0).abs() < 4.0 * (2.0f64 / 1024.0).sqrt());
    assert!(variable.summary.rhat.unwrap() > 1.01);
    assert!(
        ["typically give", "realised ESS", "Nested R-hat"]
            .iter()
            .all(|words| record.notes.concat().contains(words))
    );
}

/// At this size high powers of the sweep are held as thin factors. The other side is plain Gauss-Seidel.
#[test]
fn many_slow_variables_match_sums_term_by_term_at_every_level() {
    const DIM: usize = 140;
    for (structure, rho, draws) in [("equal", 0.4, 9000), ("equal", 0.8, 700), ("ar1", 0.9, 3000)] {
        let text = format!(
            "model = {{ kind = 'gaussian', dim = {DIM}, structure = '{structure}', correlation = {rho} }}
             run = {{ chains = 4, draws = {draws}, init = {:?} }}",
            [3.0; DIM]
        );
        let experiment = Experiment::parse(&text).unwrap();
        let answers = experiment.exact(0.01).unwrap();
        assert_eq!(experiment.progress().sweeps(), (500, 500));
        let plain = Workers::new(Some(3), Some(Simd::Baseline)).unwrap().install(|| experiment.exact(0.01));
        assert_eq!(serde_json::json!(plain.unwrap()), serde_json::json!(answers));

        let apart = |i: usize, j: usize| i.abs_diff(j).min(if structure == "equal" { 1 } else { DIM });
        let covariance = nalgebra::DMatrix::from_fn(DIM, DIM, |i, j| f64::powi(rho, apart(i, j) as i32));
        let precision = covariance.clone().try_inverse().unwrap();
        let row = |i: usize, x: &[f64]| -> f64 {
            precision.as_slice()[i * DIM..][..DIM].iter().zip(x).map(|(q, x)| q * x).sum()
        };
        let sweep = |x: &mut [f64]| (0..DIM).for_each(|i| x[i] -= row(i, x) / precision[(i, i)]);

        let (variable, n) = (77, draws as f64);
        let (mut x, mut lags) = (covariance.column(variable).as_slice().to_vec(), Vec::new());
        for _ in 0..draws {
            lags.push(x[variable]);
            sweep(&mut x);
        }
        let ess = |power: i32| {
            let terms = (1..draws).map(|k| (1.0 - k as f64 / n) * lags[k].powi(power));
            4.0 * n / (1.0 + 2.0 * terms.sum::<f64>())
        };
        let expected = serde_json::json!({ "acf": lags[..=50], "ess_mean": ess(1), "ess_sd": ess(2) });
        assert_contains(&serde_json::json!(answers.variables[variable].exact), &expected, structure);

        // By then the missing spread is the square of something small.
        let (mut x, mut sweeps) = (vec![3.0; DIM], 0);
        while (0..DIM).map(|i| x[i] * row(i, &x)).sum::<f64>() / 2.0 > 2e-8 / 4.0 {
            sweep(&mut x);
            sweeps += 1;
        }
        assert_eq!(answers.burn_in, Some(sweeps), "{structure} at {rho}");
    }
}
