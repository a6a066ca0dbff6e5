//! Draws that are saved and read back.

use std::fs;

use gibbsbench::diagnostics::{Options, summarize};
use gibbsbench::formats::{ReadOptions, read_draws, write_draws};
use gibbsbench::{Cancel, Draws, Error, Workers};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::{EXTENSIONS, assert_refused, read, round_trip};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn saved_draws_keep_every_bit_and_name(
        names in prop::collection::btree_set("[a-c0-2 =,;#\"\t\nµ\\[\\]]{1,6}", 1..5),
        (chains, length) in (1..4_usize, 1..9_usize),
        values in prop::collection::vec(prop::num::f64::ANY, 96),
    ) {
        let values = values[..names.len() * chains * length].to_vec();
        let draws = Draws::new(names.into_iter().collect(), chains, values).unwrap();
        for &extension in EXTENSIONS {
            let back = round_trip(&draws, extension);
            prop_assert_eq!((back.chains(), back.names().len()), (chains, draws.names().len()));
            for (index, name) in draws.names().iter().enumerate() {
                let place = back.names().iter().position(|own| own == name).filter(|_| extension != "npy");
                prop_assert!(place.is_some() || extension == "npy", "{:?} in {}", name, extension);
                // Debug output tells all numbers apart, and no NaN from another.
                let found = back.variable(place.unwrap_or(index));
                prop_assert_eq!(format!("{found:?}"), format!("{:?}", draws.variable(index)));
            }
        }
    }
}

#[test]
fn numbers_are_rounded_as_the_standard_library_rounds_them() {
    let mut rng = Pcg64::seed_from_u64(2);
    let mut number = |_| {
        let mut digits = String::from_iter((0..rng.random_range(1..20)).map(|_| rng.random_range('0'..='9')));
        if digits.len() > 1 && rng.random_ratio(3, 4) {
            digits.insert(rng.random_range(1..digits.len()), '.');
        }
        format!(
            "{}{digits}{}",
            ["", "-"][rng.random_range(0..2)],
            ["", "", "", "e-7"][rng.random_range(0..4)]
        )
    };
    let numbers = Vec::from_iter((0..20_000).map(&mut number));
    for (separator, mark) in [(",", "."), (" ", "."), (";", ",")] {
        let rows = Vec::from_iter(numbers.chunks(100).map(|row| row.join(separator).replace('.', mark)));
        let draws = read(rows.join("\n")).unwrap().draws;
        for (index, text) in numbers.iter().enumerate() {
            let found = draws.variable(index % 100)[index / 100];
            assert_eq!(found.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
        }
    }
}

#[test]
fn files_of_many_tiles_are_the_same_on_any_number_of_threads() {
    let names = ["s[1,1]", "s[1,2]", "s[2,1]", "s[2,2]", "t[2]"].map(String::from);
    let draws =
        Draws::new(names.into(), 3, Vec::from_iter((0..5 * 3 * 7001).map(|i| f64::from(i) / 7.0))).unwrap();
    for (&extension, threads) in EXTENSIONS.iter().flat_map(|extension| [(extension, 1), (extension, 3)]) {
        let back = Workers::new(Some(threads), None).unwrap().install(|| round_trip(&draws, extension));
        assert!(extension == "npy" || back.names() == draws.names());
        assert!((0..5).all(|index| back.variable(index) == draws.variable(index)), "{extension}");
    }
    let rows = String::from_iter((0..100_000).map(|row| if row % 30_000 == 29_999 { "x\n" } else { "1\n" }));
    assert_refused(read(rows), "line 30000:");
}

#[test]
fn csv_numbers_are_short_unless_nearly_half_way_between_doubles() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("draws.csv");
    // In exact arithmetic, 1.00605 is more than 0.499 of a step from its double.
    write_draws(&path, &Draws::new(vec!["x".into()], 1, vec![0.1, -3.0, 1.00605]).unwrap()).unwrap();
    assert_eq!(
        fs::read_to_string(path).unwrap(),
        "chain,draw,x\n1,1,0.1\n1,2,-3.0\n1,3,1.0060500000000001e0\n"
    );
}

#[test]
fn draws_that_a_format_cannot_hold_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let draws = Draws::new((0..20_001).map(|i| format!("v{i}")).collect(), 1, vec![0.0; 20_001]).unwrap();
    let error = |name| write_draws(&folder.path().join(name), &draws).unwrap_err().to_string();
    assert!(error("draws.txt").contains(".parquet"));
    assert!(error("draws.nc").contains(if cfg!(feature = "formats") { "at most 20000" } else { "feature" }));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn cancelling_stops_saving_reading_and_summarising_and_leaves_no_file() {
    let draws = Draws::new(vec!["x".into()], 2, (0..100).map(f64::from).collect()).unwrap();
    let (cancel, folder) = (Cancel::default(), tempfile::tempdir().unwrap());
    cancel.cancel();
    for extension in EXTENSIONS {
        let path = [folder.path().join(format!("draws.{extension}"))];
        assert!(matches!(cancel.run(|| write_draws(&path[0], &draws)), Err(Error::Cancelled)), "{extension}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{extension}");
        write_draws(&path[0], &draws).unwrap();
        let read = cancel.run(|| read_draws(&path, &ReadOptions::default()));
        assert!(matches!(read, Err(Error::Cancelled)), "{extension}");
        std::fs::remove_file(&path[0]).unwrap();
    }
    assert!(matches!(cancel.run(|| Ok(summarize(&draws, &Options::default()))), Err(Error::Cancelled)));
}
