//! Finished work on disk.
//!
//! Each process appends to a file of its own, so that shards need no lock. A file is a row of batches: a
//! header, the entries of some consecutive replicates of one cell, and a checksum. A batch that was cut
//! short or damaged is passed over, and its replicates are run again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::cell::{Cell, Id};
use super::replicate::Replicate;
use crate::error::{Error, Result};

/// The name of the journal's folder in a result folder.
pub(super) const WORK: &str = "work";

/// Its number is that of the layout of batches. Entries may change, since an id depends on the build.
const SUFFIX: &str = ".runs1";

/// A cell's id, then the first replicate, the number of entries and the bytes of each.
const HEADER: usize = size_of::<Id>() + 3 * 8;
const CHECKSUM: usize = 16;

/// Some replicates of a cell.
pub(super) type Task<'a> = (&'a Cell, Range<usize>);

/// Where some consecutive replicates are stored.
#[derive(Clone)]
pub(super) struct Batch {
    pub file: usize,
    pub replicates: Range<usize>,
    offset: u64,
}

/// The stored work of a study.
pub(super) struct Journal {
    folder: PathBuf,
    files: Vec<PathBuf>,
    batches: HashMap<Id, Vec<Batch>>,
    /// The last of `files` and its length, once this process has written to it.
    own: Option<(File, u64)>,
}

impl Journal {
    /// Finds the whole batches that hold any of the `wanted` replicates of these cells.
    pub fn open(folder: &Path, wanted: &[Task]) -> Result<Self> {
        let listed =
            fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = unless_gone(listed, folder, "read")?;
        files.retain(|path| path.to_string_lossy().ends_with(SUFFIX) && path.is_file());
        files.sort();
        let wanted =
            wanted.iter().map(|(cell, range)| (cell.id, (Replicate::size(cell), range.clone()))).collect();
        let mut journal = Self { folder: folder.into(), files, batches: HashMap::new(), own: None };
        for file in 0..journal.files.len() {
            unless_gone(journal.scan(file, &wanted), &journal.files[file], "read")?;
        }
        Ok(journal)
    }

    /// `wanted` has the size of an entry and the replicates of each cell.
    fn scan(&mut self, file: usize, wanted: &HashMap<Id, (usize, Range<usize>)>) -> io::Result<()> {
        let mut reader = BufReader::new(File::open(&self.files[file])?);
        let (length, mut start) = (reader.get_ref().metadata()?.len(), 0);
        while start + (HEADER + CHECKSUM) as u64 <= length {
            crate::system::cancel::checkpoint();
            let (mut id, mut numbers, mut checksum) = (Id::default(), [[0; 8]; 3], [0; CHECKSUM]);
            reader.read_exact(&mut id)?;
            reader.read_exact(numbers.as_flattened_mut())?;
            let ([first, count, size], offset) = (numbers.map(u64::from_le_bytes), start + HEADER as u64);
            let bytes = count.saturating_mul(size);
            start = bytes.saturating_add(offset + CHECKSUM as u64);
            if start > length {
                break;
            }
            let replicates = first as usize..first.saturating_add(count) as usize;
            let overlaps =
                |range: &Range<usize>| replicates.start < range.end && range.start < replicates.end;
            if !wanted.get(&id).is_some_and(|(expected, range)| *expected as u64 == size && overlaps(range)) {
                reader.seek_relative((start - offset) as i64)?;
                continue;
            }
            let mut hash = Sha256::new().chain_update(id).chain_update(numbers.as_flattened());
            io::copy(&mut reader.by_ref().take(bytes), &mut hash)?;
            reader.read_exact(&mut checksum)?;
            if hash.finalize()[..CHECKSUM] == checksum {
                self.batches.entry(id).or_default().push(Batch { file, replicates, offset });
            }
        }
        Ok(())
    }

    /// The stored part of `range`, in order, with each replicate once.
    pub fn stored(&self, cell: &Cell, range: Range<usize>) -> Vec<Batch> {
        let (mut batches, mut next) = (self.batches.get(&cell.id).cloned().unwrap_or_default(), range.start);
        batches.sort_by_key(|batch| batch.replicates.start);
        batches.retain_mut(|batch| {
            let kept = batch.replicates.start.max(next)..batch.replicates.end.min(range.end);
            batch.offset += ((kept.start - batch.replicates.start) * Replicate::size(cell)) as u64;
            batch.replicates = kept;
            next = if batch.replicates.is_empty() { next } else { batch.replicates.end };
            !batch.replicates.is_empty()
        });
        batches
    }

    /// The parts of the tasks that are not stored.
    pub fn missing<'a>(&self, tasks: &[Task<'a>]) -> Vec<Task<'a>> {
        let mut gaps = Vec::new();
        for (cell, range) in tasks {
            let stored = self.stored(cell, range.clone());
            let starts = [range.start].into_iter().chain(stored.iter().map(|batch| batch.replicates.end));
            let ends = stored.iter().map(|batch| batch.replicates.start).chain([range.end]);
            gaps.extend(
                starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| (*cell, start..end)),
            );
        }
        gaps
    }

    /// The entries of a batch.
    pub fn read(&self, cell: &Cell, batch: &Batch) -> Result<Vec<Replicate>> {
        let (path, size) = (&self.files[batch.file], Replicate::size(cell));
        let mut bytes = vec![0; batch.replicates.len() * size];
        let read = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(batch.offset))?;
            file.read_exact(&mut bytes)
        });
        read.map_err(|error| Error::file(path, format!("cannot read: {error}")))?;
        Ok(bytes.chunks_exact(size).map(|bytes| Replicate::read(bytes, cell)).collect())
    }

    /// The first entry of a batch.
    pub fn first(&self, cell: &Cell, batch: &Batch) -> Result<Replicate> {
        let start = batch.replicates.start;
        Ok(self.read(cell, &Batch { replicates: start..start + 1, ..*batch })?.remove(0))
    }

    /// Whether a batch's file has been set aside since it was read.
    pub fn has_lost(&self, batch: &Batch) -> bool {
        self.files[batch.file].try_exists().is_ok_and(|exists| !exists)
    }

    /// Stores the entries of consecutive replicates. Once it returns, they outlive this process.
    pub fn append(&mut self, cell: &Cell, first: usize, entries: &[u8]) -> Result<()> {
        let (size, count) = (Replicate::size(cell), entries.len() / Replicate::size(cell));
        let numbers = [first, count, size].map(|number| (number as u64).to_le_bytes());
        let mut bytes = [&cell.id, numbers.as_flattened(), entries].concat();
        bytes.extend_from_slice(&Sha256::digest(&bytes)[..CHECKSUM]);
        let start = self.write(&bytes).map_err(|error| {
            let advice = "the work so far is kept, and running the study again resumes it";
            Error::file(&self.folder, format!("cannot write: {error}; {advice}"))
        })?;
        let (file, offset) = (self.files.len() - 1, start + HEADER as u64);
        let batch = Batch { file, replicates: first..first + count, offset };
        self.batches.entry(cell.id).or_default().push(batch);
        Ok(())
    }

    /// Returns where the bytes start. After a failure, the next write begins a new file.
    fn write(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let (mut file, length) = match self.own.take() {
            Some(own) => own,
            None => {
                let mut builder = tempfile::Builder::new();
                let made = builder.prefix("").rand_bytes(12).suffix(SUFFIX);
                let (file, path) = made.make_in(&self.folder, |name| File::create_new(name))?.keep()?;
                self.files.push(path);
                (file, 0)
            }
        };
        file.write_all(bytes)?;
        self.own = Some((file, length + bytes.len() as u64));
        Ok(length)
    }

    /// Renames every file in which batches were found, so that it is never used again.
    pub fn set_aside(&mut self) -> Result<()> {
        let files: std::collections::BTreeSet<_> =
            self.batches.drain().flat_map(|(_, batches)| batches).map(|batch| batch.file).collect();
        for path in files.into_iter().map(|file| &self.files[file]) {
            unless_gone(fs::rename(path, path.with_extension("stale")), path, "rename")?;
        }
        Ok(())
    }
}

/// What is not there counts as empty: there may be no work yet, or another shard may have just set it aside.
fn unless_gone<T: Default>(outcome: io::Result<T>, path: &Path, verb: &str) -> Result<T> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        other => other.map_err(|error| Error::file(path, format!("cannot {verb}: {error}"))),
    }
}
