//! `gibbsbench bench`, through the binary. Baselines report made-up timings, so no outcome depends on the clock.

#![cfg(all(feature = "cli", unix))]

use std::os::unix::fs::PermissionsExt;

use crate::common::Scratch;
use serde_json::{Value, json};

/// Too small to be cut, and lenient enough to pass at that size.
const CONFIG: &str = "model = { kind = 'gaussian', correlation = 0.5 }
run = { chains = 64, draws = 100, burn_in = 0, init = 'stationary' }
verdict = { tolerance = 0.5 }";

/// Room for one repeat.
const BRIEFLY: &str = "--threads 1 --budget 0.001 --no-report";

/// Independent standard normal draws, moved by the first argument.
const PROGRAM: &str = r#"awk -v shift="$1" '
function normal() { return shift + sqrt(-2 * log(1 - rand())) * cos(6.283185307179586 * rand()) }
{
    split($0, after, /"sweeps":/); sweeps = after[2] + 0
    print "chain,draw,x[1],x[2]"
    chains = split($0, parts, /"id":/)
    for (c = 2; c <= chains; c++) {
        split(parts[c], after, /"seed":/); srand(after[2] + 0)
        for (t = 1; t <= sweeps; t++) print parts[c] + 0 "," t "," normal() "," normal()
    }
}'"#;

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("model.toml", CONFIG);
    scratch
}

/// Writes `old`: a build that is judged for real, with more arguments, but says that a sweep takes so many seconds.
fn baseline(scratch: &Scratch, seconds: f64, arguments: &str) {
    let timing = json!({ "seed": 0, "sweeps": 1, "seconds": seconds, "startup_seconds": 0 });
    let script = format!(
        "#!/bin/sh\necho \"$@\" >> calls\ncat \"$2\" > given.toml\necho hello\ncase \"$*\" in\n\
         *judge*) exec '{}' \"$@\" {arguments};;\n*) echo '{}';;\nesac\n",
        env!("CARGO_BIN_EXE_gibbsbench"),
        json!({ "answer": timing, "busy_seconds": 0 })
    );
    scratch.write("old", script);
    std::fs::set_permissions(scratch.path("old"), std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn number(value: &Value) -> f64 {
    value["estimate"].as_f64().unwrap()
}

#[test]
fn reports_the_exact_ess_per_second_and_leaves_one_folder() {
    let scratch = scratch();
    let record = scratch.run(&format!("bench model.toml --json --scaling 1,2 {BRIEFLY}")).exits(0).json();
    let exact = scratch.run("exact model.toml --json").exits(0).json();
    let (benchmark, ess) =
        (&record["benchmarks"][0], exact["variables"][0]["exact"]["ess_mean"].as_f64().unwrap());
    let candidate = &benchmark["candidate"];
    let per_sweep = number(&candidate["ess_per_second"]) / number(&candidate["sweeps_per_second"]);
    assert!((per_sweep * 6400.0 / ess - 1.0).abs() < 1e-9);
    assert_eq!((&record["kind"], &candidate["ess_basis"]), (&json!("bench"), &json!("exact")));
    assert_eq!([0, 1].map(|k| benchmark["scaling"][k]["threads"].clone()), [1, 2]);

    let [name] = &scratch.list("results")[..] else { panic!("{:?}", scratch.list("results")) };
    assert!(name.starts_with("bench-model-"));
    assert_eq!(scratch.list(&format!("results/{name}")), ["config.toml", "record.json", "summary.csv"]);
    let stored: Value = serde_json::from_str(&scratch.read(&format!("results/{name}/record.json"))).unwrap();
    assert_eq!(stored, record);
}

#[test]
fn another_build_gets_the_same_settings_and_decides_the_exit_code() {
    let scratch = scratch();
    let command =
        "bench model.toml --baseline-bin old --threads 1 --budget 600 --no-report --json --set seed=77";
    baseline(&scratch, 1e3, "");
    scratch.run(command).exits(0);
    assert!(scratch.read("calls").lines().all(|call| call.contains("--threads 1")));
    assert!(scratch.read("given.toml").contains("seed = 77"));

    baseline(&scratch, 1e-15, "--set sampler.kind=independent");
    let record = scratch.run(&format!("{command} --junit junit.xml --markdown summary.md")).exits(1).json();
    assert!((number(&record["benchmarks"][0]["baseline"]["ess"]) - 6400.0).abs() < 1e-6);
    assert!(scratch.read("junit.xml").contains("failures=\"1\""));
    assert!(scratch.read("summary.md").contains("a regression beyond the 5%"));

    // One pair settles nothing, however far apart it is.
    scratch.run(&format!("bench model.toml --baseline-bin old {BRIEFLY}")).exits(3);
}

#[test]
fn a_stored_record_of_another_machine_or_other_settings_settles_nothing() {
    let scratch = scratch();
    let mut record = scratch.run(&format!("bench model.toml --json {BRIEFLY}")).exits(0).json();
    let against = |record: &Value, more: &str| {
        scratch.write("old.json", record.to_string());
        let command = format!("bench model.toml --baseline-record old.json --json {BRIEFLY} {more}");
        scratch.run(&command).exits(3).json()["benchmarks"][0].take()
    };
    assert!(against(&record, "--set seed=2")["comparison"].is_object());
    let changed = against(&record, "--set run.draws=99");
    assert!(changed["reasons"][0].as_str().unwrap().contains("run.draws: recorded 100, now 99"), "{changed}");
    record["machine"]["cpu"] = "abacus".into();
    let moved = against(&record, "");
    assert!(
        moved["comparison"].is_null() && moved["reasons"][0].as_str().unwrap().contains("another machine")
    );
}

#[test]
fn an_outside_sampler_has_a_realised_ess_and_fails_if_it_is_wrong() {
    let scratch = scratch();
    scratch.write("normal.sh", PROGRAM);
    let command = format!("bench model.toml --set model.correlation=0 --json {BRIEFLY}");
    let record = scratch
        .run(&format!("{command} --baseline-command 'sh normal.sh 0' -- sh normal.sh 3"))
        .exits(1)
        .json();
    let Value::Object(benchmark) = &record["benchmarks"][0] else { panic!("{record}") };
    let (wrong, right) = (&benchmark["candidate"], &benchmark["baseline"]);
    assert_eq!((&wrong["verdict"]["status"], &right["ess_basis"]), (&json!("fail"), &json!("realised")));
    assert!(number(&right["startup_seconds"]) > 0.0);
    // At least 64 chain means, and each of the wrong sampler's is 3 sd off.
    assert!((number(&right["ess"]) / 6400.0).ln().abs() < 4.0 * (2.0_f64 / 64.0).sqrt());
    assert!((number(&wrong["ess"]) * 9.0 / 64.0 - 1.0).abs() < 4.0 * 2.0 / (3.0 * 80.0));
}

#[test]
fn a_program_is_charged_the_burn_in_of_the_config_however_its_run_is_cut() {
    let scratch = Scratch::new();
    scratch.write("model.toml", "model.kind = 'gaussian'\nrun = { chains = 2, draws = 50000 }");
    scratch.write("normal.sh", PROGRAM);
    let record = scratch.run(&format!("bench model.toml --json {BRIEFLY} -- sh normal.sh 0")).json();
    assert_eq!(record["benchmarks"][0]["candidate"]["sweeps"], 2.0 * 55_000.0);
}

#[test]
fn writes_json_for_trackers_with_a_name_for_each_config() {
    let scratch = scratch();
    let exports = "--bencher bmf.json --github-benchmark action.json --out out";
    let record =
        scratch.run(&format!("bench model.toml model.toml --json {exports} {BRIEFLY}")).exits(0).json();
    let [bmf, action] = ["bmf.json", "action.json"].map(|name| scratch.read(name).parse::<Value>().unwrap());
    let speed = &record["benchmarks"][1]["candidate"]["ess_per_second"]["estimate"];
    assert_eq!(
        bmf["model-2"],
        json!({ "ess-per-second": { "value": speed }, "sweeps-per-second": bmf["model-2"]["sweeps-per-second"] })
    );
    assert_eq!(
        [&action[2]["name"], &action[2]["unit"], &action[2]["value"]],
        [&json!("model-2 ESS/s"), &json!("ESS/s"), speed]
    );
    assert_eq!(scratch.list("out/config-2"), ["config.toml"]);
    scratch.run(&format!("bench model.toml --out out {BRIEFLY}")).refuses(&["out", "--force"]);
}

#[test]
fn the_summary_keeps_its_columns_whatever_the_names() {
    let scratch = Scratch::new();
    scratch.write("a,\"b.toml", CONFIG);
    scratch.run(&format!("bench 'a,\"b.toml' --out out {BRIEFLY}")).exits(0);
    let row = csv::Reader::from_path(scratch.path("out/summary.csv")).unwrap().records().next();
    assert_eq!(Vec::from_iter(row.unwrap().unwrap().iter().take(2)), ["a,\"b", "candidate"]);
}

#[test]
fn refuses_bad_input() {
    let scratch = scratch();
    scratch.write("old.json", "{}");
    for (arguments, mention) in [
        ("--baseline-bin missing", "the build `missing` cannot be started"),
        ("--baseline-bin true", "printed no timing"),
        ("--baseline-bin false", "failed"),
        ("--baseline-record old.json", "old.json"),
        ("--baseline-record old.json --baseline-bin true", "cannot be used with"),
        ("--baseline-command ''", "expected a program"),
        ("--threshold=-1", "percentage"),
        ("--markdown model.toml", "is an input"),
        ("--set run.chains=0", "run.chains"),
    ] {
        scratch.run(&format!("bench model.toml {BRIEFLY} {arguments}")).refuses(&[mention]);
    }
    assert_eq!(scratch.list(""), ["model.toml", "old.json"]);
    scratch.write("results", "");
    let outcome = scratch.run(&format!("bench model.toml {BRIEFLY}")).exits(2);
    assert!(outcome.stderr.contains("results") && !outcome.stderr.contains("Timing"), "{outcome:?}");
}
