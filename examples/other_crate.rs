//! An adapter for another crate's sampler: Metropolis-Hastings from `markov-chain-monte-carlo`.

use gibbsbench::{ChainRng, Experiment, Result};
use markov_chain_monte_carlo::{Chain, Proposal, Target};
use rand::{Rng, RngExt};

type Point = [f64; 2];

/// The bivariate normal with correlation 0.5.
struct Ridge;

impl Target<Point> for Ridge {
    fn log_prob(&self, [x, y]: &Point) -> f64 {
        -(x * x - x * y + y * y) / 1.5
    }
}

struct Jitter;

impl Proposal<Point> for Jitter {
    fn propose<R: Rng + ?Sized>(&self, current: &Point, rng: &mut R) -> Point {
        current.map(|value| value + rng.random_range(-2.5..2.5))
    }
}

/// One step of their chain, from our state and with our generator.
fn sweep(x: &mut [f64], rng: &mut ChainRng) {
    let mut chain = Chain::new([x[0], x[1]], &Ridge).expect("the density is a number");
    chain.step(&Ridge, &Jitter, rng).expect("the density is a number");
    x.copy_from_slice(chain.state());
}

fn main() -> Result<()> {
    let run = Experiment::parse("model = { kind = 'gaussian', correlation = 0.5 }")?.run_sampler(sweep)?;
    run.assert_pass();
    println!("{}", run.verdict());
    Ok(())
}
