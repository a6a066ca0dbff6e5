"""A target's log density as a JAX function."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from gibbsbench._target import Target


def log_density(target: Target) -> Callable[[jax.typing.ArrayLike], jax.Array]:
    def call(function: Callable[[Any], Any], z: jax.Array, *shapes: tuple[int, ...]) -> Any:
        def on_host(points: Any) -> list[Any]:
            with np.errstate(over="ignore"):
                return [np.asarray(result, points.dtype) for result in function(points)]

        results = [jax.ShapeDtypeStruct(shape, z.dtype) for shape in shapes]  # type: ignore[no-untyped-call]
        return jax.pure_callback(on_host, results, z, vmap_method="expand_dims")

    @jax.custom_jvp
    def value(z: jax.Array) -> Any:
        return call(lambda points: [target.log_density(points)], z, z.shape[:-1])[0]

    @value.defjvp
    def _(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[Any, Any]:
        (z,), (step,) = primals, tangents
        # An error from within a compiled program would be buried in XLA's.
        target.value_and_gradient(np.zeros(target.dim))
        values, gradients = call(target.value_and_gradient, z, z.shape[:-1], z.shape)
        return values, jnp.sum(gradients * step, axis=-1)

    def checked(z: jax.typing.ArrayLike) -> jax.Array:
        z = jnp.asarray(z)
        if z.shape[-1:] != (target.dim,):
            raise ValueError(f"z must have the shape (..., {target.dim}) for {target!r}, not {z.shape}")
        return jnp.asarray(value(z.astype(jnp.result_type(z, float))))

    return checked
