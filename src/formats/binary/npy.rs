//! NumPy's `.npy`: one array of chains x draws x variables.

use std::io::Write;
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, half::f16};

use super::array::{self, Axis, Layout};
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::formats::input::Input;
use crate::formats::part::{Fill, Part};
use crate::formats::tiles::{fill_by_rows, write_rows};
use crate::{atomic, memory};

/// Turns stored values, big-endian or not, into `f64`.
type Convert = fn(&[u8], bool, &mut [f64]);

fn converter(kind: TypeChar, size: u64) -> Option<Convert> {
    macro_rules! convert {
        ($type:ty, $widen:expr) => {
            |bytes, big, out| {
                for (out, &bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                    *out = $widen(if big {
                        <$type>::from_be_bytes(bytes)
                    } else {
                        <$type>::from_le_bytes(bytes)
                    });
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

const NOT_NUMBERS: &str = "save a plain array of floats, integers or booleans, as chains x draws x variables";

/// The header, and the offset at which the values start.
fn header(input: &Input) -> Result<(NpyHeader, usize), String> {
    let (start, length) = match input.head[..] {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, _, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => (12, 0),
    };
    let end = (length as usize).saturating_add(start);
    if end as u64 > input.length {
        return Err("is shorter than its header says".into());
    }
    // The parser's time doubles with each level of brackets. A plain array's header has two.
    let brackets = |text: &&[u8]| text[start..].iter().filter(|byte| b"([{".contains(byte)).count() <= 4;
    let text = input.head.get(..end).filter(brackets).ok_or(format!("holds records; {NOT_NUMBERS}"))?;
    let numbers =
        text[start..].split(|byte| !byte.is_ascii_digit()).filter_map(|n| fast_float2::parse(n).ok());
    if numbers.map(|number: f64| number.max(1.0)).product::<f64>() > 1e18 {
        return Err("is shorter than its header says: the shape is too large for any file".into());
    }
    NpyHeader::from_reader(text).map(|header| (header, end)).map_err(|_| "has a damaged header".into())
}

pub(super) fn part<'a>(input: &'a Input) -> Result<Part<'a>> {
    let fail = |cause: String| Error::file(input.path, cause);
    let (header, start) = header(input).map_err(fail)?;
    let not_numbers = || fail(format!("has dtype {}; {NOT_NUMBERS}", header.dtype().descr()));
    let DType::Plain(dtype) = header.dtype() else { return Err(not_numbers()) };
    let convert = converter(dtype.type_char(), dtype.size_field()).ok_or_else(not_numbers)?;
    let (size, big) = (dtype.size_field() as usize, dtype.endianness() == Endianness::Big);
    let (held, needed) = (input.length - start as u64, header.len() * size as u64);
    if held != needed {
        let how = if held < needed { "shorter" } else { "longer" };
        let shape = header.shape();
        return Err(fail(format!(
            "is {how} than its header says: shape {shape:?} needs {needed} bytes, not {held}"
        )));
    }
    let axes = header.shape().iter().zip(header.strides());
    let axes: Vec<_> =
        axes.map(|(&n, &stride)| Axis { length: n as usize, stride: stride as usize }).collect();
    let single = Axis::ABSENT;
    let layout = match axes[..] {
        _ if needed == 0 => return Err(fail("holds no draws".into())),
        [] => return Err(fail(format!("holds one number; {NOT_NUMBERS}"))),
        [draw] => Layout { chain: single, draw, others: vec![single] },
        [Axis { length: a, .. }, Axis { length: b, .. }] if a > b => {
            return Err(fail(format!(
                "could be {a} chains of {b} draws, or {a} draws of {b} variables; save it as chains x draws x \
                 variables, with a[:, :, None] or a[None]"
            )));
        }
        [chain, draw] => Layout { chain, draw, others: vec![single] },
        [chain, draw, ..] => Layout { chain, draw, others: axes[2..].to_vec() },
    };
    let (chains, draws, shape) = (layout.chain.length, layout.draw.length, layout.shape());
    let width: usize = shape.iter().product();
    let by_rows = header.order() == Order::C;
    let copied = if by_rows { 0 } else { draws };
    memory::check(array::cost(chains as f64, copied as f64, width as f64)).map_err(fail)?;
    let is_native = dtype.type_char() == TypeChar::Float && size == 8 && big == cfg!(target_endian = "big");
    let read = move |first: usize, out: &mut [f64]| {
        let offset = (start + first * size) as u64;
        if is_native {
            return input.read_at(offset, bytemuck::cast_slice_mut(out));
        }
        let mut bytes = vec![0; out.len() * size];
        input.read_at(offset, &mut bytes).map(|()| convert(&bytes, big, out))
    };
    let fill: Fill = Box::new(move |chosen, out| {
        if by_rows {
            return fill_by_rows(out, chosen, width, |row, tile| read(row * width, tile));
        }
        let mut values = vec![0.0; chains * draws * width];
        fill_by_rows(vec![&mut values], &[0], 1, read)?;
        layout.gather(&values, chosen, out)
    });
    let mut part = Part::new("NumPy", array::element_names("x", &shape), chains, draws, fill);
    part.named = false;
    if chains > draws {
        part.notes.push(format!(
            "Read {chains} chains of {draws} draws: the first axis of a .npy file is the chain."
        ));
    }
    Ok(part)
}

pub(super) fn write(path: &Path, draws: &Draws) -> Result<()> {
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
