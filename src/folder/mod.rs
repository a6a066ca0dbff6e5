//! Result folders: which may be written to, and what a run puts in one.

pub(crate) mod earlier;
mod lock;
mod scratch;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

pub(crate) use earlier::config_folder;
pub use lock::Lock;
pub(crate) use scratch::Scratch;

use crate::error::{Error, Remedy, Result};
use crate::experiment::Experiment;
use crate::export;
use crate::record::{self, FIGURES, PAGE, RECORD, Record, SUMMARY, sha256};
use crate::system::atomic;

/// A folder for a result. Only our own files in it are ever touched, and never an input.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    force: bool,
    inputs: Vec<PathBuf>,
    /// Writers with the same job write the same result, and so may share the folder.
    job: String,
}

impl Folder {
    /// With `force`, the folder may hold something else already. `inputs` are never replaced.
    pub fn new(path: impl Into<PathBuf>, force: bool, inputs: Vec<PathBuf>) -> Self {
        Self { path: path.into(), force, inputs, job: lock::random().to_string() }
    }

    /// Lets other processes write here at the same time if they run the same experiment. It is for a sampler
    /// that is known to give them the same draws.
    pub fn shared_by(self, experiment: &Experiment) -> Self {
        self.for_job(experiment.identity())
    }

    pub(crate) fn for_job(self, job: String) -> Self {
        Self { job, ..self }
    }

    /// Makes the folder, and keeps out all writers but this value and its clones. Saving does so too, so this
    /// is for refusing a rival before the work, or for writing more after it.
    ///
    /// # Errors
    /// If another job is writing to the folder, or it cannot be written to.
    pub fn lock(&self) -> Result<Lock> {
        let taken = fs::create_dir_all(&self.path).and_then(|()| Lock::take(&self.path, &self.job));
        let busy = "another gibbsbench is writing to this folder; wait for it, or choose another";
        taken.map_err(|error| self.unwritable(&error))?.ok_or_else(|| Error::file(&self.path, busy))
    }

    fn unwritable(&self, error: &std::io::Error) -> Error {
        Error::file(&self.path, format!("cannot write to this folder: {error}"))
    }

    /// Where a result goes unless another folder is chosen: `results/<name>-<hash of its config, data and draws>`.
    pub fn default_path(record: &Record) -> PathBuf {
        let identity =
            serde_json::json!([record.config, record.provenance.data, record.digest, record.source]);
        Path::new("results").join(format!("{}-{}", record.name, &sha256(identity.to_string())[..8]))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Checks that the folder is new or empty, or that `is_ours` accepts the record in it.
    pub(crate) fn check(&self, is_ours: impl FnOnce(&Value) -> bool) -> Result<()> {
        let mut entries = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            listed => listed
                .map_err(|error| Error::file(&self.path, format!("cannot be the result folder: {error}")))?,
        };
        let is_spare = |entry: fs::DirEntry| atomic::is_temporary(&entry.file_name().to_string_lossy());
        if self.force || entries.all(|entry| entry.is_ok_and(is_spare)) {
            return Ok(());
        }
        let path = self.path.join(RECORD);
        let found: Option<Value> = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let held = match found.filter(|found| !found["format"].is_null()) {
            Some(_) if is_ours(&record::load(&path)?) => return Ok(()),
            Some(_) => "a different result",
            None => "other files",
        };
        let advice = format!("choose another with {}, or pass {}", Remedy::Folder, Remedy::Force);
        Err(Error::file(&self.path, format!("this folder holds {held}; {advice}")))
    }

    /// Makes the folder, and checks that files can be written in it.
    ///
    /// # Errors
    /// If they cannot.
    pub fn create(&self) -> Result<()> {
        let created = fs::create_dir_all(&self.path).and_then(|()| tempfile::tempfile_in(&self.path));
        created.map(drop).map_err(|error| self.unwritable(&error))
    }

    /// Checks, before a long run, what can be known then of whether its result may go here, and locks it.
    ///
    /// # Errors
    /// If the folder holds something else, or cannot be written to.
    pub fn check_before(&self, experiment: &Experiment) -> Result<Lock> {
        let lock = self.lock()?;
        self.check(|held| held["config"] == serde_json::json!(experiment.stored_settings()))?;
        experiment.stored_files().iter().try_for_each(|(name, bytes)| self.check_copy(name, bytes))?;
        Ok(lock)
    }

    /// The same as [`Folder::check_before`], for the result of a [`Check`](crate::Check).
    ///
    /// # Errors
    /// As there.
    pub fn check_before_check(&self) -> Result<Lock> {
        let lock = self.lock()?;
        self.check(|held| held["kind"] == serde_json::json!(record::Kind::Check)).map(|()| lock)
    }

    /// Writes a record, its summary and, if it has an experiment, the config and the data. The tables,
    /// report and config of a result that it replaces are removed.
    ///
    /// # Errors
    /// If the folder holds something else or is in use, its config or data has been edited, or a file cannot
    /// be written.
    pub fn save(&self, record: &Record, experiment: Option<&Experiment>) -> Result<()> {
        let _lock = self.lock()?;
        let (kind, config) = (serde_json::json!(record.kind), serde_json::json!(record.config));
        self.check(|held| {
            held["kind"] == kind && held["digest"] == *record.digest && held["config"] == config
        })?;
        let mut files = vec![(SUMMARY.to_owned(), export::summary_csv(record).into_bytes().into())];
        files.extend(experiment.into_iter().flat_map(Experiment::stored_files));
        self.is_input(SUMMARY, &files[0].1)?;
        files[1..].iter().try_for_each(|(name, bytes)| self.check_copy(name, bytes))?;
        self.begin(record, &Vec::from_iter(files.iter().map(|(name, _)| name.as_str())))?;
        files.iter().try_for_each(|(name, bytes)| self.write(name, bytes))
    }

    /// Checks that writing a config or a data file would lose neither an input nor the user's edits.
    pub(crate) fn check_copy(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.is_input(name, bytes)?;
        self.check_unedited(name, &sha256(bytes))
    }

    /// Checks that contents with this hash would not replace the user's edits, unless the folder is forced.
    pub(crate) fn check_unedited(&self, name: &str, hash: &str) -> Result<()> {
        if self.force || !earlier::is_edited(&self.path, name, hash) {
            return Ok(());
        }
        let advice =
            format!("move it, choose another folder with {}, or pass {}", Remedy::Folder, Remedy::Force);
        let cause = format!("has been edited, and would be overwritten; {advice}");
        Err(Error::file(&self.path.join(name), cause))
    }

    /// Whether the folder is forced, and the user's edits to this file are to be replaced by `bytes`.
    pub(crate) fn overrules(&self, name: &str, bytes: &[u8]) -> bool {
        self.force && earlier::is_edited(&self.path, name, &sha256(bytes))
    }

    /// Makes the folder a result's: writes the record, and removes an earlier result's files but those that
    /// are `coming`. The record goes first, so that an interrupted folder is still known as this result's,
    /// and nothing is lost if it cannot be written.
    pub(crate) fn begin(&self, record: &impl Serialize, coming: &[&str]) -> Result<()> {
        self.file(RECORD)?;
        self.create()?;
        let mut stale = earlier::tables_and_configs(&self.path);
        stale.retain(|path| coming.iter().all(|name| *path != self.path.join(name)));
        self.write(RECORD, record::to_json(record))?;
        self.discard_report()?;
        stale.iter().try_for_each(|path| self.remove(path))
    }

    /// Removes a report that we wrote, and the data of its figures.
    pub(crate) fn discard_report(&self) -> Result<()> {
        let paths = [PAGE, FIGURES].map(|name| self.path.join(name));
        paths.iter().filter(|path| earlier::is_generated(path)).try_for_each(|path| self.remove(path))
    }

    /// Removes a table that the folder's record describes. Another file of that name is the user's.
    pub(crate) fn discard_table(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        let is_ours = path.exists() && earlier::tables_and_configs(&self.path).contains(&path);
        if is_ours { self.remove(&path) } else { Ok(()) }
    }

    /// Removes a file unless it is an input, and an inner folder that this leaves empty.
    fn remove(&self, path: &Path) -> Result<()> {
        if refuse_input(path, &self.inputs).is_err() {
            return Ok(());
        }
        if let Some(error) = fs::remove_file(path).err().filter(|error| error.kind() != ErrorKind::NotFound) {
            let cause = format!("is of an earlier result, and cannot be removed: {error}");
            return Err(Error::file(path, cause));
        }
        let _ = path.parent().filter(|parent| *parent != self.path).map(fs::remove_dir);
        Ok(())
    }

    /// Writes one file atomically, unless that would change an input.
    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        if self.is_input(name, bytes.as_ref())? {
            Ok(())
        } else {
            atomic::write_file(&self.path.join(name), bytes)
        }
    }

    /// A folder inside this one, made if need be. A link is refused, since it could lead anywhere.
    pub(crate) fn inner(&self, name: &str) -> Result<Self> {
        let inner = Self { path: self.path.join(name), ..self.clone() };
        if inner.path.is_symlink() {
            let cause = "is a link, and nothing is written outside the result folder";
            return Err(Error::file(&inner.path, cause));
        }
        inner.create().map(|()| inner)
    }

    /// The path of a file that may be replaced or deleted; an error if it is an input.
    pub(crate) fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        refuse_input(&path, &self.inputs).map(|()| path)
    }

    /// Whether the file is an input that holds these bytes already; an error if it is one that does not.
    pub(crate) fn is_input(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let is_same = || fs::read(self.path.join(name)).is_ok_and(|held| held == bytes);
        self.file(name).map(|_| false).or_else(|error| if is_same() { Ok(true) } else { Err(error) })
    }
}

/// Checks that writing `path` would not replace one of `inputs`.
///
/// # Errors
/// If it would.
pub fn refuse_input(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Ok(target) = path.canonicalize() else { return Ok(()) };
    let is_input = inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == target));
    let cause = "is an input of this command, and would be overwritten; write somewhere else";
    if is_input { Err(Error::file(path, cause)) } else { Ok(()) }
}
