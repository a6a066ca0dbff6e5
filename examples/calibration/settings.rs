//! Correct samplers, which the verdict must almost never fail.

use gibbsbench::{Config, Draws, Experiment, Status};
use rayon::prelude::*;

pub struct Setting {
    pub label: &'static str,
    config: &'static str,
    changes: &'static str,
    pub chains: usize,
    pub draws: usize,
    pub route: Route,
    pub is_costly: bool,
}

/// How the draws reach the verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Stored,
    Unstored,
    /// As another tool's would: printed to six digits, and with no claim about the sampler.
    Outside,
}

const fn cheap(
    label: &'static str,
    config: &'static str,
    changes: &'static str,
    (chains, draws): (usize, usize),
    route: Route,
) -> Setting {
    Setting { label, config, changes, chains, draws, route, is_costly: false }
}

const fn costly(
    label: &'static str,
    config: &'static str,
    changes: &'static str,
    shape: (usize, usize),
    route: Route,
) -> Setting {
    Setting { is_costly: true, ..cheap(label, config, changes, shape, route) }
}

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = {
    use Route::{Outside, Stored, Unstored};
    &[
        cheap("Gaussian, correlation 0.5", "bivariate", "model.correlation=0.5", (1, 2000), Stored),
        cheap("Gaussian, correlation 0.5", "bivariate", "model.correlation=0.5", (4, 500), Outside),
        cheap("Gaussian, correlation 0.9", "bivariate", "model.correlation=0.9", (4, 1500), Unstored),
        cheap("Gaussian, correlation 0.999", "bivariate", "model.correlation=0.999 run.init=stationary", (4, 1000), Unstored),
        cheap("Gaussian, correlation 0.999", "bivariate", "model.correlation=0.999 run.init=stationary", (40, 50), Outside),
        cheap("Gaussian, correlation 0.99", "bivariate", "model.correlation=0.99", (40, 100), Unstored),
        cheap("Gaussian, correlation 0.9", "bivariate", "model.correlation=0.9", (1000, 2), Unstored),
        cheap("Gaussian, overrelaxed", "overrelaxation", "", (40, 50), Stored),
        cheap("Gaussian, random scan", "bivariate", "sampler.scan=random", (40, 50), Unstored),
        cheap("Gaussian, Metropolis", "bivariate", "sampler.kind=metropolis run.init=stationary run.burn_in=0", (40, 50), Unstored),
        cheap("gaussian-mean", "gaussian-mean", "", (40, 1), Stored),
        costly("gaussian-mean", "gaussian-mean", "", (1, 100_000), Unstored),
        costly("Gaussian, 50 dimensions", "high-dimensional", "model.dim=50", (4, 500), Unstored),
        costly("Gaussian, 50 dimensions, slow", "high-dimensional", "model.dim=50 model.correlation=0.99 run.init=stationary", (40, 20), Outside),
        costly("Gaussian, 50 dimensions", "high-dimensional", "model.dim=50 run.init=stationary", (1000, 2), Unstored),
        cheap("beta-binomial", "beta-binomial", "run.init=stationary run.burn_in=0", (40, 25), Outside),
        costly("beta-binomial", "beta-binomial", "", (4, 3000), Unstored),
        costly("linear-regression", "regression", "", (4, 500), Stored),
        costly("hierarchical-normal, centred", "eight-schools-centered", "run.init=stationary run.burn_in=0", (40, 100), Unstored),
        costly("hierarchical-normal, non-centred", "eight-schools", "", (1, 2000), Outside),
        costly("gamma-poisson", "pumps", "", (4, 500), Stored),
        costly("gaussian-mixture, modes 3 sd apart", "stuck-mixture", "model.means=[[-1,-1],[1,1]] run.init=stationary", (1000, 5), Unstored),
    ]
};

impl Setting {
    /// How many of the runs with seeds from 1 to `runs` fail.
    pub fn failures(&self, alpha: f64, runs: u64) -> usize {
        let Self { chains, draws, route, .. } = *self;
        let size = format!(
            "run.chains={chains} run.draws={draws} run.store={} verdict.alpha={alpha} run.lags=1",
            route != Route::Unstored
        );
        let changes = self.changes.split_whitespace().chain(size.split_whitespace());
        let config = changes
            .fold(Config::built_in(self.config).unwrap(), |config, change| config.set(change).unwrap());
        let experiment = Experiment::new(&config).unwrap();
        let status = |seed: u64| {
            let experiment = experiment.replicate(seed);
            let run = experiment.run().unwrap();
            match route {
                Route::Outside => {
                    experiment.judge(printed(run.draws.as_ref().unwrap())).unwrap().verdict().status
                }
                _ => run.verdict().status,
            }
        };
        (1..=runs).into_par_iter().filter(|&seed| status(seed) == Status::Fail).count()
    }
}

/// Draws as they are after printing to six digits.
fn printed(draws: &Draws) -> Draws {
    let round = |&x: &f64| {
        let scale = 10f64.powi(5 - x.abs().max(1e-290).log10().floor() as i32);
        (x * scale).round() / scale
    };
    let values = (0..draws.names().len()).flat_map(|i| draws.variable(i)).map(round).collect();
    Draws::new(draws.names().to_vec(), draws.chains(), values).unwrap()
}
