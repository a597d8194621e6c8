"""Reports at their own times become one value per station and hour."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stationcast.quality.flags import trailing_sum
from stationcast.variables import Variable

HOUR = 3600
WINDOW_SECONDS = 15 * 60
ROUTINE_HOURS = 24


@dataclass
class Aligned:
    """One variable of one station, hour by hour and untested."""

    measured: np.ndarray  # the nearest report
    early: np.ndarray  # the nearest report stamped at or before the hour
    conflicts: list[tuple[int, float, float]] = field(default_factory=list)  # the hour and both values
    counts: Counter[str] = field(default_factory=Counter)  # duplicates, conflicts, off_hour and unused


def nearest_hour(times: pd.Series) -> pd.Series:
    """Half past belongs to the next hour, at which it is already known."""
    return (times.dt.ceil("s") + pd.Timedelta(minutes=30)).dt.floor("h")


def align(
    seconds: np.ndarray, values: np.ndarray, variable: Variable, hours: int, last_hour_complete: bool
) -> Aligned:
    """One station's reports as `hours` values. `seconds` count from half an hour before the first hour.

    With `last_hour_complete`, late reports for the last hour count as having come on time.
    """
    aligned = Aligned(*np.full((2, hours), np.nan, np.float32))
    present = np.flatnonzero(~np.isnan(values))
    if not len(present):
        return aligned
    order = present[np.argsort(seconds[present], kind="stable")]
    seconds, values = seconds[order], values[order]
    hour, offset = np.divmod(seconds, HOUR)
    # The commonest case needs none of what follows: at most one report an hour, and all of them punctual.
    if (hour[1:] > hour[:-1]).all() and (np.abs(offset - HOUR // 2) <= WINDOW_SECONDS).all():
        arrived = (offset <= HOUR // 2) | (last_hour_complete & (hour == hours - 1))
        aligned.measured[hour], aligned.early[hour[arrived]] = values, values[arrived]
        return aligned

    starts = _group_starts(seconds)
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    merged, conflict = _merge(low, high, variable)

    hour, offset = hour[starts], offset[starts] - HOUR // 2
    nearest = _nearest(hour, offset)
    close = np.abs(offset) <= WINDOW_SECONDS
    # Off-hour reports are the station's routine if they have lately served most of its hours.
    routine = trailing_sum(hour[nearest], np.where(close[nearest], -1, 1), ROUTINE_HOURS) >= 0
    usable = close | routine[np.searchsorted(hour[nearest], hour)]

    kept = nearest[usable[nearest]]
    aligned.measured[hour[kept]] = merged[kept]
    aligned.conflicts += [(hour[i], low[i], high[i]) for i in kept[conflict[kept]]]
    aligned.counts.update(duplicates=len(values) - len(starts), conflicts=int(conflict.sum()))
    aligned.counts.update(off_hour=int((~close[kept]).sum()), unused=len(nearest) - len(kept))

    arrived = (offset <= 0) | (last_hour_complete & (hour == hours - 1))
    early = np.flatnonzero(usable & arrived)
    if len(early):
        early = early[_nearest(hour[early], offset[early])]
        aligned.early[hour[early]] = np.where(conflict[early], np.nan, merged[early])
    return aligned


def _group_starts(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))


def _nearest(hour: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The index of each hour's nearest report; of two equally near, the earlier."""
    rank = 2 * np.abs(offset) + (offset > 0)
    starts = _group_starts(hour)
    best = np.minimum.reduceat(rank, starts)
    return np.flatnonzero(rank == np.repeat(best, np.diff(starts, append=len(hour))))


def _merge(low: np.ndarray, high: np.ndarray, variable: Variable) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each moment's lowest and highest value, and whether they differ by more than rounding."""
    differ = low != high
    spread = np.subtract(high, low, out=np.zeros_like(low), where=differ)
    with np.errstate(invalid="ignore"):  # infinite values are left to the range test
        middle = np.where(np.isfinite(spread), low + spread / 2, high)
        if variable.kind == "direction":
            across_north = (spread > 180) & (spread <= 360)
            middle = np.where(across_north, (middle + 180) % 360, middle)
            spread = np.where(across_north, 360 - spread, spread)
    return middle, spread > variable.agreement + 1e-3
