import numpy as np
import pandas as pd
import pytest

from stationcast.dataset.preparation import Preparation
from stationcast.dataset.recent import assemble_recent
from stationcast.errors import StationcastError
from stationcast.workflows.prepare import prepare
from tests.quality.weather import at, sites, table, weather
from tests.workflows.inputs import runs

TARGETS = ("air_temperature", "station_pressure")


def recent(reports, until, stations=None, nwp=None, preparation=None):
    stations = sites(3) if stations is None else stations
    return assemble_recent(
        reports, nwp, stations, preparation or Preparation(), until=until, targets=TARGETS, cells=1
    )


def test_ninety_days_give_what_the_whole_archive_knew():
    now = 110 * 24
    air = weather(3, now + 48)["air_temperature"]
    air[0, now - 20 :] += 11
    air[1, now - 300 : now - 270] = 9.99
    air[2, [now - 500, now]] += 15
    reports = table({"air_temperature": air})
    hours = pd.date_range(end=at(now), periods=40 * 24, freq="h")
    age = np.arange(len(hours))[::-1, None]
    seen = []
    for dataset in (prepare(reports, stations=sites(3)), recent(reports, at(now))):
        part = dataset.sel(time=hours)
        delay = part["air_temperature_rejected_after"].to_numpy()
        values = np.where((delay >= 0) & (delay <= age), np.nan, part["air_temperature_measured"])
        values[-1] = part["air_temperature_on_time"][-1]
        seen.append(values)
    np.testing.assert_array_equal(*seen)
    assert np.isnan(seen[0]).sum(axis=0).tolist() == [21, 30, 2]


def test_every_station_and_target_is_there_even_if_silent():
    reports = table({"air_temperature": weather(2, 48)["air_temperature"]})
    dataset = recent(reports, at(30), sites(3)[::-1], runs(2))
    assert dataset["station"].to_numpy().tolist() == ["S2", "S1", "S0"]
    assert dataset.indexes["time"][-1] == at(30)
    assert dataset["air_temperature_on_time"][-1].notnull().to_numpy().tolist() == [False, True, True]
    assert dataset["nwp_air_temperature"][0, 0, :, 0].notnull().to_numpy().tolist() == [False, True, True]
    assert dataset["station_pressure_measured"].isnull().all()
    assert recent(reports, at(-5))["air_temperature_measured"].isnull().all()


def test_without_an_issue_time_the_newest_report_counts_though_late():
    reports = table(weather(3, 48))
    reports["time"] += pd.Timedelta(minutes=10)
    live = recent(reports, None)
    assert live.indexes["time"][-1] == at(47)
    assert live["air_temperature_on_time"][-1].notnull().all()
    assert recent(reports, at(47))["air_temperature_measured"][-1].isnull().all()


def test_a_stray_date_does_not_become_the_issue_time():
    reports = table(weather(3, 48))
    reports.loc[3, "time"] += pd.Timedelta(days=365)
    with pytest.raises(StationcastError, match=r"S0 has a report dated 2025-03-01.*--at"):
        recent(reports, None)
    assert recent(reports, at(47))["air_temperature_on_time"][-1].notnull().all()


def test_ids_matched_through_the_station_list_are_remembered():
    codes = {"S0": "EAAA", "S1": "EBBB", "S2": "ECCC"}
    reports = table(weather(3, 48)).replace({"station": codes})
    dataset = prepare(reports, stations=sites(3).assign(icao=list(codes.values())))
    live = recent(reports, None, preparation=Preparation.from_json(dataset.attrs["preparation"]))
    np.testing.assert_array_equal(live["air_temperature"][-48:], dataset["air_temperature"])
