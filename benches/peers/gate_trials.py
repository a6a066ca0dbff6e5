"""Measures how often `gibbsbench bench` is wrong, with real processes, and prints a Markdown table.

The slower build really does 15% more work for the same ESS: its target's draws are independent,
and it keeps one sweep in 115 where the baseline, through a wrapper script, keeps one in 100.
"""

import argparse
import contextlib
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def busy_processes(number: int) -> Iterator[None]:
    """Keeps so many processes spinning."""
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(number)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def row(command: list[str], trials: int) -> str:
    """The cells for one case: how often each status came, and the typical slowdown and time."""
    benchmarks = []
    for seed in range(1, trials + 1):
        done = subprocess.run([*command, "--set", f"seed={seed}"], capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1, 3):
            sys.exit(done.stderr)
        benchmarks.append(json.loads(done.stdout)["benchmarks"][0])
    statuses = [benchmark["status"] for benchmark in benchmarks]
    slowdown = statistics.median(benchmark["comparison"]["slowdown"]["estimate"] for benchmark in benchmarks)
    seconds = [benchmark["seconds"] for benchmark in benchmarks]
    counts = " | ".join(str(statuses.count(status)) for status in ("pass", "fail", "inconclusive"))
    return f"{trials} | {counts} | {slowdown:+.1f}% | {statistics.median(seconds):.1f} s | {max(seconds):.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of gibbsbench")
    parser.add_argument("--trials", type=int, default=100, help="for each row (default 100)")
    parser.add_argument("--budget", type=float, default=8, help="seconds for each trial (default 8)")
    parser.add_argument("--threads", type=int, default=1, help="for each build (default 1)")
    parser.add_argument("--load", type=int, nargs="+", default=[0, 1], help="busy processes (default 0 1)")
    arguments = parser.parse_args()
    binary = str(arguments.binary.resolve())

    print(
        "| Candidate | Busy processes | Trials | Pass | Fail | Inconclusive | Median slowdown | Median time | Longest |"
    )
    print("|:--|--:|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        faster = Path(folder, "faster.sh")
        faster.write_text(f'#!/bin/sh\nexec {shlex.quote(binary)} "$@" --set run.thin=100\n')
        faster.chmod(0o755)
        common = [binary, "bench", "--json", "--no-report", "--force", "--out", str(Path(folder, "result"))]
        common += ["--budget", str(arguments.budget), "--threads", str(arguments.threads)]
        slower = ["--set", "run.draws=500", "--set", "run.thin=115"]
        cases = {
            "The same build": ["gaussian-mean", "--baseline-bin", binary],
            "15% slower": ["standard-normal", *slower, "--baseline-bin", str(faster)],
        }
        for name, case in cases.items():
            for load in arguments.load:
                with busy_processes(load):
                    print(f"| {name} | {load} | {row(common + case, arguments.trials)} |", flush=True)


if __name__ == "__main__":
    main()
