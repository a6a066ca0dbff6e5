"""Times gibbsbench beside its peers, and prints the first three tables of docs/performance.md.

Usage: compare.py BINARY [SCALE]. SCALE shrinks every job, for a trial. It needs cargo and NumPy, and
uses ArviZ and stansummary if they are installed. Run it while nothing else is running.
"""

import importlib
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from models import MODELS
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
BINARY = Path(sys.argv[1]).resolve()
SCALE = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0
MANIFEST = f"""
workspace = {{}}
package = {{ name = "peers", edition = "2024" }}
bin = [{{ name = "peers", path = '{HERE / "peers.rs"}' }}]
# rustmc_core's summary never calls its linear algebra, which is slow to optimise.
profile.release.package.faer.opt-level = 0

[dependencies]
libm = "0.2"
rand = "0.10"
rand_distr = "0.6"
rand_pcg = "0.10"
rayon = "1"
rustmc_core = "=0.16.0"
"""


def build_peers() -> Path:
    folder = HERE.parents[1] / "target" / "peers"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "Cargo.toml").write_text(MANIFEST)
    subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=folder, check=True)
    return folder / "target" / "release" / "peers"


def best(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def ours(scratch: Path, *arguments: str | Path) -> float:
    def once() -> None:
        done = subprocess.run([BINARY, *arguments, "--json"], cwd=scratch, capture_output=True, check=False)
        # An inconclusive verdict has done the same work.
        if done.returncode not in (0, 3):
            sys.exit(done.stderr.decode())

    return best(once, 5)


def our_run(scratch: Path, dim: int, chains: int, draws: int, *flags: str, store: bool) -> float:
    precision = [[1 / (1 + abs(i - j)) for j in range(dim)] for i in range(dim)]
    model = "correlation = 0.8" if dim == 2 else f"precision = {precision}"
    run = f"chains = {chains}\ndraws = {draws}\nstore = {str(store).lower()}"
    (scratch / "run.toml").write_text(f'[model]\nkind = "gaussian"\n{model}\n[run]\n{run}\n')
    return ours(scratch, "run", "run.toml", "--no-report", *flags)


def autoregression(shape: tuple[int, int, int], slope: float) -> NDArray[np.float64]:
    draws = np.random.default_rng(1).standard_normal(shape)
    for t in range(1, shape[1]):
        draws[:, t] = slope * draws[:, t - 1] + np.sqrt(1 - slope**2) * draws[:, t]
    return draws


def write_stan(scratch: Path, draws: NDArray[np.float64]) -> list[Path]:
    settings = ["stan_version_major = 2", "model = m", "method = sample", f"num_samples = {draws.shape[1]}"]
    settings += ["num_warmup = 0", "save_warmup = false", "thin = 1", "algorithm = fixed_param"]
    names = ",".join(["lp__", *(f"x.{i}" for i in range(1, draws.shape[2]))])
    header = "".join(f"# {line}\n" for line in settings) + names
    files = [scratch / f"chain{i}.csv" for i in range(len(draws))]
    for file, chain in zip(files, draws, strict=True):
        np.savetxt(file, chain, "%.8g", ",", header=header, comments="")
    return files


def row(job: str, peer: str, theirs: float, mine: float) -> None:
    print(f"| {job} | {peer} | {theirs:.3g} s | {mine:.3g} s | {theirs / mine:.1f}x |", flush=True)


def scaled(draws: int) -> int:
    return max(20, int(draws * SCALE))


def beside_peers(scratch: Path) -> None:
    peers = build_peers()

    def rust(*arguments: object) -> float:
        return float(subprocess.run([peers, *map(str, arguments)], capture_output=True, check=True).stdout)

    print("| Job | Peer | Peer's time | Ours | Ratio |\n|---|---|--:|--:|--:|")
    for dim, chains, draws in [(2, 1024, 200_000), (2, 4, 20_000_000), (64, 256, 20_000), (64, 4, 400_000)]:
        job = f"Sampling, {dim} dimensions, {chains:,} x {scaled(draws):,}"
        theirs = rust("loop", dim, chains, scaled(draws))
        row(job, "plain rayon loop", theirs, our_run(scratch, dim, chains, scaled(draws), store=False))

    for chains, draws, variables, slope in [
        (4, 1000, 1000, 0.64),
        (4, 250_000, 2, 0.64),
        (1024, 1000, 2, 0.64),
        (4, 100_000, 2, 0.999),
    ]:
        values = autoregression((chains, scaled(draws), variables), slope)
        np.save(scratch / "draws.npy", values)
        job = f"Summary, {chains:,} x {scaled(draws):,} x {variables:,}" + (", slow mixing" if slope > 0.9 else "")
        mine = ours(scratch, "diagnose", "draws.npy")
        row(job, "rustmc_core", rust("summary", scratch / "draws.npy", *values.shape), mine)
        if variables > 2 and importlib.util.find_spec("arviz"):
            arviz = importlib.import_module("arviz")
            row(job, f"ArviZ {arviz.__version__}", best(partial(arviz.summary, {"x": values}), 2), mine)

    if shutil.which("stansummary"):
        files = write_stan(scratch, autoregression((4, scaled(1000), 2000), 0.64))
        theirs = best(partial(subprocess.run, ["stansummary", *files], capture_output=True, check=True), 2)
        row(f"Stan CSV files, 4 x {scaled(1000):,} x 2,000", "stansummary", theirs, ours(scratch, "diagnose", *files))

    draws = scaled(100_000)
    theirs = rust("whole", 64, draws)
    row(
        f"Whole run, 64 x {draws:,}, stored",
        "plain loop and rustmc_core",
        theirs,
        our_run(scratch, 2, 64, draws, store=True),
    )


def beside_loops(scratch: Path) -> None:
    """Each model at 1,024 chains, and at 37, which fill neither the lanes nor the threads. Both sides make the burn-in."""
    peers = build_peers()
    print("\n| Sampler | Plain loop, a sweep | Ours | 1,024 chains | 37 chains |\n|---|--:|--:|--:|--:|")
    for model in MODELS:
        times = []
        for chains in (1024, 37):
            draws = scaled(model.sweeps // chains)
            run = f"[run]\nchains = {chains}\ndraws = {draws}\nstore = false\n"
            (scratch / "run.toml").write_text(f"[model]\n{model.config}\n{run}")
            flags = ["run", "run.toml", "--no-report"]
            done = subprocess.run([str(BINARY), *flags, "--json"], cwd=scratch, capture_output=True, check=False)
            record = json.loads(done.stdout)
            sweeps, exact = record["burn_in"] + draws, record["variables"][0]["exact"]
            command = [str(peers), "model", model.loop, *map(str, [chains, sweeps, *model.data])]
            theirs, mean = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
            if SCALE >= 1 and abs(mean - exact["mean"]) > 0.1 * exact["sd"]:
                sys.exit(f"the plain loop for {model.label} is wrong: its mean is {mean}")
            times.append([1e9 * time / (chains * sweeps) for time in (theirs, ours(scratch, *flags))])
        ratios = " | ".join(f"{theirs / mine:.1f}x" for theirs, mine in times)
        print(f"| {model.label} | {times[0][0]:.3g} ns | {times[0][1]:.3g} ns | {ratios} |", flush=True)


def by_level_and_threads(scratch: Path) -> None:
    """A cap above the CPU's level changes nothing, so `avx512` is the best that there is."""
    caps = {"Baseline": "baseline", "Best": "avx512"}
    settings = {
        f"{name}, {threads}": [f"--simd={cap}", f"--threads={threads}"]
        for name, cap in caps.items()
        for threads in (1, 2)
    }
    np.save(scratch / "draws.npy", autoregression((4, scaled(1000), 1000), 0.64))
    jobs: dict[str, Callable[..., float]] = {
        "Sampling, 2 dimensions": partial(our_run, scratch, 2, 1024, scaled(200_000), store=False),
        "Sampling, 64 dimensions": partial(our_run, scratch, 64, 256, scaled(20_000), store=False),
        "Summary of 1,000 variables": partial(ours, scratch, "diagnose", "draws.npy"),
        "Whole run": partial(our_run, scratch, 2, 64, scaled(100_000), store=True),
        "Eight schools": partial(ours, scratch, "run", "eight-schools", "--no-report"),
    }
    print(f"\n| SIMD level, threads | {' | '.join(settings)} |\n|---|{'--:|' * len(settings)}")
    for name, job in jobs.items():
        print(f"| {name} | {' | '.join(f'{job(*flags):.3g} s' for flags in settings.values())} |", flush=True)


with tempfile.TemporaryDirectory() as temporary:
    beside_peers(Path(temporary))
    beside_loops(Path(temporary))
    by_level_and_threads(Path(temporary))
