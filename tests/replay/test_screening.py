"""Screening on a simulated network, whose true values are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stationcast
from stationcast.replay.nwp import Stitched
from stationcast.replay.replay import Replay, Task
from stationcast.replay.screening.alarms import OPEN, Finding
from tests.replay.planting import window
from tests.workflows.networks import make_network

TEMPERATURE, PRESSURE, HUMIDITY, WIND = range(4)
FAULT = 24 * 25 + 7  # hours from the start
NOW = 24 * 36


@cache
def clean():
    stations, observations, nwp = make_network(days=40)
    dataset = stationcast.prepare(observations, stations=stations.assign(elevation=200.0), nwp=nwp)
    return Replay.from_dataset(dataset, Task.for_dataset(dataset))


def fresh(kind="runs"):
    """A copy that may be spoilt."""
    replay = window(clean(), clean().start, clean().end)
    guidance = replace(replay.guidance, values=replay.guidance.values.copy())
    if kind == "valid times":
        hours = np.arange(replay.start, replay.end + 24)
        guidance = Stitched(guidance.at(hours, hours), replay.start, hours - 24, fields=guidance.fields)
    replay = replace(replay, guidance=guidance)
    return replay.without_nwp() if kind == "no NWP" else replay


def spoil_sensor(replay, stations, variable, change, start=FAULT, end=None):
    for values in (replay.observed.measured, replay.observed.on_time):
        values[start:end, stations, variable] = change(values[start:end, stations, variable])


def spoil_nwp(replay, variable, change, start=FAULT, end=OPEN):
    guidance = replay.guidance
    times = getattr(guidance, "reference", replay.start + np.arange(len(guidance.values))) - replay.start
    rows = (start <= times) & (times < end)
    guidance.values[rows, ..., variable] = change(guidance.values[rows, ..., variable])


def batch_at(replay, hour):
    return replay.batch(np.array([replay.start + hour]))


def found(replay):
    return {(alarm.finding, alarm.station, alarm.variable) for alarm in replay.alarms}


def fahrenheit(values):
    return 1.8 * values + 32


@pytest.mark.parametrize("kind", ["runs", "valid times", "no NWP"])
def test_clean_data_raises_no_alarm(kind):
    assert not fresh(kind).screened().alarms


@pytest.mark.parametrize("kind", ["runs", "valid times", "no NWP"])
@pytest.mark.parametrize("stations", [[1], [1, 2], [0, 1, 2, 3]])
def test_a_wrong_unit_stays_set_aside_from_its_first_hour(kind, stations):
    replay = fresh(kind).select(np.array(stations))
    spoil_sensor(replay, 0, TEMPERATURE, fahrenheit)
    screened = replay.screened()
    assert found(screened) == {(Finding.SENSOR_FAULT, 0, "air_temperature")}
    seen = batch_at(screened, NOW).observations(NOW - FAULT + 2)[0, :, 0]
    assert np.isnan(seen[:, TEMPERATURE]).tolist() == [False] + [True] * (NOW - FAULT + 1)
    assert not np.isnan(seen[:, 1:]).any()


def test_three_hourly_and_six_hourly_sensors_are_screened_too():
    for step in (3, 6):
        replay = fresh()
        replay.observed.measured[np.arange(40 * 24) % step > 0] = np.nan
        spoil_sensor(replay, 2, PRESSURE, lambda values: values - 15)
        (alarm,) = replay.screened().alarms
        assert (alarm.station, alarm.variable, alarm.end) == (2, "station_pressure", OPEN)
        assert alarm.known - replay.start < FAULT + 24


@pytest.mark.parametrize("kind", ["runs", "no NWP"])
def test_a_feed_that_changes_every_stations_unit_is_no_weather(kind):
    replay = fresh(kind)
    spoil_sensor(replay, slice(None), TEMPERATURE, fahrenheit)
    assert found(replay.screened()) == {(Finding.SENSOR_FAULT, each, "air_temperature") for each in range(4)}


@pytest.mark.parametrize("forecast", [True, False], ids=["forecast", "missed by the NWP"])
@pytest.mark.parametrize("stations", [[1], [0, 1, 2, 3]])
def test_a_deep_low_is_weather(forecast, stations):
    replay = fresh().select(np.array(stations))
    depth = 40 * np.exp(-(((np.arange(45 * 24) - FAULT) / 8) ** 2))
    spoil_sensor(replay, slice(None), PRESSURE, lambda values: values - depth[: len(values), None], start=0)
    if forecast:
        valid = (replay.guidance.reference - replay.start)[:, None] + np.arange(
            replay.guidance.values.shape[1]
        )
        replay.guidance.values[..., PRESSURE] -= depth[valid][..., None, None]
    assert not replay.screened().alarms


def test_the_jump_back_is_not_held_against_a_sensor():
    stations, observations, nwp = make_network(days=40)
    hours = (observations["time"] - observations["time"].min()).dt.total_seconds() / 3600
    broken = (observations["station"] == "B") & hours.between(24 * 20, 24 * 32, inclusive="left")
    observations.loc[broken, "station_pressure"] -= 30
    dataset = stationcast.prepare(observations, stations=stations, nwp=nwp)
    replay = Replay.from_dataset(dataset, Task.for_dataset(dataset))
    kept = ~np.isnan(replay.screened().verifying.accepted(replay.start + np.arange(40 * 24))[:, 1, PRESSURE])
    assert kept[: 24 * 20].all() and not kept[24 * 20 : 24 * 32].any() and kept[24 * 32 + 6 :].all()


def test_a_sensor_that_was_wrong_from_the_start_is_trusted_once_it_is_right():
    replay = fresh()
    spoil_sensor(replay, 0, HUMIDITY, lambda values: values / 3, start=0, end=FAULT)
    accepted = replay.screened().verifying.accepted(replay.start + np.arange(40 * 24))[:, 0, HUMIDITY]
    assert np.isnan(accepted[:FAULT]).all()
    assert not np.isnan(accepted[FAULT + 24 :]).any()


@pytest.mark.parametrize(
    ("variable", "change"), [(TEMPERATURE, fahrenheit), (HUMIDITY, lambda values: values / 100)]
)
def test_the_run_before_stands_in_for_a_faulty_one(variable, change):
    replay, run = fresh(), 24 * 25 + 12
    spoil_nwp(replay, variable, change, run, run + 1)
    screened, valid = replay.screened(), batch_at(replay, run + 6).valid
    expected = batch_at(clean(), run + 6).raw
    expected[..., variable] = batch_at(clean(), run + 5).nearest(valid)[..., variable]
    np.testing.assert_array_equal(batch_at(screened, run + 6).raw, expected)
    np.testing.assert_array_equal(batch_at(screened, run + 18).raw, batch_at(clean(), run + 18).raw)


@pytest.mark.parametrize("kind", ["runs", "valid times"])
def test_nwp_in_a_wrong_unit_stays_set_aside_until_it_is_right(kind):
    replay = fresh(kind)
    spoil_nwp(replay, TEMPERATURE, fahrenheit, end=24 * 34)
    screened = replay.screened()
    assert {finding for finding, _, _ in found(screened)} == {Finding.NWP_FAULT}
    assert np.isnan(batch_at(screened, 24 * 32).raw[..., TEMPERATURE]).all()
    np.testing.assert_array_equal(batch_at(screened, NOW).raw, batch_at(fresh(kind), NOW).raw)


@pytest.mark.parametrize("kind", ["runs", "valid times"])
@pytest.mark.parametrize("stations", [[1], [0, 1, 2, 3]])
def test_a_step_of_the_nwp_is_taken_out_within_a_day_and_out_of_training(kind, stations):
    replay, true = (fresh(kind).select(np.array(stations)) for _ in range(2))
    spoil_nwp(replay, PRESSURE, lambda values: values - 12)
    for hour in (FAULT + 24, NOW):
        np.testing.assert_allclose(batch_at(replay.screened(), hour).raw, batch_at(true, hour).raw, atol=1.5)
    trained_later = replay.screened(base=replay.start + NOW)
    for hour in (100, FAULT + 6, NOW):
        offset = batch_at(trained_later, hour).raw - batch_at(true, hour).raw
        np.testing.assert_allclose(offset, np.broadcast_to([0, -12, 0, 0], offset.shape), atol=1.5)


def test_a_front_in_nwp_without_runs_is_not_set_aside_for_good_where_no_sensor_reports():
    replay = fresh("valid times")
    replay.observed.measured[24 * 20 :] = np.nan
    spoil_nwp(
        replay, TEMPERATURE, lambda values: values - 18 * np.linspace(1, 0, 12)[:, None, None], end=FAULT + 12
    )
    screened = replay.screened()
    assert screened.alarms
    np.testing.assert_array_equal(batch_at(screened, NOW).raw, batch_at(replay, NOW).raw)


@pytest.mark.parametrize("kind", ["runs", "valid times"])
def test_nwp_that_starts_far_from_the_newest_reports_is_set_aside_at_once(kind):
    replay, issue = fresh(kind), NOW + 6
    spoil_nwp(
        replay, slice(None), lambda values: values * np.nan, 24 * 30, NOW if kind == "runs" else issue + 1
    )
    assert not replay.screened().alarms
    spoil_nwp(replay, WIND, lambda values: 3.6 * values, NOW)
    assert np.isnan(batch_at(replay.screened(), issue).raw).all(axis=(0, 1, 2)).tolist() == [0, 0, 0, 1]


def test_wind_that_the_nwp_scales_is_scaled_back():
    replay = fresh()
    spoil_nwp(replay, WIND, lambda values: 3.6 * values)
    np.testing.assert_allclose(batch_at(replay.screened(), NOW).raw, batch_at(clean(), NOW).raw, rtol=0.03)


def moved_down(replay):
    """Station 0 stood 400 m higher until the fault's hour. The list has its present height."""
    spoil_sensor(replay, 0, PRESSURE, lambda values: values - 47, start=0, end=FAULT)
    spoil_sensor(replay, 0, TEMPERATURE, lambda values: values - 2.6, start=0, end=FAULT)
    return replay


def test_a_move_to_the_listed_height_is_taken_out_of_training():
    screened = moved_down(fresh()).screened(base=clean().end)
    hours = clean().start + np.arange(FAULT)
    offset = screened.verifying.accepted(hours) - clean().verifying.accepted(hours)
    np.testing.assert_allclose(offset[:, 0, :2].mean(axis=0), 0, atol=2)
    assert not offset[:, 1:].any()


def test_after_training_a_move_is_hidden_from_the_model_and_put_back_in_its_forecast():
    screened = moved_down(fresh()).screened(base=clean().start + 24 * 20)
    batch, true = batch_at(screened, NOW), batch_at(clean(), NOW)
    np.testing.assert_allclose(batch.station_steps[0, 0, 0], [2.6, 47, 0, 0], rtol=0.1)
    np.testing.assert_allclose(batch.history + batch.station_steps, true.history, atol=1e-3)
    np.testing.assert_array_equal(screened.truth(batch.issue), clean().truth(batch.issue))
    assert not batch_at(screened, FAULT - 1).station_steps.any()


def test_a_barometer_that_was_only_set_right_leaves_the_temperature_alone():
    replay = fresh()
    spoil_sensor(replay, 0, PRESSURE, lambda values: values - 47, start=0, end=FAULT)
    assert found(replay.screened()) == {(Finding.STATION_STEP, 0, "station_pressure")}


TROUBLE = {
    "sensor": lambda replay, start: spoil_sensor(
        replay, 1, TEMPERATURE, lambda values: values + 9, start, start + 50
    ),
    "move": lambda replay, start: spoil_sensor(replay, 0, PRESSURE, lambda values: values - 30, 0, start),
    "faulty runs": lambda replay, start: spoil_nwp(replay, TEMPERATURE, fahrenheit, start, start + 40),
    "step": lambda replay, start: spoil_nwp(replay, PRESSURE, lambda values: values - 12, start),
    "step unseen by the runs": lambda replay, start: (
        spoil_nwp(replay, PRESSURE, lambda values: values * np.nan, start - 60, start),
        spoil_nwp(replay, PRESSURE, lambda values: values + 16, start),
    ),
}


@settings(max_examples=30)
@given(
    st.sampled_from(["runs", "valid times"]),
    st.sampled_from(sorted(TROUBLE)),
    st.integers(0, 23),
    st.integers(-30, 90),
)
def test_nothing_later_changes_an_alarm_or_a_step(kind, trouble, hour_of_day, hours_later):
    start = 24 * 14 + hour_of_day
    replays = [window(fresh(kind), clean().start, clean().start + 24 * 22) for _ in range(2)]
    for replay in replays:
        TROUBLE[trouble](replay, start)
    other, issue = replays[1], start + hours_later
    other.observed.measured[issue:] += 7
    other.observed.on_time[issue + 1 :] += 7
    other.guidance.values[other.guidance.available > other.start + issue] *= 1.5

    first, second = (replay.screened(base=replay.start + 24 * 12) for replay in replays)
    assert first.alarms
    for part in ("history", "guidance", "station_steps"):
        np.testing.assert_array_equal(*(getattr(batch_at(each, issue), part) for each in (first, second)))
    np.testing.assert_array_equal(*(batch_at(each, issue).past_guidance(96) for each in (first, second)))
    np.testing.assert_array_equal(*(batch_at(each, issue).observations(200) for each in (first, second)))
