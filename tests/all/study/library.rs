//! Studies and benches of any source on any target, through the library.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use gibbsbench::bench::{Baseline, Bench, Build, Contender, EssBasis};
use gibbsbench::folder::Folder;
use gibbsbench::reproduce::Reproduction;
use gibbsbench::study::{Measure, Shard, Study, StudyRecord};
use gibbsbench::{
    Cancel, ChainRng, Config, DrawSource, Draws, Error, Experiment, Posterior, Status, Target, Workers,
};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::common::Scratch;

/// A normal with this mean and an sd of 1, which may keep its exact answers to itself.
struct Bell(f64, bool);

impl Target for Bell {
    fn names(&self) -> Vec<String> {
        vec!["z".into()]
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        -(x[0] - self.0).powi(2) / 2.0
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        self.1.then_some(self)
    }
}

impl Posterior for Bell {
    fn names(&self) -> Vec<String> {
        Target::names(self)
    }

    fn cdf(&self, _: usize, x: f64) -> f64 {
        Normal::new(self.0, 1.0).unwrap().cdf(x)
    }

    fn mean(&self, _: usize) -> Option<f64> {
        Some(self.0)
    }

    fn sd(&self, _: usize) -> Option<f64> {
        Some(1.0)
    }
}

fn config(more: &str) -> Config {
    Config::parse(&format!("run = {{ chains = 4, draws = 100, burn_in = 5 }}\n{more}")).unwrap()
}

fn normals(mean: f64) -> DrawSource<'static> {
    DrawSource::sampler(move |x: &mut [f64], rng: &mut ChainRng| {
        x.fill_with(|| mean + rng.sample::<f64, _>(StandardNormal));
    })
}

fn folder(scratch: &Scratch) -> Folder {
    Folder::new(scratch.path("out"), false, Vec::new())
}

fn value(record: &StudyRecord, measure: Measure) -> Option<f64> {
    record.cells[0].rows[0].get(measure).map(|measured| measured.value)
}

#[test]
fn a_rust_sampler_is_measured_on_an_own_target_and_its_work_is_not_taken_for_anothers() {
    let (scratch, config) = (Scratch::new(), config("study.replicates = 8"));
    let study = |mean| Study::with_target(Bell(0.0, true), &config, normals(mean)).unwrap();
    for mean in [0.0, 0.0, 2.0] {
        let (record, work) = study(mean).run(&folder(&scratch)).unwrap();
        assert_eq!((work.ran, work.reused), (8, 0));
        assert!((value(&record, Measure::MeanBias).unwrap() - mean).abs() < 4.0 / 3200_f64.sqrt());
        assert_eq!(value(&record, Measure::FailRate), Some(mean / 2.0));
    }
    assert!(study(0.0).forecast(&folder(&scratch), Shard::WHOLE).unwrap().seconds.unwrap() > 0.0);
    let refusal = Reproduction::new(&scratch.path("out"), None).unwrap_err();
    assert!(refusal.to_string().contains("given to the library"), "{refusal}");

    let work = |mean, version| study(mean).code_version(version).run(&folder(&scratch)).unwrap().1;
    assert_eq!([work(0.0, "1").reused, work(0.0, "1").reused, work(0.0, "2").reused], [0, 8, 0]);
    assert_eq!(work(2.0, "2").stale, 8);
}

#[test]
fn a_target_with_no_exact_posterior_has_the_measures_that_need_none() {
    let scratch = Scratch::new();
    let config = config("sampler.update = 'slice'\nstudy = { replicates = 3, checkpoints = [50] }");
    for mean in [0.0, 1.0] {
        let study = Study::with_target(Bell(mean, false), &config, DrawSource::default()).unwrap();
        let (record, work) = study.run(&folder(&scratch)).unwrap();
        assert!(work.reused == 0 && value(&record, Measure::EssMean).unwrap() > 100.0);
        assert_eq!([Measure::PassRate, Measure::MeanBias].map(|it| value(&record, it)), [None; 2]);
    }
    scratch.run("report out").exits(0);
    scratch.run("reproduce out").refuses(&["given to the library"]);
}

#[test]
fn draws_that_are_made_are_judged_in_each_cell_once() {
    let mut rng = rand::rngs::StdRng::seed_from_u64(1);
    let values: Vec<f64> = (0..2 * 4 * 500).map(|_| rng.sample(StandardNormal)).collect();
    let draws = Draws::new(vec!["other".into(), "x[1]".into()], 4, values).unwrap();
    let early_mean = (0..4).flat_map(|chain| &draws.chain(1, chain)[..200]).sum::<f64>() / 800.0;
    let study = |replicates: usize| {
        let config = config(&format!(
            "model = {{ kind = 'gaussian', dim = 1 }}
             study = {{ replicates = {replicates}, checkpoints = [200], grid = {{ 'model.mean' = [[0], [3]] }} }}"
        ));
        Study::with(&config, DrawSource::draws(draws.clone()))
    };
    assert!(study(2).unwrap_err().to_string().contains("must be 1 for draws that are already made"));
    let scratch = Scratch::new();
    let (record, _) = study(1).unwrap().run(&folder(&scratch)).unwrap();
    for (cell, (mean, fails)) in record.cells.iter().zip([(0.0, 0.0), (3.0, 1.0)]) {
        assert_eq!((cell.draws, cell.rows[0].exact.mean, cell.rows[1].exact.mean), (500, None, Some(mean)));
        assert_eq!(cell.rows[1].get(Measure::FailRate).unwrap().value, fails);
        let bias = cell.checkpoints[1].get(Measure::MeanBias).unwrap().value;
        assert!((bias - (early_mean - mean)).abs() < 1e-12);
    }
}

/// Independent normals, after telling `watch` the number of the sweep.
fn watched(watch: impl Fn(usize) + Send + Sync + 'static) -> DrawSource<'static> {
    let shared = std::sync::Arc::new((AtomicUsize::new(0), watch));
    DrawSource::sampler(move |x: &mut [f64], rng: &mut ChainRng| {
        shared.1(shared.0.fetch_add(1, Relaxed));
        x.fill_with(|| rng.sample(StandardNormal));
    })
}

#[test]
fn a_cancelled_study_keeps_its_finished_runs() {
    let (scratch, cancel) = (Scratch::new(), Cancel::default());
    let trigger = cancel.clone();
    // A run is 420 sweeps, so this is in the sixth, and within a batch.
    let source = watched(move |sweep| {
        if sweep == 5 * 420 + 10 {
            trigger.cancel()
        }
    });
    let study = Study::with_target(Bell(0.0, true), &config("study.replicates = 30"), source).unwrap();
    let alone = Workers::new(Some(1), None).unwrap();
    let outcome = alone.install(|| cancel.run(|| study.run(&folder(&scratch))));
    assert!(matches!(outcome, Err(Error::Cancelled)));
    let (_, work) = study.run(&folder(&scratch)).unwrap();
    assert!((5..=6).contains(&work.reused) && work.ran + work.reused == 30, "{work}");
}

#[test]
fn work_that_cannot_be_read_is_an_error_and_is_not_set_aside() {
    let (scratch, config) = (Scratch::new(), config("study = { replicates = 1, grid.seed = [1, 2] }"));
    let alone = Workers::new(Some(1), None).unwrap();
    let run = |source| {
        let study = Study::with_target(Bell(0.0, true), &config, source).unwrap().code_version("1");
        alone.install(|| study.run(&folder(&scratch)))
    };
    run(normals(0.0)).unwrap();
    let names = scratch.list("out/work");
    let file = scratch.path(&format!("out/work/{}", names[0]));
    // The file is emptied while the first cell is checked, and so before the second is read.
    let error = run(watched(move |_| std::fs::write(&file, "").unwrap())).unwrap_err();
    assert!(error.to_string().contains("cannot read"), "{error}");
    assert_eq!(scratch.list("out/work"), names);
}

#[test]
fn a_bench_times_rust_samplers_and_own_targets_in_process() {
    let config = config("sampler.update = 'slice'");
    let experiment = Experiment::with_target(Bell(0.0, true), &config).unwrap();
    let mut bench = Bench::new(normals(3.0));
    bench.baseline = Some(Baseline::Live(Contender::Source(DrawSource::default())));
    (bench.budget, bench.scaling) = (Some(Duration::from_millis(1)), vec![1]);
    let timed = bench.measure(&experiment).unwrap();
    let baseline = timed.baseline.unwrap();
    assert!(timed.status == Status::Fail && baseline.verdict.status != Status::Fail);
    assert_eq!((baseline.ess_basis, baseline.sweeps), (EssBasis::Realised, 420.0));
    // Each of at least 4 chain means is 3 sds off, give or take 0.1.
    assert!((timed.candidate.ess.estimate * 9.0 / 4.0 - 1.0).abs() < 4.0 * 2.0 * 0.1 / (3.0 * 2.0));

    let cancel = Cancel::default();
    cancel.cancel();
    assert!(matches!(cancel.run(|| bench.measure(&experiment)), Err(Error::Cancelled)));
}

#[test]
fn a_bench_refuses_by_name_what_it_cannot_time() {
    let refusal = |bench: &Bench, is_known| {
        let experiment = Experiment::with_target(Bell(0.0, is_known), &config("")).unwrap();
        bench.measure(&experiment).unwrap_err().to_string()
    };
    let draws = Draws::new(vec!["z".into()], 1, vec![0.0, 1.0]).unwrap();
    assert!(refusal(&Bench::new(DrawSource::draws(draws)), true).contains("already made"));
    let mut bench = Bench::new(normals(0.0));
    assert!(refusal(&bench, false).contains("exact posterior"));
    bench.candidate = Contender::Build(Build { binary: "none".into(), simd: None, timeout: Duration::MAX });
    assert!(refusal(&bench, true).contains("target of your own"));
}
