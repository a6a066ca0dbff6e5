//! Result folders that several processes, or a process and the user, write to.

use std::process::Stdio;

use crate::common::Scratch;
use crate::program::eventually;

const CONFIG: &str = "model = { kind = 'gaussian-mean', data = 'points.csv' }
run = { chains = 4, draws = 100 }
study.replicates = 2";

const POINTS: &str = "x,y\n1,2\n3,5\n";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("c.toml", CONFIG);
    scratch.write("points.csv", POINTS);
    scratch
}

/// Starts the commands together, and returns whether each was refused.
fn refusals<const N: usize>(scratch: &Scratch, commands: [String; N]) -> [bool; N] {
    let start = |arguments: String| {
        scratch.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    commands.map(start).map(|mut child| child.wait().unwrap().code() == Some(2))
}

#[test]
fn of_different_results_that_race_for_a_folder_one_is_kept() {
    let scratch = scratch();
    for seed in 1..=4 {
        scratch.run(&format!("run c.toml --set seed={seed} --no-report --save-draws {seed}.csv"));
    }
    for round in 0..3 {
        for (name, command) in [("run", "run c.toml --set seed=#"), ("diagnose", "diagnose #.csv")] {
            let out = format!("{name}{round}");
            let command = |seed: &str| format!("{} --out {out} --no-report", command.replace('#', seed));
            let refused = refusals(&scratch, ["1", "2", "3", "4"].map(command));
            assert_eq!(refused.iter().filter(|refused| !**refused).count(), 1, "{out}");
            let seed = 1 + refused.iter().position(|refused| !refused).unwrap();
            scratch.run(&command(&seed.to_string()).replace(&out, "alone --force"));
            assert_eq!(scratch.read(&format!("{out}/summary.csv")), scratch.read("alone/summary.csv"));
        }
    }
}

#[test]
fn the_same_run_may_be_started_twice() {
    let scratch = scratch();
    for out in ["", "--out out"] {
        assert_eq!(refusals(&scratch, [(); 3].map(|()| format!("run c.toml --no-report {out}"))), [false; 3]);
    }
    assert_eq!(scratch.list("out"), ["config.toml", "points.csv", "record.json", "summary.csv"]);
}

#[test]
fn a_folder_in_use_is_refused_even_when_forced() {
    for first in ["run", "study", "study --shard 1/1", "bench"] {
        let scratch = scratch();
        scratch.write("d.csv", "a\n1\n2\n4\n3\n");
        let mut command =
            scratch.command(&format!("{first} c.toml --out out -- sh -c 'touch started; sleep 60'"));
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        assert!(eventually(|| scratch.path("started").exists()));
        std::thread::scope(|scope| {
            for second in ["run c.toml", "diagnose d.csv", "study c.toml --set seed=2", "bench c.toml"] {
                let scratch = &scratch;
                scope.spawn(move || {
                    scratch.run(&format!("{second} --out out --force")).refuses(&["another gibbsbench"])
                });
            }
        });
        child.kill().unwrap();
        child.wait().unwrap();
        scratch.run("diagnose d.csv --out out --force --no-report").exits(0);
    }
}

#[test]
fn edits_in_a_result_folder_are_replaced_only_when_forced() {
    for command in ["run", "study"] {
        let scratch = scratch();
        let run = |more: &str| scratch.run(&format!("{command} c.toml --out out --no-report --json {more}"));
        let record = run("").json();
        let data = record["provenance"]["data"].as_object().unwrap().keys().next().unwrap();
        for (name, from, to) in
            [("config.toml", "100", "200"), ("config.toml", "[run]", "# Mine\n[run]"), (data, "3", "4")]
        {
            let path = format!("out/{name}");
            let (ours, edited) = (scratch.read(&path), scratch.read(&path).replace(from, to));
            scratch.write(&path, &edited);
            run("").refuses(&[&path, "has been edited", "--force"]);
            assert_eq!(scratch.read(&path), edited);
            assert_ne!(run("--force").code, Some(2));
            assert_eq!(scratch.read(&path), ours);
        }
        // A copy that nobody has touched is ours to replace.
        scratch.write("points.csv", POINTS.replace('\n', "\r\n"));
        assert_ne!(run("").code, Some(2));
        scratch.run("reproduce out").exits(0);
    }
}

#[test]
fn the_default_folder_keeps_its_edits_too() {
    let scratch = scratch();
    scratch.run("run c.toml --no-report");
    let path = format!("results/{}/points.csv", scratch.list("results")[0]);
    scratch.write(&path, "mine");
    scratch.run("run c.toml --no-report").refuses(&["has been edited"]);
    assert_eq!(scratch.read(&path), "mine");
}

#[test]
fn one_forced_shard_lets_the_rest_of_the_study_follow() {
    let scratch = scratch();
    scratch.run("study c.toml --out out --no-report").exits(0);
    scratch.write("out/config.toml", "# Mine");
    scratch.run("study c.toml --out out --shard 1/2").refuses(&["has been edited"]);
    scratch.run("study c.toml --out out --shard 1/2 --force").exits(0);
    scratch.run("study c.toml --out out --no-report").exits(0);
}
