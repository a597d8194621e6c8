"""A table's times in UTC, from one column or several."""

import re
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd

from stationcast.readers.tables.dates import FIRST_YEAR, LAST_YEAR, Stamps, holds_clock, read_clock
from stationcast.readers.tables.headers import Column, zone_in
from stationcast.readers.tables.numbers import read_numbers
from stationcast.readers.tables.table import Table, distinct, shorten
from stationcast.readers.tables.zones import find_zone, to_utc

_ZONE_CURE = "Give the zone with --time-zone, as in --time-zone Europe/Vienna or --time-zone UTC+01:00."
Zones = tuple[np.ndarray, list[str]]  # each row's code into the zones that cells state


def has_times(table: Table) -> bool:
    return table.has("time", "date") or all(table.has(role) for role in ("year", "month", "day"))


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
        raise table.rivals("time", claims)
    date = claims[0] if stamps else table.column("date")
    clock = claims[0] if claims and not stamps else table.column("hour")
    if date:
        wall, zones, has_clock = _read_dates(table, date)
    elif all(table.has(role) for role in ("year", "month", "day")):
        date = table.best("year")[0]
        wall, zones, has_clock = _join_dates(table), _no_zones(table), False
    else:
        raise table.lacks("the date", "time")
    if has_clock and not (clock and _all_midnight(wall)):
        clock = None
    elif clock:
        wall, zones = _add_clock(table, clock, wall, zones)
        if (minute := table.column("minute")) and not (wall.astype("M8[h]") != wall).any():
            wall = wall + _whole_numbers(table, minute, 0, 59).astype("m8[m]")
    else:
        raise table.error(
            f"'{date.header}' has dates but no time of day. Hourly or finer data is needed; if another "
            "column has the time of day, name it with --column hour=HEADER."
        )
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
    year, month, day = (table.best(role)[0] for role in ("year", "month", "day"))
    years = _whole_numbers(table, year, FIRST_YEAR, LAST_YEAR)
    months = ((years - 1970) * 12 + _whole_numbers(table, month, 1, 12) - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (_whole_numbers(table, day, 1, 31) - 1)
    if (wrong := dates.astype("M8[M]") != months).any():
        raise table.error_at(day, wrong, "is not a day of that month. Correct it.")
    return dates.astype("M8[us]")


def _place(
    table: Table, column: Column, header_zone: str, wall: np.ndarray, zones: Zones, series: np.ndarray
) -> np.ndarray:
    """UTC, by the zone in the cell, else in a column of zones, the header, the option or the title."""
    if (wrong := (wall < np.datetime64(str(FIRST_YEAR))) | (wall > np.datetime64(str(LAST_YEAR)))).any():
        raise table.error_at(column, wrong, f"is not between {FIRST_YEAR} and {LAST_YEAR}. Correct it.")
    codes, names = zones
    if not any(names) and not find_zone(header_zone) and (zone_column := table.column("time_zone")):
        codes, names = distinct(table[zone_column])
    utc = wall.copy()
    for code, name in enumerate(names):
        rows = codes == code
        zone = find_zone(name, in_cell=True)
        if not zone and name and not table.options.time_zone:
            raise table.error_at(
                column, rows, f"is in a zone, '{shorten(name)}', that is unclear. {_ZONE_CURE}"
            )
        if not zone and not name and len(names) > 1 and not table.options.time_zone and not header_zone:
            if any(find_zone(other) is not UTC for other in names if other):
                raise table.error_at(column, rows, f"states no zone, unlike other rows. {_ZONE_CURE}")
            continue
        zone = zone or _default_zone(table, column, header_zone, wall, series)
        if zone is not UTC:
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
    if zone := find_zone(header_zone) or find_zone(table.options.time_zone or ""):
        return zone
    # A title may well say when the file was exported, in some other zone.
    about_times = re.findall(
        r"(?im)^.*(?:\btimes\b|time ?zone|timestamps|local time|zeitzone|ortszeit).*$", table.title
    )
    if said := header_zone or zone_in(" ".join(about_times)):
        if zone := find_zone(said):
            return zone
        raise table.error(f"the times under '{column.header}' are local ('{said}'). {_ZONE_CURE}")
    if column.role != "forecast_reference_time" and (night := _repeated_night(wall, series)):
        raise table.error(f"the hour at {night} comes twice, as it does in local time. {_ZONE_CURE}")
    if column.header != column.role or column.role == "date":
        table.notes.append(f"{table.label}: its times state no zone and were read as UTC (see --time-zone).")
    return UTC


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
