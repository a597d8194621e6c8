"""Small checkpoints in the published layouts, with made-up weights.

published_forecasts.json holds, for each model, a configuration, the tensor names and shapes that the
publishers' code gave it, and what that code forecast from `history()` with the weights of `made_up`.
Moirai's are from uni2ts 2.0.0; Timer's and Time-MoE's from the authors' model files in sktime 1.3.0.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

RECORDED = Path(__file__).with_name("published_forecasts.json")


def made_up(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) == 1:
        return torch.tensor(name.endswith("weight") + 0.2 * values, dtype=torch.float32)
    return torch.tensor(values / np.sqrt(shape[1]), dtype=torch.float32)


def history():
    """`[V, L]`, and where it is known."""
    hours = torch.arange(20.0)
    values = torch.stack([3 + torch.sin(hours / 2) + hours / 10, 2 * torch.cos(hours**1.3 / 3) - 1])
    return values, torch.stack([hours != 7, hours % 6 != 3])


def recorded(name):
    return json.loads(RECORDED.read_text())[name]


def timer_xl_shapes(width=16, heads=2, layers=2, hidden=24, patch=8):
    """As OpenLTM's model names them."""
    weights = {"embedding": [width, patch], "head": [patch, width], "blocks.norm": [width]}
    shapes = {}
    for index in range(layers):
        layer = f"blocks.attn_layers.{index}"
        for part in ("query", "key", "value", "out"):
            weights[f"{layer}.attention.{part}_projection"] = [width, width]
        weights |= {f"{layer}.conv1": [hidden, width, 1], f"{layer}.conv2": [width, hidden, 1]}
        weights |= {f"{layer}.norm1": [width], f"{layer}.norm2": [width]}
        shapes[f"{layer}.attention.inner_attention.attn_bias.emb.weight"] = [2, heads]
    for name, shape in weights.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def published_tensors(name):
    shapes = timer_xl_shapes() if name == "timer-xl" else recorded(name)["shapes"]
    return {key: made_up(key, shape) for key, shape in shapes.items()}


def write_checkpoint(name, folder, tensors=None, **config):
    folder.mkdir(exist_ok=True)
    tensors = tensors or published_tensors(name)
    if name == "timer-xl":
        torch.save(tensors, folder / "checkpoint.pth")
    else:
        save_file(tensors, folder / "model.safetensors")
        (folder / "config.json").write_text(json.dumps(recorded(name)["config"] | config))
    return folder
