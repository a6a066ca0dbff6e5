//! The three ways in which a config can give a covariance.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inputs, Matrix, checks};
use crate::error::{Error, Result, ensure};
use crate::numeric::linalg::{Cholesky, Sparse, sparse};
use crate::random::Dice;

/// One number for all variables, or one for each.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
pub(crate) enum PerVariable {
    All(f64),
    Each(Vec<f64>),
}

impl PerVariable {
    /// How many variables there are, if this says.
    pub fn len(&self) -> Option<usize> {
        match self {
            Self::All(_) => None,
            Self::Each(values) => Some(values.len()),
        }
    }

    pub fn expand(&self, key: &str, dim: usize) -> Result<Vec<f64>> {
        let len = self.len().unwrap_or(dim);
        ensure!(len == dim, key, "has {len} values, but the model has {dim} variables");
        Ok(match self {
            Self::All(value) => vec![*value; dim],
            Self::Each(values) => values.clone(),
        })
    }

    /// As [`PerVariable::expand`], for standard deviations.
    pub fn sds(&self, key: &str, dim: usize) -> Result<Vec<f64>> {
        let sds = self.expand(key, dim)?;
        for (i, sd) in sds.iter().enumerate() {
            ensure!(*sd > 0.0, format!("{key}.{i}"), "a standard deviation must be positive, not {sd}");
            checks::within(&format!("{}.{i}", key.trim_start_matches("model.")), *sd, 1e-100..=1e100)?;
        }
        Ok(sds)
    }
}

/// Which pairs of variables have the given correlation.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Structure {
    /// Every pair.
    #[default]
    Equal,
    /// Neighbours; variables k apart have its k-th power.
    Ar1,
}

/// Declares a model's settings: the keys of a covariance, then its own.
macro_rules! with_covariance {
    ($(#[$meta:meta])* struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            /// The number of variables: 2, unless a list or a matrix gives it.
            dim: Option<usize>,
            /// The standard deviations (default 1).
            sd: Option<$crate::model::covariance::PerVariable>,
            /// The correlation (default 0).
            correlation: Option<f64>,
            /// Which pairs have that correlation.
            structure: Option<$crate::model::covariance::Structure>,
            /// The covariance matrix, in place of sd and correlation.
            covariance: Option<$crate::model::Matrix>,
            /// The inverse of the covariance matrix, in place of sd and correlation.
            precision: Option<$crate::model::Matrix>,
            $($fields)*
        }

        impl $name {
            fn covariance_keys(&mut self) -> $crate::model::covariance::CovarianceKeys<'_> {
                let Self { dim, sd, correlation, structure, covariance, precision, .. } = self;
                $crate::model::covariance::CovarianceKeys { dim, sd, correlation, structure, covariance, precision }
            }
        }
    };
}
pub(crate) use with_covariance;

/// Random keys of a covariance, and the sds among them.
pub(super) fn random_covariance(dice: &mut Dice) -> (Value, Vec<f64>) {
    let (dim, unit, structure) = (dice.size(1, 40), dice.scale(1e-3, 1e3), dice.word::<Structure>());
    let sds = dice.list(dim, |dice| unit * dice.scale(0.3, 3.0));
    let sign = if structure == json!(Structure::Ar1) && dice.chance(0.3) { -1.0 } else { 1.0 };
    let correlation = sign * (1.0 - dice.scale(0.1, 1.0).powi(dice.size(1, 3) as i32));
    (json!({ "sd": sds, "structure": structure, "correlation": correlation }), sds)
}

/// The keys that give a covariance.
pub(crate) struct CovarianceKeys<'a> {
    pub dim: &'a mut Option<usize>,
    pub sd: &'a mut Option<PerVariable>,
    pub correlation: &'a mut Option<f64>,
    pub structure: &'a mut Option<Structure>,
    pub covariance: &'a Option<Matrix>,
    pub precision: &'a Option<Matrix>,
}

/// A covariance, as its positive definite inverse.
#[derive(Clone)]
pub(crate) struct Precision {
    pub matrix: Sparse,
    /// The standard deviations, if they were given.
    pub sds: Option<Vec<f64>>,
}

impl CovarianceKeys<'_> {
    /// Checks the keys and fills in their defaults. `implied` is the dimension that other keys give.
    pub fn resolve(self, implied: Option<usize>, inputs: &mut Inputs) -> Result<Precision> {
        if let Some(dim) = *self.dim {
            checks::variables("model.dim", dim)?;
        }
        let (key, given) = match (self.covariance, self.precision) {
            (None, None) => return self.structured(implied),
            (Some(matrix), _) => ("covariance", matrix),
            (None, Some(matrix)) => ("precision", matrix),
        };
        let others = [
            ("precision", key == "covariance" && self.precision.is_some()),
            ("sd", self.sd.is_some()),
            ("correlation", self.correlation.is_some()),
            ("structure", self.structure.is_some()),
        ];
        if let Some((other, _)) = others.iter().find(|(_, is_given)| *is_given) {
            let cause = format!("cannot be given together with `{key}`; keep one of them");
            return Err(Error::setting(format!("model.{other}"), cause));
        }

        let rows = inputs.matrix(key, given)?;
        let full_key = format!("model.{key}");
        checks::variables(&full_key, rows.len())?;
        let is_kept = |value: &&f64| key == "covariance" || **value != 0.0;
        check_memory(&full_key, rows.len(), rows.iter().flatten().filter(is_kept).count())?;
        let matrix = symmetric(&full_key, &rows)?;
        let size = rows.len();
        let dim = *self.dim.get_or_insert(size);
        ensure!(dim == size, "model.dim", "is {dim}, but `{key}` has {size} rows");
        let factor = Cholesky::new(&matrix).map_err(|row| {
            let cause = format!("the matrix is not positive definite, from row {} on", row + 1);
            Error::setting(format!("{full_key}.{row}"), cause)
        })?;
        if key == "precision" {
            return Ok(Precision { matrix, sds: None });
        }
        let inverse = factor.inverse();
        let sds = (0..size).map(|i| rows[i][i].sqrt()).collect();
        Ok(Precision { matrix: sparse(size, |i, j| inverse[(j, i)]), sds: Some(sds) })
    }

    /// The inverses are in closed form, so that their zeros are exact.
    fn structured(self, implied: Option<usize>) -> Result<Precision> {
        let sd = self.sd.get_or_insert(PerVariable::All(1.0));
        let dim = *self.dim.get_or_insert(sd.len().or(implied).unwrap_or(2));
        checks::variables(if sd.len().is_some() { "model.sd" } else { "model" }, dim)?;
        let sds = sd.sds("model.sd", dim)?;
        let rho = *self.correlation.get_or_insert(0.0);
        ensure!(rho.abs() < 1.0, "model.correlation", "must be strictly between -1 and 1, not {rho}");
        let structure = *self.structure.get_or_insert_default();

        let others = (dim - 1) as f64;
        let largest = 1.0 + others * rho;
        ensure!(
            largest > 0.0 || matches!(structure, Structure::Ar1),
            "model.correlation",
            "{dim} variables cannot all have a correlation of {rho}; it must be above {}",
            -1.0 / others
        );
        if matches!(structure, Structure::Equal) && rho != 0.0 {
            check_memory("model.dim", dim, dim * dim)?;
        }
        let unit = |i: usize, j: usize| match (structure, i.abs_diff(j)) {
            (Structure::Equal, 0) => (largest - rho) / ((1.0 - rho) * largest),
            (Structure::Equal, _) => -rho / ((1.0 - rho) * largest),
            (Structure::Ar1, 0) => {
                let neighbours = f64::from(i > 0) + f64::from(i + 1 < dim);
                1.0 + neighbours * rho * rho / ((1.0 - rho) * (1.0 + rho))
            }
            (Structure::Ar1, 1) => -rho / ((1.0 - rho) * (1.0 + rho)),
            (Structure::Ar1, _) => 0.0,
        };
        Ok(Precision { matrix: sparse(dim, |i, j| unit(i, j) / (sds[i] * sds[j])), sds: Some(sds) })
    }
}

/// Checks that a precision with so many non-zeros fits, with its factor and the sampler's formulas.
fn check_memory(key: &str, dim: usize, entries: usize) -> Result<()> {
    crate::system::memory::check((96 * entries + 4 * dim * dim) as f64)
        .map_err(|cause| Error::setting(key, format!("this matrix of {dim} variables {cause}")))
}

/// The matrix with these rows, if it is square and symmetric up to rounding in the last digits.
pub(super) fn symmetric(key: &str, rows: &[Vec<f64>]) -> Result<Sparse> {
    let size = rows.len();
    for (i, row) in rows.iter().enumerate() {
        let (number, len) = (i + 1, row.len());
        ensure!(
            len == size,
            format!("{key}.{i}"),
            "the matrix has {size} rows, but row {number} has {len} values"
        );
        for (j, &value) in row[..i].iter().enumerate() {
            let mirrored = rows[j][i];
            ensure!(
                (value - mirrored).abs() <= 1e-10 * row[i].abs().sqrt() * rows[j][j].abs().sqrt(),
                format!("{key}.{i}.{j}"),
                "the matrix is not symmetric: row {number}, column {0} is {value}, but row {0}, column {number} is {mirrored}",
                j + 1
            );
        }
    }
    Ok(sparse(size, |i, j| rows[i][j].midpoint(rows[j][i])))
}
