"""The real data sets, their splits, and a backtest on them that repeats nothing already finished."""

import argparse
import logging
import os
from pathlib import Path

import pandas as pd

import stationcast

SETS = {
    "hebei": (
        {"observations": "observations.csv.gz", "stations": "stations.csv", "nwp": "forecasts.csv.gz"},
        {"known_ahead": 24},
        {"validation_from": "2019-03-01", "test_from": "2019-04-22"},
    ),
    "new-york": (
        {"observations": "observations.parquet", "stations": "stations.csv", "nwp": "forecasts.parquet"},
        {"nwp_delay": 0},
        {"validation_from": "2024-08-15", "test_from": "2024-10-20"},
    ),
    "beijing-grid": (
        {"observations": "observations.csv.gz", "stations": "stations.csv", "nwp": "grid.nc"},
        {"known_ahead": 24},
        {"validation_from": "2018-05-11", "test_from": "2018-05-20"},
    ),
    "brazil": (
        {"observations": "observations.parquet", "stations": "benchmark_stations.csv"},
        {},
        {"validation_from": "2023-10-20", "test_from": "2024-02-07", "issue_every": 6},
    ),
    "nordic": (
        {"observations": "observations.parquet", "stations": "stations.csv", "nwp": "forecasts.parquet"},
        {},
        {},
    ),
}


class Bench:
    def __init__(self, description: str | None, parts: list[str]) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; default all")
        parser.add_argument("--data", type=Path, default=os.environ.get("STATIONCAST_DATA"))
        parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results")
        arguments = parser.parse_args()
        if arguments.data is None or set(arguments.parts) - set(parts):
            parser.error(f"name the data folder with --data or STATIONCAST_DATA, and parts of {parts}")
        self.parts, self.data, self.out = arguments.parts or parts, arguments.data, arguments.out
        logging.basicConfig(format="%(message)s")
        logging.getLogger("stationcast").setLevel(logging.INFO)

    def files(self, name: str) -> dict[str, Path]:
        return {option: self.data / name / file for option, file in SETS[name][0].items()}

    def dataset(self, name: str) -> Path:
        path = self.out / f"{name}.zarr"
        if not path.exists():
            stationcast.prepare(**self.files(name), **SETS[name][1], out=path)
        return path

    def options(self, name: str, report: str) -> dict:
        """Delete the cache after changing a model: it knows data and options, not code."""
        return SETS[name][2] | {"cache": self.out / "cache", "out": self.out / f"{name}-{report}"}

    def compare(self, name: str, report: str, models: list[str], **options: object) -> stationcast.Results:
        return stationcast.compare(self.dataset(name), models, **self.options(name, report), **options)


def headline(results: stationcast.Results) -> pd.Series:
    return results.ranking.set_index("model")["mean"]


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.to_string(float_format='%.4f', na_rep='-')}", flush=True)
