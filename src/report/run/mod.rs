//! The report of a run or a diagnosis.
//!
//! Each figure is reduced from the draws here, with work and size that are bounded however long the run.

mod batches;
mod contours;
mod growth;
mod joint;
mod marginals;
mod opening;
mod pair;
mod path;
mod shown;
mod traces;

use super::figure::Figure;
use super::page::{Page, words};
use crate::experiment::Run;
use crate::export::{Overview, plural};
use crate::record::{CONFIG, Record, Source};
use marginals::Bins;
use shown::{MAX_SHOWN, Shown};

/// The most rows of a table.
pub(super) const MAX_ROWS: usize = 25;

pub(super) fn page(record: &Record) -> Page {
    let overview = Overview::new(record, MAX_ROWS, true);
    let mut notes = record.notes.clone();
    notes.extend(overview.missing_theory);
    if record.weights.is_some() {
        notes.push(
            "The histograms are weighted, and the scatter is resampled by weight. The other figures show the \
             chains as they ran, without their weights, so they need not match the posterior."
                .to_owned(),
        );
    }
    if record.variables.len() > MAX_SHOWN {
        notes.push(format!(
            "The figures show the {MAX_SHOWN} worst of {}, worst first, so they look worse than is typical; \
             summary.csv has them all.",
            plural(record.variables.len(), "variable")
        ));
    }
    let details = overview.details.into_iter().chain(overview.effort.map(|table| ("Updates", table)));
    let headline = overview.headline;
    Page {
        name: record.name.clone(),
        headline: headline.strip_prefix(&format!("{}: ", record.name)).unwrap_or(&headline).to_owned(),
        verdict: overview.verdict,
        reasons: [overview.reasons, overview.warnings].concat(),
        notes,
        tables: vec![("Estimates".into(), overview.estimates)],
        details: details.map(|(title, table)| (title.to_owned(), table)).collect(),
        recipe: Some(recipe(record)),
        configs: Vec::from_iter(record.config.clone().map(|config| (CONFIG.to_owned(), config))),
        timing: overview.throughput,
        provenance: Some(record.provenance.clone()),
    }
}

fn recipe(record: &Record) -> (String, Vec<String>) {
    let (lead, command) = match &record.source {
        Source::BuiltIn => {
            ("In this folder, this runs the chains again and compares them", words("gibbsbench reproduce ."))
        }
        Source::Program { command, .. } => (
            "With this folder as DIR, this runs the chains again and compares them",
            [words("gibbsbench reproduce DIR --"), command.clone()].concat(),
        ),
        Source::Files { paths, .. } if !paths.is_empty() => {
            let mut command = [words("gibbsbench diagnose"), paths.clone()].concat();
            if record.burn_in > 0 {
                command.extend(words(&format!("--burn-in {}", record.burn_in)));
            }
            let weights = record.columns.iter().flat_map(|columns| columns.weight.clone());
            command.extend(weights.flat_map(|name| ["--weights".to_owned(), name]));
            command.extend(record.ensemble.iter().flat_map(|size| words(&format!("--ensemble {size}"))));
            if record.config.is_some() {
                command.extend(words("--against DIR/config.toml"));
            }
            if let Some(Source::Files { paths, .. }) = record.reference.as_ref().map(|it| &it.source) {
                command.extend([words("--reference"), paths.clone()].concat());
            }
            command.extend(record.source.claims_same_sampler().then(|| "--same-sampler".to_owned()));
            ("With any --variables or --trim that was given, this reads the draws again", command)
        }
        Source::Library { .. } | Source::Files { .. } => {
            ("The draws came through the library. This draws the page again", words("gibbsbench report ."))
        }
    };
    (format!("The digest of the draws is {}. {lead}:", record.digest), command)
}

pub(super) fn figures(run: &Run) -> Vec<Figure> {
    let shown = Shown::worst(run);
    let bins: Vec<_> = shown.iter().map(Bins::new).collect();
    let (scatter, path) = joint::figures(run, &shown, &bins);
    let [error, rhat, ess] = growth::figures(run, &shown);
    // These curves are of plain means and independent chains.
    let (is_unweighted, is_independent) = (run.record.weights.is_none(), run.record.ensemble.is_none());
    let mut figures = Vec::from_iter(path);
    figures.extend([opening::burn_in(run, &shown), traces::traces(&run.record, &shown)]);
    figures.extend([marginals::histograms(&shown, &bins), marginals::ranks(&shown), scatter]);
    figures
        .push(traces::autocorrelation(shown.iter().map(|shown| (shown.variable, shown.autocorrelation()))));
    figures.extend(is_unweighted.then_some(error));
    figures.push(rhat);
    figures.extend((is_unweighted && is_independent).then_some(ess));
    figures.push(opening::distance(&run.record, opening::measured_distance(run, &shown, &bins)));
    figures.into_iter().filter(|figure| !figure.panels.is_empty()).collect()
}

/// The figures that need no draws.
pub(super) fn figures_of_record(record: &Record) -> Vec<Figure> {
    let worst = shown::order(record).into_iter().map(|place| &record.variables[place]);
    let figures = [
        traces::autocorrelation(worst.map(|variable| (variable, variable.summary.acf.clone()))),
        opening::distance(record, None),
    ];
    figures.into_iter().filter(|figure| !figure.panels.is_empty()).collect()
}
