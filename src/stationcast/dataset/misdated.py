"""Reports and runs that are dated in the future, or far ahead of all the others."""

from typing import NamedTuple

import pandas as pd
import xarray as xr

from stationcast._util import clock
from stationcast._util.wording import count
from stationcast.dataset.nwp import RUN
from stationcast.dataset.period import describe_after, last_credible_time
from stationcast.dataset.schema import is_simulated
from stationcast.errors import StationcastError
from stationcast.readers.long_tables import ids_in, select_reports

CLOCK_SKEW = pd.Timedelta(minutes=15)
LONGEST_OUTAGE = pd.Timedelta(days=30)


class Misdated(NamedTuple):
    end: pd.Timestamp | None  # after which the reports are misdated; None if none is
    worth_keeping_until: pd.Timestamp | None  # since later appends may bear those up to then out
    sentences: list[str]


def find_misdated(
    reports: pd.DataFrame, now: pd.Timestamp | None = None, at: pd.Timestamp | None = None
) -> Misdated:
    """`now` stands in for the wall clock, and `at` is a given issue time. Simulated data has no present."""
    end, sentences, past = None, [], reports
    if len(reports) and not is_simulated(ids_in(reports)):
        now = clock.now() if now is None else now
        at = now if at is None else at
        if future := describe_after(reports, now + CLOCK_SKEW):
            end = now + CLOCK_SKEW
            sentences.append(
                f"Left out {future}, which is in the future: it is now {now:%Y-%m-%dT%H:%MZ}. "
                "Check the logger's clock, and --time-zone."
            )
            past = reports_until(reports, end)
    if len(past) and (last := last_credible_time(past, None if at is None else at + CLOCK_SKEW)):
        end = last
        sentences.append(
            f"Left out {describe_after(past, last)}, far ahead of all the others, which end by "
            f"{last:%Y-%m-%dT%H:%MZ}. Check the date."
        )
    # If many reports lie in the future, it may be this computer's clock that is wrong.
    if end is None or (past is not reports and last_credible_time(reports, None) is None):
        return Misdated(end, None, sentences)
    return Misdated(end, end + LONGEST_OUTAGE, sentences)


def without_future_runs(guidance: xr.Dataset, now: pd.Timestamp) -> tuple[xr.Dataset, list[str]]:
    """A live forecast counts every run in hand as known, so a misdated one would pass for the newest."""
    times = guidance.indexes.get(RUN, pd.DatetimeIndex([]))
    future = times[times > now + CLOCK_SKEW]
    if future.empty or is_simulated(guidance["station"].to_numpy()):
        return guidance, []
    named = (
        f"dated from {future[0]:%Y-%m-%dT%H:%MZ}, which is in the future: it is now {now:%Y-%m-%dT%H:%MZ}."
    )
    if len(future) == len(times):
        raise StationcastError(f"All the NWP runs are {named} Check their dates, and --time-zone.")
    sentence = f"Left out {count(len(future), 'NWP run')} {named} The runs before are used instead."
    return guidance.sel({RUN: slice(now + CLOCK_SKEW)}), [sentence]


def reports_until(reports: pd.DataFrame, end: pd.Timestamp | None) -> pd.DataFrame:
    return reports if end is None else select_reports(reports, lambda part: part["time"] <= end)
