//! The conditionals of any target, known by its density along each unconstrained coordinate.

use std::cell::RefCell;
use std::sync::Arc;

use crate::conditional::{Conditional, Conditionals, Update, Updater, Updates};
use crate::error::{Result, ensure};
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
        let (space, rng) = (Arc::new(Space::new(target.supports())), &mut stream(0, 0, Purpose::Pilot));
        let mut x = vec![0.0; space.variables()];
        let cause = "needs a log density, and the target has no finite one near the middle of its supports";
        ensure!(space.find_start(&**target, rng, &mut x), "sampler", "{cause}");
        let mut updater = Updater(Updates::new(Update::Slice, x.len(), rng.into()));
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
        let cause = "the target's density does not fall off in every direction, so it is improper";
        ensure!(found.scales.iter().all(|scale| *scale < 1e150), "sampler", "{cause}");
        // A whole number must be able to move.
        for k in found.space.whole_numbers() {
            found.scales[k] = found.scales[k].max(0.5);
        }
        Ok(found)
    }
}

impl Conditionals for Coordinates {
    fn blocks(&self) -> usize {
        self.scales.len()
    }

    fn update(&mut self, k: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng) {
        // A sweep asks for the whole density many times over, so it can be long.
        crate::system::cancel::checkpoint();
        let parts = &self.space.parts;
        let (support, variables, coordinates) = parts[parts.partition_point(|(_, _, z)| z.end <= k)].clone();
        let (place, mut z) = (k - coordinates.start, support.unconstrain(&x[variables.clone()]));
        // A whole number stands for the unit interval about it.
        let current =
            z[place] + if matches!(support, Support::Integer(..)) { uniform(rng) - 0.5 } else { 0.0 };
        let old = x[variables.clone()].to_vec();
        let mut go_to = |t: f64, x: &mut [f64]| {
            z[place] = t;
            support.constrain(&z, &mut x[variables.clone()])
        };
        let log_density = RefCell::new(|t| {
            let log_jacobian = go_to(t, x);
            self.target.log_density_if(support.contains(&x[variables.clone()]), x) + log_jacobian
        });
        let next = updater.update(variables.start + place, &Line(log_density, self.scales[k]), current, rng);
        go_to(next, x);
        if next == current || !support.contains(&x[variables.clone()]) {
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

/// The log density along one coordinate, and that coordinate's scale.
struct Line<F>(RefCell<F>, f64);

impl<F: FnMut(f64) -> f64> Conditional for Line<F> {
    fn log_density(&self, t: f64) -> f64 {
        self.0.borrow_mut()(t)
    }

    /// Slice and Metropolis updates use only its width.
    fn bulk(&self) -> [f64; 2] {
        [-self.1, self.1]
    }
}
