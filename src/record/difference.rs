//! Where a record differs from what there is now.

use serde::Serialize;
use serde_json::Value;

/// The most differences that are spelt out.
pub(crate) const MOST: usize = 8;

/// Something that is not as it was recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its dotted key, or a few words for it.
    pub what: String,
    /// What the record says.
    pub recorded: String,
    /// What it is now.
    pub now: String,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: recorded {}, now {}", self.what, self.recorded, self.now)
    }
}

/// What differs between a result and its record, in rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing but the timings.
    Same,
    /// Digits beyond the ninth, as when exact answers are worked out by another method.
    OtherRounding,
    /// The reasons or the details of a verdict, but not its status.
    OtherReasons,
    /// The status of a verdict, or how often a study's runs have each.
    OtherVerdict,
    /// An estimate or an exact value, from the same draws.
    OtherEstimates,
    /// The draws.
    OtherDraws,
}

/// The first places where two values differ.
pub(crate) fn changes(what: &str, recorded: &Value, now: &Value) -> Vec<Change> {
    let mut found = Vec::new();
    visit(what, recorded, now, true, &mut |change| found.extend((found.len() < MOST).then_some(change)));
    found
}

/// Reports every place where two values differ. With `all`, a field that was not recorded counts too.
pub(crate) fn visit(what: &str, recorded: &Value, now: &Value, all: bool, report: &mut impl FnMut(Change)) {
    match (recorded, now) {
        _ if recorded == now => {}
        (Value::Object(old), Value::Object(new)) => {
            let added = new.keys().filter(|key| all && !old.contains_key(*key));
            for key in old.keys().chain(added) {
                let what = format!("{what}.{key}");
                visit(what.trim_start_matches('.'), &recorded[key], &now[key], all, report);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (i, (old, new)) in old.iter().zip(new).enumerate() {
                visit(&format!("{what}[{i}]"), old, new, all, report);
            }
        }
        // Tools that rewrite JSON turn 1.0 into 1.
        (Value::Number(old), Value::Number(new)) if new.is_f64() && old.as_f64() == new.as_f64() => {}
        _ => report(Change { what: what.into(), recorded: brief(recorded), now: brief(now) }),
    }
}

fn brief(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("a list of {}", items.len()),
        Value::Object(_) => "a table".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
