"""Which NWP values were available at an issue time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import xarray as xr

from stationcast._util import memmap
from stationcast._util.clock import to_hours
from stationcast.dataset.store import CHUNKS
from stationcast.physics import wind_components
from stationcast.replay.observations import bridge_gaps

PREFIX = "nwp_"
WIND_COMPONENTS = ("eastward_wind", "northward_wind")
COARSEST_LEAD_STEP = 12
COARSEST_TIME_STEP = 6


@dataclass(frozen=True, eq=False)
class Correction:
    """A change to some stations' fields, for the issue times and valid hours in two half-open ranges."""

    fields: list[int]
    stations: np.ndarray
    issued: tuple[int, int]
    valid: tuple[int, int]
    change: np.ndarray | None  # for each station; None sets the values aside
    is_factor: bool
    stand_in: bool  # whether the runs from before it take the place of what is set aside

    def only(self, kept: np.ndarray) -> Self:
        """For those of its stations at which `kept` is true."""
        change = None if self.change is None else self.change[kept]
        return replace(self, stations=self.stations[kept], change=change)


@dataclass(frozen=True, eq=False)
class Guidance(ABC):
    """Hourly NWP at the cells nearest each station. The last three axes are `[N, K, F]`."""

    values: np.ndarray
    fields: tuple[str, ...] = field(default=(), kw_only=True)
    corrections: tuple[Correction, ...] = field(default=(), kw_only=True)  # from screening
    sampled: np.ndarray | None = field(default=None, kw_only=True)  # the only stations that `at` gives

    @property
    def cells(self) -> int:
        return self.values.shape[-2]

    def at(self, valid: np.ndarray, issue: np.ndarray, cells: int | None = None) -> np.ndarray:
        """The newest values for the `valid` hours that were available at `issue`; the two broadcast."""
        memmap.trim()
        valid, issue = np.broadcast_arrays(valid, issue)
        values = self._at(valid, issue, cells)
        return values if self.sampled is None else values.take(self.sampled, axis=-3)

    def _at(self, valid: np.ndarray, issue: np.ndarray, cells: int | None) -> np.ndarray:
        row, available = self._locate(valid, issue)
        table = self.values.reshape(-1, *self.values.shape[-3:])[:, :, :cells]
        values = table[np.where(available, row, 0)]
        values[~available] = np.nan
        if self.corrections and issue.size:
            self._correct(values.reshape(-1, *table.shape[1:]), valid.ravel(), issue.ravel(), cells)
        return values

    def _correct(self, values: np.ndarray, valid: np.ndarray, issue: np.ndarray, cells: int | None) -> None:
        first, last = issue.min(), issue.max()
        current = [each for each in self.corrections if each.issued[0] <= last and first < each.issued[1]]
        # What takes the place of a faulty field has had its own steps taken out, so faults come last.
        for each in sorted(current, key=lambda each: each.change is None):
            inside = (each.issued[0] <= issue) & (issue < each.issued[1])
            rows = np.flatnonzero(inside & (each.valid[0] <= valid) & (valid < each.valid[1]))
            part = np.ix_(rows, each.stations, np.arange(values.shape[2]), np.array(each.fields, int))
            if each.change is not None:
                change = each.change[:, None, None]
                values[part] = values[part] * change if each.is_factor else values[part] + change
            elif each.stand_in:
                values[part] = self._before_fault(each, valid[rows], cells)
            else:
                values[part] = np.nan

    def _before_fault(self, fault: Correction, valid: np.ndarray, cells: int | None) -> np.ndarray | float:
        """A fault's stations and fields, as they stood in the hour before it was known."""
        issue = np.full(len(valid), fault.issued[0] - 1)
        if not self._locate(valid, issue)[1].any():
            return np.nan
        # Faults elsewhere would each look back in turn, which doubles the work with every one of them.
        earlier = (each for each in self.corrections if each.issued[0] < fault.issued[0])
        here = (
            each.only(np.isin(each.stations, fault.stations))
            for each in earlier
            if each.fields == fault.fields
        )
        then = replace(self, corrections=tuple(each for each in here if len(each.stations)))
        return then._at(valid, issue, cells)[:, fault.stations][..., fault.fields]

    @abstractmethod
    def update(self, index: int, hours: int) -> tuple[int, np.ndarray, np.ndarray]:
        """An entry of `available`: its time, its first `hours` as `[hour, N, F]`, and what it followed."""

    def fields_of(self, variable: str) -> list[int]:
        """The positions of a variable's field and of those that were derived from it."""
        derived = WIND_COMPONENTS if variable == "wind_speed" else ()
        return [index for index, name in enumerate(self.fields) if name in (variable, *derived)]

    def select(self, stations: np.ndarray) -> Self:
        take = partial(np.take, indices=stations, axis=-3)
        position = np.full(self.values.shape[-3], -1)
        position[stations] = np.arange(len(stations))
        kept = (each.only(position[each.stations] >= 0) for each in self.corrections)
        corrections = tuple(replace(each, stations=position[each.stations]) for each in kept)
        return replace(self, values=memmap.by_blocks(take, self.values), corrections=corrections)

    @abstractmethod
    def _locate(self, valid: np.ndarray, issue: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of the flattened values, and whether each exists and was available."""


@dataclass(frozen=True, eq=False)
class Runs(Guidance):
    """`values` is `[run, lead, N, K, F]`, each run already filled from the ones before it."""

    reference: np.ndarray
    available: np.ndarray

    def update(self, index: int, hours: int) -> tuple[int, np.ndarray, np.ndarray]:
        memmap.trim()
        new = self.values[index, :hours, :, 0]
        old = np.full_like(new, np.nan)
        if index:
            lead = self.reference[index] - self.reference[index - 1]
            overlap = self.values[index - 1, lead : lead + hours, :, 0]
            old[: len(overlap)] = overlap
        return int(self.reference[index]), new, old

    def _locate(self, valid: np.ndarray, issue: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        run = np.searchsorted(self.available, issue, side="right") - 1
        # In a live forecast the newest run may start after the first hours wanted.
        run = np.minimum(run, np.searchsorted(self.reference, valid, side="right") - 1)
        lead, leads = valid - self.reference[run], self.values.shape[1]
        return run * leads + lead, (run >= 0) & (lead >= 0) & (lead < leads)


@dataclass(frozen=True, eq=False)
class Stitched(Guidance):
    """`values` is `[hour, N, K, F]` from `start`; `available` says when each hour became known."""

    start: int
    available: np.ndarray

    def update(self, index: int, hours: int) -> tuple[int, np.ndarray, np.ndarray]:
        memmap.trim()
        new = self.values[index : index + 1, :, 0]
        return self.start + index, new, self.values[index - 1 : index, :, 0] if index else new * np.nan

    def _locate(self, valid: np.ndarray, issue: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        row = valid - self.start
        inside = (row >= 0) & (row < len(self.values))
        return row, inside & (np.take(self.available, row, mode="clip") <= issue)


def stored_fields(dataset: xr.Dataset) -> list[str]:
    """The dataset's NWP fields as models see them: a direction becomes the wind's components."""
    names = {str(name).removeprefix(PREFIX) for name in dataset.data_vars if str(name).startswith(PREFIX)}
    if {"wind_speed", "wind_direction"} <= names:
        names |= set(WIND_COMPONENTS)
    return sorted(names - {"wind_direction"})


def load_guidance(
    dataset: xr.Dataset,
    fields: Sequence[str],
    cells: int,
    *,
    delay: int,
    known_ahead: int | None,
    all_available_at: int | None = None,
) -> Guidance:
    """`fields` of the dataset, in order; those it lacks are NaN.

    `all_available_at` is for live forecasts: a run that is in hand has evidently been published.
    """
    values = _stack_fields(dataset, fields, cells)
    latest = np.iinfo(np.int64).max if all_available_at is None else all_available_at
    if "forecast_reference_time" in dataset.dims:
        reference = to_hours(dataset["forecast_reference_time"].to_numpy())
        runs = _hourly_runs(values, reference, dataset["lead_hours"].to_numpy().astype(int))
        return Runs(runs, reference, np.minimum(reference + delay, latest), fields=tuple(fields))
    hours = to_hours(dataset["nwp_time"].to_numpy())
    hourly, needs = _hourly_series(values, hours)
    available = np.minimum(needs - (known_ahead or 0), latest)
    return Stitched(hourly, int(hours[0]), available, fields=tuple(fields))


def _stack_fields(dataset: xr.Dataset, fields: Sequence[str], cells: int) -> np.ndarray:
    stored = {
        str(name).removeprefix(PREFIX): array.variable[..., :cells]
        for name, array in dataset.data_vars.items()
        if str(name).startswith(PREFIX)
    }
    first = next(iter(stored.values()))
    values = memmap.empty((*first.shape, len(fields)), np.float32)
    for times, stations in memmap.tiles(first.shape, -2, (CHUNKS[str(first.dims[0])], CHUNKS["station"])):
        tile = _stack_tile({name: array[times, ..., stations, :] for name, array in stored.items()}, fields)
        # The system maps the pages around each one that is touched, so this too goes a few times at once.
        for part in memmap.blocks(values[times].shape):
            values[times][part, ..., stations, :, :] = tile[part]
    return values


def _stack_tile(arrays: dict[str, xr.Variable], fields: Sequence[str]) -> np.ndarray:
    values = np.full((*next(iter(arrays.values())).shape, len(fields)), np.nan, dtype=np.float32)
    if "wind_direction" in arrays and "wind_speed" in arrays:
        speed = arrays["wind_speed"].load().to_numpy()
        direction = np.where(speed == 0, 0, arrays["wind_direction"].to_numpy())
        arrays |= dict(zip(WIND_COMPONENTS, wind_components(speed, direction), strict=True))  # type: ignore[arg-type]
    for position, name in enumerate(fields):
        if name in arrays:
            values[..., position] = arrays[name]
    return values


def _hourly_runs(values: np.ndarray, reference: np.ndarray, leads: np.ndarray) -> np.ndarray:
    runs = memmap.empty((len(reference), max(int(leads.max()), 0) + 1, *values.shape[2:]), np.float32)
    for run in memmap.each(range(len(runs))):
        runs[run] = np.nan
        runs[run, leads[leads >= 0]] = values[run, leads >= 0]
        bridge_gaps(runs[run : run + 1], COARSEST_LEAD_STEP - 1)
        if run:
            older = runs[run - 1, reference[run] - reference[run - 1] :]
            newer = runs[run, : len(older)]
            np.copyto(newer, older, where=np.isnan(newer))
    return runs


def _hourly_series(values: np.ndarray, hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values for every hour, and the latest stored hour that each rests on."""
    every = np.arange(hours[0], hours[-1] + 1)
    if np.array_equal(hours, every):
        return values, hours
    later = np.searchsorted(hours, every)
    hourly = memmap.empty((len(every), *values.shape[1:]), np.float32)
    for part in memmap.blocks(hourly.shape):
        hourly[part] = values[later[part]]
        between = part.start + np.flatnonzero(hours[later[part]] != every[part])
        after, before = later[between], later[between] - 1
        step = hours[after] - hours[before]
        share = np.where(step <= COARSEST_TIME_STEP, (every[between] - hours[before]) / step, np.nan)
        hourly[between] = values[before] + (values[after] - values[before]) * share[:, None, None, None]
    return hourly, hours[later]
