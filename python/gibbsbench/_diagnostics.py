"""Summaries, R-hat, ESS and Monte Carlo errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gibbsbench import _native
from gibbsbench._draws import Given, Names, Reading, read
from gibbsbench._progress import showing
from gibbsbench._result import frame

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack


def summary(
    draws: object,
    var_names: Names = None,
    *,
    quantiles: Sequence[float] = (),
    hdi: float | None = None,
    details: bool = False,
    ensemble: int | None = None,
    log_weights: ArrayLike | None = None,
    progress: bool | None = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Summarises each variable, with the definitions of R's posterior package.

    Args:
        draws: An array (chains, draws, ...), a dict of them, a DataTree, InferenceData, Dataset, DataArray or
            data frame, or one or more paths.
        var_names: The variables to keep: names, arrays such as "theta", or patterns with * and ?.
        quantiles: The probabilities of further quantiles, which come with their ESS and MCSE.
        hdi: The share of the draws in a highest-density interval.
        details: Whether to add the standard quantiles' ESS and MCSE, Pareto k and Geweke's z.
        ensemble: How many neighbouring chains depend on each other, as walkers do.
        log_weights: The logs of importance weights, (chains, draws).
        progress: Whether a long job shows its progress; by default, on a terminal or in a notebook.
        **reading: `burn_in` drops draws from the start of each chain, and `trim` cuts a table's chains to the
            shortest. `chain_column`, `draw_column` and `weights_column` name its special columns, or "none".

    Returns:
        A row for each variable, with the columns of summary.csv. An undefined statistic is NaN.
    """
    given = read(draws, var_names, ensemble, log_weights, **reading)
    with showing("Summarising", progress) as show:
        return frame(_native.summary(given, [*map(float, quantiles)], hdi, bool(details), show))


def rhat(
    draws: object, method: Literal["rank", "split"] = "rank", *, var_names: Names = None, **reading: Unpack[Reading]
) -> Any:
    """R-hat: the larger of the rank-normalised and the folded one, or for "split" that of the draws as they are.

    Returns:
        The shape of one draw: a float or an array, a dict of them, a Dataset or a DataArray. For a data frame or
        paths, a Series. The other arguments are those of `summary`.
    """
    column = _column({"rank": "rhat", "split": "rhat_basic"}, method)
    return _shaped(draws, read(draws, var_names, **reading), column, [])


def ess(
    draws: object,
    method: Literal["bulk", "tail", "mean", "sd", "median", "quantile"] = "bulk",
    *,
    prob: float | None = None,
    var_names: Names = None,
    ensemble: int | None = None,
    log_weights: ArrayLike | None = None,
    **reading: Unpack[Reading],
) -> Any:
    """The effective sample size, shaped like one draw, as for `rhat`. The method "quantile" needs `prob`."""
    column = _column({name: f"ess_{name}" for name in ["bulk", "tail", "mean", "sd", "median", "quantile"]}, method)
    return _shaped(draws, read(draws, var_names, ensemble, log_weights, **reading), column, _quantile(method, prob))


def mcse(
    draws: object,
    method: Literal["mean", "sd", "median", "quantile"] = "mean",
    *,
    prob: float | None = None,
    var_names: Names = None,
    ensemble: int | None = None,
    log_weights: ArrayLike | None = None,
    **reading: Unpack[Reading],
) -> Any:
    """The Monte Carlo standard error, shaped like one draw, as for `rhat`. The method "quantile" needs `prob`."""
    column = _column({name: f"mcse_{name}" for name in ["mean", "sd", "median", "quantile"]}, method)
    return _shaped(draws, read(draws, var_names, ensemble, log_weights, **reading), column, _quantile(method, prob))


def _column(columns: dict[str, str], method: str) -> str:
    if method not in columns:
        raise ValueError(f"method must be one of {', '.join(map(repr, columns))}, not {method!r}")
    return columns[method]


def _quantile(method: str, prob: float | None) -> list[float]:
    if (method == "quantile") != (prob is not None):
        raise ValueError("prob goes with method='quantile', which needs it")
    return [0.5] if method == "median" else [] if prob is None else [prob]


def _shaped(draws: object, given: Given, column: str, quantiles: list[float]) -> Any:
    """One column of the summary, in the shape of one draw."""
    with showing("Summarising", None) as show:
        table = _native.summary(given, quantiles, None, False, show)
    stem = f"{column.split('_')[0]}_quantile_"
    values = next(table[title] for title in table if title.startswith(stem)) if quantiles else table[column]
    if not given.arrays:
        return frame({"variable": table["variable"], column: values})[column]

    by_name = dict(zip(table["variable"], values.tolist(), strict=True))
    keys = given.dataset.data_vars if given.dataset is not None else draws if isinstance(draws, Mapping) else [None]
    arrays = {
        key: np.reshape([by_name.get(name, np.nan) for name in names], array.values.shape[2:])
        for key, array, names in zip(keys, given.arrays, _native.element_names(given), strict=False)
        if any(name in by_name for name in names)
    }
    if given.dataset is None:
        plain = {key: array if array.ndim else float(array) for key, array in arrays.items()}
        return plain if isinstance(draws, Mapping) else plain[None]
    leading = {given.chain_column or "chain": 0, given.draw_column or "draw": 0}
    shaped = given.dataset[list(arrays)].isel(leading, drop=True, missing_dims="ignore").copy(data=arrays)
    for variable in shaped.variables.values():
        variable.encoding = {}
    is_one = not hasattr(type(draws), "groups") and not hasattr(type(draws), "data_vars")
    return shaped[next(iter(arrays))].rename(getattr(draws, "name", None)) if is_one else shaped
