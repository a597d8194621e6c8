"""Real files of each producer, against answers worked out independently."""

import bz2
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.readers.grid_files import extract


def nearest_cell(guidance, check):
    time = pd.Timestamp(check["time"]).tz_localize(None)
    if check["forecast_reference_time"] is None:
        return guidance.sel(time=time).isel(station=0, cell=0)
    run = pd.Timestamp(check["forecast_reference_time"]).tz_localize(None)
    lead = (time - run) // pd.Timedelta(hours=1)
    return guidance.sel(forecast_reference_time=run, lead_hours=lead).isel(station=0, cell=0)


def agrees(name, found, expected):
    if expected is None:
        return np.isnan(found)
    if name == "wind_direction":
        return abs((found - expected + 180) % 360 - 180) <= 0.11
    return abs(found - expected) <= 0.011


def test_every_expected_value_is_read(real_data, tmp_path):
    checks = json.loads((real_data / "formats/expected.json").read_text(encoding="utf-8"))
    checks = [check for check in checks if check["file"].startswith("nwp/")]
    wrong = []
    for check in checks:
        path = real_data / "formats" / check["file"]
        if path.suffix == ".bz2":
            (tmp_path / path.stem).write_bytes(bz2.decompress(path.read_bytes()))
            path = tmp_path / path.stem
        guidance = extract([path], [(check["latitude"], check["longitude"])], member=check.get("member"))
        cell = nearest_cell(guidance, check)
        for name, expected in check["values"].items():
            found = float(cell[name]) if name in cell else np.nan
            if not agrees(name, found, expected):
                wrong.append((check["file"], name, found, expected))
    assert len(checks) > 30
    assert wrong == []


def test_an_ensemble_is_the_mean_of_its_valid_members(real_data):
    path, place = real_data / "formats/nwp/metno/meps_2017052206.nc", [(61.8697, 11.8103)]
    mean, first, second = (extract([path], place, member=member) for member in (None, 0, 1))
    for name in ("air_temperature", "relative_humidity", "wind_speed"):
        np.testing.assert_allclose(mean[name][0, 1], (first[name] + second[name])[0, 1] / 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("file", "place", "low", "high"),
    [
        ("era5/era5_old_layout_202001.nc", (46.7207, 9.8166), 1800, 2300),
        ("gfs/gfs.2011100800.f072.grib2", (-22.3622, -44.875), 900, 1300),
        ("harmonie/fc2018071000+012grib_fp", (78.2492, 15.5019), 20, 150),
        ("metno/meps_2017052206.nc", (61.8697, 11.8103), 700, 850),
        ("wrf/wrfout_d02_2005-08-28_12_00_00", (24.5418, -90.0257), -1, 1),
    ],
)
def test_model_elevation_fits_the_surface_pressure_and_humidity_is_found(real_data, file, place, low, high):
    guidance = extract([real_data / "formats/nwp" / file], [place]).isel(station=0, cell=0)
    assert low < guidance.cell_elevation < high
    assert 40 < guidance.relative_humidity.mean() <= 100


def test_a_packed_cf_grid_agrees_with_xarray(real_data):
    stations = pd.read_csv(real_data / "beijing-grid/stations.csv")
    guidance = extract([real_data / "beijing-grid/grid.nc"], stations[["latitude", "longitude"]].to_numpy())
    with xr.open_dataset(real_data / "beijing-grid/grid.nc") as grid:
        at = {
            axis: guidance[f"cell_{axis}"].drop_vars(guidance[f"cell_{axis}"].coords)
            for axis in ("latitude", "longitude")
        }
        cells = grid.load().sel(at, method="nearest")
    assert guidance.sizes == {"time": 1345, "station": 18, "cell": 10}
    np.testing.assert_allclose(guidance.air_temperature, cells.t2m - 273.15, atol=1e-4)
    np.testing.assert_allclose(guidance.station_pressure, cells.sp / 100, atol=1e-3)
    np.testing.assert_allclose(guidance.wind_speed, np.hypot(cells.u10, cells.v10), atol=1e-4)
