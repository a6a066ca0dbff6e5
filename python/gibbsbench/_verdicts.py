"""Judging draws and samplers."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gibbsbench import _native, _targets
from gibbsbench._config import Config, changed, load
from gibbsbench._draws import SWAP, Array, Names, Reading, read, real
from gibbsbench._progress import showing
from gibbsbench._result import BUILT_IN, Result, StudyResult
from gibbsbench._scipy import Independent
from gibbsbench._target import Target

if TYPE_CHECKING:
    from typing_extensions import Unpack

Sampler: TypeAlias = Callable[[Target, Array, int, int], ArrayLike]


def judge(
    draws: object,
    target: object,
    alpha: float | None = None,
    tolerance: float | None = None,
    ensemble: int | None = None,
    log_weights: ArrayLike | None = None,
    *,
    var_names: Names = None,
    same_sampler: bool = False,
    progress: bool | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Judges draws against a target's exact answers.

    Args:
        draws: As for `summary`, on the model's own scale and without their warm-up. A plain array is (chains,
            draws, len(target.names)). Other draws are matched to the target's variables by name.
        target: A `Target`, or anything that `gibbsbench.target` takes.
        alpha: The most often that right draws fail: 0.001, unless the target's config says otherwise.
        tolerance: To pass, an error this large must be detectable: 0.1, unless the config says otherwise.
        ensemble: How many neighbouring chains depend on each other, as walkers do: 1, unless a file says otherwise.
        log_weights: The logs of importance weights, (chains, draws).
        var_names: The variables to judge, if not all.
        same_sampler: Whether to claim, and test, that the draws are consecutive sweeps of the config's sampler.
        progress: As for `summary`, as is `**reading`.
    """
    target, given = _targets.target(target), read(draws, var_names, ensemble, log_weights, **reading)
    if given.arrays and given.arrays[0].name is None:
        shape, variables = given.arrays[0].values.shape, len(target.names)
        if np.prod(shape[2:]) != variables:
            advice = "for one chain, pass draws[None]; for unconstrained draws, target.constrain(draws)"
            raise ValueError(
                f"draws of {target!r} must have the shape (chains, draws, {variables}), not {shape}; {advice}"
            )
        if given.var_names:
            columns = np.moveaxis(given.arrays[0].values.reshape(*shape[:2], -1), 2, 0)
            given.arrays = [
                given.arrays[0]._replace(name=n, labels=[], values=c) for n, c in zip(target.names, columns)
            ]
    config = changed(target._native.config, {"run": {}, "verdict.alpha": alpha, "verdict.tolerance": tolerance})
    with showing("Judging", progress) as show:
        return Result(_native.judge(given, target._native, config, same_sampler, show))


def compare(
    draws: object,
    reference: object,
    alpha: float | None = None,
    tolerance: float | None = None,
    ensemble: int | None = None,
    log_weights: ArrayLike | None = None,
    *,
    var_names: Names = None,
    reference_ensemble: int | None = None,
    reference_log_weights: ArrayLike | None = None,
    reference_burn_in: int = 0,
    progress: bool | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Judges draws against other draws of the same posterior, allowing for the Monte Carlo error of both.

    The arguments are those of `judge`. Only `var_names`, and those that are named for it, apply to the reference.
    """
    ours = read(draws, var_names, ensemble, log_weights, **reading)
    theirs = read(reference, var_names, reference_ensemble, reference_log_weights, burn_in=reference_burn_in)
    config = changed(load({}), {"verdict.alpha": alpha, "verdict.tolerance": tolerance})
    with showing("Comparing", progress) as show:
        return Result(_native.compare(ours, theirs, config, show))


def run(
    config: object,
    sampler: Sampler | None = None,
    seed: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    *,
    burn_in: int | None = None,
    ensemble: int | None = None,
    settings: Mapping[str, Any] | None = None,
    same_sampler: bool = False,
    progress: bool | None = None,
) -> Result:
    """Runs chains and judges them against the exact posterior.

    Args:
        config: A `Target`, or anything that `gibbsbench.target` takes.
        sampler: In place of the config's own, `sampler(target, starts, sweeps, seed)`. `starts` is (chains,
            variables), and it returns (chains, sweeps, variables), both on the model's own scale. The burn-in is
            dropped afterwards. It may be called a second time, from exact starts, to confirm a fail.
        seed: In place of the config's, as are `chains`, `draws`, `burn_in` and `ensemble`.
        settings: Further changes to the config, by dotted key: {"sampler.scan": "random"}.
        same_sampler: Whether to claim, and test, that `sampler` samples as the config says.
        progress: As for `summary`.
    """
    sizes = {"run.chains": chains, "run.draws": draws, "run.burn_in": burn_in, "run.ensemble": ensemble}
    changes = {**(settings or {}), **{key: it for key, it in {"seed": seed, **sizes}.items() if it is not None}}
    target = _targets.target(config)._with(changes)
    if sampler is None and isinstance(target, Independent):
        raise ValueError("a SciPy target has no built-in sampler; pass one as `sampler`")
    with showing("Sweeps", progress) as show:
        own = None if sampler is None else _checked(sampler, target)
        return Result(_native.run(target._native, own, same_sampler, show))


def study(
    config: Config,
    samplers: Mapping[str, Sampler] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Result:
    """Runs a grid of configs, each many times, and measures the estimates against the exact answers.

    Args:
        config: A config with a [study] table: a built-in name, a path, TOML text or a dict.
        samplers: Samplers as for `run`, by name, to study beside the config's own, which is called "built-in".
        settings: Changes to the config, by dotted key: {"study.replicates": 20}.
        progress: As for `summary`.

    Returns:
        Its table has the cells of each sampler. It fails if more of a cell's runs fail than alpha explains, and
        else passes if most runs of every cell do. With `samplers`, only those count.
    """
    if not isinstance(samplers, Mapping | None):
        raise TypeError('samplers must be a dict, such as {"mine": sampler}')
    for name in samplers or {}:
        if name == BUILT_IN or not re.fullmatch(r"[^./\\\0][^/\\\0]*", name):
            raise ValueError(f"a sampler's name must suit a folder, and not be {BUILT_IN!r}, so {name!r} will not do")
    own = {name: _checked(sampler, None) for name, sampler in (samplers or {}).items()}
    loaded, scratch, studies = changed(load(config), settings or {}), tempfile.mkdtemp(prefix="gibbsbench-"), {}
    try:
        # The user's go first, so that a fault in one shows at once.
        for place, name in enumerate([*own, BUILT_IN]):
            with showing(name, progress) as show:
                studies[name] = _native.study(loaded, own.get(name), os.path.join(scratch, str(place)), show)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    return StudyResult({name: studies[name] for name in [BUILT_IN, *own]}, scratch)


def _checked(sampler: Sampler, target: Target | None) -> Callable[[_native.Target, Array, int, int], Array]:
    """The sampler as the library calls it. In a study, each cell has a target of its own."""
    if not callable(sampler):
        raise TypeError(f"a sampler is a function sampler(target, starts, sweeps, seed), not {sampler!r}")

    def sample(native: _native.Target, starts: Array, sweeps: int, seed: int) -> Array:
        starts = starts.reshape(-1, len(native.names))
        wanted = (len(starts), sweeps, starts.shape[1])
        draws = real(sampler(target or Target(native), starts, sweeps, seed), "what the sampler returns")
        if wanted not in (draws.shape, (*draws.shape, 1)):
            advice = f"; {SWAP}" if draws.shape[:2] == (sweeps, len(starts)) else ""
            raise ValueError(
                f"the sampler must return (chains, sweeps, variables), here {wanted}, not {draws.shape}{advice}"
            )
        return np.ascontiguousarray(draws)

    return sample
