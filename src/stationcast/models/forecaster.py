"""A fitted model as users meet it: physically possible forecasts, and a folder that holds it."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from stationcast import __version__
from stationcast._util.progress import log
from stationcast._util.storage import load_json, save_json
from stationcast.errors import StationcastError
from stationcast.models.adapter import Adapted, AdapterOptions
from stationcast.models.base import Model
from stationcast.models.registry import model_class
from stationcast.models.spec import Spec
from stationcast.replay.replay import Batch, Task
from stationcast.replay.training import Training
from stationcast.variables import LIMITS

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
DEFAULT_LEVELS = (0.1, 0.5, 0.9)


@dataclass(frozen=True, eq=False)
class Forecast:
    point: np.ndarray  # [B, H, N, V]
    quantiles: np.ndarray | None  # [B, H, N, V, Q], if the model gives them


@dataclass(frozen=True, eq=False)
class Forecaster:
    spec: Spec
    model: Model

    @classmethod
    def fit(cls, spec: Spec, training: Training) -> Self:
        model = spec.build(training.replay.task)
        model.fit(training)
        if model.cuts:
            log.warning(
                "%s: --time-budget %s. Without that option, the fit is whole and repeatable.",
                spec.text,
                "; ".join(model.cuts),
            )
        return cls(spec.base, model).adapted(spec, training)

    def adapted(self, spec: Spec, training: Training) -> Self:
        """This fitted base model with the adapter that `spec` asks for, if any."""
        if spec.adapter is None:
            return self
        model = Adapted(self.model, spec.adapter)
        model.fit(training)
        return replace(self, spec=spec, model=model)

    @property
    def task(self) -> Task:
        return self.model.task

    def forecast(self, batch: Batch, levels: Sequence[float] = DEFAULT_LEVELS) -> Forecast:
        """`levels` must be in rising order."""
        low, high = np.array([LIMITS[name] for name in self.task.variables], dtype=np.float32).T
        point = np.clip(self.model.predict(batch), low, high).astype(np.float32)
        quantiles = self.model.quantiles(batch, point, levels) if levels else None
        if quantiles is not None:
            quantiles = np.clip(np.sort(quantiles), low[:, None], high[:, None]).astype(np.float32)
        return Forecast(point, quantiles)

    def save(self, folder: Path) -> None:
        """Everything already in `folder` is sealed with the model, so that damage to any of it is noticed."""
        folder.mkdir(parents=True, exist_ok=True)
        self.model.save(folder)
        description = {
            "format_version": FORMAT_VERSION,
            "written_by": f"stationcast {__version__}",
            "spec": self.spec.text,
            "name": self.spec.name,
            "options": asdict(self.spec.options),
            "adapter": self.spec.adapter and asdict(self.spec.adapter),
            "task": asdict(self.task),
            "sha256": {
                path.relative_to(folder).as_posix(): _digest(path)
                for path in sorted(folder.rglob("*"))
                if path.is_file()
            },
        }
        save_json(folder / DESCRIPTION, description)

    @classmethod
    def load(cls, folder: Path, required: Sequence[str] = ()) -> Self:
        if not (folder / DESCRIPTION).is_file():
            raise StationcastError(
                f"{folder} is not a model: it has no {DESCRIPTION}. `stationcast train` makes one."
            )
        try:
            description = load_json(folder / DESCRIPTION)
            _check(folder, description, required)
            adapter = description["adapter"] and AdapterOptions(**description["adapter"])
            options = model_class(description["name"]).Options(**description["options"])
            spec = Spec(description["spec"], description["name"], options, adapter)
            stored = description["task"]
            task = Task(**stored | {key: tuple(stored[key]) for key in ("variables", "fields", "guided")})
            model = Adapted(spec.build(task), adapter) if adapter else spec.build(task)
            model.load(folder)
        except (ValueError, KeyError, TypeError, AttributeError, OSError) as error:
            raise StationcastError(
                f"{folder / DESCRIPTION} is damaged ({error}). Train the model again."
            ) from error
        return cls(spec, model)


def _check(folder: Path, description: dict[str, Any], required: Sequence[str]) -> None:
    if description["format_version"] > FORMAT_VERSION:
        raise StationcastError(
            f"{folder} has model format {description['format_version']}, which is newer than this release "
            f"reads ({FORMAT_VERSION}). Upgrade stationcast."
        )
    for name, digest in (dict.fromkeys(required) | description["sha256"]).items():
        if not (folder / name).is_file() or _digest(folder / name) != digest:
            raise StationcastError(
                f"{folder / name} is missing or damaged. Restore it, or train the model again."
            )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
