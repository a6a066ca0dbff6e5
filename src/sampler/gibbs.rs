//! Gibbs sampling for any model that can state its conditionals.

use super::update::Updater;
use super::{Effort, Kernel, Kind, OneByOne, Sampler, SamplerSettings, Scan, Update};
use crate::error::{Result, ensure};
use crate::random::ChainRng;

/// A model's conditionals. Each chain gets its own clone, which may hold scratch space.
pub(crate) trait Conditionals: Clone + Send + Sync + 'static {
    /// The number of variables.
    fn variables(&self) -> usize;

    /// The number of blocks that a scan chooses from.
    fn blocks(&self) -> usize {
        self.variables()
    }

    /// Updates one block of `x`, handing each of its conditionals to `updater`.
    fn update(&mut self, block: usize, x: &mut [f64], updater: &mut Updater, rng: &mut ChainRng);
}

impl SamplerSettings {
    /// Whether this is Gibbs with an exact draw from each conditional.
    pub fn draws_exactly(&self) -> bool {
        self.kind == Kind::Gibbs && matches!(self.update, None | Some(Update::Direct | Update::Rejection))
    }
}

/// The Gibbs sampler with the scan and update of `settings`. Blocks are the model's concern.
pub(crate) fn gibbs(conditionals: impl Conditionals, settings: &SamplerSettings) -> Result<Box<dyn Kernel>> {
    ensure!(
        settings.overrelaxation == 0.0,
        "sampler.overrelaxation",
        "is supported by the gaussian and gaussian-mean models only, with update = \"direct\""
    );
    Ok(Box::new(OneByOne(Gibbs {
        scan: settings.scan,
        order: settings.scan.order(conditionals.blocks()),
        updater: Updater::new(settings.update.unwrap_or(Update::Direct), conditionals.variables()),
        conditionals,
    })))
}

/// As [`gibbs`], for a model whose blocks cannot be chosen.
pub(crate) fn gibbs_with_fixed_blocks(
    conditionals: impl Conditionals,
    settings: &SamplerSettings,
) -> Result<Box<dyn Kernel>> {
    ensure!(
        settings.blocks.is_none(),
        "sampler.blocks",
        "is supported by the linear-regression model, and by gaussian and gaussian-mean with update = \"direct\""
    );
    gibbs(conditionals, settings)
}

#[derive(Clone)]
struct Gibbs<C> {
    conditionals: C,
    scan: Scan,
    order: Vec<usize>,
    updater: Updater,
}

impl<C: Conditionals> Sampler for Gibbs<C> {
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) {
        self.trace(x, rng, false, |_| {});
    }

    fn adapt(&mut self, x: &mut [f64], rng: &mut ChainRng) {
        self.trace(x, rng, true, |_| {});
    }

    fn trace(&mut self, x: &mut [f64], rng: &mut ChainRng, adapting: bool, mut visit: impl FnMut(&[f64])) {
        self.updater.adapting = adapting;
        self.scan.redraw(&mut self.order, rng);
        for &block in &self.order {
            self.conditionals.update(block, x, &mut self.updater, rng);
            visit(x);
        }
    }

    fn effort(&self) -> Vec<Effort> {
        self.updater.effort()
    }
}
