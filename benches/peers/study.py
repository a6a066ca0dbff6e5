"""Times 12,000 runs of 4 x 1,000 draws as a gibbsbench study, and as a loop in Numba and ArviZ.

    python benches/peers/study.py target/release/gibbsbench [--peer-replicates 2000]

Needs numba and arviz-stats.

Both sides get one thread and are measured in CPU time. The loop's imports and compilation are not
counted, and it uses ArviZ's array functions, which are faster than `az.summary`. It makes fewer
replicates by default, and its time is scaled up. The study's time is that of the whole process, which
also judges each run and writes the tables.
"""

import argparse
import csv
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

# It has no type annotations.
array_stats = importlib.import_module("arviz_stats.base").array_stats

CORRELATIONS = [0.0, 0.3, 0.5, 0.7, 0.8, 0.9]
CHAINS, DRAWS, BURN_IN, REPLICATES = 4, 1000, 100, 2000
CONFIG = f"""
model.kind = "gaussian"
run = {{ chains = {CHAINS}, draws = {DRAWS}, burn_in = {BURN_IN} }}
study = {{ replicates = {REPLICATES}, grid = {{ "model.correlation" = {CORRELATIONS} }} }}
"""


@njit(fastmath=True)
def sample(rng: np.random.Generator, rho: float) -> NDArray[np.float64]:
    """Gibbs draws of a bivariate normal, by variable, chain and draw."""
    draws = np.empty((2, CHAINS, DRAWS))
    sd = np.sqrt(1 - rho * rho)
    for chain in range(CHAINS):
        y = 2 * rng.standard_normal()
        for draw in range(-BURN_IN, DRAWS):
            x = rho * y + sd * rng.standard_normal()
            y = rho * x + sd * rng.standard_normal()
            if draw >= 0:
                draws[0, chain, draw] = x
                draws[1, chain, draw] = y
    return draws


def diagnose(draws: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """The usual summary of each variable."""
    flat = draws.reshape(2, -1)
    return {
        "mean": flat.mean(axis=1),
        "sd": flat.std(axis=1, ddof=1),
        "quantiles": np.quantile(flat, [0.05, 0.5, 0.95], axis=1),
        "rhat": array_stats.rhat(draws),
        "ess_bulk": array_stats.ess(draws, method="bulk"),
        "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
        "mcse_mean": array_stats.mcse(draws, method="mean"),
        "mcse_sd": array_stats.mcse(draws, method="sd"),
    }


def time_peer(replicates: int) -> tuple[float, list[list[float]]]:
    """The CPU seconds of the whole grid, and each cell's bulk ESS of the first variable."""
    rng = np.random.default_rng(1)
    diagnose(sample(rng, 0.5))
    start = time.process_time()
    ess = [[float(diagnose(sample(rng, rho))["ess_bulk"][0]) for _ in range(replicates)] for rho in CORRELATIONS]
    return (time.process_time() - start) * REPLICATES / replicates, ess


def time_study(binary: str) -> tuple[float, list[dict[str, str]]]:
    """The CPU seconds of the study, and each cell's row for the first variable."""
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "study.toml"), Path(folder, "out")
        config.write_text(CONFIG)
        before = os.times()
        command = [binary, "study", str(config), "--out", str(out), "--threads", "1", "--no-report"]
        subprocess.run(command, check=True, capture_output=True)
        after = os.times()
        with (out / "cells.csv").open() as cells:
            rows = [row for row in csv.DictReader(cells) if row["variable"] == "x[1]"]
    return after.children_user + after.children_system - before.children_user - before.children_system, rows


def main() -> None:
    """Prints both times, after checking that both sides did the same job."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--peer-replicates", type=int, default=100)
    arguments = parser.parse_args()
    ours, rows = time_study(arguments.binary)
    theirs, peer_ess = time_peer(arguments.peer_replicates)
    for rho, row, ess in zip(CORRELATIONS, rows, peer_ess, strict=True):
        error = np.hypot(float(row["ess_bulk_mcse"]), np.std(ess, ddof=1) / np.sqrt(len(ess)))
        if abs(float(row["ess_bulk"]) - np.mean(ess)) > 5 * error:
            sys.exit(f"at correlation {rho} the ESS is {row['ess_bulk']} here and {np.mean(ess)} in ArviZ")
    print(f"gibbsbench {ours:.2f} s, Numba and ArviZ {theirs:.1f} s: {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
