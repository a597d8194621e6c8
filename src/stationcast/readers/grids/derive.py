"""From the quantities that a model writes to the fields of the guidance."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from stationcast import physics
from stationcast.readers.grids.quantities import GUIDANCE_FIELDS

Member = Mapping[str, np.ndarray]


def ensemble_mean(members: Sequence[Member], turn: np.ndarray | None) -> dict[str, np.ndarray]:
    """The mean of the valid members, each derived first: a mean wind vector understates the speed.

    `turn` is the angle from true north to the axis of the `v` component, if they differ.
    """
    derived = [_derive(member, as_vector=len(members) > 1) for member in members]
    names = {name for member in derived for name in member}
    mean = {name: _mean([member[name] for member in derived if name in member]) for name in names}
    if "u" in mean:
        direction = physics.wind_from_components(mean["u"], mean["v"])[1]
        mean["wind_direction"] = direction if turn is None else (direction + np.rad2deg(turn)) % 360
    return {name: mean[name] for name in GUIDANCE_FIELDS if name in mean}


def gives_a_field(quantities: Iterable[str]) -> bool:
    """Whether any field of the guidance can be made of these."""
    return bool(_derive(dict.fromkeys(quantities, np.empty(0)), as_vector=False))


def _derive(member: Member, as_vector: bool) -> dict[str, np.ndarray]:
    """`as_vector` turns a direction into components, which can be averaged."""
    found = {name: member[name] for name in GUIDANCE_FIELDS if name in member}
    if "other_sea_level_pressure" in member:
        found.setdefault("sea_level_pressure", member["other_sea_level_pressure"])
    if "u_100m" in member and "v_100m" in member:
        found.setdefault("wind_speed_100m", np.hypot(member["u_100m"], member["v_100m"]))
    if "u" in member and "v" in member:
        found.update(u=member["u"], v=member["v"])
        found.setdefault("wind_speed", np.hypot(member["u"], member["v"]))
    elif "wind_direction" in member:
        speed, direction = member.get("wind_speed", 1), member["wind_direction"]
        if as_vector:
            found["u"], found["v"] = physics.wind_components(speed, direction)
        else:
            found["wind_direction"] = np.where(speed > 0, direction % 360, np.nan)
    if "relative_humidity" not in member and (humidity := _humidity(member)) is not None:
        found["relative_humidity"] = np.clip(humidity, 0, 100)
    return found


def _humidity(member: Member) -> np.ndarray | None:
    if "air_temperature" not in member:
        return None
    if "dew_point" in member:
        return physics.humidity_from_dew_point(member["air_temperature"], member["dew_point"])
    specific = member.get("specific_humidity")
    if specific is None and "mixing_ratio" in member:
        specific = physics.specific_humidity_from_mixing_ratio(member["mixing_ratio"])
    if specific is None or "station_pressure" not in member:
        return None
    return physics.humidity_from_specific_humidity(
        member["air_temperature"], specific, member["station_pressure"]
    )


def _mean(members: list[np.ndarray]) -> np.ndarray:
    if len(members) == 1:
        return members[0]
    count = np.isfinite(members).sum(axis=0)
    return np.nansum(members, axis=0, dtype=float) / np.where(count > 0, count, np.nan)
