"""All the tests of one variable, in the order in which they run."""

import numpy as np

from stationcast._util import memmap
from stationcast.quality.alignment import Aligned
from stationcast.quality.erratic import reject_erratic
from stationcast.quality.excursions import JUMPS, allowed_change, reject_excursions
from stationcast.quality.flags import MEMORY_HOURS, NEVER, Conditions, Flag, Series
from stationcast.quality.neighbours import FEWEST_NEIGHBOURS, Neighbours
from stationcast.quality.stuck import reject_stuck
from stationcast.variables import LIMITS

HUMIDITY_OVERSHOOT = 103.0  # a sound hygrometer may read this in fog
DEW_POINT_EXCESS = 0.6  # rounding can put the dew point this far above the temperature
WITNESSES_ASKED = 20


def within_limits(values: np.ndarray, variable: str) -> np.ndarray:
    """`values`, with NaN for those that are physically impossible."""
    low, high = LIMITS[variable]
    return np.where((values >= low) & (values <= high), values, np.float32("nan"))


def check(
    aligned: Aligned,
    variable: str,
    network: Neighbours,
    conditions: Conditions,
    temperature: Series | None = None,
) -> Series:
    """Test an aligned variable, taking over its arrays. The dew point is held against `temperature`."""
    series, sound = _check_values(aligned, variable, temperature)
    reported = memmap.by_blocks(lambda values: ~np.isnan(values), sound)
    for index in memmap.each(range(len(sound))):
        if not reported[index].any():
            continue
        station, weather = series.station(index), conditions.station(index)
        reject_stuck(station, sound[index], variable, weather)
        if variable.endswith("pressure"):
            reject_erratic(station, sound[index], weather.stormy)
        if variable in JUMPS:
            around = network.around(index)
            reject_excursions(station, sound, index, around, variable, weather.stormy)
            alone = reported[around[:WITNESSES_ASKED]].sum(axis=0) < FEWEST_NEIGHBOURS
            station.verdict[alone & (station.verdict == Flag.PASSED)] = Flag.NOT_TESTED
        _hold_back(station, sound[index], variable)
    return series


def _check_values(aligned: Aligned, variable: str, temperature: Series | None) -> tuple[Series, np.ndarray]:
    """The tests that need no other hour, and the values that pass them."""
    shape = aligned.measured.shape
    verdict, delay, sound = (memmap.empty(shape, kind) for kind in (np.int8, np.int16, np.float32))
    series = Series(aligned.measured, aligned.early, verdict, delay)
    for rows in memmap.blocks(shape):
        sound[rows] = _check_block(series.station(rows), variable, temperature and temperature.station(rows))
    for station, hour, _, _ in memmap.each(aligned.conflicts):
        verdict[station, hour], delay[station, hour], sound[station, hour] = Flag.CONFLICT, 0, np.nan
    return series, sound


def _check_block(series: Series, variable: str, temperature: Series | None) -> np.ndarray:
    measured, on_time, verdict = series.measured, series.on_time, series.verdict
    if variable == "relative_humidity":
        for values in (measured, on_time):
            values[(values > 100) & (values <= HUMIDITY_OVERSHOOT)] = 100
    on_time[:] = within_limits(on_time, variable)
    sound = within_limits(measured, variable)
    verdict[:] = np.where(np.isnan(measured), np.int8(Flag.NO_REPORT), np.int8(Flag.PASSED))
    if temperature is not None:
        verdict[sound > within_limits(temperature.measured, "air_temperature") + DEW_POINT_EXCESS] = (
            Flag.DEW_POINT
        )
        on_time[on_time > temperature.on_time + DEW_POINT_EXCESS] = np.nan
    verdict[np.isnan(sound) & ~np.isnan(measured)] = Flag.RANGE
    rejected = verdict >= Flag.RANGE
    series.rejected_after[:] = np.where(rejected, np.int16(0), np.int16(NEVER))
    sound[rejected] = np.nan
    return sound


def _hold_back(series: Series, sound: np.ndarray, variable: str) -> None:
    """Keep a suspect newest value from the forecast issued at its own hour. It may yet be accepted."""
    delay = series.rejected_after
    now, last = _with_previous(series.on_time, ~np.isnan(sound))
    change = np.abs(series.on_time[now] - sound[last])
    condemned = (delay[last] != NEVER) & (delay[last] <= now - last)
    same_fault = (change == 0) | (series.verdict[last] == Flag.ERRATIC)
    if variable in JUMPS:
        same_fault |= (series.verdict[last] != Flag.STUCK) & (change < JUMPS[variable].step)
    series.on_time[now[condemned & same_fault]] = np.nan

    if variable in JUMPS:
        now, last = _with_previous(series.on_time, ~np.isnan(sound) & (delay != 1))
        jumped = np.abs(series.on_time[now] - sound[last]) >= allowed_change(variable, now - last)
        series.on_time[now[jumped]] = np.nan


def _with_previous(on_time: np.ndarray, eligible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hours that have a punctual value and a recent eligible hour before them, and that hour."""
    hours = np.arange(len(on_time))
    previous = np.maximum.accumulate(np.where(eligible, hours, -2 * MEMORY_HOURS))[:-1]
    now = 1 + np.flatnonzero(~np.isnan(on_time[1:]) & (hours[1:] - previous <= MEMORY_HOURS))
    return now, previous[now - 1]
