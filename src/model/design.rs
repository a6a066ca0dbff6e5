//! The keys that give a regression's data.

use super::checks::{LOCATIONS, SCALES};
use super::{Data, Inputs};
use crate::error::{Error, Result, ensure};
use crate::system::memory;

/// Declares a model's settings: the keys of a regression's data, then its own.
macro_rules! with_design {
    ($(#[$meta:meta])* struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            /// The table of observations.
            data: $crate::model::Data,
            /// The column to explain.
            response: String,
            /// The columns that explain it, in the order of their coefficients (default: all the others).
            predictors: Option<Vec<String>>,
            /// Whether the first coefficient is a constant term.
            #[serde(default = "crate::model::design::yes")]
            intercept: bool,
            $($fields)*
        }

        impl $name {
            fn design_keys(&mut self) -> $crate::model::design::DesignKeys<'_> {
                let Self { data, response, predictors, intercept, .. } = self;
                $crate::model::design::DesignKeys { data, response, predictors, intercept: *intercept }
            }
        }
    };
}
pub(super) use with_design;

pub(super) fn yes() -> bool {
    true
}

pub(super) struct DesignKeys<'a> {
    pub data: &'a Data,
    pub response: &'a String,
    pub predictors: &'a mut Option<Vec<String>>,
    pub intercept: bool,
}

/// A column for each coefficient, and then the response.
pub(super) struct Design {
    pub columns: Vec<Vec<f64>>,
    /// What a message calls each column.
    pub labels: Vec<String>,
}

impl DesignKeys<'_> {
    /// Reads the data and fills in the predictors. First, `check` is given the numbers of rows and coefficients.
    pub fn resolve(self, inputs: &mut Inputs, check: impl Fn(usize, usize) -> Result<()>) -> Result<Design> {
        let Self { data, response, predictors, intercept } = self;
        let y = inputs.columns("response", std::slice::from_ref(response), data)?.concat();
        // A name that no column has is matched without regard to letter case.
        let names = inputs.column_names(data)?;
        let is_response = |name: &String| {
            let spelt_as_is = names.contains(name) && names.contains(response);
            name == response || (!spelt_as_is && name.to_lowercase() == response.to_lowercase())
        };
        if predictors.is_none() {
            let numeric = inputs.numeric_column_names(data)?;
            let advice = "code it as numbers, or list the columns to use in `predictors`";
            for name in &names {
                ensure!(numeric.contains(name), "model.data", "column `{name}` holds text; {advice}");
            }
        }
        let others = || names.iter().filter(|name| !is_response(name)).cloned().collect();
        let predictors = &*predictors.get_or_insert_with(others);
        for (i, name) in predictors.iter().enumerate() {
            ensure!(
                !is_response(name),
                format!("model.predictors.{i}"),
                "the response cannot also be a predictor"
            );
        }
        let (n, p) = (y.len(), predictors.len() + usize::from(intercept));
        ensure!(p > 0, "model.predictors", "there are no coefficients: give a predictor or an intercept");
        check(n, p)?;
        memory::check(16.0 * n as f64 * (p + 1) as f64)
            .map_err(|cause| Error::setting("model.data", cause))?;

        let mut columns = Vec::from_iter(intercept.then(|| vec![1.0; n]));
        let mut labels = Vec::from_iter(intercept.then(|| "the intercept".to_owned()));
        columns.extend(inputs.columns("predictors", predictors, data)?);
        columns.push(y);
        labels.extend(predictors.iter().chain([response]).map(|name| format!("`{name}`")));
        for (label, column) in labels.iter().zip(&columns) {
            let in_range = column.iter().all(|x| LOCATIONS.contains(x))
                && (column.iter().any(|x| SCALES.contains(&x.abs())) || column.iter().all(|x| *x == 0.0));
            ensure!(
                in_range,
                "model.data",
                "rescale {label}: its largest value must be from 1e-50 to 1e50 in size"
            );
        }
        Ok(Design { columns, labels })
    }
}
