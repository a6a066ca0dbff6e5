//! One look at the replicates so far, and the verdict that follows from it.

use crate::draws::Draws;
use crate::record::{Band, Effect};
use crate::text::{count, significant};
use crate::verdict::{
    Cause, Detectable, Finding, Status, Subject, Verdict, VerdictSettings, pair_reach, spell_out,
};

/// The replicates of the whole sweep, or of one update alone.
#[derive(Clone)]
pub(super) struct Part {
    pub update: Option<String>,
    pub draws: Draws,
}

impl Part {
    /// What made its moves, as the subject of a sentence.
    pub fn actor(&self) -> String {
        match &self.update {
            Some(name) if self.draws.names().iter().any(|variable| is_of(variable, name)) => {
                format!("the update of `{name}`")
            }
            Some(name) => format!("the update `{name}`"),
            None => "the sampler".into(),
        }
    }

    /// A variable, as the object of that sentence.
    pub fn object(&self, variable: usize) -> String {
        let name = &self.draws.names()[variable];
        if self.update.as_ref() == Some(name) { "it".into() } else { format!("`{name}`") }
    }

    /// Whether a variable's starts tie so often that only its mean is held to the tolerance.
    pub fn is_discrete(&self, variable: usize) -> bool {
        let mut starts =
            Vec::from_iter((0..self.draws.chains().min(256)).map(|k| self.draws.chain(variable, k)[0]));
        let all = starts.len();
        starts.sort_unstable_by(f64::total_cmp);
        starts.dedup();
        4 * starts.len() < 3 * all
    }
}

/// Whether a variable has this name, or is an element of an array that has.
fn is_of(variable: &str, name: &str) -> bool {
    variable.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}

/// What the tests found.
#[derive(Default)]
pub(super) struct Look {
    pub findings: Vec<Finding>,
    /// Whether the whole sweep is rejected, and none of its named updates is.
    pub lacks_culprit: bool,
    /// What is suspect, but not yet proved wrong.
    pub doubts: Vec<Finding>,
    /// What keeps back a pass however many replicates there are.
    pub obstacles: Vec<(Cause, String)>,
    /// The largest error that could hide in a mean, an sd and a correlation, and in which variables.
    hidden: [Option<(f64, String)>; 3],
    pub effects: Vec<Effect>,
    pub band: Vec<Band>,
    pub notes: Vec<String>,
}

/// What an error is in.
#[derive(Clone, Copy)]
pub(super) enum Feature {
    Mean,
    Sd,
    Correlation,
}

impl Look {
    /// Notes that an error of this size would have been detected, but no smaller one.
    pub fn could_hide(&mut self, feature: Feature, size: f64, place: impl FnOnce() -> String) {
        let (worst, size) =
            (&mut self.hidden[feature as usize], if size.is_nan() { f64::INFINITY } else { size });
        if worst.as_ref().is_none_or(|(worst, _)| size > *worst) {
            *worst = Some((size, place()));
        }
    }

    fn detectable(&self, variables: usize) -> Option<Detectable> {
        let [mean, sd, correlation] =
            self.hidden.each_ref().map(|worst| worst.as_ref().map(|(size, _)| *size));
        let neighbours = pair_reach(variables);
        Some(Detectable { mean: mean?, sd: sd.or(mean)?, correlation, neighbours })
            .filter(|it| it.worst() < 1.0)
    }

    /// The verdict on so many replicates of so many variables. It takes the findings and doubts.
    pub fn conclude(&mut self, settings: VerdictSettings, replicates: usize, variables: usize) -> Verdict {
        let (detectable, tolerance) = (self.detectable(variables), settings.tolerance);
        let (findings, doubts) = (std::mem::take(&mut self.findings), std::mem::take(&mut self.doubts));
        let weakest = self.hidden.iter().flatten().max_by(|a, b| a.0.total_cmp(&b.0));
        let mut more_draws = None;
        let (status, cause, reasons) = if !findings.is_empty() {
            let are_copies = findings.iter().any(|finding| finding.subject == Subject::Copy);
            (
                Status::Fail,
                Some(if are_copies { Cause::SharedSeeds } else { Cause::WrongCode }),
                spell_out(findings),
            )
        } else if let Some((cause, _)) = self.obstacles.first() {
            let facts = self.obstacles.iter().map(|(_, fact)| fact.clone());
            (Status::Inconclusive, Some(*cause), facts.chain(spell_out(doubts)).take(6).collect())
        } else if !doubts.is_empty() {
            let advice = "a right sampler does so only if rare, long moves go the other way; more replicates would tell";
            (Status::Inconclusive, Some(Cause::TooShort), [spell_out(doubts), vec![advice.into()]].concat())
        } else if detectable.is_some_and(|detectable| detectable.worst() <= tolerance) {
            (Status::Pass, None, Vec::new())
        } else {
            let mut facts = vec![match detectable {
                Some(detectable) => detectable.beside(tolerance),
                None => format!("{} replicates rule out only the grossest errors", count(replicates as f64)),
            }];
            if let Some((detectable, (worst, place))) = detectable.zip(weakest) {
                let factor = 1.2 * (worst / tolerance).powi(2);
                facts.push(format!(
                    "the weakest test is of {place}; about {} times as many replicates ({}) would settle it; {}",
                    significant(factor, 2),
                    count((factor * replicates as f64).ceil()),
                    detectable.as_it_is()
                ));
                more_draws = Some(factor);
            } else {
                facts.extend(weakest.map(|(_, place)| format!("the weakest test is of {place}")));
            }
            (Status::Inconclusive, Some(Cause::TooShort), facts)
        };
        let verdict = Verdict {
            status,
            reasons,
            cause,
            alpha: settings.alpha,
            tolerance,
            detectable,
            more_draws,
            tested_dependence: variables > 1,
            tested_transitions: false,
        };
        verdict.naming_its_cause()
    }
}

/// The first few of some names, for a sentence.
pub(super) fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    let rest = if names.len() > 3 {
        format!(" and {} more", count(names.len() as f64 - 3.0))
    } else {
        String::new()
    };
    (!names.is_empty()).then(|| names[..names.len().min(3)].join(", ") + &rest)
}
