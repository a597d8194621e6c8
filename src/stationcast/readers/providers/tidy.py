"""The last step of every archive reader: its columns as the tables of a Reading."""

from collections.abc import Callable, Mapping

import pandas as pd

from stationcast.readers.source import Reading, ReadOptions, Source
from stationcast.readers.units import to_our_units
from stationcast.variables import OBSERVED

Reader = Callable[[Source, ReadOptions], Reading]


def converted(values: pd.Series, unit: str, variable: str) -> pd.Series:
    return pd.Series(to_our_units(values, unit, variable), index=values.index)


def report_table(time: pd.Series, station: pd.Series | str, values: Mapping[str, pd.Series]) -> pd.DataFrame:
    """One row per report. A calm has no direction."""
    columns = {name: values[name] for name in (*OBSERVED, "altimeter_setting") if name in values}
    # Rounding takes away the binary noise of unit conversions, so that equal reports stay equal.
    reports = pd.DataFrame(columns, index=time.index, dtype=float).round(6)
    if "wind_speed" in reports and "wind_direction" in reports:
        reports["wind_direction"] = reports["wind_direction"].mask(reports["wind_speed"] == 0)
    reports.insert(0, "time", time.astype("datetime64[ns]"))
    reports.insert(1, "station", pd.Series(station, index=time.index, dtype=str))
    return reports.reset_index(drop=True)


def station_table(station: pd.Series, time: pd.Series | None = None, **columns: pd.Series) -> pd.DataFrame:
    """One row per station: its last with a position, in order of `time` if that is given."""
    stations = pd.DataFrame({"station": station, **columns})
    for name in stations.select_dtypes(exclude=["number", "bool"]):
        stations[name] = stations[name].astype(str).mask(stations[name] == "")
    if time is not None:
        stations = stations.loc[time.sort_values(kind="stable").index]
    if "latitude" in stations and "longitude" in stations:
        north, east = stations["latitude"], stations["longitude"]
        # Archives put stations of unknown or secret position at 0°, 0°, with a made-up elevation.
        placeholder = (north == 0) & (east == 0)
        located = (north.abs() <= 90) & east.between(-180, 360) & ~placeholder
        stations.loc[~located, ["latitude", "longitude"]] = float("nan")
        if "elevation" in stations:
            stations["elevation"] = stations["elevation"].mask(placeholder)
        stations = pd.concat([stations[~located], stations[located]])
    return stations.drop_duplicates("station", keep="last").sort_index().reset_index(drop=True)


def nothing_to_use(label: str) -> Reading:
    """The reading of another product of an archive, such as its rainfall or its daily values."""
    return Reading(notes=[f"{label} was left out: it has no hourly temperature, humidity, pressure or wind."])


def condemned_note(label: str, count: int) -> list[str]:
    if not count:
        return []
    return [
        f"{label}: left out {count:,} value{'s' * (count > 1)} that the archive marks as suspect or wrong."
    ]
