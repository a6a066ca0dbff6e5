//! Quantiles of distributions whose CDF is costly.

use super::normal;
use super::tails::Tails;

/// The `p` quantile of a continuous distribution with about this centre and spread.
///
/// It brackets the answer, then applies the Illinois form of regula falsi to normal scores, on
/// which most CDFs are nearly straight.
pub(crate) fn quantile(tails: impl Fn(f64) -> Tails, p: f64, centre: f64, spread: f64) -> f64 {
    let score = |Tails { below, above }| {
        let z = normal::quantile_of_log(libm::log(f64::min(below, above).max(f64::MIN_POSITIVE)));
        if below < above { z } else { -z }
    };
    let goal = score(Tails::at(p));
    let point = |x: f64| (x, score(tails(x)) - goal);

    let mut newest = point(centre + spread * goal);
    let (mut other, mut step) = (newest, -1.5 * spread * newest.1);
    for _ in 0..300 {
        if newest.1.abs() < 1e-11 {
            break;
        }
        if other.1 * newest.1 > 0.0 {
            (other, newest) = (newest, point(newest.0 + step));
            step *= 4.0;
            continue;
        }
        let next = point(newest.0 + (other.0 - newest.0) * (newest.1 / (newest.1 - other.1)));
        if next.0 == newest.0 {
            break;
        }
        other = if next.1 * newest.1 < 0.0 { newest } else { (other.0, other.1 / 2.0) };
        newest = next;
    }
    newest.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inverts_a_cauchy_from_a_poor_guess() {
        for p in [1e-9, 0.05, 0.5, 0.7, 0.999] {
            let exact = -1.0 / (std::f64::consts::PI * p).tan();
            let found = quantile(|x| Tails::student(1.0, x), p, 300.0, 0.01);
            assert!((found - exact).abs() < 1e-9 * (1.0 + exact.abs()), "{found} for {exact}");
        }
    }
}
