"""Distances on the sphere."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

EARTH_RADIUS_KM = 6371.0


def unit_vectors(latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
    """Points on the unit sphere, `[..., 3]`, from degrees in either longitude convention."""
    north = np.deg2rad(np.asarray(latitude, dtype=float))
    east = np.deg2rad(np.asarray(longitude, dtype=float))
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)


def chord_to_km(chord: ArrayLike) -> np.ndarray:
    """Great-circle distance for a straight-line distance between unit vectors."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.asarray(chord) / 2, 1))


def nearest_points(points: np.ndarray, sites: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the `count` points nearest to each site, nearest first, and their distances in km.

    Points and sites are unit vectors. With fewer points than `count`, all are returned.
    """
    ranks = list(range(1, min(count, len(points)) + 1))
    chord, index = KDTree(points, balanced_tree=False).query(sites, k=ranks)
    return index, chord_to_km(chord)


def nearest_stations(latitude: ArrayLike, longitude: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each station's `count` nearest other stations and their distances in km, both `[N, count]`.

    Places that cannot be filled, for want of stations or coordinates, hold the station itself at an
    infinite distance.
    """
    vectors = unit_vectors(latitude, longitude)
    index = np.repeat(np.arange(len(vectors))[:, None], count, axis=1)
    distance = np.full(index.shape, np.inf)
    located = np.flatnonzero(np.isfinite(vectors).all(axis=1))
    if len(located) > 1:
        found, km = nearest_points(vectors[located], vectors[located], count + 1)
        # Stations can share a position, so a station need not come first in its own list.
        others = np.argsort(found == np.arange(len(located))[:, None], axis=1, kind="stable")[:, :-1]
        index[located, : others.shape[1]] = located[np.take_along_axis(found, others, axis=1)]
        distance[located, : others.shape[1]] = np.take_along_axis(km, others, axis=1)
    return index, distance
