//! The chains from their starts: the burn-in, and the distance from the posterior by sweep.

use rayon::prelude::*;

use super::marginals::Bins;
use super::shown::{FEATURED, Shown};
use super::traces::{add_quantiles, outline};
use crate::experiment::Run;
use crate::record::{Record, Source};
use crate::report::figure::{Axis, Figure, Ink, Kind, Panel, Shape};
use crate::text::count;

/// The nanoseconds that one figure may spend on running chains again.
const BUDGET: usize = 15_000_000;

/// The fewest sweeps that are shown after the burn-in.
const AFTER: usize = 40;

/// The fewest and the most chains whose spread is set against the posterior.
const ENSEMBLE: (usize, usize) = (16, 256);

/// The sweeps that one figure may trace, over all its chains.
pub(super) fn affordable(run: &Run) -> usize {
    match (&run.judged, &run.record.source) {
        (Some(retained), Source::BuiltIn) => BUDGET / retained.experiment.sweep_cost(),
        _ => usize::MAX,
    }
}

fn wanted(record: &Record) -> usize {
    record.burn_in + (record.burn_in / 2).max(AFTER)
}

/// For each chain that can be traced, each shown variable at its start and after each sweep.
fn follow(run: &Run, shown: &[Shown], chains: usize, sweeps: usize) -> Vec<Vec<Vec<f64>>> {
    let watched: Vec<_> = shown.iter().filter_map(|shown| Some(shown.model?.1)).collect();
    let chain = |chain| {
        let mut series = vec![Vec::new(); watched.len()];
        for rows in run.trace(chain, &watched)?.take(sweeps + 1) {
            let last = &rows[rows.len() - watched.len()..];
            series.iter_mut().zip(last).for_each(|(series, x)| series.push(*x));
        }
        Some(series)
    };
    (0..if sweeps > 0 { chains } else { 0 }).into_par_iter().filter_map(chain).collect()
}

/// There are no panels for draws whose starts are not known.
pub(super) fn burn_in(run: &Run, shown: &[Shown]) -> Figure {
    let (burn_in, chains) = (run.record.burn_in, run.record.chains.min(FEATURED));
    let chains = follow(run, shown, chains, wanted(&run.record).min(affordable(run) / chains));
    let panel = |(i, shown): (usize, &Shown)| {
        let sweeps = chains.first()?[i].len() - 1;
        let mut panel = Panel::new(shown.name(), Axis::new("sweep", Kind::Count), Axis::linear("value"));
        if burn_in > 0 {
            panel.add("burn-in", Ink::BurnIn, Shape::Span([0.0, burn_in.min(sweeps) as f64]));
        }
        add_quantiles(&mut panel, shown.variable);
        for (k, chain) in chains.iter().enumerate() {
            panel.add(format!("chain {}", k + 1), Ink::Series(k), Shape::Hairlines(vec![outline(&chain[i])]));
        }
        panel.note = cut_short(sweeps, burn_in);
        Some(panel)
    };
    let caption = "The first chains from their starts. Sweeps in the shaded part are dropped, and by its end the \
                   chains should have settled among the exact quantiles.";
    Figure::new("burn-in", "Burn-in", caption, shown.iter().enumerate().filter_map(panel).collect())
}

/// The largest gap between the CDF of many chains at one sweep and the exact one, at the bins' edges.
pub(super) fn measured_distance(run: &Run, shown: &[Shown], bins: &[Bins]) -> Option<Panel> {
    let (record, affordable) = (&run.record, affordable(run));
    let chains = (affordable / wanted(record)).clamp(2 * ENSEMBLE.0, ENSEMBLE.1).min(record.chains);
    let chains = follow(run, shown, chains, wanted(record).min(affordable / chains));
    let length = chains.iter().map(|chain| chain[0].len()).min().filter(|_| chains.len() >= ENSEMBLE.0)?;
    let size = chains.len() as f64;
    let gap = |sweep: usize| {
        let of_variable = |(i, bins): (usize, &Bins)| {
            let below =
                |edge: f64| chains.iter().filter(|chain| chain[i][sweep] <= edge).count() as f64 / size;
            bins.edges.iter().zip(&bins.cdf).map(|(&edge, cdf)| (below(edge) - cdf).abs()).fold(0.0, f64::max)
        };
        [sweep as f64, bins.iter().enumerate().map(of_variable).fold(0.0, f64::max)]
    };
    let later = |&sweep: &usize| (sweep + 1 < length).then(|| (sweep + 1 + sweep / 8).min(length - 1));
    let gaps = std::iter::successors(Some(1), later).map(gap).collect();

    let y = Axis::linear("Kolmogorov distance").within([0.0, 1.04]);
    let mut panel =
        Panel::new(format!("Measured, over {} chains", chains.len()), Axis::new("sweep", Kind::Log), y);
    add_burn_in(&mut panel, record, length - 1);
    // The inequality of Dvoretzky, Kiefer and Wolfowitz, with Massart's (1990) constant, over all variables.
    let noise = (libm::log(2.0 * shown.len() as f64 / 0.05) / (2.0 * size)).sqrt();
    let band = [1, length - 1].map(|sweep| [sweep as f64, 0.0, noise]);
    panel.add("exact draws, 95% of the time", Ink::Exact, Shape::Band(band.into()));
    panel.add("chains", Ink::Estimate, Shape::Lines(vec![gaps]));
    panel.note = cut_short(length - 1, record.burn_in);
    (length > 2).then_some(panel)
}

pub(super) fn distance(record: &Record, measured: Option<Panel>) -> Figure {
    let curve = record.exact.iter().flat_map(|exact| &exact.distance);
    let points: Vec<_> = curve.filter(|distance| distance.kl > 0.0).map(|d| [d.sweep as f64, d.kl]).collect();
    let exact = points.last().filter(|_| points.len() > 1).map(|&[last, _]| {
        let mut panel =
            Panel::new("Exact", Axis::new("sweep", Kind::Log), Axis::new("KL divergence", Kind::Log));
        add_burn_in(&mut panel, record, last as usize);
        panel.add("exact", Ink::Exact, Shape::Lines(vec![points.clone()]));
        panel
    });
    let mut caption = String::from("How far the chains are from the posterior after each sweep.");
    if exact.is_some() {
        caption += " The exact divergence is that of a chain's law, averaged over the starts.";
    }
    if measured.is_some() {
        caption += " The measured distance is the largest gap, over the variables shown, between the chains' CDF and \
                    the exact one; it should sink into the grey band before the burn-in ends.";
    }
    let panels = exact.into_iter().chain(measured).collect();
    Figure::new("distance", "Distance from the posterior", caption, panels)
}

/// A note, if fewer sweeps are shown than the burn-in has.
fn cut_short(sweeps: usize, burn_in: usize) -> String {
    let [shown, all] = [sweeps, burn_in].map(|sweeps| count(sweeps as f64));
    if sweeps < burn_in { format!("the first {shown} of {all} burn-in sweeps") } else { String::new() }
}

fn add_burn_in(panel: &mut Panel, record: &Record, last: usize) {
    if record.burn_in > 1 {
        panel.add("burn-in", Ink::BurnIn, Shape::Span([1.0, record.burn_in.min(last) as f64]));
    }
}
