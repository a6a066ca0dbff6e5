//! Checking samplers and fits on their own models.

#[cfg(all(feature = "cli", unix))]
mod command;
#[path = "../../../examples/check_power"]
#[allow(dead_code)]
mod power {
    pub mod alarms;
    pub mod mcunit;
    pub mod models;
}

use gibbsbench::{Cause, ChainRng, Check, Draws, OwnModel, Run, Status, Workers};
use power::models::{Case, Fault, Model, normal};
use power::{alarms, mcunit};
use rand::{RngExt, SeedableRng};

fn of_size(replicates: usize) -> Check {
    Check { replicates: Some(replicates), ..Check::default() }
}

fn loose() -> Check {
    Check { tolerance: 0.3, ..Check::default() }
}

#[track_caller]
fn assert_says(run: &Run, status: Status, words: &str) {
    let verdict = run.verdict();
    assert!(verdict.status == status && verdict.reasons[0].contains(words), "{verdict}");
}

/// A normal mean, whose posterior is `N(y, 1)` to within the prior's precision.
fn narrow(prior_sd: f64) -> OwnModel<'static, f64> {
    let shrinkage = 1.0 / (1.0 + prior_sd.powi(-2));
    OwnModel::new(["mu"], move |rng| [prior_sd * normal(rng)], move |x, rng| shrinkage * (x[0] + normal(rng)))
}

/// Two normals of correlation 0.8, about a datum that is far more spread out.
fn pair() -> OwnModel<'static, f64> {
    let prior = |rng: &mut ChainRng| {
        let (a, z) = (1e3 * normal(rng), normal(rng));
        [a, 0.8 * z + 0.6 * normal(rng), z]
    };
    OwnModel::new(["far", "a", "b"], prior, |x, rng| x[0] + normal(rng))
}

#[test]
fn right_samplers_pass_however_slowly_they_mix() {
    for model in [Model::Sum, Model::Normal, Model::Rate] {
        let run = loose().of_model(&Case::new((model, Fault::Right)).own_model()).unwrap();
        run.assert_pass();
        assert_eq!(run.record.notes.iter().any(|note| note.contains("`a`")), model == Model::Sum);
    }
}

#[test]
fn the_faulty_update_is_named_with_the_size_of_its_error() {
    let prior = |rng: &mut ChainRng| [normal(rng), (0.2 * normal(rng)).exp()];
    let model = OwnModel::new(["mu", "sigma2"], prior, |_, _| ())
        .update("mu", |x, (), rng| x[0] = normal(rng))
        .update("sigma2", |x, (), rng| x[1] = 0.96 * (0.2 * normal(rng)).exp());
    let run = of_size(20_000).of_model(&model).unwrap();
    assert_says(&run, Status::Fail, "the update of `sigma2` makes it ");
    assert!(run.verdict().reasons.iter().all(|reason| !reason.contains("`mu`")));
    // Its standard error is 0.16.
    let percent: f64 = run.verdict().reasons[0].split([' ', '%']).nth(6).unwrap().parse().unwrap();
    assert!(
        (percent - 4.0).abs() < 0.64 && run.verdict().reasons[0].contains("% too small"),
        "{}",
        run.verdict()
    );
    assert_says(&Check::default().of_model(&model).unwrap(), Status::Fail, "the update of `sigma2`");
}

#[test]
fn a_stale_state_is_seen_though_every_marginal_is_right() {
    let model = pair().step(|x, y, rng| {
        let stale = x[1];
        (x[0], x[1]) = (y + normal(rng), 0.8 * x[2] + 0.6 * normal(rng));
        x[2] = 0.8 * stale + 0.6 * normal(rng);
    });
    let verdict = Check::default().of_model(&model).unwrap().verdict().clone();
    assert!(verdict.reasons.iter().all(|reason| reason.contains("correlation")), "{verdict}");
    assert!(verdict.to_string().contains("makes the correlation of `a` and `b` too low"), "{verdict}");
}

/// Nine in ten is the claim. Fewer than 14 of 20 has a chance of 0.002.
#[test]
fn the_errors_that_a_pass_names_are_detected() {
    let sampler =
        |shift: f64, scale: f64| narrow(1e4).step(move |x, y, rng| x[0] = y + shift + scale * normal(rng));
    let claimed = of_size(2000).of_model(&sampler(0.0, 1.0)).unwrap().verdict().detectable.unwrap();
    for model in [sampler(claimed.mean, 1.0), sampler(0.0, 1.0 + claimed.sd), sampler(0.0, 1.0 - claimed.sd)]
    {
        let fails = |seed: &u64| {
            Check { seed: *seed, ..of_size(2000) }.of_model(&model).unwrap().verdict().status == Status::Fail
        };
        assert!((0..20).filter(fails).count() >= 14, "{claimed}");
    }
}

#[test]
fn what_never_moves_cannot_pass() {
    let idle = Check::default().of_model(&narrow(1.0).step(|_, _, _| {})).unwrap();
    assert_says(&idle, Status::Inconclusive, "never moves `mu`");
    assert_eq!(idle.verdict().cause, Some(Cause::StuckChains));
    let forgetful = pair().update("far", |x, y, rng| x[0] = y + normal(rng)).update("rest", |_, _, _| {});
    let run = of_size(5000).of_model(&forgetful).unwrap();
    assert_says(&run, Status::Inconclusive, "never moves `a`, `b`");
    assert_eq!(run.verdict().reasons[1], "the update `rest` never moves anything");
}

#[test]
fn a_steady_drift_in_a_narrow_posterior_cannot_pass() {
    let model = narrow(1e6).step(|x, _, rng| x[0] += 0.01 * (normal(rng) + 0.2));
    assert_says(&of_size(20_000).of_model(&model).unwrap(), Status::Inconclusive, "seems to make `mu`");
}

/// At most a tenth may fail; more than 20 of 100 has a chance of 0.001.
#[test]
fn false_alarms_stay_within_alpha() {
    for (name, status) in alarms::KINDS {
        let fails = (0..100).filter(|&seed| alarms::fails(status, 0.1, 300.0, seed)).count();
        assert!(fails <= 20, "{name}: {fails}");
    }
}

#[test]
fn it_catches_what_the_two_sample_test_misses() {
    for fault in [(Model::Sum, Fault::MeanOnePercentShort), (Model::Normal, Fault::ShapeOffByHalf)] {
        let (case, rng) = (Case::new(fault), &mut ChainRng::seed_from_u64(1));
        let run = Check::default().of_model(&case.own_model()).unwrap();
        assert_eq!(run.verdict().status, Status::Fail, "{fault:?}");
        let (sweeps, thinning) = (run.record.chains * (run.record.draws - 1), mcunit::thinning(case, rng));
        let (rejects, spent) = mcunit::test(case, sweeps / thinning, thinning, 0.001, rng);
        assert!(!rejects || spent > 8 * sweeps, "{fault:?}: {spent} and {sweeps}");
    }
}

/// Draws from `N(y + shift, scale)`, times the posterior's sd, with an autocorrelation.
fn fitted(shift: f64, scale: f64, rho: f64) -> OwnModel<'static, f64> {
    narrow(100.0).fit(move |y, draws, rng| {
        let mut z = normal(rng);
        let next = |_| {
            z = rho * z + (1.0 - rho * rho).sqrt() * normal(rng);
            y + shift + scale * z
        };
        (0..draws).map(next).collect()
    })
}

#[test]
fn a_fit_is_too_wide_too_narrow_or_biased() {
    for (shift, scale, words) in [(0.0, 1.3, "too wide"), (0.0, 0.75, "too narrow"), (0.3, 1.0, "biased")] {
        let run = of_size(3000).of_model(&fitted(shift, scale, 0.4)).unwrap();
        assert_says(&run, Status::Fail, &format!("the fit of `mu` is {words}"));
        // The standard errors are about 0.02.
        let effect = &run.record.check.unwrap().effects[0];
        let found = [effect.mean.unwrap().error - shift, effect.sd.unwrap().error + 1.0 - scale];
        assert!(found.iter().all(|gap| gap.abs() < 0.1), "{effect:?}");
    }
}

#[test]
fn autocorrelated_fits_pass_unless_they_are_too_short() {
    Check { sweeps: Some(400), ..loose() }.of_model(&fitted(0.0, 1.0, 0.8)).unwrap().assert_pass();
    assert_says(
        &of_size(3000).of_model(&fitted(0.0, 1.0, 0.99)).unwrap(),
        Status::Inconclusive,
        "too few effective draws",
    );
}

#[test]
fn a_fit_without_its_correlation_or_its_data_does_not_pass() {
    let mean_field = pair()
        .fit(|y, draws, rng| (0..draws).flat_map(|_| [y + normal(rng), normal(rng), normal(rng)]).collect());
    assert_says(
        &loose().of_model(&mean_field).unwrap(),
        Status::Fail,
        "the correlation of `a` and `b` too low",
    );

    let prior = || narrow(3.0).fit(|_, draws, rng| (0..draws).map(|_| 3.0 * normal(rng)).collect());
    assert_says(&loose().of_model(&prior()).unwrap(), Status::Inconclusive, "log likelihood");
    let with_data = prior().quantity("distance", |x, y| (x[0] - y).abs());
    assert_says(&loose().of_model(&with_data).unwrap(), Status::Fail, "`distance` is biased");
}

#[test]
fn the_result_is_the_same_at_any_thread_count() {
    let (stepped, fit) = (Case::new((Model::Normal, Fault::Right)).own_model(), fitted(0.0, 1.0, 0.5));
    let [one, three] = [1, 3].map(|threads| {
        let workers = Workers::new(Some(threads), None).unwrap();
        let runs = workers.install(|| [of_size(3000).of_model(&stepped), of_size(300).of_model(&fit)]);
        runs.map(|run| run.map(|run| (run.record.digest, run.record.check, run.record.verdict)).unwrap())
    });
    assert_eq!(one, three);
}

#[test]
fn mistakes_are_named() {
    let refusal = |model: OwnModel<f64>| Check::default().of_model(&model).unwrap_err().to_string();
    let short = OwnModel::new(["a", "b"], |_| [0.0], |_, _| 0.0);
    assert_eq!(refusal(short.step(|_, _, _| {})), "the prior gave 1 values for 2 names");
    assert_eq!(
        refusal(narrow(1.0).fit(|_, _, _| vec![0.0; 7])),
        "the fit gave 7 values for 100 draws of 1 parameters"
    );
    assert!(refusal(narrow(1.0)).contains("either steps or a fit"));
    assert!(
        refusal(narrow(f64::NAN).step(|_, _, _| {})).contains("the true value of `mu` in replicate 1 is NaN")
    );
    let rows = Draws::new(vec!["x".into()], 3, vec![0.0; 3]).unwrap();
    assert!(Check::default().of_draws(rows).unwrap_err().to_string().contains("have one row"));
    let spoilt = narrow(1.0).update("mu", |x, _, rng| x[0] = rng.random_range(-3.0..3.0f64).sqrt());
    assert_says(&Check::default().of_model(&spoilt).unwrap(), Status::Fail, "NaN in");
}
