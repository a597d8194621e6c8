"""Which cells of a grid are nearest to each station, and which way the grid's axes point there."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from stationcast._util.geography import chord_to_km, nearest_points, unit_vectors

# A grid of one point does not say how large its cell is. This is a little more than ERA5's 0.25°.
SINGLE_CELL_KM = 30.0
# Fewer points than this, in no rows or columns, are chosen sites: their spacing is no cell size.
FEWEST_MESH_POINTS = 1000

# From the flat indices of cells to the angle from true north to the grid's y axis, in radians clockwise.
Turn = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Grid:
    """Cell centres in degrees, in the order of the values: 2-D if there are rows and columns, else 1-D."""

    latitude: np.ndarray
    longitude: np.ndarray
    turn: Turn | None = None  # None where the axes point east and north


@dataclass(frozen=True, eq=False)
class Cells:
    """One grid's nearest cells. The 2-D arrays have a row for each station inside the grid, nearest first."""

    stations: np.ndarray  # positions in the station list of those inside
    index: np.ndarray  # into the flattened grid
    latitude: np.ndarray
    longitude: np.ndarray
    distance: np.ndarray  # km
    turn: np.ndarray
    size: float  # km, typical of these cells
    nearest: np.ndarray  # km from every station, inside or not, to its nearest cell
    identity: str  # equal for the same cells, however the files describe their grid


class CellFinder:
    """Searches each grid once."""

    def __init__(self, latitude: np.ndarray, longitude: np.ndarray, count: int) -> None:
        self._sites = unit_vectors(latitude, longitude)
        self.located = np.isfinite(self._sites).all(axis=1)
        self._count = count
        self._known: dict[Hashable, Cells] = {}

    def find(self, key: Hashable, describe: Callable[[], Grid]) -> Cells:
        """The cells of the grid known as `key`. `describe` is called only for a new one."""
        if key not in self._known:
            self._known[key] = self._search(describe())
        return self._known[key]

    def _search(self, grid: Grid) -> Cells:
        vectors = unit_vectors(grid.latitude, grid.longitude)
        points = vectors.reshape(-1, 3)
        placed = np.flatnonzero(np.isfinite(points).all(axis=1))
        if not len(placed):
            raise ValueError("its latitudes and longitudes are all missing")
        searched = points if len(placed) == len(points) else points[placed]
        found, distance = nearest_points(searched, self._sites[self.located], self._count)
        index = placed[found]
        if vectors.ndim == 3:
            size = _size_in_rows_and_columns(vectors, index[:, 0])
        elif len(placed) >= FEWEST_MESH_POINTS:
            size = nearest_points(searched, points[index[:, 0]], 5)[1][:, -1]
        else:
            size = np.full(len(index), SINGLE_CELL_KM)

        nearest = np.full(len(self._sites), np.nan)
        nearest[self.located] = distance[:, 0]
        inside = distance[:, 0] <= size
        index, stations = index[inside], np.flatnonzero(self.located)[inside]
        latitude = np.asarray(grid.latitude.flat[index], dtype=float)
        longitude = (np.asarray(grid.longitude.flat[index], dtype=float) + 180) % 360 - 180
        # To the precision of GRIB 1.
        places = np.rint(np.stack([latitude, longitude]) * 1000).astype(np.int64)
        return Cells(
            stations=stations,
            index=index,
            latitude=latitude,
            longitude=longitude,
            distance=distance[inside],
            turn=grid.turn(index) if grid.turn else np.zeros(index.shape),
            size=float(np.median(size)),
            nearest=nearest,
            identity=hashlib.sha256(stations.tobytes() + places.tobytes()).hexdigest(),
        )


def _size_in_rows_and_columns(vectors: np.ndarray, index: np.ndarray) -> np.ndarray:
    """The longer side of each cell, in km."""
    place = np.unravel_index(index, vectors.shape[:2])
    longest = np.full(len(index), np.nan)
    for axis in (0, 1):
        # The nearer neighbour counts, because an area cut from a global grid may jump from 10° to 350°.
        side = np.full(len(index), np.nan)
        for step in (-1, 1):
            beside = list(place)
            beside[axis] = np.clip(place[axis] + step, 0, vectors.shape[axis] - 1)
            chord = np.linalg.norm(vectors[tuple(beside)] - vectors[place], axis=-1)
            side = np.fmin(side, np.where(chord > 0, chord, np.nan))
        longest = np.fmax(longest, side)
    return np.where(np.isnan(longest), SINGLE_CELL_KM, chord_to_km(longest))
