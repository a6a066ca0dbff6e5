//! Which sampler a target gets. A pair that cannot work is refused, never replaced by another.

use std::sync::Arc;

use super::coordinates::Coordinates;
use super::gibbs::Gibbs;
use super::hmc::Hmc;
use super::linear::LinearGibbs;
use super::random_walk::{Moves, RandomWalk};
use super::{Kernel, Kind, OneByOne, SamplerSettings, Scan};
use crate::conditional::{Conditionals, Update};
use crate::error::{Error, Result, ensure};
use crate::random::ChainRng;
use crate::target::{Steps, Target, Unconstrained};

/// The sampler that validated settings ask for.
pub(crate) fn kernel(target: &Arc<dyn Target>, settings: &SamplerSettings) -> Result<Box<dyn Kernel>> {
    let SamplerSettings { kind, scan, overrelaxation, .. } = *settings;
    let update = settings.update.unwrap_or_default();
    Ok(match (kind, target.as_gaussian()) {
        // One block of all the variables is an exact draw, and stays in the SIMD lanes.
        (Kind::Independent, Some(gaussian)) => {
            Box::new(LinearGibbs::new(gaussian, &[(0..gaussian.mean.len()).collect()], Scan::Systematic, 0.0))
        }
        (Kind::Independent, None) => {
            let cause = "independent draws need an exact posterior, and this target has none";
            ensure!(target.posterior().is_some(), "sampler.kind", "{cause}");
            let target = target.clone();
            let draw = move |x: &mut [f64], rng: &mut ChainRng| {
                target.posterior().into_iter().for_each(|posterior| posterior.draw(rng, x));
            };
            Box::new(OneByOne(draw, "independent"))
        }
        (Kind::Metropolis, _) => {
            let moves = match target.clone().walk()? {
                Some(walk) => Moves::Own(walk),
                None => Moves::Steps(first_steps(target)?),
            };
            Box::new(RandomWalk::new(Unconstrained::new(target.clone()), moves))
        }
        (Kind::Hmc, _) => {
            let (unconstrained, SamplerSettings { steps, step_size, .. }) =
                (Unconstrained::new(target.clone()), settings);
            let cause =
                "hmc needs a gradient, and this target has none; it supports \"gibbs\" and \"metropolis\"";
            ensure!(unconstrained.has_gradient(), "sampler.kind", "{cause}");
            let Steps { sds, .. } = first_steps(target)?;
            let scales = if settings.needs_tuning() { sds } else { vec![1.0; sds.len()] };
            Box::new(Hmc { target: unconstrained, scales, steps: *steps, step_size: *step_size })
        }
        (Kind::Gibbs, Some(gaussian)) if update == Update::Direct => {
            let blocks = settings.partition(gaussian.mean.len());
            Box::new(LinearGibbs::new(gaussian, &blocks, scan, overrelaxation))
        }
        (Kind::Gibbs, _) => {
            ensure!(
                overrelaxation == 0.0,
                "sampler.overrelaxation",
                "is supported by the gaussian and gaussian-mean models only, with update = \"direct\""
            );
            let conditionals = match target.clone().conditionals() {
                Some(conditionals) => conditionals,
                None => Box::new(Coordinates::new(target)?),
            };
            if let Some(objection) = conditionals.objection(update) {
                return Err(Error::setting("sampler.update", objection));
            }
            Box::new(Gibbs { conditionals: in_blocks(conditionals, settings)?, scan, update })
        }
    })
}

/// The steps that a model gives, or else those that a pilot run finds.
fn first_steps(target: &Arc<dyn Target>) -> Result<Steps> {
    match target.as_built_in().map_or(Ok(None), |model| model.steps())? {
        Some(steps) => Ok(steps),
        None => Ok(Steps::along_coordinates(Coordinates::new(target)?.scales)),
    }
}

/// The conditionals of the blocks that the settings ask for.
fn in_blocks(
    conditionals: Box<dyn Conditionals>,
    settings: &SamplerSettings,
) -> Result<Box<dyn Conditionals>> {
    ensure!(conditionals.blocks() > 0, "sampler", "the target's conditionals have no blocks");
    let Some(blocks) = &settings.blocks else { return Ok(conditionals) };
    conditionals.in_blocks(&settings.partition(blocks.iter().map(Vec::len).sum()))?.ok_or_else(|| {
        Error::setting(
            "sampler.blocks",
            "is supported by the linear-regression model, and by gaussian and gaussian-mean with update = \"direct\"",
        )
    })
}

/// [`Conditionals::geometric_decay`] for this sampler, if it makes independent draws, or exact updates in a
/// fixed order.
pub(crate) fn geometric_decay(
    target: &Arc<dyn Target>,
    settings: &SamplerSettings,
) -> Option<Vec<Option<f64>>> {
    let variables = target.names().len();
    if settings.kind == Kind::Independent {
        return Some(vec![Some(0.0); variables]);
    }
    let is_fixed = settings.has_exact_updates() && settings.scan.is_deterministic();
    let conditionals = in_blocks(target.clone().conditionals().filter(|_| is_fixed)?, settings).ok()?;
    conditionals
        .geometric_decay(&settings.scan.order(conditionals.blocks()))
        .filter(|it| it.len() == variables)
}
