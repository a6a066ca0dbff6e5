//! Telling a file's format from its content, and handing it to the right reader.

use std::collections::HashSet;
use std::path::PathBuf;

use super::assemble::Assembly;
use super::input::Input;
use super::loaded::Loaded;
use super::options::ReadOptions;
use super::part::Part;
use super::table::Table;
use super::{cmdstan, coda, frame};
use crate::draws::indexed_names;
use crate::error::{Error, Result};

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
pub fn read_draws(paths: &[PathBuf], options: &ReadOptions) -> Result<Loaded> {
    // A chain that is counted twice agrees with itself, which would flatter R-hat and ESS.
    let mut seen = HashSet::new();
    if let Some(path) = paths.iter().find(|path| path.canonicalize().is_ok_and(|path| !seen.insert(path))) {
        return Err(Error::file(path, "is named twice"));
    }
    let mut inputs = paths.iter().map(|path| Input::open(path)).collect::<Result<Vec<_>>>()?;
    let mut buffer = Vec::new();
    let index = inputs.iter().position(coda::is_index).map(|at| {
        let input = inputs.remove(at);
        if inputs.is_empty() {
            return Err(Error::file(input.path, "is a CODA index; name its chain files too"));
        }
        coda::Index::read(&Table::parse(input.path, input.read(&mut buffer)?)?)
    });
    let (index, mut assembly) = (index.transpose()?, Assembly::default());
    for (done, input) in inputs.iter().enumerate() {
        let mut add = |part: Part| assembly.add(input.path, part, inputs.len() - done, options);
        match input.binary()? {
            #[cfg(feature = "formats")]
            Some(format) => super::binary::read(format, input, add)?,
            _ => {
                let mut table = Table::parse(input.path, input.read(&mut buffer)?)?;
                add(match &index {
                    Some(index) => index.part(&table)?,
                    None if cmdstan::is_stan(&table) => cmdstan::part(&mut table, options.trim)?,
                    None => plain_part(&table)?,
                })?;
            }
        }
    }
    drop(buffer);
    assembly.finish(options)
}

fn plain_part<'a>(table: &'a Table) -> Result<Part<'a>> {
    coda::refuse_lone_chain(table)?;
    let mut part = frame::part(table, "table")?;
    if !table.has_header() {
        (part.names, part.named) = (indexed_names("x", part.names.len()), false);
    }
    Ok(part)
}
