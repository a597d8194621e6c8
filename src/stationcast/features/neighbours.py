"""Weighted means of the values at the stations around each station."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from stationcast._util import masked
from stationcast._util.geography import nearest_stations
from stationcast.dataset.stations import Sites
from stationcast.replay.replay import Replay
from stationcast.variables import VARIABLES

NEAR, REGION = 5, 40
LENDERS = 8  # the nearest stations that `borrow` draws on
# The e-folding distance of an anomaly, for a variable that follows the weather systems and for any other.
LARGE_SCALE_KM, LOCAL_KM = 2000.0, 400.0


@dataclass(frozen=True, eq=False)
class NeighbourWeights:
    """Weights `[N, N]` over the few nearest stations, the region, and the region's four sides."""

    near: sparse.csr_array
    region: sparse.csr_array
    sides: tuple[sparse.csr_array, ...]  # north, east, south, west

    @classmethod
    def of(cls, replay: Replay) -> "NeighbourWeights":
        return replay.remember("neighbour weights", lambda: cls.build(replay.sites))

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


def average(weights: sparse.csr_array, values: np.ndarray, freshness: np.ndarray | None = None) -> np.ndarray:
    """The weighted mean of the neighbours' `[..., N, C]` values that are present; NaN if none is.

    Values that have been faded by `freshness` lose as much of their weight, so that one silent neighbour
    does not dilute the rest. Only when most have faded does the mean fade too.
    """
    stations_first = np.moveaxis(values, -2, 0)
    flat = stations_first.reshape(len(stations_first), -1)
    present = ~np.isnan(flat)
    weight = weights @ present.astype(np.float32)
    if freshness is not None:
        faded = np.moveaxis(np.broadcast_to(1 - freshness, values.shape), -2, 0).reshape(flat.shape)
        lost = masked.ratio(weights @ (faded * present), weight)
        weight *= 1 - lost + lost**4
    mean = (weights @ np.where(present, flat, 0)) / np.where(weight > 0, weight, np.nan)
    return np.moveaxis(mean.reshape(stations_first.shape), 0, -2)


def is_large_scale(variables: Sequence[str]) -> np.ndarray:
    """`[V]`: whether each variable changes smoothly in time and space, as pressure does."""
    smooth = [name for name, variable in VARIABLES.items() if variable.jumps and variable.jumps.smooth]
    return np.array([name in smooth for name in variables])


def borrow(anomalies: np.ndarray, usable: np.ndarray, replay: Replay) -> tuple[np.ndarray, np.ndarray]:
    """The nearest stations' mean of `anomalies` `[..., N, V]`, and how far it can stand in for one's own.

    `usable`, from 0 to 1, says how good each station's value is. The mean weighs by usable ÷ distance, and
    is 0 if nothing is usable. The trust is the largest usable × exp(−distance ÷ e-folding distance).
    """
    sites = replay.sites
    index, km = replay.remember("lenders", lambda: nearest_stations(sites.latitude, sites.longitude, LENDERS))
    reach = np.where(is_large_scale(replay.task.variables), LARGE_SCALE_KM, LOCAL_KM)
    total, weight, trust = np.zeros((3, *anomalies.shape), np.float32)
    usable, anomalies = np.where(np.isnan(anomalies), 0, usable), masked.fill(anomalies)
    for lender, distance in zip(index.T, km.T[..., None], strict=True):
        if np.isfinite(distance).any():
            share = usable.take(lender, axis=-2) * np.exp(-distance / reach).astype(np.float32)
            np.maximum(trust, share, out=trust)
            share /= distance + 10
            total += share * anomalies.take(lender, axis=-2)
            weight += share
    return masked.fill(masked.ratio(total, weight)), trust
