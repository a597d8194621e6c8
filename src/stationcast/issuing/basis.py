"""What each row of a forecast rests on."""

import numpy as np

from stationcast.features.anchor import MEMORY_DAYS
from stationcast.replay.replay import Batch

RECENT_HOURS = 3
# By whether there is NWP, then by whether the station's observations are recent, old or absent.
WORDS = (
    "observations",
    "old observations",
    "climatology",
    "nwp+observations",
    "nwp+old observations",
    "nwp",
)


def basis(batch: Batch) -> np.ndarray:
    """Text `[H, N]` for a batch of one. Variables that differ from most are named: "nwp; wind_speed: …"."""
    task = batch.task
    seen = ~np.isnan(batch.observations(24 * MEMORY_DAYS)[0])
    age = np.where(seen[-RECENT_HOURS:].any(axis=0), 0, np.where(seen.any(axis=0), 1, 2))
    guided = ~np.isnan(batch.raw[0]) if task.has_nwp else np.zeros((task.horizon, *age.shape), dtype=bool)
    kinds, which = np.unique((age + 3 * guided).reshape(-1, len(task.variables)), axis=0, return_inverse=True)
    texts = []
    for codes in kinds:
        usual = np.bincount(codes).argmax()
        others = [
            f"{name}: {WORDS[code]}"
            for name, code in zip(task.variables, codes, strict=True)
            if code != usual
        ]
        texts.append("; ".join([WORDS[usual], *others]))
    return np.array(texts, dtype=object)[which].reshape(guided.shape[:2])
