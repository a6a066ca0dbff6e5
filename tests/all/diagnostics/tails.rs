//! The errors of quantiles, shortest intervals, Pareto shapes and E-BFMI.

use gibbsbench::diagnostics::e_bfmi;

use super::*;

#[test]
fn tails_equal_those_of_r() {
    let (draws, expected) = read_case(&cases().join("pinned"));
    let options = Options { tails: true, hdi: Some(0.9), quantiles: vec![0.2], ..Options::default() };
    for summary in summarize(&draws, &options) {
        let (expected, hdi) = (&expected["tails"][&summary.name], summary.hdi.unwrap());
        assert_matches(&summary, expected, "pinned");
        assert_close(summary.pareto_k, &expected["pareto_k"]);
        assert_close(summary.quantiles[0].ess, &expected["further"]["ess"]);
        assert_close(summary.quantiles[0].mcse, &expected["further"]["mcse"]);
        assert_close(Some(hdi.low), &expected["hdi"][0]);
        assert_close(Some(hdi.high), &expected["hdi"][1]);
    }
}

/// The answers are those of ArviZ 0.23.4.
#[test]
fn energy_and_intervals_equal_those_of_arviz() {
    let (draws, _) = read_case(&cases().join("pinned"));
    assert_close(e_bfmi(draws.chain(0, 0)), &0.626_349_801_506.into());
    assert_close(e_bfmi(draws.chain(1, 7)), &0.836_000_944_726.into());
    assert_eq!(e_bfmi(&[3.0; 20]), None);
    let hdi = summarize(&draws, &Options { hdi: Some(0.94), ..Options::default() })[2].hdi.unwrap();
    assert_eq!([hdi.low, hdi.high], [0.03293897, 5.789517]);
}

#[test]
fn only_a_tail_without_a_mean_is_called_heavy() {
    let rng = &mut Pcg64Mcg::seed_from_u64(20);
    let normal = ar1(4, 25_000, 0.0, rng);
    let (cauchy, counts) =
        (normal.iter().map(|x| x.recip()).collect(), normal.iter().map(|x| x.round()).collect());
    let summaries =
        summarize(&draws_of(4, &[normal, cauchy, counts]), &Options { tails: true, ..Options::default() });
    // The estimate has an sd of (1 + k) over the root of the tail's length.
    assert!((summaries[1].pareto_k.unwrap() - 1.0).abs() < 4.0 * 2.0 / 949_f64.sqrt());
    let found = warnings(&summaries, 4, 25_000);
    assert!(matches!(&found[..], [Warning::HeavyTails(heavy)] if heavy.names == ["v1"]), "{found:?}");
    assert!(!found[0].is_problem());
}
