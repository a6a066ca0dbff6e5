//! `gamma-poisson`: event rates that share a gamma distribution, as in the pump failures.
//!
//! `alpha ~ Exp(alpha_rate)`, `beta ~ Gamma(beta_shape, beta_rate)`, `theta[i] ~ Gamma(alpha, beta)`
//! and `counts[i] ~ Poisson(theta[i] exposures[i])`, each gamma given by its shape and rate.

use std::sync::Arc;

use libm::{exp, log, log1p};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::mixed::{Mixed, Mixture};
use super::{Data, Inputs, List, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{Form, Gamma, InLanes, LogGamma, Sweep, Updates, log_gamma_spread};
use crate::draws::indexed_names;
use crate::error::{Result, ensure};
use crate::lanes::{self, Mask, Real, digamma, ln, ln_gamma};
use crate::numeric::bivariate::{Bivariate, Parts};
use crate::numeric::root;
use crate::numeric::tails::{Tails, ln_beta};
use crate::random::{ChainRng, Dice, Streams, uniform};
use crate::target::{Model, Posterior, Space, Steps, Support, Target, uniforms_of_one};

const ALPHA: usize = 0;
const BETA: usize = 1;
const THETA: usize = 2;

/// The value that stands for every smaller one. With a small alpha and no events, a rate really
/// does fall below it.
const FLOOR: f64 = 1e-300;

/// Poisson counts whose rates share a gamma distribution.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct GammaPoissonSettings {
    /// The number of events in each group.
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<List>,
    /// How long each group was watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    exposures: Option<List>,
    /// A table with the columns counts and exposures, in place of those keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Data>,
    /// The rate of the exponential prior on alpha.
    alpha_rate: f64,
    /// The shape of the gamma prior on beta.
    beta_shape: f64,
    /// The rate of the gamma prior on beta.
    beta_rate: f64,
}

impl Default for GammaPoissonSettings {
    fn default() -> Self {
        Self { counts: None, exposures: None, data: None, alpha_rate: 1.0, beta_shape: 0.1, beta_rate: 1.0 }
    }
}

impl ModelSettings for GammaPoissonSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let counts = inputs.list("counts", self.counts.as_ref(), self.data.as_ref())?;
        let exposures = inputs.list("exposures", self.exposures.as_ref(), self.data.as_ref())?;
        checks::groups(("counts", &counts), ("exposures", &exposures))?;
        checks::each("counts", &counts, |key, count| {
            ensure!(count >= 0.0, format!("model.{key}"), "is {count}, and a count cannot be negative");
            ensure!(count.fract() == 0.0, format!("model.{key}"), "must be a whole number, not {count}");
            checks::within(key, count, 0.0..=1e15)
        })?;
        checks::scales("exposures", &exposures, "it is a time at risk")?;
        let Self { alpha_rate, beta_shape, beta_rate, .. } = *self;
        checks::priors(&[("alpha_rate", alpha_rate), ("beta_shape", beta_shape), ("beta_rate", beta_rate)])?;
        let groups = counts.into_iter().zip(exposures).collect();
        let model = GammaPoisson::new(groups, [alpha_rate, beta_shape, beta_rate]);
        Ok(model.ok_or_else(checks::no_convergence)?.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (groups, unit) = (dice.size(1, 20), dice.scale(1e-3, 1e3));
        let (typical, spread) = (dice.scale(0.3, 100.0), dice.scale(0.1, 1.5));
        let exposures = dice.list(groups, |dice| unit * dice.scale(0.2, 5.0));
        let count = |t: &f64| (typical * t / unit * exp(spread * dice.normal())).floor();
        let counts: Vec<f64> = exposures.iter().map(count).collect();
        let mut keys = json!({ "counts": counts, "exposures": exposures });
        if dice.chance(0.5) {
            (keys["beta_shape"], keys["beta_rate"]) = (json!(dice.scale(0.1, 5.0)), json!(typical / unit));
        }
        keys
    }
}

/// The log of a theta. Under the floor its density is `theta^(shape - 1)`, from which the log that
/// was lost is drawn again.
#[inline(always)]
fn log_theta<R: Real>(theta: R, shape: R, rng: &mut Streams<R>) -> R {
    let (log, is_lost) = (ln(theta.at_least(FLOOR)), theta.le(FLOOR));
    if is_lost.any() { log - (rng.exponential_in(is_lost) / shape).only_if(is_lost, 0.0) } else { log }
}

/// The shape `a` of `count` gamma variables whose common rate has a gamma prior and is integrated out.
///
/// The density is `Gamma(count a + prior_shape) / Gamma(a)^count exp(-decay a)`. It has no standard
/// form, but Gauss's multiplication formula shows that it is log-concave.
struct GammaShape<R> {
    count: f64,
    prior_shape: f64,
    decay: R,
}

impl<R: Real> Form<R> for GammaShape<R> {
    const LOWEST: f64 = 0.0;

    #[inline(always)]
    fn log_density(&self, t: R) -> R {
        let a = t.only_if(t.gt(0.0), 1.0);
        let inside = ln_gamma(a * self.count + self.prior_shape) - ln_gamma(a) * self.count - self.decay * a;
        inside.only_if(t.gt(0.0), f64::NEG_INFINITY)
    }

    #[inline(always)]
    fn slope(&self, a: R) -> R {
        (digamma(a * self.count + self.prior_shape) - digamma(a)) * self.count - self.decay
    }

    /// From the approximate maximum-likelihood shape in Minka (2002).
    #[inline(always)]
    fn bulk(&self) -> [R; 2] {
        let n = self.count;
        let s = (self.decay / n - ln(n)).at_least(1e-15);
        let mode = (((s - 3.0).square() + s * 24.0).sqrt() - s + 3.0) / (s * 12.0);
        let factor = (((mode + 1.0) / (mode + 2.0) * (0.5 / n)).sqrt() + 1.0).square();
        let centre = mode * (1.0 + (2.0 * self.prior_shape - 1.0).clamp(-0.5, n) / n);
        [centre / factor, centre * factor]
    }
}

/// Alpha and beta form one block, and each theta is its own.
impl Sweep for GammaPoisson {
    fn blocks(&self) -> usize {
        1 + self.groups.len()
    }

    #[inline(always)]
    fn update<R: Real>(&self, block: usize, x: &mut [R], updates: &mut Updates<R>) {
        let (groups, [alpha_rate, beta_shape, beta_rate]) = (&self.groups, self.priors);
        let Some(group) = block.checked_sub(1) else {
            // Alpha with beta integrated out, then beta given alpha: the two are strongly correlated.
            let (count, mut rate, mut logs) =
                (groups.len() as f64, x[ALPHA].like(beta_rate), x[ALPHA].like(0.0));
            for (&theta, &(y, _)) in x[THETA..].iter().zip(groups) {
                (rate, logs) = (rate + theta, logs + log_theta(theta, x[ALPHA] + y, &mut updates.rng));
            }
            let decay = ln(rate) * count + alpha_rate - logs;
            x[ALPHA] = updates.update(ALPHA, GammaShape { count, prior_shape: beta_shape, decay }, x[ALPHA]);
            x[BETA] = (updates.rng.gamma(x[ALPHA] * count + beta_shape) / rate).at_least(FLOOR);
            return;
        };
        let (i, (y, t)) = (THETA + group, groups[group]);
        let (shape, rate) = (x[ALPHA] + y, x[BETA] + t);
        let theta = if updates.is_direct() {
            updates.rng.gamma(shape) / rate
        } else {
            let current = log_theta(x[i], shape, &mut updates.rng);
            lanes::exp(updates.update(i, LogGamma(Gamma { shape, rate }), current))
        };
        x[i] = theta.at_least(FLOOR);
    }
}

/// Given alpha and beta the thetas are gamma, which leaves a double integral for the exact posterior.
struct GammaPoisson {
    /// Each count, with its exposure. The samplers know only these and the priors.
    groups: Vec<(f64, f64)>,
    /// `alpha_rate`, `beta_shape` and `beta_rate`.
    priors: [f64; 3],
    /// The distribution of log alpha and log beta.
    logs: Bivariate,
    /// A quadrature rule in alpha and beta.
    rule: Mixture<[f64; 2]>,
}

impl GammaPoisson {
    fn new(data: Vec<(f64, f64)>, priors @ [alpha_rate, beta_shape, beta_rate]: [f64; 3]) -> Option<Self> {
        // With the thetas integrated out, each count is negative binomial.
        let groups = || data.iter().copied();
        let mut alpha = Parts::new(|a| {
            let orderings: f64 = groups().filter(|(y, _)| *y > 0.0).map(|(y, _)| ln_beta(exp(a), y)).sum();
            [a - alpha_rate * exp(a) - orderings, exp(a)]
        });
        let log_exposures: Vec<f64> = groups().map(|(_, t)| log(t)).collect();
        let mut beta = Parts::new(|b| {
            let prior = [beta_shape * b - beta_rate * exp(b), 0.0];
            groups().zip(&log_exposures).fold(prior, |[own, shared], ((y, _), log_t)| {
                let (gap, rest) = (b - log_t, log1p(exp(-(b - log_t).abs())));
                [own - y * (gap.max(0.0) + rest), shared + gap.min(0.0) - rest]
            })
        });
        // Vague priors can add a far mode, where every theta is the pooled rate.
        let pooled = (1.0 + groups().map(|(y, _)| y).sum::<f64>()) / groups().map(|(_, t)| t).sum::<f64>();
        let far = (1.0 + beta_shape) / (alpha_rate + beta_rate / pooled);
        let logs = Bivariate::new(&mut alpha, &mut beta, [log(far), log(far / pooled)])?;
        let mut posterior = Self { groups: data.clone(), priors, logs, rule: Mixture::new(Vec::new(), 0) };
        posterior.refine_rule()?;
        Some(posterior)
    }

    /// Shortens the rule's step in each direction until the answers stop moving.
    fn refine_rule(&mut self) -> Option<()> {
        let mut steps = [0.7; 2];
        while steps[0] * steps[1] > 1e-3 {
            let mut finer = [steps; 2];
            (finer[0][0], finer[1][1]) = (steps[0] / 1.5, steps[1] / 1.5);
            let [in_alpha, in_beta, answers] = [finer[0], finer[1], steps].map(|steps| {
                let parts = self.logs.rule(steps).into_iter().map(|(weight, logs)| (weight, logs.map(exp)));
                self.rule = Mixture::new(parts.collect(), THETA + self.groups.len());
                self.hardest_answers()
            });
            let settled = [in_alpha, in_beta]
                .map(|finer| finer.iter().zip(&answers).all(|(a, b)| (a - b).abs() < 1e-7));
            if settled == [true; 2] {
                return Some(());
            }
            steps = [0, 1].map(|k| if settled[k] { steps[k] } else { finer[k][k] });
        }
        None
    }

    /// The means of alpha and beta, and moments and CDFs of the thetas that depend on them most.
    fn hardest_answers(&self) -> Vec<f64> {
        let groups = &self.groups;
        let least = |key: fn(&(f64, f64)) -> f64| {
            (0..groups.len()).min_by(|&i, &j| key(&groups[i]).total_cmp(&key(&groups[j])))
        };
        let thetas =
            [least(|(y, _)| *y), least(|(_, t)| *t)].into_iter().flatten().map(|group| THETA + group);
        let answers = |i: usize| {
            let (mean, sd) = (self.mixed_mean(i), self.mixed_sd(i));
            [log(mean), log(sd), self.cdf(i, mean), self.cdf(i, mean + sd)]
        };
        thetas.flat_map(answers).chain([ALPHA, BETA].map(|i| log(self.mixed_mean(i)))).collect()
    }

    /// The shape and rate of a theta, given alpha and beta.
    fn theta(&self, &[alpha, beta]: &[f64; 2], variable: usize) -> (f64, f64) {
        let (count, exposure) = self.groups[variable - THETA];
        (count + alpha, exposure + beta)
    }

    /// That shape, and `x` at a rate of 1.
    fn as_gamma(&self, part: &[f64; 2], variable: usize, x: f64) -> [f64; 2] {
        let (shape, rate) = self.theta(part, variable);
        [shape, rate * x]
    }

    fn tails(&self, i: usize, x: f64) -> Tails {
        if i < THETA { self.logs.marginals[i].tails(log(x)) } else { self.mixed_tails(i, x) }
    }
}

impl Mixed for GammaPoisson {
    type Part = [f64; 2];

    fn mixture(&self) -> &Mixture<[f64; 2]> {
        &self.rule
    }

    fn mean_in(&self, part: &[f64; 2], variable: usize) -> f64 {
        part.get(variable).copied().unwrap_or_else(|| {
            let (shape, rate) = self.theta(part, variable);
            shape / rate
        })
    }

    fn covariance_in(&self, part: &[f64; 2], a: usize, b: usize) -> f64 {
        if a == b && a >= THETA { self.mean_in(part, a) / self.theta(part, a).1 } else { 0.0 }
    }

    fn tails_in(&self, parts: &[&[f64; 2]], variable: usize, x: f64) -> Vec<Tails> {
        Tails::gammas(&Vec::from_iter(parts.iter().map(|part| self.as_gamma(part, variable, x))))
    }
}

impl Posterior for GammaPoisson {
    fn names(&self) -> Vec<String> {
        [vec!["alpha".into(), "beta".into()], indexed_names("theta", self.groups.len())].concat()
    }

    cdf_and_survival!(tails);

    fn quantile(&self, i: usize, p: f64) -> f64 {
        let in_logs =
            self.logs.marginals.get(i).map(|table| table.locate(Tails::at(p))).unwrap_or_else(|| {
                let (mean, sd) = (self.mixed_mean(i), self.mixed_sd(i));
                root::quantile(|t| self.mixed_tails(i, exp(t)), p, log(mean), log1p(sd / mean))
            });
        exp(in_logs).max(FLOOR)
    }

    fn mean(&self, variable: usize) -> Option<f64> {
        Some(self.mixed_mean(variable))
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        // The sds of alpha and beta can rest on tails that only their own tables reach.
        let Some(table) = self.logs.marginals.get(variable) else { return Some(self.mixed_sd(variable)) };
        let mean = self.mixed_mean(variable);
        Some(table.nodes().map(|(weight, t)| weight * (exp(t) - mean).powi(2)).sum::<f64>().sqrt())
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(self.mixed_correlation(a, b))
    }

    uniforms_of_one!();

    fn uniforms_of_many(&self, values: &mut [f64], count: usize, rng: &mut ChainRng) -> bool {
        let parts = Vec::from_iter((0..count).map(|k| [ALPHA, BETA].map(|i| values[i * count + k])));
        for (i, draws) in values.chunks_exact_mut(count).enumerate() {
            let uniforms: Vec<f64> = match i {
                ALPHA => draws.iter().map(|&alpha| self.cdf(ALPHA, alpha)).collect(),
                BETA => parts
                    .iter()
                    .map(|&[alpha, beta]| self.logs.conditional_cdf(log(alpha), log(beta)))
                    .collect(),
                _ => {
                    let gammas = parts.iter().zip(&*draws).map(|(part, &x)| self.as_gamma(part, i, x));
                    Tails::gammas(&Vec::from_iter(gammas)).iter().map(|tails| tails.below).collect()
                }
            };
            draws
                .iter_mut()
                .zip(uniforms)
                .for_each(|(x, u)| *x = if *x == FLOOR { u * uniform(rng) } else { u });
        }
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        let log_alpha = self.logs.marginals[ALPHA].locate(Tails::at(rng.uniform()));
        let part = [log_alpha, self.logs.conditional_quantile(log_alpha, rng.uniform())].map(exp);
        for (i, x) in x.iter_mut().enumerate() {
            let draw = part.get(i).copied().unwrap_or_else(|| {
                let (shape, rate) = self.theta(&part, i);
                rng.gamma(shape) / rate
            });
            *x = draw.max(FLOOR);
        }
    }

    /// Doubles each log's distance from the log of the mean.
    fn overdisperse(&self, x: &mut [f64]) {
        x.iter_mut().enumerate().for_each(|(i, x)| *x = (*x * (*x / self.mixed_mean(i))).max(FLOOR));
    }
}

impl Model for GammaPoisson {
    fn posterior(&self) -> &dyn Posterior {
        self
    }

    fn space(&self) -> Space {
        Space::new(vec![Support::Positive; THETA + self.groups.len()])
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let (groups, [alpha_rate, beta_shape, beta_rate]) = (&self.groups, self.priors);
        let (alpha, beta, n) = (x[ALPHA], x[BETA], groups.len() as f64);
        let mut sum = (alpha * n + (beta_shape - 1.0)) * ln(beta) - ln_gamma(alpha) * n;
        for (&theta, &(y, t)) in x[THETA..].iter().zip(groups) {
            sum += (alpha + (y - 1.0)) * ln(theta) - (beta + t) * theta;
        }
        sum - alpha * alpha_rate - beta * beta_rate
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        let (groups, [alpha_rate, beta_shape, beta_rate]) = (&self.groups, self.priors);
        let (alpha, beta, n) = (x[ALPHA], x[BETA], groups.len() as f64);
        slopes[ALPHA] = (ln(beta) - digamma(alpha)) * n - alpha_rate;
        slopes[BETA] = (alpha * n + (beta_shape - 1.0)) / beta - beta_rate;
        for (i, &(y, t)) in (THETA..).zip(groups) {
            slopes[i] = (alpha + (y - 1.0)) / x[i] - (beta + t);
            slopes[ALPHA] += ln(x[i]);
            slopes[BETA] -= x[i];
        }
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        let groups = &self.groups;
        let empty = groups.iter().position(|(y, _)| *y == 0.0).map(|group| THETA + group);
        ensure!(
            empty.into_iter().chain([BETA]).all(|i| self.cdf(i, FLOOR) < 1e-4),
            "sampler.kind",
            "beta or a theta is often below {FLOOR:e}, where this sampler cannot follow; only \"gibbs\" and \
             \"independent\" are supported"
        );
        // The conditional sds that the logs have when alpha is 1.
        let shapes = [groups.len() as f64; 2].into_iter().chain(groups.iter().map(|(y, _)| y + 1.0));
        Ok(Some(Steps::along_coordinates(shapes.map(log_gamma_spread))))
    }
}
