"""Filling gaps, while keeping the origin of every value."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from stationcast._util import memmap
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
    """One variable as `[station, hour]`."""

    values: np.ndarray
    origin: np.ndarray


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


def fill(
    series: Series, max_gap: int, reanalysis: np.ndarray | None = None, circular: bool = False
) -> Filled:
    """The accepted values, with short gaps interpolated and the rest taken from `reanalysis`."""
    shape = series.measured.shape
    filled = Filled(memmap.empty(shape, np.float32), memmap.empty(shape, np.int8))
    for index in memmap.each(range(shape[0])):
        station = series.station(index)
        accepted = station.accepted()
        values = interpolate(accepted, max_gap, circular)
        origin = np.where(station.rejected_after == NEVER, np.int8(Origin.MISSING), np.int8(Origin.REJECTED))
        origin[~np.isnan(values)] = Origin.INTERPOLATED
        origin[~np.isnan(accepted)] = Origin.MEASURED
        if reanalysis is not None:
            taken = np.isnan(values) & ~np.isnan(reanalysis[index])
            values[taken], origin[taken] = reanalysis[index, taken], Origin.REANALYSIS
        filled.values[index], filled.origin[index] = values, origin
    return filled
