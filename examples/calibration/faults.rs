//! Faulty samplers, which the verdict must catch.

use gibbsbench::{Cause, ChainRng, Draws, Experiment, Run};
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Binomial, StandardNormal};

const GAUSSIAN: &str = "model = { kind = 'gaussian', correlation = 0.8 }";
const BETA_BINOMIAL: &str = "model = { kind = 'beta-binomial', trials = 4, alpha = 2, beta = 4 }";

/// One chain of a faulty sampler. The right update is `x[i] = 0.8 x[1 - i] + 0.6 noise`.
pub struct Chain {
    id: usize,
    x: [f64; 2],
    rng: ChainRng,
}

impl Chain {
    fn noise(&mut self) -> f64 {
        self.rng.sample(StandardNormal)
    }

    fn gibbs(&mut self, slope: f64, sd: f64) {
        self.x[0] = slope * self.x[1] + sd * self.noise();
        self.x[1] = slope * self.x[0] + sd * self.noise();
    }
}

pub struct Fault {
    pub label: &'static str,
    /// The chains and draws at which it is caught 99 times in 100.
    pub shape: (usize, usize),
    /// Whether only the claim of the same sampler can reveal it.
    pub same_sampler: bool,
    pub cause: Cause,
    config: &'static str,
    step: fn(&mut Chain),
    /// What is written down of a state.
    output: fn(f64) -> f64,
    /// The chain whose seed a chain uses.
    seed_of: fn(usize) -> usize,
    /// A start for all chains, in place of an exact draw.
    start: Option<[f64; 2]>,
}

const RIGHT: Fault = Fault {
    label: "",
    shape: (4, 2500),
    same_sampler: false,
    cause: Cause::WrongCode,
    config: GAUSSIAN,
    step: |chain| chain.gibbs(0.8, 0.6),
    output: |x| x,
    seed_of: |id| id,
    start: None,
};

pub const FAULTS: &[Fault] = &[
    Fault { label: "Variance passed as the sd", step: |chain| chain.gibbs(0.8, 0.36), ..RIGHT },
    Fault {
        label: "Both coordinates updated from the old state",
        step: |chain| {
            chain.x = [0.8 * chain.x[1] + 0.6 * chain.noise(), 0.8 * chain.x[0] + 0.6 * chain.noise()]
        },
        ..RIGHT
    },
    Fault { label: "Sign of the correlation flipped", step: |chain| chain.gibbs(-0.8, 0.6), ..RIGHT },
    Fault { label: "sqrt(N) left out, for N = 100", step: |chain| chain.gibbs(0.8, 6.0), ..RIGHT },
    Fault { label: "Sd 5% too large", step: |chain| chain.gibbs(0.8, 0.63), shape: (4, 25_000), ..RIGHT },
    Fault { label: "Sd 5% too small", step: |chain| chain.gibbs(0.8, 0.57), shape: (4, 25_000), ..RIGHT },
    Fault {
        label: "Conditional sd 1% too large",
        step: |chain| chain.gibbs(0.8, 0.606),
        shape: (64, 12_000),
        ..RIGHT
    },
    Fault { label: "Means shifted by 0.1 sd", output: |x| x + 0.1, shape: (4, 25_000), ..RIGHT },
    Fault {
        label: "Uniform noise of the right variance",
        step: |chain| {
            (0..2).for_each(|i| {
                chain.x[i] = 0.8 * chain.x[1 - i] + 0.6 * 3f64.sqrt() * chain.rng.random_range(-1.0..1.0)
            })
        },
        ..RIGHT
    },
    Fault { label: "Tails clipped at 2.5 sd", output: |x| x.clamp(-2.5, 2.5), shape: (4, 25_000), ..RIGHT },
    Fault {
        label: "Sticks half the time above x = 1",
        step: |chain| {
            if chain.x[0] < 1.0 || chain.rng.random_bool(0.5) {
                chain.gibbs(0.8, 0.6);
            }
        },
        shape: (4, 10_000),
        ..RIGHT
    },
    Fault {
        label: "10% of sweeps repeated",
        step: |chain| {
            if chain.rng.random_bool(0.9) {
                chain.gibbs(0.8, 0.6);
            }
        },
        same_sampler: true,
        shape: (4, 10_000),
        ..RIGHT
    },
    Fault {
        label: "Missing Jacobian",
        config: BETA_BINOMIAL,
        // A step on the logit scale without its Jacobian, theta (1 - theta), takes one from each shape.
        step: |chain| {
            let x = chain.rng.sample(Binomial::new(4, chain.x[1]).unwrap()) as f64;
            chain.x = [x, chain.rng.sample(Beta::new(2.0 + x - 1.0, 4.0 + 4.0 - x - 1.0).unwrap())];
        },
        ..RIGHT
    },
    Fault { label: "One seed in every chain", seed_of: |_| 0, cause: Cause::SharedSeeds, ..RIGHT },
    Fault { label: "Two chains share a seed", seed_of: |id| id.max(1), cause: Cause::SharedSeeds, ..RIGHT },
    Fault {
        label: "One frozen chain",
        step: |chain| {
            if chain.id > 0 {
                chain.gibbs(0.8, 0.6);
            }
        },
        cause: Cause::StuckChains,
        ..RIGHT
    },
    Fault {
        label: "No burn-in, from 50 sd away",
        start: Some([50.0, 50.0]),
        shape: (4, 1000),
        cause: Cause::UnfinishedBurnIn,
        ..RIGHT
    },
];

impl Fault {
    pub fn experiment(&self) -> Experiment {
        Experiment::parse(self.config).unwrap().same_sampler(self.same_sampler)
    }

    pub fn run(&self, experiment: &Experiment, seed: u64) -> Run {
        let ((chains, draws), mut rows) = (self.shape, Vec::new());
        let rng = |id: usize| ChainRng::seed_from_u64(seed << 32 | id as u64);
        for id in 0..chains {
            let mut chain = Chain { id, x: [0.0; 2], rng: rng((self.seed_of)(id)) };
            experiment.posterior().draw(&mut rng(chains + id), &mut chain.x);
            chain.x = self.start.unwrap_or(chain.x);
            for _ in 0..draws {
                (self.step)(&mut chain);
                rows.extend(chain.x.map(self.output));
            }
        }
        experiment.judge(Draws::from_rows(experiment.names().to_vec(), chains, &rows).unwrap()).unwrap()
    }
}
