"""Reports at their own times become one value per station and hour."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stationcast.quality.verdicts import trailing_sum

HOUR = 3600
WINDOW_SECONDS = 15 * 60
ROUTINE_HOURS = 24

# Two reports of one moment may differ by rounding, as a METAR does from a SYNOP.
AGREEMENT = {
    "air_temperature": 1.0,
    "dew_point": 1.0,
    "station_pressure": 1.0,
    "sea_level_pressure": 1.0,
    "altimeter_setting": 1.0,
    "relative_humidity": 8.0,
    "wind_speed": 1.1,
    "wind_direction": 10.0,
}


@dataclass
class Aligned:
    """One variable, untested, as `[station, hour]`."""

    measured: np.ndarray  # the nearest report
    early: np.ndarray  # the nearest report stamped at or before the hour
    conflicts: list[tuple[int, int, float, float]] = field(default_factory=list)  # station, hour, both values
    counts: Counter[str] = field(default_factory=Counter)
    hours_unused: dict[int, int] = field(default_factory=dict)  # per station: reports too far from the hour


def nearest_hour(times: pd.Series) -> pd.Series:
    """Half past belongs to the next hour, at which it is already known."""
    return (times.dt.ceil("s") + pd.Timedelta(minutes=30)).dt.floor("h")


class Reports:
    """A table of reports, indexed by station and time. Rows off either axis are ignored.

    With `last_hour_complete`, late reports for the last hour count as having come on time.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        stations: pd.Index,
        hours: pd.DatetimeIndex,
        last_hour_complete: bool = False,
    ) -> None:
        self.table, self.stations, self.hours = table, stations, hours
        self._last_hour_complete = last_hour_complete
        self._span = len(hours) * HOUR
        ids = pd.Categorical(table["station"])
        row = stations.get_indexer(ids.categories)[ids.codes]
        opening = (hours[0] - pd.Timedelta(minutes=30)).to_datetime64()
        key = -((opening - table["time"].to_numpy()) // np.timedelta64(1, "s"))
        off_axis = (row < 0) | (key < 0) | (key >= self._span)
        key += row * self._span
        key[off_axis] = -1
        self._order = np.argsort(key, kind="stable").astype(np.min_scalar_type(len(key)))
        self._key = key[self._order]
        self._bounds = np.searchsorted(self._key, np.arange(len(stations) + 1) * self._span)

    def align(self, variable: str) -> Aligned:
        shape = (len(self.stations), len(self.hours))
        aligned = Aligned(np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32))
        if variable not in self.table:
            return aligned
        column = self.table[variable].to_numpy(np.float32, na_value=np.nan)
        for station in range(len(self.stations)):
            rows = slice(self._bounds[station], self._bounds[station + 1])
            values = column[self._order[rows]]
            present = ~np.isnan(values)
            if present.any():
                seconds = self._key[rows][present] - station * self._span
                self._align_station(aligned, station, seconds, values[present], variable)
        return aligned

    def _align_station(
        self, aligned: Aligned, station: int, seconds: np.ndarray, values: np.ndarray, variable: str
    ) -> None:
        starts = _group_starts(seconds)
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        merged, conflict = _merge(low, high, variable)
        aligned.counts["duplicates"] += len(values) - len(starts)
        aligned.counts["conflicts"] += int(conflict.sum())

        hour, offset = np.divmod(seconds[starts], HOUR)
        offset -= HOUR // 2
        nearest = _nearest(hour, offset)
        close = np.abs(offset) <= WINDOW_SECONDS
        # Off-hour reports are the station's routine if they have lately served most of its hours.
        routine = trailing_sum(hour[nearest], np.where(close[nearest], -1, 1), ROUTINE_HOURS) >= 0
        usable = close | routine[np.searchsorted(hour[nearest], hour)]

        kept = nearest[usable[nearest]]
        aligned.measured[station, hour[kept]] = merged[kept]
        aligned.hours_unused[station] = len(nearest) - len(kept)
        aligned.counts["off_hour"] += int((~close[kept]).sum())
        aligned.conflicts += [(station, hour[i], low[i], high[i]) for i in kept[conflict[kept]]]

        arrived = (offset <= 0) | (self._last_hour_complete & (hour == len(self.hours) - 1))
        early = np.flatnonzero(usable & arrived)
        if len(early):
            early = early[_nearest(hour[early], offset[early])]
            aligned.early[station, hour[early]] = np.where(conflict[early], np.nan, merged[early])


def _group_starts(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))


def _nearest(hour: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The index of each hour's nearest report; of two equally near, the earlier."""
    rank = 2 * np.abs(offset) + (offset > 0)
    starts = _group_starts(hour)
    best = np.minimum.reduceat(rank, starts)
    return np.flatnonzero(rank == np.repeat(best, np.diff(starts, append=len(hour))))


def _merge(low: np.ndarray, high: np.ndarray, variable: str) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each moment's lowest and highest value, and whether they differ by more than rounding."""
    differ = low != high
    spread = np.subtract(high, low, out=np.zeros_like(low), where=differ)
    with np.errstate(invalid="ignore"):  # infinite values are left to the range test
        middle = np.where(np.isfinite(spread), low + spread / 2, high)
        if variable == "wind_direction":
            across_north = (spread > 180) & (spread <= 360)
            middle = np.where(across_north, (middle + 180) % 360, middle)
            spread = np.where(across_north, 360 - spread, spread)
    return middle, spread > AGREEMENT[variable] + 1e-3
