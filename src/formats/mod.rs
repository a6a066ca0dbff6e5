//! Draws and data, to and from files.
//!
//! Text (tables, CmdStan CSV and CODA) is always there. NumPy, Parquet and HDF5 files need the `formats`
//! feature.

mod assemble;
#[cfg(feature = "formats")]
mod binary;
mod cells;
mod cmdstan;
mod coda;
mod decimal;
mod dialects;
mod elements;
mod fault;
mod frame;
mod input;
mod layout;
mod loaded;
mod notation;
mod options;
mod part;
mod read;
mod statistics;
mod table;
#[cfg(test)]
mod tests;
mod tiles;
mod words;
mod write;

#[cfg(feature = "formats")]
pub use binary::held::{Array, Cells, Held, NamedArray};
pub(crate) use elements::split_element;
pub(crate) use fault::in_file;
pub(crate) use frame::Frame;
pub(crate) use input::decode;
pub use loaded::{Columns, Loaded};
pub use options::{Choice, ReadOptions};
pub use read::read_draws;
pub(crate) use table::TextTable;
pub use write::{check_extension, write_draws};
