//! Each model's two sides, checked against each other on ordinary and on awkward data.

use std::path::Path;
use std::sync::Arc;

use super::Inputs;
use super::registry::MODELS;
use crate::conditional::{Effort, add_effort};
use crate::random::{Dice, Purpose, stream};
use crate::sampler::{Kernel, Start, kernel};
use crate::target::{Posterior, Support, Target, Unconstrained};
use crate::{Simd, Workers};

/// Awkward cases: a kind, and its keys.
const CASES: &[(&str, &str)] = &[
    ("gaussian", "sd = [1, 200, 3e-4]\ncorrelation = 0.6\nmean = [1e6, 0, 0]"),
    ("beta-binomial", "trials = 16\nalpha = 2\nbeta = 4"),
    ("beta-binomial", "trials = 1\nalpha = 0.003\nbeta = 0.05"),
    ("beta-binomial", "trials = 100000\nalpha = 2e5\nbeta = 1e6"),
    (
        "linear-regression",
        "response = 'y'\ndata = { y = [1, 3, 2, 7, 4, 9, 8], a = [11, 12, 13, 14, 15, 16, 19] }",
    ),
    ("linear-regression", "response = 'y'\nintercept = false\ndata = { y = [1e9, 3e9], a = [1e-6, 1.5e-6] }"),
    ("hierarchical-normal", "y = [28, 8, -3, 7]\nsigma = [15, 10, 16, 11]"),
    (
        "hierarchical-normal",
        "y = [28, 8, -3, 7]\nsigma = [15, 10, 16, 11]\nparameterization = 'non-centered'",
    ),
    ("hierarchical-normal", "y = [3e7]\nsigma = [1e-2]\nparameterization = 'non-centered'"),
    ("hierarchical-normal", "y = [1]\nsigma = [1e-3]\ntau_scale = 1e3\nmu_sd = 1"),
    // Two modes: mu is far from its prior, or tau is large.
    ("hierarchical-normal", "y = [27, 27.1, 26.9, 27]\nsigma = [0.1, 0.1, 0.1, 0.1]\nmu_sd = 4"),
    ("gamma-poisson", "counts = [5, 1, 14, 0]\nexposures = [94.3, 15.7, 126, 1.05]"),
    ("gamma-poisson", "counts = [0, 0, 0]\nexposures = [1e3, 1e4, 1e5]\nalpha_rate = 20\nbeta_shape = 0.01"),
    ("gamma-poisson", "counts = [1e9, 3e9, 2e9]\nexposures = [1e-3, 1e-3, 2e-3]"),
    ("gamma-poisson", "counts = [90, 110, 100]\nexposures = [1, 1, 1]\nalpha_rate = 0.01\nbeta_rate = 0.01"),
    (
        "gaussian-mixture",
        "weights = [1, 3]\nmeans = [[-1, 0], [1, 2]]\ncovariances = [[[1, 0.5], [0.5, 1]], [[4, -1], [-1, 0.5]]]",
    ),
    ("funnel", "dim = 3\nscale = 1"),
    ("banana", "dim = 3\ncurvature = -0.02"),
    ("student-t", "df = 30\nsd = [1, 200]\ncorrelation = -0.6\nmean = [1e6, 0]"),
    ("dirichlet", "alpha = [0.5, 7, 2]"),
    ("lkj", "dim = 4\neta = 0.7"),
    ("truncated-normal", "dim = 3\ncorrelation = 0.8\nlower = -1\nupper = 2.5"),
    ("truncated-normal", "dim = 3\ncorrelation = 0.5\nlower = 8"),
    // Separable data.
    (
        "binary-regression",
        "link = 'probit'\nprior_sd = 50\nresponse = 'y'\ndata = { y = [0, 0, 1], a = [1, 2, 3] }",
    ),
    (
        "binary-regression",
        "link = 'logit'\nresponse = 'y'\ndata = { y = [0, 1, 0, 1, 1], a = [1, 2, 3, 4, 5], b = [1, 0, 0, -1, 1] }",
    ),
    (
        "binary-regression",
        "link = 'probit'\nprior_sd = 1e6\nresponse = 'y'\ndata = { y = [0, 1, 0, 1], a = [20001, 20002, 20003, 20004] }",
    ),
    ("funnel", "dim = 2\nscale = 9"),
    ("banana", "curvature = 30"),
    ("student-t", "df = 1\ndim = 3\ncorrelation = 0.9"),
    ("dirichlet", "alpha = [0.05, 0.05, 0.05]"),
    ("dirichlet", "alpha = [0.002, 1e5]"),
    ("lkj", "eta = 0.1"),
    ("truncated-normal", "correlation = 0.99\nlower = -60.01\nupper = -60"),
    // A spike, whose log density elsewhere is too low to add to.
    ("gaussian-mixture", "weights = [1, 1]\nmeans = [[0], [0]]\ncovariances = [[[1e-18]], [[1]]]"),
];

/// Over all the checks in this file, a false alarm has a chance below 1e-4.
const Z_LIMIT: f64 = 5.6;

/// The awkward cases, and then a random one of every registered model.
fn models() -> impl Iterator<Item = (String, Arc<dyn Target>)> {
    let random =
        MODELS.iter().map(|entry| (entry.kind, toml::to_string(&(entry.random)(&mut Dice::new(1))).unwrap()));
    CASES.iter().map(|&(kind, keys)| (kind, keys.to_owned())).chain(random).map(|(kind, keys)| {
        let entry = MODELS.iter().find(|entry| entry.kind == kind).unwrap();
        let built = (entry.build)(keys.parse().unwrap(), &mut Inputs::new(Path::new(""), 1));
        (format!("{kind} with {keys}"), built.unwrap_or_else(|error| panic!("{keys}: {error}")).0)
    })
}

fn exact_draws(posterior: &dyn Posterior, count: usize) -> Vec<Vec<f64>> {
    let (mut x, mut rng) = (vec![0.0; posterior.names().len()], stream(1, 0, Purpose::Start));
    let draw = |_| {
        posterior.draw(&mut rng, &mut x);
        x.clone()
    };
    (0..count).map(draw).collect()
}

/// Checks the mean of independent values against its standard error.
fn assert_mean(values: impl Iterator<Item = f64>, expected: f64, what: impl Fn() -> String) {
    let errors: Vec<f64> = values.map(|value| value - expected).collect();
    let z = errors.iter().sum::<f64>() / errors.iter().map(|error| error * error).sum::<f64>().sqrt();
    assert!(z.abs() < Z_LIMIT, "{}: z = {z}", what());
}

/// Checks the means and products of the uniforms of independent draws.
fn assert_exact(posterior: &dyn Posterior, draws: &[Vec<f64>], case: &str) {
    let (mut u, mut rng) = (draws[0].clone(), stream(1, 0, Purpose::Verdict));
    let centred = |x: &Vec<f64>| {
        assert!(posterior.uniforms(x, &mut rng, &mut u));
        u.iter().map(|u| u - 0.5).collect()
    };
    let scores: Vec<Vec<f64>> = draws.iter().map(centred).collect();
    for a in 0..draws[0].len() {
        assert_mean(scores.iter().map(|u| u[a]), 0.0, || format!("{case}: uniform {a}"));
        for b in 0..=a {
            let expected = if a == b { 1.0 / 12.0 } else { 0.0 };
            assert_mean(scores.iter().map(|u| u[a] * u[b]), expected, || {
                format!("{case}: uniforms {a} and {b}")
            });
        }
    }
}

#[test]
fn exact_draws_match_the_exact_answers() {
    for (case, model) in models() {
        let (posterior, draws) =
            (model.posterior().unwrap(), exact_draws(model.posterior().unwrap(), 20_000));
        assert_exact(posterior, &draws, &case);
        for (i, p) in (0..draws[0].len()).flat_map(|i| [0.05, 0.5, 0.95].map(|p| (i, p))) {
            let quantile = posterior.quantile(i, p);
            let (below, above) = (posterior.cdf(i, quantile), posterior.survival(i, quantile));
            let at_an_atom = posterior.is_discrete(i) || quantile <= 1e-300 || quantile == 1.0;
            assert!(
                below > p - 1e-6 && (at_an_atom || below < p + 1e-3),
                "{case}: {below} at quantile {p} of {i}"
            );
            assert!((below + above - 1.0).abs() < 1e-12, "{case}");
            if !at_an_atom {
                assert_mean(draws.iter().map(|x| f64::from(x[i] <= quantile)), below, || {
                    format!("{case}: CDF {i}")
                });
            }
        }
    }
}

#[test]
fn moments_match_exact_draws_where_tails_are_light() {
    for (case, model) in models()
        .enumerate()
        .filter(|(i, _)| [1, 3, 6, 11].contains(i) || (15..26).contains(i))
        .map(|(_, case)| case)
    {
        let (posterior, draws) =
            (model.posterior().unwrap(), exact_draws(model.posterior().unwrap(), 40_000));
        let moments = |i: usize| (posterior.mean(i).unwrap(), posterior.sd(i).unwrap());
        for (a, b) in (0..draws[0].len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let ((mean_a, sd_a), (mean_b, sd_b)) = (moments(a), moments(b));
            let products = draws.iter().map(|x| (x[a] - mean_a) / sd_a * (x[b] - mean_b) / sd_b);
            assert_mean(products, posterior.correlation(a, b).unwrap(), || format!("{case}: {a} and {b}"));
            assert_mean(draws.iter().map(|x| x[a]), mean_a, || format!("{case}: mean {a}"));
        }
    }
}

const SAMPLERS: [&str; 6] = [
    "",
    "update = 'rejection'",
    "update = 'slice'",
    "update = 'metropolis'",
    "kind = 'metropolis'",
    "kind = 'hmc'",
];

/// Where chains are after a burn-in and so many more sweeps, when they run in groups of `size`, and their work.
fn advance(
    kernel: &dyn Kernel,
    model: &Arc<dyn Target>,
    starts: &[Vec<f64>],
    size: usize,
    [burn_in, sweeps]: [usize; 2],
) -> (Vec<Vec<f64>>, Vec<Effort>) {
    let (mut ends, mut effort) = (Vec::new(), Vec::new());
    for starts in starts.chunks(size) {
        let (chains, lanes) = (starts.len(), starts.len().next_power_of_two());
        let mut x =
            Vec::from_iter((0..starts[0].len() * lanes).map(|k| starts[k % lanes % chains][k / lanes]));
        let start = Start { chains, burn_in, ..Start::new(model, 1, ends.len(), x.clone()) };
        let mut group = kernel.start(start).unwrap();
        group.sample(burn_in, &mut x).unwrap();
        group.end_burn_in();
        group.sample(sweeps, &mut x).unwrap();
        ends.extend((0..chains).map(|lane| x[lane..].iter().copied().step_by(lanes).collect()));
        effort = add_effort(effort, group.effort());
    }
    (ends, effort)
}

#[test]
fn a_chain_has_the_same_bits_alone_and_in_lanes_at_every_level() {
    let pools = Vec::from_iter(Simd::available().map(|level| Workers::new(Some(1), Some(level)).unwrap()));
    for (case, model) in models() {
        let starts = exact_draws(model.posterior().unwrap(), 19);
        for sampler in SAMPLERS {
            let Ok(kernel) = kernel(&model, &toml::from_str(sampler).unwrap()) else { continue };
            let run = |size| advance(&*kernel, &model, &starts, size, [12, 12]);
            let alone = run(1);
            for pool in &pools {
                assert!(
                    pool.install(|| kernel.max_lanes() > 1 && run(kernel.max_lanes()) == alone),
                    "{case}, {sampler}"
                );
            }
        }
    }
}

#[test]
fn every_sampler_keeps_exact_draws_exact() {
    for (case, model) in models() {
        let starts = exact_draws(model.posterior().unwrap(), 3000);
        for sampler in SAMPLERS {
            // Which pairs are refused is tested through the command line.
            let Ok(kernel) = kernel(&model, &toml::from_str(sampler).unwrap()) else {
                assert!(!sampler.is_empty() || model.clone().conditionals().is_none(), "{case}");
                continue;
            };
            let sweeps = if sampler == "kind = 'metropolis'" { 40 } else { 8 };
            let ends = advance(&*kernel, &model, &starts, kernel.max_lanes(), [0, sweeps]).0;
            let moved = ends.iter().zip(&starts).filter(|(end, start)| end != start).count();
            assert!(moved > 0, "{case}, {sampler}");
            assert_exact(model.posterior().unwrap(), &ends, &format!("{case}, {sampler}"));
        }
    }
}

#[test]
fn gradients_match_finite_differences_and_batches_match_single_points() {
    const POINTS: usize = 11;
    for (case, model) in models() {
        let (target, x) =
            (Unconstrained::new(model.clone()), exact_draws(model.posterior().unwrap(), POINTS).concat());
        let is_discrete = model.supports().iter().any(|support| matches!(support, Support::Integer(..)));
        assert_eq!(target.has_gradient(), !is_discrete, "{case}");
        let (dim, mut values, mut back) = (target.dim(), [0.0; POINTS], x.clone());
        let [mut z, mut gradients] = [(); 2].map(|()| vec![0.0; POINTS * dim]);
        target.unconstrain(&x, &mut z).unwrap();
        target.constrain(&z, &mut back).unwrap();
        assert!(x.iter().zip(back).all(|(x, back)| (x - back).abs() <= 1e-9 * (1.0 + x.abs())), "{case}");
        if target.value_and_gradient(&z, &mut values, &mut gradients).is_err() {
            continue;
        }
        for ((point, value), gradient) in z.chunks(dim).zip(values).zip(gradients.chunks(dim)) {
            let (mut alone, mut its_gradient) = ([0.0], point.to_vec());
            target.value_and_gradient(point, &mut alone, &mut its_gradient).unwrap();
            assert!(value.is_finite() && alone == [value] && its_gradient == gradient, "{case}");
            for k in 0..dim {
                let spread =
                    z[k..].iter().step_by(dim).map(|other| (other - point[k]).abs()).fold(0.0, f64::max);
                // No one step suits both a large density and a narrow ridge.
                let agrees = |step: f64| {
                    let (mut pair, mut values) = ([point, point].concat(), [0.0; 2]);
                    (pair[k], pair[dim + k]) = (point[k] - step, point[k] + step);
                    target.log_density(&pair, &mut values).unwrap();
                    let slope = (values[1] - values[0]) / (pair[dim + k] - pair[k]);
                    let (scale, rounding) = (slope.abs() + 1.0 / spread, f64::EPSILON * value.abs() / step);
                    (slope - gradient[k]).abs() < 1e-3 * scale + rounding.min(0.02 * scale)
                };
                assert!((1..14).any(|power| agrees(spread * 0.1f64.powi(power))), "{case}: {k} at {point:?}");
            }
        }
    }
}

#[test]
fn overdispersed_starts_stay_in_the_support() {
    for (case, model) in models() {
        for mut x in exact_draws(model.posterior().unwrap(), 2000) {
            model.posterior().unwrap().overdisperse(&mut x);
            assert!(model.space().log_density(&*model, &x).is_finite(), "{case}: {x:?}");
        }
    }
}

#[test]
fn the_exact_side_takes_any_draw() {
    let wild = [f64::NEG_INFINITY, -f64::MAX, -1.0, 0.0, 5e-324, 0.5, 1.0, 1e200, f64::MAX, f64::INFINITY];
    for (case, model) in models() {
        let (posterior, mut rng) = (model.posterior().unwrap(), stream(1, 0, Purpose::Verdict));
        let good = exact_draws(posterior, 1).remove(0);
        for i in 0..good.len() {
            let cdfs = wild.map(|x| posterior.cdf(i, x));
            assert!(
                cdfs.is_sorted_by(|a, b| *a <= b + 1e-12) && cdfs[0] == 0.0 && cdfs[9] == 1.0,
                "{case}: {cdfs:?}"
            );
            for value in wild.into_iter().chain([f64::NAN]) {
                let (mut x, mut u) = (good.clone(), good.clone());
                x[i] = value;
                posterior.uniforms(&x, &mut rng, &mut u);
                assert!(
                    u.iter().all(|u| u.is_nan() || (-1e-9..=1.0 + 1e-9).contains(u)),
                    "{case}: {x:?} gives {u:?}"
                );
            }
        }
    }
}
