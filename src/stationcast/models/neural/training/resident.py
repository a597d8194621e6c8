"""Every training window, encoded once and kept on the device, so that a batch is only a gather there."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from stationcast.models.neural.network import Inputs
from stationcast.models.neural.training import devices
from stationcast.models.neural.training.step import Example, select_stations

SHARE_OF_MEMORY = 0.25  # of what is free
MOST_BYTES_ON_CPU = 2**28  # there the windows share memory with the archive and with other fits
SERIES_AT_ONCE = 2560

Stored = Callable[[np.ndarray, np.ndarray | None], Example]  # for issue times, and some stations or all


def resident(
    encode: Callable[[np.ndarray], Example], issues: np.ndarray, device: torch.device
) -> Stored | None:
    """What `encode` gives for any of the sorted `issues`; None if they would take too much memory."""
    first, target = encode(issues[:1])
    samples = [*(getattr(first, name) for name in Inputs.BY_ISSUE), target]
    room = SHARE_OF_MEMORY * devices.free_bytes(device)
    if device.type == "cpu":
        room = min(room, MOST_BYTES_ON_CPU)
    if len(issues) * sum(part.nbytes for part in samples) > room:
        return None
    stores = [part.new_empty((len(issues), *part.shape[1:]), device=device) for part in samples]
    size = max(1, SERIES_AT_ONCE // len(first.station))
    for start in range(0, len(issues), size):
        inputs, target = encode(issues[start : start + size])
        for store, part in zip(stores, [*(getattr(inputs, n) for n in Inputs.BY_ISSUE), target], strict=True):
            store[start : start + size] = part
    template = first.to(device)

    def gather(wanted: np.ndarray, stations: np.ndarray | None) -> Example:
        rows = devices.send(torch.from_numpy(np.searchsorted(issues, wanted)), device)
        *parts, target = (store.index_select(0, rows) for store in stores)
        inputs = replace(template, **dict(zip(Inputs.BY_ISSUE, parts, strict=True)))
        return select_stations((inputs, target), stations)

    return gather
