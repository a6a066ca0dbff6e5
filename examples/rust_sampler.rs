//! A Gibbs sampler as a function, and the one call that tests it. In your crate, `main` is a `#[test]`.

use gibbsbench::{ChainRng, Config, Experiment, Result};
use rand::RngExt;
use rand_distr::StandardNormal;

const RHO: f64 = 0.8;

fn sweep(x: &mut [f64], rng: &mut ChainRng) {
    let sd = (1.0 - RHO * RHO).sqrt();
    x[0] = RHO * x[1] + sd * rng.sample::<f64, _>(StandardNormal);
    x[1] = RHO * x[0] + sd * rng.sample::<f64, _>(StandardNormal);
}

fn main() -> Result<()> {
    let experiment = Experiment::new(&Config::built_in("bivariate")?)?;
    let run = experiment.same_sampler(true).run_sampler(sweep)?;
    run.assert_pass();
    println!("{}", run.verdict());
    Ok(())
}
