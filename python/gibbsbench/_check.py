"""Testing a sampler on a model that has no exact answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator, default_rng

from gibbsbench import _native
from gibbsbench._config import changed, load
from gibbsbench._draws import Array, Given, Named, real, whole
from gibbsbench._progress import showing
from gibbsbench._result import Result

Theta: TypeAlias = dict[str, Any]
Step: TypeAlias = Callable[[Theta, Any, Generator], Mapping[str, Any]]

FIT_DRAWS = 100


def check(
    prior: Callable[[Generator], Mapping[str, Any]],
    simulate: Callable[[Theta, Generator], Any],
    step: Step | Mapping[str, Step] | None = None,
    replicates: int | None = None,
    seed: int = 1,
    *,
    fit: Callable[[Any, Generator], Mapping[str, Any]] | None = None,
    quantities: Mapping[str, Callable[[Theta, Any], float]] | None = None,
    sweeps: int | None = None,
    alpha: float | None = None,
    tolerance: float | None = None,
    progress: bool | None = None,
) -> Result:
    """Tests that a sampler leaves the posterior of your own model unchanged.

    Args:
        prior: `prior(rng)` returns a dict of numbers or arrays. `rng` is a NumPy Generator.
        simulate: `simulate(theta, rng)` returns any data.
        step: `step(theta, data, rng)` returns the next dict, or the part of it that changed. It may be a dict of
            named updates, which are applied in order and also tested alone, so that a faulty one is named.
        replicates: By default they are doubled until the verdict is known.
        seed: The seed.
        fit: In place of `step`, for simulation-based calibration: `fit(data, rng)` returns a dict of draws, each
            (draws, ...) or (chains, draws, ...).
        quantities: Further functions of `theta` and the data to test. The log likelihood sees many faults.
        sweeps: The sweeps in a replicate, by default 4; or the draws that a fit is thinned to, by default 100.
        alpha: The most often that a right sampler fails, by default 0.001.
        tolerance: To pass, an error this large must be detectable; by default 0.1.
        progress: As for `summary`.
    """
    if (step is None) == (fit is None) or step == {}:
        raise TypeError("check needs either a step or a fit, and not both")
    config = changed(load({}), {"seed": whole("seed", seed), "verdict.alpha": alpha, "verdict.tolerance": tolerance})
    replicates = None if replicates is None else whole("replicates", replicates, 1)
    sweeps = None if sweeps is None else whole("sweeps", sweeps, 1)
    model = Model(prior, simulate, step, fit, quantities or {}, sweeps)
    with showing("Sweeps of this stage", progress) as show:
        return Result(_native.check(model, replicates, config, show))


class Model:
    """The user's functions, as `commands.rs` takes them."""

    def __init__(
        self,
        prior: Callable[[Generator], Mapping[str, Any]],
        simulate: Callable[[Theta, Generator], Any],
        step: Step | Mapping[str, Step] | None,
        fit: Callable[[Any, Generator], Mapping[str, Any]] | None,
        quantities: Mapping[str, Callable[[Theta, Any], float]],
        sweeps: int | None,
    ) -> None:
        self.prior, self.simulate, self.fit, self.quantities = prior, simulate, fit, list(quantities.values())
        self.updates = [str(name) for name in step] if isinstance(step, Mapping) else []
        self.steps: list[tuple[str, Any]] = [("step", step)]
        if isinstance(step, Mapping):
            self.steps = [(f"the update {name!r}", update) for name, update in step.items()]
        self.refit, self.sweeps = fit is not None, sweeps

        # One trial shows the shapes.
        rng = default_rng(0)
        theta = _dict(prior(rng), "prior")
        self.shapes = {key: real(value, f"the prior's {key!r}").shape for key, value in theta.items()}
        arrays = [Named(str(key), [], np.empty((1, 1, *shape))) for key, shape in self.shapes.items()]
        self.names = [name for names in _native.element_names(Given(arrays)) for name in names]
        if not self.names:
            raise ValueError("the prior returned no parameter")
        self.names += map(str, quantities)
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"the parameters and quantities need different names, but have {self.names}")
        if fit is not None and sweeps is None:
            fitted = self._fitted(fit(simulate(theta, rng), rng))
            self.sweeps = min(FIT_DRAWS, *map(len, fitted.values()))

    def replicate(self, asked: list[tuple[int, int | None, int]]) -> Array:
        """For each seed, update and number of sweeps: the true values, and then those after each sweep."""
        values: list[float] = []
        for seed, update, sweeps in asked:
            rng = default_rng(seed)
            theta = self._updated({}, self.prior(rng), "prior")
            data = self.simulate(dict(theta), rng)
            self._write(values, theta, data)
            if self.fit is not None:
                self._write_fit(values, self._fitted(self.fit(data, rng)), data, sweeps)
                continue
            steps = self.steps if update is None else [self.steps[update]]
            for _ in range(sweeps):
                for name, step in steps:
                    theta = self._updated(theta, step(theta, data, rng), name)
                self._write(values, theta, data)
        return np.array(values, np.float64)

    def _updated(self, theta: Theta, changes: Mapping[str, Any], who: str) -> Theta:
        theta = {**theta, **_dict(changes, who)}
        if theta.keys() != self.shapes.keys():
            raise ValueError(f"{who} gave the keys {list(theta)}, but the parameters are {list(self.shapes)}")
        for key, value in changes.items():
            if (shape := () if isinstance(value, float) else np.shape(value)) != self.shapes[key]:
                raise ValueError(f"{who} gave {key!r} the shape {shape}, but the prior's has {self.shapes[key]}")
        return theta

    def _write(self, values: list[float], theta: Theta, data: Any) -> None:
        for key, shape in self.shapes.items():
            values += np.ravel(theta[key]).tolist() if shape else [float(theta[key])]
        for quantity in self.quantities:
            values.append(float(quantity(theta, data)))

    def _fitted(self, fitted: Mapping[str, Any]) -> dict[str, np.ndarray[Any, Any]]:
        """Each parameter's draws, chain after chain."""
        fitted, draws = _dict(fitted, "fit"), {}
        for key, shape in self.shapes.items():
            if key not in fitted:
                raise ValueError(f"fit gave no draws of {key!r}, only of {list(fitted)}")
            array = np.asarray(fitted[key])
            leading = array.ndim - len(shape)
            if leading not in (1, 2) or array.shape[leading:] != shape or not array.size:
                wanted = ", ".join(["draws", *map(str, shape)])
                raise ValueError(f"fit must give {key!r} the shape ({wanted}) or (chains, {wanted}), not {array.shape}")
            draws[key] = array.reshape(-1, *shape)
        if len(counts := {len(array) for array in draws.values()}) > 1:
            raise ValueError(f"fit must give each parameter as many draws, not {sorted(counts)}")
        return draws

    def _write_fit(self, values: list[float], fitted: Mapping[str, Any], data: Any, sweeps: int) -> None:
        count = min(map(len, fitted.values()))
        if count < sweeps:
            raise ValueError(f"fit gave {count} draws, but {sweeps} are needed; lower `sweeps`")
        kept = {key: draws[np.arange(sweeps) * count // sweeps] for key, draws in fitted.items()}
        columns = [draws.reshape(sweeps, -1) for draws in kept.values()]
        for quantity in self.quantities:
            states = ({key: draws[k] for key, draws in kept.items()} for k in range(sweeps))
            columns.append(np.array([[float(quantity(theta, data))] for theta in states]))
        values += np.hstack(columns).ravel().tolist()


def _dict(value: Mapping[str, Any], who: str) -> Theta:
    if not isinstance(value, dict | Mapping):
        raise TypeError(f"{who} must return a dict of parameters, not {type(value).__name__}")
    return dict(value)
