//! Whether a sampler, started at exact draws, stays at the posterior; and if not, what it does wrong.

use std::collections::HashSet;

use super::bound::Wager;
use super::look::{Feature, Look, Part, some_of};
use super::scores::{MoveScore, step, tally};
use super::screen::share_moved;
use crate::record::{Deviation, Effect};
use crate::text::significant;
use crate::verdict::{Cause, Finding, POWER, Subject, pairs};

/// The share of `alpha` for pairs of variables.
const PAIRS: f64 = 0.2;

/// Tests each part, with an equal share of `alpha`. The bound holds over any number of looks.
pub(super) fn look(parts: &[Part], alpha: f64) -> Look {
    let (mut look, mut of_sweep) = (Look::default(), Vec::new());
    for (index, part) in parts.iter().enumerate() {
        let findings = test(part, index, alpha / parts.len() as f64, &mut look);
        if part.update.is_some() { &mut look.findings } else { &mut of_sweep }.extend(findings);
    }
    // A wrong update also disturbs the variables of right ones, so the whole sweep would only confuse.
    if look.findings.is_empty() {
        look.lacks_culprit = parts.len() > 1 && !of_sweep.is_empty();
        look.findings = of_sweep;
    }
    let Part { draws, update } = &parts[0];
    if parts.len() > 2 && look.effects.len() == parts.len() * draws.names().len() {
        look.notes.push("Every update moves every variable. Check that each was really made alone.".into());
    }
    let slow = (0..draws.names().len()).filter(|&i| update.is_none() && is_slow(&parts[0], i));
    look.notes.extend(some_of(slow.map(|i| &draws.names()[i])).map(|names| {
        format!(
            "The sampler has not crossed the posterior of {names} by a replicate's end. Errors are measured \
             against its moves, so one in the posterior itself may be larger. More sweeps see more of it."
        )
    }));
    look
}

/// One score's tally, and the level of its test on each side.
#[derive(Clone, Copy)]
struct Test {
    tally: Wager,
    rarity: f64,
}

impl Test {
    fn excess(self) -> f64 {
        self.tally.sum().abs() / self.tally.critical(self.rarity)
    }

    /// The same, if the sampler is taken to be reversible. It is then free of the scale.
    fn suspicion(self) -> f64 {
        self.tally.sum().abs() / self.tally.critical_if_symmetric(self.rarity)
    }

    /// The error that passes a critical value nine times in ten.
    fn error_at(self, critical: f64) -> f64 {
        if self.tally.slope > 0.0 {
            (critical + POWER * self.tally.error()) / self.tally.slope
        } else {
            f64::INFINITY
        }
    }

    fn detectable(self) -> f64 {
        self.error_at(self.tally.critical(self.rarity))
    }

    /// The estimate of the test that rejects most clearly or, if neither does, of the finer one.
    fn deviation(tests: [Self; 2]) -> Option<Deviation> {
        let merit = |test: &Self| if test.excess() > 1.0 { test.excess() } else { -test.detectable() };
        let Self { tally, rarity } = tests.into_iter().max_by(|a, b| merit(a).total_cmp(&merit(b)))?;
        Deviation::new(tally.sum() / tally.slope, tally.critical(rarity) / tally.slope)
    }
}

fn test(part: &Part, index: usize, alpha: f64, look: &mut Look) -> Vec<Finding> {
    let (names, tallies, mut findings) = (part.draws.names(), tally(&part.draws), Vec::new());
    let rarity = |share: f64, tests: usize| libm::log(2.0 * tests as f64 / (alpha * share));
    let within = part.update.as_ref().map_or(String::new(), |_| format!(" under {}", part.actor()));
    let (has_moves, first) = (part.draws.draws() > 2, index * names.len());
    let is_continuous = Vec::from_iter((0..names.len()).map(|i| !part.is_discrete(i)));
    if index == 0 && !has_moves && is_continuous.contains(&true) {
        look.obstacles
            .push((Cause::Untested, "one sweep cannot show a wrong spread; make at least 2".into()));
    }

    let singles = if names.len() > 1 { 1.0 - PAIRS } else { 1.0 };
    let rarities = MoveScore::ALL.map(|score| rarity(singles * score.share(), names.len()));
    for (i, tallies) in tallies.singles.iter().enumerate() {
        let tests: [_; 6] = std::array::from_fn(|k| Test { tally: tallies[k], rarity: rarities[k] });
        let moved = share_moved(&part.draws, i, 0);
        if moved == 0.0 && part.update.is_some() {
            continue;
        }
        let mut worst: Option<(f64, String)> = None;
        for (score, test) in MoveScore::ALL.into_iter().zip(tests) {
            let is_of_states = matches!(score, MoveScore::Place | MoveScore::Outwardness);
            let describe = || fault(part, i, score, test.tally);
            if test.excess() > 1.0 {
                let (subject, text) = describe();
                let sentence = format!("{} makes {} {text}", part.actor(), part.object(i));
                findings.push(Finding::new(subject, first + i, test.excess(), sentence));
                worst = worst.filter(|(excess, _)| *excess > test.excess()).or(Some((test.excess(), text)));
            } else if is_of_states && test.suspicion() > 1.0 {
                let (subject, text) = describe();
                let sentence = format!("{} seems to make {} {text}", part.actor(), part.object(i));
                look.doubts.push(Finding::new(subject, first + i, test.suspicion(), sentence));
            }
        }
        let [place, _, signed, _, size, long] = tests;
        if moved > 0.0 {
            // Only the place sees the steady drift of a slow sampler, and at least raises a doubt.
            let doubted = place.error_at(place.tally.critical_if_symmetric(place.rarity));
            let mean = place.detectable().min(signed.detectable()).max(doubted);
            look.could_hide(Feature::Mean, mean, || format!("the mean of `{}`{within}", names[i]));
        }
        if moved > 0.0 && is_continuous[i] {
            // If the variance is `r` times too large, the later moves' is `2 r / (1 + r)` times the first's.
            let log_ratio = size.detectable().min(long.detectable());
            let sd = (2.0 * libm::exp(-log_ratio) - 1.0).max(0.0).sqrt().recip() - 1.0;
            look.could_hide(Feature::Sd, sd, || format!("the sd of `{}`{within}", names[i]));
        }
        look.effects.push(Effect {
            update: part.update.clone(),
            variable: names[i].clone(),
            moved,
            mean: Test::deviation([place, signed]),
            sd: Test::deviation([size, long]).filter(|_| is_continuous[i]),
            finding: worst
                .map(|(_, text)| text.split([':', '(']).next().unwrap_or_default().trim().to_owned()),
            ..Effect::default()
        });
    }

    let of_pairs = rarity(PAIRS, 2 * tallies.pairs.len());
    for ((a, b), tallies) in pairs(names.len()).into_iter().zip(tallies.pairs) {
        let [places, moves] = tallies.map(|tally| Test { tally, rarity: of_pairs });
        let both = || format!("the correlation of `{}` and `{}`", names[a], names[b]);
        let finding = |test: Test, verb: &str, excess| {
            let side = if test.tally.sum() > 0.0 { "high" } else { "low" };
            let sentence = format!("{} {verb} {} too {side}", part.actor(), both());
            Finding::new(Subject::Correlation(b), first + a, excess, sentence)
        };
        let rejected = [places, moves].into_iter().filter(|test| test.excess() > 1.0);
        findings.extend(rejected.map(|test| finding(test, "makes", test.excess())));
        look.doubts
            .extend((places.suspicion() > 1.0).then(|| finding(places, "seems to make", places.suspicion())));
        if is_continuous[a] && is_continuous[b] && moves.tally.slope > 0.0 {
            look.could_hide(Feature::Correlation, moves.detectable(), || both() + &within);
        }
    }
    let pair = |finding: &Finding| match finding.subject {
        Subject::Correlation(b) => Some([finding.variable, first + b]),
        _ => None,
    };
    let paired = HashSet::<usize>::from_iter(findings.iter().filter_map(pair).flatten());
    for finding in findings.iter_mut().filter(|it| it.subject == Subject::Sd && paired.contains(&it.variable))
    {
        finding.text += ", which a wrong correlation can also cause";
    }
    findings
}

/// What a score that is off says of a variable, to follow "makes it".
fn fault(part: &Part, variable: usize, score: MoveScore, tally: Wager) -> (Subject, String) {
    let is_above = tally.sum() > 0.0;
    let chains = || part.draws.variable(variable).chunks_exact(part.draws.draws());
    match score {
        MoveScore::Place | MoveScore::Move => {
            let (side, sds) = (if is_above { "large" } else { "small" }, tally.sum().abs() / tally.slope);
            let is_scale =
                part.draws.variable(variable).iter().all(|x| *x > 0.0) && !part.is_discrete(variable);
            let ratios = chains().flat_map(|x| x[1..].iter().map(|later| later / x[0]));
            let change = is_scale.then(|| geometric_mean(ratios) - 1.0).filter(|it| (*it > 0.0) == is_above);
            let size = match change {
                Some(change) if change.abs() < 10.0 => percent(change),
                // The scores are bounded, so they understate a gross error.
                _ if sds < 1.0 => format!("{} sd", significant(sds, 2)),
                _ => "far".into(),
            };
            (Subject::Mean, format!("{size} too {side}"))
        }
        MoveScore::Outwardness | MoveScore::OutwardMove => {
            let side = if is_above { "far from" } else { "near" };
            (Subject::Conditional, format!("too {side} the middle of its prior"))
        }
        MoveScore::Size | MoveScore::LongSize => {
            let ratios =
                chains().flat_map(|x| x[1..].windows(2).map(|to| step(to[0], to[1]) / step(x[0], x[1])));
            let change =
                Some(geometric_mean(ratios) - 1.0).filter(|it| it.abs() > 1e-3 && (*it > 0.0) == is_above);
            let (fault, side) =
                if is_above { ("too wide", "longer") } else { ("too narrow or off centre", "shorter") };
            let size = change.map_or(String::new(), |change| percent(change) + " ");
            (Subject::Sd, format!("{fault}: later moves are {size}{side} than the first"))
        }
    }
}

fn percent(share: f64) -> String {
    format!("{}%", significant(100.0 * share.abs(), 2))
}

/// Of the sizes of those among the first million values that are finite and not 0.
fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let logs = values.take(1 << 20).map(|value| libm::log(value.abs())).filter(|log| log.is_finite());
    let (count, sum) = logs.fold((0.0, 0.0), |(count, sum), log| (count + 1.0, sum + log));
    libm::exp(sum / count)
}

/// Whether a variable is mostly further from its start at the end than half way. For a random walk that is so
/// 65 times in 100, and once it has crossed the posterior 50.
fn is_slow(part: &Part, variable: usize) -> bool {
    let (last, chains) =
        (part.draws.draws() - 1, part.draws.variable(variable).chunks_exact(part.draws.draws()));
    let gains = chains.take(1 << 14).map(|x| step(x[0], x[last]).abs() - step(x[0], x[last / 2]).abs());
    let (count, lead) = gains
        .filter(|gain| gain.abs() > 0.0)
        .fold((0.0, 0.0), |(n, lead), gain| (n + 1.0, lead + gain.signum()));
    last > 1 && lead > 0.15 * count + 3.0 * f64::sqrt(count)
}
