"""The hours that a set of reports spans."""

import numpy as np
import pandas as pd

from stationcast._util import memmap
from stationcast.errors import StationcastError
from stationcast.quality.alignment import AGREEMENT, ROUTINE_HOURS, Reports, nearest_hour

STRAY_DAYS = 366  # away from the rest
STRAY_DATES = 2  # at most, among the reports that stand so far apart
NEWEST_STRAY_DAYS = 20
NEWEST_STRAY_TIMES = 2
YEARS = (1700, 2200)


def check_for_strays(reports: pd.DataFrame, label: str) -> None:
    """Refuse a few reports that are so far from the rest that they would double the time axis."""
    times = reports["time"].to_numpy()
    days = (part.astype("datetime64[D]").view(np.int64) for part in memmap.parts(times))
    counts = pd.concat([pd.Series(part).value_counts() for part in days]).groupby(level=0).sum()
    dates = counts.index.to_numpy()
    spells = np.split(dates, 1 + np.flatnonzero(np.diff(dates) > STRAY_DAYS))
    main = [spell for spell in spells if len(spell) > STRAY_DATES]
    main = main or [max(spells, key=lambda spell: counts[spell].sum())]
    oldest, first, last, newest = np.array([dates[0], main[0][0], main[-1][-1], dates[-1]], "datetime64[D]")
    cure = "Correct its time, or leave it out with --since or --until."
    if newest - oldest > 2 * (last - first):
        stray = oldest if first - oldest > newest - last else newest
        row = int(np.argmax(times.astype("datetime64[D]") == stray))
        raise StationcastError(
            f"{label}: station {reports['station'].iloc[row]} has a report dated "
            f"{stray}, but the other reports run from {first} to {last}. {cure}"
        )
    for date in (oldest, newest):
        if not YEARS[0] <= date.astype("datetime64[Y]").astype(int) + 1970 <= YEARS[1]:
            raise StationcastError(f"{label} has a report dated {date}. {cure}")


def check_newest(reports: pd.DataFrame, label: str) -> None:
    """Refuse a newest report that stands alone, weeks after the others: it would become the issue time."""
    times = np.sort(reports["time"].unique())[-NEWEST_STRAY_TIMES - 1 :]
    leaps = np.flatnonzero(np.diff(times) > np.timedelta64(NEWEST_STRAY_DAYS, "D"))
    if len(leaps):
        station = reports["station"][reports["time"] == times[-1]].iloc[0]
        others, stray = times[[leaps[0], -1]].astype("datetime64[D]")
        raise StationcastError(
            f"{label}: station {station} has a report dated {stray}, but the other reports end on {others}. "
            "Correct its time, or give the issue time with --at."
        )


def first_hour(reports: pd.DataFrame) -> pd.Timestamp:
    return nearest_hour(pd.Series([part["time"].min() for part in memmap.parts(reports)])).min()


def last_hour(reports: pd.DataFrame) -> pd.Timestamp:
    """The newest hour that gets a value: 10:40 from an on-the-hour station does not open 11:00."""
    end = nearest_hour(pd.Series([part["time"].max() for part in memmap.parts(reports)])).max()
    hours = pd.date_range(end=end, periods=2 * ROUTINE_HOURS + 2, freq="h")
    recent = pd.concat(
        [part[part["time"] >= hours[0] - pd.Timedelta(hours=1)] for part in memmap.parts(reports)]
    )
    if (recent["time"] == end).any():
        return end
    tail = Reports(recent, pd.Index(np.asarray(recent["station"].unique())), hours)
    served = np.zeros(len(hours), bool)
    for name in AGREEMENT.keys() & set(recent):
        served |= ~np.isnan(tail.align(name).measured).all(axis=0)
    return hours[served][-1]


def hourly(first: pd.Timestamp, last: pd.Timestamp) -> pd.DatetimeIndex:
    return pd.date_range(first, last, freq="h", name="time").as_unit("ns")
