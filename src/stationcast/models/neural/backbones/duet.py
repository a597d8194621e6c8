"""DUET: series are clustered twice, among linear experts by distribution and with each other by spectrum."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.layers.attention import EncoderOptions, encoder_layers
from stationcast.models.neural.layers.series import (
    DecomposedLinear,
    InstanceNorm,
    from_stations,
    output_layer,
    per_station,
)
from stationcast.models.neural.network import Inputs, Network, Shape, StepContext, require

SUREST_LINK = 0.99
SMALLEST_DISTANCE = 1e-6
LEAST_NOISE = 0.01


@dataclass(frozen=True)
class DuetOptions(EncoderOptions):
    width: int = 64
    heads: int = 4
    feed_forward: int = 128
    experts: int = 4
    active_experts: int = 1  # for each series
    router_width: int = 32
    window: int = 25  # of the experts' moving average, in hours
    balance: float = 1.0  # the weight of the penalty on uneven use of the experts

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.active_experts < self.experts, "active_experts must be at least 1 and below experts")
        require(self.router_width > 0 and self.window > 0, "router_width and window must be above zero")


def squared_variation(amounts: Tensor) -> Tensor:
    return amounts.var() / amounts.mean().square()


class Router(nn.Module):
    """Noisy top-k gating (Shazeer et al., ICLR 2017)."""

    def __init__(self, history: int, options: DuetOptions) -> None:
        super().__init__()
        self.active = options.active_experts
        self.score, self.noise = (
            nn.Sequential(
                nn.Linear(history, options.router_width, bias=False),
                nn.ReLU(),
                nn.Linear(options.router_width, options.experts, bias=False),
            )
            for _ in range(2)
        )

    def forward(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """`[R, L]` to each series' weights on the experts, `[R, E]`, and how uneven their use is."""
        scores = self.score(series)
        spread = functional.softplus(self.noise(series)) + LEAST_NOISE
        noisy = scores + spread * torch.randn_like(scores) if self.training else scores
        best, chosen = noisy.topk(self.active + 1)
        gates = torch.zeros_like(scores).scatter(1, chosen[:, :-1], best[:, :-1].softmax(dim=-1))
        # A count has no gradient, so the load is each expert's chance of being chosen on a new draw.
        to_beat = torch.where(gates > 0, best[:, -1:], best[:, -2:-1])
        load = torch.special.ndtr((scores - to_beat) / spread)
        return gates, squared_variation(gates.sum(dim=0)) + squared_variation(load.sum(dim=0))


class Links(nn.Module):
    """Which variables may read which, from a learned Mahalanobis distance between amplitude spectra."""

    def __init__(self, history: int) -> None:
        super().__init__()
        self.metric = nn.Parameter(torch.randn(history // 2 + 1, history // 2 + 1))

    def probability(self, series: Tensor) -> Tensor:
        """`[R, V, L]` to `[R, V, V]`."""
        points = torch.fft.rfft(series).abs() @ self.metric.T
        distance = (points[:, :, None] - points[:, None]).square().sum(dim=-1) + SMALLEST_DISTANCE
        itself = torch.eye(series.shape[1], dtype=torch.bool, device=series.device)
        closeness = (1 / distance).masked_fill(itself, 0)
        return SUREST_LINK * functional.normalize(closeness, p=torch.inf, dim=-1, eps=1e-30).masked_fill(
            itself, 1
        )

    def forward(self, series: Tensor) -> Tensor:
        """A bias on the attention scores, `[R, 1, V, V]`: zero for a link and −∞ for none."""
        odds = torch.logit(self.probability(series), eps=1e-6)
        if self.training:
            # The difference of two Gumbel draws is logistic.
            odds = odds + torch.logit(torch.rand_like(odds), eps=1e-6)
        linked = (odds > 0) | torch.eye(series.shape[1], dtype=torch.bool, device=series.device)
        # The mask is hard, but passes on the gradient of the soft sample.
        soft = torch.sigmoid(odds)
        return (soft - soft.detach()).masked_fill(~linked, -torch.inf)[:, None]


class Duet(Network):
    """Routes each series to a linear expert, and lets variables with similar spectra attend to each other."""

    Options = DuetOptions
    paper_size: ClassVar[dict[str, Any]] = {
        "width": 256,
        "heads": 8,
        "layers": 2,
        "feed_forward": 512,
        "dropout": 0.2,
        "router_width": 128,
    }
    paradigm = "SSMV"
    source = "Qiu et al., KDD 2025"

    def __init__(self, shape: Shape, options: DuetOptions) -> None:
        super().__init__(shape, options)
        self.norm = InstanceNorm(shape.horizon, options.anchor, shape.variables)
        self.router = Router(shape.history, options)
        self.experts = nn.ModuleList(
            DecomposedLinear(shape.history, options.width, options.window) for _ in range(options.experts)
        )
        self.links = Links(shape.history)
        self.encoder = nn.ModuleList(encoder_layers(options))
        self.encoder_norm = nn.LayerNorm(options.width)
        self.head = output_layer(options.width, shape.horizon, options.anchor)

    def forward(self, inputs: Inputs) -> Tensor:
        return self._forecast_and_imbalance(inputs)[0]

    def loss(self, context: StepContext) -> Tensor:
        forecast, imbalance = self._forecast_and_imbalance(context.inputs)
        return context.criterion(forecast) + self.options.balance * imbalance

    def _forecast_and_imbalance(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        # Normalising hides the level and spread that tell distributions apart, so the router comes first.
        raw = per_station(inputs.history)
        gates, imbalance = self.router(raw.flatten(0, 1))
        series, moments = self.norm(raw)
        tokens = self._consult_experts(series.flatten(0, 1), gates).unflatten(0, raw.shape[:2])
        mask = self.links(raw)
        for layer in self.encoder:
            tokens = layer(tokens, mask)
        forecast = self.norm.restore(self.head(self.encoder_norm(tokens)), moments)
        return from_stations(forecast, inputs.history), imbalance

    def _consult_experts(self, series: Tensor, gates: Tensor) -> Tensor:
        tokens = series.new_zeros(len(series), self.options.width)
        for expert, gate in zip(self.experts, gates.T, strict=True):
            rows = gate.nonzero()[:, 0]
            tokens = tokens.index_add(0, rows, gate[rows, None] * expert(series.index_select(0, rows)))
        return tokens
