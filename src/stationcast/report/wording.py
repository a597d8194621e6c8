"""How a page names things."""

import pandas as pd

from stationcast.variables import VARIABLES
from stationcast.verification.results import ALL
from stationcast.verification.scores import SCORES

SIMULATED = "Simulated data"


def words(name: str) -> str:
    """`air_temperature` as "Air temperature"."""
    return "All variables" if name == ALL else name.replace("_", " ").capitalize()


def with_unit(variable: str) -> str:
    return words(variable) if variable == ALL else f"{words(variable)} ({VARIABLES[variable].unit})"


def score_title(score: str, variable: str) -> str:
    title = SCORES[score].title
    return title if SCORES[score].unitless else f"{title} ({VARIABLES[variable].unit})"


def day(time: pd.Timestamp) -> str:
    return f"{time.day} {time:%b %Y}"


def moment(time: pd.Timestamp) -> str:
    return f"{day(time)}, {time:%H:%M} UTC"
