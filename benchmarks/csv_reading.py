"""The time to read plain CSV files, against another checkout in the same run.

    python benchmarks/csv_reading.py PATH_TO_CHECKOUT

The two take turns, each in a process of its own. The least CPU time of each is compared.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

MOST_SLOWDOWN = 1.10
TIMER = """
import sys, time
from stationcast import ReadOptions
try:
    from stationcast.readers.dispatch import read_observations
except ImportError:
    from stationcast.readers.inputs import read_observations
for path in sys.stdin:
    start = time.process_time()
    rows = len(read_observations(path.strip(), ReadOptions(), compact=True).reports)
    print(rows, time.process_time() - start, flush=True)
"""


def write_files(folder: Path, files: int, stations: int, hours: int) -> Path:
    folder.mkdir()
    random = np.random.default_rng(0)
    times = pd.date_range("2020", periods=hours, freq="h").strftime("%Y-%m-%dT%H:%MZ")
    levels = {"air_temperature": 12, "station_pressure": 990, "relative_humidity": 60, "wind_speed": 9}
    for file in range(files):
        ids = [f"S{file}-{station}" for station in range(stations)]
        table = pd.DataFrame({"time": np.tile(times, stations), "station": np.repeat(ids, hours)})
        for name, level in levels.items():
            table[name] = (level + random.uniform(-9, 9, len(table))).round(1)
        table.to_csv(folder / f"{file}.csv", index=False)
    return folder


def start_reader(checkout: Path) -> subprocess.Popen:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
    return subprocess.Popen(
        [sys.executable, "-c", TIMER],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    cases = {
        "one long file": (1, 100, 8760),
        "a file per station": (20, 1, 8760),
        "daily files": (50, 10, 24),
    }
    ratios = []
    with (
        tempfile.TemporaryDirectory() as folder,
        start_reader(Path(__file__).parents[1]) as ours,
        start_reader(arguments.checkout) as theirs,
    ):
        for name, shape in cases.items():
            path = write_files(Path(folder) / name, *shape)
            seconds = {ours: [], theirs: []}
            for reader in [ours, theirs] * arguments.repeats:
                print(path, file=reader.stdin, flush=True)
                rows, taken = reader.stdout.readline().split()
                assert int(rows) == np.prod(shape)
                seconds[reader].append(float(taken))
            now, before = min(seconds[ours]), min(seconds[theirs])
            ratios.append(now / before)
            print(f"{name}: {int(rows):,} rows in {now:.2f} s against {before:.2f} s, ratio {ratios[-1]:.2f}")
    if max(ratios) > MOST_SLOWDOWN:
        sys.exit(f"Reading is more than {MOST_SLOWDOWN - 1:.0%} slower.")


if __name__ == "__main__":
    main()
