//! `gibbsbench study`, as a user drives it.

#![cfg(feature = "cli")]

use std::collections::HashMap;
use std::fs;
use std::process::Stdio;

use crate::common::Scratch;

mod library;

const STUDY: &str = r#"[model]
kind = "gaussian"

[run]
chains = 4
draws = 200

[study]
replicates = 12

[study.grid]
"model.correlation" = [0.5, 0.9]
sampler.scan = ["systematic", "random"]
"#;

type Row = HashMap<String, String>;

fn scratch(config: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("s.toml", config);
    scratch
}

fn study(scratch: &Scratch, arguments: &str) -> String {
    scratch.run(&format!("study s.toml --no-report {arguments}")).exits(0).stderr
}

fn table(scratch: &Scratch, path: &str) -> Vec<Row> {
    csv::Reader::from_path(scratch.path(path)).unwrap().deserialize().map(Result::unwrap).collect()
}

fn untimed(scratch: &Scratch, path: &str) -> Vec<Row> {
    let mut rows = table(scratch, path);
    rows.iter_mut().for_each(|row| row.retain(|title, _| !title.contains("second")));
    rows
}

#[track_caller]
fn assert_same(scratch: &Scratch, a: &str, b: &str) {
    for name in ["cells.csv", "replicates.csv"] {
        let [a, b] = [a, b].map(|folder| untimed(scratch, &format!("{folder}/{name}")));
        assert!(!a.is_empty() && a == b, "{name} differs");
    }
}

fn number(row: &Row, title: &str) -> f64 {
    row[title].parse().unwrap()
}

fn journal(scratch: &Scratch, folder: &str) -> std::path::PathBuf {
    scratch.path(&format!("{folder}/work/{}", scratch.list(&format!("{folder}/work"))[0]))
}

#[test]
fn concurrent_shards_and_any_threads_give_the_tables_of_the_whole() {
    let scratch = scratch(STUDY);
    study(&scratch, "--out whole --threads 1 --simd baseline");
    let shard = |i| {
        let mut command = scratch.command(&format!("study s.toml --out parts --shard {i}/5 --threads {i}"));
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    for mut shard in [1, 2, 3, 4, 5].map(shard) {
        assert!(shard.wait().unwrap().success());
    }
    assert!(!scratch.path("parts/cells.csv").exists());
    assert!(study(&scratch, "--out parts").contains("Made 0 runs and reused 48"));
    assert_same(&scratch, "whole", "parts");
    assert_eq!(table(&scratch, "whole/replicates.csv").len(), 4 * 12 * 2);
}

#[test]
fn two_whole_studies_can_share_a_folder() {
    let scratch = scratch(STUDY);
    std::thread::scope(|scope| {
        scope.spawn(|| study(&scratch, "--out both"));
        study(&scratch, "--out both");
    });
    assert!(study(&scratch, "--out both").contains("Made 0 runs and reused 48"));
    study(&scratch, "--out whole");
    assert_same(&scratch, "whole", "both");
}

#[test]
fn a_killed_study_resumes() {
    let scratch = scratch(&STUDY.replace("replicates = 12", "replicates = 1e6"));
    let mut child = scratch.command("study s.toml --out killed").spawn().unwrap();
    let has_work = || {
        let files = fs::read_dir(scratch.path("killed/work")).into_iter().flatten();
        files.flatten().any(|file| file.metadata().unwrap().len() > 5000)
    };
    while !has_work() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!study(&scratch, "--out killed --set study.replicates=30").contains("reused 0"));
    study(&scratch, "--out whole --set study.replicates=30");
    assert_same(&scratch, "whole", "killed");
}

#[test]
fn torn_or_damaged_work_is_done_again() {
    let scratch = scratch(STUDY);
    study(&scratch, "--out whole");
    let bytes = fs::read(journal(&scratch, "whole")).unwrap();
    for (k, place) in [3, 20, 28, 36, 100, bytes.len() / 2, bytes.len() - 1].into_iter().enumerate() {
        let mut flipped = bytes.clone();
        flipped[place] ^= 0x40;
        for (name, damaged) in [(format!("cut{k}"), &bytes[..place]), (format!("flip{k}"), &flipped[..])] {
            scratch.write(&format!("{name}/record.json"), scratch.read("whole/record.json"));
            scratch.write(&format!("{name}/work/a.runs1"), damaged);
            assert!(!study(&scratch, &format!("--out {name}")).contains("Made 0"));
            assert_same(&scratch, "whole", &name);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_stops_the_study_and_loses_nothing() {
    let scratch = scratch(STUDY);
    let script = "trap '' XFSZ; ulimit -f 12; exec \"$0\" study s.toml --out full";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_gibbsbench")]).current_dir(scratch.path(""));
    let output = shell.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("resumes"));
    assert!(!study(&scratch, "--out full").contains("reused 0"));
    study(&scratch, "--out whole");
    assert_same(&scratch, "whole", "full");
}

#[test]
fn growing_or_reordering_a_study_leaves_its_rows_alone() {
    let scratch = scratch(STUDY);
    study(&scratch, "");
    let before = untimed(&scratch, "results/s/replicates.csv");
    let more = "--set study.grid.model.correlation=[0.9,0.1,0.5] --set study.replicates=15";
    assert!(study(&scratch, more).contains("Made 42 runs and reused 48"));
    scratch.write("s.toml", STUDY.replace("[0.5, 0.9]", "[0.9, 0.1, 0.5]").replace("= 12", "= 15"));
    study(&scratch, "--out fresh");
    assert_same(&scratch, "fresh", "results/s");
    let after = untimed(&scratch, "fresh/replicates.csv");
    assert!(before.iter().all(|row| after.contains(row)));
    let seeds: std::collections::HashSet<_> = after.iter().map(|row| &row["seed"]).collect();
    assert_eq!(seeds.len(), 6 * 15);
}

#[test]
fn work_is_reused_only_for_the_same_settings_and_numbers() {
    let config = "model = { kind = 'gaussian-mean', data = 'a/d.csv' }\nrun = { chains = 4, draws = 50 }
        study = { replicates = 3, grid = { 'model.data' = ['a/d.csv', 'b/d.csv'] } }";
    let scratch = scratch(config);
    scratch.write("a/d.csv", "x,y\n1,2\n3,4\n");
    scratch.write("b/d.csv", "x,y\n5,6\n7,8\n");
    study(&scratch, "");
    let means =
        || table(&scratch, "results/s/cells.csv").iter().map(|row| number(row, "exact_mean")).collect();
    let found: Vec<f64> = means();
    assert_eq!(found, [2.0, 3.0, 6.0, 7.0]);
    scratch.write("a/d.csv", "\u{feff}x,y\r\n1.0,2\r\n3,4\r\n");
    assert!(study(&scratch, "").contains("reused 6"));
    scratch.write("b/d.csv", "x,y\n5,6\n9,8\n");
    assert!(study(&scratch, "").contains("reused 3"));
    assert_eq!(means(), [2.0, 3.0, 7.0, 7.0]);
    scratch.write("b/d.csv", "y,x\n6,5\n8,9\n");
    assert!(study(&scratch, "").contains("Made 3 runs and reused 3"));
    for change in ["seed=2", "run.thin=2", "verdict.tolerance=0.5", "study.checkpoints=[10]"] {
        assert!(study(&scratch, &format!("--set {change}")).contains("reused 0"), "{change}");
    }
    assert!(study(&scratch, "").contains("reused 6"));
    assert!(!scratch.path("results/s/checkpoints.csv").exists());
}

#[test]
fn a_row_and_its_checkpoint_are_what_run_gives() {
    let scratch = scratch(&STUDY.replace("replicates = 12", "replicates = 1\ncheckpoints = [60]"));
    study(&scratch, "--set run.thin=2");
    let row = table(&scratch, "results/s/replicates.csv").pop().unwrap();
    let run = |draws: usize| {
        let cell =
            "--set model.correlation=0.9 --set sampler.scan=random --set run.thin=2 --no-report --json";
        scratch.run(&format!("run s.toml {cell} --set seed={} --set run.draws={draws}", row["seed"])).json()
    };
    let whole = run(200);
    assert_eq!(
        (&whole["digest"], &whole["verdict"]["status"]),
        (&row["digest"][..].into(), &row["verdict"][..].into())
    );
    for title in ["mean", "q95", "rhat", "ess_tail", "mcse_sd"] {
        assert_eq!(whole["variables"][1][title], number(&row, title));
    }
    let (early, rows) = (&run(60)["variables"][1], table(&scratch, "results/s/checkpoints.csv"));
    let checkpoint = rows.iter().rfind(|row| row["draws"] == "60").unwrap();
    assert_eq!(rows.len(), 4 * 2 * 2);
    assert_eq!(early["mean"], number(checkpoint, "mean_bias"));
    assert_eq!(early["ess_bulk"], number(checkpoint, "ess_bulk"));
    assert_eq!(early["exact"]["ess_mean"], number(checkpoint, "exact_ess_mean"));
    assert_eq!(checkpoint["mean_bias_mcse"], "");
}

#[test]
fn measures_agree_with_the_replicates_and_with_theory() {
    let scratch = scratch(
        "model = { kind = 'gaussian', correlation = 0.8, mean = [3, 0] }
         run = { chains = 4, draws = 450 }\nstudy.replicates = 401",
    );
    study(&scratch, "");
    let cell = &table(&scratch, "results/s/cells.csv")[0];
    let runs: Vec<Row> = table(&scratch, "results/s/replicates.csv").into_iter().step_by(2).collect();
    let average = |of: &dyn Fn(&Row) -> f64| runs.iter().map(of).sum::<f64>() / 401.0;
    let rate = |of: &dyn Fn(&Row) -> bool| average(&|run| f64::from(of(run)));
    let error = |run: &Row| number(run, "mean") - 3.0;
    let low_ess = |run: &Row| number(run, "ess_bulk").min(number(run, "ess_tail")) < 400.0;
    let high_rhat = |run: &Row| number(run, "rhat") > 1.01;
    let mut rhats: Vec<f64> = runs.iter().map(|run| number(run, "rhat")).collect();
    rhats.sort_by(f64::total_cmp);
    let (bias, square) = (average(&error), average(&|run| error(run).powi(2)));
    let coverage = rate(&|run| error(run).abs() <= 1.959964 * number(run, "mcse_mean"));
    let square_mcse = (average(&|run| (error(run).powi(2) - square).powi(2)) / 400.0).sqrt();
    for (title, expected) in [
        ("mean_bias", bias),
        ("mean_bias_mcse", ((square - bias * bias) / 400.0).sqrt()),
        ("mean_rmse", square.sqrt()),
        ("mean_rmse_mcse", square_mcse / (2.0 * square.sqrt())),
        ("sd_bias", average(&|run| number(run, "sd") - 1.0)),
        ("mean_coverage", coverage),
        ("mean_coverage_mcse", (coverage * (1.0 - coverage) / 401.0).sqrt()),
        ("ess_ratio", average(&|run| number(run, "ess_mean") / number(run, "exact_ess_mean"))),
        ("rhat_median", rhats[200]),
        ("rhat_q95", rhats[380]),
        ("inconclusive_rate", rate(&|run| run["verdict"] == "inconclusive")),
        ("ess_miss_rate", rate(&|run| !low_ess(run) && error(run).abs() > 0.1)),
        ("rhat_false_alarm_rate", rate(&|run| high_rhat(run) && error(run).abs() <= 0.1)),
        ("false_alarm_rate", rate(&|run| (low_ess(run) || high_rhat(run)) && error(run).abs() <= 0.1)),
    ] {
        assert!(expected != 0.0 && (number(cell, title) / expected - 1.0).abs() < 1e-9, "{title}");
    }

    // Each variable is an AR(1) chain with coefficient 0.8^2.
    let time = 1.0 + 2.0 * (1..450).map(|k| (1.0 - f64::from(k) / 450.0) * 0.64_f64.powi(k)).sum::<f64>();
    let ess = 1800.0 / time;
    assert!((number(cell, "exact_ess_mean") / ess - 1.0).abs() < 1e-9);
    for (title, exact) in [("mean_bias", 0.0), ("mean_rmse", ess.powf(-0.5)), ("realised_ess", ess)] {
        assert!(
            (number(cell, title) - exact).abs() < 4.0 * number(cell, &format!("{title}_mcse")),
            "{title}"
        );
    }
}

#[test]
fn keys_vary_together_and_unstored_runs_are_measured() {
    let scratch = scratch(
        "model.kind = 'gaussian'\nrun.store = false\n[study]\nreplicates = 3\n[study.grid]
         'run.chains, run.draws' = [[2, 400], [20, 40]]\nseed = [1, 2]\n'model.sd' = [[1, 2]]",
    );
    study(&scratch, "");
    let rows = table(&scratch, "results/s/cells.csv");
    let sizes: Vec<_> = rows.iter().step_by(4).map(|row| [&row["chains"], &row["run.draws"]]).collect();
    assert_eq!(sizes, [["2", "400"], ["20", "40"]]);
    assert_eq!([&rows[0]["model.sd"], &rows[0]["ess_bulk"]], ["[1,2]", ""]);
    assert!(number(&rows[0], "rhat_mean") > 0.9 && number(&rows[0], "ess_mean") > 100.0);
    assert_eq!(table(&scratch, "results/s/replicates.csv")[0]["seed"], "1");
}

#[test]
fn a_column_of_inline_data_varies_whatever_its_letter_case() {
    for key in ["'model.data.Left'", "model.data.Left"] {
        let scratch = scratch(&format!(
            "model = {{ kind = 'gaussian-mean', data = {{ Left = [1, 3], Right = [0, 0] }} }}
             run = {{ chains = 2, draws = 9 }}\n[study]\nreplicates = 1\n[study.grid]\n{key} = [[1, 3], [5, 7]]"
        ));
        study(&scratch, "");
        let rows = table(&scratch, "results/s/cells.csv");
        assert_eq!(Vec::from_iter(rows.iter().map(|row| number(row, "exact_mean"))), [2.0, 0.0, 6.0, 0.0]);
        scratch.run("reproduce results/s").exits(0);
    }
}

#[test]
fn a_path_keeps_its_letter_case_beside_a_word_of_ours() {
    let scratch = scratch(
        "model.kind = 'gaussian-mean'\nrun = { chains = 2, draws = 9 }
         study = { replicates = 1, grid = { 'model.data, sampler.scan' = [['Data.csv', 'Random']] } }",
    );
    scratch.write("Data.csv", "x,y\n1,2\n");
    study(&scratch, "");
    assert_eq!(table(&scratch, "results/s/cells.csv")[0]["model.data"], "Data.csv");
}

#[test]
fn too_many_rows_are_refused_before_every_cell_is_checked() {
    let checkpoints = Vec::from_iter(1..100);
    let scratch = scratch(&format!(
        "model = {{ kind = 'gaussian', dim = 200 }}\nrun.chains = 2
         study = {{ checkpoints = {checkpoints:?}, grid = {{ seed = {:?} }} }}",
        Vec::from_iter(0..100_000)
    ));
    scratch.run("study s.toml --threads 1").refuses(&["is 320,000 by cell 16", "200,000"]);
}

#[test]
fn faults_are_reported_at_their_line_before_any_work() {
    let many = format!("{:?}", Vec::from_iter(1..=300));
    for (from, to, mentions) in [
        ("[0.5, 0.9]", "[\n0.5,\n1.5]", &["s.toml:14:1", "model.correlation = 1.5"][..]),
        ("\"random\"", "\"randon\"", &["s.toml:13:", "`random`"]),
        ("model.correlation", "model.corelation", &["s.toml:12:", "`correlation`"]),
        ("[0.5, 0.9]", "[]", &["s.toml:12:", "one or more"]),
        ("[0.5, 0.9]", "0.5", &["s.toml:12:", "a list"]),
        ("[0.5, 0.9]", "[0.5, 0.5]", &["s.toml:12:29", "twice"]),
        ("[0.5, 0.9]", "[0.5, 0.9999999999999]", &["burn_in", "0.9999999999999"]),
        ("\"model.correlation\"", "\"study.replicates\"", &["s.toml:12:", "outside [study]"]),
        ("\"model.correlation\"", "\"run.chains, run.draws\"", &["s.toml:12:", "lists of 2"]),
        ("\"model.correlation\" = [0.5, 0.9]", "run.draws = [9, 1e13]", &["s.toml:12:", "memory"]),
        ("sampler.scan", &format!("seed = {many}\nrun.thin = {many}\nsampler.scan"), &["360,000 cells"]),
        ("replicates = 12", "replicates = 0", &["s.toml:9:"]),
        ("replicates = 12", "replicate = 12", &["s.toml:9:", "`replicates`"]),
        ("replicates = 12", "checkpoints = [201]", &["s.toml:9:", "beyond"]),
        ("\n[study]", "store = false\n[study]\ncheckpoints = [9]", &["s.toml:7:", "stored draws"]),
    ] {
        let scratch = scratch(&STUDY.replace(from, to));
        scratch.run("study s.toml").refuses(mentions);
        assert_eq!(scratch.list(""), ["s.toml"]);
    }
    let scratch = scratch(STUDY);
    scratch.run("study s.toml --set model.correlation=0.1").refuses(&["would undo --set"]);
    scratch.run("study s.toml --set 'study.grid.\"model.correlation\"=[2]'").refuses(&["--set study.grid"]);
    scratch.run("study s.toml --shard 0/2").refuses(&["from 1 to 2"]);
    scratch.run("study s.toml --slurm 0").refuses(&["from 1 to"]);
    scratch.run("study gaussian-mean").refuses(&["[study]"]);
    assert_eq!(scratch.list(""), ["s.toml"]);
}

#[test]
fn a_dry_run_counts_what_is_left_and_writes_nothing() {
    let scratch = scratch(STUDY);
    let plan = scratch.run("study s.toml --dry-run --json").exits(0).json();
    assert_eq!((&plan["runs"], &plan["cells"][3]["values"][1]), (&48.into(), &"random".into()));
    assert!(plan["seconds"].as_f64().unwrap() > 0.0 && plan["memory_bytes"].as_f64().unwrap() > 12_800.0);
    assert_eq!(scratch.list(""), ["s.toml"]);
    study(&scratch, "--shard 1/4");
    assert!(scratch.run("study s.toml --dry-run").exits(0).stdout.contains("36 runs to do in 4 cells"));
}

#[test]
fn other_results_and_inputs_are_not_overwritten() {
    let scratch = scratch(STUDY);
    scratch.write("mine/notes.txt", "keep");
    scratch.run("study s.toml --out mine").refuses(&["other files"]);
    study(&scratch, "--out mine --force");
    assert_eq!(scratch.read("mine/notes.txt"), "keep");
    scratch.run("study scans --out mine").refuses(&["a different result"]);
    scratch.write("own/config.toml", STUDY);
    scratch.run("study own/config.toml --out own --force").refuses(&["is an input"]);
    assert_eq!(scratch.list("own"), ["config.toml"]);
    assert!(
        scratch.run("study mine/config.toml --out mine --no-report").exits(0).stderr.contains("reused 48")
    );
    #[cfg(unix)]
    {
        fs::create_dir_all(scratch.path("linked")).unwrap();
        std::os::unix::fs::symlink("../own", scratch.path("linked/work")).unwrap();
        scratch.run("study s.toml --out linked --force").refuses(&["is a link"]);
        assert_eq!(scratch.list("own"), ["config.toml"]);
    }
}

#[test]
fn a_forced_shard_leaves_nothing_of_the_study_that_it_replaces() {
    let scratch = scratch(&STUDY.replace("replicates = 12", "replicates = 2\ncheckpoints = [50]"));
    scratch.run("study s.toml --out out").exits(0);
    scratch.write("other.toml", "model.kind = 'gaussian'\nrun.draws = 9\nstudy.replicates = 2");
    scratch.run("study other.toml --out out --force --shard 1/2").exits(0);
    assert_eq!(scratch.list("out"), ["record.json", "work"]);
}

#[cfg(unix)]
#[test]
fn an_outside_sampler_is_checked_before_its_work_is_reused() {
    let scratch = scratch(
        "model.kind = 'gaussian'\nrun = { chains = 3, draws = 20, burn_in = 2 }
         study = { replicates = 4, grid = { 'model.correlation' = [0, 0.5] } }",
    );
    let sampler = include_str!("../programs/uniform.awk");
    scratch.write("sampler.awk", sampler);
    let with = |out: &str| study(&scratch, &format!("--out {out} -- awk -f sampler.awk"));
    let plan = || scratch.run("study s.toml --out a --dry-run --json -- awk -f sampler.awk").exits(0).json();
    assert!(plan()["seconds"].is_null());
    with("a --shard 1/8");
    assert!(plan()["runs"] == 7 && plan()["seconds"].as_f64().unwrap() > 0.0);
    with("a");
    assert_eq!(table(&scratch, "a/cells.csv")[0]["exact_ess_mean"], "");
    assert!(with("a").contains("reused 8"));
    scratch.write("sampler.awk", sampler.replace("- 0.5", "- 0.25"));
    assert!(with("a").contains("Set aside 8"));
    assert!(with("a").contains("reused 8"));
    with("b");
    assert_same(&scratch, "a", "b");
    scratch.run("study s.toml --out c -- false").refuses(&[
        "`false`",
        "in replicate",
        "model.correlation = 0",
    ]);
}

#[cfg(unix)]
#[test]
fn slurm_jobs_get_the_users_words_unchanged() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = scratch(STUDY);
    // This sbatch notes its arguments, and runs the script at once as the first task.
    let sbatch = "#!/bin/sh\nprintf '%s\\n' \"$@\" >>calls\nfor last; do :; done
        SLURM_ARRAY_TASK_ID=1 sh \"$last\" >>log 2>&1\necho '41;north'\n";
    scratch.write("bin/sbatch", sbatch);
    fs::set_permissions(scratch.path("bin/sbatch"), fs::Permissions::from_mode(0o755)).unwrap();
    let out = "it's $(touch x) \"1%\"";
    let mut command =
        scratch.command(r#"study s.toml --slurm 2 --no-report --sbatch "-p short -a 1-2%1 --comment='a b'""#);
    let path = format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap());
    let output = command.args(["--out", out]).env("PATH", path).output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("north"));
    let calls = scratch.read("calls");
    assert_eq!(calls.matches("-p\nshort\n--comment=a b\n").count(), 2);
    let (array, last) = calls.split_once("shard.sh").unwrap();
    assert!(array.contains("--array=1-2%1\n") && array.contains("1%%"));
    assert!(last.contains("--dependency=afterany:41\n--clusters=north\n") && !last.contains("1-2%1"));
    assert!(scratch.read("log").contains("Made 24 runs and reused 24") && !scratch.path("x").exists());
    study(&scratch, "--out whole");
    assert_same(&scratch, "whole", out);
}
