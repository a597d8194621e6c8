"""Every score. To add one, add its entry to `SCORES`, and any new term that it needs to `sums.py`.

With e = forecast − observation, means over all cases, and σ the variable's standard deviation in training:

    mae = mean |e|          rmse = √ mean e²          bias = mean e          pcc = Pearson's correlation
    nmae = mae ÷ raw NWP's mae (as in the TF-STNet paper)
    standardised_mse = mean e² ÷ σ²,  standardised_mae = mae ÷ σ (as in M2Weather)

With u = observation − the quantile of level τ, the pinball (or quantile) loss is ρ(τ) = u (τ − [u < 0]):

    pinball = mean ρ over the levels too          crps = mean 2 ∫ ρ(τ) dτ,  standardised_crps = crps ÷ σ
    coverage = the share of observations from the lowest quantile to the highest; width = their mean distance

The tests hold these to the `scores` package, and the CRPS to its closed form for a normal distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stationcast._util import masked
from stationcast._util.masked import ratio
from stationcast.verification.cases import EvaluationSet
from stationcast.verification.sums import POINT_TERMS, QUANTILE_TERMS, TERMS


class Totals:
    """What the scores are worked out from, each `[..., V]`."""

    def __init__(self, sums: np.ndarray, reference: np.ndarray, eval_set: EvaluationSet) -> None:
        self.sum = dict(zip(TERMS, np.moveaxis(sums, -1, 0), strict=False))
        self.mean = {name: ratio(self.sum[name], self.sum["count"]) for name in POINT_TERMS}
        self.mean |= {name: ratio(self.sum[name], self.sum["quantile_count"]) for name in QUANTILE_TERMS}
        self.raw_absolute = reference[..., TERMS.index("absolute")] * eval_set.guided
        self.deviation = eval_set.training.deviation
        self.has_interval = sums.shape[-1] - len(TERMS) > 1


@dataclass(frozen=True)
class Score:
    title: str
    formula: Callable[[Totals], np.ndarray]
    unitless: bool = False  # so it can be averaged over the variables
    of_quantiles: bool = False
    limits: tuple[float, float] = (0, np.inf)  # to which its confidence interval is clipped


def _correlation(totals: Totals) -> np.ndarray:
    mean = totals.mean
    observed_variance = mean["observed_squared"] - mean["observed"] ** 2
    # The forecast is observation + error, so its moments follow from theirs.
    covariance = mean["product"] - mean["observed"] * mean["error"]
    forecast_variance = observed_variance + 2 * covariance + mean["squared"] - mean["error"] ** 2
    rounding = 1e-9 * (mean["observed_squared"] + mean["squared"])  # all the variance of a constant series
    varies = np.minimum(observed_variance, forecast_variance) > rounding
    spread = np.sqrt(np.where(varies, observed_variance * forecast_variance, np.nan))
    return np.clip((observed_variance + covariance) / spread, -1, 1)


SCORES = {
    "mae": Score("MAE", lambda t: t.mean["absolute"]),
    "rmse": Score("RMSE", lambda t: np.sqrt(t.mean["squared"])),
    "bias": Score("Bias", lambda t: t.mean["error"], limits=(-np.inf, np.inf)),
    "pcc": Score("PCC", _correlation, unitless=True, limits=(-1, 1)),
    "nmae": Score("NMAE", lambda t: ratio(t.sum["absolute"], t.raw_absolute), unitless=True),
    "standardised_mse": Score(
        "Standardised MSE", lambda t: ratio(t.mean["squared"], t.deviation**2), unitless=True
    ),
    "standardised_mae": Score(
        "Standardised MAE", lambda t: ratio(t.mean["absolute"], t.deviation), unitless=True
    ),
    "pinball": Score("Pinball loss", lambda t: t.mean["pinball"], of_quantiles=True),
    "crps": Score("CRPS", lambda t: t.mean["crps"], of_quantiles=True),
    "standardised_crps": Score(
        "Standardised CRPS", lambda t: ratio(t.mean["crps"], t.deviation), unitless=True, of_quantiles=True
    ),
    "coverage": Score(
        "Coverage",
        lambda t: np.where(t.has_interval, t.mean["covered"], np.nan),
        unitless=True,
        of_quantiles=True,
        limits=(0, 1),
    ),
    "width": Score(
        "Mean width", lambda t: np.where(t.has_interval, t.mean["width"], np.nan), of_quantiles=True
    ),
}


def score_names(with_quantiles: bool = False) -> list[str]:
    return [name for name, score in SCORES.items() if with_quantiles or not score.of_quantiles]


def scores_from(sums: np.ndarray, reference: np.ndarray, eval_set: EvaluationSet) -> dict[str, np.ndarray]:
    """`count` and each score, `[..., V + 1]`, from sums `[..., V, term]`. The last is for all variables."""
    totals = Totals(sums, reference, eval_set)
    count = totals.sum["count"]
    scores = {"count": np.concatenate([count, count.sum(axis=-1, keepdims=True)], axis=-1)}
    for name, score in SCORES.items():
        values = score.formula(totals)
        overall = (
            masked.mean(values, -1, keepdims=True)
            if score.unitless
            else np.full_like(values[..., :1], np.nan)
        )
        scores[name] = np.concatenate([values, overall], axis=-1)
    return scores
