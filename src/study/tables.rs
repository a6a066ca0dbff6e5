//! The tables of a study, from its stored work.

use std::io::{self, Write};

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::Study;
use super::cell::Cell;
use super::entry::{Entry, Estimates};
use super::journal::Journal;
use super::measures::Tally;
use super::record::{CellRecord, Measure, Row, StudyRecord, Truth, label};
use crate::error::{Error, Result};
use crate::export::csv::{number_cell, text_cell, to_csv};
use crate::folder::Folder;
use crate::record::REPLICATES;
use crate::system::atomic;

/// The cells whose exact values are worked out together.
const CELLS_AT_ONCE: usize = 256;

/// The R-hats of a cell that are kept for their quantiles, and the fewest of one variable.
const RHATS: (usize, usize) = (1 << 20, 1000);

type Exact = (&'static str, fn(&Truth) -> Option<f64>);

const EXACT: [Exact; 8] = [
    ("exact_mean", |truth| truth.mean),
    ("exact_sd", |truth| truth.sd),
    ("exact_q5", |truth| truth.q5),
    ("exact_median", |truth| truth.median),
    ("exact_q95", |truth| truth.q95),
    ("exact_ess_mean", |truth| truth.ess_mean),
    ("exact_rhat_basic", |truth| truth.rhat_basic),
    ("exact_autocorrelation_time", |truth| truth.autocorrelation_time),
];

impl Study {
    /// Writes `replicates.csv` and measures every cell, in one pass over a complete journal.
    pub(super) fn tabulate(&self, journal: &Journal, folder: &Folder) -> Result<Vec<CellRecord>> {
        let (mut cells, mut fault) = (Vec::new(), None);
        let written = atomic::write_with(&folder.file(REPLICATES)?, |out| {
            out.write_all(self.replicates_header().as_bytes())?;
            // A fault in the inputs must abandon the file too, but keep its own message.
            let mut abandon = |error: Error| io::Error::other(fault.insert(error).to_string());
            for some in self.cells.chunks(CELLS_AT_ONCE) {
                let truths: Vec<_> = some.par_iter().map(|cell| self.truths(cell)).collect();
                for (cell, truths) in some.iter().zip(truths) {
                    let mut sheet = Sheet::new(self, cell, truths.map_err(&mut abandon)?);
                    for batch in journal.stored(cell, 0..self.replicates()) {
                        let entries = journal.read(cell, &batch).map_err(&mut abandon)?;
                        batch.replicates.zip(entries).try_for_each(|(r, entry)| sheet.add(r, &entry, out))?;
                    }
                    cells.push(sheet.finish(self.cell_record(cell)));
                }
            }
            Ok(())
        });
        fault.map_or(written, Err).map(|()| cells)
    }

    fn replicates_header(&self) -> String {
        let keys = self.grid.names();
        let seed = if keys.iter().any(|key| key == "seed") { "replicate_seed" } else { "seed" };
        let titles = [
            &["replicate", seed, "variable", "burn_in", "verdict"],
            Estimates::TITLES,
            &[
                "exact_mean",
                "exact_sd",
                "exact_ess_mean",
                "digest",
                "sampling_seconds",
                "diagnostics_seconds",
            ],
        ];
        to_csv([header(keys, titles.concat())])
    }
}

fn header(keys: Vec<String>, titles: Vec<&str>) -> Vec<String> {
    keys.iter().map(|key| text_cell(key).into_owned()).chain(titles.into_iter().map(str::to_owned)).collect()
}

fn labels(values: &[serde_json::Value]) -> impl Iterator<Item = String> {
    values.iter().map(|value| text_cell(&label(value)).into_owned())
}

/// Cells that are to stand inside a row, each followed by a comma.
fn fragment(cells: impl IntoIterator<Item = String>) -> String {
    let cells: Vec<_> = cells.into_iter().collect();
    if cells.is_empty() { String::new() } else { to_csv([cells]).trim_end_matches('\n').to_owned() + "," }
}

/// One cell's replicates on their way into the tables.
struct Sheet<'a> {
    cell: &'a Cell,
    /// By stage, and then by variable.
    truths: Vec<(String, Truth)>,
    tallies: Vec<Tally>,
    digest: Sha256,
    /// The parts of a row that no replicate changes: the grid's, and each variable's name and exact values.
    labels: String,
    variables: Vec<[String; 2]>,
}

impl<'a> Sheet<'a> {
    fn new(study: &Study, cell: &'a Cell, truths: Vec<(String, Truth)>) -> Self {
        let most_rhats = (RHATS.0 / truths.len()).max(RHATS.1);
        let fixed = |(name, truth): &(String, Truth)| {
            let exact = [truth.mean, truth.sd, truth.ess_mean].map(number_cell);
            [fragment([text_cell(name).into_owned()]), fragment(exact)]
        };
        Self {
            cell,
            tallies: truths.iter().map(|(_, truth)| Tally::new(*truth, most_rhats)).collect(),
            digest: Sha256::new(),
            labels: fragment(labels(&study.grid.values(cell.index))),
            variables: truths[truths.len() - cell.variables..].iter().map(fixed).collect(),
            truths,
        }
    }

    fn add(&mut self, replicate: usize, entry: &Entry, out: &mut impl Write) -> io::Result<()> {
        self.digest.update(entry.digest.to_be_bytes());
        for (stage, tallies) in entry.stages.iter().zip(self.tallies.chunks_mut(self.cell.variables)) {
            tallies
                .iter_mut()
                .zip(&stage.variables)
                .for_each(|(tally, estimates)| tally.add(stage, estimates));
        }
        let (whole, mut buffer) = (entry.whole(), zmij::Buffer::new());
        let start = format!("{}{},{},", self.labels, replicate + 1, self.cell.seed(replicate));
        let middle = format!("{},{},", entry.burn_in, whole.status);
        let mut end = format!("{:032x},{},", entry.digest, buffer.format(whole.sampling_seconds));
        end.extend([buffer.format(whole.diagnostics_seconds), "\n"]);
        for ([name, exact], estimates) in self.variables.iter().zip(&whole.variables) {
            [&start, name, &middle].iter().try_for_each(|text| out.write_all(text.as_bytes()))?;
            for value in estimates.values() {
                out.write_all(if value.is_nan() { b"" } else { buffer.format(value).as_bytes() })?;
                out.write_all(b",")?;
            }
            [exact, &end].iter().try_for_each(|text| out.write_all(text.as_bytes()))?;
        }
        Ok(())
    }

    fn finish(self, blank: CellRecord) -> CellRecord {
        let draws =
            self.cell.stages.iter().flat_map(|&draws| std::iter::repeat_n(draws, self.cell.variables));
        let mut checkpoints: Vec<_> = (self.truths.into_iter().zip(self.tallies).zip(draws))
            .map(|(((variable, exact), tally), draws)| Row {
                variable,
                draws,
                exact,
                measures: tally.finish(),
            })
            .collect();
        let rows = checkpoints.split_off(checkpoints.len() - self.cell.variables);
        CellRecord { digest: format!("{:.32x}", self.digest.finalize()), rows, checkpoints, ..blank }
    }
}

/// `cells.csv` or, with the rows of the checkpoints too, `checkpoints.csv`.
pub(super) fn cells_csv(record: &StudyRecord, with_checkpoints: bool) -> String {
    let keys = record.grid.iter().map(|axis| axis.key.clone()).collect();
    let mut titles =
        header(keys, [&["variable", "replicates", "chains", "draws"][..], &EXACT.map(|e| e.0)].concat());
    titles.extend(Measure::ALL.iter().flat_map(|measure| [measure.to_string(), format!("{measure}_mcse")]));
    let line = |cell: &CellRecord, row: &Row| {
        let sizes = [record.replicates, cell.chains, row.draws].map(|size| size.to_string());
        let estimates = Measure::ALL.iter().map(|&measure| row.get(measure));
        let numbers = (EXACT.iter().map(|(_, value)| value(&row.exact)))
            .chain(estimates.flat_map(|found| [found.map(|e| e.value), found.and_then(|e| e.mcse)]));
        let names = labels(&cell.values).chain([text_cell(&row.variable).into_owned()]);
        names.chain(sizes).chain(numbers.map(number_cell)).collect()
    };
    let lines = record.cells.iter().flat_map(|cell| {
        let early = if with_checkpoints { &cell.checkpoints[..] } else { &[] };
        early.iter().chain(&cell.rows).map(|row| line(cell, row))
    });
    to_csv([titles].into_iter().chain(lines))
}
