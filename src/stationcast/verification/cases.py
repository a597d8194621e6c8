"""Which values are scored, and the statistics that they are scored by."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stationcast.dataset.stations import Sites
from stationcast.replay.replay import Batch, Replay

EVENTS = ("high_wind", "rapid_change")
EVENT_QUANTILE = 0.9
WIND = "wind_speed"  # which defines the events


@dataclass(frozen=True, eq=False)
class Cases:
    """What B forecasts are scored against."""

    issue: np.ndarray
    truth: np.ndarray  # [B, H, N, V]; NaN where nothing is scored
    raw: np.ndarray | None  # [B, H, N, V]: the NWP at the nearest cell
    events: np.ndarray  # [B, H, event, N]


@dataclass(frozen=True, eq=False)
class TrainingStatistics:
    """Of the training period's observations: what standardises the scores, and defines the events."""

    mean: np.ndarray  # [V], pooled over the stations
    deviation: np.ndarray
    thresholds: np.ndarray  # of the events, in m/s; NaN if wind was not measured

    @classmethod
    def of(cls, replay: Replay, start: int, end: int) -> Self:
        """From what was measured in the hours from `start` to before `end`."""
        moments = np.full((2, len(replay.task.variables)), np.nan)
        thresholds = np.full(len(EVENTS), np.nan)
        for position, name in enumerate(replay.task.variables):
            series = replay.verifying.accepted_series(start, end, position)
            if len(values := series[~np.isnan(series)]):
                moments[:, position] = values.mean(dtype=float), values.std(dtype=float)
            if name == WIND:
                thresholds[:] = _threshold(values), _threshold(np.abs(np.diff(series, axis=0)))
        return cls(moments[0], moments[1], thresholds)


def _threshold(values: np.ndarray) -> float:
    values = values[~np.isnan(values)]
    return float(np.quantile(values, EVENT_QUANTILE)) if len(values) else np.nan


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    """The forecasts that every model is scored on."""

    variables: tuple[str, ...]
    guided: np.ndarray  # [V]: whether the NWP has the variable
    issues: np.ndarray
    leads: np.ndarray
    stations: np.ndarray  # positions in the replay
    sites: Sites
    training: TrainingStatistics

    @classmethod
    def of(
        cls,
        replay: Replay,
        issues: np.ndarray,
        statistics: TrainingStatistics,
        stations: np.ndarray | None = None,
        leads: np.ndarray | None = None,
    ) -> Self:
        task = replay.task
        guided = np.array(task.guided or [False] * len(task.variables))
        stations = np.arange(len(replay.sites)) if stations is None else stations
        leads = np.arange(1, task.horizon + 1) if leads is None else leads
        return cls(task.variables, guided, issues, leads, stations, replay.sites.select(stations), statistics)

    @property
    def days(self) -> np.ndarray:
        """Every day, since 1970, that a valid time can fall on."""
        return np.arange((self.issues[0] + self.leads[0]) // 24, (self.issues[-1] + self.leads[-1]) // 24 + 1)

    def narrow(self, values: np.ndarray) -> np.ndarray:
        """The scored leads and stations of a replay's `[B, H, N, ...]`."""
        if len(self.leads) < values.shape[1]:
            values = values[:, self.leads - 1]
        return values[:, :, self.stations] if len(self.stations) < values.shape[2] else values

    def cases(self, batch: Batch) -> Cases:
        """Measured values only and, for a variable that the NWP has, only where its nearest cell exists."""
        measured = batch.replay.verifying.accepted(batch.issue[:, None] + np.arange(batch.task.horizon + 1))
        truth, raw = self.narrow(measured[:, 1:]), None
        events = np.zeros((*truth.shape[:2], len(EVENTS), truth.shape[2]), dtype=bool)
        if WIND in self.variables:
            wind = measured[..., self.variables.index(WIND)]
            for position, size in enumerate((wind[:, 1:], np.abs(np.diff(wind, axis=1)))):
                # Reports come in steps, and rounding must not lift one at the threshold above it.
                events[:, :, position] = self.narrow(size) > self.training.thresholds[position] + 1e-4
        if self.guided.any():
            raw = self.narrow(batch.raw)
            truth = np.where(np.isnan(raw) & self.guided, np.nan, truth)
        return Cases(batch.issue, truth, raw, events)
