"""What a verdict, a check, a run or a study gives."""

from __future__ import annotations

import html
import itertools
import json
import os
import re
import shutil
import weakref
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from gibbsbench import _native
from gibbsbench._draws import Array

if TYPE_CHECKING:
    import pandas as pd

Status: TypeAlias = Literal["pass", "fail", "inconclusive"]

#: What a study calls the sampler that its config describes.
BUILT_IN = "built-in"


def frame(columns: dict[str, Any]) -> pd.DataFrame:
    """A table whose rows are variables."""
    import pandas as pd

    return pd.DataFrame(columns, index=pd.Index(columns.pop("variable"), name="variable"))


class Result:
    """A verdict, and all that it rests on. It is true only if it is a pass.

    It prints as the command does, and shows its report in a notebook.
    """

    def __init__(self, run: _native.Run) -> None:
        self._native: Any = run

    @property
    def status(self) -> Status:
        """One of "pass", "fail" and "inconclusive"."""
        status: Status = self._verdict["status"]
        return status

    @property
    def reasons(self) -> list[str]:
        """Why it is not a pass."""
        return list(self._verdict["reasons"])

    @cached_property
    def record(self) -> dict[str, Any]:
        """The whole result, as the command's --json prints it."""
        return dict(json.loads(self._native.json()))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of summary.csv: a run's variables, or a check's effects. For a study, those of cells.csv."""
        import pandas as pd

        columns = self._native.table()
        return pd.DataFrame(columns) if "update" in columns else frame(columns)

    @property
    def draws(self) -> Array:
        """The kept draws, (chains, draws, variables), with the variables in the record's order.

        Raises:
            AttributeError: If they were not stored, as in a study or with store = false.
        """
        if self._draws is None:
            raise AttributeError("this result has no draws: a study keeps none, nor a run with store = false")
        return self._draws

    def to_arviz(self) -> Any:
        """The draws as ArviZ holds them: a DataTree or, before ArviZ 1, an InferenceData."""
        import arviz
        import xarray as xr

        stems: dict[str, dict[tuple[str, ...], int]] = {}
        for place, variable in enumerate(self.record["variables"]):
            element = re.fullmatch(r"(.+?)\[(.+)\]", variable["name"])
            stem, index = (element[1], tuple(element[2].split(","))) if element else (variable["name"], ())
            stems.setdefault(stem, {})[index] = place
        chains, draws, _ = self.draws.shape
        variables, coords = {}, {"chain": list(range(chains)), "draw": list(range(draws))}
        for stem, places in stems.items():
            axes = [list(dict.fromkeys(labels)) for labels in zip(*places, strict=False)]
            grid = list(itertools.product(*axes))
            if set(grid) != set(places):
                # Such as the triangle of a correlation matrix.
                axes, grid = [[",".join(index) for index in places]], list(places)
            dims = [f"{stem}_dim_{k}" for k in range(len(axes))]
            coords.update(zip(dims, map(_numbered, axes), strict=True))
            values = self.draws[:, :, [places[index] for index in grid]]
            variables[stem] = (["chain", "draw", *dims], values.reshape(chains, draws, *map(len, axes)))
        posterior = xr.Dataset(variables, coords, {"inference_library": "gibbsbench"})
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(posterior=posterior)
        return xr.DataTree.from_dict({"posterior": posterior})

    def assert_pass(self) -> None:
        """Raises AssertionError, with the reasons and the table, unless the status is "pass"."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(f"{': '.join([self.status.upper(), *self.reasons[:1]])}\n\n{self}")

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes the result folder, with its report. A study of several samplers has a folder in it for each.

        Args:
            folder: It must be new or empty, or hold this result.
            force: Whether it may hold something else. Only gibbsbench's own files are replaced.
        """
        if self._native is None:
            raise ValueError("a result that was pickled cannot be saved; save it in the process that made it")
        self._save(os.fspath(folder), force)

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 44em; border: 0; background: white"
        frames = (
            f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}">' for page in self._pages
        )
        return "".join(f"{opening}</iframe>" for opening in frames)

    def __getstate__(self) -> dict[str, Any]:
        parts = ["record", "table", "_verdict", "_draws", "_text", "_pages"]
        return {"_native": None, **{name: getattr(self, name) for name in parts}}

    def _save(self, folder: str, force: bool) -> None:
        self._native.save(folder, force)

    @cached_property
    def _verdict(self) -> dict[str, Any]:
        return dict(self.record["verdict"])

    @cached_property
    def _draws(self) -> Array | None:
        if (shape := self._native.shape()) is None:
            return None
        draws = np.empty(shape)
        for index, variable in enumerate(draws):
            variable[...] = self._native.variable(index).reshape(shape[1:])
        return draws.transpose(1, 2, 0)

    @cached_property
    def _text(self) -> str:
        return str(self._native.text())

    @cached_property
    def _pages(self) -> list[str]:
        return [self._native.html()]


def _numbered(labels: list[str]) -> list[Any]:
    is_plain = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels)
    return [int(label) for label in labels] if is_plain else labels


class StudyResult(Result):
    """The studies of one config with each of some samplers, whose files are in a scratch folder."""

    def __init__(self, studies: dict[str, _native.Studied], scratch: str) -> None:
        self._native = studies
        weakref.finalize(self, _remove, scratch, os.getpid())

    @cached_property
    def record(self) -> dict[str, Any]:
        records = {name: json.loads(study.json()) for name, study in self._native.items()}
        if len(records) == 1:
            return dict(records[BUILT_IN])
        cells = [{"sampler": name, **cell} for name, record in records.items() for cell in record["cells"]]
        return {**[*records.values()][-1], "cells": cells}

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        # A grid may vary the whole [sampler] table.
        tables = [pd.DataFrame(it.table()).rename(columns={"sampler": "[sampler]"}) for it in self._native.values()]
        table = pd.concat(tables, keys=self._native, names=["sampler"]).reset_index("sampler").reset_index(drop=True)
        for axis in self.record["grid"]:
            if all(isinstance(value, int | float) for value in axis["values"]):
                table[axis["key"]] = table[axis["key"]].map(json.loads)
        return table

    def _save(self, folder: str, force: bool) -> None:
        for name, study in self._native.items():
            study.save(folder if len(self._native) == 1 else os.path.join(folder, name), force)

    @cached_property
    def _verdict(self) -> dict[str, Any]:
        judged = {name: study for name, study in self._native.items() if name != BUILT_IN} or self._native
        status = min((study.status for study in judged.values()), key=["fail", "inconclusive", "pass"].index)
        reasons = [f"{name}: {it}" for name, study in judged.items() if study.status == status for it in study.reasons]
        return {"status": status, "reasons": reasons}

    @cached_property
    def _draws(self) -> None:
        return None

    @cached_property
    def _text(self) -> str:
        verdict = "\n- ".join([f"Verdict: {self.status.upper()}.", *self.reasons])
        return "\n\n".join([*(f"{name} on {study.text()}" for name, study in self._native.items()), verdict])

    @cached_property
    def _pages(self) -> list[str]:
        return [study.html() for study in self._native.values()]


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
