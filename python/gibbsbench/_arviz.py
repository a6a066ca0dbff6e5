"""Running ArviZ's own functions on our kernels."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from gibbsbench import _native
from gibbsbench._draws import Array, Given, Named, real

#: Names as in `diagnostics.rs`, each with a probability.
Statistics: TypeAlias = list[tuple[str, float]]

METHODS = {
    "ess": ["bulk", "tail", "mean", "sd", "median", "quantile"],
    "rhat": ["rank", "split"],
    "mcse": ["mean", "sd", "median", "quantile"],
}

_undo = ExitStack()
_agrees: dict[object, bool] = {}


def accelerate_arviz(enable: bool = True) -> None:
    """Makes `az.summary`, `az.rhat`, `az.ess` and `az.mcse` run on our kernels, and still give ArviZ's values.

    It works with ArviZ 0.23, ArviZ 1 and arviz-stats. Each statistic is compared with ArviZ's own once, and is left
    to ArviZ if they differ. So is any variable that is constant, not finite or of very short chains.

    Args:
        enable: False puts ArviZ back as it was.
    """
    _undo.close()
    if not enable:
        return
    has_backends = all(find_spec(name) for name in ("arviz_stats", "arviz_base"))
    if has_backends:
        _set_backend()
    if (find_spec("arviz") or not has_backends) and import_module("arviz").__version__.startswith("0."):
        _patch_legacy()


def _evaluate(
    ary: Any,
    statistics: Statistics,
    slow: Callable[[Any], Any],
    finish: Callable[[Array, Any], Any] = lambda values, _: values,
    *,
    is_legacy: bool = False,
) -> Array:
    """What `slow` gives for each (chain, draw) matrix of `ary`, along a last axis.

    `finish` makes that from the `statistics` and the array.
    """

    def fast(ary: Any) -> Array:
        given = Given([Named(None, [], np.moveaxis(real(ary, "draws"), (-2, -1), (0, 1)))])
        values = _native.arviz(given, statistics, is_legacy).reshape(*ary.shape[:-2], -1)
        return np.asarray(finish(values, ary))

    key = (*statistics, is_legacy)
    if key not in _agrees:
        # Chains that are short, of odd length, slow and tied show where definitions differ.
        probe = np.random.default_rng(1).normal(size=(4, 2, 43)).cumsum(axis=2).round(1)
        expected = [np.ravel(slow(one)) for one in probe]
        _agrees[key] = np.allclose(fast(probe), expected, rtol=1e-10, atol=0)
    values = fast(ary)
    is_left = np.isnan(values).any(axis=-1) | (not _agrees[key])
    for index in map(tuple, np.argwhere(is_left)):
        values[index] = np.ravel(slow(ary[index]))
    return values


def _is_plain(ary: Any) -> bool:
    return type(ary) is np.ndarray and ary.ndim >= 2 and ary.size > 0 and ary.dtype.kind in "iuf"


def _diagnostic(
    ary: Any, function: str, method: str, slow: Callable[[Any], Any], keys: dict[str, Any], is_legacy: bool
) -> Any:
    """An ESS, R-hat or MCSE of each (chain, draw) matrix; or None if it is one that we do not have."""
    prob = 0.5 if method == "median" else keys.get("prob")
    if method not in METHODS[function] or keys.get("circular") or not _is_plain(ary):
        return None
    if method == "tail":
        prob = (0.05, 0.95) if prob is None and is_legacy else prob
        ends = prob if isinstance(prob, Sequence) else [] if prob is None else [prob, 1 - prob]
        statistics = [("ess_quantile", float(end)) for end in ends] if len(ends) == 2 else []
    elif method in ("median", "quantile"):
        statistics = [(f"{function}_quantile", float(prob))] if isinstance(prob, float) else []
    else:
        statistics = [(f"{function}_{method}", 0.0)] if prob is None else []
    if not statistics:
        return None

    def finish(values: Array, ary: Any) -> Any:
        size = ary.shape[-2] * (ary.shape[-1] // 2 * 2) if keys.get("relative") else 1
        return values.min(axis=-1, keepdims=True) / size

    return _evaluate(ary, statistics, slow, finish, is_legacy=is_legacy)[..., 0][()]


def _interval(prob: float) -> Statistics:
    return [("hdi_low", float(prob)), ("hdi_high", float(prob))]


def _set_backend() -> None:
    """ArviZ 1 takes an object that has its array functions."""
    base = import_module("arviz_stats.base")
    own = base.array_stats

    def diagnostic(function: str) -> Any:
        slow = getattr(own, function)

        def fast(ary: Any, *args: Any, **kwargs: Any) -> Any:
            bound = inspect.signature(slow).bind(ary, *args, **kwargs)
            bound.apply_defaults()
            _, chain_axis, draw_axis, *_ = bound.arguments.values()
            keys, found = dict(list(bound.arguments.items())[3:]), None
            if _is_plain(ary) and chain_axis is not None:
                matrices = np.moveaxis(ary, (chain_axis, draw_axis), (-2, -1))
                found = _diagnostic(matrices, function, keys["method"], functools.partial(slow, **keys), keys, False)
            return slow(ary, *args, **kwargs) if found is None else np.asarray(found)

        return staticmethod(fast)

    def reduction(function: str, statistics: Callable[..., Statistics], usual: dict[str, Any]) -> Any:
        """A function of all draws. It is ours if they are the last two axes, and its other keys are as usual."""
        slow = getattr(own, function)

        def fast(ary: Any, *args: Any, **keys: Any) -> Any:
            others = {key: value for key, value in keys.items() if key not in ("axis", "skipna")}
            is_usual = all(key in usual and value in usual[key] for key, value in others.items())
            if not (_is_plain(ary) and is_usual and np.array_equal(keys.get("axis", ()), [-2, -1])):
                return slow(ary, *args, **keys)
            values = _evaluate(ary, statistics(*args), lambda one: slow(one, *args, **keys))
            return values if args else values[..., 0]

        return staticmethod(fast)

    def tails(prob: float) -> Statistics:
        return [("quantile", (1 - float(prob)) / 2), ("quantile", 1 - (1 - float(prob)) / 2)]

    reductions: dict[str, Any] = {
        "mean": (lambda: [("mean", 0.0)], {"round_to": [None, "none", "None"]}),
        "std": (lambda: [("sd", 0.0)], {"round_to": [None, "none", "None"]}),
        "eti": (tails, {"method": ["linear"]}),
        "hdi": (_interval, {"method": ["nearest"], "circular": [False], "max_modes": [10]}),
    }
    methods = {name: reduction(name, *how) for name, how in reductions.items() if hasattr(own, name)}
    arrays = type("GibbsbenchArray", (type(own),), {**methods, **{name: diagnostic(name) for name in METHODS}})()
    backend = type(base.dataarray_stats)(array_class=arrays)
    backend.array_stats = arrays
    settings = import_module("arviz_base").rcParams
    _undo.callback(settings.__setitem__, "stats.module", settings["stats.module"])
    settings["stats.module"] = backend


def _patch_legacy() -> None:
    """ArviZ 0 has no backends. It loops over variables in `make_ufunc`, which we let our functions skip."""
    arviz, stats, diagnostics, utils = (
        import_module(f"arviz{name}") for name in ("", ".stats.stats", ".stats.diagnostics", ".stats.stats_utils")
    )
    make_ufunc, one_summary, one_hdi = utils.make_ufunc, stats._multichain_statistics, stats._hdi
    batched: dict[Any, Any] = {}

    def patch(module: Any, name: str, value: Any) -> None:
        _undo.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, value)

    def diagnostic(function: str, method: str) -> None:
        slow = getattr(diagnostics, f"_{function}_{method}")

        def many(ary: Any, **keys: Any) -> Any:
            return _diagnostic(ary, function, method, functools.partial(slow, **keys), keys, True)

        def one(ary: Any, *args: Any, **keys: Any) -> Any:
            found = None if args else many(ary, **keys)
            return slow(ary, *args, **keys) if found is None else found

        batched[one] = many
        patch(diagnostics, f"_{function}_{method}", one)

    def summaries(ary: Any, focus: str = "mean") -> Any:
        """The columns that depend on the focus, the tail ESS, and R-hat, which is NaN for one chain."""
        of_mean = [("mcse_mean", 0.0), ("mcse_sd", 0.0), ("ess_bulk", 0.0)]
        first = of_mean if focus == "mean" else [("mcse_quantile", 0.5), ("ess_quantile", 0.5)]
        # R-hat is asked for first, since the bulk ESS then comes free.
        rhat = [("rhat_of_summary", 0.0)] if ary.shape[-2] > 1 else []

        def finish(values: Array, _: Any) -> Any:
            tail = values[..., -2:].min(axis=-1, keepdims=True)
            return np.concatenate([values[..., len(rhat) : -2], tail, values[..., : len(rhat)]], axis=-1)

        def slow(one: Any) -> Any:
            return one_summary(one, focus=focus)[: len(first) + 1 + len(rhat)]

        statistics = [*rhat, *first, ("ess_quantile", 0.05), ("ess_quantile", 0.95)]
        columns = np.moveaxis(_evaluate(ary, statistics, slow, finish, is_legacy=True), -1, 0)
        return (*columns, *([] if rhat else [np.full(ary.shape[:-2], np.nan)]))

    def intervals(ary: Any, out_shape: object = None, **keys: Any) -> Any:
        slow = functools.partial(one_hdi, **keys)
        return None if keys["circular"] else _evaluate(ary, _interval(keys["hdi_prob"]), slow, is_legacy=True)

    def fast_ufunc(func: Any, *args: Any, **kwargs: Any) -> Any:
        looping = make_ufunc(func, *args, **kwargs)
        if func not in batched or args or kwargs.get("n_dims", 2) != 2:
            return looping

        def ufunc(ary: Any, **keys: Any) -> Any:
            found = batched[func](ary, **keys) if _is_plain(ary) else None
            return looping(ary, **keys) if found is None else found

        return ufunc

    for function, methods in METHODS.items():
        for method in methods:
            diagnostic(function, method)
    batched.update({one_summary: summaries, one_hdi: intervals})
    patch(utils, "make_ufunc", fast_ufunc)
    patch(stats, "_make_ufunc", fast_ufunc)
    summary = _legacy_summary(stats.summary)
    for module in (arviz, arviz.stats, stats):
        patch(module, "summary", summary)


def _legacy_summary(slow: Callable[..., Any]) -> Callable[..., Any]:
    """ArviZ 0 fills its table a row at a time, which takes longer than our statistics do."""
    import pandas as pd

    selections = import_module("arviz.sel_utils").xarray_sel_iter

    @functools.wraps(slow)
    def summary(*args: Any, **kwargs: Any) -> Any:
        keys = inspect.signature(slow).bind(*args, **kwargs).arguments
        if keys.get("fmt", "wide") != "wide":
            return slow(**keys)
        joined = slow(**{**keys, "fmt": "xarray", "round_to": "none"})
        labeller = keys.get("labeller") or import_module("arviz.labels").BaseLabeller()
        labels = [labeller.make_label_flat(*selection) for selection in selections(joined, skip_dims={"metric"})]
        titles = joined["metric"].values.tolist()
        rows = [joined.variables[name].transpose(..., "metric").values.reshape(-1, len(titles)) for name in joined]
        if not rows or sum(map(len, rows)) != len(labels):
            return slow(**keys)
        table = pd.DataFrame(np.concatenate(rows, dtype=np.float64), index=labels, columns=titles)
        usual = {title: {"ess_bulk": 0, "ess_tail": 0, "r_hat": 2}.get(title, 3) for title in titles}
        digits = keys.get("round_to")
        return table if digits in ("None", "none") else table.round(usual if digits is None else digits)

    return summary
