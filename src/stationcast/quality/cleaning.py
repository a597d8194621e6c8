"""Reports to clean hourly series, one variable at a time so that few are in memory at once."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import convolve1d

from stationcast._util import memmap
from stationcast.quality.alignment import Aligned, Reports
from stationcast.quality.checks import check, within_limits
from stationcast.quality.derived import add_altimeter, add_humidity, refill_humidity
from stationcast.quality.flags import NEVER, Conditions, Flag, Series
from stationcast.quality.gaps import MAX_GAP_HOURS, Filled, Origin, fill
from stationcast.quality.neighbours import Neighbours

GALE = 17.0
GALE_HOURS = 7
CALM = 0.5
FOG_HUMIDITY = 90.0  # many hygrometers read no higher in fog or rain
FOG_DEPRESSION = 1.5

# A variable comes after those that its tests or its derivation need.
ORDER = (
    "air_temperature",
    "dew_point",
    "relative_humidity",
    "wind_speed",
    "wind_direction",
    "station_pressure",
    "sea_level_pressure",
)

Reanalysis = Callable[[str], np.ndarray | None]  # a variable's name to its `[station, hour]` values


@dataclass
class Cleaned:
    """One variable, from its reports to its filled series."""

    name: str
    series: Series
    filled: Filled
    aligned: Aligned

    def flags(self, stations: pd.Index, hours: pd.DatetimeIndex) -> pd.DataFrame:
        """Each rejected value; for a conflict, both of the values reported."""
        verdict = self.series.verdict
        station, hour = np.nonzero((self.series.rejected_after != NEVER) & (verdict != Flag.CONFLICT))
        value = self.series.measured[station, hour]
        conflicts = np.array(self.aligned.conflicts).reshape(-1, 4)
        station = np.concatenate([station, conflicts[:, 0].astype(int).repeat(2)])
        hour = np.concatenate([hour, conflicts[:, 1].astype(int).repeat(2)])
        names = [member.name.lower() for member in Flag]
        return pd.DataFrame(
            {
                "time": hours[hour],
                "station": stations[station],
                "variable": self.name,
                "value": np.concatenate([value, conflicts[:, 2:].ravel()], dtype=np.float32),
                "test": pd.Categorical.from_codes(verdict[station, hour], names),
            }
        )


def variables_in(reports: pd.DataFrame, stations: pd.DataFrame) -> list[str]:
    """The variables that `stations` report or that can be derived for them."""

    def reported(name: str, by: pd.Series) -> bool:
        parts = memmap.parts(reports)
        return name in reports and any(
            (part[name].notna() & part["station"].isin(by)).any() for part in parts
        )

    found = {name for name in ORDER if reported(name, stations["station"])}
    if {"air_temperature", "dew_point"} <= found:
        found.add("relative_humidity")
    if reported("altimeter_setting", stations["station"][stations["elevation"].notna()]):
        found.add("station_pressure")
    return [name for name in ORDER if name in found]


def clean(
    reports: Reports,
    stations: pd.DataFrame,
    variables: Collection[str],
    max_gap: int = MAX_GAP_HOURS,
    reanalysis: Reanalysis = lambda name: None,
) -> Iterator[Cleaned]:
    """Align, test, derive and fill each of `variables`. `stations` has a row for each on the axis."""
    network = Neighbours(stations["latitude"], stations["longitude"])
    conditions = _conditions(reports)
    parents: dict[str, Cleaned] = {}
    calm = None
    for name in (name for name in ORDER if name in variables):
        aligned = reports.align(name)
        if name == "station_pressure" and "altimeter_setting" in reports.table:
            elevation = stations["elevation"].to_numpy(float)
            aligned.counts["derived"] = add_altimeter(aligned, reports.align("altimeter_setting"), elevation)
        air, dew = parents.get("air_temperature"), parents.get("dew_point")
        series = check(
            aligned, name, network, conditions, air.series if air and name == "dew_point" else None
        )

        if air and dew:  # only humidity comes after both
            aligned.counts["derived"] = add_humidity(series, air.series, dew.series)
        filled = fill(series, max_gap, reanalysis(name), circular=name == "wind_direction")
        if air and dew:
            refill_humidity(filled, air.filled, dew.filled)
        if name == "wind_speed":
            calm = memmap.by_blocks(lambda speed: speed == 0, filled.values)
        if name == "wind_direction" and calm is not None:
            _drop_calm_directions(filled, series, calm)

        cleaned = Cleaned(name, series, filled, aligned)
        needed_later = name in ("air_temperature", "dew_point") and "dew_point" in variables
        parents = {**parents, name: cleaned} if needed_later else {}
        yield cleaned
        del aligned, series, filled, cleaned, air, dew


def _drop_calm_directions(filled: Filled, series: Series, calm: np.ndarray) -> None:
    for rows in memmap.blocks(calm.shape):
        accepted = series.rejected_after[rows][calm[rows]] == NEVER
        filled.values[rows][calm[rows]] = np.nan
        filled.origin[rows][calm[rows]] = np.where(accepted, Origin.MISSING, Origin.REJECTED)


def _conditions(reports: Reports) -> Conditions:
    foggy = memmap.by_blocks(
        lambda values: values >= FOG_HUMIDITY, reports.align("relative_humidity").measured
    )
    if "dew_point" in reports.table:
        air, dew = (reports.align(name).measured for name in ("air_temperature", "dew_point"))
        for rows in memmap.blocks(foggy.shape):
            foggy[rows] |= np.abs(within_limits(air[rows], "air_temperature") - dew[rows]) <= FOG_DEPRESSION
    wind = reports.align("wind_speed").measured
    calm = memmap.by_blocks(lambda speed: within_limits(speed, "wind_speed") <= CALM, wind)
    return Conditions(foggy, calm, memmap.by_blocks(_stormy, wind))


def _stormy(wind: np.ndarray) -> np.ndarray:
    # The origin makes the window end at each hour. One gale report may itself be the fault.
    gales = (within_limits(wind, "wind_speed") >= GALE).view(np.int8)
    return convolve1d(gales, np.ones(GALE_HOURS), axis=1, mode="constant", origin=-(GALE_HOURS // 2)) >= 2
