import os
import subprocess
import sys
from typing import Any

import arviz as az
import gibbsbench as gb
import numpy as np
import pandas as pd
import pytest
import xarray as xr


def assert_is_record(table: pd.DataFrame, record: Any) -> None:
    assert list(table.index) == [variable["name"] for variable in record["variables"]]
    for column in table:
        expected = [variable.get(column) for variable in record["variables"]]
        np.testing.assert_array_equal(table[column], np.array(expected, float), err_msg=str(column))


@pytest.fixture
def dataset(draws: Any) -> xr.Dataset:
    variables = {"mu": (["chain", "draw"], draws[..., 0, 0] + 1), "w": (["chain", "draw", "school", "year"], draws)}
    return xr.Dataset(variables, {"chain": range(4), "draw": range(301), "school": ["a", "b"], "year": [0, 1, 2]})


def test_arrays_dicts_frames_and_paths_give_the_commands_bits(draws: Any, command: Any) -> None:
    np.save("draws.npy", draws)
    record = command("diagnose", "draws.npy", "--details")
    assert_is_record(gb.summary(draws, details=True), record)
    assert_is_record(gb.summary("draws.npy"), record)
    np.testing.assert_allclose(gb.summary(draws)["sd"], draws.std(axis=(0, 1), ddof=1).ravel(), rtol=1e-13)

    arrays = {"mu": draws[..., 0, 0], "theta": draws[..., 1, :], "log_weight": draws[..., 0, 1] / 4}
    np.savez("draws.npz", **arrays)
    record = command("diagnose", "draws.npz", "--ensemble", 2, "--burn-in", 10)
    assert_is_record(gb.summary(arrays, ensemble=2, burn_in=10), record)
    weights = arrays.pop("log_weight")
    assert_is_record(gb.summary(arrays, ensemble=2, burn_in=10, log_weights=weights), record)

    index = pd.MultiIndex.from_product([list("abcd"), range(301)], names=["chain", "draw"])
    frame = pd.DataFrame(draws.reshape(-1, 6), index, list("uvwxyz")).assign(note="text").sample(frac=1, random_state=1)
    frame.to_csv("draws.csv")
    assert_is_record(gb.summary(frame), command("diagnose", "draws.csv"))
    assert gb.rhat(frame.reset_index()).equals(gb.rhat(["draws.csv"]))
    assert list(gb.summary(pd.DataFrame(draws[0, :, 0])).index) == ["x[1]", "x[2]", "x[3]"]


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_and_dtype_gives_the_same(seed: int) -> None:
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 5), rng.integers(20, 900), *rng.integers(1, 9, size=rng.integers(4)))
    dtype = ["f8", ">f8", "f4", "f2", "i8", "u1", "?", np.longdouble][seed % 8]
    order = rng.permutation(len(shape))
    stored = (rng.random([2 * shape[axis] for axis in order]) * 2.2).round(seed % 3).astype(dtype)  # type: ignore[call-overload]
    view = stored[tuple(slice(None, None, rng.choice([-2, 2])) for _ in shape)].transpose(np.argsort(order))
    plain = np.ascontiguousarray(view, np.float64)
    assert gb.summary(view).equals(gb.summary(plain))
    last: Any = (..., *[-1] * (len(shape) - 2))
    np.testing.assert_array_equal(np.asarray(gb.ess(view))[last], gb.ess(plain[last]))


def test_odd_arrays(draws: Any) -> None:
    packed = np.zeros(draws.shape, [("flag", "u1"), ("value", "f8")])
    packed["value"] = draws
    assert gb.summary(packed["value"]).equals(gb.summary(draws))
    assert gb.summary(draws.tolist()).equals(gb.summary(draws))
    assert np.isnan(gb.rhat(np.ma.masked_greater(draws[..., 0, 0], 2)))
    assert np.isnan(gb.ess(np.ones((4, 100))))
    assert gb.rhat(np.repeat([[0.0], [1.0]], 100, axis=1)) == np.inf
    assert gb.ess(draws[0, :, 0, 0]) == gb.ess(draws[:1, :, 0, 0])


def test_xarray_keeps_names_and_coordinates(draws: Any, dataset: xr.Dataset) -> None:
    table = gb.summary(dataset)
    assert list(table.index[:3]) == ["mu", "w[a,0]", "w[a,1]"]
    tree = xr.DataTree.from_dict({"posterior": dataset})
    statistics = xr.Dataset({"diverging": dataset.mu > 4, "lp": dataset.mu})
    data = az.InferenceData(posterior=dataset, sample_stats=statistics)
    for same in [dataset.transpose("school", "draw", "year", "chain"), tree, tree["posterior"], data]:
        assert gb.summary(same).equals(table)
        ess = gb.ess(same, "tail")
        assert list(ess) == ["mu", "w"]
        assert ess.w.sel(school="b", year=1) == gb.ess(draws, "tail")[1, 1]
    assert gb.mcse(dataset.w).equals(gb.mcse(dataset).w)
    assert gb.rhat(dataset.w.rename(None)).dims == ("school", "year")
    assert gb.rhat(dataset.sel(chain=0)).mu == gb.rhat(dataset.mu.values[0])
    assert list(gb.rhat(data, var_names="w")) == ["w"]
    assert list(gb.summary(data, ["mu", "w[b,*"]).index) == ["mu", "w[b,0]", "w[b,1]", "w[b,2]"]


def test_methods_are_the_summarys_columns(draws: Any) -> None:
    table = gb.summary({"w": draws}, quantiles=[0.2], details=True)
    for function, methods in [(gb.ess, "bulk tail mean sd median"), (gb.mcse, "mean sd median")]:
        for method in methods.split():
            found = function({"w": draws}, method)["w"]  # type: ignore[arg-type]
            np.testing.assert_array_equal(found.ravel(), table[f"{function.__name__}_{method}"])
    np.testing.assert_array_equal(gb.ess(draws, "quantile", prob=0.2).ravel(), table["ess_quantile_0.2"])
    np.testing.assert_array_equal(gb.rhat(draws, "split").ravel(), table["rhat_basic"])


@pytest.mark.parametrize(
    ("draws", "keys", "error", "message"),
    [
        ({"a": np.zeros(400), "b": np.zeros((400, 8))}, {}, ValueError, "group_by_chain"),
        (np.zeros((1000, 32, 2)), {"ensemble": 32}, ValueError, "swapaxes"),
        (np.zeros((4, 0)), {}, ValueError, r"\(chains, draws, \.\.\.\)"),
        (1.0, {}, ValueError, r"\(chains, draws, \.\.\.\)"),
        ({}, {}, ValueError, "no array"),
        ([[1.0, 2.0], [3.0]], {}, ValueError, "one length"),
        (np.zeros((4, 100), complex), {}, TypeError, "real numbers"),
        (None, {}, TypeError, "NoneType"),
        ("missing.csv", {}, FileNotFoundError, "missing.csv"),
        (xr.Dataset({"a": ("sample", np.zeros(9))}), {}, ValueError, "'chain' and 'draw'"),
        (pd.concat([pd.DataFrame({"a": [1.0, 2, 3]})] * 2), {}, ValueError, "start again"),
        (pd.DataFrame(), {}, ValueError, "no draws"),
        ({"theta": np.zeros((4, 100))}, {"var_names": "thta"}, ValueError, "did you mean `theta`"),
        (np.zeros((4, 100)), {"log_weights": np.zeros((100, 4))}, ValueError, r"here \(4, 100\)"),
        (np.zeros((4, 100)), {"hdi": 90}, ValueError, "between 0 and 1"),
        (np.zeros((4, 100)), {"ensemble": -1}, ValueError, "ensemble"),
        (np.zeros((4, 100)), {"burnin": 1}, TypeError, "burnin"),
        (np.broadcast_to(0.0, (4, 10**13)), {}, ValueError, "of memory"),
        (np.broadcast_to(0.0, (4, 100, 10**13)), {}, ValueError, "of memory"),
    ],
)
def test_bad_input_says_what_was_expected(draws: Any, keys: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        gb.summary(draws, **keys)


def test_draws_first_gets_a_warning_at_the_callers_line(draws: Any) -> None:
    with pytest.warns(gb.ShapeWarning, match=r"\(chains, draws, \.\.\.\).*301 chains of 4 draws") as caught:
        gb.rhat(draws.swapaxes(0, 1))
    assert caught[0].filename == __file__


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is in other units")
def test_float64_is_not_copied_whole() -> None:
    code = """if True:
        import resource, numpy as np, gibbsbench as gb
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        draws = np.random.default_rng(1).random((2000, 4, 2000))
        gb.summary(draws[0])
        before = peak()
        gb.summary(draws.swapaxes(0, 1))
        assert peak() - before < draws.nbytes / 4, peak() - before
    """
    subprocess.run([sys.executable, "-c", code], check=True, env={**os.environ, "RAYON_NUM_THREADS": "2"})
