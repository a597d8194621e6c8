"""Inside the replay, a time is a whole number of hours since 1970, UTC."""

import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stationcast.errors import StationcastError

Time = str | datetime | np.datetime64
HOURS_PER_YEAR = 365.2425 * 24
YEARS = (1700, 2200)  # leaves room for arithmetic on times in nanoseconds


def now() -> pd.Timestamp:
    """The wall clock, in UTC. It is read nowhere else, so that a test can replace `clock.now`."""
    return pd.Timestamp(datetime.now(UTC).replace(tzinfo=None))


def to_hours(times: ArrayLike) -> np.ndarray:
    return np.asarray(times).astype("datetime64[h]").astype(np.int64)


def to_times(hours: ArrayLike) -> np.ndarray:
    return np.asarray(hours).astype("datetime64[h]").astype("datetime64[ns]")


def describe(hour: int) -> str:
    return f"{np.datetime64(int(hour), 'h')}:00Z"


def parse_hour(time: Time, option: str, hint: str = "") -> int:
    """The hour that a user typed for `option`. Only year-first dates are taken: the others are ambiguous."""
    advice = f"{option} {time} is not a time. Write it year first, as 2024-05-20 or 2024-05-20T06:00.{hint}"
    if isinstance(time, str) and not re.match(r"\s*\d{4}", time):
        raise StationcastError(advice)
    try:
        stamp = pd.to_datetime(time, utc=True).tz_localize(None).as_unit("ns")
    except ValueError:
        raise StationcastError(advice) from None
    if not YEARS[0] <= stamp.year <= YEARS[1]:
        raise StationcastError(f"{option} {time} must lie in the years {YEARS[0]} to {YEARS[1]}.")
    if stamp != stamp.floor("h"):
        raise StationcastError(f"{option} {time} is not a whole hour in UTC. Forecasts are hourly.")
    return int(to_hours(stamp.to_datetime64()))


def harmonics(hours: np.ndarray, period: float, count: int) -> np.ndarray:
    """Sines, then cosines, of the first `count` harmonics of a period in hours: `[..., 2·count]`."""
    angle = (2 * np.pi / period) * (hours % period)[..., None] * np.arange(1, count + 1)
    return np.concatenate([np.sin(angle), np.cos(angle)], axis=-1).astype(np.float32)
