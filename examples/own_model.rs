//! A target of your own. Its density gets it the built-in samplers, and its CDF a verdict.

use gibbsbench::{ChainRng, Config, Experiment, Posterior, Result, Support, Target};
use rand::RngExt;

/// The exponential distribution with rate 1.
struct Exponential;

impl Target for Exponential {
    fn supports(&self) -> Vec<Support> {
        vec![Support::Positive]
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        -x[0]
    }

    fn posterior(&self) -> Option<&dyn Posterior> {
        Some(self)
    }
}

impl Posterior for Exponential {
    fn names(&self) -> Vec<String> {
        vec!["wait".into()]
    }

    fn cdf(&self, _: usize, x: f64) -> f64 {
        -(-x.max(0.0)).exp_m1()
    }

    fn survival(&self, _: usize, x: f64) -> f64 {
        (-x.max(0.0)).exp()
    }
}

/// A Metropolis step on the log scale. The term `step` in the ratio is the Jacobian.
fn sweep(x: &mut [f64], rng: &mut ChainRng) {
    let step: f64 = rng.random_range(-3.0..3.0);
    let proposal = x[0] * step.exp();
    if rng.random::<f64>().ln() < x[0] - proposal + step {
        x[0] = proposal;
    }
}

fn main() -> Result<()> {
    let config = Config::parse("sampler.update = 'slice'\nrun.draws = 2000")?;
    let experiment = Experiment::with_target(Exponential, &config)?;
    for run in [experiment.run()?, experiment.run_sampler(sweep)?] {
        run.assert_pass();
        println!("{}", run.verdict());
    }
    Ok(())
}
