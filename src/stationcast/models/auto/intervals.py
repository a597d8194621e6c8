"""Quantiles around a forecast: a situation's expected error, rescaled by how recent forecasts fared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from stationcast._util import masked
from stationcast._util.storage import load_arrays, save_arrays
from stationcast.models.auto.spread import Spread
from stationcast.models.linear.ridge import Ridge
from stationcast.models.trees import gbm
from stationcast.replay.replay import ALWAYS, Batch

LEVELS = np.concatenate([[0.001], np.arange(1, 200) / 200, [0.999]])
REVIEW_DAYS = 21
# Hours between the past forecasts that are replayed; both are prime to 24, so all times of day come up.
REVIEW_STEP, LARGE_NETWORK_REVIEW_STEP, LARGE_NETWORK = 19, 67, 100
REVIEW_HALF_LIFE = 24 * 10
NETWORK_PRIOR, STATION_PRIOR = 0.5, 6.0  # in past forecasts: the pull towards "no change"
LARGEST_RATIO = 6
WIDER_WITHOUT_NWP = 1.25  # at least


@dataclass(frozen=True, eq=False)
class Intervals:
    spread: Spread
    shape: np.ndarray  # [LEVELS, V]: quantiles of the unseen errors, in units of `width`
    without_nwp: np.ndarray  # [H, 1, V]: the mean absolute error where the NWP is missing

    @classmethod
    def fit(cls, spread: Spread, errors: np.ndarray, widths: np.ndarray, without_nwp: np.ndarray) -> Self:
        """From unseen errors and their `width`s, `[..., V]`."""
        columns = (errors / widths).reshape(-1, errors.shape[-1]).T
        laplace = -np.sign(LEVELS - 0.5) * np.log(1 - 2 * np.abs(LEVELS - 0.5))
        shape = [
            np.nanquantile(column, LEVELS) if np.isfinite(column).sum() >= 100 else laplace
            for column in columns
        ]
        return cls(spread, np.stack(shape, axis=-1).astype(np.float32), without_nwp)

    def quantiles(self, batch: Batch, point: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        anchor = self.spread.ridge.anchor
        anchored = anchor.at(batch)
        scale = width(self.spread, batch)
        unguided = np.fmax(WIDER_WITHOUT_NWP * scale, self.without_nwp)
        scale = np.where(np.isnan(anchored.reference), unguided, scale)
        # At a site never measured, the bias itself is a guess.
        unknown_bias = anchor.unknown_bias * ~anchored.has_record / (1 + anchored.evidence)
        # The members have since learnt from the validation period, so its bias is no longer theirs.
        # A forecast fitted by absolute error is the median; one fitted by squared error, the mean.
        centre = np.median(self.shape, axis=0) if batch.task.has_nwp else self.shape[1:-1].mean(axis=0)
        units = np.stack([np.interp(levels, LEVELS, column) for column in (self.shape - centre).T])
        return point[..., None] + np.hypot(scale, unknown_bias)[..., None] * units

    def save(self, folder: Path) -> None:
        gbm.save_boosters(folder, "spread", self.spread.boosters, self.spread.ridge.task.variables)
        save_arrays(folder / "intervals.safetensors", {"shape": self.shape, "without_nwp": self.without_nwp})

    @classmethod
    def load(cls, folder: Path, ridge: Ridge) -> Self:
        spread = Spread(ridge, gbm.load_boosters(folder, "spread", ridge.task.variables))
        return cls(spread, **load_arrays(folder / "intervals.safetensors"))


def width(spread: Spread, batch: Batch) -> np.ndarray:
    """The expected error `[B, H, N, V]`, times the ratio of recent errors to what was expected of them."""
    return spread.expected_error(batch) * _recent_ratio(spread, batch)


def _recent_ratio(spread: Spread, batch: Batch) -> np.ndarray:
    """Replays the ridge's forecasts of the last weeks against the observations known now: `[B, 1, N, V]`.

    Nothing is carried from one forecast to the next, so a backtest and a daily job get the same answer.
    """
    window, horizon = 24 * REVIEW_DAYS, batch.task.horizon
    step = (
        REVIEW_STEP if len(spread.ridge.anchor.climate.sites) <= LARGE_NETWORK else LARGE_NETWORK_REVIEW_STEP
    )
    observed = batch.observations(window)
    reviewed = [range(-((window - issue) // step) * step, issue, step) for issue in batch.issue.tolist()]
    past = _past_forecasts(spread, batch, sorted(set().union(*reviewed)))
    total, count = np.zeros((2, len(batch), *observed.shape[2:]))
    for row, (issue, origins) in enumerate(zip(batch.issue, reviewed, strict=True)):
        for origin in origins:
            truth = observed[row, window - (issue - origin) :][:horizon]
            forecast, expected = past[origin][:, : len(truth)]
            ratios = np.minimum(np.abs(truth - forecast) / expected, LARGEST_RATIO)
            weight = 0.5 ** ((issue - origin) / REVIEW_HALF_LIFE) / horizon
            total[row] += weight * masked.fill(ratios).sum(axis=0)
            count[row] += weight * (~np.isnan(ratios)).sum(axis=0)
    prior = NETWORK_PRIOR * np.maximum((count > 0).sum(axis=1, keepdims=True), 1)
    network = (total.sum(axis=1, keepdims=True) + prior) / (count.sum(axis=1, keepdims=True) + prior)
    return ((total + STATION_PRIOR * network) / (count + STATION_PRIOR))[:, None].astype(np.float32)


def _past_forecasts(spread: Spread, batch: Batch, origins: list[int]) -> dict[int, np.ndarray]:
    """For each origin, the forecast and its expected error. Consecutive batches share most of them."""
    unseen = (
        np.zeros(len(batch.sites), bool) if batch.silent is None else (batch.silent == ALWAYS).any(axis=0)
    )
    kept: dict[int, np.ndarray] = batch.replay.remember((spread, unseen.tobytes()), dict)
    for origin in kept.keys() - origins:
        del kept[origin]
    for earlier in batch.replay.batches(np.array([origin for origin in origins if origin not in kept])):
        earlier = earlier.silenced(unseen * ALWAYS)
        guided = ~np.isnan(spread.ridge.anchor.at(earlier).reference)
        forecast = np.where(guided, spread.ridge.predict(earlier), np.nan)
        kept.update(
            zip(earlier.issue.tolist(), np.stack([forecast, spread.expected_error(earlier)], 1), strict=True)
        )
    return kept
