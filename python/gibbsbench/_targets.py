"""Making a target from whatever describes one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gibbsbench._config import anchored
from gibbsbench._scipy import Independent, as_model, is_distribution
from gibbsbench._target import Target


def target(source: object = None, /, **model: Any) -> Target:
    """Makes a target.

    Args:
        source: A config: a built-in name, a path, TOML text or a dict. Or a frozen SciPy distribution, or a dict
            of independent ones.
        **model: Keys of the [model] table, alone or in place of the config's.

    >>> target("eight-schools").dim
    10
    >>> target(kind="gaussian", dim=3, correlation=0.5).names
    ['x[1]', 'x[2]', 'x[3]']
    """
    settings = {f"model.{key}": value for key, value in model.items()}
    if isinstance(source, Target):
        return source._with(settings) if settings else source
    if source is None:
        return Target._of({"model": model}, {})
    if (table := as_model(source)) is not None:
        return Target._of({"model": table}, settings)
    if is_distribution(source):
        return Independent({"x": source}, settings)
    if isinstance(source, Mapping) and any(map(is_distribution, source.values())):
        return Independent(dict(source), settings)
    return Target._of(anchored(source), settings)  # type: ignore[arg-type]
