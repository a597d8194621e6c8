"""Where a forecast is missing, it fades into a poorer one instead of jumping to it.

The difference between the two is taken for an Ornstein-Uhlenbeck process along the lead, and is filled in
by its expectation given the nearest lead on either side at which it is known (simple kriging; Rasmussen and
Williams, Gaussian Processes for Machine Learning, 2006, sections 2.2 and 4.2). At the issue time it is zero.
"""

from collections.abc import Sequence

import numpy as np

from stationcast._util import masked
from stationcast.features.neighbours import borrow, is_large_scale
from stationcast.replay.replay import Replay

# The e-folding time of a difference, for a variable that follows the weather systems and for any other.
LARGE_SCALE_HOURS, LOCAL_HOURS = 72.0, 12.0
TREND_SPAN, TREND_HOURS = 3, 16.0  # a trend is measured over the first, and dies away over the second


class Gaps:
    """The leads at which a forecast `[B, H, N, V]` is missing."""

    def __init__(self, missing: np.ndarray, variables: Sequence[str]) -> None:
        self.missing, horizon = missing, missing.shape[1]
        leads = np.arange(1, horizon + 1, dtype=np.float32)[:, None, None]
        before = np.maximum.accumulate(np.where(missing, 0, leads), axis=1)
        after = np.minimum.accumulate(np.where(missing, np.inf, leads)[:, ::-1], axis=1)[:, ::-1]
        hours = np.where(is_large_scale(variables), LARGE_SCALE_HOURS, LOCAL_HOURS).astype(np.float32)
        left, right = np.exp((before - leads) / hours), np.exp((leads - after) / hours)
        right = np.where(missing, right, 0)
        both = 1 - (left * right) ** 2
        left_weight, right_weight = left * (1 - right**2) / both, right * (1 - left**2) / both
        self._weights = (left_weight * (before > 0), right_weight)
        self._ends = [end.clip(1, horizon).astype(np.intp) - 1 for end in (before, after)]
        self._coasting = (leads - before) * np.exp((before - leads) / TREND_HOURS) * np.isinf(after)
        self._coasting *= is_large_scale(variables)
        # The variance that is left, as a share of what is left given the issue time alone.
        variance = 1 - left_weight * left - right_weight * right
        share = np.clip(variance / (1 - np.exp(-2 * leads / hours)), 0, 1)
        self.unexplained = np.where(is_large_scale(variables), share**1.5, share)  # the trend explains some

    def fade(self, forecast: np.ndarray, fallback: np.ndarray, replay: Replay) -> np.ndarray:
        """`forecast` where known. Elsewhere `fallback`, plus their difference nearby in lead or space."""
        difference = forecast - fallback
        covered = np.asarray(~self.missing.all(axis=1, keepdims=True))
        around, trust = borrow(self._carry(difference) + self._drift(difference), covered, replay)
        own = difference - around * trust
        filled = fallback + around * trust + self._carry(own) + self._drift(own)
        return np.where(self.missing, filled, forecast)

    def unknown(self, replay: Replay) -> np.ndarray:
        """The share of the fallback's error variance that `fade` leaves: 0 to 1."""
        _, trust = borrow(self.unexplained, 1 - self.unexplained, replay)
        return np.minimum(self.unexplained, 1 - trust**2)

    def at_ends(self, values: np.ndarray) -> np.ndarray:
        """`values`, interpolated across each gap or held after the last known lead, if there is any."""
        return masked.fill(masked.ratio(self._carry(values), np.add(*self._weights)), values)

    def _carry(self, values: np.ndarray) -> np.ndarray:
        known = np.where(self.missing, 0, values)
        left, right = (np.take_along_axis(known, end, axis=1) for end in self._ends)
        return self._weights[0] * left + self._weights[1] * right

    def _drift(self, values: np.ndarray) -> np.ndarray:
        """After the last known lead, a large-scale variable keeps its trend for a while."""
        last = self._ends[0][:, -1:]
        end, start = (
            np.take_along_axis(values, at, axis=1) for at in (last, np.maximum(last - TREND_SPAN, 0))
        )
        return masked.fill(end - start) / TREND_SPAN * self._coasting
