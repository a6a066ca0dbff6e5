//! A bench in words and tables.

use super::gate::Gate;
use super::interval::FEWEST;
use super::record::{BenchRecord, Benchmark, Comparison, EssBasis, Interval, Measurement};
use crate::error::Remedy;
use crate::export::markdown::{escape, table};
use crate::export::{Table, plural};
use crate::text::{count, significant};
use crate::verdict::{Status, Verdict};

pub(super) fn judged(verdict: &Verdict) -> String {
    match (verdict.status, verdict.reasons.join("; ")) {
        (Status::Pass, _) => "The draws pass their verdict.".to_owned(),
        (Status::Fail, why) => format!("The draws fail their verdict: {why}."),
        (Status::Inconclusive, why) => format!("The verdict on the draws is inconclusive: {why}."),
    }
}

/// `cuts` say how the judged runs of the candidate and of any baseline differed from the config.
pub(super) fn notes<'a>(
    cuts: impl Iterator<Item = Option<&'a str>>,
    baseline: Option<&Measurement>,
    repeats: usize,
    budget: f64,
) -> Vec<String> {
    let cuts = ["The verdict is", "The baseline's verdict is"].into_iter().zip(cuts);
    let mut notes: Vec<_> = cuts.filter_map(|(whose, cut)| Some(format!("{whose} {}.", cut?))).collect();
    if baseline.is_some_and(|baseline| baseline.verdict.status == Status::Fail) {
        notes.push("The baseline's draws fail their verdict, and its errors count against its ESS.".into());
    }
    if repeats < FEWEST {
        let (made, more) = (plural(repeats, "repeat"), Remedy::Budget);
        notes.push(format!(
            "The budget of {budget} s had room for {made}, and an interval takes {FEWEST}; raise {more}."
        ));
    }
    notes
}

pub(super) fn compared(comparison: &Comparison, gate: Gate) -> String {
    let Comparison { status, slowdown, slowdown_with_startup, pairs } = comparison;
    let change = |slowdown: &Interval| shown(*slowdown, |percent| format!("{percent:+.1}%"));
    let over = match pairs.len() {
        0 => "from the stored record".to_owned(),
        pairs => format!("over {}", plural(pairs, "pair")),
    };
    let (threshold, sampling) = (gate.threshold, change(slowdown));
    let is_startup = gate.counts_startup && slowdown_with_startup.estimate > slowdown.estimate.max(threshold);
    let measured = match is_startup {
        true => format!("by {} with start-up and {sampling} without", change(slowdown_with_startup)),
        false => format!("by {sampling}"),
    };
    let outcome = match status {
        Status::Pass => format!("within the {threshold}% that is allowed"),
        Status::Fail => format!("a regression beyond the {threshold}% that is allowed"),
        Status::Inconclusive if pairs.is_empty() => format!(
            "too noisy to tell from the {threshold}% that is allowed; a baseline that runs alongside copes with more noise"
        ),
        Status::Inconclusive => {
            format!("too noisy to tell from the {threshold}% that is allowed; raise {}", Remedy::Budget)
        }
    };
    format!("The time for an effective draw changed {measured} {over}: {outcome}.")
}

fn shown(interval: Interval, show: impl Fn(f64) -> String) -> String {
    let ends =
        interval.low.zip(interval.high).map(|(low, high)| format!(" ({} to {})", show(low), show(high)));
    show(interval.estimate) + &ends.unwrap_or_default()
}

fn rate(per_second: f64) -> String {
    match per_second {
        1e6.. => format!("{}M", significant(per_second / 1e6, 3)),
        1e3.. => format!("{}k", significant(per_second / 1e3, 3)),
        _ => significant(per_second, 3),
    }
}

impl Benchmark {
    /// The candidate and any baseline, each with its role.
    pub(super) fn measurements(&self) -> impl Iterator<Item = (&'static str, &Measurement)> {
        [("candidate", &self.candidate)].into_iter().chain(self.baseline.iter().map(|it| ("baseline", it)))
    }

    /// The speeds, then the scaling if several numbers of threads were timed.
    pub fn tables(&self) -> Vec<Table> {
        let table = |header: &[&str], rows| {
            Table::new(header.iter().map(|&title| title.into()).collect(), rows, None)
        };
        let speeds = self.measurements().map(|(role, it)| {
            let basis = if it.ess_basis == EssBasis::Exact { "exact" } else { "realised" };
            vec![
                role.to_owned(),
                shown(it.sweeps_per_second, rate),
                shown(it.ess_per_second, rate),
                format!("{} {basis}, {}", count(it.ess.estimate), it.variable),
                format!("{} ms", significant(1e3 * it.startup_seconds.estimate, 2)),
            ]
        });
        let scaling = self.scaling.iter().map(|it| {
            vec![it.threads.to_string(), shown(it.sweeps_per_second, rate), format!("{:.2}", it.speedup)]
        });
        let mut tables =
            vec![table(&["sampler", "sweeps/s", "true ESS/s", "ESS of a run", "start-up"], speeds.collect())];
        tables.extend(
            (self.scaling.len() > 1).then(|| table(&["threads", "sweeps/s", "speed-up"], scaling.collect())),
        );
        tables
    }

    /// What was timed, in one line.
    pub fn headline(&self) -> String {
        let against = match (&self.baseline, &self.comparison) {
            (None, _) => String::new(),
            (_, Some(comparison)) if comparison.pairs.is_empty() => " against a stored record".into(),
            (Some(baseline), _) => format!(" against {}", baseline.sampler),
        };
        let repeats = plural(self.candidate.repeats.len(), "repeat");
        format!("{}: {}{against}, {repeats} in {:.1} s", self.name, self.candidate.sampler, self.seconds)
    }
}

impl BenchRecord {
    /// Where it was measured, in one line.
    pub fn conditions(&self) -> String {
        let (threads, confidence) = (plural(self.threads, "thread"), 100.0 * self.confidence);
        format!("{threads} ({}) on {}; {confidence:.0}% intervals.", self.simd, self.machine.cpu)
    }

    /// A summary for a pull request.
    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("### gibbsbench bench: {}", self.status)];
        for benchmark in &self.benchmarks {
            let points = benchmark.reasons.iter().chain(&benchmark.notes);
            parts.push(format!("**{}**, {}", benchmark.status, escape(&benchmark.headline())));
            parts.push(points.map(|point| format!("- {}", escape(point))).collect::<Vec<_>>().join("\n"));
            parts.extend(benchmark.tables().iter().map(table));
        }
        parts.push(escape(&self.conditions()));
        parts.join("\n\n") + "\n"
    }

    /// JUnit XML, with a test case for each config.
    #[cfg(feature = "report")]
    pub fn junit(&self) -> String {
        use crate::export::junit::{TestCase, suite};
        let case = |it: &Benchmark| TestCase {
            name: it.name.clone(),
            status: it.status,
            seconds: it.seconds,
            lines: it.reasons.iter().chain(&it.notes).cloned().chain([it.headline()]).collect(),
        };
        suite(&self.benchmarks.iter().map(case).collect::<Vec<_>>())
    }
}
