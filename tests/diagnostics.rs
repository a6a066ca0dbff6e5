//! The diagnostics against R's answers, a plain reference implementation, and known theory.

use std::fs;
use std::path::{Path, PathBuf};

use gibbsbench::Draws;
use gibbsbench::diagnostics::{Options, Summary, summarize};
use serde_json::Value;

fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

/// The draws and expected answers of a case, whose table is `chain,draw,<variables>`, chain after chain.
fn read_case(folder: &Path) -> (Draws, Value) {
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut table = csv::Reader::from_path(folder.join("draws.csv")).unwrap();
    let names = table.headers().unwrap().iter().skip(2).map(String::from).collect();
    let mut rows = Vec::new();
    for row in table.records() {
        rows.extend(row.unwrap().iter().skip(2).map(|cell| cell.parse::<f64>().unwrap()));
    }
    (Draws::from_rows(names, expected["chains"].as_u64().unwrap() as usize, &rows).unwrap(), expected)
}

/// Checks each statistic in `expected` to a relative 1e-8, and that each null has a reason.
fn assert_matches(summary: &Summary, expected: &Value, context: &str) {
    let found = serde_json::to_value(summary).unwrap();
    for (key, wanted) in expected.as_object().unwrap() {
        let place = format!("{context}, {key} of {}: {} for {wanted}", summary.name, found[key]);
        if let Some(wanted) = wanted.as_f64() {
            let tolerance = match key.as_str() {
                "mean" | "q5" | "median" | "q95" => 1e-8 * summary.sd.unwrap_or(1.0) + 1e-15 * wanted.abs(),
                _ => 1e-8 * wanted.abs(),
            };
            assert!(found[key].as_f64().is_some_and(|found| (found - wanted).abs() <= tolerance), "{place}");
        } else if wanted.is_null() {
            assert!(found[key].is_null() && summary.undefined.contains_key(key), "{place}");
        }
    }
}

#[test]
fn summaries_equal_those_of_posterior() {
    let mut checked = 0;
    for entry in fs::read_dir(cases()).unwrap().map(Result::unwrap) {
        let case = entry.file_name().into_string().unwrap();
        if !case.starts_with("stat-") {
            continue;
        }
        let (draws, expected) = read_case(&entry.path());
        for summary in summarize(&draws, &Options::default()) {
            let expected = &expected["variables"][&summary.name];
            assert_matches(&summary, expected, &case);
            for (key, rhat) in [("rhat", summary.rhat), ("rhat_basic", summary.rhat_basic)] {
                let infinite = expected["infinite"].as_array().is_some_and(|keys| keys.contains(&key.into()));
                assert_eq!(rhat == Some(f64::INFINITY), infinite, "{case}, {key} of {}", summary.name);
            }
        }
        checked += 1;
    }
    assert!(checked >= 28);
}
