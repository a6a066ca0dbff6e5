import html
import pickle
import sys
from functools import partial
from pathlib import Path
from typing import Any

import arviz as az
import gibbsbench as gb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

EXAMPLES = Path(__file__).parents[2] / "examples"


def essence(record: Any, *left_out: str) -> Any:
    return {key: value for key, value in record.items() if key not in ("timing", "provenance", *left_out)}


def gibbs(target: gb.Target, starts: Any, sweeps: int, seed: int, power: float = 0.5) -> Any:
    rho = target.model["correlation"]
    path = np.random.default_rng(seed).normal(size=(sweeps, 2, len(starts))) * (1 - rho**2) ** power
    last = starts[:, 1]
    for x, y in path:
        x += rho * last
        y += rho * x
        last = y
    return path.transpose(2, 0, 1)


def faulty(target: gb.Target, starts: Any, sweeps: int, seed: int) -> Any:
    return gibbs(target, starts, sweeps, seed, power=1)


def test_a_run_is_the_commands(command: Any) -> None:
    result = gb.run("eight-schools", seed=5, chains=8, draws=np.int64(500), settings={"sampler.scan": "random"})  # type: ignore[arg-type]
    changes = ["seed=5", "run.chains=8", "run.draws=500", "sampler.scan=random"]
    record = command("run", "eight-schools", "--save-draws", "draws.npy", *[f"--set={change}" for change in changes])
    assert essence(result.record) == essence(record)
    np.testing.assert_array_equal(result.draws, np.load("draws.npy"))

    result.save("saved")
    table = pd.read_csv("saved/summary.csv", index_col=0)
    pd.testing.assert_frame_equal(result.table, table, rtol=1e-12)
    assert command("reproduce", "saved")
    assert html.escape(Path("saved/report.html").read_text()) in result._repr_html_()
    with pytest.raises(ValueError, match=r"a different result.*force=True"):
        gb.run("bivariate").save("saved")

    data = result.to_arviz()
    assert data.posterior["theta"].shape == (8, 500, 8)
    assert gb.summary(data).equals(result.table[gb.summary(data).columns])


def test_judge_and_compare_are_the_commands(command: Any) -> None:
    target = gb.target("pumps")
    ours, theirs = (target.draw(32_000, seed).reshape(16, 2000, -1) for seed in (1, 2))
    np.save("ours.npy", ours)
    np.save("theirs.npy", theirs)
    record = command("diagnose", "ours.npy", "--against", "pumps", "--set", "verdict.alpha=0.01", "--ensemble", 2)
    assert essence(gb.judge("ours.npy", target, 0.01, ensemble=2).record) == essence(record)
    result = gb.judge(ours, target, 0.01, ensemble=2)
    assert essence(result.record, "name", "source", "notes") == essence(record, "name", "source", "notes")
    assert result and result.reasons == []
    assert list(gb.judge(ours, target, var_names=target.names[1]).table.index) == target.names[1:2]

    record = command("diagnose", "ours.npy", "--reference", "theirs.npy")
    assert [gb.compare(ours, theirs).record[key] == record[key] for key in ("verdict", "variables")] == [True, True]
    assert gb.compare(ours * 1.1, theirs).status == "fail"


def test_weights_and_divergences_count() -> None:
    wide = np.random.default_rng(1).normal(0, 1.3, (32, 4000))
    target, log_weights = gb.target(stats.norm()), stats.norm.logpdf(wide) - stats.norm(0, 1.3).logpdf(wide)
    assert gb.judge(wide, target).status == "fail"
    gb.judge(wide, target, log_weights=log_weights).assert_pass()
    groups = {"posterior": {"x": wide / 1.3}, "sample_stats": {"diverging": wide > 3}}
    tree = xr.DataTree.from_dict({name: az.convert_to_dataset(group) for name, group in groups.items()})
    assert gb.judge(tree, target).record["source"]["divergences"] == (wide > 3).sum()


def test_a_failure_reads_well_and_survives_pickling() -> None:
    result = pickle.loads(pickle.dumps(gb.run("bivariate", faulty, draws=500)))
    assert result.status == "fail" and not result
    assert f"- {result.reasons[0]}" in str(result) and "<iframe" in result._repr_html_()
    with pytest.raises(AssertionError, match=r"^FAIL: x\[1\].* sd .*exact 1\.00"):
        result.assert_pass()
    with pytest.raises(AssertionError, match=r"^INCONCLUSIVE"):
        gb.run("bivariate", chains=4, draws=50).assert_pass()


def test_the_harness_applies_the_burn_in_and_thinning() -> None:
    calls = []

    def sampler(target: gb.Target, starts: Any, sweeps: int, seed: int) -> Any:
        calls.append((starts.copy(), gibbs(target, starts, sweeps, seed)))
        return calls[-1][1]

    settings = {"run.thin": 2, "run.init": [3.0, -1.0]}
    result = gb.run("bivariate", sampler, chains=128, draws=1000, burn_in=101, settings=settings, same_sampler=True)
    result.assert_pass()
    [(starts, path)] = calls
    assert starts.tolist() == [[3, -1]] * 128
    np.testing.assert_array_equal(result.draws, path[:, 102::2])
    assert result.table["exact_ess_mean"].notna().all()


def test_a_sampler_on_a_scipy_target() -> None:
    def exact(target: gb.Target, starts: Any, sweeps: int, seed: int) -> Any:
        assert (starts > 0).all()
        return target.draw(len(starts) * sweeps, seed).reshape(len(starts), sweeps)

    result = gb.run(stats.gamma(2.5), exact, draws=1000)
    assert result and "<iframe" in result._repr_html_()
    with pytest.raises(ValueError, match="no built-in sampler"):
        gb.run(stats.gamma(2.5))


def test_wrong_shapes() -> None:
    with pytest.raises(ValueError, match=r"\(chains, sweeps, variables\), here \(8, 1100, 2\).*swapaxes"):
        gb.run("bivariate", lambda *job: gibbs(*job).swapaxes(0, 1), chains=8, draws=100)
    with pytest.raises(ValueError, match=r"\(chains, draws, 2\)"):
        gb.judge(np.zeros((4, 100, 3)), "bivariate")
    with pytest.raises(ValueError, match="none of its variables"):
        gb.judge({"y": np.zeros((4, 100))}, "bivariate")


def test_studies(command: Any) -> None:
    Path("small.toml").write_text(
        "model.kind = 'gaussian'\nrun = { chains = 128, draws = 600, burn_in = 50 }\n"
        "study = { replicates = 3, grid = { 'model.correlation' = [0.0, 0.6] } }"
    )
    plain, record = gb.study("small.toml"), command("study", "small.toml", "--out", "theirs")
    assert [cell["digest"] for cell in plain.record["cells"]] == [cell["digest"] for cell in record["cells"]]
    plain.save("ours")
    assert command("reproduce", "ours")
    pd.testing.assert_frame_equal(plain.table.drop(columns="sampler"), pd.read_csv("ours/cells.csv"), rtol=1e-12)

    result = gb.study("small.toml", {"right": gibbs, "wrong": faulty})
    assert result.reasons == ["wrong: 3 of 3 runs fail at model.correlation = 0.6"]
    rates = result.table.groupby("sampler", sort=False)["pass_rate"].mean()
    assert rates.to_dict() == {"built-in": 1, "right": 1, "wrong": 0.5}
    assert len(pickle.loads(pickle.dumps(result)).record["cells"]) == 6
    result.save("all")
    assert Path("all/wrong/report.html").exists()
    assert gb.study("small.toml", {"right": gibbs}, settings={"run.draws": 10}).status == "inconclusive"


def prior(rng: Any) -> Any:
    return {"mu": rng.normal(0, 3), "sigma2": 2 / rng.gamma(3)}


def simulate(theta: Any, rng: Any) -> Any:
    y = rng.normal(theta["mu"], theta["sigma2"] ** 0.5, 30)
    return float(y.sum()), float(y @ y)


def update_mu(theta: Any, y: Any, rng: Any) -> Any:
    variance = 1 / (30 / theta["sigma2"] + 1 / 9)
    return {"mu": rng.normal(variance * y[0] / theta["sigma2"], variance**0.5)}


def update_sigma2(theta: Any, y: Any, rng: Any, shape: float = 18) -> Any:
    theta["sigma2"] = (2 + (y[1] - 2 * theta["mu"] * y[0] + 30 * theta["mu"] ** 2) / 2) / rng.gamma(shape)
    return theta


def test_a_check_is_the_commands_and_names_the_update(command: Any) -> None:
    result = gb.check(prior, simulate, {"mu": update_mu, "sigma2": partial(update_sigma2, shape=19)})
    record = command("check", "--updates", "mu,sigma2", "--", sys.executable, EXAMPLES / "check_gibbs.py", "--faulty")
    assert essence(result.record, "source") == essence(record, "source")
    assert result.reasons[0].startswith("the update of `sigma2`")
    assert result.table.dropna(subset=["update", "finding"])["update"].tolist() == ["sigma2"]
    gb.check(prior, simulate, {"mu": update_mu, "sigma2": update_sigma2}, tolerance=0.25).assert_pass()


@pytest.mark.parametrize(("sd", "status"), [(0.5**0.5, "pass"), (0.5, "fail")])
def test_checks_of_arrays_and_fits(sd: float, status: str) -> None:
    model: tuple[Any, Any] = (lambda rng: {"b": rng.normal(size=(1, 2))}, lambda theta, rng: rng.normal(theta["b"]))
    keys: Any = {"tolerance": 0.4, "quantities": {"gap": lambda theta, y: theta["b"][0, 0] - y[0, 0]}}
    stepped = gb.check(*model, lambda theta, y, rng: {"b": rng.normal(y / 2, sd)}, **keys)
    fitted = gb.check(*model, fit=lambda y, rng: {"b": rng.normal(y / 2, sd, (2, 150, 1, 2))}, **keys)
    assert stepped.status == fitted.status == status
    assert fitted.table["variable"].tolist() == ["b[1,1]", "b[1,2]", "gap"]
    assert fitted.draws.shape[1:] == (101, 3)


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({}, TypeError, "either a step or a fit"),
        ({"step": lambda *_: None}, TypeError, "step must return a dict"),
        ({"step": {"m": lambda *_: {"m": 0.0}}}, ValueError, "update 'm' gave the keys"),
        ({"step": lambda *_: {"mu": [0.0, 1.0]}}, ValueError, r"'mu' the shape \(2,\)"),
        ({"fit": lambda *_: {"mu": np.zeros(9)}}, ValueError, "no draws of 'sigma2'"),
        ({"step": update_mu, "alpha": 2}, ValueError, "alpha"),
    ],
)
def test_bad_checks(keys: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        gb.check(prior, simulate, **keys)
