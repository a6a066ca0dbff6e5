//! Powers of a contraction, and their sums, by repeated squaring.

use crate::numeric::linalg::{Dense, multiply};

/// A term with no entry above this adds nothing to a sum.
const NEGLIGIBLE: f64 = 1e-19;

/// The squares `W`, `W^2`, `W^4` and so on, made as they are needed.
pub(super) struct Powers(Vec<Dense>);

/// Over `k < n`: `W^n`, the sum of `W^k`, and the sum of `(n - k) W^k`.
///
/// Doubling these has none of the cancellation that their closed forms suffer when `W` is near `I`.
#[derive(Clone)]
pub(super) struct PowerSums {
    n: usize,
    power: Dense,
    pub plain: Dense,
    pub weighted: Dense,
}

impl PowerSums {
    fn then(&self, next: &Self) -> Self {
        Self {
            n: self.n + next.n,
            power: product(&self.power, &next.power),
            plain: &self.plain + product(&self.power, &next.plain),
            weighted: &self.weighted + &self.plain * next.n as f64 + product(&self.power, &next.weighted),
        }
    }

    /// Whether the terms from `n` on add nothing.
    pub fn have_converged(&self) -> bool {
        self.power.amax() < NEGLIGIBLE
    }
}

fn product(a: &Dense, b: &Dense) -> Dense {
    if a.amax() * b.amax() < NEGLIGIBLE { Dense::zeros(a.nrows(), b.ncols()) } else { multiply(a, b) }
}

impl Powers {
    pub fn new(matrix: Dense) -> Self {
        Self(vec![matrix])
    }

    /// `W^(2^level)`.
    pub fn square(&mut self, level: usize) -> &Dense {
        while self.0.len() <= level {
            let last = &self.0[self.0.len() - 1];
            self.0.push(multiply(last, last));
        }
        &self.0[level]
    }

    /// `W^n`, for `n >= 1`.
    pub fn power(&mut self, n: usize) -> Dense {
        let top = n.ilog2() as usize;
        let highest = self.square(top).clone();
        (0..top)
            .filter(|level| n >> level & 1 == 1)
            .fold(highest, |power, level| multiply(&power, &self.0[level]))
    }

    /// The sums up to each of `lengths`, all at least 1, and up to convergence or `2^50`.
    pub fn sums<const N: usize>(&self, lengths: [usize; N]) -> ([PowerSums; N], PowerSums) {
        let identity = Dense::identity(self.0[0].nrows(), self.0[0].nrows());
        let mut doubled =
            PowerSums { n: 1, power: self.0[0].clone(), plain: identity.clone(), weighted: identity };
        let mut totals = [const { None::<PowerSums> }; N];
        loop {
            for (total, _) in totals.iter_mut().zip(lengths).filter(|(_, length)| length & doubled.n != 0) {
                *total = Some(total.as_ref().map_or_else(|| doubled.clone(), |total| doubled.then(total)));
            }
            if lengths.iter().all(|length| length / 2 < doubled.n)
                && (doubled.have_converged() || doubled.n >= 1 << 50)
            {
                return (totals.map(|total| total.expect("every length has a bit set")), doubled);
            }
            doubled = doubled.then(&doubled);
        }
    }
}
