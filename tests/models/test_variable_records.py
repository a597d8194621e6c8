"""A variable's record chooses its anchor and its loss."""

from dataclasses import replace

import numpy as np
import pytest

from stationcast.models.forecaster import Forecaster
from stationcast.models.spec import Spec
from stationcast.variables import VARIABLES
from tests.synthetic import make_replay, make_training

NAMES = ("air_temperature", "station_pressure")


def change(monkeypatch, name, **fields):
    monkeypatch.setitem(VARIABLES, name, replace(VARIABLES[name], **fields))


def forecast(spec, replay):
    training, issues = make_training(replay)
    return Forecaster.fit(Spec.parse(spec), training).forecast(replay.batch(issues[::7]))


def skewed_replay(sign=1):
    """The NWP's errors have a mean of 0 and a median of −`sign`."""
    replay = make_replay(variables=NAMES, horizon=4, gaps=0)
    errors = 5.0 * (np.random.default_rng(0).random(replay.observed.measured.shape) < 0.2) - 1
    replay.observed.measured[:] = replay.observed.on_time[:] = (
        replay.guidance.values[..., 0, :2] + sign * errors
    )
    return replay


def test_the_anchor_can_be_the_climatology_although_the_nwp_has_the_variable(monkeypatch):
    replay = make_replay(variables=NAMES)
    with_nwp, without = forecast("anchor", replay).point, forecast("anchor", replay.without_nwp()).point
    assert np.abs(with_nwp - without).mean(axis=(0, 1, 2)).min() > 0.3

    change(monkeypatch, NAMES[0], anchor="climatology")
    mixed = forecast("anchor", make_replay(variables=NAMES)).point
    np.testing.assert_allclose(mixed, np.stack([without[..., 0], with_nwp[..., 1]], axis=-1), atol=1e-3)


@pytest.mark.parametrize(
    ("spec", "sign"),
    [("boosting:rows=5000:trees=40", np.array([[1], [-1], [1], [-1], [1]])), ("joint:epochs=3:width=16", 1)],
)
def test_each_variable_is_fitted_by_its_own_loss(spec, sign, monkeypatch):
    change(monkeypatch, NAMES[0], loss="mse")
    replay = skewed_replay(sign)
    raw = replay.batch(make_training(replay)[1][::7]).raw
    by_squares, by_default = (sign * (forecast(spec, replay).point - raw)).mean(axis=(0, 1, 2))
    assert by_squares == pytest.approx(0, abs=0.25)
    assert by_default < -0.5


def test_quantiles_are_centred_by_the_loss_that_the_model_was_fitted_with(monkeypatch, tmp_path):
    replay = skewed_replay()
    training, issues = make_training(replay)
    with monkeypatch.context() as patch:
        change(patch, NAMES[0], loss="mse")
        Forecaster.fit(Spec.parse("auto:effort=0.05:seeds=0"), training).save(tmp_path)
    issued = Forecaster.load(tmp_path).forecast(replay.batch(issues[::7]), [0.5])
    median_less_point = (issued.quantiles[..., 0] - issued.point).mean(axis=(0, 1, 2))
    assert median_less_point[0] < -0.5
    assert median_less_point[1] == pytest.approx(0, abs=0.01)
