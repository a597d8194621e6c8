"""Open-Meteo downloads, as CSV or JSON, for one location or several."""

import re
from itertools import pairwise

import pandas as pd

from stationcast.errors import StationcastError
from stationcast.readers.providers.cells import (
    Cells,
    column_names,
    damaged,
    first_header,
    head_text,
    plain,
    separator_of,
    split_cells,
)
from stationcast.readers.providers.records import load_json, record_cells
from stationcast.readers.providers.tidy import Reader, converted, nothing_to_use, report_table, station_table
from stationcast.readers.source import Reading, ReadOptions, Source
from stationcast.readers.units import find_conversion

# Names without their underscores, which older downloads place differently.
VARIABLES = {
    "temperature2m": "air_temperature",
    "dewpoint2m": "dew_point",
    "relativehumidity2m": "relative_humidity",
    "surfacepressure": "station_pressure",
    "pressuremsl": "sea_level_pressure",
    "windspeed10m": "wind_speed",
    "winddirection10m": "wind_direction",
}
PLACES = ("latitude", "longitude", "elevation")
MISSING = ("NaN", "null")
TABLE_HEADER = r'"?(location_id"?[,;\t]"?)?(latitude|\w*time)\b'
LARGEST_OFFSET = 14 * 3600


def recognise(source: Source) -> Reader | None:
    names = first_header(source)
    if {*PLACES, "utc_offset_seconds"} <= set(names) and "time" not in names:
        return read_csv
    head = head_text(source)
    return read_json if re.match(r"\s*[\[{]", head) and '"utc_offset_seconds"' in head else None


def read_csv(source: Source, options: ReadOptions) -> Reading:
    """A table of locations, then one table for each time step that was asked for."""
    with source.path.open(encoding="utf-8", errors="replace") as file:
        lines = file.readlines()
    first = next(place for place, line in enumerate(lines) if plain(line).strip())
    starts = [
        first,
        *(place for place in range(first + 1, len(lines)) if re.match(TABLE_HEADER, lines[place])),
    ]
    locations, *tables = (
        split_cells(
            source.label,
            column_names(lines[start]),
            separator_of(lines[start]),
            lines[start + 1 : end],
            start + 1,
            bool,
        )
        for start, end in pairwise([*starts, len(lines)])
    )
    if not tables:
        raise damaged(source.label, "no table follows the locations")
    return _reading(source, locations, tables)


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
    return _reading(source, locations, tables)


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
        if name == "time" or name.replace("_", "") in VARIABLES:
            column = name if name == "time" else plain(f"{name} ({units.get(name)})")
            columns[column] = ["" if value is None else str(value) for value in values]
    frame = pd.DataFrame(columns, index=range(1, len(series["time"]) + 1), dtype=str)
    return Cells(label, frame, counted_in=f"{step} entry")


def _reading(source: Source, locations: Cells, tables: list[Cells]) -> Reading:
    stem = re.sub(r"\.(csv|json|txt)$", "", source.name, flags=re.IGNORECASE)
    offset = locations.numbers("utc_offset_seconds")
    locations.refuse(~(offset.abs() <= LARGEST_OFFSET), "utc_offset_seconds", "an offset from UTC")
    station = _station_ids(locations, stem)
    locations.refuse(station.duplicated(), locations.first_of("location_id") or "latitude", "a new location")
    offsets = dict(zip(station, offset, strict=True))
    reports = []
    for table in tables:
        if values := _values(table):
            ids = _station_ids(table, stem)
            table.refuse(~ids.isin(offsets), table.first_of("location_id") or "time", "of a listed location")
            reports.append(report_table(_utc_times(table, ids.map(offsets).astype(float)), ids, values))
    if not reports:
        return nothing_to_use(source.label)
    stations = station_table(station, **{place: locations.numbers(place, *MISSING) for place in PLACES})
    note = f"{source.label} is from Open-Meteo, whose values come from weather models, not from instruments."
    return Reading(pd.concat(reports, ignore_index=True), stations, [note])


def _station_ids(cells: Cells, stem: str) -> pd.Series:
    if "location_id" in cells:
        return f"{stem}-" + cells.text("location_id", r"\d+", "a location's number")
    return pd.Series(stem, index=cells.frame.index, dtype=str)


def _values(table: Cells) -> dict[str, pd.Series]:
    values = {}
    for column in table.frame if "time" in table else ():
        name, _, unit = column.removesuffix(")").partition(" (")
        if name.replace("_", "") not in VARIABLES or unit == "undefined":  # the model lacks the variable
            continue
        variable = VARIABLES[name.replace("_", "")]
        unit = unit or "°"  # plain names have lost this sign
        if find_conversion(unit, variable) is None:
            raise StationcastError(
                f"{table.label}: the unit {unit!r} of {name} is not known. Download it in default units."
            )
        values[variable] = converted(table.numbers(column, *MISSING), unit, variable)
    return values


def _utc_times(table: Cells, offset: pd.Series) -> pd.Series:
    """Clock times keep the one stated offset all year, whatever the zone does. Unix times are in UTC."""
    if table.text("time").str.fullmatch(r"-?\d{1,10}").all():
        seconds = table.numbers("time")
        table.refuse(seconds.abs() > 2**32, "time", "a time")
        return pd.to_datetime(seconds, unit="s")
    return table.times("time", "%Y-%m-%dT%H:%M") - pd.to_timedelta(offset, unit="s")
