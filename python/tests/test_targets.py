import pickle
import re
from pathlib import Path
from typing import Any

import gibbsbench as gb
import jax
import numpy as np
import pytest
from scipy import stats

CONFIGS = sorted(path.stem for path in (Path(__file__).parents[2] / "configs").glob("*.toml"))


def assert_gradient_is_the_slope(target: gb.Target, z: Any) -> None:
    values, gradients = target.value_and_gradient(z)
    np.testing.assert_allclose(values, target.log_density(z), rtol=1e-12, atol=1e-12)
    step = 1e-5 * (z[1:] - z[:-1])
    rise = target.log_density(z[1:] + step) - target.log_density(z[1:] - step)
    np.testing.assert_allclose(rise, 2 * (gradients[1:] * step).sum(axis=-1), rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("name", CONFIGS)
def test_every_built_in_config(name: str) -> None:
    target = gb.target(name)
    x = target.draw(12, seed=3)
    assert x.shape == (12, len(target.names))
    z = target.unconstrain(x)
    assert z.shape == (12, target.dim)
    np.testing.assert_allclose(target.constrain(z), x, rtol=1e-9, atol=1e-12)
    values = target.log_density(z)
    assert np.isfinite(values).all()
    np.testing.assert_array_equal(target.log_density(np.asfortranarray(z.reshape(3, 4, -1))), values.reshape(3, 4))
    assert isinstance(target.log_density(z[0]), float)
    assert target.log_density(z[:0]).shape == (0,)
    # The second is as a study hands it to a sampler.
    for same in [target, gb.Target(target._native)]:
        np.testing.assert_allclose(pickle.loads(pickle.dumps(same)).log_density(z), values, rtol=1e-12)
    if (x % 1 == 0).all(axis=0).any():
        with pytest.raises(ValueError, match="gradient"):
            target.value_and_gradient(z)
    else:
        assert_gradient_is_the_slope(target, z)


def test_densities_are_scipys_with_the_jacobian() -> None:
    normal = stats.multivariate_normal([1, -2], [[2, 0.6], [0.6, 1]])
    z = np.random.default_rng(1).normal(size=(10_000, 2))
    assert np.ptp(gb.target(normal).log_density(z) - normal.logpdf(z)) < 1e-10
    target = gb.target({"a": stats.gamma(2.5), "b": stats.norm(3, 1e-3)})
    z[:, 1] = 3 + z[:, 1] / 1000
    values, gradients = target.value_and_gradient(z)
    expected = stats.gamma(2.5).logpdf(np.exp(z[:, 0])) + z[:, 0] + stats.norm(3, 1e-3).logpdf(z[:, 1])
    np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(gradients, np.c_[2.5 - np.exp(z[:, 0]), (3 - z[:, 1]) * 1e6], rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (stats.gamma(2.5), stats.gamma(2.7)),
        (stats.gamma(0.05), stats.gamma(0.06)),
        (stats.cauchy(), stats.t(1.3)),
        (stats.beta(0.5, 0.5), stats.beta(0.6, 0.6)),
        (stats.poisson(4), stats.poisson(4.3)),
        (stats.poisson(1e9), stats.poisson(1e9 + 5000)),
        (stats.bernoulli(0.3), stats.bernoulli(0.35)),
        (stats.skellam(3, 4), stats.skellam(3, 4.5)),
        (stats.norm([0, 5], 2), stats.norm([0, 5], [2, 2.2])),
        (stats.Normal(mu=1, sigma=2), stats.Normal(mu=1, sigma=2.2)),
        (stats.multivariate_normal(cov=np.eye(2)), stats.multivariate_normal(cov=[[1, 0.1], [0.1, 1]])),
    ],
)
def test_scipy_distributions_are_exact_targets(right: Any, wrong: Any) -> None:
    target = gb.target(right)
    gb.judge(target.draw(80_000).reshape(40, 2000, -1), target).assert_pass()
    assert gb.judge(gb.target(wrong).draw(80_000).reshape(40, 2000, -1), target).status == "fail"


def test_scipy_targets_have_exact_answers_and_are_independent() -> None:
    parts: dict[str, Any] = {"a": stats.gamma(2.5), "k": stats.poisson(4), "c": stats.cauchy()}
    target = pickle.loads(pickle.dumps(gb.target(parts)))
    x = target.draw(40_000).reshape(40, 1000, 3)
    table = gb.judge({"c": x[..., 2], "a": x[..., 0], "k": x[..., 1]}, target).table
    for name, part in parts.items():
        expected = [part.mean(), part.ppf(0.05), part.ppf(0.95)]
        np.testing.assert_allclose(table.loc[name][["exact_mean", "exact_q5", "exact_q95"]], expected, rtol=1e-9)
    x[..., 2] = stats.cauchy.ppf(parts["a"].cdf(x[..., 0]))
    assert gb.judge(x, target).status == "fail"


@pytest.mark.parametrize(
    ("source", "keys", "error", "message"),
    [
        ("eight-school", {}, ValueError, "did you mean `eight-schools`"),
        ("missing.toml", {}, FileNotFoundError, "missing.toml"),
        (None, {"kind": "gaussian", "dims": 3}, ValueError, "dims"),
        ("bivariate", {"correlation": np.nan}, ValueError, "finite"),
        (stats.gamma, {}, TypeError, "frozen"),
        (stats.gamma(-1), {}, ValueError, "parameters"),
        (stats.poisson(3, loc=0.5), {}, ValueError, "whole numbers"),
        (stats.wishart(3, np.eye(2)), {}, TypeError, "univariate"),
        (3, {}, TypeError, "a config is"),
    ],
)
def test_bad_targets(source: Any, keys: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        gb.target(source, **keys)


def test_bad_points() -> None:
    target = gb.target("eight-schools")
    for function in [target.log_density, target.value_and_gradient, target.constrain, target.unconstrain, target.jax()]:
        with pytest.raises(ValueError, match=re.escape("(..., 10)")):
            function(np.zeros((10, 3)))
    assert (target.log_density(np.full((3, 10), [[np.nan], [np.inf], [1e300]])) == -np.inf).all()
    with pytest.raises(ValueError, match="of memory"):
        target.draw(10**15)


@pytest.mark.parametrize("is_double", [False, True])
def test_jax_under_jit_grad_and_vmap(is_double: bool) -> None:
    target = gb.target("eight-schools")
    z = target.unconstrain(target.draw(6)).reshape(2, 3, 10).astype(np.float64 if is_double else np.float32)
    (values, gradients), f = target.value_and_gradient(z), target.jax()
    jax.config.update("jax_enable_x64", is_double)  # type: ignore[no-untyped-call]
    try:
        found = jax.jit(jax.vmap(jax.vmap(jax.value_and_grad(f)), in_axes=1, out_axes=1))(z)
        pairs = [*zip(found, (values, gradients), strict=True), (jax.jit(f)(z), values)]
        pairs += [(jax.grad(f)(z[0, 0]), gradients[0, 0]), (jax.jacfwd(f)(z[0, 0]), gradients[0, 0])]
        for ours, expected in pairs:
            assert ours.dtype == z.dtype
            np.testing.assert_array_equal(ours, expected.astype(z.dtype))
    finally:
        jax.config.update("jax_enable_x64", False)  # type: ignore[no-untyped-call]
