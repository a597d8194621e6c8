import numpy as np
import pyproj
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from stationcast.errors import StationcastError
from stationcast.readers.grids import cells
from tests.readers.grid_files import cf_grid, extract, first, message, regular, write

MILD = (283.15, "K")


@given(st.floats(-90, 90), st.floats(-180, 360), st.sampled_from([0, -180]))
def test_cells_are_the_nearest_by_great_circle_anywhere_on_earth(latitude, longitude, west):
    grid = cf_grid(np.arange(-85, 90, 10), np.arange(west, west + 360, 10), t2m=MILD)
    east, north = (axis.ravel() for axis in np.meshgrid(grid.lon, grid.lat))
    here = np.full(east.size, longitude), np.full(east.size, latitude)
    metres = pyproj.Geod(a=6371000, b=6371000).inv(*here, east, north)[2]
    found = extract([grid], [(latitude, longitude)]).cell_distance[0]
    np.testing.assert_allclose(found, np.sort(metres)[:10] / 1000, atol=1e-3)


def test_a_degree_of_longitude_is_shorter_than_one_of_latitude():
    grid = xr.Dataset(
        {"t2m": (("time", "point"), [[280.0, 290.0]], {"units": "K"})},
        {"time": [np.datetime64("2024-01-01")], "lat": ("point", [60.07, 60]), "lon": ("point", [10, 10.1])},
    )
    assert first(extract([grid], [(60, 10)]), "cell_longitude") == pytest.approx(10.1)


def test_a_station_outside_is_left_empty_and_named_with_its_distance():
    guidance = extract([cf_grid((22.8, 23.8), t2m=MILD)], [(10, 4), (23, 4), (np.nan, np.nan)])
    assert guidance.air_temperature.notnull().all(["time", "cell"]).values.tolist() == [False, True, False]
    assert guidance.cell_distance[0].isnull().all()
    assert guidance.attrs["outside"] == {
        "S0": "Station S0 is outside the grid of the dataset, 1,423 km from its nearest cell.",
        "S2": "Station S2 has no latitude and longitude, which a grid needs.",
    }
    assert guidance.attrs["notes"] == list(guidance.attrs["outside"].values())


@pytest.mark.parametrize(
    ("place", "words"), [((10, 4), "S0 is outside .* 4,448 km"), ((np.nan, np.nan), "with --stations")]
)
def test_a_grid_that_serves_no_station_is_refused(place, words):
    with pytest.raises(StationcastError, match=words):
        extract([cf_grid(t2m=MILD)], [place])


@pytest.mark.parametrize("scalar", [False, True])
def test_a_single_cell_serves_only_stations_near_it(scalar):
    grid = cf_grid([50], [4], t2m=MILD)
    guidance = extract([grid.squeeze() if scalar else grid], [(50.1, 4.1), (51, 4)])
    assert guidance.sizes["cell"] == 1
    assert first(guidance, "air_temperature") == pytest.approx(10)
    assert list(guidance.attrs["outside"]) == ["S1"]


def test_the_gap_in_an_area_cut_across_greenwich_is_outside():
    guidance = extract([cf_grid(longitude=[0, 1, 2, 358, 359], t2m=MILD)], [(50, -0.6), (50, 5)])
    assert list(guidance.attrs["outside"]) == ["S1"]


@pytest.mark.parametrize("order", [1, -1])
def test_each_station_takes_the_finest_grid_that_holds_it(tmp_path, order):
    areas = [
        (regular(step=1), 274.15),
        (regular(51.2, 4.8, step=0.1), 275.15),
        (regular(30, 70, 2, 2), 276.15),
    ]
    path = write(tmp_path / "areas", *[message("t", value, grid) for grid, value in areas][::order])
    guidance = extract([path], [(49, 7), (51, 5), (30, 70)])
    np.testing.assert_allclose(guidance.air_temperature[0, 0, :, 0], [1, 2, 3], atol=1e-3)
    assert guidance.air_temperature[0, 0].count("cell").values.tolist() == [10, 10, 4]
    assert guidance.cell_distance[1].max() < 20


def test_each_grid_is_searched_once(tmp_path, monkeypatch):
    searches, search = [], cells.nearest_points
    monkeypatch.setattr(cells, "nearest_points", lambda *given: searches.append(1) or search(*given))
    files = [
        write(tmp_path / str(lead), message("t", 280, lead=lead), message("u", 1, lead=lead))
        for lead in range(3)
    ]
    assert extract(files, [(51, 5)]).sizes["lead_hours"] == 3
    assert len(searches) == 1


def test_elevation_may_come_from_a_file_of_another_format(tmp_path):
    heights = cf_grid(np.arange(50, 52.1, 0.5), np.arange(4, 6.1, 0.5), z=(980.665, "m**2 s**-2"))
    forecast = write(tmp_path / "run", message("t", 280))
    guidance = extract([heights.isel(time=0, drop=True), forecast], [(51.1, 5.03)])
    np.testing.assert_allclose(guidance.cell_elevation, 100)
