"""How large an error to expect in each situation: small trees on the size of the ridge's residual."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np

from stationcast._util import masked
from stationcast.features import predictors
from stationcast.features.anchor import Anchored
from stationcast.models.linear.ridge import Ridge
from stationcast.models.trees import gbm
from stationcast.replay.replay import Batch
from stationcast.replay.training import Training

TREES = 60
# These first columns, the hours since the last report and the sizes of recent errors, can only widen.
RISING_COLUMNS = 5
TYPICAL_SIZE = 0.8  # the mean absolute value of a scaled departure; it stands in for one that is unknown
# Trees see too few outages to learn their cost, so a silent day and an empty memory each add a fixed share.
SILENCE_COST, FORGETTING_COST = 0.1, 0.15
AMPLE_EVIDENCE = 100  # decayed hours: about five days
SETTINGS = {
    "objective": "gamma",
    "learning_rate": 0.15,
    "num_leaves": 12,
    "min_data_in_leaf": 400,
    "feature_fraction": 0.7,
    "extra_trees": True,
}


@dataclass(frozen=True, eq=False)
class Spread:
    ridge: Ridge
    boosters: list[lightgbm.Booster]

    @classmethod
    def fit(cls, ridge: Ridge, training: Training, rows: int) -> Self:
        def describe(batch: Batch) -> tuple[gbm.Table, np.ndarray]:
            anchored = ridge.anchor.at(batch)
            residual = anchored.target(training.replay.truth(batch.issue)) - ridge.departure(anchored)
            return _table(ridge, anchored), np.clip(np.abs(residual), 0.01, 4)

        boosters = []
        for cases in gbm.sample_cases(training, training.issues, rows, 0, describe):
            constraints = [int(column < RISING_COLUMNS) for column in range(cases[0].shape[1])]
            settings = SETTINGS | {"monotone_constraints": constraints, "seed": training.seed}
            boosters.append(gbm.grow(settings, cases, TREES, otherwise=TYPICAL_SIZE))
        return cls(ridge, boosters)

    def expected_error(self, batch: Batch) -> np.ndarray:
        """The mean absolute error to expect, `[B, H, N, V]` in physical units."""
        anchored = self.ridge.anchor.at(batch)
        scaled = gbm.predict_all(self.boosters, _table(self.ridge, anchored), anchored.value.shape[:3])
        forgotten = np.maximum(1 - anchored.evidence / AMPLE_EVIDENCE, 0)
        ignorance = 1 + SILENCE_COST * predictors.at_issue(anchored)["silence"] + FORGETTING_COST * forgotten
        return scaled * ignorance * self.ridge.anchor.scale


def _table(ridge: Ridge, anchored: Anchored) -> gbm.Table:
    batch, past = anchored.batch, anchored.departures
    at_issue, by_lead, linear = (
        predictors.at_issue(anchored),
        predictors.by_lead(anchored),
        ridge.departure(anchored),
    )
    size = masked.mean(np.abs(past), axis=1, keepdims=True)
    roughness = masked.mean(np.abs(np.diff(past[:, -24:], axis=1)), axis=1, keepdims=True)
    sizes = (size, masked.mean(size, axis=2, keepdims=True), roughness, np.abs(past[:, -1:]))
    own = [
        np.arange(batch.task.horizon)[:, None, None] + 24 * at_issue["silence"],
        *(masked.fill(each, TYPICAL_SIZE) for each in sizes),
        linear,
        by_lead["daily cycle"],
    ]
    if batch.task.has_nwp:
        own += [by_lead["anomaly"], np.abs(by_lead["trend"]), np.abs(by_lead["older runs"])]
    level = anchored.forecast(linear)[..., ridge.comparable]
    shared = np.concatenate([level, by_lead.select([*predictors.SOLAR_TIME, "sun"])], axis=-1)

    def table(variable: int, rows: gbm.Rows) -> np.ndarray:
        columns = [np.broadcast_to(column, linear.shape)[*rows, variable] for column in own]
        return np.concatenate([np.stack(columns, axis=-1), shared[rows]], axis=-1, dtype=np.float32)

    return table
