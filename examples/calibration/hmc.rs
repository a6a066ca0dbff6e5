//! HMC with the flaws that gradient samplers really have.

use gibbsbench::{ChainRng, Experiment, Run, Unconstrained};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    NoAcceptStep,
    NoJacobian,
    /// The path ends where it first turns back, from where the reverse path would not end at the start.
    StopsAtUTurn,
    /// The accept step makes up for this one.
    WrongGradient,
}

const STEP_SIZE: f64 = 0.4;

/// Runs chains from exact starts.
pub fn run(experiment: &Experiment, flaw: Flaw) -> Run {
    let (model, target) = (experiment.target(), &Unconstrained::new(experiment.target().clone()));
    let energy = move |z: &[f64], p: &[f64], x: &mut [f64]| {
        let mut log_density = [0.0];
        target.constrain(z, x).and_then(|()| target.log_density(z, &mut log_density)).unwrap();
        let log_density = if flaw == Flaw::NoJacobian { model.log_density(x) } else { log_density[0] };
        p.iter().map(|p| p * p / 2.0).sum::<f64>() - log_density
    };
    let kick = move |z: &[f64], p: &mut [f64]| {
        let mut gradient = z.to_vec();
        target.value_and_gradient(z, &mut [0.0], &mut gradient).unwrap();
        let factor = if flaw == Flaw::WrongGradient { 0.5 } else { 1.0 };
        p.iter_mut().zip(gradient).for_each(|(p, slope)| *p += STEP_SIZE / 2.0 * factor * slope);
    };
    let sweep = move |x: &mut [f64], rng: &mut ChainRng| {
        let (mut start, mut proposal) = (vec![0.0; target.dim()], x.to_vec());
        target.unconstrain(x, &mut start).unwrap();
        let (mut z, mut p) =
            (start.clone(), Vec::from_iter(rng.sample_iter(StandardNormal).take(start.len())));
        let before = energy(&z, &p, &mut proposal);
        for _ in 0..if flaw == Flaw::StopsAtUTurn { 100 } else { rng.random_range(1..7) } {
            kick(&z, &mut p);
            z.iter_mut().zip(&p).for_each(|(z, p)| *z += STEP_SIZE * p);
            kick(&z, &mut p);
            let outward: f64 = z.iter().zip(&start).zip(&p).map(|((z, start), p)| (z - start) * p).sum();
            if flaw == Flaw::StopsAtUTurn && outward < 0.0 {
                break;
            }
        }
        if energy(&z, &p, &mut proposal) - before < rng.sample(Exp1) || flaw == Flaw::NoAcceptStep {
            x.copy_from_slice(&proposal);
        }
    };
    experiment.run_sampler(sweep).unwrap()
}
