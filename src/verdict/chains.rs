//! Tests of whole chains: copies of each other, chains that do not move or are stuck apart, and swapped axes.

use super::Evidence;
use super::finding::{Finding, Subject, share};
use crate::diagnostics::Sums;
use crate::random::{Purpose, stream};
use crate::text::{count, on_scale};

/// Draws in which a working sampler surely moves.
pub(super) const LONG: usize = 100;

/// The mass above which a continuous variable's value stands for a range.
const ATOM: f64 = 0.004;

/// Two chains that end in the same place, as chains with one seed do wherever they start.
///
/// Independent draws have `k` independent uniforms within `e` of each other with a chance of at most
/// `(2 e)^k`, whatever the autocorrelation. Their last moves must agree too, which keeps
/// rounded draws from matching by chance.
pub(super) fn copies(evidence: &Evidence) -> Option<Finding> {
    let (subset, posterior) = (evidence.subset, evidence.posterior);
    let (chains, draws, variables) = (subset.chains(), subset.draws(), evidence.names.len());
    let mut compared = Vec::from_iter((0..variables).filter(|&i| !posterior.is_discrete(i)).take(4));
    let ends: Vec<f64> =
        (0..variables).flat_map(|i| subset.variable(i)[draws - 1..].iter().step_by(draws)).copied().collect();
    let [mut uniforms, again] = [0, 1].map(|k| {
        let mut uniforms = ends.clone();
        posterior.uniforms_of_many(&mut uniforms, chains, &mut stream(evidence.seed, k, Purpose::Verdict));
        uniforms
    });
    // Uniforms that hold noise differ even between copies, and then one variable's own CDF must do.
    let is_noisy = |&i: &usize| uniforms[i * chains..][..chains] != again[i * chains..][..chains];
    let is_joint = evidence.is_joint && !compared.iter().any(is_noisy);
    compared.truncate(if is_joint { 4 } else { 1 });
    let &first = compared.first().filter(|_| chains > 1 && draws > 1 && evidence.weights.is_none())?;
    let chance = evidence.alpha * share::COPIES / (chains * (chains - 1) / 2) as f64;
    let near = libm::pow(chance, 1.0 / compared.len() as f64) / 2.0
        - 2.0 * evidence.marginals.iter().map(|marginal| marginal.coarseness).fold(0.0, f64::max);
    // Rounded draws tie by chance, and each move that must agree as well makes that rarer.
    let tie = |i: &usize| {
        let marginal = &evidence.marginals[*i];
        (evidence.precision.spacing(marginal.centre.abs() + marginal.scale) / marginal.scale).min(1.0)
    };
    let ties = compared.iter().map(tie).product::<f64>().max(evidence.slack.joint.min(1.0).powi(4));
    let least_moves = (libm::log(chance / ties) / libm::log(tie(&first).clamp(0.05, 0.99))).max(1.0);
    let layout = &evidence.running.layout;
    let abreast = evidence.settings.subset(layout.chains, layout.draws, variables, layout.ensemble).abreast();

    if !is_joint {
        uniforms = ends;
        uniforms[first * chains..][..chains].iter_mut().for_each(|x| *x = posterior.cdf(first, *x));
    }
    let u = |i: usize, chain: usize| uniforms[i * chains + chain];
    let agree = |a: usize, b: usize| compared.iter().all(|&i| (u(i, a) - u(i, b)).abs() <= near);
    // Far from the posterior every CDF is 0 or 1, so the draws themselves must be close beside their steps.
    let move_together = |a: usize, b: usize| {
        let [a, b] = [a, b].map(|chain| &subset.chain(first, chain)[draws - abreast..]);
        let moves = (1..abreast).rev().filter(|&k| a[k] != a[k - 1]).take(8);
        let (count, steps, gaps) = moves.fold((0.0, 0.0, 0.0), |(count, steps, gaps), k| {
            (count + 1.0, steps + (a[k] - a[k - 1]).abs(), gaps + (a[k - 1] - b[k - 1]).abs())
        });
        count >= least_moves && gaps < 0.02 * steps
    };
    let are_apart = |a: usize, b: usize| a / evidence.series.ensemble != b / evidence.series.ensemble;
    // Chains that end on a value with mass of its own, as at the edge of a support, agree by chance.
    let can_tell = |&chain: &usize| {
        is_joint || evidence.precision.mass(posterior, first, subset.chain(first, chain)[draws - 1]) <= ATOM
    };
    let mut order: Vec<usize> = (0..chains).filter(can_tell).collect();
    order.sort_by(|&a, &b| u(first, a).total_cmp(&u(first, b)));
    let (a, b) = order.iter().enumerate().find_map(|(k, &a)| {
        let mut neighbours =
            order[k + 1..].iter().take(64).take_while(|&&b| u(first, b) - u(first, a) <= near);
        neighbours
            .find(|&&b| are_apart(a, b) && agree(a, b) && move_together(a, b))
            .map(|&b| (a.min(b) + 1, a.max(b) + 1))
    })?;
    Some(Finding::new(
        Subject::Copy,
        first,
        1.0,
        format!("{}: chains {a} and {b} end with the same draws", evidence.names[first]),
    ))
}

/// A chain in which a continuous variable never moves, and whether that is beyond chance.
///
/// Metropolis steps repeat values, and in the neck of a funnel they may do so for a whole run. So it is
/// beyond chance only if the other chains never repeat a value or, for a normal target, going by the
/// stickiest of them.
pub(super) fn frozen(evidence: &Evidence) -> Option<(Finding, bool)> {
    let (layout, window) = (&evidence.running.layout, evidence.window);
    let level = evidence.alpha * share::FROZEN / (evidence.names.len() * layout.chains) as f64;
    let check = |i: usize| {
        let chain = evidence.running.overall(i).frozen?;
        let (value, _) = evidence.running.ranges(i).nth(chain)?;
        // A value may also stand for a range, at an edge of the support or once it is rounded.
        if evidence.precision.mass(evidence.posterior, i, value) > ATOM {
            return None;
        }
        let steps = window.draws() - 1;
        let repeats = (window.variable(i).chunks(steps + 1))
            .map(|chain| chain.windows(2).filter(|pair| pair[0] == pair[1]).count());
        let (is_certain, is_odd) = match repeats.filter(|&repeats| repeats < steps).max() {
            Some(most) => {
                let chance = libm::pow((most + 1) as f64 / (steps + 1) as f64, steps as f64);
                let never_repeat = most == 0 && steps > 1;
                (chance < level && (evidence.is_normal || (never_repeat && steps >= LONG)), never_repeat)
            }
            None => (evidence.is_normal && layout.draws >= LONG, true),
        };
        let (name, value) = (&evidence.names[i], on_scale(value, evidence.marginals[i].scale));
        let text = format!(
            "{name}: chain {} stays at {value} for all its {} draws",
            chain + 1,
            count(layout.draws as f64)
        );
        (is_certain || is_odd || layout.draws >= LONG)
            .then(|| (Finding::new(Subject::Frozen, i, 1.0, text), is_certain))
    };
    let can_move =
        |&i: &usize| layout.draws > 1 && !evidence.posterior.is_discrete(i) && evidence.weights.is_none();
    (0..evidence.names.len()).filter(can_move).filter_map(check).min_by_key(|(_, is_certain)| !is_certain)
}

/// A variable whose chains each mix well, but about different means: they are in different modes.
///
/// The two halves of a chain that is merely slow differ by about as much as its draws do.
pub(super) fn stuck_apart(evidence: &Evidence) -> Option<String> {
    let (running, chains) = (evidence.running, evidence.running.layout.chains as f64);
    let check = |i: usize| {
        let halves: Vec<Sums> = running.batches(i, 2).collect();
        let pairs = halves.as_chunks().0.iter();
        let drift = pairs.clone().map(|[a, b]| (a.mean() - b.mean()).powi(2) / 4.0).sum::<f64>() / chains;
        let within = halves.iter().map(|half| half.variance()).sum::<f64>() / (2.0 * chains);
        let means = pairs.map(|&[a, b]| a.merge(b).mean());
        let between = means
            .clone()
            .map(|mean| Sums { count: 1.0, sum: mean, squares: mean * mean })
            .reduce(Sums::merge)?
            .variance();
        (between > 30.0 * drift && between > within / 4.0 && drift < within / 30.0).then(|| {
            let shown = |mean: Option<f64>| {
                on_scale(running.centre[i] + mean.unwrap_or(0.0), evidence.marginals[i].scale)
            };
            let (low, high) = (shown(means.clone().reduce(f64::min)), shown(means.reduce(f64::max)));
            format!(
                "{}: each chain mixes, but in its own mode, with chain means from {low} to {high}",
                evidence.names[i]
            )
        })
    };
    (0..evidence.names.len()).filter(|_| running.layout.draws >= LONG && chains > 1.0).find_map(check)
}

/// Says so if many short "chains" follow on from each other, while the draws within each do not.
pub(super) fn swapped_axes(evidence: &Evidence) -> Option<String> {
    let (window, layout) = (evidence.window, &evidence.running.layout);
    let (chains, draws, values) = (window.chains(), window.draws(), window.variable(0));
    if layout.chains <= layout.draws || draws < 2 || chains * draws < 200 || !evidence.follows_one_sampler() {
        return None;
    }
    let marginal = &evidence.marginals[0];
    let distance = |offset: usize| {
        let pairs = values.iter().zip(&values[offset..]).enumerate();
        let pairs = pairs.filter(|(k, _)| offset > 1 || (k + 1) % draws > 0);
        let distances = pairs.map(|(_, (a, b))| ((a - b).abs() / marginal.scale).min(2.0));
        let (count, sum) = distances.fold((0.0, 0.0), |(count, sum), distance| (count + 1.0, sum + distance));
        sum / count
    };
    let (next_chain, next_draw, far_chain) = (distance(draws), distance(1), distance(chains / 2 * draws));
    let varies = !evidence.posterior.is_discrete(0) || marginal.scale > 1.0;
    (varies && next_chain < 0.6 * next_draw.min(far_chain)).then(|| {
        format!(
            "the first two axes look swapped: each of these {} chains follows on from the one before, as \
             draws do, and their {} draws do not. Put chains first; emcee's get_chain() has draws first",
            count(layout.chains as f64),
            count(layout.draws as f64)
        )
    })
}
