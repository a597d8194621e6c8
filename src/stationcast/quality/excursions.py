"""Spikes, offsets and z-score outliers: a series that jumps to where the weather is not.

Weather also jumps, so a jump alone condemns nothing. It opens an excursion, which is followed hour by
hour until it jumps back (a spike or an offset), stays apart from the neighbours for too long (an offset),
or fades (weather). Only a jump beyond anything that weather does is rejected at once.

A report may come after its hour, so a rejection that rests on the value of hour u dates from u + 1.
"""

from dataclasses import dataclass

import numpy as np

from stationcast._util import masked
from stationcast.quality.flags import MEMORY_HOURS, Flag, Series, trailing_sum
from stationcast.quality.neighbours import (
    FEWEST_NEIGHBOURS,
    NORMAL_DAYS,
    NeighbourComparison,
    compare,
)
from stationcast.variables import Jumps

ADJACENT_HOURS = 6
USUAL_CHANGES = 3  # a jump is also at least this many times the station's mean change
ALLOWANCE = 0.8  # of a size must be left once the daily cycle and the neighbours are taken off
Z_SCORE = 5.0
Z_SCORE_LASTING = 3.0
ISOLATED_CAUTION = 1.5
LASTING_HOURS = 12
BRIEF_HOURS = 5  # as long as a shower's cool air stays
RETURN_HOURS = 72
LONGEST_SILENCE_HOURS = 24
FOLLOW_HOURS = 7 * 24  # after which a new level is the station's own


@dataclass(frozen=True)
class Excursion:
    """The hours from a jump until the series jumped back, or for as long as it was followed."""

    sign: float
    size: float  # of the jump, less what the daily cycle and the neighbours explain
    hours: np.ndarray
    distance: np.ndarray  # at each of them, from where the station should be
    displaced: np.ndarray  # at each of them, whether it was still nearer to the new level than to the old
    witnessed: np.ndarray  # at each of them, whether enough neighbours reported
    unfaded: np.ndarray  # the hours until it first drifted back
    end: int | None  # the hour of the jump back
    return_size: float


def reject_excursions(
    series: Series, values: np.ndarray, station: int, around: np.ndarray, limits: Jumps, stormy: np.ndarray
) -> None:
    """Test one station of `values[station, hour]`. `stormy` marks its hours in and just after a gale."""
    own = values[station]
    hours = np.flatnonzero(~np.isnan(own))
    if len(hours) < 3:
        return
    _reject_wild_start(series, own, hours, limits)
    returns: set[int | None] = set()
    for before, hour in _jumps(own, hours, limits):
        change = own[hour] - own[before]
        recovers = hour in returns or _ends_fault(series, before, hour)
        if recovers or (limits.rises_only and change < 0) or (stormy[hour] and abs(change) < limits.in_gale):
            continue
        view = compare(values, station, around, hour, FOLLOW_HOURS)
        excursion = _follow(view, before, hour, float(np.sign(change)), limits)
        if excursion is None:
            continue
        undone = excursion.return_size < 1.5 * excursion.size and excursion.displaced.mean() > 0.5
        if undone and excursion.size >= limits.spike:
            returns.add(excursion.end)
        if hour - before > ADJACENT_HOURS:
            _check_after_gap(series, excursion, view, limits)
        else:
            _check_at_once(series, excursion, view, limits, hour - before)
            _check_spike(series, excursion, own, limits, before)
            _check_returned(series, excursion, view, limits, hour - before)
            _check_lasting(series, excursion, view, limits)


def allowed_change(limits: Jumps, wait: np.ndarray) -> np.ndarray:
    """The change after `wait` hours beyond which the newest value waits for the next one to confirm it."""
    return np.minimum(limits.spike * np.sqrt(wait), ISOLATED_CAUTION * limits.far)


def _ends_fault(series: Series, before: int, hour: int) -> bool:
    """Whether the jump is from a sensor known by then to have been stuck, or far from its elevation."""
    far = before + np.flatnonzero(series.flag[before:hour] == Flag.ELEVATION)
    return series.flag[before] == Flag.STUCK or (far + series.rejected_after[far] <= hour + 1).any()


def _jumps(own: np.ndarray, hours: np.ndarray, limits: Jumps) -> list[tuple[int, int]]:
    wait, change = np.diff(hours), np.abs(np.diff(own[hours]))
    adjacent = wait <= ADJACENT_HOURS
    large = change >= np.where(adjacent, limits.step * np.sqrt(wait), limits.far)
    large &= wait <= NORMAL_DAYS * 24
    if not large.any():
        return []
    hundredths = np.rint(100 * np.minimum(change, limits.spike)).astype(np.int64)
    count = trailing_sum(hours[1:], np.ones(len(wait), int), MEMORY_HOURS)
    usual = trailing_sum(hours[1:], hundredths, MEMORY_HOURS) / (100 * np.maximum(count, 1))
    found = np.flatnonzero(large & (change >= USUAL_CHANGES * usual))
    return list(zip(hours[found].tolist(), hours[found + 1].tolist(), strict=True))


def _follow(
    view: NeighbourComparison, before: int, hour: int, sign: float, limits: Jumps
) -> Excursion | None:
    """The excursion that a jump opens; None if it is explained, or goes back to where the station belongs."""
    # Against its own normals alone, and against the neighbours too: a fault shows in both.
    tracks = sign * np.stack([view.anomaly, view.departure])
    start, wait = hour - view.origin, hour - before
    base = tracks[:, start - wait] if wait <= ADJACENT_HOURS else np.zeros(2)
    size = float((tracks[:, start] - base).min())
    comes_home = base[1] < -Z_SCORE_LASTING * view.sigma and (tracks[:, start] < -base / 2).all()
    if view.history < 2 or size < ALLOWANCE * limits.step or comes_home:
        return None

    # A level is never held against more hours than it was itself seen for.
    reported = start + np.flatnonzero(~np.isnan(tracks[0, start:]))[: view.history]
    reported = reported[: _first(np.diff(reported) > LONGEST_SILENCE_HOURS) + 1]
    shift = tracks[:, reported] - base[:, None]
    fall = (-np.diff(shift)).min(axis=0)
    length = _first(fall >= max(0.6 * size, ALLOWANCE * limits.step)) + 1
    returned = length < len(reported)
    inside, shift = reported[:length], shift[:, :length]
    return Excursion(
        sign,
        size,
        hours=inside + view.origin,
        distance=tracks[1, inside],
        displaced=(shift.max(axis=0) > size / 2) | limits.smooth,
        witnessed=view.witnesses[inside] >= FEWEST_NEIGHBOURS,
        unfaded=inside[: _first(shift[1] < size / 4)] + view.origin,
        end=int(reported[length]) + view.origin if returned else None,
        return_size=float(fall[length - 1]) if returned else 0.0,
    )


def _first(mask: np.ndarray) -> int:
    """The index of the first true value, or the length if there is none."""
    return int(mask.argmax()) if mask.any() else len(mask)


def _check_after_gap(series: Series, excursion: Excursion, view: NeighbourComparison, limits: Jumps) -> None:
    """After a gap there is no adjacent hour, only the normals and the neighbours."""
    far = limits.far * (1 if excursion.witnessed[0] else ISOLATED_CAUTION)
    if view.history >= 24 and excursion.size >= max(far, Z_SCORE * view.sigma):
        series.reject(excursion.unfaded, Flag.Z_SCORE, excursion.unfaded + 1)


def _check_at_once(
    series: Series, excursion: Excursion, view: NeighbourComparison, limits: Jumps, wait: int
) -> None:
    outlier = excursion.distance[0] >= Z_SCORE * view.sigma
    caution = 1 if outlier else ISOLATED_CAUTION
    if excursion.size >= caution * limits.impossible * np.sqrt(wait):
        flag = Flag.Z_SCORE if outlier else Flag.OFFSET
        series.reject(excursion.unfaded, flag, excursion.unfaded + 1)


def _check_spike(series: Series, excursion: Excursion, own: np.ndarray, limits: Jumps, before: int) -> None:
    """One value far beyond both adjacent ones. A punctual next report settles it an hour sooner."""
    hour = int(excursion.hours[0])
    rise = min(excursion.sign * (own[hour] - own[before]), excursion.size / ALLOWANCE)
    if rise < limits.spike * np.sqrt(hour - before):
        return
    for after in range(hour + 1, min(hour + ADJACENT_HOURS + 1, len(own))):
        for value, known_at in ((series.on_time[after], after), (own[after], after + 1)):
            if excursion.sign * (own[hour] - value) >= limits.spike * np.sqrt(after - hour):
                series.reject(excursion.hours[:1], Flag.SPIKE, known_at)
        if not np.isnan(own[after]):
            return


def _check_returned(
    series: Series, excursion: Excursion, view: NeighbourComparison, limits: Jumps, wait: int
) -> None:
    """A block of hours between a jump and its opposite."""
    hours, end = excursion.hours, excursion.end
    if end is None or len(hours) < 2 or end - hours[0] > RETURN_HOURS or excursion.displaced.mean() < 0.9:
        return
    both_jumps = min(excursion.size / np.sqrt(wait), excursion.return_size / np.sqrt(end - hours[-1]))
    confirmed = (
        not limits.can_part
        and end - hours[0] > BRIEF_HOURS
        and excursion.witnessed.mean() > 0.5
        and masked.median(excursion.distance, axis=-1) >= _apart(view, limits)
    )
    if both_jumps >= (ALLOWANCE * limits.step if confirmed else limits.spike):
        series.reject(hours, Flag.OFFSET, end + 1)


def _check_lasting(series: Series, excursion: Excursion, view: NeighbourComparison, limits: Jumps) -> None:
    """A new level at which the station stays alone. A front would reach some of the neighbours."""
    hours, apart = excursion.unfaded, _apart(view, limits)
    count = int(np.searchsorted(hours, hours[0] + LASTING_HOURS)) + 1
    if limits.can_part or not 4 <= count <= len(hours) or excursion.witnessed[:count].mean() <= 0.5:
        return
    later = hours[count // 2 : count] - view.origin
    lead = masked.median(excursion.sign * (view.anomaly[later] - view.others[:, later]), axis=-1)
    if not (lead < apart / 2).any() and np.sort(excursion.distance[:count])[count // 4] >= apart:
        series.reject(hours, Flag.OFFSET, np.maximum(hours, hours[count - 1]) + 1)


def _apart(view: NeighbourComparison, limits: Jumps) -> float:
    return max(ALLOWANCE * limits.step, Z_SCORE_LASTING * view.sigma)


def _reject_wild_start(series: Series, own: np.ndarray, hours: np.ndarray, limits: Jumps) -> None:
    """A value with nothing before it, which the next two agree to be impossible."""
    wait = np.diff(hours, prepend=hours[0] - MEMORY_HOURS)
    for index in np.flatnonzero(wait[:-2] > NORMAL_DAYS * 24):
        first, second, third = own[hours[index : index + 3]]
        span = hours[index + 2] - hours[index]
        wild = abs(first - second) >= limits.impossible * np.sqrt(wait[index + 1])
        if wild and span <= ADJACENT_HOURS and abs(second - third) < limits.step:
            series.reject(hours[index : index + 1], Flag.SPIKE, hours[index + 2] + 1)
