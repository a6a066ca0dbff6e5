//! The readers against files that other tools wrote, and against typed, damaged and mutated ones.

mod damage;
mod dialects;
mod layouts;
mod saving;

use std::fs;
use std::path::{Path, PathBuf};

use gibbsbench::Draws;
use gibbsbench::diagnostics::{Options, summarize};
use gibbsbench::formats::{Loaded, ReadOptions, read_draws, write_draws};
use serde_json::Value;

const EXTENSIONS: &[&str] =
    if cfg!(feature = "formats") { &["csv", "npy", "parquet", "nc"] } else { &["csv"] };

/// The folder, files and chosen variables of each reference case that this build can read.
fn cases() -> Vec<(PathBuf, Vec<PathBuf>, Vec<String>)> {
    let roots =
        ["tests/cases", "tests/formats/exports"].map(|root| Path::new(env!("CARGO_MANIFEST_DIR")).join(root));
    let entries = roots.iter().flat_map(|root| fs::read_dir(root).unwrap());
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let case = |folder: PathBuf| {
        let args = fs::read_to_string(folder.join("args")).ok()?;
        let is_binary = [".np", ".parquet", ".nc", ".h5"].iter().any(|extension| args.contains(extension));
        let is_ours =
            !folder.file_name()?.to_str()?.starts_with("stat-") && (cfg!(feature = "formats") || !is_binary);
        let (files, variables) = args.split_once("--variables").unwrap_or((&args, ""));
        let files = files.lines().map(|name| folder.join(name)).collect();
        is_ours.then_some((folder, files, variables.trim().split_terminator(',').map(String::from).collect()))
    };
    folders.into_iter().filter_map(case).collect()
}

/// Reads files called `1`, `2` and so on, with the given contents.
fn read_with(files: &[impl AsRef<[u8]>], options: &ReadOptions) -> Result<Loaded, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (1..=files.len()).map(|number| folder.path().join(number.to_string())).collect();
    paths.iter().zip(files).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    let prefix = folder.path().join("").display().to_string();
    read_draws(&paths, options).map_err(|error| error.to_string().replace(&prefix, "file"))
}

fn read(file: impl AsRef<[u8]>) -> Result<Loaded, String> {
    read_with(&[file], &ReadOptions::default())
}

/// Draws as `a: 1 2 | 3 4; b: ...`, with a bar between chains.
fn shown(loaded: Result<Loaded, String>) -> String {
    let draws = match loaded {
        Ok(loaded) => loaded.draws,
        Err(error) => return error,
    };
    let variable = |(index, name)| {
        let chain = |chain| Vec::from_iter(draws.chain(index, chain).iter().map(f64::to_string)).join(" ");
        format!("{name}: {}", Vec::from_iter((0..draws.chains()).map(chain)).join(" | "))
    };
    Vec::from_iter(draws.names().iter().enumerate().map(variable)).join("; ")
}

#[track_caller]
fn assert_refused(result: Result<Loaded, String>, words: &str) {
    let is_error = result.is_err();
    let text = shown(result);
    assert!(is_error && text.contains(words), "expected an error with `{words}`, found {text}");
}

#[test]
fn reference_cases_give_the_summaries_of_posterior() {
    assert!(cases().len() > 20);
    for (folder, files, variables) in cases() {
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let loaded = read_draws(&files, &ReadOptions { variables, ..ReadOptions::default() })
            .map_err(|error| error.to_string());
        if let Some(mentions) = expected["mentions"].as_array() {
            mentions.iter().for_each(|words| assert_refused(loaded.clone(), words.as_str().unwrap()));
            continue;
        }
        let (Loaded { draws, named, divergences, .. }, variables) =
            (loaded.unwrap(), expected["variables"].as_object().unwrap());
        for (key, found) in [("chains", draws.chains()), ("draws", draws.draws())] {
            assert!(expected.get(key).is_none_or(|wanted| wanted == found), "{folder:?}: {found} {key}");
        }
        if let Some(wanted) = expected["source"]["divergences"].as_u64() {
            assert_eq!(divergences, Some(wanted as usize), "{folder:?}");
        }
        assert_eq!(draws.names().len(), variables.len(), "{folder:?}");
        assert!(
            if named { expected["match"].is_null() } else { draws.names()[0].starts_with("x[") },
            "{folder:?}"
        );
        for (summary, by_position) in summarize(&draws, &Options::default()).iter().zip(variables.values()) {
            let expected = if named { &variables[&summary.name] } else { by_position };
            // R-hat depends on which chain each draw is in, and ESS on the order of the draws.
            let found = [
                ("mean", summary.mean),
                ("median", summary.median),
                ("rhat", summary.rhat),
                ("rhat_basic", summary.rhat_basic),
                ("ess_bulk", summary.ess_bulk),
            ];
            for (key, found) in found.into_iter().filter(|(key, _)| expected.get(key).is_some()) {
                let agrees = match (found, expected[key].as_f64()) {
                    (Some(found), Some(wanted)) => (found - wanted).abs() <= 1e-8 * wanted.abs(),
                    (found, wanted) => found == wanted,
                };
                assert!(agrees, "{folder:?}, {key} of {}: {found:?}", summary.name);
            }
        }
    }
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let tables = [
        "a,b\n1.5,-2\n3,4.25\n",
        "\u{feff}a,b\r\n1.5,-2\r\n\r\n3,4.25",
        "a,b\r1.5,-2\r3,4.25\r",
        "a;b\n1,5;-2\n3;4,25\n;\n",
        "sep=;\na;b\n1.5;-2\n3;4.25\n",
        "a\tb\t\n1,5\t-2\t\n3\t4,25\t\n",
        "a|b\n1.5|-2\n3|4.25\n",
        "  a    b\n 1.5 \t -2 \n   3 4.25\n",
        "a , b\n+1.5e0, \u{2212}2\n3., 0.425D+01\n",
        "a,b\n\"1,5\",-2\n3,\"4,25\"\n",
        "\"a\",\"b\"\n\"1.5\",\"-2\"\n\"3\",\"4.25\"\n",
        "\"a\" \"b\"\n\"1\" 1.5 -2\n\"2\" 3 4.25\n",
        "a,b\n1,1.5,-2\n2,3,4.25\n",
        "a,b\n1.5,-2,\n3,4.25,\n",
        ",Unnamed: 0,a,b\n0,0,1.5,-2\n1,1,3,4.25\n",
        "a,b,,.Draw\n1.5,-2,0,1\n3,4.25,1,2\n",
        "# a b\n1.5 -2\n3 4.25\n",
        "# seed = 1\na,b\n1.5,-2\n# half way\n3,4.25\n",
        "My draws\n\na,b\n1.5,-2\n3,4.25\n",
        "```csv\na,b\n1.5,-2\n3,4.25\n```\n",
        "a,note,b\n1.5,\"two\nlines, \"\"quoted\"\"\",-2\n3,5\" wide,4.25\n",
        "Iteration,b_,a,b\n20,x,3,4.25\n10,y,1.5,-2\n",
        "Parameter,Iteration,Chain,value\na,2,1,3\nb,1,1,-2\na,1,1,1.5\nb,2,1,4.25\n",
    ];
    for table in tables {
        assert_eq!(shown(read(table)), "a: 1.5 3; b: -2 4.25", "{table:?}");
    }
    let utf16 = Vec::from_iter("\u{feff}µ\n1\n".encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(shown(read(&utf16)), "µ: 1");
}

#[test]
fn headers_labels_and_special_values_are_understood() {
    for (table, expected) in [
        ("1,2\n3,4\n", "x[1]: 1 3; x[2]: 2 4"),
        ("a,1,2.5\nb,3,4.5\n", "x[1]: 1 3; x[2]: 2.5 4.5"),
        ("Report,\n,\n1,2\n3,4\n", "x[1]: 1 3; x[2]: 2 4"),
        ("nan 1\n2 inf\n", "x[1]: NaN 2; x[2]: 1 inf"),
        ("x\n1,5\n2,25\n", "x: 1.5 2.25"),
        ("log odds\n1.5\n2\n", "log odds: 1.5 2"),
        (",0,1\n0,1.5,2\n", "0: 1.5; 1: 2"),
        ("0,1,2\n1.5,2,3\n", "0: 1.5; 1: 2; 2: 3"),
        ("s[1,1],s[1,2]\n1,2\n", "s[1,1]: 1; s[1,2]: 2"),
        ("a,b,c\nTRUE,NA,-Inf\nfalse,,1\n#N/A,<NA>,2\n", "a: 1 0 NaN; b: NaN NaN NaN; c: -inf 1 2"),
        ("chain,x\nwarm,1\ncold,2\nwarm,3\ncold,4\n", "x: 1 3 | 2 4"),
        ("chain,x\n10,1\n9,2\n10.0,3\n9,4\n", "x: 2 4 | 1 3"),
        ("draw\n0.5\n0.25\n", "draw: 0.5 0.25"),
        ("chain,draw,iteration\n1,1,7\n1,2,7\n", "iteration: 7 7"),
    ] {
        assert_eq!(shown(read(table)), expected, "{table:?}");
    }
}

#[test]
fn a_column_that_counts_the_rows_is_no_variable() {
    let names = |header: &str, row: fn(usize) -> String| {
        let rows = String::from_iter((0..24).map(|k| format!("{},{}.5\n", row(k), k % 5)));
        read(format!("{header},x\n{rows}")).map(|loaded| loaded.draws.names().join(" "))
    };
    assert_eq!(names("state", |k| (1000 * k).to_string()).unwrap(), "x");
    assert_eq!(names("state", |k| (k % 3).to_string()).unwrap(), "state x");
    assert_eq!(names("chain,", |k| format!("{},{}", k / 12, k % 12)).unwrap(), "x");
    assert_eq!(names("", |k| (k * k % 7 / 2).to_string()).unwrap(), "x");
    assert!(names("index", |k| (k % 12).to_string()).unwrap_err().contains("line 14: draw 0 appears twice"));
}

#[test]
fn doubtful_tables_are_refused_with_the_place_and_cause() {
    for (table, words) in [
        ("a,b\r\n1,2\r\n\r\n3\r\n", "file1, line 4: this row has 1 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: this row has 3 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2"),
        ("a,b\nkg,m\n1,2\n", "line 2: column `a` has `kg`"),
        ("1.5,oops\n2.5,3\n", "line 1: column `V2` has `oops`"),
        ("a,b\n#DIV/0!,1\n2,3\n", "line 2: column `a`"),
        ("a\tb\n1,234\t5\n2,345\t6\n", "thousands"),
        ("a;b\n1.234;5,5\n", "`1.234`"),
        ("a,b\n5%,1\n6%,2\n", "`5%`"),
        ("0,1\n0.5,0.25\n", "give the columns names"),
        ("0,1,2\n4,0,7\n", "give the columns names"),
        (",a\n0,0.5\n1,1.5\n0,7\n1,8\n", "line 4: the row labels start again"),
        (",,a\n0,0,0.5\n0,1,1.5\n1,0,7\n1,1,8\n", "add a column `chain`"),
        ("variable,i,value\ntheta,1,0.5\ntheta,2,9\n", "column `i` may tell draws or variables apart"),
        ("a,a\n1,2\n", "two variables called `a`"),
        ("a,b\n", "holds no draws"),
        ("chain,draw\n1,1\n", "no column of numbers"),
        ("chain,x\n1,1\n,2\n", "line 3: column `chain` has a missing value"),
        ("draw,x\n1,1\n2,2\n1,3\n2,4\n", "line 4: draw 1 appears twice"),
        ("draw,variable,value\n1,a,1\n2,a,2\n1,b,3\n", "line 3: this draw has `a` but no `b`"),
        ("mu 1 10\n", "name its chain files too"),
        (&String::from_iter((0..40).map(|row| format!("{} 0.5\n", row % 20 + 1))), "name its index file too"),
    ] {
        assert_refused(read(table), words);
    }
}

#[test]
fn files_are_matched_by_name_and_options_choose_what_is_kept() {
    let files = [
        "mu,t[1],t[2],tau,diverging\n1,2,3,4,1\n5,6,7,8,1\n",
        "tau,mu,diverging,t[2],t[1]\n-4,-1,0,-3,-2\n-8,-5,0,-7,-6\n0,0,1,0,0\n",
    ];
    let with = |variables: &[&str], burn_in, trim| {
        read_with(
            &files,
            &ReadOptions {
                variables: variables.iter().map(|&name| name.into()).collect(),
                burn_in,
                trim,
                ..ReadOptions::default()
            },
        )
    };
    assert_eq!(shown(with(&["tau", "mu"], 0, true)), "mu: 1 5 | -1 -5; tau: 4 8 | -4 -8");
    assert_eq!(shown(with(&["t"], 1, true)), "t[1]: 6 | -6; t[2]: 7 | -7");
    assert_eq!(shown(with(&["?u", "*[2]"], 1, true)), "mu: 5 | -5; t[2]: 7 | -7");
    let trimmed = with(&[], 1, true).unwrap();
    assert_eq!(trimmed.divergences, Some(1));
    assert!(trimmed.notes.concat().contains("Trimmed chains of up to 3 draws to their first 2"));
    assert_refused(with(&[], 0, false), "file1: this file has 2 draws, but file2 has 3");
    assert_refused(with(&[], 2, true), "leaves none of the 2 draws");
    assert_refused(with(&["tauu"], 0, true), "did you mean `tau`?");
    assert_refused(
        read_with(&["a\n1\n", "a,b\n1,2\n"], &ReadOptions::default()),
        "file2: its variables differ",
    );
    let file = cases().swap_remove(0).1.swap_remove(0);
    assert!(
        read_draws(&[file.clone(), file], &ReadOptions::default()).unwrap_err().to_string().contains("twice")
    );
}

#[test]
fn stan_files_lose_their_warm_up_and_must_be_complete() {
    let stan = |settings: &str, rows: usize| {
        let rows = String::from_iter((1..=rows).map(|row| format!("0,1,0.5,{},{row}\n", row % 2)));
        let settings = settings.replace(';', "\n#");
        format!(
            "# stan_version_major = 2\n#{settings}\nlp__,accept_stat__,stepsize__,divergent__,p:2.1\n{rows}"
        )
    };
    let cmdstan = "num_samples = 4; num_warmup = 3 (Default); save_warmup = true; thin = 2";
    for settings in [cmdstan, "iter=4; warmup=2; save_warmup=1"] {
        assert_eq!(shown(read(stan(settings, 4))), "lp__: 0 0; p:2[1]: 3 4");
        assert_eq!(read(stan(settings, 4)).unwrap().divergences, Some(1));
    }
    assert_eq!(
        shown(read(stan(&format!("{cmdstan}; algorithm = fixed_param"), 2))),
        "lp__: 0 0; p:2[1]: 1 2"
    );
    assert_refused(read(stan(cmdstan, 3)), "line 9: the file stops after 3 of its 4 rows");
    assert_refused(read(stan(cmdstan, 4).trim_end()), "line 10");
    assert_refused(read(stan("method = pathfinder", 4)), "pathfinder");
    let trim = ReadOptions { trim: true, ..ReadOptions::default() };
    assert_eq!(shown(read_with(&[stan(cmdstan, 3) + "0,1,0."], &trim)), "lp__: 0; p:2[1]: 3");
}

#[test]
fn a_coda_index_can_come_anywhere_among_its_files() {
    let files = ["1 0.5\n2 1.5\n1 7\n2 8\n", "1 2.5\n2 3.5\n1 9\n2 NA\n", "mu 1 2\ns[1,2] 3 4\n"];
    assert_eq!(
        shown(read_with(&files, &ReadOptions::default())),
        "mu: 0.5 1.5 | 2.5 3.5; s[1,2]: 7 8 | 9 NaN"
    );
    assert_refused(read_with(&[files[0], "mu 1 4\n"], &ReadOptions::default()), "file1, line 3");
    assert_refused(read_with(&[files[0], "mu 1 1e18\n"], &ReadOptions::default()), "file1");
    assert_refused(
        read_with(&[files[0], "a 1 2\nb 1 2\n"], &ReadOptions::default()),
        "line 2: the rows of `b` overlap",
    );
}

#[cfg(feature = "formats")]
#[test]
fn npy_headers_are_followed_and_checked() {
    let npy = |dtype: &str, fortran: &str, shape: &str, values: &[u8]| {
        let header = format!("{{'descr': {dtype}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        read(
            [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), values]
                .concat(),
        )
    };
    assert_eq!(shown(npy("'>i2'", "False", "(2,)", &[1, 0, 255, 255])), "x[1]: 256 -1");
    assert_eq!(shown(npy("'<f2'", "False", "(1, 2)", &[0, 0x3c, 0, 0xc1])), "x[1]: 1 -2.5");
    let expected = "x[1,1]: 1; x[1,2]: 3; x[2,1]: 2; x[2,2]: 4";
    assert_eq!(shown(npy("'|u1'", "True", "(1, 1, 2, 2)", &[1, 2, 3, 4])), expected);
    assert_refused(
        npy("'|u1'", "False", "(3, 2)", &[0; 6]),
        "3 chains of 2 draws, or 3 draws of 2 variables",
    );
    assert_refused(npy("'<f8'", "False", "(4, 100000000, 100000)", &[0; 8]), "shorter than its header says");
    assert_refused(npy("'<f8'", "False", "(4294967296, 4294967296, 1)", &[]), "shorter than its header says");
    assert_refused(npy("'<f8'", "False", "(0, 1, 1000000000000)", &[]), "holds no draws");
    assert_refused(npy("'<c16'", "False", "(1,)", &[0; 16]), "<c16");
    assert_refused(npy(&"[".repeat(500), "False", "(1,)", &[]), "plain array");
}

fn round_trip(draws: &Draws, extension: &str) -> Draws {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("draws.{extension}"));
    write_draws(&path, draws).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    read_draws(&[path], &ReadOptions::default()).unwrap().draws
}
