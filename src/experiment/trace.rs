//! Following a finished run's chains from their starts, update by update.
//!
//! A built-in chain depends on the seed and its number alone, so it is simply run again. An outside
//! program's rows were kept as they arrived.

use super::{Experiment, Run};
use crate::conditional::Update;
use crate::record::Source;
use crate::sampler::{Kind, Start};

/// A chain's start, then for each sweep the watched variables after each of its updates.
pub(crate) type Trace<'a> = Box<dyn Iterator<Item = Vec<f64>> + 'a>;

impl Run {
    /// A chain's trace, if it can be had. `watched` are variables of the model.
    pub(crate) fn trace<'a>(&'a self, chain: usize, watched: &'a [usize]) -> Option<Trace<'a>> {
        let (record, judged) = (&self.record, self.judged.as_ref()?);
        let experiment = &judged.experiment;
        let pick = move |x: &[f64]| watched.iter().map(|&i| x[i]).collect();
        let mut x = vec![0.0; experiment.names().len()];
        experiment.starts().fill(chain, &mut x);
        let start = std::iter::once(pick(&x));
        match record.source {
            Source::BuiltIn if chain < record.chains => {
                let first = Start::new(experiment.target(), experiment.seed, chain, x.clone());
                let mut group =
                    experiment.kernel().ok()?.start(Start { burn_in: record.burn_in, ..first }).ok()?;
                let sweep = move |sweep| {
                    if sweep == record.burn_in {
                        group.end_burn_in();
                    }
                    group.trace(&mut x, watched)
                };
                let sweeps = record.burn_in + record.draws * experiment.settings().run.thin;
                Some(Box::new(start.chain((0..sweeps).map(sweep))))
            }
            Source::Program { .. } | Source::Library { .. } => {
                Some(Box::new(start.chain(judged.openings.get(chain)?.chunks_exact(x.len()).map(pick))))
            }
            _ => None,
        }
    }
}

impl Experiment {
    /// About how many nanoseconds a traced sweep, or an exact draw, takes. It is reckoned and not
    /// timed, so that what is drawn does not depend on the machine.
    pub(crate) fn sweep_cost(&self) -> usize {
        let (variables, sampler) = (self.names().len(), &self.settings().sampler);
        let (update, terms) = match self.target().as_gaussian() {
            Some(target) if sampler.kind == Kind::Gibbs && sampler.blocks.is_none() => {
                (20, target.precision.iter().map(Vec::len).sum())
            }
            Some(_) => (20, variables * variables),
            None => (120, 100 + variables * variables / 4),
        };
        let is_direct = matches!(sampler.update, None | Some(Update::Direct));
        60 + variables * if is_direct { update } else { 300 } + terms
    }
}

#[cfg(test)]
mod tests {
    use crate::{Config, Experiment};

    #[test]
    fn a_traced_chain_is_the_saved_one_bit_for_bit() {
        let cases = [
            ("gaussian-mean", "sampler.scan=systematic"),
            ("scans", "sampler.scan=random"),
            ("scans", "sampler.scan=symmetric"),
            ("scans", "sampler={update='slice'}"),
            ("scans", "sampler={update='metropolis'}"),
            ("scans", "sampler={kind='metropolis'}"),
            ("scans", "sampler={kind='independent'}"),
            ("blocking", "sampler.overrelaxation=0.5"),
            ("beta-binomial", "sampler.scan=permutation"),
            ("eight-schools", "seed=7"),
        ];
        for (name, change) in cases {
            let config = Config::built_in(name).unwrap().set(change).unwrap();
            let config = config.set("run={chains=40, draws=30, thin=3, burn_in=25}").unwrap();
            let run = Experiment::new(&config).unwrap().run().unwrap();
            let draws = run.draws.as_ref().unwrap();
            for chain in [0, 1, 39] {
                let sweeps: Vec<_> = run.trace(chain, &[1]).unwrap().collect();
                let kept = sweeps[25..].iter().step_by(3).skip(1).map(|rows| rows[rows.len() - 1].to_bits());
                assert!(kept.eq(draws.chain(1, chain).iter().map(|x| x.to_bits())), "{name}, {change}");
            }
        }
    }
}
