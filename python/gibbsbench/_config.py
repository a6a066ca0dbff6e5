"""Configs, from names, paths, TOML text or dicts."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from gibbsbench import _native
from gibbsbench._draws import existing

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def anchored(config: Config) -> Config:
    """The config, in a form that means the same after a change of folder."""
    return os.path.abspath(config) if isinstance(config, str | os.PathLike) and os.path.isfile(config) else config


def load(config: Config) -> _native.Config:
    if isinstance(config, Mapping):
        return _native.Config.parse(_lines(config))
    if not isinstance(config, str | os.PathLike):
        raise TypeError(f"a config is a built-in name, a path, TOML text or a dict, not {type(config).__name__}")
    text = os.fspath(anchored(config))  # type: ignore[arg-type]
    if not os.path.isfile(text):
        if "=" in text or "\n" in text:
            return _native.Config.parse(text)
        if "." not in text and not os.path.dirname(text):
            return _native.Config.built_in(text)
    return _native.Config.load(existing(text))


def changed(config: _native.Config, settings: Mapping[str, Any]) -> _native.Config:
    """The config with some dotted keys set. None leaves a key as it is."""
    return config.set([f"{key}={_toml(value)}" for key, value in settings.items() if value is not None])


def _lines(table: Mapping[str, Any], prefix: str = "") -> str:
    """A line for each key of each table, so that an error quotes only the one at fault."""
    return "".join(
        _lines(value, f"{key}.")
        if isinstance(value, Mapping) and not prefix
        else f"{prefix}{_key(key)} = {_toml(value)}\n"
        for key, value in table.items()
        if value is not None
    )


def _key(key: object) -> str:
    return str(key) if str(key).isidentifier() and str(key).isascii() else _toml(str(key))


def _toml(value: object) -> str:
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int | float):
        return repr(float(value)) if isinstance(value, float) else repr(int(value))
    if isinstance(value, os.PathLike):
        return _toml(os.path.abspath(value))
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(key)} = {_toml(it)}' for key, it in value.items() if it is not None)} }}"
    if hasattr(value, "columns"):
        return _toml({name: value[name] for name in value.columns})  # type: ignore[index]
    if hasattr(value, "__array__") and np.asarray(value).dtype.kind in "biufUO":
        return _toml(np.asarray(value).tolist())
    raise TypeError(f"a config cannot hold {value!r}")
