"""The anchor, the climatology and the baselines, against direct calculations."""

from dataclasses import replace

import numpy as np
import pytest

from stationcast.features.anchor import Anchor
from stationcast.features.climatology import HarmonicClimatology
from stationcast.models.forecaster import Forecaster
from stationcast.models.spec import Spec
from stationcast.replay.replay import ALWAYS
from stationcast.replay.training import Training
from tests.synthetic import START, make_replay, make_training


def fitted(name, replay):
    training, issues = make_training(replay)
    return Forecaster.fit(Spec.parse(name), training), training, issues


def errors_of(replay):
    return replay.observed.measured - replay.guidance.values[:, :, 0, :4]


def bias_given(errors):
    """The anchor less the reference over the next day, after 45 days of `errors(hours ago)`."""
    replay = make_replay(stations=1, days=61, horizon=24, variables=("air_temperature",), gaps=0)
    replay.guidance.values[:] = replay.observed.measured[:] = 10
    anchor, now = Anchor.fit(Training(replay.before(START + 24 * 15), START, START + 24 * 15)), 24 * 60 - 1
    ago = np.arange(24 * 45)
    replay.observed.measured[now - ago, 0, 0] += errors(ago)
    replay.observed.on_time[:] = replay.observed.measured
    return anchor.at(replay.batch([START + now])).value.ravel() - 10


def test_a_steady_error_is_removed_and_a_daily_one_stays_at_its_hour():
    np.testing.assert_allclose(bias_given(lambda ago: 3 + 0 * ago), 3, atol=0.01)
    bias = bias_given(lambda ago: 1.0 * (ago % 24 == 19))
    assert 0.93 < bias[4] < 0.97  # five hours after the issue time, and drawn a little to the other hours
    assert 0 < np.delete(bias, 4).max() < 0.01


def test_an_error_counts_a_tenth_less_each_day_and_not_at_all_after_thirty():
    effects = [bias_given(lambda ago, day=day: 100.0 * (ago // 24 == day)).mean() for day in range(32)]
    np.testing.assert_allclose(np.divide(effects[1:30], effects[:29]), 0.9, atol=1e-3)
    assert sum(effects) == pytest.approx(100, abs=0.1)
    np.testing.assert_allclose(effects[30:], 0, atol=1e-3)


def test_missing_reports_count_for_nothing_and_a_missed_hour_leans_on_the_others():
    np.testing.assert_allclose(bias_given(lambda ago: np.where(ago % 24 // 6 == 2, np.nan, 3)), 3, atol=0.01)


def test_a_report_rejected_within_a_day_leaves_no_trace():
    replay = make_replay(gaps=0)
    training, issues = make_training(replay)
    anchor, hour = Anchor.fit(training), issues[-1] - START - 100
    values = []
    for wrong in (0, 50):
        live = make_replay(gaps=0)
        live.observed.measured[hour] += wrong
        live.observed.rejected_after[hour] = 20
        values.append(anchor.at(live.batch(issues[-1:])).value)
    np.testing.assert_array_equal(*values)


def test_departures_are_scaled_errors_of_the_anchor_and_forecast_undoes_target():
    replay = make_replay(gaps=0)
    training, issues = make_training(replay)
    anchored = Anchor.fit(training).at(replay.batch(issues))
    truth = replay.truth(issues)
    np.testing.assert_allclose(anchored.forecast(anchored.target(truth)), truth, atol=1e-3)
    np.testing.assert_allclose(anchored.target(truth).std(axis=(0, 1, 2)), 1, atol=0.1)
    # What was the first lead an hour ago is now the latest departure.
    np.testing.assert_allclose(anchored.departures[1:, -1], anchored.target(truth)[:-1, 0], atol=0.02)


@pytest.mark.parametrize(("days", "share"), [(1 / 24, 0), (60, 0.9)])
def test_without_nwp_an_anomaly_is_kept_as_far_as_anomalies_lasted_in_training(days, share):
    replay = make_replay(stations=30, days=200, variables=("air_temperature",), nwp=False, gaps=0)
    spells = np.random.default_rng(0).normal(size=(4800, 30, 1))
    replay.observed.measured[:] = replay.observed.on_time[:] = spells[np.arange(4800) // round(24 * days)]
    training, issues = make_training(replay)
    anchor = Anchor.fit(training)
    warmer = make_replay(stations=30, days=200, variables=("air_temperature",), nwp=False, gaps=0)
    warmer.observed.measured[:] = warmer.observed.on_time[:] = replay.observed.measured + 1
    change = anchor.at(warmer.batch(issues[:1])).value - anchor.at(replay.batch(issues[:1])).value
    assert change.mean() == pytest.approx(share, abs=0.2)


def test_mean_bias_and_a_silent_anchor_use_only_the_training_period():
    replay = make_replay(gaps=0)
    forecaster, training, issues = fitted("mean-bias", replay)
    batch = replay.batch(issues[:24])
    bias = errors_of(replay)[training.hours - START].mean(axis=0)

    np.testing.assert_allclose(forecaster.forecast(batch).point, batch.raw + bias, atol=0.01)
    silent = Anchor.fit(training).at(batch.silenced(ALWAYS)).value
    np.testing.assert_allclose((silent - batch.raw).mean(axis=(0, 1)), bias, atol=0.01)


def test_one_hours_error_does_not_overrule_a_stations_record():
    replay = make_replay(gaps=0)
    forecaster, _, issues = fitted("decaying-bias", replay)
    now = issues[0] - START
    live = make_replay(gaps=0)
    live.observed.measured[:now] = live.observed.on_time[:] = np.nan
    without = forecaster.forecast(live.batch(issues[:1])).point
    live.observed.on_time[now] = without[0, 0] + 10
    assert 0 < (forecaster.forecast(live.batch(issues[:1])).point - without).mean() < 1.5


def test_raw_is_the_nearest_cell_and_persistence_is_yesterday():
    replay = make_replay(gaps=0, horizon=30)
    raw, _, issues = fitted("raw", replay)
    batch, now = replay.batch(issues[:1]), issues[0] - START
    day = replay.observed.measured[now - 23 : now + 1]

    np.testing.assert_array_equal(
        raw.forecast(batch).point[0], replay.guidance.values[now + 1 : now + 31, :, 0, :4]
    )
    np.testing.assert_array_equal(fitted("persistence", replay)[0].forecast(batch).point[0], [*day, *day[:6]])


def test_a_new_site_is_corrected_for_its_height_above_the_cell():
    replay = make_replay(gaps=0)
    training, issues = make_training(replay.select(np.arange(4)))
    anchor = Anchor.fit(training)

    def at_height(metres):
        sites = replace(replay.sites, elevation=np.full(5, metres), model_elevation=np.zeros(5))
        return anchor.at(replace(replay, sites=sites).batch(issues[:1]).silenced(ALWAYS)).value[0, 0, 4]

    # The standard atmosphere at 500 m: 3.25 K colder and 954.6 hPa.
    np.testing.assert_allclose(at_height(500.0) - at_height(0.0), [-3.25, 954.6 - 1013.25, 0, 0], rtol=0.03)


def test_climatology_finds_both_cycles_and_leaves_slow_anomalies_in_its_own_period():
    replay = make_replay(stations=1, days=760, variables=("air_temperature",), nwp=False, gaps=0)
    hours = np.arange(START, START + 24 * 1000)
    cycles = 10 + 8 * np.cos(2 * np.pi * hours / 8765.82) + 3 * np.sin(2 * np.pi * hours / 24)
    replay.observed.measured[:, 0, 0] = cycles[: 24 * 760]
    period = hours[: 24 * 760]
    np.testing.assert_allclose(
        HarmonicClimatology.fit(replay, period).at(hours, replay)[:, 0, 0], cycles, atol=0.02
    )

    spell = slice(24 * 300, 24 * 350)
    replay.observed.measured[spell] += 4
    climate = HarmonicClimatology.fit(replay, period)
    assert np.mean(climate.at(hours[spell], replay)[:, 0, 0] - cycles[spell]) == pytest.approx(0, abs=0.2)
    assert np.mean(climate.at(hours[spell] + 2 * 8766, replay)[:, 0, 0] - cycles[spell]) > 0.8


def test_linear_mos_learns_each_stations_own_slope():
    replay = make_replay(gaps=0.05)
    replay.observed.measured[..., 3] = 1 + np.linspace(0.3, 1.5, 5) * replay.guidance.values[:, :, 0, 3]
    forecaster, _, issues = fitted("linear-mos", replay)
    forecast, truth = forecaster.forecast(replay.batch(issues)).point[..., 3], replay.truth(issues)[..., 3]
    slopes = [np.polyfit(truth[..., n].ravel(), forecast[..., n].ravel(), 1)[0] for n in range(5)]
    np.testing.assert_allclose(slopes, 1, atol=0.15)


def test_with_no_recent_errors_the_bias_keeps_its_daily_cycle_from_training():
    replay = make_replay(days=60, horizon=24, gaps=0)
    cycle = np.cos(2 * np.pi * np.arange(24 * 60) / 24)[:, None, None]
    replay.observed.measured[:] = replay.guidance.values[:, :, 0, :4] + cycle
    training, issues = make_training(replay)
    batch = replay.batch(issues[:1]).silenced(ALWAYS)
    bias = Anchor.fit(training).at(batch).value - batch.raw
    np.testing.assert_allclose(bias - cycle[batch.valid - START], 0, atol=0.1)
