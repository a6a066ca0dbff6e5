//! Exact answers for a posterior that is a weighted sum of simple parts, as any quadrature rule makes it.

use std::sync::OnceLock;

use crate::numeric::tails::Tails;

/// Parts with weights that sum to 1, and what has been worked out from them.
pub(super) struct Mixture<Part> {
    pub parts: Vec<(f64, Part)>,
    /// Each variable's mean and sd.
    moments: Vec<[OnceLock<f64>; 2]>,
}

impl<Part> Mixture<Part> {
    pub fn new(parts: Vec<(f64, Part)>, variables: usize) -> Self {
        Self { parts, moments: vec![Default::default(); variables] }
    }
}

/// A weighted sum of parts whose moments and marginals are known.
pub(super) trait Mixed {
    /// What picks out a part, such as the value of a hyperparameter.
    type Part;

    fn mixture(&self) -> &Mixture<Self::Part>;

    /// A variable's mean within a part.
    fn mean_in(&self, part: &Self::Part, variable: usize) -> f64;

    /// The covariance of two variables within a part.
    fn covariance_in(&self, part: &Self::Part, a: usize, b: usize) -> f64;

    /// A variable's tails at `x` within each of some parts; by default, a normal's.
    fn tails_in(&self, parts: &[&Self::Part], i: usize, x: f64) -> Vec<Tails> {
        let score = |part: &&Self::Part| (x - self.mean_in(part, i)) / self.covariance_in(part, i, i).sqrt();
        Tails::normals(&Vec::from_iter(parts.iter().map(score)))
    }

    fn expectation(&self, of: impl Fn(&Self::Part) -> f64) -> f64 {
        self.mixture().parts.iter().map(|(weight, part)| weight * of(part)).sum()
    }

    fn mixed_mean(&self, variable: usize) -> f64 {
        let Mixture { parts, moments } = self.mixture();
        *moments[variable][0].get_or_init(|| {
            // Summing about one part's mean keeps a large offset out of the rounding.
            let origin = self.mean_in(&parts[parts.len() / 2].1, variable);
            origin + self.expectation(|part| self.mean_in(part, variable) - origin)
        })
    }

    /// By the law of total covariance.
    fn mixed_covariance(&self, a: usize, b: usize) -> f64 {
        let (mean_a, mean_b) = (self.mixed_mean(a), self.mixed_mean(b));
        self.expectation(|part| {
            self.covariance_in(part, a, b)
                + (self.mean_in(part, a) - mean_a) * (self.mean_in(part, b) - mean_b)
        })
    }

    fn mixed_sd(&self, variable: usize) -> f64 {
        *self.mixture().moments[variable][1].get_or_init(|| self.mixed_covariance(variable, variable).sqrt())
    }

    fn mixed_correlation(&self, a: usize, b: usize) -> f64 {
        if a == b { 1.0 } else { self.mixed_covariance(a, b) / (self.mixed_sd(a) * self.mixed_sd(b)) }
    }

    fn mixed_tails(&self, variable: usize, x: f64) -> Tails {
        let (mut below, mut above) = (0.0, 0.0);
        // Lighter parts serve only the moments.
        let heavy = || self.mixture().parts.iter().filter(|(weight, _)| *weight > 1e-22);
        let mut parts = Vec::with_capacity(self.mixture().parts.len());
        parts.extend(heavy().map(|(_, part)| part));
        for ((weight, _), tails) in heavy().zip(self.tails_in(&parts, variable, x)) {
            below += weight * tails.below;
            above += weight * tails.above;
        }
        Tails { below: below / (below + above), above: above / (below + above) }
    }
}
