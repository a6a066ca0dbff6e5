"""Runs each Python example in the manual, and those of other libraries' samplers with a wrong density too."""

import doctest
import re
from pathlib import Path
from typing import Any

import gibbsbench as gb
import numpy as np
import pytest
from gibbsbench import _targets

ROOT = Path(__file__).parents[2]
EXAMPLES = [
    pytest.param(block, id=f"{page.stem}-{k}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for k, block in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL), 1)
]


def run(block: str) -> None:
    # emcee draws from NumPy's global generator.
    np.random.seed(1)
    try:
        exec(block, {})  # noqa: S102
    finally:
        gb.accelerate_arviz(False)


@pytest.mark.parametrize("block", EXAMPLES)
def test_example(block: str) -> None:
    run(block)


@pytest.mark.parametrize("library", ["emcee", "blackjax", "numpyro"])
def test_a_tempered_density_fails(library: str, monkeypatch: pytest.MonkeyPatch) -> None:
    evaluate = gb.Target._evaluate

    def tempered(target: gb.Target, rows: Any, gradients: Any) -> Any:
        values = evaluate(target, rows, gradients)
        if gradients is not None:
            gradients *= 0.8
        return 0.8 * values

    monkeypatch.setattr(gb.Target, "_evaluate", tempered)
    blocks = [str(example.values[0]) for example in EXAMPLES]
    with pytest.raises(AssertionError, match=r"^FAIL"):
        run(next(block for block in blocks if re.search(rf"^(import|from) {library}", block, re.MULTILINE)))


def test_docstrings() -> None:
    for module in (gb, _targets):
        failed, attempted = doctest.testmod(module)
        assert attempted and not failed
