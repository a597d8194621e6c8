"""How large an error to expect in each situation: small trees on the size of the ridge's residual."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np

from stationcast.dataset.replay import Batch
from stationcast.models import features, masked, trees
from stationcast.models.anchor import Anchored
from stationcast.models.ridge import Ridge
from stationcast.training.data import Training

TREES = 60
OUTAGES = 0.15
# The first columns are the lead, the silence and the evidence: knowing less never narrows an interval.
MONOTONE = (1, 1, -1)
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
        def describe(batch: Batch) -> tuple[trees.Table, np.ndarray]:
            anchored = ridge.anchor.at(batch)
            residual = anchored.target(training.replay.truth(batch.issue)) - ridge.departure(anchored)
            return _table(ridge, anchored), np.clip(np.abs(residual), 0.01, 4)

        boosters = []
        for cases in trees.sample_cases(training, training.issues, rows, OUTAGES, describe):
            constraints = [*MONOTONE, *[0] * (cases[0].shape[1] - len(MONOTONE))]
            settings = SETTINGS | {"monotone_constraints": constraints, "seed": training.seed}
            boosters.append(trees.grow(settings, cases, TREES))
        return cls(ridge, boosters)

    def expected_error(self, batch: Batch) -> np.ndarray:
        """The mean absolute error to expect, `[B, H, N, V]` in physical units."""
        anchored = self.ridge.anchor.at(batch)
        scaled = trees.predict_all(self.boosters, _table(self.ridge, anchored), anchored.value.shape[:3])
        return scaled * self.ridge.anchor.scale


def _table(ridge: Ridge, anchored: Anchored) -> trees.Table:
    batch, past = anchored.batch, anchored.departures
    at_issue, by_lead, linear = (
        features.at_issue(anchored),
        features.by_lead(anchored),
        ridge.departure(anchored),
    )
    size = masked.mean(np.abs(past), axis=1, keepdims=True)
    own = [
        np.broadcast_to(np.arange(batch.task.horizon)[:, None, None], linear.shape),
        at_issue["silence"],
        np.minimum(anchored.evidence, 100),
        size,
        masked.mean(size, axis=2, keepdims=True),
        masked.mean(np.abs(np.diff(past[:, -24:], axis=1)), axis=1, keepdims=True),
        np.abs(at_issue["last"]),
        np.abs(at_issue["last"] - at_issue["near last"]),
        linear,
        by_lead["daily cycle"],
    ]
    if batch.task.has_nwp:
        own += [by_lead["anomaly"], np.abs(by_lead["trend"]), np.abs(by_lead["older runs"])]
    level = anchored.forecast(linear)[..., features.bounded(batch.task)]
    shared = np.concatenate([level, by_lead["solar time"][..., :2], by_lead["sun"]], axis=-1)

    def table(variable: int, rows: trees.Rows) -> np.ndarray:
        columns = [np.broadcast_to(column, linear.shape)[*rows, variable] for column in own]
        return np.concatenate([np.stack(columns, axis=-1), shared[rows]], axis=-1, dtype=np.float32)

    return table
