import numpy as np
import pytest

from stationcast.physics import pressure_from_altimeter
from stationcast.quality.gaps import Origin, interpolate
from tests.quality.weather import cleaned, sites, table

NAN = np.nan


def test_only_short_gaps_with_both_ends_are_interpolated():
    values = np.array([NAN, 0, NAN, NAN, NAN, 4, NAN, NAN, NAN, NAN, 9, NAN])
    np.testing.assert_array_equal(interpolate(values, 3), [NAN, 0, 1, 2, 3, 4, NAN, NAN, NAN, NAN, 9, NAN])
    np.testing.assert_array_equal(interpolate(values, 12)[1:-1], np.arange(10))


@pytest.mark.parametrize(("ends", "middle"), [((359, 1), 0), ((10, 330), 350), ((90, 180), 135)])
def test_directions_take_the_shorter_arc(ends, middle):
    assert interpolate(np.array([ends[0], NAN, ends[1]]), 3, circular=True)[1] == middle


def test_every_value_keeps_its_origin():
    air = np.array([[1, NAN, 3, 999, 5, 999, NAN, NAN, NAN, 6]])
    filled = cleaned({"air_temperature": air})["air_temperature"].filled
    assert [Origin(code).name[:3] for code in filled.origin[0]] == [
        *("MEA", "INT", "MEA", "INT", "MEA", "REJ", "MIS", "MIS", "MIS", "MEA")
    ]
    np.testing.assert_array_equal(filled.values[0], [1, 2, 3, 4, 5, NAN, NAN, NAN, NAN, 6])


def test_humidity_is_derived_where_absent_and_after_the_filling():
    fields = {
        "air_temperature": np.array([[20, 20, NAN, 24]]),
        "dew_point": np.array([[10, 10, NAN, 10]]),
        "relative_humidity": np.array([[50, NAN, NAN, NAN]]),
    }
    humidity = cleaned(fields)["relative_humidity"]
    # Saturation vapour pressures in hPa at 10, 20, 22 and 24 °C, from tables.
    np.testing.assert_allclose(
        humidity.filled.values[0], [50, *1228 / np.array([23.39, 26.45, 29.85])], atol=0.1
    )
    assert humidity.filled.origin[0].tolist() == [0, 0, Origin.INTERPOLATED, 0]


@pytest.mark.parametrize(("elevation", "expected"), [(0, 1013.25), (1000, 898.75), (3000, 701.09)])
def test_the_standard_setting_gives_the_standard_atmosphere(elevation, expected):
    assert pressure_from_altimeter(np.array(1013.25), elevation) == pytest.approx(expected, abs=0.05)


def test_the_altimeter_serves_only_where_there_is_no_station_pressure_and_an_elevation():
    fields = {"station_pressure": np.array([[899.0, NAN]] * 2), "altimeter_setting": np.full((2, 2), 1013.25)}
    pressure = cleaned(table(fields), sites(2).assign(elevation=[1000, NAN]))["station_pressure"]
    np.testing.assert_allclose(pressure.series.on_time, [[899, 898.75], [899, NAN]], atol=0.05)
