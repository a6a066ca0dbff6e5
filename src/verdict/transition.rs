//! The transition test: do the steps follow the declared sampler?
//!
//! A Gaussian chain's innovations are independent standard normals from any start, so these tests are
//! exact whatever the burn-in or the mixing.

use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::Evidence;
use super::finding::{Finding, Subject, critical_t, critical_z, share};
use super::scores::pairs;
use super::series::{MIN_BATCHES, batches};
use crate::diagnostics::mean_of_batches;
use crate::draws::Draws;
use crate::numeric::linalg::{Dense, add_scaled, dot, multiply, sum};
use crate::numeric::normal;
use crate::text::significant;
use crate::theory::Innovations;

/// The lags at which an autocorrelation is tested. Different scans can agree at the first.
pub(crate) const TESTED_LAGS: usize = 3;

/// `None` if nothing is known of the steps, or they cannot be tested.
pub(super) fn test(evidence: &Evidence) -> Option<Vec<Finding>> {
    let window =
        Some(evidence.window).filter(|window| window.draws() > 1 && evidence.follows_one_sampler())?;
    let is_fine = evidence.slack.joint < if evidence.precision.is_full() { 1e-9 } else { 1e-7 };
    match evidence.innovations {
        Some(law) if is_fine => Some(test_innovations(evidence, window, law)),
        _ => test_lags(evidence, window),
    }
}

/// Each variable's innovations, chain after chain.
fn innovations(evidence: &Evidence, window: &Draws, law: &Innovations) -> Vec<Vec<f64>> {
    let (count, draws) = (window.chains() * window.draws(), window.draws());
    let mut centred = Vec::with_capacity(count * evidence.names.len());
    for (i, marginal) in evidence.marginals.iter().enumerate() {
        centred.extend(window.variable(i).iter().map(|x| x - marginal.centre));
    }
    let centred = Dense::from_vec(count, evidence.names.len(), centred);
    let (now, before) = (multiply(&centred, &law.now), multiply(&centred, &law.before));
    let differences = |(now, before): (&[f64], &[f64])| {
        let mut innovations = Vec::with_capacity(count);
        for (now, before) in now.chunks(draws).zip(before.chunks(draws)) {
            innovations.extend(now[1..].iter().zip(before).map(|(now, before)| now - before));
        }
        innovations
    };
    now.as_slice().chunks(count).zip(before.as_slice().chunks(count)).map(differences).collect()
}

fn test_innovations(evidence: &Evidence, window: &Draws, law: &Innovations) -> Vec<Finding> {
    let (names, chains, steps) = (evidence.names, window.chains(), window.draws() - 1);
    let (series, pairs, count) =
        (innovations(evidence, window, law), pairs(names.len()), (chains * steps) as f64);
    let level = evidence.alpha * share::TRANSITIONS / (5 * names.len() + pairs.len()) as f64;
    let critical = critical_z(level);
    let mut findings = Vec::new();
    let mut check = |subject: Subject, i: usize, z: f64, what: &str, seen: f64, exact: u8| {
        if z.abs() > critical {
            let fact = format!("{what} {}, exact {exact}", significant(seen, 4));
            findings.push(wrong_step(evidence, subject, i, z.abs() / critical, &fact));
        }
    };

    let squares: Vec<f64> = series.iter().map(|e| dot(e, e)).collect();
    for (i, e) in series.iter().enumerate() {
        check(Subject::Step, i, sum(e) / count.sqrt(), "their noise has mean", sum(e) / count, 0);
        check(
            Subject::Step,
            i,
            chi_square_z(squares[i], count, 1),
            "their noise has sd",
            (squares[i] / count).sqrt(),
            1,
        );
        check(
            Subject::Step,
            i,
            neighbour_z(e),
            "their noise has autocorrelation",
            dot(&e[1..], &e[..e.len() - 1]) / squares[i],
            0,
        );

        let by_chain = e.chunks(steps).map(|chain| dot(chain, chain));
        for odd in [by_chain.clone().fold(f64::INFINITY, f64::min), by_chain.fold(0.0, f64::max)] {
            let z = chi_square_z(odd, steps as f64, chains);
            // A fault of every chain is better told by the tests above.
            check(
                Subject::Step,
                i,
                z.clamp(-1.001 * critical, 1.001 * critical),
                "one chain's noise has sd",
                (odd / steps as f64).sqrt(),
                1,
            );
        }

        // Summed over the chains, the noise keeps its variance only if they are independent.
        let mut across = vec![0.0; steps];
        e.chunks(steps).for_each(|chain| add_scaled(&mut across, 1.0, chain));
        let offset = sum(&across) / steps as f64;
        let shared = across.iter().map(|total| (total - offset).powi(2)).sum::<f64>() / chains as f64;
        let inflation = shared / steps as f64 / (squares[i] / count);
        if chains > 1 && steps > 1 && inflation > 1.3 {
            let z = chi_square_z(shared / (squares[i] / count).max(1.0), steps as f64 - 1.0, 1).max(0.0);
            check(
                Subject::SharedNoise,
                i,
                z,
                "the noise of different chains has correlation",
                (inflation - 1.0) / (chains - 1) as f64,
                0,
            );
        }
    }
    for (a, b) in pairs {
        let product = dot(&series[a], &series[b]);
        let z = product / squares[b].sqrt();
        if z.abs() > critical {
            let what = format!("their noise and that of {} have correlation", names[b]);
            check(Subject::Step, a, z, &what, product / (squares[a] * squares[b]).sqrt(), 0);
        }
    }
    findings
}

/// The normal deviate with the same tail as the most extreme of `tries` chi-squares.
fn chi_square_z(statistic: f64, freedom: f64, tries: usize) -> f64 {
    let standardised = (statistic - freedom) / (2.0 * freedom).sqrt();
    // Near its centre no test rejects, and the CDF of a long sum is slow.
    let Some(law) = ChiSquared::new(freedom).ok().filter(|_| standardised.abs() > 1.0 || freedom < 100.0)
    else {
        return 0.0;
    };
    let tail = if standardised > 0.0 { law.sf(statistic) } else { law.cdf(statistic) };
    normal::quantile((tail * tries as f64).clamp(1e-300, 0.5)).copysign(standardised)
}

/// The products of neighbours, scaled so that given every other innovation they are exactly normal.
fn neighbour_z(e: &[f64]) -> f64 {
    let (mut product, mut weight) = (0.0, 0.0);
    for three in e.windows(3).step_by(2) {
        product += three[1] * (three[0] + three[2]);
        weight += (three[0] + three[2]).powi(2);
    }
    product / f64::sqrt(weight)
}

/// Where only the autocorrelation is known, tests its first lags. The products may be far from normal,
/// so an error must also be 5% of the distance from 1.
///
/// Products of heavy-tailed values may have no variance. Such a variable is tested only where its draws
/// should be uncorrelated, since clipping it leaves them so.
fn test_lags(evidence: &Evidence, window: &Draws) -> Option<Vec<Finding>> {
    let level = evidence.alpha * share::TRANSITIONS / (10 * TESTED_LAGS * evidence.names.len()) as f64;
    let test = |(i, lag): (usize, usize)| {
        let (mixing, steps) = (&evidence.theory.variables[i], window.draws() - lag);
        let (exact, marginal) = (*mixing.acf.as_ref()?.get(lag)?, &evidence.marginals[i]);
        let (values, centre) =
            match evidence.posterior.mean(i).filter(|mean| has_light_tails(evidence, i, *mean)) {
                Some(mean) => (window.variable(i).to_vec(), mean),
                None if exact == 0.0 => {
                    let [low, high] = [-2.0, 2.0].map(|k| marginal.centre + k * marginal.scale);
                    let clipped = Vec::from_iter(window.variable(i).iter().map(|x| x.clamp(low, high)));
                    let mean = sum(&clipped) / clipped.len() as f64;
                    (clipped, mean)
                }
                None => return None,
            };
        let (batches, ess) = (
            batches(window.chains(), steps, MIN_BATCHES),
            (window.chains() * steps) as f64 / mixing.autocorrelation_time?,
        );
        if batches.len() < MIN_BATCHES || ess.max(window.chains() as f64) < 1000.0 {
            return None;
        }
        let pairs = values.chunks(window.draws()).flat_map(|chain| chain.iter().zip(&chain[lag..]));
        let (gaps, squares): (Vec<f64>, Vec<f64>) = pairs
            .map(|(a, b)| (a - centre, b - centre))
            .map(|(a, b)| (a * b - exact * (a * a + b * b) / 2.0, (a * a + b * b) / 2.0))
            .unzip();
        let (mean, variance) =
            mean_of_batches(batches.iter().map(|batch| (batch.len() as f64, sum(&gaps[batch.clone()]))));
        let (excess, error) =
            (mean.abs() / (critical_t(level, batches.len()) * variance.sqrt()), sum(&gaps) / sum(&squares));
        Some((excess > 1.0 && error.abs() > 0.05 * (1.0 - exact.abs())).then(|| {
            let fact = format!("autocorrelation {:.3} at lag {lag}, exact {exact:.3}", exact + error);
            wrong_step(evidence, Subject::Step, i, excess, &fact)
        }))
    };
    let lags = 1..=TESTED_LAGS.min(window.draws() - 1);
    let tested: Vec<_> = (0..evidence.names.len())
        .flat_map(|i| lags.clone().map(move |lag| (i, lag)))
        .filter_map(test)
        .collect();
    (!tested.is_empty()).then(|| tested.into_iter().flatten().collect())
}

/// Whether no draw in a million is 12 sds from the mean, so that fourth powers settle down.
fn has_light_tails(evidence: &Evidence, i: usize, mean: f64) -> bool {
    let posterior = evidence.posterior;
    let beyond = |sd: f64| posterior.cdf(i, mean - 12.0 * sd) + posterior.survival(i, mean + 12.0 * sd);
    posterior.sd(i).is_some_and(|sd| beyond(sd) < 1e-6)
}

fn wrong_step(evidence: &Evidence, subject: Subject, i: usize, excess: f64, fact: &str) -> Finding {
    Finding::new(
        subject,
        i,
        excess,
        format!("{}: the steps are not the declared sampler's: {fact}", evidence.names[i]),
    )
}
