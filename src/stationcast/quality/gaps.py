"""Filling gaps, while keeping the origin of every value."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from stationcast.quality.flags import NEVER, Series

MAX_GAP_HOURS = 3


class Origin(IntEnum):
    """From best to worst. A rejected value that was replaced takes the origin of its replacement."""

    MEASURED = 0
    INTERPOLATED = 1
    REANALYSIS = 2
    REJECTED = 3
    MISSING = 4


@dataclass
class Filled:
    """One variable, as `[hour]` for one station or as `[station, hour]`."""

    values: np.ndarray
    origin: np.ndarray

    def station(self, index: int) -> "Filled":
        return Filled(self.values[index], self.origin[index])


def interpolate(values: np.ndarray, max_gap: int, circular: bool = False) -> np.ndarray:
    """One series with its gaps of up to `max_gap` hours bridged; directions along the shorter arc."""
    filled = values.copy()
    missing = np.isnan(values)
    known, holes = np.flatnonzero(~missing), np.flatnonzero(missing)
    following = np.searchsorted(known, holes)
    enclosed = (following > 0) & (following < len(known))
    holes, left, right = holes[enclosed], known[following[enclosed] - 1], known[following[enclosed]]
    short = right - left - 1 <= max_gap
    holes, left, right = holes[short], left[short], right[short]
    change = values[right] - values[left]
    if circular:
        change = (change + 180) % 360 - 180
    bridged = values[left] + change * (holes - left) / (right - left)
    filled[holes] = bridged % 360 if circular else bridged
    return filled


def fill(series: Series, max_gap: int, reanalysis: np.ndarray | None, circular: bool) -> Filled:
    """One station's accepted values, with short gaps interpolated and the rest taken from `reanalysis`."""
    accepted = series.accepted()
    values = interpolate(accepted, max_gap, circular)
    origin = np.where(series.rejected_after == NEVER, np.int8(Origin.MISSING), np.int8(Origin.REJECTED))
    origin[~np.isnan(values)] = Origin.INTERPOLATED
    origin[~np.isnan(accepted)] = Origin.MEASURED
    if reanalysis is not None:
        taken = np.isnan(values) & ~np.isnan(reanalysis)
        values[taken], origin[taken] = reanalysis[taken], Origin.REANALYSIS
    return Filled(values, origin)


def drop_directions(filled: Filled, series: Series, calm: np.ndarray) -> None:
    """A calm has no direction."""
    filled.values[calm] = np.nan
    filled.origin[calm] = np.where(series.rejected_after[calm] == NEVER, Origin.MISSING, Origin.REJECTED)
