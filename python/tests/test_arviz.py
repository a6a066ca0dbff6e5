"""The backend gives ArviZ's own values, in ArviZ and in arviz-stats."""

from collections.abc import Callable, Iterator
from typing import Any

import arviz
import arviz_stats
import gibbsbench as gb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from gibbsbench import _arviz

pytestmark = pytest.mark.filterwarnings("ignore")
libraries = pytest.mark.parametrize("az", [arviz, arviz_stats], ids=["arviz", "arviz-stats"])


@pytest.fixture(autouse=True)
def restore() -> Iterator[None]:
    yield
    gb.accelerate_arviz(False)


def before_and_after(call: Callable[[], Any]) -> tuple[Any, Any]:
    gb.accelerate_arviz(False)
    before = call()
    gb.accelerate_arviz()
    return before, call()


def awkward(chains: int, draws: int) -> xr.Dataset:
    rng = np.random.default_rng(draws)
    noise = rng.normal(size=(chains, draws + 1, 2, 2))
    walk, noise, earlier = noise[:, 1:].cumsum(axis=1), noise[:, 1:], noise[:, :-1]
    arrays = {
        "normal": noise,
        "walk": walk,
        "antithetic": noise - 0.95 * earlier,
        "sticky": np.repeat(noise, 7, axis=1)[:, :draws],
        "apart": noise + 5 * np.arange(chains)[:, None, None, None],
        "heavy": noise / earlier,
        "counts": rng.poisson(3, noise.shape),
        "flags": (noise > 1).astype(int),
        "tiny": noise * 1e-9,
        "constant": np.ones_like(noise),
        "missing": np.where(noise > 2.5, np.nan, noise),
    }
    variables = {name: (["chain", "draw", "row", "column"], values) for name, values in arrays.items()}
    coords = {"chain": range(chains), "draw": range(draws), "row": ["a", "b"], "column": [0, 1]}
    return xr.Dataset({**variables, "scalar": (["chain", "draw"], noise[..., 0, 0])}, coords)


@libraries
@pytest.mark.parametrize("shape", [(4, 250), (3, 67), (1, 101), (2, 14), (2, 7)])
def test_summaries(az: Any, shape: tuple[int, int]) -> None:
    data = awkward(*shape)
    is_legacy = az.__version__.startswith("0.2")
    others = [{"stat_focus": "median"}] if is_legacy else [{"kind": "all_median"}, {"kind": "stats", "ci_kind": "hdi"}]
    for keys in [{}, *others]:
        before, after = before_and_after(lambda keys=keys: az.summary(data, round_to="none", **keys))  # type: ignore[misc]
        pd.testing.assert_frame_equal(after, before, rtol=1e-8, atol=1e-22)


@libraries
def test_the_table_is_laid_out_and_rounded_as_before(az: Any) -> None:
    data = awkward(4, 50)[["normal", "scalar"]]
    for keys in [{}, {"round_to": 1}, {"fmt": "long"}, {"var_names": "scalar", "kind": "diagnostics"}]:
        before, after = before_and_after(lambda keys=keys: az.summary(data, **keys))  # type: ignore[misc]
        pd.testing.assert_frame_equal(after, before)


@libraries
@pytest.mark.parametrize(
    ("function", "keys"),
    [
        *[("ess", {"method": method}) for method in ["bulk", "tail", "mean", "sd", "median", "mad"]],
        ("ess", {"method": "quantile", "prob": 0.2, "relative": True}),
        ("ess", {"method": "tail", "prob": (0.1, 0.8)}),
        *[("rhat", {"method": method}) for method in ["rank", "split", "folded"]],
        *[("mcse", {"method": method}) for method in ["mean", "sd", "median"]],
        ("mcse", {"method": "quantile", "prob": 0.9}),
    ],
)
def test_diagnostics(az: Any, function: str, keys: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    if (function, keys["method"]) == ("mcse", "sd"):
        # With Numba, ArviZ 0.23 itself raises a TypeError here.
        monkeypatch.setattr(arviz.Numba, "numba_flag", False)
    data = awkward(3, 81)
    before, after = before_and_after(lambda: getattr(az, function)(data, **keys))
    xr.testing.assert_allclose(after, before, rtol=1e-8, atol=0)
    if "prob" in keys or keys["method"] != "tail":
        before, after = before_and_after(lambda: getattr(az, function)(data["scalar"].values, **keys))
        np.testing.assert_allclose(after, before, rtol=1e-8)


def test_ordinary_draws_are_not_left_to_arviz(monkeypatch: pytest.MonkeyPatch) -> None:
    data = awkward(4, 100)[["normal", "walk", "sticky", "scalar"]]
    gb.accelerate_arviz()
    libraries = [arviz, arviz_stats]
    expected = [az.summary(data) for az in libraries]
    # Before version 1, arviz-stats has an MCSE of the sd that is its own.
    excused = [(("mcse_sd", 0.0), False)] if arviz_stats.__version__.startswith("0.") else []
    assert [key for key, agrees in _arviz._agrees.items() if not agrees] == excused
    monkeypatch.setattr("scipy.stats.rankdata", None)
    for az, table in zip(libraries, expected, strict=True):
        assert az.summary(data).equals(table)
