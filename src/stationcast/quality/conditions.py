"""The weather that explains odd readings: fog, calms and gales."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from stationcast.variables import VARIABLES

GALE = 17.0  # m/s
GALE_HOURS = 7
CALM = 0.5
FOG_HUMIDITY = 90.0  # many hygrometers read no higher in fog or rain
FOG_DEPRESSION = 1.5
NEEDED = ("air_temperature", "dew_point", "relative_humidity", "wind_speed")


class Conditions(NamedTuple):
    """Masks of one station's hours."""

    foggy: np.ndarray
    calm: np.ndarray
    stormy: np.ndarray  # in a gale, or just after one


def conditions(measured: Callable[[str], np.ndarray]) -> Conditions:
    """From the station's untested hourly values of the `NEEDED` variables, by name."""
    foggy = measured("relative_humidity") >= FOG_HUMIDITY
    if not np.isnan(dew := measured("dew_point")).all():
        air = VARIABLES["air_temperature"].within_limits(measured("air_temperature"))
        foggy |= np.abs(air - dew) <= FOG_DEPRESSION
    wind = VARIABLES["wind_speed"].within_limits(measured("wind_speed"))
    # The origin makes the window end at each hour. One gale report may itself be the fault.
    gales = (wind >= GALE).view(np.int8)
    recent = convolve1d(gales, np.ones(GALE_HOURS), mode="constant", origin=-(GALE_HOURS // 2))
    return Conditions(foggy, wind <= CALM, recent >= 2)
