"""Fast MCMC diagnostics, and verdicts on whether a sampler is right.

>>> import gibbsbench as gb
>>> target = gb.target("eight-schools")
>>> draws = target.draw(40_000).reshape(40, 1000, -1)
>>> gb.judge(draws, target).status
'pass'
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gibbsbench._native import VERSION

if TYPE_CHECKING:
    from gibbsbench._arviz import accelerate_arviz
    from gibbsbench._check import check
    from gibbsbench._diagnostics import ess, mcse, rhat, summary
    from gibbsbench._draws import ShapeWarning
    from gibbsbench._result import Result
    from gibbsbench._target import Target
    from gibbsbench._targets import target
    from gibbsbench._verdicts import compare, judge, run, study
else:
    # Each is imported when it is first used, so that the command starts without NumPy.
    _MODULES = {
        "_arviz": ["accelerate_arviz"],
        "_check": ["check"],
        "_diagnostics": ["ess", "mcse", "rhat", "summary"],
        "_draws": ["ShapeWarning"],
        "_result": ["Result"],
        "_target": ["Target"],
        "_targets": ["target"],
        "_verdicts": ["compare", "judge", "run", "study"],
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = VERSION
__all__ = [
    "Result",
    "ShapeWarning",
    "Target",
    "accelerate_arviz",
    "check",
    "compare",
    "ess",
    "judge",
    "mcse",
    "rhat",
    "run",
    "study",
    "summary",
    "target",
]
