"""Reports at their own times become one value per station and hour."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stationcast._util import memmap
from stationcast.quality.flags import trailing_sum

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
        self._opening = (hours[0] - pd.Timedelta(minutes=30)).to_datetime64()
        self._ids = pd.Categorical(table["station"])
        self._times = table["time"].to_numpy()
        self._bounds, self._places = self._sort_by_station()
        self._seconds = self._by_station(memmap.by_blocks(self._seconds_of, self._times))

    def _seconds_of(self, times: np.ndarray) -> np.ndarray:
        return -((self._opening - times) // np.timedelta64(1, "s"))

    def _sort_by_station(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each station's rows start, and where each row goes: a counting sort, block by block."""
        ignored = len(self.stations)
        position = self.stations.get_indexer(self._ids.categories)

        def station_of(codes: np.ndarray, times: np.ndarray) -> np.ndarray:
            station, seconds = position[codes], self._seconds_of(times)
            on_axis = (station >= 0) & (seconds >= 0) & (seconds < len(self.hours) * HOUR)
            return np.where(on_axis, station, ignored).astype(np.min_scalar_type(ignored))

        stations = memmap.by_blocks(station_of, self._ids.codes, self._times)
        counts = sum(np.bincount(part, minlength=ignored + 1) for part in memmap.parts(stations))
        bounds = np.cumsum(counts) - counts
        free, places = bounds.copy(), memmap.empty(stations.shape, np.min_scalar_type(len(stations)))
        for rows in memmap.blocks(stations.shape):
            order, here = (
                np.argsort(stations[rows], kind="stable"),
                np.bincount(stations[rows], minlength=len(free)),
            )
            free += here
            places[rows][order] = np.arange(len(order)) + np.repeat(free - np.cumsum(here), here)
        return bounds, places

    def _by_station(self, column: np.ndarray) -> np.ndarray:
        ordered = memmap.empty(column.shape, column.dtype)
        for rows in memmap.blocks(column.shape):
            ordered[self._places[rows]] = column[rows]
        return ordered

    def align(self, variable: str) -> Aligned:
        shape = (len(self.stations), len(self.hours))
        aligned = Aligned(memmap.empty(shape, np.float32), memmap.empty(shape, np.float32))
        column = (
            self._by_station(self.table[variable].to_numpy(np.float32)) if variable in self.table else None
        )
        for station in memmap.each(range(len(self.stations))):
            aligned.measured[station] = aligned.early[station] = np.nan
            rows = slice(self._bounds[station], self._bounds[station + 1])
            if column is not None and (present := ~np.isnan(column[rows])).any():
                seconds, values = self._seconds[rows][present], column[rows][present]
                order = np.argsort(seconds, kind="stable")
                self._align_station(aligned, station, seconds[order], values[order], variable)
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
