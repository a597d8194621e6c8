import numpy as np
import pytest

from stationcast.quality.flags import Flag
from tests.quality.weather import cleaned, rejections, sites, table, weather

HOUR = 300


def rejected_hours(result, variable):
    found = rejections(result)
    assert {(name, station) for name, station, _ in found} <= {(variable, 0)}
    return [hour for _, _, hour in found]


def test_ordinary_weather_passes_and_is_on_time():
    fields = weather()
    result = cleaned(fields)
    assert rejections(result) == {}
    for name, values in fields.items():
        np.testing.assert_array_equal(result[name].series.on_time, values.astype(np.float32))


@pytest.mark.parametrize("value", [-9999, 999.9, np.inf])
def test_impossible_values_fail_the_range_test_at_once(value):
    fields = weather(1)
    for values in fields.values():
        values[0, HOUR] = value + 200
    result = cleaned(fields)
    assert rejections(result) == {(name, 0, HOUR): "range" for name in fields}
    assert all(each.series.rejected_after[0, HOUR] == 0 for each in result.values())


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize(
    ("variable", "size"),
    [
        ("air_temperature", 11),
        ("air_temperature", -30),
        ("station_pressure", -7),
        ("relative_humidity", -60),
        ("wind_speed", 26),
    ],
)
def test_a_spike_is_never_seen_by_a_forecast(count, variable, size):
    fields = weather(count)
    fields[variable][0, HOUR] += size
    result = cleaned(fields)
    series = result[variable].series
    assert rejected_hours(result, variable) == [HOUR]
    assert np.flatnonzero(np.isnan(series.on_time[0])).tolist() == [HOUR]
    assert series.rejected_after[0, HOUR] == 1


def test_a_glitch_in_the_wind_does_not_excuse_one_in_the_pressure():
    fields = weather(1)
    fields["wind_speed"][0, HOUR] = 60
    fields["station_pressure"][0, HOUR] -= 30
    assert set(rejections(cleaned(fields))) == {("wind_speed", 0, HOUR), ("station_pressure", 0, HOUR)}


@pytest.mark.parametrize("silence", [0, 30])
def test_a_wild_last_word_stays_hidden_though_nothing_follows_it(silence):
    fields = weather()
    air = fields["air_temperature"][0]
    air[HOUR - silence :] = np.nan
    air[HOUR] = 48
    result = cleaned(fields)
    series = result["air_temperature"].series
    assert rejections(result) == {("air_temperature", 0, HOUR): "z_score"}
    assert np.isnan(series.on_time[0, HOUR])
    assert series.rejected_after[0, HOUR] == 1


def test_a_wild_first_value_is_rejected_rather_than_what_follows():
    fields = weather(1)
    fields["air_temperature"][0, 0] = 55
    assert rejected_hours(cleaned(fields), "air_temperature") == [0]


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("length", [3, 40])
@pytest.mark.parametrize(
    ("variable", "size"), [("air_temperature", -11), ("station_pressure", 7), ("station_pressure", -35)]
)
def test_an_offset_is_rejected_from_end_to_end(count, length, variable, size):
    fields = weather(count)
    fields[variable][0, HOUR : HOUR + length] += size
    assert rejected_hours(cleaned(fields), variable) == list(range(HOUR, HOUR + length))


def test_neighbours_expose_an_offset_within_a_day_and_a_new_level_is_accepted_after_a_week():
    fields = weather(hours=600)
    fields["air_temperature"][0, HOUR:] += 10
    result = cleaned(fields)
    series = result["air_temperature"].series
    assert rejected_hours(result, "air_temperature") == list(range(HOUR, HOUR + 7 * 24 + 1))
    assert series.rejected_after.max() <= 24
    assert np.isnan(series.on_time[0, HOUR + 24 : HOUR + 7 * 24]).all()


@pytest.mark.parametrize("variable", weather(1, 1))
def test_a_stuck_sensor_is_rejected_from_the_start_of_its_run(variable):
    fields = weather()
    fields[variable][0, HOUR : HOUR + 30] = fields[variable][0, HOUR] + 0.05
    result = cleaned(fields)
    assert rejections(result) == {(variable, 0, hour): "stuck" for hour in range(HOUR, HOUR + 30)}
    series = result[variable].series
    assert series.rejected_after.max() <= 24
    assert np.isnan(series.on_time[0, HOUR + 24 : HOUR + 30]).all()
    assert np.isfinite(series.on_time[0, HOUR + 30])


def test_the_jump_with_which_a_stuck_barometer_recovers_is_no_offset():
    pressure = weather(1)["station_pressure"]
    pressure[0, HOUR : HOUR + 30] = pressure[0, HOUR - 1] + 0.05
    pressure[0, HOUR + 30 :] -= 10
    found = rejected_hours(cleaned({"station_pressure": pressure}), "station_pressure")
    assert found == list(range(HOUR, HOUR + 30))


def test_a_coarse_sensor_may_repeat_itself_for_longer():
    pressure = weather(1)["station_pressure"].round()
    pressure[0, HOUR : HOUR + 20] = pressure[0, HOUR]
    assert rejections(cleaned({"station_pressure": pressure})) == {}


def test_an_anemometer_that_has_not_turned_for_weeks_is_stuck():
    wind = weather(1, 720)["wind_speed"]
    wind[0, 100:] = 0
    assert rejected_hours(cleaned({"wind_speed": wind}), "wind_speed") == list(range(100, 720))


def test_a_barometer_that_follows_the_temperature_is_erratic():
    fields = weather()
    fields["station_pressure"][0, HOUR:] += 25 * np.sin(2 * np.pi * np.arange(480 - HOUR) / 24)
    assert set(range(HOUR, 480)) <= set(rejected_hours(cleaned(fields), "station_pressure"))


def test_a_dew_point_above_the_temperature_is_rejected_with_the_humidity_derived_from_it():
    air = weather(1)["air_temperature"]
    dew = air - 3
    dew[0, [HOUR, HOUR + 10]] += [5, 3.4]
    result = cleaned({"air_temperature": air, "dew_point": dew})
    assert rejections(result) == {(name, 0, HOUR): "dew_point" for name in ("dew_point", "relative_humidity")}
    assert result["relative_humidity"].filled.values[0, HOUR + 10] == 100


@pytest.mark.parametrize(("count", "hours_apart"), [(1, 0), (5, 0), (5, 2)])
def test_a_front_survives(count, hours_apart):
    fields = weather(count)
    for station in range(count):
        arrival = HOUR + hours_apart * station
        fields["air_temperature"][station, arrival:] -= 14
        fields["station_pressure"][station, arrival:] += 6
        fields["wind_speed"][station, arrival : arrival + 3] += 14
    assert rejections(cleaned(fields)) == {}


def test_a_gust_front_at_one_station_survives():
    fields = weather()
    fields["air_temperature"][0, HOUR : HOUR + 5] -= [12, 9, 6, 4, 2]
    fields["station_pressure"][0, HOUR] += 3.5
    fields["wind_speed"][0, HOUR] += 16
    assert rejections(cleaned(fields)) == {}


def test_a_squall_that_the_whole_network_feels_is_no_spike():
    fields = weather()
    fields["wind_speed"][:, HOUR] += 25
    assert rejections(cleaned(fields)) == {}


def test_the_eye_of_a_cyclone_survives():
    fields = weather()
    fields["station_pressure"][0, HOUR : HOUR + 9] -= [4, 10, 22, 40, 62, 38, 20, 9, 3]
    fields["wind_speed"][0, HOUR - 2 : HOUR + 11] = [10, 16, 22, 30, 41, 50, 12, 46, 40, 30, 22, 14, 8]
    assert rejections(cleaned(fields)) == {}


def test_days_of_fog_and_calm_survive():
    fields, days = weather(), slice(HOUR, HOUR + 120)
    fields["relative_humidity"][0, days] = 100
    fields["relative_humidity"][0, HOUR + 5] = 101.5
    fields["air_temperature"][0, HOUR : HOUR + 36] = fields["air_temperature"][0, HOUR]
    fields["wind_speed"][0, days] = fields["wind_direction"][0, days] = 0
    result = cleaned(fields)
    assert rejections(result) == {}
    assert (result["relative_humidity"].filled.values[0, days] == 100).all()
    assert np.isnan(result["wind_direction"].filled.values[0, days]).all()


def test_a_station_that_is_odd_but_consistent_is_kept():
    fields = weather()
    fields["air_temperature"][0] -= 30
    fields["station_pressure"][0] -= 300
    assert rejections(cleaned(fields)) == {}


def test_stations_without_neighbours_are_not_tested_against_them():
    stations = sites()
    stations.loc[0, "latitude"], stations.loc[1, "latitude"] = -62, np.nan
    flags = cleaned(table(weather()), stations)["air_temperature"].series.flag
    assert (flags[:2] == Flag.NOT_TESTED).all()
    assert (flags[2:] == Flag.PASSED).all()
