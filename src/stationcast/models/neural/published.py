"""Published weights, from a hub or a folder. Only numbers and JSON are read, so no downloaded code runs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from stationcast._util.storage import load_json
from stationcast.errors import StationcastError

CONFIG = "config.json"
TENSORS = "model.safetensors"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
CURE = "Give weights=FOLDER with an undamaged copy of the published files."


def locate(weights: str, name: str) -> Path:
    """The file `name` of a folder or hub repository. If `weights` is itself a file, it holds the tensors."""
    place = Path(weights).expanduser()
    if place.is_file() and name != CONFIG:
        return place
    if weights and place.exists():
        path = (place if place.is_dir() else place.parent) / name
        if not path.is_file():
            raise StationcastError(f"{path.parent} has no {name}. {CURE}")
        return path
    if not HUB_NAME.fullmatch(weights):
        raise StationcastError(f"The weights '{weights}' are neither a folder nor a hub name. {CURE}")
    try:
        return Path(huggingface_hub.hf_hub_download(weights, name))
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        raise StationcastError(
            f"The weights '{weights}' are not a folder, and {name} could not be downloaded from the Hugging "
            f"Face Hub ({type(error).__name__}). Check the name and the connection, or give weights=FOLDER."
        ) from error


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Whatever goes wrong while a foreign file is decoded is that file's fault."""
    try:
        yield
    except StationcastError:
        raise
    except Exception as error:
        raise StationcastError(f"{path} is not {expected} ({type(error).__name__}). {CURE}") from error


def read_config(path: Path) -> dict[str, Any]:
    with reading(path, "a model's configuration"):
        return dict(load_json(path))


def read_tensors(path: Path) -> dict[str, Tensor]:
    with reading(path, "a file of plain tensors"):
        if path.suffix == ".safetensors":
            tensors = load_file(path)
        else:
            tensors = torch.load(path, map_location="cpu", weights_only=True)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise StationcastError(f"{path} holds weights that are not finite. {CURE}")
        # Training on several GPUs leaves a prefix on every name.
        return {name.removeprefix("module."): tensor for name, tensor in tensors.items()}


def fill(module: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Set every weight of `module`, or refuse: none may stay random, and none of the file's go unused."""
    wanted = dict(module.named_parameters())
    known = module.state_dict()  # which also lists tied weights under their other names
    faults = [f"it lacks {name}" for name in wanted if name not in tensors]
    for name, tensor in tensors.items():
        if name not in known:
            faults.append(f"it also holds {name}")
        elif tensor.shape != known[name].shape:
            faults.append(f"{name} is {list(tensor.shape)} instead of {list(known[name].shape)}")
    if faults:
        raise StationcastError(f"{path} does not fit {type(module).__name__}: {faults[0]}. {CURE}")
    module.load_state_dict(tensors, strict=False)
