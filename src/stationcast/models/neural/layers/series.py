"""Reshaping, normalising, decomposing and patching series. Time is always the last axis."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

VARIANCE_FLOOR = 1e-5


def per_series(values: Tensor) -> Tensor:
    """`[B, T, N, V]` to `[B·N·V, T]`."""
    return values.permute(0, 2, 3, 1).flatten(0, 2)


def per_station(values: Tensor) -> Tensor:
    """`[B, T, N, V]` to `[B·N, V, T]`."""
    return values.permute(0, 2, 3, 1).flatten(0, 1)


def per_variable(values: Tensor) -> Tensor:
    """`[B, T, N, V]` to `[B·V, N, T]`."""
    return values.permute(0, 3, 2, 1).flatten(0, 1)


def from_series(series: Tensor, like: Tensor) -> Tensor:
    """`[B·N·V, H]` to `[B, H, N, V]`, with the batch, stations and variables of `like`."""
    batch, _, stations, variables = like.shape
    return series.reshape(batch, stations, variables, -1).permute(0, 3, 1, 2)


def from_stations(series: Tensor, like: Tensor) -> Tensor:
    """`[B·N, V, H]` to `[B, H, N, V]`."""
    return from_series(series.flatten(0, 1), like)


def from_variables(series: Tensor, like: Tensor) -> Tensor:
    """`[B·V, N, H]` to `[B, H, N, V]`."""
    return series.unflatten(0, (len(like), -1)).permute(0, 3, 2, 1)


class Moments(NamedTuple):
    """Each series' own mean and deviation, `[..., 1]`."""

    mean: Tensor
    deviation: Tensor

    @classmethod
    def of(cls, series: Tensor) -> Self:
        mean = series.mean(dim=-1, keepdim=True)
        return cls(mean, ((series - mean).square().mean(dim=-1, keepdim=True) + VARIANCE_FLOOR).sqrt())

    def normalise(self, series: Tensor) -> Tensor:
        return (series - self.mean) / self.deviation

    def restore(self, series: Tensor) -> Tensor:
        return series * self.deviation + self.mean


class InstanceNorm(nn.Module):
    """Standardises each series by its own window; `restore` undoes that on the forecast `[..., H]`.

    With `variables` it is RevIN: series are `[..., V, T]`, and each variable has a learned affine map.

    The published layer carries the window's mean to every lead, out of the network's sight. Departures from
    an anchor die away instead, so when `anchored` the share of the mean left at each lead is learned.
    """

    def __init__(self, horizon: int, anchored: bool, variables: int = 0) -> None:
        super().__init__()
        self.affine = bool(variables)
        if self.affine:
            self.gain = nn.Parameter(torch.ones(variables, 1))
            self.shift = nn.Parameter(torch.zeros(variables, 1))
        self.lasting = nn.Parameter(0.5 * torch.exp(-torch.arange(horizon) / 48)) if anchored else None

    def forward(self, series: Tensor) -> tuple[Tensor, Moments]:
        moments = Moments.of(series)
        series = moments.normalise(series)
        return (series * self.gain + self.shift if self.affine else series), moments

    def restore(self, forecast: Tensor, moments: Moments) -> Tensor:
        if self.affine:
            forecast = (forecast - self.shift) / (self.gain + VARIANCE_FLOOR**2)
        if self.lasting is not None:
            moments = moments._replace(mean=moments.mean * self.lasting)
        return moments.restore(forecast)


class BatchNorm(nn.BatchNorm1d):
    """Normalises the channels of `[..., D]`. A lone row has no variance, and takes the running one."""

    def forward(self, state: Tensor) -> Tensor:
        rows = state.flatten(0, -2)
        return functional.batch_norm(
            rows, self.running_mean, self.running_var, self.weight, self.bias, self.training and len(rows) > 1
        ).view_as(state)


def output_layer(inputs: int, outputs: int, anchored: bool) -> nn.Linear:
    """A network's last linear map. Anchored, it starts at zero, so that training sets out from the anchor."""
    layer = nn.Linear(inputs, outputs)
    if anchored:
        for weight in layer.parameters():
            nn.init.zeros_(weight)
    return layer


def moving_average_matrix(length: int, window: int, like: Tensor) -> Tensor:
    """`[T, T]`: row t averages the `window` steps centred on t, repeating the first and last step."""
    offsets = torch.arange(window, device=like.device) - (window - 1) // 2
    steps = (torch.arange(length, device=like.device)[:, None] + offsets).clamp(0, length - 1)
    return like.new_zeros(length, length).scatter_add_(1, steps, like.new_full(steps.shape, 1 / window))


class DecomposedLinear(nn.Module):
    """One linear map of the remainder plus another of the trend: `[..., T]` to `[..., outputs]`."""

    def __init__(self, steps: int, outputs: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.remainder, self.trend = nn.Linear(steps, outputs), nn.Linear(steps, outputs)

    def forward(self, series: Tensor) -> Tensor:
        # The moving average is linear too, so it is applied to the weights and not to every series.
        average = moving_average_matrix(series.shape[-1], self.window, series)
        weight = self.remainder.weight + (self.trend.weight - self.remainder.weight) @ average
        return functional.linear(series, weight, self.remainder.bias + self.trend.bias)


def patch_count(steps: int, length: int, stride: int) -> int:
    return max(steps + stride - length, 0) // stride + 1


def patches(series: Tensor, length: int, stride: int) -> Tensor:
    """`[..., T]` to `[..., patch_count, length]`, after repeating the last value `stride` times.

    A series too short for one patch repeats it further.
    """
    padding = max(stride, length - series.shape[-1])
    return torch.cat([series, series[..., -1:].expand(*series.shape[:-1], padding)], dim=-1).unfold(
        -1, length, stride
    )
