"""Memory and time of `prepare` and `compare` as a simulated network grows, and the cost of one forecast.

    python benchmarks/scale.py FOLDER [--steps prepare,compare,forecast] [--sizes 250x183,2504x183,2504x1826]

A size is stations x days. FOLDER keeps the files between runs; the largest size needs 8 GB there and 25 GB in
TMPDIR. Each command has a process of its own, and times are CPU seconds. Memory is the peak resident set,
mapped pages of temporary files included. Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from unittest import mock

MODELS = "ridge,dlinear+adapter,auto"
MOST_GB = 8
MOST_GROWTH = 1.2  # of the time per station-hour, so 12 times for a tenfold size
FORECAST_STATIONS, TRAINING_DAYS, RECENT_DAYS = 1000, 90, (3, 30, 90)


def run(*arguments):
    """CPU seconds and peak GB of one command."""
    process = subprocess.Popen([sys.executable, "-m", "stationcast", *map(str, arguments)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"stationcast {arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def prepare(folder, stations, days):
    files = folder / f"{stations}x{days}"
    if not files.exists():
        run("simulate", "--stations", stations, "--days", days, "--no-nwp", "--out", files)
    inputs = ("--observations", files / "observations.csv", "--stations", files / "stations.csv")
    return run("prepare", *inputs, "--out", f"{files}.zarr")


def compare(folder, stations, days, budget):
    files = folder / f"{stations}x{days}"
    for unfinished in folder.glob(f".{files.name}-results*"):
        shutil.rmtree(unfinished)
    options = ("--models", MODELS, "--issue-every", 24, *budget)
    return run("compare", f"{files}.zarr", *options, "--out", f"{files}-results")


def growth(step, sizes, measure):
    """Prints each size's cost, and returns whether the targets are met."""
    seconds, met = {}, True
    for stations, days in sizes:
        seconds[stations, days], peak = measure(stations, days)
        print(
            f"{step}, {stations} stations, {days} days: {seconds[stations, days]:.0f} s, {peak:.2f} GB",
            flush=True,
        )
        met &= peak <= MOST_GB
    for small, large in pairwise(sizes):
        size, cost = large[0] * large[1] / (small[0] * small[1]), seconds[large] / seconds[small]
        print(f"{step}, {small} to {large}: {size:.1f} times the data, {cost:.1f} times the time", flush=True)
        met &= cost <= MOST_GROWTH * size
    return met


def forecast(folder, budget):
    """Reading is from the CSV file to the cleaned series. The model is all the rest but the output table."""
    import pandas as pd

    from stationcast.models.forecaster import Forecaster
    from stationcast.models.trained import TrainedModel
    from stationcast.workflows import forecast as workflow

    files, model = folder / f"{FORECAST_STATIONS}x{TRAINING_DAYS}", folder / "auto"
    if not model.exists():
        prepare(folder, FORECAST_STATIONS, TRAINING_DAYS)
        run("train", f"{files}.zarr", "--model", "auto", *budget, "--out", model)
    reports = pd.read_csv(files / "observations.csv", dtype=str)

    def timed(owner, name):
        function = getattr(owner, name)

        def measured(*arguments, **options):
            began = time.process_time()
            result = function(*arguments, **options)
            seconds[name] = time.process_time() - began
            return result

        return mock.patch.object(owner, name, measured)

    met, seconds = True, {}
    print("auto:", TrainedModel.load(model).forecaster.model.summary())  # imports are not timed
    for days in RECENT_DAYS:
        path = folder / "recent.csv"
        reports[reports["time"].isin(reports["time"].unique()[-24 * days :])].to_csv(path, index=False)
        with (
            timed(workflow, "read_recent"),
            timed(workflow.RecentInputs, "dataset"),
            timed(Forecaster, "forecast"),
            timed(TrainedModel, "load"),
        ):
            workflow.forecast(model, path)
        reading, modelling = (
            seconds["read_recent"] + seconds["dataset"],
            seconds["load"] + seconds["forecast"],
        )
        print(f"forecast from {days} days: reading {reading:.1f} s, model {modelling:.1f} s")
        met &= modelling <= reading
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", default="prepare,compare,forecast")
    parser.add_argument("--sizes", default="250x183,2504x183,2504x1826")
    parser.add_argument("--time-budget", help="for each fit")
    options = parser.parse_args()
    folder, budget = options.folder, ("--time-budget", options.time_budget) if options.time_budget else ()
    sizes = [tuple(map(int, size.split("x"))) for size in options.sizes.split(",")]
    steps = {
        "prepare": lambda: growth("prepare", sizes, lambda *size: prepare(folder, *size)),
        "compare": lambda: growth("compare", sizes, lambda *size: compare(folder, *size, budget)),
        "forecast": lambda: forecast(folder, budget),
    }
    met = [steps[name]() for name in options.steps.split(",")]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
