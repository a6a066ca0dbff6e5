//! Draws judged by other draws.

use gibbsbench::{Cause, ChainRng, Config, Diagnosis, DrawSource, Draws, Reference, Status, Verdict};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::assert_rare;
use super::correct::against_reference;

/// Four chains of two normals, with an autocorrelation time of 3, as `change` writes them for a chain.
fn draws(length: usize, correlation: f64, seed: u64, change: impl Fn(usize, [f64; 2]) -> [f64; 2]) -> Draws {
    let (rng, mut rows) = (&mut ChainRng::seed_from_u64(seed), Vec::new());
    for chain in 0..4 {
        let mut z = [0.0; 2].map(|_| rng.sample::<f64, _>(StandardNormal));
        for _ in 0..length {
            z = z.map(|z| 0.5 * z + 0.75f64.sqrt() * rng.sample::<f64, _>(StandardNormal));
            rows.extend(change(
                chain,
                [z[0], correlation * z[0] + (1.0 - correlation * correlation).sqrt() * z[1]],
            ));
        }
    }
    Draws::from_rows(vec!["a".into(), "b".into()], 4, &rows).unwrap()
}

fn right(length: usize, seed: u64) -> Draws {
    draws(length, 0.3, seed, |_, x| x)
}

fn compare(draws: Draws, reference: Draws, config: &str) -> gibbsbench::Result<Verdict> {
    let reference = Reference::new(DrawSource::draws(reference)).with_config(Config::parse(config)?);
    let run =
        Diagnosis { reference: Some(&reference), ..Diagnosis::default() }.of(&DrawSource::draws(draws))?;
    Ok(run.verdict().clone())
}

#[test]
fn two_right_runs_of_random_configs_seldom_differ() {
    let is_quick = |seed: &u64| Config::random(*seed).text().len() < 700;
    let trial = |seed| against_reference(seed, 0.05, 4000);
    let verdicts: Vec<_> = (1..120).into_par_iter().filter(is_quick).filter_map(trial).collect();
    let failed = Vec::from_iter(
        verdicts.iter().filter(|trial| trial.verdict.status == Status::Fail).map(|trial| trial.seed),
    );
    assert!(verdicts.len() > 30);
    assert_rare(failed.len(), verdicts.len() as u64, 0.05, &format!("configs {failed:?}"));
}

#[test]
fn draws_that_rounding_piles_up_at_an_edge_do_not_differ_from_unrounded_ones() {
    for seed in [100_332, 100_361, 100_209, 100_601, 101_075, 101_277, 101_655, 101_868, 101_958] {
        let verdict = against_reference(seed, 0.001, 40_000).unwrap().verdict;
        assert_ne!(verdict.status, Status::Fail, "{seed}: {verdict}");
    }
}

#[test]
fn small_errors_are_seen_at_an_ess_of_7000_a_side() {
    const LENGTH: usize = 5250;
    type Wrong = fn(u64) -> Draws;
    let faults: [(&str, Wrong); 3] = [
        ("a: mean", |seed| draws(LENGTH, 0.3, seed, |_, [a, b]| [a + 0.1, b])),
        ("b: sd", |seed| draws(LENGTH, 0.3, seed, |_, [a, b]| [a, 1.1 * b])),
        ("a and b: correlation", |seed| draws(LENGTH, 0.45, seed, |_, x| x)),
    ];
    for (reason, wrong) in faults {
        let is_seen = |seed: &u64| {
            let verdict = compare(wrong(*seed), right(LENGTH, seed + 1000), "").unwrap();
            verdict.status == Status::Fail && verdict.reasons[0].starts_with(reason)
        };
        assert_rare(20 - (1..=20).into_par_iter().filter(is_seen).count(), 20, 0.1, reason);
    }
    compare(right(12_000, 1), right(12_000, 2), "").unwrap().assert_pass();
}

#[test]
fn the_side_that_is_too_short_is_named() {
    for (lengths, short, long) in [
        ([40_000, 500], "the reference needs", "the draws need"),
        ([500, 40_000], "the draws need", "the reference needs"),
    ] {
        let verdict = |config: &str| compare(right(lengths[0], 1), right(lengths[1], 2), config).unwrap();
        let (reasons, cause) = (verdict("").reasons.concat(), verdict("").cause);
        assert!(
            cause == Some(Cause::TooShort) && reasons.contains(short) && !reasons.contains(long),
            "{reasons}"
        );
        verdict(reasons.split_once("passes with ").unwrap().1).assert_pass();
    }
}

#[test]
fn a_reference_that_has_not_converged_settles_nothing() {
    let apart = |gap: f64| draws(12_000, 0.3, 2, move |chain, [a, b]| [a + gap * chain as f64, b]);
    for gap in [0.2, 3.0] {
        let verdict = compare(right(12_000, 1), apart(gap), "").unwrap();
        assert_eq!(
            (verdict.status, verdict.cause),
            (Status::Inconclusive, Some(Cause::PoorReference)),
            "{verdict}"
        );
    }
    assert_ne!(compare(apart(3.0), right(12_000, 1), "").unwrap().status, Status::Pass);
}

#[test]
fn whole_numbers_constants_and_missing_values() {
    let counts = |seed, limit: f64| draws(12_000, 0.3, seed, move |_, [a, _]| [f64::from(a > limit), 7.0]);
    compare(counts(1, 1.5), counts(2, 1.5), "").unwrap().assert_pass();
    assert_eq!(compare(counts(1, 1.3), counts(2, 1.5), "").unwrap().status, Status::Fail);
    let with = |value: f64| draws(2000, 0.3, 1, move |_, [a, _]| [a, value]);
    assert_eq!(compare(with(0.5), with(0.25), "").unwrap().status, Status::Fail);
    assert_eq!(compare(with(f64::NAN), right(2000, 2), "").unwrap().status, Status::Fail);
    assert!(
        compare(right(2000, 2), with(f64::NAN), "")
            .unwrap_err()
            .to_string()
            .contains("b in the reference is NaN")
    );
    let other = Draws::new(vec!["c".into()], 1, vec![1.0, 2.0]).unwrap();
    assert!(compare(other, right(10, 2), "").unwrap_err().to_string().contains("the reference's"));
}

#[cfg(feature = "cli")]
#[test]
fn the_command_sets_each_estimate_beside_the_reference() {
    let scratch = crate::common::Scratch::new();
    for (name, changes) in [("old", "seed=1"), ("new", "seed=2"), ("wrong", "model.mean=0.2")] {
        scratch.run(&format!("run bivariate --no-report --set {changes} --save-draws {name}.npy")).exits(0);
    }
    let printed = scratch.run("diagnose new.npy --reference old.npy --out same").exits(0).stdout;
    assert!(printed.contains("reference") && printed.contains("PASS"), "{printed}");
    assert!(
        scratch.read("same/report.html").contains("--reference")
            && scratch.read("same/summary.csv").contains("reference_mean")
    );
    let record = scratch.run("diagnose wrong.npy --reference old.npy --json").exits(1).json();
    assert!(record["variables"][0]["reference"]["mean"].as_f64().unwrap().abs() < 0.05);
    scratch.run("diagnose new.npy --reference old.npy --set verdict.tolerance=0.001").exits(3);
    scratch.run("diagnose new.npy --reference old.npy --against bivariate").exits(2);
    scratch.run("diagnose new.npy --reference old.npy --save-draws old.npy").exits(2);
}
