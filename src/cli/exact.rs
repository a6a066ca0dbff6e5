//! `gibbsbench exact`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::export::{answers_table, count, significant};
use crate::record::{self, Answer, Answers};
use crate::{Experiment, Result, Status};
use clap::Args;

use super::options::{Display, Overrides};
use super::{print, progress};

/// Print the exact answers, without sampling
#[derive(Args)]
#[command(after_help = "Examples:
  gibbsbench exact gaussian-mean
  gibbsbench exact model.toml --set sampler.overrelaxation=0.6 --precision 0.001")]
pub struct Arguments {
    /// A TOML file, or the name of a built-in config
    config: PathBuf,
    /// The wanted Monte Carlo standard error of a mean, in posterior sds
    #[arg(long, default_value_t = 0.01)]
    precision: f64,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    display: Display,
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let experiment = Experiment::new(&self.overrides.load(&self.config)?)?.detailed(self.display.details);
        let work = || experiment.exact(self.precision);
        let answers = progress::watch("steps", || experiment.progress().sweeps(), work)?;
        if self.display.json {
            print::plain(&record::to_json(&answers))?;
        } else {
            let (chains, draws) = (count(answers.chains as f64), count(answers.draws as f64));
            let title =
                print::bold(&format!("{}: exact answers for {chains} x {draws} draws", experiment.name()));
            print::paragraphs([
                title,
                print::table(&answers_table(&answers, self.display.rows())),
                print::list("", &facts(&answers)),
            ])?;
        }
        Ok(Status::Pass)
    }
}

fn facts(answers: &Answers) -> Vec<String> {
    let exact = &answers.exact;
    let mut facts = Vec::new();
    facts.extend(
        exact.rate.map(|rate| format!("Rate of convergence: {} a sweep.", (rate * 1e9).round() / 1e9)),
    );
    if let Some(sweeps) = exact.burn_in.map(|sweeps| count(sweeps as f64)) {
        facts.push(format!("Burn-in: {sweeps} (sweeps until the run is within 1e-4 of stationary)."));
    }
    let points =
        exact.distance.iter().filter(|at| at.sweep.is_power_of_two() || Some(at.sweep) == exact.burn_in);
    let points = Vec::from_iter(points.map(|at| format!("{}: {}", at.sweep, significant(at.kl, 2))));
    if !points.is_empty() {
        facts.push(format!("KL divergence from the posterior, by sweep: {}.", points.join(", ")));
    }
    let most = |most: f64, answer: &Answer| Some(most.max(answer.draws_for_precision?));
    if let Some(draws) = answers.variables.iter().try_fold(0.0, most).map(count) {
        let sds = answers.precision;
        facts.push(format!("A standard error of {sds} sd in every mean takes about {draws} draws a chain."));
    }

    let mut unknown = BTreeMap::<&String, Vec<&str>>::new();
    for (key, reason) in
        exact.undefined.iter().chain(answers.variables.iter().flat_map(|answer| &answer.exact.undefined))
    {
        let keys = unknown.entry(reason).or_default();
        keys.extend((!keys.contains(&key.as_str())).then_some(key.as_str()));
    }
    facts.extend(
        unknown.into_iter().map(|(reason, keys)| format!("Not given ({}): {reason}.", keys.join(", "))),
    );
    facts
}
