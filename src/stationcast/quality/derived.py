"""Targets that a station does not report, worked out from what it does."""

import numpy as np

from stationcast.physics import humidity_from_dew_point, pressure_from_altimeter
from stationcast.quality.alignment import Aligned
from stationcast.quality.flags import NEVER, Flag, Series
from stationcast.quality.gaps import Filled, Origin


def add_altimeter(pressure: Aligned, altimeter: Aligned, elevation: float) -> None:
    """Give one station's `pressure` the hours that only `altimeter` has."""
    for hour, *values in altimeter.conflicts:
        if np.isnan(pressure.measured[hour]):
            low, high = pressure_from_altimeter(np.array(values), elevation)
            pressure.conflicts.append((hour, low, high))
    pressure.counts["derived"] += int((np.isnan(pressure.measured) & ~np.isnan(altimeter.measured)).sum())
    for own, setting in ((pressure.measured, altimeter.measured), (pressure.early, altimeter.early)):
        absent = np.isnan(own)
        own[absent] = pressure_from_altimeter(setting[absent], elevation)


def add_humidity(humidity: Series, air: Series, dew: Series) -> int:
    """Give one station's `humidity` the hours that only the other two have, with their flags.

    Returns how many.
    """
    late = np.isnan(humidity.on_time)
    humidity.on_time[late] = _humidity(air.on_time[late], dew.on_time[late])

    derived = _humidity(air.measured, dew.measured)
    taken = np.isnan(humidity.measured) & ~np.isnan(derived)
    humidity.measured[taken] = derived[taken]
    untested = (air.flag == Flag.NOT_TESTED) | (dew.flag == Flag.NOT_TESTED)
    humidity.flag[taken] = np.where(untested[taken], Flag.NOT_TESTED, Flag.PASSED)
    for source in (air, dew):
        rejected = taken & (source.rejected_after != NEVER)
        for flag in np.unique(source.flag[rejected]):
            hours = np.flatnonzero(rejected & (source.flag == flag))
            humidity.reject(hours, Flag(flag), hours + source.rejected_after[hours])
    return int(taken.sum())


def refill_humidity(humidity: Filled, air: Filled, dew: Filled) -> None:
    """Make filled humidity follow from the filled temperature and dew point, where they are as good."""
    origin = np.maximum(air.origin, dew.origin).clip(min=Origin.INTERPOLATED.value)
    taken = (origin <= humidity.origin) & (origin <= Origin.REANALYSIS)
    humidity.values[taken] = _humidity(air.values[taken], dew.values[taken])
    humidity.origin[taken] = origin[taken]


def _humidity(temperature: np.ndarray, dew_point: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # impossible values are here too, already rejected
        return np.minimum(humidity_from_dew_point(temperature.astype(float), dew_point.astype(float)), 100)
