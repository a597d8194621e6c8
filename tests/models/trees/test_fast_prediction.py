import numpy as np
import pytest

from stationcast.models.trees import fast_prediction, gbm


@pytest.mark.parametrize("objective", ["l2", "huber", "gamma"])
@pytest.mark.parametrize("rows", [1, 1500])
def test_predictions_are_lightgbms_own(objective, rows, monkeypatch):
    random = np.random.default_rng(0)
    table = random.normal(size=(12_000, 5)).round(1).astype(np.float32)
    table[:, 4] = 1000 + np.float32(2**-14) * random.integers(0, 9, len(table))  # adjacent in float32
    target = np.exp(np.sin(table[:, :4]).sum(axis=1) / 2 + 1000 * (table[:, 4] - 1000))
    table[target > 2, 0] = table[::7, 1] = np.nan
    table[1500::5, 2:4] = np.nan  # never in training
    settings = {"objective": objective, "num_leaves": 31, "min_data_in_leaf": 5}
    booster = gbm.grow(settings, (table[:rows], target[:rows]), 15)
    expected = booster.predict(table)
    monkeypatch.setattr(booster, "predict", None)
    monkeypatch.setattr(fast_prediction, "ROWS_AT_ONCE", 5000)
    np.testing.assert_allclose(fast_prediction.predict(booster, table), expected, rtol=1e-15)
