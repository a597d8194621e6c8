"""The state of a fit after an epoch, so that an interrupted one goes on exactly as it would have."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from stationcast._util.progress import log
from stationcast.models.neural.training import processes


@dataclass
class FitRecord:
    """How a fit has gone so far."""

    validation_losses: list[float] = field(default_factory=list)  # the first is from before any training
    steps: int = 0
    seconds: float = 0.0
    seconds_per_batch: float = float("nan")  # the latest epoch's median, scaled to 32 issue times
    finished: bool = False
    out_of_time: bool = False  # finished only because the time budget was spent

    @property
    def epochs(self) -> int:
        return len(self.validation_losses) - 1

    @property
    def best_epoch(self) -> int:
        return min(range(len(self.validation_losses)), key=self.validation_losses.__getitem__)


def save_checkpoint(
    path: Path, record: FitRecord, modules: nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    if processes.rank():
        return
    tensors = {f"module/{name}": tensor for name, tensor in modules.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    tensors = portable(tensors) | {"record": _as_tensor(json.dumps(asdict(record)).encode())}
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".partial")
    draft.write_bytes(save(tensors | {"sha256": _digest(tensors)}))
    draft.replace(path)


def load_checkpoint(path: Path, modules: nn.Module, optimiser: torch.optim.Optimizer) -> FitRecord | None:
    """None, with nothing changed, if there is no checkpoint or it is damaged."""
    content = processes.from_first(path.read_bytes() if not processes.rank() and path.exists() else None)
    if content is None:
        return None
    if (tensors := _intact(content)) is None:
        log.warning("The checkpoint %s is damaged, so this fit starts afresh.", path)
        return None
    record = FitRecord(**json.loads(tensors.pop("record").numpy().tobytes()))
    weights: dict[str, Tensor] = {}
    moments: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        kind, name = key.split("/", 1)
        if kind == "module":
            weights[name] = tensor
        else:
            index, name = name.split("/")
            moments.setdefault(int(index), {})[name] = tensor
    modules.load_state_dict(weights)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return record


def _intact(content: bytes) -> dict[str, Tensor] | None:
    try:
        tensors = load(content)
        return tensors if torch.equal(tensors.pop("sha256"), _digest(tensors)) else None
    except (SafetensorError, KeyError):
        return None


def _digest(tensors: dict[str, Tensor]) -> Tensor:
    return _as_tensor(hashlib.sha256(save(tensors)).digest())


def _as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def portable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """As safetensors wants them: on the CPU, contiguous and sharing no memory."""
    return {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
