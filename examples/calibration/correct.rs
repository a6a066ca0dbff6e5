//! Correct samplers on random configs, which the verdict must almost never fail.

use gibbsbench::{ChainRng, Config, Diagnosis, DrawSource, Draws, Experiment, Reference, Verdict};
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};

/// One verdict on a correct sampler.
pub struct Trial {
    pub seed: u64,
    /// Its model, its sampler, and how its draws came about.
    pub groups: [String; 3],
    pub verdict: Verdict,
}

/// Runs a random config. From exact starts, its draws are then judged again as another tool's would be:
/// printed to six digits, and with no claim about the sampler. So are dependent or weighted draws of
/// the same posterior. A config whose burn-in would take too long is refused, and gives no trial.
pub fn trials(seed: u64, alpha: f64) -> Vec<Trial> {
    let mut config = Config::random(seed).set(&format!("verdict.alpha={alpha}")).unwrap();
    let is_exact = config.text().contains("stationary");
    if is_exact {
        // Tuning would take the chains off their target for a while.
        config = config.set("run.store=true").and_then(|it| it.set("run.burn_in=0")).unwrap();
    }
    let trial = |route: &str, verdict: &Verdict| Trial {
        seed,
        groups: groups(&config, route),
        verdict: verdict.clone(),
    };

    let experiment = Experiment::new(&config).unwrap().replicate(seed);
    let Ok(run) = experiment.run() else { return Vec::new() };
    let mut trials = vec![trial(if is_exact { "exact starts" } else { "default starts" }, run.verdict())];
    if is_exact {
        let (draws, rng) = (run.draws.as_ref().unwrap(), &mut ChainRng::seed_from_u64(seed));
        let other = match seed % 3 {
            0 => ("ensembles", as_ensembles(draws, rng)),
            1 => ("weighted draws", importance_draws(&experiment, rng)),
            _ => ("resampled draws", resampled(&importance_draws(&experiment, rng), rng)),
        };
        for (route, draws) in [("outside draws", printed(draws)), other] {
            trials.push(trial(route, experiment.judge(draws).unwrap().verdict()));
        }
    }
    trials
}

/// Judges a run of a random config, printed to six digits, by another of a random size. Both start from
/// exact draws, and have up to `most` draws in all.
pub fn against_reference(seed: u64, alpha: f64, most: usize) -> Option<Trial> {
    let (config, rng) = (Config::random(seed), &mut ChainRng::seed_from_u64(seed));
    let [draws, reference] = [1, 2].map(|side| {
        let chains = [1, 2, 4, 4, 10, 64, 400][rng.random_range(0..7)];
        let run = format!(
            "run={{init='stationary',burn_in=0,chains={chains},draws={}}}",
            rng.random_range(most / 20..most) / chains + 1
        );
        Experiment::new(&config.clone().set(&run).ok()?).ok()?.replicate(2 * seed + side).run().ok()?.draws
    });
    let settings = Config::parse(&format!("verdict.alpha = {alpha}")).unwrap();
    let reference = Reference::new(DrawSource::draws(reference?)).with_config(settings);
    let diagnosis = Diagnosis { reference: Some(&reference), ..Diagnosis::default() };
    let verdict = diagnosis.of(&DrawSource::draws(printed(&draws?))).ok()?.verdict().clone();
    Some(Trial { seed, groups: groups(&config, "against a reference"), verdict })
}

/// A config's model and sampler, and then `route`.
fn groups(config: &Config, route: &str) -> [String; 3] {
    let keys: toml::Table = config.text().parse().unwrap();
    let word = |table: &str, key: &str| keys[table].get(key).and_then(toml::Value::as_str);
    let sampler = match word("sampler", "kind").unwrap() {
        "gibbs" => format!("Gibbs, {} updates", word("sampler", "update").unwrap_or("direct")),
        kind => kind.to_owned(),
    };
    [word("model", "kind").unwrap(), &sampler, route].map(String::from)
}

/// Draws as they are after printing to six digits.
pub fn printed(draws: &Draws) -> Draws {
    let round = |x: &f64| format!("{x:.5e}").parse::<f64>().unwrap();
    let values = (0..draws.names().len()).flat_map(|i| draws.variable(i)).map(round).collect();
    Draws::new(draws.names().to_vec(), draws.chains(), values).unwrap()
}

/// Each chain's draws, dealt out in turn to some walkers, which then depend closely on each other.
fn as_ensembles(draws: &Draws, rng: &mut ChainRng) -> Draws {
    let walkers = rng.random_range(2..=draws.draws().min(40));
    let deal = |chain: &[f64]| {
        let steps = chain.chunks_exact(walkers);
        Vec::from_iter((0..walkers).flat_map(|walker| steps.clone().map(move |step| step[walker])))
    };
    let values =
        (0..draws.names().len()).flat_map(|i| draws.variable(i).chunks(draws.draws())).flat_map(deal);
    let dealt = Draws::new(draws.names().to_vec(), draws.chains() * walkers, values.collect());
    dealt.unwrap().in_ensembles(walkers).unwrap()
}

/// Exact draws that are kept the more often the larger their first variable, with weights to undo that.
fn importance_draws(experiment: &Experiment, rng: &mut ChainRng) -> Draws {
    let (posterior, mut x) = (experiment.posterior(), vec![0.0; experiment.names().len()]);
    let (count, least) = (4 * rng.random_range(250..3000), rng.random_range(0.02..1.0));
    let (mut rows, mut log_weights) = (Vec::new(), Vec::new());
    while log_weights.len() < count {
        posterior.draw(rng, &mut x);
        let chance = least + (1.0 - least) * posterior.cdf(0, x[0]).powi(2);
        if rng.random::<f64>() < chance {
            rows.extend(&x);
            log_weights.push(-chance.ln());
        }
    }
    let chains = [1, 4, count][rng.random_range(0..3)];
    Draws::from_rows(experiment.names().to_vec(), chains, &rows)
        .unwrap()
        .with_log_weights(log_weights)
        .unwrap()
}

/// One chain, picked from weighted draws with replacement.
pub fn resampled(draws: &Draws, rng: &mut ChainRng) -> Draws {
    let weights = draws.weights().unwrap();
    let picks: Vec<usize> =
        rng.sample_iter(WeightedIndex::new(weights).unwrap()).take(weights.len()).collect();
    let values = (0..draws.names().len()).flat_map(|i| picks.iter().map(move |&k| draws.variable(i)[k]));
    Draws::new(draws.names().to_vec(), 1, values.collect()).unwrap()
}
