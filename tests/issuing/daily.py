"""The moment at which the tests' daily job runs, and ways to read what it issued."""

import pandas as pd

RUN = "forecast_reference_time"
HOUR = pd.Timedelta(hours=1)
NOW = pd.Timestamp("2024-03-25T07:00")
NEWEST_RUN = pd.Timestamp("2024-03-25T00:00")


def issued_at(table):
    (time,) = table[RUN].unique()
    return time.tz_convert(None)


def bases(table, station=None):
    return set(table["basis"] if station is None else table["basis"][table["station"] == station])


def only_warning(table):
    (sentence,) = table.attrs["warnings"]
    return sentence


def blank(table, rows, columns):
    table = table.copy()
    table.loc[rows, columns] = float("nan")
    return table
