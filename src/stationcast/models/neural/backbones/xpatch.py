"""xPatch: an exponential trend through a linear stream, the remainder through a convolutional one."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.layers.series import (
    InstanceNorm,
    from_stations,
    output_layer,
    patch_count,
    patches,
    per_station,
)
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, require

# Layer normalisation leaves next to nothing of fewer values.
NARROWEST_TREND = 4


@dataclass(frozen=True)
class XPatchOptions(NetworkOptions):
    patch: int = 16
    patch_stride: int = 8
    smoothing: float = 0.3  # the newest value's weight in the trend

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.patch > 1, "patch must be at least 2")
        require(0 < self.patch_stride <= self.patch, "patch_stride must be from 1 to patch")
        require(0 < self.smoothing < 1, "smoothing must lie between 0 and 1")


def exponential_trend(series: Tensor, smoothing: float) -> Tensor:
    """s₀ = x₀ and sₜ = αxₜ + (1 − α)sₜ₋₁, unrolled into one matrix product."""
    steps = torch.arange(series.shape[-1], device=series.device, dtype=series.dtype)
    weights = ((1 - smoothing) ** (steps[:, None] - steps).abs()).tril()
    weights[:, 1:] *= smoothing
    return series @ weights.T


class RemainderStream(nn.Module):
    """A depthwise separable convolution in which the patches are the channels."""

    def __init__(self, shape: Shape, options: XPatchOptions) -> None:
        super().__init__()
        self.patch, self.stride = options.patch, options.patch_stride
        count, width = patch_count(shape.history, self.patch, self.stride), self.patch**2
        self.embedding = nn.Sequential(nn.Linear(self.patch, width), nn.GELU(), nn.BatchNorm1d(count))
        self.depthwise = nn.Conv1d(count, count, self.patch, stride=self.patch, groups=count)
        self.depthwise_norm = nn.BatchNorm1d(count)
        self.shortcut = nn.Linear(width, self.patch)
        self.pointwise = nn.Sequential(nn.Conv1d(count, count, 1), nn.GELU(), nn.BatchNorm1d(count))
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(count * self.patch, 2 * shape.horizon),
            nn.GELU(),
            nn.Linear(2 * shape.horizon, shape.horizon),
        )

    def forward(self, remainder: Tensor) -> Tensor:
        state = self.embedding(patches(remainder, self.patch, self.stride))
        state = self.depthwise_norm(functional.gelu(self.depthwise(state))) + self.shortcut(state)
        return self.head(self.pointwise(state))


def trend_stream(history: int, horizon: int) -> nn.Sequential:
    half = max(-(-horizon // 2), NARROWEST_TREND)
    return nn.Sequential(
        nn.Linear(history, 8 * half),
        nn.AvgPool1d(2),
        nn.LayerNorm(4 * half),
        nn.Linear(4 * half, 2 * half),
        nn.AvgPool1d(2),
        nn.LayerNorm(half),
        nn.Linear(half, horizon),
    )


class XPatch(Network):
    """Splits each series by exponential smoothing, for a linear stream and a convolutional one."""

    Options = XPatchOptions
    paradigm = "SSSV"
    source = "Stitsyuk and Choi, AAAI 2025"

    def __init__(self, shape: Shape, options: XPatchOptions) -> None:
        super().__init__(shape, options)
        self.norm = InstanceNorm(shape.horizon, options.anchor, shape.variables)
        self.remainder = RemainderStream(shape, options)
        self.trend = trend_stream(shape.history, shape.horizon)
        self.head = output_layer(2 * shape.horizon, shape.horizon, options.anchor)

    def forward(self, inputs: Inputs) -> Tensor:
        stations, moments = self.norm(per_station(inputs.history))
        series = stations.flatten(0, 1)
        trend = exponential_trend(series, self.options.smoothing)
        forecast = self.head(torch.cat([self.remainder(series - trend), self.trend(trend)], dim=-1))
        forecast = self.norm.restore(forecast.unflatten(0, stations.shape[:2]), moments)
        return from_stations(forecast, inputs.history)
