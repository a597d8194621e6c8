"""Simulated hourly reports from a small network, for planting faults and weather in."""

import numpy as np
import pandas as pd

from stationcast.dataset.cleaning import clean, variables_in
from stationcast.dataset.station_reports import Reports
from stationcast.quality.flags import Flag

START = pd.Timestamp("2024-03-01")


def at(hour):
    return START + pd.Timedelta(hours=hour)


def sites(count=5):
    """About 25 km apart."""
    return pd.DataFrame(
        {
            "station": [f"S{number}" for number in range(count)],
            "latitude": 50 + 0.2 * (np.arange(count) % 2),
            "longitude": 8 + 0.3 * np.arange(count),
            "elevation": 100.0,
        }
    )


def weather(count=5, hours=480, seed=0):
    """A variable's name to its `[station, hour]` values."""
    random = np.random.default_rng(seed)
    day, spell = np.sin(2 * np.pi * np.arange(hours) / 24), np.sin(2 * np.pi * np.arange(hours) / 130)

    def noise(size):
        return random.normal(0, size, (count, hours))

    fields = {
        "air_temperature": 12 + 4 * day + 3 * spell + noise(0.5),
        "station_pressure": 1000 + 8 * spell + 0.5 * day + noise(0.2),
        "relative_humidity": 72 - 8 * day + noise(2),
        "wind_speed": 4 + day + noise(0.5),
        "wind_direction": (250 + 40 * spell + noise(15)) % 360,
    }
    return {name: values.round(1) for name, values in fields.items()}


def table(fields):
    count, hours = next(iter(fields.values())).shape
    return pd.DataFrame(
        {
            "time": np.tile(pd.date_range(START, periods=hours, freq="h"), count),
            "station": sites(count)["station"].to_numpy().repeat(hours),
        }
        | {name: values.ravel() for name, values in fields.items()}
    )


def cleaned(reports, stations=None, hours=None):
    """A variable's name to its `Cleaned`, from a table or from fields."""
    reports = table(reports) if isinstance(reports, dict) else reports
    stations = sites(reports["station"].nunique()) if stations is None else stations
    end = reports["time"].max().round("h") if hours is None else at(hours - 1)
    indexed = Reports(reports, pd.Index(stations["station"]), pd.date_range(START, end, freq="h"))
    return {each.name: each for each in clean(indexed, stations, variables_in(reports, stations))}


def rejections(result):
    """`{(variable, station, hour): test}`"""
    return {
        (name, int(station), int(hour)): Flag(each.series.flag[station, hour]).name.lower()
        for name, each in result.items()
        for station, hour in np.argwhere(each.series.rejected_after >= 0)
    }
