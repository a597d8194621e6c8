"""The anchor, the climatology and the baselines, against direct calculations."""

from dataclasses import replace

import numpy as np
import pytest

from stationcast.features.anchor import Anchor
from stationcast.features.climatology import HarmonicClimatology
from stationcast.models.forecaster import Forecaster
from stationcast.models.spec import Spec
from stationcast.replay.replay import ALWAYS
from tests.synthetic import START, make_replay, make_training


def fitted(name, replay):
    training, issues = make_training(replay)
    return Forecaster.fit(Spec.parse(name), training), training, issues


def errors_of(replay):
    return replay.observed.measured - replay.guidance.values[:, :, 0, :4]


def test_the_bias_is_a_decaying_mean_over_thirty_days_at_the_same_hour():
    replay = make_replay(days=60, gaps=0)
    forecaster, _, issues = fitted("decaying-bias", replay)
    batch, now = replay.batch(issues[:1]), issues[0] - START
    month = errors_of(replay)[now - 719 : now + 1].reshape(30, 24, 5, 4)
    weights = 0.9 ** np.arange(29, -1, -1)
    sums = np.tensordot(weights, month, 1)
    usual = forecaster.model.anchor.usual_error[batch.valid[0] % 24]
    prior = sums.mean(axis=0) / weights.sum() + usual - forecaster.model.anchor.usual_error.mean(axis=0)

    expected = batch.raw[0] + (sums[:12] + 0.5 * prior) / (weights.sum() + 0.5)
    np.testing.assert_allclose(forecaster.forecast(batch).point[0], expected, atol=2e-3)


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
