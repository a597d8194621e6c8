"""Peak memory of `prepare` and `compare` as a simulated archive of NWP runs grows.

    python benchmarks/nwp_scale.py FOLDER [--stations 1000] [--days 24,96] [--steps prepare] [--tables]

The grids and reports are simulated, a daily cycle with noise, and show nothing of skill. There are four runs
a day, hourly to 36 h, with three fields. `append` adds one day. Each command has a process of its own. Memory
is the peak resident set, mapped pages of temporary files included. The defaults need 3 GB in FOLDER and 6 GB
in TMPDIR. Exits 1 if a step's memory grows by more than half of what the NWP grows by.
"""

import argparse
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scale import run

START = pd.Timestamp("2024-01-01")
RUNS_A_DAY, LEADS = 4, np.arange(37)
AXES = {"latitude": np.arange(48, 52.1, 0.25), "longitude": np.arange(6, 10.1, 0.25)}
FIELDS = {"t2m": ("K", 285, 4), "r2": ("%", 70, -10), "sp": ("Pa", 100_000, 100)}  # unit, mean, daily swing
MOST_GROWTH = 0.5


def daily_cycle(times):
    return np.sin((times - START.to_datetime64()) / np.timedelta64(1, "D") * 2 * np.pi)


def write_runs(path, day, random):
    starts = pd.date_range(START + pd.Timedelta(days=day), periods=RUNS_A_DAY, freq=f"{24 // RUNS_A_DAY}h")
    steps = LEADS.astype("timedelta64[h]").astype("timedelta64[ns]")
    cycle = daily_cycle(starts.to_numpy()[:, None] + steps)[..., None, None]
    axes = {"time": starts, "step": steps, **AXES}
    noise = random.normal(0, 0.2, (len(FIELDS), *map(len, axes.values())))
    fields = {
        name: (list(axes), np.float32(mean + swing * (cycle + own)), {"units": unit})
        for own, (name, (unit, mean, swing)) in zip(noise, FIELDS.items(), strict=True)
    }
    xr.Dataset(fields, axes).to_netcdf(path)


def write_table(path, day, random, ids):
    starts = pd.date_range(START + pd.Timedelta(days=day), periods=RUNS_A_DAY, freq=f"{24 // RUNS_A_DAY}h")
    names = ["forecast_reference_time", "lead_hours", "station"]
    rows = pd.MultiIndex.from_product([starts, LEADS, ids], names=names).to_frame(index=False)
    cycle = daily_cycle(rows[names[0]].to_numpy() + rows[names[1]].to_numpy().astype("timedelta64[h]"))
    for name, (unit, mean, swing) in FIELDS.items():
        rows[f"{name} ({unit})"] = np.float32(mean + swing * (cycle + random.normal(0, 0.2, len(rows))))
    rows.to_parquet(path)


def simulate(folder, stations, days, tables):
    random = np.random.default_rng(0)
    (folder / "nwp").mkdir(parents=True, exist_ok=True)
    (folder / "next").mkdir(exist_ok=True)
    ids = [f"SIM-{number:04}" for number in range(stations)]
    for day in range(days + 1):
        path = folder / ("nwp" if day < days else "next") / str(day)
        if tables:
            write_table(path.with_suffix(".parquet"), day, random, ids)
        else:
            write_runs(path.with_suffix(".nc"), day, random)
    places = {name: random.uniform(axis[0], axis[-1], stations) for name, axis in AXES.items()}
    pd.DataFrame({"station": ids, **places, "elevation": 100}).to_csv(folder / "stations.csv", index=False)
    hours = pd.date_range(START, periods=24 * days, freq="h")
    rows = pd.MultiIndex.from_product([hours, ids], names=["time", "station"]).to_frame(index=False)
    rows["air_temperature"] = 12 + 4 * daily_cycle(rows["time"].to_numpy()) + random.normal(0, 0.5, len(rows))
    rows.round({"air_temperature": 1}).to_parquet(folder / "observations.parquet")


def measure(folder, steps):
    """GB of NWP in the dataset, and each step's CPU seconds and peak GB."""
    dataset = folder / "data.zarr"
    inputs = ("--observations", folder / "observations.parquet", "--stations", folder / "stations.csv")
    commands = {
        "prepare": ("prepare", *inputs, "--nwp", folder / "nwp", "--out", dataset),
        "append": ("prepare", "--append", "--nwp", folder / "next", "--out", dataset),
        "compare": (
            "compare",
            dataset,
            "--models",
            "raw,ridge",
            "--issue-every",
            24,
            "--out",
            folder / "results",
        ),
    }
    costs = {step: run(*commands[step]) for step in steps}
    with xr.open_zarr(dataset, chunks=None) as stored:
        size = sum(field.nbytes for name, field in stored.data_vars.items() if name.startswith("nwp_"))
    for output in (dataset, folder / "results"):
        shutil.rmtree(output, ignore_errors=True)
    return size / 1e9, costs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stations", type=int, default=1000)
    parser.add_argument("--days", default="24,96")
    parser.add_argument("--steps", default="prepare,append,compare", help="the first must be prepare")
    parser.add_argument("--tables", action="store_true", help="runs at the stations, in place of grids")
    options = parser.parse_args()
    results = []
    for days in map(int, options.days.split(",")):
        folder = options.folder / f"{options.stations}x{days}{'-tables' * options.tables}"
        # A child's peak starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(simulate, folder, options.stations, days, options.tables).result()
        size, costs = measure(folder, options.steps.split(","))
        results.append((size, costs))
        for step, (seconds, peak) in costs.items():
            print(
                f"{step}, {days} days, {size:.2f} GB of simulated NWP: {seconds:.0f} s, {peak:.2f} GB",
                flush=True,
            )
    (small, before), (large, after) = results[0], results[-1]
    growth = {step: after[step][1] - before[step][1] for step in before}
    for step, more in growth.items():
        print(f"{step}: {large - small:.2f} GB more NWP, {more:.2f} GB more memory")
    sys.exit(max(growth.values()) > MOST_GROWTH * (large - small))


if __name__ == "__main__":
    main()
