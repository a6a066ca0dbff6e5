//! Moves one variable by the chosen method, and counts the work.

use super::metropolis::StepSize;
use super::rejection::Envelope;
use super::{Counter, Effort, Form, Update, slice};
use crate::lanes::{Real, select};
use crate::random::Streams;

/// The means of updating a variable from its conditional, for a chain in each lane.
#[derive(Clone)]
pub(crate) struct Updates<R: Real> {
    pub rng: Streams<R>,
    /// Whatever the conditionals keep from one update to the next. It starts empty.
    pub memory: Vec<R>,
    method: Update,
    /// Whether this is the burn-in, in which steps are tuned and work is not counted.
    is_adapting: bool,
    variables: Vec<(Counter, StepSize<R>)>,
    envelope: Envelope<R>,
}

impl<R: Real> Updates<R> {
    /// It starts in the burn-in.
    pub fn new(method: Update, variables: usize, rng: Streams<R>) -> Self {
        let variables = vec![(Counter::default(), StepSize::new(rng.zero(), 1)); variables];
        Self { rng, memory: Vec::new(), method, is_adapting: true, variables, envelope: Envelope::new() }
    }

    /// Stops tuning, and starts counting the work of the first `chains` lanes.
    pub fn end_burn_in(&mut self, chains: usize) {
        self.is_adapting = false;
        self.variables.iter_mut().for_each(|(counter, _)| *counter = Counter::new(chains));
    }

    /// Whether a conditional with a standard form is drawn from directly, whatever the current value.
    #[inline(always)]
    pub fn is_direct(&self) -> bool {
        self.method == Update::Direct
    }

    /// The next value of `variable`, which is now `current`.
    #[inline(always)]
    pub fn update(&mut self, variable: usize, conditional: impl Form<R>, current: R) -> R {
        if self.is_direct()
            && let Some(draw) = conditional.draw(&mut self.rng)
        {
            return draw;
        }
        self.search(variable, conditional, current).detached()
    }

    /// An update that knows the conditional by its density alone.
    #[inline(always)]
    pub(super) fn search<F: Form<R>>(&mut self, variable: usize, conditional: F, current: R) -> R {
        let Self { rng, variables, envelope, .. } = self;
        let ((counter, step), method, is_adapting) =
            (&mut variables[variable], self.method, self.is_adapting);
        // It takes the conditional by value, so that a direct draw can keep it in registers.
        current.compile(
            #[inline(always)]
            move || {
                let [low, high] = conditional.bulk();
                let (next, has_moved) = match method {
                    Update::Direct | Update::Rejection => {
                        envelope.draw(&conditional, F::LOWEST, [low, high], counter, rng)
                    }
                    Update::Slice => {
                        slice::update(&conditional, F::to_line(current), high - low, counter, rng)
                    }
                    Update::Metropolis => {
                        let t = F::to_line(current);
                        let proposal = t + step.size * 0.5 * (high - low) * rng.normal();
                        counter.proposals += counter.chains();
                        counter.evaluations += 2 * counter.chains();
                        let log_ratio = conditional.log_density(proposal) - conditional.log_density(t);
                        (proposal, step.accepts(log_ratio, is_adapting, rng))
                    }
                };
                counter.updates += counter.chains();
                counter.accepted += counter.count(has_moved);
                select(has_moved, F::from_line(next), current)
            },
        )
    }

    /// The work on each variable that is not drawn directly.
    pub fn effort(&self) -> Vec<Effort> {
        let method = if self.is_direct() { Update::Rejection } else { self.method }.to_string();
        let counted = self.variables.iter().enumerate().filter(|(_, (counter, _))| counter.updates > 0);
        counted.map(|(i, (counter, _))| counter.effort(Some(i), &method)).collect()
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{self, ContinuousCDF};

    use super::*;
    use crate::conditional::{Beta, Gamma, LogGamma, Normal};
    use crate::random::{Purpose, stream};

    const METHODS: [Update; 4] = [Update::Direct, Update::Rejection, Update::Slice, Update::Metropolis];

    fn updates(method: Update) -> Updates<f64> {
        Updates::new(method, 1, Streams::from(&mut stream(1, 0, Purpose::Step)))
    }

    /// Checks that one update of an exact draw is an exact draw, by the Dvoretzky-Kiefer-Wolfowitz
    /// bound at a false-alarm rate of 1e-6.
    fn assert_invariant(conditional: impl Form<f64> + Clone, cdf: impl Fn(f64) -> f64) {
        const DRAWS: usize = 20_000;
        let bound = ((2.0f64 / 1e-6).ln() / (2.0 * DRAWS as f64)).sqrt();
        for method in METHODS {
            let mut updater = updates(method);
            updater.end_burn_in(1);
            let mut next = || {
                let current = conditional.draw(&mut updater.rng).unwrap();
                updater.update(0, conditional.clone(), current)
            };
            let mut u: Vec<f64> = (0..DRAWS).map(|_| cdf(next())).collect();
            u.sort_by(f64::total_cmp);
            let gap =
                u.iter().enumerate().map(|(i, u)| (u - i as f64 / DRAWS as f64).abs()).fold(0.0, f64::max);
            assert!(gap < bound, "{method}: {gap}");
            for effort in updater.effort() {
                let least = if method == Update::Metropolis { effort.updates / 10 } else { effort.updates };
                assert!(effort.accepted >= least, "{effort:?}");
            }
        }
    }

    /// A standard normal whose guess at its own bulk is far off.
    #[derive(Clone)]
    struct Misleading([f64; 2]);
    const STANDARD: Normal = Normal { mean: 0.0, sd: 1.0 };

    impl Form<f64> for Misleading {
        fn draw(&self, rng: &mut Streams<f64>) -> Option<f64> {
            STANDARD.draw(rng)
        }
        fn log_density(&self, t: f64) -> f64 {
            STANDARD.log_density(t)
        }
        fn slope(&self, t: f64) -> f64 {
            STANDARD.slope(t)
        }
        fn bulk(&self) -> [f64; 2] {
            self.0
        }
    }

    #[test]
    fn every_method_keeps_a_normal() {
        let standard = distribution::Normal::standard();
        assert_invariant(Normal { mean: 1e6, sd: 1e-3 }, |x| standard.cdf((x - 1e6) / 1e-3));
        assert_invariant(Misleading([500.0, 500.5]), |x| standard.cdf(x));
        assert_invariant(Misleading([0.0, 1.0]), |x| standard.cdf(x));
    }

    #[test]
    fn every_method_keeps_a_gamma() {
        for shape in [0.3, 2.0, 400.0] {
            let exact = distribution::Gamma::new(shape, 7.0).unwrap();
            assert_invariant(Gamma { shape, rate: 7.0 }, |x| exact.cdf(x));
        }
        // Far below 1, the CDF is x^shape / Gamma(shape + 1).
        let exact = distribution::Gamma::new(0.001, 1.0).unwrap();
        let cdf =
            |t: f64| if t < -30.0 { (0.001 * t - libm::lgamma(1.001)).exp() } else { exact.cdf(t.exp()) };
        assert_invariant(LogGamma(Gamma { shape: 0.001, rate: 1.0 }), cdf);
    }

    #[test]
    fn every_method_keeps_a_beta() {
        for (a, b) in [(0.4, 0.7), (3.0, 1.0), (900.0, 20.0)] {
            let exact = distribution::Beta::new(a, b).unwrap();
            assert_invariant(Beta { a, b }, |x| exact.cdf(x));
        }
    }

    #[test]
    fn effort_is_added_by_variable_whichever_a_chain_missed() {
        for threads in [1, 3] {
            let config = crate::Config::built_in("eight-schools").unwrap();
            let changes = ["sampler.scan=random", "sampler.update=slice", "run.draws=1", "run.burn_in=0"];
            let config = changes.into_iter().try_fold(config, crate::Config::set).unwrap();
            let run = || crate::Experiment::new(&config)?.run();
            let record = crate::Workers::new(Some(threads), None).unwrap().install(run).unwrap().record;
            assert!(record.effort.iter().map(|effort| effort.variable).eq((0..10).map(Some)));
            assert_eq!(record.effort.iter().map(|effort| effort.updates).sum::<u64>(), 64 * 10);
        }
    }

    #[test]
    fn a_broken_conditional_leaves_the_value_alone() {
        for method in &METHODS[1..] {
            assert_eq!(updates(*method).update(0, Normal { mean: f64::NAN, sd: 1.0 }, 3.0), 3.0);
        }
    }

    #[test]
    fn steps_are_tuned_in_the_burn_in_only() {
        let mut updater = updates(Update::Metropolis);
        let mut run = || {
            (0..5000).fold(0.0, |x, _| updater.update(0, Misleading([-5.0, 5.0]), x));
            let seen = (updater.variables[0].0.updates, updater.variables[0].1.size);
            updater.end_burn_in(1);
            seen
        };
        let (counted, tuned) = run();
        assert!(counted == 0 && (5.0 * tuned / 2.4).ln().abs() < 0.3, "{tuned}");
        assert_eq!(run(), (5000, tuned));
    }
}
