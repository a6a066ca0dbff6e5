"""SciPy's distributions as targets. SciPy itself is never imported."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gibbsbench import _native
from gibbsbench._config import changed
from gibbsbench._draws import Array, whole
from gibbsbench._target import Target

#: The most mass between two knots of a CDF's table, and the most as a share of the tail beyond them.
MASS, SHARE = 2.0**-11, 1 / 16
#: Tails are followed down to the first mass, and divided down to the second.
FARTHEST, FINEST = 1e-20, 1e-13
MOST_KNOTS = 100_000


def is_distribution(source: object) -> bool:
    return hasattr(source, "cdf") or hasattr(source, "rvs")


def as_model(source: Any) -> dict[str, Any] | None:
    """The built-in model that a multivariate distribution is, if any."""
    match type(source).__name__:
        case "multivariate_normal_frozen":
            return {"kind": "gaussian", "mean": source.mean, "covariance": source.cov}
        case "multivariate_t_frozen":
            return {"kind": "student-t", "df": source.df, "mean": source.loc, "covariance": source.shape}
        case "dirichlet_frozen":
            return {"kind": "dirichlet", "alpha": source.alpha}
    return None


@dataclass
class Marginal:
    """One variable, as `marginals.rs` takes it."""

    name: str
    is_discrete: bool
    support: tuple[float, float]
    mean: float | None
    sd: float | None
    knots: list[float]
    below: list[float]
    above: list[float]
    #: The interquartile range.
    scale: float
    log_density: Callable[[Array], Array]
    draw: Callable[[int, np.random.Generator], Array]


class Independent(Target):
    """Independent variables, each with a SciPy distribution."""

    def __init__(
        self, distributions: dict[str, Any], settings: Mapping[str, Any], marginals: list[Marginal] | None = None
    ) -> None:
        self._distributions, self._settings = distributions, settings
        with warnings.catch_warnings():
            # SciPy warns of the overflows that a walk into the tails meets.
            warnings.simplefilter("ignore")
            self._marginals = marginals or [
                _marginal(*one) for item in distributions.items() for one in _scalars(*item)
            ]
        super().__init__(_native.Target(changed(_native.Config.parse(""), settings), self._marginals))

    def _with(self, settings: Mapping[str, Any]) -> Target:
        return Independent(self._distributions, {**self._settings, **settings}, self._marginals)

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[Any, ...]]:
        return Independent, (self._distributions, self._settings)

    def draw(self, n: int, seed: int = 1) -> Array:
        rng = np.random.default_rng(whole("seed", seed))
        return np.stack([marginal.draw(whole("n", n), rng) for marginal in self._marginals], axis=-1, dtype=np.float64)

    def _evaluate(self, rows: Array, gradients: Array | None) -> Array:
        log_jacobian = super()._evaluate(rows, gradients)
        with np.errstate(all="ignore"):
            if gradients is not None:
                # SciPy has no derivatives. Central differences of the fourth order are good to about 1e-10.
                step = 1e-3 * np.array([it.scale if np.isinf(it.support).all() else 1.0 for it in self._marginals])
                a, b, c, d = (self._terms(rows + k * step) for k in (-2, -1, 1, 2))
                gradients += (8 * (c - b) - (d - a)) / (12 * step)
            values: Array = log_jacobian + self._terms(rows).sum(axis=1)
        return np.where(np.isnan(values), -np.inf, values)

    def _terms(self, rows: Array) -> Array:
        columns = zip(self._marginals, self.constrain(rows).T, strict=True)
        return np.stack([marginal.log_density(x) for marginal, x in columns], axis=1)


def _scalars(name: str, distribution: Any) -> Iterator[tuple[str, Any]]:
    """The distribution of each element, where its parameters are arrays."""
    if not hasattr(distribution, "support") or callable(distribution):
        raise TypeError(
            f"{name} must be a frozen univariate distribution, such as scipy.stats.gamma(2.5), not {distribution!r}; "
            "on its own, a target may also be a multivariate_normal, multivariate_t or dirichlet"
        )
    shape = np.shape(distribution.median())
    if not shape:
        yield str(name), distribution
        return
    if not hasattr(distribution, "dist"):
        raise TypeError(f"{name} must have scalar parameters; give a dict with a distribution for each element")
    for index in np.ndindex(shape):
        args = [np.broadcast_to(value, shape)[index] for value in distribution.args]
        keys = {key: np.broadcast_to(value, shape)[index] for key, value in distribution.kwds.items()}
        yield f"{name}[{','.join(str(i + 1) for i in index)}]", distribution.dist(*args, **keys)


def _marginal(name: str, it: Any) -> Marginal:
    if hasattr(it, "ppf"):
        quantile, survival, sd = it.ppf, it.sf, it.std()
        is_discrete = hasattr(it.dist, "pmf")
    else:
        quantile, survival, sd = it.icdf, it.ccdf, it.standard_deviation()
        is_discrete = hasattr(it, "pmf") and bool(it.pmf(it.median()) > 0)

    def draw(n: int, rng: np.random.Generator) -> Any:
        return it.rvs(n, random_state=rng) if hasattr(it, "rvs") else it.sample(n, rng=rng)

    marks = np.asarray(quantile(np.array([0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999])), np.float64)
    if not np.isfinite(marks).all():
        raise ValueError(f"the distribution of {name} has quantiles that are not finite; check its parameters")
    if is_discrete and (marks % 1).any():
        raise ValueError(f"the distribution of {name} is discrete, so it must take whole numbers only")
    low, high = map(float, it.support())
    start = [low - is_discrete] if np.isfinite(low) else _outwards(it.cdf, marks[0], marks[0] - marks[3] - is_discrete)
    end = [high] if np.isfinite(high) else _outwards(survival, marks[-1], marks[-1] - marks[3] + is_discrete)
    knots, below, above = _tabulate(it.cdf, survival, np.unique([*start, *marks, *end]), is_discrete)
    if np.isnan(below).any() or np.isnan(above).any():
        raise ValueError(f"the CDF of {name} is NaN at {knots[np.isnan(below + above)][0]}")
    mean, sd = (float(moment) if np.isfinite(moment) else None for moment in (it.mean(), sd))
    table = knots.tolist(), np.maximum.accumulate(below).tolist(), np.minimum.accumulate(above).tolist()
    log_density = it.logpmf if is_discrete else it.logpdf
    return Marginal(name, is_discrete, (low, high), mean, sd, *table, marks[4] - marks[2], log_density, draw)


def _outwards(tail: Callable[[float], float], x: float, step: float) -> list[float]:
    """Points ever further out, until almost no mass lies beyond."""
    points, mass = [], tail(x)
    while mass > FARTHEST and abs(x := x + step) < 1e300 and (less := tail(x)) <= mass and step:
        points.append(x)
        mass, step = less, 2 * step
    return points


def _tabulate(
    cdf: Callable[[Array], Array], survival: Callable[[Array], Array], knots: Array, is_discrete: bool
) -> tuple[Array, Array, Array]:
    """Halves the gaps between knots until each holds little mass, or cannot be halved."""
    below, above = cdf(knots), survival(knots)
    while len(knots) < MOST_KNOTS:
        mass = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
        tail = np.minimum(below[1:], above[:-1])
        middles = knots[:-1] / 2 + knots[1:] / 2
        middles = np.floor(middles) if is_discrete else middles
        is_coarse = (mass > np.minimum(MASS, SHARE * tail)) & (tail > FINEST)
        gaps = np.flatnonzero(is_coarse & (knots[:-1] < middles) & (middles < knots[1:]))
        if not len(gaps):
            break
        new = middles[gaps]
        knots = np.insert(knots, gaps + 1, new)
        below, above = np.insert(below, gaps + 1, cdf(new)), np.insert(above, gaps + 1, survival(new))
    return knots, below, above
