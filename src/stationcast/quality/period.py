"""The hours that a set of reports spans."""

import numpy as np
import pandas as pd

from stationcast.errors import StationcastError
from stationcast.quality.alignment import AGREEMENT, ROUTINE_HOURS, Reports, nearest_hour

STRAY_DAYS = 366  # away from the rest
STRAY_DATES = 2  # at most, among the reports that stand so far apart
YEARS = (1700, 2200)


def check_for_strays(reports: pd.DataFrame, label: str, cure: str) -> None:
    """Refuse a few reports that are so far from the rest that they would double the time axis."""
    day = reports["time"].to_numpy().astype("datetime64[D]")
    dates = np.sort(pd.unique(day.view(np.int64)))
    spells = np.split(dates, 1 + np.flatnonzero(np.diff(dates) > STRAY_DAYS))
    main = [spell for spell in spells if len(spell) > STRAY_DATES]
    if not main:
        main = [max(spells, key=lambda spell: np.isin(day.view(np.int64), spell).sum())]
    first, last = main[0][0], main[-1][-1]
    furthest = dates[0] if first - dates[0] > dates[-1] - last else dates[-1]
    if dates[-1] - dates[0] > 2 * (last - first):
        stray = reports.iloc[int(np.argmax(day.view(np.int64) == furthest))]
        raise StationcastError(
            f"{label}: station {stray['station']} has a report dated {np.datetime64(int(furthest), 'D')}, but "
            f"the other reports run from {np.datetime64(int(first), 'D')} to {np.datetime64(int(last), 'D')}. "
            f"Correct its time, or {cure}."
        )
    for date in dates[[0, -1]].astype("datetime64[D]"):
        if not YEARS[0] <= date.astype("datetime64[Y]").astype(int) + 1970 <= YEARS[1]:
            raise StationcastError(f"{label} has a report dated {date}. Correct its time, or {cure}.")


def first_hour(reports: pd.DataFrame) -> pd.Timestamp:
    return nearest_hour(pd.Series([reports["time"].min()])).iloc[0]


def last_hour(reports: pd.DataFrame) -> pd.Timestamp:
    """The newest hour that gets a value. A report at 10:40 from an on-the-hour station does not open 11:00."""
    end = nearest_hour(pd.Series([reports["time"].max()])).iloc[0]
    hours = pd.date_range(end=end, periods=2 * ROUTINE_HOURS + 2, freq="h")
    recent = reports[reports["time"] >= hours[0] - pd.Timedelta(hours=1)]
    if (recent["time"] == end).any():
        return end
    tail = Reports(recent, pd.Index(np.asarray(recent["station"].unique())), hours)
    served = np.zeros(len(hours), bool)
    for name in AGREEMENT.keys() & set(recent):
        served |= ~np.isnan(tail.align(name).measured).all(axis=0)
    return hours[served][-1]


def hourly(first: pd.Timestamp, last: pd.Timestamp) -> pd.DatetimeIndex:
    return pd.date_range(first, last, freq="h", name="time").as_unit("ns")
