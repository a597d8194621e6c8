"""The blend and the quantiles, on errors whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from stationcast.models.auto.blend import blend_weights, error_products
from stationcast.models.forecaster import Forecaster
from stationcast.models.spec import Spec
from tests.synthetic import make_replay, make_training

QUICK = Spec.parse("auto:effort=0.05:seeds=0")


@given(st.integers(0, 1000))
def test_with_long_validation_the_weights_are_the_best_on_the_simplex(seed):
    random = np.random.default_rng(seed)
    errors = random.normal(size=(200, 1, 1, 1, 4)) @ random.normal(size=(4, 4))
    weights = blend_weights(error_products(errors, robust=False), np.full(4, 0.25), days=1e9)[0, 0]

    def loss(each):
        return np.mean((errors @ each) ** 2)

    summing = {"type": "eq", "fun": lambda each: each.sum() - 1}
    best = minimize(loss, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=summing, tol=1e-10)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert loss(weights) == pytest.approx(best.fun, abs=1e-4)


def test_short_validation_cannot_mislead_but_a_clearly_bad_member_is_still_left_out():
    shared, *own = np.random.default_rng(0).normal(size=(4, 5000, 1, 1, 1))
    errors = np.stack([shared + 0.05 * own[0], 1.02 * shared + 0.05 * own[1], 2 * shared + own[2]], axis=-1)
    products, prior = error_products(errors, robust=False), np.full(3, 1 / 3)

    assert blend_weights(products, prior, days=3000)[0, 0, 0] > 0.95
    np.testing.assert_allclose(blend_weights(products, prior, days=2)[0, 0], [0.53, 0.47, 0], atol=0.03)


def test_intervals_recover_their_coverage_after_the_errors_double():
    replay = make_replay(stations=6, days=110, horizon=6, variables=("air_temperature",), gaps=0)
    training, _ = make_training(
        make_replay(stations=6, days=60, horizon=6, variables=("air_temperature",), gaps=0)
    )
    noise = np.random.default_rng(1).normal(size=replay.observed.measured.shape)
    noise[24 * 70 :] *= 2
    replay.observed.measured[:] = replay.observed.on_time[:] = replay.guidance.values[..., 0, :1] + noise
    forecaster = Forecaster.fit(QUICK, replace(training, replay=replay.before(training.replay.end)))

    def coverage(first_day, last_day):
        batch = replay.batch(replay.start + np.arange(24 * first_day, 24 * last_day, 5))
        truth, quantiles = replay.truth(batch.issue), forecaster.forecast(batch).quantiles
        return np.mean((quantiles[..., 0] <= truth) & (truth <= quantiles[..., 2]))

    # Intervals of fixed width would cover 48 % of the doubled errors.
    assert coverage(55, 69) == pytest.approx(0.8, abs=0.04)
    assert coverage(95, 109) == pytest.approx(0.8, abs=0.06)


def test_with_one_day_it_trusts_a_real_bias_and_not_a_passing_error():
    replay = make_replay(stations=200, days=3, variables=("air_temperature", "station_pressure"), gaps=0)
    random = np.random.default_rng(0)
    passing = random.normal(size=(6, 200, 2)).repeat(12, axis=0)
    bias = random.normal(size=(200, 2)) * [0, 10]
    replay.observed.measured[:] = replay.observed.on_time[:] = (
        replay.guidance.values[..., 0, :2] + passing + bias
    )
    training = replace(make_training(make_replay())[0], replay=replay.before(replay.start + 24))
    forecaster = Forecaster.fit(Spec.parse("auto"), replace(training, validation_from=replay.start + 20))

    batch = replay.batch(np.array([replay.start + 23]))
    correction = (forecaster.forecast(batch).point - batch.raw)[0, -1]
    assert "too few days" in forecaster.model.summary()
    assert correction[:, 0].std() < 0.5 < passing[:24, :, 0].mean(axis=0).std()
    assert np.polyfit(bias[:, 1], correction[:, 1], 1)[0] == pytest.approx(1, abs=0.03)
