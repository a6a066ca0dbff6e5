//! The exact answers that draws are judged against.

use crate::random::{ChainRng, Purpose, stream, uniform};

/// An exact posterior. Variables are counted from 0.
///
/// Names and marginal CDFs are enough for a verdict on each variable. Add
/// [`uniforms`](Posterior::uniforms) to have the dependence between variables tested too.
pub trait Posterior: Send + Sync {
    /// The names of the variables.
    fn names(&self) -> Vec<String>;

    /// The probability that the variable is at most `x`, for any `x`.
    fn cdf(&self, variable: usize, x: f64) -> f64;

    /// The probability that the variable is above `x`.
    ///
    /// The verdict asks how rare the largest draw is, so give this where `1 - cdf` is not accurate
    /// far into the tail.
    fn survival(&self, variable: usize, x: f64) -> f64 {
        1.0 - self.cdf(variable, x)
    }

    /// The smallest `x` whose CDF is at least `p`.
    fn quantile(&self, variable: usize, p: f64) -> f64 {
        // Floats are ordered as their bits are, so 64 halvings find the answer at any scale.
        let float = |key: i64| f64::from_bits(key.unsigned_abs()).copysign(key as f64);
        let largest = f64::MAX.to_bits() as i64;
        let (mut low, mut high) = (-largest, largest);
        while low + 1 < high {
            let middle = low.midpoint(high);
            if self.cdf(variable, float(middle)) < p { low = middle } else { high = middle }
        }
        float(high)
    }

    /// The mean, if it exists and is known.
    fn mean(&self, _variable: usize) -> Option<f64> {
        None
    }

    /// The standard deviation, if it exists and is known.
    fn sd(&self, _variable: usize) -> Option<f64> {
        None
    }

    /// The correlation of two variables, if it exists and is known.
    fn correlation(&self, _a: usize, _b: usize) -> Option<f64> {
        None
    }

    /// Whether the variable takes whole numbers only.
    fn is_discrete(&self, _variable: usize) -> bool {
        false
    }

    /// Maps a draw to independent uniforms on (0, 1), and returns whether it can.
    ///
    /// Take the variables in any fixed order, and set `u[i]` to the CDF of variable `i` given those
    /// before it (Rosenblatt 1952). For a discrete variable, use `rng` to pick a point within the
    /// CDF's jump. `x` can be anything that a wrong sampler makes.
    fn uniforms(&self, _x: &[f64], _rng: &mut ChainRng, _u: &mut [f64]) -> bool {
        false
    }

    /// [`uniforms`](Posterior::uniforms) of `count` draws, in place. `values` has all of the first variable's,
    /// then all of the second's, and so on.
    ///
    /// The verdict calls this, for up to a few hundred thousand draws in all. Give it if a batch is quicker.
    fn uniforms_of_many(&self, values: &mut [f64], count: usize, rng: &mut ChainRng) -> bool {
        let (mut x, mut u) = (vec![0.0; values.len() / count], vec![0.0; values.len() / count]);
        (0..count).all(|draw| {
            x.iter_mut().enumerate().for_each(|(i, x)| *x = values[i * count + draw]);
            let is_known = self.uniforms(&x, rng, &mut u);
            u.iter().enumerate().for_each(|(i, u)| values[i * count + draw] = *u);
            is_known
        })
    }

    /// Makes an exact draw, from which chains start.
    ///
    /// The default draws each variable from its marginal, which is exact only if they are independent.
    fn draw(&self, rng: &mut ChainRng, x: &mut [f64]) {
        for (variable, value) in x.iter_mut().enumerate() {
            *value = self.quantile(variable, uniform(rng));
        }
    }

    /// Moves a draw twice as far from the centre, on a scale that keeps it in the support.
    ///
    /// The default leaves it where it is.
    fn overdisperse(&self, _x: &mut [f64]) {}
}

/// Implements a posterior's `uniforms` by its `uniforms_of_many`.
macro_rules! uniforms_of_one {
    () => {
        fn uniforms(&self, x: &[f64], rng: &mut $crate::random::ChainRng, u: &mut [f64]) -> bool {
            u.copy_from_slice(x);
            self.uniforms_of_many(u, 1, rng)
        }
    };
}
pub(crate) use uniforms_of_one;

/// Whether [`Posterior::draw`] is known to be exact: it is not the default, or there is only one variable.
pub(crate) fn draws_jointly(posterior: &dyn Posterior) -> bool {
    let (mut x, mut rng) = (vec![0.0; posterior.names().len()], stream(0, 0, Purpose::Start));
    posterior.draw(&mut rng.clone(), &mut x);
    x.len() == 1 || x.iter().enumerate().any(|(i, x)| *x != posterior.quantile(i, uniform(&mut rng)))
}
