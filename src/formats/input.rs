//! Getting at the bytes of a file or pipe.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use rayon::prelude::*;

use super::fault::{Fault, Result, refuse};
use crate::system::memory;

/// Bytes that are enough to tell a file's format.
const HEAD: u64 = 4096;
/// Bytes that one thread reads at a time.
const PIECE: usize = 1 << 20;

/// Bytes as text: UTF-8, or the encoding that a byte-order mark names. Invalid bytes become U+FFFD.
pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The formats that are not text.
#[derive(Clone, Copy)]
pub(super) enum Binary {
    Npy,
    Npz,
    Parquet,
    NetCdf,
}

impl Binary {
    /// Checks that this build can read and write the format.
    pub fn available(self) -> Result<Self> {
        let cause = "NumPy, Parquet and HDF5 files need gibbsbench to be built with the `formats` feature";
        if cfg!(feature = "formats") { Ok(self) } else { Err(cause.into()) }
    }
}

/// A file that is not empty.
pub(super) struct Input<'a> {
    pub path: &'a Path,
    pub length: u64,
    /// The start of a file, or all of a pipe, which cannot be read twice.
    pub head: Vec<u8>,
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        if [".zgroup", "zarr.json"].iter().any(|name| path.join(name).exists()) {
            refuse!("is a zarr store; save it with to_netcdf instead");
        } else if path.is_dir() {
            refuse!("is a folder; name the files of draws in it");
        }
        let open = || -> io::Result<Self> {
            let (file, mut head) = (File::open(path)?, Vec::new());
            let metadata = file.metadata()?;
            file.take(if metadata.is_file() { HEAD } else { u64::MAX }).read_to_end(&mut head)?;
            Ok(Self { path, length: metadata.len().max(head.len() as u64), head })
        };
        match open().map_err(unreadable)? {
            Self { length: 0, .. } => refuse!("is empty"),
            input => Ok(input),
        }
    }

    /// The format that the file's first bytes announce, or `None` for text.
    pub fn binary(&self) -> Result<Option<Binary>> {
        let format = match self.head[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Binary::Npy,
            // A column may be called PAR1, but no name goes on with a control character.
            [b'P', b'A', b'R', b'1', 0..9 | 14..32, ..] => Binary::Parquet,
            [0x89, b'H', b'D', b'F', ..] => Binary::NetCdf,
            [b'C', b'D', b'F', 1..=5, ..] => refuse!("is netCDF 3; save it as netCDF 4, as ArviZ does"),
            [0x1f, 0x8b, ..] => refuse!("is compressed; unpack it, or save an R object as CSV"),
            [b'P', b'K', 3, 4, ..] => Binary::Npz,
            _ => return Ok(None),
        };
        format.available().map(Some)
    }

    /// Fills `out` from `offset` on. Threads can do so at the same time.
    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if let Some(held) = self.head.get(offset as usize..).and_then(|rest| rest.get(..out.len())) {
            out.copy_from_slice(held);
            return Ok(());
        }
        File::open(self.path)
            .and_then(|mut file| file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(out)))
            .map_err(unreadable)
    }

    /// The whole file. Reusing `buffer` for the next file saves mapping fresh pages.
    pub fn read<'b>(&'b self, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]> {
        let length = self.length as usize;
        if buffer.len() < length {
            *buffer = Vec::new();
            memory::check(self.length as f64)?;
            // The files of one run differ a little in length. Pages that are never touched cost nothing.
            *buffer = vec![0; length + length / 16];
        }
        let pieces = buffer[..length].par_chunks_mut(PIECE).enumerate();
        pieces.try_for_each(|(index, piece)| self.read_at((index * PIECE) as u64, piece))?;
        Ok(&buffer[..length])
    }
}

fn unreadable(error: io::Error) -> Fault {
    format!("cannot read: {error}").into()
}
