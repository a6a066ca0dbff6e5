//! `binary-regression`: probit and logistic regression, with independent normal priors.

use std::array::from_fn;
use std::sync::{Arc, OnceLock};

use libm::{exp, log1p};
use nalgebra::{Matrix3, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::design::{Design, with_design};
use super::{Inputs, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{InLanes, Normal, Sweep, Updates};
use crate::draws::indexed_names;
use crate::error::{Error, Result, ensure};
use crate::lanes::{self, Real, ln, ln_1p, select};
use crate::numeric::linalg::{add_scaled, dot_about};
use crate::numeric::log_concave::{LogConcave, LogDensity, MOST, Point};
use crate::numeric::normal;
use crate::numeric::small::Factor;
use crate::numeric::tails::Tails;
use crate::random::{ChainRng, Dice, uniform};
use crate::target::{Model, Posterior, Steps, Target};

/// The exact side sums over the rows at up to a few million points.
const MAX_ROWS: usize = 10_000;

const LN_ROOT_TAU: f64 = 0.918_938_533_204_672_8;

with_design! {
    /// A regression of a response that is 0 or 1, with at most three coefficients.
    struct BinarySettings {
        /// What turns the linear predictor into the chance of a 1.
        link: Link,
        /// The standard deviation of each coefficient's normal prior, about 0 (default 2.5).
        prior_sd: Option<f64>,
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Link {
    /// The normal CDF.
    Probit,
    /// The logistic function.
    Logit,
}

impl ModelSettings for BinarySettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let (link, prior_sd) = (self.link, *self.prior_sd.get_or_insert(2.5));
        checks::priors(&[("prior_sd", prior_sd)])?;
        let Design { mut columns, labels } = self.design_keys().resolve(inputs, |n, p| {
            let cause =
                format!("the exact posterior is known for at most {MOST} coefficients, with any intercept");
            ensure!(p <= MOST, "model.predictors", "{cause}, and there are {p}");
            ensure!(n <= MAX_ROWS, "model.data", "can have at most {MAX_ROWS} rows, not {n}");
            Ok(())
        })?;
        let (dim, y) = (columns.len() - 1, columns.remove(columns.len() - 1));
        if let Some(row) = y.iter().position(|y| *y != 0.0 && *y != 1.0) {
            let cause = format!("{} must be 0 or 1, but in row {} it is {}", labels[dim], row + 1, y[row]);
            return Err(Error::setting("model.response", cause));
        }
        let model = BinaryPosterior::new(&columns, &y, link, prior_sd)
            .and_then(|exact| BinaryRegression::new(exact, &columns, &y, link, prior_sd));
        Ok(model.ok_or_else(checks::no_convergence)?.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let (rows, intercept) = (dice.size(3, 60), dice.chance(0.8));
        let (mut data, mut predictor) = (json!({}), vec![dice.normal(); rows]);
        for j in 1..=dice.size(1, MOST - 1) {
            // A large effect separates the data.
            let (unit, effect) = (dice.scale(0.1, 10.0), dice.scale(0.1, 5.0) * dice.normal());
            let (offset, x) = (dice.scale(0.1, 5.0) * dice.normal(), dice.list(rows, Dice::normal));
            predictor.iter_mut().zip(&x).for_each(|(sum, x)| *sum += effect * x);
            data[format!("x{j}")] = x.iter().map(|x| unit * (offset + x)).collect();
        }
        data["y"] = predictor.iter().map(|sum| u8::from(*sum > dice.normal())).collect();
        let (link, prior_sd) = (dice.word::<Link>(), dice.scale(0.3, 10.0));
        json!({ "data": data, "response": "y", "intercept": intercept, "link": link, "prior_sd": prior_sd })
    }
}

/// The samplers hold the coefficients in a basis that makes `X'X` plus the prior's precision about the identity,
/// so that collinear predictors cost no digits.
struct BinaryRegression {
    exact: BinaryPosterior,
    link: Link,
    /// The rows of the matrix that takes coefficients to that basis, and of its inverse.
    to_basis: [Point; MOST],
    from_basis: [Point; MOST],
    /// Each row of the data in that basis, negated if its response is 0.
    rows: Vec<Point>,
    /// The prior, as rows whose linear predictors are standard normal.
    prior: [Point; MOST],
}

/// The dot product of a row and a point.
#[inline(always)]
fn predictor<R: Real>(row: &Point, point: &[R]) -> R {
    dot_about(&row[..point.len()], point, &[0.0; MOST])
}

impl BinaryRegression {
    fn new(
        exact: BinaryPosterior,
        columns: &[Vec<f64>],
        y: &[f64],
        link: Link,
        prior_sd: f64,
    ) -> Option<Self> {
        let row = |i: usize| Vector3::from_fn(|j, _| columns.get(j).map_or(0.0, |column| column[i]));
        let prior = Matrix3::identity() / prior_sd;
        let to =
            (0..y.len()).map(row).fold(prior * prior, |sum, x| sum + x * x.transpose()).cholesky()?.unpack();
        let from = to.solve_lower_triangular(&Matrix3::identity())?;
        let rows =
            (0..y.len()).map(|i| (from * row(i) * if y[i] == 1.0 { 1.0 } else { -1.0 }).into()).collect();
        Some(Self {
            exact,
            link,
            to_basis: to.into(),
            from_basis: from.into(),
            rows,
            prior: (from * prior).into(),
        })
    }

    #[inline(always)]
    fn in_basis<R: Real>(&self, beta: &[R]) -> [R; MOST] {
        let [a, b, c] = &self.to_basis;
        [predictor(a, beta), predictor(b, beta), predictor(c, beta)]
    }

    /// The log of the chance of a 1 at this linear predictor, and its slope.
    #[inline(always)]
    fn log_chance<R: Real>(&self, t: R) -> (R, R) {
        if matches!(self.link, Link::Logit) {
            let odds = lanes::exp(-t.abs());
            return (t.at_most(0.0) - ln_1p(odds), odds.only_if(t.gt(0.0), 1.0) / (odds + 1.0));
        }
        let (ratio, log_density) = (mills_ratio(t.abs()), t * t * -0.5 - LN_ROOT_TAU);
        let (is_low, density) = (t.lt(0.0), lanes::exp(log_density));
        let inner = select(is_low, ratio, -density * ratio + 1.0);
        (ln(inner) + log_density.only_if(is_low, 0.0), density.only_if(!is_low, 1.0) / inner)
    }
}

/// A normal's tail beyond `t`, which is not negative, over its density there; to 1e-13.
#[inline(always)]
fn mills_ratio<R: Real>(t: R) -> R {
    /// Chebyshev's fit to `t + 5` times it, in `(t - 5) / (t + 5)`.
    #[rustfmt::skip]
    const FIT: [f64; 20] = [
        1.9280810471531318, -1.6678665951889675, 1.241547061579042, -0.7859110755457569,
        0.4136447155608589, -0.17325473410827608, 0.05212550463150052, -0.007503282570343118,
        -0.001999976578071027, 0.0013658575628710428, -0.00014877755331781372, -0.00012472960074774164,
        4.168496852798852e-05, 9.960474017134402e-06, -6.7545614001574e-06, -8.14672966953367e-07,
        9.190203854814176e-07, 7.66944140195847e-08, -8.093193173408509e-08, -6.332993507385254e-09,
    ];
    let scale = (t + 5.0).recip();
    let (y, mut sum) = ((t - 5.0) * scale, t.like(0.0));
    for &term in FIT.iter().rev() {
        sum = sum * y + term;
    }
    sum * scale
}

impl Sweep for BinaryRegression {
    fn blocks(&self) -> usize {
        1
    }

    /// Draws a latent variable for each row, given which the coefficients are normal: a truncated normal for
    /// probit (Albert and Chib 1993), and a Pólya-gamma weight for logit (Polson, Scott and Windle 2013).
    #[inline(always)]
    fn update<R: Real>(&self, _: usize, beta: &mut [R], updates: &mut Updates<R>) {
        let (dim, zero, point) = (beta.len(), beta[0].like(0.0), self.in_basis(beta));
        let (mut precision, mut shift) = ([zero; MOST * MOST], [zero; MOST]);
        for (k, row) in self.prior.iter().chain(&self.rows).enumerate() {
            // The change in the coefficients is regressed on what each row has left to explain.
            let t = predictor(row, &point[..dim]);
            let (weight, residual) = match self.link {
                _ if k < MOST => (zero + 1.0, -t),
                Link::Probit => (zero + 1.0, updates.rng.truncated_normal(-t, zero + f64::INFINITY)),
                Link::Logit => {
                    let weight = updates.rng.polya_gamma(t);
                    (weight, -weight * t + 0.5)
                }
            };
            for i in 0..dim {
                shift[i] += residual * row[i];
                for j in 0..=i {
                    precision[i * dim + j] += weight * (row[i] * row[j]);
                }
            }
        }
        let factor = Factor::new(dim, &mut precision);
        factor.solve_lower(&mut shift, 0);
        for (i, shift) in shift[..dim].iter_mut().enumerate() {
            *shift = updates.update(i, Normal { mean: *shift, sd: zero + 1.0 }, zero);
        }
        factor.solve_upper(&mut shift);
        for (beta, row) in beta.iter_mut().zip(&self.from_basis) {
            *beta += predictor(row, &shift[..dim]);
        }
    }
}

impl Model for BinaryRegression {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, beta: &[R]) -> R {
        let (point, mut sum) = (&self.in_basis(beta)[..beta.len()], beta[0].like(0.0));
        for row in &self.prior {
            sum -= predictor(row, point).square() * 0.5;
        }
        for row in &self.rows {
            sum += self.log_chance(predictor(row, point)).0;
        }
        sum
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, beta: &[R], slopes: &mut [R]) {
        let (point, mut sums) = (&self.in_basis(beta)[..beta.len()], [beta[0].like(0.0); MOST]);
        for (k, row) in self.prior.iter().chain(&self.rows).enumerate() {
            let t = predictor(row, point);
            add_scaled(&mut sums, if k < MOST { -t } else { self.log_chance(t).1 }, row);
        }
        slopes.fill(beta[0].like(0.0));
        for (&sum, row) in sums.iter().zip(&self.to_basis) {
            add_scaled(slopes, sum, row);
        }
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        let dim = self.exact.names().len();
        let along = |k: usize| (0..dim).map(|i| (i, 2.0 * self.from_basis[i][k])).collect();
        let sd = |k: usize| 2.0 / self.to_basis.iter().map(|row| row[k] * row[k]).sum::<f64>().sqrt();
        Ok(Some(Steps { sds: (0..dim).map(sd).collect(), directions: (0..dim).map(along).collect() }))
    }
}

/// The terms of a Taylor series of the log of a link.
const TERMS: usize = 6;

/// Such series are tabulated at so many points to a unit, out to this size of the linear predictor.
const PER_UNIT: f64 = 8.0;
const REACH: f64 = 40.0;

impl Link {
    /// The series about `t`. The slope `g` has `g' = -g h`, where `h` is `t + g` for probit and `1 - g` for logit.
    fn series(self, t: f64) -> [f64; TERMS] {
        let (value, slope, start, sign) = match self {
            Self::Probit => {
                let value = normal::log_cdf(t);
                (value, normal::density(0.0) * exp(-0.5 * t * t - value), [t, 1.0], 1.0)
            }
            Self::Logit => (t.min(0.0) - log1p(exp(-t.abs())), 1.0 / (1.0 + exp(t)), [1.0, 0.0], -1.0),
        };
        let mut g = [slope; TERMS - 1];
        for k in 1..TERMS - 1 {
            let h = |j: usize| start.get(j).unwrap_or(&0.0) + sign * g[j];
            g[k] = -(0..k).map(|j| g[k - 1 - j] * h(j)).sum::<f64>() / k as f64;
        }
        from_fn(|k| if k == 0 { value } else { g[k - 1] / k as f64 })
    }

    fn table(self) -> &'static [[f64; TERMS]] {
        static TABLES: [OnceLock<Vec<[f64; TERMS]>>; 2] = [const { OnceLock::new() }; 2];
        let points = (0..=(2.0 * REACH * PER_UNIT) as usize).map(|k| k as f64 / PER_UNIT - REACH);
        TABLES[self as usize].get_or_init(|| points.map(|t| self.series(t)).collect())
    }
}

/// The posterior's density as the exact side knows it.
struct Unnormalized {
    link: Link,
    prior_sd: f64,
    /// Each distinct row, negated if its response is 0, and how often it occurs.
    rows: Vec<(Point, f64)>,
}

impl LogDensity for Unnormalized {
    fn at(&self, beta: &Point) -> f64 {
        let table = self.link.table();
        let mut sum = -0.5 * beta.iter().map(|beta| (beta / self.prior_sd).powi(2)).sum::<f64>();
        for (x, count) in &self.rows {
            let t = (x[0] * beta[0] + x[1] * beta[1] + x[2] * beta[2]).min(REACH);
            let nearest = ((t + REACH) * PER_UNIT + 0.5) as u32;
            let ([a, b, c, d, e, f], s) =
                (table[nearest as usize], t + REACH - f64::from(nearest) / PER_UNIT);
            sum += count
                * match self.link {
                    _ if t > -REACH => a + s * (b + s * (c + s * (d + s * (e + s * f)))),
                    Link::Probit => normal::log_cdf(t),
                    Link::Logit => t,
                };
        }
        sum
    }
}

impl Unnormalized {
    /// The mode and the inverse of the curvature there, by Newton's method with steps that are halved until they rise.
    fn laplace(&self, dim: usize) -> Option<(Point, Matrix3<f64>)> {
        let prior = Vector3::from_fn(|i, _| if i < dim { self.prior_sd.powi(-2) } else { 1.0 });
        let mut beta = Vector3::zeros();
        for _ in 0..1000 {
            let (mut gradient, mut curvature) = (-prior.component_mul(&beta), Matrix3::from_diagonal(&prior));
            for (x, count) in self.rows.iter().map(|(x, count)| (Vector3::from(*x), *count)) {
                let [_, slope, half_bend, ..] = self.link.series(x.dot(&beta));
                gradient += count * slope * x;
                curvature -= 2.0 * count * half_bend * x * x.transpose();
            }
            let spread = curvature.cholesky()?.inverse();
            let (step, height) = (spread * gradient, self.at(&beta.into()));
            if step.dot(&gradient) < 1e-9 {
                return Some((beta.into(), spread));
            }
            let mut tries = (0..40).map(|halvings| beta + step * 0.5f64.powi(halvings));
            beta = tries.find(|next| self.at(&(*next).into()) > height - 1e-9 * height.abs())?;
        }
        None
    }
}

struct BinaryPosterior(LogConcave<Unnormalized>);

impl BinaryPosterior {
    fn new(columns: &[Vec<f64>], y: &[f64], link: Link, prior_sd: f64) -> Option<Self> {
        let signed =
            |i: usize| from_fn(|j| columns.get(j).map_or(0.0, |column| column[i] * (2.0 * y[i] - 1.0)));
        let mut rows: Vec<Point> = (0..y.len()).map(signed).collect();
        rows.sort_by_key(|row| row.map(f64::to_bits));
        let rows = rows.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as f64)).collect();
        let density = Unnormalized { link, prior_sd, rows };
        let (mode, spread) = density.laplace(columns.len())?;
        LogConcave::new(density, columns.len(), mode, spread).map(Self)
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        self.0.margins[variable].tails(x)
    }
}

impl Posterior for BinaryPosterior {
    fn names(&self) -> Vec<String> {
        indexed_names("beta", self.0.margins.len())
    }

    cdf_and_survival!(tails);

    fn quantile(&self, variable: usize, p: f64) -> f64 {
        self.0.margins[variable].quantile(p)
    }

    fn mean(&self, variable: usize) -> Option<f64> {
        Some(self.0.margins[variable].mean)
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        Some(self.0.margins[variable].sd)
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(self.0.correlation(a, b))
    }

    fn uniforms(&self, x: &[f64], _: &mut ChainRng, u: &mut [f64]) -> bool {
        self.0.uniforms(x, u);
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        self.0.draw(|| uniform(rng), x);
    }

    fn overdisperse(&self, x: &mut [f64]) {
        x.iter_mut().zip(&self.0.margins).for_each(|(x, margin)| *x += *x - margin.mean);
    }
}
