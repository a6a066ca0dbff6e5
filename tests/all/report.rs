//! The report and its figures, through the binary.

#![cfg(feature = "cli")]

use crate::common::Scratch;
use serde_json::Value;

const SMALL: &str = "--set run.chains=16 --set run.draws=2000";
const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// One of the figures of a result folder.
fn figure(scratch: &Scratch, folder: &str, id: &str) -> Value {
    let stored: Value = serde_json::from_str(&scratch.read(&format!("{folder}/figures.json"))).unwrap();
    stored["figures"]
        .as_array()
        .unwrap()
        .iter()
        .find(|figure| figure["id"] == id)
        .cloned()
        .unwrap_or_default()
}

/// The shape of a panel's first mark with this label.
fn shape<'a>(panel: &'a Value, label: &str) -> &'a Value {
    let mark = panel["marks"].as_array().unwrap().iter().find(|mark| mark["label"] == label);
    mark.unwrap_or_else(|| panic!("no `{label}` in {panel}"))["shape"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()
}

fn rows(value: &Value) -> Vec<Vec<f64>> {
    serde_json::from_value(value.clone()).unwrap()
}

/// The values of each row of a saved CSV file.
fn saved(scratch: &Scratch, name: &str) -> Vec<Vec<f64>> {
    let row = |line: &str| line.split(',').skip(2).map(|cell| cell.parse().unwrap()).collect();
    scratch.read(name).lines().skip(1).map(row).collect()
}

/// Four chains of 200 draws, from a function of the row's number.
fn table(header: &str, row: impl Fn(usize) -> String) -> String {
    (0..800).fold(format!("chain,{header}\n"), |csv, k| format!("{csv}{},{}\n", k / 200 + 1, row(k)))
}

fn noise(k: usize) -> f64 {
    ((k * k) as f64).sin()
}

#[test]
fn the_path_is_the_real_chain_one_coordinate_at_a_time() {
    let scratch = Scratch::new();
    scratch.run(&format!("run standard-normal {SMALL} --out a --save-draws d.csv")).exits(0);
    let path = rows(&shape(&figure(&scratch, "a", "path")["panels"][0], "after the burn-in")["points"]);
    assert_eq!((path.len(), &path[0]), (152, &vec![5.0, 8.0]));
    for (k, step) in path.windows(2).enumerate() {
        assert!(step[0][k % 2] != step[1][k % 2] && step[0][1 - k % 2] == step[1][1 - k % 2], "move {k}");
    }
    // The burn-in is one sweep, so the first kept draw is four half-steps from the start.
    assert!(path[4..].iter().step_by(2).eq(&saved(&scratch, "d.csv")[..74]));
}

#[test]
fn a_block_or_a_whole_step_is_said_to_be_one() {
    let scratch = Scratch::new();
    for (sampler, words) in [("{kind='metropolis'}", "whole step"), ("{blocks=[[1,3],[2,4]]}", "at once")] {
        scratch.run(&format!("run blocking {SMALL} --set \"sampler={sampler}\" --out a --force"));
        assert!(figure(&scratch, "a", "path")["caption"].as_str().unwrap().contains(words), "{sampler}");
    }
}

#[cfg(unix)]
#[test]
fn an_outside_program_is_shown_from_its_start() {
    let scratch = Scratch::new();
    let rows_printed: String = (1..=30).map(|k| format!("1,{k},{},{}\n", noise(k), noise(k + 50))).collect();
    scratch.write("rows.csv", format!("chain,draw,x[1],x[2]\n{rows_printed}"));
    scratch.run("run standard-normal --set run.chains=1 --set run.draws=20 --set run.burn_in=10 --out a -- cat rows.csv");
    let figure = figure(&scratch, "a", "path");
    let walk = shape(&figure["panels"][0], "after the burn-in");
    assert_eq!(rows(&walk["points"]), [vec![vec![5.0, 8.0]], saved(&scratch, "rows.csv")].concat());
    assert_eq!(walk["burn_in"], 11);
    assert!(figure["caption"].as_str().unwrap().contains("whole step"));
}

#[test]
fn curves_end_on_the_records_numbers_whether_draws_are_stored_or_not() {
    let scratch = Scratch::new();
    for store in [true, false] {
        let command =
            format!("run gaussian-mean --set run.draws=6000 --set run.store={store} --out a --force --json");
        let record = scratch.run(&command).exits(0).json();
        let last = |id: &str, label: &str| {
            let panel = &figure(&scratch, "a", id)["panels"][0];
            let line = shape(panel, label);
            (panel["title"].clone(), rows(if label == "exact" { &line[0] } else { line }).pop().unwrap())
        };
        let (name, error) = last("error", "estimate");
        let variable = record["variables"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        let number = |pointer: &str| variable.pointer(pointer).unwrap().as_f64().unwrap();
        let pairs = [
            (error[0], 6000.0),
            (error[1], (number("/mean") - number("/exact/mean")) / number("/exact/sd")),
            (last("error", "exact 95% band").1[2], 1.959_963_984_54 / number("/exact/ess_mean").sqrt()),
            (last("rhat", "estimate").1[1], number("/rhat_basic")),
            (last("rhat", "exact").1[1], number("/exact/rhat_basic")),
            (last("ess", "exact").1[1], number("/exact/ess_mean")),
        ];
        for (drawn, recorded) in pairs {
            assert!((drawn / recorded - 1.0).abs() < 1e-7, "{drawn} is not {recorded}, with store = {store}");
        }
    }
}

#[test]
fn report_draws_the_same_page_from_the_folder_alone() {
    let scratch = Scratch::new();
    scratch.write("d.csv", table("a,b", |k| format!("{},{}", noise(k), noise(k + 900))));
    let commands = [
        "run beta-binomial --set run.draws=1000",
        "diagnose d.csv",
        "study scans --set study.replicates=2 --set run.draws=200",
    ];
    for (k, command) in commands.into_iter().enumerate() {
        scratch.run(&format!("{command} --out {k}")).exits(0);
        let (page, moved) = (scratch.read(&format!("{k}/report.html")), format!("moved{k}"));
        std::fs::remove_file(scratch.path(&format!("{k}/report.html"))).unwrap();
        std::fs::rename(scratch.path(&k.to_string()), scratch.path(&moved)).unwrap();
        scratch.run(&format!("report {moved}")).exits(0);
        assert!(
            page.contains("<figure") && page == scratch.read(&format!("{moved}/report.html")),
            "{command}"
        );
    }
}

#[test]
fn the_figures_do_not_depend_on_threads_or_simd() {
    let scratch = Scratch::new();
    for config in ["scans", "beta-binomial"] {
        scratch.run(&format!("run {config} {SMALL} --out a --force --threads 1 --simd baseline"));
        scratch.run(&format!("run {config} {SMALL} --out b --force --threads 3"));
        assert!(scratch.read("a/figures.json") == scratch.read("b/figures.json"), "{config}");
    }
}

#[test]
fn exports_each_figure_and_the_path() {
    let scratch = Scratch::new();
    scratch.write(
        "d.csv",
        (0..12).fold("a,b\n".to_owned(), |csv, k| format!("{csv}{},{}\n", noise(k), noise(k + 20))),
    );
    scratch.run("diagnose d.csv --out a").exits(0);
    let listed = scratch.run("report a --export svg,png,gif --out b --json").exits(0).json();
    assert_eq!(listed["files"].as_array().unwrap().len(), scratch.list("b").len());
    assert!(scratch.read("b/traces.svg").starts_with("<svg viewBox="));
    assert!(std::fs::read(scratch.path("b/traces.png")).unwrap().starts_with(b"\x89PNG"));
    let gif = gif::Decoder::new(std::fs::File::open(scratch.path("b/path.gif")).unwrap()).unwrap();
    assert_eq!(gif.into_iter().map(Result::unwrap).count(), 12);

    scratch.run("report a --export svg --out b").exits(0);
    scratch.write("mine/traces.svg", "mine");
    scratch.run("report a --export svg --out mine").refuses(&["mine", "--force"]);
    assert_eq!(scratch.read("mine/traces.svg"), "mine");
}

#[test]
fn names_stay_text() {
    let scratch = Scratch::new();
    let row = |k| format!("{},{},{}", noise(k), noise(k + 900), noise(k + 1900));
    scratch.write("d.csv", table(&format!("{MARKUP},=1+1,a$\\beta$"), row));
    scratch.run("diagnose d.csv --out a").exits(0);
    scratch.run("report a --export svg").exits(0);
    for file in ["a/report.html", "a/traces.svg"] {
        let text = scratch.read(file);
        assert!(
            !text.contains("<img") && text.contains(">&lt;img src=x onerror=alert(1)&gt;</text>"),
            "{file}"
        );
        assert!(text.contains(">=1+1</text>") && text.contains(">a$\\beta$</text>"), "{file}");
    }
    assert!(scratch.read("a/summary.csv").contains("'=1+1"));
}

#[test]
fn the_worst_variables_come_first_and_keep_their_extremes() {
    let scratch = Scratch::new();
    let header: Vec<_> = (0..40).map(|i| format!("v{i}")).collect();
    let cell = |k: usize, i: usize| match i {
        7 if k == 333 => f64::NAN,
        31 if k == 777 => 1e6,
        31 => noise(k) + (k / 200) as f64,
        _ => noise(k + 1000 * i),
    };
    scratch.write(
        "d.csv",
        table(&header.join(","), |k| (0..40).map(|i| cell(k, i).to_string()).collect::<Vec<_>>().join(",")),
    );
    scratch.run("diagnose d.csv --out a").exits(0);
    let traces = &figure(&scratch, "a", "traces")["panels"];
    assert_eq!(
        (traces.as_array().unwrap().len(), &traces[0]["title"], &traces[1]["title"]),
        (6, &"v7".into(), &"v31".into())
    );
    assert_eq!(shape(&traces[0], "NaN or infinite")[0], 134.0);
    assert!(rows(&shape(&traces[1], "chain 4")[0]).contains(&vec![178.0, 1e6]));
    assert!(
        figure(&scratch, "a", "histograms")["panels"][1]["note"]
            .as_str()
            .unwrap()
            .starts_with("1 of 800 out of view")
    );
}

#[test]
fn degenerate_draws_give_a_page_of_finite_numbers() {
    let scratch = Scratch::new();
    let cells: [fn(usize) -> f64; 8] = [
        |_| 2.5,
        |_| f64::NAN,
        |k| (k / 200) as f64,
        |k| noise(k) * f64::MAX,
        |k| noise(k) * 1e-320,
        |k| 1e15 + noise(k),
        |k| if k % 3 == 0 { f64::NEG_INFINITY } else { noise(k) },
        |k| f64::from(k == 5),
    ];
    let tables = cells.map(|cell| table("a,b", |k| format!("{:e},{:e}", cell(k), cell(799 - k))));
    for text in
        tables.iter().map(String::as_str).chain(["a,b\n1,2\n", "a,b\n1,2\n3,5\n", "chain,a\n1,1\n2,4\n"])
    {
        scratch.write("d.csv", text);
        scratch.run("diagnose d.csv --out a --force").exits(0);
        scratch.run("report a").exits(0);
        let page = scratch.read("a/report.html");
        let mut attributes = page
            .split("<main>")
            .nth(1)
            .unwrap()
            .split("=\"")
            .skip(1)
            .filter_map(|rest| rest.split('"').next());
        assert_eq!(
            attributes.find(|value| value.contains("NaN") || value.contains("inf")),
            None,
            "{}",
            &text[..9]
        );
    }
    for run in [
        "chains=1, draws=1",
        "chains=1, draws=3, store=false",
        "chains=600, draws=2, burn_in=0",
        "chains=5, draws=7, lags=0",
    ] {
        let outcome = scratch.run(&format!("run beta-binomial --set 'run={{{run}}}' --out b --force"));
        assert!(matches!(outcome.code, Some(0 | 1 | 3)), "{outcome:?}");
        scratch.run("report b").exits(0);
    }
}

#[test]
fn a_large_run_makes_a_small_page() {
    let scratch = Scratch::new();
    let runs = [
        "high-dimensional --set run.draws=20",
        "standard-normal --set run.chains=20000 --set run.draws=10",
        "scans --set run.chains=1 --set run.draws=20000 --set run.lags=5000",
        "standard-normal --set run.chains=1 --set run.draws=10 --set run.burn_in=2e6",
    ];
    for run in runs {
        scratch.run(&format!("run {run} --out a --force"));
        assert!((100..1_500_000).contains(&scratch.read("a/report.html").len()), "{run}");
    }
    let note = figure(&scratch, "a", "burn-in")["panels"][0]["note"].to_string();
    assert!(note.contains("of 2,000,000 burn-in sweeps"), "{note}");
}

#[test]
fn no_report_leaves_no_report_of_another_result() {
    let scratch = Scratch::new();
    scratch.run(&format!("run standard-normal {SMALL} --out a")).exits(0);
    scratch.run(&format!("run scans {SMALL} --out a --force --no-report"));
    assert_eq!(scratch.list("a"), ["config.toml", "record.json", "summary.csv"]);
    scratch.run("report a").exits(0);
    let page = scratch.read("a/report.html");
    assert!(page.contains("without --no-report") && page.contains(r#"id="autocorrelation""#));
    scratch.run("report a --export gif").refuses(&["no path"]);

    scratch.write("b/report.html", "my own");
    scratch.run(&format!("run standard-normal {SMALL} --out b --force --no-report")).exits(0);
    assert_eq!(scratch.read("b/report.html"), "my own");
}

#[test]
fn a_forced_result_removes_the_earlier_one_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.write("d.csv", table("a", |k| noise(k).to_string()));
    let replace = || scratch.run("diagnose d.csv --out a --force --no-report").exits(0);
    let earlier = [
        "run standard-normal",
        "study scans --set study.replicates=2",
        "bench standard-normal --budget 0.05",
        "bench standard-normal bivariate --budget 0.05",
    ];
    for command in earlier {
        scratch.run(&format!("{command} --set run.draws=100 --out a --force"));
        assert!(scratch.path("a/report.html").exists(), "{command}");
        replace();
        let _ = std::fs::remove_dir_all(scratch.path("a/work"));
        assert_eq!(scratch.list("a"), ["record.json", "summary.csv"], "{command}");
    }
    scratch
        .run("study scans --set study.replicates=2 --set run.draws=100 --out a --force --shard 1/2")
        .exits(0);
    assert_eq!(scratch.list("a"), ["record.json", "work"]);

    // The data is the original, the table was never ours, and the config has been edited.
    scratch.write("a/points.csv", "x,y\n1,2\n3,5\n");
    scratch.write("a/cells.csv", "mine");
    scratch.write("m.toml", "model = { kind = 'gaussian-mean', data = 'a/points.csv' }");
    scratch.run(&format!("run m.toml {SMALL} --out a --force")).exits(0);
    scratch.write("a/config.toml", scratch.read("a/config.toml").replace("seed = 1", "seed = 2"));
    replace();
    assert_eq!(
        scratch.list("a"),
        ["cells.csv", "config.toml", "points.csv", "record.json", "summary.csv", "work"]
    );
}

#[test]
fn a_users_notes_and_tables_outlive_a_forced_result() {
    let scratch = Scratch::new();
    let study = "study scans --set study.replicates=2 --set run.draws=100 --out a --no-report";
    scratch.run(study).exits(0);
    scratch.write("a/checkpoints.csv", "mine");
    scratch.run(study).exits(0);
    scratch.run(&format!("run standard-normal {SMALL} --out a --force")).exits(0);
    let (config, record) = (scratch.read("a/config.toml") + "# notes\n", scratch.read("a/record.json"));
    scratch.write("a/config.toml", &config);
    scratch.run("bench a/config.toml --out a --force").refuses(&["is an input"]);
    assert_eq!(scratch.read("a/record.json"), record);
    scratch.write("d.csv", table("a", |k| noise(k).to_string()));
    scratch.run("diagnose d.csv --out a --force").exits(0);
    assert_eq!((scratch.read("a/config.toml"), scratch.read("a/checkpoints.csv")), (config, "mine".into()));
}

#[test]
fn the_exact_rhat_stands_beside_the_statistic_that_it_is_of() {
    let scratch = Scratch::new();
    let slow = "run bivariate --set model.correlation=0.9999 --set run.draws=100 --set run.init=stationary";
    let printed = scratch.run(&format!("{slow} --set run.burn_in=0 --out a")).stdout;
    let record: Value = serde_json::from_str(&scratch.read("a/record.json")).unwrap();
    let [plain, exact] = ["/rhat_basic", "/exact/rhat_basic"]
        .map(|key| record["variables"][0].pointer(key).unwrap().as_f64().unwrap());
    assert!(printed.contains(&format!("{plain:.3} {exact:.3}")), "{printed}");
}

#[test]
fn a_crowded_heatmap_keeps_some_of_its_labels() {
    let scratch = Scratch::new();
    let values = Vec::from_iter((0..30).map(|k| format!("0.{k:02}01"))).join(", ");
    let study = format!("replicates = 2, grid = {{ 'model.correlation' = [{values}], 'model.sd' = [1, 2] }}");
    scratch.write("s.toml", format!("model.kind = 'gaussian'\nrun.draws = 20\nstudy = {{ {study} }}"));
    scratch.run("study s.toml --out a").exits(0);
    scratch.run("report a --export svg").exits(0);
    let maps = scratch.read("a/heatmaps.svg");
    assert!(maps.contains(">0.2501<") && maps.contains("24 values of a key"));
}

#[test]
fn refuses_a_folder_that_it_cannot_trust() {
    let scratch = Scratch::new();
    scratch.run("report nowhere").refuses(&["nowhere", "record.json"]);
    scratch.run(&format!("run standard-normal {SMALL} --out a")).exits(0);
    let figures = scratch.read("a/figures.json");
    let damaged = [
        (figures[..1000].to_owned(), "column 1000"),
        (figures.replacen("\"format\":1", "\"format\":2", 1), "newer"),
        (figures.replacen("\"digest\":\"", "\"digest\":\"0", 1), "other draws"),
        (figures.replacen("\"id\":\"path\"", "\"id\":\"../path\"", 1), "`../path`"),
    ];
    for (text, cause) in damaged {
        scratch.write("a/figures.json", text);
        scratch.run("report a --export svg").refuses(&["figures.json", cause]);
    }
}

/// Each kind of axis, ink and shape of format 1, as its first release wrote them.
#[test]
fn opens_figures_of_format_1() {
    let scratch = Scratch::new();
    let digest = scratch.run(&format!("run standard-normal {SMALL} --out a --json")).json()["digest"].clone();
    let shapes = [
        r#""lines":[[[1,1],[2,3]]]"#,
        r#""hairlines":[[[1,1],[2,3]]]"#,
        r#""dashes":[[[1,1],[2,3]]]"#,
        r#""dots":[[1,1]]"#,
        r#""cloud":[[1,1]]"#,
        r#""band":[[1,1,2],[2,1,3]]"#,
        r#""error-bars":[[1,1,2]]"#,
        r#""levels":[2]"#,
        r#""rug":[2]"#,
        r#""span":[1,2]"#,
        r#""cells":[{"at":[1,1],"shade":0.5,"text":"t"}]"#,
        r#""walk":{"points":[[1,1],[2,1]],"burn_in":1}"#,
    ];
    let inks =
        [r#""exact""#, r#""estimate""#, r#"{"series":2}"#, r#""burn-in""#, r#""alert""#].into_iter().cycle();
    let marks: Vec<_> = shapes
        .iter()
        .zip(inks)
        .map(|(shape, ink)| format!(r#"{{"label":"m","ink":{ink},"shape":{{{shape}}}}}"#))
        .collect();
    let panels = [r#""linear""#, r#""count""#, r#""log""#, r#"{"names":["p","q"]}"#].map(|kind| {
        let axes = format!(r#""x":{{"label":"across","kind":{kind},"range":null}},"y":{{"label":"up","kind":{kind},"range":[1,9]}}"#);
        format!(r#"{{"title":"t","note":"n","is_square":false,{axes},"marks":[{}]}}"#, marks.join(","))
    });
    let figure = format!(r#"{{"id":"old","title":"Old","caption":"c","panels":[{}]}}"#, panels.join(","));
    scratch.write(
        "a/figures.json",
        format!(r#"{{"format":1,"generator":"gibbsbench","digest":{digest},"figures":[{figure}]}}"#),
    );
    scratch.run("report a --export svg").exits(0);
    assert_eq!(scratch.read("a/old.svg").matches(">across</text>").count(), 4);
}

#[test]
fn a_study_of_two_keys_has_heatmaps_of_its_cells() {
    let scratch = Scratch::new();
    let grid =
        "[study.grid]\n'sampler.scan' = ['systematic', 'random']\n'model.correlation' = [0.9, 0.2, 0.5]";
    scratch.write(
        "s.toml",
        format!(
            "model.kind = 'gaussian'\nrun = {{ chains = 8, draws = 200 }}\n[study]\nreplicates = 4\n{grid}"
        ),
    );
    let record = scratch.run("study s.toml --out a --json").exits(0).json();
    scratch.run("report a --export svg").exits(0);
    let (maps, curves) = (scratch.read("a/heatmaps.svg"), scratch.read("a/ess.svg"));
    for cell in record["cells"].as_array().unwrap() {
        let ess = |row: &&Value| row["measures"]["ess_mean"]["value"].as_f64().unwrap();
        let slowest =
            cell["rows"].as_array().unwrap().iter().min_by(|a, b| ess(a).total_cmp(&ess(b))).unwrap();
        assert!(maps.contains(&format!(
            ">{:.3}</text>",
            slowest["measures"]["rhat_median"]["value"].as_f64().unwrap()
        )));
    }
    let places = [">0.2<", ">0.5<", ">0.9<"].map(|tick| curves.find(tick).unwrap());
    assert!(places.is_sorted() && curves.contains(">scan = random<") && curves.contains(">exact, in each"));
}

#[test]
fn the_recipe_of_a_diagnosis_keeps_its_weights() {
    let scratch = Scratch::new();
    scratch.write("d.csv", table("a,w", |k| format!("{},{}", noise(k), 1 + k % 3)));
    scratch.run("diagnose d.csv --weights w --out a").exits(0);
    assert!(scratch.read("a/report.html").contains("diagnose d.csv --weights w"));
}
