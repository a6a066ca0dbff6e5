//! What is looked for before any test: NaN, replicates that repeat, and variables that never move.

use std::collections::HashMap;

use super::look::{Part, some_of};
use super::scores::step;
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::random::mix;
use crate::text::count;
use crate::verdict::{Cause, Finding, Subject};

/// Faults that leave nothing to test.
///
/// # Errors
/// If the draws are not plain replicates, or a start is NaN.
pub(super) fn faults(parts: &[Part]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for part in parts {
        let (draws, names) = (&part.draws, parts[0].draws.names());
        let refuse = |cause: String| Err(Error::Input(cause));
        if draws.names() != names {
            let [found, expected] = [draws.names(), names].map(|names| some_of(names).unwrap_or_default());
            return refuse(format!(
                "{} has the variables {found}, but the first replicates have {expected}",
                part.actor()
            ));
        }
        if draws.draws() < 2 {
            return refuse(
                "each replicate is a chain of the true values and at least one draw, but these have one row"
                    .into(),
            );
        }
        if draws.weights().is_some() || draws.ensemble() > 1 {
            return refuse(
                "replicates must be independent and unweighted, so they cannot have weights or ensembles"
                    .into(),
            );
        }
        for (i, name) in names.iter().enumerate() {
            let chains = || (1..).zip(draws.variable(i).chunks_exact(draws.draws()));
            if let Some((k, _)) = chains().find(|(_, x): &(usize, _)| x[0].is_nan()) {
                return refuse(format!(
                    "the true value of `{name}` in replicate {k} is NaN or missing; check the prior"
                ));
            }
            let mut spoilt = chains().filter(|(_, x)| x.iter().any(|value| value.is_nan()));
            if let Some((k, _)) = spoilt.next() {
                let [some, all] = [1 + spoilt.count(), draws.chains()].map(|number| count(number as f64));
                let text = format!(
                    "{} makes {} NaN in {some} of {all} replicates, first in number {k}",
                    part.actor(),
                    part.object(i)
                );
                findings.push(Finding::new(Subject::Invalid, i, 1.0, text));
            }
        }
        findings.extend(copies(draws));
    }
    Ok(findings)
}

/// Replicates that share a seed have one start and one path. Discrete or rounded ones may share a start, but
/// then their paths part.
fn copies(draws: &Draws) -> Option<Finding> {
    let (mut paths, mut repeats, mut copies) = (HashMap::new(), 0, 0);
    for k in 0..draws.chains() {
        let chains = || (0..draws.names().len()).map(|i| draws.chain(i, k));
        if chains().any(|x| x[0] as f32 as f64 != x[0] && x[0] != x[x.len() - 1]) {
            let add = |hash: u64, value: &f64| mix(hash ^ value.to_bits());
            let (start, path) = (chains().map(|x| &x[0]).fold(0, add), chains().flatten().fold(0, add));
            if let Some(earlier) = paths.insert(start, path) {
                (repeats, copies) = (repeats + 1, copies + usize::from(earlier == path));
            }
        }
    }
    (copies >= 24 && copies == repeats).then(|| {
        let [some, all] = [copies, draws.chains()].map(|number| count(number as f64));
        Finding::new(
            Subject::Copy,
            0,
            1.0,
            format!("{some} of {all} replicates repeat an earlier one; seed each from its own seed"),
        )
    })
}

/// The share of replicates in which a variable ever leaves its value at row `from`.
pub(super) fn share_moved(draws: &Draws, variable: usize, from: usize) -> f64 {
    let moves = |x: &&[f64]| x[from..].iter().any(|later| step(x[from], *later) != 0.0);
    draws.variable(variable).chunks_exact(draws.draws()).filter(moves).count() as f64 / draws.chains() as f64
}

/// What never moves after row `from`. That leaves any posterior unchanged, and so proves nothing.
pub(super) fn standstills(parts: &[Part], from: usize) -> Vec<(Cause, String)> {
    let names = parts[0].draws.names();
    let moves =
        |part: &Part| Vec::from_iter((0..names.len()).map(|i| share_moved(&part.draws, i, from) > 0.0));
    let moved: Vec<_> = parts.iter().map(moves).collect();
    let sweeps = if parts[0].update.is_none() { &moved[..1] } else { &moved[..] };
    let still = (0..names.len()).filter(|&i| sweeps.iter().all(|moved| !moved[i]));
    let idle =
        parts.iter().zip(&moved).filter(|(part, moved)| part.update.is_some() && !moved.contains(&true));
    (some_of(still.map(|i| &names[i])).map(|names| format!("the sampler never moves {names}")).into_iter())
        .chain(idle.map(|(part, _)| format!("{} never moves anything", part.actor())))
        .map(|fact| (Cause::StuckChains, fact))
        .collect()
}
