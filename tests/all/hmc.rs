//! HMC, and the gradients that it runs on.

use std::sync::Arc;

use gibbsbench::{Config, Experiment, Posterior, Run, Status, Support, Target, Unconstrained};

fn run(model: &str, sampler: &str, run: &str) -> Run {
    let config = format!("model = {{ {model} }}\nsampler = {{ kind = 'hmc'{sampler} }}\nrun = {{ {run} }}");
    Experiment::parse(&config).unwrap().run().unwrap()
}

fn least_ess(run: &Run) -> f64 {
    let ess = run.record.variables.iter().flat_map(|it| [it.summary.ess_bulk, it.summary.ess_tail]);
    ess.map(Option::unwrap).fold(f64::INFINITY, f64::min)
}

#[test]
fn given_steps_are_taken_and_counted() {
    let run = run("kind = 'gaussian'", ", steps = 7, step_size = 0.2", "chains = 11, draws = 2000, thin = 2");
    let effort = &run.record.effort[0];
    assert_eq!((effort.updates, effort.gradients, effort.divergences), (44_000, 7 * 44_000, 0));
    // With the identity metric, a path turns a standard normal through about 1.4 radians.
    let lag_one = run.record.variables[0].summary.acf[1];
    assert!((lag_one - 1.4f64.cos().powi(2)).abs() < 4.5 / 22_000f64.sqrt(), "{lag_one}");
    run.assert_pass();
}

#[test]
fn no_start_is_too_deep_in_a_mild_funnel_for_a_step_that_suits_it() {
    let run = run(
        "kind = 'funnel', scale = 1",
        ", steps = 16, step_size = 0.1",
        "chains = 4096, draws = 20, burn_in = 0",
    );
    // A chain that is caught in the neck diverges in every draw.
    assert!(run.record.divergences() < 20, "{}", run.record.divergences());
}

#[test]
fn an_unstable_step_diverges_every_time() {
    let run =
        run("kind = 'gaussian'", ", steps = 30, step_size = 3.0", "chains = 5, draws = 100, burn_in = 10");
    assert_eq!((run.record.divergences(), run.record.effort[0].accepted), (500, 0));
}

#[test]
fn whatever_is_left_out_is_tuned_to_any_scale() {
    let model = "kind = 'gaussian', sd = [1e-4, 1, 3, 1e5], mean = [1, 0, -50, 0], correlation = 0.6";
    for (sampler, rate, least) in [("", 0.8, 0.1), (", steps = 1", 0.574, 0.02), (", steps = 9", 0.8, 0.1)] {
        let run = run(model, sampler, "chains = 16, draws = 10000");
        let effort = &run.record.effort[0];
        let accepted = effort.accepted as f64 / effort.proposals as f64;
        assert!((accepted - rate).abs() < 0.05, "{sampler}: {accepted}");
        assert!(least_ess(&run) > least * 160_000.0, "{sampler}: {}", least_ess(&run));
        run.assert_pass();
    }
    run(model, ", step_size = 0.3", "chains = 16, draws = 5000").assert_pass();
}

#[test]
fn the_path_grows_to_cross_a_ridge() {
    let steps = |correlation: f64| {
        let run =
            run(&format!("kind = 'gaussian', correlation = {correlation}"), "", "chains = 8, draws = 2000");
        assert!(least_ess(&run) > 1600.0, "{correlation}: {}", least_ess(&run));
        run.record.effort[0].gradients as f64 / 16_000.0
    };
    assert!(steps(0.999) > 5.0 * steps(0.0));
}

#[test]
fn a_tuned_path_cannot_resonate() {
    // These steps make one whole turn, and bring a chain back to its start.
    let size = 2.0 * (std::f64::consts::PI / 8.0).sin();
    let ess = |sampler: &str| {
        least_ess(&run("kind = 'gaussian'", sampler, "chains = 8, draws = 1000, burn_in = 500"))
    };
    assert!(ess(&format!(", steps = 8, step_size = {}", size * 1.0001)) < 50.0);
    assert!(ess(", steps = 8") > 800.0 && ess(&format!(", step_size = {size}")) > 800.0);
}

#[test]
fn exact_starts_are_tuned_from_too() {
    let run = run("kind = 'gaussian'", "", "chains = 16, draws = 1000, init = 'stationary'");
    assert!(run.record.burn_in > 0 && (run.record.effort[0].accepted as f64 / 16e3 - 0.8).abs() < 0.05);
}

#[test]
fn non_centred_scores_keep_their_prior_beside_a_large_mean() {
    let model = "kind = 'hierarchical-normal', parameterization = 'non-centered', y = [1e12], sigma = [9], mu_sd = 1e13";
    let target =
        Unconstrained::new(Experiment::parse(&format!("model = {{ {model} }}")).unwrap().target().clone());
    // At tau = e^-30, theta rounds to mu.
    let (mut values, mut gradients) = ([0.0; 2], [0.0; 6]);
    target.value_and_gradient(&[1e12, -30.0, 0.0, 1e12, -30.0, 2.0], &mut values, &mut gradients).unwrap();
    assert!((values[0] - values[1] - 2.0).abs() < 1e-9, "{values:?}");
    assert!((gradients[4] - 1.0).abs() < 1e-9 && (gradients[5] + 2.0).abs() < 1e-9, "{gradients:?}");
}

/// An exponential variable, whose gradient is given times a factor.
struct Waiting(Option<f64>);

impl Target for Waiting {
    fn supports(&self) -> Vec<Support> {
        vec![Support::Positive]
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        assert!(x[0] > 0.0 && x[0].is_finite());
        -x[0]
    }

    fn gradient(&self, _: &[f64], gradient: &mut [f64]) -> bool {
        self.0.map(|factor| gradient[0] = -factor).is_some()
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self)
    }
}

impl Posterior for Waiting {
    fn names(&self) -> Vec<String> {
        vec!["wait".into()]
    }

    fn cdf(&self, _: usize, x: f64) -> f64 {
        -(-x.max(0.0)).exp_m1()
    }
}

#[test]
fn a_users_gradient_is_used_and_a_wrong_one_is_only_slow() {
    let config = Config::parse("sampler.kind = 'hmc'\nrun = { chains = 8, draws = 5000 }").unwrap();
    let run = |factor| Experiment::with_target(Waiting(factor), &config)?.run();
    let [right, wrong] = [1.0, 0.5].map(|factor| run(Some(factor)).unwrap());
    right.assert_pass();
    assert_ne!(wrong.verdict().status, Status::Fail);
    let per_gradient = |run: &Run| least_ess(run) / run.record.effort[0].gradients as f64;
    assert!(per_gradient(&wrong) < per_gradient(&right));
    assert!(run(None).err().unwrap().to_string().contains("hmc needs a gradient"));
}

#[test]
fn a_users_target_has_the_jacobian_added() {
    let target = Unconstrained::new(Arc::new(Waiting(Some(1.0))));
    let (z, mut values, mut gradients) = ([0.0, 2.0, 800.0], [0.0; 3], [0.0; 3]);
    target.value_and_gradient(&z, &mut values, &mut gradients).unwrap();
    assert!(
        (values[1] - (2.0 - 2f64.exp())).abs() < 1e-14 && (gradients[1] - (1.0 - 2f64.exp())).abs() < 1e-14
    );
    assert_eq!((values[0], gradients[0], values[2]), (-1.0, 0.0, f64::NEG_INFINITY));
    assert!(target.log_density(&z, &mut [0.0; 2]).unwrap_err().to_string().contains("3 points"));
}

#[test]
fn bad_settings_are_refused() {
    for (config, cause) in [
        ("model.kind = 'gaussian'\nsampler.steps = 3", "kind = \"hmc\" only"),
        ("model.kind = 'gaussian'\nsampler = { kind = 'hmc', steps = 0 }", "from 1 to 10000"),
        ("model.kind = 'gaussian'\nsampler = { kind = 'hmc', step_size = -1 }", "must be positive"),
        (
            "model = { kind = 'beta-binomial', trials = 3, alpha = 1, beta = 1 }\nsampler.kind = 'hmc'",
            "needs a gradient",
        ),
    ] {
        let error = Experiment::parse(config).and_then(|it| it.run()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
