"""Where an input ends, the forecast fades to what is left and the intervals widen. The data is simulated."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationcast.features.fading import Gaps
from tests.models.weather import AUTO, ISSUES, fit, issue_each, make_weather, without_nwp, without_reports

WEATHER, UNGUIDED = make_weather(), make_weather(nwp=False)
FEW = ISSUES[-48::6]
TRUTH = WEATHER.truth(FEW)
GAPS = {
    "ends": lambda lead, station, field: lead > 12,
    "hole": lambda lead, station, field: (lead > 8) & (lead < 18),
    "starts late": lambda lead, station, field: (lead > 0) & (lead < 13),
}


@cache
def model(spec, nwp=True):
    return fit(AUTO, WEATHER, days=4) if spec == "first days" else fit(spec, WEATHER if nwp else UNGUIDED)


@cache
def clean(spec, nwp=True):
    return issue_each(model(spec, nwp), lambda _: WEATHER if nwp else UNGUIDED, FEW)


def lacking(spec, rule):
    return issue_each(model(spec), lambda issue: without_nwp(WEATHER, issue, rule), FEW)


def silent(hours, nwp, stations=1):
    """The first `stations` have lost their reports."""

    def broken(issue):
        rule = lambda hour, station, _: (hour > issue - hours) & (station < stations)  # noqa: E731
        return without_reports(WEATHER if nwp else UNGUIDED, rule)

    return [each[:, :, 0] for each in issue_each(model(AUTO, nwp), broken, FEW)]


def size(values):
    """Per variable."""
    return np.abs(values).reshape(-1, 2).mean(axis=0)


def coverage(low, high, truth):
    return np.mean((low <= truth) & (truth <= high))


@given(st.lists(st.none() | st.integers(-9, 9), min_size=1, max_size=30))
def test_a_gap_is_filled_as_a_gaussian_process_would_fill_it(values):
    difference = np.array(values, dtype=np.float32)
    known = np.flatnonzero(~np.isnan(difference))
    leads, nodes = np.arange(1, len(values) + 1), np.append(0, known + 1)
    across, among = (np.exp(-np.abs(each[:, None] - nodes) / 12) for each in (leads, nodes))
    weights = np.linalg.solve(among, across.T).T
    left = (1 - (weights * across).sum(axis=1)) / (1 - np.exp(-leads / 6))

    replay = replace(UNGUIDED.select(np.array([0])), task=replace(UNGUIDED.task, variables=("wind_speed",)))
    forecast = 5 + difference[None, :, None, None]
    gaps = Gaps(np.isnan(forecast), ["wind_speed"])
    faded = gaps.fade(forecast, np.full_like(forecast, 5), replay)
    np.testing.assert_allclose(faded.ravel(), 5 + weights @ np.append(0, difference[known]), atol=1e-3)
    np.testing.assert_allclose(gaps.unknown(replay).ravel(), left, atol=1e-3)


def test_falling_pressure_keeps_falling_for_a_while_after_the_nwp_ends():
    replay = UNGUIDED.select(np.array([0]))
    forecast = np.tile(-np.arange(1.0, 25)[None, :, None, None], 2)
    forecast[:, 12:] = np.nan
    faded = Gaps(np.isnan(forecast), replay.task.variables).fade(forecast, np.zeros_like(forecast), replay)
    temperature, pressure = np.diff(faded[0, 11:14, 0], axis=0).T
    assert (temperature > 0).all()
    np.testing.assert_allclose(pressure, -0.8, atol=0.2)


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize(
    "spec", [AUTO, "first days", "raw", "decaying-bias", "linear-mos", "ridge:cases=3000", "dlinear:epochs=1"]
)
def test_no_model_jumps_where_the_nwp_stops_or_starts(spec, gap):
    point, low, high = lacking(spec, GAPS[gap])
    steps = np.abs(np.diff(point, axis=1)).mean(axis=(0, 2))
    assert (steps.max(axis=0) < 2 * np.abs(np.diff(TRUTH, axis=1)).mean(axis=(0, 1, 2))).all()
    if low is not None and gap == "ends":
        width = (high - low).mean(axis=(0, 2))
        assert (np.diff(width[11:20], axis=0) > 0).all()
        assert (width[12] - width[11] < 0.3 * (width[-1] - width[11])).all()


def test_the_hours_after_the_nwp_ends_start_from_its_forecast_and_their_intervals_hold():
    point, low, high = lacking(AUTO, GAPS["ends"])
    alone = lacking(AUTO, lambda lead, station, field: lead > 0)[0]
    assert (size((point - TRUTH)[:, :12]) < 1.3 * size((clean(AUTO)[0] - TRUTH)[:, :12])).all()
    assert (size((point - TRUTH)[:, 12:15]) < 0.6 * size((alone - TRUTH)[:, 12:15])).all()
    assert coverage(low[:, 12:], high[:, 12:], TRUTH[:, 12:]) == pytest.approx(0.8, abs=0.12)


@pytest.mark.parametrize("spec", [AUTO, "decaying-bias"])
def test_a_station_that_the_nwp_lacks_follows_its_neighbours(spec):
    point = lacking(spec, lambda lead, station, field: station == 0)[0]
    assert (size((point - TRUTH)[:, :, 0]) < 2 * size((clean(spec)[0] - TRUTH)[:, :, 0])).all()


def test_a_lost_variable_is_forecast_from_observations_and_widens_the_others_too():
    point, low, high = lacking(AUTO, lambda lead, station, field: (field == 1) & (lead > 0))
    _, clean_low, clean_high = clean(AUTO)
    wider = size(high - low) / size(clean_high - clean_low)
    assert 1.02 < wider[0] < 1.3
    assert wider[1] > 3
    assert size(point - TRUTH)[0] < 1.3 * size(clean(AUTO)[0] - TRUTH)[0]
    assert coverage(low[..., 1], high[..., 1], TRUTH[..., 1]) == pytest.approx(0.8, abs=0.15)


def test_intervals_without_nwp_follow_the_last_weeks_weather():
    def width(factor):
        values = WEATHER.observed.measured
        values = values.mean(axis=0) + factor * (values - values.mean(axis=0))
        replay = replace(WEATHER, observed=replace(WEATHER.observed, measured=values, on_time=values))
        _, low, high = issue_each(model(AUTO), lambda at: without_nwp(replay, at, lambda *_: True), FEW[:2])
        return size((high - low)[:, -1])[1]

    assert width(2) / width(1) == pytest.approx(1.9, abs=0.15)


def test_intervals_widen_only_once_a_run_is_overdue():
    def width(hours):
        def stalled(issue):
            runs = WEATHER.guidance
            never = np.where(runs.reference > issue - hours, np.iinfo(np.int32).max, runs.available)
            return replace(WEATHER, guidance=replace(runs, available=never))

        _, low, high = issue_each(model(AUTO), stalled, FEW[:2])
        return size(high - low)

    np.testing.assert_allclose(width(6), width(0), rtol=1e-3)
    assert (width(48) > 1.3 * width(0)).all()
    assert width(48)[1] / width(0)[1] > width(48)[0] / width(0)[0]


@pytest.mark.parametrize("nwp", [True, False], ids=["nwp", "no nwp"])
@pytest.mark.parametrize("days", [1, 10, 40])
def test_a_silent_sensor_keeps_a_good_forecast_with_wider_intervals(days, nwp):
    point, low, high = silent(24 * days, nwp)
    clean_point, clean_low, clean_high = (each[:, :, 0] for each in clean(AUTO, nwp))
    truth = TRUTH[:, :, 0]
    leads = 24 if nwp else 6  # without NWP, the later ones are all but climatology anyway
    assert (size((point - truth)[:, :leads]) < 1.5 * size((clean_point - truth)[:, :leads])).all()
    wider = size(high - low) / size(clean_high - clean_low)
    assert ((wider > 1.05) & (wider < 1.6)).all()
    assert coverage(low, high, truth) == pytest.approx(0.82, abs=0.13)


@pytest.mark.parametrize(("nwp", "stations"), [(True, 1), (False, 1), (False, 4)])
@pytest.mark.parametrize("hours", [24, 48, 720])
def test_nothing_jumps_as_a_silence_grows(hours, nwp, stations):
    (before, low, high), (after, later_low, later_high) = (
        silent(hours + each, nwp, stations) for each in (-1, 0)
    )
    assert (size((after - before)[:, :3]) < 0.05 * size((high - low)[:, :3])).all()
    np.testing.assert_allclose(size(later_high - later_low), size(high - low), rtol=0.08)


def test_a_silent_sensor_keeps_its_recent_offset_from_its_neighbours():
    def forecast(offset):
        values = UNGUIDED.observed.measured.copy()
        values[:, 0] += offset
        shifted = replace(UNGUIDED, observed=replace(UNGUIDED.observed, measured=values))
        replay = without_reports(shifted, lambda hour, station, _: (hour > FEW[0] - 48) & (station == 0))
        return model(AUTO, False).forecast(replay.batch(FEW[:1])).point[0, :, 0].mean(axis=0)

    np.testing.assert_allclose(forecast(2) - forecast(0), 1.8, atol=0.4)


def test_the_nwp_anomaly_of_a_silent_sensor_does_not_vanish_with_its_last_error():
    def recent(hours):
        replay = without_reports(WEATHER, lambda hour, *_: hour > FEW[-1] - hours)
        return model("decaying-bias").model.anchor.at(replay.batch(FEW[-1:])).recent_reference

    np.testing.assert_allclose(recent(710), recent(730), atol=2, equal_nan=False)


def test_a_site_never_measured_gets_intervals_as_wide_as_the_stations_biases_differ():
    sites = replace(WEATHER.sites, ids=("new", *WEATHER.sites.ids[1:]))
    replay = replace(without_reports(WEATHER, lambda hour, station, _: station == 0), sites=sites)
    _, low, high = issue_each(model(AUTO), lambda _: replay, FEW[:2])
    width = (high - low).mean(axis=(0, 1))
    assert (width[0] > 2.5 * width[1:].mean(axis=0)).all()
