"""The running sums behind `scores.py`. Nothing is divided until the end, so batch sizes cannot matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stationcast.verification.cases import EVENTS, Cases, EvaluationSet
from stationcast.verification.examples import ExamplePicker

POINT_TERMS = ("count", "error", "absolute", "squared", "observed", "observed_squared", "product")
QUANTILE_TERMS = ("quantile_count", "pinball", "crps", "covered", "width")
TERMS = POINT_TERMS + QUANTILE_TERMS  # then, for each level, the observations at or below its quantile


@dataclass(frozen=True, eq=False)
class ScoreSums:
    """One model's sums of the `TERMS` by lead, hour and so on: `[group, V, term]`, in float64."""

    levels: np.ndarray  # empty without quantiles
    lead: np.ndarray
    hour: np.ndarray
    day: np.ndarray
    station: np.ndarray
    event: np.ndarray
    examples: np.ndarray  # not sums; see ExamplePicker.chosen

    @property
    def total(self) -> np.ndarray:
        return self.lead.sum(axis=0)


class Scorer:
    """Takes a model's forecasts batch by batch."""

    def __init__(self, eval_set: EvaluationSet, levels: Sequence[float] = ()) -> None:
        self.eval_set, self.levels = eval_set, np.array(levels, dtype=float)
        self._picker = ExamplePicker(eval_set)
        names = (*TERMS, *(f"below {rank}" for rank in range(len(levels))))
        self._positions = {name: position for position, name in enumerate(names)}
        groups = (len(eval_set.leads), 24, len(eval_set.days), len(eval_set.stations), len(EVENTS))
        sums = [np.zeros((size, len(eval_set.variables), len(names))) for size in groups]
        self._sums = ScoreSums(self.levels, *sums, np.empty(0))  # type: ignore[call-arg]

    def add(self, cases: Cases, point: np.ndarray, quantiles: np.ndarray | None = None) -> None:
        """`point` must be finite wherever there is a truth. `quantiles` rise along their last axis."""
        sums, (issues, leads, stations, variables) = self._sums, point.shape
        weights = np.concatenate([np.ones((issues, leads, 1, stations)), cases.events], axis=2)
        by_time = np.zeros((issues, leads, variables, sums.lead.shape[-1]))
        for name, term in self._terms(cases.truth, point, quantiles):
            position, over_stations = self._positions[name], weights @ term
            by_time[..., position] = over_stations[:, :, 0]
            sums.event[..., position] += over_stations[:, :, 1:].sum(axis=(0, 1))
            sums.station[..., position] += term.sum(axis=(0, 1))
        valid = cases.issue[:, None] + self.eval_set.leads
        sums.lead[:] += by_time.sum(axis=0)
        np.add.at(sums.hour, valid % 24, by_time)
        np.add.at(sums.day, valid // 24 - self.eval_set.days[0], by_time)
        self._picker.add(cases, point, quantiles)

    def finish(self) -> ScoreSums:
        has_quantiles = self._sums.total[:, TERMS.index("quantile_count")].any()
        levels = self.levels if has_quantiles else np.empty(0)
        return replace(self._sums, levels=levels, examples=self._picker.chosen())

    def _terms(
        self, truth: np.ndarray, point: np.ndarray, quantiles: np.ndarray | None
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Each term by name, `[B, H, N, V]`, and zero where nothing is scored."""
        scored = ~np.isnan(truth)
        truth = truth.astype(float)
        error = np.where(scored, point - truth, 0)
        # Centred, so that the variance of a pressure is not the difference of two huge numbers.
        observed = np.where(scored, truth - np.nan_to_num(self.eval_set.training.mean), 0)
        yield "count", scored.astype(float)
        yield "error", error
        yield "absolute", np.abs(error)
        yield "squared", error**2
        yield "observed", observed
        yield "observed_squared", observed**2
        yield "product", observed * error
        if quantiles is None:
            return
        scored &= ~np.isnan(quantiles @ np.ones(len(self.levels), dtype=quantiles.dtype))
        excess = np.where(scored[..., None], truth[..., None] - quantiles, 0)
        pinball = excess * (self.levels - (excess < 0))
        yield "quantile_count", scored.astype(float)
        yield "pinball", pinball @ np.full(len(self.levels), 1 / len(self.levels))
        yield "crps", pinball @ (2 * level_weights(self.levels))
        yield "covered", (scored & (excess[..., 0] >= 0) & (excess[..., -1] <= 0)).astype(float)
        yield "width", excess[..., 0] - excess[..., -1]
        for rank in range(len(self.levels)):
            yield f"below {rank}", (scored & (excess[..., rank] <= 0)).astype(float)


def level_weights(levels: np.ndarray) -> np.ndarray:
    """The dτ of the CRPS's integral: each level stands for the part of 0 to 1 that is nearest to it."""
    return np.diff([0, *(levels[:-1] + levels[1:]) / 2, 1])
