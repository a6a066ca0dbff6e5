//! A study and its forecast as text, rounded for reading.

use super::Work;
use super::forecast::{CellForecast, Forecast};
use super::record::{CellRecord, Measure, Row, StudyRecord, label};
use crate::export::{Table, plural};
use crate::system::memory::size;
use crate::text::{count, significant};

/// At most `most` of the lines, under the keys and then the titles.
fn table(
    keys: Vec<String>,
    titles: &[&str],
    lines: impl ExactSizeIterator<Item = Vec<String>>,
    most: usize,
) -> Table {
    let more = lines.len().saturating_sub(most);
    let header = keys.into_iter().chain(titles.iter().map(|title| (*title).to_owned())).collect();
    let caption = (more > 0).then(|| format!("{} not shown", plural(more, "more cell")));
    Table::new(header, lines.take(most).collect(), caption)
}

impl StudyRecord {
    /// What was run, in one line.
    pub fn headline(&self) -> String {
        let (cells, replicates) = (plural(self.cells.len(), "cell"), plural(self.replicates, "replicate"));
        format!("{}: {cells} of {replicates}", self.name)
    }

    /// A line for each of the first `most` cells, about its variable with the least estimated ESS.
    pub fn overview(&self, most: usize) -> Table {
        let value = |row: &Row, measure| row.get(measure).map(|estimate| estimate.value);
        let line = |cell: &CellRecord| {
            let measured = cell.slowest().map(|row| {
                let percent = |measure| value(row, measure).map(|rate| format!("{:.1}%", 100.0 * rate));
                [
                    percent(Measure::PassRate),
                    percent(Measure::FailRate),
                    Some(row.variable.clone()),
                    value(row, Measure::EssMean).map(count),
                    row.exact.ess_mean.map(count),
                    value(row, Measure::RealisedEss).map(count),
                    value(row, Measure::RhatMedian).map(|rhat| format!("{rhat:.3}")),
                    percent(Measure::MeanCoverage),
                ]
            });
            let measured = measured.into_iter().flatten().map(|text| text.unwrap_or_else(|| "-".into()));
            cell.values.iter().map(label).chain(measured).collect()
        };
        let keys = self.grid.iter().map(|axis| axis.key.clone()).collect();
        let titles = ["pass", "fail", "slowest", "ESS", "exact", "realised", "R-hat", "coverage"];
        table(keys, &titles, self.cells.iter().map(line), most)
    }
}

impl Forecast {
    /// A line for each of the first `most` cells.
    pub fn overview(&self, most: usize) -> Table {
        let line = |cell: &CellForecast| {
            let counts =
                [cell.chains, cell.draws, cell.variables, cell.runs].map(|number| count(number as f64));
            let costs = [cell.seconds_per_run.map_or("-".into(), duration), size(cell.memory_bytes)];
            cell.values.iter().map(label).chain(counts).chain(costs).collect()
        };
        let titles = ["chains", "draws", "variables", "runs to do", "time a run", "memory a run"];
        table(self.keys.clone(), &titles, self.cells.iter().map(line), most)
    }

    /// The totals, in a sentence.
    pub fn summary(&self) -> String {
        let unknown = "an unknown time, until a shard has stored some runs of the program,";
        let time = self.seconds.map_or(unknown.into(), |seconds| format!("roughly {}", duration(seconds)));
        format!(
            "{} to do in {}: {time} on {}, {} of memory and {} of disk.",
            plural(self.runs, "run"),
            plural(self.cells.len(), "cell"),
            plural(self.threads, "thread"),
            size(self.memory_bytes),
            size(self.disk_bytes)
        )
    }
}

impl std::fmt::Display for Work {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Made {} and reused {}.", plural(self.ran, "run"), count(self.reused as f64))?;
        let why = "the sampler has changed, or ignores its seeds";
        match self.stale {
            0 => Ok(()),
            stale => write!(f, " Set aside {}: {why}.", plural(stale, "stored run")),
        }
    }
}

fn duration(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "h"), (60.0, "min"), (1.0, "s")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1e-3, "ms"));
    format!("{} {unit}", significant(seconds / length, 2))
}
