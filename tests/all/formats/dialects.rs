//! Which columns are special, on what evidence, and what is said when that is in doubt.

use std::fs;
use std::path::{Path, PathBuf};

use gibbsbench::formats::{Choice, ReadOptions, read_draws, write_draws};
use gibbsbench::{Config, Diagnosis, Draws, Experiment};

use super::{EXTENSIONS, assert_refused, read, read_with, round_trip, shown};

fn choosing(chain: &str, draw: &str, weights: &str) -> ReadOptions {
    let choice = |text: &str| if text.is_empty() { Choice::Detect } else { text.parse().unwrap() };
    ReadOptions {
        chain_column: choice(chain),
        draw_column: choice(draw),
        weights: choice(weights),
        ..ReadOptions::default()
    }
}

fn keeping(variables: &[&str]) -> ReadOptions {
    ReadOptions { variables: variables.iter().map(|&name| name.into()).collect(), ..ReadOptions::default() }
}

#[test]
fn a_name_alone_makes_no_column_special() {
    for (table, expected) in [
        ("chain,x\n0.5,1\n1.5,2\n", "chain: 0.5 1.5; x: 1 2"),
        ("diverging,x\n0,1\n2.5,2\n", "diverging: 0 2.5; x: 1 2"),
        ("draw,x\n1,1\n2,2\n0.5,3\n", "draw: 1 2 0.5; x: 1 2 3"),
        (
            "warmup,weight,tree_depth,tau_log__\n1,2,3,4\n",
            "warmup: 1; weight: 2; tree_depth: 3; tau_log__: 4",
        ),
        ("replicate_id,walker\n1,2\n2,3\n", "replicate_id: 1 2; walker: 2 3"),
        ("X1.1,X2.1\n1,2\n", "X1.1: 1; X2.1: 2"),
        ("X1.a,X2.a,b\n1,2,3\n", "X1.a: 1; X2.a: 2; b: 3"),
    ] {
        let loaded = read(table);
        assert_eq!(loaded.as_ref().unwrap().divergences, None);
        assert_eq!(shown(loaded), expected);
    }
}

#[test]
fn other_layouts_are_understood() {
    for (table, expected) in [
        ("X1.s.1..2.,X2.s.1..2.,X1.b.x,X2.b.x\n1,2,3,4\n", "s[1,2]: 1 | 2; b.x: 3 | 4"),
        ("CHAIN1.a,CHAIN2.a\n1,2\n", "a: 1 | 2"),
        ("a,b,\n1,3,\"(0, 0)\"\n2,4,\"(1, 0)\"\n", "a: 1 | 2; b: 3 | 4"),
        ("Chain ID,a\n1,1\n2,2\n", "a: 1 | 2"),
        ("#\u{a0}a\u{a0}b\n1 2\n", "a: 1; b: 2"),
        ("draw,iteration,a\n0,501,5\n1,502,5\n2,503,6\n3,504,5\n", "a: 5 5 6 5"),
        ("a,b,a.1,b.1\n1,2,3,4\n", "a: 1 | 3; b: 2 | 4"),
        ("[ID: 94]\nGen\tr(A<->C){1,2}\n1\t5\n100\t6\n200\t7\n300\t8\n", "r(A<->C){1,2}: 5 6 7 8"),
        ("chain,draw,\"('t[0]', 'a')\",\"('t[1]', \"\"Paul's\"\")\"\n0,0,1,2\n", "t[0]: 1; t[1]: 2"),
        ("sample,chain,draw,a\n\"(0, 0)\",0,0,5\n\"(0, 1)\",0,1,6\n", "a: 5 6"),
        ("chain,draw,k,t_dim_0,s,t\n0,0,a,0,1.5,3\n0,0,b,0,2.5,3\n", "s[a]: 1.5; s[b]: 2.5; t[0]: 3"),
        ("# weight minuslogpost\n2 0.5\n0 9\n1 1.5\n", "minuslogpost: 0.5 0.5 1.5"),
        ("is_adapt,numerical_error,n_steps,a\nmissing,missing,missing,0\n1,0,1,5\n0,0,1,6\n", "a: 6"),
    ] {
        assert_eq!(shown(read(table)), expected, "{table}");
    }
}

#[test]
fn what_is_in_doubt_names_the_flag_that_settles_it() {
    for (table, _flag, [chain, draw], expected) in [
        ("chain,x\n5,1\n3,2\n9,3\n", "--chain-column none", ["none", ""], "chain: 5 3 9; x: 1 2 3"),
        ("iter,x\n5,1\n3,2\n9,3\n", "--draw-column none", ["", "none"], "iter: 5 3 9; x: 1 2 3"),
        ("iter,x\n5,1\n3,2\n9,3\n", "--draw-column iter", ["", "iter"], "x: 2 1 3"),
        ("draw,x\n5,1\n3,2\n5,3\n", "--draw-column none", ["", "none"], "draw: 5 3 5; x: 1 2 3"),
        ("run,draw,x\n1,1,1\n1,2,2\n2,1,3\n2,2,4\n", "--chain-column run", ["run", ""], "x: 1 2 | 3 4"),
        (
            "i,draw,x\n1,1,1\n1,2,2\n2,1,3\n2,2,4\n",
            "--chain-column none",
            ["none", ""],
            "x[1]: 1 2; x[2]: 3 4",
        ),
        ("chain1.a,chain2.b\n1,2\n", "--chain-column none", ["none", ""], "chain1.a: 1; chain2.b: 2"),
        ("t,variable,value\n2,a,1\n1,a,2\n", "--draw-column", ["", "t"], "a: 2 1"),
    ] {
        assert_refused(read(table), "_column`");
        assert!(!shown(read(table)).contains("--"), "the library names a flag for {table}");
        #[cfg(feature = "cli")]
        {
            let scratch = crate::common::Scratch::new();
            scratch.write("d.csv", table);
            scratch.run("diagnose d.csv").refuses(&[_flag]);
        }
        assert_eq!(shown(read_with(&[table], &choosing(chain, draw, ""))), expected);
    }
    assert_refused(read_with(&["run,x\n1,2\n"], &choosing("runs", "", "")), "did you mean `run`?");
    assert_refused(read("chain,warmup,x\n1,1,1\n"), "marks every row as warm-up");
    assert_refused(read("chain,warmup,x\n1,0,1\n1,1,2\n1,0,3\n"), "line 3: column `warmup`");
    assert_refused(
        read("chain,draw,i,x\n1,1,1,5.5\n1,1,2,6.5\n1,2,1,7.5\n"),
        "this draw has `[1]` but no `[2]`",
    );
}

#[test]
fn what_was_made_of_each_column_is_said() {
    let table = "superchain,chain,draw,note,energy__,treedepth__,log_weight,x\n\
                 b,1,2,u,5,3,0,1\nb,1,1,u,6,4,0,2\na,1,1,u,7,5,0,3\na,1,2,u,8,6,0,4\n";
    let loaded = read(table).unwrap();
    let columns = &loaded.columns;
    let taken = [&columns.superchain, &columns.chain, &columns.draw, &columns.weight];
    assert_eq!(taken.map(|name| name.clone().unwrap()), ["superchain", "chain", "draw", "log_weight"]);
    assert_eq!(columns.left_out, ["note", "energy__", "treedepth__"]);
    for words in ["`superchain`", "`chain`", "`draw`", "sorted the rows", "`log_weight`", "note", "energy__"]
    {
        assert!(loaded.notes.concat().contains(words), "{words}: {:?}", loaded.notes);
    }
    assert_eq!(loaded.superchains, Some(vec![0, 1]));
    assert_eq!(shown(Ok(loaded)), "x: 2 1 | 3 4");
    // In the order of the draws the energy is 0, 1, 5: squared changes of 17, and squares of 14 about its mean.
    let sorted = read("draw,energy__,x\n2,1,0\n1,0,0\n3,5,0\n").unwrap().trajectories.unwrap();
    assert!((sorted.e_bfmi[0].unwrap() - 17.0 / 14.0).abs() < 1e-12);
    let files = ["superchain,x\nb,1\n", "superchain,x\na,1\n", "superchain,x\nb,1\n"];
    assert_eq!(read_with(&files, &ReadOptions::default()).unwrap().superchains, Some(vec![0, 1, 0]));
}

#[test]
fn each_stan_file_has_its_own_limit_on_the_depth() {
    let stan =
        |limit| format!("# max_depth = {limit}\nlp__,accept_stat__,treedepth__\n0,1,4\n0,1,3\n0,1,4\n");
    let options = ReadOptions { burn_in: 1, ..ReadOptions::default() };
    let found = |files: &[String]| read_with(files, &options).unwrap().trajectories.unwrap();
    let (same, mixed) = (found(&[stan(4), stan(4)]), found(&[stan(4), stan(9)]));
    assert_eq!((same.max_tree_depth, same.at_max_tree_depth), (Some(4), Some(2)));
    assert_eq!((mixed.max_tree_depth, mixed.at_max_tree_depth), (None, Some(1)));
}

#[track_caller]
fn assert_weights(draws: &Draws, expected: &[f64]) {
    let weights = draws.weights().unwrap();
    assert!(
        weights.len() == expected.len() && weights.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12),
        "{weights:?}"
    );
    assert_eq!(draws.names(), ["x"]);
}

#[test]
fn weights_follow_their_rows_and_are_never_variables() {
    let ln3 = 3_f64.ln();
    for (table, column) in [
        ("draw,w,x\n2,3,1\n1,1,2\n".into(), "w"),
        (format!("log_w,x\n0,1\n{ln3},2\n"), "log_w"),
        (format!("x,.log_weight\n1,0\n2,{ln3}\n"), ""),
        (format!("draw,variable,value\n1,x,1\n1,.log_weight,0\n2,x,2\n2,.log_weight,{ln3}\n"), ""),
        (format!("draw,.log_weight,variable,value\n1,0,x,1\n2,{ln3},x,2\n"), ""),
        (format!("1.x,2.x,1..log_weight,2..log_weight\n1,2,0,{ln3}\n"), ""),
    ] {
        assert_weights(&read_with(&[table], &choosing("", "", column)).unwrap().draws, &[0.5, 1.5]);
    }
    let reweighted = read_with(&["# weight minuslogpost x\n0.1 0 1\n0.3 0 2\n"], &keeping(&["x"]));
    assert_weights(&reweighted.unwrap().draws, &[0.5, 1.5]);
    assert_eq!(
        shown(read_with(&["log_weight,.log_weight\n4,0\n"], &choosing("", "", "none"))),
        "log_weight: 4"
    );
    assert_refused(
        read_with(&["w,x\n1,1\n-1,2\n"], &choosing("", "", "w")),
        "`w` has -1 at draw 2 of chain 1",
    );
    assert_refused(read("log_weight,x\nNA,1\n"), "no weight");
    assert_refused(read("# weight minuslogpost\n1e17 0\n"), "memory");
    assert_refused(
        read_with(&["log_weight,x\n0,1\n", "x\n1\n"], &ReadOptions::default()),
        "file2: has no importance",
    );
}

#[test]
fn saving_keeps_the_weights_or_is_refused() {
    let draws = Draws::new(vec!["x".into()], 2, vec![1.0, 2.0, 3.0, 4.0]).unwrap();
    let draws = draws.with_log_weights([0.0, 1.0, 2.0, 1.0].map(f64::ln).into()).unwrap();
    for &extension in EXTENSIONS {
        if extension == "npy" {
            let error = write_draws(&tempfile::tempdir().unwrap().path().join("a.npy"), &draws).unwrap_err();
            assert!(error.to_string().contains("weights"));
        } else {
            assert_weights(&round_trip(&draws, extension), &[0.0, 1.0, 2.0, 1.0]);
        }
    }
}

#[test]
fn walkers_are_one_ensemble_unless_the_user_knows_better() {
    let table = "step,walker,x\n".to_owned()
        + &String::from_iter((0..48).map(|i| format!("{},{},{i}.5\n", i / 4, i % 4)));
    let with = |ensemble| read_with(&[&table], &ReadOptions { ensemble, ..ReadOptions::default() });
    assert_eq!([None, Some(2)].map(|size| with(size).unwrap().draws.ensemble()), [4, 2]);
    assert_refused(with(Some(3)), "4 chains do not make whole ensembles of 3");
    if cfg!(feature = "formats") {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/exports/emcee-backend/chain.h5");
        assert_eq!(read_draws(&[path], &ReadOptions::default()).unwrap().draws.ensemble(), 8);
    }
}

#[test]
fn elements_are_chosen_by_label_by_place_or_in_round_brackets() {
    let table = "t[Choate],t[Deerfield],\"S(1,2)\",\"m[1, 2]\"\n1,2,3,4\n";
    for (pattern, expected) in [
        ("t[Choate]", "t[Choate]: 1"),
        ("t[2]", "t[Deerfield]: 2"),
        ("S", "S(1,2): 3"),
        ("m[1,2]", "m[1, 2]: 4"),
    ] {
        assert_eq!(shown(read_with(&[table], &keeping(&[pattern]))), expected);
    }
}

/// Writes files into a folder that lasts as long as the first value.
fn saved(files: &[(&str, &str)]) -> (tempfile::TempDir, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter(files.iter().map(|(name, _)| folder.path().join(name)));
    paths.iter().zip(files).for_each(|(path, (_, text))| fs::write(path, text).unwrap());
    (folder, paths)
}

#[test]
fn the_other_files_of_jags_are_no_chains() {
    let (_folder, paths) = saved(&[
        ("CODAchain0.txt", "1 8\n2 9\n"),
        ("CODAchain1.txt", "1 0.5\n2 1.5\n"),
        ("CODAindex.txt", "mu 1 2\n"),
        ("CODAindex0.txt", "pD 1 2\n"),
        ("CODAtable0.txt", ""),
        ("CODAtable1.txt", "mu 1\n"),
    ]);
    let found = |paths| shown(read_draws(paths, &ReadOptions::default()).map_err(|error| error.to_string()));
    assert_eq!([found(&paths), found(&paths[..3])], ["mu: 0.5 1.5"; 2]);
    fs::remove_file(&paths[3]).unwrap();
    assert_eq!(found(&paths[..3]), "mu: 8 9 | 0.5 1.5");
}

#[test]
fn an_array_that_counts_from_zero_or_has_labels_is_matched_to_the_model() {
    let (_folder, config) =
        saved(&[("m.toml", "[model]\nkind = 'gaussian'\nmean = [10, 20]\ncovariance = [[1, 0], [0, 1]]\n")]);
    let experiment = Experiment::new(&Config::load(&config[0]).unwrap()).unwrap();
    let matched = |header: &str, variables: &[&str]| {
        let row = Vec::from_iter(header.split(',').map(|_| "0.5")).join(",");
        let (_folder, paths) = saved(&[("a.csv", &format!("{header}\n{row}\n{row}\n"))]);
        let diagnosis =
            Diagnosis { read: keeping(variables), against: Some(&experiment), ..Diagnosis::default() };
        let record = diagnosis.of_files(&paths).map_err(|error| error.to_string())?.record;
        let means = record.variables.iter().map(|variable| variable.exact.as_ref()?.mean);
        Ok::<_, String>((Vec::from_iter(means), record.notes.concat().contains("Matched `")))
    };
    for header in ["x[0],x[1]", "x_0,x_1", "X.0.,X.1.", "x[Choate],x[Andover]", "x[2020],x[2024]"] {
        assert_eq!(matched(header, &[]), Ok((vec![Some(10.0), Some(20.0)], true)), "{header}");
    }
    assert_eq!(matched("x[2],x[1],x0", &[]), Ok((vec![Some(20.0), Some(10.0), None], false)));
    assert_eq!(matched("x[0],x[1]", &["x[1]"]), Ok((vec![Some(20.0)], true)));
    assert_eq!(matched("x[a],x[b]", &["x[b]"]), Ok((vec![Some(20.0)], true)));
    assert!(matched("x[0],x[1],x[2]", &[]).unwrap_err().contains("more elements"));
    assert!(matched("x[a],x[b],x[c]", &[]).unwrap_err().contains("one of 3 labels"));
}
