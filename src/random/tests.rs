//! The variates against their exact distributions, into the far tails and at extreme parameters.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Purpose, Streams, stream};
use crate::lanes::{Real, compiled, gather, unpack, with_width};
use crate::numeric::tails::Tails;

/// A distribution to draw from, in any width.
pub(crate) trait Variate {
    /// `scale` is 1 in the lanes that are tested, and anything from 0.001 to 1,000 in their neighbours.
    fn draw<R: Real>(&self, scale: R, rng: &mut Streams<R>) -> R;
}

/// Declares a [`Variate`] with these fields.
macro_rules! variate {
    ($name:ident($($field:ident),*), |$scale:ident, $rng:ident| $draw:expr) => {
        struct $name { $($field: f64),* }
        impl $crate::random::tests::Variate for $name {
            #[inline(always)]
            fn draw<R: $crate::lanes::Real>(&self, $scale: R, $rng: &mut $crate::random::Streams<R>) -> R {
                let Self { $($field),* } = *self;
                $draw
            }
        }
    };
}
pub(crate) use variate;

/// `count` draws, in order of size. A lane must give those of a chain alone, whatever its neighbours draw.
fn sorted_draws(variate: &impl Variate, count: usize) -> Vec<f64> {
    fn run<R: Real>(zero: R, variate: &impl Variate, rows: usize, scale: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut rng = Streams::new(zero, R::LANES, |lane| stream(1, lane, Purpose::Lane));
        let (scale, mut draws) = (gather(zero, R::LANES, 1, |lane, _| scale(lane))[0], Vec::new());
        compiled!(zero, {
            for _ in 0..rows / R::LANES {
                draws.extend_from_slice(&unpack(variate.draw(scale, &mut rng))[..R::LANES]);
            }
        });
        draws
    }
    let lanes = crate::lanes::Width::most_lanes();
    let mixed =
        with_width!(lanes, |zero| run(zero, variate, 2000 * lanes, |lane| [1.0, 1e-3, 0.3, 1e3][lane % 4]));
    assert!(
        mixed.into_iter().step_by(lanes).eq(run(0.0, variate, 2000, |_| 1.0)),
        "a lane depends on others"
    );
    let mut draws = with_width!(lanes, |zero| run(zero, variate, count, |_| 1.0));
    draws.sort_unstable_by(f64::total_cmp);
    draws
}

/// Checks the counts beyond order statistics from the least to the greatest, by Chernoff's bound. A false alarm
/// has a chance below 1e-7. `tails(x)` gives the chance of `x` or less, and of more.
pub(crate) fn assert_follows(variate: &impl Variate, tails: impl Fn(f64) -> Tails, what: &str) {
    const COUNT: usize = 1 << 19;
    let (draws, n) = (sorted_draws(variate, COUNT), COUNT as f64);
    let ranks = (0..17).map(|power| 1 << power).chain((1..32).map(|k| k * COUNT / 32));
    for x in ranks.flat_map(|rank| [draws[rank - 1], draws[COUNT - rank - 1]]) {
        let (below, Tails { below: p, above: q }) =
            (draws.partition_point(|draw| *draw <= x) as f64, tails(x));
        let term = |count: f64, p: f64| if count == 0.0 { 0.0 } else { count * libm::log(count / (n * p)) };
        assert!(term(below, p) + term(n - below, q) < 22.0, "{what}: {below} of {n} up to {x:e}, for {p:e}");
    }
}

#[test]
fn a_stream_is_rands_xoshiro() {
    let mut ours = Streams::from(&mut stream(3, 1, Purpose::Lane));
    let mut theirs = Xoshiro256PlusPlus::from_rng(&mut stream(3, 1, Purpose::Lane));
    assert!((0..100).all(|_| ours.word() == theirs.next_u64()));
}

#[test]
fn normals_and_exponentials_are_exact() {
    variate!(Normal(), |_scale, rng| rng.normal());
    variate!(Exponential(), |_scale, rng| rng.exponential());
    assert_follows(&Normal {}, Tails::normal, "normal");
    assert_follows(
        &Exponential {},
        |x| Tails { below: -libm::expm1(-x), above: libm::exp(-x) },
        "exponential",
    );
}

#[test]
fn gammas_are_exact() {
    variate!(Gamma(shape), |scale, rng| rng.gamma(scale * shape));
    variate!(LogGamma(shape), |scale, rng| rng.log_gamma(scale * shape));
    for shape in [0.05, 0.999, 1.0, 1.4, 4.5, 300.0, 1e9] {
        assert_follows(&Gamma { shape }, |x| Tails::gamma(shape, x), &format!("gamma({shape})"));
    }
    // Far below 1, the CDF is x^shape / Gamma(shape + 1).
    let far = |t: f64| Tails::at(libm::exp(1e-4 * t - libm::lgamma(1.0001)));
    let tails = |t: f64| if t < -40.0 { far(t) } else { Tails::gamma(1e-4, libm::exp(t)) };
    assert_follows(&LogGamma { shape: 1e-4 }, tails, "log gamma");
}

#[test]
fn betas_are_exact_at_both_ends() {
    variate!(LogOdds(a, b), |scale, rng| {
        let (x, y) = rng.beta(scale * a, scale.like(b));
        crate::lanes::ln(x) - crate::lanes::ln(y)
    });
    for (a, b) in [(0.05, 0.05), (0.5, 3.0), (1.0, 1.0), (7.0, 0.1), (2e6, 5.0), (1e8, 1e8)] {
        let tails = |t: f64| Tails::beta(a, b, 1.0 / (1.0 + libm::exp(-t)), 1.0 / (1.0 + libm::exp(t)));
        assert_follows(&LogOdds { a, b }, tails, &format!("beta({a}, {b})"));
    }
}

#[test]
fn binomials_are_exact_by_both_methods() {
    variate!(Count(n, p), |scale, rng| rng.binomial(n, (scale * p).at_most(1.0)));
    let cases = [(1, 0.3), (16, 0.9), (59, 0.5), (60, 0.5), (3100, 0.01), (2000, 0.7), (10_000_000, 1e-6)];
    for (n, p) in cases.into_iter().chain([(10_000_000, 0.4), (5, 1e-300), (5, 1.0)]) {
        let exact = Binomial::new(p, n).unwrap();
        // statrs loses its digits for many trials.
        let tails = |k: f64| match k as u64 {
            k if k == n || n < 5000 => Tails { below: exact.cdf(k), above: exact.sf(k) },
            _ => Tails::beta(k + 1.0, n as f64 - k, p, 1.0 - p).mirrored(),
        };
        assert_follows(&Count { n: n as f64, p }, tails, &format!("binomial({n}, {p})"));
    }
}
