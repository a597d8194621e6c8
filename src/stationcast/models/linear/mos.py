"""Classical model output statistics."""

from pathlib import Path

import numpy as np

from stationcast._util import masked
from stationcast._util.clock import harmonics
from stationcast._util.storage import load_arrays, save_arrays
from stationcast.features.anchor import Anchor, Anchored
from stationcast.models.baselines import Baseline
from stationcast.replay.replay import Batch
from stationcast.replay.training import Training, thin

PRIOR_HOURS = 5  # a station is drawn to the network's coefficients with this weight


class LinearMos(Baseline):
    """A regression per station of the NWP's error on the NWP's variables and the hour of day."""

    paradigm = "SSMV"
    source = "Glahn and Lowry, J. Appl. Meteorol. 1972"
    uses_nwp = needs_nwp = True

    coefficients: np.ndarray  # [N + 1, V, P]; the last row serves stations without a record

    def fit(self, training: Training) -> None:
        training.require_windows("linear-mos")
        self.anchor, replay = Anchor.fit(training), training.replay
        gram, moment = np.zeros(1), np.zeros(1)
        for batch in replay.batches(thin(training.issues, 2000)):
            anchored = self.anchor.at(batch)
            error = replay.truth(batch.issue) - anchored.reference - anchored.usual_level
            design = self._design(anchored).astype(float)
            gram = gram + np.einsum("bhnv,bhnp,bhnq->nvpq", ~np.isnan(error), design, design, optimize=True)
            moment = moment + np.einsum("bhnv,bhnp->nvp", masked.fill(error), design)[..., None]
        # Each hour comes up once for every lead.
        prior = PRIOR_HOURS * self.task.horizon * np.eye(gram.shape[-1])
        common = np.linalg.solve(gram.sum(axis=0) + prior, moment.sum(axis=0))
        own = np.linalg.solve(gram + prior, moment + prior @ common)
        self.coefficients = np.concatenate([own, common[None]])[..., 0].astype(np.float32)

    def _design(self, anchored: Anchored) -> np.ndarray:
        batch, climate = anchored.batch, self.anchor.climate
        nwp = masked.fill((anchored.reference + anchored.usual_level - climate.mean) / climate.deviation)
        clock = harmonics(batch.valid, 24, 2)[:, :, None].repeat(len(batch.sites), axis=2)
        return np.concatenate([np.ones_like(nwp[..., :1]), nwp, clock], axis=-1)

    def predict(self, batch: Batch) -> np.ndarray:
        anchored = self.anchor.at(batch)
        coefficients = self.coefficients[batch.sites.positions_in(self.anchor.climate.sites)]
        correction = np.einsum("bhnp,nvp->bhnv", self._design(anchored), coefficients)
        return anchored.or_usual(anchored.reference + anchored.usual_level + correction)

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_arrays(folder / "mos.safetensors", {"coefficients": self.coefficients})

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.coefficients = load_arrays(folder / "mos.safetensors")["coefficients"]

    @property
    def parameters(self) -> int:
        return self.coefficients.size
