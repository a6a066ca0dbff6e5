//! Where each chain starts.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Space, Target};
use crate::random::{Purpose, stream};

/// Where the chains start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected \"overdispersed\", \"stationary\", a point, or a list of points")]
pub(crate) enum Init {
    /// At a random point.
    Drawn(Drawn),
    /// All at one point.
    Point(Vec<f64>),
    /// At these points, used in turn.
    Points(Vec<Vec<f64>>),
}

impl Init {
    /// The starts that are given; none if they are drawn.
    pub fn points(&self) -> &[Vec<f64>] {
        match self {
            Self::Drawn(_) => &[],
            Self::Point(point) => std::slice::from_ref(point),
            Self::Points(points) => points,
        }
    }
}

/// A random start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Drawn {
    /// An exact draw, moved twice as far from the centre; without an exact posterior, a point near the origin.
    Overdispersed,
    /// An exact draw.
    Stationary,
}

/// The starts of a run. Each depends only on the seed and the chain.
#[derive(Clone, Copy)]
pub(crate) struct Starts<'a> {
    pub target: &'a Arc<dyn Target>,
    pub space: &'a Space,
    /// Whether the target has a posterior that draws all its variables together.
    pub draws_jointly: bool,
    pub init: &'a Init,
    pub superchains: Option<usize>,
    pub seed: u64,
}

impl Starts<'_> {
    /// Writes the start of a chain, counted from 0.
    pub fn fill(&self, chain: usize, x: &mut [f64]) {
        let group = self.superchains.map_or(chain, |superchains| chain % superchains);
        let (points, rng) = (self.init.points(), &mut stream(self.seed, group, Purpose::Start));
        if !points.is_empty() {
            return x.copy_from_slice(&points[group % points.len()]);
        }
        if let Some(posterior) = self.target.posterior() {
            posterior.draw(rng, x);
            if *self.init == Init::Drawn(Drawn::Overdispersed) {
                posterior.overdisperse(x);
            }
            // Draws from the marginals alone may be off a simplex, for one.
            if !self.draws_jointly {
                self.space.bring_inside(rng, x);
            }
        } else {
            self.space.find_start(&**self.target, rng, x);
        }
    }

    /// After how many chains the starts repeat, if they do.
    pub fn period(&self) -> Option<usize> {
        self.superchains.or(Some(self.init.points().len()).filter(|&count| count > 0))
    }

    /// Whether the starts are exact draws of all the variables together.
    pub fn are_exact(&self) -> bool {
        self.need_no_burn_in() && self.draws_jointly
    }

    /// Whether the chains are meant to be independent and stationary from the start.
    pub fn need_no_burn_in(&self) -> bool {
        *self.init == Init::Drawn(Drawn::Stationary) && self.superchains.is_none()
    }
}
