"""What `auto` forecasts where the NWP is missing, and for a silent sensor that has no NWP."""

import numpy as np

from stationcast._util import masked
from stationcast.features.anchor import DECAY, MEMORY_DAYS, Anchored
from stationcast.features.fading import Gaps
from stationcast.features.neighbours import borrow
from stationcast.features.silence import freshness
from stationcast.models.linear.ridge import Ridge

OFFSET_STEP = 5  # hours between the reports compared; it is prime to 24, so all times of day come up
OFFSET_PRIOR = 2.0  # in such reports: the pull towards no offset


def with_fallback(forecast: np.ndarray, anchored: Anchored, without_nwp: Ridge | None) -> np.ndarray:
    """`forecast`, fading into that of `without_nwp` wherever the NWP is missing."""
    forecast = follow_neighbours(forecast, anchored)
    missing, batch = np.isnan(anchored.reference), anchored.batch
    if without_nwp is None or not missing.any():
        return forecast
    alone = batch.without_nwp()
    fallback = follow_neighbours(without_nwp.predict(alone), without_nwp.anchor.at(alone))
    return Gaps(missing, batch.task.variables).fade(forecast, fallback, batch.replay)


def follow_neighbours(forecast: np.ndarray, anchored: Anchored) -> np.ndarray:
    """As a sensor without NWP falls silent, its forecast takes on the anomaly forecast for its neighbours."""
    fresh = freshness(anchored.observed)
    stale = (1 - fresh) * ~anchored.anchor.guided
    if not stale.any():
        return forecast
    around, trust = borrow(forecast - anchored.usual, fresh, anchored.batch.replay)
    return forecast + stale * trust * (anchored.usual + _offset(anchored) + around - forecast)


def _offset(anchored: Anchored) -> np.ndarray:
    """`[B, 1, N, V]`: a decaying mean of each station's anomaly less its neighbours'."""
    batch, width = anchored.batch, 24 * MEMORY_DAYS
    hours = batch.past(width)
    # The same hours serve every issue time, so the offset changes smoothly from one to the next.
    columns = -hours[:, :1] % OFFSET_STEP + np.arange(0, width, OFFSET_STEP)
    rows = np.arange(len(batch))[:, None]
    anomalies = batch.reports(width)[rows, columns] - anchored.anchor.climate.at(
        hours[rows, columns], batch.replay
    )
    around, trust = borrow(anomalies, np.ones_like(anomalies), batch.replay)
    weights = DECAY ** ((width - columns) / 24)[..., None, None] * (trust > 0) * ~np.isnan(anomalies)
    total = (weights * masked.fill(anomalies - around)).sum(axis=1, keepdims=True)
    return (total / (weights.sum(axis=1, keepdims=True) + OFFSET_PRIOR)).astype(np.float32)
