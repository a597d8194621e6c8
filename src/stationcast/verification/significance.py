"""Whether a difference is more than noise: by a block bootstrap over days, and a paired test over seeds."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from stationcast._util import masked
from stationcast.verification.results import CONFIDENCE

RESAMPLES = 1000
FEWEST_DAYS = 6
FEWEST_BLOCKS = 2


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A circular block bootstrap over the days that were scored. Every model meets the same resamples.

    A test period holds few independent blocks, and percentiles of the resamples would be too narrow. So an
    interval is the estimate ± t × s × √(n ÷ (n − b)), for n days in blocks of b. Here s is the resamples'
    standard deviation, the root corrects its bias, and Student's t has 1.5 (n ÷ b − 1) degrees of freedom.
    """

    weights: np.ndarray  # [1 + R, day]: how often each day is drawn; the first row is the period itself
    days: int
    block: int

    @classmethod
    def over(cls, scored: np.ndarray, horizon: int) -> Self:
        """`scored` says, for consecutive days, which have any case."""
        positions = np.flatnonzero(scored)
        days = len(positions)
        block = max(round(math.sqrt(days)), math.ceil(horizon / 24))
        resamples = RESAMPLES if days >= max(FEWEST_DAYS, FEWEST_BLOCKS * block) else 0
        weights = np.zeros((1 + resamples, len(scored)))
        weights[0] = 1
        if resamples:
            starts = np.random.default_rng(0).integers(days, size=(resamples, math.ceil(days / block), 1))
            drawn = (starts + np.arange(block)).reshape(resamples, -1)[:, :days] % days
            np.add.at(weights, (np.arange(1, resamples + 1)[:, None], positions[drawn]), 1)
        return cls(weights, days, block)

    @property
    def possible(self) -> bool:
        return len(self.weights) > 1

    def resample(self, daily: np.ndarray) -> np.ndarray:
        """Sums `[day, ...]` to `[1 + R, ...]`."""
        return np.tensordot(self.weights, daily, 1)

    def interval(self, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bounds for a statistic, given its value in the period and in each resample, `[1 + R, ...]`."""
        margin = special.stdtrit(self._freedom, (1 + CONFIDENCE) / 2) * self._standard_error(estimates)
        return estimates[0] - margin, estimates[0] + margin

    def p_value(self, estimates: np.ndarray) -> np.ndarray:
        """Two-sided, against a true value of zero."""
        error = np.maximum(self._standard_error(estimates), 1e-12)
        return 2 * special.stdtr(self._freedom, -np.abs(estimates[0]) / error)

    @property
    def _freedom(self) -> float:
        # Overlapping blocks carry half as much again as the blocks that fit side by side.
        return 1.5 * (self.days / self.block - 1)

    def _standard_error(self, estimates: np.ndarray) -> np.ndarray:
        if not self.possible:
            return np.full(estimates.shape[1:], np.nan)
        # A resample can miss every day on which a variable was measured.
        known = (~np.isnan(estimates[1:])).sum(axis=0)
        centred = estimates[1:] - masked.mean(estimates[1:], 0)
        variance = masked.ratio(np.nansum(centred**2, axis=0), known - 1)
        return np.sqrt(variance * self.days / (self.days - self.block))


def paired_t(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The t statistic and two-sided p-value of `[seed, ...]`; NaN where the seed changes nothing."""
    seeds, spread = len(differences), differences.std(axis=0, ddof=1)
    statistic = differences.mean(axis=0) / np.where(spread > 1e-12, spread, np.nan) * math.sqrt(seeds)
    return statistic, 2 * special.stdtr(seeds - 1, -np.abs(statistic))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment: the i-th smallest of m is multiplied by m − i + 1, keeping their order.

    A NaN is no test, and does not count towards m.
    """
    p_values = np.asarray(p_values, dtype=float)
    tests = int((~np.isnan(p_values)).sum())
    order = np.argsort(p_values)[:tests]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(tests, 0, -1)), 1)
    return adjusted
