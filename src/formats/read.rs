//! Telling a file's format from its content, and handing it to the right reader.

use std::collections::HashSet;
use std::path::PathBuf;

use super::assemble::Assembly;
use super::input::Input;
use super::loaded::Loaded;
use super::options::ReadOptions;
use super::part::{Part, listed};
use super::table::Table;
use super::{cmdstan, coda, layout, statistics};
use crate::draws::indexed_names;
use crate::error::{Error, Result};

const TABLE: &str = "table";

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
    let mut buffer = Vec::new();
    let (inputs, index, aside) = open(paths, &mut buffer)?;
    let mut assembly = Assembly::default();
    for (done, input) in inputs.iter().enumerate() {
        let mut add = |part: Part| {
            let mut part = statistics::separate(input.path, part, options)?;
            if !part.named && part.format == TABLE {
                part.names = indexed_names("x", part.names.len());
            }
            assembly.add(input.path, part, inputs.len() - done, options)
        };
        match input.binary()? {
            #[cfg(feature = "formats")]
            Some(format) => super::binary::read(format, input, options, add)?,
            _ => {
                let mut table = Table::parse(input.path, input.read(&mut buffer)?)?;
                add(match &index {
                    Some(index) => options.name_no_keys(input.path).and_then(|()| index.part(&table))?,
                    None if cmdstan::is_stan(&table) => {
                        options.name_no_keys(input.path)?;
                        cmdstan::part(&mut table, options.trim)?
                    }
                    None => {
                        coda::refuse_lone_chain(&table)?;
                        Part { named: table.has_header(), ..layout::part(&table, TABLE, options)? }
                    }
                })?;
            }
        }
    }
    drop(buffer);
    let mut loaded = assembly.finish(options)?;
    if !aside.is_empty() {
        loaded.notes.push(format!("Left out files of JAGS that hold no chain: {}.", listed(&aside)));
    }
    Ok(loaded)
}

/// The files that hold draws, the CODA index if there is one, and the files that it makes needless.
fn open<'a>(
    paths: &'a [PathBuf],
    buffer: &mut Vec<u8>,
) -> Result<(Vec<Input<'a>>, Option<coda::Index>, Vec<String>)> {
    let opened = Vec::from_iter(paths.iter().map(|path| (path, Input::open(path))));
    let is_index = |input: &Result<Input>| input.as_ref().is_ok_and(coda::is_index);
    let is_coda = opened.iter().any(|(path, input)| is_index(input) && !coda::is_aside(path));
    let (mut inputs, mut index, mut aside) = (Vec::new(), None::<(&PathBuf, coda::Index)>, Vec::new());
    for (path, input) in opened {
        if is_coda && coda::is_aside(path) {
            aside.push(path.display().to_string());
        } else if is_index(&input) {
            let own = coda::Index::read(&Table::parse(path, input?.read(buffer)?)?)?;
            // Chains that ran apart each have a copy.
            if let Some((first, _)) = index.as_ref().filter(|(_, first)| *first != own) {
                return Err(Error::file(
                    path,
                    format!("is a CODA index that differs from {}", first.display()),
                ));
            }
            index = Some((path, own));
        } else {
            inputs.push(input?);
        }
    }
    match index {
        Some((path, _)) if inputs.is_empty() => {
            Err(Error::file(path, "is a CODA index; name its chain files too"))
        }
        _ => Ok((inputs, index.map(|(_, index)| index), aside)),
    }
}
