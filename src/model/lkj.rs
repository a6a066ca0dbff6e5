//! `lkj`: correlation matrices with the density `det(R)^(eta - 1)` (Lewandowski, Kurowicka and Joe 2009).

use std::sync::Arc;

use libm::{atanh, log, sinh, tanh};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inputs, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{Beta, InLanes, Sweep, Update, Updates, log_gamma_spread};
use crate::error::{Error, Result, ensure};
use crate::lanes::{Real, ln, select};
use crate::numeric::root;
use crate::numeric::small::{Factor, dot};
use crate::numeric::tails::Tails;
use crate::numeric::unimodal::Unimodal;
use crate::random::{ChainRng, Dice, Streams, uniform};
use crate::target::{Model, Posterior, Space, Steps, Support, Target};

/// The most rows whose entries are few enough for a model's variables.
const MAX_DIM: usize = 91;

/// A correlation matrix, by its entries above the diagonal.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LkjSettings {
    /// The number of rows.
    dim: usize,
    /// The shape: 1 is uniform, and more favours weak correlations.
    eta: f64,
}

impl Default for LkjSettings {
    fn default() -> Self {
        Self { dim: 3, eta: 1.0 }
    }
}

impl ModelSettings for LkjSettings {
    fn build(&mut self, _: &mut Inputs) -> Result<Arc<dyn Target>> {
        let Self { dim, eta } = *self;
        ensure!((2..=MAX_DIM).contains(&dim), "model.dim", "must be from 2 to {MAX_DIM}, not {dim}");
        checks::positive("eta", eta, 0.1..=1e6, "the distribution would be improper")?;
        let exact = LkjPosterior::new(dim, eta).ok_or_else(checks::no_convergence)?;
        Ok(Lkj { exact, dim, eta }.into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        json!({ "dim": dice.size(2, 8), "eta": dice.scale(0.2, 50.0) })
    }
}

/// The row and column of each variable.
fn entries(dim: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..dim).flat_map(move |i| (i + 1..dim).map(move |j| (i, j)))
}

/// The largest size of a partial correlation. A matrix must stay positive definite through its rounding.
fn largest_partial(dim: usize) -> f64 {
    if dim == 2 { 1f64.next_down() } else { 1.0 - 1e-11 }
}

struct Lkj {
    exact: LkjPosterior,
    dim: usize,
    eta: f64,
}

impl Lkj {
    /// The variable in row `i` and column `j`, or the other way round.
    #[inline(always)]
    fn place(&self, i: usize, j: usize) -> usize {
        let (i, j) = (i.min(j), i.max(j));
        i * (2 * self.dim - i - 1) / 2 + j - i - 1
    }

    /// The factor of the matrix without row and column `skipped`, which may be beyond the last.
    #[inline(always)]
    fn factor<'a, R: Real>(&self, x: &[R], skipped: usize, room: &'a mut [R]) -> Factor<'a, R> {
        let (size, whole) =
            (self.dim - usize::from(skipped < self.dim), |i: usize| i + usize::from(i >= skipped));
        for i in 0..size {
            for j in 0..i {
                room[i * size + j] = x[self.place(whole(i), whole(j))];
            }
            room[i * size + i] = x[0].like(1.0);
        }
        Factor::new(size, room)
    }
}

impl Sweep for Lkj {
    fn blocks(&self) -> usize {
        self.dim - 1
    }

    /// Updates the entries of row `i` in turn. With `L` the factor of the other rows, the determinant is in
    /// proportion to `1 - |inv(L) row|^2`. So each entry is beta, over the interval that keeps that positive.
    #[inline(always)]
    fn update<R: Real>(&self, i: usize, x: &mut [R], updates: &mut Updates<R>) {
        let (size, eta, most) = (self.dim - 1, x[0].like(self.eta), largest_partial(self.dim));
        let mut memory = std::mem::take(&mut updates.memory);
        memory.resize(size * (size + 2), eta);
        let (row, rest) = memory.split_at_mut(size);
        let (axis, room) = rest.split_at_mut(size);
        let factor = self.factor(x, i, room);
        for (j, entry) in row.iter_mut().enumerate() {
            *entry = x[self.place(i, j + usize::from(j >= i))];
        }
        factor.solve_lower(row, 0);
        for j in i..size {
            axis.fill(eta.like(0.0));
            axis[j] = eta.like(1.0);
            factor.solve_lower(axis, j);
            let (variable, unit) = (self.place(i, j + 1), dot(axis, axis).sqrt().recip());
            let now = dot(axis, row) * unit;
            let reach = (now * now - dot(row, row) + 1.0).sqrt();
            let share = updates.update(variable, Beta { a: eta, b: eta }, now / reach * 0.5 + 0.5);
            let next = (share * 2.0 - 1.0).at_least(-most).at_most(most) * reach;
            // Rounding may leave no interval at all.
            let next = select(next.finite(), next, now);
            x[variable] = select(next.finite(), x[variable] - now * unit + next * unit, x[variable]);
            for (entry, &axis) in row.iter_mut().zip(&*axis) {
                *entry += axis * ((next - now) * unit);
            }
        }
        updates.memory = memory;
    }

    /// Inexact updates move on from the matrix itself, so they need it unrounded.
    fn objection(&self, update: Update) -> Option<String> {
        let cause = "with eta below 0.5, the matrix is often singular but for rounding, and only Gibbs with \
                     update = \"direct\" or \"rejection\" is supported";
        (!update.is_exact() && self.eta < 0.5).then(|| cause.into())
    }
}

impl Model for Lkj {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    fn space(&self) -> Space {
        Space::new([Support::Correlation(self.dim)])
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let (mut room, mut sum) = (vec![x[0]; self.dim * self.dim], x[0].like(0.0));
        let factor = self.factor(x, self.dim, &mut room);
        for i in 1..self.dim {
            sum += ln(factor.at(i, i));
        }
        sum * (2.0 * (self.eta - 1.0))
    }

    /// It is `2 (eta - 1) inv(R)`.
    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        let mut room = vec![x[0]; self.dim * (self.dim + 1)];
        let (column, room) = room.split_at_mut(self.dim);
        let factor = self.factor(x, self.dim, room);
        for i in 0..self.dim - 1 {
            column.fill(x[0].like(0.0));
            column[i] = x[0].like(2.0 * (self.eta - 1.0));
            factor.solve_lower(column, i);
            factor.solve_upper(column);
            slopes[self.place(i, i + 1)..][..self.dim - 1 - i].copy_from_slice(&column[i + 1..]);
        }
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        InLanes(self)
    }

    fn steps(&self) -> Result<Option<Steps>> {
        if let Some(objection) = self.objection(Update::Metropolis) {
            return Err(Error::setting("sampler.kind", objection));
        }
        let sd = |(i, _)| 0.7 * log_gamma_spread(self.eta + (self.dim - i - 2) as f64 / 2.0);
        Ok(Some(Steps::along_coordinates(entries(self.dim).map(sd))))
    }
}

/// The partial correlations of the C-vine, each given the rows above its own, are independent. Those of row `i`,
/// from 0, are beta on -1 to 1 with both shapes `eta - 1 + (dim - i) / 2`. Every marginal is that of the first row.
struct LkjPosterior {
    dim: usize,
    eta: f64,
    /// The distribution of the log odds of each row's betas.
    rows: Vec<Unimodal>,
}

impl LkjPosterior {
    /// Within this of -1 or 1, a partial correlation is mostly rounding.
    const EDGE: f64 = 1e-8;

    fn new(dim: usize, eta: f64) -> Option<Self> {
        let mut exact = Self { dim, eta, rows: Vec::new() };
        let rows = (0..dim - 1).map(|i| Unimodal::log_odds(exact.shape(i), exact.shape(i)));
        exact.rows = rows.collect::<Option<_>>()?;
        Some(exact)
    }

    fn shape(&self, row: usize) -> f64 {
        self.eta + (self.dim - row - 2) as f64 / 2.0
    }

    fn tails(&self, _: usize, x: f64) -> Tails {
        Tails::beta(self.shape(0), self.shape(0), (1.0 + x) / 2.0, (1.0 - x) / 2.0)
    }

    /// Changes each entry below row `k` by `change`, which is also given that entry's row and column in row `k`.
    fn below(&self, k: usize, x: &mut [f64], change: impl Fn(f64, f64, f64) -> f64) {
        let start = k * (2 * self.dim - k - 1) / 2;
        let (row, rest) = x[start..].split_at_mut(self.dim - 1 - k);
        rest.iter_mut().zip(entries(row.len())).for_each(|(x, (i, j))| *x = change(*x, row[i], row[j]));
    }

    /// By Yule's recursion, which takes out one variable at a time.
    fn to_partials(&self, x: &mut [f64]) {
        for k in 0..self.dim - 2 {
            self.below(k, x, |r, a, b| (r - a * b) / ((1.0 - a * a) * (1.0 - b * b)).sqrt());
        }
    }

    fn to_correlations(&self, x: &mut [f64]) {
        let most = largest_partial(self.dim);
        x.iter_mut().for_each(|x| *x = x.clamp(-most, most));
        for k in (0..self.dim - 2).rev() {
            self.below(k, x, |r, a, b| r * ((1.0 - a * a) * (1.0 - b * b)).sqrt() + a * b);
        }
    }
}

impl Posterior for LkjPosterior {
    fn names(&self) -> Vec<String> {
        entries(self.dim).map(|(i, j)| format!("R[{},{}]", i + 1, j + 1)).collect()
    }

    cdf_and_survival!(tails);

    /// `sinh(atanh(r))` is a scaled t, whose tails do not round.
    fn quantile(&self, _: usize, p: f64) -> f64 {
        let df = 2.0 * self.shape(0);
        tanh(root::quantile(|z| Tails::student(df, df.sqrt() * sinh(z)), p, 0.0, df.sqrt().recip()))
    }

    fn mean(&self, _: usize) -> Option<f64> {
        Some(0.0)
    }

    fn sd(&self, _: usize) -> Option<f64> {
        Some((2.0 * self.shape(0) + 1.0).sqrt().recip())
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        Some(f64::from(a == b))
    }

    fn uniforms(&self, x: &[f64], rng: &mut ChainRng, u: &mut [f64]) -> bool {
        u.copy_from_slice(x);
        self.to_partials(u);
        for (u, (i, _)) in u.iter_mut().zip(entries(self.dim)) {
            let (gap, noise) = ((1.0 - u.abs()).max(Self::EDGE), uniform(rng));
            let tail = self.rows[i].tails(log(gap / (2.0 - gap))).below;
            let tail = if gap > Self::EDGE { tail } else { tail * noise };
            *u = if *u < 0.0 { tail } else { 1.0 - tail };
        }
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let mut rng = Streams::from(rng);
        for (x, shape) in x.iter_mut().zip(entries(self.dim).map(|(i, _)| self.shape(i))) {
            *x = 2.0 * rng.beta(shape, shape).0 - 1.0;
        }
        self.to_correlations(x);
    }

    /// Doubles Fisher's z of each partial correlation, but not past 0.96, which could leave the matrix singular.
    fn overdisperse(&self, x: &mut [f64]) {
        self.to_partials(x);
        x.iter_mut().for_each(|r| *r = tanh((2.0 * atanh(r.abs())).min(2.0)).copysign(*r));
        self.to_correlations(x);
    }
}
