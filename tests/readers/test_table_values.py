import re

import numpy as np
import pytest

from stationcast.errors import StationcastError
from stationcast.readers.units import to_our_units
from tests.readers.tables import reports


def column(folder, header, cells, **options):
    rows = "".join(f"2024-03-01 {hour:02}:00;{cell}\n" for hour, cell in enumerate(cells))
    return reports(folder, f"time;{header}\n{rows}", **options).drop(columns=["time", "station"])


@pytest.mark.parametrize(
    ("value", "unit", "variable", "expected"),
    [
        (273.15, "K", "air_temperature", 0),
        (-40, "degrees_Fahrenheit", "dew_point", -40),
        (212, "℉", "air_temperature", 100),
        (215, "0.1 °C", "air_temperature", 21.5),
        (101_325, "Pa", "station_pressure", 1013.25),
        (29.921, "inHg", "altimeter_setting", 1013.25),
        (760, "mm Hg", "station_pressure", 1013.25),
        (0.5, "1", "relative_humidity", 50),
        (3600, "knots", "wind_speed", 1852),
        (36, "km h⁻¹", "wind_speed", 10),
        *[(3, unit, "eastward_wind", 3) for unit in ("m s**-1", "m s^-1", "m s-1", "metres per second")],
        (90, "Degree true", "wind_direction", 90),
    ],
)
def test_units_are_converted(value, unit, variable, expected):
    assert to_our_units([value], unit, variable) == pytest.approx([expected], abs=0.01)


@pytest.mark.parametrize("unit", ["", "K", "beaufort"])
def test_an_unknown_unit_is_refused(unit):
    with pytest.raises(StationcastError, match="not a known unit of wind_speed"):
        to_our_units([1], unit, "wind_speed")


@pytest.mark.parametrize(
    ("header", "cell", "variable", "expected"),
    [
        ("Temp (°F)", "50", "air_temperature", 10),
        ("TempF", "50", "air_temperature", 10),
        ("Temperatur in °C", "10,5", "air_temperature", 10.5),
        ("Temp, °F (LGR S/N: 1)", "50", "air_temperature", 10),
        ("AirTC_Avg", "10", "air_temperature", 10),
        ("Outdoor Temperature(℉)", "50", "air_temperature", 10),
        ("temperature_2m [K]", "283.15", "air_temperature", 10),
        ("Temperature", "50 °F", "air_temperature", 10),
        ("Dew Point (F)", "32", "dew_point", 0),
        ("wind_kt", "36", "wind_speed", 18.52),
        ("Wind speed (10 m) (km/h)", "36", "wind_speed", 10),
        ("wind_speed_10m_mph", "10", "wind_speed", 4.4704),
        ("Wind", "Calm", "wind_speed", 0),
        ("Wind Dir", "WSW", "wind_direction", 247.5),
        ("wind_dir_deg", "90", "wind_direction", 90),
        ("RH %", "65", "relative_humidity", 65),
        ("Humidity (%)", "99.9", "relative_humidity", 99.9),
        ("Pressure (kPa)", "99.9", "station_pressure", 999),
        ("pressure_pa", "99999", "station_pressure", 999.99),
        ("pressure", "999.9", "station_pressure", 999.9),
        ("Pressure (sea level) (hPa)", "1020", "sea_level_pressure", 1020),
        ("Relative Pressure (hPa)", "1020", "sea_level_pressure", 1020),
        ("QNH", "1020", "altimeter_setting", 1020),
    ],
)
def test_usual_headers(tmp_path, header, cell, variable, expected):
    assert column(tmp_path, header, [cell]).iloc[0].to_dict() == {variable: pytest.approx(expected)}


def test_columns_that_only_look_alike_are_left_out(tmp_path):
    header = "Temp Max;Indoor Temp;Temp (soil);Wind Run (mi);Wind Chill;Temp (°C)"
    assert column(tmp_path, header, ["1;2;3;4;5;6"]).iloc[0].to_dict() == {"air_temperature": 6}


def test_wind_components_give_speed_and_direction_but_a_calm_has_none(tmp_path):
    wind = column(tmp_path, "u10;v10", ["3;0", "0;-4", "0;0"])
    np.testing.assert_allclose(wind, [[3, 270], [4, 0], [0, np.nan]])


def test_missing_codes_are_masked_before_conversion(tmp_path):
    found = column(tmp_path, "Temp (°F)", ["-9999", "999.9", "-99.9", "NaN", "--", "inf", "50"])
    np.testing.assert_allclose(found["air_temperature"], [np.nan] * 6 + [10])


@pytest.mark.parametrize(
    ("header", "cells", "option"),
    [
        ("air_temperature", [280, 285], "--unit air_temperature=K"),
        ("Temp", [61, 75], "--unit air_temperature=degF"),
        ("Temp", [35, 38, 40, 44, 60, 62], "--unit air_temperature=degF"),
        ("Temp (°C)", [280, 285], "--unit air_temperature=K"),
        ("Temp (°R)", [20], "--unit air_temperature=UNIT"),
        ("Temp;Wind (mph)", ["35;3"], "--unit air_temperature=UNIT"),
        ("station_pressure", [101_300], "--unit station_pressure=Pa"),
        ("Pressure", [29.9], "--unit station_pressure=inHg"),
        ("relative_humidity", [0.4, 1], "--unit relative_humidity=fraction"),
    ],
)
def test_doubtful_units_name_the_option(tmp_path, header, cells, option):
    with pytest.raises(StationcastError, match=re.escape(option)):
        column(tmp_path, header, cells)


def test_the_unit_option_fills_in_for_the_header_but_does_not_overrule_it(tmp_path):
    units = {"air_temperature": "degF"}
    assert column(tmp_path, "Temp", [50], units=units).iloc[0, 0] == pytest.approx(10)
    assert column(tmp_path, "Temp (°C)", [10], units=units).iloc[0, 0] == 10
    with pytest.raises(StationcastError, match="--unit air_temperature=hot"):
        column(tmp_path, "Temp", [50], units={"air_temperature": "hot"})


def test_spikes_and_dead_sensors_are_left_to_quality_control(tmp_path):
    found = column(tmp_path, "air_temperature;relative_humidity", ["10;0", "285;0", "11;0"])
    assert found.to_numpy().tolist() == [[10, 0], [285, 0], [11, 0]]
