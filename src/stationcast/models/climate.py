"""Each station's usual weather: harmonics of the day times harmonics of the year."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from stationcast.dataset.clock import HOURS_PER_YEAR, harmonics
from stationcast.dataset.replay import Replay
from stationcast.dataset.sites import ATTRIBUTES, Sites
from stationcast.errors import StationcastError
from stationcast.geography import nearest_points, unit_vectors
from stationcast.models import masked
from stationcast.models.storage import load_arrays, load_json, save_arrays, save_json

DAILY_HARMONICS = 3
DAILY_TERMS = 1 + 2 * DAILY_HARMONICS
# A cycle fitted to part of a year extrapolates wildly, so each annual harmonic needs this many days.
DAYS_FOR_ANNUAL_HARMONIC = (330, 550)
# Each station is drawn towards the network's cycles with the weight of this many hours.
DAILY_PRIOR_HOURS, ANNUAL_PRIOR_HOURS = 12.0, 100.0
LAPSE_RATE = 0.0065  # K per metre
SCALE_HEIGHT = 8200.0  # metres


def height_effect(
    variables: tuple[str, ...], metres_up: np.ndarray, pressure: np.ndarray | float
) -> np.ndarray:
    """How each variable changes in a standard atmosphere, `[N, V]`, on climbing from a level at `pressure`."""
    effects = {
        "air_temperature": -LAPSE_RATE * metres_up,
        "station_pressure": pressure * np.expm1(-metres_up / SCALE_HEIGHT),
    }
    return np.stack([effects.get(name, np.zeros_like(metres_up)) for name in variables], axis=-1)


def standard_pressure(elevation: np.ndarray) -> np.ndarray:
    return 1013.25 * np.exp(-np.nan_to_num(elevation) / SCALE_HEIGHT)


def in_blocks(hours: np.ndarray, stations: int) -> Iterator[np.ndarray]:
    """Whole days of `hours` at a time, few enough to keep a pass over the archive small."""
    size = 24 * max(1, 20_000 // stations)
    return (hours[first : first + size] for first in range(0, len(hours), size))


@dataclass(frozen=True, eq=False)
class Climate:
    variables: tuple[str, ...]
    sites: Sites
    coefficients: np.ndarray  # [N, V, terms]; NaN where the station never measured the variable
    mean: np.ndarray  # [V], pooled over the stations
    deviation: np.ndarray

    @classmethod
    def fit(cls, replay: Replay, hours: np.ndarray) -> Self:
        annual = sum(len(hours) >= 24 * days for days in DAYS_FOR_ANNUAL_HARMONIC)
        terms, shape = DAILY_TERMS * (1 + 2 * annual), (len(replay.sites), len(replay.task.variables))
        gram, moment = np.zeros((*shape, terms, terms)), np.zeros((*shape, terms))
        squares = np.zeros(shape)
        for block in in_blocks(hours, max(len(replay.sites), 200)):
            values = replay.verifying.accepted(block).astype(float)
            design = _design(block, terms).astype(float)
            gram += np.tensordot(~np.isnan(values) * 1.0, design[:, :, None] * design[:, None, :], (0, 0))
            moment += np.tensordot(masked.fill(values), design, (0, 0))
            squares += (masked.fill(values) ** 2).sum(axis=0)
        count = gram[..., 0, 0]
        for name, total in zip(replay.task.variables, count.sum(axis=0), strict=True):
            if not total:
                raise StationcastError(f"{name} was not measured in the training period. Use a later split.")
        mean = moment[..., 0].sum(axis=0) / count.sum(axis=0)
        deviation = np.sqrt(np.maximum(squares.sum(axis=0) / count.sum(axis=0) - mean**2, 1e-6))
        coefficients = np.where(count[..., None] > 0, _solve(gram, moment), np.nan)
        arrays = (array.astype(np.float32) for array in (coefficients, mean, deviation))
        return cls(replay.task.variables, replay.sites, *arrays)

    def knows(self, sites: Sites) -> np.ndarray:
        """`[N, V]`: whether the training period holds this station's own measurements."""
        position = sites.positions_in(self.sites)
        return (position >= 0)[:, None] & ~np.isnan(self.coefficients[position, :, 0])

    def at(self, hours: np.ndarray, replay: Replay) -> np.ndarray:
        """`[*hours.shape, N, V]` for the replay's stations."""
        coefficients = replay.remember(self, lambda: self._coefficients_for(replay.sites))
        return np.tensordot(_design(hours, coefficients.shape[-1]), coefficients, (-1, -1))

    def _coefficients_for(self, sites: Sites) -> np.ndarray:
        """A station with no record of its own borrows the nearest one's, corrected for height."""
        coefficients = self.coefficients[sites.positions_in(self.sites)]
        for variable, known in enumerate(self.knows(sites).T):
            coefficients[~known, variable] = masked.mean(self.coefficients[:, variable], axis=0)
            lenders = np.flatnonzero(self.sites.located & ~np.isnan(self.coefficients[:, variable, 0]))
            borrowers = np.flatnonzero(~known & sites.located)
            if len(lenders) and len(borrowers):
                nearest, _ = nearest_points(
                    unit_vectors(self.sites.latitude[lenders], self.sites.longitude[lenders]),
                    unit_vectors(sites.latitude[borrowers], sites.longitude[borrowers]),
                    1,
                )
                lender = lenders[nearest[:, 0]]
                borrowed = self.coefficients[lender, variable]
                climb = np.nan_to_num(sites.elevation[borrowers] - self.sites.elevation[lender])
                borrowed[:, 0] += height_effect(self.variables, climb, borrowed[:, 0])[:, variable]
                coefficients[borrowers, variable] = borrowed
        return coefficients

    def save(self, folder: Path) -> None:
        arrays = {"coefficients": self.coefficients, "mean": self.mean, "deviation": self.deviation}
        save_arrays(
            folder / "climate.safetensors", arrays | {name: getattr(self.sites, name) for name in ATTRIBUTES}
        )
        save_json(folder / "climate.json", {"variables": self.variables, "stations": self.sites.ids})

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays, names = load_arrays(folder / "climate.safetensors"), load_json(folder / "climate.json")
        sites = Sites.of(
            pd.DataFrame({"station": names["stations"]} | {key: arrays.pop(key) for key in ATTRIBUTES})
        )
        return cls(tuple(names["variables"]), sites, **arrays)


def _design(hours: np.ndarray, terms: int) -> np.ndarray:
    one = np.ones((*hours.shape, 1), dtype=np.float32)
    day = np.concatenate([one, harmonics(hours, 24, DAILY_HARMONICS)], axis=-1)
    year = np.concatenate([one, harmonics(hours, HOURS_PER_YEAR, terms // DAILY_TERMS // 2)], axis=-1)
    return (year[..., :, None] * day[..., None, :]).reshape(*hours.shape, terms)


def _solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """Ridge towards the network's common cycles; each station's constant is its own."""
    terms = gram.shape[-1]
    penalty = np.where(np.arange(terms) < DAILY_TERMS, DAILY_PRIOR_HOURS, ANNUAL_PRIOR_HOURS)
    penalty[0] = 1e-9
    share = gram[..., 0] / np.maximum(gram[..., :1, 0], 1)
    centred_gram = gram - share[..., :, None] * gram[..., :1, :]
    centred_moment = moment - share * moment[..., :1]
    common = np.linalg.solve(centred_gram.sum(axis=0) + np.eye(terms), centred_moment.sum(axis=0)[..., None])
    return np.linalg.solve(gram + np.diag(penalty), moment[..., None] + penalty[:, None] * common)[..., 0]
