"""What the GRIB and NetCDF readers hand to the extractor."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from stationcast.errors import StationcastError
from stationcast.readers.grids.cells import Cells
from stationcast.readers.units import to_our_units
from stationcast.variables import LIMITS

GRAVITY = 9.80665
ENSEMBLE_MEAN = -1  # in place of a member's number

# Every quantity that is read, and the variable whose units it shares.
UNITS_LIKE = {
    "air_temperature": "air_temperature",
    "dew_point": "dew_point",
    "relative_humidity": "relative_humidity",
    "specific_humidity": "specific_humidity",
    "mixing_ratio": "specific_humidity",
    "station_pressure": "station_pressure",
    "sea_level_pressure": "sea_level_pressure",
    "other_sea_level_pressure": "sea_level_pressure",  # a centre's own reduction, used for want of the usual
    "wind_speed": "wind_speed",
    "wind_direction": "wind_direction",
    "u": "eastward_wind",
    "v": "northward_wind",
    "wind_speed_100m": "wind_speed",
    "u_100m": "eastward_wind",
    "v_100m": "northward_wind",
    "wind_gust": "wind_speed",
    "cloud_cover": "relative_humidity",
    "elevation": "elevation",
}


class Field(NamedTuple):
    """One quantity at one time, at the chosen cells and in our units."""

    quantity: str
    run: datetime | None  # None for analyses, and where only the valid time is known
    time: datetime | None  # None only for elevation
    member: int
    cells: Cells
    values: np.ndarray
    along_grid: bool = False  # a wind component along the grid's axes, not east or north


@dataclass
class LeftOut:
    """What a reader passed over that a user might have expected it to use."""

    spread: set[tuple[datetime | None, datetime]] = field(default_factory=set)  # run and time


def convert(values: np.ndarray, unit: str, quantity: str, where: str) -> np.ndarray:
    """`values` in our unit. Refuses a field that cannot be what it says it is."""
    if quantity == "geopotential":
        return values / GRAVITY
    variable = UNITS_LIKE[quantity]
    try:
        converted = to_our_units(values, unit, variable)
    except StationcastError as error:
        raise StationcastError(f"{where}: {error} Correct its units attribute.") from None
    low, high = LIMITS.get(variable, (-np.inf, np.inf))
    if variable == "relative_humidity":
        low, high = -10, 200  # models allow supersaturation
    impossible = converted[(converted < low) | (converted > high)]
    if 2 * impossible.size > np.isfinite(converted).sum():
        raise StationcastError(
            f"{where} holds values such as {values[(converted < low) | (converted > high)][0]:g} '{unit}', "
            f"which no {variable} can be. Correct the unit, or leave the file out if it is an ensemble "
            "spread or an anomaly."
        )
    return converted
