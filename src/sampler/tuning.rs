//! How each chain of HMC learns its step size, path length and metric.
//!
//! All three follow stochastic approximation through the first three quarters of the burn-in. The last quarter is
//! left to a fixed kernel, since one that follows the chain's state does not keep the target.

use super::hmc::{Hmc, MAX_TUNED_STEPS};
use crate::lanes::{Real, compiled, exp, select};

pub(super) struct Tuning<R> {
    pub step_size: R,
    /// Each coordinate's unit: the root of the inverse metric.
    pub scales: Vec<R>,
    /// The time of the longest path.
    time: R,
    /// The chance of acceptance that the step size aims at, if it is tuned.
    target_rate: Option<f64>,
    /// A running mean of the squared jump, in units of the metric.
    jump: R,
    /// Each coordinate's running moments, and those of the gradient along it.
    moments: Vec<[Moments<R>; 2]>,
    done: usize,
    sweeps: usize,
}

/// A path, before it is accepted or refused.
pub(super) struct Outcome<'a, R> {
    pub from: &'a [R],
    pub to: &'a [R],
    /// At its end.
    pub momentum: &'a [R],
    pub time: R,
    /// The change in energy.
    pub rise: R,
}

#[derive(Clone, Copy)]
struct Moments<R> {
    mean: R,
    variance: R,
}

impl<R: Real> Moments<R> {
    #[inline(always)]
    fn add(&mut self, x: R, weight: f64) -> R {
        let error = x - self.mean;
        self.mean += error * weight;
        self.variance = (self.variance + error.square() * weight) * (1.0 - weight);
        self.variance
    }
}

impl<R: Real> Tuning<R> {
    pub fn new(hmc: &Hmc, start: &[R], burn_in: usize) -> Self {
        let (one, dim) = (start[0].like(1.0), start.len() as f64);
        let moments = |(&mean, scale): (&R, &f64)| {
            let variance = one.like(scale * scale);
            [Moments { mean, variance }, Moments { mean: one.like(0.0), variance: variance.recip() }]
        };
        // MALA does best at 0.574 (Roberts and Rosenthal 1998). Longer paths are safer at Stan's 0.8.
        let target_rate = if hmc.steps == Some(1) { 0.574 } else { 0.8 };
        Self {
            step_size: one.like(hmc.step_size.unwrap_or(0.5 / dim.sqrt().sqrt())),
            scales: hmc.scales.iter().map(|&scale| one.like(scale)).collect(),
            time: one.like(std::f64::consts::PI),
            target_rate: hmc.step_size.is_none().then_some(target_rate),
            jump: one.like(dim),
            moments: start.iter().zip(&hmc.scales).map(moments).collect(),
            done: 0,
            sweeps: if hmc.steps.and(hmc.step_size).is_some() { 0 } else { burn_in - burn_in / 4 },
        }
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.done < self.sweeps
    }

    /// The steps in the longest path. Two or more, so that the length can vary.
    #[inline(always)]
    pub fn most_steps(&self) -> R {
        (self.time / self.step_size).at_least(2.0).at_most(MAX_TUNED_STEPS)
    }

    /// Moves the step size toward its rate of acceptance, and the time toward the greatest mean squared jump over
    /// the root of the time (Wang, Mohamed and de Freitas 2013).
    #[inline(never)]
    pub fn learn_path(&mut self, path: &Outcome<R>) {
        compiled!(path.time, {
            let gain = (self.done as f64 + 4.0).sqrt().recip();
            let chance = exp(-path.rise.at_least(0.0)).only_if(path.rise.is(path.rise), 0.0);
            if let Some(rate) = self.target_rate {
                // Only a chain that cannot move at all, or an improper target, reaches these bounds.
                self.step_size = (self.step_size * exp((chance - rate) * gain)).at_least(1e-12).at_most(1e3);
            }
            let (mut jump, mut growth) = (chance.like(0.0), chance.like(0.0));
            for (k, &scale) in self.scales.iter().enumerate() {
                let change = (path.to[k] - path.from[k]) / scale;
                (jump, growth) = (jump + change.square(), growth + change * path.momentum[k]);
            }
            let counts = chance.gt(0.0) & jump.finite();
            self.jump += ((chance * jump).only_if(counts, 0.0) - self.jump) * 0.05;
            let slope = chance * (growth * path.time * 2.0 - jump * 0.5) / self.jump;
            let slope = slope.only_if(counts & slope.finite(), 0.0).at_least(-4.0).at_most(4.0);
            self.time = (self.time * exp(slope * (0.25 * gain))).at_least(1.0).at_most(100.0);
        });
    }

    /// Sets each scale to the fourth root of the coordinate's variance over its gradient's. Unlike the sd, that is
    /// right for a normal after a few draws, and even far from its centre. nuts-rs does the same.
    #[inline(never)]
    pub fn learn_metric(&mut self, z: &[R], gradient: &[R]) {
        // Early draws fade as the square of their age.
        let weight = 3.0 / (self.done as f64 + 30.0);
        compiled!(z[0], {
            for (k, [of_z, of_slope]) in self.moments.iter_mut().enumerate() {
                let scale = (of_z.add(z[k], weight).sqrt() / of_slope.add(gradient[k], weight).sqrt()).sqrt();
                self.scales[k] = select(scale.finite() & scale.gt(0.0), scale, self.scales[k]);
            }
        });
        self.done += 1;
    }
}
