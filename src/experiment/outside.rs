//! Judging draws that were made elsewhere.

use super::assess::Context;
use super::{Experiment, Retained, cached, notes};
use crate::draws::Draws;
use crate::driver;
use crate::random::{Purpose, stream, uniform};
use crate::record::{Record, Source};
use crate::theory::{Approach, Depth, Shape};

impl Experiment {
    /// `places` has the place in `draws` of each of the model's variables that is there.
    pub(super) fn judge_found(
        &self,
        record: &mut Record,
        draws: &Draws,
        places: &[Option<usize>],
        lags: usize,
    ) -> Option<Retained> {
        let (present, missing): (Vec<usize>, Vec<usize>) =
            (0..places.len()).partition(|&i| places[i].is_some());
        let experiment = if missing.is_empty() { self } else { &self.restricted_to(present.clone()) };
        let places: Vec<usize> = places.iter().flatten().copied().collect();

        let shape = Shape {
            chains: draws.chains(),
            draws: draws.draws(),
            thin: 1,
            lags: lags.max(1).min(draws.draws() - 1),
        };
        // Without a claim nothing depends on the shape, so a study's checkpoints share one answer.
        let claimed = self.same_sampler.then(|| experiment.know(shape, Some(Depth::Full)));
        let known = claimed
            .as_ref()
            .unwrap_or_else(|| cached(&experiment.setup.known[0], || experiment.know(shape, None)));
        let resampled = draws.resampled(uniform(&mut stream(self.seed, 0, Purpose::Verdict)));
        let kept =
            driver::replay(&resampled, &places, experiment.keep(shape, draws.ensemble(), false, false));
        let context = Context {
            weights: record.weights.as_ref().map(|weights| weights.pareto_k.unwrap_or(0.0)),
            divergences: if let Source::Files { divergences: Some(count), .. } = record.source {
                count
            } else {
                0
            },
        };
        let judgement = experiment.judgement(&kept, known, context);
        let retained = experiment.judge_kept(record, &places, kept, known, Approach::default(), judgement);
        record.notes = notes::explain(record);
        if let Some(&first) = missing.first() {
            let (name, others) = (&self.names()[first], missing.len() - 1);
            let others = if others > 0 {
                format!(" and {others} more of the model's variables")
            } else {
                String::new()
            };
            record.notes.push(format!("The draws lack {name}{others}, so the rest were judged one by one."));
        }
        Some(Retained { experiment: self.clone(), in_model: present, ..retained? })
    }
}
