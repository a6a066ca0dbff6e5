//! The non-Gaussian models and the generic samplers, through the command line.
#![cfg(feature = "cli")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn config(name: &str) -> PathBuf {
    project(&format!("configs/{name}.toml"))
}

/// Runs `exact` or `run` in an empty folder, with `settings` as `--set` flags.
fn gibbsbench(command: &str, config: &Path, settings: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    Command::new(env!("CARGO_BIN_EXE_gibbsbench"))
        .current_dir(folder.path())
        .args([command, "--json"])
        .arg(config)
        .args((command == "run").then_some("--no-report"))
        .args(settings.iter().flat_map(|setting| ["--set", setting]))
        .output()
        .unwrap()
}

fn message(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

fn record(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", message(output)))
}

fn exact(config: &Path, settings: &[&str]) -> Vec<Value> {
    let record = record(&gibbsbench("exact", config, settings));
    record["variables"].as_array().unwrap().iter().map(|variable| variable["exact"].clone()).collect()
}

fn assert_close(found: &Value, expected: f64, tolerance: f64, what: &str) {
    let close = found.as_f64().is_some_and(|found| (found - expected).abs() <= tolerance * expected.abs());
    assert!(close, "{what}: {found} for {expected}");
}

#[test]
fn exact_answers_match_independent_ones() {
    for kind in
        ["beta-binomial", "gamma-poisson", "gaussian-mixture", "hierarchical-normal", "linear-regression"]
    {
        let case = project(&format!("tests/cases/model-{kind}"));
        let expected: Value = serde_json::from_slice(&fs::read(case.join("expected.json")).unwrap()).unwrap();
        let (expected, found) =
            (expected["variables"].as_object().unwrap(), exact(&case.join("config.toml"), &[]));
        assert_eq!(found.len(), expected.len());
        for ((name, expected), found) in expected.iter().zip(found) {
            for (key, value) in expected["exact"].as_object().unwrap() {
                let check = |found, value: &Value| {
                    assert_close(found, value.as_f64().unwrap(), 1e-8, &format!("{kind} {name} {key}"))
                };
                match value.as_array() {
                    Some(list) => {
                        list.iter().enumerate().for_each(|(lag, value)| check(&found[key][lag], value))
                    }
                    None => check(&found[key], value),
                }
            }
        }
    }
}

#[test]
fn longley_agrees_with_r() {
    // The estimates and standard errors of `lm(Employed ~ ., longley)`, on 9 degrees of freedom.
    let lm = [
        (-3.482_258_634_595_81e3, 8.904_203_836_073_76e2),
        (1.506_187_227_137_30e-2, 8.491_492_577_476_74e-2),
        (-3.581_917_929_259_10e-2, 3.349_100_777_224_34e-2),
        (-2.020_229_803_816_82e-2, 4.883_996_816_517_03e-3),
        (-1.033_226_867_173_59e-2, 2.142_741_631_616_76e-3),
        (-5.110_410_565_357_90e-2, 2.260_732_000_693_73e-1),
        (1.829_151_464_613_55, 4.554_784_991_422_13e-1),
    ];
    let found = exact(&config("longley"), &[]);
    for (found, (estimate, error)) in found.iter().zip(lm) {
        assert_close(&found["mean"], estimate, 1e-8, "estimate");
        assert_close(&found["sd"], error * (9.0f64 / 7.0).sqrt(), 1e-8, "sd");
    }
    assert_close(&found[7]["mean"], 0.092_936_006_167_324_5 * 9.0 / 7.0, 1e-8, "sigma2");
}

#[test]
fn moments_that_do_not_exist_are_null() {
    let defined = |name, settings: &[&str]| -> Vec<[bool; 2]> {
        exact(&config(name), settings)
            .iter()
            .map(|exact| ["mean", "sd"].map(|key| exact[key].is_f64()))
            .collect()
    };
    let rows = |data| defined("longley", &["model.response='y'", data]);
    assert_eq!(rows("model.data={y=[1,2]}"), [[false, false], [false, false]]);
    assert_eq!(rows("model.data={y=[1,2,4]}"), [[true, false], [false, false]]);
    assert_eq!(rows("model.data={y=[1,2,4,8,9]}"), [[true, true], [true, false]]);
    assert_eq!(
        defined("eight-schools", &["model.y=[1]", "model.sigma=[2]"]),
        [[true, true], [true, false], [true, true]]
    );
}

/// Modes near enough for every sampler to cross.
const OVERLAPPING: &[&str] = &["model.means=[[-1,-1],[1,1]]", "run.init='overdispersed'"];

#[test]
fn every_supported_pair_passes_and_the_rest_are_refused() {
    const REJECTION: &str = "sampler.update='rejection'";
    const BLOCKS: &str = "sampler.blocks";
    const OVERRELAXATION: &str = "sampler.overrelaxation=0.5";
    // A config, changes to it, its number of variables, and what it refuses.
    let models: [(&str, &[&str], usize, &[&str]); 7] = [
        ("beta-binomial", &[], 2, &[BLOCKS, OVERRELAXATION]),
        ("eight-schools", &["model.y=[28,8,-3]", "model.sigma=[15,10,16]"], 5, &[BLOCKS, OVERRELAXATION]),
        (
            "eight-schools-centered",
            &["model.y=[8,-7,1]", "model.sigma=[1,2,1]"],
            5,
            &[BLOCKS, OVERRELAXATION],
        ),
        (
            "pumps",
            &["model.counts=[5,1,22]", "model.exposures=[94.3,1.05,10.5]"],
            5,
            &[BLOCKS, OVERRELAXATION],
        ),
        ("regression", &["model.intercept=false", "model.predictors=['air_flow']"], 2, &[OVERRELAXATION]),
        ("stuck-mixture", OVERLAPPING, 2, &[REJECTION, BLOCKS, OVERRELAXATION]),
        ("stuck-mixture", &["model={kind='gaussian',correlation=0.5}", "run.init='overdispersed'"], 2, &[]),
    ];
    for (name, changes, variables, refused) in models {
        let blocks = format!("{BLOCKS}={:?}", Vec::from_iter((1..=variables).rev().map(|i| [i])));
        let samplers = [
            "sampler.scan='systematic'",
            "sampler.scan='symmetric'",
            "sampler.scan='random'",
            "sampler.scan='permutation'",
            REJECTION,
            "sampler.update='slice'",
            "sampler.update='metropolis'",
            "sampler.kind='metropolis'",
            "sampler.kind='independent'",
            OVERRELAXATION,
            &blocks,
        ];
        for sampler in samplers {
            // A random walk's sweep is one proposal. Alpha allows for the number of runs here.
            let thin = if sampler.contains("metropolis") { "run.thin=12" } else { "run.thin=2" };
            let settings =
                [changes, &[sampler, thin, "run.draws=250", "verdict.alpha=1e-5", "verdict.tolerance=0.25"]]
                    .concat();
            let output = gibbsbench("run", &config(name), &settings);
            if refused.iter().any(|refused| sampler.starts_with(refused)) {
                assert_eq!(output.status.code(), Some(2), "{name} with {sampler}");
                assert!(message(&output).contains("support"), "{}", message(&output));
            } else {
                let verdict = &record(&output)["verdict"];
                assert_eq!(verdict["status"], "pass", "{name} with {sampler}: {verdict}");
            }
        }
    }
}

#[test]
fn the_shipped_configs_do_as_they_say() {
    let run = |name, draws| record(&gibbsbench("run", &config(name), &[draws]));
    for name in ["beta-binomial", "longley", "pumps", "regression"] {
        assert_eq!(run(name, "run.draws=500")["verdict"]["status"], "pass", "{name}");
    }
    assert_eq!(run("stuck-mixture", "run.draws=500")["verdict"]["status"], "fail");

    let [quick, slow] = ["eight-schools", "eight-schools-centered"].map(|name| {
        let record = run(name, "run.draws=4000");
        assert_eq!(record["verdict"]["status"], "pass", "{name}: {}", record["verdict"]);
        record["variables"][1]["ess_bulk"].as_f64().unwrap()
    });
    assert!(quick > 5.0 * slow, "the ESS of tau is {quick} and {slow}");
}

#[test]
fn blocks_of_coefficients_can_be_chosen() {
    let settings = [
        "model.data={y=[1,3,2,7,4,9,8,6],a=[-3,-2,-1,0,1,2,4,3],b=[1,0,1,0,2,1,0,-1]}",
        "model.response='y'",
    ];
    let with =
        |blocks| gibbsbench("run", &config("longley"), &[settings[0], settings[1], "run.draws=500", blocks]);
    assert_eq!(record(&with("sampler.blocks=[[3,1],[4],[2]]"))["verdict"]["status"], "pass");
    assert!(message(&with("sampler.blocks=[[1,2],[3,4]]")).contains("block of its own"));
}

#[test]
fn bad_models_are_refused_with_the_cause() {
    let cases: [(&str, &[&str], &str); 17] = [
        ("longley", &["model.data={employed=[1,2],a=[3,5]}"], "improper"),
        ("longley", &["model.data={employed=[0.1,0.2,0.3,0.5],a=[1,2,3,5]}"], "the fit is exact"),
        (
            "longley",
            &["model.data={employed=[1,4,2,8],a=[1,2,3,5],b=[0.1,0.2,0.3,0.5]}"],
            "`b` is a linear function of `a`",
        ),
        ("longley", &["model.data={employed=[1,4,2,8],a=[7,7,7,7]}"], "rank-deficient"),
        ("longley", &["model.data={employed=[1,4,2,8],a=[0,0,0,0]}", "model.intercept=false"], "all zero"),
        ("longley", &["model.predictors=['gnp','employed']"], "cannot also be a predictor"),
        ("pumps", &["model.counts=[1,-2]", "model.exposures=[1,1]"], "negative"),
        ("pumps", &["model.counts=[1,2.5]", "model.exposures=[1,1]"], "whole number"),
        ("pumps", &["model.counts=[1,2]"], "has length 10, but counts has length 2"),
        ("pumps", &["model.beta_rate=0"], "improper"),
        ("pumps", &["model.beta_shape=1e30"], "did not converge"),
        ("eight-schools", &["model.y=[1]", "model.sigma=[0]"], "must be positive"),
        ("beta-binomial", &["model.alpha=0"], "improper"),
        ("beta-binomial", &["model.beta=0.01", "sampler.update='slice'"], "rounds to 0 or 1"),
        ("stuck-mixture", &["sampler.update='rejection'"], "not log-concave"),
        ("stuck-mixture", &["model.covariances=[[[1,2],[2,1]],[[1,0],[0,1]]]"], "not positive definite"),
        ("stuck-mixture", &["model.covariances=[[[1,0.5],[0,1]],[[1,0],[0,1]]]"], "not symmetric"),
    ];
    for (name, settings, cause) in cases {
        let output = gibbsbench("run", &config(name), settings);
        assert_eq!(output.status.code(), Some(2), "{settings:?}");
        assert!(message(&output).contains(cause), "{settings:?}: {}", message(&output));
    }
}

#[test]
fn lists_can_come_from_a_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("pumps.csv"), "pump,exposures,counts\nA,94.3,5\nB,1.05,1\n").unwrap();
    let inline = exact(&config("pumps"), &["model.counts=[5,1]", "model.exposures=[94.3,1.05]"]);
    for keys in ["data = 'pumps.csv'", "counts = 'pumps.csv'\nexposures = [94.3, 1.05]"] {
        let path = folder.path().join("pumps.toml");
        fs::write(&path, format!("[model]\nkind = 'gamma-poisson'\n{keys}")).unwrap();
        assert_eq!(exact(&path, &[]), inline);
    }
}

#[test]
fn a_slight_component_does_not_set_the_width_of_a_slice() {
    let config = "sampler.update = 'slice'\nrun = { chains = 8, draws = 500 }\n[model]\nkind = 'gaussian-mixture'\n\
                  weights = [1, 1e-6, 1]\nmeans = [[0], [0], [0]]\ncovariances = [[[1]], [[1e-10]], [[1]]]";
    let effort = gibbsbench::Experiment::parse(config).unwrap().run().unwrap().record.effort.remove(0);
    assert!(effort.evaluations < 10 * effort.updates, "{effort:?}");
}
