"""The time that `forecast` takes on clean input, as a ratio to another checkout's, in one run.

    python benchmarks/forecast_speed.py CHECKOUT FOLDER [--rounds 5] [--model SPEC]

CHECKOUT holds the release to compare with. Each side trains its own model on the same simulated files, which
FOLDER keeps between runs. Times are the least CPU seconds over rounds that alternate between the sides:
of the whole command, and of a second call in the same process, which leaves out the imports.
Exits 1 if the command takes over 15 % longer.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

MOST_RATIO = 1.15
DAYS = 45
NETWORKS = {"8 stations with GRIB runs": (8, True), "200 stations without NWP": (200, False)}
TWICE = """
import contextlib, sys, time
from stationcast.cli import main
times = []
for _ in range(2):
    try:
        with contextlib.redirect_stdout(sys.stderr):
            main(sys.argv[1:])
    except SystemExit as stop:
        if stop.code:
            raise
    times.append(time.process_time() - sum(times))
print(*times)
"""


def python(checkout, *arguments):
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
    run = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    if run.returncode:
        sys.exit(run.stderr)
    return run.stdout


def forecast_command(checkout, files, with_nwp, spec, folder):
    """The arguments of `forecast`, once its model has been trained."""
    inputs = ["--observations", files / "observations.csv", *(["--nwp", files / "nwp"] if with_nwp else [])]
    dataset, model = folder / "dataset.zarr", folder / spec.replace(":", "_")
    if not model.exists():
        folder.mkdir(exist_ok=True)
        listed = ("--stations", files / "stations.csv")
        python(checkout, "-m", "stationcast", "prepare", *inputs, *listed, "--out", dataset)
        python(checkout, "-m", "stationcast", "train", dataset, "--model", spec, "--out", model)
    return ["forecast", model, *inputs, "--out", folder / "forecast.csv"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", default="auto:effort=0.05:seeds=1")
    options = parser.parse_args()
    sides, met = {"theirs": options.checkout, "ours": Path(__file__).parent.parent}, True
    for name, (stations, with_nwp) in NETWORKS.items():
        files = options.folder / str(stations)
        if not files.exists():
            size = ("--stations", stations, "--days", DAYS, *([] if with_nwp else ["--no-nwp"]))
            python(options.checkout, "-m", "stationcast", "simulate", *size, "--out", files)
        commands = {
            checkout: forecast_command(checkout, files, with_nwp, options.model, Path(f"{files}-{side}"))
            for side, checkout in sides.items()
        }
        rounds = [
            [python(checkout, "-c", TWICE, *words).split() for checkout, words in commands.items()]
            for _ in range(options.rounds)
        ]
        theirs, ours = np.array(rounds, dtype=float).min(axis=0)
        for part, before, after in zip(("command", "without imports"), theirs, ours, strict=True):
            print(
                f"{name}, {part}: {after:.2f} s against {before:.2f} s, ratio {after / before:.2f}",
                flush=True,
            )
        met &= ours[0] <= MOST_RATIO * theirs[0]
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
