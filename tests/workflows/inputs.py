"""Small simulated NWP inputs for the network of tests.quality.weather."""

import numpy as np
import pandas as pd
import xarray as xr

from stationcast.dataset.store import new_store, write_part
from tests.quality.weather import START, sites


def runs(count, days=3):
    rows = pd.MultiIndex.from_product(
        [pd.date_range(START, periods=days, freq="D"), range(0, 37, 3), sites(count)["station"]],
        names=["forecast_reference_time", "lead_hours", "station"],
    ).to_frame(index=False)
    return rows.assign(air_temperature=np.random.default_rng(0).normal(12, 3, len(rows)).round(1))


def grid(hours=72):
    axes = {
        "time": pd.date_range(START, periods=hours, freq="h"),
        "latitude": np.arange(49, 51.1, 0.5),
        "longitude": np.arange(7, 10.1, 0.5),
    }
    kelvin = np.random.default_rng(0).normal(285, 3, [len(axis) for axis in axes.values()])
    return xr.Dataset({"t2m": (list(axes), kelvin, {"units": "K"})}, axes)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write_dataset(dataset, out):
    with new_store(out) as draft:
        write_part(dataset, draft)
