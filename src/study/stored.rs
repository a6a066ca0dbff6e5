//! A study as a result folder holds it: its record, its config and copies of its data.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::Study;
use super::cell::{Cell, DataCopy};
use super::grid::redirect;
use super::record::{Axis, CellRecord, StudyRecord};
use crate::error::{Error, Result};
use crate::export::csv::columns_csv;
use crate::folder::{Folder, Lock};
use crate::record::{
    self, CELLS, CHECKPOINTS, CONFIG, FORMAT, Kind, Provenance, RECORD, REPLICATES, Source, sha256,
};
use crate::system::atomic;

impl DataCopy {
    /// The parts of its copy's path. The hash keeps apart files of one name, and versions of one file.
    fn copy(&self) -> [String; 3] {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        ["data".into(), self.hash[..12].into(), name.into_owned()]
    }
}

impl Study<'_> {
    /// Each data file, by the path that the config gives.
    pub(super) fn files(&self) -> BTreeMap<&str, &DataCopy> {
        self.cells.iter().flat_map(|cell| &cell.files).map(|file| (file.written.as_str(), file)).collect()
    }

    /// The config, pointed at the copies of its data. The grid keeps its paths, since they label the tables.
    fn stored_config(&self) -> toml::Table {
        let mut copies: BTreeMap<String, String> =
            self.files().into_iter().map(|(written, file)| (written.into(), file.copy().join("/"))).collect();
        for (original, copy) in &self.grid.settings.copies {
            copies.extend(copies.get(copy).cloned().map(|copy| (original.clone(), copy)));
        }
        copies.retain(|original, copy| original != copy);
        let mut table = self.grid.config.table.clone();
        redirect(&mut table, |path| copies.get(path));
        if let Some(study) = table["study"].as_table_mut() {
            study.insert("grid".into(), self.grid.settings.grid.clone().into());
            study.insert("replicates".into(), (self.replicates() as i64).into());
            study.extend((!copies.is_empty()).then(|| ("copies".to_owned(), copies.into())));
        }
        table
    }

    /// The grid is written inline, since a list of tables would otherwise move to the end and reorder the cells.
    pub(super) fn config_text(&self) -> String {
        let mut table = self.stored_config();
        table["study"].as_table_mut().map(|study| study.remove("grid"));
        let line = |(key, list): (&String, &toml::Value)| format!("{} = {list}\n", json!(key));
        let grid: String = self.grid.settings.grid.iter().map(line).collect();
        format!("{}\n[study.grid]\n{grid}", toml::to_string(&table).expect("the config came from TOML"))
    }

    /// A cell before anything is measured.
    pub(super) fn cell_record(&self, cell: &Cell) -> CellRecord {
        CellRecord {
            values: self.grid.values(cell.index),
            seed: cell.seed,
            chains: cell.shape.chains,
            draws: cell.shape.draws,
            digest: String::new(),
            rows: Vec::new(),
            checkpoints: Vec::new(),
        }
    }

    /// The record; with no measured `cells`, that of a study that has not finished.
    pub(super) fn record(&self, cells: Option<Vec<CellRecord>>) -> StudyRecord {
        let hashes = self.files().into_values().map(|file| (file.copy().join("/"), file.hash.clone()));
        StudyRecord {
            format: FORMAT,
            kind: Kind::Study,
            name: self.name().into(),
            source: self.source.describe(),
            complete: cells.is_some(),
            replicates: self.replicates(),
            grid: self.grid.axes(),
            cells: cells.unwrap_or_else(|| self.cells.iter().map(|cell| self.cell_record(cell)).collect()),
            config: json!(self.stored_config()),
            provenance: Provenance::here(hashes.collect()),
        }
    }

    /// Whether the folder's record is of this study, perhaps before an edit: it is of the same kind of
    /// sampler, and has a cell in common, or the same name and the same keys on its grid.
    fn owns(&self, folder: &Folder) -> bool {
        /// All of a record but the measures, which may be a gigabyte.
        #[derive(Deserialize)]
        struct Outline {
            name: String,
            source: Source,
            grid: Vec<Axis>,
            cells: Vec<Seeded>,
        }
        #[derive(Deserialize)]
        struct Seeded {
            seed: u64,
        }
        let Ok(held) = record::load::<Outline>(&folder.path().join(RECORD)) else { return false };
        let seeds: HashSet<u64> = held.cells.iter().map(|cell| cell.seed).collect();
        discriminant(&held.source) == discriminant(&self.source.describe())
            && (self.cells.iter().any(|cell| seeds.contains(&cell.seed))
                || (held.name == self.name()
                    && held.grid.iter().map(|axis| &axis.key).eq(&self.grid.names())))
    }

    /// Checks that the study may write to the folder, and returns whether it has done so before.
    pub(super) fn check(&self, folder: &Folder) -> Result<bool> {
        let is_own = self.owns(folder);
        if !is_own {
            // Another shard may have claimed it meanwhile.
            folder.check(|_| self.owns(folder))?;
        }
        folder.check_copy(CONFIG, self.config_text().as_bytes())?;
        self.check_data(folder)?;
        [RECORD, CELLS, CHECKPOINTS, REPLICATES]
            .into_iter()
            .try_for_each(|name| folder.file(name).map(drop))?;
        Ok(is_own)
    }

    /// Makes the folder this study's. An earlier record of the study stays, beside its tables, until they
    /// are replaced together.
    pub(super) fn claim(&self, folder: &Folder) -> Result<Lock> {
        let (lock, config) = (self.lock(folder)?, self.config_text());
        if !self.check(folder)? {
            folder.begin(&self.record(None), &[])?;
        }
        // This cannot wait for the tables, since the shards and jobs that follow are not forced.
        if folder.overrules(CONFIG, config.as_bytes()) {
            folder.write(CONFIG, config)?;
        }
        self.copy_data(folder).map(|()| lock)
    }

    /// Claims the folder for jobs that a scheduler runs later, and copies the config and the data into
    /// `<scheduler>/<hash of the config and of jobs>/` in it, out of the reach of edits. Returns the config's copy.
    ///
    /// # Errors
    /// If the folder holds something else, or cannot be written to.
    pub fn stage(&self, folder: &Folder, scheduler: &str, jobs: &str) -> Result<(Lock, PathBuf)> {
        let (lock, text, config) = (self.claim(folder)?, self.config_text(), format!("{}.toml", self.name()));
        let staged = folder.inner(scheduler)?.inner(&sha256(format!("{text}{jobs}"))[..8])?;
        self.check_data(&staged)?;
        staged.check_copy(&config, text.as_bytes())?;
        self.copy_data(&staged)?;
        staged.write(&config, text).map(|()| (lock, staged.path().join(config)))
    }

    fn check_data(&self, folder: &Folder) -> Result<()> {
        self.files().values().try_for_each(|file| folder.check_unedited(&file.copy().join("/"), &file.hash))
    }

    fn copy_data(&self, folder: &Folder) -> Result<()> {
        for file in self.files().into_values() {
            let [data, hash, name] = file.copy();
            let folder = folder.inner(&data)?.inner(&hash)?;
            let read = |path: &Path| fs::read(path).ok().filter(|bytes| sha256(bytes) == file.hash);
            if read(&folder.path().join(&name)).is_none() {
                folder.write(&name, read(&file.path).ok_or_else(|| file.changed())?)?;
            }
        }
        Ok(())
    }

    /// Writes the result that [`Study::run`] gave in one folder to another too, but for the work that lets it resume.
    ///
    /// # Errors
    /// If the first cannot be read, or the second holds something else or cannot be written to.
    pub fn copy(&self, record: &StudyRecord, from: &Path, to: &Folder) -> Result<()> {
        let path = from.join(REPLICATES);
        let mut table =
            fs::File::open(&path).map_err(|error| Error::file(&path, format!("cannot read: {error}")))?;
        let _lock = self.claim(to)?;
        to.discard_report()?;
        atomic::write_with(&to.file(REPLICATES)?, |out| std::io::copy(&mut table, out).map(drop))?;
        self.save(record, to)
    }

    /// Writes all that follows from a finished record.
    pub(super) fn save(&self, record: &StudyRecord, folder: &Folder) -> Result<()> {
        folder.write(CELLS, columns_csv(record.columns(false)))?;
        if self.grid.settings.checkpoints.is_empty() {
            folder.discard_table(CHECKPOINTS)?;
        } else {
            folder.write(CHECKPOINTS, columns_csv(record.columns(true)))?;
        }
        folder.write(CONFIG, self.config_text())?;
        folder.write(RECORD, record::to_json(record))
    }
}
