"""The predictors from older runs, on simulated runs whose errors are known."""

import numpy as np
import pytest

from stationcast.features import predictors
from stationcast.features.anchor import Anchor
from stationcast.models.forecaster import Forecaster
from stationcast.models.spec import Spec
from tests.synthetic import START, make_replay, make_training, with_runs

OLDER_RUNS = {"previous run": [1], "older runs": [2, 3, 4], "oldest runs": [6, 8]}  # six-hourly runs back


@pytest.mark.parametrize("group", OLDER_RUNS)
@pytest.mark.parametrize(("hour", "newest"), [(242, 39), (243, 40)])  # run 40 starts at 240, and takes 3 h
def test_older_runs_are_compared_with_the_newest_that_had_arrived(group, hour, newest):
    replay = with_runs(make_replay(days=14, horizon=6))

    def run(number):
        return replay.guidance.values[number, hour + 1 - 6 * number :][:6, :, 0, :4]

    anchor = Anchor.fit(make_training(replay)[0])
    found = predictors.by_lead(anchor.at(replay.batch([START + hour])))[group][0] * anchor.scale
    expected = np.mean([run(newest - back) for back in OLDER_RUNS[group]], axis=0) - run(newest)
    assert np.abs(expected).mean() > 0.5
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_ridge_averages_out_the_errors_of_single_runs():
    replay = with_runs(make_replay(days=40, horizon=6, variables=("air_temperature",)), error=2)
    training, issues = make_training(replay)
    ridge = Forecaster.fit(Spec.parse("ridge"), training).model

    def error():
        # With no reports for a day, nothing else tells how wrong the newest run is.
        return np.nanmean((ridge.predict(replay.batch(issues).silenced(24)) - replay.truth(issues)) ** 2)

    whole = error()
    ridge.coefficients[..., [name.startswith(tuple(OLDER_RUNS)) for name in ridge.columns]] = 0
    assert whole < 0.8 * error()
