"""Gradient-boosted trees on what the ridge leaves over."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from stationcast.dataset.replay import Batch
from stationcast.errors import StationcastError
from stationcast.models import features
from stationcast.models.anchor import Anchored
from stationcast.models.base import Model
from stationcast.models.ridge import Ridge, RidgeOptions
from stationcast.progress import track
from stationcast.training.data import Training, outages, thin

OUTAGES = 0.06
PATIENCE = 30
# Of the predictors about other variables, the trees see only these.
ACROSS_VARIABLES = (
    "last",
    "day",
    "near last",
    "daily cycle",
    "anomaly",
    "from now",
    "from horizon mean",
    "trend",
    "older runs",
)


@dataclass(frozen=True)
class BoostingOptions(RidgeOptions):
    rows: int = 200_000  # sampled for the trees
    trees: int = 400  # at most, per variable
    leaves: int = 31
    learning_rate: float = 0.05

    def __post_init__(self) -> None:
        if self.rows < 100 or self.trees < 1 or not 2 <= self.leaves <= 4096 or not self.learning_rate:
            raise StationcastError(
                "boosting needs rows ≥ 100, trees ≥ 1, 2 to 4096 leaves and a learning_rate."
            )


class Boosting(Model):
    """LightGBM on the ridge's residual, one model per variable for all leads and stations."""

    Options = BoostingOptions
    paradigm = "MSMV"
    source = "Ke et al., NeurIPS 2017"
    uses_nwp = True

    ridge: Ridge
    boosters: list[lightgbm.Booster]

    def fit(self, training: Training) -> None:
        self.ridge = Ridge(self.task, self.options)
        self.ridge.fit(training)
        self.fit_trees(training)

    def fit_trees(self, training: Training, trees: list[int] | None = None) -> None:
        """On the fitted `ridge`. Unless `trees` gives their number per variable, validation does."""
        deadline = training.deadline()
        fitting = self._sample(training, training.issues, self.options.rows)
        judging = (
            None if trees else self._sample(training, training.validation_issues, self.options.rows // 3)
        )
        self.boosters = []
        for variable in track(range(len(fitting)), "Growing trees", len(fitting)):
            data = _dataset(*fitting[variable])
            share = (deadline - time.monotonic()) / (len(fitting) - variable)
            callbacks: list[Any] = [_stop_at(time.monotonic() + share)]
            validation = []
            if judging and len(judging[variable][1]):
                validation = [_dataset(*judging[variable], reference=data)]
                callbacks.append(lightgbm.early_stopping(PATIENCE, verbose=False))
            rounds = trees[variable] if trees else self.options.trees
            booster = lightgbm.train(
                self._settings(training.seed), data, rounds, validation, callbacks=callbacks
            )
            self.boosters.append(lightgbm.Booster(model_str=booster.model_to_string()))

    @property
    def trees(self) -> list[int]:
        return [booster.num_trees() for booster in self.boosters]

    def _settings(self, seed: int) -> dict[str, Any]:
        # Forecasts from NWP are judged by absolute error, the others by squared error.
        loss = (
            {"objective": "huber", "alpha": 0.4, "metric": "l1"} if self.task.has_nwp else {"objective": "l2"}
        )
        return loss | {
            "learning_rate": self.options.learning_rate * (2 if self.task.has_nwp else 1),
            "num_leaves": self.options.leaves,
            # Rows of one storm are near copies, so a leaf needs many before it means anything.
            "min_data_in_leaf": 300,
            "lambda_l2": 100.0,
            "feature_fraction": 0.3,
            "extra_trees": True,
            "max_bin": 63,
            "force_col_wise": True,
            "deterministic": True,
            "seed": seed,
            "verbosity": -1,
        }

    def _sample(
        self, training: Training, issues: np.ndarray, rows: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Per variable, the predictors and the ridge's residual at random leads and stations."""
        replay, random = training.replay, np.random.default_rng(training.seed)
        cases = len(replay.sites) * self.task.horizon
        issues = thin(issues, max(300, 12 * rows // cases))
        share = rows / (len(issues) * cases)
        parts: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in self.task.variables]
        for batch in track(replay.batches(issues), "Gathering cases for the trees"):
            anchored = self.ridge.anchor.at(
                batch.silenced(outages(random, len(batch), len(batch.sites), OUTAGES))
            )
            residual = anchored.target(replay.truth(batch.issue)) - self.ridge.departure(anchored)
            chosen = random.random(residual.shape[:3]) < share
            for variable, part in enumerate(parts):
                where = np.nonzero(chosen & ~np.isnan(residual[..., variable]))
                part.append(
                    (self._table(anchored, variable, where), np.clip(residual[*where, variable], -5, 5))
                )
        return [
            (np.concatenate([x for x, _ in part]), np.concatenate([y for _, y in part])) for part in parts
        ]

    def _table(self, anchored: Anchored, variable: int, where: tuple[np.ndarray, ...]) -> np.ndarray:
        """One row for each (issue, lead, station) of `where`."""
        batch, (issue, lead, station) = anchored.batch, where
        at_issue, by_lead = features.at_issue(anchored), features.by_lead(anchored)
        sites = batch.sites
        places = np.stack(
            [sites.latitude, sites.longitude, sites.elevation, anchored.usual_level[:, variable]], axis=-1
        )
        columns = [
            at_issue.values[..., _seen(at_issue, variable)][issue, 0, station],
            by_lead.values[where][:, _seen(by_lead, variable)],
            self.ridge.departure(anchored)[where],
            anchored.batch.remember((self, "ridge"), lambda: self._ridge_level(anchored))[where],
            places[station],
            np.stack([lead, (batch.issue[issue] + sites.longitude[station] / 15) % 24], axis=-1),
        ]
        return np.concatenate(columns, axis=-1, dtype=np.float32)

    def _ridge_level(self, anchored: Anchored) -> np.ndarray:
        """Near a physical limit, such as a calm or saturation, a linear forecast goes wrong."""
        return anchored.forecast(self.ridge.departure(anchored))[..., features.bounded(self.task)]

    def predict(self, batch: Batch) -> np.ndarray:
        anchored = self.ridge.anchor.at(batch)
        departure = self.ridge.departure(anchored).copy()
        where = tuple(np.indices(departure.shape[:3]).reshape(3, -1))
        for variable, booster in enumerate(self.boosters):
            departure[*where, variable] += booster.predict(self._table(anchored, variable, where))
        return anchored.forecast(departure)

    def standardisation(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return self.ridge.standardisation(batch)

    def summary(self) -> str:
        return f"{', '.join(map(str, self.trees))} trees"

    @property
    def parameters(self) -> int:
        leaves = sum(
            tree["num_leaves"] for booster in self.boosters for tree in booster.dump_model()["tree_info"]
        )
        return self.ridge.parameters + leaves

    def save(self, folder: Path) -> None:
        self.ridge.save(folder)
        for name, booster in zip(self.task.variables, self.boosters, strict=True):
            (folder / f"trees_{name}.txt").write_text(booster.model_to_string(), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.ridge = Ridge(self.task, self.options)
        self.ridge.load(folder)
        texts = ((folder / f"trees_{name}.txt").read_text(encoding="utf-8") for name in self.task.variables)
        self.boosters = [lightgbm.Booster(model_str=text) for text in texts]


def _seen(predictors: features.Features, variable: int) -> np.ndarray:
    return np.isin(predictors.variable, (variable, features.SHARED)) | np.isin(
        predictors.names, ACROSS_VARIABLES
    )


def _dataset(
    table: np.ndarray, target: np.ndarray, reference: lightgbm.Dataset | None = None
) -> lightgbm.Dataset:
    if not len(target):
        # A variable with no usable case gets one empty one, and so a tree that predicts nothing.
        table, target = np.zeros((1, table.shape[1]), np.float32), np.zeros(1)
    return lightgbm.Dataset(table, target, reference=reference)


def _stop_at(deadline: float) -> Any:
    def check(state: lightgbm.callback.CallbackEnv) -> None:
        if time.monotonic() >= deadline:
            raise lightgbm.callback.EarlyStopException(state.iteration, state.evaluation_result_list or [])

    return check
