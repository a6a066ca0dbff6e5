//! `hierarchical-normal`: group means with known errors, as in Rubin's eight schools.
//!
//! `mu ~ N(0, mu_sd)`, `tau ~ half-Cauchy(tau_scale)`, `theta[j] ~ N(mu, tau)` and
//! `y[j] ~ N(theta[j], sigma[j])`, each normal given by its sd.

use std::sync::Arc;

use libm::{exp, log, log1p};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks::{self, LOCATIONS};
use super::mixed::{Mixed, Mixture};
use super::{Data, Inputs, List, ModelSettings, cdf_and_survival};
use crate::conditional::{Form, Gamma, InLanes, Normal, Sweep, Updates};
use crate::draws::indexed_names;
use crate::error::Result;
use crate::lanes::{self, Real, inlined, ln, ln_1p};
use crate::numeric::tabulated::Tabulated;
use crate::numeric::tails::Tails;
use crate::numeric::{normal, root};
use crate::random::{ChainRng, Dice, Streams};
use crate::target::{Model, Posterior, Space, Steps, Support, Target};

const MU: usize = 0;
const TAU: usize = 1;
const THETA: usize = 2;

/// Group means that are measured with known errors and share a normal distribution.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct HierarchicalNormalSettings {
    /// Each group's estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    y: Option<List>,
    /// The standard error of each estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    sigma: Option<List>,
    /// A table with the columns y and sigma, in place of those keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Data>,
    /// The sd of the normal prior on mu, whose mean is 0.
    mu_sd: f64,
    /// The scale of the half-Cauchy prior on tau.
    tau_scale: f64,
    /// What the sampler holds fixed while it moves mu and tau. The posterior is the same.
    parameterization: Parameterization,
}

impl Default for HierarchicalNormalSettings {
    fn default() -> Self {
        let parameterization = Parameterization::Centered;
        Self { y: None, sigma: None, data: None, mu_sd: 5.0, tau_scale: 5.0, parameterization }
    }
}

/// The coordinates of the groups.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Parameterization {
    /// theta itself: best when the data say much about each group.
    Centered,
    /// (theta - mu) / tau: best when they say little.
    NonCentered,
}

impl ModelSettings for HierarchicalNormalSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let y = inputs.list("y", self.y.as_ref(), self.data.as_ref())?;
        let sigma = inputs.list("sigma", self.sigma.as_ref(), self.data.as_ref())?;
        checks::groups(("y", &y), ("sigma", &sigma))?;
        checks::each("y", &y, |key, y| checks::within(key, y, LOCATIONS))?;
        checks::scales("sigma", &sigma, "it is a standard error")?;
        checks::priors(&[("mu_sd", self.mu_sd), ("tau_scale", self.tau_scale)])?;
        for (j, (y, sigma)) in y.iter().zip(&sigma).enumerate() {
            checks::resolved(&format!("sigma.{j}"), *sigma, *y)?;
        }
        let problem = Problem { y, sigma, mu_sd: self.mu_sd, tau_scale: self.tau_scale };
        let exact = HierarchicalPosterior::new(problem.clone()).ok_or_else(checks::no_convergence)?;
        Ok(HierarchicalNormal::new(problem, self.parameterization, exact).into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (groups, unit) = (dice.size(1, 30), dice.scale(1e-3, 1e3));
        let (mu, tau) = (unit * dice.normal(), unit * dice.scale(0.03, 10.0));
        let sigma = dice.list(groups, |dice| unit * dice.scale(0.3, 3.0));
        let y: Vec<f64> = sigma.iter().map(|sigma| mu + libm::hypot(tau, *sigma) * dice.normal()).collect();
        let mut keys = json!({ "y": y, "sigma": sigma, "parameterization": dice.word::<Parameterization>() });
        // Users also leave the priors as they are, whatever the scale of their data.
        if dice.chance(0.5) {
            (keys["mu_sd"], keys["tau_scale"]) =
                (json!(unit * dice.scale(1.0, 30.0)), json!(unit * dice.scale(0.3, 30.0)));
        }
        keys
    }
}

/// The data and the priors.
#[derive(Clone)]
struct Problem {
    y: Vec<f64>,
    sigma: Vec<f64>,
    mu_sd: f64,
    tau_scale: f64,
}

impl Model for HierarchicalNormal {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    fn space(&self) -> Space {
        let space = Space::new(
            (0..self.steps.len()).map(|i| if i == TAU { Support::Positive } else { Support::Real }),
        );
        if self.centered { space } else { space.non_centred(MU, TAU) }
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let (Problem { y, mu_sd, tau_scale, .. }, mu, tau) = (&self.problem, x[MU], x[TAU]);
        let (mut squares, precision) = ((mu * mu_sd.recip()).square(), tau.recip());
        for ((&theta, &y), &w) in x[THETA..].iter().zip(y).zip(&self.weights) {
            squares += ((theta - mu) * precision).square() + (theta - y).square() * w;
        }
        squares * -0.5 - ln(tau) * y.len() as f64 - ln_1p((tau * tau_scale.recip()).square())
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        let (Problem { y, mu_sd, tau_scale, .. }, mu, tau) = (&self.problem, x[MU], x[TAU]);
        let (mut sum, mut squares, per_tau) = (mu.like(0.0), mu.like(0.0), tau.recip());
        for (j, (&y, &w)) in y.iter().zip(&self.weights).enumerate() {
            let score = (x[THETA + j] - mu) * per_tau;
            slopes[THETA + j] = (-x[THETA + j] + y) * w - score * per_tau;
            (sum, squares) = (sum + score, squares + score.square());
        }
        slopes[MU] = sum * per_tau - mu * square(*mu_sd).recip();
        slopes[TAU] = (squares - y.len() as f64) * per_tau - tau * 2.0 / (tau.square() + square(*tau_scale));
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        Ok(Some(Steps::along_coordinates(self.steps.iter().copied())))
    }
}

fn square(x: f64) -> f64 {
    x * x
}

/// What the samplers know and, apart from that, the exact posterior.
struct HierarchicalNormal {
    exact: HierarchicalPosterior,
    problem: Problem,
    centered: bool,
    /// `1 / sigma^2`.
    weights: Vec<f64>,
    /// The variance of mu if tau were 0.
    pooled_variance: f64,
    /// Rough conditional sds of mu, log tau and each group's coordinate.
    steps: Vec<f64>,
}

impl HierarchicalNormal {
    fn new(problem: Problem, parameterization: Parameterization, exact: HierarchicalPosterior) -> Self {
        let Problem { y, sigma, mu_sd, tau_scale } = &problem;
        let centered = parameterization == Parameterization::Centered;
        let weights: Vec<f64> = sigma.iter().map(|sigma| 1.0 / square(*sigma)).collect();
        let (count, weight) = (y.len() as f64, weights.iter().sum::<f64>());
        let pooled_variance = 1.0 / (weight + 1.0 / square(*mu_sd));

        // A guess at tau: the spread that the errors leave unexplained, or else a small one.
        let mean = (y.iter().sum::<f64>() / count).clamp(-5.0 * mu_sd, 5.0 * mu_sd);
        let excess =
            y.iter().zip(sigma).map(|(y, sigma)| square(y - mean) - square(*sigma)).sum::<f64>() / count;
        let tau = excess.max(square(*tau_scale).min(count / weight) / 4.0).sqrt();
        let mut steps = if centered {
            vec![mu_sd.min(tau / count.sqrt()), (0.5 / count).sqrt()]
        } else {
            vec![pooled_variance.sqrt(), 1.0 / (1.0 + square(tau) * weight).sqrt()]
        };
        let unit = if centered { tau } else { 1.0 };
        steps.extend(weights.iter().map(|w| unit / (1.0 + square(tau) * w).sqrt()));
        Self { exact, problem, centered, weights, pooled_variance, steps }
    }

    #[inline(always)]
    fn centered_mu<R: Real>(&self, x: &mut [R], updates: &mut Updates<R>) {
        let (mut sum, tau) = (x[THETA], x[TAU]);
        for &theta in &x[THETA + 1..] {
            sum += theta;
        }
        let share = ((tau * self.problem.mu_sd.recip()).square() + self.weights.len() as f64).recip();
        x[MU] = updates.update(MU, Normal { mean: sum * share, sd: tau * share.sqrt() }, x[MU]);
    }

    /// The precision `p = (tau_scale / tau)^2` has the prior `p^(-1/2) / (1 + p)`, and that last factor is the
    /// integral of `exp(-m (1 + p))`. So `m` is exponential given `p`, and `p` is gamma given `m`.
    #[inline(always)]
    fn centered_tau<R: Real>(&self, x: &mut [R], updates: &mut Updates<R>) {
        let (mu, scale, count) = (x[MU], square(self.problem.tau_scale), self.weights.len() as f64);
        let mixing = updates.rng.exponential() * (x[TAU].square() / (x[TAU].square() + scale));
        // Were every theta to round to mu, tau would shrink for ever.
        let mut squares = (mu * f64::EPSILON).square() * count;
        for &theta in &x[THETA..] {
            squares += (theta - mu).square();
        }
        let precision = Gamma { shape: mu.like((count + 1.0) / 2.0), rate: squares * 0.5 + mixing * scale };
        x[TAU] = updates.update(TAU, SdOf(precision), x[TAU]);
    }

    /// Moves every theta along with mu.
    #[inline(always)]
    fn non_centered_mu<R: Real>(&self, x: &mut [R], updates: &mut Updates<R>) {
        let mut slope = x[MU] * -square(self.problem.mu_sd).recip();
        for ((&theta, &y), &w) in x[THETA..].iter().zip(&self.problem.y).zip(&self.weights) {
            slope -= (theta - y) * w;
        }
        let conditional =
            Normal { mean: slope * self.pooled_variance, sd: slope.like(self.pooled_variance.sqrt()) };
        let change = updates.update(MU, conditional, slope.like(0.0));
        x[MU] += change;
        for theta in &mut x[THETA..] {
            *theta += change;
        }
    }

    /// Stretches every `theta - mu` along with tau. With a sign, tau is Cauchy: a normal whose
    /// precision is exponential given tau. Given that precision, the stretch is normal.
    #[inline(always)]
    fn non_centered_tau<R: Real>(&self, x: &mut [R], updates: &mut Updates<R>) {
        let (mu, tau) = (x[MU], x[TAU]);
        let mut precision =
            updates.rng.exponential() * 2.0 * tau.square() / (tau.square() + square(self.problem.tau_scale));
        let mut slope = mu.like(0.0);
        for ((&theta, &y), &w) in x[THETA..].iter().zip(&self.problem.y).zip(&self.weights) {
            precision += (theta - mu) * w * (theta - mu);
            slope -= (theta - mu) * w * (mu - y);
        }
        let variance = precision.recip();
        let stretch =
            updates.update(TAU, Normal { mean: slope * variance, sd: variance.sqrt() }, mu.like(1.0));
        x[TAU] = tau * stretch.abs();
        for theta in &mut x[THETA..] {
            *theta = mu + (*theta - mu) * stretch;
        }
    }
}

/// An sd whose precision is gamma. Its line is the log of that precision.
struct SdOf<R>(Gamma<R>);

impl<R: Real> Form<R> for SdOf<R> {
    inlined! {
        fn draw(&self, rng: &mut Streams<R>) -> Option<R> { Some((self.0.rate * rng.gamma(self.0.shape).recip()).sqrt()) }
        fn to_line(sd: R) -> R { ln(sd) * -2.0 }
        fn from_line(t: R) -> R { lanes::exp(t * -0.5) }
        fn log_density(&self, t: R) -> R { self.0.log_density(t) }
        fn slope(&self, t: R) -> R { self.0.slope(t) }
        fn bulk(&self) -> [R; 2] { self.0.bulk() }
    }
}

impl Sweep for HierarchicalNormal {
    fn blocks(&self) -> usize {
        self.steps.len()
    }

    #[inline(always)]
    fn update<R: Real>(&self, i: usize, x: &mut [R], updates: &mut Updates<R>) {
        match (i, self.centered) {
            (MU, true) => self.centered_mu(x, updates),
            (TAU, true) => self.centered_tau(x, updates),
            (MU, false) => self.non_centered_mu(x, updates),
            (TAU, false) => self.non_centered_tau(x, updates),
            _ => {
                let (mu, y, weight) = (x[MU], self.problem.y[i - THETA], self.weights[i - THETA]);
                let variance = x[TAU].square() / (x[TAU].square() * weight + 1.0);
                let conditional = Normal { mean: mu - variance * ((mu - y) * weight), sd: variance.sqrt() };
                x[i] = updates.update(i, conditional, x[i]);
            }
        }
    }
}

/// The posterior given tau, which is Gaussian (Gelman et al. 2013, section 5.4).
struct GivenTau {
    tau: f64,
    mu_mean: f64,
    mu_variance: f64,
}

impl Problem {
    /// Each group's estimate, and its variance about mu.
    fn estimates(&self, tau: f64) -> impl Iterator<Item = (f64, f64)> {
        self.y.iter().zip(&self.sigma).map(move |(y, sigma)| (*y, sigma * sigma + tau * tau))
    }

    fn given(&self, tau: f64) -> GivenTau {
        let prior = (0.0, 1.0 / square(self.mu_sd));
        let (sum, precision) = self.estimates(tau).fold(prior, |(sum, p), (y, v)| (sum + y / v, p + 1.0 / v));
        GivenTau { tau, mu_mean: sum / precision, mu_variance: 1.0 / precision }
    }

    /// The marginal log density of log tau.
    fn log_marginal(&self, log_tau: f64) -> f64 {
        let GivenTau { tau, mu_mean, mu_variance } = self.given(exp(log_tau));
        let misfit: f64 = self.estimates(tau).map(|(y, v)| log(v) + square(y - mu_mean) / v).sum();
        let prior = log_tau - log1p(square(tau / self.tau_scale));
        prior + 0.5 * (log(mu_variance) - square(mu_mean / self.mu_sd) - misfit)
    }

    /// Given tau and mu, a variable's mean and variance, and how far its mean follows mu.
    #[inline]
    fn shrunk(&self, variable: usize, tau: f64, mu: f64) -> (f64, f64, f64) {
        match variable {
            MU => (mu, 0.0, 1.0),
            TAU => (tau, 0.0, 0.0),
            _ => {
                let (y, sigma) = (self.y[variable - THETA], self.sigma[variable - THETA]);
                let shrinkage = 1.0 / (1.0 + square(tau / sigma));
                (y + shrinkage * (mu - y), shrinkage * tau * tau, shrinkage)
            }
        }
    }
}

/// The exact posterior: one integral, over log tau.
struct HierarchicalPosterior {
    problem: Problem,
    log_tau: Tabulated,
    mixture: Mixture<GivenTau>,
    median_tau: f64,
}

impl HierarchicalPosterior {
    fn new(problem: Problem) -> Option<Self> {
        // A conflict between the data and a prior can put a mode at any of their scales.
        let scales = || problem.sigma.iter().copied().chain([problem.tau_scale]);
        let smallest = scales().fold(f64::INFINITY, f64::min);
        let largest = scales().chain(problem.y.iter().map(|y| y.abs())).fold(0.0, f64::max);
        // With two groups, the integrand of tau's variance falls a third as fast as the density.
        let log_tau = Tabulated::new(|t| problem.log_marginal(t), log(smallest)..=log(largest), 90.0).ok()?;
        let parts = log_tau.nodes().map(|(weight, t)| (weight, problem.given(exp(t)))).collect();
        let mixture = Mixture::new(parts, THETA + problem.y.len());
        Some(Self { median_tau: exp(log_tau.locate(Tails::at(0.5))), problem, log_tau, mixture })
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        if variable == TAU { self.log_tau.tails(log(x)) } else { self.mixed_tails(variable, x) }
    }

    /// Writes the standard scores of mu given tau, and of each theta given both.
    fn standardize(&self, x: &mut [f64]) {
        let (mu, given) = (x[MU], self.problem.given(x[TAU]));
        x[MU] = (mu - given.mu_mean) / given.mu_variance.sqrt();
        for (i, theta) in x.iter_mut().enumerate().skip(THETA) {
            let (mean, variance, _) = self.problem.shrunk(i, given.tau, mu);
            *theta = (*theta - mean) / variance.sqrt();
        }
    }

    /// The inverse of [`HierarchicalPosterior::standardize`], at this tau.
    fn restore(&self, tau: f64, x: &mut [f64]) {
        let given = self.problem.given(tau);
        let mu = given.mu_mean + given.mu_variance.sqrt() * x[MU];
        (x[MU], x[TAU]) = (mu, tau);
        for (i, theta) in x.iter_mut().enumerate().skip(THETA) {
            let (mean, variance, _) = self.problem.shrunk(i, tau, mu);
            *theta = mean + variance.sqrt() * *theta;
        }
    }
}

impl Mixed for HierarchicalPosterior {
    type Part = GivenTau;

    fn mixture(&self) -> &Mixture<GivenTau> {
        &self.mixture
    }

    fn mean_in(&self, part: &GivenTau, variable: usize) -> f64 {
        self.problem.shrunk(variable, part.tau, part.mu_mean).0
    }

    fn covariance_in(&self, part: &GivenTau, a: usize, b: usize) -> f64 {
        let (_, own, follows_a) = self.problem.shrunk(a, part.tau, part.mu_mean);
        let (_, _, follows_b) = self.problem.shrunk(b, part.tau, part.mu_mean);
        follows_a * follows_b * part.mu_variance + if a == b { own } else { 0.0 }
    }
}

impl Posterior for HierarchicalPosterior {
    fn names(&self) -> Vec<String> {
        [vec!["mu".into(), "tau".into()], indexed_names("theta", self.problem.y.len())].concat()
    }

    cdf_and_survival!(tails);

    fn quantile(&self, i: usize, p: f64) -> f64 {
        if i == TAU {
            return exp(self.log_tau.locate(Tails::at(p)));
        }
        root::quantile(|x| self.mixed_tails(i, x), p, self.mixed_mean(i), self.mixed_sd(i))
    }

    fn mean(&self, variable: usize) -> Option<f64> {
        Some(self.mixed_mean(variable))
    }

    /// With J groups, the density of tau falls as `tau^-(J + 2)`.
    fn sd(&self, variable: usize) -> Option<f64> {
        (variable != TAU || self.problem.y.len() > 1).then(|| self.mixed_sd(variable))
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        self.sd(a.max(b)).and(self.sd(a.min(b))).map(|_| self.mixed_correlation(a, b))
    }

    fn uniforms(&self, x: &[f64], _: &mut ChainRng, u: &mut [f64]) -> bool {
        u.copy_from_slice(x);
        self.standardize(u);
        normal::cdf_in_place(u);
        u[TAU] = self.cdf(TAU, x[TAU]);
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        x.fill_with(|| rng.normal());
        self.restore(self.quantile(TAU, rng.uniform()), x);
    }

    /// Doubles log tau and the standard scores, so that a start follows the funnel.
    fn overdisperse(&self, x: &mut [f64]) {
        let tau = square(x[TAU]) / self.median_tau;
        self.standardize(x);
        x.iter_mut().for_each(|score| *score *= 2.0);
        self.restore(tau, x);
    }
}
