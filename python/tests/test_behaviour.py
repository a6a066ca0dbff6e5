"""Threads, signals, processes and packaging."""

import multiprocessing
import os
import signal
import subprocess
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gibbsbench as gb
import numpy as np
import pytest

ENDLESS = {"model": {"kind": "gaussian"}, "run": {"draws": 10**12, "store": False}}
CHAIN = np.random.default_rng(1).normal(size=(4, 10_000, 1))


def check(step: Any) -> gb.Result:
    return gb.check(lambda rng: {"a": rng.normal()}, lambda *_: None, step, replicates=10**6)


def interrupt(job: Callable[[], object], after: float) -> float:
    """The seconds from Ctrl-C to KeyboardInterrupt. A Python thread sends it, so the job must release the GIL."""
    timer = threading.Timer(after, os.kill, [os.getpid(), signal.SIGINT])
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        try:
            job()
        finally:
            timer.cancel()
    return time.monotonic() - start - after


@pytest.mark.parametrize(
    "job",
    [
        lambda: gb.run(ENDLESS),
        lambda: gb.run("bivariate", lambda *_: time.sleep(60)),  # type: ignore[arg-type]
        lambda: gb.study({**ENDLESS, "study": {"replicates": 2}}),
        lambda: gb.summary(np.broadcast_to(CHAIN, (4, 10_000, 50_000))),
        lambda: gb.target("eight-schools").draw(10**7),
        lambda: check(lambda theta, *_: theta),
    ],
    ids=["run", "sampler", "study", "summary", "draw", "check"],
)
def test_ctrl_c_raises_within_a_second(job: Callable[[], object]) -> None:
    assert interrupt(job, after=0.3) < 1
    assert gb.run("bivariate")


def test_an_exception_in_a_callback_keeps_its_traceback() -> None:
    def broken(*_: Any) -> Any:
        assert threading.current_thread() is threading.main_thread()
        return 1 / 0

    study = {"model": {"kind": "gaussian"}, "study": {"replicates": 2}}
    for job in [lambda: gb.run("bivariate", broken), lambda: gb.study(study, {"a": broken}), lambda: check(broken)]:
        with pytest.raises(ZeroDivisionError) as caught:
            job()  # type: ignore[no-untyped-call]
        assert traceback.extract_tb(caught.tb)[-1].line == "return 1 / 0"


def test_an_exception_in_the_confirming_run_is_raised_too() -> None:
    def sampler(target: gb.Target, starts: Any, sweeps: int, seed: int) -> Any:
        if len(starts) > 64:
            raise LookupError
        return 0.2 + target.draw(64 * sweeps, seed).reshape(64, sweeps, 2)

    with pytest.raises(LookupError):
        gb.run("bivariate", sampler, chains=64, draws=500)


def work(target: gb.Target) -> Any:
    result = gb.run(target, chains=16, draws=1000)
    densities = target.log_density(target.unconstrain(target.draw(5000)))
    return result.record["digest"], gb.summary(result.draws)["ess_bulk"].tolist(), densities.sum()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_children_and_threads_agree() -> None:
    target = gb.target("eight-schools")
    expected = work(target)
    with ThreadPoolExecutor(3) as threads:
        running = threads.map(work, [target] * 3)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(work, [target] * 2).get(timeout=60) == [expected] * 2
        assert list(running) == [expected] * 3


def test_long_jobs_show_progress_when_asked(capsys: pytest.CaptureFixture[str]) -> None:
    interrupt(lambda: gb.run(ENDLESS), after=0.8)
    gb.run("bivariate", chains=4, draws=10, progress=True)
    assert capsys.readouterr().err == ""
    interrupt(lambda: gb.run(ENDLESS, progress=True), after=1)
    shown = capsys.readouterr().err
    assert "0% of 64,000,000," in shown and shown.endswith(" \r")


def test_importing_is_quick_and_needs_nothing_optional() -> None:
    code = """if True:
        import sys, time, numpy
        sys.modules.update(dict.fromkeys(["jax", "scipy", "arviz", "xarray", "pandas"]))
        start = time.process_time()
        from gibbsbench import *
        assert time.process_time() - start < 0.2
        run("bivariate").assert_pass()
        assert 0.9 < rhat(target("bivariate").draw(1000)[None])[0] < 1.1
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_is_installed_and_can_start_itself(tmp_path: Any) -> None:
    def command(*arguments: str) -> subprocess.CompletedProcess[str]:
        script = os.path.join(sysconfig.get_path("scripts"), "gibbsbench")
        return subprocess.run([script, *arguments], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert command("--version").stdout == f"gibbsbench {gb.__version__}\n"
    refused = command("run", "bivariate", "--set", "run.chains=0")
    assert refused.returncode == 2 and "--set run.chains=0" in refused.stderr
    assert command("bench", "bivariate", "--budget", "1").returncode == 0
