"""Grid mappings, statistics over time, members in a file each, and variables known only by their record."""

import subprocess
import sys

import eccodes
import numpy as np
import pandas as pd
import pyproj
import pytest

from stationcast.errors import StationcastError
from tests.readers.grid_files import cf_grid, extract, first, message, write

HERE = [(50.1, 4.1)]


def as_pyproj_writes(mapping):
    return mapping


def as_cf_1_11(mapping):
    mapping["longitude_of_projection_origin"] = mapping.pop("straight_vertical_longitude_from_pole")
    return without_wkt(mapping)


def without_wkt(mapping):
    return {key: value for key, value in mapping.items() if key != "crs_wkt"}


@pytest.mark.parametrize("attribute", ["crs", "crs: x y", "wgs84: lat lon crs: x y", "crs:x y wgs84:lat lon"])
@pytest.mark.parametrize("spelling", [as_pyproj_writes, as_cf_1_11, without_wkt])
@pytest.mark.parametrize(("code", "place"), [(3413, (78.2, 15.6)), (3031, (-77.8, 166.7))])
def test_polar_grids_in_each_spelling_of_their_mapping(code, place, spelling, attribute):
    crs = pyproj.CRS.from_epsg(code)
    plane = pyproj.Proj(crs)
    x, y = plane(*place[::-1])
    steps, mapped = np.array([-5000, 0, 5000]), {"grid_mapping": attribute}
    grid = cf_grid(
        y + steps,
        x + steps,
        t2m=(np.arange(9).reshape(3, 3), "degC", mapped),
        u10=(0, "m/s", mapped),
        v10=(5, "m/s", mapped),
    ).rename(lat="y", lon="x")
    grid["crs"] = (), 0, spelling(crs.to_cf())
    grid["wgs84"] = (), 0, {"grid_mapping_name": "latitude_longitude"}
    guidance = extract([grid], [place])

    heading = crs.get_geod().inv(*place[::-1], *plane(x, y + 1, inverse=True))[0]
    assert first(guidance, "air_temperature") == 4
    assert first(guidance, "cell_distance") < 0.001
    assert first(guidance, "wind_direction") == pytest.approx((heading + 180) % 360, abs=0.01)


def spaced(grid, step):
    return grid.assign_coords(time=pd.date_range("2024-01-01", periods=3, freq=step))


@pytest.mark.parametrize(
    ("own", "of_file"),
    [
        ({"cell_methods": "time: mean"}, {}),
        ({"cell_methods": "area: time: mean"}, {}),
        ({"cell_methods": "area: mean valid_time: mean (interval: 1 hour)"}, {}),
        ({"GRIB_stepType": "avg"}, {}),
        ({"GRIB_stepType": "avgua"}, {}),
        ({"GRIB_stepType": "instant", "GRIB_dataType": "fcmean"}, {}),
        ({"long_name": "mean Daily Air temperature at 2 m"}, {}),
        ({"GRIB_stepType": "instant"}, {"history": "earthkit.transforms.temporal.daily_reduce(how=mean)"}),
        ({}, {"frequency": "day"}),
    ],
)
def test_daily_means_are_refused(own, of_file):
    grid = spaced(cf_grid(t2m=(280, "K", own)), "D").assign_attrs(of_file)
    for days in (grid, grid.isel(time=[0])):
        with pytest.raises(StationcastError, match=r"the dataset: .* over more than an hour"):
            extract([days], HERE)


@pytest.mark.parametrize(
    ("methods", "step"), [("time: mean", "h"), ("area: mean time: point", "D"), ("realization: mean", "D")]
)
def test_hourly_means_and_means_over_other_axes_are_read(methods, step):
    grid = spaced(cf_grid(t2m=(7, "degC", {"cell_methods": methods})), step)
    assert first(extract([grid], HERE), "air_temperature") == 7


def test_bounds_show_a_running_daily_mean_at_hourly_times():
    grid = cf_grid(t2m=(7, "degC", {"cell_methods": "time: mean"}))
    grid["edges"] = ("time", "side"), np.column_stack([grid.time - np.timedelta64(1, "D"), grid.time])
    grid.time.attrs["bounds"] = "edges"
    with pytest.raises(StationcastError, match="over more than an hour"):
        extract([grid], HERE)


def test_means_beside_instants_are_left_out():
    mean = {"cell_methods": "time: mean"}
    grid = spaced(cf_grid(tas=(1, "degC", mean), t2m=(7, "degC"), si10=(3, "m/s", mean)), "D")
    guidance = extract([grid], HERE)
    assert (list(guidance), first(guidance, "air_temperature")) == (["air_temperature"], 7)
    assert "Means over more than an hour were left out" in guidance.attrs["notes"][0]


def ecmwf_grib_1(**keys):
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
    for key, value in {"paramId": 167, **keys}.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.full(eccodes.codes_get_size(handle, "values"), 280.0))
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


@pytest.mark.parametrize(
    "encode",
    [
        lambda: ecmwf_grib_1(dataType="fcmean", timeRangeIndicator=10, step=744),
        lambda: ecmwf_grib_1(marsClass="ea", marsStream="moda"),
        lambda: message(
            "t", 280, productDefinitionTemplateNumber=8, typeOfStatisticalProcessing=0, stepRange="0-24"
        ),
    ],
)
def test_daily_and_monthly_means_in_grib_are_refused(tmp_path, encode):
    with pytest.raises(StationcastError, match=r"means\.grib: .* over more than an hour"):
        extract([write(tmp_path / "means.grib", encode())], HERE)


def test_one_wind_component_alone_is_refused(tmp_path):
    with pytest.raises(StationcastError, match=r"u\.grib2: found only one of the two components"):
        extract([write(tmp_path / "u.grib2", message("u", 3))], HERE)


def wgrib2_member(temperature, u):
    return cf_grid(
        TMP_2maboveground=(temperature, "degC"),
        UGRD_10maboveground=(u, "m/s"),
        VGRD_10maboveground=(0, "m/s"),
    )


@pytest.mark.parametrize("by_variable", [False, True])
def test_members_in_a_file_each_are_averaged(by_variable):
    files = [wgrib2_member(1, 4), wgrib2_member(1, -2), wgrib2_member(7, 3), wgrib2_member(7, 3)]
    if by_variable:
        files = [file[[name]] for name in files[0] for file in files]
    guidance = extract(files, HERE)
    names = "air_temperature", "wind_speed", "wind_direction"
    assert [first(guidance, name) for name in names] == [3, 3, 270]
    assert "3 files" in guidance.attrs["notes"][0]


def test_a_file_given_twice_is_no_ensemble():
    assert extract([wgrib2_member(1, 4)] * 2, HERE).attrs["notes"] == []


def test_a_run_may_be_partly_in_grib_and_partly_in_netcdf(tmp_path):
    v = cf_grid(np.arange(52, 49.9, -0.5), np.arange(4, 6.1, 0.5), v10=(4, "m/s"))
    v = v.assign_coords(forecast_reference_time=v.time.values[0])
    guidance = extract([write(tmp_path / "u", message("u", 3, lead=0)), v], HERE)
    assert first(guidance, "wind_speed") == 5


def test_directions_are_kept_as_given_and_averaged_as_vectors():
    west, east = (cf_grid(si10=(2, "m/s"), wdir10=(angle, "degree")) for angle in (350, 30))
    assert first(extract([west], HERE), "wind_direction") == 350
    assert first(extract([west, east], HERE), "wind_direction") == pytest.approx(10, abs=1e-3)


NEW_RECORD = """
import sys
from pathlib import Path
from stationcast.variables import VARIABLES, Variable
VARIABLES["soil_temperature"] = Variable(
    "soil_temperature", "°C", "temperature", (-60, 70), "soil_temperature", "degC",
    netcdf_names="stl1", grib_code=(2, 0, 2), level=-0.1,
)
from tests.readers.grid_files import cf_grid, extract, first, message, write
depth = dict(typeOfFirstFixedSurface=106, scaleFactorOfFirstFixedSurface=1, scaledValueOfFirstFixedSurface=1)
code = dict(discipline=2, parameterCategory=0, parameterNumber=2)
for grid in (
    write(Path(sys.argv[1]), message("t", 278.15, **code, **depth)),
    cf_grid(stl1=(279.15, "K")),
    cf_grid(ts=(280.15, "K", {"standard_name": "soil_temperature"})),
):
    print(round(first(extract([grid], [(50.1, 4.1)]), "soil_temperature"), 2))
"""


def test_a_new_record_is_read_from_grib_and_netcdf(tmp_path, pytestconfig):
    command = [sys.executable, "-c", NEW_RECORD, tmp_path / "soil.grib2"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, check=False)
    assert result.stdout.split() == ["5.0", "6.0", "7.0"], result.stderr
