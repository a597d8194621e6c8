"""Lists, levels and durations as users give them, on the command line or in Python."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta

from stationcast.errors import StationcastError

# Several values are a sequence, or text with commas between them.
Several = str | float | Iterable[str | float]

MOST_LEVELS = 99
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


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
    numbers = [read_number(text.removesuffix("%")) for text in texts]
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
    seconds = read_number(number) * _SECONDS.get(text[len(number) :], math.nan)
    if not 0 < seconds < math.inf:
        raise StationcastError(f"--time-budget is '{given}'. Give seconds, or a time such as 90s, 10m or 2h.")
    return seconds


def read_number(text: str) -> float:
    """NaN if the text is not a number."""
    try:
        return float(text)
    except ValueError:
        return math.nan
