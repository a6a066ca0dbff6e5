//! The HTML report of a result, and its figures as SVG, PNG and GIF.
//!
//! ```
//! use gibbsbench::Experiment;
//! use gibbsbench::report::Report;
//!
//! let run = Experiment::parse("model.kind = 'gaussian'\nrun.draws = 500")?.run()?;
//! assert!(Report::of_run(&run).html().contains("<svg"));
//! # Ok::<(), gibbsbench::Error>(())
//! ```

mod animation;
mod bench;
mod check;
mod figure;
mod page;
mod plot;
mod run;
mod scale;
mod study;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::bench::BenchRecord;
use crate::error::{Error, Remedy, Result};
use crate::experiment::Run;
use crate::folder::Folder;
use crate::folder::earlier::is_generated;
use crate::record::{self, FIGURES, FORMAT, Header, Kind, PAGE, RECORD, Record};
use crate::study::StudyRecord;
use figure::Figure;
use page::Page;
use plot::Drawing;

/// Pixels of a PNG for each of the page's: about 300 to the inch at the width of a journal's page.
const PNG_SCALE: f32 = 2.5;

/// A format in which figures are exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// Each figure, as vectors.
    Svg,
    /// Each figure, as pixels.
    Png,
    /// The path, animated.
    Gif,
}

/// A result, ready to be shown.
#[derive(Clone, Debug)]
pub struct Report {
    page: Page,
    figures: Vec<Figure>,
    /// The digest of the draws, if the figures were made from them and not from the record alone.
    digest: Option<String>,
    /// The folder that it was read from.
    home: Option<PathBuf>,
}

/// `figures.json`.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    generator: String,
    digest: String,
    figures: Vec<Figure>,
}

impl Report {
    fn new(page: Page, figures: Vec<Figure>) -> Self {
        Self { page, figures, digest: None, home: None }
    }

    fn of_check(record: &Record) -> Self {
        Self::new(check::page(record), check::figures(record))
    }

    /// The report of a run, a diagnosis or a check.
    pub fn of_run(run: &Run) -> Self {
        if run.record.kind == Kind::Check {
            return Self::of_check(&run.record);
        }
        let digest = Some(run.record.digest.clone());
        Self { digest, ..Self::new(run::page(&run.record), run::figures(run)) }
    }

    /// The report of a study.
    pub fn of_study(record: &StudyRecord) -> Self {
        Self::new(study::page(record), study::figures(record))
    }

    /// The report of a bench.
    pub fn of_bench(record: &BenchRecord) -> Self {
        Self::new(bench::page(record), bench::figures(record))
    }

    /// The report of the result in a folder, from the folder alone.
    ///
    /// # Errors
    /// If it holds no record, or figures that are damaged or of another result.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(RECORD);
        if !path.exists() {
            let cause = format!("not a result folder, since there is no {RECORD} in it");
            return Err(Error::file(folder, cause));
        }
        let report = match record::load::<Header>(&path)?.kind {
            Kind::Study => Self::of_study(&record::load(&path)?),
            Kind::Bench => Self::of_bench(&record::load(&path)?),
            Kind::Check => Self::of_check(&record::load(&path)?),
            Kind::Run | Kind::Diagnose => Self::of_record(&record::load(&path)?, &folder.join(FIGURES))?,
        };
        Ok(Self { home: folder.canonicalize().ok(), ..report })
    }

    fn of_record(record: &Record, path: &Path) -> Result<Self> {
        let mut page = run::page(record);
        if !path.exists() {
            page.notes.push(format!(
                "The figures that need the draws are missing, since the folder has no {FIGURES}. To get them, {}.", Remedy::Report
            ));
            return Ok(Self::new(page, run::figures_of_record(record)));
        }
        let Stored { digest, figures, .. } = record::load(path)?;
        // An id becomes a file's name and an attribute.
        let is_plain =
            |id: &str| !id.is_empty() && id.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
        let cause = match figures.iter().map(|figure| &figure.id).find(|id| !is_plain(id)) {
            _ if digest != record.digest => {
                format!("these figures are of other draws than the {RECORD} beside them")
            }
            Some(id) => format!("a figure's id must be of letters, digits and dashes, not `{id}`"),
            None => return Ok(Self::new(page, figures)),
        };
        Err(Error::file(path, cause))
    }

    /// The page, which needs no other file and no network.
    pub fn html(&self) -> String {
        self.page.html(&self.figures)
    }

    /// Writes `report.html` in the result's own folder, with whatever [`Report::open`] will need.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn save(self, folder: &Folder) -> Result<()> {
        folder.write(PAGE, self.html())?;
        let Some(digest) = self.digest else { return Ok(()) };
        let stored = Stored { format: FORMAT, generator: "gibbsbench".into(), digest, figures: self.figures };
        folder.write(FIGURES, serde_json::to_string(&stored).expect("figures have text keys only") + "\n")
    }

    /// Writes `report.html` and the figures in each of `formats`, and returns their paths. The folder
    /// is the one that was opened, an empty one, or one from an earlier export.
    ///
    /// # Errors
    /// If the folder holds something else, a GIF is asked of a result without a path, or a file cannot
    /// be written.
    pub fn export(&self, folder: &Folder, formats: &[Format]) -> Result<Vec<PathBuf>> {
        let place = folder.path();
        let is_home = self.home.is_some() && self.home == place.canonicalize().ok();
        let is_export = is_generated(&place.join(PAGE)) && !place.join(RECORD).exists();
        if !is_home && !is_export {
            folder.check(|_| false)?;
        }
        if formats.contains(&Format::Gif) && self.figures.iter().all(|figure| figure.moves().is_none()) {
            return Err(Error::Input(format!(
                "this result has no path for a GIF; only a run or a diagnosis of two or more variables, with its {FIGURES}, has one"
            )));
        }
        folder.create()?;
        folder.write(PAGE, self.html())?;
        let mut paths = vec![place.join(PAGE)];
        let all = [(Format::Svg, "svg"), (Format::Png, "png"), (Format::Gif, "gif")];
        for (format, extension) in all.into_iter().filter(|(format, _)| formats.contains(format)) {
            for figure in &self.figures {
                let drawn = match (format, figure.moves()) {
                    (Format::Svg, _) => Ok(Drawing::figure(figure, None).svg().into_bytes()),
                    (Format::Png, _) => Drawing::figure(figure, None).png(PNG_SCALE).map_err(Into::into),
                    (Format::Gif, Some(moves)) => animation::gif(figure, moves),
                    (Format::Gif, None) => continue,
                };
                let name = format!("{}.{extension}", figure.id);
                let path = place.join(&name);
                let bytes = drawn.map_err(|cause| Error::file(&path, format!("cannot draw: {cause}")))?;
                folder.write(&name, bytes)?;
                paths.push(path);
            }
        }
        Ok(paths)
    }
}
