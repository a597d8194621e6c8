"""Options as users give them, on the command line or in Python, turned into checked values."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import TypedDict

import numpy as np

from stationcast.dataset.clock import Time
from stationcast.errors import StationcastError
from stationcast.readers.station_ids import match_station_ids

# Several values are a sequence, or text with commas between them.
Several = str | float | Iterable[str | float]

MOST_LEVELS = 99
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


class BacktestOptions(TypedDict, total=False):
    """What `compare` and `study` share. None means the default, or the protocol's setting."""

    protocol: str | None  # tf-stnet or m2weather
    validation_from: Time | None
    test_from: Time | None
    history: int | None  # hours
    horizon: int | None
    issue_every: int | None  # hours between the forecasts scored; 6 means 00, 06, 12 and 18 UTC
    seeds: Several | None
    quantiles: Several | None  # levels such as 0.1; "none" for none
    time_budget: float | str | timedelta | None  # for each fit: seconds, or text such as "10m"
    keep_forecasts: bool
    hold_out_stations: Several | None  # a count, a fraction, or ids
    withhold_hours: int | None
    cache: str | os.PathLike[str] | None  # a folder that keeps fits and scores, for later calls to reuse


def items(given: Several) -> list[str]:
    """The distinct values, in order."""
    parts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(
        dict.fromkeys(filter(None, (item.strip() for part in parts for item in str(part).split(","))))
    )


def whole_numbers(given: Several, option: str) -> tuple[int, ...]:
    texts = items(given)
    if not texts or not all(re.fullmatch(r"[0-9]{1,9}", text) for text in texts):
        raise StationcastError(
            f"{option} is '{','.join(texts)}'. Give whole numbers with commas between, as 1,2,3."
        )
    return tuple(dict.fromkeys(map(int, texts)))


def parse_levels(given: Several) -> tuple[float, ...]:
    """Rising quantile levels from fractions (0.1,0.9) or percentages (10,90)."""
    texts = items(given)
    if [text.lower() for text in texts] in ([], ["none"]):
        return ()
    numbers = [_number(text.removesuffix("%")) for text in texts]
    in_percent = min(numbers) >= 1 or all(text.endswith("%") for text in texts)
    levels = sorted({round(number / (100 if in_percent else 1), 6) for number in numbers})
    if not all(0 < level < 1 for level in levels) or len(levels) > MOST_LEVELS:
        raise StationcastError(
            f"--quantiles is '{','.join(texts)}'. Give up to {MOST_LEVELS} levels between 0 and 1, "
            "as 0.1,0.5,0.9."
        )
    return tuple(levels)


def parse_seconds(given: float | str | timedelta | None) -> float | None:
    """A time budget: a number of seconds, or text such as 90s, 10m or 1.5h."""
    if given is None:
        return None
    text = str(given.total_seconds() if isinstance(given, timedelta) else given).strip().lower()
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz")
    seconds = _number(number) * _SECONDS.get(text[len(number) :], math.nan)
    if not 0 < seconds < math.inf:
        raise StationcastError(f"--time-budget is '{given}'. Give seconds, or a time such as 90s, 10m or 2h.")
    return seconds


def choose_stations(given: Several, ids: Sequence[str], candidates: np.ndarray) -> np.ndarray:
    """The positions to hold out. A count or share is drawn from `candidates`, always alike."""
    texts = items(given)
    known = match_station_ids(texts, ids)
    alone = isinstance(given, int | float) or (isinstance(given, str) and "," not in given)
    count = _count(texts[0], len(candidates)) if alone and texts else None
    if count is not None and isinstance(given, str) and known:
        if 0 < count < len(ids):
            raise StationcastError(
                f"--hold-out-stations {given} could be a count or a station's id. Write '{given},' for the "
                "station, or a share such as 20%."
            )
        count = None
    if count is None:
        if unknown := [text for text in texts if text not in known]:
            raise StationcastError(
                f"--hold-out-stations: the dataset has no station '{unknown[0]}'. Give ids such as "
                f"{ids[0]}, a count, or a share such as 0.2."
            )
        chosen = np.flatnonzero(np.isin(ids, list(known.values())))
    else:
        chosen = np.sort(np.random.default_rng(0).permutation(candidates)[:count])
    if not 0 < len(chosen) < len(ids) or len(chosen) < (count or 0):
        raise StationcastError(
            f"--hold-out-stations {','.join(texts)} must hold out at least one station and leave one to "
            f"train on. The dataset has {len(ids)}, of which {len(candidates)} report in the test period."
        )
    return chosen


def _count(text: str, stations: int) -> int | None:
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    share = _number(text[:-1]) / 100 if text.endswith("%") else _number(text)
    return max(1, round(share * stations)) if 0 < share < 1 else None


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
