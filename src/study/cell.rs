//! One cell: its checks, its seeds, and the name under which its work is stored.

use std::path::PathBuf;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::config::{BurnIn, Config};
use crate::driver::Program;
use crate::error::{Error, Result};
use crate::experiment::{DrawSource, Experiment, Run};
use crate::record::{Provenance, Source, sha256};
use crate::sampler::Kind;
use crate::theory;

/// A hash of all that a cell's results depend on.
pub(super) type Id = [u8; 16];

/// Whoever makes the draws.
#[derive(Default)]
pub(super) struct Maker {
    pub program: Option<Program>,
    pub same_sampler: bool,
}

impl Maker {
    pub fn source(&self) -> Source {
        let outside =
            |program: &Program| Source::Program { command: program.words(), same_sampler: self.same_sampler };
        self.program.as_ref().map_or(Source::BuiltIn, outside)
    }

    pub fn run(&self, experiment: &Experiment) -> Result<Run> {
        experiment.run_with(&self.draw_source())
    }

    fn draw_source(&self) -> DrawSource<'static> {
        self.program.clone().map(DrawSource::program).unwrap_or_default().same_sampler(self.same_sampler)
    }

    /// Whether the draws are, or claim to be, of the config's sampler.
    pub fn is_declared(&self) -> bool {
        self.program.is_none() || self.same_sampler
    }
}

/// A data file that a cell reads.
#[derive(Clone, PartialEq)]
pub(super) struct DataFile {
    /// Its path as the config gives it.
    pub written: String,
    pub path: PathBuf,
    pub hash: String,
}

/// What is known of a cell without its model, which is built only while it runs.
pub(super) struct Cell {
    pub index: usize,
    pub id: Id,
    /// Replicate `r`, counted from 1, has this seed plus `r`.
    pub seed: u64,
    pub chains: usize,
    pub draws: usize,
    pub thin: usize,
    pub variables: usize,
    /// The checkpoints below `draws`, and then `draws`.
    pub stages: Vec<usize>,
    /// The bytes that one run takes.
    pub memory: f64,
    pub files: Vec<DataFile>,
}

impl Cell {
    /// Checks all that can be checked of a cell without running it.
    pub fn new(index: usize, config: &Config, checkpoints: &[usize], maker: &Maker) -> Result<Self> {
        let experiment = Experiment::new(config)?;
        let (shape, variables) = (experiment.settings().run.shape(), experiment.names().len());
        let below = checkpoints.iter().copied().filter(|&draws| draws < shape.draws);
        let stages: Vec<_> = below.chain([shape.draws]).collect();
        if stages.len() > 1 && !experiment.stores_draws() {
            let cause =
                "checkpoints need stored draws; set store = true, or put run.draws on the grid instead";
            return Err(config.locate(Error::setting("run.store", cause)));
        }
        let source = &maker.draw_source();
        let checkpoint = stages.iter().nth_back(1).map_or(0.0, |&draws| draws as f64 / shape.draws as f64);
        let more = checkpoint * experiment.memory(source);
        experiment.check_memory(source, more)?;
        if maker.is_declared() && never_forgets(&experiment)? {
            // The run refuses this before it samples.
            experiment.plan(source)?;
        }

        let (mut content, mut files) = (json!(experiment.settings()), Vec::new());
        if !experiment.data_copies().is_empty() {
            // Data counts by its numbers, so that renaming a file or saving it again changes nothing.
            let resolved = experiment.resolved();
            content["model"] = resolved.model_with_data();
            for file in resolved.files.iter() {
                let (path, hash) = (&file.path, sha256(&file.bytes));
                files.extend(file.mentions.iter().map(|(_, written)| DataFile {
                    written: written.clone(),
                    path: path.clone(),
                    hash: hash.clone(),
                }));
            }
        }
        // What cannot change a draw does not change the seed.
        let aside =
            [content["verdict"].take(), content["run"]["lags"].take(), content["run"]["store"].take()];
        let content = sha256(content.to_string());
        let Provenance { version, build, .. } = Provenance::here(Default::default());
        let identity = json!([content, aside, stages, maker.source(), version, build]);
        Ok(Self {
            index,
            id: *Sha256::digest(identity.to_string()).first_chunk().expect("a hash has 32 bytes"),
            // With 48 bits, a seed is exact in R, JavaScript and a spreadsheet.
            seed: u64::from_str_radix(&content[..12], 16).expect("a hash is hexadecimal"),
            chains: shape.chains,
            draws: shape.draws,
            thin: shape.thin,
            variables,
            stages,
            memory: experiment.memory(source) + more,
            files,
        })
    }

    /// The seed of a replicate, counted from 0.
    pub fn seed(&self, replicate: usize) -> u64 {
        self.seed + replicate as u64 + 1
    }

    /// The updates of one run after its burn-in, which stand for its cost.
    pub fn updates(&self) -> f64 {
        self.chains as f64 * self.draws as f64 * self.thin as f64 * self.variables as f64
    }

    /// Builds the model, from the data that was checked.
    pub fn experiment(&self, config: &Config, _: &Maker) -> Result<Experiment> {
        let experiment = Experiment::new(config)?;
        let hashes = experiment.provenance().data;
        match self.files.iter().find(|file| !hashes.values().any(|hash| *hash == file.hash)) {
            Some(file) => Err(file.changed()),
            None => Ok(experiment),
        }
    }
}

impl DataFile {
    pub fn changed(&self) -> Error {
        Error::file(&self.path, "changed while the study was running; run it again")
    }
}

/// Whether the burn-in is automatic, and longer than any that could be run.
fn never_forgets(experiment: &Experiment) -> Result<bool> {
    let (run, sampler) = (&experiment.settings().run, &experiment.settings().sampler);
    Ok(matches!(run.burn_in, BurnIn::Auto(_))
        && sampler.kind != Kind::Independent
        && theory::burn_in_rule(experiment.target(), sampler, &experiment.starts(), run.chains).is_err()
        && experiment.exact(1.0)?.burn_in.is_none())
}
