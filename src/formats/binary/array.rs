//! An array with a chain axis, a draw axis and any others, whose elements are the variables.

use crate::formats::elements::element;
use crate::formats::fault::Result;
use crate::formats::part::{FileDraws, Fill};
use crate::formats::tiles::fill_by_rows;

#[derive(Clone, Copy)]
pub(super) struct ArrayAxis {
    pub length: usize,
    /// The distance between neighbours, in values.
    pub stride: usize,
}

impl ArrayAxis {
    /// An axis that the array does not have.
    pub const ABSENT: Self = Self { length: 1, stride: 0 };
}

/// The axes of an array in which the last index changes fastest.
pub(super) fn row_major(shape: &[usize]) -> Vec<ArrayAxis> {
    let axis = |index: usize| ArrayAxis { length: shape[index], stride: shape[index + 1..].iter().product() };
    (0..shape.len()).map(axis).collect()
}

/// The labels of an axis that has none of its own: 1, 2 and so on.
pub(super) fn counted(length: usize) -> Vec<String> {
    (1..=length).map(|index| index.to_string()).collect()
}

/// The names of an array's elements, with the last index changing fastest, given the labels of each axis.
pub(super) fn labelled_names(stem: &str, labels: &[Vec<String>]) -> Vec<String> {
    let shape = Vec::from_iter(labels.iter().map(Vec::len));
    let axes = row_major(&shape);
    let name = |i: usize| {
        element(stem, axes.iter().zip(labels).map(|(axis, own)| &own[i / axis.stride % axis.length]))
    };
    (0..shape.iter().product()).map(name).collect()
}

/// The same, with every axis counted from 1.
pub(super) fn element_names(stem: &str, shape: &[usize]) -> Vec<String> {
    labelled_names(stem, &Vec::from_iter(shape.iter().map(|&length| counted(length))))
}

/// Joins arrays of the same chains and draws. Each comes with the names of its elements.
pub(super) fn joined<'a>(
    format: &'static str,
    size: (usize, usize),
    arrays: Vec<(Vec<String>, Fill<'a>)>,
) -> FileDraws<'a> {
    let (mut names, mut sources, mut fills) = (Vec::new(), Vec::new(), Vec::new());
    for (own, fill) in arrays {
        sources.extend((0..own.len()).map(|element| (fills.len(), element)));
        names.extend(own);
        fills.push(fill);
    }
    let fill: Fill = Box::new(move |chosen, out, check| {
        let mut wanted: Vec<(Vec<_>, Vec<_>)> = fills.iter().map(|_| Default::default()).collect();
        for (&variable, out) in chosen.iter().zip(out) {
            let (array, element) = sources[variable];
            wanted[array].extend([(element, out)]);
        }
        let mut work = fills.iter().zip(wanted).filter(|(_, (elements, _))| !elements.is_empty());
        work.try_for_each(|(fill, (elements, out))| fill(&elements, out, check))
    });
    FileDraws::new(format, names, size, fill)
}

/// The memory that reading an array takes: its values twice, its names and its chains.
pub(super) fn cost(chains: f64, draws: f64, elements: f64) -> f64 {
    16.0 * chains * draws * elements + 200.0 * (elements + chains)
}

pub(super) struct Axes {
    pub chain: ArrayAxis,
    pub draw: ArrayAxis,
    pub others: Vec<ArrayAxis>,
}

impl Axes {
    /// The axes at these places are those of the chains and the draws.
    pub fn new(axes: &[ArrayAxis], chain: Option<usize>, draw: usize) -> Self {
        let others = (0..axes.len()).filter(|&i| i != draw && Some(i) != chain).map(|i| axes[i]).collect();
        Self { chain: chain.map_or(ArrayAxis::ABSENT, |i| axes[i]), draw: axes[draw], others }
    }

    /// The numbers of chains and draws.
    pub fn size(&self) -> (usize, usize) {
        (self.chain.length, self.draw.length)
    }

    pub fn shape(&self) -> Vec<usize> {
        self.others.iter().map(|axis| axis.length).collect()
    }

    /// Copies out the given elements, numbered as in [`element_names`].
    pub fn gather(&self, values: &[f64], elements: &[usize], out: Vec<&mut [f64]>) -> Result<()> {
        let order = row_major(&self.shape());
        let step = |element: usize, (a, stored): (&ArrayAxis, &ArrayAxis)| {
            element / a.stride % a.length * stored.stride
        };
        let offset = |&element: &usize| order.iter().zip(&self.others).map(|axes| step(element, axes)).sum();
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
