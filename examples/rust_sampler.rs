//! A sampler with a state of its own, which works on any target: Metropolis, one variable at a time.

use gibbsbench::{Chain, ChainRng, Experiment, Failure, Result, Sampler, Start, Step, Target};
use rand::RngExt;

struct OneAtATime;

impl Sampler for OneAtATime {
    fn init<'a>(&'a self, start: Start<'a>) -> Result<impl Chain + 'a, Failure> {
        let log_density = start.target.log_density(&start.x);
        if !log_density.is_finite() {
            return Err("the start has no density".into());
        }
        Ok(State { target: &**start.target, log_density, width: 1.0 })
    }
}

struct State<'a> {
    target: &'a dyn Target,
    log_density: f64,
    width: f64,
}

impl Chain for State<'_> {
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
        let i = rng.random_range(0..x.len());
        let old = x[i];
        x[i] += self.width * rng.random_range(-1.0..1.0);
        let proposed = self.target.log_density(x);
        let accepted = rng.random::<f64>().ln() < proposed - self.log_density;
        if accepted {
            self.log_density = proposed
        } else {
            x[i] = old
        }
        Ok(Step { evaluations: 1, accepted: Some(accepted), ..Step::default() })
    }

    fn adapt(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
        let step = self.step(x, rng)?;
        self.width *= if step.accepted == Some(true) { 1.01 } else { 0.99 };
        Ok(step)
    }
}

fn main() -> Result<()> {
    let run =
        Experiment::parse("model = { kind = 'gaussian', correlation = 0.5 }")?.run_sampler(OneAtATime)?;
    run.assert_pass();
    println!("{}\n{:?}", run.verdict(), run.record.effort);
    Ok(())
}
