//! The verdict's false alarms and power, in a quick version of the calibration example.

#[path = "../../../examples/calibration/correct.rs"]
mod correct;
#[path = "../../../examples/calibration/faults.rs"]
mod faults;
mod hard_cases;
#[path = "../../../examples/calibration/hmc.rs"]
mod hmc;
mod reference;

use std::collections::BTreeMap;

use gibbsbench::{Cause, ChainRng, Config, DrawSource, Draws, Experiment, Status};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use statrs::distribution::{Binomial, DiscreteCDF};

fn bivariate(changes: &[&str]) -> Experiment {
    Experiment::new(
        &changes
            .iter()
            .try_fold(Config::built_in("bivariate").unwrap(), |config, change| config.set(change))
            .unwrap(),
    )
    .unwrap()
}

/// Asserts that at a rate of `alpha`, so many failures or more have a chance of at least 1e-4.
#[track_caller]
fn assert_rare(failures: usize, runs: u64, alpha: f64, what: &str) {
    let is_plausible = failures == 0 || Binomial::new(alpha, runs).unwrap().sf(failures as u64 - 1) > 1e-4;
    assert!(is_plausible, "{failures} of {runs} failed: {what}");
}

#[test]
fn correct_samplers_fail_no_more_often_than_alpha() {
    const ALPHA: f64 = 0.05;
    // Large runs, and the burn-in of many chains, are left to the whole calibration.
    let is_quick = |seed: &u64| {
        let keys: toml::Table = Config::random(*seed).text().parse().unwrap();
        let [chains, draws] = ["chains", "draws"].map(|key| keys["run"][key].as_integer().unwrap());
        let is_small = keys["model"].to_string().len() < 800 && chains * draws < 30_000;
        is_small && (chains <= 4 || keys["run"]["init"].as_str() == Some("stationary"))
    };
    let seeds = (1..200).into_par_iter().filter(is_quick);
    let trials: Vec<_> = seeds.flat_map_iter(|seed| correct::trials(seed, ALPHA)).collect();
    let mut groups = BTreeMap::<&str, (u64, Vec<u64>)>::new();
    for trial in &trials {
        for group in trial.groups.iter().map(String::as_str).chain(["all"]) {
            let (runs, failed) = groups.entry(group).or_default();
            *runs += 1;
            failed.extend((trial.verdict.status == Status::Fail).then_some(trial.seed));
        }
    }
    for (group, (runs, failed)) in &groups {
        assert_rare(failed.len(), *runs, ALPHA, &format!("{group}: configs {failed:?}"));
    }
    let schema = Config::schema();
    for model in schema["properties"]["model"]["oneOf"].as_array().unwrap() {
        assert!(groups.contains_key(model["properties"]["kind"]["const"].as_str().unwrap()), "{model}");
    }
    let passes = trials.iter().filter(|trial| trial.verdict.status == Status::Pass).count();
    assert!(6 * passes > trials.len(), "only {passes} of {} pass", trials.len());
}

#[test]
fn chains_that_end_at_the_edge_of_a_support_are_not_copies() {
    for trial in correct::trials(101_683, 0.001) {
        assert_eq!(trial.groups[0], "beta-binomial");
        assert_ne!(trial.verdict.status, Status::Fail, "{}", trial.verdict);
    }
}

#[test]
fn every_fault_is_caught_and_its_cause_named() {
    for fault in faults::FAULTS {
        // At a power of 95%, four or more of eight runs are missed once in 2,500 times.
        let (experiment, runs) = (fault.experiment(), if fault.shape == (4, 1000) { 8 } else { 1 });
        let verdicts = (1..=runs).map(|seed| fault.run(&experiment, seed).verdict().clone());
        let missed =
            Vec::from_iter(verdicts.filter(|it| (it.status, it.cause) != (Status::Fail, Some(fault.cause))));
        assert!(2 * (missed.len() as u64) < runs, "{}: {}", fault.label, missed[0]);
    }
}

#[test]
fn a_wrong_gradient_under_a_right_accept_step_is_no_fault() {
    let run = faults::HARMLESS.run(&faults::HARMLESS.experiment(), 1);
    assert_ne!(run.verdict().status, Status::Fail, "{}", run.verdict());
}

#[test]
fn a_reason_names_the_variable_the_estimate_the_exact_value_and_the_cause() {
    let fault = &faults::FAULTS[0];
    let run = fault.run(&fault.experiment(), 1);
    let reason = run.verdict().reasons.iter().find(|reason| reason.starts_with("x[1]: sd 0.")).unwrap();
    assert!(reason.contains("exact 1.00") && reason.contains("wrong code"), "{reason}");
}

#[test]
fn right_steps_from_a_far_start_are_an_unfinished_burn_in() {
    let run = bivariate(&["model.correlation=0.99", "run={init=[4,4],burn_in=10,chains=200,draws=100}"])
        .run()
        .unwrap();
    assert_eq!((run.verdict().status, run.verdict().cause), (Status::Fail, Some(Cause::UnfinishedBurnIn)));
}

#[test]
fn a_short_run_is_inconclusive_and_the_draws_it_asks_for_settle_it() {
    for (chains, draws) in [(4, 200.0), (4, 1000.0), (4, 2000.0), (64, 50.0)] {
        let verdict = |draws: f64| {
            bivariate(&[&format!("run={{chains={chains},draws={}}}", draws.ceil())])
                .run()
                .unwrap()
                .verdict()
                .clone()
        };
        let short = verdict(draws);
        assert_eq!((short.status, short.cause), (Status::Inconclusive, Some(Cause::TooShort)));
        let (_, tolerance) = short.reasons[1].split_once("passes with ").unwrap();
        let size = format!("run={{chains={chains},draws={draws}}}");
        bivariate(&[&size, tolerance]).run().unwrap().assert_pass();
        verdict(draws * short.more_draws.unwrap()).assert_pass();
    }
}

#[test]
fn another_right_sampler_passes_but_not_as_the_same_one() {
    for (made, claimed) in [
        ("systematic", "random"),
        ("random", "systematic"),
        ("symmetric", "systematic"),
        ("systematic", "permutation"),
    ] {
        let draws = bivariate(&[&format!("sampler.scan={made}")]).run().unwrap().draws.unwrap();
        let claimed = bivariate(&[&format!("sampler.scan={claimed}")]);
        claimed.judge(draws.clone()).unwrap().assert_pass();
        assert_eq!(
            claimed.run_with(&DrawSource::draws(draws).same_sampler(true)).unwrap().verdict().status,
            Status::Fail,
            "{made}"
        );
    }
}

#[test]
fn chains_that_break_down_never_pass() {
    let verdict = |sweep: fn(&mut [f64], &mut ChainRng)| {
        bivariate(&["run.init=stationary"]).run_sampler(sweep).unwrap().verdict().clone()
    };
    let not_a_number = verdict(|x, _| x[1] = f64::NAN);
    assert!(
        not_a_number.status == Status::Fail
            && not_a_number.reasons[0].contains("x[2]: chain 1 has a draw that is NaN")
    );
    assert_eq!(verdict(|x, _| x[0] *= 1e300).status, Status::Fail);
    // Exact draws that never move have the right distribution, and are still no sampler.
    assert_eq!(verdict(|_, _| ()).cause, Some(Cause::StuckChains));
}

#[test]
#[should_panic(expected = "verdict: fail")]
fn assert_pass_panics_with_the_verdict() {
    bivariate(&[]).run_sampler(|x: &mut [f64], _: &mut ChainRng| x.fill(9.0)).unwrap().assert_pass();
}

#[test]
fn variables_are_matched_by_name() {
    let experiment = bivariate(&["model.mean=[0,10]"]);
    let draws = experiment.run().unwrap().draws.unwrap();
    let judge = |names: &[&str], order: &[usize]| {
        let values = order.iter().flat_map(|&i| draws.variable(i)).copied().collect();
        experiment.judge(
            Draws::new(names.iter().map(|name| name.to_string()).collect(), draws.chains(), values).unwrap(),
        )
    };
    let with_extra = judge(&["X.2.", "lp__", "x[1]"], &[1, 1, 0]).unwrap();
    with_extra.assert_pass();
    assert!(with_extra.verdict().tested_dependence && with_extra.record.variables[1].exact.is_none());
    assert_eq!(judge(&["x[1]", "x[2]"], &[1, 0]).unwrap().verdict().status, Status::Fail);

    let partial = judge(&["x[2]"], &[1]).unwrap();
    assert!(
        partial.verdict().cause == Some(Cause::Untested)
            && partial.record.notes.concat().contains("lack x[1]")
    );
    judge(&["x[0]", "x[1]"], &[0, 1]).unwrap().assert_pass();
    assert!(judge(&["x[1,1]", "b"], &[0, 1]).unwrap_err().to_string().contains("none of its variables"));
}

#[test]
fn a_claim_that_cannot_be_tested_does_not_pass() {
    let draws = bivariate(&[]).run().unwrap().draws.unwrap();
    let run = bivariate(&["sampler.kind=metropolis"])
        .run_with(&DrawSource::draws(draws).same_sampler(true))
        .unwrap();
    assert_eq!((run.verdict().status, run.verdict().cause), (Status::Inconclusive, Some(Cause::Untested)));
}

#[test]
fn a_rare_mode_that_no_chain_finds_does_not_pass() {
    let config = "model = { kind = 'gaussian-mixture', weights = [0.9998, 0.0002], means = [[0], [100]], covariances = [[[1]], [[1]]] }";
    let stays_near_zero = |x: &mut [f64], rng: &mut ChainRng| x[0] = rng.sample(StandardNormal);
    let run = Experiment::parse(config).unwrap().run_sampler(stays_near_zero).unwrap();
    assert_eq!(
        (run.verdict().status, run.verdict().cause),
        (Status::Inconclusive, Some(Cause::MissedRegion))
    );
}

#[test]
fn a_few_outliers_that_widen_the_sd_fail() {
    let with_outliers = |x: &mut [f64], rng: &mut ChainRng| {
        x[0] = if rng.random_bool(0.004) { 4.5 } else { rng.sample(StandardNormal) }
    };
    let run = bivariate(&["model.dim=1", "run={chains=1000,draws=100,burn_in=0}"])
        .run_sampler(with_outliers)
        .unwrap();
    assert_eq!(run.verdict().status, Status::Fail);
}
