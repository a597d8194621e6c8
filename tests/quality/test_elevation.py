"""A barometer that reads what no weather gives at the station's elevation."""

import numpy as np
import pandas as pd
import pytest

from stationcast import prepare
from tests.quality.weather import cleaned, rejections, sites, table, weather

WEEK = 7 * 24


def pressure(hours, count=1):
    return weather(count, hours)["station_pressure"] + 12


def clean(fields, elevation):
    count = len(fields["station_pressure"])
    return cleaned(table(fields), sites(count).assign(elevation=elevation))


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("elevation", [0, 4.7])
@pytest.mark.parametrize(("gap", "length"), [(3 * 24, WEEK), (20 * 24, WEEK), (90 * 24, 4 * WEEK)])
def test_885_hpa_after_a_gap_is_never_seen_and_the_recovery_is(count, elevation, gap, length):
    start = 3 * WEEK + gap
    values = pressure(start + length + WEEK, count)
    values[0, start - gap : start] = np.nan
    values[0, start : start + length] -= 127
    result = clean({"station_pressure": values}, elevation)
    series, fault = result["station_pressure"].series.station(0), slice(start, start + length)
    assert rejections(result) == {("station_pressure", 0, h): "elevation" for h in range(start, fault.stop)}
    assert (series.rejected_after[fault] == 0).all()
    assert np.isnan(series.on_time[fault]).all()
    assert np.isfinite(series.on_time[fault.stop + 1 :]).all()


@pytest.mark.parametrize("gap", [0, 12, 30])
def test_the_fault_is_rejected_to_its_end_after_a_short_gap_too(gap):
    start = 3 * WEEK
    values = pressure(6 * WEEK)
    values[0, start - gap : start] = np.nan
    values[0, start : start + 2 * WEEK] -= 127
    found = rejections(clean({"station_pressure": values}, 4.7))
    assert [hour for _, _, hour in found] == list(range(start, start + 2 * WEEK))


@pytest.mark.parametrize(("elevation", "known_at"), [(4.7, 0), (0, WEEK + 1)])
def test_a_record_may_start_with_the_fault(elevation, known_at):
    values = pressure(3 * WEEK)
    values[0, :WEEK] -= 127
    result = clean({"station_pressure": values}, elevation)
    assert rejections(result) == {("station_pressure", 0, hour): "elevation" for hour in range(WEEK)}
    assert result["station_pressure"].series.rejected_after[0, 0] == known_at


@pytest.mark.parametrize(("gales", "outage"), [(True, False), (False, False), (True, True)])
def test_the_deepest_cyclone_passes_this_test(gales, outage):
    fields, eye = weather(1, 3 * WEEK), 2 * WEEK
    from_eye = np.abs(np.arange(3 * WEEK) - eye)
    fields["station_pressure"] += 12 - 125 * np.exp(-from_eye / 5)
    fields["wind_speed"] += 45 * np.exp(-from_eye / 12) * gales
    if outage:
        fields["station_pressure"][0, :eye] = np.nan
    assert fields["station_pressure"][0, eye] < 900
    found = rejections(clean(fields, 4.7))
    assert "elevation" not in found.values()
    assert not gales or not found


@pytest.mark.parametrize("listed", [0, 1, 100, -999, 9999, np.nan, 1120 - 450, 1120 + 450])
def test_a_placeholder_or_an_old_elevation_costs_nothing(listed):
    values = pressure(4 * WEEK) - 127
    result = clean({"station_pressure": values}, listed)
    assert rejections(result) == {}
    assert np.isfinite(result["station_pressure"].series.on_time).all()


def test_an_elevation_that_the_readings_never_bear_out_is_given_up():
    found = rejections(clean({"station_pressure": pressure(4 * WEEK) - 127}, 1120 / 0.3048))
    assert [hour for _, _, hour in found] == list(range(2 * WEEK))


def test_prepare_lists_the_fault(tmp_path):
    values = pressure(8 * WEEK)
    values[0, WEEK : 7 * WEEK] = np.nan
    values[0, 7 * WEEK :] -= 127
    prepare(table({"station_pressure": values}), stations=sites(1), flags=tmp_path / "flags.csv")
    assert pd.read_csv(tmp_path / "flags.csv")["test"].tolist() == ["elevation"] * WEEK
