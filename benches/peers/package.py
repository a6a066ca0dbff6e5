"""Times the installed Python package beside ArviZ, and prints the table of docs/python.md.

Usage: package.py [REPEATS]. It needs a release wheel and any ArviZ. The two sides take turns, and the best time of each
counts. Run it while nothing else is running.
"""

import importlib
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import gibbsbench as gb
import numpy as np

REPEATS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
IMPORT = "import time, numpy; t = time.perf_counter(); from gibbsbench import *; print(time.perf_counter() - t)"
az = importlib.import_module("arviz")


def timed(work: Callable[[], object], accelerated: bool = False) -> tuple[float, float]:
    """The wall time and the CPU time of all threads."""
    gb.accelerate_arviz(accelerated)
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


print(f"| Chains x draws x variables | Call | Time | ArviZ {az.__version__} | Ratio | By CPU time |")
print("|---|---|--:|--:|--:|--:|")
for shape in [(4, 1000, 1000), (4, 1000, 10), (4, 100, 1)]:
    draws = np.random.default_rng(1).normal(size=shape)
    data = az.convert_to_dataset({"x": draws})
    theirs, ours = partial(az.summary, data), partial(gb.summary, data)
    sides = [partial(timed, theirs), partial(timed, ours), partial(timed, theirs, accelerated=True)]
    # The first round pays for imports and compilation.
    base, *others = np.min([[side() for side in sides] for _ in range(1 + REPEATS)][1:], axis=0)
    for call, (wall, cpu) in zip(["`gb.summary`", "`az.summary`, accelerated"], others, strict=True):
        cells = [" x ".join(f"{size:,}" for size in shape), call, f"{1e3 * wall:,.1f} ms", f"{1e3 * base[0]:,.1f} ms"]
        print("|", " | ".join([*cells, f"{base[0] / wall:.1f}x", f"{base[1] / cpu:.1f}x"]), "|")

seconds = min(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(REPEATS))
print(f"\nImporting everything takes {1e3 * seconds:.0f} ms beyond NumPy.")
