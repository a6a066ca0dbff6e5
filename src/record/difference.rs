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

/// The fields of a table that are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fields {
    All,
    /// All but the timings, and those that a later version has added.
    Results,
}

/// Only names with this word in them depend on timing.
pub(crate) fn is_timing(name: &str) -> bool {
    name.contains("second")
}

impl Fields {
    /// Adds the first places where two values differ.
    pub fn compare(self, what: &str, recorded: &Value, now: &Value, found: &mut Vec<Change>) {
        self.visit(what, recorded, now, &mut |change| found.extend((found.len() < MOST).then_some(change)));
    }

    /// Reports every place where two values differ.
    pub fn visit(self, what: &str, recorded: &Value, now: &Value, report: &mut impl FnMut(Change)) {
        match (recorded, now) {
            _ if recorded == now => {}
            (Value::Object(old), Value::Object(new)) => {
                let added = new.keys().filter(|key| self == Self::All && !old.contains_key(*key));
                for key in old.keys().filter(|key| self == Self::All || !is_timing(key)).chain(added) {
                    let what = format!("{what}.{key}");
                    self.visit(what.trim_start_matches('.'), &recorded[key], &now[key], report);
                }
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                for (i, (old, new)) in old.iter().zip(new).enumerate() {
                    self.visit(&format!("{what}[{i}]"), old, new, report);
                }
            }
            // Tools that rewrite JSON turn 1.0 into 1.
            (Value::Number(old), Value::Number(new)) if new.is_f64() && old.as_f64() == new.as_f64() => {}
            _ => report(Change { what: what.into(), recorded: brief(recorded), now: brief(now) }),
        }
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
