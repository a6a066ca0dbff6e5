//! The verdict as users see it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether draws come from the exact posterior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The answer.
    pub status: Status,
    /// Why it is not a pass, worst first.
    pub reasons: Vec<String>,
    /// The likely cause of anything but a pass.
    pub cause: Option<Cause>,
    /// The most often that correct, converged draws fail.
    pub alpha: f64,
    /// The error that a run must be able to detect in order to pass.
    pub tolerance: f64,
    /// The smallest errors that would have been detected nine times in ten, if the run can tell.
    pub detectable: Option<Detectable>,
    /// About how many times as many draws would settle an inconclusive run.
    pub more_draws: Option<f64>,
    /// Whether the dependence between the variables was tested.
    pub tested_dependence: bool,
    /// Whether the steps were tested against the declared sampler.
    pub tested_transitions: bool,
}

/// The three answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// No test rejects, and an error as large as the tolerance would have been detected.
    Pass,
    /// A test rejects.
    Fail,
    /// No test rejects, but there is too little evidence to pass.
    Inconclusive,
}

/// What most likely went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The sampler has the wrong target, or is not the declared one.
    WrongCode,
    /// The chains were kept before they reached the posterior.
    UnfinishedBurnIn,
    /// The chains are not independent.
    SharedSeeds,
    /// Chains stay in one place or one mode.
    StuckChains,
    /// No chain reached a tail or a minor mode.
    MissedRegion,
    /// There are too few effective draws.
    TooShort,
    /// Some of the model's variables are absent or rounded too far, or a claim about the sampler cannot be tested.
    Untested,
    /// What is given as chains looks like draws, and the other way round.
    SwappedAxes,
    /// The draws that were to be the yardstick have not converged.
    PoorReference,
}

/// The sizes of error that a run can detect, in its worst variable.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detectable {
    /// In a mean, in posterior sds.
    pub mean: f64,
    /// In an sd, as a fraction.
    pub sd: f64,
    /// In a correlation, if any was tested.
    pub correlation: Option<f64>,
    /// If not every pair of variables was tested, how far apart in their order the tested ones are at most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub neighbours: Option<usize>,
}

impl Detectable {
    /// The largest of the three.
    pub fn worst(&self) -> f64 {
        self.mean.max(self.sd).max(self.correlation.unwrap_or(0.0))
    }
}

impl Verdict {
    /// For use in a `#[test]`.
    ///
    /// # Panics
    /// With the reasons, unless the status is a pass.
    #[track_caller]
    pub fn assert_pass(&self) {
        assert!(self.status == Status::Pass, "{self}");
    }
}

crate::text::display_as_serialized!(Status);

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WrongCode => "wrong code",
            Self::UnfinishedBurnIn => "an unfinished burn-in",
            Self::SharedSeeds => "chains that share a seed",
            Self::StuckChains => "stuck chains",
            Self::MissedRegion => "a tail or a mode that no chain reached",
            Self::TooShort => "too short a run",
            Self::Untested => "something that could not be tested",
            Self::SwappedAxes => "swapped axes",
            Self::PoorReference => "a poor reference",
        })
    }
}

impl fmt::Display for Detectable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = |value: f64| crate::text::significant(value, 2);
        let (mean, sd) = (rounded(self.mean), rounded(100.0 * self.sd));
        match self.correlation.map(rounded) {
            Some(correlation) => {
                write!(f, "{mean} sd in a mean, {sd}% in an sd or {correlation} in a correlation")?;
                self.neighbours.map_or(Ok(()), |reach| write!(f, " of variables at most {reach} apart"))
            }
            None => write!(f, "{mean} sd in a mean or {sd}% in an sd"),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "verdict: {}", self.status)?;
        self.reasons.iter().try_for_each(|reason| write!(f, "\n- {reason}"))
    }
}
