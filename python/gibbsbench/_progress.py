"""A line on stderr that shows how far a long job has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY = 0.5
PERIOD = 0.2
WIDTH = 64


@contextmanager
def showing(label: str, progress: bool | None) -> Iterator[Callable[[int, int], None] | None]:
    """Gives what to call with the work done and the total. By default it shows on terminals and in notebooks."""
    stream = sys.stderr
    if stream is None or not (stream.isatty() or "ipykernel" in sys.modules if progress is None else progress):
        yield None
        return
    start = time.monotonic()
    due = DELAY

    def show(done: int, total: int) -> None:
        nonlocal due
        if (elapsed := time.monotonic() - start) >= due:
            due = elapsed + PERIOD
            bar = f" [{'#' * (20 * done // total):20}] {100 * done // total:3}% of {total:,}" if total else ""
            print(f"\r{f'{label}{bar}, {elapsed:.0f} s':{WIDTH}}", end="", file=stream, flush=True)

    try:
        yield show
    finally:
        if due > DELAY:
            print(f"\r{'':{WIDTH}}\r", end="", file=stream, flush=True)
