//! Simulation-based calibration: whether the truth's ranks among a fit's draws are uniform.

use rayon::prelude::*;

use super::look::{Feature, Look, Part, some_of};
use super::ranks::{self, Rank};
use super::screen::share_moved;
use crate::draws::Draws;
use crate::numeric::tails::Tails;
use crate::record::{Band, Deviation, Effect};
use crate::system::cancel::checkpoint;
use crate::text::significant;
use crate::verdict::{Cause, Finding, Law, POWER, Score, Subject, legendre, pairs};

/// The shares of `alpha`: for the ranks' mean and spread, for their ECDF, and for pairs of variables.
const SCORES: f64 = 0.5;
const BAND: f64 = 0.3;
const PAIRS: f64 = 0.2;

/// Where the ECDF of the ranks is held to its band.
const GRID: [f64; 17] =
    [0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99];

/// For normal draws, how fast the first score of a pair's product grows with an error in their correlation.
const CORRELATION_SLOPE: f64 = 0.75;

/// Sums over the replicates, for a variable or a pair.
#[derive(Clone, Copy, Default)]
struct RankSums {
    /// Of the rank's Legendre polynomials of degrees 1 and 2.
    scores: [f64; 2],
    /// Of the share of an error in each that shows among so few draws.
    gains: [f64; 2],
    among: f64,
}

impl RankSums {
    fn of(Rank { share, among }: Rank) -> Self {
        let among = among as f64;
        let first = among / (among + 1.0);
        let scores = [1, 2].map(|degree| legendre(degree, 2.0 * share - 1.0));
        Self { scores, gains: [first, first * (among - 1.0) / (among + 1.0)], among }
    }

    fn add(&mut self, other: &Self) {
        for k in 0..2 {
            self.scores[k] += other.scores[k];
            self.gains[k] += other.gains[k];
        }
        self.among += other.among;
    }
}

/// The sums of each variable and then each pair, and how many of each variable's ranks are below each grid point.
fn tally(draws: &Draws, pairs: &[(usize, usize)], seed: u64) -> (Vec<RankSums>, Vec<[usize; GRID.len()]>) {
    let (variables, task) = (draws.names().len(), draws.chains().div_ceil(64));
    let strides = Vec::from_iter((0..variables).map(|i| ranks::strides(draws, i)));
    let nothing = || (vec![RankSums::default(); variables + pairs.len()], vec![[0; GRID.len()]; variables]);
    let of_task = |first: usize| {
        let (mut sums, mut below) = nothing();
        for replicate in first..draws.chains().min(first + task) {
            checkpoint();
            let ranks = ranks::of_replicate(draws, replicate, &strides, pairs, seed);
            sums.iter_mut().zip(&ranks).for_each(|(sums, rank)| sums.add(&RankSums::of(*rank)));
            for (below, rank) in below.iter_mut().zip(&ranks) {
                below.iter_mut().zip(GRID).for_each(|(below, p)| *below += usize::from(rank.share < p));
            }
        }
        (sums, below)
    };
    let tasks: Vec<_> = (0..draws.chains()).into_par_iter().step_by(task).map(of_task).collect();
    let (mut sums, mut below) = nothing();
    for (more_sums, more_below) in tasks {
        sums.iter_mut().zip(&more_sums).for_each(|(sums, more)| sums.add(more));
        below
            .as_flattened_mut()
            .iter_mut()
            .zip(more_below.as_flattened())
            .for_each(|(all, more)| *all += more);
    }
    (sums, below)
}

/// Tests the fits once, at this level.
pub(super) fn look(part: &Part, alpha: f64, seed: u64) -> Look {
    let (draws, names) = (&part.draws, part.draws.names());
    let (pairs, n, variables) = (pairs(names.len()), draws.chains() as f64, names.len() as f64);
    let (sums, below) = tally(draws, &pairs, seed);
    let mut look = Look::default();
    look.band = band(draws.chains(), alpha * BAND / variables);
    // The mean of a score, how far it may go on that side, and the means that are detected nine times in ten.
    let test = |sums: &RankSums, degree: usize, level: f64| {
        let mean = sums.scores[degree - 1] / n;
        let critical = |is_above| Law::of_polynomial(degree).critical(libm::log(2.0 / level), n, is_above);
        (mean, critical(mean > 0.0), critical(true) + POWER / n.sqrt())
    };

    let (mut too_short, is_continuous) =
        (Vec::new(), Vec::from_iter((0..names.len()).map(|i| !part.is_discrete(i))));
    for (i, name) in names.iter().enumerate() {
        let (mut deviations, mut faults) = ([None; 2], Vec::new());
        for (degree, feature) in [(1, Feature::Mean), (2, Feature::Sd)] {
            let (mean, critical, seen) = test(&sums[i], degree, alpha * SCORES / (2.0 * variables));
            // The score tells how the truth is off among the draws, and the draws are off the other way.
            let error = |mean: f64| {
                let error =
                    Score::Marginal { variable: i, degree }.error_at(mean * n / sums[i].gains[degree - 1]);
                if degree == 1 { -error } else { 1.0 / (1.0 + error) - 1.0 }
            };
            deviations[degree - 1] = Deviation::new(error(mean), error(critical.copysign(mean)).abs());
            if degree == 1 || is_continuous[i] {
                let place = || format!("the {} of `{name}`", ["mean", "sd"][degree - 1]);
                look.could_hide(feature, error(seen).abs().max(error(-seen).abs()), place);
            }
            if mean.abs() > critical {
                let size = Some(error(mean).abs()).filter(|size| *size < 1.0 && is_continuous[i]);
                let (subject, word, detail) = describe(degree, mean > 0.0, size);
                faults.push((subject, mean.abs() / critical, word, detail));
            }
        }
        let ecdf = below[i].map(|below| below as f64 / n);
        let outside =
            look.band.iter().zip(ecdf).find(|(band, share)| !(band.low..=band.high).contains(share));
        if let Some((band, share)) = outside {
            let [seen, due] = [share, band.rank].map(|share| significant(100.0 * share, 2));
            let detail = format!(": the truth is in the lowest {due}% of the draws {seen}% of the time");
            // The band may be the first to see a plain error, which the scores then name.
            let degree = if sums[i].scores[0].abs() > sums[i].scores[1].abs() { 1 } else { 2 };
            let z = sums[i].scores[degree - 1] / n.sqrt();
            let word = if z.abs() > 3.0 { describe(degree, z > 0.0, None).1 } else { "of the wrong shape" };
            faults.push((Subject::Shape, 1.0, word, detail));
        }
        if sums[i].gains[1] < 0.1 * n && is_continuous[i] {
            too_short.push(name);
        }
        look.effects.push(Effect {
            update: None,
            variable: name.clone(),
            moved: share_moved(draws, i, 1),
            mean: deviations[0],
            sd: deviations[1],
            finding: faults
                .iter()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(_, _, word, _)| (*word).to_owned()),
            kept_draws: Some(sums[i].among / n),
            ecdf: ecdf.to_vec(),
        });
        look.findings.extend(faults.into_iter().map(|(subject, excess, word, detail)| {
            Finding::new(subject, i, excess, format!("the fit of `{name}` is {word}{detail}"))
        }));
    }

    for (&(a, b), sums) in pairs.iter().zip(&sums[names.len()..]) {
        let (mean, critical, seen) = test(sums, 1, alpha * PAIRS / pairs.len() as f64);
        let both = || format!("the correlation of `{}` and `{}`", names[a], names[b]);
        if mean.abs() > critical {
            let text = format!("the fit makes {} too {}", both(), if mean > 0.0 { "low" } else { "high" });
            look.findings.push(Finding::new(Subject::Correlation(b), a, mean.abs() / critical, text));
        }
        if is_continuous[a] && is_continuous[b] {
            look.could_hide(Feature::Correlation, seen * n / (CORRELATION_SLOPE * sums.gains[1]), both);
        }
    }

    look.obstacles.extend(some_of(too_short).map(|names| {
        (
            Cause::Untested,
            format!("the fits have too few effective draws to test the spread of {names}; make them longer"),
        )
    }));
    if draws.chains() >= 64 && !(0..names.len()).any(|i| follows_truth(draws, i)) {
        let fact = "the fits are not seen to follow the truth, and the prior itself would pass; add the log likelihood as a variable";
        look.obstacles.push((Cause::Untested, fact.into()));
    }
    look
}

/// What it means that the truth's score is above 0, or below: a subject, a word, and what follows the word.
fn describe(degree: usize, is_above: bool, size: Option<f64>) -> (Subject, &'static str, String) {
    if degree == 1 {
        let size = size.map_or(String::new(), |size| format!("{} sd ", significant(size, 2)));
        return (
            Subject::Mean,
            "biased",
            format!(": it is {size}too {}", if is_above { "low" } else { "high" }),
        );
    }
    let size = size.map_or(String::new(), |size| format!(", by about {}%", significant(100.0 * size, 2)));
    (Subject::Sd, if is_above { "too narrow" } else { "too wide" }, size)
}

/// Limits that the ECDF of `n` uniforms leaves anywhere on the grid with a chance of at most `level`. They are
/// binomial quantiles, as in Säilynoja, Bürkner and Vehtari (2022), with the level shared equally.
fn band(n: usize, level: f64) -> Vec<Band> {
    let tail = level / (2 * GRID.len()) as f64;
    // The least count whose lower tail is more than that.
    let least = |p: f64| {
        let (mut low, mut high) = (0, n);
        while low < high {
            let k = low.midpoint(high);
            let at_most = Tails::beta((n - k) as f64, (k + 1) as f64, 1.0 - p, p).below;
            (low, high) = if at_most > tail { (low, k) } else { (k + 1, high) };
        }
        low
    };
    let share = |count: usize| count as f64 / n as f64;
    GRID.map(|rank| Band { rank, low: share(least(rank)), high: share(n - least(1.0 - rank)) }).to_vec()
}

/// Whether, of two replicates, the one with the larger truth tends to have the larger draws.
fn follows_truth(draws: &Draws, variable: usize) -> bool {
    let agreement = |both: &[f64]| {
        let (a, b) = both.split_at(draws.draws());
        let side = |k: usize| f64::from(a[k] > b[k]) - f64::from(a[k] < b[k]);
        side(0) * (1..a.len()).map(side).sum::<f64>()
    };
    let terms = draws.variable(variable).chunks_exact(2 * draws.draws()).map(agreement);
    let (sum, squares) = terms.fold((0.0, 0.0), |(sum, squares), term| (sum + term, squares + term * term));
    sum > 3.5 * f64::sqrt(squares)
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Binomial, DiscreteCDF};

    use super::*;

    #[test]
    fn the_band_is_of_binomial_quantiles() {
        for n in [30, 1000] {
            for Band { rank, low, high } in band(n, 0.034) {
                let law = Binomial::new(rank, n as u64).unwrap();
                let expected =
                    [0.001, 0.999].map(|p| (0..).find(|&k| law.cdf(k) > p).unwrap() as f64 / n as f64);
                assert_eq!([low, high], expected, "at {rank} of {n}");
            }
        }
    }
}
