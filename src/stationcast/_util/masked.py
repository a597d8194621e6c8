"""Arithmetic on arrays in which NaN means missing."""

import numpy as np

Axes = int | tuple[int, ...]

# Beyond this many deviations a predictor is an outlier, and would only swamp the rest.
LARGEST_PREDICTOR = 8


def fill(values: np.ndarray, default: np.ndarray | float = 0.0) -> np.ndarray:
    return np.where(np.isnan(values), default, values)


def ratio(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`total / weight`, and NaN where there is no weight."""
    return total / np.where(weight > 0, weight, np.nan).astype(total.dtype)


def mean(values: np.ndarray, axis: Axes, keepdims: bool = False) -> np.ndarray:
    """Like `nanmean`, but an empty slice is an ordinary NaN and not a warning."""
    present = ~np.isnan(values)
    return ratio(
        np.where(present, values, 0).sum(axis, keepdims=keepdims), present.sum(axis, keepdims=keepdims)
    )


def median(values: np.ndarray, axis: int) -> np.ndarray:
    """Like `nanmedian`, but many times faster on a short axis, and an empty slice is an ordinary NaN."""
    values = np.moveaxis(values, axis, -1)
    rows = np.sort(values.reshape(-1, values.shape[-1]), axis=1)
    count, index = (~np.isnan(rows)).sum(axis=1), np.arange(len(rows))
    return ((rows[index, (count - 1) // 2] + rows[index, count // 2]) / 2).reshape(values.shape[:-1])


def deviation(values: np.ndarray, axis: Axes) -> np.ndarray:
    """A standard deviation that is safe to divide by: one where there is no spread."""
    spread = np.sqrt(mean((values - mean(values, axis, keepdims=True)) ** 2, axis))
    return np.where(spread > 1e-4, spread, 1).astype(np.float32)


def moments(values: np.ndarray) -> np.ndarray:
    """The mean and deviation of each column of `[..., P]`, stacked."""
    axes = tuple(range(values.ndim - 1))
    values = values.astype(float)
    return np.stack([fill(mean(values, axes)), deviation(values, axes)]).astype(np.float32)


def standardise(values: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Predictors on a common scale, with their mean in place of what is missing."""
    scaled = values - moments[0]
    scaled /= moments[1]
    scaled[np.isnan(scaled)] = 0
    return np.clip(scaled, -LARGEST_PREDICTOR, LARGEST_PREDICTOR, out=scaled)


def carry_forward(values: np.ndarray) -> np.ndarray:
    """Fill each gap along axis 1 with the value before it."""
    steps = np.arange(values.shape[1]).reshape(-1, *[1] * (values.ndim - 2))
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, steps), axis=1)
    return np.take_along_axis(values, latest, axis=1)
