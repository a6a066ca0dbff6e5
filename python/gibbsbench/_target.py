"""A distribution with a batched log density and exact answers."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gibbsbench import _native
from gibbsbench._config import Config, changed, load
from gibbsbench._draws import Array, real, whole

if TYPE_CHECKING:
    from jax import Array as JaxArray
    from jax.typing import ArrayLike as JaxLike


class Target:
    """A distribution to sample, whose exact answers are known. `gibbsbench.target` makes one.

    A point `x` is on the model's own scale, and has a value for each of `names`. A point `z` has `dim` unconstrained
    coordinates. Every method takes any number of leading axes.
    """

    def __init__(self, native: _native.Target, recipe: tuple[Config, dict[str, Any]] | None = None) -> None:
        self._native, self._recipe, self._variables = native, recipe, len(native.names)

    @staticmethod
    def _of(config: Config, settings: dict[str, Any]) -> Target:
        return Target(_native.Target(changed(load(config), settings), None), (config, settings))

    def _with(self, settings: Mapping[str, Any]) -> Target:
        """The same target, with some keys of its config changed."""
        recipe = self._recipe and (self._recipe[0], {**self._recipe[1], **settings})
        return Target(_native.Target(changed(self._native.config, settings), None), recipe)

    def __reduce__(self) -> tuple[Callable[..., Target], tuple[Any, ...]]:
        if self._recipe:
            return Target._of, self._recipe
        # A study's cell has its model alone, in which simulated data is already made.
        return Target._of, ({"model": {**self.model, "simulate": None}}, {})

    def __repr__(self) -> str:
        names = self.names if self._variables <= 6 else [*self.names[:3], "...", self.names[-1]]
        return f"<Target {self.model.get('kind', 'from SciPy')}: {', '.join(names)}>"

    @property
    def names(self) -> list[str]:
        """The names of the variables."""
        return self._native.names

    @property
    def dim(self) -> int:
        """The number of unconstrained coordinates."""
        return self._native.dim

    @cached_property
    def model(self) -> dict[str, Any]:
        """The config's [model] table, with its defaults filled in and its data in place of any paths."""
        return dict(json.loads(self._native.model()))

    def log_density(self, z: ArrayLike) -> Array:
        """The log density of unconstrained points (..., dim), with the Jacobian and up to a constant."""
        rows, batch = self._rows(z, "z", self.dim)
        return self._evaluate(rows, None).reshape(batch)[()]

    def value_and_gradient(self, z: ArrayLike) -> tuple[Array, Array]:
        """The log density of unconstrained points (..., dim), and its gradient.

        Raises:
            ValueError: If the target has no gradient, as a discrete one has not.
        """
        rows, batch = self._rows(z, "z", self.dim)
        gradients = np.empty_like(rows)
        return self._evaluate(rows, gradients).reshape(batch)[()], gradients.reshape(*batch, self.dim)

    def constrain(self, z: ArrayLike) -> Array:
        """Maps unconstrained points (..., dim) to the model's variables (..., len(names))."""
        rows, batch = self._rows(z, "z", self.dim)
        x = np.empty((len(rows), self._variables))
        self._native.constrain(rows, x)
        return x.reshape(*batch, self._variables)

    def unconstrain(self, x: ArrayLike) -> Array:
        """Maps the model's variables (..., len(names)) to unconstrained points (..., dim)."""
        rows, batch = self._rows(x, "x", self._variables)
        z = np.empty((len(rows), self.dim))
        self._native.unconstrain(rows, z)
        return z.reshape(*batch, self.dim)

    def draw(self, n: int, seed: int = 1) -> Array:
        """Independent exact draws on the model's own scale, (n, len(names))."""
        return self._native.draw(whole("n", n), whole("seed", seed)).reshape(n, self._variables)

    def jax(self) -> Callable[[JaxLike], JaxArray]:
        """`log_density` as a JAX function, for `jit`, `grad` and `vmap`. It has no second derivative.

        Under `vmap` all points are evaluated in one call. The result has the precision of the argument.
        """
        return self._jax

    @cached_property
    def _jax(self) -> Callable[[JaxLike], JaxArray]:
        from gibbsbench._jax import log_density

        return log_density(self)

    def _evaluate(self, rows: Array, gradients: Array | None) -> Array:
        values = np.empty(len(rows))
        self._native.evaluate(rows, values, gradients)
        return values

    def _rows(self, points: ArrayLike, name: str, width: int) -> tuple[Array, tuple[int, ...]]:
        """The points as the rows of a matrix, and their leading axes."""
        array = real(points, name)
        if array.shape[-1:] != (width,):
            raise ValueError(f"{name} must have the shape (..., {width}) for {self!r}, not {array.shape}")
        return np.ascontiguousarray(array.reshape(-1, width)), array.shape[:-1]
