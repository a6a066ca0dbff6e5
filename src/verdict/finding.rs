//! What a test reports when it rejects, and the critical values that tests share.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::numeric::normal;

/// The shares of `alpha`, which add up to one.
pub(super) mod share {
    pub const SCORES: f64 = 0.4;
    pub const PAIRS: f64 = 0.15;
    pub const MOMENTS: f64 = 0.1;
    pub const EXTREMES: f64 = 0.1;
    pub const REACH: f64 = 0.02;
    pub const COPIES: f64 = 0.02;
    pub const FROZEN: f64 = 0.01;
    pub const TRANSITIONS: f64 = 0.2;
}

/// The normal quantile for 90% power.
pub(crate) const POWER: f64 = 1.2816;

/// What a test is about. Findings are reported in this order, and one for each subject and variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Invalid,
    Copy,
    Frozen,
    Mean,
    Sd,
    Correlation(usize),
    Extreme,
    Conditional,
    Shape,
    Reach,
    Step,
    SharedNoise,
}

impl Subject {
    /// For a subject about a variable's distribution, how fine a feature it is.
    pub fn fineness(self) -> Option<u8> {
        match self {
            Self::Mean | Self::Sd => Some(0),
            Self::Conditional => Some(1),
            Self::Shape | Self::Reach => Some(2),
            _ => None,
        }
    }
}

pub(crate) struct Finding {
    pub subject: Subject,
    pub variable: usize,
    /// How far the statistic is beyond its critical value, as a ratio.
    pub excess: f64,
    /// Whether the early draws account for it; `None` if the test cannot tell.
    pub is_early: Option<bool>,
    pub text: String,
}

impl Finding {
    pub fn new(subject: Subject, variable: usize, excess: f64, text: String) -> Self {
        Self { subject, variable, excess, is_early: None, text }
    }
}

/// The two-sided critical value of a z-test.
pub(super) fn critical_z(level: f64) -> f64 {
    -normal::quantile(level / 2.0)
}

/// The two-sided critical value of a t-test over so many batches.
///
/// Batch means are not quite normal when each holds few effective draws, so the test gets a third of `level`.
pub(super) fn critical_t(level: f64, batches: usize) -> f64 {
    // The quantile loses accuracy at many degrees of freedom, where it has all but reached its limit.
    StudentsT::new(0.0, 1.0, batches.min(4096) as f64 - 1.0)
        .map_or(f64::INFINITY, |t| -t.inverse_cdf(level / 6.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_accurate_far_into_the_tail() {
        for (level, batches) in [(1e-3, 32), (1e-9, 32), (1e-6, 256), (1e-17, 64)] {
            let tail = StudentsT::new(0.0, 1.0, batches as f64 - 1.0).unwrap().sf(critical_t(level, batches));
            assert!((6.0 * tail / level - 1.0).abs() < 1e-3, "{level} with {batches} batches: {tail}");
        }
    }
}
