"""Spikes, offsets and z-score outliers: a series that jumps to where the weather is not.

Weather also jumps, so a jump alone condemns nothing. It opens an excursion, which is followed hour by
hour until it jumps back (a spike or an offset), stays apart from the neighbours for too long (an offset),
or fades (weather). Only a jump beyond anything that weather does is rejected at once.

A report may come after its hour, so a verdict that rests on the value of hour u dates from u + 1.
"""

from dataclasses import dataclass
from math import inf

import numpy as np

from stationcast.quality.neighbours import FEWEST_NEIGHBOURS, NORMAL_DAYS, Comparison, compare, median
from stationcast.quality.verdicts import MEMORY_HOURS, Series, Verdict, trailing_sum


@dataclass(frozen=True)
class Jumps:
    """Sizes of an hour's change, in the variable's unit. They grow with the root of a longer wait."""

    step: float  # worth following
    spike: float  # not weather, if undone as abruptly
    impossible: float  # not weather, unless the neighbours have it too
    far: float  # from normal, for a value that has no adjacent hour


JUMPS = {
    "air_temperature": Jumps(step=6, spike=8, impossible=18, far=18),
    "dew_point": Jumps(step=8, spike=11, impossible=25, far=25),
    "station_pressure": Jumps(step=4, spike=5, impossible=10, far=20),
    "sea_level_pressure": Jumps(step=4, spike=5, impossible=10, far=20),
    "relative_humidity": Jumps(step=35, spike=50, impossible=inf, far=inf),
    "wind_speed": Jumps(step=20, spike=20, impossible=35, far=35),
}
ADJACENT_HOURS = 6
USUAL_CHANGES = 3  # a jump is also at least this many times the station's mean change
Z_SCORE = 5.0
Z_SCORE_LASTING = 3.0
ISOLATED_CAUTION = 1.5
LASTING_HOURS = 12
BRIEF_HOURS = 5  # as long as a shower's cool air stays
RETURN_HOURS = 72
FOLLOW_HOURS = 7 * 24  # after which a new level is the station's own
STORM_FALL = 50.0  # hPa in an hour, in the wall of a cyclone's eye


@dataclass(frozen=True)
class Excursion:
    """The hours from a jump until the series came back."""

    sign: float
    size: float  # of the jump, less what the daily cycle and the neighbours explain
    hours: np.ndarray
    distance: np.ndarray  # at each of them, from where the station should be
    witnessed: np.ndarray  # at each of them, whether enough neighbours reported
    end: int | None  # the hour of an abrupt return
    return_size: float


def reject_excursions(
    series: Series, values: np.ndarray, station: int, around: np.ndarray, variable: str, stormy: np.ndarray
) -> None:
    """Test one station of `values[station, hour]`. `stormy` marks its hours in and just after a gale."""
    own, limits = values[station], JUMPS[variable]
    hours = np.flatnonzero(~np.isnan(own))
    if len(hours) < 3:
        return
    _reject_wild_start(series, own, hours, limits)
    returns: set[int | None] = set()
    for before, hour in _jumps(own, hours, limits):
        change = own[hour] - own[before]
        if hour in returns or (variable == "wind_speed" and change < 0):
            continue
        if variable.endswith("pressure") and stormy[hour] and abs(change) < STORM_FALL:
            continue
        view = compare(values, station, around, hour, FOLLOW_HOURS)
        excursion = _follow(view, before, hour, float(np.sign(change)), limits)
        if excursion is None:
            continue
        returns.add(excursion.end)
        if hour - before > ADJACENT_HOURS:
            _judge_alone(series, excursion, view, limits)
        else:
            _judge_at_once(series, excursion, view, limits, hour - before)
            _judge_spike(series, excursion, own, limits, before)
            _judge_offset(series, excursion, view, limits, hour - before)


def allowed_change(variable: str, wait: np.ndarray) -> np.ndarray:
    """The change after `wait` hours beyond which the newest value waits for the next one to confirm it."""
    limits = JUMPS[variable]
    return np.minimum(limits.spike * np.sqrt(wait), ISOLATED_CAUTION * limits.far)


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


def _follow(view: Comparison, before: int, hour: int, sign: float, limits: Jumps) -> Excursion | None:
    """The excursion that a jump opens; None if it is explained, or is a return to where the station belongs."""
    departure = sign * view.departure
    start, wait = hour - view.origin, hour - before
    if wait > ADJACENT_HOURS:
        base, size = 0.0, float(departure[start])
    else:
        base = float(departure[start - wait])
        size = float(min(departure[start] - base, sign * (view.anomaly[start] - view.anomaly[start - wait])))
    comes_home = base < -Z_SCORE_LASTING * view.sigma and departure[start] < -base / 2
    if view.history < 2 or size < limits.step * 0.8 or comes_home:
        return None

    # A level is never held against more hours than it was itself seen for.
    reported = start + np.flatnonzero(~np.isnan(departure[start:]))[: view.history]
    wait_for, fall = np.diff(reported), -np.diff(departure[reported])
    own_fall = -sign * np.diff(view.anomaly[reported])
    abrupt = np.minimum(fall, own_fall) >= max(0.6 * size, 0.8 * limits.step)
    over = abrupt | (departure[reported[1:]] - base < size / 4) | (wait_for > 24)
    length = int(over.argmax()) + 1 if over.any() else len(reported)
    end, return_size = None, 0.0
    if over.any() and abrupt[length - 1]:
        end = int(reported[length]) + view.origin
        return_size = float(min(fall[length - 1], own_fall[length - 1]))
    inside = reported[:length]
    witnessed = view.witnesses[inside] >= FEWEST_NEIGHBOURS
    return Excursion(sign, size, inside + view.origin, departure[inside], witnessed, end, return_size)


def _judge_alone(series: Series, excursion: Excursion, view: Comparison, limits: Jumps) -> None:
    """After a gap there is no adjacent hour, only the normals and the neighbours."""
    far = limits.far * (1 if excursion.witnessed[0] else ISOLATED_CAUTION)
    if view.history >= 24 and excursion.size >= max(far, Z_SCORE * view.sigma):
        series.reject(excursion.hours, Verdict.Z_SCORE, excursion.hours + 1)


def _judge_at_once(series: Series, excursion: Excursion, view: Comparison, limits: Jumps, wait: int) -> None:
    outlier = excursion.distance[0] >= Z_SCORE * view.sigma
    caution = 1 if outlier else ISOLATED_CAUTION
    if excursion.size >= caution * limits.impossible * np.sqrt(wait):
        series.reject(excursion.hours, Verdict.Z_SCORE if outlier else Verdict.OFFSET, excursion.hours + 1)


def _judge_spike(series: Series, excursion: Excursion, own: np.ndarray, limits: Jumps, before: int) -> None:
    """One value far beyond both adjacent ones. A punctual next report settles it an hour sooner."""
    hour = int(excursion.hours[0])
    rise = min(excursion.sign * (own[hour] - own[before]), excursion.size / 0.8)
    if rise < limits.spike * np.sqrt(hour - before):
        return
    for after in range(hour + 1, min(hour + ADJACENT_HOURS + 1, len(own))):
        for value, known_at in ((series.on_time[after], after), (own[after], after + 1)):
            if excursion.sign * (own[hour] - value) >= limits.spike * np.sqrt(after - hour):
                series.reject(excursion.hours[:1], Verdict.SPIKE, known_at)
        if not np.isnan(own[after]):
            return


def _judge_offset(series: Series, excursion: Excursion, view: Comparison, limits: Jumps, wait: int) -> None:
    hours = excursion.hours
    apart = max(0.8 * limits.step, Z_SCORE_LASTING * view.sigma)

    if excursion.end is not None and len(hours) > 1 and excursion.end - hours[0] <= RETURN_HOURS:
        both_jumps = min(
            excursion.size / np.sqrt(wait), excursion.return_size / np.sqrt(excursion.end - hours[-1])
        )
        confirmed = excursion.witnessed.mean() > 0.5 and median(excursion.distance) >= apart
        lasting = excursion.end - hours[0] > BRIEF_HOURS
        if both_jumps >= (0.8 * limits.step if confirmed and lasting else limits.spike):
            series.reject(hours, Verdict.OFFSET, excursion.end + 1)

    count = int(np.searchsorted(hours, hours[0] + LASTING_HOURS)) + 1
    if 4 <= count <= len(hours) and excursion.witnessed[:count].mean() > 0.5:
        # A front reaches some of the neighbours in that time, if not most of them.
        theirs = median(excursion.sign * view.others[:, hours[count // 2 : count] - view.origin])
        own = median(excursion.sign * view.anomaly[hours[count // 2 : count] - view.origin])
        alone = not (own - theirs < apart / 2).any()
        if alone and np.sort(excursion.distance[:count])[count // 4] >= apart:
            series.reject(hours, Verdict.OFFSET, np.maximum(hours, hours[count - 1]) + 1)


def _reject_wild_start(series: Series, own: np.ndarray, hours: np.ndarray, limits: Jumps) -> None:
    """A value with nothing before it, which the next two agree to be impossible."""
    wait = np.diff(hours, prepend=hours[0] - MEMORY_HOURS)
    for index in np.flatnonzero(wait[:-2] > NORMAL_DAYS * 24):
        first, second, third = own[hours[index : index + 3]]
        span = hours[index + 2] - hours[index]
        wild = abs(first - second) >= limits.impossible * np.sqrt(wait[index + 1])
        if wild and span <= ADJACENT_HOURS and abs(second - third) < limits.step:
            series.reject(hours[index : index + 1], Verdict.SPIKE, hours[index + 2] + 1)
