"""Hourly errors from stations that report every 2 to 6 hours, as SYNOP stations do.

A straight line between such reports would flatten the daily cycle. So it is the error of the reference
that is interpolated, and the shape between two reports is the NWP's or the climatology's.
"""

import numpy as np

from stationcast._util import masked

LONGEST_STEP = 6  # hours between reports
LONGEST_GAP = 2 * LONGEST_STEP - 1  # which allows for one missed report
LONE_HOURS = 3  # after the last two consecutive reports, before one counts as alone
MARGIN = 2 * LONGEST_GAP + 1 + LONE_HOURS  # hours before a gap that decide how it is filled


def between_reports(values: np.ndarray) -> np.ndarray | None:
    """Values for the hours after each sparse report along axis 1, and NaN elsewhere. None if there are none.

    A report is sparse if the next hour has none, and the one before it was alone and at most 12 hours ago.
    The gap that follows is interpolated if it closes within `LONGEST_GAP` hours. Otherwise the report is
    held until the next one is due.
    """
    present = ~np.isnan(values)
    chosen = (present[:, 1:-1] & ~(present[:, :-2] | present[:, 2:])).any(axis=1)
    if not chosen.any():
        return None
    series, present = np.moveaxis(values, 1, -1)[chosen], np.moveaxis(present, 1, -1)[chosen]
    count = series.shape[1]
    hours, never = np.arange(count), count + MARGIN
    before = np.maximum.accumulate(np.where(present, hours, -never), axis=1)
    after = np.minimum.accumulate(np.where(present, hours, never)[:, ::-1], axis=1)[:, ::-1]
    paired = np.maximum.accumulate(np.where(present[:, 1:] & present[:, :-1], hours[1:], -never), axis=1)
    paired = np.insert(paired, 0, -never, axis=1)
    previous = np.take_along_axis(np.insert(before, 0, -never, axis=1), before.clip(0), axis=1)
    sparse = (previous - paired >= LONE_HOURS) & (before - previous <= LONGEST_GAP + 1)
    first, last = (np.take_along_axis(series, end.clip(0, count - 1), axis=1) for end in (before, after))
    closes = after - before <= LONGEST_GAP + 1
    line = first + np.where(closes, last - first, 0) * (hours - before) / np.maximum(after - before, 1)
    wanted = ~present & sparse & (closes | (hours - before < LONGEST_STEP))
    if not wanted.any():
        return None
    filled = np.full_like(values, np.nan)
    np.moveaxis(filled, 1, -1)[chosen] = np.where(wanted, line, np.nan)
    return filled


def hourly(values: np.ndarray) -> np.ndarray:
    """`values` with the hours between sparse reports filled."""
    filled = between_reports(values)
    return values if filled is None else masked.fill(values, filled)


def jitter(values: np.ndarray) -> np.ndarray:
    """What a five-hour binomial filter takes out of `[B, T, N, V]`; 0 where it cannot tell."""
    smooth = np.pad(values, [(0, 0), (2, 2), (0, 0), (0, 0)], mode="edge")
    for _ in range(4):
        smooth = (smooth[:, 1:] + smooth[:, :-1]) / 2
    return masked.fill(values - smooth)
