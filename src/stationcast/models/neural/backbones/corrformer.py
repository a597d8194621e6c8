"""Corrformer: a decomposing encoder–decoder that correlates series in time and between stations.

States are `[T, B, N, D]`: with time first, a moving average is one matrix product.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.layers.attention import feed_forward
from stationcast.models.neural.layers.calendar import calendar_features
from stationcast.models.neural.layers.correlation import MultiCorrelation
from stationcast.models.neural.layers.groups import Groups, station_tree
from stationcast.models.neural.layers.series import InstanceNorm, moving_average_matrix, output_layer
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, require

TREND_HOURS = 25
START_HOURS = 24  # of history, from which the decoder starts


@dataclass(frozen=True)
class CorrformerOptions(NetworkOptions):
    width: int = 16
    heads: int = 2
    head_width: int = 2  # each causal block holds 6 × (head_width × hours)² weights
    layers: int = 1
    decoder_layers: int = 1
    feed_forward: int = 16
    dropout: float = 0.0
    branches: int = 16  # members in a group of the station tree, at most
    epochs: int = 5
    steps: int = 60
    learning_rate: float = 5e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            min(self.head_width, self.decoder_layers) > 0, "head_width and decoder_layers must be above zero"
        )
        require(self.branches > 1, "branches must be at least 2")


def split_trend(state: Tensor) -> tuple[Tensor, Tensor]:
    """The seasonal part and the trend."""
    trend = torch.tensordot(moving_average_matrix(len(state), TREND_HOURS, state), state, dims=1)
    return state - trend, trend


class CircularConvolution(nn.Module):
    """Kernel 3 along time."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.taps = nn.Linear(3 * inputs, outputs, bias=False)

    def forward(self, state: Tensor) -> Tensor:
        return self.taps(torch.cat([state.roll(1, 0), state, state.roll(-1, 0)], dim=-1))


class SeasonalNorm(nn.LayerNorm):
    """LayerNorm, less its mean over time."""

    def forward(self, state: Tensor) -> Tensor:
        state = super().forward(state)
        return state - state.mean(dim=0)


class Embedding(nn.Module):
    def __init__(self, variables: int, width: int) -> None:
        super().__init__()
        self.values = CircularConvolution(variables, width)
        self.time, self.place = nn.Linear(4, width, bias=False), nn.Linear(3, width, bias=False)

    def forward(self, values: Tensor, clock: Tensor, coordinates: Tensor) -> Tensor:
        return self.values(values) + self.time(clock)[:, :, None] + self.place(coordinates)


class DecomposingLayer(nn.Module):
    """Correlates with itself, then with any encoding, then feeds forward. Each step sheds its trend."""

    def __init__(self, options: CorrformerOptions, length: int, correlations: int) -> None:
        super().__init__()
        self.correlations = nn.ModuleList(
            MultiCorrelation(options.width, options.heads, options.head_width, length)
            for _ in range(correlations)
        )
        self.feed_forward = feed_forward(options.width, options.feed_forward)
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, state: Tensor, tree: list[Groups], *encoded: Tensor) -> tuple[Tensor, Tensor]:
        """The seasonal part, and the sum of the trends shed."""
        trends = []
        for correlation, source in zip(self.correlations, (state, *encoded), strict=True):
            state, trend = split_trend(state + self.dropout(correlation(state, source, tree)))
            trends.append(trend)
        state, trend = split_trend(state + self.dropout(self.feed_forward(state)))
        return state, sum(trends, trend)


class Corrformer(Network):
    """An encoder–decoder with auto-correlation in time and cross-correlation on a tree of stations."""

    Options = CorrformerOptions
    paper_size: ClassVar[dict[str, Any]] = {
        "width": 256,
        "heads": 8,
        "head_width": 32,
        "layers": 2,
        "feed_forward": 512,
        "dropout": 0.1,
        "learning_rate": 1e-4,
    }
    paradigm = "MSSV"
    source = "Wu et al., Nature Machine Intelligence 2023"

    def __init__(self, shape: Shape, options: CorrformerOptions) -> None:
        super().__init__(shape, options)
        width, variables, decoders = options.width, shape.variables, range(options.decoder_layers)
        self.start = min(START_HOURS, shape.history)
        self.norm = InstanceNorm(shape.horizon, options.anchor, variables)
        self.past_embedding, self.future_embedding = Embedding(variables, width), Embedding(variables, width)
        self.encoder = nn.ModuleList(
            DecomposingLayer(options, shape.history, 1) for _ in range(options.layers)
        )
        self.decoder = nn.ModuleList(
            DecomposingLayer(options, self.start + shape.horizon, 2) for _ in decoders
        )
        self.trends = nn.ModuleList(CircularConvolution(width, variables) for _ in decoders)
        self.encoder_norm, self.decoder_norm = SeasonalNorm(width), SeasonalNorm(width)
        self.head = output_layer(width, variables, options.anchor)
        if options.anchor:
            for weight in self.trends.parameters():
                nn.init.zeros_(weight)

    def forward(self, inputs: Inputs) -> Tensor:
        history, horizon = self.shape.history, self.shape.horizon
        tree = station_tree(inputs.degrees, self.options.branches, inputs.history.device)
        clock = calendar_features(inputs.calendar).transpose(0, 1)
        series, moments = self.norm(inputs.history.permute(0, 2, 3, 1))
        past = series.permute(3, 0, 1, 2).contiguous()

        encoded = self.past_embedding(past, clock[:history], inputs.coordinates)
        for layer in self.encoder:
            encoded, _ = layer(encoded, tree)
        encoded = self.encoder_norm(encoded)

        seasonal = functional.pad(split_trend(past)[0][-self.start :], (0, 0, 0, 0, 0, 0, 0, horizon))
        state = self.future_embedding(seasonal, clock[history - self.start :], inputs.coordinates)
        trend = past.mean(dim=0)
        for layer, project in zip(self.decoder, self.trends, strict=True):
            state, shed = layer(state, tree, encoded)
            trend = trend + project(shed)
        forecast = (trend + self.head(self.decoder_norm(state)))[-horizon:]
        return self.norm.restore(forecast.permute(1, 2, 3, 0), moments).permute(0, 3, 1, 2)
