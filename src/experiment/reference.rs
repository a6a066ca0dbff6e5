//! Judging draws by other draws of the same posterior.

use super::names::find;
use super::source::Given;
use super::{Claim, DrawSource, Experiment};
use crate::config::Config;
use crate::diagnostics::{self, Options, Summary, Warning, Weights};
use crate::draws::Draws;
use crate::driver;
use crate::error::{Error, Remedy, Result};
use crate::record::ReferenceDraws;
use crate::system::memory;
use crate::target::{MAX_VARIABLES, Pooled};
use crate::text::count;
use crate::verdict::{self, Case, Flaw, Verdict};

/// Draws to judge others by: last release's, or a long run of a sampler that you trust.
///
/// ```
/// use gibbsbench::{Diagnosis, DrawSource, Experiment, Reference};
///
/// let experiment = Experiment::parse("model.kind = 'gaussian'\nrun.draws = 500")?;
/// let [old, new] = [1, 2].map(|seed| DrawSource::draws(experiment.replicate(seed).run().unwrap().draws.unwrap()));
/// let reference = Reference::new(old);
/// Diagnosis { reference: Some(&reference), ..Diagnosis::default() }.of(&new)?.assert_pass();
/// # Ok::<(), gibbsbench::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reference<'a> {
    source: DrawSource<'a>,
    config: Config,
}

/// The variables that two sets of draws share, and how they will be scored.
pub(super) struct Pairing {
    reference: Draws,
    /// The draws and the reference, each rounded as far as the other is.
    scored: [Draws; 2],
    record: ReferenceDraws,
    /// The experiment on the pooled draws.
    pooled: Experiment,
    /// Each compared variable's place among the draws', and among the reference's.
    places: [Vec<usize>; 2],
    untested: Option<String>,
}

impl<'a> Reference<'a> {
    /// A reference of draws that are already made.
    pub fn new(source: DrawSource<'a>) -> Self {
        Self { source, config: Config::parse("").expect("an empty config is valid") }
    }

    /// Takes `alpha`, `tolerance` and the seed from a config that has no `[model]`.
    pub fn with_config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Matches the reference's variables with those of some draws.
    pub(super) fn plan(&self, given: &Given, notes: &mut Vec<String>) -> Result<Pairing> {
        let theirs = self
            .source
            .given()
            .ok_or_else(|| Error::Input("a reference must be of draws that are made".into()))?;
        let (draws, reference) = (&given.loaded.draws, &theirs.loaded.draws);
        let (names, [ours, wanted]) = (reference.names(), [draws, reference].map(|side| side.names().len()));
        let places = match given.loaded.named && theirs.loaded.named {
            true => {
                let found = find(names, draws.names(), &given.loaded.available)
                    .map_err(|error| Error::Input(error.to_string().replace("the model", "the reference")))?;
                notes.extend(found.notes.iter().map(|note| note.replace("the model", "the reference")));
                found.places
            }
            false if ours == wanted => (0..ours).map(Some).collect(),
            false => {
                let cause = "variables without names are matched by position";
                return Err(Error::Input(format!(
                    "it has {ours} variables and the reference {wanted}, but {cause}"
                )));
            }
        };
        let missing = Vec::from_iter((0..wanted).filter(|&i| places[i].is_none()).map(|i| &names[i]));
        let untested = missing.first().filter(|_| given.options.variables.is_empty()).map(|first| {
            let (number, option) = (count(missing.len() as f64), Remedy::Variables);
            format!("the draws lack {number} of the reference's variables, such as {first}; to judge a part, name it with {option}")
        });
        if wanted - missing.len() < ours {
            notes.push(format!(
                "{} variables are not in the reference, and were not judged.",
                count((ours + missing.len() - wanted) as f64)
            ));
        }

        let mut pairs = Vec::from_iter(places.iter().zip(0..).filter_map(|(place, i)| Some(((*place)?, i))));
        let values = |&(ours, theirs): &(usize, usize)| [draws.variable(ours), reference.variable(theirs)];
        if let Some(&(_, i)) = pairs.iter().find(|pair| !values(pair)[1].iter().all(|x| x.is_finite())) {
            let cause = format!(
                "a draw of {} in the reference is NaN or infinite; leave it out with {}",
                names[i],
                Remedy::Variables
            );
            return Err(theirs
                .paths
                .first()
                .map_or(Error::Input(cause.clone()), |path| Error::file(path, cause)));
        }
        // A constant that both sides agree on, such as a zero of a Cholesky factor, has nothing to test.
        pairs.retain(|pair| values(pair).into_iter().flatten().any(|x| *x != values(pair)[1][0]));
        if !(1..=MAX_VARIABLES).contains(&pairs.len()) {
            let (number, option) = (count(pairs.len() as f64), Remedy::Variables);
            return Err(Error::Input(format!(
                "{number} of its variables vary and are in the reference, and from 1 to {MAX_VARIABLES} can be compared; choose them with {option}"
            )));
        }
        memory::check(diagnostics::scratch_bytes(reference.chains(), reference.draws(), wanted))
            .map_err(|cause| Error::Input(format!("summarising its reference {cause}")))?;
        let judged = pairs.iter().map(|&(place, _)| draws.names()[place].clone()).collect();
        let mut scored = [draws.clone(), reference.clone()];
        for pair in &pairs {
            let (places, sides) = ([pair.0, pair.1], values(pair));
            for k in 0..2 {
                if let Some(rounded) = verdict::rounded_like(sides[k], sides[1 - k]) {
                    scored[k].replace(places[k], &rounded);
                }
            }
        }
        let sides =
            pairs.iter().map(|&(ours, theirs)| [scored[0].variable(ours), scored[1].variable(theirs)]);
        let pooled = Pooled::new(judged, &Vec::from_iter(sides));
        Ok(Pairing {
            record: ReferenceDraws {
                source: self.source.describe(),
                chains: reference.chains(),
                draws: reference.draws(),
                digest: driver::digest(reference),
            },
            reference: reference.clone(),
            scored,
            pooled: Experiment::with_posterior(pooled, &self.config)?,
            places: <(Vec<_>, Vec<_>)>::from_iter(pairs).into(),
            untested,
        })
    }
}

impl Pairing {
    /// The verdict, the reference's record, and its summary of each compared variable by its place in `draws`.
    pub fn judge(&self, draws: &Draws) -> (Verdict, ReferenceDraws, Vec<(usize, Summary)>) {
        let (sides, pooled) = ([draws, &self.reference], &self.pooled);
        let all = diagnostics::summarize(&self.reference, &Options::default());
        let summaries = Vec::from_iter(self.places[1].iter().map(|&i| all[i].clone()));
        let recorded = [0, 1].map(|k| pooled.replay(&self.scored[k], &self.places[k]));
        let expectation = pooled.expectation(Claim::None, None);
        let weights = sides.map(Weights::of);
        let cases = [0, 1].map(|k| Case {
            weights: weights[k].as_ref().map(|weights| weights.pareto_k.unwrap_or(0.0)),
            ..pooled.case(&recorded[k], &expectation)
        });
        let verdict = verdict::compare(cases, self.flaw(&summaries)).into_verdict(self.untested.clone());
        (verdict, self.record.clone(), self.places[0].iter().copied().zip(summaries).collect())
    }

    fn flaw(&self, summaries: &[Summary]) -> Option<Flaw> {
        let warnings = diagnostics::warnings(summaries, self.record.chains, self.record.draws);
        let of_rhat = warnings.into_iter().find_map(|warning| match warning {
            Warning::HighRhat(variables) | Warning::InfiniteRhat(variables) => {
                Some(Flaw { text: format!("its R-hat is high for {variables}"), is_grave: true })
            }
            _ => None,
        });
        let diverged = self.record.source.divergences(&[]);
        of_rhat.or_else(|| {
            (diverged > 0).then(|| Flaw {
                text: format!("{} of its draws diverged", count(diverged as f64)),
                is_grave: false,
            })
        })
    }
}
