"""How a page names things."""

import pandas as pd

from stationcast.variables import VARIABLES
from stationcast.verification.results import ALL

SCORES = {
    "mae": "MAE",
    "rmse": "RMSE",
    "bias": "Bias",
    "pcc": "PCC",
    "nmae": "NMAE",
    "standardised_mse": "Standardised MSE",
    "standardised_mae": "Standardised MAE",
    "crps": "CRPS",
}
IN_UNITS = ("mae", "rmse", "bias", "crps")
SIMULATED = "Simulated data"


def words(name: str) -> str:
    """`air_temperature` as "Air temperature"."""
    return "All variables" if name == ALL else name.replace("_", " ").capitalize()


def with_unit(variable: str) -> str:
    return words(variable) if variable == ALL else f"{words(variable)} ({VARIABLES[variable].unit})"


def score_title(score: str, variable: str) -> str:
    return f"{SCORES[score]} ({VARIABLES[variable].unit})" if score in IN_UNITS else SCORES[score]


def day(time: pd.Timestamp) -> str:
    return f"{time.day} {time:%b %Y}"


def moment(time: pd.Timestamp) -> str:
    return f"{day(time)}, {time:%H:%M} UTC"
