//! The path as a GIF.

use std::error::Error;
use std::io::Cursor;

use rayon::prelude::*;

use super::figure::Figure;
use super::plot::Drawing;

/// A longer path makes several moves in each frame.
const MAX_FRAMES: usize = 200;

/// In hundredths of a second: the first few frames, the others, and the last.
const DELAYS: [u16; 3] = [40, 8, 300];
const SLOW_FRAMES: usize = 8;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// A figure with a path of so many moves, from its start to the scatter of its points.
pub(super) fn gif(figure: &Figure, moves: usize) -> Fallible<Vec<u8>> {
    let stops: Vec<_> = (0..moves).step_by(moves.div_ceil(MAX_FRAMES).max(1)).chain([moves]).collect();
    let ((width, height), first) = picture(figure, 0)?;
    let mut encoder = gif::Encoder::new(Vec::new(), width.try_into()?, height.try_into()?, &[])?;
    encoder.set_repeat(gif::Repeat::Infinite)?;

    let (mut shown, mut index) = (vec![0; first.len()], 0);
    for stops in stops.chunks(16) {
        let pictures: Fallible<Vec<_>> = stops.par_iter().map(|&stop| picture(figure, stop)).collect();
        for ((_, pixels), &stop) in pictures?.into_iter().zip(stops) {
            let mut frame = difference(&shown, &pixels, width as usize);
            frame.delay = DELAYS[if stop == moves { 2 } else { usize::from(index >= SLOW_FRAMES) }];
            encoder.write_frame(&frame)?;
            (shown, index) = (pixels, index + 1);
        }
    }
    Ok(encoder.into_inner()?)
}

/// The size and the RGBA pixels. The plotting library gives them up only as a PNG.
fn picture(figure: &Figure, moves: usize) -> Fallible<((u32, u32), Vec<u8>)> {
    let png = Drawing::figure(figure, Some(moves)).png(1.0)?;
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::ALPHA);
    let mut reader = decoder.read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    reader.next_frame(&mut pixels)?;
    Ok((reader.info().size(), pixels))
}

/// The rows that changed, transparent wherever they did not.
fn difference(before: &[u8], after: &[u8], width: usize) -> gif::Frame<'static> {
    let rows = || before.chunks(4 * width).zip(after.chunks(4 * width));
    let top = rows().position(|(a, b)| a != b).unwrap_or(0);
    let bottom = rows().rposition(|(a, b)| a != b).unwrap_or(0) + 1;
    let pixels =
        before.as_chunks::<4>().0.iter().zip(after.as_chunks().0).take(bottom * width).skip(top * width);
    let mut changed: Vec<u8> = pixels.flat_map(|(old, new)| if old == new { [0; 4] } else { *new }).collect();
    let frame = gif::Frame::from_rgba_speed(width as u16, (bottom - top) as u16, &mut changed, 3);
    gif::Frame { top: top as u16, dispose: gif::DisposalMethod::Keep, ..frame }
}
