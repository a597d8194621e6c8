"""Targets that a station does not report, worked out from what it does."""

import numpy as np

from stationcast._util import memmap
from stationcast.physics import humidity_from_dew_point
from stationcast.quality.alignment import Aligned
from stationcast.quality.flags import NEVER, Flag, Series
from stationcast.quality.gaps import Filled, Origin

# The ICAO standard atmosphere, which defines an altimeter setting.
SEA_LEVEL_HPA = 1013.25
SEA_LEVEL_KELVIN = 288.15
LAPSE_RATE = 0.0065
EXPONENT = 0.190263


def pressure_from_altimeter(setting: np.ndarray, elevation: np.ndarray | float) -> np.ndarray:
    """Station pressure in hPa from an altimeter setting in hPa and an elevation in m."""
    thinning = SEA_LEVEL_HPA**EXPONENT * LAPSE_RATE / SEA_LEVEL_KELVIN * elevation
    level = np.maximum(np.maximum(setting, 0, dtype=float) ** EXPONENT - thinning, 0)
    return level ** (1 / EXPONENT)


def add_altimeter(pressure: Aligned, altimeter: Aligned, elevation: np.ndarray) -> int:
    """Give `pressure` the hours that only `altimeter` has. Returns how many."""
    for station, hour, *values in altimeter.conflicts:
        if np.isnan(pressure.measured[station, hour]) and np.isfinite(elevation[station]):
            low, high = pressure_from_altimeter(np.array(values), elevation[station])
            pressure.conflicts.append((station, hour, low, high))
    added = 0
    for station in memmap.each(np.flatnonzero(np.isfinite(elevation)).tolist()):
        before = np.isnan(pressure.measured[station]).sum()
        for own, setting in ((pressure.measured, altimeter.measured), (pressure.early, altimeter.early)):
            absent = np.isnan(own[station])
            own[station, absent] = pressure_from_altimeter(setting[station, absent], elevation[station])
        added += int(before - np.isnan(pressure.measured[station]).sum())
    return added


def add_humidity(humidity: Series, temperature: Series, dew_point: Series) -> int:
    """Give `humidity` the hours that only the other two have, with their verdicts. Returns how many."""
    added = 0
    for index in memmap.each(range(len(humidity.measured))):
        own, air, dew = humidity.station(index), temperature.station(index), dew_point.station(index)
        late = np.isnan(own.on_time)
        own.on_time[late] = _humidity(air.on_time[late], dew.on_time[late])

        derived = _humidity(air.measured, dew.measured)
        taken = np.isnan(own.measured) & ~np.isnan(derived)
        own.measured[taken] = derived[taken]
        untested = (air.verdict == Flag.NOT_TESTED) | (dew.verdict == Flag.NOT_TESTED)
        own.verdict[taken] = np.where(untested[taken], Flag.NOT_TESTED, Flag.PASSED)
        for parent in (air, dew):
            rejected = taken & (parent.rejected_after != NEVER)
            for verdict in np.unique(parent.verdict[rejected]):
                hours = np.flatnonzero(rejected & (parent.verdict == verdict))
                own.reject(hours, Flag(verdict), hours + parent.rejected_after[hours])
        added += int(taken.sum())
    return added


def refill_humidity(humidity: Filled, temperature: Filled, dew_point: Filled) -> None:
    """Make filled humidity follow from the filled temperature and dew point, where they are as good."""
    for rows in memmap.blocks(humidity.values.shape):
        parents = np.maximum(temperature.origin[rows], dew_point.origin[rows]).clip(
            min=Origin.INTERPOLATED.value
        )
        taken = (parents <= humidity.origin[rows]) & (parents <= Origin.REANALYSIS)
        humidity.values[rows][taken] = _humidity(
            temperature.values[rows][taken], dew_point.values[rows][taken]
        )
        humidity.origin[rows][taken] = parents[taken]


def _humidity(temperature: np.ndarray, dew_point: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # impossible values are here too, already rejected
        return np.minimum(humidity_from_dew_point(temperature.astype(float), dew_point.astype(float)), 100)
