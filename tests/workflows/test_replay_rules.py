"""A backtest is a replay: shown from raw files to forecasts."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stationcast
from tests.workflows.networks import NETWORK_START, make_network

MODELS = {
    "ridge+adapter": "ridge+adapter",
    "tf-stnet:epochs=1:steps=5": "tf-stnet_epochs=1_steps=5",
    "auto:seeds=1:effort=0.02": "auto_seeds=1_effort=0.02",
}
SPLIT = {"horizon": 6, "validation_from": NETWORK_START + pd.Timedelta(days=23)}
TEST_FROM = NETWORK_START + pd.Timedelta(days=28)
NOW = TEST_FROM + pd.Timedelta(days=4, hours=9)
DELAY = pd.Timedelta(hours=6)


def with_trouble_around_now(observations):
    """An open gap, a spike that only the next hour exposes, a late report and two failing sensors."""
    hours, station = (observations["time"] - NOW) / pd.Timedelta(hours=1), observations["station"]
    observations.loc[(station == "A") & hours.between(-1, 0), "air_temperature"] = np.nan
    observations.loc[(station == "B") & (hours == 0), "station_pressure"] += 6
    observations.loc[(station == "C") & (hours == 0), "time"] += pd.Timedelta(minutes=10)
    observations.loc[(station == "D") & hours.between(-8, 40), "air_temperature"] = 11.1
    observations.loc[(station == "A") & hours.between(-30, 20), "relative_humidity"] /= 3
    return observations


def with_new_terrain(nwp):
    """From the run that is the newest at the issue time, which is set aside until the next confirms it."""
    nwp.loc[nwp["forecast_reference_time"] >= (NOW - DELAY).floor("12h"), "station_pressure"] -= 12
    return nwp


def backtest(folder, stations, observations, nwp):
    files = {"stations": stations, "observations": observations, "nwp": nwp}
    files = {name: folder / f"{name}.csv" for name in files if files[name] is not None}
    for name, table in (("stations", stations), ("observations", observations), ("nwp", nwp)):
        if table is not None:
            table.to_csv(files[name], index=False)
    stationcast.prepare(**files, out=folder / "data.zarr")
    out = folder / "backtest"
    stationcast.compare(
        folder / "data.zarr", list(MODELS), test_from=TEST_FROM, keep_forecasts=True, out=out, **SPLIT
    )
    return files, {model: xr.load_dataset(out / "forecasts" / f"{name}.nc") for model, name in MODELS.items()}


@pytest.fixture(scope="module", params=["with NWP", "without NWP"])
def original(request, tmp_path_factory):
    stations, observations, nwp = make_network(days=35)
    tables = (
        stations,
        with_trouble_around_now(observations),
        with_new_terrain(nwp) if request.param == "with NWP" else None,
    )
    folder = tmp_path_factory.mktemp("original")
    return folder, tables, *backtest(folder, *tables)


def test_nothing_after_the_issue_time_changes_a_forecast(original, tmp_path):
    _, (stations, observations, nwp), _, before = original
    _, other_observations, other_nwp = make_network(days=35, seed=1)
    later = other_observations[other_observations["time"] > NOW].sample(frac=0.9, random_state=0)
    observations = pd.concat([observations[observations["time"] <= NOW], later])
    if nwp is not None:
        published = nwp["forecast_reference_time"] + DELAY <= NOW
        nwp = pd.concat([nwp[published], other_nwp[~published]])

    _, after = backtest(tmp_path, stations, observations, nwp)
    for model in MODELS:
        xr.testing.assert_equal(*(each[model].sel(issue_time=slice(None, NOW)) for each in (before, after)))
        next_hour = [
            each[model]["air_temperature"].sel(issue_time=NOW + pd.Timedelta(hours=1))
            for each in (before, after)
        ]
        assert not np.allclose(*next_hour)


@pytest.mark.parametrize("model", MODELS)
def test_a_forecast_from_raw_files_equals_the_backtests(original, model, tmp_path):
    folder, _, files, backtested = original
    stationcast.train(folder / "data.zarr", model, until=TEST_FROM, out=tmp_path / "model", **SPLIT)
    for issue in (TEST_FROM, NOW, NOW + pd.Timedelta(hours=1)):
        live = stationcast.forecast(tmp_path / "model", files["observations"], nwp=files.get("nwp"), at=issue)
        live = live.astype({"station": object}).set_index(["lead_hours", "station"]).to_xarray()
        expected = backtested[model].sel(issue_time=issue)
        assert ("wind_speed_q90" in expected) == model.startswith("auto")
        for name in expected.data_vars:
            np.testing.assert_allclose(live[name], expected[name], atol=0.003, err_msg=f"{name} at {issue}")
