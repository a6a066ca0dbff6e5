//! Telling a file's format from its content, and handing it to the right reader.

use std::collections::HashSet;
use std::path::PathBuf;

use super::assemble::Assembly;
use super::fault::{Result, in_file};
use super::input::Input;
use super::loaded::Loaded;
use super::options::ReadOptions;
use super::part::{FileDraws, listed};
use super::statistics::separate;
use super::table::TextTable;
use super::{cmdstan, coda, layout};
use crate::draws::indexed_names;
use crate::error::Error;

/// Reads the draws in some files, each holding one or more chains of the same variables.
///
/// ```no_run
/// use gibbsbench::formats::{ReadOptions, read_draws};
///
/// let options = ReadOptions { burn_in: 100, ..ReadOptions::default() };
/// let loaded = read_draws(&["chain1.csv".into(), "chain2.csv".into()], &options)?;
/// assert_eq!(loaded.draws.chains(), 2);
/// # Ok::<(), gibbsbench::Error>(())
/// ```
///
/// # Errors
/// If a file cannot be read, is damaged or does not fit the others, or the options leave no draws.
pub fn read_draws(paths: &[PathBuf], options: &ReadOptions) -> Result<Loaded, Error> {
    // A chain that is counted twice agrees with itself, which would flatter R-hat and ESS.
    let mut seen = HashSet::new();
    if let Some(path) = paths.iter().find(|path| path.canonicalize().is_ok_and(|path| !seen.insert(path))) {
        return Err(Error::file(path, "is named twice"));
    }
    let mut buffer = Vec::new();
    let (inputs, index, aside) = coda::open(paths, &mut buffer)?;
    let mut assembly = Assembly::default();
    for (done, input) in inputs.iter().enumerate() {
        let add = |part: FileDraws| assembly.add(input.path, part, inputs.len() - done, options);
        read_file(input, &mut buffer, index.as_ref(), options, add).map_err(in_file(input.path))?;
    }
    drop(buffer);
    let mut loaded = assembly.finish(options)?;
    if !aside.is_empty() {
        loaded.notes.push(format!("Left out files of JAGS that hold no chain: {}.", listed(&aside)));
    }
    Ok(loaded)
}

/// Hands the variables of one file to `add`.
fn read_file(
    input: &Input,
    buffer: &mut Vec<u8>,
    index: Option<&coda::Index>,
    options: &ReadOptions,
    add: impl FnOnce(FileDraws) -> Result<()>,
) -> Result<()> {
    let mut table = match input.binary()? {
        #[cfg(feature = "formats")]
        Some(format) => {
            return super::binary::read(format, input, options, |part| add(separate(part, options)?));
        }
        _ => TextTable::parse(input.read(buffer)?)?,
    };
    let part = match index {
        Some(index) => options.name_no_keys().and_then(|()| index.part(&table))?,
        None if cmdstan::is_stan(&table) => {
            options.name_no_keys()?;
            cmdstan::part(&mut table, options.trim)?
        }
        None => {
            coda::refuse_lone_chain(&table)?;
            FileDraws { named: table.has_header, ..layout::part(&table, "table", options)? }
        }
    };
    let mut part = separate(part, options)?;
    // `V1`, `V2` and so on have served to choose columns by.
    if !part.named {
        part.names = indexed_names("x", part.names.len());
    }
    add(part)
}
