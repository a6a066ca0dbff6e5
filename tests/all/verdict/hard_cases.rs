//! Right draws that are easily failed, wrong ones that are easily passed, and the reasons given.

use gibbsbench::{Cause, ChainRng, Config, Draws, Experiment, Status, Verdict};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::correct::{printed, resampled};
use super::{assert_rare, bivariate};

fn experiment(config: Config, changes: &[&str]) -> Experiment {
    Experiment::new(&changes.iter().fold(config, |config, change| config.set(change).unwrap())).unwrap()
}

fn built_in(name: &str, changes: &[&str]) -> Experiment {
    experiment(Config::built_in(name).unwrap(), changes)
}

fn case(name: &str, changes: &[&str]) -> Experiment {
    let path = format!("{}/tests/all/verdict/cases/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    experiment(Config::load(path).unwrap(), changes)
}

/// The verdict on `chains` chains of `draws` rows, each written by `fill` with its chain and number.
fn judge(
    experiment: &Experiment,
    (chains, draws): (usize, usize),
    seed: u64,
    fill: impl FnMut(usize, usize, &mut [f64], &mut ChainRng),
) -> Verdict {
    experiment.judge(make(experiment, (chains, draws), seed, fill)).unwrap().verdict().clone()
}

fn make(
    experiment: &Experiment,
    (chains, draws): (usize, usize),
    seed: u64,
    mut fill: impl FnMut(usize, usize, &mut [f64], &mut ChainRng),
) -> Draws {
    let (names, rng) = (experiment.names(), &mut ChainRng::seed_from_u64(seed));
    let mut rows = vec![0.0; chains * draws * names.len()];
    for (k, row) in rows.chunks_mut(names.len()).enumerate() {
        experiment.posterior().draw(rng, row);
        fill(k / draws, k % draws, row, rng);
    }
    Draws::from_rows(names.to_vec(), chains, &rows).unwrap()
}

/// Asserts that verdicts at an alpha of 0.01 seldom fail, and returns how many pass.
fn passes(label: &str, runs: u64, verdict: impl Fn(u64) -> Verdict + Send + Sync) -> usize {
    let verdicts: Vec<_> = (1..=runs).into_par_iter().map(verdict).collect();
    let failed = Vec::from_iter(verdicts.iter().filter(|verdict| verdict.status == Status::Fail));
    assert_rare(failed.len(), runs, 0.01, &format!("{label}: {:?}", failed.first()));
    verdicts.iter().filter(|verdict| verdict.status == Status::Pass).count()
}

const ALPHA: &str = "verdict.alpha=0.01";

#[test]
fn heavy_tails_and_funnels_do_not_fail() {
    let funnel = ["sampler.kind=metropolis", "run={init='stationary',chains=64,draws=1000}", ALPHA];
    let cases = [
        ("few rows", case("small-regression", &["run={draws=1000,store=false}", ALPHA])),
        ("three groups", case("three-groups", &["run={init='stationary',draws=1000,store=false}", ALPHA])),
        ("Metropolis in a funnel", built_in("eight-schools-centered", &funnel)),
    ];
    for (label, experiment) in cases {
        passes(label, 20, |seed| experiment.replicate(seed).run().unwrap().verdict().clone());
    }
}

#[test]
fn a_burn_in_of_our_choosing_is_not_blamed_on_the_sampler() {
    let blocks = "sampler.blocks=[[1],[2],[3],[4],[5],[6],[7],[8]]";
    let run = built_in("longley", &[blocks, "run.draws=200"]).run().unwrap();
    assert_eq!(
        (run.verdict().status, run.verdict().cause),
        (Status::Inconclusive, Some(Cause::UnfinishedBurnIn))
    );
    assert!(run.record.notes.concat().contains("reached its cap of 16,384"));
    for name in ["year", "small-scale"] {
        let experiment = case(name, &["run.draws=200", ALPHA]);
        passes(name, 4, |seed| experiment.replicate(seed).run().unwrap().verdict().clone());
    }

    // The same goes for a user's sampler, unless the user chose the burn-in, or the sampler is wrong.
    let verdict = |burn_in: &str, sd: f64| {
        let creep = move |x: &mut [f64], rng: &mut ChainRng| {
            x[0] =
                0.9999 * x[0] + sd * (1.0 - 0.9999f64.powi(2)).sqrt() * rng.sample::<f64, _>(StandardNormal);
        };
        let run =
            bivariate(&["model.dim=1", "run={chains=200,draws=100}", burn_in]).run_sampler(creep).unwrap();
        run.verdict().status
    };
    assert_eq!(verdict("run.burn_in=auto", 1.0), Status::Inconclusive);
    assert_eq!(verdict("run.burn_in=1000", 1.0), Status::Fail);
    assert_eq!(verdict("run.burn_in=auto", 4.0), Status::Fail);
}

#[test]
fn draws_printed_too_coarsely_are_not_failed() {
    let experiment = case(
        "year",
        &[
            "sampler={kind='independent'}",
            "model.data.year=[1e5,100001,100002,100003,100004,100005,100006,100007,100008,100009]",
        ],
    );
    let draws = make(&experiment, (4, 5000), 1, |_, _, _, _| ());
    experiment.judge(draws.clone()).unwrap().assert_pass();
    let verdict = experiment.judge(printed(&draws)).unwrap().verdict().clone();
    assert!(
        verdict.status == Status::Inconclusive && verdict.reasons[0].contains("more digits"),
        "{verdict}"
    );
}

#[test]
fn antithetic_pairs_count_as_one_chain_even_undeclared() {
    let experiment = bivariate(&[ALPHA]);
    for ensemble in [1, 2] {
        let passed = passes("pairs", 100, |seed| {
            let first = make(&experiment, (2, 5000), seed, |_, _, _, _| ());
            let mirror = |chain: &[f64]| [chain.to_vec(), chain.iter().map(|x| -x).collect()].concat();
            let values = (0..2).flat_map(|i| first.variable(i).chunks(5000)).flat_map(mirror).collect();
            let draws =
                Draws::new(first.names().to_vec(), 4, values).unwrap().in_ensembles(ensemble).unwrap();
            experiment.judge(draws).unwrap().verdict().clone()
        });
        assert!(passed > 80, "{passed}");
    }
}

/// Draws of a standard normal from a proposal of this sd, weighted for a target of sd `target`.
fn importance(experiment: &Experiment, proposal: f64, target: f64, seed: u64) -> Draws {
    let draws = make(experiment, (1, 40_000), seed, |_, _, x, _| x[0] *= proposal);
    let log_weight = |x: &f64| x * x * (proposal.powi(-2) - target.powi(-2)) / 2.0;
    let log_weights = draws.variable(0).iter().map(log_weight).collect();
    draws.with_log_weights(log_weights).unwrap()
}

#[test]
fn weighted_and_resampled_draws_pass_when_right_and_fail_when_wrong() {
    let experiment = bivariate(&["model.dim=1", ALPHA]);
    let verdict = |draws: Draws| experiment.judge(draws).unwrap().verdict().clone();
    let resample = |draws: Draws, seed| resampled(&draws, &mut ChainRng::seed_from_u64(seed));
    assert!(passes("weighted", 40, |seed| verdict(importance(&experiment, 3.0, 1.0, seed))) > 35);
    assert!(
        passes("resampled", 40, |seed| verdict(resample(importance(&experiment, 3.0, 1.0, seed), seed))) > 35
    );
    passes("a narrow proposal", 20, |seed| verdict(importance(&experiment, 0.4, 1.0, seed)));
    let wrong = importance(&experiment, 3.0, 1.1, 1);
    assert_eq!([verdict(resample(wrong.clone(), 1)).status, verdict(wrong).status], [Status::Fail; 2]);
}

#[test]
fn interleaved_walkers_are_judged_by_their_true_ess() {
    // Each of 32 walkers has an autocorrelation time of 399, so the flat chain is worth about 400 draws.
    let (experiment, mut walkers) = (bivariate(&["model.dim=1"]), [0.0; 32]);
    let verdict = judge(&experiment, (1, 160_000), 1, |_, k, x, _| {
        let (walker, kept) = (&mut walkers[k % 32], if k < 32 { 0.0 } else { 0.995f64 });
        *walker = kept * *walker + (1.0 - kept * kept).sqrt() * x[0];
        x[0] = *walker;
    });
    assert_eq!(verdict.cause, Some(Cause::TooShort));
}

#[test]
fn one_wrong_pair_among_many_fails_or_is_said_to_be_untested() {
    for (dim, a, b) in [(33, 2, 30), (200, 16, 177)] {
        let experiment = bivariate(&[&format!("model={{kind='gaussian',dim={dim}}}")]);
        let verdict = judge(&experiment, (4, 500), 1, |_, _, x, _| x[b] = 0.6 * x[a] + 0.8 * x[b]);
        let expected = format!("x[{}] and x[{}]: correlation 0.", a + 1, b + 1);
        assert!(verdict.status == Status::Fail && verdict.reasons[0].starts_with(&expected), "{verdict}");
    }
    let verdict = judge(&bivariate(&["model={kind='gaussian',dim=512}"]), (4, 250), 1, |_, _, _, _| ());
    assert!(verdict.reasons[0].contains("in a correlation of variables at most 64 apart"), "{verdict}");
}

#[test]
fn a_fault_in_every_kth_draw_fails_whatever_the_spacing_of_the_scored_draws() {
    let experiment = bivariate(&["model.correlation=0"]);
    for (shape, k) in [((4, 70_000), 2), ((4, 100_000), 3), ((1, 700_000), 5), ((50_000, 12), 4)] {
        for phase in [0, 1] {
            let verdict =
                judge(&experiment, shape, 1, |_, draw, x, _| x[1] = x[usize::from(draw % k != phase)]);
            assert_eq!(verdict.status, Status::Fail, "{shape:?}, every {k}");
        }
    }
}

#[test]
fn a_region_that_is_never_reached_is_named() {
    let experiment = built_in("eight-schools-centered", &[]);
    let draws = make(&experiment, (4, 10_000), 1, |_, _, x, rng| {
        while x[1] < 0.36 {
            experiment.posterior().draw(rng, x);
        }
    });
    let verdict = experiment.judge(draws).unwrap().verdict().clone();
    assert_eq!((verdict.status, verdict.cause), (Status::Fail, Some(Cause::MissedRegion)), "{verdict}");
    assert!(verdict.reasons[0].starts_with("tau: the lower 7."), "{verdict}");
    // The sd of tau is almost right, so it is not what a reason shows.
    assert!(verdict.reasons.iter().any(|reason| reason.contains("% of draws are")), "{verdict}");
    assert!(!verdict.reasons.concat().contains("tau: sd"), "{verdict}");
}

#[test]
fn impossible_draws_are_wrong_code() {
    let verdict =
        judge(&built_in("beta-binomial", &[]), (4, 1000), 1, |_, k, x, _| x[1] += f64::from(k % 50 > 0));
    assert_eq!((verdict.status, verdict.cause), (Status::Fail, Some(Cause::WrongCode)));
    assert!(verdict.reasons[0].starts_with("theta: 98% of the draws are impossible"), "{verdict}");
}

#[test]
fn draws_first_is_called_swapped() {
    let experiment = bivariate(&["model.correlation=0.97", "run={chains=32,draws=2000}"]);
    let draws = experiment.run().unwrap().draws.unwrap();
    let by_step = |i: usize| (0..2000 * 32).map(move |k| (i, k % 32, k / 32));
    let values = (0..2).flat_map(by_step).map(|(i, chain, draw)| draws.chain(i, chain)[draw]).collect();
    let run = experiment.judge(Draws::new(draws.names().to_vec(), 2000, values).unwrap()).unwrap();
    assert_eq!(run.verdict().cause, Some(Cause::SwappedAxes));
    assert!(run.verdict().reasons[0].contains("first two axes look swapped"));
}

#[test]
fn poor_mixing_is_shown_beside_the_verdict() {
    let run = built_in("eight-schools-centered", &["run={chains=4,draws=1000}"]).run().unwrap();
    assert!(run.record.notes.concat().contains("the tail ESS is"), "{:?}", run.record.notes);
    assert!(!run.record.warnings.is_empty());
}
