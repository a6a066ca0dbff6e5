//! `gaussian-mixture`: a weighted sum of multivariate normal densities.

use std::sync::Arc;

use libm::{exp, log};
use nalgebra::DMatrix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks::{self, LOCATIONS, SCALES};
use super::covariance::symmetric;
use super::mixed::Mixed;
use super::{Inputs, Matrix, ModelSettings, cdf_and_survival};
use crate::conditional::{Conditional, Conditionals, Normal, Update, Updater};
use crate::draws::indexed_names;
use crate::error::{Error, Result, ensure};
use crate::numeric::linalg::{Cholesky, dot, dot_about, sparse};
use crate::numeric::normal;
use crate::random::{self, ChainRng, Dice, uniform};
use crate::target::{Posterior, Space, Target, Walk};

/// A weighted sum of multivariate normal distributions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GaussianMixtureSettings {
    /// Each component's weight. They are scaled to sum to 1.
    weights: Vec<f64>,
    /// Each component's mean, as a row.
    means: Matrix,
    /// Each component's covariance matrix.
    covariances: Vec<Matrix>,
}

impl ModelSettings for GaussianMixtureSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let (count, means) = (self.weights.len(), inputs.matrix("means", &self.means)?);
        ensure!(count > 0, "model.weights", "is empty: give a weight for each component");
        checks::scales("weights", &self.weights, "it is a weight")?;
        for (key, length) in [("model.means", means.len()), ("model.covariances", self.covariances.len())] {
            ensure!(length == count, key, "has length {length}, but weights has length {count}");
        }
        let (d, total) = (means[0].len(), self.weights.iter().sum::<f64>());
        checks::variables("model.means.0", d)?;

        let (mut parts, mut terms) = (Vec::new(), Vec::new());
        for (k, mean) in means.into_iter().enumerate() {
            let (key, length) = (format!("model.means.{k}"), mean.len());
            ensure!(length == d, key, "has length {length}, but the first has length {d}");
            checks::each(&format!("means.{k}"), &mean, |key, mean| checks::within(key, mean, LOCATIONS))?;
            let (key, weight) = (format!("covariances.{k}"), self.weights[k] / total);
            let covariance = check_covariance(&key, &inputs.matrix(&key, &self.covariances[k])?, &mean)?;
            let indefinite = || Error::setting(format!("model.{key}"), "is not positive definite");
            let factor = Cholesky::new(&sparse(d, |i, j| covariance[(i, j)])).map_err(|_| indefinite())?;
            terms.push(Summand::new(weight, &mean, &covariance).ok_or_else(indefinite)?);
            parts.push((weight, Component { mean, covariance, factor }));
        }
        Ok(Arc::new(GaussianMixture { terms: terms.into(), parts }))
    }

    fn random(dice: &mut Dice) -> Value {
        let (count, dim, unit) = (dice.size(2, 4), dice.size(1, 4), dice.scale(1e-3, 1e3));
        // The modes overlap, since a sampler that cannot cross between them never converges.
        let (centre, reach) = (dice.offset(unit), unit * dice.scale(0.3, 2.0) / (dim as f64).sqrt());
        let means =
            dice.list(count, |dice| dice.list(dim, |dice| centre + reach * dice.normal().clamp(-1.0, 1.0)));
        let covariances = dice.list(count, |dice| {
            let (variance, correlation) = (unit * unit * dice.scale(0.5, 4.0), dice.scale(0.05, 0.7));
            let row = |i| Vec::from_iter((0..dim).map(|j| variance * if i == j { 1.0 } else { correlation }));
            Vec::from_iter((0..dim).map(row))
        });
        json!({ "weights": dice.list(count, |dice| dice.scale(0.1, 1.0)), "means": means, "covariances": covariances })
    }
}

/// Checks that `rows` is symmetric and of the right size and scale.
fn check_covariance(key: &str, rows: &[Vec<f64>], mean: &[f64]) -> Result<DMatrix<f64>> {
    let d = mean.len();
    let square = rows.len() == d && rows.iter().all(|row| row.len() == d);
    ensure!(square, format!("model.{key}"), "must be {d} by {d}, since each mean has length {d}");
    symmetric(&format!("model.{key}"), rows)?;
    for (i, row) in rows.iter().enumerate() {
        let place = format!("{key}.{i}.{i}");
        checks::positive(&place, row[i], SCALES, "it is a variance")?;
        checks::resolved(&place, row[i].sqrt(), mean[i])?;
    }
    Ok(DMatrix::from_fn(d, d, |i, j| rows[i][j].midpoint(rows[j][i])))
}

/// One term of the density, as the samplers know it.
struct Summand {
    weight: f64,
    log_peak: f64,
    mean: Vec<f64>,
    precision: DMatrix<f64>,
    /// Each variable's conditional sd, and its log.
    sds: Vec<(f64, f64)>,
}

impl Summand {
    fn new(weight: f64, mean: &[f64], covariance: &DMatrix<f64>) -> Option<Self> {
        let factor = covariance.clone().cholesky()?;
        let precision = factor.inverse();
        let log_peak = log(weight) - factor.l_dirty().diagonal().iter().map(|x| log(*x)).sum::<f64>();
        let sds = precision.diagonal().iter().map(|q| (1.0 / q.sqrt(), -0.5 * log(*q))).collect();
        Some(Self { weight, log_peak, mean: mean.to_vec(), precision, sds })
    }

    /// Row `i` of the precision, times `x - mean`.
    fn precision_row(&self, i: usize, x: &[f64]) -> f64 {
        dot_about(&self.precision.as_slice()[i * x.len()..][..x.len()], x, &self.mean)
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        self.log_peak
            - 0.5 * (0..x.len()).map(|i| (x[i] - self.mean[i]) * self.precision_row(i, x)).sum::<f64>()
    }
}

/// The log of a sum of exponentials, without overflow.
fn log_sum_exp(terms: impl Iterator<Item = f64>) -> f64 {
    let (peak, sum) = terms.fold((f64::MIN, 0.0), |(peak, sum), term| {
        if term > peak { (term, sum * exp(peak - term) + 1.0) } else { (peak, sum + exp(term - peak)) }
    });
    peak + log(sum)
}

/// What one term is along one variable, with the others fixed.
#[derive(Clone)]
struct CrossSection {
    normal: Normal,
    log_peak: f64,
    /// Its share of the conditional, up to a factor.
    mass: f64,
}

/// A conditional that is a mixture of normals.
impl Conditional for Vec<CrossSection> {
    fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
        let mut left = uniform(rng) * self.iter().map(|section| section.mass).sum::<f64>();
        let chosen = self.iter().find(|section| {
            left -= section.mass;
            left < 0.0
        });
        chosen.or(self.last())?.normal.draw(rng)
    }

    fn log_density(&self, t: f64) -> f64 {
        log_sum_exp(self.iter().map(|section| section.log_peak + section.normal.log_density(t)))
    }

    fn bulk(&self) -> [f64; 2] {
        let heaviest = self.iter().max_by(|a, b| a.mass.total_cmp(&b.mass));
        heaviest.map_or([f64::NAN; 2], |section| section.normal.bulk())
    }
}

/// One chain's Gibbs sampler, which has no component labels to help it between modes.
#[derive(Clone, Default)]
struct MixtureConditionals {
    terms: Arc<[Summand]>,
    sections: Vec<CrossSection>,
    /// Each term's log density where the chain is, kept up to date so that an update costs O(d).
    log_densities: Vec<f64>,
    /// The updates left before the densities are worked out afresh, and their rounding errors dropped.
    fresh_for: usize,
}

impl Conditionals for MixtureConditionals {
    fn blocks(&self) -> usize {
        self.terms[0].mean.len()
    }

    fn update(&mut self, i: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        let terms = &*self.terms;
        if self.fresh_for == 0 {
            self.log_densities.clear();
            self.log_densities.extend(terms.iter().map(|term| term.log_density(x)));
            self.fresh_for = x.len();
        }
        self.fresh_for -= 1;

        let mut largest = f64::NEG_INFINITY;
        self.sections.clear();
        for (term, log_density) in terms.iter().zip(&self.log_densities) {
            let (sd, log_sd) = term.sds[i];
            let score = term.precision_row(i, x) * sd;
            let log_peak = log_density + 0.5 * score * score;
            let mass = log_peak + log_sd;
            self.sections.push(CrossSection {
                normal: Normal { mean: x[i] - score * sd, sd },
                log_peak,
                mass,
            });
            largest = largest.max(mass);
        }
        self.sections.iter_mut().for_each(|section| section.mass = exp(section.mass - largest));
        x[i] = updater.update(i, &self.sections, x[i], rng);
        for (log_density, section) in self.log_densities.iter_mut().zip(&self.sections) {
            *log_density = section.log_peak + section.normal.log_density(x[i]);
        }
    }

    fn objection(&self, update: Update) -> Option<String> {
        let cause = "rejection needs log-concave conditionals, and those of a mixture are not log-concave; \
                     this model supports \"direct\", \"slice\" and \"metropolis\"";
        (update == Update::Rejection).then(|| cause.into())
    }
}

/// One component, as the exact side knows it.
struct Component {
    mean: Vec<f64>,
    covariance: DMatrix<f64>,
    factor: Cholesky,
}

struct GaussianMixture {
    terms: Arc<[Summand]>,
    parts: Vec<(f64, Component)>,
}

impl Target for GaussianMixture {
    fn log_density(&self, x: &[f64]) -> f64 {
        log_sum_exp(self.terms.iter().map(|term| term.log_density(x)))
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self)
    }

    fn conditionals(self: Arc<Self>) -> Option<Box<dyn Conditionals>> {
        Some(Box::new(MixtureConditionals { terms: self.terms.clone(), ..Default::default() }))
    }

    fn walk(self: Arc<Self>) -> Result<Option<Walk>> {
        let typical_sd = |i: usize| self.terms.iter().map(|term| term.weight * term.sds[i].0).sum();
        Ok(Some(Space::new(self.supports()).walk((0..self.terms[0].mean.len()).map(typical_sd).collect())))
    }
}

impl Mixed for GaussianMixture {
    type Part = Component;

    fn parts(&self) -> &[(f64, Component)] {
        &self.parts
    }

    fn mean_in(&self, part: &Component, variable: usize) -> f64 {
        part.mean[variable]
    }

    fn covariance_in(&self, part: &Component, a: usize, b: usize) -> f64 {
        part.covariance[(a, b)]
    }
}

impl Posterior for GaussianMixture {
    fn names(&self) -> Vec<String> {
        indexed_names("x", self.parts[0].1.mean.len())
    }

    cdf_and_survival!(mixed_tails);

    fn mean(&self, variable: usize) -> Option<f64> {
        Some(self.mixed_mean(variable))
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        Some(self.mixed_sd(variable))
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(self.mixed_correlation(a, b))
    }

    /// Given the earlier variables each is again a mixture, with weights by Bayes' rule.
    fn uniforms(&self, x: &[f64], _: &mut ChainRng, u: &mut [f64]) -> bool {
        let whiten = |(weight, part): &(f64, Component)| {
            let mut scores: Vec<f64> = x.iter().zip(&part.mean).map(|(x, mean)| x - mean).collect();
            part.factor.solve_lower(&mut scores);
            (log(*weight), scores)
        };
        let mut states: Vec<_> = self.parts.iter().map(whiten).collect();
        for (i, u) in u.iter_mut().enumerate() {
            let largest = states.iter().fold(f64::NEG_INFINITY, |largest, state| largest.max(state.0));
            let (mut below, mut total) = (0.0, 0.0);
            for ((log_weight, scores), (_, part)) in states.iter_mut().zip(&self.parts) {
                let weight = exp(*log_weight - largest);
                below += weight * normal::cdf(scores[i]);
                total += weight;
                *log_weight -= 0.5 * scores[i] * scores[i] + log(part.factor.row(i).2);
            }
            *u = below / total;
        }
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut u = uniform(rng);
        let passed = self.parts[1..].iter().zip(&self.parts).take_while(|(_, (weight, _))| {
            u -= weight;
            u > 0.0
        });
        let part = &self.parts[passed.count()].1;
        x.fill_with(|| random::normal(rng));
        for i in (0..x.len()).rev() {
            let (first, before, diagonal) = part.factor.row(i);
            x[i] = part.mean[i] + dot(before, &x[first..i]) + diagonal * x[i];
        }
    }

    fn overdisperse(&self, x: &mut [f64]) {
        x.iter_mut().enumerate().for_each(|(i, x)| *x += *x - self.mixed_mean(i));
    }
}
