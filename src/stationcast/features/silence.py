"""How long a sensor has been silent, and how much its last reports still count."""

import numpy as np

FRESH_HOURS, STALE_HOURS = 3, 24


def hours_silent(past: np.ndarray) -> np.ndarray:
    """`[B, 1, N, V]`: how many of the latest hours of `past` are missing, up to `STALE_HOURS`."""
    present = ~np.isnan(past[:, : -STALE_HOURS - 1 : -1])
    return np.where(present.any(axis=1), present.argmax(axis=1), STALE_HOURS)[:, None].astype(np.float32)


def freshness(past: np.ndarray) -> np.ndarray:
    """`[B, 1, N, V]`: 1 up to `FRESH_HOURS` of silence, then falling evenly to 0 at `STALE_HOURS`."""
    return np.clip((STALE_HOURS - hours_silent(past)) / (STALE_HOURS - FRESH_HOURS), 0, 1)
