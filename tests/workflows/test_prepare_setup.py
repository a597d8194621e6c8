"""Mistakes in the set-up are refused with their cure, and right data is not."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

from stationcast._util import clock
from stationcast.dataset.preparation import Preparation
from stationcast.dataset.recent import read_recent
from stationcast.errors import StationcastError
from stationcast.readers.source import ReadOptions
from stationcast.workflows.forecast import forecast
from stationcast.workflows.prepare import prepare
from stationcast.workflows.simulate import simulate
from stationcast.workflows.train import train

START, RUN = pd.Timestamp("2023-06-01"), "forecast_reference_time"
SITES = pd.DataFrame(
    {
        "station": ["A", "B", "C"],
        "latitude": [40.6, 40.9, 41.2],
        "longitude": [-73.8, -74.1, -74.6],
        "elevation": [4.0, 250.0, 1018.0],
    }
)


@cache
def truth(days, seed=0):
    """Simulated weather with the sun's daily cycle, the pressure tide and the seasons."""
    random, hours = np.random.default_rng(seed), np.arange(24 * days)
    rows = []
    air, level = lfilter([0.0015], [1, -1.97, 0.9704], random.normal(size=(2, len(hours))) * 20)
    for site in SITES.itertuples():
        solar = 2 * np.pi * (hours + site.longitude / 15) / 24
        season = 11 * np.cos(2 * np.pi * (hours / 24 - 50) / 365)
        temperature = 12 + season + 4 * np.cos(solar - 3.8) + 0.5 * air - 0.0065 * site.elevation
        pressure = 1015 + level + 0.6 * np.cos(2 * (solar - 2.57))
        rows.append(
            pd.DataFrame(
                {
                    "time": START + pd.to_timedelta(hours, unit="h"),
                    "station": site.station,
                    "air_temperature": temperature + random.normal(0, 0.3, len(hours)),
                    "station_pressure": (pressure + random.normal(0, 0.1, len(hours)))
                    * thinning(site.elevation),
                }
            )
        )
    return pd.concat(rows, ignore_index=True)


def thinning(metres):
    return np.exp(-metres / 8400)


def reports(days=10):
    return truth(days).copy()


def shifted(table, hours, rows=slice(None), column="time"):
    table = table.copy()
    table.loc[rows, column] += pd.Timedelta(hours=hours)
    return table


def runs(days=10, first=0, bias=0.0):
    """Every 6 h from the hour `first`, each with an error of its own."""
    random, parts = np.random.default_rng(first), []
    for start in START + pd.to_timedelta(range(first, 24 * (days - 2), 6), unit="h"):
        part = truth(days)[truth(days)["time"].between(start, start + pd.Timedelta(hours=36))]
        part = part.assign(
            **{RUN: start}, air_temperature=part["air_temperature"] + bias + random.normal(0, 0.3)
        )
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def refusal(*arguments, stations=SITES, **options):
    with pytest.raises(StationcastError, match="--trust-setup") as caught:
        prepare(*arguments, stations=stations, **options)
    return str(caught.value)


def accepted(*arguments, stations=SITES, **options):
    return "Check the set-up" not in prepare(*arguments, stations=stations, **options).attrs["summary"]


@pytest.mark.parametrize("witness", ["sun", "nwp", "thermometer", "every 3 h"])
def test_local_times_are_refused_and_the_named_zone_cures_them(witness):
    local, given = shifted(reports(), -5), {}
    if witness == "nwp":
        given = {"stations": SITES[["station"]].assign(latitude=np.nan, longitude=np.nan), "nwp": runs()}
        given["nwp"] = given["nwp"].assign(
            **{name: given["nwp"][name].dt.tz_localize("UTC") for name in (RUN, "time")}
        )
    if witness == "thermometer":
        local = local.drop(columns="station_pressure")
    zone = re.search(
        r"--time-zone (UTC\S+)", refusal(local[::3] if witness == "every 3 h" else local, **given)
    )[1]
    assert zone == "UTC-05:00"
    assert accepted(local, **given, options=ReadOptions(time_zone=zone))


def test_a_zone_given_for_times_in_utc_is_refused():
    assert "but --time-zone UTC fits" in refusal(reports(), options=ReadOptions(time_zone="Asia/Tokyo"))


def test_the_one_station_or_period_in_local_time_is_named():
    table = reports(60)
    assert "reports of B are about 4 h early" in refusal(shifted(table, -4, table["station"] == "B"))
    message = refusal(shifted(table, -5, table["time"] < START + pd.Timedelta(days=30)))
    assert "about 5 h early" in message
    assert "from about 2023-0" in message


def test_nwp_in_local_time_is_blamed_and_not_the_reports():
    message = refusal(reports(), nwp=shifted(reports(), -5), known_ahead=24)
    assert "The NWP for A, B, C is about 5 h early" in message


def test_an_append_is_held_to_the_stations_own_past_and_trust_is_remembered(tmp_path):
    table, out = reports(40), tmp_path / "out"
    late = table["time"] >= START + pd.Timedelta(days=33)
    prepare(table[~late], out=out)
    local = shifted(table[late], 8)
    assert "UTC+08:00" in refusal(local, stations=None, append=True, out=out)
    first, second = (local[local["station"].isin(names)] for names in (["A", "B"], ["C"]))
    assert not accepted(first, stations=None, append=True, trust_setup=True, out=out)
    assert not accepted(second, stations=None, append=True, out=out)
    refusal(second, stations=None, append=True, trust_setup=False, out=out)


@pytest.mark.parametrize("station", ["B", "C"])
def test_sea_level_pressure_is_refused_until_its_column_is_named(command, tmp_path, monkeypatch, station):
    monkeypatch.chdir(tmp_path)
    site = SITES[SITES["station"] == station]
    table = reports(30).query("station == @station")
    table["station_pressure"] /= thinning(site["elevation"].item())
    table.to_csv("reports.csv", index=False)
    site.to_csv("stations.csv", index=False)
    words = ["prepare", "--observations", "reports.csv", "--stations", "stations.csv", "--out", "out"]
    outcome = command(*words)
    assert outcome.code == 2
    assert "--column sea_level_pressure=" in outcome.err
    assert command(*words, "--column", "sea_level_pressure=station_pressure").code == 0
    assert command(*words, "--trust-setup").code == 0


def world(days=4, summit=0):
    """A global grid: the weather of A around it, an ice sheet in the far south, and the tropics elsewhere."""
    series = reports(days).query("station == 'A'").set_index("time").to_xarray()
    north = xr.DataArray(np.arange(-90, 91, 10.0), dims="latitude")
    east = xr.DataArray(np.arange(-180, 180, 10.0), dims="longitude")
    near, ice = (abs(north - 40) <= 10) & (abs(east + 74) <= 15), (north < -65) & (east == east)
    kelvin = 273.15 + series["air_temperature"].where(near, xr.where(ice, -54, 27)) - 0.0065 * summit
    fields = {"t2m": kelvin.assign_attrs(units="K"), "orog": (3521.0 * ice + summit).assign_attrs(units="m")}
    return xr.Dataset(fields, {"latitude": north, "longitude": east})


def test_a_cell_with_another_climate_and_height_is_refused():
    swapped = SITES.copy()
    swapped.loc[0, ["latitude", "longitude"]] = [-73.8, 40.6]
    message = refusal(reports(4), stations=swapped, nwp=world(), known_ahead=24)
    assert [word for word in ("of A is", "colder", "3,517 m higher", "swapped") if word not in message] == []


def test_a_valley_station_or_a_broken_thermometer_is_no_wrong_place():
    assert accepted(reports(4), nwp=world(summit=2400), known_ahead=24)
    table = reports(4)
    table.loc[table["station"] == "A", "air_temperature"] -= 60
    assert accepted(table, nwp=world(), known_ahead=24)


@pytest.mark.parametrize(
    ("change", "days", "words"),
    [
        ({"longitude": -SITES["longitude"]}, 10, "longitude's sign"),
        ({"latitude": SITES["longitude"], "longitude": SITES["latitude"]}, 10, "are swapped"),
        ({"latitude": -SITES["latitude"]}, 250, "other hemisphere"),
    ],
)
def test_wrong_coordinates_show_without_a_grid(change, days, words):
    assert words in refusal(reports(days), stations=SITES.assign(**change))


def test_a_winter_in_fahrenheit_is_no_wrong_hemisphere():
    table = reports(300).query("station == 'A'")
    table.loc[table["time"] >= "2023-11-15", "air_temperature"] += 45
    assert accepted(table)


def test_two_providers_are_refused_but_not_a_broken_run_or_an_upgrade():
    assert "two providers" in refusal(reports(), nwp=[runs(), runs(first=3, bias=3)])
    one = runs()
    one.loc[one[RUN] == START + pd.Timedelta(days=2), "air_temperature"] += 20
    one.loc[one[RUN] >= START + pd.Timedelta(days=5), "station_pressure"] -= 12
    assert accepted(reports(), nwp=one)


@pytest.mark.parametrize("seed", range(5))
def test_runs_with_large_independent_errors_are_one_provider(seed):
    one = runs().query("station == 'A'")
    errors = np.random.default_rng(seed).normal(0, 3, one[RUN].nunique())
    one["air_temperature"] += errors[pd.factorize(one[RUN])[0]]
    assert accepted(reports().query("station == 'A'"), nwp=one)


def test_another_providers_values_for_the_same_runs_are_refused(tmp_path):
    prepare(reports(), stations=SITES, nwp=runs(), out=tmp_path / "out")
    assert "one provider" in refusal(nwp=runs(bias=3), append=True, out=tmp_path / "out")
    assert accepted(nwp=runs(), append=True, out=tmp_path / "out")

    steps = pd.Index(pd.to_timedelta([0, 3], unit="h"), name="step")
    grid = xr.concat([world()[["t2m"]].isel(time=slice(0, None, 12))] * 2, steps)
    other = grid.assign(t2m=(grid["t2m"] + 3).assign_attrs(units="K"))
    assert "one provider" in refusal(reports(4), nwp=[grid, other])
    # The reader has one note for numbered members that come twice, and another for files without numbers.
    numbered = [each.assign_coords(number=0) for each in (grid, other)]
    assert "one provider" in refusal(reports(4), nwp=numbered)


@pytest.mark.parametrize("minutes", [0, 10])
def test_two_stations_under_one_id_are_refused(minutes):
    table = reports(4)
    merged = shifted(table, minutes / 60, table["station"] == "B").replace({"station": {"B": "A"}})
    message = refusal(merged)
    assert "share the id A:" in message
    assert "--column station=" in message
    assert accepted(pd.concat([table, shifted(table, minutes / 60).round({"air_temperature": 0})]))


def test_the_simulators_files_pass(tmp_path):
    files = simulate(tmp_path, stations=2, days=12, seed=2)
    assert accepted(files.observations, stations=files.stations, nwp=files.nwp)


def real(folder):
    tables = [next(folder.glob(f"{name}.*"), None) for name in ("observations", "stations")]
    rows, stations = (
        pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path) for path in tables
    )
    return rows.assign(time=pd.to_datetime(rows["time"], utc=True).dt.tz_localize(None)), stations


@pytest.mark.parametrize(
    ("name", "zone"),
    [("hebei", 8), ("beijing-grid", 8), ("new-york", -5), ("brazil", -3), ("virginia-gefs", -5)],
)
def test_real_slices_pass_in_utc_and_are_refused_in_local_time(real_data, name, zone):
    rows, stations = real(real_data / name)
    random = np.random.default_rng(0)
    for days in (4, 12, 40):
        station, first = rows.iloc[random.integers(len(rows))][["station", "time"]]
        part = rows[
            (rows["station"] == station) & rows["time"].between(first, first + pd.Timedelta(days=days))
        ]
        prepare(part, stations=stations)
    found = re.search(r"--time-zone UTC([+-]\d\d)", refusal(shifted(part, zone), stations=stations))
    assert abs(int(found[1]) - zone) <= 1


def test_a_real_logger_that_lost_three_hours_is_named_and_not_refused(real_data):
    rows, stations = real(real_data / "brazil")
    part = rows[rows["station"].isin(["A612", "A613", "A614"]) & (rows["time"] >= "2024-01-01")]
    assert "reports of A613 from about 2024-" in prepare(part, stations=stations).attrs["summary"]


def test_a_large_network_with_a_few_days_in_local_time_is_blamed_as_a_whole(real_data):
    rows, stations = real(real_data / "nordic")
    message = refusal(shifted(rows, 3), stations=stations, nwp=real_data / "nordic/forecasts.parquet")
    assert re.search(r"and 8\d\d more are about 3 h late", message)


@pytest.mark.filterwarnings("ignore::stationcast.ForecastWarning")
def test_a_daily_feed_in_local_time_is_refused_if_ahead_and_named_if_behind(monkeypatch):
    table, nwp = reports(), runs()
    now = nwp[RUN].max()
    table = table[table["time"] <= now]
    model = train(prepare(table, stations=SITES, nwp=nwp), "decaying-bias", horizon=6)
    monkeypatch.setattr(clock, "now", lambda: now)
    with pytest.raises(StationcastError, match=r"8 h into the future.*--time-zone UTC\+08:00"):
        forecast(model, shifted(table, 8), nwp=nwp)
    assert "--time-zone UTC-05:00" in forecast(model, shifted(table, -5), nwp=nwp).attrs["warnings"][0]
    stalled = table[table["time"] <= now - pd.Timedelta(hours=5)]
    assert "--time-zone" not in str(forecast(model, stalled, nwp=nwp).attrs["warnings"])


def test_a_grid_without_any_field_of_use_is_a_warning_of_the_forecast():
    steps = pd.Index(pd.to_timedelta([0, 3], unit="h"), name="step")
    grid = xr.concat([world()[["t2m"]].isel(time=slice(0, None, 12))] * 2, steps)
    useless = grid.rename(t2m="ozone").drop_attrs().assign_coords(grid.coords)
    inputs = read_recent(reports(4), [grid, useless], SITES, Preparation(), cells=1)
    assert ["No surface field" in sentence for sentence in inputs.warnings] == [True]
