//! Files that are damaged at random.

use std::fs;

use gibbsbench::formats::ReadOptions;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::{cases, read_with};

/// Set `FUZZ_ROUNDS` for a longer search.
fn fuzz_rounds() -> u64 {
    std::env::var("FUZZ_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap())
}

/// Every mutant is read, or refused with a file's name.
#[test]
fn mutated_files_never_panic() {
    const PIECES: &[&str] =
        &["\"", ",", ";", " ", "\n", "\r", "#", "[", "]", "-", "0", "e99", "\0", "é", "99999999999"];
    for (folder, paths, _) in cases() {
        let originals: Vec<Vec<u8>> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
        for round in 0..fuzz_rounds() {
            let (mut rng, mut files) = (Pcg64::seed_from_u64(round), originals.clone());
            let bytes = &mut files[rng.random_range(0..paths.len())];
            for _ in 0..rng.random_range(1..5) {
                // Most of a file's structure is near one of its ends.
                let depth = rng.random_range(0..=bytes.len() >> rng.clone().random_range(0..7));
                let at = if rng.random_ratio(1, 4) { bytes.len() - depth } else { depth };
                let end = bytes.len().min(at + rng.random_range(1..9));
                match rng.random_range(0..8) {
                    0 => bytes.truncate(at),
                    1 => drop(bytes.drain(at..end)),
                    2 | 3 => drop(bytes.splice(at..at, PIECES[rng.random_range(0..PIECES.len())].bytes())),
                    4 => bytes[at..end].fill(0xff),
                    _ => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte = rng.random()),
                }
            }
            let options = ReadOptions { trim: round % 2 == 0, ..ReadOptions::default() };
            if let Err(error) = read_with(&files, &options) {
                assert!(error.starts_with("file"), "{folder:?}, round {round}: {error}");
            }
        }
    }
}

#[test]
fn any_short_text_is_read_or_refused() {
    const PIECES: &str = "\n|\n|\n|,|,|;| |\t|\"|#|[|]|0|1|1|.5|-|a|NA|é|chain|draw|variable|value|lp__,accept_stat__|#thin=|warmup|weight,minuslogpost|chain1.a|a.1|superchain|\"(0, 1)\"";
    let pieces: Vec<&str> = PIECES.split('|').collect();
    for round in 0..50 * fuzz_rounds() {
        let mut rng = Pcg64::seed_from_u64(round);
        let text = String::from_iter(
            (0..rng.random_range(1..16)).map(|_| pieces[rng.random_range(0..pieces.len())]),
        );
        let options = ReadOptions { trim: round % 2 == 0, ..ReadOptions::default() };
        assert!(
            read_with(&[&text], &options).err().is_none_or(|error| error.starts_with("file1")),
            "{text:?}"
        );
    }
}
