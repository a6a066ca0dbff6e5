//! What is sampled.

mod starts;

pub(crate) use starts::{Drawn, Init, Starts};
