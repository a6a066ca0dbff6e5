//! The random choices behind a random config.

use rand::RngExt;
use schemars::JsonSchema;
use serde_json::Value;

use super::{ChainRng, Purpose, normal, stream, uniform};

/// A seeded source of sizes, scales and options.
pub(crate) struct Dice(pub ChainRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(stream(seed, 0, Purpose::Config))
    }

    /// Whether an event of this probability happens.
    pub fn chance(&mut self, probability: f64) -> bool {
        uniform(&mut self.0) < probability
    }

    pub fn normal(&mut self) -> f64 {
        normal(&mut self.0)
    }

    /// A positive number whose log is uniform.
    pub fn scale(&mut self, low: f64, high: f64) -> f64 {
        low * libm::pow(high / low, uniform(&mut self.0))
    }

    /// A whole number, ends included, that is small more often than large.
    pub fn size(&mut self, low: usize, high: usize) -> usize {
        (self.scale(low as f64, high as f64 + 1.0) as usize).min(high)
    }

    /// Zero half the time, and otherwise up to a thousand `unit`s from it.
    pub fn offset(&mut self, unit: f64) -> f64 {
        if self.chance(0.5) { 0.0 } else { unit * self.scale(0.1, 1e3).copysign(self.normal()) }
    }

    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())].clone()
    }

    /// One of the words that a config may give for `T`, an enum whose variants are documented.
    pub fn word<T: JsonSchema>(&mut self) -> Value {
        let schema = schemars::schema_for!(T);
        let variants = schema.get("oneOf").and_then(Value::as_array).expect("an enum of documented words");
        self.one_of(variants)["const"].clone()
    }

    /// `count` values, each made by `make`.
    pub fn list<T>(&mut self, count: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count).map(|_| make(self)).collect()
    }
}
