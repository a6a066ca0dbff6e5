//! A column of words in a text table, read in one parallel pass.
//!
//! A long table repeats a few names, mostly in one order. So each cell is first compared with the one that
//! followed its predecessor last time, and only distinct cells are hashed or decoded.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::cells::{Cell, Cells};
use super::frame::Coded;
use crate::system::cancel::checkpoint;

/// The rows that share a dictionary.
const PIECE: usize = 1 << 17;

/// In place of an offset: the row has no later cell, or that is too far along.
const UNKNOWN: u32 = u32::MAX;

pub(super) struct Words {
    /// Where the column's cell is in a row.
    pub cell: usize,
    /// For each row, its word's place in its piece's dictionary, and the offset of its next cell.
    rows: Vec<[u32; 2]>,
    /// Each piece's distinct cells, as they first appear: the bytes, and whether they were quoted.
    dictionaries: Vec<Vec<(Vec<u8>, bool)>>,
}

impl Words {
    pub fn read(text: &[u8], lines: &[Range<usize>], separator: u8, cell: usize) -> Self {
        let piece = |(rows, lines): (&mut [[u32; 2]], &[Range<usize>])| {
            checkpoint();
            let (mut words, mut places) = (Vec::<Cell>::new(), HashMap::new());
            let (mut followers, mut last, mut numbers) = (vec![0], 0, vec![0.0; cell]);
            for (row, line) in rows.iter_mut().zip(lines) {
                let mut cells = Cells::new(&text[line.clone()], separator);
                let passed = cells.whole_numbers(&mut numbers);
                let word = cells.nth(cell - passed).unwrap_or_default();
                if words.get(followers[last]) != Some(&word) {
                    followers[last] = *places.entry(word).or_insert_with(|| {
                        words.push(word);
                        words.len() - 1
                    });
                    followers.resize(words.len(), 0);
                }
                last = followers[last];
                let next = cells.remaining().and_then(|left| u32::try_from(line.len() - left).ok());
                *row = [last as u32, next.unwrap_or(UNKNOWN)];
            }
            words.iter().map(|word| (word.bytes.to_vec(), word.quoted)).collect()
        };
        let mut rows = vec![[0; 2]; lines.len()];
        let dictionaries = rows.par_chunks_mut(PIECE).zip(lines.par_chunks(PIECE)).map(piece).collect();
        Self { cell, rows, dictionaries }
    }

    /// Every cell that appears, a few times at most.
    pub fn distinct(&self) -> impl Iterator<Item = Cell<'_>> {
        self.dictionaries.iter().flat_map(|dictionary| cells(dictionary))
    }

    /// How far along a row the cell after this column's starts.
    #[inline]
    pub fn offset_after(&self, row: usize) -> Option<usize> {
        Some(self.rows[row][1]).filter(|offset| *offset != UNKNOWN).map(|offset| offset as usize)
    }

    pub fn coded(&self) -> Coded {
        let mut coded = Coded::numbers(vec![0.0; self.rows.len()]);
        let codes =
            self.dictionaries.iter().map(|words| cells(words).map(|word| coded.code(&word.text())).collect());
        let codes: Vec<Vec<f64>> = codes.collect();
        let pieces = coded.values.par_chunks_mut(PIECE).zip(self.rows.par_chunks(PIECE)).zip(codes);
        pieces.for_each(|((values, rows), codes)| {
            values.iter_mut().zip(rows).for_each(|(value, [place, _])| *value = codes[*place as usize]);
        });
        coded
    }
}

fn cells(dictionary: &[(Vec<u8>, bool)]) -> impl Iterator<Item = Cell<'_>> {
    dictionary.iter().map(|(bytes, quoted)| Cell { bytes, quoted: *quoted })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::cells::Lines;

    #[test]
    fn codes_words_as_they_first_appear_across_pieces() {
        let names = ["a[1,2]", "\"b,\"\"c\"\"\"", " a[1,2] ", "late", "\"late\"", ""];
        let name = |row: usize| names[if row <= PIECE { row * row % 7 % 3 } else { row % 6 }];
        let text: String = (0..PIECE + 50).map(|row| format!("{row},-1,{},{row}\n", name(row))).collect();
        let (text, lines) = (text.as_bytes(), Lines::of(text.as_bytes()).unwrap().rows);
        let (words, mut plain) = (Words::read(text, &lines, b',', 2), Coded::default());
        for (row, line) in lines.iter().enumerate() {
            plain.push(&Cells::new(&text[line.clone()], b',').nth(2).unwrap().text());
            assert_eq!(text[line.clone()][words.offset_after(row).unwrap()..], *row.to_string().as_bytes());
        }
        let coded = words.coded();
        assert_eq!(coded.texts, ["a[1,2]", "b,\"c\"", "late", ""]);
        assert_eq!((coded.values, coded.texts), (plain.values, plain.texts));
    }
}
