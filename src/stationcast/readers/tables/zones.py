"""From wall-clock times to UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

# Only abbreviations with one meaning: CST, IST and BST each have several, and CET often stands for CEST too.
_HOURS_AHEAD = {
    "CEST": 2,
    "MESZ": 2,
    "EEST": 3,
    "WEST": 1,
    "EDT": -4,
    "MDT": -6,
    "PDT": -7,
    "AKDT": -8,
    "AKST": -9,
    "HST": -10,
    "JST": 9,
    "BRT": -3,
}
# Within a cell, a standard-time abbreviation describes that one moment.
_STANDARD_HOURS_AHEAD = {"CET": 1, "MEZ": 1, "EET": 2, "WET": 0, "EST": -5, "MST": -7, "PST": -8}


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def find_zone(text: str, *, in_cell: bool = False) -> tzinfo | None:
    """The zone for UTC, an offset or a name such as Europe/Vienna; None for anything less certain."""
    text = text.strip().replace("−", "-").upper()
    if text in ("UTC", "GMT", "Z", "UT"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?\s*([+-]?)\s*(0?\d|1[0-4])(?::?([0-5]\d))?", text):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    hours = _HOURS_AHEAD | _STANDARD_HOURS_AHEAD if in_cell else {}
    if text in hours:
        return timezone(timedelta(hours=hours[text]))
    name = _zone_names().get(text.lower()) if "/" in text else None
    return ZoneInfo(name) if name else None


def standard_time(zone: tzinfo, year: int) -> tzinfo:
    """The zone's clock without daylight saving."""
    offsets = [zone.utcoffset(datetime(year, month, 1)) or timedelta(0) for month in (1, 7)]
    return timezone(min(offsets))


def to_utc(wall: np.ndarray, zone: tzinfo, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """UTC for wall-clock times in file order, and a mask of those that the zone's clocks skipped.

    When the clocks go back an hour comes twice. Within each of `series`, the order of the rows tells the
    two apart; where it does not, the time is NaT.
    """
    local = pd.DatetimeIndex(wall)

    def convert(summer: bool) -> np.ndarray:
        placed = local.tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="NaT")
        return placed.tz_convert(None).to_numpy(copy=True)

    one, other = convert(True), convert(False)
    utc, later = np.minimum(one, other), np.maximum(one, other)
    skipped = np.isnat(utc)
    twice = np.flatnonzero(~skipped & (utc != later))
    nights = pd.Series(twice).groupby([series[twice], wall[twice].astype("M8[D]")])
    for (member, _), night in nights:
        rows = night.to_numpy()
        if _is_newest_first(wall, series, member, rows[0]):
            rows = rows[::-1]
        turns = np.flatnonzero(np.diff(wall[rows]) <= np.timedelta64(0))
        if len(turns) == 1:
            utc[rows[turns[0] + 1 :]] = later[rows[turns[0] + 1 :]]
        else:
            utc[rows] = np.datetime64("NaT")
    return utc, skipped


def _is_newest_first(wall: np.ndarray, series: np.ndarray, member: int, row: int) -> bool:
    near = slice(max(0, row - 50_000), row + 50_000)
    steps = np.diff(wall[near][series[near] == member]).astype(np.int64)
    return bool(np.sign(steps).sum() < 0)
