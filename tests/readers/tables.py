"""Writes small tables and reads them back."""

import pandas as pd

from stationcast.readers.dispatch import read_guidance, read_observations
from stationcast.readers.source import ReadOptions

TIDY = """\
time,station,air_temperature,station_pressure,wind_speed
2024-03-13T22:00Z,007,-1.5,1013.2,3.25
2024-03-13T22:00Z,NA,12.0,998.5,
2024-03-13T23:00Z,007,0.5,1012.0,0.00
2024-03-13T23:00Z,NA,11.5,999.0,4.50
"""


def write(folder, content, name="logger.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def reports(folder, content, **options):
    return read_observations(write(folder, content), ReadOptions(**options)).reports


def guidance(folder, content, stations=("A", "B"), **options):
    listed = pd.DataFrame({"station": stations})
    return read_guidance(write(folder, content, "nwp.csv"), listed, ReadOptions(**options))


def stamps(times):
    return [f"{time:%Y-%m-%d %H:%M}" for time in pd.DatetimeIndex(times)]
