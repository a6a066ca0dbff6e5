//! Moves one variable by the chosen method, and counts the work.

use super::metropolis::StepSize;
use super::rejection::Envelope;
use super::{Conditional, Effort, Update, slice};
use crate::random::{ChainRng, normal};

/// One chain's means of updating a variable from its conditional.
#[derive(Clone)]
pub struct Updater {
    method: Update,
    /// Whether this is the burn-in, in which steps are tuned and work is not counted.
    pub(crate) adapting: bool,
    variables: Vec<(Effort, StepSize)>,
    envelope: Envelope,
}

impl Updater {
    pub(crate) fn new(method: Update, variables: usize) -> Self {
        let variables = vec![(Effort::default(), StepSize::new(1)); variables];
        Self { method, adapting: false, variables, envelope: Envelope::default() }
    }

    /// The next value of `variable`, which is now `current`.
    #[inline(always)]
    pub fn update(
        &mut self,
        variable: usize,
        conditional: &impl Conditional,
        current: f64,
        rng: &mut ChainRng,
    ) -> f64 {
        if self.method == Update::Direct
            && let Some(draw) = conditional.draw(rng)
        {
            return draw;
        }
        self.search(variable, conditional, current, rng)
    }

    /// An update that knows the conditional by its density alone.
    #[inline(never)]
    fn search<C: Conditional>(
        &mut self,
        variable: usize,
        conditional: &C,
        current: f64,
        rng: &mut ChainRng,
    ) -> f64 {
        let (counted, step) = &mut self.variables[variable];
        let effort = if self.adapting { &mut Effort::default() } else { counted };
        let next = match self.method {
            Update::Direct | Update::Rejection => self.envelope.draw(conditional, effort, rng),
            Update::Slice => slice::update(conditional, C::to_line(current), effort, rng),
            Update::Metropolis => {
                let (t, [low, high]) = (C::to_line(current), conditional.bulk());
                let proposal = t + step.size * 0.5 * (high - low) * normal(rng);
                effort.proposals += 1;
                let log_ratio = effort.evaluate(conditional, proposal) - effort.evaluate(conditional, t);
                step.accepts(log_ratio, self.adapting, rng).then_some(proposal)
            }
        };
        effort.updates += 1;
        effort.accepted += u64::from(next.is_some());
        next.map_or(current, C::from_line)
    }

    /// The work on each variable that is not drawn directly.
    pub(crate) fn effort(&self) -> Vec<Effort> {
        let method = if self.method == Update::Direct { Update::Rejection } else { self.method };
        let efforts = self.variables.iter().enumerate().filter(|(_, (effort, _))| effort.updates > 0);
        efforts
            .map(|(i, (effort, _))| Effort { variable: Some(i), method: method.to_string(), ..*effort })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{self, ContinuousCDF};

    use super::*;
    use crate::conditional::{Gamma, LogGamma, Normal};
    use crate::random::{Purpose, stream};

    const METHODS: [Update; 4] = [Update::Direct, Update::Rejection, Update::Slice, Update::Metropolis];

    /// Checks that one update of an exact draw is an exact draw, by the Dvoretzky-Kiefer-Wolfowitz
    /// bound at a false-alarm rate of 1e-6.
    fn assert_invariant(conditional: &impl Conditional, cdf: impl Fn(f64) -> f64) {
        const DRAWS: usize = 20_000;
        let bound = ((2.0f64 / 1e-6).ln() / (2.0 * DRAWS as f64)).sqrt();
        for method in METHODS {
            let (mut updater, mut rng) = (Updater::new(method, 1), stream(1, 0, Purpose::Step));
            let mut next = || updater.update(0, conditional, conditional.draw(&mut rng).unwrap(), &mut rng);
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
    struct Misleading([f64; 2]);
    const STANDARD: Normal = Normal { mean: 0.0, sd: 1.0 };

    impl Conditional for Misleading {
        fn draw(&self, rng: &mut ChainRng) -> Option<f64> {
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
        assert_invariant(&Normal { mean: 1e6, sd: 1e-3 }, |x| standard.cdf((x - 1e6) / 1e-3));
        assert_invariant(&Misleading([500.0, 500.5]), |x| standard.cdf(x));
        assert_invariant(&Misleading([0.0, 1.0]), |x| standard.cdf(x));
    }

    #[test]
    fn every_method_keeps_a_gamma() {
        for shape in [0.3, 2.0, 400.0] {
            let exact = distribution::Gamma::new(shape, 7.0).unwrap();
            assert_invariant(&Gamma { shape, rate: 7.0 }, |x| exact.cdf(x));
        }
        // Far below 1, the CDF is x^shape / Gamma(shape + 1).
        let exact = distribution::Gamma::new(0.001, 1.0).unwrap();
        let cdf =
            |t: f64| if t < -30.0 { (0.001 * t - libm::lgamma(1.001)).exp() } else { exact.cdf(t.exp()) };
        assert_invariant(&LogGamma(Gamma { shape: 0.001, rate: 1.0 }), cdf);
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
            let (mut updater, mut rng) = (Updater::new(*method, 1), stream(1, 0, Purpose::Step));
            assert_eq!(updater.update(0, &Normal { mean: f64::NAN, sd: 1.0 }, 3.0, &mut rng), 3.0);
        }
    }

    #[test]
    fn steps_are_tuned_in_the_burn_in_only() {
        let (mut updater, mut rng) = (Updater::new(Update::Metropolis, 1), stream(1, 0, Purpose::Step));
        let mut run = |adapting| {
            updater.adapting = adapting;
            (0..5000).fold(0.0, |x, _| updater.update(0, &Misleading([-5.0, 5.0]), x, &mut rng));
            (updater.variables[0].0.updates, updater.variables[0].1.size)
        };
        let (counted, tuned) = run(true);
        assert!(counted == 0 && (5.0 * tuned / 2.4).ln().abs() < 0.3, "{tuned}");
        assert_eq!(run(false), (5000, tuned));
    }
}
