"""Open-Meteo downloads, as CSV, JSON or xlsx, for one location or several."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from stationcast import physics
from stationcast.errors import StationcastError
from stationcast.readers.providers.cells import Cells, column_names, damaged, plain, separator_of, split_cells
from stationcast.readers.providers.records import is_json_with, load_json, record_cells
from stationcast.readers.providers.sheets import sheet_lines, start_of
from stationcast.readers.providers.tidy import (
    Forecasts,
    Reader,
    converted,
    forecast_table,
    nothing_to_use,
    report_table,
    station_of_file,
    station_table,
)
from stationcast.readers.source import Reading, ReadOptions, Source
from stationcast.readers.tables.workbooks import is_workbook

# Names without their underscores, which older downloads place differently.
VARIABLES = {
    "temperature2m": "air_temperature",
    "dewpoint2m": "dew_point",
    "relativehumidity2m": "relative_humidity",
    "surfacepressure": "station_pressure",
    "pressuremsl": "sea_level_pressure",
    "windspeed10m": "wind_speed",
    "winddirection10m": "wind_direction",
    "windgusts10m": "wind_gust",
    "precipitation": "precipitation",
}
SERIES_NAME = re.compile(
    rf"(?P<variable>{'|'.join('_?'.join(name) for name in VARIABLES)})"
    r"(?:_previous_day(?P<day>\d\d?))?(?:_member\d+)?"
    r"(?:_(?!max|min|mean|sum|dominant|spread|anomaly|probability|hours|type|efi|sot)(?P<model>\w+))?"
)
PLACES = ("latitude", "longitude", "elevation")
MISSING = ("NaN", "nan", "null", "#NUM!")
OFFSET = "utc[_ ]offset[_ ]seconds"
TIME = r"(?i)(^|[,;\t])\W*\w*time\W*([,;\t]|$)"
LARGEST_OFFSET = 14 * 3600


class Series(NamedTuple):
    """What a column holds. An ensemble has one such column for each member."""

    column: str
    name: str
    unit: str
    variable: str
    day: int  # the value is from the newest run that started at least this many days before its time
    model: str


def recognise(source: Source) -> Reader | None:
    if is_json_with(source, "utc_offset_seconds"):
        return read_json
    start = start_of(source)
    if not re.search(OFFSET, start) or "elevation" not in start:
        return None
    lines = sheet_lines(source) if is_workbook(source) else start.splitlines()
    return read_sheet if any(map(_heads_locations, lines)) else None


def _heads_locations(line: str) -> bool:
    """A table with the offset beside its times is the user's own."""
    return bool(re.search(OFFSET, line.lower()) and "elevation" in line.lower() and not re.search(TIME, line))


def read_sheet(source: Source, options: ReadOptions) -> Reading:
    """A table of locations, then one table for each time step that was asked for."""
    lines = sheet_lines(source)
    first = next((at for at, line in enumerate(lines) if _heads_locations(line)), len(lines))
    starts = [
        at
        for at, line in enumerate(lines[first:], first)
        if ("time" in line.lower() and re.search(TIME, line))
        or ("offset" in line.lower() and _heads_locations(line))
    ]
    if len(starts) < 2:
        raise damaged(source.label, "it lacks the table of locations, or the table below it")
    locations, *tables = (
        split_cells(
            source.label,
            [re.sub(r"(?<=\w) (?=\w)", "_", name) for name in column_names(lines[start])],
            separator_of(lines[start]),
            lines[start + 1 : end],
            start + 1,
            bool,
        )
        for start, end in pairwise([*starts, len(lines)])
    )
    return _reading(source, options, locations, tables)


def read_json(source: Source, options: ReadOptions) -> Reading:
    content = load_json(source)
    answers = content if isinstance(content, list) else [content]
    locations = record_cells(source.label, answers, (*PLACES, "utc_offset_seconds"))
    if len(answers) > 1:
        locations.frame["location_id"] = [
            str(answer.get("location_id", n)) for n, answer in enumerate(answers)
        ]
    tables = []
    for place, answer in enumerate(answers):
        for step in ("hourly", "minutely_15"):
            if step in answer:
                table = _json_table(source.label, step, answer[step], answer.get(f"{step}_units"))
                if "location_id" in locations:
                    table.frame["location_id"] = locations.text("location_id").iloc[place]
                tables.append(table)
    return _reading(source, options, locations, tables)


def _json_table(label: str, step: str, series: object, units: object) -> Cells:
    """A block of series, under the column names that the CSV form has."""
    if (
        not isinstance(series, dict)
        or not isinstance(units, dict)
        or not isinstance(series.get("time"), list)
    ):
        raise damaged(label, f"its {step} block lacks its times or its units")
    columns = {}
    for name, values in series.items():
        if not isinstance(values, list) or len(values) != len(series["time"]):
            raise damaged(label, f"{name} in its {step} block does not have one value for each time")
        if name == "time" or SERIES_NAME.fullmatch(name.lower()):
            column = name if name == "time" else plain(f"{name} ({units.get(name)})")
            columns[column] = ["" if value is None else str(value) for value in values]
    frame = pd.DataFrame(columns, index=range(1, len(series["time"]) + 1), dtype=str)
    return Cells(label, frame, counted_in=f"{step} entry")


def _reading(source: Source, options: ReadOptions, locations: Cells, tables: list[Cells]) -> Reading:
    stem = station_of_file(source)
    offset = locations.numbers("utc_offset_seconds")
    is_offset = (offset.abs() <= LARGEST_OFFSET) & (offset % 900 == 0)
    locations.refuse(~is_offset, "utc_offset_seconds", "an offset from UTC")
    station = _station_ids(locations, stem)
    locations.refuse(station.duplicated(), locations.first_of("location_id") or "latitude", "a new location")
    offsets = dict(zip(station, offset, strict=True))
    reports, forecasts = [], []
    for table in tables:
        if not (series := _of_one_model(table, options)):
            continue
        ids = _station_ids(table, stem)
        table.refuse(~ids.isin(offsets), table.first_of("location_id") or "time", "of a listed location")
        time = _utc_times(table, ids.map(offsets).astype(float), options, as_stated=is_workbook(source))
        for day in sorted({each.day for each in series}):
            rows = report_table(time, ids, _values(table, [each for each in series if each.day == day]))
            if day:
                forecasts.append(forecast_table(rows, rows["time"] - pd.Timedelta(days=day)))
            else:
                reports.append(rows)
    stations = station_table(station, **{place: locations.numbers(place, *MISSING) for place in PLACES})
    if forecasts:
        note = (
            f"{source.label}: previous_dayN joins many runs, each at least N days old, and was given a "
            "lead of 24 N hours. Columns without it were left out, as they were not known ahead."
        )
        return Forecasts(stations=stations, notes=[note], runs=pd.concat(forecasts, ignore_index=True))
    if not reports:
        return nothing_to_use(source.label)
    notes = [
        f"{source.label} is from Open-Meteo, whose values come from weather models, not from instruments."
    ]
    if is_workbook(source) and (offset % 3600).any():
        notes.append(
            f"{source.label}: its times follow the stated offset, but Open-Meteo may have filled them from "
            "nearby whole hours of UTC. Download it in GMT to be exact."
        )
    return Reading(pd.concat(reports, ignore_index=True), stations, notes)


def _station_ids(cells: Cells, stem: str) -> pd.Series:
    if "location_id" in cells:
        return f"{stem}-" + cells.text("location_id", r"\d+", "a location's number")
    return pd.Series(stem, index=cells.frame.index, dtype=str)


def _of_one_model(table: Cells, options: ReadOptions) -> list[Series]:
    series = []
    for column in table.frame if "time" in table else ():
        name, _, unit = (part.strip() for part in column.removesuffix(")").partition("("))
        # "undefined" is the unit where a model lacks the variable.
        if (named := SERIES_NAME.fullmatch(name)) and unit != "undefined":
            variable = VARIABLES[named["variable"].replace("_", "")]
            series.append(Series(column, name, unit, variable, int(named["day"] or 0), named["model"] or ""))
    examples = {each.model: each for each in reversed(series)}
    if len(examples) < 2:
        return series
    headers = {header.lower().partition("(")[0].strip() for header in options.columns.values()}
    chosen = {each.model for each in series if each.name in headers}
    if len(chosen) != 1:
        choices = " or ".join(f"--column {each.variable}={each.name}" for each in reversed(examples.values()))
        raise StationcastError(
            f"{table.label} holds several models. Choose one by naming any of its columns: {choices}. "
            "For a file given with --nwp, put nwp_ before the variable."
        )
    return [each for each in series if each.model in chosen]


def _values(table: Cells, series: list[Series]) -> dict[str, pd.Series]:
    """Each variable, as the mean of its members if it has several."""
    members = defaultdict(list)
    for each in series:
        # Plain names have lost the degree sign, and the directions of some models are labelled "%".
        unit = "°" if each.variable == "wind_direction" and each.unit in ("", "%") else each.unit
        numbers = table.numbers(each.column, *MISSING)
        members[each.variable].append(converted(numbers, unit, each.variable, table.label))
    frames = {variable: pd.concat(columns, axis=1) for variable, columns in members.items()}
    values = {variable: frame.mean(axis=1) for variable, frame in frames.items()}
    if len(members["wind_direction"]) > 1:
        directions = frames["wind_direction"]
        speeds = frames["wind_speed"] if len(members["wind_speed"]) == directions.shape[1] else 1
        eastward, northward = (
            np.nansum(part, axis=1) for part in physics.wind_components(speeds, directions)
        )
        values["wind_direction"] = pd.Series(
            physics.wind_from_components(eastward, northward)[1], directions.index
        )
    return values


def _utc_times(table: Cells, offset: pd.Series, options: ReadOptions, as_stated: bool) -> pd.Series:
    """Clock times keep the one stated offset all year, whatever the zone does. Unix times are in UTC."""
    ahead = pd.to_timedelta(offset, unit="s")
    if table.text("time").str.fullmatch(r"-?\d{6,10}|0").all():
        seconds = table.numbers("time")
        table.refuse(seconds.abs() > 2**32, "time", "a time")
        clock = pd.to_datetime(seconds, unit="s") + ahead
    else:
        clock = table.spelt_times("time", options)
    if not as_stated and (clock.dt.minute == 0).all():
        # The server looks hourly values up with the offset cut to whole hours (ForecastapiQuery.swift).
        ahead = pd.to_timedelta(np.trunc(offset / 3600), unit="h")
    return clock - ahead
