import re

import pandas as pd
import pytest

from stationcast.errors import StationcastError
from stationcast.readers.dispatch import read_observations
from stationcast.readers.source import ReadOptions
from tests.readers.tables import reports, stamps, write


def times(folder, header, cells, **options):
    rows = "".join(f"{cell};{number}\n" for number, cell in enumerate(cells))
    return stamps(reports(folder, f"{header};temp\n{rows}", **options)["time"])


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[
            ("time", cell)
            for cell in (
                "2024-03-13T14:00:00.000Z",
                "2024-03-13 19:30+05:30",
                "2024-03-13 10:00 EDT",
                "2024/3/13 14:00",
                "13/03/2024 14:00",
                "3/13/24 2:00 PM",
                "13.03.24 14.00",
                "13-Mar-2024 14:00",
                "Wed, March 13, 2024 2 pm",
                "2024031314",
                "202403131400",
                "1710338400",
                "1710338400000",
                "45364.58333",
            )
        ],
        ("Date;Time", "2024-03-13;14:00:00"),
        ("Date;Time", "45364;0.583333"),
        ("Date;Time (UTC+2)", "20240313;1600"),
        ("Date;Hour", "13/03/2024;14"),
        ("Year;Month;Day;Hour;Minute", "2024;3;13;14;0"),
        ("Date Time, GMT-05:00", "2024-03-13 09:00"),
        ("Time (Europe/Vienna)", "2024-03-13 15:00"),
        ("time;tz", "2024-03-13 23:00;Asia/Tokyo"),
        ("time_local;time_utc", "2024-03-13 15:00;2024-03-13 14:00"),
        ("time;DateTime (UTC)", "2024-03-13 15:00;2024-03-13 14:00"),
    ],
)
def test_spellings_of_a_time(tmp_path, header, cell):
    assert times(tmp_path, header, [cell]) == ["2024-03-13 14:00"]


def test_the_ends_of_a_day(tmp_path):
    found = times(tmp_path, "date;time", ["2024-03-13;12:00 AM", "2024-03-13;12:00 PM", "2024-03-13;24:00"])
    assert found == ["2024-03-13 00:00", "2024-03-13 12:00", "2024-03-14 00:00"]
    assert times(tmp_path, "date;time", ["2024-03-13;30", "2024-03-13;130"])[0] == "2024-03-13 00:30"


def test_the_order_of_day_and_month_comes_from_the_column_or_the_option(tmp_path):
    assert times(tmp_path, "time", ["01/02/2024 0:00", "13/02/2024 0:00"])[0] == "2024-02-01 00:00"
    assert times(tmp_path, "time", ["01/02/2024 0:00", "01/13/2024 0:00"])[0] == "2024-01-02 00:00"
    assert times(tmp_path, "time", ["01/02/2024 0:00"], day_first=True) == ["2024-02-01 00:00"]
    assert times(tmp_path, "time", ["01/02/2024 0:00"], day_first=False) == ["2024-01-02 00:00"]


@pytest.mark.parametrize(
    ("header", "cells", "options", "message"),
    [
        ("time", ["01/02/2024 0:00"], {}, "--day-first or --month-first"),
        ("time", ["24/03/13 0:00", "24/03/14 0:00"], {}, "the day, the month or the year"),
        ("time", ["13/02/2024 0:00", "02/14/2024 0:00"], {}, "Use one order"),
        ("time", ["02/14/2024 0:00"], {"day_first": True}, "does not fit --day-first"),
        ("time", ["2024-02-30 00:00"], {}, "'2024-02-30 00:00' under 'time' is not a date"),
        ("time", ["0024-02-03 00:00"], {}, "not between"),
        ("time", ["2024-02-03 00:00", ""], {}, "line 3: the empty cell"),
        ("time", ["14:00"], {}, "no column holds the date"),
        ("date", ["2024-02-03"], {}, "no time of day"),
        ("Local time", ["2024-02-03 00:00"], {}, "--time-zone"),
        ("Time (CST)", ["2024-02-03 00:00"], {}, "--time-zone"),
        ("All times are local\ntime", ["2024-02-03 00:00"], {}, "--time-zone"),
        ("time", ["2024-02-03 00:00 IST"], {}, "--time-zone"),
        ("time", ["2024-02-03 00:00+01:00", "2024-02-03 01:00"], {}, "states no zone, unlike other rows"),
        ("time", ["2021-10-31 01:00", "2021-10-31 02:00", "2021-10-31 02:00"], {}, "comes twice"),
        ("time", ["2021-03-28 02:30"], {"time_zone": "Europe/Vienna"}, "never happened"),
        ("time", ["2024-02-03 00:00"], {"time_zone": "Mars/Olympus"}, "is unknown"),
    ],
)
def test_doubtful_times_are_refused(tmp_path, header, cells, options, message):
    with pytest.raises(StationcastError, match=re.escape(message)):
        times(tmp_path, header, cells, **options)


def test_the_zone_option_applies_only_to_times_that_state_none(tmp_path):
    cells = ["2024-07-01 12:00", "2024-07-01T12:00Z"]
    assert times(tmp_path, "time", cells, time_zone="europe/vienna") == [
        "2024-07-01 10:00",
        "2024-07-01 12:00",
    ]
    assert times(tmp_path, "time", cells[:1], time_zone="UTC-03:30") == ["2024-07-01 15:30"]
    assert times(tmp_path, "time_utc", cells[:1], time_zone="Asia/Tokyo") == ["2024-07-01 12:00"]


@pytest.mark.parametrize("step", ["h", "20min"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_comes_twice_is_resolved_by_the_order_of_the_rows(step, order):
    utc = pd.date_range("2021-10-30 22:00", "2021-10-31 04:00", freq=step, tz="UTC").repeat(2)[::order]
    local = utc.tz_convert("Europe/Vienna").tz_localize(None)
    table = pd.DataFrame({"time": local, "station": ["A", "B"] * (len(utc) // 2), "temp": 5.0})
    assert stamps(read_observations(table, ReadOptions(time_zone="Europe/Vienna")).reports["time"]) == stamps(
        utc
    )


def test_that_hour_given_once_is_left_out_and_reported(tmp_path):
    path = write(tmp_path, "time,temp\n2021-10-31 01:00,1\n2021-10-31 02:00,2\n2021-10-31 03:00,3\n")
    reading = read_observations(path, ReadOptions(time_zone="Europe/Vienna"))
    assert stamps(reading.reports["time"]) == ["2021-10-30 23:00", "2021-10-31 02:00"]
    assert any("comes twice" in note for note in reading.notes)
