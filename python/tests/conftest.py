"""What the tests share. GIBBSBENCH_BINARY names a command to compare with, in place of the package's own."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray


@pytest.fixture
def command(tmp_path: Any, monkeypatch: pytest.MonkeyPatch) -> Callable[..., Any]:
    """Runs the command in a scratch folder, which is also the test's, and returns its record."""
    monkeypatch.chdir(tmp_path)
    binary = os.environ.get("GIBBSBENCH_BINARY")

    def run(name: str, *arguments: object) -> Any:
        words = [*([binary] if binary else [sys.executable, "-m", "gibbsbench"]), name, "--json", *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1, 3), done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def draws() -> NDArray[np.float64]:
    """Four autocorrelated chains of 301 draws of a 2 x 3 matrix."""
    noise = np.random.default_rng(1).normal(size=(4, 302, 2, 3))
    return noise[:, 1:] + 0.7 * noise[:, :-1]
