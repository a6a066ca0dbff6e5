//! One cell: its checks, its seeds, and the name under which its work is stored.

use std::path::PathBuf;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::Study;
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::record::{Provenance, sha256};
use crate::system::cancel;
use crate::theory::Shape;

/// A hash of all that a cell's results depend on.
pub(super) type Id = [u8; 16];

pub(super) fn id(identity: &str, code: Option<&str>) -> Id {
    *Sha256::digest(json!([identity, code]).to_string()).first_chunk().expect("a hash has 32 bytes")
}

/// A data file that a cell reads.
pub(super) struct DataCopy {
    /// Its path as the config gives it.
    pub written: String,
    pub path: PathBuf,
    pub hash: String,
}

/// What is known of a cell without its model, which is built only while it runs.
pub(super) struct Cell {
    pub index: usize,
    /// All that the results depend on, but for the user's code.
    pub identity: String,
    pub id: Id,
    /// Replicate `r`, counted from 1, has this seed plus `r`.
    pub seed: u64,
    pub shape: Shape,
    /// That of a typical run. A rule may give each seed its own.
    pub burn_in: usize,
    pub variables: usize,
    /// The checkpoints below `draws`, and then `draws`.
    pub stages: Vec<usize>,
    /// The bytes that one run takes.
    pub memory: f64,
    pub files: Vec<DataCopy>,
}

impl Study<'_> {
    /// Checks all that can be checked of a cell without running it.
    pub(super) fn cell(&self, index: usize) -> Result<Cell> {
        cancel::checkpoint();
        let (config, source) = (self.grid.config(index)?, &self.source);
        let experiment = Experiment::on(self.own_target.clone(), &config)?;
        let experiment = experiment.replicate(experiment.settings().seed);
        let plan = experiment.plan(source)?;
        let below = self.grid.settings.checkpoints.iter().copied().filter(|&draws| draws < plan.shape.draws);
        let stages: Vec<_> = below.chain([plan.shape.draws]).collect();
        let mut memory = 0.0;
        if source.made().is_none() {
            if stages.len() > 1 && !experiment.stores_draws() {
                let cause =
                    "checkpoints need stored draws; set store = true, or put run.draws on the grid instead";
                return Err(config.locate(Error::setting("run.store", cause)));
            }
            let copied =
                stages.iter().nth_back(1).map_or(0.0, |&draws| draws as f64 / plan.shape.draws as f64);
            experiment.check_memory(source, copied * experiment.memory(source))?;
            memory = (1.0 + copied) * experiment.memory(source);
        }

        let (mut content, files) = (json!(experiment.settings()), data_copies(&experiment));
        if !files.is_empty() {
            // Data counts by its numbers, so that renaming a file or saving it again changes nothing.
            content["model"] = experiment.resolved().model_with_data();
        }
        // What cannot change a draw does not change the seed.
        let aside =
            [content["verdict"].take(), content["run"]["lags"].take(), content["run"]["store"].take()];
        let content = sha256(content.to_string());
        let Provenance { version, build, .. } = Provenance::here(Default::default());
        let identity = sha256(json!([content, aside, stages, source.describe(), version, build]).to_string());
        Ok(Cell {
            index,
            id: id(&identity, self.code.as_deref()),
            identity,
            // With 48 bits, a seed is exact in R, JavaScript and a spreadsheet.
            seed: u64::from_str_radix(&content[..12], 16).expect("a hash is hexadecimal"),
            shape: plan.shape,
            burn_in: plan.burn_in,
            variables: source.made().map_or(experiment.names(), |draws| draws.names()).len(),
            stages,
            memory,
            files,
        })
    }

    /// Builds a cell's model, from the data that was checked.
    pub(super) fn experiment(&self, cell: &Cell) -> Result<Experiment> {
        let experiment = Experiment::on(self.own_target.clone(), &self.grid.config(cell.index)?)?;
        match cell.files.iter().zip(data_copies(&experiment)).find(|(then, now)| then.hash != now.hash) {
            Some((file, _)) => Err(file.changed()),
            None => Ok(experiment),
        }
    }
}

impl Cell {
    /// The seed of a replicate, counted from 0.
    pub fn seed(&self, replicate: usize) -> u64 {
        self.seed + replicate as u64 + 1
    }

    /// The updates of one run after its burn-in, which stand for its cost.
    pub fn updates(&self) -> f64 {
        self.shape.chains as f64 * self.shape.draws as f64 * self.shape.thin as f64 * self.variables as f64
    }
}

impl DataCopy {
    pub fn changed(&self) -> Error {
        Error::file(&self.path, "changed while the study was running; run it again")
    }
}

fn data_copies(experiment: &Experiment) -> Vec<DataCopy> {
    let mut copies = Vec::new();
    for file in experiment.resolved().files.iter() {
        let hash = sha256(&file.bytes);
        for (_, written) in &file.mentions {
            copies.push(DataCopy { written: written.clone(), path: file.path.clone(), hash: hash.clone() });
        }
    }
    copies
}
