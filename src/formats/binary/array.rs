//! An array with a chain axis, a draw axis and any others, whose elements are the variables.

use crate::error::Result;
use crate::formats::tiles::fill_by_rows;

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub length: usize,
    /// The distance between neighbours, in values.
    pub stride: usize,
}

impl Axis {
    /// An axis that the array does not have.
    pub const ABSENT: Self = Self { length: 1, stride: 0 };
}

/// The axes of an array in which the last index changes fastest.
pub(super) fn row_major(shape: &[usize]) -> Vec<Axis> {
    let axis = |index: usize| Axis { length: shape[index], stride: shape[index + 1..].iter().product() };
    (0..shape.len()).map(axis).collect()
}

/// The names of an array's elements, with the last index changing fastest.
pub(super) fn element_names(stem: &str, shape: &[usize]) -> Vec<String> {
    let axes = row_major(shape);
    let name = |element: usize| {
        let indices: Vec<_> =
            axes.iter().map(|axis| (element / axis.stride % axis.length + 1).to_string()).collect();
        if shape.is_empty() { stem.into() } else { format!("{stem}[{}]", indices.join(",")) }
    };
    (0..shape.iter().product()).map(name).collect()
}

/// The memory that reading an array takes: its values twice, its names and its chains.
pub(super) fn cost(chains: f64, draws: f64, elements: f64) -> f64 {
    16.0 * chains * draws * elements + 200.0 * (elements + chains)
}

pub(super) struct Layout {
    pub chain: Axis,
    pub draw: Axis,
    pub others: Vec<Axis>,
}

impl Layout {
    pub fn shape(&self) -> Vec<usize> {
        self.others.iter().map(|axis| axis.length).collect()
    }

    /// Copies out the given elements, numbered as in [`element_names`].
    pub fn gather(&self, values: &[f64], elements: &[usize], out: Vec<&mut [f64]>) -> Result<()> {
        let order = row_major(&self.shape());
        let offset = |element: &usize| -> usize {
            order
                .iter()
                .zip(&self.others)
                .map(|(a, stored)| element / a.stride % a.length * stored.stride)
                .sum()
        };
        let offsets: Vec<usize> = elements.iter().map(offset).collect();
        let (width, draws) = (offsets.len(), self.draw.length);
        fill_by_rows(out, &Vec::from_iter(0..width), width, |first, tile| {
            for (row, out) in (first..).zip(tile.chunks_exact_mut(width)) {
                let values = &values[row / draws * self.chain.stride + row % draws * self.draw.stride..];
                out.iter_mut().zip(&offsets).for_each(|(out, &offset)| *out = values[offset]);
            }
            Ok(())
        })
    }
}
