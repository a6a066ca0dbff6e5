"""Check that pandas, R's posterior and ArviZ read what gibbsbench saves, and the reverse.

Usage: interop.py BINARY. Needs numpy, pandas, pyarrow, arviz, netCDF4 and h5netcdf, and
Rscript with posterior on the PATH.
"""

import json
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

BINARY = Path(sys.argv[1]).resolve()
R_SCRIPT = Path(__file__).with_suffix(".R").resolve()
NAMES = ["mu", "s[1,1]", "s[1,2]", "s[2,1]", "s[2,2]", "t[1]"]
CONFIG = '[model]\nkind = "gaussian"\ncovariance = [[1, 0.5], [0.5, 1]]\n[run]\nchains = 3\ndraws = 500\n'


def gibbsbench(*args):
    done = subprocess.run([BINARY, *args, "--json"], capture_output=True, text=True, check=False)
    # The runs here are too short for a verdict.
    assert done.returncode in (0, 3), f"{args}: {done.stderr}"
    return json.loads(done.stdout)


def assert_same(found, wanted, what):
    """Equal in every bit, except that any NaN equals any other."""
    found, wanted = (np.where(np.isnan(a), np.nan, a) for a in (found, wanted.astype(float)))
    assert found.shape == wanted.shape and found.tobytes() == wanted.tobytes(), what


def as_frame(draws, names):
    chain, draw = np.indices(draws.shape[:2]).reshape(2, -1) + 1
    return pd.DataFrame({"chain": chain, "draw": draw, **dict(zip(names, draws.reshape(len(chain), -1).T))})


def as_arrays(draws):
    return {"mu": draws[..., 0], "s": draws[..., 1:5].reshape(*draws.shape[:2], 2, 2), "t": draws[..., 5:]}


def check_they_read(folder, save, names, arrays):
    """Saves in each format with `save`, and returns the draws that every package agrees on."""
    for extension in ["npy", "csv", "parquet", "nc"]:
        record = save(folder / f"ours.{extension}")
    draws = np.load(folder / "ours.npy")
    means = [variable["mean"] for variable in record["variables"]]
    assert np.isclose(means[0], draws[..., 0].mean(), rtol=1e-9)

    wanted = as_frame(draws, names)
    from_csv = pd.read_csv(folder / "ours.csv")
    for frame in [from_csv, pd.read_parquet(folder / "ours.parquet")]:
        assert list(frame.dtypes.items()) == list(wanted.dtypes.items())
        assert_same(frame.to_numpy(), wanted.to_numpy(), "pandas")

    for engine in ["h5netcdf", "netcdf4"]:
        posterior = az.from_netcdf(folder / "ours.nc", engine=engine)["posterior"]
        assert {name: array.shape[2:] for name, array in posterior.data_vars.items()} == arrays
        assert all(posterior[name].dims[:2] == ("chain", "draw") for name in arrays)
        found = [posterior[name].to_numpy().reshape(*draws.shape[:2], -1) for name in arrays]
        assert_same(np.concatenate(found, axis=2), draws, f"ArviZ with {engine}")
        posterior.close()

    subprocess.run(["Rscript", R_SCRIPT, *names], cwd=folder, check=True)
    in_r = np.fromfile(folder / "r.bin").reshape(len(names), *draws.shape[:2]).transpose(1, 2, 0)
    assert_same(in_r, draws, "posterior")
    return draws


def check_we_read(folder, file, draws, names=None, flags=()):
    record = gibbsbench("diagnose", folder / file, *flags, "--save-draws", folder / "back.npy")
    assert names in (None, [variable["name"] for variable in record["variables"]]), file
    assert_same(np.load(folder / "back.npy"), draws, file)
    return record


def check_we_refuse(file, words):
    done = subprocess.run([BINARY, "diagnose", file], capture_output=True, text=True, check=False)
    assert done.returncode == 2 and words in done.stderr, done


def check_numpy_files(folder, draws):
    counts = np.arange(draws.size).reshape(draws.shape) % 101
    kinds = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
    for dtype, order in [(end + kind, order) for kind in kinds for end, order in ["<C", ">F"]]:
        array = (counts - 50.5 * (dtype[1] in "fi")).astype(dtype, order=order)
        np.save(folder / "a.npy", array)
        check_we_read(folder, "a.npy", array)
    np.save(folder / "a.npy", np.asfortranarray(draws.reshape(*draws.shape[:2], 2, 3)))
    check_we_read(folder, "a.npy", draws)
    for save in [np.savez, np.savez_compressed]:
        save(folder / "a.npz", **as_arrays(draws), seed=1, names=NAMES, data=np.arange(7))
        check_we_read(folder, "a.npz", draws, NAMES)
        save(folder / "a.npz", **{name: array[0] for name, array in as_arrays(draws).items()})
        check_we_read(folder, "a.npz", draws[:1], NAMES)
    np.save(folder / "a.npy", draws[0])
    check_we_read(folder, "a.npy", draws[:1], flags=["--chain-column", "none"])
    np.savetxt(folder / "a.txt", draws[0], header=" ".join(NAMES))
    check_we_read(folder, "a.txt", draws[:1], NAMES)


def check_pandas_files(folder, draws):
    wide = as_frame(draws, NAMES)
    labelled = wide.assign(chain=pd.Categorical("run " + wide["chain"].astype(str)))
    long = wide.melt(["chain", "draw"])
    for frame in [wide.sample(frac=1, random_state=1), wide.set_index(["chain", "draw"]), labelled, long]:
        for options in [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "encoding": "utf-16"}]:
            frame.to_csv(folder / "a.csv", **options)
            check_we_read(folder, "a.csv", draws, NAMES)
        frame.to_parquet(folder / "a.parquet")
        check_we_read(folder, "a.parquet", draws, NAMES)
    for compression in [None, "gzip", "brotli", "lz4", "zstd"]:
        wide.to_parquet(folder / "a.parquet", compression=compression, row_group_size=77, data_page_version="2.0")
        check_we_read(folder, "a.parquet", draws, NAMES)
    pd.concat([pd.DataFrame(chain, columns=NAMES) for chain in draws]).to_parquet(folder / "a.parquet")
    check_we_refuse(folder / "a.parquet", "add a column `chain`")

    columns = [
        pa.array([True, None]),
        pa.array([-3, None], pa.int8()),
        pa.array([2**32 - 1, 0], pa.uint32()),
        pa.array([2**64 - 1, 0], pa.uint64()),
        pa.array(np.array([0.5, -2], "f2")),
        pa.array([0.25, None], pa.float32()),
        pa.array([Decimal("-1.10"), Decimal("0.07")]),
    ]
    text = {"note": ["a", "b"], "when": pd.date_range("2020-01-01", periods=2)}
    pq.write_table(pa.table({f"c{i}": column for i, column in enumerate(columns)} | text), folder / "a.parquet")
    check_we_read(folder, "a.parquet", np.array([column.to_pylist() for column in columns], float).T[None])


def check_arviz_files(folder, draws):
    arrays = as_arrays(draws)
    diverging = draws[..., 0] > 1
    groups = {"posterior": arrays, "sample_stats": {"diverging": diverging}}
    tree = az.from_dict(**groups) if az.__version__.startswith("0.") else az.from_dict(groups)
    for engine in ["h5netcdf", "netcdf4"]:
        tree.to_netcdf(folder / "a.nc", engine=engine)
        record = check_we_read(folder, "a.nc", draws, NAMES)
        assert record["source"]["divergences"] == diverging.sum()
        posterior = az.dict_to_dataset(arrays).transpose(..., "draw", "chain")
        packed = {name: {"zlib": True, "shuffle": True, "fletcher32": True} for name in arrays}
        posterior.to_netcdf(folder / "a.nc", engine=engine, group="posterior", encoding=packed)
        check_we_read(folder, "a.nc", draws, NAMES)
        posterior.sel(chain=1).to_netcdf(folder / "a.nc", engine=engine, group="posterior")
        check_we_read(folder, "a.nc", draws[1:2], NAMES)
        posterior.stack(sample=("chain", "draw")).reset_index("sample").to_netcdf(folder / "a.nc", engine=engine)
        check_we_refuse(folder / "a.nc", "stacked")
        ordered = posterior.transpose("chain", "draw", ...)
        for names in [{"chain": "walker"}, {"draw": "iteration"}, {"chain": "Chain", "draw": "Draw"}]:
            ordered.rename(names).to_netcdf(folder / "a.nc", engine=engine, group="posterior")
            check_we_read(folder, "a.nc", draws, NAMES)

        kinds = {"b": diverging, "i": diverging.astype("i2") - 3, "f": draws[..., 0].astype("f4")}
        kinds["gaps"] = np.where(diverging, np.nan, 2.5)
        dataset = xr.Dataset({name: (("chain", "draw"), array) for name, array in kinds.items()})
        encoding = {"gaps": {"dtype": "i2", "_FillValue": -99, "scale_factor": 0.5}}
        dataset.to_netcdf(folder / "a.nc", engine=engine, encoding=encoding)
        check_we_read(folder, "a.nc", np.stack(list(kinds.values()), axis=2), list(kinds))


def check_labelled_files(folder, draws):
    """Coordinates, slices and data frames, as ArviZ and xarray save them."""
    arrays, diverging = as_arrays(draws), draws[..., 0] > 1
    coords = {"school": ["Choate", "St. Paul's"], "year": [2020, 2024]}
    posterior = az.dict_to_dataset(arrays, coords=coords, dims={"s": ["school", "year"]})
    statistics = az.dict_to_dataset({"diverging": diverging})
    names = ["mu", *(f"s[{school},{year}]" for school in coords["school"] for year in coords["year"]), "t[1]"]
    zstd = {name: {"compression": "zstd"} for name in arrays}
    for engine, encoding in [("h5netcdf", {}), ("netcdf4", {}), ("netcdf4", zstd)]:
        sliced = posterior.isel(chain=[2, 0], draw=slice(10, None, 3))
        sliced.to_netcdf(folder / "a.nc", engine=engine, group="posterior", encoding=encoding)
        statistics.to_netcdf(folder / "a.nc", engine=engine, group="sample_stats", mode="a")
        record = check_we_read(folder, "a.nc", draws[[2, 0], 10::3], names)
        assert record["source"]["divergences"] == diverging[[2, 0], 10::3].sum()
        check_we_read(folder, "a.nc", draws[[2, 0], 10::3, 1:3], names[1:3], ["--variables", "s[Choate,*]"])

    # A frame keeps the index that it has, so `t` counts from 0.
    posterior.to_dataframe().to_csv(folder / "a.csv")
    posterior.to_dataframe().to_parquet(folder / "a.parquet")
    for file in ["a.csv", "a.parquet"]:
        check_we_read(folder, file, draws, [*names[:-1], "t[0]"])
    if az.__version__.startswith("0."):
        data = az.InferenceData(posterior=posterior, sample_stats=statistics, log_likelihood=posterior)
        data.to_dataframe(include_index=False).to_csv(folder / "a.csv")
        record = check_we_read(folder, "a.csv", draws, [*names[:-1], "t[0]"])
        assert record["source"]["divergences"] == diverging.sum()


def check_weights(folder, draws):
    """Saved weights reach pandas and ArviZ."""
    weights = np.random.default_rng(2).exponential(size=draws.shape[:2])
    as_frame(draws[..., :1], ["mu"]).assign(w=weights.ravel()).to_parquet(folder / "a.parquet")
    for extension in ["csv", "parquet", "nc"]:
        gibbsbench("diagnose", folder / "a.parquet", "--weights", "w", "--save-draws", folder / f"w.{extension}")
    for logs in [
        pd.read_csv(folder / "w.csv")[".log_weight"],
        pd.read_parquet(folder / "w.parquet")[".log_weight"],
        az.from_netcdf(folder / "w.nc")["sample_stats"]["log_weight"],
    ]:
        assert np.allclose(np.exp(logs.to_numpy().ravel()), weights.ravel() / weights.mean(), rtol=1e-12, atol=0)


def main(folder):
    (folder / "config.toml").write_text(CONFIG)
    run = ["run", folder / "config.toml", "--no-report", "--out", folder / "result", "--save-draws"]
    check_they_read(folder, lambda file: gibbsbench(*run, file), ["x[1]", "x[2]"], {"x": (2,)})

    rng = np.random.default_rng(1)
    draws = rng.standard_normal((3, 5000, len(NAMES)))
    draws[..., 1] *= 10.0 ** rng.integers(-300, 300, draws.shape[:2])
    draws[0, :7, 5] = [np.nan, np.inf, -np.inf, -0.0, 5e-324, np.finfo(float).max, 1e22]
    as_frame(draws, NAMES).to_parquet(folder / "source.parquet")
    diagnose = ["diagnose", folder / "source.parquet", "--save-draws"]
    saved = check_they_read(folder, lambda file: gibbsbench(*diagnose, file), NAMES, {"mu": (), "s": (2, 2), "t": (1,)})
    assert_same(saved, draws, "NumPy")

    # R writes 15 digits, so its files hold the draws rounded to 1/64.
    rounded = np.round(draws[..., [0, 2]] * 64) / 64 + 0.0
    for file in ["r-write.csv", "r-write2.csv", "r-table.txt", "r-array.csv", "r-list.csv", "r-nimble.csv"]:
        check_we_read(folder, file, rounded, [NAMES[0], NAMES[2]])
    for check in [check_numpy_files, check_pandas_files, check_arviz_files, check_labelled_files, check_weights]:
        check(folder, draws)
    print("pandas, posterior and ArviZ agree with gibbsbench in every bit")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
