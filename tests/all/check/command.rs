//! `gibbsbench check`.

use crate::common::Scratch;

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("own.awk", include_str!("../../programs/replicates.awk"));
    scratch
}

fn program(flags: &str, fault: &str) -> String {
    format!("check --set verdict.tolerance=0.4 {flags} -- awk -v fault={fault} -f own.awk")
}

#[test]
fn a_right_program_passes_and_its_saved_draws_give_the_same_verdict() {
    let scratch = scratch();
    let flags = "--json --out out --save-draws draws.csv --junit j.xml --markdown m.md --threads 3";
    let record = scratch.run(&program(flags, "none")).exits(0).json();
    assert_eq!([&record["kind"], &record["verdict"]["status"]], ["check", "pass"]);
    assert_eq!(scratch.list("out"), ["record.json", "report.html", "summary.csv"]);
    assert!(
        scratch.read("j.xml").contains("failures=\"0\"")
            && scratch.read("m.md").contains("would have been detected")
    );

    let alone = scratch.run(&program("--json --threads 1", "none")).exits(0).json();
    let read = scratch.run("check draws.csv --json --set verdict.tolerance=0.4").exits(0).json();
    for key in ["digest", "verdict"] {
        assert_eq!([&alone[key], &read[key]], [&record[key]; 2]);
    }
    assert!(scratch.run("check draws.csv").exits(3).stdout.contains("times as many replicates"));

    let page = scratch.read("out/report.html");
    scratch.run("report out --export svg").exits(0);
    assert!(page == scratch.read("out/report.html") && scratch.path("out/effects.svg").exists());
    scratch.run("reproduce out").refuses(&["is of `check`"]);
}

#[test]
fn the_faulty_update_of_a_program_or_a_file_is_named() {
    let scratch = scratch();
    let printed = scratch.run(&program("--updates a,b", "shift")).exits(1).stdout;
    assert!(
        printed.contains("- the update of `b` makes it") && !printed.contains("the update of `a`"),
        "{printed}"
    );

    scratch.run(&program("--replicates 500 --save-draws a.csv", "none"));
    scratch.run(&program("--replicates 500 --save-draws b.csv", "shift")).exits(1);
    let printed = scratch.run("check a.csv b.csv --updates first,second").exits(1).stdout;
    assert!(printed.contains("the update `second` makes") && !printed.contains("`first` makes"), "{printed}");
    scratch.run("check a.csv --updates x,y,z").refuses(&["3 need a file each"]);
    scratch.run("check a.csv --burn-in 1").refuses(&["would drop the true values"]);
    scratch.run("check a.csv --sweeps 9").refuses(&["these draws have 4"]);
}

#[test]
fn a_broken_program_gets_a_clear_message() {
    let scratch = scratch();
    scratch.run(&program("", "crash")).refuses(&["exit status: 7", "no such model"]);
    scratch.run(&program("", "short")).refuses(&["too few rows: 4 for chain", "true values first"]);
    scratch.run(&program("", "names")).refuses(&["`a`, `b` in one run, and `a`, `c` in another"]);
    scratch.run(&program("--set run.chains=4", "none")).refuses(&["run"]);
    scratch.run(&program("--replicates 1000000000000", "none")).refuses(&["of memory"]);
    assert!(
        scratch.run(&program("", "nan")).exits(1).stdout.contains("makes `b` NaN in 32 of 32 replicates")
    );
    assert!(scratch.run(&program("", "seed")).exits(1).stdout.contains("chains that share a seed"));
}
