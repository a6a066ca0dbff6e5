//! Checks that several models make on their settings. Keys are given without `model.`.

use std::ops::RangeInclusive;

use crate::error::{Error, Result, ensure};
use crate::target::MAX_VARIABLES;

/// The scales and data that a model takes: their squares, and products of those, must not overflow.
pub(super) const SCALES: RangeInclusive<f64> = 1e-50..=1e50;
pub(super) const LOCATIONS: RangeInclusive<f64> = -1e50..=1e50;

/// Checks a positive setting; `why` says what zero or less would mean.
pub(super) fn positive(key: &str, value: f64, range: RangeInclusive<f64>, why: &str) -> Result<()> {
    ensure!(value > 0.0, format!("model.{key}"), "must be positive, not {value}: {why}");
    within(key, value, range)
}

/// Checks the positive parameters of priors.
pub(super) fn priors(parameters: &[(&str, f64)]) -> Result<()> {
    parameters
        .iter()
        .try_for_each(|&(key, value)| positive(key, value, SCALES, "the prior would be improper"))
}

/// Checks a setting against its limits.
pub(super) fn within(key: &str, value: f64, range: RangeInclusive<f64>) -> Result<()> {
    let (low, high) = (range.start(), range.end());
    ensure!(
        range.contains(&value),
        format!("model.{key}"),
        "must be from {low:e} to {high:e}, not {value:e}"
    );
    Ok(())
}

/// Checks that an sd is not lost in the rounding of its mean.
pub(super) fn resolved(key: &str, sd: f64, mean: f64) -> Result<()> {
    let cause = format!("64-bit numbers cannot resolve an sd of {sd:e} beside {mean:e}");
    ensure!(sd > 1e-13 * mean.abs(), format!("model.{key}"), "{cause}");
    Ok(())
}

/// Checks the number of a model's variables. This key is a whole one.
pub(super) fn variables(key: &str, count: usize) -> Result<()> {
    let cause = format!("a model has from 1 to {MAX_VARIABLES} variables, not {count}");
    ensure!((1..=MAX_VARIABLES).contains(&count), key, "{cause}");
    Ok(())
}

/// Checks a `dim` that counts the variables.
pub(super) fn dim(dim: usize, least: usize) -> Result<()> {
    ensure!(dim >= least, "model.dim", "must be at least {least}, not {dim}");
    variables("model.dim", dim)
}

/// Checks every item of a list. A message counts from 1, since the list may be a file.
pub(super) fn each(key: &str, values: &[f64], check: impl Fn(&str, f64) -> Result<()>) -> Result<()> {
    values.iter().enumerate().try_for_each(|(i, &value)| {
        check(&format!("{key}.{i}"), value).map_err(|error| match error {
            Error::Setting { key: place, cause } => {
                Error::setting(place, format!("item {} of {key} {cause}", i + 1))
            }
            other => other,
        })
    })
}

/// Checks that every item of a list is [`positive`], and one of the [`SCALES`].
pub(super) fn scales(key: &str, values: &[f64], why: &str) -> Result<()> {
    each(key, values, |key, value| positive(key, value, SCALES, why))
}

/// Checks that two lists have one item for each group, and that there are not too many groups.
pub(super) fn groups(first: (&str, &[f64]), second: (&str, &[f64])) -> Result<()> {
    let ((key, count), (other_key, other)) = ((first.0, first.1.len()), (second.0, second.1.len()));
    ensure!(count == other, format!("model.{other_key}"), "has length {other}, but {key} has length {count}");
    variables(&format!("model.{key}"), count + 2)
}

/// The error for a posterior that could not be integrated.
pub(super) fn no_convergence() -> Error {
    let advice = "check that the priors suit the scale of the data";
    Error::setting("model", format!("the integral for the exact posterior did not converge; {advice}"))
}
