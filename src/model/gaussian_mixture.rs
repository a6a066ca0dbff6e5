//! `gaussian-mixture`: a weighted sum of multivariate normal densities.

use std::sync::Arc;

use libm::log;
use nalgebra::DMatrix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks::{self, LOCATIONS, SCALES};
use super::covariance::symmetric;
use super::mixed::{Mixed, Mixture};
use super::{Inputs, Matrix, ModelSettings, cdf_and_survival};
use crate::conditional::{Form, InLanes, Normal, Sweep, Update, Updates};
use crate::draws::indexed_names;
use crate::error::{Error, Result, ensure};
use crate::lanes::{self, Mask, Real, ln, select};
use crate::numeric::batch::exp_in_place;
use crate::numeric::linalg::{Cholesky, add_scaled, dot, dot_about, sparse};
use crate::numeric::normal;
use crate::random::{ChainRng, Dice, Streams};
use crate::target::{Model, Posterior, Steps, Target, uniforms_of_one};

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
        Ok(GaussianMixture { terms, mixture: Mixture::new(parts, d) }.into_target())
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
    #[inline(always)]
    fn precision_row<R: Real>(&self, i: usize, x: &[R]) -> R {
        dot_about(&self.precision.as_slice()[i * x.len()..][..x.len()], x, &self.mean)
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let mut squares = x[0].like(0.0);
        for (i, &mean) in self.mean.iter().enumerate() {
            squares += (x[i] - mean) * self.precision_row(i, x);
        }
        squares * -0.5 + self.log_peak
    }

    /// Where it peaks along one variable, and its log density there, from that at `x`.
    #[inline(always)]
    fn peak_along<R: Real>(&self, i: usize, x: &[R], log_density: R) -> [R; 2] {
        let score = self.precision_row(i, x) * self.sds[i].0;
        [x[i] - score * self.sds[i].0, log_density + score.square() * 0.5]
    }
}

/// A sum of exponentials, as `e^peak sum` so that it cannot overflow.
struct SumOfExp<R> {
    peak: R,
    sum: R,
}

impl<R: Real> SumOfExp<R> {
    #[inline(always)]
    fn new(first: R) -> Self {
        Self { peak: first.at_least(f64::MIN), sum: first.like(1.0) }
    }

    /// Adds `e^term`, and returns the shares of the earlier terms and of this one. They stop at `e^-600`, short of
    /// slow subnormals.
    #[inline(always)]
    fn add(&mut self, term: R) -> [R; 2] {
        let (is_peak, smaller) = (term.gt(self.peak), lanes::exp(-(term - self.peak).abs().at_most(600.0)));
        let (earlier, own) = (self.sum * smaller.only_if(is_peak, 1.0), smaller.only_if(!is_peak, 1.0));
        (self.peak, self.sum) = (self.peak.at_least(term), earlier + own);
        [earlier / self.sum, own / self.sum]
    }

    #[inline(always)]
    fn log(&self) -> R {
        self.peak + ln(self.sum)
    }
}

/// The conditional of one variable, which is a mixture of normals.
#[derive(Clone, Copy)]
struct CrossSections<'a, R> {
    terms: &'a [Summand],
    variable: usize,
    /// Each term's mean along the variable, its log density there, and its mass, up to a factor.
    peaks: &'a [[R; 3]],
    total: R,
}

impl<R: Real> CrossSections<'_, R> {
    /// The log density of term `k` at `t`.
    #[inline(always)]
    fn term(&self, k: usize, t: R) -> R {
        let [mean, log_peak, _] = self.peaks[k];
        log_peak - (t - mean).square() * (0.5 * self.terms[k].precision[(self.variable, self.variable)])
    }

    /// The last term of which `is_chosen` holds, given its mass and that of the term before; or else the first.
    #[inline(always)]
    fn choose(&self, mut is_chosen: impl FnMut(R, R) -> R::Mask) -> Normal<R> {
        let (mut mean, mut sd) = (self.peaks[0][0], self.total.like(self.terms[0].sds[self.variable].0));
        for (pair, term) in self.peaks.windows(2).zip(&self.terms[1..]) {
            let is_chosen = is_chosen(pair[1][2], pair[0][2]);
            (mean, sd) =
                (select(is_chosen, pair[1][0], mean), sd.only_if(!is_chosen, term.sds[self.variable].0));
        }
        Normal { mean, sd }
    }
}

impl<R: Real> Form<R> for CrossSections<'_, R> {
    #[inline(always)]
    fn draw(&self, rng: &mut Streams<R>) -> Option<R> {
        let mut left = rng.uniform() * self.total;
        let normal = self.choose(
            #[inline(always)]
            |_, before| {
                left -= before;
                left.gt(0.0)
            },
        );
        normal.draw(rng)
    }

    #[inline(always)]
    fn log_density(&self, t: R) -> R {
        let mut density = SumOfExp::new(self.term(0, t));
        for k in 1..self.terms.len() {
            density.add(self.term(k, t));
        }
        density.log()
    }

    /// That of the heaviest term, whose mass is 1.
    #[inline(always)]
    fn bulk(&self) -> [R; 2] {
        self.choose(
            #[inline(always)]
            |mass, _| mass.is(1.0),
        )
        .bulk()
    }
}

/// Gibbs has no component labels to help it between modes.
impl Sweep for GaussianMixture {
    fn blocks(&self) -> usize {
        self.terms[0].mean.len()
    }

    #[inline(always)]
    fn update<R: Real>(&self, i: usize, x: &mut [R], updates: &mut Updates<R>) {
        // Each term's log density is kept up to date, so that an update costs O(d). It is worked out afresh every
        // eighth sweep, which drops its rounding errors, and wherever it is so low that its peak would cancel.
        let (mut memory, terms) = (std::mem::take(&mut updates.memory), &self.terms[..]);
        if memory.is_empty() {
            memory = vec![x[i].like(0.0); 1 + 4 * terms.len()];
        }
        let is_stale = memory[0].is(0.0);
        memory[0] = memory[0].only_if(!is_stale, (8 * x.len()) as f64) - 1.0;
        let (log_densities, peaks) = memory[1..].split_at_mut(terms.len());
        let (peaks, mut heaviest) = (peaks.as_chunks_mut().0, x[i].like(f64::MIN));
        for ((term, &log_density), peak) in terms.iter().zip(&*log_densities).zip(&mut *peaks) {
            let [mut mean, mut log_peak] = term.peak_along(i, x, log_density);
            let is_lost = is_stale | !log_density.gt(term.log_peak - 1e5);
            if is_lost.any() {
                let current = std::mem::replace(&mut x[i], mean.like(term.mean[i]));
                let fresh = term.peak_along(i, x, term.log_density(x));
                (x[i], mean, log_peak) =
                    (current, select(is_lost, fresh[0], mean), select(is_lost, fresh[1], log_peak));
            }
            *peak = [mean, log_peak, log_peak + term.sds[i].1];
            heaviest = heaviest.at_least(peak[2]);
        }
        let mut total = heaviest.like(0.0);
        for [_, _, mass] in &mut *peaks {
            *mass = lanes::exp((*mass - heaviest).at_least(-600.0));
            total += *mass;
        }
        let sections = CrossSections { terms, variable: i, peaks, total };
        x[i] = updates.update(i, sections, x[i]);
        for (k, log_density) in log_densities.iter_mut().enumerate() {
            *log_density = sections.term(k, x[i]);
        }
        updates.memory = memory;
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
    terms: Vec<Summand>,
    mixture: Mixture<Component>,
}

impl Model for GaussianMixture {
    fn posterior(&self) -> &dyn Posterior {
        self
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let mut density = SumOfExp::new(self.terms[0].log_density(x));
        for term in &self.terms[1..] {
            density.add(term.log_density(x));
        }
        density.log()
    }

    /// The mean of the terms' gradients, weighted by their densities.
    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        let mut density = SumOfExp::new(x[0].like(f64::MIN));
        slopes.fill(x[0].like(0.0));
        for term in &self.terms {
            let [earlier, own] = density.add(term.log_density(x));
            for (i, slope) in slopes.iter_mut().enumerate() {
                *slope = *slope * earlier - term.precision_row(i, x) * own;
            }
        }
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        let typical_sd = |i: usize| self.terms.iter().map(|term| term.weight * term.sds[i].0).sum();
        Ok(Some(Steps::along_coordinates((0..self.blocks()).map(typical_sd))))
    }
}

impl Mixed for GaussianMixture {
    type Part = Component;

    fn mixture(&self) -> &Mixture<Component> {
        &self.mixture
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
        indexed_names("x", self.mixture.parts[0].1.mean.len())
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

    uniforms_of_one!();

    /// Given the earlier variables each is again a mixture, with weights by Bayes' rule.
    fn uniforms_of_many(&self, values: &mut [f64], count: usize, _: &mut ChainRng) -> bool {
        let whiten = |(weight, part): &(f64, Component)| {
            let mut scores = Vec::with_capacity(values.len());
            for (draws, mean) in values.chunks_exact(count).zip(&part.mean) {
                scores.extend(draws.iter().map(|x| x - mean));
            }
            part.factor.solve_lower_by_rows(&mut scores, count);
            (vec![log(*weight); count], scores)
        };
        let mut states = Vec::from_iter(self.mixture.parts.iter().map(whiten));
        for (i, u) in values.chunks_exact_mut(count).enumerate() {
            let (mut largest, mut totals) = (vec![f64::NEG_INFINITY; count], vec![0.0; count]);
            for (log_weights, _) in &states {
                largest.iter_mut().zip(log_weights).for_each(|(largest, own)| *largest = largest.max(*own));
            }
            u.fill(0.0);
            for ((log_weights, scores), (_, part)) in states.iter_mut().zip(&self.mixture.parts) {
                let (scores, log_sd) = (&mut scores[i * count..][..count], log(part.factor.row(i).2));
                let mut weights =
                    Vec::from_iter(log_weights.iter().zip(&largest).map(|(own, most)| own - most));
                exp_in_place(&mut weights);
                log_weights.iter_mut().zip(&*scores).for_each(|(own, z)| *own -= 0.5 * z * z + log_sd);
                normal::cdf_in_place(scores);
                u.iter_mut().zip(&weights).zip(scores).for_each(|((u, weight), below)| *u += weight * *below);
                add_scaled(&mut totals, 1.0, &weights);
            }
            u.iter_mut().zip(totals).for_each(|(u, total)| *u /= total);
        }
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        let mut u = rng.uniform();
        let passed =
            self.mixture.parts[1..].iter().zip(&self.mixture.parts).take_while(|(_, (weight, _))| {
                u -= weight;
                u > 0.0
            });
        let part = &self.mixture.parts[passed.count()].1;
        x.fill_with(|| rng.normal());
        for i in (0..x.len()).rev() {
            let (first, before, diagonal) = part.factor.row(i);
            x[i] = part.mean[i] + dot(before, &x[first..i]) + diagonal * x[i];
        }
    }

    fn overdisperse(&self, x: &mut [f64]) {
        x.iter_mut().enumerate().for_each(|(i, x)| *x += *x - self.mixed_mean(i));
    }
}
