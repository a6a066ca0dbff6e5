//! The hard targets: their exact answers, their edges, and what the verdict says of samplers on them.

use std::fs;
use std::path::Path;

use gibbsbench::{Cause, ChainRng, Config, Draws, Experiment, Status, Verdict};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::Value;

const SHORT: &str = "run = { chains = 64, draws = 300 }\nverdict.tolerance = 0.25";

fn experiment(model: &str) -> Experiment {
    Experiment::parse(&format!("model = {{ {model} }}\n{SHORT}")).unwrap()
}

fn built_in(name: &str, changes: &[&str]) -> Experiment {
    let config = changes.iter().fold(Config::built_in(name).unwrap(), |config, it| config.set(it).unwrap());
    Experiment::new(&config).unwrap()
}

/// The verdict on four chains of exact draws, each of which is then changed, given its number.
fn judge(experiment: &Experiment, mut change: impl FnMut(usize, &mut [f64], &mut ChainRng)) -> Verdict {
    let (names, rng) = (experiment.names(), &mut ChainRng::seed_from_u64(1));
    let mut rows = vec![0.0; 20_000 * names.len()];
    for (k, row) in rows.chunks_mut(names.len()).enumerate() {
        experiment.posterior().draw(rng, row);
        change(k, row, rng);
    }
    experiment.judge(Draws::from_rows(names.to_vec(), 4, &rows).unwrap()).unwrap().verdict().clone()
}

fn assert_is(verdict: &Verdict, status: Status, cause: Cause, words: &str) {
    assert_eq!((verdict.status, verdict.cause), (status, Some(cause)), "{verdict}");
    assert!(verdict.reasons.concat().contains(words), "{verdict}");
}

#[test]
fn moments_and_quantiles_match_independent_ones() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap();
    let is_target = |case: &fs::DirEntry| case.file_name().to_string_lossy().starts_with("target-");
    let cases = Vec::from_iter(cases.map(Result::unwrap).filter(is_target).map(|case| case.path()));
    assert_eq!(cases.len(), 9);
    for case in cases {
        let experiment = Experiment::new(&Config::load(case.join("config.toml")).unwrap()).unwrap();
        let expected: Value = serde_json::from_slice(&fs::read(case.join("expected.json")).unwrap()).unwrap();
        let (expected, posterior) = (expected["variables"].as_object().unwrap(), experiment.posterior());
        assert!(expected.keys().eq(experiment.names()));
        for (i, exact) in expected.values().map(|variable| &variable["exact"]).enumerate() {
            let (mean, sd) = (posterior.mean(i).unwrap(), posterior.sd(i).unwrap());
            for (key, found) in [("mean", mean), ("sd", sd), ("q95", posterior.quantile(i, 0.95))] {
                let error = exact[key].as_f64().map_or(0.0, |expected| (found - expected) / sd);
                assert!(error.abs() < 1e-6, "{}: {key} of {i} is off by {error:e}", case.display());
            }
        }
    }
}

const SEPARABLE: &str = "kind = 'binary-regression', link = 'logit', prior_sd = 10, intercept = false, \
                         response = 'y', data = { y = [0, 0, 1, 1], a = [-2, -1, 1, 2] }";
const FAR_OUT: &str = "kind = 'truncated-normal', dim = 4, correlation = 0.5, lower = 8";

/// The values are from mpmath.
#[test]
fn tails_are_accurate_far_out() {
    let cases = [
        ("kind = 'funnel'", 1, 50.0, 2.0828136738e-3),
        ("kind = 'funnel'", 1, -1e8, 3.0243195156e-33),
        ("kind = 'banana'", 1, -12.0, 1.5064960711e-20),
        ("kind = 'banana', curvature = -0.03", 1, -300.0, 9.3295449333e-24),
        ("kind = 'student-t', df = 1, sd = 2", 0, 2e15, 1e-15 / std::f64::consts::PI),
        ("kind = 'dirichlet', alpha = [0.05, 0.05, 0.05]", 0, 1e-200, 6.7163126422e-11),
        ("kind = 'lkj', dim = 4, eta = 1.5", 5, 1.0 - 0.5f64.powi(30), 2.5419919412e-23),
        ("kind = 'truncated-normal', lower = 8", 0, 12.0, 2.8556395606e-18),
        (FAR_OUT, 0, 12.0, 1.33216138e-11),
        (SEPARABLE, 0, -5.0, 1.2126649922e-15),
    ];
    for (model, i, x, expected) in cases {
        let experiment = experiment(model);
        let found = experiment.posterior().cdf(i, x).min(experiment.posterior().survival(i, x));
        assert!((found / expected - 1.0).abs() < 1e-4, "{model}: {found:e} for {expected:e}");
    }
    for (model, mean) in [(FAR_OUT, 8.2725772525), (SEPARABLE, 8.8397835911)] {
        assert!((experiment(model).posterior().mean(0).unwrap() - mean).abs() < 1e-6, "{model}");
    }
}

#[test]
fn gibbs_passes_on_the_shipped_configs_and_at_the_edges() {
    let short = ["run.draws=300", "verdict.tolerance=0.25"];
    for name in ["banana", "binary-regression", "dirichlet", "lkj", "student-t", "truncated-normal"] {
        built_in(name, &short).run().unwrap().assert_pass();
    }
    built_in("funnel", &["run.draws=300", "run.thin=30", "verdict.tolerance=0.25"])
        .run()
        .unwrap()
        .assert_pass();
    let edges = [
        "kind = 'student-t', df = 1",
        "kind = 'dirichlet', alpha = [0.05, 0.05, 0.05, 0.05]",
        "kind = 'lkj', eta = 0.1",
        "kind = 'truncated-normal', upper = -100",
        &SEPARABLE.replace("prior_sd = 10", "prior_sd = 3"),
    ];
    edges.into_iter().for_each(|model| experiment(model).run().unwrap().assert_pass());
}

#[test]
fn a_cauchy_has_no_mean_and_is_still_judged() {
    let cauchy = experiment("kind = 'student-t', df = 1");
    assert_eq!((cauchy.posterior().mean(0), cauchy.posterior().sd(0)), (None, None));
    assert_eq!(judge(&cauchy, |_, x, _| x[0] += 0.2).status, Status::Fail);
    // Two independent Cauchys have the right marginals.
    let apart =
        |_, x: &mut [f64], rng: &mut ChainRng| x[0] = (std::f64::consts::PI * rng.random::<f64>()).tan();
    assert_eq!(judge(&cauchy, apart).status, Status::Fail);
}

#[test]
fn a_draw_outside_a_joint_support_is_impossible_but_for_its_rounding() {
    let simplex = experiment("kind = 'dirichlet', alpha = [3, 2, 5, 4]");
    let matrix = experiment("kind = 'lkj', dim = 4, eta = 1");
    for experiment in [&simplex, &matrix] {
        let writers: [fn(f64) -> String; 4] = [
            |x| format!("{x:.3}"),
            |x| format!("{x:.2e}"),
            |x| format!("{x:.5e}"),
            |x| (x as f32).to_string(),
        ];
        for write in writers {
            let verdict =
                judge(experiment, |_, x, _| x.iter_mut().for_each(|x| *x = write(*x).parse().unwrap()));
            assert_ne!(verdict.status, Status::Fail, "{verdict}");
        }
    }
    let off = judge(&simplex, |k, x, _| x[1] += if k == 7777 { 1e-4 } else { 0.0 });
    assert_is(&off, Status::Fail, Cause::WrongCode, "impossible, such as one in chain 2 that sums to 1.0001");
    let indefinite = |k, x: &mut [f64], _: &mut ChainRng| {
        if k == 3 {
            x.copy_from_slice(&[0.0, 0.0, 0.0, 0.6, 0.6, -0.3]);
        }
    };
    assert_is(&judge(&matrix, indefinite), Status::Fail, Cause::WrongCode, "not a positive definite matrix");
}

#[test]
fn exact_draws_of_the_funnel_pass_though_their_sd_is_low() {
    judge(&built_in("funnel", &[]), |_, _, _| ()).assert_pass();
}

#[test]
fn a_valid_sampler_that_misses_the_neck_is_told_so() {
    let fixed = "sampler = { kind = 'hmc', steps = 8, step_size = 0.6 }";
    for (sampler, shape) in [
        (fixed, "run = { chains = 4, draws = 10000 }"),
        (fixed, "run = { chains = 64, draws = 1000 }"),
        // A random walk that starts in the neck stays there, so these start outside it.
        (
            "sampler.kind = 'metropolis'",
            "run = { draws = 1000, thin = 10, burn_in = 1000, init = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0] }",
        ),
    ] {
        let funnel = built_in("funnel", &[sampler, shape, "run.store = true"]);
        let run = funnel.run().unwrap();
        // A file, or a run whose burn-in is given, is not run again. So it may fail, but not as wrong code.
        assert!(
            run.verdict().status == Status::Inconclusive || shape.contains("burn_in"),
            "{}",
            run.verdict()
        );
        let as_a_file = funnel.judge(run.draws.clone().unwrap()).unwrap();
        for verdict in [run.verdict(), as_a_file.verdict()] {
            assert!(matches!(verdict.cause, Some(Cause::MissedRegion | Cause::StuckChains)), "{verdict}");
            assert!(verdict.reasons.concat().contains("never reached"), "{verdict}");
        }
    }
}

#[test]
fn real_faults_on_the_funnel_are_wrong_code() {
    let funnel = built_in("funnel", &[]);
    // The mean and sd of v, and the power of exp(v) in the sd of x.
    for (mean, sd, power) in [(4.5, 3.0, 0.5), (1.5, 3.0, 0.5), (0.0, 1.7, 0.5), (0.0, 3.0, 1.0)] {
        let verdict = judge(&funnel, |_, x, rng| {
            x.fill_with(|| rng.sample(StandardNormal));
            let v = mean + sd * x[0];
            x.iter_mut().for_each(|x| *x *= f64::exp(power * v));
            x[0] = v;
        });
        assert_is(&verdict, Status::Fail, Cause::WrongCode, "exact");
    }
}

#[test]
fn bad_targets_are_refused_with_the_cause() {
    let binary = "kind = 'binary-regression', link = 'probit', response = 'y', data";
    let cases = [
        ("kind = 'funnel', dim = 1", "at least 2"),
        ("kind = 'funnel', scale = 0", "must be positive"),
        ("kind = 'banana', curvature = 1e3", "square of the scale"),
        ("kind = 'student-t'", "missing key `df`"),
        ("kind = 'dirichlet', alpha = [1]", "at least 2 weights"),
        ("kind = 'dirichlet', alpha = [1, -1]", "item 2 of alpha must be positive"),
        ("kind = 'lkj', dim = 92", "from 2 to 91"),
        ("kind = 'truncated-normal', lower = 1, upper = 0", "above `lower`"),
        ("kind = 'truncated-normal', correlation = -0.1", "from 0 to"),
        (&format!("{binary} = {{ y = [1, 2] }}"), "in row 2 it is 2"),
        (&format!("{binary} = {{ y = [1], a = [1], b = [1], c = [1] }}"), "at most 3 coefficients"),
    ];
    for (model, cause) in cases {
        let message = Experiment::parse(&format!("model = {{ {model} }}")).err().unwrap().to_string();
        assert!(message.contains(cause), "{model}: {message}");
    }
}

#[test]
fn shares_that_were_found_by_subtraction_pass() {
    // Stick-breaking leaves exact zeros where the shares are below about 1e-16.
    let verdict = judge(&experiment("kind = 'dirichlet', alpha = [0.05, 0.05, 0.05, 0.05]"), |_, x, _| {
        let mut stick = 1.0;
        for i in 0..x.len() {
            let part = x[i] / x[i..].iter().sum::<f64>();
            (x[i], stick) = (stick * part, stick * (1.0 - part));
        }
    });
    verdict.assert_pass();
}

#[test]
fn chains_that_share_a_seed_fail_where_the_uniforms_hold_noise() {
    for model in [FAR_OUT, "kind = 'dirichlet', alpha = [1, 2, 3]"] {
        let experiment = experiment(model);
        let verdict = judge(&experiment, |k, x, _| {
            experiment.posterior().draw(&mut ChainRng::seed_from_u64(k as u64 % 15_000), x);
        });
        assert_is(&verdict, Status::Fail, Cause::SharedSeeds, "chains 1 and 4");
    }
}
