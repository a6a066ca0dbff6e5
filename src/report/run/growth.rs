//! The error, R-hat and ESS against the number of draws.

use rayon::prelude::*;

use super::batches::Batches;
use super::shown::{Shown, excuse};
use crate::experiment::Run;
use crate::report::figure::{Axis, Figure, Ink, Kind, Panel, Point, Shape};
use crate::text::count;
use crate::theory::autocorrelation_times;

/// The normal quantile of a 95% band.
const Z: f64 = 1.959_963_984_540_054;

/// A length of chain, with the exact autocorrelation time of that length and of half of it.
type Exact = (f64, f64, f64);

pub(super) fn figures(run: &Run, shown: &[Shown]) -> [Figure; 3] {
    let exact = exact(shown, run.record.draws);
    let panels = shown.par_iter().zip(&exact).map(|(shown, exact)| panels(run, shown, exact));
    let (errors, (rhats, esses)): (Vec<_>, _) = panels.unzip();
    [
        Figure::new(
            "error",
            "Running error",
            "The mean of all chains so far, less the exact mean. A right sampler is inside the band 95% of the \
             time, so it may step out briefly; a wrong one is left outside as the band narrows.",
            errors.into_iter().flatten().collect(),
        ),
        Figure::new(
            "rhat",
            "R-hat",
            "Split R-hat of the first draws of every chain. It should fall towards 1 as the exact curve does, where \
             there is one: even a right sampler is above 1.01 while its chains are short. The table's R-hat is of ranks, \
             so it is lower where chains are far apart.",
            rhats,
        ),
        Figure::new(
            "ess",
            "Effective sample size",
            "The ESS of the mean for the first draws of every chain, from batch means. It should come to grow in \
             proportion to the draws; a flat curve means that more draws are adding nothing.",
            esses,
        ),
    ]
}

/// For each variable, the exact values from its first stop on; none where they are not known.
fn exact(shown: &[Shown], draws: usize) -> Vec<Vec<Exact>> {
    let is_known =
        |shown: &&Shown| shown.variable.exact.as_ref().is_some_and(|exact| exact.mixing.ess_mean.is_some());
    let known: Vec<_> = shown.iter().filter(is_known).filter_map(|shown| shown.model).collect();
    let Some((experiment, _)) = known.first() else { return vec![Vec::new(); shown.len()] };

    let firsts =
        shown.iter().flat_map(|shown| &shown.batches).map(|batches| batches.draws(batches.stops()[0]));
    let first = (firsts.min().unwrap_or(draws).min(draws / 4) / 2 * 2).max(4).min(draws);
    let shorter = |&n: &usize| (n > first).then(|| (n * 7 / 16 * 2).max(first));
    let lengths: Vec<_> =
        std::iter::successors(Some(draws), shorter).flat_map(|n| [n, (n / 2).max(1)]).collect();
    let (settings, variables) = (experiment.settings(), known.iter().map(|(_, i)| *i).collect::<Vec<_>>());
    let (target, sampler, thin) = (experiment.target(), &settings.sampler, settings.run.thin);
    let mut times = autocorrelation_times(target, sampler, thin, &variables, &lengths).into_iter();
    let curve = |shown| {
        let times = is_known(&shown).then(|| times.next()).flatten().unwrap_or_default();
        let pairs = lengths.chunks(2).zip(times.chunks(2));
        pairs.rev().map(|(n, time)| (n[0] as f64, time[0], time[1])).collect()
    };
    shown.iter().map(curve).collect()
}

fn panels(run: &Run, shown: &Shown, exact: &[Exact]) -> (Option<Panel>, (Panel, Panel)) {
    let panel = |y: Axis| Panel::new(shown.name(), Axis::new("draws per chain", Kind::Log), y);
    let mut error = panel(Axis::linear("error, in posterior sds"));
    let (mut rhat, mut ess) = (panel(Axis::linear("split R-hat")), panel(Axis::linear("ESS")));
    let truth = shown.variable.exact.as_ref().and_then(|exact| exact.mean.zip(exact.sd));
    let Some(batches) = &shown.batches else {
        let [error, rhat, ess] =
            [error, rhat, ess].map(|panel| Panel { note: excuse(shown.variable), ..panel });
        return (truth.map(|_| error), (rhat, ess));
    };
    let (chains, stops) = (batches.chains() as f64, batches.stops());
    let curve = |of: &dyn Fn(&Batches, usize) -> f64| -> Vec<Point> {
        stops.iter().map(|&stop| [batches.draws(stop) as f64, of(batches, stop)]).collect()
    };

    if let Some((mean, sd)) = truth {
        let errors = curve(&|batches, stop| batches.error(stop, mean) / sd);
        let band =
            |n: f64, time: f64| [n, -Z * (time / (chains * n)).sqrt(), Z * (time / (chains * n)).sqrt()];
        if !exact.is_empty() {
            let bands = exact.iter().map(|&(n, time, _)| band(n, time));
            error.add("exact 95% band", Ink::Exact, Shape::Band(bands.collect()));
        } else if let Some(ess) = shown.variable.summary.ess_mean {
            let time = (run.record.chains * run.record.draws) as f64 / ess;
            let lengths = std::iter::once(run.record.draws as f64 / 4.0).filter(|_| errors.len() == 1);
            let bands = lengths.chain(errors.iter().map(|[n, _]| *n)).map(|n| band(n, time.min(n)));
            error.add("95% band, from the estimated ESS", Ink::Estimate, Shape::Band(bands.collect()));
        }
        error.add("exact mean", Ink::Exact, Shape::Levels(vec![0.0]));
        error.add_dotted("estimate", Ink::Estimate, errors);
    }

    let typical = |&(n, _, time): &Exact| {
        let half = (n / 2.0).floor();
        [n, ((half - 1.0) / (half - time)).sqrt()]
    };
    let exact_ess = exact.iter().map(|&(n, time, _)| [n, chains * n / time]).collect();
    for (panel, exact, estimates) in [
        (&mut rhat, exact.iter().map(typical).collect(), curve(&Batches::rhat)),
        (&mut ess, exact_ess, curve(&Batches::ess)),
    ] {
        if estimates.iter().any(|[_, y]| y.is_finite()) {
            panel.add("exact", Ink::Exact, Shape::Lines(vec![exact]));
            panel.add_dotted("estimate", Ink::Estimate, estimates);
        } else {
            panel.note = excuse(shown.variable);
        }
    }
    ess.ground(5.0);
    if !rhat.marks.is_empty() {
        rhat.add("1.01", Ink::Alert, Shape::Levels(vec![1.01]));
    }
    if batches.chains() < run.record.chains {
        for panel in [&mut error, &mut rhat, &mut ess].into_iter().filter(|panel| panel.note.is_empty()) {
            panel.note = format!("the first {} chains", count(chains));
        }
    }
    (truth.map(|_| error), (rhat, ess))
}
