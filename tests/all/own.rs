//! Users' own targets and samplers, and stopping a job.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use gibbsbench::conditional::{Conditionals, Normal, Updater};
use gibbsbench::record::Basis;
use gibbsbench::{
    Cancel, Chain, ChainRng, Config, DrawSource, Error, Experiment, Failure, Posterior, Sampler, Start,
    Status, Step, Support, Target,
};
use statrs::distribution::{Beta, ContinuousCDF, DiscreteCDF, Gamma, Normal as Gaussian, Poisson};

fn config(text: &str) -> Config {
    Config::parse(text).unwrap()
}

/// Independent parts on every kind of support: a narrow normal far from 0, a wide gamma, a Poisson,
/// a Dirichlet(2, 3, 4), and a uniform 3 x 3 correlation matrix. `tilt` puts its density at odds with its CDFs.
struct Mixed {
    tilt: f64,
}

impl Target for Mixed {
    fn supports(&self) -> Vec<Support> {
        use Support::{Correlation, Integer, Positive, Real, Simplex};
        vec![Real, Positive, Integer(0.0, f64::INFINITY), Simplex(3), Correlation(3)]
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        let poisson = x[2] * 3f64.ln() - libm::lgamma(x[2] + 1.0);
        let dirichlet = x[3].ln() + 2.0 * x[4].ln() + 3.0 * x[5].ln();
        -((x[0] - 500.0) / 1e-3).powi(2) / 2.0 + (2.0 + self.tilt) * x[1].ln() - x[1] / 1e3
            + poisson
            + dirichlet
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self)
    }
}

impl Posterior for Mixed {
    fn names(&self) -> Vec<String> {
        ["a", "b", "n", "p1", "p2", "p3", "r12", "r13", "r23"].map(String::from).into()
    }

    fn cdf(&self, i: usize, x: f64) -> f64 {
        match i {
            0 => Gaussian::new(500.0, 1e-3).unwrap().cdf(x),
            1 => Gamma::new(3.0, 1e-3).unwrap().cdf(x.min(1e9)),
            2 if x < 0.0 => 0.0,
            2 => Poisson::new(3.0).unwrap().cdf(x.min(1e3) as u64),
            3..=5 => Beta::new(i as f64 - 1.0, 10.0 - i as f64).unwrap().cdf(x),
            _ => Beta::new(1.5, 1.5).unwrap().cdf((x + 1.0) / 2.0),
        }
    }

    fn is_discrete(&self, i: usize) -> bool {
        i == 2
    }
}

#[test]
fn a_density_and_cdfs_get_metropolis_slice_sampling_and_a_verdict() {
    for (sampler, thin) in
        [("update = 'slice'", 1), ("update = 'metropolis'", 4), ("kind = 'metropolis'", 30)]
    {
        let text = format!(
            "sampler.{sampler}\nrun = {{ chains = 8, draws = 1000, thin = {thin} }}\nverdict.tolerance = 0.2"
        );
        let run = |tilt| Experiment::with_target(Mixed { tilt }, &config(&text)).unwrap().run().unwrap();
        run(0.0).assert_pass();
        let wrong = run(-1.0).verdict().clone();
        assert!(wrong.status == Status::Fail && wrong.reasons[0].starts_with("b: "), "{sampler}: {wrong}");
    }
}

/// The bivariate normal with correlation 0.8, with no exact answers.
#[derive(Clone)]
struct Ridge;

impl Target for Ridge {
    fn names(&self) -> Vec<String> {
        vec!["u".into(), "v".into()]
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        -(x[0] * x[0] - 1.6 * x[0] * x[1] + x[1] * x[1]) / 0.72
    }

    fn conditionals(self: Arc<Self>) -> Option<Box<dyn Conditionals>> {
        Some(Box::new(Self))
    }
}

impl Conditionals for Ridge {
    fn blocks(&self) -> usize {
        2
    }

    fn update(&mut self, i: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        x[i] = updater.update(i, &Normal { mean: 0.8 * x[1 - i], sd: 0.6 }, x[i], rng);
    }
}

#[test]
fn a_target_with_no_exact_answers_is_sampled_and_summarised() {
    for keys in ["", "sampler.kind = 'metropolis'", "sampler.scan = 'random'\nrun.store = false"] {
        let text = format!("{keys}\nrun.draws = 2000");
        let run = Experiment::with_target(Ridge, &config(&text)).unwrap().run().unwrap();
        let summary = &run.record.variables[1].summary;
        assert!(summary.mean.unwrap().abs() < 5.0 * summary.mcse_mean.unwrap());
        assert!((summary.sd.unwrap() - 1.0).abs() < 5.0 * summary.mcse_mean.unwrap());
        assert!(run.record.verdict.is_none() && run.record.exact.is_none());
    }
}

#[test]
fn a_pair_that_cannot_work_is_refused_by_name() {
    let refusal = |experiment: gibbsbench::Result<Experiment>| {
        experiment.and_then(|it| it.run()).unwrap_err().to_string()
    };
    let mixed = || Mixed { tilt: 0.0 };
    let cases = [
        (Experiment::with_target(mixed(), &config("")), "direct updates need conditionals"),
        (Experiment::with_target(mixed(), &config("sampler.update = 'rejection'")), "rejection updates need"),
        (Experiment::with_posterior(mixed(), &config("sampler.kind = 'metropolis'")), "needs a log density"),
        (Experiment::with_target(Ridge, &config("sampler.kind = 'independent'")), "need an exact posterior"),
        (Experiment::with_target(Ridge, &config("run.init = 'stationary'")), "needs an exact posterior"),
        (Experiment::with_target(Ridge, &config("sampler.blocks = [[1, 2]]")), "is supported by"),
    ];
    for (experiment, cause) in cases {
        let message = refusal(experiment);
        assert!(message.contains(cause), "{message}");
    }
}

/// A target that is given by its parts.
struct Plain(&'static [&'static str], Vec<Support>, fn(&[f64]) -> f64);

impl Target for Plain {
    fn names(&self) -> Vec<String> {
        self.0.iter().map(ToString::to_string).collect()
    }

    fn supports(&self) -> Vec<Support> {
        self.1.clone()
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        self.2(x)
    }
}

/// Its posterior is of other variables.
struct Mismatched(Mixed);

impl Target for Mismatched {
    fn names(&self) -> Vec<String> {
        vec!["x".into()]
    }

    fn log_density(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(&self.0)
    }
}

#[test]
fn a_target_that_makes_no_sense_is_refused() {
    use Support::{Correlation, Integer, Interval, Real, Simplex};
    let refusal = |target: Plain, keys: &str| {
        let config = config(&format!("sampler.update = 'slice'\n{keys}"));
        Experiment::with_target(target, &config).and_then(|it| it.run()).unwrap_err().to_string()
    };
    let sizes = [0, 1, usize::MAX].into_iter().flat_map(|size| [Simplex(size), Correlation(size)]);
    for odd in
        sizes.chain([Interval(2.0, 1.0), Interval(0.0, f64::NAN), Integer(0.5, 3.0), Integer(3.0, 1.0)])
    {
        let message = refusal(Plain(&["x"], vec![odd], |_| 0.0), "");
        assert!(message.contains(&format!("the support {odd:?} needs")), "{message}");
    }
    for (target, keys, cause) in [
        (Plain(&["x", "x"], vec![Real; 2], |_| 0.0), "", "two variables named `x`"),
        (Plain(&["x"], vec![Real; 2], |_| 0.0), "", "supports cover 2"),
        (Plain(&["x"], vec![Real], |_| 0.0), "", "improper"),
        (Plain(&["x"], vec![Real], |_| f64::NAN), "", "no finite one"),
        (
            Plain(&["x"], vec![Real], |x| x[0].ln() - x[0]),
            "run.init = [-1]",
            "outside the posterior's support",
        ),
    ] {
        let message = refusal(target, keys);
        assert!(message.contains(cause), "{message}");
    }
    let error = Experiment::with_target(Mismatched(Mixed { tilt: 0.0 }), &config("")).unwrap_err();
    assert!(error.to_string().contains("its posterior has 9"), "{error}");
}

#[test]
fn nan_is_outside_the_support() {
    // Gamma(2, 1), moved so that it is NaN at nearly all the points that starts are sought among.
    let gamma = |x: &[f64]| (x[0] - 1.9).ln() - x[0];
    for sampler in ["update = 'slice'", "update = 'metropolis'", "kind = 'metropolis'"] {
        let keys = config(&format!("sampler.{sampler}\nrun = {{ draws = 500, burn_in = 500 }}"));
        let run =
            Experiment::with_target(Plain(&["x"], vec![Support::Real], gamma), &keys).unwrap().run().unwrap();
        let summary = &run.record.variables[0].summary;
        assert!(run.draws.unwrap().variable(0).iter().all(|&x| x > 1.9), "{sampler}");
        assert!((summary.mean.unwrap() - 3.9).abs() < 5.0 * summary.mcse_mean.unwrap(), "{sampler}");
    }
}

#[test]
fn running_sums_keep_their_digits_far_from_the_starts() {
    let sd = |store: bool| {
        let keys = config(&format!("run = {{ chains = 4, draws = 500, store = {store} }}"));
        let far = |x: &mut [f64], rng: &mut ChainRng| x[0] = 1e9 + rand::RngExt::random::<f64>(rng);
        let experiment = Experiment::with_target(Plain(&["x"], vec![Support::Real], |_| 0.0), &keys).unwrap();
        experiment.run_sampler(far).unwrap().record.variables[0].summary.sd.unwrap()
    };
    assert!((sd(false) / sd(true) - 1.0).abs() < 1e-6);
}

#[cfg(feature = "report")]
#[test]
fn a_run_with_no_exact_answers_has_a_report_and_a_folder() {
    for store in [true, false] {
        let keys = config(&format!("run = {{ chains = 4, draws = 200, store = {store} }}"));
        let experiment = Experiment::with_target(Ridge, &keys).unwrap();
        assert!(experiment.exact(0.1).unwrap_err().to_string().contains("no exact posterior"));
        let run = experiment.run().unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let folder = gibbsbench::folder::Folder::new(scratch.path(), false, Vec::new());
        folder.save(&run.record, Some(&experiment)).unwrap();
        gibbsbench::report::Report::of_run(&run).save(&folder).unwrap();
        let opened = gibbsbench::report::Report::open(scratch.path()).unwrap();
        assert!(
            opened.html().contains("R-hat") && gibbsbench::export::markdown(&run.record).contains("| u ")
        );
    }
}

#[test]
fn starts_from_the_marginals_are_not_called_exact() {
    let text = "sampler.kind = 'independent'\nrun = { init = 'stationary', chains = 2, draws = 5 }";
    let record =
        Experiment::with_posterior(Mixed { tilt: 0.0 }, &config(text)).unwrap().run().unwrap().record;
    assert_eq!(
        (record.burn_in, record.burn_in_basis, record.exact.unwrap().burn_in),
        (0, Basis::Given, None)
    );
    assert!(record.notes.concat().contains("each marginal on its own"));
}

/// Exact draws, with a divergence in every tenth sweep and a failure at sweep `limit` of the third chain.
struct Counting {
    limit: u64,
}

/// It is neither `Clone` nor `Send`.
struct Counter<'a>(Start<'a>, Rc<Cell<u64>>, u64);

impl Sampler for Counting {
    fn init<'a>(&'a self, start: Start<'a>) -> Result<impl Chain + 'a, Failure> {
        assert_eq!(start.model["correlation"], 0.5);
        Ok(Counter(start, Rc::default(), self.limit))
    }
}

impl Chain for Counter<'_> {
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
        let Self(start, sweeps, limit) = self;
        sweeps.update(|sweeps| sweeps + 1);
        if start.chain == 2 && sweeps.get() == *limit {
            return Err("the energy is NaN".into());
        }
        start.target.posterior().unwrap().draw(rng, x);
        Ok(Step { evaluations: 7, diverged: sweeps.get() % 10 == 0, ..Step::default() })
    }
}

#[test]
fn a_sampler_keeps_its_state_reports_its_work_and_can_fail() {
    let text =
        "model = { kind = 'gaussian', correlation = 0.5 }\nrun = { chains = 4, draws = 5000, burn_in = 100 }";
    let experiment = Experiment::parse(text).unwrap();
    let run = experiment.run_sampler(Counting { limit: 0 }).unwrap();
    run.assert_pass();
    assert_eq!((run.record.effort[0].evaluations, run.record.divergences()), (7 * 20_000, 2000));
    assert_eq!(run.record.status(true), Status::Fail);
    let warnings = gibbsbench::export::Overview::new(&run.record, 10, false).warnings;
    assert!(warnings[0].starts_with("2,000 of 20,000 draws ended in a divergence"), "{warnings:?}");
    // As in a file, it is kept draws that are counted.
    let thinned = Experiment::new(&config(text).set("run.thin=20").unwrap()).unwrap();
    assert_eq!(thinned.run_sampler(Counting { limit: 0 }).unwrap().record.divergences(), 20_000);
    for limit in [50, 500] {
        let error = experiment.run_sampler(Counting { limit }).unwrap_err().to_string();
        assert_eq!(error, "the sampler failed in chain 3: the energy is NaN");
    }
}

#[test]
fn a_cancelled_job_stops_and_the_next_one_runs() {
    let endless =
        Experiment::parse("model.kind = 'gaussian'\nrun = { draws = 1e12, store = false }").unwrap();
    let mut sources = vec![DrawSource::default(), DrawSource::sampler(|_: &mut [f64], _: &mut ChainRng| ())];
    if cfg!(unix) {
        let script = "echo 'chain,draw,x[1],x[2]'; sleep 600";
        sources.push(DrawSource::program(gibbsbench::Program::new(["sh", "-c", script])));
    }
    for source in sources {
        let (cancel, experiment) = (Cancel::default(), endless.replicate(1));
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                while experiment.progress().sweeps().1 == 0 {
                    std::thread::yield_now();
                }
                cancel.cancel();
            });
            cancel.run(|| experiment.run_with(&source))
        });
        assert!(matches!(outcome, Err(Error::Cancelled)), "{source:?}");
    }
    let short = Experiment::parse("model.kind = 'gaussian'\nrun.draws = 500").unwrap();
    assert_eq!(
        Cancel::default().run(|| short.run()).unwrap().record.digest,
        short.run().unwrap().record.digest
    );
}
