"""Checks the integrated posteriors against brute-force grids, on data of many sizes and scales.

Usage: python tests/peers/integrals.py path/to/gibbsbench
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import special

TOLERANCE = 1e-6
QUANTILES = {"q5": 0.05, "median": 0.5, "q95": 0.95}


def exact(binary, model):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "model.toml")
        config.write_text("[model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in model.items()))
        done = subprocess.run([binary, "exact", config, "--json"], stdout=subprocess.PIPE, check=True)
    return [variable["exact"] for variable in json.loads(done.stdout)["variables"]]


def zoom(log_density, axes, points, depth):
    """Shrinks a grid onto the mass; returns its axes and their weights."""
    for _ in range(8):
        grids = [np.linspace(low, high, points) for low, high in axes]
        heights = log_density(*np.meshgrid(*grids, indexing="ij", sparse=True))
        kept = np.nonzero(heights > heights.max() - depth)
        margins = [(high - low) / 12 for low, high in axes]
        axes = [(g[k.min()] - margin, g[k.max()] + margin) for g, k, margin in zip(grids, kept, margins)]
    weights = np.exp(heights - heights.max())
    return np.meshgrid(*grids, indexing="ij", sparse=True), weights / weights.sum()


def errors(found, weights, mean, variance, cdf=None):
    """The errors in a variable's answers, given its mean, variance and CDF at each grid point."""
    centre = (weights * mean).sum()
    sd = np.sqrt((weights * (variance + (mean - centre) ** 2)).sum())
    yield abs(found["mean"] - centre) / sd
    yield abs(found["sd"] / sd - 1)
    if cdf:
        yield from (abs((weights * cdf(found[key])).sum() - p) for key, p in QUANTILES.items() if found[key] > 1e-300)


def hierarchical_normal(found, y, sigma, mu_sd=5, tau_scale=5):
    y, sigma = np.array(y)[:, None], np.array(sigma)[:, None]

    def given(tau):
        v = sigma**2 + tau**2
        variance = 1 / ((1 / v).sum(0) + mu_sd**-2.0)
        return v, (y / v).sum(0) * variance, variance

    def log_density(t):
        v, mean, variance = given(np.exp(t))
        misfit = (np.log(v) + (y - mean) ** 2 / v).sum(0) + (mean / mu_sd) ** 2 - np.log(variance)
        return t - np.log1p((np.exp(t) / tau_scale) ** 2) - misfit / 2

    (t,), weights = zoom(log_density, [(-80, 60)], 4000, 90)
    tau = np.exp(t)
    v, mu, mu_variance = given(tau)
    share = sigma**2 / v
    means = [mu, *(share * mu + tau**2 / v * y)]
    variances = [mu_variance, *(share * tau**2 + share**2 * mu_variance)]
    yield from errors(found[1], weights, tau, 0)
    for answers, m, s2 in zip(found[:1] + found[2:], means, variances):
        yield from errors(answers, weights, m, s2, lambda x, m=m, s2=s2: special.ndtr((x - m) / np.sqrt(s2)))


def gamma_poisson(found, counts, exposures, alpha_rate=1, beta_shape=0.1, beta_rate=1):
    def log_density(a, b):
        alpha, beta = np.exp(a), np.exp(b)
        total = a - alpha_rate * alpha + beta_shape * b - beta_rate * beta
        total = total - alpha * sum(np.log1p(t / beta) for t in exposures)
        total = total - sum(y * np.log1p(beta / t) for y, t in zip(counts, exposures))
        return total - sum(special.betaln(alpha, y) for y in counts if y)

    (a, b), weights = zoom(log_density, [(-40, 14), (-300, 30)], 1200, 36)
    alpha, beta = np.exp(a), np.exp(b)
    yield from errors(found[0], weights, alpha, 0)
    yield from errors(found[1], weights, beta, 0)
    for answers, y, t in zip(found[2:5], counts, exposures):
        shape, rate = alpha + y, beta + t
        yield from errors(
            answers, weights, shape / rate, shape / rate**2, lambda x, k=shape, r=rate: special.gammainc(k, r * x)
        )


def cases():
    rng = np.random.default_rng(1)
    y, sigma = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
    for scale in [1e-8, 1, 1e8]:
        yield hierarchical_normal, {"y": y * scale, "sigma": sigma * scale}
    yield hierarchical_normal, {"y": y[:2], "sigma": sigma[:2]}
    yield hierarchical_normal, {"y": y + 1e6, "sigma": sigma / 100, "mu_sd": 1e7, "tau_scale": 1e-3}
    yield hierarchical_normal, {"y": 27 + y[:4] / 200, "sigma": sigma[:4] / 100, "mu_sd": 4}
    for spread in [0, 30]:
        sigma = rng.uniform(0.5, 2, 1000)
        yield hierarchical_normal, {"y": rng.normal(3, np.hypot(sigma, spread)), "sigma": sigma}

    counts = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
    exposures = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    for more, longer in [(1, 1), (1, 1e-8), (1, 1e8), (10**7, 1), (10**7, 1e7), (0, 1)]:
        yield gamma_poisson, {"counts": counts * more, "exposures": exposures * longer}
    yield gamma_poisson, {"counts": [3], "exposures": [2]}
    yield gamma_poisson, {"counts": [0, 5, 9], "exposures": [1e-4, 4, 3]}
    yield gamma_poisson, {"counts": [9, 11, 10, 8], "exposures": [1] * 4, "alpha_rate": 0.01, "beta_rate": 0.01}
    for shape in [0.05, 40]:
        exposures = rng.uniform(10, 100, 1000).round()
        yield gamma_poisson, {"counts": rng.poisson(rng.gamma(shape, 1, 1000) * exposures), "exposures": exposures}


def main():
    failures = 0
    for number, (check, keys) in enumerate(cases(), 1):
        keys = {key: np.asarray(value).tolist() for key, value in keys.items()}
        kind = check.__name__.replace("_", "-")
        worst = np.max(list(check(exact(sys.argv[1], {"kind": kind, **keys}), **keys)))
        print(f"{number:2} {kind}: largest error {worst:.1e}")
        failures += not worst < TOLERANCE
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
