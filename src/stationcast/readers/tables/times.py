"""A table's times in UTC, from one column or several.

Dates are joined from their parts in NumPy, as pandas 3.0 reads the mistyped year 202 as 2020.
"""

import re
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd

from stationcast._util.clock import YEARS
from stationcast.readers.tables.dates import Stamps, holds_clock, read_clock
from stationcast.readers.tables.headers import Column
from stationcast.readers.tables.numbers import read_numbers
from stationcast.readers.tables.table import Table, distinct, shorten
from stationcast.readers.tables.zones import find_zone, standard_time, to_utc

Zones = tuple[np.ndarray, list[str]]  # each row's code into the zones that cells state


def has_times(table: Table) -> bool:
    return table.has("time", "date") or _has_date_parts(table)


def _has_date_parts(table: Table) -> bool:
    return table.has("year") and (table.has("day_of_year") or (table.has("month") and table.has("day")))


def read_times(table: Table, series: np.ndarray) -> np.ndarray:
    """When each row was observed, or is valid. `series` numbers the rows that follow each other in time."""
    claims = table.best("time")
    stamps = [column for column in table.columns if column.role == "time" and not holds_clock(table, column)]
    if stamps and not set(stamps) & set(claims):
        claims = [min(stamps, key=lambda column: column.doubt)]
    elif stamps:
        claims = [column for column in claims if column in stamps]
    in_utc = [c for c in stamps if find_zone(c.unit) is UTC and claims[0].doubt >= 0]
    claims = in_utc[:1] or claims
    if any(not table[other].equals(table[claims[0]]) for other in claims[1:]):
        table.need_choice("time", claims)
    date = claims[0] if stamps else table.column("date")
    clock = claims[0] if claims and not stamps else table.column("hour")
    if date:
        wall, zones, has_clock = _read_dates(table, date)
    elif _has_date_parts(table):
        date = table.best("year")[0]
        wall, zones = _join_dates(table), _no_zones(table)
        has_clock = not _all_midnight(wall)
    elif table.has("year") and not table.has("month"):
        raise table.lacks("the month, or the day of the year", "day_of_year")
    else:
        raise table.lacks("the date", "time")
    if has_clock and not (clock and _all_midnight(wall)):
        clock = None
    elif clock:
        wall, zones = _add_clock(table, clock, wall, zones)
        if (minute := table.column("minute")) and not (wall.astype("M8[h]") != wall).any():
            wall = wall + _whole_numbers(table, minute, 0, 59).astype("m8[m]")
    else:
        table.need(
            f"'{date.header}' has dates but no time of day. Hourly or finer data is needed; if another "
            "column has the time of day, name it.",
            "--column hour=HEADER",
        )
        raise table.refusal()
    return _place(table, date, date.unit or (clock.unit if clock else ""), wall, zones, series)


def read_reference_times(table: Table, column: Column) -> np.ndarray:
    """When each row's run started."""
    wall, zones, _ = _read_dates(table, column)
    if (hour := table.column("reference_hour")) and _all_midnight(wall):
        wall, zones = _add_clock(table, hour, wall, zones)
    zone = find_zone(table.options.time_zone or "UTC")
    unstated = not column.unit and not any(zones[1]) and not table.has("time_zone")
    if (
        unstated
        and zone
        and zone.utcoffset(None) != pd.Timedelta(0)
        and (wall.astype("M8[6h]") == wall).all()
    ):
        raise table.error(
            f"the runs under '{column.header}' start at 00, 06, 12 or 18, as in UTC, but --time-zone would "
            f"shift them. State their zone in the header, as in '{column.header} (UTC)'."
        )
    return _place(table, column, column.unit, wall, zones, np.zeros(len(wall), dtype=np.int8))


def _all_midnight(wall: np.ndarray) -> bool:
    return bool((wall.astype("M8[D]") == wall).all())


def _no_zones(table: Table, zone: str = "") -> Zones:
    return np.zeros(len(table.cells), dtype=np.int8), [zone]


def _read_dates(table: Table, column: Column) -> tuple[np.ndarray, Zones, bool]:
    cells = table[column]
    if pd.api.types.is_datetime64_any_dtype(cells):
        if cells.isna().any():
            raise table.error_at(column, cells.isna().to_numpy(), "should hold a time. Fill it in.")
        wall = (cells.dt.tz_convert(None) if cells.dt.tz else cells).to_numpy(dtype="M8[us]")
        return wall, _no_zones(table, "UTC" if cells.dt.tz else ""), True
    stamps = Stamps(table, column)
    return stamps.wall[stamps.codes], _per_row(stamps.codes, stamps.zones), stamps.has_clock


def _per_row(codes: np.ndarray, zones: list[str]) -> Zones:
    numbers, names = pd.factorize(np.array(zones, dtype=object))
    return numbers.astype(np.int32)[codes], list(names)


def _add_clock(table: Table, column: Column, wall: np.ndarray, zones: Zones) -> tuple[np.ndarray, Zones]:
    codes, clocks, stated = read_clock(table, column)
    return wall + clocks[codes], _per_row(codes, stated) if any(stated) else zones


def _whole_numbers(table: Table, column: Column, low: int, high: int) -> np.ndarray:
    values, _ = read_numbers(table, column)
    if (wrong := ~((values >= low) & (values <= high) & (values % 1 == 0))).any():
        raise table.error_at(column, wrong, f"should be a whole number from {low} to {high}. Correct it.")
    return values.astype(np.int64)


def _join_dates(table: Table) -> np.ndarray:
    year = table.best("year")[0]
    years = _whole_numbers(table, year, 0, YEARS[1])
    years += np.select([years < 69, years < 100], [2000, 1900])
    if not (table.has("month") and table.has("day")):
        return _count_days(table, (years - 1970).astype("M8[Y]"))
    month, day = table.best("month")[0], table.best("day")[0]
    months = ((years - 1970) * 12 + _whole_numbers(table, month, 1, 12) - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (_whole_numbers(table, day, 1, 31) - 1)
    if (wrong := dates.astype("M8[M]") != months).any():
        raise table.error_at(day, wrong, "is not a day of that month. Correct it.")
    return dates.astype("M8[us]")


def _count_days(table: Table, years: np.ndarray) -> np.ndarray:
    """Day 1 is 1 January, and a fraction is the time of day."""
    column = table.best("day_of_year")[0]
    days, _ = read_numbers(table, column)
    lengths = ((years + 1).astype("M8[D]") - years.astype("M8[D]")).astype(int)
    if (wrong := ~((days >= 1) & (days < lengths + 1))).any():
        raise table.error_at(column, wrong, "is not a day of that year. Correct it.")
    return years.astype("M8[us]") + np.round((days - 1) * 1440).astype("m8[m]")


def _place(
    table: Table, column: Column, header_zone: str, wall: np.ndarray, zones: Zones, series: np.ndarray
) -> np.ndarray:
    """UTC, by the zone in the cell, else in a column of zones, the header, the option or the title."""
    if (wrong := (wall < np.datetime64(str(YEARS[0]))) | (wall > np.datetime64(str(YEARS[1])))).any():
        raise table.error_at(column, wrong, f"is not between {YEARS[0]} and {YEARS[1]}. Correct it.")
    codes, names = zones
    if not any(names) and not find_zone(header_zone) and (zone_column := table.column("time_zone")):
        codes, names = distinct(table[zone_column])
    utc = wall.copy()
    for code, name in enumerate(names):
        rows = codes == code
        zone = find_zone(name, in_cell=True)
        if not zone and name and not table.options.time_zone:
            _need_zone(
                table, f"{table.cell_at(column, rows)} is in a zone, '{shorten(name)}', that is unclear."
            )
            continue
        unstated = not (zone or name or table.options.time_zone or header_zone or find_zone(table.zone))
        if unstated and len(names) > 1:
            if any(find_zone(other) is not UTC for other in names if other):
                _need_zone(table, f"{table.cell_at(column, rows)} states no zone, unlike other rows.")
            continue
        zone = zone or _default_zone(table, column, header_zone, wall, series)
        if zone is not UTC and not table.needs:
            skipped = np.zeros(len(wall), dtype=bool)
            utc[rows], skipped[rows] = to_utc(wall[rows], zone, series[rows])
            if skipped.any():
                raise table.error_at(
                    column,
                    skipped,
                    f"never happened in {zone}: the clocks went forward. If the logger keeps standard "
                    "time all year, give its offset, as in --time-zone UTC+01:00.",
                )
    if unplaced := np.isnat(utc).sum():
        table.notes.append(
            f"{table.label}: left out {unplaced:,} rows from the hour that comes twice when the clocks go "
            f"back ({wall[np.isnat(utc)][0].astype('M8[m]')}), as their order does not show which."
        )
    return utc


def _default_zone(
    table: Table, column: Column, header_zone: str, wall: np.ndarray, series: np.ndarray
) -> tzinfo:
    clock = table.known.clock if table.known else ""
    given, said = find_zone(table.options.time_zone or ""), find_zone(table.zone)
    is_standard = clock == "standard" or re.search("(?i)^lst$|standard time", header_zone or table.zone)
    if zone := find_zone(header_zone) or (said if table.known else None):
        return zone
    if given and is_standard:
        return standard_time(given, pd.Timestamp(wall[-1]).year)
    if zone := given or (None if header_zone else said):
        return zone
    if local := header_zone or table.zone or (table.known.name if table.known and clock else ""):
        kind = "local standard time" if is_standard else "local time"
        _need_zone(table, f"the times under '{column.header}' are in {kind} ({shorten(local)}).")
    elif column.role != "forecast_reference_time" and (night := _repeated_night(wall, series)):
        _need_zone(table, f"the hour at {night} comes twice, as it does in local time.")
    elif column.header != column.role or column.role == "date":
        table.notes.append(f"{table.label}: its times state no zone and were read as UTC (see --time-zone).")
    return UTC


def _need_zone(table: Table, problem: str) -> None:
    advice = "ZONE is a name such as Europe/Vienna or, without daylight saving, an offset such as UTC+01:00."
    table.need(f"{problem} {advice}", "--time-zone ZONE")


def _repeated_night(wall: np.ndarray, series: np.ndarray) -> str | None:
    """The first repeated time, if times repeat only in the small hours of Sundays when clocks go back."""

    def repeats(rows: np.ndarray) -> np.ndarray:
        return pd.DataFrame({"series": series[rows], "time": wall[rows]}).duplicated().to_numpy()

    codes, times = pd.factorize(pd.DatetimeIndex(wall))
    autumn = ((times.month == 10) & (times.day >= 25)) | (times.month.isin([4, 11]) & (times.day <= 7))
    night = (autumn & (times.day_of_week == 6) & (times.hour >= 1) & (times.hour <= 3))[codes]
    repeated = repeats(night)
    if not repeated.any() or repeats(~night).any():
        return None
    return str(wall[night][repeated][0].astype("M8[m]"))
