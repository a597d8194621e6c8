"""A ridge regression per lead and variable on the departure from the anchor, pooled over stations."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stationcast.dataset.replay import Batch
from stationcast.models import features, masked
from stationcast.models.anchor import Anchor, Anchored
from stationcast.models.base import Model
from stationcast.models.storage import load_arrays, save_arrays
from stationcast.progress import track
from stationcast.training.data import Training, outages, thin

PENALTIES = (0.001, 0.004, 0.016, 0.06, 0.25, 1.0, 4.0)  # per case, on standardised predictors
OTHER_VARIABLES = (1, 8, 64)  # how much harder the predictors about other variables are penalised
LARGEST_TARGET = 4  # in deviations: one freak error should not steer the fit
OUTAGES = 0.04


@dataclass(frozen=True)
class RidgeOptions:
    cells: int = 4
    cases: int = 100_000  # stations × issue times at most, evenly spread


class Ridge(Model):
    """Linear in the recent errors, the NWP's changes and the neighbours, per lead and variable."""

    Options = RidgeOptions
    paradigm = "MSMV"
    uses_nwp = True

    anchor: Anchor
    issue_moments: np.ndarray
    lead_moments: np.ndarray
    coefficients: np.ndarray  # [H, V, P]
    penalties: np.ndarray  # [H, V, P], kept for refitting

    def fit(self, training: Training) -> None:
        training.require_windows("ridge")
        about = self._scale_predictors(training)
        fitting = self._products(training, training.issues)
        judging = self._products(training, training.validation_issues, share=0.3)
        candidates = np.array(
            [
                [
                    penalty * np.where((about == variable) | (about == features.SHARED), 1, other)
                    for variable in range(fitting.shape[1])
                ]
                for penalty in PENALTIES
                for other in OTHER_VARIABLES
            ]
        )
        candidates[..., 0] = 1e-6
        # Neighbouring leads want alike penalties, so a few are tried, and each vote is shared with the next.
        leads = np.unique(np.geomspace(1, self.task.horizon, 8).round().astype(int)) - 1
        errors = np.array(
            [_error(judging[leads], _solve(fitting[leads], candidate)) for candidate in candidates]
        )
        sharing = 0.5 ** np.abs(np.log2(np.arange(1, self.task.horizon + 1))[:, None] - np.log2(leads + 1))
        best = np.einsum("hl,clv->chv", sharing, np.log(errors + 1e-9)).argmin(axis=0)
        self.penalties = candidates[best, np.arange(best.shape[1])]
        self.coefficients = _solve(fitting, self.penalties).astype(np.float32)

    def refit(self, training: Training) -> None:
        """Fit again with the penalties already chosen."""
        self._scale_predictors(training)
        self.coefficients = _solve(self._products(training, training.issues), self.penalties).astype(
            np.float32
        )

    def departure(self, anchored: Anchored) -> np.ndarray:
        """The scaled departure from the anchor, `[B, H, N, V]`."""
        return anchored.batch.remember(self, lambda: self._departure(anchored))

    def predict(self, batch: Batch) -> np.ndarray:
        anchored = self.anchor.at(batch)
        return anchored.forecast(self.departure(anchored))

    def standardisation(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return self.anchor.at(batch).value, self.anchor.scale

    def _departure(self, anchored: Anchored) -> np.ndarray:
        at_issue, by_lead = self._predictors(anchored)
        weights, split = self.coefficients.swapaxes(1, 2), at_issue.shape[-1]
        return at_issue @ weights[:, :split] + by_lead @ weights[:, split:]

    def _scale_predictors(self, training: Training) -> np.ndarray:
        """Returns which variable each predictor is about."""
        self.anchor = Anchor.fit(training)
        sample = thin(training.issues, max(8, 2000 // len(training.replay.sites)))
        anchored = self.anchor.at(training.replay.batch(sample))
        at_issue, by_lead = features.at_issue(anchored), features.by_lead(anchored)
        self.issue_moments, self.lead_moments = (
            masked.moments(at_issue.values),
            masked.moments(by_lead.values),
        )
        # Silences are rare, and scaled by their own spread they would all be outliers.
        self.issue_moments[1] = np.maximum(self.issue_moments[1], 0.2)
        variables = np.arange(len(self.task.variables))
        products = self._predictors(anchored)[1].shape[-1] - len(by_lead.variable)
        return np.concatenate(
            [[features.SHARED], at_issue.variable, by_lead.variable, np.resize(variables, products)]
        )

    def _predictors(self, anchored: Anchored) -> tuple[np.ndarray, np.ndarray]:
        """`[B, 1, N, P]` led by a constant, and `[B, H, N, P]`."""
        at_issue = features.at_issue(anchored).standardised(self.issue_moments)
        by_lead = features.by_lead(anchored).standardised(self.lead_moments)
        # How much an error persists, and how far the NWP can be trusted, depend on the time of day.
        changing = [
            at_issue["last"],
            at_issue["day"],
            by_lead["anomaly" if self.task.has_nwp else "yesterday"],
        ]
        clock = by_lead["solar time"]
        products = [block * clock[..., phase : phase + 1] for block in changing for phase in range(2)]
        return (
            np.concatenate([np.ones_like(at_issue.values[..., :1]), at_issue.values], axis=-1),
            np.concatenate([by_lead.values, *products], axis=-1),
        )

    def _products(self, training: Training, issues: np.ndarray, share: float = 1) -> np.ndarray:
        """`[H, V, P + 1, P + 1]`: mean products of the predictors and, last, the target, where measured."""
        replay, variables = training.replay, len(self.task.variables)
        issues = thin(issues, max(100, int(share * self.options.cases) // len(replay.sites)))
        random, sums = np.random.default_rng(training.seed), None
        for batch in track(replay.batches(issues), "Fitting the ridge"):
            anchored = self.anchor.at(batch.silenced(outages(random, len(batch), len(batch.sites), OUTAGES)))
            at_issue, by_lead = self._predictors(anchored)
            target = np.clip(anchored.target(replay.truth(batch.issue)), -LARGEST_TARGET, LARGEST_TARGET)
            size = at_issue.shape[-1] + by_lead.shape[-1]
            sums = np.zeros((self.task.horizon, variables, size + 1, size + 1)) if sums is None else sums
            for lead in range(self.task.horizon):
                rows = np.concatenate(
                    [at_issue[:, 0], by_lead[:, lead], masked.fill(target[:, lead])], axis=-1
                )
                rows = rows.reshape(-1, size + variables)
                everything = rows.T @ rows
                for variable, missing in enumerate(np.isnan(target[:, lead]).reshape(-1, variables).T):
                    # Few values are missing, so it is cheaper to take their rows out than to add the rest.
                    unmeasured = rows[missing]
                    measured = everything - unmeasured.T @ unmeasured
                    measured[size], measured[:, size] = (
                        measured[size + variable],
                        measured[:, size + variable],
                    )
                    measured[size, size] = measured[size + variable, size + variable]
                    sums[lead, variable] += measured[: size + 1, : size + 1] * (not missing.all())
        assert sums is not None
        return sums / np.maximum(sums[..., :1, :1], 1)

    def save(self, folder: Path) -> None:
        self.anchor.save(folder)
        save_arrays(folder / "ridge.safetensors", {name: getattr(self, name) for name in _SAVED})

    def load(self, folder: Path) -> None:
        self.anchor = Anchor.load(folder)
        vars(self).update(load_arrays(folder / "ridge.safetensors"))

    @property
    def parameters(self) -> int:
        return self.coefficients.size


_SAVED = ("issue_moments", "lead_moments", "coefficients")


def _solve(products: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    gram = products[..., :-1, :-1] + penalties[..., None] * np.eye(penalties.shape[-1])
    return np.linalg.solve(gram, products[..., :-1, -1:])[..., 0]


def _error(products: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The mean squared error of the coefficients on the cases behind `products`."""
    weights = np.concatenate([coefficients, -np.ones_like(coefficients[..., :1])], axis=-1)
    return np.maximum(np.einsum("...p,...pq,...q->...", weights, products, weights), 0)
