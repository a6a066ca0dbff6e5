//! The functions against libm's, and every width against one lane.

use super::*;
use crate::random::{Purpose, stream, uniform};
use crate::{Simd, Workers};

#[inline(always)]
fn all<R: Real>(x: R) -> [R; 8] {
    [exp(x), exp_m1(x.at_most(700.0)), ln(x), ln_1p(x), logistic(x), ln_gamma(x), digamma(x), x.nearest()]
}

/// Numbers of both signs and every size, most of them moderate, and the special ones.
fn inputs() -> Vec<f64> {
    let rng = &mut stream(1, 0, Purpose::Data);
    let mut draw =
        |k: usize| libm::exp([3.0, 8.0, 740.0][k % 3] * (2.0 * uniform(rng) - 1.0)) * [1.0, -1.0][k % 2];
    let special = [0.0, 1.0, -1.0, 2.0, 8.0, 5e-324, 709.7, 709.8, -745.0, -746.0, f64::MAX, f64::NAN];
    (0..60_000).map(&mut draw).chain(special).chain([f64::INFINITY, f64::NEG_INFINITY]).collect()
}

#[test]
fn the_functions_match_libm_and_statrs() {
    for x in inputs() {
        let check = |name: &str, ours: f64, exact: f64, ulps: f64, floor: f64| {
            let is_close = (ours - exact).abs() <= ulps * f64::EPSILON * exact.abs() + floor;
            assert!(is_close || ours == exact || ours.is_nan() && exact.is_nan(), "{name}({x:e}) = {ours:e}");
        };
        check("exp", exp(x), libm::exp(x), 1.0, 5e-324);
        check("ln", ln(x), libm::log(x), 1.5, 0.0);
        check("ln_1p", ln_1p(x), libm::log1p(x), 2.0, 0.0);
        check("logistic", logistic(x), 1.0 / (1.0 + libm::exp(-x)), 3.0, 1e-308);
        if x.is_normal() && x > 0.0 {
            for gap in [1e-9, 0.001, 0.002, 0.003] {
                assert!(has_log_below(x, ln(x) + gap) && !has_log_below(x, ln(x) - gap), "{x:e}");
            }
        }
        if x < 709.0 {
            check("exp_m1", exp_m1(x), libm::expm1(x), 3.0, 0.0);
        }
        if (1e-300..1e300).contains(&x) {
            check("ln_gamma", ln_gamma(x), libm::lgamma(x), 4.0, 1e-14);
        }
        if (1e-5..1e300).contains(&x) {
            check("digamma", digamma(x), statrs::function::gamma::digamma(x), 8.0, 1e-12);
        }
    }
}

#[test]
fn every_width_gives_the_bits_of_one_lane() {
    fn check<R: Real>(zero: R) {
        for x in inputs().chunks(R::LANES) {
            let together = compiled!(zero, all(gather(zero, x.len(), 1, |lane, _| x[lane])[0])).map(unpack);
            for (lane, &x) in x.iter().enumerate() {
                for (k, (alone, lanes)) in all(x).into_iter().zip(&together).enumerate() {
                    assert!(alone == lanes[lane] || alone.is_nan() && lanes[lane].is_nan(), "{k} at {x:e}");
                }
            }
        }
    }
    for level in Simd::available() {
        for chains in [4, 8, 16] {
            Workers::new(Some(1), Some(level)).unwrap().install(|| with_width!(chains, |zero| check(zero)));
        }
    }
}
