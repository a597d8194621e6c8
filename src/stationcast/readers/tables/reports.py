"""Tables of observations."""

import numpy as np
import pandas as pd

from stationcast.readers.source import KEPT, Reading
from stationcast.readers.tables.headers import Column
from stationcast.readers.tables.stations import describe_stations, id_column, one_per_station, read_ids
from stationcast.readers.tables.table import Table, shorten
from stationcast.readers.tables.times import read_times
from stationcast.readers.tables.values import read_weather


def has_weather(table: Table) -> bool:
    return table.has(*KEPT) or (table.has("eastward_wind") and table.has("northward_wind"))


def station_column(table: Table) -> Column | None:
    """The column of station ids in a time series. A bare `id` that never repeats numbers the rows."""
    column = id_column(table)
    if column and column.header.lower() == "id" and column.doubt > 0 and len(table.cells) > 1:
        times = [table[other] for other in table.columns if other.role in ("time", "date", "hour")]
        if table[column].is_unique and any(cells.nunique() > 1 for cells in times):
            table.columns = [other for other in table.columns if other != column]
            return id_column(table)
    return column


def read_reports(table: Table) -> Reading:
    if not has_weather(table):
        raise table.lacks("a weather variable", "air_temperature")
    column = station_column(table)
    ids = read_ids(table, column)
    time = read_times(table, ids.codes)
    reports = pd.DataFrame({"time": time, "station": ids, **read_weather(table, KEPT)}, copy=False)
    if column is None and holds_several_stations(reports):
        raise table.error(
            "many times come more than once with other values, as if it held several stations. Name the "
            "column of stations with --column station=HEADER."
        )
    stations = one_per_station(describe_stations(table, ids))
    note_columns(table, [column for column in table.columns if column.role is None])
    return Reading(reports[~np.isnat(time)] if np.isnat(time).any() else reports, stations, table.notes)


def holds_several_stations(reports: pd.DataFrame) -> bool:
    """Whether reports under one id contradict each other more often than corrections would."""
    different = reports.dropna(subset="time").drop_duplicates()
    present = different.drop(columns=["time", "station"]).notna().groupby(different["time"]).sum()
    return bool((present > 1).any(axis=1).sum() > max(1, len(present) / 4))


def note_columns(table: Table, unused: list[Column]) -> None:
    """Say what was made of headers other than our own."""
    taken = [c for role in KEPT for c in table.best(role) if c.header.lower() != role]
    if taken:
        readings = ", ".join(f"'{column.header}' as {column.role}" for column in taken)
        table.notes.append(f"{table.label}: read {readings}.")
    rivals = [c for c in table.columns if c.role in KEPT and c not in table.best(c.role) and c.role]
    if headers := [f"'{shorten(column.header)}'" for column in unused + rivals if column.header]:
        more = f" and {len(headers) - 12} more" if len(headers) > 12 else ""
        table.notes.append(f"{table.label}: did not use {', '.join(headers[:12])}{more} (see --column).")
