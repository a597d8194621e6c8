"""A ridge regression per lead and variable on the departure from the anchor, pooled over stations."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stationcast._util import masked
from stationcast._util.progress import track
from stationcast._util.storage import load_arrays, load_json, save_arrays, save_json
from stationcast.features import predictors
from stationcast.features.anchor import Anchor, Anchored
from stationcast.models.base import Model
from stationcast.models.linear.modes import NetworkModes
from stationcast.replay.replay import Batch
from stationcast.replay.training import Training, outages, thin

PENALTIES = (0.001, 0.004, 0.016, 0.06, 0.25, 1.0, 4.0)  # per case, on standardised predictors
OTHER_VARIABLES = (1, 8, 64)  # how much harder the predictors about other variables are penalised
LARGEST_TARGET = 4  # in deviations: one freak error should not steer the fit
OUTAGES = 0.04
TIMES = " × "


@dataclass(frozen=True)
class RidgeOptions:
    cells: int = 4
    cases: int = 100_000  # stations × issue times at most, evenly spread


class Ridge(Model):
    """Linear in the recent errors, the NWP's changes, the neighbours and the network's modes."""

    Options = RidgeOptions
    paradigm = "MSMV"
    uses_nwp = True

    anchor: Anchor
    # The columns, in order: a constant, these predictors standardised, and products of two of them.
    issue_names: predictors.Names
    lead_names: predictors.Names
    interactions: predictors.Names
    issue_moments: np.ndarray  # [2, P]: the mean and deviation in training
    lead_moments: np.ndarray
    coefficients: np.ndarray  # [H, V, P]
    penalties: np.ndarray  # [H, V, P], kept for refitting
    modes: NetworkModes

    def fit(self, training: Training) -> None:
        training.require_windows("ridge")
        self._choose_predictors(training)
        fitting = self._products(training, training.issues, self.options.cases)
        validating = self._products(training, training.validation_issues, self.options.cases // 3)
        about_another = [
            [predictors.is_about_another(column.split(TIMES)[0], target) for column in self.columns]
            for target in self.task.variables
        ]
        self.penalties = _choose_penalties(fitting, validating, np.array(about_another))
        self._solve(training, fitting, None)

    def refit(self, training: Training) -> None:
        """Fit again with the penalties already chosen."""
        self._choose_predictors(training)
        self._solve(
            training, self._products(training, training.issues, self.options.cases), self.modes.penalties
        )

    @property
    def columns(self) -> predictors.Names:
        return (predictors.CONSTANT, *self.issue_names, *self.lead_names, *self.interactions)

    @property
    def comparable(self) -> list[int]:
        """The positions of the variables whose level was a predictor when this was fitted."""
        return [
            at for at, name in enumerate(self.task.variables) if predictors.level_of(name) in self.lead_names
        ]

    def departure(self, anchored: Anchored) -> np.ndarray:
        """The scaled departure from the anchor, `[B, H, N, V]`."""
        return anchored.batch.remember(
            self.modes,
            lambda: self._pooled(anchored) + self.modes.departure(anchored, self.anchor.climate.sites),
        )

    def residual(self, anchored: Anchored, training: Training) -> np.ndarray:
        """What is left of the true departure, `[B, H, N, V]`; NaN where that is unknown."""
        return anchored.target(training.replay.truth(anchored.batch.issue)) - self.departure(anchored)

    def predict(self, batch: Batch) -> np.ndarray:
        anchored = self.anchor.at(batch)
        return anchored.forecast(self.departure(anchored))

    def standardisation(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return self.anchor.at(batch).value, self.anchor.scale

    def _solve(self, training: Training, products: np.ndarray, mode_penalties: np.ndarray | None) -> None:
        def pooled_residual(batch: Batch) -> tuple[Anchored, np.ndarray]:
            anchored = self.anchor.at(batch)
            return anchored, _target(anchored, training) - self._pooled(anchored)

        self.coefficients = _coefficients(products, self.penalties).astype(np.float32)
        self.modes = NetworkModes.fit(training, pooled_residual, self.options.cases, mode_penalties)

    def _pooled(self, anchored: Anchored) -> np.ndarray:
        at_issue, by_lead = self._predictors(anchored)
        weights, split = self.coefficients.swapaxes(1, 2), at_issue.shape[-1]
        return at_issue @ weights[:, :split] + by_lead @ weights[:, split:]

    def _choose_predictors(self, training: Training) -> None:
        self.anchor = Anchor.fit(training)
        anchored = self.anchor.at(training.sample())
        at_issue, by_lead = predictors.at_issue(anchored), predictors.by_lead(anchored)
        self.issue_names, self.lead_names = at_issue.for_fitting, by_lead.for_fitting
        self.issue_moments = masked.moments(at_issue.select(self.issue_names))
        self.lead_moments = masked.moments(by_lead.select(self.lead_names))
        # Silences are rare, and scaled by their own spread they would all be outliers.
        self.issue_moments[1] = np.maximum(self.issue_moments[1], 0.2)
        # How much an error persists, and how far the NWP can be trusted, depend on the time of day.
        self.interactions = tuple(
            name + TIMES + clock
            for group in ("last", "day", "anomaly" if self.task.has_nwp else "yesterday")
            for clock in predictors.SOLAR_TIME
            for name in predictors.per_variable(group, self.task.variables)
        )

    def _predictors(self, anchored: Anchored) -> tuple[np.ndarray, np.ndarray]:
        """The `columns`: `[B, 1, N, P]` for those that do not vary with the lead, then `[B, H, N, P]`."""
        at_issue = masked.standardise(
            predictors.at_issue(anchored).select(self.issue_names), self.issue_moments
        )
        by_lead = masked.standardise(predictors.by_lead(anchored).select(self.lead_names), self.lead_moments)
        named = {
            name: values[..., column]
            for names, values in ((self.issue_names, at_issue), (self.lead_names, by_lead))
            for column, name in enumerate(names)
        }
        products = np.empty((len(self.interactions), *by_lead.shape[:3]), np.float32)
        for product, name in zip(products, self.interactions, strict=True):
            first, second = name.split(TIMES)
            np.multiply(named[first], named[second], out=product)
        return (
            np.concatenate([np.ones_like(at_issue[..., :1]), at_issue], axis=-1),
            np.concatenate([by_lead, np.moveaxis(products, 0, -1)], axis=-1),
        )

    def _products(self, training: Training, issues: np.ndarray, cases: int) -> np.ndarray:
        """`[H, V, P + 1, P + 1]`: mean products of the predictors and, last, the target, where measured."""
        replay, random, sums = training.replay, np.random.default_rng(training.seed), None
        for batch in track(
            replay.batches(thin(issues, max(100, cases // len(replay.sites)))), "Fitting the ridge"
        ):
            anchored = self.anchor.at(batch.silenced(outages(random, len(batch), len(batch.sites), OUTAGES)))
            (at_issue, by_lead), target = self._predictors(anchored), _target(anchored, training)
            if sums is None:
                size = at_issue.shape[-1] + by_lead.shape[-1] + 1
                sums = np.zeros((self.task.horizon, target.shape[-1], size, size))
            for lead in range(self.task.horizon):
                rows = np.concatenate([at_issue[:, 0], by_lead[:, lead]], axis=-1).reshape(-1, size - 1)
                _accumulate(sums[lead], rows, target[:, lead].reshape(len(rows), -1))
        assert sums is not None
        return sums / np.maximum(sums[..., :1, :1], 1)

    def save(self, folder: Path) -> None:
        self.anchor.save(folder)
        self.modes.save(folder)
        targets = dict.fromkeys(self.task.variables, self.columns)
        names = {"at_issue": self.issue_names, "by_lead": self.lead_names, "targets": targets}
        arrays = {"issue_moments": self.issue_moments, "lead_moments": self.lead_moments}
        arrays |= {f"coefficients: {name}": self.coefficients[:, at] for at, name in enumerate(targets)}
        save_json(folder / "ridge.json", names)
        save_arrays(folder / "ridge.safetensors", arrays)

    def load(self, folder: Path) -> None:
        self.anchor, self.modes = Anchor.load(folder), NetworkModes.load(folder)
        names, arrays = load_json(folder / "ridge.json"), load_arrays(folder / "ridge.safetensors")
        self.issue_names, self.lead_names = tuple(names["at_issue"]), tuple(names["by_lead"])
        self.issue_moments, self.lead_moments = arrays["issue_moments"], arrays["lead_moments"]
        used = dict.fromkeys(name for listed in names["targets"].values() for name in listed)
        self.interactions = tuple(name for name in used if TIMES in name)
        # One product serves all the targets, with zeros for the columns that a target does not list.
        position = {name: column for column, name in enumerate(self.columns)}
        self.coefficients = np.zeros((self.task.horizon, len(self.task.variables), len(position)), np.float32)
        for at, target in enumerate(self.task.variables):
            columns = [position[name] for name in names["targets"][target]]
            self.coefficients[:, at, columns] = arrays[f"coefficients: {target}"]

    @property
    def parameters(self) -> int:
        return self.coefficients.size + int(np.count_nonzero(self.modes.effects))


def _target(anchored: Anchored, training: Training) -> np.ndarray:
    return np.clip(
        anchored.target(training.replay.truth(anchored.batch.issue)), -LARGEST_TARGET, LARGEST_TARGET
    )


def _accumulate(sums: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> None:
    """Adds [X y]ᵀ[X y] for each variable, over the rows where its target is known."""
    everything, known = rows.T @ rows, masked.fill(targets)
    sums[:, -1, :-1] += (moment := known.T @ rows)
    sums[:, :-1, -1] += moment
    sums[:, -1, -1] += np.square(known).sum(axis=0)
    for variable, missing in enumerate(np.isnan(targets).T):
        # Usually few values are missing, and then it is cheaper to take their rows out than to add the rest.
        if missing.mean() < 0.5:
            sums[variable, :-1, :-1] += everything - rows[missing].T @ rows[missing]
        else:
            sums[variable, :-1, :-1] += rows[~missing].T @ rows[~missing]


def _choose_penalties(fitting: np.ndarray, validating: np.ndarray, about_another: np.ndarray) -> np.ndarray:
    """`[H, V, P]`. `about_another` is `[V, P]`."""
    horizon, variables = fitting.shape[:2]
    # Strongest first: where validation has no case, all tie and the cautious one wins.
    candidates = np.array(
        [each * np.where(about_another, other, 1) for each in PENALTIES for other in OTHER_VARIABLES]
    )[::-1]
    candidates[..., 0] = 1e-6
    # Only a few leads are validated. Each lead takes the penalty with the least weighted mean log error over
    # those, with weights that halve for each doubling of the ratio of the leads.
    tried = np.unique(np.geomspace(1, horizon, 8).round().astype(int))
    errors = [_error(validating[tried - 1], _coefficients(fitting[tried - 1], each)) for each in candidates]
    weights = 0.5 ** np.abs(np.log2(np.arange(1, horizon + 1))[:, None] - np.log2(tried))
    best = np.einsum("hl,clv->chv", weights, np.log(np.array(errors) + 1e-9)).argmin(axis=0)
    return candidates[best, np.arange(variables)]


def _coefficients(products: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    gram = products[..., :-1, :-1] + penalties[..., None] * np.eye(penalties.shape[-1])
    return np.linalg.solve(gram, products[..., :-1, -1:])[..., 0]


def _error(products: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The mean squared error of the coefficients on the cases behind `products`."""
    weights = np.concatenate([coefficients, -np.ones_like(coefficients[..., :1])], axis=-1)
    return np.maximum((weights * (products @ weights[..., None])[..., 0]).sum(axis=-1), 0)
