"""Coordinates and elevations that the reports contradict."""

import numpy as np
import pandas as pd

from stationcast._util.clock import HOURS_PER_YEAR, to_times
from stationcast._util.wording import some
from stationcast.dataset.checks.sample import PRESSURE, SEA_LEVEL, TEMPERATURE, Sample, by_day, correlation
from stationcast.physics import LAPSE_RATE, SCALE_HEIGHT, standard_pressure

CURE = "Look for a swapped latitude and longitude, or a wrong sign, and correct them in --stations."
FAR_METRES, FAR_HPA = 1500, 50
FAR_DEGREES, IMPOSSIBLE_DEGREES = 12, 20  # °C
FEWEST_DAYS = 14  # for a correlation
UNRELATED, RELATED = 0.2, 0.7

TROPICS = 15  # degrees, within which the rains may set the seasons
FEWEST_MONTHS = 6
SMALLEST_SEASON = 2.5  # °C of amplitude
NORTHERN_WARMEST_HOUR = 24 * 203  # 22 July

LOWEST_METRES = 125  # below which the two pressures differ by too little to tell


def check_cells(sample: Sample) -> str | None:
    """Stations whose grid cell has another place's weather.

    It takes two of thermometer, barometer and elevation, since one may be broken. A station whose day-to-day
    changes follow the cell's is in the right place, however high above it.
    """
    observed, modelled = sample.observed, sample.modelled
    warmer = np.nanmedian(observed[TEMPERATURE] - modelled[TEMPERATURE], axis=1)
    by_pressure = SCALE_HEIGHT * np.log(np.nanmedian(modelled[PRESSURE] / observed[PRESSURE], axis=1))
    listed = sample.column("elevation") - sample.column("model_elevation")
    higher = np.where(np.isnan(listed), by_pressure, listed)
    # An inversion can undo the lapse rate, so the smaller difference counts.
    unexplained = np.fmin(np.abs(warmer), np.abs(warmer + LAPSE_RATE * higher))
    r = {
        name: correlation(_daily_changes(observed[name]), _daily_changes(modelled[name]), FEWEST_DAYS)
        for name in observed
    }
    r_pressure = np.fmax(r[PRESSURE], r[SEA_LEVEL])
    against = np.sum(
        [
            (unexplained > FAR_DEGREES) | (r[TEMPERATURE] < UNRELATED),
            (np.abs(by_pressure - listed) * 1000 / SCALE_HEIGHT > FAR_HPA) | (r_pressure < UNRELATED),
            np.abs(higher) > FAR_METRES,
        ],
        axis=0,
    )
    # Every thermometer does not break at once.
    everywhere = (unexplained[~np.isnan(unexplained)] > IMPOSSIBLE_DEGREES).all() & ~np.isnan(unexplained)
    wrong = ((against >= 2) | everywhere) & ~(np.fmax(r[TEMPERATURE], r_pressure) > RELATED)
    if not wrong.any():
        return None
    row = int(wrong.argmax())
    facts = [
        (abs(warmer[row]) > 5, f"{abs(warmer[row]):.0f} °C {'colder' if warmer[row] > 0 else 'warmer'}"),
        (abs(higher[row]) > 500, f"{abs(higher[row]):,.0f} m {'lower' if higher[row] > 0 else 'higher'}"),
        (np.fmin(r[TEMPERATURE], r_pressure)[row] < UNRELATED, "unrelated from day to day"),
    ]
    return (
        f"The NWP at the coordinates of {some(sample.stations['station'][wrong])} is another place's. Beside "
        f"the reports of {_position(sample, row)}, it is {', '.join(text for true, text in facts if true)}. "
        f"{CURE}"
    )


def _daily_changes(values: np.ndarray) -> np.ndarray:
    return np.diff(by_day(values).mean(axis=-1))


def check_seasons(sample: Sample) -> str | None:
    """Stations that are warmest in their hemisphere's winter."""
    daily, latitude = np.nanmean(by_day(sample.observed[TEMPERATURE]), axis=-1), sample.column("latitude")
    angle = 2 * np.pi * (sample.days - NORTHERN_WARMEST_HOUR) / HOURS_PER_YEAR
    months = to_times(sample.days).astype("M8[M]").astype(int) % 12
    covered = sum(~np.isnan(daily[:, months == month]).all(axis=1) for month in range(12))
    summer = np.cos(angle) * np.sign(latitude)[:, None]
    wrong = (covered >= FEWEST_MONTHS) & (np.abs(latitude) > TROPICS)
    wrong &= (correlation(daily, summer, 30) < -0.5) & (np.nanstd(daily, axis=1) > SMALLEST_SEASON / 2**0.5)
    # A thermometer that fails for a season can mimic this, but it jumps.
    wrong &= pd.DataFrame(daily.T).ffill().diff().abs().max().to_numpy() < IMPOSSIBLE_DEGREES
    if not wrong.any():
        return None
    return (
        f"The seasons at {some(sample.stations['station'][wrong])} are those of the other hemisphere: "
        f"{_position(sample, int(wrong.argmax()))} is warmest in winter. {CURE}"
    )


def check_pressure(sample: Sample, added: tuple[int, int] | None) -> str | None:
    """Stations well above the sea whose station pressure is the sea-level pressure."""
    pressure, elevation = sample.observed[PRESSURE], sample.column("elevation")
    reduced = sample.modelled[PRESSURE] * np.exp(sample.column("model_elevation") / SCALE_HEIGHT)[:, None]
    at_sea = sample.observed[SEA_LEVEL]
    for stand_in in (sample.modelled[SEA_LEVEL], reduced):
        at_sea = np.where(np.isnan(at_sea), stand_in, at_sea)
    normal, expected = standard_pressure(np.zeros(1)), standard_pressure(elevation)

    def is_reduced(hours: np.ndarray) -> np.ndarray:
        values = np.where(hours, pressure, np.nan)
        level, days = np.nanmedian(values, axis=1), np.isfinite(values).sum(axis=1) / 24
        # Without a sea-level pressure to compare with, allow for the climate and for a lasting high.
        weather = np.where(np.abs(sample.column("latitude")) < 30, 14 + 15 / days**0.5, 18 + 40 / days**0.5)
        alone = (level - expected > weather) & (abs(level - normal) < weather)
        apart = np.abs(np.nanmedian(values - at_sea, axis=1))
        found = np.where(np.isnan(apart), alone, apart < np.minimum((normal - expected) / 3, 25))
        found &= level - expected > (normal - expected) / 2
        return np.asarray(found & (elevation >= LOWEST_METRES) & (np.nanstd(values, axis=1) > 0.1))

    # A station that has moved uphill read high only before, and a failing barometer only lately.
    seen = np.cumsum(np.isfinite(pressure), axis=1)
    latest = (seen > seen[:, -1:] - 72) & is_reduced(np.ones(1, bool))[:, None]
    if added and not is_reduced(latest).any():
        latest = ((sample.hours >= added[0]) & (sample.hours <= added[1]))[None]
    wrong = is_reduced(latest)
    if not wrong.any():
        return None
    row = int(np.argmax(np.where(wrong, elevation, 0)))
    level = np.nanmedian(np.where(latest, pressure, np.nan)[row])
    return (
        f"The station pressure of {some(sample.stations['station'][wrong])} looks like sea-level pressure: "
        f"{sample.stations['station'].iloc[row]} reads {level:,.0f} hPa at {elevation[row]:,.0f} m, where "
        f"about {expected[row]:,.0f} is usual. Name the column with --column {SEA_LEVEL}=HEADER, or correct "
        "the elevation, in metres, in --stations."
    )


def _position(sample: Sample, row: int) -> str:
    station = sample.stations.iloc[row]
    return f"{station['station']} (latitude {station['latitude']:.2f}, longitude {station['longitude']:.2f})"
