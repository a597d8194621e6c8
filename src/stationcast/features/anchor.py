"""The anchor: a sound first guess, from which the learning models predict only the departure.

With NWP it is the nearest cell plus a decaying mean of its recent errors, per station and hour of day.
Without, it is the harmonic climatology plus the share of that mean which lasted in training. Either way the
*reference* is the guess before any correction.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from stationcast._util import masked, memmap
from stationcast._util.geography import nearest_stations
from stationcast._util.storage import load_arrays, save_arrays
from stationcast.dataset.stations import Sites
from stationcast.features.climatology import HarmonicClimatology
from stationcast.physics import standard_pressure
from stationcast.replay.observations import take_rows
from stationcast.replay.replay import ALWAYS, Batch, Replay
from stationcast.replay.training import Training, thin
from stationcast.variables import height_effects

DECAY = 0.9  # a day's weight against the next one's
MEMORY_DAYS = 30
HOUR_PRIOR = 0.5  # in days: how far an hour's bias is drawn to that of the whole day
LEVEL_PRIOR = 0.1  # in hours: how far the day's bias is drawn to the training mean
RECORD_PRIOR = 12  # in hours: added to that for a station with a record, and gone at four times as many
RECENT_HOURS = 48
FILES = ("anchor.safetensors", "climate.safetensors", "climate.json")

_loaded: WeakValueDictionary[bytes, "Anchor"] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Anchor:
    climate: HarmonicClimatology
    guided: np.ndarray  # [V]: whether the reference is the NWP
    usual_error: np.ndarray  # [24, N, V] in training, by hour of day; NaN for a station without any
    scale: np.ndarray  # [V]: the deviation of the departures
    lasting: np.ndarray  # [V]: the share of a recent anomaly that is added to the climatology

    @classmethod
    def fit(cls, training: Training) -> "Anchor":
        replay = training.replay
        return replay.remember(
            ("anchor", training.start, training.validation_from), lambda: cls._fit(training)
        )

    @classmethod
    def _fit(cls, training: Training) -> "Anchor":
        replay, task = training.replay, training.replay.task
        climate = HarmonicClimatology.fit(replay, training.hours)
        guided = np.array(task.guided or [False] * len(task.variables))
        total = np.zeros((24, len(replay.sites), len(task.variables)))
        anchor, count = (
            cls(climate, guided, total, climate.deviation, np.zeros_like(climate.mean)),
            np.zeros_like(total),
        )
        for hours in _in_blocks(training.hours, len(replay.sites)):
            errors = replay.verifying.accepted(hours) - anchor.past_reference(hours, replay)
            for first in range(min(24, len(hours))):
                total[hours[first] % 24] += masked.fill(errors[first::24]).sum(axis=0)
                count[hours[first] % 24] += (~np.isnan(errors[first::24])).sum(axis=0)
        level = masked.ratio(total.sum(axis=0), count.sum(axis=0))
        anchor = replace(anchor, usual_error=((total + 3 * level) / (count + 3)).astype(np.float32))
        issues = thin(training.issues, max(40, 16_000 // len(replay.sites)))
        if not len(issues):
            return anchor
        views = (anchor.at(batch) for batch in replay.batches(issues))
        pairs = [(replay.truth(view.batch.issue) - view.reference, view.bias) for view in views]
        errors, bias = (np.concatenate(part).reshape(-1, len(guided)) for part in zip(*pairs, strict=True))
        slope = masked.ratio(masked.mean(errors * bias, 0), masked.mean(bias**2 + 0 * errors, 0))
        lasting = np.where(guided, 1, np.clip(masked.fill(slope), 0, 1)).astype(np.float32)
        return replace(anchor, scale=masked.deviation(errors - lasting * bias, 0), lasting=lasting)

    def at(self, batch: Batch) -> "Anchored":
        return batch.remember(self, lambda: Anchored(self, batch.detached()))

    @cached_property
    def unknown_bias(self) -> np.ndarray:
        """`[V]`: how wrong the anchor's level tends to be at a site that was never measured."""
        sites, level = self.climate.sites, self.usual_error.mean(axis=0)
        remainder = level - self.height_effect(sites)
        from_nwp = np.abs(remainder - masked.fill(masked.mean(remainder, axis=0)))
        own = self.climate.coefficients[:, :, -1, 0]
        other = nearest_stations(sites.latitude, sites.longitude, 1)[0][:, 0]
        climb = np.nan_to_num(sites.elevation - sites.elevation[other])
        lent = own[other] + height_effects(
            self.climate.variables, climb, standard_pressure(sites.elevation[other])
        )
        sizes = masked.mean(np.where(self.guided, from_nwp, np.abs(own - lent)), axis=0)
        return np.fmax(sizes, self.scale / 2).astype(np.float32)

    def past_reference(self, hours: np.ndarray, replay: Replay) -> np.ndarray:
        """The reference for past hours, each as it stood in its own hour."""
        usual = self.climate.at(hours, replay)
        if replay.guidance is None:
            return usual
        nwp = replay.guidance.at(hours, hours, cells=1)[..., 0, : len(self.guided)]
        return np.where(self.guided, nwp, usual)

    def height_effect(self, sites: Sites) -> np.ndarray:
        """The part of the NWP's error, `[N, V]`, that comes of its terrain being at the wrong height."""
        pressure = standard_pressure(sites.model_elevation)
        effect = height_effects(self.climate.variables, sites.height_above_cell, pressure) * self.guided
        return effect.astype(np.float32)

    def prior(self, replay: Replay) -> np.ndarray:
        """The error to expect of the reference with nothing recent to go on, `[24, N, V]` by hour of day."""
        return replay.per_station((self, "prior"), self._prior, axis=1)

    def _prior(self, replay: Replay) -> np.ndarray:
        known, sites = self.climate.sites, replay.sites
        height, known_height = self.height_effect(sites), self.height_effect(known)
        # A station without a record gets what height explains, and the network's typical remainder.
        level = self.usual_error.mean(axis=0)
        typical = np.ma.median(np.ma.masked_invalid(level - known_height), axis=0).filled(0)
        cycle = masked.fill(masked.mean(self.usual_error - level, axis=1, keepdims=True))
        position = sites.positions_in(known)
        own = np.where((position >= 0)[:, None], self.usual_error[:, position], np.nan)
        return masked.fill(own, (height + typical + cycle) * self.guided).astype(np.float32)

    def memory(self, hours: np.ndarray, replay: Replay) -> np.ndarray:
        """`[*hours.shape, 2 or 3, N, V]`: decaying sums over the same hour of the days before each hour.

        They are the weight, the error and, with NWP, the reference. Each value counts as it stood a day after
        it was measured, which every forecast that uses these sums is late enough to know.
        """
        fitted, whole = None if self.guided.all() else self.climate, replay.whole or replay
        sums = whole.remember(("error memory", fitted), lambda: self._memory(whole))
        return take_rows(sums, hours - replay.start, replay.observed.sampled)

    def _memory(self, replay: Replay) -> np.ndarray:
        shape = (2 + replay.task.has_nwp, len(replay.sites), len(self.guided))
        days = -(-(replay.end - replay.start) // 24)
        memory = memmap.empty((days, 24, *shape), np.float32)
        window, sums = np.zeros((MEMORY_DAYS - 1, 24, *shape), np.float32), np.zeros((24, *shape))
        for day in range(days):
            np.multiply(sums, sums[:, :1] > 1e-6, out=memory[day], casting="same_kind")
            hours = replay.start + 24 * day + np.arange(24)
            reference = self.past_reference(hours, replay)
            terms = _terms(replay.observed.after(hours, 24) - reference, reference, replay)
            sums += terms
            sums *= DECAY
            sums -= np.multiply(window[day % len(window)], DECAY**MEMORY_DAYS, dtype=float)
            window[day % len(window)] = terms
        return memory.reshape(-1, *shape)

    def save(self, folder: Path) -> None:
        self.climate.save(folder)
        arrays = {name: getattr(self, name) for name in ("guided", "usual_error", "scale", "lasting")}
        save_arrays(folder / "anchor.safetensors", arrays)

    @classmethod
    def load(cls, folder: Path) -> "Anchor":
        # The members of a blend each store their anchor. Loaded as one object, they share its work.
        content = hashlib.sha256(b"".join((folder / name).read_bytes() for name in FILES)).digest()
        anchor = cls(HarmonicClimatology.load(folder), **load_arrays(folder / "anchor.safetensors"))
        return _loaded.setdefault(content, anchor)


def _in_blocks(hours: np.ndarray, stations: int) -> Iterator[np.ndarray]:
    """Whole days of `hours` at a time, few enough to keep a pass over the archive small."""
    size = 24 * max(1, 20_000 // stations)
    return (hours[first : first + size] for first in range(0, len(hours), size))


def _terms(errors: np.ndarray, reference: np.ndarray, replay: Replay) -> np.ndarray:
    present = ~np.isnan(errors)
    summed = [errors, reference] if replay.task.has_nwp else [errors]
    return np.stack([present, *(np.where(present, each, 0) for each in summed)], axis=-3, dtype=errors.dtype)


class Anchored:
    """The anchor for one batch. Past arrays are `[B, W, N, V]`, future ones `[B, H, N, V]`."""

    def __init__(self, anchor: Anchor, batch: Batch) -> None:
        self.anchor, self.batch = anchor, batch
        replay = batch.replay
        hours = batch.past(max(batch.task.history, RECENT_HOURS))
        self.observed = batch.observations(hours.shape[1])
        self.past_reference = anchor.past_reference(hours, replay)
        self.errors = self.observed - self.past_reference

        older = anchor.memory(hours, replay)
        if batch.silent is not None:
            older *= (batch.silent != ALWAYS)[:, None, None, :, None]
        day = older[:, -24:] + _terms(self.errors[:, -24:], self.past_reference[:, -24:], replay)
        prior = anchor.prior(replay)
        self.usual_level = prior.mean(axis=0)
        self.evidence = day[:, :, 0].sum(axis=1, keepdims=True)  # [B, 1, N, V], in decayed hours
        self.has_record = replay.per_station(
            (anchor, "known"), lambda whole: anchor.climate.knows(whole.sites)
        )
        # A few hours' errors are mostly weather, so a station's record outweighs them until there are more.
        pull = LEVEL_PRIOR + np.maximum(RECORD_PRIOR - self.evidence / 4, 0) * self.has_record
        self.level = (day[:, :, 1].sum(axis=1, keepdims=True) + pull * self.usual_level) / (
            self.evidence + pull
        )
        expected = HOUR_PRIOR * (self.level + prior.take(hours % 24, axis=0) - self.usual_level)
        self.past_bias = (older[:, :, 1] + expected) / (older[:, :, 0] + HOUR_PRIOR)
        self.bias = self.ahead((day[:, :, 1] + expected[:, -24:]) / (day[:, :, 0] + HOUR_PRIOR))
        self._day = day
        # A climatology borrowed from another station needs correcting in full.
        self.corrected = np.where(anchor.guided | ~self.has_record, np.float32(1), anchor.lasting)
        # NumPy is slow to broadcast along an axis as short as the variables', so this spans the stations too.
        self._scale = np.tile(anchor.scale, (len(batch.sites), 1))

    def ahead(self, past: np.ndarray) -> np.ndarray:
        """Repeat the last day of a past array over the horizon, so that hours of the day line up."""
        return past.take(np.arange(self.batch.task.horizon) % 24 - 24, axis=1)

    @cached_property
    def recent_reference(self) -> np.ndarray:
        """`[B, 24, N, V]`; only with NWP."""
        return masked.ratio(self._day[:, :, 2], self._day[:, :, 0])

    @cached_property
    def usual(self) -> np.ndarray:
        return self.anchor.climate.at(self.batch.valid, self.batch.replay)

    @cached_property
    def reference(self) -> np.ndarray:
        """NaN where the NWP is missing."""
        return (
            np.where(self.anchor.guided, self.batch.raw, self.usual)
            if self.batch.task.has_nwp
            else self.usual
        )

    @cached_property
    def value(self) -> np.ndarray:
        return self.or_usual(self.reference + self.bias * self.corrected)

    @cached_property
    def departures(self) -> np.ndarray:
        """How far the latest observations lay from the anchor, scaled; NaN where unknown."""
        return np.clip((self.errors - self.past_bias * self.corrected) / self._scale, -8, 8)

    def forecast(self, departure: np.ndarray) -> np.ndarray:
        """The reverse of `target`."""
        return self.value + self._scale * np.where(np.isnan(self.reference), 0, departure)

    def target(self, truth: np.ndarray) -> np.ndarray:
        """The scaled departure to learn. Without NWP the anchor is another kind of guess, so it is NaN."""
        return (truth - self.reference - self.bias * self.corrected) / self._scale

    def or_usual(self, forecast: np.ndarray) -> np.ndarray:
        """Where NWP left the forecast missing: the climatology, shifted by the latest anomaly."""
        if not np.isnan(forecast).any():
            return forecast
        past = self.anchor.climate.at(self.batch.past(24), self.batch.replay)
        anomaly = masked.fill(masked.mean(self.observed[:, -24:] - past, axis=1, keepdims=True))
        return masked.fill(forecast, self.usual + anomaly)
