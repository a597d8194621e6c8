"""Which observations were known at an issue time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import xarray as xr

from stationcast._util import memmap
from stationcast._util.clock import to_hours
from stationcast.dataset.store import CHUNKS


@dataclass(frozen=True, eq=False)
class Observed:
    """Hourly series `[T, N, V]` from `start`, with what is needed to replay their quality control."""

    start: int
    measured: np.ndarray  # before any test
    rejected_after: np.ndarray  # hours until the evidence against a value had arrived; -1 if it never did
    on_time: np.ndarray  # what was known of each hour at the top of that hour
    flags: np.ndarray | None = None  # the `Flag` that quality control gave each value
    sampled: np.ndarray | None = None  # the only stations that `known`, `after` and `accepted` give

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, variables: Sequence[str], filled: bool = False) -> Self:
        """With `filled`, the cleaned and gap-filled series count as known at once, which no replay allows."""

        def stack(suffix: str) -> np.ndarray:
            series = [dataset[name + suffix].variable for name in variables]
            values = memmap.empty((*series[0].shape, len(series)), series[0].dtype)
            for hours in memmap.blocks(values.shape, CHUNKS["time"]):
                np.stack([each[hours].to_numpy() for each in series], axis=-1, out=values[hours])
            return values

        start = int(to_hours(dataset["time"].to_numpy()[0]))
        if filled:
            values = stack("")
            return cls(start, values, np.broadcast_to(np.int16(-1), values.shape), values)
        return cls(start, stack("_measured"), stack("_rejected_after"), stack("_on_time"), stack("_test"))

    @property
    def end(self) -> int:
        """The hour after the last one."""
        return self.start + len(self.measured)

    def known(self, issue: np.ndarray, width: int) -> np.ndarray:
        """The `width` hours up to each issue time, as known then: `[B, width, N, V]`."""
        age = np.arange(width - 1, -1, -1)
        values = self.after(issue[:, None] - age, age[:, None, None])
        values[:, -1] = self._rows(self.on_time, issue)
        return values

    def after(self, hours: np.ndarray, age: np.ndarray | int) -> np.ndarray:
        """The values of `hours` that still stood `age` hours later."""
        values = self._rows(self.measured, hours)
        delay = take_rows(self.rejected_after, hours - self.start, self.sampled)
        values[(delay >= 0) & (delay <= np.asarray(age, delay.dtype))] = np.nan
        return values

    def accepted(self, hours: np.ndarray) -> np.ndarray:
        """The measured values that no test ever rejected."""
        return self.after(hours, np.iinfo(np.int16).max)

    def accepted_series(self, start: int, end: int, variable: int) -> np.ndarray:
        """`accepted` for one variable over a whole period, `[T, N]`."""
        part = np.s_[start - self.start : end - self.start, :, variable]
        return memmap.by_blocks(
            lambda values, delay: np.where(delay < 0, values, np.nan),
            self.measured[part],
            self.rejected_after[part],
        )

    def before(self, end: int) -> Self:
        """The archive as it stood in the hour before `end`."""
        count = int(np.clip(end - self.start, 1, len(self.measured)))
        if end > self.end:
            return self
        age = np.minimum(np.arange(count - 1, -1, -1), np.iinfo(np.int16).max).astype(np.int16)
        delay = memmap.by_blocks(
            lambda delay, age: np.where(delay > age, np.int16(-1), delay),
            self.rejected_after[:count],
            age[:, None, None],
        )
        # Reports for the last hour may still be on their way, so only those that were on time stand.
        delay[-1] = np.where(self.measured[count - 1] == self.on_time[count - 1], -1, 0)
        flags = None if self.flags is None else self.flags[:count]
        return type(self)(self.start, self.measured[:count], delay, self.on_time[:count], flags)

    def select(self, stations: np.ndarray) -> Self:
        arrays = (self.measured, self.rejected_after, self.on_time, self.flags)
        take = partial(np.take, indices=stations, axis=1)
        return type(self)(
            self.start, *(memmap.by_blocks(take, array) for array in arrays if array is not None)
        )

    def _rows(self, array: np.ndarray, hours: np.ndarray) -> np.ndarray:
        memmap.trim()
        values = take_rows(array, hours - self.start, self.sampled)
        values[(hours < self.start) | (hours >= self.end)] = np.nan
        return values


def take_rows(array: np.ndarray, rows: np.ndarray, stations: np.ndarray | None) -> np.ndarray:
    """From `[T, ..., N, C]`, for some stations or all. A row beyond either end gives the one at that end."""
    rows = np.minimum(np.maximum(rows, 0), len(array) - 1)
    values = array[rows]
    return values if stations is None else values.take(stations, axis=-2)


def bridge_gaps(values: np.ndarray, longest: int) -> np.ndarray:
    """Interpolate, in place and along axis 1, the gaps of up to `longest` steps that have both ends.

    `values` must be contiguous.
    """
    present, steps, stride = ~np.isnan(values), values.shape[1], math.prod(values.shape[2:])
    opens = np.zeros(values.shape, bool)
    np.greater(present[:, :-1], present[:, 1:], out=opens[:, :-1])
    left, flat = np.flatnonzero(opens), values.reshape(-1, copy=False)
    for length in range(1, longest + 1):
        left = left[left // stride % steps + length + 1 < steps]
        if not left.size:
            break
        last = flat[left + (length + 1) * stride]
        still_open = np.isnan(last)
        closed, last, left = left[~still_open], last[~still_open], left[still_open]
        first = flat[closed]
        for step in range(1, length + 1):
            flat[closed + step * stride] = first + (last - first) * step / (length + 1)
    return values
