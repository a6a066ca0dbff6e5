"""The samplers that compare.py times: each one's config, and the same problem as numbers for loops.rs."""

from typing import NamedTuple

import numpy as np

RNG = np.random.default_rng(1)


class Model(NamedTuple):
    label: str
    loop: str
    config: str
    data: list[float]
    sweeps: int
    """Over all the chains: enough for about a second of the plain loop."""


def schools(label: str, y: list[float], sigma: list[float], loop: str = "schools") -> Model:
    sampler = '[sampler]\nkind = "metropolis"' if loop == "walk" else ""
    data = [value for estimate, sd in zip(y, sigma, strict=True) for value in (estimate, sd**-2)]
    return Model(
        label, loop, f'kind = "hierarchical-normal"\ny = {y}\nsigma = {sigma}\n{sampler}', data, 120_000_000 // len(y)
    )


def pumps(label: str, counts: list[float], exposures: list[float]) -> Model:
    data = [value for group in zip(counts, exposures, strict=True) for value in group]
    config = f'kind = "gamma-poisson"\ncounts = {counts}\nexposures = {exposures}'
    return Model(label, "pumps", config, data, 60_000_000 // (10 + len(counts)))


def regression(rows: int, coefficients: int) -> Model:
    x = np.column_stack([np.ones(rows), RNG.standard_normal((rows, coefficients - 1))])
    y = x.sum(axis=1) + RNG.standard_normal(rows)
    fit, r = np.linalg.lstsq(x, y)[0], np.linalg.qr(x)[1]
    columns = "".join(f"data.x{j} = {x[:, j].tolist()}\n" for j in range(1, coefficients))
    config = f'kind = "linear-regression"\nresponse = "y"\ndata.y = {y.tolist()}\n{columns}'
    data = np.concatenate([[coefficients, rows, np.sum((y - x @ fit) ** 2)], fit, r.ravel(), np.linalg.inv(r).ravel()])
    return Model(
        f"Regression, {coefficients} coefficients", "regression", config, data.tolist(), 60_000_000 // coefficients
    )


def beta_binomial(trials: int) -> Model:
    alpha, beta = trials / 8, trials / 4
    config = f'kind = "beta-binomial"\ntrials = {trials}\nalpha = {alpha}\nbeta = {beta}'
    return Model(f"Beta-binomial, {trials:,} trials", "beta-binomial", config, [trials, alpha, beta], 9_000_000)


def mixture(count: int, dim: int) -> Model:
    weights, means = RNG.uniform(0.5, 1, count), RNG.uniform(-1, 1, (count, dim))
    covariances = np.array([rho + (1 - rho) * np.eye(dim) for rho in RNG.uniform(0, 0.6, count)])
    keys = f"weights = {weights.tolist()}\nmeans = {means.tolist()}\ncovariances = {covariances.tolist()}"
    peaks = np.log(weights) - np.linalg.slogdet(covariances)[1] / 2
    data = np.column_stack([peaks, means, np.linalg.inv(covariances).reshape(count, -1)]).ravel().tolist()
    label, config = f"Mixture of {count} in {dim} dimensions", f'kind = "gaussian-mixture"\n{keys}'
    return Model(label, "mixture", config, [dim, *data], 60_000_000 // (count * dim))


def updates(update: str, dim: int) -> Model:
    config = f'kind = "gaussian"\ndim = {dim}\nstructure = "ar1"\ncorrelation = 0.8\n[sampler]\nupdate = "{update}"'
    return Model(f"{update.title()} updates, {dim} dimensions", update, config, [dim, 0.8], 40_000_000 // dim)


def hmc(dim: int) -> Model:
    config = f'kind = "funnel"\ndim = {dim}\nscale = 1\n[sampler]\nkind = "hmc"\nsteps = 16\nstep_size = 0.1'
    return Model(f"HMC on a funnel, {dim} dimensions", "hmc", config, [dim, 16, 0.1], 24_000_000 // dim)


EIGHT: tuple[list[float], list[float]] = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
THIRTY: tuple[list[float], list[float]] = RNG.normal(5, 8, 30).tolist(), RNG.uniform(3, 6, 30).tolist()
MODELS = [
    schools("Eight schools, centred", *EIGHT),
    schools("30 schools", *THIRTY),
    pumps("Pumps", [5, 1, 5, 14, 3, 19, 1, 1, 4, 22], [94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5]),
    pumps("30 pumps", RNG.poisson(RNG.gamma(2, 4, 30)).tolist(), RNG.uniform(2, 20, 30).tolist()),
    regression(21, 4),
    regression(200, 20),
    beta_binomial(16),
    beta_binomial(1000),
    mixture(2, 2),
    mixture(5, 6),
    updates("slice", 2),
    updates("slice", 30),
    updates("metropolis", 2),
    updates("metropolis", 30),
    schools("Random walk, 30 schools", *THIRTY, loop="walk"),
    hmc(10),
    hmc(30),
]
