"""What the stations around each station say, as sparse weighted means."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from stationcast._util.geography import nearest_stations
from stationcast.dataset.stations import Sites
from stationcast.replay.replay import Replay

NEAR, REGION = 5, 40


@dataclass(frozen=True, eq=False)
class NeighbourWeights:
    """Weights `[N, N]` over the few nearest stations, the region, and the region's four sides."""

    near: sparse.csr_array
    region: sparse.csr_array
    sides: tuple[sparse.csr_array, ...]  # north, east, south, west

    @classmethod
    def of(cls, replay: Replay) -> "NeighbourWeights":
        return replay.remember("surroundings", lambda: cls.build(replay.sites))

    @classmethod
    def build(cls, sites: Sites) -> Self:
        index, km = nearest_stations(sites.latitude, sites.longitude, REGION)
        found = np.isfinite(km)
        rank = np.arange(REGION)
        north = sites.latitude[index] - sites.latitude[:, None]
        east = (sites.longitude[index] - sites.longitude[:, None] + 180) % 360 - 180
        bearing = np.nan_to_num(np.arctan2(east * np.cos(np.deg2rad(sites.latitude))[:, None], north))

        def matrix(weights: np.ndarray) -> sparse.csr_array:
            rows, columns = np.nonzero(found * weights > 0)
            values = np.broadcast_to(weights, index.shape)[rows, columns].astype(np.float32)
            return sparse.csr_array((values, (rows, index[rows, columns])), shape=(len(sites), len(sites)))

        sides = (matrix(np.maximum(np.cos(bearing - side * np.pi / 2), 0) ** 2) for side in range(4))
        return cls(matrix((rank < NEAR) / (rank + 2.0)), matrix(np.ones(REGION)), tuple(sides))


def average(weights: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The weighted mean of the neighbours' `[..., N, C]` values that are present; NaN if none is."""
    stations_first = np.moveaxis(values, -2, 0)
    flat = stations_first.reshape(len(stations_first), -1)
    present = ~np.isnan(flat)
    weight = weights @ present.astype(np.float32)
    mean = (weights @ np.where(present, flat, 0)) / np.where(weight > 0, weight, np.nan)
    return np.moveaxis(mean.reshape(stations_first.shape), 0, -2)
