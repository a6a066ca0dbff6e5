//! NumPy's `.npy`: the bytes of one array.

use std::io::Write;
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, half::f16};

use super::array::{self, ArrayAxis, Axes};
use crate::draws::Draws;
use crate::error::Error;
use crate::formats::fault::Result;
use crate::formats::input::Input;
use crate::formats::part::Fill;
use crate::formats::tiles::{fill_by_rows, write_rows};
use crate::system::{atomic, memory};

/// Turns stored values, big-endian or not, into `f64`.
type Convert = fn(&[u8], bool, &mut [f64]);

fn converter(kind: TypeChar, size: u64) -> Option<Convert> {
    macro_rules! convert {
        ($type:ty, $widen:expr) => {
            |bytes, big, out| {
                for (out, &bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                    let value =
                        if big { <$type>::from_be_bytes(bytes) } else { <$type>::from_le_bytes(bytes) };
                    *out = $widen(value);
                }
            }
        };
    }
    Some(match (kind, size) {
        (TypeChar::Float, 8) => convert!(f64, f64::from),
        (TypeChar::Float, 4) => convert!(f32, f64::from),
        (TypeChar::Float, 2) => convert!(f16, f64::from),
        (TypeChar::Int, 8) => convert!(i64, |value| value as f64),
        (TypeChar::Int, 4) => convert!(i32, f64::from),
        (TypeChar::Int, 2) => convert!(i16, f64::from),
        (TypeChar::Int, 1) => convert!(i8, f64::from),
        (TypeChar::Uint, 8) => convert!(u64, |value| value as f64),
        (TypeChar::Uint, 4) => convert!(u32, f64::from),
        (TypeChar::Uint, 2) => convert!(u16, f64::from),
        (TypeChar::Uint | TypeChar::Bool, 1) => convert!(u8, f64::from),
        _ => return None,
    })
}

fn not_plain(what: &str) -> Unfit {
    Unfit::Other(format!(
        "{what}; save a plain array of floats, integers or booleans, as chains x draws x variables"
    ))
}

/// The header, and the offset at which the values start.
fn header(input: &Input) -> Result<(NpyHeader, usize), Unfit> {
    let (start, length) = match input.head[..] {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, _, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => (12, 0),
    };
    let short = |why| Err(Unfit::Damaged(format!("is shorter than its header says{why}")));
    let end = (length as usize).saturating_add(start);
    if end as u64 > input.length {
        return short("");
    }
    // The parser's time doubles with each level of brackets. A plain array's header has two.
    let brackets = |text: &&[u8]| text[start..].iter().filter(|byte| b"([{".contains(byte)).count() <= 4;
    let text = input.head.get(..end).filter(brackets).ok_or_else(|| not_plain("holds records"))?;
    let numbers =
        text[start..].split(|byte| !byte.is_ascii_digit()).filter_map(|n| fast_float2::parse(n).ok());
    if numbers.map(|number: f64| number.max(1.0)).product::<f64>() > 1e18 {
        return short(": the shape is too large for any file");
    }
    Ok((NpyHeader::from_reader(text).map_err(|_| Unfit::Damaged("has a damaged header".into()))?, end))
}

/// An array of numbers whose header has been checked.
pub(super) struct Array<'a> {
    input: &'a Input<'a>,
    pub axes: Vec<ArrayAxis>,
    start: usize,
    /// The bytes of one value.
    size: usize,
    convert: Convert,
    is_big_endian: bool,
    is_native: bool,
    is_by_rows: bool,
}

/// Why a file is not an array of draws.
pub(super) enum Unfit {
    Damaged(String),
    /// It is whole, but holds something else.
    Other(String),
}

impl<'a> Array<'a> {
    pub fn open(input: &'a Input<'a>) -> Result<Self, Unfit> {
        let (header, start) = header(input)?;
        let not_numbers = || not_plain(&format!("has dtype {}", header.dtype().descr()));
        let DType::Plain(dtype) = header.dtype() else { return Err(not_numbers()) };
        let convert = converter(dtype.type_char(), dtype.size_field()).ok_or_else(not_numbers)?;
        let (size, is_big_endian) = (dtype.size_field() as usize, dtype.endianness() == Endianness::Big);
        let (held, needed) = (input.length - start as u64, header.len() * size as u64);
        if held != needed {
            let (how, shape) = (if held < needed { "shorter" } else { "longer" }, header.shape());
            return Err(Unfit::Damaged(format!(
                "is {how} than its header says: shape {shape:?} needs {needed} bytes, not {held}"
            )));
        }
        let axes = header.shape().iter().zip(header.strides());
        let axes = Vec::from_iter(
            axes.map(|(&n, &stride)| ArrayAxis { length: n as usize, stride: stride as usize }),
        );
        if needed == 0 {
            return Err(Unfit::Other("holds no draws".into()));
        }
        if axes.is_empty() {
            return Err(not_plain("holds one number"));
        }
        let is_native =
            dtype.type_char() == TypeChar::Float && size == 8 && is_big_endian == cfg!(target_endian = "big");
        let is_by_rows = header.order() == Order::C;
        Ok(Self { input, axes, start, size, convert, is_big_endian, is_native, is_by_rows })
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    fn read(&self, first: usize, out: &mut [f64]) -> Result<()> {
        let offset = (self.start + first * self.size) as u64;
        if self.is_native {
            return self.input.read_at(offset, bytemuck::cast_slice_mut(out));
        }
        let mut bytes = vec![0; out.len() * self.size];
        self.input.read_at(offset, &mut bytes).map(|()| (self.convert)(&bytes, self.is_big_endian, out))
    }

    /// What reads the elements, given a layout that keeps the axes in their order.
    pub fn fill(self, layout: Axes) -> Result<Fill<'a>> {
        let ((chains, draws), width) = (layout.size(), layout.shape().iter().product::<usize>());
        let copied = if self.is_by_rows { 0 } else { draws };
        memory::check(array::cost(chains as f64, copied as f64, width as f64))?;
        Ok(Box::new(move |chosen, out, _| {
            if self.is_by_rows {
                return fill_by_rows(out, chosen, width, |row, tile| self.read(row * width, tile));
            }
            let mut values = vec![0.0; chains * draws * width];
            fill_by_rows(vec![&mut values], &[0], 1, |first, tile| self.read(first, tile))?;
            layout.gather(&values, chosen, out)
        }))
    }
}

pub(super) fn write(path: &Path, draws: &Draws) -> Result<(), Error> {
    /// The magic string, version 1.0, and the length of text that makes the values start at byte 128.
    const START: &[u8] = b"\x93NUMPY\x01\x00\x76\x00";
    let shape = (draws.chains(), draws.draws(), draws.names().len());
    let order = Endianness::of_machine().to_str();
    let text = format!("{{'descr': '{order}f8', 'fortran_order': False, 'shape': {shape:?}, }}");
    atomic::write_with(path, |out| {
        out.write_all(START)?;
        writeln!(out, "{text:117}")?;
        write_rows(out, draws, |_, tile, bytes| bytes.extend_from_slice(bytemuck::cast_slice(tile)))
    })
}
