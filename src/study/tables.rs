//! The tables of a study, from its stored work.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Deserialize;
use serde::de::value::{Error as Unknown, StrDeserializer};
use sha2::{Digest, Sha256};

use super::Study;
use super::cell::Cell;
use super::journal::Journal;
use super::measures::Tally;
use super::record::{Axis, CellRecord, Measure, Row, StudyRecord, Truth, label};
use super::replicate::{Field, STATISTICS, fields};
use crate::error::{Error, Result};
use crate::export::csv::{Column, text_cell};
use crate::folder::Folder;
use crate::record::{REPLICATES, difference::Outcome};
use crate::system::{atomic, cancel};

/// The cells whose exact values are worked out together.
const CELLS_AT_ONCE: usize = 256;

/// The R-hats of a cell that are kept for their quantiles, and the fewest of one variable.
const RHATS: (usize, usize) = (1 << 20, 1000);

const EXACT: [Field<Truth>; 8] =
    fields!("exact_": mean sd q5 median q95 ess_mean rhat_basic autocorrelation_time);

/// The last columns of `replicates.csv`.
const TIMINGS: [&str; 2] = ["sampling_seconds", "diagnostics_seconds"];

/// What a difference in the column or the measure with this title amounts to. A timing's is nothing.
pub(crate) fn column_outcome(title: &str) -> Option<Outcome> {
    use Measure::*;
    match (title, Measure::deserialize(StrDeserializer::<Unknown>::new(title.trim_end_matches("_mcse")))) {
        ("digest", _) => Some(Outcome::OtherDraws),
        ("verdict", _) | (_, Ok(PassRate | FailRate | InconclusiveRate)) => Some(Outcome::OtherVerdict),
        (_, Ok(EssPerSecond)) => None,
        _ => (!TIMINGS.contains(&title)).then_some(Outcome::OtherEstimates),
    }
}

impl Study<'_> {
    /// Writes `replicates.csv` and measures every cell, in one pass over a complete journal.
    pub(super) fn tabulate(&self, journal: &Journal, folder: &Folder) -> Result<Vec<CellRecord>> {
        let (keys, mut cells) = (self.grid.names(), Vec::new());
        let seed = if keys.iter().any(|key| key == "seed") { "replicate_seed" } else { "seed" };
        let titles = [
            &["replicate", seed, "variable", "burn_in", "verdict"][..],
            &STATISTICS.map(|it| it.0),
            &["exact_mean", "exact_sd", "exact_ess_mean", "digest"],
            &TIMINGS,
        ];
        let mut fault = None;
        let written = atomic::write_with(&folder.file(REPLICATES)?, |out| {
            let mut out = csv::Writer::from_writer(out);
            let write = || {
                out.write_record(header(keys, titles.concat()))?;
                for some in self.cells.chunks(CELLS_AT_ONCE) {
                    let truths: Result<Vec<_>> = some.par_iter().map(|cell| self.truths(cell)).collect();
                    for (cell, truths) in some.iter().zip(truths.map_err(io::Error::other)?) {
                        cells.push(self.measure(cell, truths, journal, &mut out)?);
                    }
                }
                out.flush()
            };
            // A fault in the inputs must abandon the file too, but keep its own message.
            write().map_err(|error| match error.downcast::<Error>() {
                Ok(ours) => io::Error::other(fault.insert(ours).to_string()),
                Err(error) => error,
            })
        });
        fault.map_or(written, Err).map(|()| cells)
    }

    /// Writes a cell's rows of `replicates.csv`, and measures them. `truths` are by stage and then by variable.
    fn measure(
        &self,
        cell: &Cell,
        truths: Vec<Row>,
        journal: &Journal,
        out: &mut csv::Writer<impl Write>,
    ) -> io::Result<CellRecord> {
        let (blank, early) = (self.cell_record(cell), truths.len() - cell.variables);
        let most_rhats = (RHATS.0 / truths.len()).max(RHATS.1);
        let mut tallies = Vec::from_iter(truths.iter().map(|row| Tally::new(row.clone(), most_rhats)));
        let (labels, mut digest) = (Vec::from_iter(labels(&blank.values)), Sha256::new());
        for batch in journal.stored(cell, 0..self.replicates()) {
            cancel::checkpoint();
            let runs = journal.read(cell, &batch).map_err(io::Error::other)?;
            for (r, run) in batch.replicates.zip(runs) {
                digest.update(run.digest.to_be_bytes());
                for (stage, tallies) in run.stages.iter().zip(tallies.chunks_mut(cell.variables)) {
                    tallies.iter_mut().zip(&stage.variables).for_each(|(tally, it)| tally.add(stage, *it));
                }

                let (whole, hex) = (run.whole(), format!("{:032x}", run.digest));
                let [number, seed, burn_in] =
                    [r as u64 + 1, cell.seed(r), run.burn_in].map(|n| n.to_string());
                let verdict = whole.status.map(|status| status.to_string()).unwrap_or_default();
                for (Row { variable: name, exact: truth, .. }, statistics) in
                    truths[early..].iter().zip(&whole.variables)
                {
                    let texts = [&*number, &seed, &text_cell(name), &burn_in, &verdict];
                    for text in labels.iter().map(String::as_str).chain(texts) {
                        out.write_field(text)?;
                    }
                    let exact = [truth.mean, truth.sd, truth.ess_mean].map(|it| it.unwrap_or(f64::NAN));
                    write_numbers(out, statistics)?;
                    write_numbers(out, &exact)?;
                    out.write_field(&hex)?;
                    write_numbers(out, &[whole.sampling_seconds, whole.diagnostics_seconds])?;
                    out.write_record(None::<&str>)?;
                }
            }
        }
        let mut checkpoints = Vec::from_iter(tallies.into_iter().map(Tally::finish));
        let rows = checkpoints.split_off(early);
        Ok(CellRecord { digest: format!("{:.32x}", digest.finalize()), rows, checkpoints, ..blank })
    }
}

fn write_numbers(out: &mut csv::Writer<impl Write>, numbers: &[f64]) -> csv::Result<()> {
    let mut buffer = zmij::Buffer::new();
    numbers.iter().try_for_each(|&x| out.write_field(if x.is_nan() { "" } else { buffer.format(x) }))
}

fn header(keys: Vec<String>, titles: Vec<&str>) -> Vec<String> {
    keys.iter().map(|key| text_cell(key).into_owned()).chain(titles.into_iter().map(str::to_owned)).collect()
}

fn labels(values: &[serde_json::Value]) -> impl Iterator<Item = String> {
    values.iter().map(|value| text_cell(&label(value)).into_owned())
}

impl StudyRecord {
    /// The columns of `cells.csv` or, with the rows of the checkpoints too, of `checkpoints.csv`.
    pub fn columns(&self, with_checkpoints: bool) -> Vec<(String, Column)> {
        let rows = Vec::from_iter(self.cells.iter().flat_map(|cell| {
            let early = if with_checkpoints { &cell.checkpoints[..] } else { &[] };
            early.iter().chain(&cell.rows).map(move |row| (cell, row))
        }));
        let text = |of: &dyn Fn(&CellRecord, &Row) -> String| {
            Column::Text(rows.iter().map(|(cell, row)| Some(of(cell, row))).collect())
        };
        let numbers =
            |of: &dyn Fn(&Row) -> Option<f64>| Column::Numbers(rows.iter().map(|(_, row)| of(row)).collect());
        let axis = |(k, axis): (usize, &Axis)| (axis.key.clone(), text(&|cell, _| label(&cell.values[k])));
        let mut columns = Vec::from_iter(self.grid.iter().enumerate().map(axis));
        columns.extend([
            ("variable".into(), text(&|_, row| row.variable.clone())),
            ("replicates".into(), Column::Counts(vec![self.replicates; rows.len()])),
            ("chains".into(), Column::Counts(rows.iter().map(|(cell, _)| cell.chains).collect())),
            ("draws".into(), Column::Counts(rows.iter().map(|(_, row)| row.draws).collect())),
        ]);
        columns.extend(EXACT.map(|(title, value)| (title.into(), numbers(&|row| value(&row.exact)))));
        for &measure in Measure::ALL {
            columns.push((measure.to_string(), numbers(&|row| Some(row.get(measure)?.value))));
            columns.push((format!("{measure}_mcse"), numbers(&|row| row.get(measure)?.mcse)));
        }
        columns
    }
}
