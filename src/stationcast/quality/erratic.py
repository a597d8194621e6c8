"""A faulty barometer whose readings swing up and down, often with the temperature."""

import numpy as np

from stationcast.quality.flags import Flag, Series

SWING_HOURS = 3
SWING_HPA = 9.0
STEADY_HPA = 1.0  # each hour's share, so that a single jump is no swing
PROOF_HOURS = 72
DISTRUST_HOURS = 48


def reject_erratic(series: Series, pressure: np.ndarray, stormy: np.ndarray) -> None:
    """Reject from the first of three fast swings, in turn down and up, until the station has settled.

    The deepest cyclone makes two.
    """
    if len(pressure) <= SWING_HOURS:
        return
    steps = np.lib.stride_tricks.sliding_window_view(np.diff(pressure), SWING_HOURS)
    change = pressure[SWING_HOURS:] - pressure[:-SWING_HOURS]
    starts = np.flatnonzero((np.abs(change) >= SWING_HPA) & ~stormy[SWING_HOURS:])
    starts = starts[(steps[starts] * np.sign(change[starts, None]) >= STEADY_HPA).all(axis=1)]
    rising = change[starts] > 0
    for index, start in enumerate(starts):
        recent = slice(np.searchsorted(starts, start - PROOF_HOURS), index + 1)
        if np.count_nonzero(np.diff(rising[recent])) >= 2:
            first, proved = starts[recent][0], start + SWING_HOURS
            hours = first + np.flatnonzero(~np.isnan(pressure[first : proved + DISTRUST_HOURS]))
            series.reject(hours, Flag.ERRATIC, np.maximum(hours, proved) + 1)
