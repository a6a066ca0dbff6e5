//! The conditionals of any target, known by its density along each unconstrained coordinate.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use crate::conditional::{Conditional, Conditionals, Update, Updater};
use crate::error::{Error, Result};
use crate::random::{ChainRng, Purpose, stream, uniform};
use crate::target::{Space, Support, Target};

/// The sweeps of the pilot run that finds the scales. Each can change one by a factor of two or more.
const PILOT_SWEEPS: usize = 200;

#[derive(Clone)]
pub(super) struct Coordinates {
    target: Arc<dyn Target>,
    space: Arc<Space>,
    /// About each coordinate's conditional sd.
    pub scales: Vec<f64>,
}

impl Coordinates {
    /// Finds the scales by slice sampling. The pilot has its own seed, so that no chain's moves depend on its start.
    pub fn new(target: &Arc<dyn Target>) -> Result<Self> {
        let (space, rng) = (Arc::new(target.space()), &mut stream(0, 0, Purpose::Pilot));
        let mut x = vec![0.0; space.variables()];
        if !space.find_start(&**target, rng, &mut x) {
            let cause =
                "needs a log density, and the target has no finite one near the middle of its supports";
            return Err(Error::setting("sampler", cause));
        }
        let mut updater = Updater::new(Update::Slice, x.len());
        let mut found = Self { target: target.clone(), scales: vec![1.0; space.coordinates()], space };
        let order = Vec::from_iter(0..found.blocks());
        for sweep in 0..PILOT_SWEEPS {
            let before = found.space.unconstrain(&x);
            found.sweep(&order, &mut x, &mut updater, rng);
            let gain = 1.0 / (2 + sweep.saturating_sub(PILOT_SWEEPS / 2)) as f64;
            for ((scale, before), after) in
                found.scales.iter_mut().zip(before).zip(found.space.unconstrain(&x))
            {
                *scale += gain * ((after - before).abs() - *scale);
            }
        }
        // A whole number must be able to move.
        for (_, _, z) in found.space.parts.iter().filter(|part| matches!(part.0, Support::Integer(..))) {
            found.scales[z.start] = found.scales[z.start].max(0.5);
        }
        Ok(found)
    }
}

impl Conditionals for Coordinates {
    fn blocks(&self) -> usize {
        self.scales.len()
    }

    fn update(&mut self, k: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        let parts = &self.space.parts;
        let (support, variables, coordinates) = parts[parts.partition_point(|(_, _, z)| z.end <= k)].clone();
        let (place, z) = (k - coordinates.start, support.unconstrain(&x[variables.clone()]));
        // A whole number stands for the unit interval about it.
        let current =
            z[place] + if matches!(support, Support::Integer(..)) { uniform(rng) - 0.5 } else { 0.0 };
        let old = x[variables.clone()].to_vec();
        let line = Line {
            coordinates: self,
            support,
            variables: variables.clone(),
            k,
            place,
            point: RefCell::new((z, x)),
        };
        let next = updater.update(variables.start + place, &line, current, rng);
        line.go_to(next);
        if next == current {
            x[variables].copy_from_slice(&old);
        }
    }

    fn objection(&self, update: Update) -> Option<String> {
        update.is_exact().then(|| {
            format!(
                "{update} updates need conditionals, and this target has none; it supports update = \"slice\" \
                 or \"metropolis\", and kind = \"metropolis\""
            )
        })
    }
}

/// The target along coordinate `k`, which is at `place` among those of its support.
struct Line<'a> {
    coordinates: &'a Coordinates,
    support: Support,
    variables: Range<usize>,
    k: usize,
    place: usize,
    /// The support's coordinates, and all the variables.
    point: RefCell<(Vec<f64>, &'a mut [f64])>,
}

impl Line<'_> {
    /// Returns the log of the Jacobian there.
    fn go_to(&self, t: f64) -> f64 {
        let (z, x) = &mut *self.point.borrow_mut();
        z[self.place] = t;
        self.support.constrain(z, &mut x[self.variables.clone()])
    }
}

impl Conditional for Line<'_> {
    fn log_density(&self, t: f64) -> f64 {
        let (log_jacobian, x) = (self.go_to(t), &self.point.borrow().1);
        match self.support.contains(&x[self.variables.clone()]) {
            true => self.coordinates.target.log_density(x) + log_jacobian,
            false => f64::NEG_INFINITY,
        }
    }

    /// Slice and Metropolis updates use only its width.
    fn bulk(&self) -> [f64; 2] {
        [-1.0, 1.0].map(|side| side * self.coordinates.scales[self.k])
    }
}
