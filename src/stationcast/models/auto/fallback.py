"""What `auto` forecasts where the NWP is missing."""

import numpy as np

from stationcast.features.anchor import Anchored
from stationcast.models.base import Model


def with_fallback(forecast: np.ndarray, anchored: Anchored, without_nwp: Model | None) -> np.ndarray:
    unguided = np.isnan(anchored.reference)
    if without_nwp and unguided.any():
        return np.where(unguided, without_nwp.predict(anchored.batch.without_nwp()), forecast)
    return forecast
