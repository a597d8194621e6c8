"""The state of a fit after an epoch, so that an interrupted one goes on exactly as it would have."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn


@dataclass
class Record:
    """How a fit has gone so far."""

    validation_losses: list[float] = field(default_factory=list)  # the first is from before any training
    steps: int = 0
    seconds: float = 0.0
    seconds_per_batch: float = float("nan")  # the latest epoch's median, scaled to 32 issue times
    finished: bool = False

    @property
    def epochs(self) -> int:
        return len(self.validation_losses) - 1

    @property
    def best_epoch(self) -> int:
        return min(range(len(self.validation_losses)), key=self.validation_losses.__getitem__)


def save_checkpoint(path: Path, record: Record, modules: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    tensors = {f"module/{name}": tensor for name, tensor in modules.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".partial")
    draft.write_bytes(save(portable(tensors), metadata={"record": json.dumps(asdict(record))}))
    draft.replace(path)


def load_checkpoint(path: Path, modules: nn.Module, optimiser: torch.optim.Optimizer) -> Record:
    weights: dict[str, Tensor] = {}
    moments: dict[int, dict[str, Tensor]] = {}
    with safe_open(path, framework="pt") as stored:
        record = Record(**json.loads(stored.metadata()["record"]))
        for key in stored.keys():  # noqa: SIM118 (not a dict)
            kind, name = key.split("/", 1)
            if kind == "module":
                weights[name] = stored.get_tensor(key)
            else:
                index, name = name.split("/")
                moments.setdefault(int(index), {})[name] = stored.get_tensor(key)
    modules.load_state_dict(weights)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return record


def portable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """As safetensors wants them: on the CPU, contiguous and sharing no memory."""
    return {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
