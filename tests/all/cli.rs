//! The commands, as a user meets them.

#![cfg(feature = "cli")]

use std::process::Stdio;

use crate::common::Scratch;

const SMALL: &str = "--set run.chains=32 --set run.draws=4000 --no-report";
const POINTS: &str = "x,y\n1.5,2\n2.5,4\n2,9\n";
const FROM_FILE: &str = "[model]\nkind = 'gaussian-mean'\ndata = 'points.csv'\n";

#[test]
fn a_run_prints_each_estimate_beside_its_exact_value() {
    let scratch = Scratch::new();
    let out = scratch.run("run gaussian-mean").exits(0).stdout;
    for part in [
        "64 chains of 10,000 draws",
        "(exact)",
        "mu[2]",
        "140,518",
        "0.640",
        "Verdict: PASS",
        "sweeps per second",
    ] {
        assert!(out.contains(part), "`{part}` is not in:\n{out}");
    }
    assert!(!out.contains('\x1b'), "a pipe gets no colour");
    let folder = format!("results/{}", scratch.list("results").concat());
    assert_eq!(
        scratch.list(&folder),
        ["config.toml", "figures.json", "record.json", "report.html", "summary.csv"]
    );
}

#[test]
fn every_built_in_config_runs_from_an_empty_folder() {
    let scratch = Scratch::new();
    let listed = scratch.run("new").exits(0).stdout;
    assert!(listed.lines().count() > 12);
    for name in listed.lines().map(|line| line.split(' ').next().unwrap()) {
        scratch.write("config.toml", scratch.run(&format!("new {name}")).exits(0).stdout);
        let outcome = scratch.run("run config.toml --json --no-report --set run.draws=20");
        assert_eq!(outcome.json()["draws"], 20, "{name}: {}", outcome.stderr);
    }
    scratch.run("new gausian-mean").refuses(&["did you mean `gaussian-mean`"]);
}

#[test]
fn exit_codes_follow_the_verdict() {
    let scratch = Scratch::new();
    scratch.run("run bivariate --no-report --set run.draws=20").exits(3);
    scratch.run("run bivariate --no-report --set run.burn_in=0 --set run.init=[50,50] --junit j.xml --markdown m.md").exits(1);
    assert!(
        scratch.read("j.xml").contains("failures=\"1\"")
            && scratch.read("m.md").contains("unfinished burn-in")
    );
}

#[test]
fn a_bad_config_is_refused_at_its_line() {
    let cases = [
        ("corelation = 0.5", "did you mean `correlation`"),
        ("correlation = 1", "strictly between -1 and 1"),
        ("correlation = nan", "finite"),
        ("correlation = 0,5", "line"),
        ("covariance = [[1, 0.5], [0.4, 1]]", "not symmetric"),
        ("covariance = [[1, 2], [2, 1]]", "not positive definite"),
        ("precision = 'absent.csv'", "absent.csv"),
        ("dim = 1e15", "from 1 to 4096"),
        ("sd = [1, -2]", "must be positive"),
        ("[run]\nchains = 0", "from 1 to"),
        ("[run]\nchains = 2.5", "whole number"),
        ("[run]\ninit = [1, 2, 3]", "has 3 values"),
        ("[run]\nburn_in = 'long'", "\"auto\""),
        ("[run]\nsuperchains = 7", "equal groups"),
        ("[run]\ndraws = 1e12", "store = false"),
        ("[sampler]\nscan = 'randon'", "did you mean `random`"),
        ("[sampler]\nblocks = [[1], [1, 2]]", "appears twice"),
        ("[sampler]\nblocks = [[2]]", "variable 1 is in no block"),
        ("[sampler]\noverrelaxation = 1", "below 1"),
        ("[sampler]\nkind = 'independent'\nscan = 'random'", "\"gibbs\" only"),
        ("[verdict]\nalpha = 0", "at least 1e-12"),
        ("[runs]", "did you mean `run`"),
    ];
    let scratch = Scratch::new();
    for (text, cause) in cases {
        scratch.write("bad.toml", format!("[model]\nkind = 'gaussian'\n{text}\n"));
        scratch.run("run bad.toml").refuses(&[&format!("bad.toml:{}:", 2 + text.lines().count()), cause]);
    }
    scratch.run("run bivariate --set run.thin=0").refuses(&["--set run.thin=0", "at least 1"]);
    scratch.run("run absent.toml").refuses(&["absent.toml"]);
    assert_eq!(scratch.list(""), ["bad.toml"]);
}

#[test]
fn a_config_and_its_data_may_be_saved_as_people_save_them() {
    let scratch = Scratch::new();
    let answers = |config: &str, points: &str| {
        scratch.write("in/config.toml", config);
        scratch.write("in/points.csv", points);
        scratch.run("exact in/config.toml --json").exits(0).json()
    };
    let clean = answers(FROM_FILE, POINTS);
    assert_eq!(clean["variables"][1]["exact"]["mean"], 5.0);
    assert_eq!(
        answers(
            "\u{feff}[Model]\r\nKind = \"Gaussian-Mean\"\r\ndata = 'points.csv'\r\n[run]\r\ndraws = 1e4",
            POINTS
        ),
        clean
    );
    assert_eq!(answers(FROM_FILE, "My points\n\nname;X;Y\r\na;1,5;2\r\n\r\nb;2,5;4\r\nc;2;9\r\n"), clean);
    assert_eq!(
        answers("[model]\nkind = 'gaussian-mean'\ndata = { x = [1.5, 2.5, 2], y = [2, 4, 9] }", ""),
        clean
    );
}

#[test]
fn a_result_folder_stands_alone_and_replaces_nothing_else() {
    let scratch = Scratch::new();
    scratch.write("in/config.toml", FROM_FILE);
    scratch.write("in/points.csv", POINTS);
    let digest = |arguments: &str| {
        scratch.run(&format!("run {arguments} {SMALL} --json")).exits(0).json()["digest"].clone()
    };
    let first = digest("in/config.toml --out a");
    assert_eq!(scratch.read("a/points.csv"), POINTS);
    assert_eq!(
        [digest("in/config.toml --out a"), digest("a/config.toml --out b"), digest("a/config.toml --out a")],
        [first.clone(), first.clone(), first]
    );

    scratch.write("a/notes.txt", "mine");
    scratch.run("run in/config.toml --out a").refuses(&["a different result", "--force"]);
    digest("in/config.toml --set seed=2 --out a --force");
    assert_eq!(scratch.read("a/notes.txt"), "mine");
    scratch.run("run in/config.toml --out in").refuses(&["other files"]);
    scratch.run("run in/config.toml --out in --force").refuses(&["config.toml", "an input"]);
    scratch.run("run in/config.toml --save-draws in/points.csv").refuses(&["an input"]);
    assert_eq!(
        (scratch.read("in/config.toml"), scratch.read("in/points.csv")),
        (FROM_FILE.into(), POINTS.into())
    );

    scratch
        .run("run in/config.toml --out ./b --force --save-draws b/points.csv")
        .refuses(&["the result folder's own"]);
    scratch
        .run("run in/config.toml --save-draws d.csv --markdown ./d.csv")
        .refuses(&["two different outputs"]);

    scratch.write("c/.gibbsbench-partial-x", "");
    digest("in/config.toml --out c");
    let [first, again, other] =
        ["", "", "--set seed=2"].map(|change| digest(&format!("in/config.toml {change}")));
    assert!(first == again && first != other);
    assert_eq!(scratch.list("results").len(), 2);
}

#[test]
fn saved_draws_give_the_same_summary_and_verdict() {
    let scratch = Scratch::new();
    for file in ["d.csv", "d.npy", "d.parquet", "d.nc"] {
        let run =
            scratch.run(&format!("run gaussian-mean {SMALL} --json --save-draws {file}")).exits(0).json();
        let read = scratch
            .run(&format!("diagnose {file} --against gaussian-mean --same-sampler --lags 50 --json"))
            .exits(0)
            .json();
        assert!(["digest", "variables", "verdict"].iter().all(|key| run[key] == read[key]), "{file}");
    }
    scratch.run("diagnose d.csv --against gaussian-mean --set model.correlation=0.7").exits(1);
    scratch.run("run bivariate --set run.store=false --save-draws e.csv").refuses(&["store = false"]);
}

#[test]
fn diagnose_warns_and_fails_only_when_strict() {
    let scratch = Scratch::new();
    let rows: String =
        (0..400).map(|i| format!("{},{},{}\n", i / 100, i * 37 % 101 + i / 100 * 90, i * 53 % 97)).collect();
    scratch.write("d.csv", format!("chain,=1+1,\"<b>[1,2]\"\n{rows}"));
    assert!(
        scratch
            .run("diagnose d.csv --out out --no-report --markdown m.md --junit j.xml")
            .exits(0)
            .stderr
            .contains("R-hat")
    );
    assert!(!scratch.read("out/summary.csv").contains("\n=") && !scratch.read("m.md").contains("<b>"));
    scratch.run("diagnose d.csv --strict").exits(1);
    let record = scratch
        .run("diagnose d.csv --variables '<b>[1,2]' --burn-in 40 --quantiles 0,1 --lags 2 --json")
        .exits(0)
        .json();
    assert_eq!(
        (&record["draws"], &record["variables"][0]["quantiles"][1]["value"]),
        (&60.into(), &96.0.into())
    );
    assert_eq!(scratch.list(""), ["d.csv", "j.xml", "m.md", "out"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        scratch.command("exact bivariate --json").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[test]
fn the_schema_and_completions_know_the_models_and_commands() {
    let scratch = Scratch::new();
    let schema = scratch.run("schema").exits(0).json();
    assert_eq!(schema["properties"]["model"]["oneOf"][1]["properties"]["kind"]["const"], "gaussian-mean");
    assert!(scratch.run("completions bash").exits(0).stdout.contains("--same-sampler"));
}

#[cfg(target_os = "linux")]
#[test]
fn what_cannot_fit_under_a_cap_on_memory_is_refused() {
    let scratch = Scratch::new();
    scratch.write(
        "list.toml",
        format!("model.kind = 'gaussian-mean'\nmodel.data.x = [{}]", "1,".repeat(2_000_000)),
    );
    for job in [
        "list.toml",
        "bivariate --set model.dim=4096",
        "bivariate --set run.draws=1e7",
        "high-dimensional --set run={chains=1,draws=10001,lags=10000,store=false}",
    ] {
        let script = format!("ulimit -v 1000000; exec \"$0\" run --threads 1 {job}");
        let mut shell = std::process::Command::new("sh");
        let output = shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_gibbsbench")])
            .current_dir(scratch.path(""))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains("of memory"), "{job}: {stderr}");
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_earlier_result_whole() {
    let scratch = Scratch::new();
    scratch.run("run bivariate --out a").exits(0);
    let files = scratch.list("a");
    let script = "trap '' XFSZ; ulimit -f 2; exec \"$0\" run bivariate --out a";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_gibbsbench")]).current_dir(scratch.path(""));
    assert_eq!(shell.output().unwrap().status.code(), Some(2));
    assert_eq!(scratch.list("a"), files);
    scratch.run("reproduce a").exits(0);
}
