//! `gibbsbench reproduce`, as a reader of a paper drives it.

#![cfg(feature = "cli")]

use std::fs;

use crate::common::Scratch;
use serde_json::json;

const CONFIG: &str = "model = { kind = 'gaussian-mean', data = '../data/a.csv' }
run = { chains = 4, draws = 100 }
[study]
replicates = 5
checkpoints = [30]
[study.grid]
sampler = [{ scan = 'random' }, {}]
model.data = ['../data/a.csv', 'a.csv']
'model.correlation' = [0.2, 0.7]";

/// The result of a command in the folder `moved`, with its config and data gone.
fn result(command: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in/c.toml", CONFIG);
    scratch.write("in/a.csv", "x,y\n0,1\n5,5\n");
    scratch.write("data/a.csv", "x,y\n1,2\n3,4\n2,9\n");
    let outcome = scratch.run(&format!("{command} in/c.toml --out made --no-report"));
    assert_ne!(outcome.code, Some(2), "{}", outcome.stderr);
    ["in", "data"].iter().for_each(|folder| fs::remove_dir_all(scratch.path(folder)).unwrap());
    fs::rename(scratch.path("made"), scratch.path("moved")).unwrap();
    scratch
}

fn edit_record(scratch: &Scratch, edit: impl FnOnce(&mut serde_json::Value)) {
    let mut record = serde_json::from_str(&scratch.read("moved/record.json")).unwrap();
    edit(&mut record);
    scratch.write("moved/record.json", record.to_string());
}

#[test]
fn a_moved_result_reproduces_and_is_left_alone() {
    for command in
        ["run", "run --details", "run --set run.store=false", "run --set sampler.update=slice", "study"]
    {
        let scratch = result(command);
        let before = (scratch.list("moved"), scratch.read("moved/record.json"));
        let found = scratch.run("reproduce moved --json --threads 3 --simd baseline").exits(0).json();
        assert_eq!((&found["reproduced"], &found["changes"]), (&true.into(), &serde_json::json!([])));
        assert_eq!((scratch.list("moved"), scratch.read("moved/record.json")), before);
        assert_eq!(scratch.list(""), ["moved"]);
    }
}

#[test]
fn a_mismatch_says_what_has_changed() {
    for command in ["run", "study"] {
        let scratch = result(command);
        let mut copy = String::new();
        edit_record(&scratch, |record| {
            record["provenance"]["cpu"] = "an abacus".into();
            record["provenance"]["version"] = "0.0.1".into();
            copy = record["provenance"]["data"].as_object().unwrap().keys().next().unwrap().clone();
        });
        assert!(scratch.run("reproduce moved").exits(0).stdout.contains("CPU: recorded an abacus"));
        scratch.write(&format!("moved/{copy}"), "x,y\n1,2\n3,7\n");
        let found = scratch.run("reproduce moved --json").exits(1).json();
        let changes: Vec<_> =
            found["changes"].as_array().unwrap().iter().map(|change| &change["what"]).collect();
        assert_eq!(changes, ["version", "CPU", &format!("data hash of {copy}")]);
    }
}

#[test]
fn an_edited_record_config_or_table_does_not_reproduce() {
    let scratch = result("run");
    edit_record(&scratch, |record| record["variables"][1]["rhat"] = 1.0001.into());
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("variables[1].rhat: recorded 1.0001"));

    let scratch = result("run");
    scratch.write("moved/config.toml", scratch.read("moved/config.toml").replacen("seed = 1", "seed = 2", 1));
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("config.seed: recorded 1, now 2"));

    let scratch = result("run");
    scratch.write(
        "moved/config.toml",
        scratch.read("moved/config.toml").replace("[run]", "[run]\nsuperchains = 2"),
    );
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("superchains: recorded null, now 2"));

    let scratch = result("run --set sampler.update=slice");
    edit_record(&scratch, |record| record["effort"] = serde_json::json!([]));
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("effort: recorded a list of 0"));

    let scratch = result("study");
    edit_record(&scratch, |record| {
        record["cells"][2]["rows"][1]["measures"]["mean_bias"]["value"] = 7.into()
    });
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("cells[2].rows[1].measures.mean_bias"));
    edit_record(&scratch, |record| record["cells"] = serde_json::json!([]));
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("cells: recorded a list of 0"));

    let scratch = result("study");
    let cells = scratch.read("moved/cells.csv");
    scratch.write("moved/cells.csv", cells.replace('\n', "\r\n"));
    fs::remove_file(scratch.path("moved/replicates.csv")).unwrap();
    fs::remove_dir_all(scratch.path("moved/work")).unwrap();
    scratch.run("reproduce moved").exits(0);
    scratch.write("moved/cells.csv", cells.replacen(",5,4,100,", ",6,4,100,", 1));
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("cells.csv, line 2, replicates"));
}

#[test]
fn every_path_in_a_list_is_copied() {
    let config = "run = { chains = 4, draws = 100 }\n[model]\nkind = 'gaussian-mixture'\nweights = [1, 1, 1]
        means = 'means.csv'\ncovariances = ['a/c.csv', [[1]], 'b/c.csv']\n[study]\nreplicates = 2\n";
    let grid =
        "grid = { 'model.covariances' = [['a/c.csv', 'a/c.csv', 'b/c.csv'], ['b/c.csv', [[1]], [[3]]]] }";
    for (command, grid, files) in
        [("run", "", 3), ("study", "", 3), ("study", grid, 3), ("bench --budget 0.05", "", 0)]
    {
        let scratch = Scratch::new();
        scratch.write("in/c.toml", format!("{config}{grid}"));
        [("means.csv", "0\n1\n2\n"), ("a/c.csv", "2\n"), ("b/c.csv", "0.5\n")]
            .iter()
            .for_each(|(name, text)| scratch.write(&format!("in/{name}"), text));
        let outcome = scratch.run(&format!("{command} in/c.toml --out made --no-report --json"));
        assert_ne!(outcome.code, Some(2), "{}", outcome.stderr);
        let exact = scratch.run("exact in/c.toml --json").exits(0).json();
        fs::remove_dir_all(scratch.path("in")).unwrap();
        assert_eq!(
            scratch.run("exact made/config.toml --json").exits(0).json()["variables"],
            exact["variables"]
        );
        if files > 0 {
            assert_eq!(outcome.json()["provenance"]["data"].as_object().unwrap().len(), files);
            scratch.run("reproduce made").exits(0);
        }
    }
}

#[test]
fn another_versions_verdict_is_told_from_other_estimates_and_other_draws() {
    // Each edit is made on top of those before it.
    let run = [
        ("/variables/0/exact/acf/0", json!(1.0 + 1e-12), "other-rounding"),
        ("/verdict/reasons", json!(["a", "b", "c", "d", "e", "f", "g"]), "other-reasons"),
        ("/verdict/status", json!("fail"), "other-verdict"),
        ("/variables/1/mean", json!(7), "other-estimates"),
        ("/digest", json!("0"), "other-draws"),
    ];
    let study = [
        ("/cells/0/rows/0/measures/pass_rate/value", json!(0.123), "other-verdict"),
        ("/cells/7/rows/1/measures/mean_bias/value", json!(7), "other-estimates"),
        ("/cells/7/digest", json!("0"), "other-draws"),
    ];
    for (command, edits) in [("run", &run[..]), ("study", &study[..])] {
        let scratch = result(command);
        for (place, value, outcome) in edits {
            let is_judgement = ["other-rounding", "other-reasons", "other-verdict"].contains(outcome);
            for (version, passes) in [(env!("CARGO_PKG_VERSION"), false), ("0.0.1", is_judgement)] {
                edit_record(&scratch, |record| {
                    *record.pointer_mut(place).unwrap() = value.clone();
                    record["provenance"]["version"] = version.into();
                });
                let found = scratch.run("reproduce moved --json").exits(i32::from(!passes)).json();
                assert_eq!((&found["outcome"], &found["reproduced"]), (&json!(outcome), &json!(passes)));
                let field = place.trim_end_matches("/0").rsplit('/').next().unwrap();
                assert!(found["differences"][0].as_str().unwrap().contains(field), "{found}");
            }
        }
    }
}

#[test]
fn another_versions_verdicts_in_a_table_hide_no_estimate() {
    let scratch = result("study");
    edit_record(&scratch, |record| record["provenance"]["version"] = "0.0.1".into());
    let table = scratch.read("moved/replicates.csv").replace(",inconclusive,", ",fail,");
    scratch.write("moved/replicates.csv", &table);
    assert!(scratch.run("reproduce moved").exits(0).stdout.contains("judges them differently"));
    let (early, last) = table.rsplit_once(",fail,").unwrap();
    scratch.write("moved/replicates.csv", format!("{early},fail,9{last}"));
    assert!(scratch.run("reproduce moved").exits(1).stdout.contains("other estimates"));
}

#[test]
fn what_cannot_be_reproduced_is_refused() {
    let scratch = result("run");
    scratch.run("reproduce nowhere").refuses(&["nowhere", "record.json"]);
    scratch.run("reproduce moved -- true").refuses(&["built-in"]);
    for kind in ["diagnose", "bench"] {
        edit_record(&scratch, |record| record["kind"] = kind.into());
        scratch.run("reproduce moved").refuses(&[kind]);
    }
    edit_record(&scratch, |record| record["format"] = 99.into());
    scratch.run("reproduce moved").refuses(&["format 99", "newer"]);
    result("study --shard 1/2").run("reproduce moved").refuses(&["not finished"]);
}

#[cfg(unix)]
#[test]
fn an_outside_program_is_run_only_from_the_command_line() {
    for command in ["run", "study"] {
        let (scratch, sampler) = (Scratch::new(), include_str!("../programs/uniform.awk"));
        scratch.write(
            "c.toml",
            "model.kind = 'gaussian'\nrun = { chains = 3, draws = 20 }\nstudy.replicates = 2",
        );
        scratch.write("a.awk", sampler);
        scratch.write("b.awk", sampler.replace("- 0.5", "- 0.25"));
        scratch.run(&format!("{command} c.toml --out moved --no-report -- awk -f a.awk"));
        scratch.run("reproduce moved -- awk -f a.awk").exits(0);
        assert!(scratch.run("reproduce moved -- awk -f b.awk").exits(1).stdout.contains("command: recorded"));
        edit_record(&scratch, |record| record["source"]["command"] = ["touch", "ran"][..].into());
        scratch.run("reproduce moved").refuses(&["touch ran", "-- COMMAND"]);
        assert!(!scratch.path("ran").exists());
    }
}
