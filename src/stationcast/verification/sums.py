"""Scores from running sums: nothing is divided until the end, so batch sizes cannot change a score.

With e = forecast − observation, means over all cases, and σ the variable's standard deviation in training:

    mae = mean |e|          rmse = √ mean e²          bias = mean e          pcc = Pearson's correlation
    nmae = mae ÷ raw NWP's mae (as in the TF-STNet paper)
    standardised_mse = mean e² ÷ σ²,  standardised_mae = mae ÷ σ (as in M2Weather)

With u = observation − the quantile of level τ, the pinball (or quantile) loss is ρ(τ) = u (τ − [u < 0]):

    pinball = mean ρ over the levels too          crps = mean 2 ∫ ρ(τ) dτ,  standardised_crps = crps ÷ σ
    coverage = the share of observations from the lowest quantile to the highest; width = their mean distance

The tests hold these to the `scores` package, and the CRPS to its closed form for a normal distribution.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stationcast._util import masked
from stationcast._util.masked import ratio
from stationcast.verification.cases import EVENTS, Cases, EvaluationSet
from stationcast.verification.examples import ExamplePicker

POINT_TERMS = ("count", "error", "absolute", "squared", "observed", "observed_squared", "product")
QUANTILE_TERMS = ("quantile_count", "pinball", "crps", "covered", "width")
TERMS = POINT_TERMS + QUANTILE_TERMS  # then, for each level, the observations at or below its quantile

POINT_SCORES = ("count", "mae", "rmse", "bias", "pcc", "nmae", "standardised_mse", "standardised_mae")
QUANTILE_SCORES = ("pinball", "crps", "standardised_crps", "coverage", "width")
UNITLESS = ("pcc", "nmae", "standardised_mse", "standardised_mae", "standardised_crps", "coverage")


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
        groups = (len(eval_set.leads), 24, len(eval_set.days), len(eval_set.stations), len(EVENTS))
        sums = [np.zeros((size, len(eval_set.variables), len(TERMS) + len(levels))) for size in groups]
        self._sums = ScoreSums(self.levels, *sums, np.empty(0))  # type: ignore[call-arg]

    def add(self, cases: Cases, point: np.ndarray, quantiles: np.ndarray | None = None) -> None:
        """`point` must be finite wherever there is a truth. `quantiles` rise along their last axis."""
        sums, (issues, leads, stations, variables) = self._sums, point.shape
        weights = np.concatenate([np.ones((issues, leads, 1, stations)), cases.events], axis=2)
        by_time = np.zeros((issues, leads, variables, sums.lead.shape[-1]))
        for position, term in enumerate(self._terms(cases.truth, point, quantiles)):
            over_stations = weights @ term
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
    ) -> Iterator[np.ndarray]:
        scored = ~np.isnan(truth)
        truth = truth.astype(float)
        error = np.where(scored, point - truth, 0)
        # Centred, so that the variance of a pressure is not the difference of two huge numbers.
        observed = np.where(scored, truth - np.nan_to_num(self.eval_set.training.mean), 0)
        yield from (scored.astype(float), error, np.abs(error), error**2, observed, observed**2)
        yield observed * error
        if quantiles is None:
            return
        scored &= ~np.isnan(quantiles @ np.ones(len(self.levels), dtype=quantiles.dtype))
        excess = np.where(scored[..., None], truth[..., None] - quantiles, 0)
        pinball = excess * (self.levels - (excess < 0))
        yield scored.astype(float)
        yield pinball @ np.full(len(self.levels), 1 / len(self.levels))
        yield pinball @ (2 * level_weights(self.levels))
        yield (scored & (excess[..., 0] >= 0) & (excess[..., -1] <= 0)).astype(float)
        yield excess[..., 0] - excess[..., -1]
        for level in range(len(self.levels)):
            yield (scored & (excess[..., level] <= 0)).astype(float)


def level_weights(levels: np.ndarray) -> np.ndarray:
    """The dτ of the CRPS's integral: each level stands for the part of 0 to 1 that is nearest to it."""
    return np.diff([0, *(levels[:-1] + levels[1:]) / 2, 1])


def scores_from(sums: np.ndarray, reference: np.ndarray, eval_set: EvaluationSet) -> dict[str, np.ndarray]:
    """Each score `[..., V + 1]` from sums `[..., V, term]`; the last entry is for all variables together."""
    total = dict(zip(TERMS, np.moveaxis(sums, -1, 0), strict=False))
    mean = {name: ratio(total[name], total["count"]) for name in POINT_TERMS}
    mean |= {name: ratio(total[name], total["quantile_count"]) for name in QUANTILE_TERMS}
    observed_variance = mean["observed_squared"] - mean["observed"] ** 2
    # The forecast is observation + error, so its moments follow from theirs.
    covariance = mean["product"] - mean["observed"] * mean["error"]
    forecast_variance = observed_variance + 2 * covariance + mean["squared"] - mean["error"] ** 2
    # What rounding leaves of a constant series is no variance.
    varies = np.minimum(observed_variance, forecast_variance) > 1e-9 * (
        mean["observed_squared"] + mean["squared"]
    )
    spread = np.sqrt(np.where(varies, observed_variance * forecast_variance, np.nan))
    deviation = eval_set.training.deviation
    is_interval = sums.shape[-1] - len(TERMS) > 1
    scores = {
        "count": total["count"],
        "mae": mean["absolute"],
        "rmse": np.sqrt(mean["squared"]),
        "bias": mean["error"],
        "pcc": np.clip((observed_variance + covariance) / spread, -1, 1),
        "nmae": ratio(total["absolute"], reference[..., TERMS.index("absolute")] * eval_set.guided),
        "standardised_mse": ratio(mean["squared"], deviation**2),
        "standardised_mae": ratio(mean["absolute"], deviation),
        "pinball": mean["pinball"],
        "crps": mean["crps"],
        "standardised_crps": ratio(mean["crps"], deviation),
        "coverage": np.where(is_interval, mean["covered"], np.nan),
        "width": np.where(is_interval, mean["width"], np.nan),
    }
    return {
        name: np.concatenate([values, _over_variables(name, values)], axis=-1)
        for name, values in scores.items()
    }


def _over_variables(score: str, values: np.ndarray) -> np.ndarray:
    if score == "count":
        return values.sum(axis=-1, keepdims=True)
    return (
        masked.mean(values, -1, keepdims=True)
        if score in UNITLESS
        else np.full((*values.shape[:-1], 1), np.nan)
    )
