"""Names, units and physical limits of the weather variables, and conversions between them."""

import re

import numpy as np
from numpy.typing import ArrayLike

TARGETS = ("air_temperature", "station_pressure", "relative_humidity", "wind_speed")
OBSERVED = (*TARGETS, "dew_point", "sea_level_pressure", "wind_direction")

UNITS = {
    "air_temperature": "°C",
    "station_pressure": "hPa",
    "relative_humidity": "%",
    "wind_speed": "m/s",
    "dew_point": "°C",
    "sea_level_pressure": "hPa",
    "wind_direction": "degree",
}

# A little beyond the world records; station pressure allows for the highest summits.
LIMITS = {
    "air_temperature": (-90.0, 60.0),
    "station_pressure": (300.0, 1100.0),
    "relative_humidity": (0.0, 100.0),
    "wind_speed": (0.0, 100.0),
    "dew_point": (-100.0, 40.0),
    "sea_level_pressure": (860.0, 1090.0),
    "wind_direction": (0.0, 360.0),
}

MAGNUS_A = 17.625
MAGNUS_B = 243.04


def quantile_name(variable: str, level: float) -> str:
    """As wind_speed_q10, wind_speed_q05 or wind_speed_q97_5."""
    return f"{variable}_q{round(100 * level, 4):02g}".replace(".", "_")


def parse_quantile_name(name: str) -> tuple[str, float] | None:
    """The variable and the level, if `name` is a quantile's."""
    found = re.fullmatch(rf"({'|'.join(TARGETS)})_q(\d\d?(?:[._]\d+)?)", name)
    return (found[1], round(float(found[2].replace("_", ".")) / 100, 6)) if found else None


def humidity_from_dew_point(temperature: ArrayLike, dew_point: ArrayLike) -> np.ndarray:
    """Relative humidity in % by the Magnus formula, from °C."""
    air, dew = np.asarray(temperature), np.asarray(dew_point)
    return 100 * np.exp(MAGNUS_A * dew / (MAGNUS_B + dew) - MAGNUS_A * air / (MAGNUS_B + air))


def wind_components(speed: ArrayLike, direction: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Eastward and northward wind from the speed and the direction it blows from."""
    angle = np.deg2rad(direction)
    return -np.asarray(speed) * np.sin(angle), -np.asarray(speed) * np.cos(angle)


def wind_from_components(eastward: ArrayLike, northward: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Speed, and the direction it blows from. A calm has no direction."""
    speed = np.hypot(eastward, northward)
    direction = np.rad2deg(np.arctan2(-np.asarray(eastward), -np.asarray(northward))) % 360
    return speed, np.where(speed > 0, direction, np.nan)
