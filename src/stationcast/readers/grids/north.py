"""The angle from true north to a grid's y axis, by which grid-relative winds are turned."""

import numpy as np

from stationcast._util.geography import unit_vectors
from stationcast.readers.grids.cells import Turn


def conic_turn(longitude: np.ndarray, meridian: float, first: float, second: float) -> Turn:
    """For a Lambert conformal grid with these standard parallels; both at ±90° give polar stereographic."""
    one, two = np.deg2rad([first, second])
    if np.isclose(one, two):
        cone = np.sin(one)
    else:
        stretch = np.tan(np.pi / 4 + two / 2) / np.tan(np.pi / 4 + one / 2)
        cone = np.log(np.cos(one) / np.cos(two)) / np.log(stretch)
    return lambda index: cone * np.deg2rad((longitude.flat[index] - meridian + 180) % 360 - 180)


def rotated_turn(latitude: np.ndarray, longitude: np.ndarray, pole: tuple[float, float]) -> Turn:
    """For a rotated grid, whose y axis points at its north `pole` (latitude, longitude)."""
    return lambda index: _bearing(latitude.flat[index], longitude.flat[index], unit_vectors(*pole))


def measured_turn(latitude: np.ndarray, longitude: np.ndarray, x_axis: int, ascending: bool) -> Turn:
    """For any conformal grid, from the positions of each cell's neighbours along the x axis."""

    def turn(index: np.ndarray) -> np.ndarray:
        place = np.unravel_index(index, latitude.shape)
        ends = []
        for step in (1, -1) if ascending else (-1, 1):
            beside = list(place)
            beside[x_axis] = np.clip(place[x_axis] + step, 0, latitude.shape[x_axis] - 1)
            ends.append(unit_vectors(latitude[tuple(beside)], longitude[tuple(beside)]))
        angle = _bearing(latitude[place], longitude[place], ends[0] - ends[1]) - np.pi / 2
        return np.where((ends[0] != ends[1]).any(axis=-1), angle, np.nan)

    return turn


def _bearing(latitude: np.ndarray, longitude: np.ndarray, towards: np.ndarray) -> np.ndarray:
    east, north = unit_vectors(0 * latitude, longitude + 90), unit_vectors(latitude + 90, longitude)
    return np.arctan2((towards * east).sum(axis=-1), (towards * north).sum(axis=-1))
