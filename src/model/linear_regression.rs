//! `linear-regression`: normal errors, with the prior `1 / sigma2`.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use serde_json::{Value, json};

use super::design::{Design, with_design};
use super::{Inputs, ModelSettings, cdf_and_survival, checks};
use crate::conditional::{Gamma, InLanes, Normal, Sweep, Updates, log_gamma_spread};
use crate::draws::indexed_names;
use crate::error::{Error, Result, ensure};
use crate::lanes::{Real, ln};
use crate::numeric::linalg::{add_scaled, dot, dot_about};
use crate::numeric::normal;
use crate::numeric::tails::Tails;
use crate::random::{ChainRng, Dice, Streams};
use crate::system::workers::vectorized;
use crate::target::{Model, Posterior, Space, Steps, Support, Target, uniforms_of_one};

with_design! {
    /// A linear regression with normal errors and the prior 1/sigma2.
    struct LinearRegressionSettings {}
}

impl ModelSettings for LinearRegressionSettings {
    fn build(&mut self, inputs: &mut Inputs) -> Result<Arc<dyn Target>> {
        let Design { columns, labels } = self.design_keys().resolve(inputs, |n, p| {
            checks::variables("model.predictors", p + 1)?;
            ensure!(
                n > p,
                "model.data",
                "the posterior is improper: {p} coefficients need more than {p} rows, and there are {n}"
            );
            Ok(())
        })?;
        let exact = RegressionPosterior::new(&columns, &labels)?;
        Ok(LinearRegression::new(columns, exact).into_target())
    }

    fn random(dice: &mut Dice) -> Value {
        let predictors = dice.size(1, 6);
        let (rows, noise) = (predictors + 1 + dice.size(1, 200), dice.scale(1e-3, 1e3));
        let (mut y, common) = (dice.list(rows, |dice| noise * dice.normal()), dice.list(rows, Dice::normal));
        let mut data = json!({});
        for j in 1..=predictors {
            let (unit, overlap, effect) =
                (dice.scale(1e-3, 1e3), dice.scale(0.1, 5.0), noise * dice.normal());
            let (offset, x) = (
                dice.offset(unit),
                common.iter().map(|common| overlap * common + dice.normal()).collect::<Vec<_>>(),
            );
            add_scaled(&mut y, effect, &x);
            data[format!("x{j}")] = x.iter().map(|x| offset + unit * x).collect();
        }
        data["y"] = y.into();
        json!({ "data": data, "response": "y", "intercept": dice.chance(0.9) })
    }
}

impl Model for LinearRegression {
    fn posterior(&self) -> &dyn Posterior {
        &self.exact
    }

    fn space(&self) -> Space {
        Space::new([vec![Support::Real; self.fit.len()], vec![Support::Positive]].concat())
    }

    #[inline(always)]
    fn log_density<R: Real>(&self, x: &[R]) -> R {
        let sigma2 = x[self.fit.len()];
        ln(sigma2) * -(self.rows / 2.0 + 1.0) - self.sum_of_squares(x) / (sigma2 * 2.0)
    }

    #[inline(always)]
    fn gradient<R: Real>(&self, x: &[R], slopes: &mut [R]) {
        let (p, mut squares) = (self.fit.len(), x[0].like(self.residual));
        let precision = x[p].recip();
        slopes.fill(x[0].like(0.0));
        for axis in &self.axes {
            let score = axis.score(x, &self.fit);
            add_scaled(&mut slopes[axis.first..], -score * precision, &axis.gauge);
            squares += score.square();
        }
        slopes[p] = (squares * precision * 0.5 - (self.rows / 2.0 + 1.0)) * precision;
    }

    fn conditionals(self: Arc<Self>) -> InLanes {
        // By default the coefficients are one block, and sigma2 the other.
        let blocks = vec![Some(self.axes.clone()), None];
        InLanes(Arc::new(RegressionBlocks { model: self, blocks }))
    }

    /// Along the axes, and in log sigma2.
    fn steps(&self) -> Result<Option<Steps>> {
        let (p, sigma) = (self.fit.len(), (self.residual / (self.rows - self.fit.len() as f64)).sqrt());
        let along = |axis: &Direction| axis.along.iter().map(|x| sigma * x).enumerate().collect();
        let sds = self.columns.iter().map(|column| sigma / dot(column, column).sqrt());
        let mut steps = Steps::along_coordinates(sds.chain([log_gamma_spread(self.rows / 2.0)]));
        steps.directions.splice(..p, self.axes.iter().map(along));
        Ok(Some(steps))
    }
}

/// A way to move the coefficients, scaled so that it moves the fitted values by a distance of 1.
#[derive(Clone)]
struct Direction {
    /// The coefficient that it is counted under.
    variable: usize,
    /// The change in the first coefficients; the rest stay.
    along: Vec<f64>,
    /// Measures how far the coefficients are from the fit in this direction, by those from `first` on.
    gauge: Vec<f64>,
    first: usize,
}

impl Direction {
    #[inline(always)]
    fn score<R: Real>(&self, x: &[R], fit: &[f64]) -> R {
        dot_about(&self.gauge, &x[self.first..], &fit[self.first..])
    }
}

/// Makes `columns` orthonormal by modified Gram-Schmidt, and returns the columns of the triangle
/// `R` that restores them, each down to its diagonal.
fn orthonormalize(columns: &mut [Vec<f64>]) -> Vec<Vec<f64>> {
    let count = columns.len();
    let reduce = |j: usize| {
        let (done, rest) = columns.split_at_mut(j);
        let column = &mut rest[0];
        let remove = |unit: &Vec<f64>| {
            let share = dot(unit, column);
            add_scaled(column, -share, unit);
            share
        };
        let mut shares: Vec<f64> = done.iter().map(remove).collect();
        shares.push(dot(column, column).sqrt());
        column.iter_mut().for_each(|x| *x /= shares[j]);
        shares
    };
    (0..count).map(reduce).collect()
}

/// Directions that span a block, along which its conditional has independent parts. `columns` are
/// those of `R`; `X'X` is never formed, since that would square the condition number.
fn directions(columns: &[Vec<f64>], block: &[usize]) -> Vec<Direction> {
    let reach = |block: &[usize]| block.iter().max().map_or(0, |last| last + 1);
    let rows = reach(block);
    let padded = |&j: &usize| [&columns[j][..], &vec![0.0; rows - j - 1]].concat();
    let mut images: Vec<Vec<f64>> = block.iter().map(padded).collect();
    let triangle = orthonormalize(&mut images);
    let mut found: Vec<Direction> = Vec::with_capacity(block.len());
    for ((&variable, shares), image) in block.iter().zip(triangle).zip(images) {
        let (mut along, length) = (vec![0.0; reach(&block[..=found.len()])], shares[found.len()]);
        along[variable] = 1.0 / length;
        for (earlier, share) in found.iter().zip(shares) {
            add_scaled(&mut along, -share / length, &earlier.along);
        }
        let gauge = columns.iter().map(|column| column.iter().zip(&image).map(|(a, b)| a * b).sum());
        let gauge: Vec<f64> = gauge.skip_while(|weight| *weight == 0.0).collect();
        found.push(Direction { variable, along, first: columns.len() - gauge.len(), gauge });
    }
    found
}

/// To the samplers, the sum of squares is `residual + |R (beta - fit)|^2`. They do not use `exact`.
struct LinearRegression {
    exact: RegressionPosterior,
    rows: f64,
    fit: Vec<f64>,
    residual: f64,
    /// The columns of `R`.
    columns: Vec<Vec<f64>>,
    /// Directions for all the coefficients together.
    axes: Vec<Direction>,
}

impl LinearRegression {
    /// From the columns of the design, then the response.
    fn new(mut data: Vec<Vec<f64>>, exact: RegressionPosterior) -> Self {
        let (mut columns, p) = (orthonormalize(&mut data), data.len() - 1);
        let response = columns.remove(p);
        let axes = directions(&columns, &Vec::from_iter(0..p));
        let mut fit = response[..p].to_vec();
        for (j, column) in columns.iter().enumerate().rev() {
            let coefficient = fit[j] / column[j];
            add_scaled(&mut fit[..j], -coefficient, column);
            fit[j] = coefficient;
        }
        Self { exact, rows: data[0].len() as f64, fit, residual: response[p] * response[p], columns, axes }
    }

    #[inline(always)]
    fn sum_of_squares<R: Real>(&self, x: &[R]) -> R {
        let mut sum = x[0].like(self.residual);
        for axis in &self.axes {
            sum += axis.score(x, &self.fit).square();
        }
        sum
    }
}

struct RegressionBlocks {
    model: Arc<LinearRegression>,
    /// Each block's directions, or `None` for sigma2.
    blocks: Vec<Option<Vec<Direction>>>,
}

impl Sweep for RegressionBlocks {
    fn blocks(&self) -> usize {
        self.blocks.len()
    }

    #[inline(always)]
    fn update<R: Real>(&self, block: usize, x: &mut [R], updates: &mut Updates<R>) {
        let (model, p) = (&*self.model, self.model.fit.len());
        let Some(directions) = &self.blocks[block] else {
            let precision = Gamma { shape: x[p].like(model.rows / 2.0), rate: model.sum_of_squares(x) * 0.5 };
            x[p] = updates.update(p, precision, x[p].recip()).recip();
            return;
        };
        let conditional = Normal { mean: x[p].like(0.0), sd: x[p].sqrt() };
        // A direct draw of every coefficient forgets where they were, and so need not measure that.
        let is_afresh = updates.is_direct() && directions.len() == p;
        for (x, &fit) in x.iter_mut().zip(&model.fit).filter(|_| is_afresh) {
            *x = x.like(fit);
        }
        for direction in directions {
            let score = if is_afresh { conditional.mean } else { direction.score(x, &model.fit) };
            let change = updates.update(direction.variable, conditional.clone(), score) - score;
            add_scaled(x, change, &direction.along);
        }
    }

    fn in_blocks(&self, blocks: &[Vec<usize>]) -> Result<Option<InLanes>> {
        let (model, p) = (Arc::clone(&self.model), self.model.fit.len());
        let blocks = blocks.iter().enumerate().map(|(b, block)| {
            let (alone, key) = (*block == [p], format!("sampler.blocks.{b}"));
            ensure!(
                alone || !block.contains(&p),
                key,
                "sigma2, variable {}, is supported only in a block of its own",
                p + 1
            );
            Ok((!alone).then(|| directions(&model.columns, block)))
        });
        Ok(Some(InLanes(Arc::new(Self { blocks: blocks.collect::<Result<_>>()?, model }))))
    }

    /// The coefficients' conditional mean does not depend on sigma2, and the expected next sigma2
    /// is `(RSS + p sigma2) / (n - 2)`. It has a variance from 5 degrees of freedom.
    fn geometric_decay(&self, blocks: &[usize]) -> Option<Vec<Option<f64>>> {
        let (rows, p) = (self.model.rows, self.model.fit.len());
        // A symmetric sweep that begins with sigma2 draws it twice.
        let once = blocks.iter().filter(|&&block| self.blocks[block].is_none()).count() == 1;
        (once && self.blocks.len() == 2 && rows > p as f64 + 4.0)
            .then(|| [vec![Some(0.0); p], vec![Some(p as f64 / (rows - 2.0))]].concat())
    }
}

/// The exact posterior: sigma2 is inverse-gamma, and given it beta is normal about the
/// least-squares estimate (Gelman et al. 2013, section 14.2).
struct RegressionPosterior {
    estimate: DVector<f64>,
    /// `R'` and `inv(R)'`, where `X = Q R`.
    lower: DMatrix<f64>,
    inverse: DMatrix<f64>,
    /// The residual sum of squares, and its degrees of freedom.
    rss: f64,
    freedom: f64,
}

impl RegressionPosterior {
    /// By Householder QR of the design with the response beside it.
    fn new(columns: &[Vec<f64>], labels: &[String]) -> Result<Self> {
        let (n, p) = (columns[0].len(), columns.len() - 1);
        let r = DMatrix::from_fn(n, p + 1, |i, j| columns[j][i]).qr().unpack_r();
        let norms: Vec<f64> = r.column_iter().map(|column| column.norm()).collect();
        let regress = |j: usize| {
            let shares = r.view((0, 0), (j, j)).solve_upper_triangular_unchecked(&r.column(j).rows(0, j));
            // What rounding could leave of a column that the earlier ones explain exactly.
            let sizes: Vec<f64> = shares.iter().zip(&norms).map(|(share, norm)| share.abs() * norm).collect();
            let noise = n.max(1000) as f64 * f64::EPSILON * (norms[j] + sizes.iter().sum::<f64>());
            if r[(j, j)].abs() > noise {
                return Ok(shares);
            }
            let others: Vec<&str> =
                (0..j).filter(|&i| sizes[i] > 1e-7 * norms[j]).map(|i| &*labels[i]).collect();
            let fault =
                if j < p { "the design is rank-deficient" } else { "the fit is exact, with no residual" };
            let how = if others.is_empty() {
                "all zero".into()
            } else {
                format!("a linear function of {}", others.join(", "))
            };
            let cause = format!("{fault}, so the posterior is improper: {} is {how}", labels[j]);
            Err(Error::setting("model.data", cause))
        };
        let mut inverse = DMatrix::zeros(p, p);
        for j in 0..p {
            inverse.view_mut((j, 0), (1, j)).tr_copy_from(&(regress(j)? / -r[(j, j)]));
            inverse[(j, j)] = 1.0 / r[(j, j)];
        }
        let (lower, rss) = (r.view((0, 0), (p, p)).transpose(), r[(p, p)] * r[(p, p)]);
        Ok(Self { estimate: regress(p)?, lower, inverse, rss, freedom: (n - p) as f64 })
    }

    fn tails(&self, variable: usize, x: f64) -> Tails {
        match self.estimate.get(variable) {
            Some(estimate) => {
                let standard_error = self.inverse.column(variable).norm() * (self.rss / self.freedom).sqrt();
                Tails::student(self.freedom, (x - estimate) / standard_error)
            }
            None => {
                let [shape, point] = self.as_gamma(x);
                Tails::gamma(shape, point).mirrored()
            }
        }
    }

    /// The shape of the gamma variable that falls as sigma2 rises, and its value at this sigma2.
    fn as_gamma(&self, sigma2: f64) -> [f64; 2] {
        [self.freedom / 2.0, if sigma2 > 0.0 { self.rss / 2.0 / sigma2 } else { f64::INFINITY }]
    }
}

impl Posterior for RegressionPosterior {
    fn names(&self) -> Vec<String> {
        [indexed_names("beta", self.estimate.len()), vec!["sigma2".into()]].concat()
    }

    cdf_and_survival!(tails);

    fn mean(&self, variable: usize) -> Option<f64> {
        match self.estimate.get(variable) {
            Some(estimate) => (self.freedom > 1.0).then_some(*estimate),
            None => (self.freedom > 2.0).then(|| self.rss / (self.freedom - 2.0)),
        }
    }

    fn sd(&self, variable: usize) -> Option<f64> {
        let sigma2 = self.mean(self.estimate.len())?;
        if variable < self.estimate.len() {
            return Some(self.inverse.column(variable).norm() * sigma2.sqrt());
        }
        (self.freedom > 4.0).then(|| sigma2 * (2.0 / (self.freedom - 4.0)).sqrt())
    }

    fn correlation(&self, a: usize, b: usize) -> Option<f64> {
        self.sd(a).and(self.sd(b))?;
        if a == b || a.max(b) == self.estimate.len() {
            return Some(f64::from(a == b));
        }
        Some(self.inverse.column(a).normalize().dot(&self.inverse.column(b).normalize()))
    }

    uniforms_of_one!();

    fn uniforms_of_many(&self, values: &mut [f64], count: usize, _: &mut ChainRng) -> bool {
        let p = self.estimate.len();
        let (betas, variances) = values.split_at_mut(p * count);
        let mut errors = Vec::with_capacity(betas.len());
        for (draws, estimate) in betas.chunks_exact(count).zip(&self.estimate) {
            errors.extend(draws.iter().map(|x| x - estimate));
        }
        let scales = Vec::from_iter(variances.iter().map(|variance| variance.sqrt().recip()));
        vectorized!(for (scores, row) in
            betas.chunks_exact_mut(count).zip(self.lower.as_slice().chunks_exact(p))
        {
            scores.fill(0.0);
            for (errors, &weight) in errors.chunks_exact(count).zip(row).filter(|(_, weight)| **weight != 0.0)
            {
                add_scaled(scores, weight, errors);
            }
            scores.iter_mut().zip(&scales).for_each(|(score, scale)| *score *= scale);
        });
        normal::cdf_in_place(betas);
        let precisions = Vec::from_iter(variances.iter().map(|&variance| self.as_gamma(variance)));
        variances.iter_mut().zip(Tails::gammas(&precisions)).for_each(|(u, tails)| *u = tails.above);
        true
    }

    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        let p = self.estimate.len();
        let mut rng = Streams::from(rng);
        let sigma2 = self.rss / (2.0 * rng.gamma(self.freedom / 2.0));
        x.fill_with(|| sigma2.sqrt() * rng.normal());
        // Each coefficient needs only its own noise and that after it.
        for (i, row) in self.inverse.as_slice().chunks_exact(p).enumerate() {
            x[i] = self.estimate[i] + dot(&row[i..], &x[i..p]);
        }
        x[p] = sigma2;
    }

    fn overdisperse(&self, x: &mut [f64]) {
        x.iter_mut().zip(&self.estimate).for_each(|(x, estimate)| *x += *x - estimate);
        x[self.estimate.len()] *= x[self.estimate.len()] * self.freedom / self.rss;
    }
}
