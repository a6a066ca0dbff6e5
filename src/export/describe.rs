//! A record in sentences.

use serde_json::Value;

use super::check;
use super::table::{Table, detail_tables, effort_table, summary_table};
use crate::diagnostics::Warning;
use crate::record::{Basis, Kind, Record, Source};
use crate::text::{count, significant};
use crate::verdict::{Cause, Status, Verdict};

/// All that is said of a run or a diagnosis, wherever it is shown. Users' text in it is not yet escaped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// What was run or read, in one line.
    pub headline: String,
    /// The verdict's status, and what that means.
    pub verdict: Option<(Status, String)>,
    /// The verdict's reasons.
    pub reasons: Vec<String>,
    /// What the diagnostics say against the draws, and what to try.
    pub warnings: Vec<String>,
    /// The main table. With a verdict, each estimate is beside its exact value.
    pub estimates: Table,
    /// Why there are no exact values for how the chains mix, if there are none.
    pub missing_theory: Option<String>,
    /// The acceptance rates and density evaluations of the updates that count them.
    pub effort: Option<Table>,
    /// The further tables, each with its title.
    pub details: Vec<(&'static str, Table)>,
    /// How fast it ran, in one line.
    pub throughput: String,
}

impl Overview {
    /// Tables have at most `rows` rows. Unless it is `detailed`, the only further one is of quantiles' errors.
    pub fn new(record: &Record, rows: usize, detailed: bool) -> Self {
        Self {
            headline: headline(record),
            verdict: record.verdict.as_ref().map(|verdict| (verdict.status, meaning(verdict))),
            reasons: record.verdict.iter().flat_map(|verdict| verdict.reasons.clone()).collect(),
            warnings: warnings(record),
            estimates: match &record.check {
                Some(checked) => check::table(checked, rows),
                None => summary_table(record, rows),
            },
            missing_theory: missing_theory(record),
            effort: effort_table(record, rows),
            details: detail_tables(record, rows, detailed),
            throughput: throughput(record),
        }
    }
}

/// "1 chain", "2 chains".
pub(crate) fn plural(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as f64), if number == 1 { "" } else { "s" })
}

fn headline(record: &Record) -> String {
    let config = record.config.as_ref().unwrap_or(&Value::Null);
    let source = match &record.source {
        Source::BuiltIn => sampler(&config["sampler"]),
        Source::Library { .. } => "a sampler of your own".to_owned(),
        Source::Program { command, .. } => format!("`{}`", command.join(" ")),
        Source::Files { format, .. } => format.clone(),
    };
    if let Some(checked) = &record.check {
        return format!("{}: {source}, {}", record.name, check::size(checked, record.chains));
    }
    let mut line = format!(
        "{}: {source}, {} of {}",
        record.name,
        plural(record.chains, "chain"),
        plural(record.draws, if record.weights.is_some() { "weighted draw" } else { "draw" })
    );
    if let Some(size) = record.ensemble {
        line += &format!(" in ensembles of {}", plural(size, "chain"));
    }
    if let Some(thin) = config["run"]["thin"].as_u64().filter(|thin| *thin > 1 && record.kind == Kind::Run) {
        line += &format!(" thinned by {thin}");
    }
    let basis = match record.burn_in_basis {
        Basis::Given if record.kind == Kind::Diagnose && record.burn_in == 0 => return line,
        Basis::Given => "",
        Basis::Exact => " (exact)",
        Basis::Rule => " (by rule)",
    };
    format!("{line}, burn-in {}{basis}", count(record.burn_in as f64))
}

fn sampler(settings: &Value) -> String {
    match settings["kind"].as_str() {
        Some("independent") => "independent draws".to_owned(),
        Some("metropolis") => "random-walk Metropolis".to_owned(),
        Some("hmc") => match settings["steps"].as_u64() {
            Some(1) => "MALA".to_owned(),
            Some(steps) => format!("HMC with {steps} steps"),
            None => "HMC".to_owned(),
        },
        _ => {
            let mut text = format!("{}-scan Gibbs", settings["scan"].as_str().unwrap_or("systematic"));
            text.extend(
                settings["blocks"].as_array().map(|blocks| format!(" in {}", plural(blocks.len(), "block"))),
            );
            text.extend(settings["update"].as_str().map(|update| format!(" with {update} updates")));
            let overrelaxation = settings["overrelaxation"].as_f64().filter(|w| *w > 0.0);
            text.extend(overrelaxation.map(|w| format!(" overrelaxed by {w}")));
            text
        }
    }
}

fn meaning(verdict: &Verdict) -> String {
    match (verdict.status, verdict.detectable) {
        (Status::Pass, Some(detectable)) => format!("An error of {detectable} would have been detected."),
        (Status::Fail, _) => {
            format!("Correct draws fail at most once in {} runs.", count(1.0 / verdict.alpha))
        }
        _ if verdict.cause == Some(Cause::TooShort) => {
            "No test rejects, but the evidence is too weak to pass.".to_owned()
        }
        _ => "Nothing shows that the sampler is wrong, but these draws cannot pass.".to_owned(),
    }
}

fn warnings(record: &Record) -> Vec<String> {
    let divergences = (record.divergences() > 0).then(|| {
        let [diverged, all] = [record.divergences(), record.chains * record.draws].map(|draws| count(draws as f64));
        format!("{diverged} of {all} draws ended in a divergence, so the sampler may have missed part of the posterior. Raise the target acceptance rate, or reparameterise the model.")
    });
    if record.verdict.as_ref().is_none_or(|verdict| verdict.status != Status::Pass) {
        return divergences.into_iter().chain(record.warnings.iter().map(ToString::to_string)).collect();
    }
    // A pass shows that the usual advice does not hold for the judged variables. The notes explain their R-hat.
    let standing = record.warnings_beyond_verdict();
    let judged = record.warnings.iter().filter(|warning| !standing.contains(warning));
    let low =
        |ess, variables| format!("The {ess} ESS is low for {variables}. The verdict does not rest on it.");
    let cleared = judged.filter_map(|warning| match warning {
        Warning::LowBulkEss(variables) => Some(low("bulk", variables)),
        Warning::LowTailEss(variables) => Some(low("tail", variables)),
        Warning::HeavyTails(_) => Some(warning.to_string()),
        _ => None,
    });
    divergences.into_iter().chain(standing.iter().map(ToString::to_string)).chain(cleared).collect()
}

fn throughput(record: &Record) -> String {
    let timing = &record.timing;
    let machine = format!("{} ({})", plural(timing.threads, "thread"), timing.simd);
    let diagnostics = significant(timing.diagnostics_seconds, 2);
    let Some((rate, seconds)) = timing.sweeps_per_second.zip(timing.sampling_seconds) else {
        return format!("Diagnostics took {diagnostics} s on {machine}.");
    };
    let rate = if rate >= 1e6 { format!("{} million", significant(rate / 1e6, 3)) } else { count(rate) };
    let sampling = significant(seconds, 2);
    format!("{rate} sweeps per second on {machine}; sampling {sampling} s, diagnostics {diagnostics} s.")
}

fn missing_theory(record: &Record) -> Option<String> {
    let reason =
        record.variables.iter().find_map(|variable| variable.exact.as_ref()?.undefined.get("ess_mean"))?;
    Some(format!("Exact R-hat, ESS and autocorrelation: {reason}."))
}
