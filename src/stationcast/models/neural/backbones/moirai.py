"""Moirai 2.0: a decoder that predicts quantiles of several patches at once."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast._util.progress import log
from stationcast.models.neural.backbones.pretrained import Pretrained, PretrainedOptions
from stationcast.models.neural.layers.decoder import DecoderLayer, Order, RotaryAttention, SwiGlu
from stationcast.models.neural.layers.series import VARIANCE_FLOOR, Moments, per_station
from stationcast.models.neural.network import Shape, StepContext, require
from stationcast.models.neural.training.devices import send

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
PUBLISHED_HEAD_WIDTH = 64


@dataclass(frozen=True)
class MoiraiOptions(PretrainedOptions):
    weights: str = "Salesforce/moirai-2.0-R-small"
    patch: int = 24
    patches_ahead: int = 3
    epochs: int = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.patches_ahead > 0, "patches_ahead must be above zero")


class Projection(nn.Module):
    """An MLP with a linear shortcut."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
        self.residual = nn.Linear(inputs, outputs)

    def forward(self, values: Tensor) -> Tensor:
        return self.output(functional.silu(self.hidden(values))) + self.residual(values)


class Moirai(Pretrained):
    """A pretrained quantile decoder over a station's variables, zero-shot. Its weights are non-commercial."""

    Options = MoiraiOptions
    paradigm = "SSMV"
    source = "Woo et al., ICML 2024; version 2.0: Liu et al., arXiv 2025"
    paper_size: ClassVar = {
        "width": 384,
        "heads": 6,
        "layers": 6,
        "feed_forward": 1024,
        "patch": 16,
        "patches_ahead": 4,
    }
    size_keys: ClassVar = {
        "width": "d_model",
        "layers": "num_layers",
        "feed_forward": "d_ff",
        "patch": "patch_size",
        "patches_ahead": "num_predict_token",
    }
    fixed_config: ClassVar = {"quantile_levels": list(LEVELS), "scaling": True}
    renames: ClassVar = {
        r"^encoder\.": "",
        "^in_proj": "embed",
        "^out_proj": "head",
        r"_layer\.": ".",
        "self_attn": "attention",
        r"\.q_": ".query_",
        r"\.k_": ".key_",
        r"\.v_": ".value_",
        r"\.out_": ".output_",
        "_proj": "",
        "var_attn_bias.emb.weight": "kinship",
        "ffn.fc_gate": "feed_forward.gate",
        "ffn.fc1": "feed_forward.up",
        "ffn.fc2": "feed_forward.down",
    }
    stations_at_once = 128

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__(shape, options)
        width, norm = options.width, partial(nn.RMSNorm, eps=1e-5)
        self.reach = options.patches_ahead * options.patch
        self.embed = Projection(2 * options.patch, width, width)
        self.layers = nn.ModuleList(
            DecoderLayer(
                RotaryAttention(width, options.heads, bias=False, head_norm=norm, variable_bias=1.0),
                SwiGlu(width, options.feed_forward),
                norm,
                pre_norm=True,
            )
            for _ in range(options.layers)
        )
        self.norm = norm(width)
        self.head = Projection(width, width, self.reach * len(LEVELS))
        # Said whenever the network is really built, and not for the trial that counts its memory.
        if options.pretrained and not self.norm.weight.is_meta:
            log.warning("Moirai's published weights are for non-commercial use only (CC BY-NC 4.0).")

    @classmethod
    def published_sizes(cls, weights: str) -> dict[str, int]:
        sizes = super().published_sizes(weights)
        return sizes | {"heads": sizes["width"] // PUBLISHED_HEAD_WIDTH}

    def moments(self, series: Tensor, known: Tensor) -> Moments:
        """Of the known values or, where there are none, of their stand-ins."""
        counted = known | ~known.any(dim=-1, keepdim=True)
        count = counted.sum(dim=-1, keepdim=True)
        mean = (series * counted).sum(dim=-1, keepdim=True) / count
        variance = ((series - mean) * counted).square().sum(dim=-1, keepdim=True) / (count - 1).clamp(min=1)
        return self.scaling(Moments(mean, (variance + VARIANCE_FLOOR).sqrt()))

    def states(self, scaled: Tensor, known: Tensor) -> Tensor:
        """`[S, V, hours]` to a state `[S, V, T, D]` for each patch."""
        patch = self.options.patch
        padding = (-scaled.shape[-1] % patch, 0)
        patches = [
            functional.pad(part, padding).unflatten(-1, (-1, patch)) for part in (scaled, known.float())
        ]
        _, variables, count, _ = patches[0].shape
        tokens = self.embed(torch.cat(patches, dim=-1)).flatten(1, 2)
        order = Order.joint(variables, count, scaled.device)
        for layer in self.layers:
            tokens = layer(tokens, order)
        return self.norm(tokens).unflatten(1, (variables, count))

    def next_quantiles(self, state: Tensor, moments: Moments) -> Tensor:
        """`[S, V, D]` to `[S, V, Q, reach]`."""
        patches = moments.restore(self.head(state)).unflatten(-1, (-1, len(LEVELS), self.options.patch))
        return patches.transpose(2, 3).flatten(-2)

    def quantiles(self, history: Tensor, known: Tensor) -> Tensor:
        """`[S, V, Q, H]`. Past its reach, each quantile is continued as if true, and all are pooled."""

        def step(series: Tensor) -> Tensor:
            mask = functional.pad(known, (0, series.shape[-1] - known.shape[-1]), value=True)
            moments = self.moments(series, mask)
            return self.next_quantiles(self.states(moments.normalise(series), mask)[:, :, -1], moments)

        future = step(history)
        while (remaining := self.shape.horizon - future.shape[-1]) > 0:
            candidates = [step(torch.cat([history, path], dim=-1)) for path in future.unbind(dim=2)]
            pooled = torch.cat(candidates, dim=2)[..., :remaining].quantile(history.new_tensor(LEVELS), dim=2)
            future = torch.cat([future, pooled.movedim(0, 2)], dim=-1)
        return future[..., : self.shape.horizon]

    def forecast(self, history: Tensor, known: Tensor) -> Tensor:
        return self.quantiles(history, known).mean(dim=2)

    def loss(self, context: StepContext) -> Tensor:
        """The pinball loss at the issue time, and at each later start that a forecast needs."""
        history, known, target, measured = map(
            per_station, (context.inputs.history, context.inputs.mask, context.target, context.measured)
        )
        moments = self.moments(history, known)
        fed_back = (self.shape.horizon - 1) // self.reach * self.reach
        states = self.states(
            torch.cat(
                [moments.normalise(history), (moments.normalise(target) * measured)[..., :fed_back]], -1
            ),
            torch.cat([known, measured[..., :fed_back]], dim=-1),
        )
        starts = states[:, :, -1 - fed_back // self.options.patch :: self.options.patches_ahead]
        forecast = torch.cat([self.next_quantiles(state, moments) for state in starts.unbind(dim=2)], dim=-1)
        error = (target[:, :, None] - forecast[..., : self.shape.horizon]) * measured[:, :, None]
        levels = send(torch.tensor(LEVELS, dtype=error.dtype), error.device)
        pinball = error * (levels[:, None] - (error < 0).float())
        return pinball.sum() / (len(LEVELS) * measured.sum().clamp(min=1))
