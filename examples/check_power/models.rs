//! Models, their samplers, and the faults that can be put in them.

use gibbsbench::{ChainRng, OwnModel};
use rand::RngExt;
use rand_distr::{Gamma, Poisson, StandardNormal};

use Fault::*;
use Model::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    /// `y ~ N(a + b, 0.1)` by variance, with priors of sd 10. Gibbs mixes very slowly.
    Sum,
    /// Normals of unknown mean and variance.
    Normal,
    /// A Poisson rate, by Metropolis on its log.
    Rate,
    /// A line's intercept and slope, one at a time.
    Line,
    /// Four group means about a common one, with their variance.
    Groups,
    /// Counts whose rate changes after row `k`.
    ChangePoint,
    /// A probit slope, through latent normals.
    Probit,
    /// A normal mean with a Cauchy prior, by MALA.
    Cauchy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Right,
    MeanOnePercentShort,
    VarianceAsSd,
    SdFivePercentLarge,
    ShapeOffByHalf,
    PriorLeftOut,
    SquaresAboutSampleMean,
    NoJacobian,
    SomeAlwaysAccepted,
    StaleState,
    RejectionsRedrawn,
    LastRowDropped,
    NoiseReused,
    ShapeNotHalved,
    LastGroupDropped,
    IndexOffByOne,
    RateAsScale,
    ClippedNotTruncated,
    NoProposalRatio,
    NoAcceptanceStep,
}

/// The faults that the test was designed on.
pub const KNOWN: [(Model, Fault); 10] = [
    (Sum, MeanOnePercentShort),
    (Sum, VarianceAsSd),
    (Sum, SdFivePercentLarge),
    (Normal, ShapeOffByHalf),
    (Normal, PriorLeftOut),
    (Normal, VarianceAsSd),
    (Normal, SquaresAboutSampleMean),
    (Rate, NoJacobian),
    (Rate, SomeAlwaysAccepted),
    (Line, StaleState),
];

/// Those that were chosen once it was fixed.
pub const LATER: [(Model, Fault); 10] = [
    (Rate, RejectionsRedrawn),
    (Line, LastRowDropped),
    (Line, NoiseReused),
    (Groups, ShapeNotHalved),
    (Groups, LastGroupDropped),
    (ChangePoint, IndexOffByOne),
    (ChangePoint, RateAsScale),
    (Probit, ClippedNotTruncated),
    (Cauchy, NoProposalRatio),
    (Cauchy, NoAcceptanceStep),
];

/// A sampler, on data of a size and with priors of a width that is 1 as a rule.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub model: Model,
    pub fault: Fault,
    pub size: usize,
    pub width: f64,
}

pub fn normal(rng: &mut ChainRng) -> f64 {
    rng.sample(StandardNormal)
}

fn gamma(shape: f64, rate: f64, rng: &mut ChainRng) -> f64 {
    rng.sample(Gamma::new(shape, 1.0 / rate).unwrap())
}

fn poisson(mean: f64, rng: &mut ChainRng) -> f64 {
    rng.sample(Poisson::new(mean.max(1e-300)).unwrap())
}

fn log_factorial(count: f64) -> f64 {
    libm::lgamma(count + 1.0)
}

/// The predictor of a row, from 0 to 2.
fn predictor(row: usize) -> f64 {
    (row % 5) as f64 / 2.0
}

impl Case {
    pub fn new((model, fault): (Model, Fault)) -> Self {
        Self { model, fault, size: if model == Normal { 30 } else { 20 }, width: 1.0 }
    }

    pub fn names(self) -> &'static [&'static str] {
        match self.model {
            Sum | Line => &["a", "b"],
            Normal => &["mu", "sigma2"],
            Rate => &["rate"],
            Groups => &["mu", "tau2", "theta[1]", "theta[2]", "theta[3]", "theta[4]"],
            ChangePoint => &["before", "after", "k"],
            Probit => &["beta"],
            Cauchy => &["mu"],
        }
    }

    fn prior(self, rng: &mut ChainRng) -> Vec<f64> {
        let width = self.width;
        match self.model {
            Sum => vec![10.0 * width * normal(rng), 10.0 * width * normal(rng)],
            Normal => vec![3.0 * width * normal(rng), 1.0 / gamma(3.0 / width, 2.0, rng)],
            Rate => vec![gamma(2.0, 1.0 / width, rng)],
            Line => vec![2.0 * width * normal(rng), 2.0 * width * normal(rng)],
            Groups => {
                let (mu, tau2) = (3.0 * width * normal(rng), 1.0 / gamma(3.0, 2.0, rng));
                [mu, tau2].into_iter().chain((0..4).map(|_| mu + tau2.sqrt() * normal(rng))).collect()
            }
            ChangePoint => {
                let k = rng.random_range(1..self.size) as f64;
                vec![gamma(2.0, 0.5 / width, rng), gamma(2.0, 0.5 / width, rng), k]
            }
            Probit => vec![width * normal(rng)],
            Cauchy => vec![width * normal(rng) / normal(rng)],
        }
    }

    fn data(self, x: &[f64], rng: &mut ChainRng) -> Vec<f64> {
        let row = |i: usize| match self.model {
            Sum => x[0] + x[1] + 0.1f64.sqrt() * normal(rng),
            Normal => x[0] + x[1].sqrt() * normal(rng),
            Rate => poisson(x[0], rng),
            Line => x[0] + x[1] * predictor(i) + normal(rng),
            Groups => x[2 + i % 4] + normal(rng),
            ChangePoint => poisson(x[usize::from(i as f64 >= x[2])], rng),
            Probit => (x[0] * predictor(i) + normal(rng)).signum(),
            Cauchy => x[0] + normal(rng),
        };
        (0..if self.model == Sum { 1 } else { self.size }).map(row).collect()
    }

    fn log_likelihood(self, x: &[f64], y: &[f64]) -> f64 {
        let log = x[usize::from(self.model == Normal)].abs().ln();
        let row = |(i, &y): (usize, &f64)| match self.model {
            Sum => -(y - x[0] - x[1]).powi(2) / 0.2,
            Normal => -((y - x[0]).powi(2) / x[1] + log) / 2.0,
            Rate => y * log - x[0] - log_factorial(y),
            Line => -(y - x[0] - x[1] * predictor(i)).powi(2) / 2.0,
            Groups => -(y - x[2 + i % 4]).powi(2) / 2.0,
            ChangePoint => {
                let rate = x[usize::from(i as f64 >= x[2])];
                y * rate.ln() - rate - log_factorial(y)
            }
            Probit => (libm::erfc(-y * x[0] * predictor(i) / 2f64.sqrt()) / 2.0).ln(),
            Cauchy => -(y - x[0]).powi(2) / 2.0,
        };
        y.iter().enumerate().map(row).sum()
    }

    pub fn sweep(self, x: &mut [f64], y: &[f64], rng: &mut ChainRng) {
        let (n, total, width) = (y.len() as f64, y.iter().sum::<f64>(), self.width);
        let has = |fault| self.fault == fault;
        let either = |fault, wrong: f64, right: f64| if has(fault) { wrong } else { right };
        // A normal draw, from its precision and its mean times that.
        let draw = |precision: f64, weighted: f64, rng: &mut ChainRng| {
            let sd = either(VarianceAsSd, 1.0 / precision, precision.sqrt().recip());
            either(MeanOnePercentShort, 0.99, 1.0) * weighted / precision
                + either(SdFivePercentLarge, 1.05, 1.0) * sd * normal(rng)
        };
        match self.model {
            Sum => {
                for i in 0..2 {
                    x[i] = draw(10.0 + 0.01 / (width * width), 10.0 * (y[0] - x[1 - i]), rng);
                }
            }
            Normal => {
                x[0] = draw(n / x[1] + either(PriorLeftOut, 0.0, (3.0 * width).powi(-2)), total / x[1], rng);
                let centre = either(SquaresAboutSampleMean, total / n, x[0]);
                let squares: f64 = y.iter().map(|y| (y - centre).powi(2)).sum();
                let shape = 3.0 / width + n / 2.0 - either(ShapeOffByHalf, 0.5, 0.0);
                x[1] = 1.0 / gamma(shape, 2.0 + squares / 2.0, rng);
            }
            Rate => loop {
                let step = 2.0 / (2.0 + total).sqrt() * normal(rng);
                let shape = 2.0 + total - either(NoJacobian, 1.0, 0.0);
                let ratio = shape * step - (1.0 / width + n) * x[0] * step.exp_m1();
                if rng.random::<f64>().ln() < ratio || has(SomeAlwaysAccepted) && rng.random_bool(0.05) {
                    x[0] *= step.exp();
                } else if has(RejectionsRedrawn) {
                    continue;
                }
                break;
            },
            Line => {
                let y = &y[..y.len() - usize::from(has(LastRowDropped))];
                let (old, prior, rows) = (x[0], (2.0 * width).powi(-2), || (0..).map(predictor).zip(y));
                let copy = &mut rng.clone();
                x[0] = draw(y.len() as f64 + prior, rows().map(|(t, y)| y - x[1] * t).sum(), rng);
                let (a, squares) = (either(StaleState, old, x[0]), rows().map(|(t, _)| t * t).sum::<f64>());
                let rng = if has(NoiseReused) { copy } else { rng };
                x[1] = draw(squares + prior, rows().map(|(t, y)| t * (y - a)).sum(), rng);
            }
            Groups => {
                for group in 0..4 {
                    let rows = y.iter().skip(group).step_by(4);
                    x[2 + group] = draw(rows.len() as f64 + 1.0 / x[1], rows.sum::<f64>() + x[0] / x[1], rng);
                }
                x[0] = draw(4.0 / x[1] + (3.0 * width).powi(-2), x[2..].iter().sum::<f64>() / x[1], rng);
                let groups = &x[2..6 - usize::from(has(LastGroupDropped))];
                let squares: f64 = groups.iter().map(|theta| (theta - x[0]).powi(2)).sum();
                x[1] = 1.0 / gamma(3.0 + either(ShapeNotHalved, 4.0, 2.0), 2.0 + squares / 2.0, rng);
            }
            ChangePoint => {
                let (before, after) = y.split_at(x[2] as usize);
                for (rate, rows) in x.iter_mut().zip([before, after]) {
                    let prior = either(RateAsScale, width / 0.5, 0.5 / width);
                    *rate = gamma(2.0 + rows.iter().sum::<f64>(), prior + rows.len() as f64, rng);
                }
                // The largest of log weights plus Gumbel noise is a draw by those weights.
                let (mut weight, mut best, ratio) = (0.0, f64::NEG_INFINITY, (x[0] / x[1]).ln());
                for k in 1..y.len() {
                    weight += y[k - usize::from(!has(IndexOffByOne))] * ratio - x[0] + x[1];
                    let score = weight - (-rng.random::<f64>().ln()).ln();
                    if score > best {
                        (best, x[2]) = (score, k as f64);
                    }
                }
            }
            Probit => {
                let (mut precision, mut weighted) = (width.powi(-2), 0.0);
                for (t, y) in (0..).map(predictor).zip(y) {
                    let mut tries = std::iter::repeat_with(|| x[0] * t + normal(rng));
                    let z = tries.find(|z| z * y > 0.0 || has(ClippedNotTruncated)).unwrap();
                    (precision, weighted) = (precision + t * t, weighted + t * y * (z * y).max(0.0));
                }
                x[0] = draw(precision, weighted, rng);
            }
            Cauchy => {
                let density = |x: f64| -n * (x - total / n).powi(2) / 2.0 - (x / width).powi(2).ln_1p();
                let centre = |x: f64| x + (total - n * x - 2.0 * x / (width * width + x * x)) / (2.0 * n);
                let proposal =
                    |from, to: f64| either(NoProposalRatio, 0.0, -n * (to - centre(from)).powi(2) / 2.0);
                let to = centre(x[0]) + normal(rng) / n.sqrt();
                let ratio = density(to) - density(x[0]) + proposal(to, x[0]) - proposal(x[0], to);
                if rng.random::<f64>().ln() < ratio || has(NoAcceptanceStep) {
                    x[0] = to;
                }
            }
        }
    }

    /// Parameters from the prior, and data from them.
    pub fn simulate(self, rng: &mut ChainRng) -> (Vec<f64>, Vec<f64>) {
        let x = self.prior(rng);
        let y = self.data(&x, rng);
        (x, y)
    }

    /// What both tests see: the parameters and the log likelihood.
    pub fn quantities(self, x: &[f64], y: &[f64]) -> Vec<f64> {
        [x, &[self.log_likelihood(x, y)]].concat()
    }

    pub fn own_model(self) -> OwnModel<'static, Vec<f64>> {
        OwnModel::new(
            self.names().iter().copied(),
            move |rng| self.prior(rng),
            move |x, rng| self.data(x, rng),
        )
        .step(move |x, y, rng| self.sweep(x, y, rng))
        .quantity("log_lik", move |x, y| self.log_likelihood(x, y))
    }
}
