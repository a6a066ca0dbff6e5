//! What a run promises about its draws and its statistics, whatever it runs on.

use gibbsbench::{Config, Experiment, Run, Simd, Status, Workers};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn experiment(name: &str, changes: &str) -> Experiment {
    Experiment::new(
        &changes.split_whitespace().try_fold(Config::built_in(name).unwrap(), Config::set).unwrap(),
    )
    .unwrap()
}

fn run(changes: &str) -> Run {
    experiment("bivariate", changes).run().unwrap()
}

#[test]
fn threads_and_simd_levels_change_no_bit() {
    let cases = [
        ("gaussian-mean", "run.chains=37 run.draws=1001"),
        ("bivariate", "run={chains=3,draws=9000,thin=2,store=false,lags=7}"),
        (
            "bivariate",
            "model.dim=27 run={chains=70,draws=90,superchains=7} sampler={scan='symmetric',overrelaxation=0.3}",
        ),
        ("bivariate", "model.dim=130 model.structure=ar1 run={chains=19,draws=30,store=false}"),
        ("blocking", "sampler.scan=random run={chains=9,draws=300}"),
        ("pumps", "run={chains=5,draws=200}"),
    ];
    for (name, changes) in cases {
        let record = |threads, level| {
            let run = Workers::new(Some(threads), Some(level))
                .unwrap()
                .install(|| experiment(name, changes).detailed(true).run())
                .unwrap();
            assert_eq!((run.record.timing.threads, run.record.timing.simd), (threads, level));
            let mut record = serde_json::json!(run.record);
            record["timing"].take();
            record.to_string()
        };
        let first = record(1, Simd::Baseline);
        for (threads, level) in [1, 2, 5]
            .into_iter()
            .flat_map(|threads| Simd::available().map(move |level| (threads, level)))
            .skip(1)
        {
            assert!(record(threads, level) == first, "{name} {changes}: {threads} threads, {level}");
        }
    }
}

/// A change here changes users' results, and belongs in the changelog.
#[test]
fn a_seeds_draws_are_pinned() {
    let digest = |name, changes| experiment(name, changes).run().unwrap().record.digest;
    assert_eq!(digest("bivariate", "run.init=[5,8]"), "f62b604349583d0ba32539909ce9fd3a");
    assert_eq!(
        digest("scans", "run={draws=100,burn_in=0,init=[1,2,3,4,5,6]}"),
        "fbc2ae584fff93626addea0d5d6f1184"
    );
    let dense = format!("model.dim=21 run={{draws=100,burn_in=0,init={:?}}}", [1; 21]).replace(", ", ",");
    assert_eq!(digest("bivariate", &dense), "babf92b359edfa6c1db27769ab4252d0");
    // These hold on every platform, random starts included.
    for (name, change, pinned) in [
        ("eight-schools-centered", "", "4b139f16e82e83e4743ce648aa2b375c"),
        ("pumps", "", "77a567eae499a670f3651cb32b840965"),
        ("beta-binomial", "sampler.update=slice", "ff4dbbec159992ab4887f718eb9565e1"),
        ("lkj", "sampler.kind=hmc", "dabc041d6e068bd1f7815c44ad90e64e"),
        ("truncated-normal", "sampler.kind=metropolis", "2fd115d95904e906df2d975f20e93f07"),
    ] {
        let changes = format!("run={{chains=3,draws=50,burn_in=50}} {change}");
        assert_eq!(experiment(name, &changes).run().unwrap().record.digest, pinned, "{name}");
    }
}

#[test]
fn each_kind_of_start_is_used() {
    // Overrelaxed almost fully, an independent variable's first draw is minus its start.
    let starts = |init: &str| {
        let run = run(&format!(
            "model.correlation=0 sampler.overrelaxation=0.999999999 run={{chains=4000,draws=1,burn_in=0,{init}}}"
        ));
        run.draws.unwrap().variable(1).iter().map(|x| -x).collect::<Vec<_>>()
    };
    let repeats = |starts: Vec<f64>, pattern: &[f64]| {
        starts.iter().zip(pattern.iter().cycle()).all(|(a, b)| (a - b).abs() < 1e-3)
    };
    assert!(repeats(starts("init=[5,8]"), &[8.0]));
    assert!(repeats(starts("init=[[0,1],[0,2],[0,3]]"), &[1.0, 2.0, 3.0]));
    let stationary = starts("init='stationary'");
    assert!(repeats(starts("init='stationary',superchains=8"), &stationary[..8]));
    assert!(repeats(starts("init='overdispersed'"), &stationary.iter().map(|x| 2.0 * x).collect::<Vec<_>>()));
    let variance = stationary.iter().map(|x| x * x).sum::<f64>() / 4000.0;
    assert!((variance - 1.0).abs() < 4.0 * (2.0f64 / 4000.0).sqrt());
}

#[test]
fn the_batch_means_ess_is_near_the_exact_one() {
    for shape in ["chains=1,draws=400000", "chains=8,draws=50000", "chains=4000,draws=20"] {
        for variable in run(&format!("run={{{shape},store=false}}")).record.variables {
            let ratio = variable.summary.ess_mean.unwrap() / variable.exact.unwrap().mixing.ess_mean.unwrap();
            // At least 256 batches stand behind each of these.
            assert!((ratio - 1.0).abs() < 4.0 * (2.0f64 / 256.0).sqrt(), "{shape}: {ratio}");
        }
    }
}

#[test]
fn extreme_but_valid_configs_are_never_failed() {
    let cases = [
        ("model.correlation=0.999999 run.init=stationary", Status::Inconclusive),
        ("model.correlation=-0.999999 run={chains=20000,draws=2,init='stationary'}", Status::Pass),
        ("model.mean=1e12 model.sd=1e-3", Status::Pass),
        ("model.mean=1e12 model.sd=1e-3 run.init=[0,0]", Status::Pass),
        ("model.sd=[1e-90,1e90]", Status::Pass),
        ("model.dim=1", Status::Pass),
        ("model={kind='beta-binomial',trials=3,alpha=0.05,beta=0.05} sampler.kind=independent", Status::Pass),
        ("run={chains=1,draws=300000}", Status::Pass),
        ("run={chains=30000,draws=1}", Status::Pass),
        ("run={chains=1,draws=1}", Status::Inconclusive),
        ("model.dim=1 run={chains=2,draws=3,store=false,lags=9}", Status::Inconclusive),
        ("run={chains=64,draws=400000,store=false} verdict.tolerance=0.01", Status::Pass),
    ];
    for (changes, status) in cases {
        let run = run(changes);
        assert_eq!(run.verdict().status, status, "{changes}: {}", run.verdict());
    }
}

/// A start is forgotten as `r^k`, with `r = trials / (trials + alpha + beta)`.
#[test]
fn the_burn_in_outlasts_a_chain_too_slow_for_the_pilot_run() {
    let run = experiment("beta-binomial", "model.trials=60000 run={chains=4,draws=2}").run().unwrap();
    assert!((60_000.0f64 / 60_006.0).powi(run.record.burn_in as i32) < 1e-4);
    let refusal = experiment("beta-binomial", "model.trials=1e6").run().unwrap_err().to_string();
    assert!(refusal.contains("2.2e6 sweeps") && refusal.contains("stationary"), "{refusal}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_chain_depends_on_neither_the_other_chains_nor_the_thinning(
        chains in 1usize..70, draws in 1usize..40, thin in 1usize..4, burn_in in 0usize..9, dim in 1usize..12,
        scan in prop::sample::select(&["systematic", "symmetric", "random", "permutation"][..]),
    ) {
        let model = format!("model.dim={dim} sampler.scan={scan}");
        let few = run(&format!("{model} run={{chains={chains},draws={draws},thin={thin},burn_in={burn_in}}}")).draws.unwrap();
        let all = run(&format!("{model} run={{chains=70,draws={},burn_in=0}}", burn_in + draws * thin)).draws.unwrap();
        for (variable, chain) in (0..dim).flat_map(|variable| (0..chains).map(move |chain| (variable, chain))) {
            prop_assert!(few.chain(variable, chain).iter().eq(all.chain(variable, chain)[burn_in + thin - 1..].iter().step_by(thin)));
        }
    }

    #[test]
    fn running_statistics_equal_those_of_stored_draws(chains in 1usize..12, draws in 1usize..700, lags in 0usize..14, seed in 0u32..1000) {
        let changes = format!("seed={seed} model.mean=[1e6,0] run={{chains={},draws={draws},lags={lags},superchains=2}}", 2 * chains + 2);
        let (stored, running) = (run(&changes), run(&format!("{changes} run.store=false")));
        prop_assert_eq!(&stored.record.digest, &running.record.digest);
        prop_assert_eq!(stored.verdict(), running.verdict());
        let judged = experiment("bivariate", &changes).judge(stored.draws.unwrap()).unwrap();
        prop_assert_eq!(&judged.record.digest, &running.record.digest);
        for (stored, running) in stored.record.variables.iter().zip(&running.record.variables) {
            let [stored, running] = [&stored.summary, &running.summary].map(|summary| {
                let lags = summary.acf.iter().skip(1).copied().map(Some);
                [summary.mean, summary.sd, summary.rhat_basic, summary.rhat_nested].into_iter().chain(lags).collect::<Vec<_>>()
            });
            let agree = |(a, b): (&Option<f64>, &Option<f64>)| a.zip(*b).map_or(a == b, |(a, b)| (a - b).abs() < 1e-8);
            prop_assert!(stored.len() == running.len() && stored.iter().zip(&running).all(agree), "{:?} {:?}", stored, running);
        }
    }
}
