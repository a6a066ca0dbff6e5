//! The diagnostics against R's answers, a plain reference implementation, and known theory.

mod batches;
#[cfg(feature = "cli")]
mod command;
mod dependent;
mod reference;
mod tails;

use std::fs;
use std::path::{Path, PathBuf};

use gibbsbench::diagnostics::{
    Options, Summary, Warning, multivariate, realised_ess, summarize, summarize_slice, warnings, worst_first,
};
use gibbsbench::{Draws, Simd, Workers};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use serde_json::Value;

fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

/// The draws and expected answers of a case, whose table is `chain,draw,<variables>`, chain after chain.
fn read_case(folder: &Path) -> (Draws, Value) {
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut table = csv::Reader::from_path(folder.join("draws.csv")).unwrap();
    let names = table.headers().unwrap().iter().skip(2).map(String::from).collect();
    let mut rows = Vec::new();
    for row in table.records() {
        rows.extend(row.unwrap().iter().skip(2).map(|cell| cell.parse::<f64>().unwrap()));
    }
    (Draws::from_rows(names, expected["chains"].as_u64().unwrap() as usize, &rows).unwrap(), expected)
}

/// Checks each statistic in `expected` to a relative 1e-8, and that each null has a reason.
fn assert_matches(summary: &Summary, expected: &Value, context: &str) {
    let found = serde_json::to_value(summary).unwrap();
    for (key, wanted) in expected.as_object().unwrap() {
        let place = format!("{context}, {key} of {}: {} for {wanted}", summary.name, found[key]);
        if let Some(wanted) = wanted.as_f64() {
            let tolerance = match key.as_str() {
                "mean" | "q5" | "median" | "q95" => 1e-8 * summary.sd.unwrap_or(1.0) + 1e-15 * wanted.abs(),
                _ => 1e-8 * wanted.abs(),
            };
            assert!(found[key].as_f64().is_some_and(|found| (found - wanted).abs() <= tolerance), "{place}");
        } else if wanted.is_null() {
            assert!(found[key].is_null() && summary.undefined.contains_key(key), "{place}");
        }
    }
}

#[test]
fn summaries_equal_those_of_posterior() {
    let mut checked = 0;
    for entry in fs::read_dir(cases()).unwrap().map(Result::unwrap) {
        let case = entry.file_name().into_string().unwrap();
        if !case.starts_with("stat-") {
            continue;
        }
        let (draws, expected) = read_case(&entry.path());
        for summary in summarize(&draws, &Options::default()) {
            let expected = &expected["variables"][&summary.name];
            assert_matches(&summary, expected, &case);
            for (key, rhat) in [("rhat", summary.rhat), ("rhat_basic", summary.rhat_basic)] {
                let infinite = expected["infinite"].as_array().is_some_and(|keys| keys.contains(&key.into()));
                assert_eq!(rhat == Some(f64::INFINITY), infinite, "{case}, {key} of {}", summary.name);
            }
        }
        checked += 1;
    }
    assert!(checked >= 28);
}

/// Stationary AR(1) chains of unit variance.
fn ar1(chains: usize, draws: usize, phi: f64, rng: &mut Pcg64Mcg) -> Vec<f64> {
    let mut last = 0.0;
    let next = |index: usize| {
        let noise: f64 = rng.sample(StandardNormal);
        last =
            if index.is_multiple_of(draws) { noise } else { phi * last + (1.0 - phi * phi).sqrt() * noise };
        last
    };
    (0..chains * draws).map(next).collect()
}

fn draws_of(chains: usize, variables: &[Vec<f64>]) -> Draws {
    Draws::new((0..variables.len()).map(|i| format!("v{i}")).collect(), chains, variables.concat()).unwrap()
}

/// Variables that each take a different path through the ranks or the lags.
fn awkward(chains: usize, draws: usize, phi: f64, rng: &mut Pcg64Mcg) -> Draws {
    let kinds: [fn(f64, f64) -> f64; 8] = [
        |x, _| x,
        |x, _| (2.0 * x).round(),
        |x, _| (300.0 * x).round() / 7.0,
        |x, _| if x > 0.1 { x } else { 0.0_f64.copysign(x) },
        // Half of these are so small that they are all equally far from the median.
        |x, _| if x < -0.1 { -1e-30 * x } else { (3.0 * x).exp() },
        |x, _| 1e9 + 1e-5 * x,
        |x, chain| x + 1e7 * (chain % 2.0),
        |x, chain| if chain == 0.0 { 0.5 } else { x },
    ];
    let variables = kinds.map(|kind| {
        ar1(chains, draws, phi, rng)
            .into_iter()
            .enumerate()
            .map(|(i, x)| kind(x, (i / draws) as f64))
            .collect()
    });
    draws_of(chains, &variables)
}

fn assert_matches_reference(draws: &Draws, lags: usize, context: &str) {
    let options = Options { lags, quantiles: vec![0.0, 0.999, 0.3, 0.3001, 1.0], ..Options::default() };
    for (index, summary) in summarize(draws, &options).iter().enumerate() {
        let values = draws.variable(index);
        assert_matches(summary, &reference::summary(values, draws.draws()), context);
        for quantile in &summary.quantiles {
            assert_eq!(quantile.value, Some(reference::quantile(values, quantile.probability)), "{context}");
        }
        if summary.sd != Some(0.0) {
            let shifted: Vec<f64> = values.iter().map(|x| x - values[0]).collect();
            let acf = reference::acf(&shifted, draws.draws(), lags);
            assert_eq!(summary.acf.len(), acf.len());
            assert!(
                summary.acf.iter().zip(acf).all(|(a, b)| (a - b).abs() < 1e-9),
                "{context}, acf of v{index}"
            );
        }
    }
}

#[test]
fn small_runs_match_the_reference() {
    let rng = &mut Pcg64Mcg::seed_from_u64(1);
    for _ in 0..60 {
        let (chains, draws) = (rng.random_range(2..7), rng.random_range(30..600));
        let phi = [-0.7, 0.0, 0.6, 0.95, 0.995][rng.random_range(0..5)];
        let context = format!("{chains} x {draws} at {phi}");
        assert_matches_reference(&awkward(chains, draws, phi, rng), rng.random_range(1..200), &context);
    }
}

#[test]
fn runs_of_several_tasks_match_the_reference() {
    let rng = &mut Pcg64Mcg::seed_from_u64(2);
    for (chains, draws, phi) in [(1, 70_001, 0.8), (150, 256, 0.97), (3000, 13, 0.3), (7000, 5, 0.0)] {
        assert_matches_reference(&awkward(chains, draws, phi, rng), 20, &format!("{chains} x {draws}"));
    }
    assert_matches_reference(&draws_of(1, &[ar1(1, 40_000, 0.99, rng)]), 100, "one slow chain");
}

#[test]
fn bits_do_not_depend_on_threads_or_simd() {
    let rng = &mut Pcg64Mcg::seed_from_u64(3);
    let options = Options { lags: 40, superchains: Some(2), geweke: true, ..Options::default() };
    let plain = [awkward(2, 66_001, 0.99, rng), awkward(200, 200, 0.6, rng), awkward(4, 500, 0.9, rng)];
    let weighted = awkward(4, 500, 0.9, rng).with_log_weights(ar1(4, 500, 0.5, rng)).unwrap();
    let interleaved = draws_of(1, &[batches::interleaved(32, 5000, 0.9, rng)]);
    for draws in plain.into_iter().chain([weighted.in_ensembles(2).unwrap(), interleaved]) {
        let run = |threads, simd| {
            let workers = Workers::new(Some(threads), Some(simd)).unwrap();
            workers.install(|| format!("{:?} {:?}", summarize(&draws, &options), multivariate(&draws)))
        };
        let first = run(1, Simd::Baseline);
        assert!(Simd::available().zip([5, 2, 3]).all(|(simd, threads)| run(threads, simd) == first));
    }
}

#[test]
fn a_slice_gives_the_same_summary_and_survives_json() {
    let draws = awkward(4, 101, 0.5, &mut Pcg64Mcg::seed_from_u64(4));
    for (index, summary) in summarize(&draws, &Options::default()).into_iter().enumerate() {
        assert_eq!(
            serde_json::from_str::<Summary>(&serde_json::to_string(&summary).unwrap()).unwrap(),
            summary
        );
        assert_eq!(
            summarize_slice(draws.variable(index), 4).unwrap(),
            Summary { name: String::new(), ..summary }
        );
    }
    assert!(summarize_slice(&[1.0; 7], 2).is_err() && summarize_slice(&[], 0).is_err());
}

#[test]
fn every_null_has_a_reason_whatever_the_values() {
    let rng = &mut Pcg64Mcg::seed_from_u64(5);
    let pool =
        [0.0, -0.0, 1.0, 5e-324, -1e-310, f64::MAX, f64::MIN, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let quantiles = vec![0.25, -1.0, f64::NAN];
    let options = Options {
        lags: 100,
        quantiles,
        superchains: Some(2),
        geweke: true,
        tails: true,
        hdi: Some(0.9),
        alpha: None,
    };
    for round in 0..1500 {
        let (chains, length) =
            (rng.random_range(1..5), if round % 100 == 0 { 20_000 } else { rng.random_range(1..30) });
        let used: Vec<f64> =
            (0..rng.random_range(1..4)).map(|_| pool[rng.random_range(0..pool.len())]).collect();
        let mut variable = || (0..chains * length).map(|_| used[rng.random_range(0..used.len())]).collect();
        let mut draws = draws_of(chains, &[variable(), variable()]);
        if round % 3 == 1 {
            let logs = (0..chains * length)
                .map(|i| [0.0, -2.0, -60.0, f64::NEG_INFINITY][i.min(rng.random_range(0..4))]);
            draws = draws.with_log_weights(logs.collect()).unwrap();
        }
        if round % 4 == 1 {
            draws = draws.in_ensembles(chains).unwrap();
        }
        let records = [
            serde_json::to_value(&summarize(&draws, &options)[0]),
            serde_json::to_value(multivariate(&draws)),
        ];
        for record in records.map(Result::unwrap) {
            for (key, value) in record.as_object().unwrap() {
                assert!(!value.is_null() || record["undefined"][key].is_string(), "{key} of {used:?}");
            }
            assert!(record["acf"].as_array().is_none_or(|acf| acf.iter().all(Value::is_f64)), "{used:?}");
        }
    }
}

fn assert_close(found: Option<f64>, expected: &Value) {
    let (found, expected) = (found.unwrap(), expected.as_f64().unwrap());
    assert!((found - expected).abs() <= 1e-8 * expected.abs(), "{found} for {expected}");
}

/// `tests/peers/diagnostics.R` made these answers.
#[test]
fn further_diagnostics_equal_those_of_r() {
    let (draws, expected) = read_case(&cases().join("pinned"));
    let options = Options { superchains: Some(4), geweke: true, alpha: Some(0.003), ..Options::default() };
    for summary in summarize(&draws, &options) {
        assert_matches(&summary, &expected["variables"][&summary.name], "pinned");
    }
    let together = multivariate(&draws);
    assert_eq!(together.batch_size, expected["batch_size"]);
    assert_close(together.rhat, &expected["rhat"]);
    assert_close(together.ess, &expected["ess"]);
    for (i, j) in [(0, 0), (0, 1), (1, 0), (0, 2), (2, 1)] {
        assert_close(together.correlation[i][j], &expected["correlation"][i][j]);
    }
    for case in expected["realised"].as_array().unwrap() {
        let ess = realised_ess(&vec![1.5; case["chains"].as_u64().unwrap() as usize], 1.0, 2.0);
        assert_close(Some(ess.low), &case["low"]);
        assert_close(Some(ess.high), &case["high"]);
    }
}

#[test]
fn multivariate_leaves_out_constants_and_refuses_copies() {
    let rng = &mut Pcg64Mcg::seed_from_u64(6);
    let (a, b) = (ar1(4, 20_003, 0.5, rng), ar1(4, 20_003, 0.5, rng));
    let plain = multivariate(&draws_of(4, &[a.clone(), b.clone()]));
    // Batch means estimate a variance to a relative sqrt(2 / batches), and here two are averaged.
    let error = (plain.batch_size as f64 / a.len() as f64).sqrt();
    assert!((plain.ess.unwrap() / (a.len() as f64 / 3.0) - 1.0).abs() < 4.0 * error);
    let padded = multivariate(&draws_of(4, &[a.clone(), vec![3.0; a.len()], b]));
    assert_eq!(
        (padded.rhat, padded.ess, padded.correlation[0][2]),
        (plain.rhat, plain.ess, plain.correlation[0][1])
    );
    assert_eq!(padded.correlation[1], [None; 3]);
    let copied = multivariate(&draws_of(4, &[a.iter().map(|x| 3.0 * x + 1.0).collect(), a]));
    assert_eq!((copied.rhat, copied.ess), (None, None));
}

/// Checks that `hits` of `trials` is within four standard errors of the share `rate`.
fn assert_rate(hits: usize, trials: usize, rate: f64) {
    let error = (rate * (1.0 - rate) / trials as f64).sqrt();
    assert!((hits as f64 / trials as f64 - rate).abs() < 4.0 * error, "{hits} of {trials} for {rate}");
}

#[test]
fn nested_rhat_passes_its_threshold_at_the_stated_rate() {
    let (rng, trials, rate) = (&mut Pcg64Mcg::seed_from_u64(7), 3000, 0.1);
    let options = Options { superchains: Some(4), alpha: Some(rate), ..Options::default() };
    for (length, phi) in [(1, 0.0), (3, 0.0), (10, 0.9)] {
        let alarm = |_: &usize| {
            let summary = &summarize(&draws_of(16, &[ar1(16, length, phi, rng)]), &options)[0];
            summary.rhat_nested.unwrap() > summary.rhat_nested_threshold.unwrap()
        };
        assert_rate((0..trials).filter(alarm).count(), trials, rate);
    }
}

#[test]
fn the_realised_ess_covers_the_true_one() {
    let (rng, trials) = (&mut Pcg64Mcg::seed_from_u64(8), 3000);
    let covers = |_: &usize| {
        let means: Vec<f64> =
            ar1(8, 25, 0.0, rng).chunks(25).map(|x| 1.0 + 3.0 * x.iter().sum::<f64>() / 25.0).collect();
        let ess = realised_ess(&means, 1.0, 3.0);
        assert!(ess.low < ess.estimate && ess.estimate < ess.high);
        (ess.low..ess.high).contains(&200.0)
    };
    assert_rate((0..trials).filter(covers).count(), trials, 0.95);
}

#[test]
fn warnings_name_the_worst_variables_once() {
    let rng = &mut Pcg64Mcg::seed_from_u64(9);
    let mut apart = |gap: f64| {
        ar1(4, 1000, 0.0, rng).iter().enumerate().map(|(i, x)| x + gap * (i / 3000) as f64).collect()
    };
    let mut variables: Vec<Vec<f64>> =
        vec![vec![2.0; 4000], apart(0.0), apart(1.0), apart(1.5), apart(3.0), apart(2.0)];
    variables.extend([(0..4000).map(|i| f64::from(i / 1000)).collect(), vec![f64::NAN; 4000]]);
    let summaries = summarize(&draws_of(4, &variables), &Options::default());
    assert_eq!(worst_first(&summaries), [7, 6, 4, 5, 3, 2, 1, 0]);
    assert_eq!(warnings(&summaries[..2], 4, 1000), []);
    let found = warnings(&summaries, 4, 1000);
    use Warning::{HighRhat, InfiniteRhat, LowBulkEss, LowTailEss, NonFinite};
    assert!(matches!(found[..], [NonFinite(_), InfiniteRhat(_), HighRhat(_), LowBulkEss(_), LowTailEss(_)]));
    assert!(found[2].to_string().contains("v4, v5, v3 and 1 more"), "{}", found[2]);
    assert_eq!(warnings(&summaries[..2], 4, 11), [Warning::TooFewDraws { draws: 11 }]);
}

#[test]
fn many_short_chains_are_explained_unless_they_really_differ() {
    let values = ar1(1024, 100, 0.81, &mut Pcg64Mcg::seed_from_u64(10));
    let check = |gap: f64, superchains| {
        let shifted = values.iter().enumerate().map(|(i, x)| x + gap * (i / 100 % 2) as f64).collect();
        warnings(
            &summarize(&draws_of(1024, &[shifted]), &Options { superchains, ..Options::default() }),
            1024,
            100,
        )
    };
    for superchains in [None, Some(16)] {
        assert!(matches!(check(0.0, superchains)[..], [Warning::ShortChains(_)]));
    }
    assert!(check(0.2, Some(16)).iter().any(|warning| matches!(warning, Warning::HighNestedRhat(_))));
    assert!(check(20.0, None).iter().any(|warning| matches!(warning, Warning::HighRhat(_))));
}
