//! R-hat, effective sample size, Monte Carlo error and autocorrelation. Nothing here knows of models.
//!
//! The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and the
//! numbers are those of R's `posterior` package. No result depends on the threads or the SIMD level.

pub mod arviz;
mod batches;
mod buckets;
mod copies;
mod counting;
mod design;
mod ess;
mod estimates;
mod fourier;
mod geweke;
mod indicator;
mod lags;
mod moments;
mod multivariate;
mod pareto;
mod quantiles;
mod ranker;
mod ranks;
mod rhat;
mod running;
mod scores;
mod sorted;
mod split;
mod summarize;
mod summary;
mod superchains;
mod trajectories;
mod warnings;
mod weights;

pub use copies::copies;
pub use ess::{RealisedEss, realised_ess};
#[cfg(feature = "report")]
pub(crate) use moments::{Extent, Moments};
pub use multivariate::{Multivariate, multivariate};
#[cfg(feature = "report")]
pub(crate) use rhat::split_rhat;
pub(crate) use running::{Layout, Overall, Running, Sums, mean_of_batches};
pub(crate) use summarize::scratch_bytes;
pub use summarize::{Options, summarize, summarize_slice};
pub use summary::{Interval, Quantile, Summary};
pub(crate) use superchains::{alternating, nest};
pub use trajectories::{Trajectories, e_bfmi};
pub use warnings::{Affected, Warning, warnings, worst_first};
pub use weights::Weights;

/// Values in one parallel task. Sums are cut here whatever the thread count, which fixes their order.
const TASK: usize = 1 << 15;
