//! Random configs, over which the verdict's rates are measured.

use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::Config;
use crate::conditional::Update;
use crate::model::MODELS;
use crate::random::Dice;
use crate::sampler::{Kind, Scan, kernel};
use crate::target::Drawn;

impl Config {
    /// A valid config with a random model, data, sampler, size and kind of start.
    ///
    /// Every model and sampler can come up, on scales from 1e-3 to 1e3, in runs from one long chain to
    /// a thousand short ones. What a seed gives may change between releases.
    pub fn random(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let entry = dice.one_of(&Vec::from_iter(MODELS));
        loop {
            let mut model = (entry.random)(dice);
            model["kind"] = entry.kind.into();
            let with = |sampler: Value, run: &Value| {
                let config = json!({ "seed": seed >> 1, "model": model, "sampler": sampler, "run": run });
                Self::parse(&toml::to_string(&config).ok()?).ok()
            };
            let run = random_run(dice);
            let build = |config: &Self| super::Resolved::new(config, None).ok();
            let Some(resolved) = with(json!({}), &run).as_ref().and_then(build) else { continue };
            loop {
                let sampler = random_sampler(dice, resolved.names.len());
                let suits = serde_json::from_value(sampler.clone())
                    .is_ok_and(|sampler| kernel(&resolved.target, &sampler).is_ok());
                if let Some(config) = with(sampler, &run).filter(|_| suits) {
                    return config;
                }
            }
        }
    }
}

/// Any sampler, with options that the model may refuse.
fn random_sampler(dice: &mut Dice, variables: usize) -> Value {
    // Gibbs has most of the variety.
    let kind = if dice.chance(0.6) { json!(Kind::Gibbs) } else { dice.word::<Kind>() };
    if kind == json!(Kind::Hmc) && dice.chance(0.3) {
        return json!({ "kind": kind, "steps": dice.size(1, 30) });
    }
    if kind != json!(Kind::Gibbs) {
        return json!({ "kind": kind });
    }
    let mut sampler = json!({ "kind": kind, "scan": dice.word::<Scan>() });
    if dice.chance(0.6) {
        sampler["update"] = dice.word::<Update>();
    }
    if dice.chance(0.2) {
        sampler["overrelaxation"] = (1.0 - dice.scale(0.02, 1.0)).into();
    }
    if dice.chance(0.3) {
        let mut order = Vec::from_iter(1..=variables);
        order.shuffle(&mut dice.0);
        sampler["blocks"] = json!(Vec::from_iter(order.chunks(dice.size(1, variables))));
    }
    sampler
}

fn random_run(dice: &mut Dice) -> Value {
    let chains = dice.one_of(&[1, 1, 2, 4, 4, 4, 8, 16, 37, 64, 200, 1000]);
    let draws = (dice.size(2000, 80_000) / chains).max(5);
    json!({ "chains": chains, "draws": draws, "init": dice.word::<Drawn>(), "store": dice.chance(0.5), "lags": 1 })
}
