"""Time-MoE: a decoder with a token per hour, sparse experts and a head for each of several horizons."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.backbones.pretrained import Pretrained, PretrainedOptions
from stationcast.models.neural.backbones.timer import TRANSFORMERS_NAMES, TRANSFORMERS_SIZES
from stationcast.models.neural.layers.decoder import DecoderLayer, Order, RotaryAttention, SwiGlu
from stationcast.models.neural.layers.series import Moments, per_series
from stationcast.models.neural.network import Shape, StepContext, require

HORIZONS = (1, 8, 32, 64)
CHOSEN_EXPERTS = 2
NORM_FLOOR = 1e-6
HUBER_DELTA = 2.0
BALANCE_WEIGHT = 0.02


@dataclass(frozen=True)
class TimeMoeOptions(PretrainedOptions):
    weights: str = "Maple728/TimeMoE-50M"
    width: int = 16
    heads: int = 1
    layers: int = 1
    feed_forward: int = 32
    experts: int = 4
    epochs: int = 5
    batch_stations: int = 80
    learning_rate: float = 1e-2

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.experts >= CHOSEN_EXPERTS, f"experts must be at least {CHOSEN_EXPERTS}")
        require(self.feed_forward >= CHOSEN_EXPERTS, f"feed_forward must be at least {CHOSEN_EXPERTS}")


class Mixture(nn.Module):
    """Each token goes to its two likeliest experts, and to one that all tokens share."""

    def __init__(self, width: int, hidden: int, experts: int) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts, bias=False)
        self.experts = nn.ModuleList(SwiGlu(width, hidden // CHOSEN_EXPERTS) for _ in range(experts))
        self.shared_expert = SwiGlu(width, hidden)
        self.shared_expert_gate = nn.Linear(width, 1, bias=False)
        self.imbalances: list[Tensor] | None = None  # where a loss wants this layer's imbalance noted

    def forward(self, tokens: Tensor) -> Tensor:
        flat = tokens.flatten(0, 1)
        odds = self.router(flat).softmax(dim=-1)
        chosen = torch.zeros_like(odds).scatter_(1, odds.topk(CHOSEN_EXPERTS).indices, 1)
        mixed = self.shared_expert_gate(flat).sigmoid() * self.shared_expert(flat)
        for expert, weight, picked in zip(self.experts, odds.T, chosen.T, strict=True):
            rows = picked.nonzero()[:, 0]
            output = expert(flat.index_select(0, rows)) * weight.index_select(0, rows)[:, None]
            mixed.index_add_(0, rows, output)
        if self.imbalances is not None:
            self.imbalances.append(len(self.experts) * chosen.mean(dim=0) @ odds.mean(dim=0))
        return mixed.view_as(tokens)


class TimeMoe(Pretrained):
    """A pretrained mixture of experts over the hours of one series, zero-shot."""

    Options = TimeMoeOptions
    paradigm = "SSSV"
    source = "Shi et al., ICLR 2025"
    paper_size: ClassVar = {"width": 384, "heads": 12, "layers": 12, "feed_forward": 1536, "experts": 8}
    size_keys: ClassVar = TRANSFORMERS_SIZES | {"experts": "num_experts"}
    fixed_config: ClassVar = {
        "hidden_act": "silu",
        "horizon_lengths": list(HORIZONS),
        "num_experts_per_tok": CHOSEN_EXPERTS,
        "rms_norm_eps": NORM_FLOOR,
        "rope_theta": 10_000,
    }
    renames: ClassVar = TRANSFORMERS_NAMES | {
        "embed_layer.emb_layer": "embed",
        "embed_layer.gate_layer": "embed_gate",
        "feed_forward.gate": "feed_forward.router",
        "input_layernorm": "norm1",
        "post_attention_layernorm": "norm2",
        r"lm_heads\.(\d+)\.out_layer": r"heads.\1",
    }
    stations_at_once = 64

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__(shape, options)
        width, norm = options.width, partial(nn.RMSNorm, eps=NORM_FLOOR)
        self.embed, self.embed_gate = nn.Linear(1, width, bias=False), nn.Linear(1, width, bias=False)
        self.layers = nn.ModuleList(
            DecoderLayer(
                RotaryAttention(width, options.heads),
                Mixture(width, options.feed_forward, options.experts),
                norm,
                pre_norm=True,
            )
            for _ in range(options.layers)
        )
        self.norm = norm(width)
        self.heads = nn.ModuleList(nn.Linear(width, hours, bias=False) for hours in HORIZONS)

    def states(self, series: Tensor, caches: list[list[Tensor]] | None = None) -> Tensor:
        """`[S, T]` to `[S, T, D]`. With `caches`, one a layer, the series goes on from the last call's."""
        caches = caches or [[] for _ in self.layers]
        order = Order.causal(series.shape[1], series.device, caches[0][0].shape[2] if caches[0] else 0)
        tokens = functional.silu(self.embed_gate(series[..., None])) * self.embed(series[..., None])
        for layer, cache in zip(self.layers, caches, strict=True):
            tokens = layer(tokens, order, cache)
        return self.norm(tokens)

    def forecast(self, history: Tensor, known: Tensor) -> Tensor:
        moments = self.scaling(Moments.of(history))
        pieces, remaining = [moments.normalise(history).flatten(0, 1)], self.shape.horizon
        caches: list[list[Tensor]] = [[] for _ in self.layers]
        while remaining:
            longest = sum(hours <= remaining for hours in HORIZONS) - 1
            pieces.append(self.heads[longest](self.states(pieces[-1], caches)[:, -1]))
            remaining -= HORIZONS[longest]
        return moments.restore(torch.cat(pieces[1:], dim=1).unflatten(0, history.shape[:2]))

    def loss(self, context: StepContext) -> Tensor:
        """From the issue time on, every hour predicts the true hours after it with every head."""
        history, target, measured = map(
            per_series, (context.inputs.history, context.target, context.measured)
        )
        moments = self.scaling(Moments.of(history))
        series = torch.cat([moments.normalise(history), moments.normalise(target) * measured], dim=1)
        imbalances: list[Tensor] = []
        self._note_imbalances(imbalances)
        states = self.states(series[:, :-1])[:, history.shape[1] - 1 :]
        self._note_imbalances(None)
        losses = []
        for hours, head in zip(HORIZONS, self.heads, strict=True):
            if hours <= self.shape.horizon:
                truth, counted = target.unfold(1, hours, 1), measured.unfold(1, hours, 1)
                forecast = moments.restore(head(states[:, : truth.shape[1]]).flatten(1)).view_as(truth)
                errors = functional.huber_loss(forecast, truth, reduction="none", delta=HUBER_DELTA)
                losses.append((errors * counted).sum() / counted.sum().clamp(min=1))
        return torch.stack(losses).mean() + BALANCE_WEIGHT * torch.stack(imbalances).mean()

    def _note_imbalances(self, imbalances: list[Tensor] | None) -> None:
        for module in self.modules():
            if isinstance(module, Mixture):
                module.imbalances = imbalances
