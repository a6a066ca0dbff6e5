//! The exact autocorrelation, ESS, rate and burn-in of a model and sampler. Nothing here samples.

mod distance;
#[cfg(feature = "report")]
mod growth;
mod lags;
mod meter;
mod mixing;
mod powers;
mod rate;
mod rule;
mod sweep;

use std::sync::Arc;

pub use distance::Distance;
use distance::{MAX_LEVEL, Spread};
#[cfg(feature = "report")]
pub(crate) use growth::autocorrelation_times;
pub(crate) use meter::Meter;
pub use mixing::Mixing;
pub(crate) use mixing::Shape;
use powers::Powers;
use sweep::Sweep;

use crate::error::{Result, ensure};
use crate::numeric::linalg::{Cholesky, Dense, map_columns, multiply, sparse};
use crate::sampler::{Kind, SamplerSettings, geometric_decay};
use crate::target::{Starts, Target};

/// How much work theory may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Little beside a run.
    Quick,
    /// All that can be done in about a minute.
    Full,
}

impl Depth {
    /// The most variables for which whatever costs their cube is computed.
    fn max_variables(self) -> usize {
        if self == Self::Quick { 100 } else { 2048 }
    }

    fn too_costly(self, why: &str) -> String {
        let advice =
            if self == Self::Quick { "; asking for the exact answers alone goes further" } else { "" };
        format!("not computed {why}{advice}")
    }
}

/// What is known of a sampler's chains, wherever they start.
pub(crate) struct Theory {
    pub rate: Result<f64, String>,
    pub variables: Vec<Mixing>,
    /// Why whatever else is missing is not known.
    pub unknown: String,
    /// The whitened matrix of one sweep and its powers, if the whole chain is Gaussian.
    gaussian_sweep: Option<Powers>,
}

/// What is known of the way from the starts to the posterior.
#[derive(Clone, Default)]
pub(crate) struct Approach {
    pub burn_in: Option<usize>,
    pub distance: Vec<Distance>,
}

/// The law of a Gaussian chain's steps: with `y` a draw less the mean, as a row,
/// `y[t] now - y[t - 1] before` is standard normal and independent of the past.
pub(crate) struct Innovations {
    pub now: Dense,
    pub before: Dense,
}

impl Theory {
    /// A sampler of which nothing is known, for this reason.
    pub fn unknown(variables: usize, reason: impl Into<String>) -> Self {
        let unknown = reason.into();
        Self {
            rate: Err(unknown.clone()),
            variables: vec![Mixing::default(); variables],
            unknown,
            gaussian_sweep: None,
        }
    }

    pub fn new(target: &Arc<dyn Target>, sampler: &SamplerSettings, shape: Shape, depth: Depth) -> Self {
        Self::metered(target, sampler, shape, depth, Meter::default())
    }

    /// As [`Theory::new`], for someone who watches.
    pub fn metered(
        target: &Arc<dyn Target>,
        sampler: &SamplerSettings,
        shape: Shape,
        depth: Depth,
        meter: Meter,
    ) -> Self {
        if let Some(sweep) = Sweep::new(&**target, sampler) {
            return Self::gaussian(&sweep, shape, depth, meter)
                .unwrap_or_else(|why| Self::unknown(sweep.dim(), why));
        }
        let (count, is_independent) = (target.names().len(), sampler.kind == Kind::Independent);
        let unknown = "no closed form is known for this model and sampler".to_owned();
        let decays = geometric_decay(target, sampler).unwrap_or_else(|| vec![None; count]);
        let scalar = |value: f64| Dense::from_element(1, 1, value);
        // Independent draws have no autocorrelation in any function, as if they were Gaussian.
        let terms = if is_independent { usize::MAX } else { 0 };
        let one = |decay| {
            mixing::mixing(&Powers::new(scalar(decay)), &scalar(1.0), shape, terms, Meter::default())
                .remove(0)
        };
        let slowest =
            decays.iter().try_fold(0.0, |slowest, decay| decay.map(|decay| decay.abs().max(slowest)));
        let is_gaussian = is_independent && target.as_gaussian().is_some() && count <= depth.max_variables();
        Self {
            rate: slowest.ok_or_else(|| unknown.clone()),
            variables: decays.iter().map(|decay| decay.map(one).unwrap_or_default()).collect(),
            unknown,
            gaussian_sweep: is_gaussian.then(|| Powers::new(Dense::zeros(count, count))),
        }
    }

    /// Fails with why nothing is known.
    fn gaussian(sweep: &Sweep, shape: Shape, depth: Depth, meter: Meter) -> Result<Self, String> {
        if sweep.dim() > depth.max_variables() {
            return Err(depth.too_costly(&format!("above {} variables", depth.max_variables())));
        }
        let powers = Powers::new(sweep.matrix(meter)?);
        // The most autocorrelations that are summed for the ESS of the sd and the tails.
        let most = if depth == Depth::Quick { 1 << 14 } else { 1 << 22 };
        let (terms, unknown) = match sweep.scan.is_deterministic() {
            true => (most, depth.too_costly("for chains that mix this slowly")),
            false => (0, "known only for the systematic and symmetric scans".to_owned()),
        };
        let (rate, variables) = rayon::join(
            || rate::rate(sweep, &powers.square(0).rest),
            || mixing::mixing(&powers, &sweep.directions(), shape, terms, meter),
        );
        Ok(Self { rate, variables, unknown, gaussian_sweep: sweep.scan.is_deterministic().then_some(powers) })
    }

    /// Whether the draws are jointly Gaussian, so that their mean is exactly normal.
    pub fn is_gaussian(&self) -> bool {
        self.gaussian_sweep.is_some()
    }

    /// The least ESS that is known of any variable, or infinity.
    pub fn least_ess(&self) -> f64 {
        self.variables.iter().filter_map(|mixing| mixing.ess_mean).fold(f64::INFINITY, f64::min)
    }

    /// The exact burn-in and, with `curve`, the distance on the way.
    pub fn approach(&self, starts: &Starts, chains: usize, curve: bool, meter: Meter) -> Approach {
        if starts.need_no_burn_in() {
            return Approach { burn_in: starts.are_exact().then_some(0), ..Approach::default() };
        }
        let (Some(sweep), Some(target)) = (&self.gaussian_sweep, starts.target.as_gaussian()) else {
            return Approach::default();
        };
        let spread = Spread::new(target, starts, chains);
        let burn_in = spread.burn_in(sweep, meter);
        let distance = burn_in.filter(|_| curve).map(|last| spread.curve(sweep, last, meter));
        Approach { burn_in, distance: distance.unwrap_or_default() }
    }

    /// The law of the steps between kept draws, where it is known.
    pub fn innovations(&self, target: &dyn Target, thin: usize) -> Option<Innovations> {
        let (target, step) = (target.as_gaussian()?, self.gaussian_sweep.as_ref()?.power(thin).into_dense());
        let (dim, carried) = (step.nrows(), multiply(&step, &step.transpose()));
        let factor = Cholesky::new(&sparse(dim, |i, j| f64::from(i == j) - carried[(j, i)])).ok()?;
        // Rounding in `step` must be small beside every innovation's variance.
        if (0..dim).any(|i| factor.row(i).2 < 1e-4) {
            return None;
        }
        let from_draws = |whitened: Dense| {
            let rows = map_columns(whitened, |column| factor.solve_lower(column)).transpose();
            map_columns(rows, |column| target.factor.multiply_lower(column))
        };
        Some(Innovations { now: from_draws(Dense::identity(dim, dim)), before: from_draws(step) })
    }
}

/// A burn-in from what is known of how fast the chains forget their starts, if anything is.
pub(crate) fn burn_in_rule(
    sampler: &SamplerSettings,
    starts: &Starts,
    chains: usize,
) -> Result<Option<usize>> {
    let (sweeps, most, excess) = if let Some(sweep) = Sweep::new(&**starts.target, sampler) {
        let sweeps = rule::burn_in(&sweep, starts, chains);
        let excess = "these chains would take over 1e12 sweeps to forget their starts";
        (sweeps, (1u64 << MAX_LEVEL) as f64, excess.to_owned())
    } else {
        let Some(decays) = geometric_decay(starts.target, sampler) else { return Ok(None) };
        let sweeps = rule::by_decay(&decays, chains);
        // These sweeps are far slower than a Gaussian's, so minutes of them are not begun unasked.
        (sweeps, 1e6, format!("Gibbs chains take {sweeps:.1e} sweeps to forget their starts here"))
    };
    ensure!(sweeps <= most, "run.burn_in", "{excess}; give a number, or init = \"stationary\"");
    Ok(Some(sweeps as usize))
}
