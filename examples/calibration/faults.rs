//! Faulty samplers, which the verdict must catch.

use gibbsbench::{Cause, ChainRng, DrawSource, Draws, Experiment, Run};
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Binomial, StandardNormal};

use super::hmc::{self, Flaw};

const GAUSSIAN: &str = "model = { kind = 'gaussian', correlation = 0.8 }";
const INDEPENDENT: &str = "model = { kind = 'gaussian' }";
const BETA_BINOMIAL: &str = "model = { kind = 'beta-binomial', trials = 4, alpha = 2, beta = 4 }";

/// One chain of a faulty sampler. The right update is `x[i] = 0.8 x[1 - i] + 0.6 noise`.
pub struct Chain {
    id: usize,
    sweeps: usize,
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

    /// A right sweep for independent standard normals, of which 32 are worth one draw.
    fn creep(&mut self) {
        const KEPT: f64 = 31.0 / 33.0;
        (0..2).for_each(|i| self.x[i] = KEPT * self.x[i] + (1.0 - KEPT * KEPT).sqrt() * self.noise());
    }

    /// A right Metropolis step for independent standard normals. With an independent `proposal` of sd 8,
    /// it is accepted about one time in thirty.
    fn metropolis(&mut self, proposal: [f64; 2], is_independent: bool) {
        let tilt = if is_independent { 1.0 - 1.0 / 64.0 } else { 1.0 };
        let energy = |[a, b]: [f64; 2]| tilt * (a * a + b * b) / 2.0;
        if self.rng.random::<f64>().ln() < energy(self.x) - energy(proposal) {
            self.x = proposal;
        }
    }

    /// A right random walk with short steps, of which about 32 are worth one draw.
    fn walk(&mut self) {
        let proposal = [0, 1].map(|i| self.x[i] + 0.44 * self.noise());
        self.metropolis(proposal, false);
    }
}

pub struct Fault {
    pub label: &'static str,
    /// The chains and draws at which it is caught at least 95 times in 100.
    pub shape: (usize, usize),
    /// Whether only the claim of the same sampler can reveal it.
    pub same_sampler: bool,
    pub cause: Cause,
    config: &'static str,
    step: fn(&mut Chain),
    /// What is written down of a chain's state.
    output: fn(&Chain) -> [f64; 2],
    /// The chain whose seed a chain uses.
    seed_of: fn(usize) -> usize,
    /// A start for all chains, in place of an exact draw.
    start: Option<[f64; 2]>,
    /// With this, the sampler is HMC in place of `step`.
    flaw: Option<Flaw>,
}

const RIGHT: Fault = Fault {
    label: "",
    shape: (4, 2500),
    same_sampler: false,
    cause: Cause::WrongCode,
    config: GAUSSIAN,
    step: |chain| chain.gibbs(0.8, 0.6),
    output: |chain| chain.x,
    seed_of: |id| id,
    start: None,
    flaw: None,
};

/// The commonest size of run, with an ESS of 125. Only the first variable is wrong.
const SHORT: Fault = Fault { config: INDEPENDENT, shape: (4, 1000), step: Chain::creep, ..RIGHT };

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
    Fault {
        label: "Means shifted by 0.1 sd",
        output: |chain| chain.x.map(|x| x + 0.1),
        shape: (4, 25_000),
        ..RIGHT
    },
    Fault {
        label: "Uniform noise of the right variance",
        step: |chain| {
            (0..2).for_each(|i| {
                chain.x[i] = 0.8 * chain.x[1 - i] + 0.6 * 3f64.sqrt() * chain.rng.random_range(-1.0..1.0)
            })
        },
        ..RIGHT
    },
    Fault {
        label: "Tails clipped at 2.5 sd",
        output: |chain| chain.x.map(|x| x.clamp(-2.5, 2.5)),
        shape: (4, 25_000),
        ..RIGHT
    },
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
    Fault { label: "ESS 125: one mean off by 1 sd", output: |it| [it.x[0] + 1.0, it.x[1]], ..SHORT },
    Fault { label: "ESS 125: one sd doubled", output: |it| [it.x[0] * 2.0, it.x[1]], ..SHORT },
    Fault { label: "ESS 125: one sd halved", output: |it| [it.x[0] * 0.5, it.x[1]], ..SHORT },
    Fault {
        label: "ESS 125, Metropolis: one mean off by 1 sd",
        step: Chain::walk,
        output: |it| [it.x[0] + 1.0, it.x[1]],
        ..SHORT
    },
    Fault {
        label: "ESS 125, Metropolis: one sd doubled",
        step: Chain::walk,
        output: |it| [it.x[0] * 2.0, it.x[1]],
        ..SHORT
    },
    Fault {
        label: "ESS 125, Metropolis: one sd halved",
        step: Chain::walk,
        output: |it| [it.x[0] * 0.5, it.x[1]],
        ..SHORT
    },
    Fault {
        label: "ESS 125, Metropolis: sds of 0.01 for 1",
        step: Chain::walk,
        output: |it| it.x.map(|x| x / 100.0),
        ..SHORT
    },
    Fault {
        label: "One variable written for the other in every third draw",
        output: |it| [it.x[0], it.x[usize::from(it.sweeps % 3 > 0)]],
        shape: (4, 100_000),
        ..RIGHT
    },
    Fault {
        label: "Independence samplers that share their proposals",
        step: |chain| {
            let proposal = [8.0 * chain.noise(), 8.0 * chain.noise()];
            chain.metropolis(proposal, true);
        },
        seed_of: |id| id.max(1),
        cause: Cause::SharedSeeds,
        shape: (4, 2500),
        ..SHORT
    },
    Fault { label: "HMC: no accept step", flaw: Some(Flaw::NoAcceptStep), shape: (4, 5000), ..RIGHT },
    Fault {
        label: "HMC: no Jacobian on the simplex",
        config: "model = { kind = 'dirichlet', alpha = [2, 3, 4] }",
        flaw: Some(Flaw::NoJacobian),
        ..RIGHT
    },
    Fault {
        label: "HMC: no Jacobian on correlation matrices",
        config: "model = { kind = 'lkj', eta = 3 }",
        flaw: Some(Flaw::NoJacobian),
        ..RIGHT
    },
    Fault { label: "HMC: a U-turn check that is not reversible", flaw: Some(Flaw::StopsAtUTurn), ..RIGHT },
];

/// It only slows the sampler, and must not be caught.
pub const HARMLESS: Fault =
    Fault { label: "No fault: HMC with half the gradient", flaw: Some(Flaw::WrongGradient), ..RIGHT };

impl Fault {
    pub fn experiment(&self) -> Experiment {
        let (chains, draws) = self.shape;
        let run = format!("run = {{ chains = {chains}, draws = {draws}, init = 'stationary' }}");
        Experiment::parse(&format!("{}\n{run}", self.config)).unwrap()
    }

    pub fn run(&self, experiment: &Experiment, seed: u64) -> Run {
        if let Some(flaw) = self.flaw {
            return hmc::run(&experiment.replicate(seed), flaw);
        }
        let ((chains, draws), mut rows) = (self.shape, Vec::new());
        let rng = |id: usize| ChainRng::seed_from_u64(seed << 32 | id as u64);
        for id in 0..chains {
            let mut chain = Chain { id, sweeps: 0, x: [0.0; 2], rng: rng((self.seed_of)(id)) };
            experiment.posterior().draw(&mut rng(chains + id), &mut chain.x);
            chain.x = self.start.unwrap_or(chain.x);
            for _ in 0..draws {
                (self.step)(&mut chain);
                chain.sweeps += 1;
                rows.extend((self.output)(&chain));
            }
        }
        let draws = Draws::from_rows(experiment.names().to_vec(), chains, &rows).unwrap();
        experiment.run_with(&DrawSource::draws(draws).same_sampler(self.same_sampler)).unwrap()
    }
}
