"""Météo-France's SYNOP reports, in the monthly and the yearly layout, and their station list."""

import re

import pandas as pd

from stationcast.readers.providers.cells import Cells, first_header, head_text, read_cells
from stationcast.readers.providers.tidy import Reader, nothing_to_use, report_table, station_table
from stationcast.readers.source import Reading, ReadOptions, Source

IN_KELVIN = {"t": "air_temperature", "td": "dew_point"}
IN_PASCALS = {"pres": "station_pressure", "pmer": "sea_level_pressure"}
IN_OUR_UNITS = {"u": "relative_humidity", "ff": "wind_speed"}
MISSING = "mq"
LIST_PLACES = {"latitude": "latitude", "longitude": "longitude", "altitude": "elevation"}


def recognise(source: Source) -> Reader | None:
    names = first_header(source)
    if {"numer_sta", "date"} <= set(names) or {"geo_id_wmo", "validity_time"} <= set(names):
        return read_reports
    # Anyone's list in French could have these columns, so the first id must be a WMO number too.
    listed = names[0] in ("id", "num_poste") and names[1:] == ["nom", *LIST_PLACES]
    return read_list if listed and re.match(r'\s*.*\n\s*"?(\d{5}|7\d{3})\b', head_text(source)) else None


def _station_ids(cells: Cells, column: str) -> pd.Series:
    """WMO numbers, with the leading zero that a spreadsheet may have dropped."""
    return cells.text(column, r"\d{4,7}").str.zfill(5)


def read_reports(source: Source, options: ReadOptions) -> Reading:
    keys = {"numer_sta", "date", "geo_id_wmo", "validity_time", "lat", "lon", "name"}
    cells = read_cells(source, {*keys, "dd", *IN_KELVIN, *IN_PASCALS, *IN_OUR_UNITS})
    values = cells.variables(IN_OUR_UNITS, MISSING)
    values |= {name: kelvin - 273.15 for name, kelvin in cells.variables(IN_KELVIN, MISSING).items()}
    values |= {name: pascals / 100 for name, pascals in cells.variables(IN_PASCALS, MISSING).items()}
    values |= cells.variables({"dd": "wind_direction"}, MISSING, 0)  # north is 360
    if not values:
        return nothing_to_use(source.label)
    station = _station_ids(cells, cells.first_of("numer_sta") or "geo_id_wmo")
    time = cells.times(cells.first_of("validity_time") or "date", "%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%SZ")
    columns = cells.variables({"lat": "latitude", "lon": "longitude"}, MISSING)
    if "name" in cells:
        columns["name"] = cells.text("name")
    return Reading(
        report_table(time, station, values), station_table(station, time, wmo_id=station, **columns)
    )


def read_list(source: Source, options: ReadOptions) -> Reading:
    id_column = first_header(source)[0]
    cells = read_cells(source, {id_column, "nom", *LIST_PLACES})
    notes = []
    if cells.open_column and len(cells.frame):  # one doubtful altitude need not cost the whole list
        cells.frame.loc[cells.frame.index[-1], "altitude"] = MISSING
        notes.append(f"{source.label}: left out the last altitude since its line may be cut short.")
    station, places = _station_ids(cells, id_column), cells.variables(LIST_PLACES, MISSING)
    return Reading(
        stations=station_table(station, name=cells.text("nom"), wmo_id=station, **places), notes=notes
    )
