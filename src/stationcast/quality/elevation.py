"""A station pressure that no weather gives at the station's elevation.

The jump tests need a recent value to compare with, and after a long gap there is none. The elevation is
always there, but may itself be wrong, so it counts only while the readings so far bear it out.
"""

import numpy as np

from stationcast.physics import SEA_LEVEL_HPA, pressure_from_altimeter
from stationcast.quality.flags import Flag, Series

# Distances from the standard atmosphere's pressure at the elevation. 12 hPa are about 100 m.
NEAR_HPA = 40.0  # ordinary weather
FAR_HPA = 90.0  # only the core of a cyclone
CYCLONE_HOURS = 48  # longer than a core stays over one place
CREDIT_HOURS = 14 * 24  # by which the readings against an elevation may outweigh those for it
SPARSEST_HOURS = 6  # a reading counts for at most this long


def reject_far_from_elevation(series: Series, elevation: float, stormy: np.ndarray) -> None:
    """Test one station. Whether an hour's reading may be far is decided by the hours before it."""
    expected = pressure_from_altimeter(np.array(SEA_LEVEL_HPA), elevation)
    distance = np.abs(series.accepted() - expected)
    far, far_on_time = distance > FAR_HPA, np.abs(series.on_time - expected) > FAR_HPA
    if not (far | far_on_time).any():
        return
    hours, reported = np.arange(len(far)), np.flatnonzero(~np.isnan(distance))
    near, votes = distance <= NEAR_HPA, np.zeros(len(far), int)
    votes[reported] = np.minimum(np.diff(reported, prepend=reported[:1] - 1), SPARSEST_HOURS)
    credible = CREDIT_HOURS + _before(np.cumsum(np.where(near, votes, -votes)), 0) > 0

    # A cyclone arrives hour by hour from possible values, or else with a gale.
    last_possible = _before(np.maximum.accumulate(np.where(distance <= FAR_HPA, hours, -1)), -1)
    far_so_far = np.concatenate([[0], np.cumsum(far)])
    brief = far_so_far[:-1] - far_so_far[last_possible + 1] < CYCLONE_HOURS
    cyclone = ((last_possible >= 0) & (hours - last_possible <= CYCLONE_HOURS)) | (brief & _before(stormy, 0))
    suspect = credible & ~cyclone

    known_from = 0
    if _may_be_placeholder(elevation):
        # It proves nothing until a reading agrees with it, and then also rejects the far ones before.
        first = int(near.argmax())
        if not (near[first] and credible[first]):
            return
        known_from = first + 1
    rejected = np.flatnonzero(far & suspect & (hours >= known_from - 2 * CREDIT_HOURS))
    series.reject(rejected, Flag.ELEVATION, np.maximum(rejected, known_from))
    series.on_time[far_on_time & suspect & (hours >= known_from)] = np.nan


def _before(values: np.ndarray, first: int) -> np.ndarray:
    """For each hour, the value of the hour before."""
    return np.insert(values[:-1], 0, first)


def _may_be_placeholder(elevation: float) -> bool:
    """As 0, 1, 100, −999 or 9999."""
    return round(abs(elevation)) % 100 in (0, 1, 99)
