"""From whatever holds draws to the arrays, table or paths that the library reads."""

from __future__ import annotations

import errno
import inspect
import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

Array: TypeAlias = NDArray[np.float64]
Names: TypeAlias = str | Sequence[str] | None

EXPECTED = "draws must have the shape (chains, draws, ...)"
SWAP = "if the draws come first, as in emcee's get_chain(), pass .swapaxes(0, 1)"


class ShapeWarning(UserWarning):
    """An array's axes look as if they are not (chains, draws, ...). Named xarray dimensions never raise it."""


class Reading(TypedDict, total=False):
    """How to read draws."""

    burn_in: int
    trim: bool
    chain_column: str | None
    draw_column: str | None
    weights_column: str | None


class Named(NamedTuple):
    name: str | None
    labels: list[list[str] | None]
    values: Array


@dataclass
class Table:
    titles: list[str] | None
    texts: list[list[str] | None]
    numbers: Array
    index: Array | None


@dataclass
class Given:
    """Draws and how to read them, as `draws.rs` takes them."""

    arrays: list[Named] = field(default_factory=list)
    table: Table | None = None
    paths: list[str] = field(default_factory=list)
    log_weights: Array | None = None
    var_names: list[str] = field(default_factory=list)
    ensemble: int | None = None
    burn_in: int = 0
    trim: bool = False
    chain_column: str | None = None
    draw_column: str | None = None
    weights_column: str | None = None
    #: The xarray Dataset that the arrays are of, if any.
    dataset: Any = None


def whole(name: str, value: int, least: int = 0) -> int:
    """Checks an argument that counts something."""
    if not least <= operator.index(value) < 2**63:
        raise ValueError(f"{name} must be a whole number from {least} to 2**63 - 1, not {value}")
    return operator.index(value)


def real(values: ArrayLike, name: str) -> Array:
    """The values as float64. They are copied only if they are of another type, or not aligned."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array, with chains of one length") from error
    if array.dtype.kind in "cmMSU" or array.dtype.names or (array.dtype.kind == "O" and array.ndim == 0):
        found = type(values).__name__ if array.dtype.kind == "O" else array.dtype
        raise TypeError(f"{name} must hold real numbers, not {found}")
    if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, array.astype(np.float64))
    return array if array.dtype == np.float64 and array.flags.aligned else array.astype(np.float64)


def existing(path: str | os.PathLike[str]) -> str:
    if not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    return os.fspath(path)


def read(
    draws: object,
    var_names: Names = None,
    ensemble: int | None = None,
    log_weights: ArrayLike | None = None,
    **reading: Unpack[Reading],
) -> Given:
    if unknown := sorted(reading.keys() - Reading.__annotations__.keys()):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    given = Given(ensemble=None if ensemble is None else whole("ensemble", ensemble, 1), **reading)
    given.var_names = [var_names] if isinstance(var_names, str) else [] if var_names is None else [*map(str, var_names)]
    burn_in = whole("burn_in", given.burn_in)
    if log_weights is not None:
        given.log_weights = np.atleast_2d(real(log_weights, "log_weights"))[:, burn_in:]
        if given.log_weights.ndim > 2:
            raise ValueError(f"log_weights must have the shape (chains, draws), not {np.shape(log_weights)}")

    if isinstance(draws, str | os.PathLike):
        given.paths = [existing(draws)]
    elif isinstance(draws, list | tuple) and draws and all(isinstance(path, str | os.PathLike) for path in draws):
        given.paths = [existing(path) for path in draws]
    elif hasattr(type(draws), "coords") or hasattr(type(draws), "groups"):
        given.dataset, given.arrays = _of_xarray(draws, given.chain_column or "chain", given.draw_column or "draw")
    elif hasattr(type(draws), "columns"):
        given.table = _of_frame(draws)
    else:
        given.arrays = _of_arrays(draws.items() if isinstance(draws, Mapping) else [(None, draws)], given.ensemble)

    if given.arrays and burn_in:
        length = given.arrays[0].values.shape[1]
        if burn_in >= length:
            raise ValueError(f"a burn-in of {burn_in} leaves none of the {length} draws of a chain")
        given.arrays = [array._replace(values=array.values[:, burn_in:]) for array in given.arrays]
        given.burn_in = 0
    return given


def _of_arrays(items: Any, ensemble: int | None) -> list[Named]:
    found = {key: real(values, "draws" if key is None else f"draws[{key!r}]") for key, values in items}
    shapes = ", ".join(f"{'' if key is None else f'{key}: '}{it.shape}" for key, it in list(found.items())[:8])
    is_one_chain = all(values.ndim == 1 for values in found.values())
    arrays = [
        Named(None if key is None else str(key), [], it[None] if is_one_chain else it) for key, it in found.items()
    ]
    sizes = {array.values.shape[:2] for array in arrays}
    if len(sizes) > 1:
        raise ValueError(
            f"{EXPECTED}, with the same chains and draws in each array, but the shapes are {shapes}; "
            "from NumPyro, pass get_samples(group_by_chain=True)"
        )
    size = sizes.pop() if sizes else ()
    if len(size) < 2 or not all(size) or not any(array.values.size for array in arrays):
        raise ValueError(f"{EXPECTED}, with at least one of each, but found {shapes or 'no array'}")

    (chains, length), widest = size, max(max(array.values.shape[2:], default=1) for array in arrays)
    if ensemble and chains % ensemble:
        raise ValueError(f"{EXPECTED}, and the chains of {shapes} do not make ensembles of {ensemble}; {SWAP}")
    if chains > length or (length < 12 and widest > 10 * length):
        _warn(f"{EXPECTED}, so {shapes} is taken for {chains} chains of {length} draws; {SWAP}; for one chain, [None]")
    return arrays


def _warn(message: str) -> None:
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, ShapeWarning, stacklevel=level)


def _of_xarray(draws: Any, chain: str, draw: str) -> tuple[Any, list[Named]]:
    groups = draws.children if hasattr(type(draws), "children") else {} if hasattr(type(draws), "dims") else draws
    if "posterior" in groups:
        posterior = groups["posterior"]
    elif hasattr(type(draws), "dims") and (not groups or draws.data_vars):
        posterior = draws
    else:
        raise ValueError(f"the draws have no posterior group; pass one of {', '.join(groups) or 'none'} instead")
    if not hasattr(type(posterior), "data_vars"):
        is_named, dataset = posterior.name is not None, posterior.to_dataset(name=posterior.name or "x")
    else:
        is_named, dataset = True, _dataset(posterior)
    if draw not in dataset.dims:
        raise ValueError(f"the draws need the dimensions {chain!r} and {draw!r}, but have {tuple(dataset.dims)}")

    leading = [chain, draw] if chain in dataset.dims else [draw]
    labels = {dim: [*map(str, index)] for dim, index in dataset.indexes.items() if dim not in leading}
    labels = {dim: own for dim, own in labels.items() if len(set(own)) == len(own)}

    def named(name: str | None, variable: Any) -> Named:
        variable = variable.transpose(*leading, ...)
        values = real(variable.values, f"{name}")
        own = [labels.get(dim) for dim in variable.dims[len(leading) :]]
        return Named(name, own, values if chain in leading else values[None])

    def usable(group: Any) -> dict[str, Any]:
        variables = {name: group.variables[name] for name in group.data_vars}
        return {name: it for name, it in variables.items() if {*leading} <= {*it.dims} and it.dtype.kind in "biuf"}

    variables = usable(dataset)
    if not variables:
        raise ValueError(f"the draws have no numeric variable with the dimensions {tuple(leading)}")
    arrays = [named(str(name) if is_named else None, variable) for name, variable in variables.items()]
    if "sample_stats" in groups:
        statistics = _dataset(groups["sample_stats"])
        wanted = {dim: dataset.indexes[dim] for dim in leading if dim in dataset.indexes and dim in statistics.indexes}
        # A posterior is often sliced on its own.
        differing = {dim: index for dim, index in wanted.items() if not index.equals(statistics.indexes[dim])}
        if all(index.isin(statistics.indexes[dim]).all() for dim, index in differing.items()):
            statistics = statistics.sel(differing)
        found = [named(f"sample_stats/{name}", it) for name, it in usable(statistics).items()]
        arrays += [array for array in found if array.values.shape == arrays[0].values.shape[:2]]
    return dataset[list(variables)].transpose(*leading, ...), arrays


def _dataset(group: Any) -> Any:
    return group.to_dataset() if hasattr(type(group), "children") else group


def _of_frame(frame: Any) -> Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        names = frame.column_names if hasattr(frame, "column_names") else frame.columns
        frame = pd.DataFrame({name: np.asarray(frame[name]) for name in names})
    is_titled = not isinstance(frame.columns, pd.RangeIndex)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame, is_titled = frame.reset_index(levels), True
    frame = frame.infer_objects()
    is_number = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=bool)
    return Table(
        titles=[str(title) for title in frame.columns] if is_titled else None,
        texts=[None if number else _texts(frame.iloc[:, k]) for k, number in enumerate(is_number)],
        numbers=np.ascontiguousarray(frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan).T),
        index=pd.factorize(frame.index)[0].astype(np.float64),
    )


def _texts(column: pd.Series[Any]) -> list[str]:
    return [str(cell) for cell in column]
