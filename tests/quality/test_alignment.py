import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationcast.dataset.period import last_hour
from stationcast.dataset.station_reports import Reports
from stationcast.variables import VARIABLES
from tests.quality.weather import START, at, cleaned, rejections


def reports(minutes, values, name="air_temperature"):
    return pd.DataFrame({"time": START + pd.to_timedelta(minutes, unit="min"), "station": "S0", name: values})


def align(frame, hours, name="air_temperature"):
    indexed = Reports(frame, pd.Index(["S0"]), pd.date_range(START, periods=hours, freq="h"))
    return indexed.aligner(VARIABLES[name])(0)


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(-15, 15)), min_size=1), st.randoms())
def test_each_hour_takes_its_nearest_report_and_on_time_the_nearest_by_then(stamps, random):
    stamps = sorted(stamps)
    random.shuffle(stamps)
    aligned = align(
        reports([60 * hour + minute for hour, minute in stamps], [float(m) for _, m in stamps]), 8
    )
    for hour in range(8):
        minutes = sorted(minute for h, minute in stamps if h == hour)
        expected = min(minutes, key=abs, default=np.nan), max((m for m in minutes if m <= 0), default=np.nan)
        np.testing.assert_array_equal((aligned.measured[hour], aligned.early[hour]), expected)


def test_an_occasional_report_far_from_the_hour_is_left_out_and_counted():
    aligned = align(reports([0, 53, 136, 180], [1.0, 2.0, 3.0, 4.0]), 4)
    np.testing.assert_array_equal(aligned.measured, [1, 2, np.nan, 4])
    assert aligned.counts["unused"] == 1


@pytest.mark.parametrize(("minute", "punctual"), [(20, False), (-30, True), (-25, True)])
def test_a_station_that_routinely_reports_off_the_hour_is_kept(minute, punctual):
    minutes = [*(60 * np.arange(72) + minute), 60 * 30 + 5]
    aligned = align(reports(minutes, [*np.arange(72.0), 30.0]), 72)
    np.testing.assert_array_equal(aligned.measured, np.arange(72))
    assert np.isfinite(aligned.early).all() if punctual else np.isnan(aligned.early).all()


def test_a_report_a_second_late_is_not_on_time():
    aligned = align(reports([0, 60 + 1 / 6000], [1.0, 2.0]), 2)
    assert aligned.measured[1] == 2
    assert np.isnan(aligned.early[1])


def test_a_report_that_lacks_a_variable_does_not_hide_one_that_has_it():
    assert align(reports([-10, 0], [3.0, np.nan]), 1).measured[0] == 3


def test_duplicates_merge_and_conflicts_are_flagged_with_both_values():
    result = cleaned(reports([0, 0, 60, 60, 120, 120], [5, 5, 5, 7, 6.0, 6.4]))
    air = result["air_temperature"]
    assert rejections(result) == {("air_temperature", 0, 1): "conflict"}
    assert (air.counts["duplicates"], air.counts["conflicts"]) == (3, 1)
    np.testing.assert_allclose(air.series.on_time[0], [5, np.nan, 6.2], rtol=1e-6)
    flags = air.flags(pd.Index(["S0"]), pd.date_range(START, periods=3, freq="h"))
    assert flags[["value", "test"]].to_numpy().tolist() == [[5, "conflict"], [7, "conflict"]]


def test_duplicate_directions_either_side_of_north_agree():
    aligned = align(reports([0, 0], [358.0, 4.0], "wind_direction"), 1, "wind_direction")
    assert (aligned.measured[0], aligned.conflicts) == (1, [])


@pytest.mark.parametrize(("newest", "hour"), [(130, 2), (160, 2), (170, 3)])
def test_the_last_hour_is_the_newest_that_gets_a_value(newest, hour):
    assert last_hour(reports([0, 60, 120, newest], 1.0)) == at(hour)
