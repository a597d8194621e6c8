"""From the quantities that a model writes to our variables."""

from collections.abc import Mapping, Sequence

import numpy as np

from stationcast.physics import MAGNUS_A, MAGNUS_B, humidity_from_dew_point, wind_from_components
from stationcast.variables import OBSERVED

VARIABLES = (*OBSERVED, "wind_speed_100m", "wind_gust", "cloud_cover")

_WATER_TO_AIR = 0.622  # ratio of molar masses
_SATURATION_AT_ZERO = 6.1094  # hPa; belongs with the Magnus coefficients

Quantities = Mapping[str, np.ndarray]


def our_variables(members: Sequence[Quantities], turn: np.ndarray | None) -> dict[str, np.ndarray]:
    """The mean of the valid members, each converted first: a mean wind vector understates the speed.

    `turn` is the angle from true north to the axis of the `v` component, if they differ.
    """
    converted = [_convert(member) for member in members]
    names = {name for member in converted for name in member}
    mean = {name: _mean([member[name] for member in converted if name in member]) for name in names}
    if "u" in mean:
        direction = wind_from_components(mean["u"], mean["v"])[1]
        mean["wind_direction"] = direction if turn is None else (direction + np.rad2deg(turn)) % 360
    return {name: mean[name] for name in VARIABLES if name in mean}


def _convert(member: Quantities) -> dict[str, np.ndarray]:
    found = {name: member[name] for name in VARIABLES if name in member}
    if "other_sea_level_pressure" in member:
        found.setdefault("sea_level_pressure", member["other_sea_level_pressure"])
    if "u_100m" in member and "v_100m" in member:
        found.setdefault("wind_speed_100m", np.hypot(member["u_100m"], member["v_100m"]))
    if "u" in member and "v" in member:
        found.update(u=member["u"], v=member["v"])
        found.setdefault("wind_speed", np.hypot(member["u"], member["v"]))
    elif "wind_direction" in member:
        angle, speed = np.deg2rad(member["wind_direction"]), member.get("wind_speed", 1)
        found.update(u=-speed * np.sin(angle), v=-speed * np.cos(angle))
    if "relative_humidity" not in member and (humidity := _humidity(member)) is not None:
        found["relative_humidity"] = np.clip(humidity, 0, 100)
    return found


def _humidity(member: Quantities) -> np.ndarray | None:
    if "air_temperature" not in member:
        return None
    temperature = member["air_temperature"]
    if "dew_point" in member:
        return humidity_from_dew_point(temperature, member["dew_point"])
    ratio = member.get("mixing_ratio")
    if "specific_humidity" in member:
        ratio = member["specific_humidity"] / (1 - member["specific_humidity"])
    if ratio is None or "station_pressure" not in member:
        return None
    vapour = member["station_pressure"] * ratio / (_WATER_TO_AIR + ratio)
    return 100 * vapour / (_SATURATION_AT_ZERO * np.exp(MAGNUS_A * temperature / (MAGNUS_B + temperature)))


def _mean(members: list[np.ndarray]) -> np.ndarray:
    if len(members) == 1:
        return members[0]
    count = np.isfinite(members).sum(axis=0)
    return np.nansum(members, axis=0, dtype=float) / np.where(count > 0, count, np.nan)
