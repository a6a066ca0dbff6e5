//! Results that earlier releases stored. The folders under `tests/stored/` must never change.

#![cfg(feature = "cli")]

use std::path::{Path, PathBuf};

use crate::common::Scratch;
use gibbsbench::bench::BenchRecord;
use gibbsbench::record::{self, Record};
use gibbsbench::study::StudyRecord;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn folder(kind: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1").join(kind)
}

/// Whether `found` has everything that `stored` has.
fn keeps(found: &Value, stored: &Value) -> bool {
    match stored {
        Value::Object(fields) => fields.iter().all(|(key, value)| keeps(&found[key], value)),
        Value::Array(items) => items.iter().enumerate().all(|(i, item)| keeps(&found[i], item)),
        _ => found == stored,
    }
}

fn assert_opens_whole<T: DeserializeOwned + Serialize>(kind: &str) {
    let path = folder(kind).join(record::RECORD);
    let (typed, stored): (T, Value) = (record::load(&path).unwrap(), record::load(&path).unwrap());
    assert!(keeps(&serde_json::json!(typed), &stored), "{kind}");

    let scratch = Scratch::new();
    for entry in folder(kind).read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        scratch.write(&format!("old/{}", entry.file_name().display()), std::fs::read(entry.path()).unwrap());
    }
    scratch.run("report old").exits(0);
    assert!(scratch.read("old/report.html").contains("<svg"), "{kind}");
}

#[test]
fn format_1_opens_whole() {
    assert_opens_whole::<Record>("run");
    assert_opens_whole::<Record>("diagnose");
    assert_opens_whole::<Record>("check");
    assert_opens_whole::<Record>("refit");
    assert_opens_whole::<StudyRecord>("study");
    assert_opens_whole::<BenchRecord>("bench");
}

/// Random starts use the platform's maths library, and these were made on Linux.
#[cfg(target_os = "linux")]
#[test]
fn format_1_gives_the_same_draws_and_estimates() {
    for kind in ["run", "study"] {
        let output =
            Scratch::new().command("reproduce --json").current_dir(folder(kind)).arg(".").output().unwrap();
        let found: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(
            ["same", "other-rounding", "other-reasons", "other-verdict"]
                .iter()
                .any(|kept| found["outcome"] == *kept),
            "{found}"
        );
    }
    // Only exact values may be rounded otherwise.
    let config = gibbsbench::Config::load(folder("run").join("config.toml")).unwrap();
    let now = gibbsbench::Experiment::new(&config).unwrap().run().unwrap().record;
    let stored: Value = record::load(&folder("run").join(record::RECORD)).unwrap();
    for (i, variable) in now.variables.iter().enumerate() {
        let estimates = serde_json::json!(variable.summary);
        for (key, value) in estimates.as_object().unwrap() {
            assert!(stored["variables"][i].get(key).is_none_or(|stored| keeps(value, stored)), "{key}");
        }
    }
}
