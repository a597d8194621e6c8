"""The entry points: observations, stations and guidance from whatever the user has."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationcast.readers.source import Reading, ReadOptions, Source
from stationcast.readers.unpack import Unpacker
from stationcast.variables import OBSERVED

Input = str | os.PathLike[str] | pd.DataFrame | xr.Dataset
Inputs = Input | Sequence[Input]
Skip = Callable[[Path], bool]
NO_OPTIONS = ReadOptions()


def _frame(inputs, skip=None):
    frames = []

    def read(source: Source) -> None:
        parquet = source.head.startswith(b"PAR1")
        frames.append(pd.read_parquet(source.path) if parquet else pd.read_csv(source.path, dtype={"station": str}))

    unpacker = Unpacker(read)
    for item in inputs if isinstance(inputs, list | tuple) else [inputs]:
        if isinstance(item, pd.DataFrame):
            frames.append(item)
        else:
            for path in unpacker.find(item):
                if not (skip and skip(path)):
                    unpacker.visit(path)
    if not frames:
        return None
    frame = pd.concat(frames, ignore_index=True)
    frame["station"] = frame["station"].astype(str)
    for name in {"time", "forecast_reference_time"} & set(frame):
        frame[name] = pd.to_datetime(frame[name], utc=True).dt.tz_localize(None).dt.as_unit("us")
    return frame


def read_observations(inputs: Inputs, options: ReadOptions = NO_OPTIONS, skip: Skip | None = None) -> Reading:
    frame = _frame(inputs, skip)
    if frame is None:
        return Reading()
    reports = frame[["time", "station", *(name for name in OBSERVED if name in frame)]]
    return Reading(reports, reports[["station"]].drop_duplicates(ignore_index=True))


def read_stations(inputs: Inputs, options: ReadOptions = NO_OPTIONS) -> pd.DataFrame:
    frame = _frame(inputs)
    return frame.assign(**{name: np.nan for name in ("latitude", "longitude", "elevation") if name not in frame})


def read_guidance(inputs, stations, options=NO_OPTIONS, cells=10, skip=None):
    frame = _frame(inputs, skip)
    if frame is None:
        return None
    frame = frame[frame["station"].isin(stations["station"])]
    keys = ["forecast_reference_time", "lead_hours"] if "lead_hours" in frame else ["time"]
    table = frame.set_index([*keys, "station"]).select_dtypes("number").astype("float32").sort_index()
    dataset = table.to_xarray().expand_dims("cell", axis=-1)
    return dataset.assign_coords(station=dataset["station"].to_numpy().astype(object)).assign_attrs(notes=[])


def match_station_ids(ids: Iterable[str], listed: pd.DataFrame) -> dict[str, str]:
    known = set(listed["station"])
    return {name: name for name in ids if name in known}
